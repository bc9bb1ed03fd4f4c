//! One commit of the keyword index, which later commits do not disturb.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use tantivy::schema::{IndexRecordOption, Value};
use tantivy::store::StoreReader;
use tantivy::{Index, SegmentReader, TantivyDocument, Term};

use super::schema::{CHUNK, Field, file_id, schema};
use super::{Catalog, Damaged, FileEntry};
use crate::chunk::Chunk;

/// An index this small is checksummed whenever it is opened, in about the time of a scan. A larger
/// one is checksummed by `kb index`.
const MOST_CHUNKS_ALWAYS_VERIFIED: usize = 50_000;
const CACHED_BLOCKS: usize = 32;

/// A chunk's number within one snapshot.
pub type ChunkId = usize;

#[derive(Default)]
pub struct Snapshot {
    pub catalog: Catalog,
    /// The name of the catalog's file, which no other commit shares. Absent before the first commit.
    pub commit: Option<String>,
    index: Option<Index>,
    segments: Vec<Segment>,
    /// By chunk id; nothing for a deleted chunk.
    facts: Vec<Option<ChunkFacts>>,
    /// The number of terms in each file's body, by its position in the catalog.
    file_lengths: Vec<u64>,
    by_vector_key: OnceLock<Vec<(u64, ChunkId)>>,
}

struct Segment {
    first_id: ChunkId,
    reader: SegmentReader,
    stored: StoreReader,
}

/// What ranking needs to know about every chunk, without reading it.
#[derive(Clone, Copy)]
pub struct ChunkFacts {
    /// A position in the catalog.
    pub file: u32,
    pub start_line: u32,
    /// The number of terms in its body.
    pub length: u32,
    pub vector_key: u64,
}

impl Snapshot {
    pub(super) fn latest(folder: &Path, cached: Option<&Arc<Self>>) -> Result<Arc<Self>> {
        if !folder.join("meta.json").exists() {
            return Ok(Arc::default());
        }
        let index = Index::open_in_dir(folder)?;
        let meta = index.load_metas()?;
        ensure!(meta.schema == schema(), "its fields are not kb's");
        let Some(commit) = meta.payload else { return Ok(Arc::default()) };
        if let Some(cached) = cached.filter(|cached| cached.commit.as_ref() == Some(&commit)) {
            return Ok(cached.clone());
        }
        let catalog: Catalog = serde_json::from_slice(&std::fs::read(folder.join(&commit))?)?;
        let file_lengths = vec![0; catalog.files.len()];
        let mut snapshot = Self {
            catalog,
            commit: Some(commit),
            index: Some(index.clone()),
            file_lengths,
            ..Self::default()
        };
        if snapshot.catalog.chunk_count() <= MOST_CHUNKS_ALWAYS_VERIFIED {
            snapshot.verify_checksums()?;
        }
        let paths = snapshot.catalog.files.iter().map(|file| file_id(&file.path));
        let positions: HashMap<u64, u32> = paths.zip(0..).collect();
        // Tantivy's own reader would take a lock, which a read-only folder forbids.
        for segment in meta.segments {
            snapshot.add_segment(SegmentReader::open(&index.segment(segment))?, &positions)?;
        }
        ensure!(
            snapshot.chunks().count() == snapshot.catalog.chunk_count(),
            "its catalog and chunks disagree"
        );
        Ok(Arc::new(snapshot))
    }

