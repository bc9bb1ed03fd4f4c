//! Whether a date in a query says when a note was written, or is part of what is looked for.
//!
//! "What did I write last week?" is the first, and "logs from the last 7 days" in a manual the second.
//! Where the words do not settle it, the files do: it is a filter only if a note of that time fits.

use std::sync::LazyLock;

use anyhow::Result;
use chrono::NaiveDate;
use regex::Regex;

use super::allowed::{Allowed, Items};
use super::phrase::{self, Phrase, quoted_spans};
use super::{Query, keyword};
use crate::calendar::{Period, mention_in};
use crate::remark::{Remark, remark};
use crate::store::Snapshot;
use crate::text::{Analyzer, single_spaced, without_chinese_question_words};

/// A note fits if it holds this share of the rest of the query, with rare words counting for more.
const LEAST_COVERAGE: f32 = 0.35;

fn pattern(alternatives: &[&str]) -> Regex {
    // Unicode's word boundaries would take a Chinese character for part of the English word beside it.
    Regex::new(&format!("(?i){}", alternatives.join("|").replace(r"\b", r"(?-u:\b)")))
        .expect("the pattern is valid")
}

/// Whoever asks what to do mentions a date as a circumstance.
static ASKS_FOR_ADVICE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"(?<subject>\b(about|on) |关于)?(\bhow (do|does|can|to|should)\b|\b(can|could|should|may|do|must) (i|we)\b|如何|怎么|怎样|能不能|能否|可以|需要|应该)",
    ])
});
/// Advice that such a question mentions is what the notes are about.
static ASKS_WHAT_WAS_WRITTEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[r"^what (did|have) (i|we) (write|written|note|noted)\b", r"[写记][了过]些?(什么|哪|啥)"])
});
static ASKS_FOR_WRITING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"\b(what )?(did|have|had) (i|we) (write|written|note|noted|jot|jotted|edit|edited|work on|worked on)\b( down\b)?( about\b| on\b)?",
        r"\b(what|notes?|things|everything|anything) (i|we) (wrote|noted|edited)\b( down\b)?( about\b| on\b)?",
        r"(^|[我们都 ])(写|记录?)[了过的下]+些?",
    ])
});
/// These ask about the user's own past, which only files that state their dates are likely to tell.
static ASKS_FOR_PAST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"\b(what|who|where|which|how many|how much)\b.* (did|have|had|was|were) (i|we)\b",
        r"(^((show|list|find)( me)? )?(all )?|\b(my|our) ([a-z]+ )?)(notes?|journal|diary)\b",
        r"[了过]些?(什么|啥|哪|多少|谁)|笔记|日记",
    ])
});
/// Words that ask for notes, which the notes themselves will not hold.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"^(show|list|find|summari[sz]e|recap)\b( me\b)?( all\b)?|\b(my |our )?(notes?|journal|diary)\b( about\b| on\b)?",
        r"\bwhat (did|have) (i|we) (do|done|say|said|learn|learned)\b( about\b)?",
        r"^(总结|列出)(一下)?|我们?|关于|有关|[做干写记][了过]些?|的?(笔记|日记|内容|东西)",
    ])
});

/// A query that names a period.
pub struct Dated {
    pub period: Period,
    /// The query's own words for it.
    pub words: String,
    is_relative: bool,
    /// The rest of the query.
    pub subject: String,
    asks_for_writing: bool,
    asks_for_past: bool,
}

