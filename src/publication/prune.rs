//! Deleting the layers that the current snapshot does not name, and the snapshots that it has replaced.

use std::collections::HashSet;
use std::io::ErrorKind;

use anyhow::{Context, Result};
use chrono::TimeDelta;

use super::bucket::{Bucket, Deadline};
use super::inventory::{Inventory, Objects};
use super::layer::ARCHIVES;
use super::manifest::{LAYERS, Manifest};

/// How long a replaced snapshot keeps its number taken, and its vectors there for those who query them in place.
const GRACE: TimeDelta = TimeDelta::hours(1);

/// The inventory is from before `current` was committed. So a layer in it that `current` does not name can never
/// be named again: its publisher, if it still runs, began on an earlier snapshot and has lost.
///
/// Text goes at once, since it may be a deleted file's. A reader that was downloading it moves on to `current`.
pub fn prune(bucket: &Bucket, inventory: &Inventory, current: &Manifest) -> Result<()> {
    let snapshots = bucket.snapshots(Deadline::USUAL)?;
    // By the store's clock alone.
    let cutoff = snapshots.last().context("the new snapshot is gone")?.object.last_modified - GRACE;
    let first_kept =
        snapshots.iter().rposition(|snapshot| snapshot.object.last_modified < cutoff).unwrap_or(0);
    let (expired, kept) = snapshots.split_at(first_kept);

    let has_table = |objects: &Objects| objects.keys().any(|name| !ARCHIVES.contains(&name.as_str()));
    let mut recent = HashSet::new();
    if inventory.besides(&current.layers).any(|(_, objects)| has_table(objects)) {
        let manifests = kept.iter().filter_map(|kept| bucket.manifest(kept.number, Deadline::USUAL).ok());
        recent.extend(manifests.flat_map(|manifest| manifest.layers).map(|layer| layer.id));
    }
    for (id, objects) in inventory.besides(&current.layers) {
        if has_table(objects) && recent.contains(id) {
            bucket.delete(ARCHIVES.iter().filter_map(|name| objects.get(*name).cloned()).collect())?;
        } else if let Some(share) = bucket.folder() {
            // A killed upload leaves files that the store does not list.
            let folder = share.join(LAYERS).join(id);
            match std::fs::remove_dir_all(&folder) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot remove {}", folder.display()))?,
            }
        } else {
            bucket.delete(objects.values().cloned().collect())?;
        }
    }
    bucket.delete(expired.iter().map(|snapshot| snapshot.object.clone()).collect())
}
