//! Which files a search may draw on. This is settled before any list is cut short.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::SearchOptions;
use super::conditions::Requirements;
use crate::collection::View;
use crate::confined::resolve;
use crate::glob::{Globs, exactly};
use crate::location::split_address;
use crate::store::{FileEntry, Snapshot};
use crate::workspace::Workspace;

pub struct Filter {
    globs: Globs,
    /// As they were given.
    patterns: String,
    folder: Option<String>,
    requirements: Requirements,
}

impl Filter {
    pub fn new(workspace: &Workspace, globs: &[String]) -> Result<Self> {
        let respelled = globs.iter().filter_map(|glob| as_shown(workspace, glob));
        Ok(Self {
            globs: Globs::new(globs.iter().cloned().chain(respelled))?,
            patterns: globs.join(" "),
            folder: None,
            requirements: Requirements::default(),
        })
    }

    /// All that the options narrow a search by. An error is the user's, and shows what would be right.
    pub fn of(workspace: &Workspace, options: &SearchOptions) -> Result<Self> {
        let folder = options.folder.as_deref().map(|folder| folder.trim_start_matches("./").to_owned());
        Ok(Self {
            folder: folder.filter(|folder| folder != "."),
            requirements: options.conditions.check(chrono::Local::now().date_naive())?,
            ..Self::new(workspace, &options.globs)?
        })
    }

    /// A glob matches within each collection. The folder may be one collection's, as in `notes://ideas`.
    pub fn matches(&self, path: &str) -> bool {
        let inner = split_address(path).1;
        let is_within =
            |folder: &String| [path, inner].iter().any(|path| Path::new(path).starts_with(folder));
        self.folder.as_ref().is_none_or(is_within) && self.globs.matches(inner)
    }

    /// Which files pass, by position in the catalog; and a warning, if one part of the filter fits no file at all.
    pub fn passing(&self, snapshot: &Snapshot) -> Result<(Vec<bool>, Option<String>)> {
        let mut passing: Vec<_> =
            snapshot.catalog.files.iter().map(|file| self.matches(&file.path)).collect();
        let warning = if !self.patterns.is_empty() && !passing.contains(&true) {
            Some(format!("no indexed file matches {}; globs match paths as kb shows them", self.patterns))
        } else {
            self.requirements.narrow(snapshot, &mut passing)?
        };
        Ok((passing, warning))
    }

    /// As [`Self::passing`], without the files that have changed. `stale` has more of those, by path and digest.
    pub fn allowed_files(
        &self,
        view: &View,
        stale: &HashSet<(String, u64)>,
    ) -> Result<(Vec<bool>, Option<String>)> {
        let is_stale = |file: &FileEntry| {
            stale.iter().any(|(path, digest)| file.digest == *digest && file.path == *path)
        };
        let (passing, warning) = self.passing(&view.snapshot)?;
        let files = view.snapshot.catalog.files.iter().zip(&view.outdated).zip(passing);
        Ok((
            files.map(|((file, is_outdated), passes)| passes && !is_outdated && !is_stale(file)).collect(),
            warning,
        ))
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
