//! One complete index: keywords, and the vectors of one model.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;

use super::failure::damaged;
use super::{EmbedLock, Snapshot, VectorTable, Vectors, WriteLock};

/// A reader takes no lock, so a writer may prune a file between its being named and being opened.
/// That never happens this often in a row.
const READ_ATTEMPTS: u32 = 5;

pub struct Generation {
    folder: PathBuf,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    vectors: Mutex<Option<Arc<Vectors>>>,
}

impl Generation {
    pub(super) fn at(folder: PathBuf) -> Self {
        Self { folder, snapshot: Mutex::default(), vectors: Mutex::default() }
    }

    pub(super) fn exists(&self) -> bool {
        self.folder.exists()
    }

    pub(super) fn keywords_folder(&self) -> PathBuf {
        self.folder.join("keywords")
    }

    /// The last commit of the keyword index, which is empty before the first.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let mut cached = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        let snapshot = patiently(|| Snapshot::latest(&self.keywords_folder(), cached.as_ref()))?;
        Ok(cached.insert(snapshot).clone())
    }

    /// The last commit of the vectors, if there has been one.
    pub fn vectors(&self) -> Result<Option<Arc<Vectors>>> {
        let mut cached = self.vectors.lock().unwrap_or_else(PoisonError::into_inner);
        *cached = patiently(|| Vectors::latest(&self.folder, cached.as_ref()))?;
        Ok(cached.clone())
    }

    pub fn has_vectors(&self) -> bool {
        VectorTable::exists(&self.folder)
    }

    pub fn vector_table<'a>(&self, lock: &'a EmbedLock) -> Result<VectorTable<'a>> {
        VectorTable::open(&self.folder, lock).map_err(damaged)
    }

    pub fn discard_keywords(&self, _: &WriteLock) -> Result<()> {
        *self.snapshot.lock().unwrap_or_else(PoisonError::into_inner) = None;
        discard(self.keywords_folder())
    }

    pub fn discard_vectors(&self, _: &EmbedLock) -> Result<()> {
        *self.vectors.lock().unwrap_or_else(PoisonError::into_inner) = None;
        discard(VectorTable::folder(&self.folder))
    }
}

/// Renames first, so that a kill cannot leave half of a store where a whole one is expected.
fn discard(folder: PathBuf) -> Result<()> {
    let doomed = folder.with_file_name("discarded");
    let _ = std::fs::remove_dir_all(&doomed);
    if folder.exists() {
        std::fs::rename(folder, &doomed)?;
        std::fs::remove_dir_all(doomed)?;
    }
    Ok(())
}

fn patiently<T>(read: impl Fn() -> Result<T>) -> Result<T> {
    // Both libraries trust their own files, and panic on some that are corrupt.
    let attempt = || {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(&read))
            .unwrap_or_else(|_| Err(anyhow::anyhow!("a file is corrupt")))
    };
    let mut outcome = attempt();
    for failures in 1..READ_ATTEMPTS {
        if outcome.is_err() {
            std::thread::sleep(Duration::from_millis(10) * failures);
            outcome = attempt();
        }
    }
    outcome.map_err(damaged)
}
