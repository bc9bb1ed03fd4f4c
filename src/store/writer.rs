//! Committing changed files to the keyword index.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Bound;

use anyhow::{Context, Result};
use tantivy::indexer::{LogMergePolicy, MergeCandidate, MergePolicy};
use tantivy::query::{BooleanQuery, Query, RangeQuery, TermQuery};
use tantivy::schema::IndexRecordOption;
use tantivy::{Index, IndexWriter, SegmentMeta, TantivyDocument, Term};

use super::directory::SharedDirectory;
use super::failure::plainly;
use super::schema::{
    ANALYZER, BEFORE_TERM, CHUNK, FILE, Field, LINE, TantivyAnalyzer, VECTOR_KEY, file_id, schema,
};
use super::{Catalog, FileEntry, Generation, SealedTail, WriteLock};
use crate::chunk::{Chunk, Definition};
use crate::confined::{Confined, DRAFT_PREFIX};
use crate::text::language;
use crate::text::variants::Variants;

const CATALOG_PREFIX: &str = "catalog-";
const MEMORY_PER_THREAD: usize = 48 << 20;
/// Each thread leaves a segment, which a small commit is not worth.
const CHUNKS_PER_THREAD: usize = 2000;
const MOST_THREADS: usize = 8;
/// In bytes: a path, a few names and the numbers.
const ROOM_FOR_LABELS: usize = 256;
/// A segment is rewritten once this share of it is deleted, which bounds the index's growth.
const MOST_DELETED_SHARE: f32 = 0.2;
/// Joining larger segments would hold the write lock for seconds, to save a query microseconds.
const MOST_CHUNKS_MERGED: usize = 4000;

pub enum FileUpdate {
    Replace {
        entry: FileEntry,
        documents: Vec<TantivyDocument>,
        /// The chunks before it stay.
        from: Option<SealedTail>,
    },
    /// The file was touched, and its contents are as they were.
    Restamp(FileEntry),
    Remove(String),
    /// Forgets what every file was like, so that no chunk from before is taken for a file's own.
    Disown,
}

impl FileUpdate {
    pub fn replace(entry: FileEntry, chunks: &[Chunk]) -> Self {
        Self::Replace { documents: Self::documents(&entry, chunks), entry, from: None }
    }

    pub fn replace_tail(entry: FileEntry, tail: SealedTail, chunks: &[Chunk]) -> Self {
        Self::Replace { documents: Self::documents(&entry, chunks), entry, from: Some(tail) }
    }

    fn documents(entry: &FileEntry, chunks: &[Chunk]) -> Vec<TantivyDocument> {
        let file = file_id(&entry.path);
        let stem = entry
            .path
            .rsplit_once('.')
            .filter(|(_, extension)| !extension.contains('/'))
            .map_or(&*entry.path, |(stem, _)| stem);
        let bodies: Vec<_> = chunks.iter().map(Chunk::plain).collect();
        let prose = chunks.iter().zip(&bodies).map(|(chunk, body)| (!chunk.is_code).then_some(&**body));
        let (languages, mut variants) = (language::of_parts(prose), Variants::default());
        let mut json = Vec::new();
        let document = |((chunk, body), language): ((&Chunk, &Cow<str>), _)| {
            let title = format!("{} {}", chunk.title, chunk.tags);
            json.clear();
            serde_json::to_writer(&mut json, chunk).expect("a chunk is plain data");
            // Grown by doubling, a batch of them would take half as much memory again.
            let mut document =
                TantivyDocument::with_capacity(json.len() + body.len() + title.len() + ROOM_FOR_LABELS);
            document.add_text(Field::Body.id(), body);
            document.add_text(Field::Title.id(), &title);
            let mut terms = String::new();
            for text in [&**body, &title, stem] {
                variants.of_text(text, language, |term, _| {
                    terms.push(BEFORE_TERM);
                    terms += term;
                });
            }
            if !terms.is_empty() {
                document.add_text(Field::Title.id(), terms);
            }
            document.add_text(Field::Path.id(), stem);
            let defined = chunk.own_definitions().flat_map(Definition::terms);
            defined.for_each(|term| document.add_text(Field::Symbol.id(), term));
            document.add_u64(FILE, file);
            document.add_u64(LINE, chunk.start_line as u64);
            document.add_u64(VECTOR_KEY, chunk.vector_key_given(body));
            let terms = chunk.annotations.iter().flat_map(|(_, annotation)| annotation.terms());
            terms.for_each(|term| document.add_text(Field::Symbol.id(), term));
            chunk.tabular_terms().for_each(|term| document.add_text(Field::Symbol.id(), term));
            document.add_bytes(CHUNK, &json);
            document
        };
        chunks.iter().zip(&bodies).zip(languages).map(document).collect()
    }
}

impl Generation {
    /// Applies all of the updates or none.
    pub fn commit(&self, _: &WriteLock, updates: Vec<FileUpdate>) -> Result<()> {
        let before = self.snapshot()?;
        self.remove_discarded();
        let folder = self.keywords_folder();
        commit(&folder, &before.catalog, updates)
            .map_err(plainly)
            .with_context(|| format!("cannot write the index in {}", folder.path().display()))
    }
}

