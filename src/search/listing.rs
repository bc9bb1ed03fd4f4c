//! The hits of a filter without a query: the files that pass it, newest first.

use std::cmp::Reverse;

use anyhow::Result;

use super::{Purpose, Ranked, Signals};
use crate::chunk::BlockKind;
use crate::store::{ChunkId, Snapshot};

/// The opening of each file. An answer also gets what follows the openings, as far as there is room.
pub fn list(snapshot: &Snapshot, allowed: &[bool], limit: usize, purpose: Purpose) -> Result<Vec<Ranked>> {
    let entries = &snapshot.catalog.files;
    let mut files: Vec<_> =
        (0..entries.len()).filter(|&file| allowed[file] && entries[file].chunks > 0).collect();
    files.sort_by_cached_key(|&file| Reverse(entries[file].date()));
    files.truncate(limit);
    let depth = if purpose == Purpose::Browsing { 1 } else { limit };
    let mut hits = Vec::new();
    for ids in snapshot.ids_of_files(&files) {
        hits.extend(opening(snapshot, &ids, depth)?.into_iter().enumerate());
    }
    hits.sort_by_key(|(depth, _)| *depth);
    Ok(hits.into_iter().map(|(_, hit)| hit).take(limit).collect())
}

/// Says so, if the list is not all that passes.
pub fn shortfall(snapshot: &Snapshot, allowed: &[bool], limit: usize) -> Option<String> {
    let count =
        snapshot.catalog.files.iter().zip(allowed).filter(|(file, is)| **is && file.chunks > 0).count();
    (count > limit).then(|| format!("these are the newest {limit} of {count} files"))
}

/// The first `count` of a file's chunks, without its front matter unless that is all.
pub fn opening(snapshot: &Snapshot, ids: &[ChunkId], count: usize) -> Result<Vec<Ranked>> {
    let mut hits = Vec::new();
    for &id in ids {
        let hit = Ranked::unscored(snapshot, id)?;
        if !hit.is_front_matter() || ids.last() == Some(&id) {
            hits.push(hit);
        }
        if hits.len() == count {
            break;
        }
    }
    Ok(hits)
}

impl Ranked {
    /// A chunk that is as good as any other.
    pub(super) fn unscored(snapshot: &Snapshot, id: ChunkId) -> Result<Self> {
        let file = &snapshot.catalog.files[snapshot.file(id)];
        let chunk = snapshot.chunk(id)?.with_blocks(&file.path);
        Ok(Self {
            path: file.path.clone(),
            chunk,
            signals: Signals::default(),
            score: 1.0,
            digest: file.digest,
        })
    }

    pub(super) fn is_front_matter(&self) -> bool {
        self.chunk.blocks.first().is_some_and(|block| block.kind == BlockKind::Field)
    }
}
