//! Answering with the files' own words: surely, unsurely, or not at all.
//!
//! Small models can tell whether the files are on a question's subject, and which sentences come
//! nearest. They can seldom tell an answer from a near miss, so kb says when it is not sure.

mod judge;
mod layout;
mod quote;
mod signals;

use serde_json::{Value, json};

use super::{Answer, AnswerMode, AskOptions, Confidence};
use crate::chunk::BlockKind;
use crate::collection::Corpus;
use crate::search::{Found, Query, Ranked};
use crate::text::Analyzer;
use judge::{Judge, Judgement};
use layout::lay_out;
use quote::Quote;
use signals::Signals;

/// The answer is seldom further down, and each passage costs a pass of the models over its sentences.
const PASSAGES_READ: usize = 4;
/// A passage that scores less than this against the best is not worth that pass.
const LEAST_RELATIVE_SCORE: f32 = 0.6;
/// In characters: a short paragraph. The best quote is given whole, however long it is.
const LONGEST_ANSWER: usize = 590;

/// How many quotes an answer has at most, and the least share of a further one against the best's.
struct Breadth {
    quotes: usize,
    relative_share: f32,
}

const IF_SURE: Breadth = Breadth { quotes: 3, relative_share: 0.1 };
/// The first five hold the answer half as often again as the first does.
const IF_UNSURE: Breadth = Breadth { quotes: 5, relative_share: 0.04 };

pub fn answer(corpus: &Corpus, question: &str, found: &Found, options: &AskOptions) -> Answer {
    let least_score = found.ranked.first().map_or(0.0, |best| best.score * LEAST_RELATIVE_SCORE);
    let is_reranked = |passage: &&Ranked| found.reranker.is_none() || passage.signals.reranker.is_some();
    let promising = found.ranked.iter().filter(is_reranked).filter(|passage| passage.score >= least_score);
    let by_passage = promising.map(Quote::all_in).filter(|quotes| !quotes.is_empty());
    let quotes = without_look_alikes(&found.query, by_passage.take(PASSAGES_READ).flatten().collect());
    let signals = signals::measure(corpus, found, &quotes);
    let judgement = Judge::able_to_weigh(&signals, found.reranker.as_ref().map(|reranker| reranker.name()))
        .weigh(&signals);

    // A model that cannot read the question is no witness that the files are on other subjects.
    // "What did I write yesterday?" has no subject but its files.
    let is_on_subject = judgement.subject >= 0.0 || found.unread.is_some() || found.query.is_empty();
    let is_sure = judgement.sure >= 0.0 && judgement.subject >= 0.0;
    let chosen = match is_sure {
        true => choose(&quotes, &judgement.shares, IF_SURE),
        false if is_on_subject && !options.sure => choose(&quotes, &judgement.shares, IF_UNSURE),
        false => Vec::new(),
    };
    let (text, citations) = lay_out(&chosen);
    let withheld = (is_on_subject && !quotes.is_empty())
        .then(|| "kb is not sure that its best quotes answer this".to_owned());
    Answer {
        confidence: chosen.first().map(|_| if is_sure { Confidence::High } else { Confidence::Low }),
        note: found.unread.map(str::to_owned).or(withheld).filter(|_| chosen.is_empty()),
        explain: options.explain.then(|| explain(found, &quotes, &signals, &judgement)),
        ..Answer::new(question, AnswerMode::Quoted, text, citations)
    }
}

/// Once a row has the number or identifier that was asked about, the rows for its look-alikes only mislead.
fn without_look_alikes<'a>(query: &Query, quotes: Vec<Quote<'a>>) -> Vec<Quote<'a>> {
    let mut analyzer = Analyzer::default();
    let of_row = |quote: &Quote| {
        let titled = || format!("{} {}", quote.passage.subject(), quote.as_prose());
        (quote.core.kind() == BlockKind::Row).then(|| query.literal_coverage(&mut analyzer, &titled()))
    };
    let coverages: Vec<_> = quotes.iter().map(of_row).collect();
    let is_named = coverages.contains(&Some(1.0));
    let kept = quotes
        .into_iter()
        .zip(coverages)
        .filter(|(_, coverage)| !is_named || coverage.is_none_or(|share| share == 1.0));
    kept.map(|(quote, _)| quote).collect()
}

/// The best quote, and those after it that fit and say something new.
fn choose<'a, 'b>(quotes: &'b [Quote<'a>], shares: &[f32], breadth: Breadth) -> Vec<&'b Quote<'a>> {
    let mut ranked: Vec<_> = quotes.iter().zip(shares).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(a.1));
    let least_share = ranked.first().map_or(0.0, |(_, best)| *best * breadth.relative_share);
    let mut chosen: Vec<&Quote> = Vec::new();
    for (quote, _) in ranked.into_iter().take_while(|(_, share)| **share >= least_share) {
        let is_new =
            chosen.iter().flat_map(|earlier| &earlier.parts).all(|said| said.text() != quote.core.text());
        let fits = || {
            lay_out(&[&chosen[..], &[quote]].concat())
                .0
                .iter()
                .map(|segment| segment.written().chars().count())
                .sum::<usize>()
                <= LONGEST_ANSWER
        };
        if chosen.is_empty() || (chosen.len() < breadth.quotes && is_new && fits()) {
            chosen.push(quote);
        }
    }
    chosen
}

fn explain(found: &Found, quotes: &[Quote], signals: &[Signals], judgement: &Judgement) -> Value {
    let explain = |((quote, signals), share): ((&Quote, &Signals), &f32)| {
        let (text, citations) = lay_out(&[quote]);
        let places: Vec<_> = citations.iter().map(|citation| json!({"path": citation.path, "start_line": citation.start_line, "end_line": citation.end_line})).collect();
        json!({"text": text.iter().map(super::Segment::written).collect::<String>(), "places": places, "share": share, "signals": signals})
    };
    json!({
        "reranker": found.reranker.as_ref().map(|reranker| reranker.name()),
        "subject": judgement.subject,
        "sure": judgement.sure,
        "quotes": quotes.iter().zip(signals).zip(&judgement.shares).map(explain).collect::<Vec<_>>(),
    })
}
