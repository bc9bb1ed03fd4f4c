//! What is committed? The only module that knows LanceDB, Arrow or tantivy. Knows no ranking or models.
//!
//! The keyword index alone says which chunks exist. Vectors are filed under a digest of the text
//! that they were made from, so any state of the vector table agrees with any state of the keyword
//! index: a vector is there or not yet, but never wrong. The two need no common commit.
//!
//! ```text
//! kb-index.json       the format, and which generation answers
//! kb-index.copy       the same, for when that is damaged
//! *.lock              who may write keywords, who may embed, and who may read scans
//! wanted.json         the files to embed first
//! generation-N/       one model's index; a rebuild fills the next one
//!     keywords/       tantivy, and the catalog of files that its last commit names
//!     vectors.lance/  LanceDB
//! ```

mod catalog;
mod directory;
mod failure;
mod generation;
mod join;
mod lock;
mod manifest;
mod salvage;
mod schema;
mod snapshot;
mod vector_table;
mod vectors;
mod wanted;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

pub use catalog::{Catalog, FileEntry, OcrState, SealedTail};
pub use failure::{Damaged, expects_panics, without_advice};
pub use generation::{Generation, KEYWORDS_FOLDER};
pub use lock::{EmbedLock, OcrLock, Patience, WriteLock};
pub use manifest::{Manifest, ModelChoice, Plan};
pub use schema::Field;
pub use snapshot::{ChunkId, Posting, Snapshot};
pub use vector_table::{MOST_ROWS_WITHOUT_INDEX, RemoteTable, Upkeep, VECTORS_FOLDER, VectorTable};
pub use vectors::{Vectors, dot};
pub use writer::FileUpdate;

use crate::confined::Confined;

const GENERATION_PREFIX: &str = "generation-";

pub struct Store {
    folder: Confined,
    /// Generations keep what they have loaded, for a process that answers many queries.
    open: Mutex<Vec<(String, Arc<Generation>)>>,
}

impl Store {
    pub fn at(folder: Confined) -> Self {
        Self { folder, open: Mutex::default() }
    }

    pub fn folder(&self) -> PathBuf {
        self.folder.path()
    }

    pub fn generation(&self, plan: &Plan) -> Arc<Generation> {
        let mut open = self.open.lock();
        if let Some((_, generation)) = open.iter().find(|(id, _)| *id == plan.id) {
            return generation.clone();
        }
        open.retain(|(_, generation)| !generation.is_gone());
        let generation = Arc::new(Generation::at(self.generation_folder(&plan.id)));
        open.push((plan.id.clone(), generation.clone()));
        generation
    }

    fn generation_folder(&self, id: &str) -> Confined {
        self.folder.join(format!("{GENERATION_PREFIX}{id}"))
    }

    /// Of the generations that are on the disk.
    fn generation_ids(&self) -> Result<Vec<String>> {
        let names = self.folder.list()?;
        let ids = names.iter().filter_map(|name| name.strip_prefix(GENERATION_PREFIX));
        Ok(ids.filter(|id| Plan::is_id(id)).map(str::to_owned).collect())
    }

    /// Deletes the generations that the manifest no longer names. Their readers keep the files
    /// that they have open, and move to the current one at their next query.
    fn prune(&self, manifest: &Manifest) -> Result<()> {
        for id in self.generation_ids()?.iter().filter(|id| !manifest.names(id)) {
            // What cannot go now goes at the next change of the manifest.
            let _ = self.generation_folder(id).remove();
        }
        Ok(())
    }

    pub fn bytes_on_disk(&self) -> u64 {
        bytes_under(&self.folder())
    }
}

fn bytes_under(folder: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .filter(|found| found.is_file())
        .map(|file| file.len())
        .sum()
}
