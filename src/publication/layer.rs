//! Making a layer from the publisher's files, and the names of its parts.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::archive::{self, JsonWriter};
use super::bucket::{Bucket, DamagedObject, Deadline};
use super::manifest::{Blob, Layer, VectorsKept};
use super::masked;
use crate::chunk::{self, Chunk};
use crate::collection::Collection;
use crate::confined::Confined;
use crate::masking::Credentials;
use crate::models::{Batch, Passage, Windows};
use crate::notice::Notifier;
use crate::platform::PathExt;
use crate::source::Document;
use crate::store::{
    FileEntry, FileUpdate, Generation, KEYWORDS_FOLDER, MOST_ROWS_WITHOUT_INDEX, ModelChoice, Patience, Plan,
    Store, Upkeep, VECTORS_FOLDER, Vectors,
};

pub const LISTING: &str = "listing.zip";
pub const KEYWORDS: &str = "keywords.zip";
pub const TEXTS: &str = "texts.zip";
pub const VECTORS: &str = "vectors.zip";
pub const ARCHIVES: [&str; 4] = [LISTING, KEYWORDS, TEXTS, VECTORS];
const LISTING_ENTRY: &str = "listing.json";

/// Bounds memory, as a commit of the workspace's own index does.
const CHUNKS_PER_COMMIT: usize = 20_000;

/// What a publisher must know of a file to tell whether it has to go again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub path: String,
    pub digest: u64,
    pub chunker: u32,
    pub chunks: usize,
    /// Whether all of its chunks have vectors.
    pub embedded: bool,
    /// The version of the masking that it went through, or 0 if it went as it was.
    #[serde(default)]
    pub masking: u32,
    #[serde(default)]
    pub has_masks: bool,
    /// The date that it was published with, in seconds since 1970.
    pub modified: Option<i64>,
}

impl Listed {
    /// Its date does not count, since each clone gives it another.
    pub fn is_same_as(&self, other: &Self) -> bool {
        *self == Self { modified: self.modified, ..other.clone() }
    }
}

/// A file that is to be published.
pub struct Outgoing<'a> {
    pub listed: Listed,
    /// In the publisher's index, where it may have another path.
    pub entry: &'a FileEntry,
}

/// A layer that is whole on this machine, and yet to be uploaded.
pub struct Draft {
    scratch: tempfile::TempDir,
    generation: Confined,
    has_large_table: bool,
}

impl Draft {
    /// `files` are sorted by the paths that they get.
    pub fn build(
        files: &[&Outgoing],
        source: &dyn Collection,
        vectors: Option<(&ModelChoice, &Vectors)>,
        scratch: tempfile::TempDir,
        notifier: &Notifier,
    ) -> Result<Self> {
        let store = Store::at(Confined::to(scratch.path().canonical()?));
        let generation = store.generation(&Plan::new(None));
        let mut texts = JsonWriter::create(&scratch.path().join(TEXTS))?;
        let (task, mut done) = (notifier.task("packing", files.len() as u64), 0_u64);
        let (mut listed, mut masked, mut own) = (Vec::new(), Credentials::default(), HashMap::new());
        for batch in batches(files) {
            task.report(done);
            let mut read: Vec<_> = batch.par_iter().map(|file| read(file, source)).collect::<Result<_>>()?;
            let reworded = read.iter_mut().flat_map(|file| std::mem::take(&mut file.passages)).collect();
            std::thread::scope(|threads| {
                // The model loads while the texts are compressed, which takes only one core.
                let embedding = threads.spawn(|| masked::embed(reworded, vectors, source));
                let mut updates = Vec::new();
                for file in read {
                    texts.add(&done.to_string(), &file.document.portable())?;
                    updates.push(file.update);
                    listed.push(file.listed);
                    masked.extend(file.credentials);
                    done += 1;
                }
                generation.commit(&store.wait_to_write()?, updates)?;
                let embedded = embedding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                own.extend(embedded.context("cannot embed the masked text")?);
                anyhow::Ok(())
            })?;
        }
        texts.finish()?;
        let mut listing = JsonWriter::create(&scratch.path().join(LISTING))?;
        listing.add(LISTING_ENTRY, &listed)?;
        listing.finish()?;
        masked.report("the snapshot").into_iter().for_each(|report| notifier.warn(report));
        let own = Vec::from_iter(own);
        let rows = vectors.map_or(Ok(0), |(_, vectors)| copy_vectors(vectors, &own, &store, &generation))?;

        let (generation, has_large_table) = (generation.folder().clone(), rows > MOST_ROWS_WITHOUT_INDEX);
        archive::pack(&generation.join(KEYWORDS_FOLDER).path(), &scratch.path().join(KEYWORDS))?;
        if rows > 0 && !has_large_table {
            archive::pack(&generation.join(VECTORS_FOLDER).path(), &scratch.path().join(VECTORS))?;
        }
        Ok(Self { scratch, generation, has_large_table })
    }

