//! Which files a search may draw on. This is settled before any list is cut short.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use crate::collection::View;
use crate::confined::resolve;
use crate::glob::{Globs, exactly};
use crate::location::split_address;
use crate::store::FileEntry;
use crate::workspace::Workspace;

pub struct Filter {
    globs: Globs,
    folder: Option<String>,
}

impl Filter {
    pub fn new(workspace: &Workspace, globs: &[String]) -> Result<Self> {
        let respelled = globs.iter().filter_map(|glob| as_shown(workspace, glob));
        Ok(Self { globs: Globs::new(globs.iter().cloned().chain(respelled))?, folder: None })
    }

    /// Narrows it to what is also in this folder.
    pub fn within(self, folder: Option<&str>) -> Self {
        Self {
            folder: folder
                .map(|folder| folder.trim_start_matches("./").to_owned())
                .filter(|folder| folder != "."),
            ..self
        }
    }

    /// A glob matches within each collection. The folder may be one collection's, as in `notes://ideas`.
    pub fn matches(&self, path: &str) -> bool {
        let inner = split_address(path).1;
        let is_within =
            |folder: &String| [path, inner].iter().any(|path| Path::new(path).starts_with(folder));
        self.folder.as_ref().is_none_or(is_within) && self.globs.matches(inner)
    }

    /// By position in the catalog. `stale` holds the paths and digests of files known to have changed.
    pub fn allowed_files(&self, view: &View, stale: &HashSet<(String, u64)>) -> Vec<bool> {
        let is_stale = |file: &FileEntry| {
            stale.iter().any(|(path, digest)| file.digest == *digest && file.path == *path)
        };
        let files = view.snapshot.catalog.files.iter().zip(&view.outdated);
        files.map(|(file, is_outdated)| !is_outdated && !is_stale(file) && self.matches(&file.path)).collect()
    }
}

/// A glob that starts with a path such as `../vault` or `~/notes`, with that path as kb shows it.
fn as_shown(workspace: &Workspace, glob: &str) -> Option<String> {
    let (negation, glob) = glob.strip_prefix('!').map_or(("", glob), |glob| ("!", glob));
    let path_end = match glob.find(['*', '?', '[', '{', '\\']) {
        Some(wildcard) => glob[..wildcard].rfind('/')?,
        None => glob.len(),
    };
    let (path, rest) = glob.split_at(path_end);
    let shown = workspace.display(&resolve(&workspace.absolute(path)).ok()?);
    (!path.is_empty() && shown != path).then(|| format!("{negation}{}{rest}", exactly(&shown)))
}
