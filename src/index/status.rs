//! What the index holds, and why a file is or is not in it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::keywords::Changes;
use super::{Indexer, skip_counts};
use crate::collection::{Collection, State};
use crate::platform::PathExt;
use crate::remark::Remark;
use crate::source::{Reason, Scan, Skip, SourceFile, address_of, why_excluded};
use crate::store::Catalog;

/// The state of a workspace's index.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    pub workspace: String,
    pub sources: Vec<String>,
    pub missing_sources: Vec<String>,
    /// The address of each source that is a saved web page.
    pub web_pages: BTreeMap<String, String>,
    pub files: usize,
    pub chunks: usize,
    /// The chunks that have a vector.
    pub embedded: usize,
    pub model: Option<String>,
    /// Whether a rebuild is under way or was interrupted.
    pub rebuilding: bool,
    pub index_folder: String,
    pub index_bytes: u64,
    /// How many files and folders are left out, by reason.
    pub skipped: BTreeMap<String, usize>,
    /// How many scans and pictures OCR has yet to look at.
    pub waiting_for_ocr: usize,
    /// What kb could not read in the files that it has indexed, as sentences that name them.
    pub losses: Vec<String>,
}

/// Whether one file or folder is indexed.
#[derive(Clone, Debug, Serialize)]
pub struct FileStatus {
    pub path: String,
    pub indexed: bool,
    #[serde(flatten)]
    pub skip: Option<Skip>,
    /// How many indexed files it is or holds.
    pub files: usize,
    /// For a file, its chunks in order.
    pub chunks: Vec<ChunkStatus>,
    /// What kb could not read in those files.
    pub losses: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ChunkStatus {
    pub start_line: usize,
    pub end_line: usize,
    pub title: String,
    pub embedded: bool,
}

/// How far an index has come, and what is wrong with it now beyond the caveats of its state.
pub struct Health {
    pub chunks: usize,
    pub embedded: usize,
    pub warnings: Vec<Remark>,
}

impl Indexer {
    /// Unlike [`Self::status`], this scans nothing, so it can be asked several times a second.
    pub fn health(&self) -> Result<Health> {
        let manifest = self.store.manifest()?;
        let generation = self.store.generation(manifest.current.as_ref().context("there is no index yet")?);
        let snapshot = generation.snapshot()?;
        let chunks = snapshot.catalog.chunk_count();
        // Damaged vectors count as none.
        let missing =
            generation.vectors().ok().flatten().map_or(chunks, |vectors| vectors.missing_from(&snapshot));
        let warnings = [
            self.freshness.embedding_failure().clone().filter(|_| missing > 0),
            self.changed_setting_warning(&manifest),
            self.workspace.untrusted_sources_notice()?,
            self.workspace.untrusted_index_notice(),
        ];
        Ok(Health { chunks, embedded: chunks - missing, warnings: warnings.into_iter().flatten().collect() })
    }

    pub fn status(&self) -> Result<Status> {
        let workspace = &self.workspace;
        let sources = workspace.sources()?;
        let is_built = self.store.manifest()?.current.is_some();
        // Asking about an index does not build one.
        let state = is_built.then(|| self.state()).transpose()?;
        let snapshot = state.as_ref().map(|state| state.snapshot.clone()).unwrap_or_default();
        let vectors = state.as_ref().map(|state| self.stored_vectors(state)).transpose()?.flatten();
        let (scan, manifest) = (self.scan()?, self.store.manifest()?);
        Ok(Status {
            workspace: workspace.root.with_slashes().into_owned(),
            sources: sources.iter().map(|source| workspace.display(source)).collect(),
            web_pages: sources
                .iter()
                .filter_map(|source| Some((workspace.display(source), address_of(workspace, source)?)))
                .collect(),
            files: snapshot.catalog.indexed().count(),
            chunks: snapshot.catalog.chunk_count(),
            embedded: vectors
                .map_or(0, |vectors| snapshot.catalog.chunk_count() - vectors.missing_from(&snapshot)),
            model: manifest.current.and_then(|plan| plan.model).map(|model| model.name.to_string()),
            rebuilding: manifest.next.is_some(),
            index_folder: workspace.display(&workspace.index_folder()),
            index_bytes: self.store.bytes_on_disk(),
            skipped: skip_counts(&scan, &snapshot.catalog),
            waiting_for_ocr: snapshot.catalog.waiting().count(),
            losses: snapshot.catalog.indexed().flat_map(|entry| entry.losses.clone()).collect(),
            missing_sources: scan.missing_sources,
        })
    }

