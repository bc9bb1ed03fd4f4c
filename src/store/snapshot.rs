//! One commit of the keyword index, which later commits do not disturb.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;
use tantivy::schema::{IndexRecordOption, Value};
use tantivy::store::StoreReader;
use tantivy::{Index, SegmentReader, TantivyDocument, Term};

use super::directory::{META_FILE, SharedDirectory};
use super::failure::{diagnosed, guarded, patiently};
use super::schema::{CHUNK, Field, file_id, schema};
use super::{Catalog, Damaged};
use crate::chunk::Chunk;
use crate::confined::Confined;

/// An index this small is checksummed whenever it is opened, in about the time of a scan. A larger
/// one is checksummed by `kb index`.
const MOST_CHUNKS_ALWAYS_VERIFIED: usize = 50_000;
const CACHED_BLOCKS: usize = 32;
pub(super) const DELETED: u32 = u32::MAX;

/// A chunk's number within one snapshot.
pub type ChunkId = usize;

#[derive(Default)]
pub struct Snapshot {
    pub catalog: Catalog,
    /// The name of the catalog's file, which no other commit shares. Absent before the first commit.
    pub commit: Option<String>,
    index: Option<Index>,
    pub(super) segments: Vec<Segment>,
    pub(super) facts: Facts,
    /// The number of terms in each file's body, by its position in the catalog.
    pub(super) file_lengths: Vec<u64>,
    by_vector_key: OnceLock<Vec<(u64, ChunkId)>>,
}

#[derive(Clone)]
pub(super) struct Segment {
    pub(super) first_id: ChunkId,
    pub(super) reader: SegmentReader,
    pub(super) stored: Arc<StoreReader>,
}

/// What ranking needs to know about every chunk without reading it, by chunk id. These are columns
/// because a common word has a query sweep the first two from end to end.
#[derive(Default)]
pub(super) struct Facts {
    /// A position in the catalog, or [`DELETED`].
    pub(super) files: Vec<u32>,
    /// The number of terms in its body.
    pub(super) lengths: Vec<u32>,
    pub(super) start_lines: Vec<u32>,
    pub(super) vector_keys: Vec<u64>,
}

/// A live chunk that has a term.
pub struct Posting {
    pub id: ChunkId,
    /// A position in the catalog.
    pub file: usize,
    /// The number of terms in the chunk's body.
    pub length: u32,
    /// How often it has the term.
    pub count: u32,
}

impl Snapshot {
    pub(super) fn latest(folder: &Confined, cached: Option<&Arc<Self>>) -> Result<Arc<Self>> {
        #[derive(serde::Deserialize)]
        struct Meta {
            payload: Option<String>,
        }
        let Some(meta) = folder.join(META_FILE).read()? else { return Ok(Arc::default()) };
        let Meta { payload } = serde_json::from_slice(&meta)?;
        if let Some(cached) = cached.filter(|cached| cached.commit == payload) {
            return Ok(cached.clone());
        }
        let index = Index::open(SharedDirectory::open(folder)?.at_commit(meta))?;
        let meta = index.load_metas()?;
        ensure!(meta.schema == schema(), "its fields are not kb's");
        let Some(commit) = meta.payload else { return Ok(Arc::default()) };
        let catalog: Catalog =
            serde_json::from_slice(&folder.join(&commit).read()?.context("it has no catalog")?)?;
        let is_small = catalog.chunk_count() <= MOST_CHUNKS_ALWAYS_VERIFIED;
        let file_lengths = vec![0; catalog.files.len()];
        let mut snapshot = Self {
            catalog,
            commit: Some(commit),
            index: Some(index.clone()),
            file_lengths,
            ..Self::default()
        };
        let add_segments = || {
            let paths = snapshot.catalog.files.iter().map(|file| file_id(&file.path));
            let positions: FxHashMap<u64, u32> = paths.zip(0..).collect();
            // Tantivy's own reader would take a lock, which a read-only folder forbids.
            let mut segments = meta.segments.into_iter().map(|segment| index.segment(segment));
            segments.try_for_each(|segment| snapshot.add_segment(SegmentReader::open(&segment)?, &positions))
        };
        // Not on rayon's threads: one that waited here could take up work that wants this very snapshot.
        let (added, verified) = std::thread::scope(|scope| {
            let verified = is_small.then(|| scope.spawn(|| guarded(|| verify_checksums(&index))));
            (guarded(add_segments), verified.and_then(|thread| thread.join().ok()))
        });
        verified.unwrap_or(Ok(())).and(added)?;
        // File by file, since a stranger's chunk could be made to outlive the replacement of its file.
        let mut counts = vec![0; snapshot.catalog.files.len()];
        snapshot.ids().for_each(|id| counts[snapshot.file(id)] += 1);
        let listed = snapshot.catalog.files.iter().map(|file| file.chunks);
        ensure!(listed.eq(counts), "its catalog and chunks disagree");
        Ok(Arc::new(snapshot))
    }

