//! The tables that one caller may read, as their files are now. A file is read only once a table of it is wanted.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::{Table, checklist, key, naming, packing};
use crate::chunk::{FIRST_WITH_TABULAR_TERMS, TABLE_TERM, TASK_TERM};
use crate::collection::{Corpus, Edition, View};
use crate::location::split_address;
use crate::masking::credentials_in;
use crate::remark::Remark;
use crate::search::{Allowed, Filter, Query, keyword_scores};
use crate::source::{Document, FileType, cache};
use crate::store::{Field, FileEntry};

/// What the cache calls a file's typed tables.
const KIND: &str = "tables";
/// In bytes of text. A smaller file is parsed about as soon as its kept tables are read.
const LEAST_KEPT: usize = 128 << 10;

pub struct Library<'a> {
    corpus: &'a Corpus,
    view: View,
    files: Vec<File>,
    /// The positions in the catalog of the allowed files that have tasks.
    task_files: Vec<usize>,
    checklist: OnceCell<Option<Table>>,
    /// Says whether a model may see a file, where a model gets the results.
    guard: Option<&'a dyn Fn(&str) -> bool>,
}

/// An allowed file that has tables.
struct File {
    /// In the catalog.
    position: usize,
    name: String,
    tables: OnceCell<Vec<Table>>,
}

impl<'a> Library<'a> {
    /// With a `guard`, credentials are masked too.
    pub fn open(
        corpus: &'a Corpus,
        filter: &Filter,
        guard: Option<&'a dyn Fn(&str) -> bool>,
    ) -> Result<Self> {
        let mut view = corpus.view()?;
        let (allowed, warning) = filter.allowed_files(&view, &HashSet::new())?;
        view.caveats.extend(warning);
        let entries = &view.snapshot.catalog.files;
        let holders = |term| -> Result<Vec<usize>> {
            // A published snapshot may be older than these terms, and an edit that is not indexed yet may add a table.
            let is_unknown = |(at, entry): (usize, &FileEntry)| {
                (entry.chunker < FIRST_WITH_TABULAR_TERMS || view.doubts(at))
                    && entry.skip.is_none()
                    && !FileType::of(&entry.path).is_code()
            };
            let mut holds: Vec<_> = entries.iter().enumerate().map(is_unknown).collect();
            view.snapshot.for_each_posting(Field::Symbol, term, |posting| holds[posting.file] = true)?;
            Ok((0..entries.len()).filter(|&at| holds[at]).collect())
        };
        let (table_files, mut task_files) = (holders(TABLE_TERM)?, holders(TASK_TERM)?);
        task_files.retain(|&at| allowed[at]);
        // A filter must not change what a name means.
        let names = naming::of_files(&Vec::from_iter(table_files.iter().map(|&at| &*entries[at].path)));
        let files = table_files.into_iter().zip(names).filter(|(at, _)| allowed[*at]);
        let mut files: Vec<_> =
            files.map(|(position, name)| File { position, name, tables: OnceCell::new() }).collect();
        files.sort_by_key(|file| !FileType::of(&entries[file.position].path).is_spreadsheet());
        Ok(Self { corpus, view, files, task_files, checklist: OnceCell::new(), guard })
    }