impl Dated {
    pub fn read(text: &str, today: NaiveDate) -> Option<Self> {
        let mut unquoted = text.to_owned();
        for span in quoted_spans(text) {
            unquoted.replace_range(span.clone(), &"\"".repeat(span.len()));
        }
        let mention = mention_in(&unquoted, today)?;
        if ASKS_FOR_ADVICE.captures_iter(&unquoted).any(|found| found.name("subject").is_none())
            && !ASKS_WHAT_WAS_WRITTEN.is_match(&unquoted)
        {
            return None;
        }
        let rest = single_spaced(&format!("{} {}", &text[..mention.span.start], &text[mention.span.end..]));
        // Chinese drops its "I", but who wrote something in 2008 may be anyone.
        let is_own = mention.is_relative || rest.contains('我') || text[mention.core.clone()].is_ascii();
        let asks_for_writing = is_own && ASKS_FOR_WRITING.is_match(&rest);
        let mut subject = rest.clone();
        if unquoted == text {
            subject = FRAME.replace_all(&ASKS_FOR_WRITING.replace_all(&rest, " "), " ").into_owned();
        }
        if asks_for_writing {
            subject = without_chinese_question_words(&subject).replace('?', " ");
        }
        Some(Self {
            period: mention.period,
            words: text[mention.core].to_owned(),
            is_relative: mention.is_relative,
            subject: single_spaced(&subject),
            asks_for_writing,
            asks_for_past: is_own && ASKS_FOR_PAST.is_match(&rest),
        })
    }

    pub fn is_filter(
        &self,
        snapshot: &Snapshot,
        items: &Items,
        subject: &Query,
        allowed: &Allowed,
    ) -> Result<bool> {
        let keeps_dated_notes = items.among(allowed).any(|item| items.stated_date(item).is_some());
        if self.asks_for_writing || (self.asks_for_past && (keeps_dated_notes || subject.is_empty())) {
            return Ok(true);
        }
        let is_within = |item| items.stated_date(item).is_some_and(|date| self.period.contains(date));
        let mut within = allowed.clone();
        within.keep(items, &Vec::from_iter((0..items.count()).map(is_within)));
        Ok(within.contains(&true)
            && (subject.terms.is_empty() || fits_a_note(snapshot, subject.clone(), &within)?)
            && (self.is_relative || !self.is_spelled_outside(snapshot, &within, allowed)?))
    }

    /// Says why the date is no filter, if the user may have meant it for one.
    pub fn why_only_words(&self, items: &Items, subject: &Query) -> Option<Remark> {
        let Self { period, words, .. } = self;
        if !self.is_relative {
            None
        } else if (0..items.count()).any(|item| items.stated_date(item).is_some()) {
            Some(remark!(
                "no note dated {period} fits, so \"{words}\" is searched for as words",
                period = period.to_string(),
                words
            ))
        } else {
            (self.asks_for_past || subject.is_empty()).then(|| {
                remark!(
                    "no file states its date, so \"{words}\" is searched for as words; \
                     --since and --until go by when files were last changed",
                    words
                )
            })
        }
    }

    /// Whether a file of another time has these very words, as a changelog has "March 2020".
    fn is_spelled_outside(&self, snapshot: &Snapshot, within: &Allowed, allowed: &Allowed) -> Result<bool> {
        let scores = keyword::score(snapshot, &mut Query::parse(&self.words)?, allowed)?;
        let is_outside = |id| allowed.has(snapshot, id) && !within.has(snapshot, id);
        let ids = snapshot.ids().filter(|&id| scores.of_chunk(id) > 0.0 && is_outside(id));
        Ok(!phrase::holders(
            snapshot,
            Phrase::new(&self.words).as_slice(),
            &Vec::from_iter(ids),
            |holders| !holders.is_empty(),
        )?
        .is_empty())
    }
}

fn fits_a_note(snapshot: &Snapshot, mut subject: Query, notes: &Allowed) -> Result<bool> {
    let scores = keyword::score(snapshot, &mut subject, notes)?;
    let best = scores.leaders.iter().max_by(|&&a, &&b| scores.of_chunk(a).total_cmp(&scores.of_chunk(b)));
    let Some(&best) = best else { return Ok(false) };
    let (chunk, path) = (snapshot.chunk(best)?, &snapshot.catalog.files[snapshot.file(best)].path);
    let texts = [path.as_str(), &chunk.title, &chunk.tags, &chunk.text];
    Ok(subject.coverage(&mut Analyzer::default(), &texts) >= LEAST_COVERAGE)
}
