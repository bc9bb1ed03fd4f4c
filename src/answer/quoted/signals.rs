//! The evidence that a quote answers a question.

use std::collections::BTreeMap;

use anyhow::Result;

use super::quote::Quote;
use crate::chunk::{BlockKind, Excerpt};
use crate::index::Index;
use crate::search::Found;
use crate::store::dot;
use crate::text::{Analyzer, estimate_tokens, split_identifiers};

/// By name. One that needs a model is absent without it.
pub type Signals = BTreeMap<&'static str, f32>;

pub fn of_quotes(index: &Index, found: &Found, quotes: &[Quote]) -> Result<Vec<Signals>> {
    let mut analyzer = Analyzer::default();
    let texts: Vec<_> = quotes.iter().map(Quote::as_prose).collect();
    let mut all = Vec::new();
    for (quote, text) in quotes.iter().zip(&texts) {
        let (passage, kind) = (quote.passage, quote.core.kind());
        let mut signals = Signals::from([
            ("search", passage.score),
            ("coverage", found.query.coverage(&mut analyzer, &[text, &passage.chunk.title])),
            ("own_coverage", found.query.coverage(&mut analyzer, &[&quote.core.as_prose()])),
            ("length", (estimate_tokens(text) as f32).ln()),
            ("is_code", f32::from(kind == BlockKind::Code)),
            ("is_row", f32::from(kind == BlockKind::Row)),
            ("is_item", f32::from(kind == BlockKind::Item)),
            ("is_field", f32::from(kind == BlockKind::Field)),
            ("has_code", f32::from(quote.parts.iter().any(|part| part.kind() == BlockKind::Code))),
            ("has_digit", f32::from(text.contains(|c: char| c.is_ascii_digit()))),
            ("passage_coverage", passage.signals.text.coverage),
            ("passage_keyword", passage.signals.keyword),
            ("role", passage.signals.role.unwrap_or(1.0)),
            ("hollow", passage.signals.text.hollow),
        ]);
        signals.extend(passage.signals.reranker.map(|logit| ("passage_logit", logit)));
        signals.extend(passage.signals.closeness.map(|cosine| ("passage_cosine", cosine)));
        all.push(signals);
    }
    let titled = |(quote, text): (&Quote, &String)| {
        let text = format!("{}\n{text}", quote.passage.subject());
        if quote.passage.chunk.is_code { split_identifiers(&text) } else { text }
    };
    let titled: Vec<_> = quotes.iter().zip(&texts).map(titled).collect();
    let mut add = |name, values: Vec<f32>| {
        all.iter_mut().zip(values).for_each(|(signals, value)| signals.extend([(name, value)]))
    };
    if let Some(reranker) = &found.reranker {
        add("logit", reranker.score(&found.query.text, &titled)?);
        if !reranker.is_multilingual() && std::env::var("KB_X_READER").is_ok() {
            add("reader", margins(index, &found.query.text, quotes)?);
        }
    }
    if let Some((model, question)) =
        index.likely_model().zip(found.vector.as_ref()).filter(|_| std::env::var("KB_X_COSINE").is_ok())
    {
        let vectors = index
            .embedder(&model)?
            .embed_sentences(&titled.iter().map(String::as_str).collect::<Vec<_>>())?;
        add("cosine", vectors.iter().map(|vector| dot(vector, question)).collect());
    }
    Ok(all)
}

/// The reader's margin for each quote, which it reads among the rest of its passage.
fn margins(index: &Index, question: &str, quotes: &[Quote]) -> Result<Vec<f32>> {
    let (mut passages, mut places) = (Vec::new(), Vec::new());
    for quotes in quotes.chunk_by(|one, next| std::ptr::eq(one.passage, next.passage)) {
        let chunk = &quotes[0].passage.chunk;
        let (mut text, mut ranges) = (format!("{}.", quotes[0].passage.subject()), Vec::new());
        let excerpts = chunk.excerpts();
        for excerpt in excerpts
            .iter()
            .filter(|excerpt| !matches!(excerpt.kind(), BlockKind::Heading | BlockKind::Header))
        {
            let start = text.len();
            text = format!("{text} {}", crate::text::single_spaced(&excerpt.as_prose()));
            ranges.push((excerpt, start..text.len()));
        }
        for quote in quotes {
            let is_core_or_later = |part: &&Excerpt| {
                std::ptr::eq(part.chunk, chunk) && part.range.start >= quote.core.range.start
            };
            let last = quote.parts.iter().rfind(is_core_or_later).unwrap_or(&quote.core);
            let range_of = |part: &Excerpt| {
                ranges
                    .iter()
                    .find(|(own, _)| own.range == part.range)
                    .map_or(0..0, |(_, range)| range.clone())
            };
            places.push((passages.len(), range_of(&quote.core).start..range_of(last).end));
        }
        passages.push(text);
    }
    let spans = index.models.reader()?.read(question, &passages)?;
    Ok(places.into_iter().map(|(passage, bytes)| spans[passage].margin(bytes).unwrap_or(-20.0)).collect())
}
