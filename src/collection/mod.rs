//! What can be searched and read? A collection is a workspace's index or a published one, and a corpus is the
//! collections that one query draws on. Knows nothing of how they are kept up to date, or of ranking.

mod corpus;
mod registry;
mod view;

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use corpus::{Corpus, Member};
pub use registry::{ALL, Origin, Registry};
pub use view::{Editions, VectorSpace, View};

use crate::models::Embedder;
use crate::remark::Remark;
use crate::source::{Document, Skip};
use crate::store::{FileEntry, ModelChoice, Plan, Snapshot, Vectors};
use crate::workspace::Workspace;

/// Indexed files that can only be read. Paths are the collection's own, without its name.
pub trait Collection: Send + Sync {
    /// Its keywords, as current as they can be made in a moment.
    fn state(&self) -> Result<State>;

    /// The model of the state's vectors, if it has any.
    fn model(&self, state: &State) -> Option<ModelChoice>;

    /// The model that a query is about to need, so that it can be loaded meanwhile.
    fn likely_model(&self) -> Option<ModelChoice>;

    /// The very model that made its vectors.
    fn embedder(&self, model: &ModelChoice) -> Result<Arc<Embedder>>;

    /// The tables that hold the state's vectors. What they lack is added to its caveats.
    fn vectors(&self, state: &mut State) -> Result<Vec<Arc<Vectors>>>;

    /// Whether some process is making its vectors now.
    fn is_being_embedded(&self) -> bool {
        false
    }

    /// Whether this is one of its indexed files.
    fn holds(&self, path: &str) -> bool;

    fn read_document(&self, path: &str) -> Result<Document, Skip>;

    /// Whether the file is exactly as it was when it had this digest.
    fn is_unchanged(&self, path: &str, digest: u64) -> bool;

    /// Says that files may have changed, so that the next state looks for itself.
    fn suspect(&self) {}

    /// Says that a query has hit these files, so that they are the next to get vectors.
    fn prefer(&self, _paths: &[&str]) {}

    /// Where its files are, if they are on this machine.
    fn workspace(&self) -> Option<&Workspace> {
        None
    }
}

/// One committed state of one collection.
pub struct State {
    pub snapshot: Arc<Snapshot>,
    /// By position in the catalog: the files known to differ from what is indexed.
    pub outdated: Vec<bool>,
    /// The positions, in order, of the files that are still among the sources but whose chunks may not be their
    /// text. A chunk of one is shown only after it has been found in the file.
    pub doubted: Vec<usize>,
    /// What its answers may lack, and why. The notifier has had each.
    pub caveats: Vec<Remark>,
    /// Whether something kept it from catching up.
    pub is_behind: bool,
    /// Which vectors go with the keywords.
    pub plan: Plan,
    pub edition: Option<Edition>,
}

impl State {
    /// The files that are indexed as they are now.
    pub fn current_files(&self) -> impl Iterator<Item = &FileEntry> {
        self.snapshot.catalog.except(&self.outdated)
    }
}

/// Which snapshot of a published collection something is from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edition {
    /// Snapshots count from 1.
    pub number: u64,
    /// When it was published, as in `2026-03-01T09:30:00Z`.
    pub time: String,
    /// The publisher's git commit, with `-dirty` after it if the files had changes beyond that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The store could not be reached, so there may be a newer snapshot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub offline: bool,
}

impl std::fmt::Display for Edition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        const SHORT_COMMIT: usize = 10;
        write!(formatter, "snapshot {} of {}", self.number, self.time)?;
        let Some(commit) = &self.commit else { return Ok(()) };
        let (hash, dirty) = commit.split_at(commit.find('-').unwrap_or(commit.len()));
        write!(formatter, ", commit {hash:.SHORT_COMMIT$}{dirty}")
    }
}

/// The embedder, once it is known to be the one that made a collection's vectors. `remedy` is for when it is not.
pub fn same_embedder(embedder: &Arc<Embedder>, model: &ModelChoice, remedy: &str) -> Result<Arc<Embedder>> {
    let fingerprint = model.fingerprint.as_deref();
    let same = fingerprint.and_then(|fingerprint| embedder.as_recorded(fingerprint, model.identity.as_ref()));
    same.with_context(|| {
        format!("the model {} has changed since it made the index's vectors; {remedy}", model.name)
    })
}