    /// Spreadsheets come first.
    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        let checklist = std::iter::once(()).filter_map(|()| self.checklist());
        self.files.iter().flat_map(|file| self.tables_of(file)).chain(checklist)
    }

    pub fn tables_at(&self, path: &str) -> &[Table] {
        self.files.iter().find(|file| self.entry(file).path == path).map_or(&[], |file| self.tables_of(file))
    }

    /// The tables of the `count` files that have most of the query's words. A wide look takes in documents that need a parser,
    /// and spreadsheets that have no word of it: "How much in March?" has none that its table has.
    pub fn tables_about(&self, query: &Query, count: usize, is_wide: bool) -> Result<Vec<&Table>> {
        let is_spreadsheet = |file: &File| FileType::of(&self.entry(file).path).is_spreadsheet();
        let files: Vec<_> = self
            .files
            .iter()
            .filter(|file| {
                is_wide || is_spreadsheet(file) || !FileType::of(&self.entry(file).path).is_extracted()
            })
            .collect();
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let mut is_candidate = vec![false; self.view.snapshot.catalog.files.len()];
        files.iter().for_each(|file| is_candidate[file.position] = true);
        let scores = keyword_scores(&self.view.snapshot, &mut query.clone(), &Allowed::files(is_candidate))?;
        let mut files: Vec<_> = files.into_iter().map(|file| (file, scores.of_file(file.position))).collect();
        let is_few = files.len() <= count;
        files.retain(|(file, score)| *score > 0.0 || (is_wide && (is_few || is_spreadsheet(file))));
        files.sort_by(|one, other| other.1.total_cmp(&one.1));
        Ok(files.into_iter().take(count).flat_map(|(file, _)| self.tables_of(file)).collect())
    }

    /// Those that a word of a query may mean. A file's path stands for its only table.
    pub(super) fn tables_named(&self, word: &str) -> Vec<&Table> {
        let named = self.files.iter().flat_map(|file| {
            let is_stem =
                word.strip_prefix(&file.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'));
            let is_path = key(&self.entry(file).path) == word;
            let tables = if is_stem || is_path { self.tables_of(file) } else { &[] };
            tables.iter().filter(move |table| table.name == word || (is_path && tables.len() == 1))
        });
        named.chain((word == checklist::NAME).then(|| self.checklist()).flatten()).collect()
    }

    pub fn checklist(&self) -> Option<&Table> {
        let paths = self.task_files.iter().map(|&at| &self.view.snapshot.catalog.files[at].path);
        let read = |path: &String| Some((path.clone(), self.read(path)?, self.masks(path)));
        self.checklist
            .get_or_init(|| checklist::of(paths.filter(|path| self.may_read(path)).filter_map(read)))
            .as_ref()
    }

    /// What its results may lack, and why.
    pub fn caveats(&self) -> &[Remark] {
        &self.view.caveats
    }

    /// For each published collection among these files, the snapshot that is read.
    pub fn snapshots(&self, files: &[(String, u64)]) -> BTreeMap<String, Edition> {
        let editions = self.view.editions();
        let of = |(path, _): &(String, u64)| split_address(path).0.map(str::to_owned).zip(editions.of(path));
        files.iter().filter_map(of).collect()
    }

    fn entry(&self, file: &File) -> &FileEntry {
        &self.view.snapshot.catalog.files[file.position]
    }

    fn may_read(&self, path: &str) -> bool {
        self.guard.is_none_or(|may_read| may_read(path))
    }

    fn masks(&self, path: &str) -> bool {
        self.guard.is_some() && !self.corpus.workspace.masker.is_unmasked(path)
    }

    fn read(&self, path: &str) -> Option<Document> {
        self.corpus
            .read_document(path)
            .inspect_err(|skip| self.corpus.notifier.warn(format!("{path} {skip}")))
            .ok()
    }

    fn tables_of<'f>(&self, file: &'f File) -> &'f [Table] {
        file.tables.get_or_init(|| {
            let FileEntry { path, digest, .. } = self.entry(file);
            if !self.may_read(path) {
                return Vec::new();
            }
            let is_as_indexed = !self.view.outdated[file.position] && !self.view.doubts(file.position);
            let kept = is_as_indexed.then(|| self.kept(path, *digest)).flatten();
            let mut tables = kept.or_else(|| self.parse(path)).unwrap_or_default();
            naming::name_tables(&file.name, &mut tables);
            tables
        })
    }

    fn kept(&self, path: &str, digest: u64) -> Option<Vec<Table>> {
        packing::unpack_tables(
            &self.corpus.with_workspace_of(path, |own| cache::get(own, KIND, digest))??,
            path,
        )
        .ok()
    }

    /// Tables with credentials differ from caller to caller, and are not kept.
    fn parse(&self, path: &str) -> Option<Vec<Table>> {
        let document = self.read(path)?;
        let secrets = credentials_in(&document.text);
        let tables = Table::all_in(path, &document, if self.masks(path) { &secrets } else { &[] });
        if document.text.len() >= LEAST_KEPT
            && secrets.is_empty()
            && let Ok(bytes) = packing::pack_tables(&tables)
        {
            self.corpus.with_workspace_of(path, |own| cache::put(own, KIND, document.digest, &bytes));
        }
        Some(tables)
    }
}
