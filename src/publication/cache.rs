//! This machine's copy of a published collection: its last manifest, and the layers that it names.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use cap_std::fs::OpenOptions;

use super::archive::{self, Archive};
use super::bucket::Bucket;
use super::layer::{KEYWORDS, TEXTS, VECTORS};
use super::manifest::{Blob, Layer, Manifest, VectorsKept};
use crate::confined::{Confined, resolve};
use crate::store::{KEYWORDS_FOLDER, VECTORS_FOLDER, Vectors};
use crate::text::digest;
use crate::workspace::cache_folder;

/// The folder's name carries the format's version.
const FOLDER: &str = "snapshots-1";
const MANIFEST: &str = "current.json";
const DRAFT: &str = "draft";
const UNPACKED: &str = "unpacked";
/// No publish takes this long, so a scratch folder of this age is a killed one's.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

pub struct Cache(Confined);

/// The right to change the cache. Processes take turns, so that they download a layer once between them.
pub struct Lock(#[expect(dead_code, reason = "closing the file releases the lock")] File);

/// A folder on the cache's disk, which has more room than that of temporary files.
pub fn scratch() -> Result<tempfile::TempDir> {
    let folder = cache_folder()?.join(FOLDER).join("scratch");
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot write {}", folder.display()))?;
    for entry in folder.read_dir()?.flatten() {
        let age =
            entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
    Ok(tempfile::tempdir_in(folder)?)
}

impl Cache {
    pub fn of(url: &str) -> Result<Self> {
        let name = format!("{:016x}", digest(&[url.as_bytes()]));
        Ok(Self(Confined::to(resolve(&cache_folder()?.join(FOLDER))?.join(name))))
    }

    pub fn remove(&self) -> Result<()> {
        self.0.list()?.iter().try_for_each(|name| self.0.join(name).remove())
    }

    pub fn lock(&self) -> Result<Lock> {
        let file = self.0.join("lock").open_lock()?;
        file.lock()?;
        Ok(Lock(file))
    }

    /// The last snapshot that was downloaded whole.
    pub fn manifest(&self) -> Option<Manifest> {
        Manifest::parse(&self.0.join(MANIFEST).read().ok()??).ok()
    }

    /// Deletes the text of every other layer, which may be a deleted file's. A process that is still answering
    /// from such a layer has its text open, but opens its vectors late, so those stay for one more snapshot.
    pub fn set_manifest(&self, lock: &Lock, manifest: &Manifest) -> Result<()> {
        let json = serde_json::to_vec(manifest)?;
        if self.0.join(MANIFEST).read()?.as_ref() != Some(&json) {
            self.prune(lock, manifest)?;
            self.0.join(MANIFEST).write(&json)?;
        }
        let is_replaced =
            |name: &String| Layer::is_id(name) && manifest.layers.iter().all(|layer| layer.id != *name);
        for folder in self.0.list()?.into_iter().filter(is_replaced).map(|id| self.0.join(id)) {
            // What cannot be deleted now is tried again by the next process.
            let parts = folder.list().unwrap_or_default().into_iter().filter(|name| name != VECTORS_FOLDER);
            parts.for_each(|name| _ = folder.join(name).remove());
        }
        Ok(())
    }

    /// Keeps the layers of a new snapshot, and of the cached one.
    pub fn prune(&self, _: &Lock, new: &Manifest) -> Result<()> {
        let cached = self.manifest();
        let is_named =
            |id: &str| cached.iter().chain([new]).flat_map(|one| &one.layers).any(|layer| layer.id == id);
        let unnamed = self.0.list()?.into_iter().filter(|name| Layer::is_id(name) && !is_named(name));
        unnamed.for_each(|id| _ = self.0.join(id).remove());
        Ok(())
    }

    /// Laid out as a generation of an index is.
    pub fn folder(&self, layer: &Layer) -> Confined {
        self.0.join(&layer.id)
    }

    /// The size of what [`Self::download`] would fetch.
    pub fn missing_bytes(&self, layer: &Layer) -> u64 {
        self.missing_of(layer, parts(layer))
    }

    pub fn missing_vector_bytes(&self, layer: &Layer) -> u64 {
        self.missing_of(layer, vectors_part(layer).into_iter())
    }

    fn missing_of<'a>(&self, layer: &Layer, parts: impl Iterator<Item = Part<'a>>) -> u64 {
        let is_missing = |name| !self.folder(layer).join(name).exists().unwrap_or(false);
        parts
            .filter(|(_, _, name)| is_missing(*name))
            .map(|(_, blob, _)| blob.bytes)
            .fold(0, u64::saturating_add)
    }

    pub fn download(&self, lock: &Lock, bucket: &Bucket, layer: &Layer) -> Result<()> {
        parts(layer).try_for_each(|part| self.download_part(lock, bucket, layer, part))
    }

    /// A layer's vectors, which are downloaded if the cache lacks them or has them damaged.
    pub fn fetched_vectors(&self, lock: &Lock, bucket: &Bucket, layer: &Layer) -> Result<Arc<Vectors>> {
        let (folder, part) = (self.folder(layer), vectors_part(layer).context("it has no vectors to fetch")?);
        let fetch = || self.download_part(lock, bucket, layer, part);
        fetch()?;
        Vectors::in_folder(&folder).or_else(|_| {
            folder.join(VECTORS_FOLDER).remove()?;
            fetch()?;
            Vectors::in_folder(&folder)
        })
    }

    /// A layer's texts, which are downloaded again unless they are what was published.
    pub fn mended_texts(&self, lock: &Lock, bucket: &Bucket, layer: &Layer) -> Result<Archive> {
        let cached = self.folder(layer).join(TEXTS).open(OpenOptions::new().read(true));
        if !cached.and_then(|file| archive::blob_of(&file)).is_ok_and(|blob| blob == layer.texts) {
            self.replace_part(lock, bucket, layer, (TEXTS, &layer.texts, TEXTS))?;
        }
        self.texts(layer)
    }

    fn download_part(
        &self,
        lock: &Lock,
        bucket: &Bucket,
        layer: &Layer,
        part @ (.., name): Part,
    ) -> Result<()> {
        if self.folder(layer).join(name).exists()? {
            Ok(())
        } else {
            self.replace_part(lock, bucket, layer, part)
        }
    }

    /// A part gets its name only once it is whole.
    fn replace_part(&self, _: &Lock, bucket: &Bucket, layer: &Layer, (part, blob, name): Part) -> Result<()> {
        let draft = self.folder(layer).join(DRAFT);
        draft.remove()?;
        let file = draft.open(OpenOptions::new().read(true).write(true).create_new(true))?;
        bucket.fetch(layer, part, blob, &file)?;
        if name == part {
            file.sync_all()?;
            return draft.rename(name);
        }
        let unpacked = self.folder(layer).join(UNPACKED);
        unpacked.remove()?;
        let outcome = archive::unpack(file, &unpacked);
        draft.remove()?;
        outcome.with_context(|| format!("cannot unpack {part} of {}", bucket.url))?;
        unpacked.rename(name)
    }

    pub fn texts(&self, layer: &Layer) -> Result<Archive> {
        archive::open(self.folder(layer).join(TEXTS).open(OpenOptions::new().read(true))?)
    }
}

/// An object of a layer, what it must be, and its name in the cache.
type Part<'a> = (&'static str, &'a Blob, &'static str);

fn parts(layer: &Layer) -> impl Iterator<Item = Part<'_>> {
    [(KEYWORDS, &layer.keywords, KEYWORDS_FOLDER), (TEXTS, &layer.texts, TEXTS)]
        .into_iter()
        .chain(vectors_part(layer))
}

fn vectors_part(layer: &Layer) -> Option<Part<'_>> {
    match &layer.vectors {
        Some(VectorsKept::Archived(blob)) => Some((VECTORS, blob, VECTORS_FOLDER)),
        _ => None,
    }
}
