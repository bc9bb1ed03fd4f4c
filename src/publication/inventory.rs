//! Which layers does the store really hold, and are they as they were published?

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use object_store::ObjectMeta;

use super::bucket::{Bucket, DamagedObject, Deadline};
use super::layer::{ARCHIVES, KEYWORDS, Listed, TEXTS, VECTORS};
use super::manifest::{LAYERS, Layer, VectorsKept};
use crate::text::digest;

/// A layer's objects, by their names within it.
pub type Objects = BTreeMap<String, ObjectMeta>;

pub struct Inventory<'a> {
    bucket: &'a Bucket,
    layers: BTreeMap<String, Objects>,
}

/// A layer of the current snapshot, as a publisher finds it.
#[derive(Clone)]
pub struct Inspected {
    pub layer: Layer,
    /// Empty if it is the listing that is damaged.
    pub listing: Vec<Listed>,
    pub damage: Option<String>,
}

impl Inspected {
    pub fn live(&self) -> impl Iterator<Item = &Listed> {
        self.listing
            .iter()
            .enumerate()
            .filter(|(position, _)| self.layer.is_live(*position))
            .map(|(_, file)| file)
    }
}

impl<'a> Inventory<'a> {
    pub fn of(bucket: &'a Bucket) -> Result<Self> {
        let mut layers = BTreeMap::<String, Objects>::new();
        for (name, object) in bucket.list(LAYERS, Deadline(None))? {
            if let Some((id, name)) = name.split_once('/').filter(|(id, _)| Layer::is_id(id)) {
                layers.entry(id.to_owned()).or_default().insert(name.to_owned(), object);
            }
        }
        Ok(Self { bucket, layers })
    }

    /// The layers that are not among these: replaced ones, and those of publishes that have not finished.
    pub fn besides<'s>(&'s self, named: &'s [Layer]) -> impl Iterator<Item = (&'s String, &'s Objects)> {
        self.layers.iter().filter(|(id, _)| named.iter().all(|layer| layer.id != **id))
    }

    pub fn has_text_besides(&self, named: &[Layer]) -> bool {
        self.besides(named).any(|(_, objects)| ARCHIVES.iter().any(|name| objects.contains_key(*name)))
    }

    /// Changes when any of the layer's objects is written or deleted.
    pub fn stamp(&self, layer: &Layer) -> u64 {
        let describe = |(name, object): (&String, &ObjectMeta)| {
            // A file's tag has its inode in it, which can differ between the machines that mount a share.
            let tag = object.e_tag.as_deref().filter(|_| self.bucket.folder().is_none()).unwrap_or_default();
            format!("{name} {} {} {tag}", object.size, object.last_modified.timestamp_millis())
        };
        let lines: Vec<_> = self.layers.get(&layer.id).into_iter().flatten().map(describe).collect();
        digest(&Vec::from_iter(lines.iter().map(String::as_bytes)))
    }

    /// Downloads more than the listing only if the layer has been touched since it was last known to be whole.
    pub fn inspect(&self, layer: &Layer, scratch: &Path) -> Result<Inspected> {
        let (stamp, mut listing) = (Some(self.stamp(layer)), Vec::new());
        let checked = self.bucket.listing(layer, scratch).and_then(|found| {
            listing = found;
            if layer.stamp == stamp { Ok(()) } else { self.verify(layer, scratch) }
        });
        let damage = match checked {
            Ok(()) => None,
            Err(error) => Some(error.downcast::<DamagedObject>()?.to_string()),
        };
        Ok(Inspected { layer: Layer { stamp, ..layer.clone() }, listing, damage })
    }

    fn verify(&self, layer: &Layer, scratch: &Path) -> Result<()> {
        // Such a table has no checksums to compare.
        ensure!(
            layer.vectors != Some(VectorsKept::InPlace),
            DamagedObject(format!("{} may not be as it was published", layer.folder()))
        );
        let mut parts = vec![(KEYWORDS, &layer.keywords), (TEXTS, &layer.texts)];
        if let Some(VectorsKept::Archived(blob)) = &layer.vectors {
            parts.push((VECTORS, blob));
        }
        parts.into_iter().try_for_each(|(part, blob)| {
            self.bucket.fetch(layer, part, blob, &tempfile::tempfile_in(scratch)?)
        })
    }
}
