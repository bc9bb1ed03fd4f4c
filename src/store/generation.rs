//! One complete index: keywords, and the vectors of one model.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::directory::META_FILE;
use super::failure::patiently;
use super::{EmbedLock, Snapshot, VectorTable, Vectors, WriteLock, salvage, vector_table};
use crate::confined::Confined;

pub const KEYWORDS_FOLDER: &str = "keywords";
const DISCARDED_PREFIX: &str = "discarded";

pub struct Generation {
    folder: Confined,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    vectors: Mutex<Option<Arc<Vectors>>>,
}

impl Generation {
    pub fn at(folder: Confined) -> Self {
        Self { folder, snapshot: Mutex::default(), vectors: Mutex::default() }
    }

    pub fn folder(&self) -> &Confined {
        &self.folder
    }

    pub(super) fn is_gone(&self) -> bool {
        self.folder.exists().is_ok_and(|exists| !exists)
    }

    pub(super) fn keywords_folder(&self) -> Confined {
        self.folder.join(KEYWORDS_FOLDER)
    }

    /// The last commit of the keyword index, which is empty before the first.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let mut cached = self.snapshot.lock();
        let snapshot = patiently(|| Snapshot::latest(&self.keywords_folder(), cached.as_ref()))?;
        Ok(cached.insert(snapshot).clone())
    }

    /// The last commit of the vectors, if there has been one.
    pub fn vectors(&self) -> Result<Option<Arc<Vectors>>> {
        let mut cached = self.vectors.lock();
        *cached = patiently(|| Vectors::latest(&self.folder, cached.as_ref()))?;
        Ok(cached.clone())
    }

    /// In doubt it has, since a generation without vectors is lightly replaced.
    pub fn has_vectors(&self) -> bool {
        let is_empty = |names: Result<Vec<String>>| names.is_ok_and(|names| names.is_empty());
        !is_empty(vector_table::versions(&self.folder)) || !is_empty(salvage::waiting(&self.folder))
    }

    /// Fails with the damage that a reader or a writer came upon earlier, if one did.
    pub fn reported_damage(&self) -> Result<()> {
        salvage::reported_damage(&self.folder)
    }

    /// The table, with all that is sound in those that were set aside.
    pub fn vector_table<'a>(&self, lock: &'a EmbedLock) -> Result<VectorTable<'a>> {
        // A writer that was killed before its first commit leaves a folder with no version in it.
        if vector_table::versions(&self.folder)?.is_empty() {
            salvage::set_aside(&self.folder)?;
        }
        let mut table = patiently(|| VectorTable::open(&self.folder, lock))?;
        if !salvage::waiting(&self.folder)?.is_empty() {
            let stored = self.vectors()?;
            salvage::recover(&self.folder, stored.as_deref().map_or(&[], Vectors::keys), &mut table)?;
        }
        Ok(table)
    }

    pub fn set_vectors_aside(&self, _: &EmbedLock) -> Result<()> {
        *self.vectors.lock() = None;
        salvage::set_aside(&self.folder)
    }

    /// Renames first, so that a kill cannot leave half of a store where a whole one is expected.
    pub fn discard_keywords(&self, _: &WriteLock) -> Result<()> {
        *self.snapshot.lock() = None;
        let keywords = self.keywords_folder();
        if keywords.exists()?
            && keywords.rename(&format!("{DISCARDED_PREFIX}-{:08x}", fastrand::u32(..))).is_err()
        {
            // Windows moves no folder in which another process has a file open. Without its commit, the store is empty.
            keywords.join(META_FILE).remove()?;
            keywords.list()?.iter().for_each(|name| _ = keywords.join(name).remove());
        }
        self.remove_discarded();
        Ok(())
    }

    /// What another process has mapped may have to wait for a later commit.
    pub(super) fn remove_discarded(&self) {
        let names = self.folder.list().unwrap_or_default();
        let discarded = names.iter().filter(|name| name.starts_with(DISCARDED_PREFIX));
        discarded.for_each(|name| _ = self.folder.join(name).remove());
    }
}