    fn add_segment(&mut self, reader: SegmentReader, positions: &FxHashMap<u64, u32>) -> Result<()> {
        let column = |name: &str| -> Result<Vec<u64>> {
            let mut values = vec![0; reader.max_doc() as usize];
            let column = reader.fast_fields().u64(name)?;
            ensure!(column.get_cardinality().is_full(), "a chunk lacks its {name}");
            column.values.get_range(0, &mut values);
            Ok(values)
        };
        // The count is only the index's word, and room is made for that many. Each length is a byte on the disk.
        let lengths = reader.get_fieldnorms_reader(Field::Body.id())?;
        ensure!(lengths.num_docs() == reader.max_doc(), "a segment's count of chunks is wrong");
        let file_ids = column("file")?;
        let (first_id, facts) = (self.id_limit(), &mut self.facts);
        facts.start_lines.extend(column("line")?.into_iter().map(|line| line as u32));
        facts.vector_keys.extend(column("vector_key")?);
        facts.lengths.extend((0..reader.max_doc()).map(|doc| lengths.fieldnorm(doc)));
        facts.files.resize(facts.lengths.len(), DELETED);
        for doc in reader.doc_ids_alive().map(|doc| doc as usize) {
            let file = *positions.get(&file_ids[doc]).context("a chunk's file is not in the catalog")?;
            facts.files[first_id + doc] = file;
            self.file_lengths[file as usize] += u64::from(facts.lengths[first_id + doc]);
        }
        self.segments.push(Segment {
            first_id,
            stored: reader.get_store_reader(CACHED_BLOCKS)?.into(),
            reader,
        });
        Ok(())
    }

    /// Checks what opening did not. No commit may run meanwhile.
    pub fn verify(&self, _: &super::WriteLock) -> Result<()> {
        if self.catalog.chunk_count() > MOST_CHUNKS_ALWAYS_VERIFIED {
            patiently(|| self.index.iter().try_for_each(verify_checksums))?;
        }
        Ok(())
    }

    /// One more than the highest chunk id.
    pub fn id_limit(&self) -> usize {
        self.facts.files.len()
    }

    /// The live chunks. Other ids, and those of another snapshot, must not be asked about.
    pub fn ids(&self) -> impl Iterator<Item = ChunkId> {
        self.facts.files.iter().enumerate().filter(|(_, file)| **file != DELETED).map(|(id, _)| id)
    }

    /// The position of a chunk's file in the catalog.
    pub fn file(&self, id: ChunkId) -> usize {
        self.facts.files[id] as usize
    }

    pub fn start_line(&self, id: ChunkId) -> u32 {
        self.facts.start_lines[id]
    }

    pub fn vector_key(&self, id: ChunkId) -> u64 {
        self.facts.vector_keys[id]
    }

    pub fn vector_keys(&self) -> impl Iterator<Item = u64> {
        self.ids().map(|id| self.vector_key(id))
    }

    pub fn file_lengths(&self) -> &[u64] {
        &self.file_lengths
    }

    pub fn ids_with_vector_key(&self, key: u64) -> impl Iterator<Item = ChunkId> {
        let sorted = self.by_vector_key.get_or_init(|| {
            let mut pairs: Vec<_> = self.ids().map(|id| (self.vector_key(id), id)).collect();
            pairs.sort_unstable_by_key(|&(key, _)| key);
            pairs
        });
        let from = sorted.partition_point(|&(other, _)| other < key);
        sorted[from..].iter().take_while(move |&&(other, _)| other == key).map(|&(_, id)| id)
    }

