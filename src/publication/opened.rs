//! One snapshot that is whole in the cache, open for reading.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::archive::{self, Archive};
use super::bucket::Bucket;
use super::cache::Cache;
use super::manifest::{Layer, Manifest, VectorsKept};
use crate::chunk;
use crate::remark::{Remark, remark};
use crate::source::Document;
use crate::store::{FileEntry, Generation, Snapshot, Vectors};

pub struct Opened {
    pub id: String,
    pub manifest: Manifest,
    /// The live files of all the layers.
    pub snapshot: Arc<Snapshot>,
    /// In the manifest's order.
    pub layers: Vec<Arc<OpenedLayer>>,
}

pub struct OpenedLayer {
    id: String,
    keywords: Arc<Snapshot>,
    /// Each file's text is under its position in the layer's catalog.
    texts: Mutex<Archive>,
    vectors: Mutex<Option<Arc<Vectors>>>,
}

impl Opened {
    /// Layers that are `known` are not opened again, and keep what they have loaded. One that cannot be
    /// opened gets a second try after `mend`.
    pub fn new(
        manifest: Manifest,
        cache: &Cache,
        known: &[Arc<OpenedLayer>],
        mend: &dyn Fn(&Layer) -> Result<()>,
    ) -> Result<Self> {
        let open = |layer: &Layer| match known.iter().find(|known| known.id == layer.id) {
            Some(known) => Ok(known.clone()),
            None => OpenedLayer::new(layer, cache)
                .or_else(|_| mend(layer).and_then(|()| OpenedLayer::new(layer, cache)))
                .map(Arc::new),
        };
        let layers: Vec<_> = manifest.layers.iter().map(open).collect::<Result<_>>()?;
        let keywords: Vec<_> = layers.iter().map(|layer| &*layer.keywords).collect();
        let snapshot = Snapshot::join(&keywords, |at, path| {
            let position = keywords[at].catalog.position(path)?;
            manifest.layers[at].is_live(position).then(|| path.to_owned())
        });
        ensure!(is_in_order(&snapshot.catalog.files), "it has a file twice");
        Ok(Self { id: Layer::new_id(), snapshot: Arc::new(snapshot), layers, manifest })
    }

    /// Terms and tags that another chunker made may not be those that this kb looks for.
    pub fn version_caveat(&self) -> Option<Remark> {
        let other = self.snapshot.catalog.files.iter().find(|file| file.chunker != chunk::VERSION)?;
        Some(match other.chunker > chunk::VERSION {
            true => remark!("a newer kb published it, so searches may miss passages; upgrade kb"),
            false => remark!(
                "an older kb published it, so searches may miss passages until its publisher upgrades"
            ),
        })
    }

    /// Text that fails its checksum gets a second try, in the archive that `mend` gives.
    pub fn document(&self, path: &str, mend: &dyn Fn(&Layer) -> Result<Archive>) -> Result<Document> {
        let mut layers = self.manifest.layers.iter().zip(&self.layers);
        let found = layers.find_map(|(layer, opened)| {
            Some((
                layer,
                opened,
                opened.keywords.catalog.position(path).filter(|&position| layer.is_live(position))?,
            ))
        });
        let (layer, opened, position) = found.context("it has no such file")?;
        let (mut texts, name) = (opened.texts.lock(), position.to_string());
        let portable = archive::read_json(&mut texts, &name).or_else(|_| {
            *texts = mend(layer)?;
            archive::read_json(&mut texts, &name)
        })?;
        Document::from_portable(portable, path, opened.keywords.catalog.files[position].digest)
    }
}

impl OpenedLayer {
    fn new(layer: &Layer, cache: &Cache) -> Result<Self> {
        let keywords =
            Generation::at(cache.folder(layer)).snapshot().map_err(crate::store::without_advice)?;
        let files = &keywords.catalog.files;
        let counts_fit = files.iter().all(|file| file.chunks <= keywords.id_limit());
        ensure!(
            keywords.commit.is_some() && is_in_order(files) && counts_fit,
            "a layer's list of files is amiss"
        );
        ensure!(files.iter().all(|file| is_inside(&file.path)), "it names a path outside itself");
        Ok(Self {
            id: layer.id.clone(),
            texts: Mutex::new(cache.texts(layer)?),
            keywords,
            vectors: Mutex::default(),
        })
    }

    /// Without a bucket, a table that is queried in place is out of reach.
    pub fn vectors(&self, layer: &Layer, cache: &Cache, bucket: Option<&Bucket>) -> Result<Arc<Vectors>> {
        let remote = match layer.vectors {
            Some(VectorsKept::InPlace) => Some(bucket.context("its vectors are too many to be cached")?),
            _ => None,
        };
        let mut vectors = self.vectors.lock();
        if let Some(vectors) = &*vectors {
            return Ok(vectors.clone());
        }
        let opened = match remote {
            Some(bucket) => bucket.vectors_in(&layer.folder())?,
            None => Vectors::in_folder(&cache.folder(layer))
                .or_else(|error| cache.fetched_vectors(&cache.lock()?, bucket.ok_or(error)?, layer))?,
        };
        Ok(vectors.insert(opened).clone())
    }
}

fn is_in_order(files: &[FileEntry]) -> bool {
    files.is_sorted_by(|one, next| one.path < next.path)
}

/// The same on every system, since no file is ever opened under a snapshot's path.
fn is_inside(path: &str) -> bool {
    path.split('/').all(|name| !matches!(name, "" | "." | ".."))
}
