//! A second opinion on the best candidates, from a cross-encoder, where it has one worth having.

use std::sync::Arc;

use anyhow::Result;

use super::rank::{self, Wording};
use super::{Mode, Purpose, Query, Ranked, SearchOptions, role};
use crate::collection::Corpus;
use crate::models::{ModelName, Reranker};
use crate::text::Script;

/// For a query in the files' words, and for a question in its own. Each passage costs about 30 ms of a core.
const DEPTH: [f32; 2] = [8.0, 13.0];
/// An answer is worth more time than a list of hits, which its reader goes on to judge.
const DEPTH_FOR_EVIDENCE: [f32; 2] = [8.0, 16.0];
/// Blended in, the reranker improves the order. Followed alone, it is worse than the other signals.
const SCORE_PER_LOGIT: [f32; 2] = [0.015, 0.07];
/// The multilingual reranker triples the time of a search, and helps only a question this far in its own words.
const OWN_WORDS_FOR_MULTILINGUAL: f32 = 0.5;

/// The reranker that the options or settings ask for.
pub fn choose(corpus: &Corpus, options: &SearchOptions) -> Result<Option<ModelName>> {
    let name = match (&options.reranker, corpus.models.reranker_setting(&corpus.workspace)) {
        (Some(named), _) => (named != "none").then(|| ModelName::parse(named, ".".as_ref())),
        _ if options.mode != Mode::Hybrid => None,
        (None, Some(setting)) => {
            (setting != "none").then(|| ModelName::parse(&setting, &corpus.workspace.root))
        }
        (None, None) => Some(Ok(ModelName::default_reranker())),
    };
    let name = name.transpose()?;
    // One that was asked for by name must not be dropped with a mere warning.
    if let Some(name) = name.as_ref().filter(|_| options.reranker.is_some()) {
        corpus.models.reranker(name)?;
    }
    Ok(name)
}

/// The reranker that [`rerank`] will most likely use, as far as the query alone tells.
pub fn likely(name: &ModelName, query: &Query, purpose: Purpose) -> Option<ModelName> {
    let is_replaced = Script::of(&query.text) == Script::Other && *name == ModelName::default_reranker();
    // A search for a name finds code, and a few Chinese keywords are the files' own words.
    let is_wanted =
        purpose != Purpose::Browsing || query.is_question || (!is_replaced && query.symbols.is_empty());
    is_wanted.then(|| if is_replaced { ModelName::multilingual_reranker() } else { name.clone() })
}

/// Lets the reranker reorder the best candidates, and returns it if it did. For other languages than
/// English, the default one gives way to the multilingual one.
pub fn rerank(
    corpus: &Corpus,
    name: &ModelName,
    query: &Query,
    wording: Wording,
    candidates: &mut [Ranked],
    purpose: Purpose,
) -> Result<Option<Arc<Reranker>>> {
    let is_browsing = purpose == Purpose::Browsing;
    let depth = wording.pick(if is_browsing { DEPTH } else { DEPTH_FOR_EVIDENCE }).round() as usize;
    // Rerankers learn from questions about prose, and order a search for code worse than the other signals do.
    let judges_code =
        !is_browsing || (role::is_users_question(query) && !candidates.iter().all(rank::is_code));
    let mut judged: Vec<_> =
        candidates.iter_mut().take(depth).filter(|one| judges_code || !rank::is_code(one)).collect();
    let passages: Vec<_> = judged.iter().map(|candidate| candidate.for_reranker()).collect();

    // An English reranker harms the order of other text. In a short query, one foreign term weighs much.
    let is_english =
        Script::of(&query.text) != Script::Other && Script::of(&passages.concat()) == Script::Latin;
    let is_replaced = !is_english && *name == ModelName::default_reranker();
    let is_needless =
        is_browsing && (judged.len() == 1 || (is_replaced && wording.own_words < OWN_WORDS_FOR_MULTILINGUAL));
    if judged.is_empty() || is_needless {
        return Ok(None);
    }
    let reranker =
        corpus.models.reranker(&if is_replaced { ModelName::multilingual_reranker() } else { name.clone() });
    let reranker = reranker.inspect_err(|error| corpus.notifier.warn(format!("not reranking: {error:#}")));
    let Some(reranker) = reranker.ok().filter(|reranker| is_english || reranker.is_multilingual()) else {
        return Ok(None);
    };

    let logits = reranker.score(&query.for_models(), &passages)?;
    // Centred, so that being judged is neither a gain nor a loss against what is not.
    let mean = logits.iter().sum::<f32>() / logits.len() as f32;
    for (candidate, logit) in judged.iter_mut().zip(logits) {
        candidate.signals.reranker = Some(logit);
        candidate.score += wording.pick(SCORE_PER_LOGIT) * (logit - mean);
    }
    rank::sort(candidates);
    Ok(Some(reranker))
}

impl Ranked {
    /// Its title, or its file's name if it has none.
    pub fn subject(&self) -> &str {
        let file = self.path.rsplit('/').next().unwrap_or_default();
        let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
        if self.chunk.title.is_empty() { stem } else { &self.chunk.title }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.path == other.path && self.chunk == other.chunk
    }

    pub fn for_reranker(&self) -> String {
        let (title, body) = self.chunk.for_model();
        format!("{}\n{body}", if title.is_empty() { self.subject() } else { &title })
    }
}
