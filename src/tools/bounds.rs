//! Which paths may a tool touch? Those in the workspace and its sources, once links are resolved, and no secrets.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::collection::{Corpus, View};
use crate::confined::resolve;
use crate::glob::composed;
use crate::location::{address, split_address};
use crate::platform::PathExt;
use crate::source::{Reason, Skip, is_secret, why_excluded};
use crate::workspace::{Workspace, config_folder};

/// A path that is within bounds. It need not exist.
pub struct Place {
    /// With every link resolved.
    pub absolute: PathBuf,
    /// As kb shows it.
    pub path: String,
}

pub fn locate(workspace: &Workspace, path: &str) -> Result<Place> {
    ensure!(!path.contains('\0'), "a path cannot hold a NUL character");
    let named = workspace.absolute(path);
    let absolute = resolve(&named).with_context(|| format!("cannot open {path}"))?;

    // The innermost root decides, so that a source inside kb's own folder, such as a saved page, can be read.
    let roots = roots(workspace)?.into_iter().filter_map(|root| root.canonical().ok());
    let Some(root) = roots.filter(|root| absolute.starts_with(root)).max() else {
        bail!("{path} is outside the workspace and its sources");
    };
    ensure!(!is_secret(&named) && !is_secret(&absolute), "{path} is a secret file, which kb does not open");
    let is_internal = absolute
        .strip_prefix(&root)?
        .iter()
        .any(|name| name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case(".kb"));
    // A workspace may be the home folder, and the user's config holds what they trust.
    let own_folders = [Some(workspace.index_folder()), config_folder().ok()].into_iter().flatten();
    let is_kbs_own =
        own_folders.filter_map(|folder| resolve(&folder).ok()).any(|folder| absolute.starts_with(folder));
    ensure!(!is_internal && !is_kbs_own, "{path} is git's or kb's own data, which tools do not touch");
    Ok(Place { path: workspace.display(&absolute), absolute })
}

/// A collection's files can only be read, and its address must not pass for the name of a new folder.
pub fn writable(workspace: &Workspace, path: &str) -> Result<Place> {
    ensure!(split_address(path).0.is_none(), "{path} is not in the workspace; a collection can only be read");
    locate(workspace, path)
}

/// The named collections as they are now, if such are searched in place of the workspace.
pub fn collections(corpus: &Corpus) -> Result<Option<View>> {
    corpus.names().next().map(|_| corpus.view()).transpose()
}

/// The path, as kb shows it, of a file that a tool may read. A collection opens only its indexed files.
///
/// A plain path is the workspace's file, as it is for `edit`. If there is none, it may be one collection's.
pub fn readable(corpus: &Corpus, path: &str) -> Result<String> {
    if split_address(path).0.is_some() {
        let view = if path.is_ascii() { None } else { collections(corpus)? };
        return Ok(view.and_then(|view| indexed_as(&view, path)).unwrap_or_else(|| path.to_owned()));
    }
    if !corpus.workspace.absolute(path).is_file()
        && let Some(view) = collections(corpus)?
    {
        let mut addresses: Vec<_> =
            corpus.names().filter_map(|name| indexed_as(&view, &address(Some(name), path))).collect();
        ensure!(addresses.len() < 2, "several collections have {path}; name one: {}", addresses.join(", "));
        if let Some(only) = addresses.pop() {
            return Ok(only);
        }
    }
    let place = locate(&corpus.workspace, path)?;
    ensure!(place.absolute.exists(), "{path} does not exist");
    ensure!(!place.absolute.is_dir(), "{path} is a folder");
    // Starting kb in a plain folder above a collection opens no more of that collection.
    let address = (!corpus.workspace.exists()).then(|| corpus.address_of(&place.absolute));
    Ok(address.flatten().unwrap_or(place.path))
}

/// An indexed file's address with its accents as the index has them.
fn indexed_as(view: &View, address: &str) -> Option<String> {
    let (catalog, wanted) = (&view.snapshot.catalog, composed(address));
    let respelled = || catalog.files.iter().find(|file| composed(&file.path) == wanted);
    catalog.get(address).or_else(respelled).filter(|file| file.skip.is_none()).map(|file| file.path.clone())
}

/// Why a path of the workspace is one that the user keeps out of sight, if it is ignored, hidden or a backup.
pub fn why_private(workspace: &Workspace, path: &str) -> Option<Skip> {
    let file = locate(workspace, path).ok().filter(|_| split_address(path).0.is_none())?.absolute;
    let why_under = |root: &Path| {
        why_excluded(workspace, root, &file)
            .filter(|skip| matches!(skip.reason, Reason::Ignored | Reason::Hidden | Reason::Backup))
    };
    // To name a source is to let it in, whatever the folders above it ignore.
    let roots = roots(workspace).ok()?.into_iter().filter_map(|root| root.canonical().ok());
    let reasons = roots.filter(|root| file.starts_with(root)).map(|root| why_under(&root));
    reasons.collect::<Option<Vec<_>>>()?.pop()
}

/// The workspace and its sources.
pub fn roots(workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let mut roots = workspace.sources()?;
    if !roots.contains(&workspace.root) {
        roots.push(workspace.root.clone());
    }
    Ok(roots)
}
