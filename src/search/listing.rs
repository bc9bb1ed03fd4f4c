//! The hits of a filter without a query: the files and messages that pass it, newest first.

use std::cmp::Reverse;

use anyhow::Result;

use super::allowed::{Allowed, Items};
use super::{Purpose, Ranked, Signals};
use crate::chunk::BlockKind;
use crate::remark::{Remark, remark};
use crate::store::{ChunkId, Snapshot};

/// The opening of each, and a remark if they are not all that pass. An answer also gets what follows the openings,
/// as far as there is room.
pub fn list(
    snapshot: &Snapshot,
    allowed: &Allowed,
    limit: usize,
    purpose: Purpose,
) -> Result<(Vec<Ranked>, Option<Remark>)> {
    let items = Items::of(snapshot)?;
    let mut listed: Vec<_> = items.among(allowed).collect();
    let count = listed.len();
    let noun = match listed.iter().filter(|&&item| items.is_message(item)).count() {
        0 => "files",
        messages if messages == count => "messages",
        _ => "files and messages",
    };
    let shortfall = (count > limit).then(|| {
        remark!("these are the newest {limit} of {count} {noun}", limit, count, noun = Remark::from(noun))
    });
    listed.sort_by_cached_key(|&item| Reverse(items.date(item)));
    listed.truncate(limit);
    let depth = if purpose == Purpose::Browsing { 1 } else { limit };
    let mut hits = Vec::new();
    for ids in items.chunks(&listed) {
        hits.extend(opening(snapshot, &ids, depth)?.into_iter().enumerate());
    }
    hits.sort_by_key(|(depth, _)| *depth);
    Ok((hits.into_iter().map(|(_, hit)| hit).take(limit).collect(), shortfall))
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