    /// The chunks of each of these files, in reading order.
    pub fn ids_of_files(&self, files: &[usize]) -> Vec<Vec<ChunkId>> {
        let mut by_file: FxHashMap<_, _> = files.iter().map(|&file| (file, Vec::new())).collect();
        for id in self.ids().take_while(|_| !files.is_empty()) {
            by_file.entry(self.file(id)).and_modify(|ids| ids.push(id));
        }
        by_file.values_mut().for_each(|ids| ids.sort_by_key(|&id| self.start_line(id)));
        files.iter().map(|file| by_file.remove(file).unwrap_or_default()).collect()
    }

    /// Whether a live chunk has the term.
    pub fn has_term(&self, field: Field, term: &str) -> Result<bool> {
        self.visit_postings(field, term, |_| ControlFlow::Break(())).map(|flow| flow.is_break())
    }

    pub fn for_each_posting(&self, field: Field, term: &str, mut visit: impl FnMut(Posting)) -> Result<()> {
        self.visit_postings(field, term, |posting| {
            visit(posting);
            ControlFlow::Continue(())
        })
        .map(drop)
    }

    /// Some of these may be only in deleted chunks.
    pub fn terms_starting_with(&self, field: Field, prefix: &str) -> Result<BTreeSet<String>> {
        let read = || {
            let mut found = BTreeSet::new();
            for segment in &self.segments {
                let index = segment.reader.inverted_index(field.id())?;
                let mut terms = index.terms().range().ge(prefix).into_stream()?;
                while terms.advance() && terms.key().starts_with(prefix.as_bytes()) {
                    found.insert(String::from_utf8_lossy(terms.key()).into_owned());
                }
            }
            Ok(found)
        };
        guarded(read).map_err(diagnosed)
    }

    fn visit_postings(
        &self,
        field: Field,
        term: &str,
        mut visit: impl FnMut(Posting) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let term = Term::from_field_text(field.id(), term);
        let read = || {
            for segment in &self.segments {
                let index = segment.reader.inverted_index(field.id())?;
                let Some(mut block) = index.read_block_postings(&term, IndexRecordOption::WithFreqs)? else {
                    continue;
                };
                while !block.docs().is_empty() {
                    let counts = block.freqs();
                    for (at, &doc) in block.docs().iter().enumerate() {
                        let id = segment.first_id + doc as usize;
                        if let Some(&file) = self.facts.files.get(id).filter(|&&file| file != DELETED) {
                            let (length, count) =
                                (self.facts.lengths[id], counts.get(at).copied().unwrap_or(1));
                            if visit(Posting { id, file: file as usize, length, count }).is_break() {
                                return Ok(ControlFlow::Break(()));
                            }
                        }
                    }
                    block.advance();
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        // Checksums prove nothing of a stranger's index, and are not checked for each query of a large one.
        guarded(read).map_err(diagnosed)
    }

    /// Looks at a chunk's JSON, between a few bytes of tantivy's, which is ten times quicker than parsing it.
    pub fn glance<T>(&self, id: ChunkId, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let (store, number) = self.stored(id);
        Ok(look(&store.get_document_bytes(number).map_err(|_| unreadable_chunk())?))
    }

    fn stored(&self, id: ChunkId) -> (&StoreReader, u32) {
        let segment = &self.segments[self.segments.partition_point(|segment| segment.first_id <= id) - 1];
        (&segment.stored, (id - segment.first_id) as u32)
    }

    pub fn chunk(&self, id: ChunkId) -> Result<Chunk> {
        let (store, number) = self.stored(id);
        let read = || {
            let document: TantivyDocument = store.get(number).ok()?;
            serde_json::from_slice::<Chunk>(document.get_first(CHUNK)?.as_bytes()?)
                .ok()
                .filter(Chunk::is_sound)
        };
        Ok(read().ok_or_else(unreadable_chunk)?)
    }
}

fn verify_checksums(index: &Index) -> Result<()> {
    ensure!(index.validate_checksum()?.is_empty(), "a keyword file fails its checksum");
    Ok(())
}

fn unreadable_chunk() -> Damaged {
    Damaged("a chunk cannot be read".to_owned())
}
