//! Which chunks match, and in what order? Knows nothing of LLMs.
//!
//! A query is first read against the index, for its dates and slips. Keywords and vectors each nominate
//! candidates. Every candidate is then measured by every signal, the signals are fused, the best few are
//! reranked, and repeats of a file give way to other files.

mod allowed;
mod candidates;
mod centrality;
mod conditions;
pub mod dating;
mod filter;
mod hit;
mod intact;
mod keyword;
mod links;
mod listing;
mod meaning;
mod names;
mod nomination;
pub mod passage;
mod phrase;
mod query;
mod rank;
mod reading;
mod related;
mod rerank;
mod role;
mod signals;
pub mod snippet;
mod spelling;
mod when;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use chrono::NaiveDate;

pub use allowed::Allowed;
#[cfg(test)]
pub use candidates::NOMINEES;
pub use conditions::Conditions;
pub use filter::Filter;
pub use hit::Hit;
pub use keyword::score as keyword_scores;
pub use links::{LinkResolver, link_terms};
pub use query::{Context, Query, Term};
pub use related::related;
pub use rerank::choose as choose_reranker;
pub use role::{is_changelog, is_test_or_example};
pub use signals::Signals;

use crate::calendar::Period;
use crate::chunk::Chunk;
use crate::collection::{Corpus, Editions};
use crate::models::{ModelName, Reranker};
use crate::remark::{Remark, remark};
use meaning::QueryEmbedding;
use reading::Reading;

/// A page of hits beyond this is a job for grep.
pub const MOST_HITS: usize = 1000;
/// A file may change during a search. The next round catches up with it, or leaves it out.
const MOST_ROUNDS: usize = 4;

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
    /// Only files with these tags, dates and front matter.
    pub conditions: Conditions,
    /// Give each hit the signals behind its score.
    pub explain: bool,
    /// Only files that are also in this folder.
    pub(crate) folder: Option<String>,
    /// The text is a claim or a task, whose dates, quotes and spelling ask for nothing.
    pub(crate) is_plain_text: bool,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            limit: 10,
            mode: Mode::default(),
            reranker: None,
            globs: Vec::new(),
            explain: false,
            conditions: Conditions::default(),
            folder: None,
            is_plain_text: false,
        }
    }
}

impl SearchOptions {
    pub(crate) fn has_filter(&self) -> bool {
        !self.globs.is_empty() || self.folder.is_some() || self.conditions != Conditions::default()
    }

    /// With a filter, a blank text asks for a list of the files that pass.
    pub(crate) fn query(&self, text: &str) -> Result<Query> {
        if self.has_filter() && text.trim().is_empty() { Ok(Query::empty()) } else { Query::parse(text) }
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
    /// What the search may have missed and why, and how it took the query, if not as it was typed.
    pub caveats: Vec<Remark>,
    /// What a date in the query narrowed the files to.
    pub period: Option<Period>,
    /// Those of the hits' files, if the search went by dates.
    pub dates: HashMap<String, NaiveDate>,
    pub editions: Editions,
    front_matters: snippet::FrontMatters,
    /// The files that passages were left out of because they have changed, by path and indexed digest.
    changed: HashSet<(String, u64)>,
}

pub fn search(corpus: &Corpus, text: &str, options: &SearchOptions, purpose: Purpose) -> Result<Found> {
    search_for(corpus, options.query(text)?, options, purpose)
}

pub fn search_for(corpus: &Corpus, query: Query, options: &SearchOptions, purpose: Purpose) -> Result<Found> {
    ensure!((1..=MOST_HITS).contains(&options.limit), "the number of hits must be from 1 to {MOST_HITS}");
    let search = Search {
        filter: Filter::of(&corpus.workspace, options)?,
        reranker: rerank::choose(corpus, options)?,
        embedding: QueryEmbedding::of(&query),
        corpus,
        options,
        purpose,
        query,
    };
    std::thread::scope(|scope| {
        // Loading the model takes longer than all else, so the query is embedded while the index catches up.
        let (query, mut models) = (&search.query, corpus.likely_models());
        models.retain(|model| search.mode_for(query) != Mode::Keyword && meaning::trust(query, model) > 0.0);
        if !models.is_empty() {
            scope.spawn(|| models.into_iter().for_each(|model| _ = search.embedding.by(corpus, &model)));
            if let Some(name) = search.reranker.as_ref().and_then(|name| rerank::likely(name, query, purpose))
            {
                scope.spawn(move || corpus.models.preload_reranker(&name));
            }
        }

        // Files that lost all their hits make room for others, until the index has caught up with them.
        let (mut stale, mut changed_before, mut rounds) = (HashSet::new(), HashSet::new(), 0);
        loop {
            let (mut found, remarks) = search.round(&stale)?;
            rounds += 1;
            if found.changed.is_subset(&changed_before) || rounds == MOST_ROUNDS {
                if let Some((path, _)) = found.changed.iter().min() {
                    let caveat = remark!("passages that have changed in {path} are left out", path);
                    corpus.notifier.warn(&caveat);
                    found.caveats.push(caveat);
                }
                remarks.iter().for_each(|remark| corpus.notifier.info(remark));
                found.caveats.extend(remarks);
                corpus.prefer(found.ranked.iter().map(|hit| hit.path.as_str()));
                return Ok(found);
            }
            let has_no_hit = |(path, _): &&(String, u64)| found.ranked.iter().all(|hit| hit.path != *path);
            stale.extend(found.changed.iter().filter(has_no_hit).cloned());
            changed_before = found.changed;
        }
    })
}

/// What stays the same through the rounds of one search.
struct Search<'a> {
    corpus: &'a Corpus,
    options: &'a SearchOptions,
    purpose: Purpose,
    query: Query,
    embedding: QueryEmbedding,
    filter: Filter,
    reranker: Option<ModelName>,
}