    /// Every file and folder that is left out, with its reason, sorted by path.
    pub fn skipped_files(&self) -> Result<Vec<(String, Skip)>> {
        let (scan, state) = (self.scan()?, self.state()?);
        let mut files: Vec<_> = skipped(&scan, &state.snapshot.catalog)
            .map(|(path, skip)| (path.to_owned(), skip.clone()))
            .collect();
        files.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(files)
    }

    pub fn file_status(&self, given: &Path) -> Result<FileStatus> {
        given.symlink_metadata().with_context(|| format!("cannot open {}", given.display()))?;
        let state = self.state()?;
        let (snapshot, vectors) = (&state.snapshot, self.stored_vectors(&state)?);
        let sources = self.workspace.sources()?;
        // Links are part of the path that kb knows a file by, unless they lead to the source itself.
        let mut absolute = self.workspace.absolute(std::path::absolute(given)?);
        if !sources.iter().any(|source| absolute.starts_with(source)) {
            absolute = given.canonical().unwrap_or(absolute);
        }
        let path = self.workspace.display(&absolute);
        let held: Vec<_> = state
            .current_files()
            .filter(|entry| {
                entry.skip.is_none() && self.workspace.absolute(&entry.path).starts_with(&absolute)
            })
            .collect();
        let (files, losses) = (held.len(), held.iter().flat_map(|entry| entry.losses.clone()).collect());

        let position = snapshot.catalog.position(&path).filter(|&position| !state.outdated[position]);
        let mut chunks = Vec::new();
        for id in snapshot.ids().filter(|&id| Some(snapshot.file(id)) == position) {
            let chunk = snapshot.chunk(id)?;
            let embedded = vectors.as_ref().is_some_and(|vectors| vectors.contains(snapshot.vector_key(id)));
            chunks.push(ChunkStatus {
                start_line: chunk.start_line,
                end_line: chunk.end_line,
                title: chunk.title,
                embedded,
            });
        }
        chunks.sort_by_key(|chunk| chunk.start_line);

        let skip = match sources.iter().rfind(|source| absolute.starts_with(source)) {
            _ if files > 0 => None,
            None => Some(Reason::Outside.because("is in none of the sources; `kb index PATH` adds one")),
            Some(source) => match why_excluded(&self.workspace, source, &absolute) {
                None => Some(why_absent(&path, &self.scan()?, &state)),
                excluded => excluded,
            },
        };
        Ok(FileStatus { path, indexed: files > 0, skip, files, chunks, losses })
    }
}

/// For a path that no rule leaves out by its name.
fn why_absent(path: &str, scan: &Scan, state: &State) -> Skip {
    let catalog = &state.snapshot.catalog;
    let is_within = |file: &&SourceFile| path == "." || Path::new(&file.path).starts_with(path);
    if scan.is_in_missing_source(path) {
        Reason::Behind.because("is empty, as if its disk were not mounted")
    } else if state.is_behind && Changes::between(scan, catalog).to_read.iter().any(is_within) {
        Reason::Behind.because("is new or has changed, and the index cannot be written now")
    } else {
        let recorded = skipped(scan, catalog).find(|(skipped, _)| *skipped == path);
        recorded
            .map_or_else(|| Reason::Empty.because("holds nothing that kb indexes"), |(_, skip)| skip.clone())
    }
}

/// What a scan left out by name, and what the catalog refused for its contents.
pub(super) fn skipped<'a>(scan: &'a Scan, catalog: &'a Catalog) -> impl Iterator<Item = (&'a str, &'a Skip)> {
    let by_name = scan
        .skipped
        .iter()
        .filter(|(_, skip)| skip.reason != Reason::Internal)
        .map(|(path, skip)| (path.as_str(), skip));
    by_name.chain(catalog.files.iter().filter_map(|entry| Some((entry.path.as_str(), entry.skip.as_ref()?))))
}