    fn add_segment(&mut self, reader: SegmentReader, positions: &HashMap<u64, u32>) -> Result<()> {
        let column = |name: &str| -> Result<Vec<u64>> {
            let mut values = vec![0; reader.max_doc() as usize];
            reader.fast_fields().u64(name)?.first_or_default_col(0).get_range(0, &mut values);
            Ok(values)
        };
        let (files, lines, keys) = (column("file")?, column("line")?, column("vector_key")?);
        let lengths = reader.get_fieldnorms_reader(Field::Body.id())?;
        let first_id = self.facts.len();
        self.facts.resize(first_id + files.len(), None);
        for doc in reader.doc_ids_alive() {
            let (at, length) = (doc as usize, lengths.fieldnorm(doc));
            let file = *positions.get(&files[at]).context("a chunk's file is not in the catalog")?;
            self.file_lengths[file as usize] += u64::from(length);
            self.facts[first_id + at] =
                Some(ChunkFacts { file, start_line: lines[at] as u32, length, vector_key: keys[at] });
        }
        self.segments.push(Segment { first_id, stored: reader.get_store_reader(CACHED_BLOCKS)?, reader });
        Ok(())
    }

    fn verify_checksums(&self) -> Result<()> {
        let corrupt = self.index.as_ref().map(Index::validate_checksum).transpose()?.unwrap_or_default();
        ensure!(corrupt.is_empty(), "a keyword file fails its checksum");
        Ok(())
    }

    /// Checks what opening did not. No commit may run meanwhile.
    pub fn verify(&self, _: &super::WriteLock) -> Result<()> {
        if self.catalog.chunk_count() > MOST_CHUNKS_ALWAYS_VERIFIED {
            self.verify_checksums().map_err(|error| Damaged(error.to_string()))?;
        }
        Ok(())
    }

    /// One more than the highest chunk id.
    pub fn id_limit(&self) -> usize {
        self.facts.len()
    }

    pub fn chunks(&self) -> impl Iterator<Item = (ChunkId, &ChunkFacts)> {
        self.facts.iter().enumerate().filter_map(|(id, facts)| Some((id, facts.as_ref()?)))
    }

    /// # Panics
    /// If the id did not come from this snapshot.
    pub fn facts(&self, id: ChunkId) -> &ChunkFacts {
        self.facts[id].as_ref().expect("a snapshot gives out only the ids of live chunks")
    }

    pub fn file_of(&self, id: ChunkId) -> &FileEntry {
        &self.catalog.files[self.facts(id).file as usize]
    }

    pub fn file_lengths(&self) -> &[u64] {
        &self.file_lengths
    }

    pub fn chunks_with_vector_key(&self, key: u64) -> impl Iterator<Item = ChunkId> {
        let sorted = self.by_vector_key.get_or_init(|| {
            let mut pairs: Vec<_> = self.chunks().map(|(id, facts)| (facts.vector_key, id)).collect();
            pairs.sort_unstable();
            pairs
        });
        let from = sorted.partition_point(|&(other, _)| other < key);
        sorted[from..].iter().take_while(move |&&(other, _)| other == key).map(|&(_, id)| id)
    }

    /// Visits each live chunk that has the term in the field, with how often it has it.
    pub fn for_each_posting(
        &self,
        field: Field,
        term: &str,
        mut visit: impl FnMut(ChunkId, &ChunkFacts, u32),
    ) -> Result<()> {
        let term = Term::from_field_text(field.id(), term);
        for segment in &self.segments {
            let index = segment.reader.inverted_index(field.id())?;
            let Some(mut block) = index.read_block_postings(&term, IndexRecordOption::WithFreqs)? else {
                continue;
            };
            while !block.docs().is_empty() {
                for (at, &doc) in block.docs().iter().enumerate() {
                    let id = segment.first_id + doc as usize;
                    if let Some(Some(facts)) = self.facts.get(id) {
                        visit(id, facts, block.freqs().get(at).copied().unwrap_or(1));
                    }
                }
                block.advance();
            }
        }
        Ok(())
    }

    pub fn chunk(&self, id: ChunkId) -> Result<Chunk> {
        let segment = &self.segments[self.segments.partition_point(|segment| segment.first_id <= id) - 1];
        let read = || {
            let document: TantivyDocument = segment.stored.get((id - segment.first_id) as u32).ok()?;
            serde_json::from_slice(document.get_first(CHUNK)?.as_bytes()?).ok()
        };
        Ok(read().ok_or_else(|| Damaged("a chunk cannot be read".to_owned()))?)
    }
}
