//! What is in a file or a folder? A file has its definitions, keys or headings, and a folder a map of its files.

mod map;

use anyhow::{Result, anyhow, bail};
use serde::Serialize;

use crate::chunk::{self, Definition, DefinitionKind};
use crate::collection::Corpus;
use crate::location::{Location, address, split_address};
use crate::remark::Remark;
use crate::source::Division;

/// Deeper keys are data, and no longer its layout.
const DEEPEST_KEY: usize = 1;

#[derive(Serialize)]
pub struct Outline {
    pub entries: Vec<OutlineEntry>,
    /// What it may lack, and why.
    #[serde(skip)]
    pub caveats: Vec<Remark>,
}

#[derive(Serialize)]
pub struct OutlineEntry {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collection: Option<String>,
    pub path: String,
    /// A definition starts with its doc comment, and a heading's section ends before the next that is no deeper.
    pub start_line: usize,
    pub end_line: usize,
    /// That of a definition, or `key`, `heading` or `file`.
    pub kind: String,
    /// For a file, what it is best known for.
    pub title: String,
    /// How many entries enclose it.
    pub depth: usize,
    /// For a file, how many others refer to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub referrers: Option<usize>,
}

impl OutlineEntry {
    fn new(path: &str, (start_line, end_line): (usize, usize), kind: String, title: String) -> Self {
        let (collection, path) = split_address(path);
        let (collection, path) = (collection.map(str::to_owned), path.to_owned());
        Self { collection, path, start_line, end_line, kind, title, depth: 0, referrers: None }
    }

    pub fn location(&self) -> Location {
        let path = address(self.collection.as_deref(), &self.path);
        Location { path, start_line: self.start_line, end_line: self.end_line, division: Division::default() }
    }
}

/// The outline of an indexed file, or the map of a folder that has some. The path is as kb shows it, or any other
/// that leads there from the workspace.
pub fn of(corpus: &Corpus, path: &str) -> Result<Outline> {
    let view = corpus.view()?;
    let files = view.files_at(&corpus.workspace, path);
    let entries = match &files[..] {
        [] => bail!("{path} is no indexed file, and no folder that has one; `kb status PATH` tells why"),
        [(position, true)] => of_file(corpus, &view.snapshot.catalog.files[*position].path)?,
        _ => map::of_files(&view, &files.iter().map(|(position, _)| *position).collect::<Vec<_>>())?,
    };
    Ok(Outline { entries, caveats: view.caveats })
}

fn of_file(corpus: &Corpus, path: &str) -> Result<Vec<OutlineEntry>> {
    let document = corpus.read_document(path).map_err(|skip| anyhow!("{path} {skip}"))?;
    let mut definitions = chunk::outline(&document);
    definitions.retain(|one| one.kind != DefinitionKind::Key || one.depth <= DEEPEST_KEY);
    let entry = |Definition { kind, title, depth, start_line, end_line, .. }| OutlineEntry {
        depth,
        ..OutlineEntry::new(path, (start_line, end_line), kind.name(), title)
    };
    Ok(definitions.into_iter().map(entry).collect())
}
