//! Which chunks match, and in what order? Knows nothing of LLMs.
//!
//! Keywords and vectors each nominate candidates. Every candidate is then measured by every signal,
//! the signals are fused, the best few are reranked, and repeats of a file give way to other files.

mod candidates;
mod filter;
mod hit;
mod keyword;
mod meaning;
mod names;
mod query;
mod rank;
mod rerank;
mod role;
mod signals;
pub mod snippet;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, ensure};

#[cfg(test)]
pub use candidates::NOMINEES;
pub use filter::Filter;
pub use hit::Hit;
pub use query::{Context, Query};
pub use rerank::choose as choose_reranker;
pub use role::is_test_or_example;
pub use signals::Signals;

use crate::chunk::Chunk;
use crate::collection::{Corpus, Editions};
use crate::models::Reranker;

/// A page of hits beyond this is a job for grep.
pub const MOST_HITS: usize = 1000;
/// A file may change during a search. The next round catches up with it, or leaves it out.
pub const MOST_ROUNDS: usize = 4;

/// Which retrievers a search uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// Keywords and meaning, fused and reranked
    #[default]
    Hybrid,
    /// Keywords alone, which loads no model
    Keyword,
    /// Meaning alone
    Vector,
}

/// How [`Kb::search`](crate::Kb::search) searches.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchOptions {
    /// The most hits to return.
    pub limit: usize,
    pub mode: Mode,
    /// A hub name, a folder, or `none`. Without one, hybrid search uses that of the settings.
    pub reranker: Option<String>,
    /// Only files that match one of these, and none of those that start with `!`.
    pub globs: Vec<String>,
    /// Give each hit the signals behind its score.
    pub explain: bool,
    /// Only files that are also in this folder.
    pub(crate) folder: Option<String>,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            limit: 10,
            mode: Mode::default(),
            reranker: None,
            globs: Vec::new(),
            explain: false,
            folder: None,
        }
    }
}

/// What the hits are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A person scans them, and is served by variety.
    Browsing,
    /// An answer is built from them, and the best passages count wherever they are.
    Evidence,
}

/// A chunk with its standing for one query.
pub struct Ranked {
    pub path: String,
    pub chunk: Chunk,
    pub signals: Signals,
    pub score: f32,
    /// Of the file's contents when it was indexed.
    pub digest: u64,
}

pub struct Found {
    pub query: Query,
    /// Best first. Each was on the disk a moment ago, exactly as it is here.
    pub ranked: Vec<Ranked>,
    /// The query's vector, if one was made.
    pub meaning: Option<meaning::Meaning>,
    /// How to switch models, if the index's cannot read the query.
    pub unread: Option<&'static str>,
    /// The reranker whose logits the passages have.
    pub reranker: Option<Arc<Reranker>>,
    /// What the search may have missed, and why.
    pub caveats: Vec<String>,
    pub editions: Editions,
    front_matters: snippet::FrontMatters,
}

pub fn search(corpus: &Corpus, text: &str, options: &SearchOptions, purpose: Purpose) -> Result<Found> {
    search_for(corpus, Query::parse(text)?, options, purpose)
}

pub fn search_for(
    corpus: &Corpus,
    mut query: Query,
    options: &SearchOptions,
    purpose: Purpose,
) -> Result<Found> {
    ensure!((1..=MOST_HITS).contains(&options.limit), "the number of hits must be from 1 to {MOST_HITS}");
    let filter = Filter::new(&corpus.workspace, &options.globs)?.within(options.folder.as_deref());
    let reranker = rerank::choose(corpus, options)?;
    let embedding = meaning::QueryEmbedding::of(&query);

    std::thread::scope(|scope| {
        // Loading the model takes longer than all else, so the query is embedded while the index catches up.
        let mut models = corpus.likely_models();
        models.retain(|model| options.mode != Mode::Keyword && meaning::trust(&query, model) > 0.0);
        if !models.is_empty() {
            scope.spawn(|| models.into_iter().for_each(|model| _ = embedding.by(corpus, &model)));
        }

        // Files found to differ from the index, with the digest that the index had for them.
        let mut stale: HashSet<(String, u64)> = HashSet::new();
        let (mut ranked, mut meaning, mut judge, mut caveats) = (Vec::new(), None, None, Vec::new());
        let mut editions = Editions::default();
        for _ in 0..MOST_ROUNDS {
            let mut view = corpus.view()?;
            meaning = meaning::prepare(corpus, &mut view, &query, &embedding, options.mode)?;
            let allowed = filter.allowed_files(&view, &stale);
            if !options.globs.is_empty() && !allowed.contains(&true) {
                let globs = options.globs.join(" ");
                corpus.add_caveat(
                    &mut view,
                    format!("no indexed file matches {globs}; globs match paths as kb shows them"),
                );
            }
            (caveats, editions) = (std::mem::take(&mut view.caveats), view.editions());
            let mut candidates =
                candidates::gather(&view.snapshot, &mut query, meaning.as_ref(), &allowed, options)?;
            let wording = rank::Wording::of(&query, &candidates);
            rank::fuse(&mut candidates, &query, wording, options.mode, meaning.as_ref());
            if let Some(reranker) = &reranker {
                judge = rerank::rerank(corpus, reranker, &query, wording, &mut candidates, purpose)?;
            }
            ranked = rank::select(candidates, options.limit, wording, purpose);

            let mut files: HashSet<_> = ranked.iter().map(|hit| (hit.path.clone(), hit.digest)).collect();
            files.retain(|(path, digest)| !corpus.is_unchanged(path, *digest));
            if files.is_empty() {
                break;
            }
            ranked.retain(|hit| !files.contains(&(hit.path.clone(), hit.digest)));
            stale.extend(files);
            corpus.suspect();
        }
        let unread = match &meaning {
            Some(meaning) => meaning::unread(&query, std::slice::from_ref(&meaning.model)),
            None => meaning::unread(&query, &corpus.likely_models()),
        };
        let front_matters = snippet::front_matters(corpus, &query, &ranked);
        Ok(Found { query, ranked, meaning, unread, reranker: judge, caveats, editions, front_matters })
    })
}
