//! How sure is kb that an excerpt answers a question?
//!
//! Confidence is on the scale of the reranker's logits, with 0 where answering becomes a better
//! bet than refusing. The reranker judges what it can read. Elsewhere the evidence is how much of
//! the question an excerpt covers, seconded by the multilingual vectors if the index has them.

use std::sync::Arc;

use anyhow::Result;

use crate::index::Index;
use crate::models::{Embedder, Reranker};
use crate::search::{self, Found, Ranked, SearchOptions};
use crate::store::dot;
use crate::text::{Analyzer, latin_share, split_identifiers};

/// The reranker is easily pleased by a passage on the right subject, so covering the question counts too.
const LOGITS_FOR_COVERAGE: f32 = 2.0;
/// One passage that stands out is an answer; many that score alike only share the subject.
const LOGITS_FOR_LEAD: f32 = 0.3;
const LONGEST_LEAD: f32 = 10.0;
/// Where right answers and right refusals balance on English questions.
const RERANKED_BAR: f32 = 4.8;
/// Rows and code leave out the small words of a question, so they are held to cover less of it.
const LOGITS_FOR_TERSENESS: f32 = 4.0;
/// Code that the question did not ask for answers only where no prose does nearly as well.
const LOGITS_AGAINST_UNASKED_CODE: f32 = 2.0;

/// The share of a question that an answer must cover, for the same balance in Chinese.
const COVERAGE_BAR: f32 = 0.64;
/// An answer's sentence may lean on its neighbours, but must hold most of the question itself.
const OWN_SHARE_OF_COVERAGE: f32 = 0.7;
/// Spreads shares and cosines over about the range that logits have.
const LOGITS_PER_UNIT: f32 = 15.0;
/// The cosine of a question and its answer, about, within a language and across two.
const USUAL_COSINE: f32 = 0.6;
const COSINE_BAR_ACROSS_LANGUAGES: f32 = 0.5;
/// Within a language, words are the better witness.
const COSINE_WEIGHT: f32 = 0.2;
/// A text with less Latin than this is written in another script, whatever names it borrows.
const ALL_LATIN: f32 = 0.9;

/// An excerpt as a reader sees it.
pub struct Reading {
    pub text: String,
    /// A table's rows have little to do with each other, so a row is judged without its passage.
    pub is_row: bool,
}

pub struct Judge<'a> {
    found: &'a Found,
    reranker: Option<Arc<Reranker>>,
    multilingual: Option<Arc<Embedder>>,
    /// By how much the best passage's logit leads the mean of the others.
    lead: f32,
}

impl<'a> Judge<'a> {
    pub fn new(index: &Index, found: &'a Found) -> Result<Self> {
        let name = search::choose_reranker(index, &SearchOptions::default())?;
        let model = index.likely_model().filter(|model| model.is_multilingual && found.vector.is_some());
        let mut logits: Vec<_> = found.ranked.iter().filter_map(|passage| passage.signals.reranker).collect();
        logits.sort_by(|a, b| b.total_cmp(a));
        let lead = match &logits[..] {
            [best, others @ ..] if !others.is_empty() => {
                best - others.iter().sum::<f32>() / others.len() as f32
            }
            _ => LONGEST_LEAD,
        };
        Ok(Self {
            found,
            reranker: name.and_then(|name| search::judge_of(index, &name, &found.query)),
            multilingual: model.and_then(|model| index.embedder(&model).ok()),
            lead: lead.min(LONGEST_LEAD),
        })
    }

    /// The confidence in each of a passage's excerpts.
    pub fn confidences(&self, passage: &Ranked, excerpts: &[Reading]) -> Result<Vec<f32>> {
        let (query, chunk) = (&self.found.query, &passage.chunk);
        let mut analyzer = Analyzer::default();
        let own: Vec<_> = excerpts
            .iter()
            .map(|Reading { text, .. }| query.coverage(&mut analyzer, &[text, &chunk.title]))
            .collect();
        let whole = passage.signals.text.coverage;
        let by_coverage =
            |at: usize| (whole + (own[at] - whole) * OWN_SHARE_OF_COVERAGE - COVERAGE_BAR) * LOGITS_PER_UNIT;
        let as_words = |text: String| if chunk.is_code { split_identifiers(&text) } else { text };
        let titled: Vec<_> = excerpts
            .iter()
            .map(|Reading { text, .. }| as_words(format!("{}\n{text}", chunk.title)))
            .collect();

        if let Some(reranker) =
            self.reranker.as_ref().filter(|reranker| search::can_read(reranker, chunk.plain()))
        {
            let confidence = |(at, logit): (usize, f32)| {
                let logits = logit
                    .midpoint(passage.signals.reranker.filter(|_| !excerpts[at].is_row).unwrap_or(logit));
                let reranked =
                    logits + LOGITS_FOR_COVERAGE * whole + LOGITS_FOR_LEAD * self.lead - RERANKED_BAR;
                let is_prose = !chunk.is_code && !excerpts[at].is_row;
                // The reranker learned from sentences, and gives little for a row or code that says the same.
                let confidence = match passage.signals.role {
                    _ if is_prose => reranked,
                    None => reranked.max(reranked.midpoint(by_coverage(at) + LOGITS_FOR_TERSENESS)),
                    Some(_) => reranked.max(reranked.midpoint(by_coverage(at))),
                };
                let is_unasked = passage.signals.role.is_some() && confidence > 0.0;
                if is_unasked { (confidence - LOGITS_AGAINST_UNASKED_CODE).max(0.0) } else { confidence }
            };
            return Ok(reranker
                .score(&query.text, &titled)?
                .into_iter()
                .enumerate()
                .map(confidence)
                .collect());
        }
        let Some((embedder, question)) = self.multilingual.as_ref().zip(self.found.vector.as_ref()) else {
            return Ok((0..excerpts.len()).map(by_coverage).collect());
        };
        let shares_script = (latin_share(chunk.plain()) > ALL_LATIN) == (query.latin_share > ALL_LATIN);
        let confidence = |(at, vector): (usize, &Vec<f32>)| match dot(vector, question) {
            cosine if shares_script => {
                by_coverage(at) + (cosine - USUAL_COSINE) * COSINE_WEIGHT * LOGITS_PER_UNIT
            }
            cosine => by_coverage(at).max((cosine - COSINE_BAR_ACROSS_LANGUAGES) * LOGITS_PER_UNIT),
        };
        let vectors = embedder.embed_sentences(&titled.iter().map(String::as_str).collect::<Vec<_>>())?;
        Ok(vectors.iter().enumerate().map(confidence).collect())
    }
}
