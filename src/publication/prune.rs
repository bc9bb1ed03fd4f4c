//! Deleting the snapshots that have been replaced, and the layers that no snapshot names.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use chrono::TimeDelta;
use object_store::ObjectMeta;

use super::bucket::{Bucket, Deadline};
use super::manifest::{LAYERS, Layer};

/// A reader moves to the current snapshot at each query, so only a slow download is still on an older one.
const READERS_GRACE: TimeDelta = TimeDelta::hours(1);

/// Goes by the store's clock alone. A layer from before the grace that no snapshot names can never be named:
/// its publisher was killed, or has lost to the current snapshot.
pub fn prune(bucket: &Bucket) -> Result<()> {
    let snapshots = bucket.snapshots(Deadline::USUAL)?;
    let Some(cutoff) = snapshots.last().map(|current| current.object.last_modified - READERS_GRACE) else {
        return Ok(());
    };
    let first_kept =
        snapshots.iter().rposition(|snapshot| snapshot.object.last_modified < cutoff).unwrap_or(0);
    let (replaced, kept) = snapshots.split_at(first_kept);

    let mut layers: BTreeMap<String, Vec<ObjectMeta>> = BTreeMap::new();
    for (name, object) in bucket.list(LAYERS, Deadline(None))? {
        if let Some((id, _)) = name.split_once('/').filter(|(id, _)| Layer::is_id(id)) {
            layers.entry(id.to_owned()).or_default().push(object);
        }
    }
    layers.retain(|_, objects| objects.iter().all(|object| object.last_modified < cutoff));
    for snapshot in kept {
        if layers.is_empty() {
            break;
        }
        let named: HashSet<_> = bucket
            .manifest(snapshot.number, Deadline::USUAL)?
            .layers
            .into_iter()
            .map(|layer| layer.id)
            .collect();
        layers.retain(|id, _| !named.contains(id));
    }

    // Snapshots go first, so that none is left to name a layer that is gone.
    bucket.delete(replaced.iter().map(|snapshot| snapshot.object.clone()).collect())?;
    for (id, objects) in layers {
        match bucket.folder() {
            Some(folder) => _ = std::fs::remove_dir_all(folder.join(LAYERS).join(id)),
            None => bucket.delete(objects)?,
        }
    }
    Ok(())
}
