//! A second opinion on the best candidates, from a cross-encoder, where it has one worth having.

use std::sync::Arc;

use anyhow::Result;

use super::{Mode, Purpose, Query, Ranked, SearchOptions, rank};
use crate::index::Index;
use crate::models::{ModelName, Reranker};
use crate::source::FileType;
use crate::text::latin_share;

/// Each passage costs about 25 ms of a core.
const DEPTH: usize = 8;
/// An answer is worth more time than a list of hits, which its reader goes on to judge.
const DEPTH_FOR_EVIDENCE: usize = 16;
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

/// Lets the reranker reorder the best candidates, and returns it if it did.
pub fn rerank(
    index: &Index,
    name: &ModelName,
    query: &Query,
    candidates: &mut [Ranked],
    purpose: Purpose,
) -> Result<Option<Arc<Reranker>>> {
    let depth = if purpose == Purpose::Evidence { DEPTH_FOR_EVIDENCE } else { DEPTH };
    let depth = std::env::var("KB_X_DEPTH").ok().and_then(|depth| depth.parse().ok()).unwrap_or(depth);
    // Rerankers learn from prose, and order code worse than the other signals do.
    let is_worth_judging = |candidate: &&mut Ranked| {
        std::env::var("KB_X_DEPTH").is_ok()
            || purpose == Purpose::Evidence
            || !FileType::of(&candidate.path).is_code()
    };
    let mut judged: Vec<_> = candidates.iter_mut().take(depth).filter(is_worth_judging).collect();
    if judged.len() <= usize::from(purpose == Purpose::Browsing) {
        return Ok(None);
    }
    let passages: Vec<_> = judged
        .iter()
        .map(|candidate| candidate.chunk.for_model())
        .map(|(title, body)| format!("{title}\n{body}"))
        .collect();
    let Some(reranker) = able_to_read(index, name, query, &passages) else { return Ok(None) };

    let logits = reranker.score(&query.text, &passages)?;
    // Centred, so that being judged is neither a gain nor a loss against what is not.
    let mean = logits.iter().sum::<f32>() / logits.len() as f32;
    for (candidate, logit) in judged.iter_mut().zip(logits) {
        candidate.signals.reranker = Some(logit);
        candidate.score += SCORE_PER_LOGIT * (logit - mean);
    }
    rank::sort(candidates);
    Ok(Some(reranker))
}

/// Loads the reranker. The default one gives way to the multilingual one for other languages than English.
fn able_to_read(
    index: &Index,
    name: &ModelName,
    query: &Query,
    passages: &[String],
) -> Option<Arc<Reranker>> {
    let is_english =
        query.latin_share >= LEAST_LATIN_SHARE && latin_share(&passages.concat()) >= LEAST_LATIN_SHARE;
    let is_replaced = !is_english && *name == ModelName::default_reranker();
    let reranker =
        index.models.reranker(&if is_replaced { ModelName::multilingual_reranker() } else { name.clone() });
    let reranker = reranker.inspect_err(|error| index.notifier.warn(format!("not reranking: {error:#}")));
    reranker.ok().filter(|reranker| is_english || reranker.is_multilingual())
}
