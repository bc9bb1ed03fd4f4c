//! Bringing the keyword index up to date with the files.

use anyhow::Result;
use rayon::prelude::*;

use super::{IndexReport, Indexer};
use crate::chunk;
use crate::source::{Scan, SourceFile, cache};
use crate::store::{Catalog, FileEntry, FileUpdate, Generation, Patience};

/// Bounds memory, the time for which the write lock is held, and what a kill can lose.
const BYTES_PER_COMMIT: u64 = 12 << 20;

/// The difference between the disk and a catalog.
pub(super) struct Changes<'a> {
    /// New files, and those that may have changed.
    pub to_read: Vec<&'a SourceFile>,
    pub removed: Vec<&'a str>,
    /// Files that were not found, and may be back. They stay in the index, and out of results.
    pub kept: Vec<&'a str>,
    /// Whether the catalog was made from these very files. One that came with a clone can have their digests, over
    /// any chunks at all, but it cannot have the stamp of a single one.
    pub is_own: bool,
}

impl<'a> Changes<'a> {
    pub fn between(scan: &'a Scan, catalog: &'a Catalog) -> Self {
        let (mut to_read, mut removed, mut is_own) = (Vec::new(), Vec::new(), catalog.files.is_empty());
        // Both lists are sorted by path.
        let mut entries = catalog.files.iter().peekable();
        for file in &scan.files {
            removed.extend(std::iter::from_fn(|| entries.next_if(|entry| entry.path < file.path)));
            let entry = entries.next_if(|entry| entry.path == file.path);
            let stamped = entry.filter(|entry| file.stamp.is_some() && entry.stamp == file.stamp);
            is_own |= stamped.is_some();
            if file.is_due_again || stamped.is_none_or(|entry| entry.chunker != chunk::VERSION) {
                to_read.push(file);
            }
        }
        let absent = removed.into_iter().chain(entries).map(|entry| entry.path.as_str());
        let (kept, removed) = absent.partition(|path| scan.may_have_missed(path));
        Self { to_read, removed, kept, is_own }
    }

    pub fn is_empty(&self) -> bool {
        self.to_read.is_empty() && self.removed.is_empty()
    }
}

impl Indexer {
    /// Reads files outside the write lock, and takes it for each commit. Returns nothing if another
    /// writer outlasted the patience.
    pub(super) fn update_keywords(
        &self,
        generation: &Generation,
        scan: &Scan,
        patience: Patience,
    ) -> Result<Option<IndexReport>> {
        let mut report = IndexReport::default();
        let first = generation.snapshot()?;
        let changes = Changes::between(scan, &first.catalog);
        if changes.is_empty() && first.commit.is_some() {
            return Ok(Some(report));
        }
        // Reading is wasted where the commit cannot follow.
        if self.store.lock_for_writing(patience)?.is_none() {
            return Ok(None);
        }
        if let Err(error) = self.workspace.note_mount_points(changes.to_read.iter().map(|file| &*file.path)) {
            self.notifier.warn(format!("cannot note which disks the files are on: {error:#}"));
        }
        report.removed = changes
            .removed
            .iter()
            .filter(|path| first.catalog.get(path).is_some_and(|entry| entry.skip.is_none()))
            .count();
        let mut updates: Vec<_> =
            changes.removed.iter().map(|&path| FileUpdate::Remove(path.to_owned())).collect();
        let mut disowning = (!changes.is_own).then_some(FileUpdate::Disown);
        let batches = batches(&changes.to_read);
        let task = (batches.len() > 1).then(|| self.notifier.task("reading", batches.len() as u64));
        let read = |batch: &[&SourceFile], known: &Catalog| -> Vec<_> {
            batch.par_iter().map(|file| self.read(file, known.get(&file.path), changes.is_own)).collect()
        };
        let mut ahead = None;
        for (done, batch) in batches.iter().enumerate() {
            task.iter().for_each(|task| task.report(done as u64));
            let known = &generation.snapshot()?.catalog;
            let outcomes = ahead.take().unwrap_or_else(|| read(batch, known));
            for (file, update) in batch.iter().zip(outcomes) {
                match update {
                    Some(update) => updates.push(update),
                    None => report.undelivered.push(file.path.clone()),
                }
            }
            if updates.is_empty() && first.commit.is_some() {
                continue;
            }
            for update in &updates {
                if let FileUpdate::Replace { entry, .. } | FileUpdate::Restamp(entry) = update
                    && entry.stamp.is_none()
                {
                    report.unstamped.insert(entry.path.clone(), entry.digest);
                }
                if let FileUpdate::Replace { entry, .. } = update {
                    let is_same =
                        |old: &FileEntry| (old.digest, old.chunker) == (entry.digest, entry.chunker);
                    match (known.get(&entry.path).is_some_and(|old| old.skip.is_none()), entry.skip.is_none())
                    {
                        (false, true) => report.added += 1,
                        (true, true) => {
                            report.changed +=
                                usize::from(!first.catalog.get(&entry.path).is_some_and(is_same))
                        }
                        (true, false) => report.removed += 1,
                        (false, false) => {}
                    }
                }
            }
            let Some(lock) = self.store.lock_for_writing(patience)? else { return Ok(None) };
            let updates = disowning.take().into_iter().chain(updates.drain(..)).collect();
            // A commit ends on one core, and waits for the disk. The lock does not wait for the reading.
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| ahead = batches.get(done + 1).map(|next| read(next, known)));
                let lock = lock;
                generation.commit(&lock, updates)
            })?;
        }
        let catalog = &generation.snapshot()?.catalog;
        cache::keep_only(&self.workspace, catalog.indexed().map(|file| file.digest));
        Ok(Some(report))
    }
}

/// There is always one batch, since removals and an empty index need a commit too.
fn batches<'a>(files: &'a [&'a SourceFile]) -> Vec<&'a [&'a SourceFile]> {
    let mut batches = Vec::new();
    let (mut start, mut bytes) = (0, 0);
    for (index, file) in files.iter().enumerate() {
        if bytes >= BYTES_PER_COMMIT {
            batches.push(&files[start..index]);
            (start, bytes) = (index, 0);
        }
        // Large files are mostly binaries and pictures, which give little text.
        bytes += file.size.min(BYTES_PER_COMMIT / 8);
    }
    batches.push(&files[start..]);
    batches
}
