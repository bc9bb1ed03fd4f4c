//! Answering with the files' own words.

mod layout;
mod quote;
mod signals;

use anyhow::Result;
use serde_json::json;

use super::{Answer, AnswerMode, AskOptions, Confidence};
use crate::index::Index;
use crate::search::Found;
use layout::lay_out;
use quote::Quote;

const PASSAGES_READ: usize = 6;
const MOST_QUOTES: usize = 3;

pub fn answer(index: &Index, question: &str, found: &Found, options: &AskOptions) -> Result<Answer> {
    let quotes: Vec<_> = found.ranked.iter().take(PASSAGES_READ).flat_map(Quote::all_in).collect();
    let signals = signals::of_quotes(index, found, &quotes)?;
    let score = |at: usize| signals[at].get("logit").copied().unwrap_or(signals[at]["coverage"]);
    let mut order: Vec<_> = (0..quotes.len()).collect();
    order.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
    let is_sure = order.first().is_some_and(|&best| score(best) > 3.0);
    let taken = if options.sure && !is_sure { 0 } else { MOST_QUOTES };
    let (text, citations) = lay_out(&order.iter().take(taken).map(|&at| &quotes[at]).collect::<Vec<_>>());
    let answer = Answer::new(question, AnswerMode::Quoted, text, citations);
    let explain = |(quote, signals): (&Quote, &signals::Signals)| {
        let (text, citations) = lay_out(&[quote]);
        let places: Vec<_> = citations.iter().map(|citation| citation.location().to_string()).collect();
        let passage = found.ranked.iter().position(|passage| std::ptr::eq(passage, quote.passage));
        json!({"text": text, "places": places, "passage": passage, "signals": signals})
    };
    Ok(Answer {
        confidence: answer.confidence.map(|high| if is_sure { high } else { Confidence::Low }),
        explain: options
            .explain
            .then(|| json!({"quotes": quotes.iter().zip(&signals).map(explain).collect::<Vec<_>>()})),
        ..answer
    })
}
