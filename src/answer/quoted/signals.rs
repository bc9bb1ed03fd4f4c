//! The evidence that a quote answers a question.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;

use super::quote::Quote;
use crate::chunk::{BlockKind, Excerpt};
use crate::collection::Corpus;
use crate::models::ModelName;
use crate::search::Found;
use crate::text::{Analyzer, estimate_tokens, single_spaced, split_identifiers};

/// The reader's margin for a quote that lies beyond what it can read. Its lowest are about this.
const UNREAD_MARGIN: f32 = -20.0;

/// By name. One that needs a model is absent without it.
pub type Signals = BTreeMap<&'static str, f32>;

/// The quotes of each passage must stand together, the best passage's first.
pub fn measure(corpus: &Corpus, found: &Found, quotes: &[Quote]) -> Vec<Signals> {
    let mut analyzer = Analyzer::default();
    let (mut all, mut texts) = (Vec::new(), Vec::new());
    for (of_passage, rank) in by_passage(quotes).zip(1u8..) {
        for quote in of_passage {
            let (passage, text) = (quote.passage, quote.as_prose());
            let titled = format!("{}\n{text}", passage.subject());
            let mut signals = Signals::from([
                ("rank", f32::from(rank).ln()),
                ("coverage", found.query.coverage(&mut analyzer, &[&titled])),
                ("literals", found.query.literal_coverage(&mut analyzer, &titled)),
                ("length", (estimate_tokens(&text).max(1) as f32).ln()),
                ("is_code", f32::from(quote.core.kind() == BlockKind::Code)),
                ("is_row", f32::from(quote.core.kind() == BlockKind::Row)),
                ("has_digit", f32::from(text.contains(|c: char| c.is_ascii_digit()))),
                ("passage_coverage", passage.signals.text.coverage),
            ]);
            if let Some(logit) = passage.signals.reranker {
                // Below 0 a logit says little: passages that answer in other words get -9 too.
                signals.extend([("passage_logit", logit), ("passage_logit_over_0", logit.max(0.0))]);
            }
            all.push(signals);
            texts.push(if passage.chunk.is_code { split_identifiers(&titled) } else { titled });
        }
    }
    if quotes.is_empty() {
        return all;
    }

    // A model that fails leaves the judging to the others.
    let mut add = |name, values: Result<Vec<f32>>| match values {
        Ok(values) => all.iter_mut().zip(values).for_each(|(signals, value)| signals.extend([(name, value)])),
        Err(error) => corpus.notifier.warn(format!("quotes are judged less well: {error:#}")),
    };
    let question = &found.query.for_models();
    if let Some(meaning) = &found.meaning {
        add("closeness", meaning.closeness_of(corpus, &texts));
    }
    // The judges know the logits of kb's own rerankers. The reader knows English, and is weighed beside closeness.
    let is = |name: ModelName| found.reranker.as_ref().filter(|reranker| reranker.name() == name.to_string());
    let english = is(ModelName::default_reranker());
    if let Some(reranker) = english.or(is(ModelName::multilingual_reranker())) {
        add("logit", reranker.score(question, &texts));
    }
    if english.is_some() && found.meaning.is_some() {
        add("reader", margins(corpus, question, quotes));
    }
    all
}

fn by_passage<'a, 'b>(quotes: &'b [Quote<'a>]) -> impl Iterator<Item = &'b [Quote<'a>]> {
    quotes.chunk_by(|one, next| std::ptr::eq(one.passage, next.passage))
}

/// The reader's margin for each quote, which it reads among the rest of its passage.
fn margins(corpus: &Corpus, question: &str, quotes: &[Quote]) -> Result<Vec<f32>> {
    let (passages, places): (Vec<_>, Vec<_>) = by_passage(quotes).map(as_running_text).unzip();
    let spans = corpus.models.reader()?.read(question, &passages)?;
    let of_passages = spans.iter().zip(places);
    Ok(of_passages
        .flat_map(|(spans, places)| {
            places.into_iter().map(|bytes| spans.margin(bytes).unwrap_or(UNREAD_MARGIN))
        })
        .collect())
}

/// The quotes' passage as prose, and where each of them is in it, without its lead-in.
fn as_running_text(quotes: &[Quote]) -> (String, Vec<Range<usize>>) {
    let passage = quotes[0].passage;
    let (mut text, mut placed) = (format!("{}.", passage.subject()), Vec::new());
    for excerpt in passage.chunk.excerpts() {
        if !matches!(excerpt.kind(), BlockKind::Heading | BlockKind::Header) {
            let start = text.len();
            text = format!("{text} {}", single_spaced(&excerpt.as_prose()));
            placed.push((excerpt.range, start..text.len()));
        }
    }
    let place_of = |part: &Excerpt| {
        let is_own = std::ptr::eq(part.chunk, &passage.chunk);
        placed.iter().find(|(range, _)| is_own && *range == part.range).map(|(_, place)| place.clone())
    };
    let place = |quote: &Quote| {
        let core = place_of(&quote.core).unwrap_or_default();
        core.start..quote.parts.iter().rev().find_map(place_of).map_or(core.end, |last| last.end)
    };
    let places = quotes.iter().map(place).collect();
    (text, places)
}
