//! Which files a search may draw on. This is settled before any list is cut short.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::SearchOptions;
use super::allowed::Allowed;
use super::conditions::Requirements;
use crate::collection::View;
use crate::confined::resolve;
use crate::glob::{Globs, composed, exactly};
use crate::location::split_address;
use crate::platform;
use crate::remark::{Remark, remark};
use crate::store::{FileEntry, Snapshot};
use crate::workspace::Workspace;

pub struct Filter {
    patterns: Vec<Pattern>,
    folder: Option<String>,
    requirements: Requirements,
}

/// One glob. It matches within each collection, or within one if it is written as an address: `notes://ideas/**`.
struct Pattern {
    given: String,
    excludes: bool,
    collection: Option<String>,
    /// As it was given, and with its start as kb shows that path.
    spellings: Globs,
}

impl Pattern {
    fn new(workspace: &Workspace, given: &str) -> Result<Self> {
        let (excludes, glob) = given.strip_prefix('!').map_or((false, given), |glob| (true, glob));
        let glob = platform::with_slashes(glob);
        let (collection, glob) = split_address(&glob);
        let spellings = match collection {
            Some(_) if matches!(glob, "" | "./") => Globs::default(),
            Some(_) => Globs::new([glob])?,
            None => Globs::new([glob.to_owned()].into_iter().chain(as_shown(workspace, glob)))?,
        };
        Ok(Self { given: given.to_owned(), excludes, collection: collection.map(str::to_owned), spellings })
    }

    fn matches(&self, path: &str) -> bool {
        let (collection, inner) = split_address(path);
        self.collection.as_deref().is_none_or(|own| Some(own) == collection) && self.spellings.matches(inner)
    }
}

impl Filter {
    pub fn new(workspace: &Workspace, globs: &[String]) -> Result<Self> {
        let patterns = globs.iter().map(|glob| Pattern::new(workspace, glob)).collect::<Result<_>>()?;
        Ok(Self { patterns, folder: None, requirements: Requirements::default() })
    }

    /// All that the options narrow a search by. An error is the user's, and shows what would be right.
    pub fn of(workspace: &Workspace, options: &SearchOptions) -> Result<Self> {
        let folder = options.folder.as_deref().map(platform::with_slashes);
        let folder = folder.map(|folder| composed(folder.trim_start_matches("./")).into_owned());
        Ok(Self {
            folder: folder.filter(|folder| folder != "."),
            requirements: options.conditions.check(chrono::Local::now().date_naive())?,
            ..Self::new(workspace, &options.globs)?
        })
    }

    /// The folder may be one collection's, as in `notes://ideas`.
    pub fn matches(&self, path: &str) -> bool {
        let inner = split_address(path).1;
        let is_within = |folder: &String| {
            [path, inner].iter().any(|path| Path::new(&*composed(path)).starts_with(folder))
        };
        let mut wanted = self.patterns.iter().filter(|pattern| !pattern.excludes).peekable();
        self.folder.as_ref().is_none_or(is_within)
            && (wanted.peek().is_none() || wanted.any(|pattern| pattern.matches(path)))
            && !self.patterns.iter().any(|pattern| pattern.excludes && pattern.matches(path))
    }

    /// Which files pass, by position in the catalog; and a warning, if one part of the filter fits no file at all.
    pub fn passing(&self, snapshot: &Snapshot) -> Result<(Vec<bool>, Option<Remark>)> {
        self.allowed(snapshot).map(|(allowed, warning)| (allowed.into_files(), warning))
    }

    fn allowed(&self, snapshot: &Snapshot) -> Result<(Allowed, Option<Remark>)> {
        let mut passing =
            Allowed::files(snapshot.catalog.files.iter().map(|file| self.matches(&file.path)).collect());
        let warning = if !self.patterns.is_empty() && !passing.contains(&true) {
            let given: Vec<_> = self.patterns.iter().map(|pattern| &*pattern.given).collect();
            Some(remark!(
                "no indexed file matches {globs}; globs match paths as kb shows them",
                globs = given.join(" ")
            ))
        } else {
            self.requirements.narrow(snapshot, &mut passing)?
        };
        Ok((passing, warning))
    }

    /// As [`Self::passing`], without the files that are gone, and those in `stale` by path and digest. What is
    /// drawn from the rest must still be checked against the disk.
    pub fn allowed_files(
        &self,
        view: &View,
        stale: &HashSet<(String, u64)>,
    ) -> Result<(Allowed, Option<Remark>)> {
        let is_stale = |file: &FileEntry| {
            stale.iter().any(|(path, digest)| file.digest == *digest && file.path == *path)
        };
        let (mut allowed, warning) = self.allowed(&view.snapshot)?;
        // An edited file may still have its passages, but not the tags and date that are indexed.
        let is_usable = |at: usize| !view.outdated[at] || (self.requirements.is_empty() && view.doubts(at));
        for (at, file) in view.snapshot.catalog.files.iter().enumerate() {
            allowed[at] = allowed[at] && is_usable(at) && !is_stale(file);
        }
        Ok((allowed, warning))
    }
}

/// A glob that starts with a path such as `../vault` or `~/notes`, with that path as kb shows it.
fn as_shown(workspace: &Workspace, glob: &str) -> Option<String> {
    let path_end = match glob.find(['*', '?', '[', '{', '\\']) {
        Some(wildcard) => glob[..wildcard].rfind('/')?,
        None => glob.len(),
    };
    let (path, rest) = glob.split_at(path_end);
    let shown = workspace.display(&resolve(&workspace.absolute(path)).ok()?);
    (!path.is_empty() && shown != path).then(|| format!("{}{rest}", exactly(&shown)))
}
