//! Does the claim follow from the cited text, as an entailment model sees it?
//!
//! The model is small, and is easily put off by a premise with too little or too much in it. So it
//! reads the claim against several, and the best reading counts.

use std::ops::Range;

use anyhow::Result;

use super::Fault;
use super::alignment::{Alignment, MOST_PREMISES};
use super::binding::in_the_sources_units;
use crate::models::{Entailment, Inference};

/// The bar for a model that the user names, and for a claim that is already suspect: more likely than not.
const LIKELY: f32 = 0.5;
/// The default model calls most free paraphrases neutral, but is far surer of that for an invention.
/// The fewer of its terms a claim has from the cited text, the more room it has for one. Each bar is
/// the least entailment for a claim with at least that share.
const BARS: [(f32, f32); 4] = [(0.85, 0.0), (CLOSE_COPY, 0.01), (0.25, 0.02), (0.0, 0.1)];
/// The model sees contradictions in many free paraphrases, and is right about claims with this share.
const CLOSE_COPY: f32 = 0.7;
/// For those, entailment must reach this share of the contradiction.
const ENTAILMENT_PER_CONTRADICTION: f32 = 0.3;
/// Below this, the model has only doubted the claim.
const SURE_CONTRADICTION: f32 = 0.8;

pub fn unentailed(model: &Entailment, alignment: &Alignment, is_suspect: bool) -> Result<Option<Fault>> {
    let read = |stretch: &Range<usize>, premises: [String; 2]| {
        let distinct = if premises[0] == premises[1] { &premises[..1] } else { &premises };
        model.infer(distinct, &in_the_sources_units(alignment, stretch.clone()))
    };
    let nearest = |ranking: &[usize], count: usize| alignment.joined(&ranking[..count.min(ranking.len())]);
    let (whole, cover) = (0..alignment.claim.text.len(), alignment.cover(MOST_PREMISES));
    let first = read(&whole, [alignment.joined(&cover), in_context(alignment, alignment.ranking[0])])?;

    let coverage =
        alignment.coverage(whole.clone(), &[&cover[..], alignment.nearest(MOST_PREMISES)].concat());
    let mean_contradiction =
        first.iter().map(|reading| reading.contradiction).sum::<f32>() / first.len() as f32;
    let contradiction = if coverage >= CLOSE_COPY { mean_contradiction } else { 0.0 };
    let passes = |coverage: f32, readings: Vec<Inference>| {
        let bar = BARS
            .iter()
            .find(|(share, _)| model.is_default() && !is_suspect && coverage >= *share)
            .map_or(LIKELY, |(_, bar)| *bar);
        readings
            .iter()
            .any(|reading| reading.entailment >= bar.max(ENTAILMENT_PER_CONTRADICTION * contradiction))
    };
    let wider = [2, MOST_PREMISES].map(|count| nearest(&alignment.ranking, count));
    if passes(coverage, first) || passes(coverage, read(&whole, wider)?) {
        return Ok(None);
    }
    if contradiction >= SURE_CONTRADICTION {
        return Ok(Some(Fault::contradiction("the cited text says otherwise".to_owned(), cover)));
    }
    let assertions = alignment.claim.assertions();
    if assertions.len() == 1 {
        return Ok(Some(Fault::lack("it does not follow from the cited text".to_owned(), cover)));
    }

    // A sentence that joins two facts may be too much for the model, though each by itself is not.
    for stretch in assertions {
        let ranking = alignment.rank(stretch.clone());
        let coverage = alignment.coverage(stretch.clone(), &alignment.ranking).min(coverage);
        if !passes(coverage, read(&stretch, [in_context(alignment, ranking[0]), nearest(&ranking, 2)])?) {
            return Ok(Some(Fault::surplus(alignment, stretch, cover)));
        }
    }
    Ok(None)
}

/// A sentence often leaves its subject to its heading.
fn in_context(alignment: &Alignment, at: usize) -> String {
    let premise = alignment.premises[at];
    match premise.context.text.trim_end_matches(':') {
        "" => premise.prose.clone(),
        context => format!("{context}: {}", premise.prose),
    }
}