    pub fn upload(self, bucket: &Bucket, notifier: &Notifier) -> Result<Layer> {
        let blob = |name| archive::blob_of(&File::open(self.scratch.path().join(name))?);
        let vectors = match self.scratch.path().join(VECTORS).exists() {
            true => Some(VectorsKept::Archived(blob(VECTORS)?)),
            false => self.has_large_table.then_some(VectorsKept::InPlace),
        };
        let (listing, keywords, texts) = (blob(LISTING)?, blob(KEYWORDS)?, blob(TEXTS)?);
        let layer = Layer { id: Layer::new_id(), listing, keywords, texts, vectors, ..Layer::default() };

        let archives = ARCHIVES.map(|name| (name.to_owned(), self.scratch.path().join(name)));
        let mut files: Vec<_> = archives.into_iter().filter(|(_, file)| file.exists()).collect();
        if self.has_large_table {
            let table = archive::files_under(&self.generation.join(VECTORS_FOLDER).path())?;
            files.extend(table.into_iter().map(|(name, file)| (format!("{VECTORS_FOLDER}/{name}"), file)));
        }
        let total =
            files.iter().filter_map(|(_, file)| file.metadata().ok()).map(|found| found.len()).sum::<u64>();
        let (task, mut sent) = (notifier.task("uploading KB", total >> 10), 0_u64);
        for (name, file) in files {
            bucket.upload(&format!("{}/{name}", layer.folder()), &file, &mut |bytes| {
                sent += bytes;
                task.report(sent >> 10);
            })?;
        }
        Ok(layer)
    }
}

fn batches<'a>(files: &'a [&'a Outgoing<'a>]) -> impl Iterator<Item = &'a [&'a Outgoing<'a>]> {
    let mut chunks = 0;
    files.split_inclusive(move |file| {
        chunks += file.listed.chunks;
        let is_full = chunks >= CHUNKS_PER_COMMIT;
        chunks = if is_full { 0 } else { chunks };
        is_full
    })
}

struct Read {
    document: Document,
    listed: Listed,
    update: FileUpdate,
    credentials: Credentials,
    /// Its chunks, if masks have changed some of them since they were embedded.
    passages: Batch<Passage>,
}

fn read(file: &Outgoing, source: &dyn Collection) -> Result<Read> {
    let (document, listed, credentials) = masked::read(file, source)?;
    let chunks: Vec<Chunk> = chunk::chunks(&document);
    let modified = file.listed.modified.unwrap_or(file.entry.modified);
    let entry = FileEntry {
        path: file.listed.path.clone(),
        stamp: None,
        digest: listed.digest,
        modified,
        chunks: chunks.len(),
        // These name the file by its path on this machine.
        losses: Vec::new(),
        ocr: None,
        tail: None,
        ..file.entry.clone()
    };
    let reworded = chunks.iter().filter(|_| listed.has_masks && listed.embedded);
    let passages = reworded.map(|chunk| (chunk.vector_key(), chunk.for_model())).collect();
    Ok(Read { document, listed, update: FileUpdate::replace(entry, &chunks), credentials, passages })
}

/// Returns the number of rows.
fn copy_vectors(
    from: &Vectors,
    own: &Batch<Windows>,
    store: &Store,
    generation: &Generation,
) -> Result<usize> {
    let lock = store.lock_for_embedding(Patience::None)?.context("the layer is locked")?;
    let mut table = generation.vector_table(&lock)?;
    let keys: HashSet<u64> = generation.snapshot()?.vector_keys().collect();
    let rows = table.copy_from(from, &keys)? + own.len();
    if !own.is_empty() {
        table.append(own)?;
    }
    table.tidy(Upkeep::Final)?;
    Ok(rows)
}

impl Bucket {
    /// Downloads a part of a layer, and checks that it is what was published.
    pub(super) fn fetch(&self, layer: &Layer, part: &str, blob: &Blob, mut into: &File) -> Result<()> {
        let name = format!("{}/{part}", layer.folder());
        self.download(&name, blob.bytes, Deadline::USUAL, &mut into)?;
        ensure!(
            archive::blob_of(into)? == *blob,
            DamagedObject(format!("{}/{name} is damaged: it is not what was published", self.url))
        );
        Ok(())
    }

    pub(super) fn listing(&self, layer: &Layer, scratch: &Path) -> Result<Vec<Listed>> {
        let file = tempfile::tempfile_in(scratch)?;
        self.fetch(layer, LISTING, &layer.listing, &file)?;
        archive::read_json(&mut archive::open(file)?, LISTING_ENTRY)
    }
}
