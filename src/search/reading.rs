//! What a query is taken to mean, once the index is at hand: its date as a filter, and its slips put right.

use anyhow::Result;

use super::allowed::{Allowed, Items};
use super::when::Dated;
use super::{Mode, Purpose, Query, SearchOptions, spelling};
use crate::calendar::Period;
use crate::collection::Corpus;
use crate::remark::{Remark, remark};
use crate::store::Snapshot;

pub struct Reading {
    pub query: Query,
    pub allowed: Allowed,
    /// What a date in the query has narrowed the files to.
    pub period: Option<Period>,
    /// Each way in which this differs from what was typed, for the user to see.
    pub remarks: Vec<Remark>,
}

impl Reading {
    pub fn of(
        corpus: &Corpus,
        snapshot: &Snapshot,
        query: &Query,
        allowed: Allowed,
        options: &SearchOptions,
        purpose: Purpose,
    ) -> Result<Self> {
        let mut reading = Self { query: query.clone(), allowed, period: None, remarks: Vec::new() };
        // A question may be pasted with quotes around it, and its answer will not repeat it.
        if options.is_plain_text || (purpose == Purpose::Evidence && !query.terms.is_empty()) {
            reading.query.phrases.clear();
        }
        if options.is_plain_text {
            return Ok(reading);
        }
        let Some(dated) = dated(query).filter(|_| !options.conditions.has_dates()) else {
            (reading.query, reading.remarks) = respelled(corpus, snapshot, reading.query, options.mode)?;
            return Ok(reading);
        };
        let (subject, respellings) = respelled(corpus, snapshot, query.about(&dated.subject), options.mode)?;
        let (Dated { period, words, .. }, items) = (&dated, Items::of(snapshot)?);
        if dated.is_filter(snapshot, &items, &subject, &reading.allowed)? {
            let passes =
                (0..items.count()).map(|item| items.date(item).is_some_and(|day| period.contains(day)));
            reading.allowed.keep(&items, &Vec::from_iter(passes));
            reading.remarks = vec![remark!(
                "taking \"{words}\" to mean files dated {period}",
                words,
                period = period.to_string()
            )];
            reading.remarks.extend(respellings);
            (reading.query, reading.period) = (subject, Some(*period));
        } else {
            if !respellings.is_empty() {
                (reading.query, reading.remarks) = respelled(corpus, snapshot, reading.query, options.mode)?;
            }
            reading.remarks.extend(dated.why_only_words(&items, &subject));
        }
        Ok(reading)
    }
}

/// A follow-up, such as "and about Redis?", stays in the period of the question before it.
fn dated(query: &Query) -> Option<Dated> {
    let today = chrono::Local::now().date_naive();
    Dated::read(&query.text, today).or_else(|| {
        let earlier = query.context.as_ref().filter(|context| context.is_needed)?;
        let mut dated = Dated::read(&earlier.text, today)?;
        dated.subject.clone_from(&query.text);
        Some(dated)
    })
}

fn respelled(corpus: &Corpus, snapshot: &Snapshot, query: Query, mode: Mode) -> Result<(Query, Vec<Remark>)> {
    // kb has no dictionary, but a model's vocabulary is one of the common words.
    let is_word = |word: &str| {
        let mut models = corpus.likely_models().into_iter();
        mode != Mode::Keyword
            && models.any(|model| corpus.embedder(&model).is_ok_and(|model| model.knows(word)))
    };
    let slips =
        if query.phrases.is_empty() { spelling::slips(snapshot, &query, is_word)? } else { Vec::new() };
    if slips.is_empty() {
        return Ok((query, Vec::new()));
    }
    let mut text = query.text.clone();
    slips.iter().rev().for_each(|slip| text.replace_range(slip.span.clone(), &slip.meant));
    let remark = |slip: &spelling::Slip| {
        remark!(
            "no file has \"{typed}\"; searching for \"{meant}\"",
            typed = &query.text[slip.span.clone()],
            meant = slip.meant
        )
    };
    Ok((query.reworded(&text), slips.iter().map(remark).collect()))
}
