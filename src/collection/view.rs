//! One state of each collection of a corpus, which one query sees from start to end.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Collection, Edition, State};
use crate::confined::resolve;
use crate::location::split_address;
use crate::platform;
use crate::remark::{Remark, remark};
use crate::store::{FileEntry, ModelChoice, Snapshot, Vectors};
use crate::workspace::Workspace;

pub struct View {
    /// The keywords of all the collections, so that their statistics are pooled.
    pub snapshot: Arc<Snapshot>,
    /// By position in the catalog: the files known to differ from what is indexed.
    pub outdated: Vec<bool>,
    /// What its answers may lack, and why.
    pub caveats: Vec<Remark>,
    parts: Vec<Part>,
}

pub(super) struct Part {
    pub name: Option<String>,
    pub collection: Arc<dyn Collection>,
    pub state: State,
}

/// The vectors of one collection.
pub struct VectorSpace {
    pub model: ModelChoice,
    pub tables: Vec<Arc<Vectors>>,
    /// Its files' positions in the view's catalog.
    pub files: Range<usize>,
}

impl Part {
    fn take_caveats(&mut self) -> Vec<Remark> {
        std::mem::take(&mut self.state.caveats)
            .into_iter()
            .map(|caveat| caveat.about(self.name.as_deref()))
            .collect()
    }

    fn space(
        &mut self,
        files: Range<usize>,
        accept: &dyn Fn(&ModelChoice) -> Result<()>,
    ) -> Result<VectorSpace> {
        let model = self.collection.model(&self.state);
        let remedy = match self.collection.workspace() {
            Some(_) if model.is_none() && self.collection.is_being_embedded() => {
                remark!("kb is making them now")
            }
            Some(workspace) => remark!("run `{command}`", command = workspace.index_command()),
            None => remark!("it was published without them"),
        };
        let model = model.with_context(|| remark!("the index has no vectors yet; {remedy}", remedy))?;
        accept(&model)?;
        let tables = self.collection.vectors(&mut self.state)?;
        ensure!(!tables.is_empty(), remark!("the index's vectors are damaged; {remedy}", remedy));
        Ok(VectorSpace { model, tables, files })
    }
}

impl View {
    pub(super) fn new(snapshot: Arc<Snapshot>, mut parts: Vec<Part>) -> Self {
        let outdated = parts.iter().flat_map(|part| &part.state.outdated).copied().collect();
        Self { snapshot, outdated, caveats: parts.iter_mut().flat_map(Part::take_caveats).collect(), parts }
    }

    /// The files that are indexed as they are now.
    pub fn current_files(&self) -> impl Iterator<Item = &FileEntry> {
        self.snapshot.catalog.except(&self.outdated)
    }

    /// The positions of the files at or under a path, each with whether the path is its own.
    pub fn files_at(&self, workspace: &Workspace, path: &str) -> Vec<(usize, bool)> {
        let (collection, inner) = split_address(path);
        let written = inner.trim_start_matches("./").trim_end_matches('/');
        let resolved = resolve(&workspace.absolute(path)).ok().map(|absolute| workspace.display(&absolute));
        let under = |folder: &str| -> Vec<_> {
            let is_everything = matches!(folder, "" | ".") && inner != "/";
            let files = self.snapshot.catalog.files.iter().enumerate();
            let current = files.filter(|(position, file)| !self.outdated[*position] && file.skip.is_none());
            let place = |(position, file): (usize, &FileEntry)| {
                let (own_collection, own) = split_address(&file.path);
                let rest = own.strip_prefix(folder).filter(|rest| rest.is_empty() || rest.starts_with('/'));
                let is_in_collection = collection.is_none() || collection == own_collection;
                (is_in_collection && (is_everything || rest.is_some()))
                    .then_some((position, rest == Some("")))
            };
            current.filter_map(place).collect()
        };
        // A snapshot from Unix may have a backslash within a name.
        let with_slashes = platform::with_slashes(written);
        let tidied = Some(with_slashes.trim_start_matches("./").trim_end_matches('/'))
            .filter(|tidied| *tidied != written);
        let mut spellings = [written].into_iter().chain(tidied).chain(resolved.as_deref());
        spellings
            .find_map(|spelling| Some(under(spelling)).filter(|files| !files.is_empty()))
            .unwrap_or_default()
    }

    /// Whether the file at this position is among the [`State::doubted`] of its collection.
    pub fn doubts(&self, mut position: usize) -> bool {
        for Part { state, .. } in &self.parts {
            match position.checked_sub(state.outdated.len()) {
                Some(in_later_parts) => position = in_later_parts,
                None => return state.doubted.binary_search(&position).is_ok(),
            }
        }
        false
    }

    /// For each collection, its vectors or why it has none. Those of a model that is not accepted are not loaded.
    pub fn vector_spaces(&mut self, accept: &dyn Fn(&ModelChoice) -> Result<()>) -> Vec<Result<VectorSpace>> {
        let (mut spaces, mut first_file) = (Vec::new(), 0);
        for part in &mut self.parts {
            let files = first_file..first_file + part.state.outdated.len();
            first_file = files.end;
            spaces.push(part.space(files, accept).map_err(|error| match &part.name {
                Some(name) => error.context(name.clone()),
                None => error,
            }));
            self.caveats.extend(part.take_caveats());
        }
        spaces
    }

    /// The snapshot of each published collection, by its name.
    pub fn editions(&self) -> Editions {
        let editions = self.parts.iter().filter_map(|part| part.name.clone().zip(part.state.edition.clone()));
        Editions(editions.collect())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Editions(BTreeMap<String, Edition>);

impl Editions {
    /// The snapshot that a file is from, if its collection is a published one.
    pub fn of(&self, path: &str) -> Option<Edition> {
        self.0.get(split_address(path).0?).cloned()
    }
}