impl Search<'_> {
    /// Punctuation means nothing to a model.
    fn mode_for(&self, query: &Query) -> Mode {
        if query.terms.is_empty() { Mode::Keyword } else { self.options.mode }
    }

    /// Searches one view. What the user should know of how the query was taken comes beside the hits.
    fn round(&self, stale: &HashSet<(String, u64)>) -> Result<(Found, Vec<Remark>)> {
        let Self { corpus, purpose, .. } = *self;
        let mut view = corpus.view()?;
        let (allowed, warning) = self.filter.allowed_files(&view, stale)?;
        warning.into_iter().for_each(|warning| corpus.add_caveat(&mut view, warning));
        let Reading { mut query, allowed, period, mut remarks } =
            Reading::of(corpus, &view.snapshot, &self.query, allowed, self.options, purpose)?;
        let options = &SearchOptions { mode: self.mode_for(&query), ..self.options.clone() };
        let reworded = QueryEmbedding::of(&query);
        let embedding = if self.embedding.is_of(&query) { &self.embedding } else { &reworded };
        let mut meaning = meaning::prepare(corpus, &mut view, &query, embedding, options.mode)?;

        let (snapshot, mut reranker) = (&*view.snapshot.clone(), None);
        let mut ranked = if query.is_empty() {
            let (hits, shortfall) = listing::list(snapshot, &allowed, options.limit, purpose)?;
            remarks.extend(shortfall);
            hits
        } else {
            let mut gather = |meaning: Option<&_>| {
                candidates::gather(snapshot, &mut query, meaning, &allowed, options, purpose)
            };
            let mut candidates = match gather(meaning.as_ref()) {
                // A table that is queried in its bucket may fail at any moment.
                Err(error) if meaning.is_some() && options.mode == Mode::Hybrid => {
                    let by_keyword = gather(None)?;
                    corpus.add_caveat(&mut view, remark!("searching by keyword only: {error}", error));
                    meaning = None;
                    by_keyword
                }
                gathered => gathered?,
            };
            let wording = rank::Wording::of(&query, &candidates);
            rank::fuse(&mut candidates, &query, wording, options.mode, meaning.as_ref());
            if let Some(name) = self.reranker.as_ref().filter(|_| !query.terms.is_empty()) {
                reranker = rerank::rerank(corpus, name, &query, wording, &mut candidates, purpose)?;
            }
            rank::select(candidates, options.limit, wording, purpose)
        };

        let mut changed = intact::keep_intact(corpus, &view, &mut ranked);
        let is_indexed = |(path, digest): &&(String, u64)| {
            snapshot.catalog.get(path).is_some_and(|file| file.digest == *digest)
        };
        changed.extend(stale.iter().filter(is_indexed).cloned());

        let goes_by_dates = period.is_some() || query.is_empty() || options.conditions.has_dates();
        let files = ranked.iter().filter(|_| goes_by_dates).filter_map(|hit| snapshot.catalog.get(&hit.path));
        let dates = files.map(|file| (file.path.clone(), file.date())).collect();
        let unread = match &meaning {
            Some(meaning) => meaning::unread(corpus, &query, std::slice::from_ref(&meaning.model)),
            None => meaning::unread(corpus, &query, &corpus.likely_models()),
        };
        let front_matters = snippet::front_matters(corpus, &query, &ranked);
        let (editions, caveats) = (view.editions(), view.caveats);
        let found = Found {
            query,
            ranked,
            meaning,
            unread,
            reranker,
            caveats,
            period,
            dates,
            editions,
            front_matters,
            changed,
        };
        Ok((found, remarks))
    }
}
