//! A second opinion on the best candidates, from a cross-encoder, where it has one worth having.

use std::sync::Arc;

use anyhow::Result;

use super::{Mode, Purpose, Query, Ranked, SearchOptions, rank};
use crate::index::Index;
use crate::models::{ModelName, Reranker};
use crate::source::FileType;
use crate::text::latin_share;

/// Each passage costs about 25 ms of a core, and reading more of them did not improve the order.
const DEPTH: usize = 8;
/// An answer goes on to have sentences read as well.
const MOST_FOR_EVIDENCE: usize = 5;
/// Blended in, the reranker improves the order. Followed alone, it is worse than the other signals.
const SCORE_PER_LOGIT: f32 = 0.015;
/// An English reranker harms the order of anything with less English in it than this.
const LEAST_LATIN_SHARE: f32 = 0.8;

/// The reranker that the options or settings ask for.
pub fn choose(index: &Index, options: &SearchOptions) -> Result<Option<ModelName>> {
    let name = match (&options.reranker, index.workspace.reranker()) {
        (Some(named), _) => (named != "none").then(|| ModelName::parse(named, ".".as_ref())),
        _ if options.mode != Mode::Hybrid => None,
        (None, Some(setting)) => {
            (setting != "none").then(|| ModelName::parse(&setting, &index.workspace.root))
        }
        (None, None) => Some(Ok(ModelName::default_reranker())),
    };
    let name = name.transpose()?;
    // One that was asked for by name must not be dropped with a mere warning.
    if let Some(name) = name.as_ref().filter(|_| options.reranker.is_some()) {
        index.models.reranker(name)?;
    }
    Ok(name)
}

/// Loads the reranker, unless it cannot read the query or cannot be had.
pub fn judge_of(index: &Index, name: &ModelName, query: &Query) -> Option<Arc<Reranker>> {
    let is_english = query.latin_share >= LEAST_LATIN_SHARE;
    if !is_english && *name == ModelName::default_reranker() {
        return None;
    }
    let reranker = index
        .models
        .reranker(name)
        .inspect_err(|error| index.notifier.warn(format!("not reranking: {error:#}")));
    reranker.ok().filter(|reranker| is_english || reranker.is_multilingual())
}

pub fn can_read(reranker: &Reranker, text: &str) -> bool {
    reranker.is_multilingual() || latin_share(text) >= LEAST_LATIN_SHARE
}

pub fn rerank(
    index: &Index,
    name: &ModelName,
    query: &Query,
    candidates: &mut [Ranked],
    purpose: Purpose,
) -> Result<()> {
    let (depth, most_judged) =
        (candidates.len().min(DEPTH), if purpose == Purpose::Evidence { MOST_FOR_EVIDENCE } else { DEPTH });
    // Rerankers learn from prose, and order code worse than the other signals do.
    let is_prose = |candidate: &Ranked| !FileType::of(&candidate.path).is_code();
    let is_worthwhile = candidates[..depth].iter().filter(|candidate| is_prose(candidate)).count()
        > usize::from(purpose == Purpose::Browsing);
    let Some(reranker) = is_worthwhile.then(|| judge_of(index, name, query)).flatten() else { return Ok(()) };

    let mut judged: Vec<_> = candidates[..depth]
        .iter_mut()
        .filter(|c| is_prose(c) && can_read(&reranker, c.chunk.plain()))
        .take(most_judged)
        .collect();
    let passages: Vec<_> = judged
        .iter()
        .map(|candidate| candidate.chunk.for_model())
        .map(|(title, body)| format!("{title}\n{body}"))
        .collect();
    let logits = reranker.score(&query.text, &passages)?;
    // Centred, so that being judged is neither a gain nor a loss against code, which is not.
    let mean = logits.iter().sum::<f32>() / logits.len() as f32;
    for (candidate, logit) in judged.iter_mut().zip(logits) {
        candidate.signals.reranker = Some(logit);
        candidate.score += SCORE_PER_LOGIT * (logit - mean);
    }
    rank::sort(candidates);
    Ok(())
}