fn commit(folder: &Confined, before: &Catalog, updates: Vec<FileUpdate>) -> Result<()> {
    let count = |update: &FileUpdate| {
        if let FileUpdate::Replace { documents, .. } = update { documents.len() } else { 0 }
    };
    let mut writer = open_writer(folder, updates.iter().map(count).sum())?;
    let mut files: BTreeMap<_, _> =
        before.files.iter().map(|file| (file.path.clone(), file.clone())).collect();
    for update in updates {
        let delete = |path: &str| writer.delete_term(Term::from_field_u64(FILE, file_id(path)));
        match update {
            FileUpdate::Replace { entry, documents, from } => {
                match (from, files.get(&entry.path)) {
                    (None, old) => _ = old.map(|old| delete(&old.path)),
                    (Some(from), Some(old)) if old.tail.as_deref() == Some(&from) => {
                        writer.delete_query(chunks_from(&old.path, from.tail.start_line))?;
                    }
                    // A rival has committed other chunks before the tail. The next look catches up with those.
                    (Some(_), _) => continue,
                }
                files.insert(entry.path.clone(), entry);
                if let Err(error) =
                    documents.into_iter().try_for_each(|one| writer.add_document(one).map(drop))
                {
                    // This only says that a worker has died. Waiting for the worker says of what.
                    return Err(writer.prepare_commit().err().unwrap_or(error).into());
                }
            }
            FileUpdate::Restamp(entry) => {
                // A rival may have committed other contents since this file was looked at.
                if let Some(known) = files.get_mut(&entry.path).filter(|known| known.digest == entry.digest) {
                    (known.stamp, known.modified) = (entry.stamp, entry.modified);
                }
            }
            FileUpdate::Disown => files.values_mut().for_each(|file| (file.stamp, file.digest) = (None, 0)),
            FileUpdate::Remove(path) => drop(files.remove(&path).inspect(|old| _ = delete(&old.path))),
        }
    }
    // The catalog is on disk before the commit that names it, so the two appear as one.
    let name = format!("{CATALOG_PREFIX}{:016x}.json", fastrand::u64(..));
    folder.join(&name).write(&serde_json::to_vec(&Catalog { files: files.into_values().collect() })?)?;
    let mut commit = writer.prepare_commit()?;
    commit.set_payload(&name);
    commit.commit()?;
    writer.wait_merging_threads()?;
    remove_leftovers(folder, &name)
}

fn chunks_from(path: &str, line: usize) -> Box<dyn Query> {
    let of_file = TermQuery::new(Term::from_field_u64(FILE, file_id(path)), IndexRecordOption::Basic);
    let from_line =
        RangeQuery::new(Bound::Included(Term::from_field_u64(LINE, line as u64)), Bound::Unbounded);
    Box::new(BooleanQuery::intersection(vec![Box::new(of_file), Box::new(from_line)]))
}

fn open_writer(folder: &Confined, chunks: usize) -> Result<IndexWriter> {
    folder.create_folder()?;
    let index = Index::open_or_create(SharedDirectory::open(folder)?, schema())?;
    index.tokenizers().register(ANALYZER, TantivyAnalyzer::default());
    let threads = chunks.div_ceil(CHUNKS_PER_THREAD).clamp(1, rayon::current_num_threads().min(MOST_THREADS));
    let writer = index.writer_with_num_threads(threads, threads * MEMORY_PER_THREAD)?;
    // A killed commit leaves files under names that this one would want.
    writer.garbage_collect_files().wait()?;
    writer.set_merge_policy(Box::new(Merging));
    Ok(writer)
}

/// Joins small segments, and rewrites a large one only to be rid of its deleted chunks.
#[derive(Debug)]
struct Merging;

impl MergePolicy for Merging {
    fn compute_merge_candidates(&self, segments: &[SegmentMeta]) -> Vec<MergeCandidate> {
        let mut small = LogMergePolicy::default();
        small.set_del_docs_ratio_before_merge(MOST_DELETED_SHARE);
        small.set_min_layer_size(MOST_CHUNKS_MERGED as u32 / 8);
        small.set_max_docs_before_merge(MOST_CHUNKS_MERGED);
        let large = segments.iter().filter(|segment| segment.num_docs() as usize > MOST_CHUNKS_MERGED);
        let wasteful = large.filter(|segment| {
            segment.num_deleted_docs() as f32 > segment.max_doc() as f32 * MOST_DELETED_SHARE
        });
        wasteful
            .map(|segment| MergeCandidate(vec![segment.id()]))
            .chain(small.compute_merge_candidates(segments))
            .collect()
    }
}

/// Removes older catalogs, and the drafts of writers that were killed.
fn remove_leftovers(folder: &Confined, catalog: &str) -> Result<()> {
    for name in folder.list()? {
        if (name.starts_with(CATALOG_PREFIX) && name != catalog) || name.starts_with(DRAFT_PREFIX) {
            let _ = folder.join(name).remove();
        }
    }
    Ok(())
}
