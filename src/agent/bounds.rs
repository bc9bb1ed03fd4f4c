//! Which paths may a tool touch? Those in the workspace and its sources, once links are resolved, and no secrets.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::collection::Corpus;
pub use crate::confined::resolve;
use crate::location::split_address;
use crate::source::is_secret;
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
    let roots = roots(workspace)?.into_iter().filter_map(|root| root.canonicalize().ok());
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

/// The path, as kb shows it, of a file that a tool may read. A collection opens only its indexed files.
pub fn readable(corpus: &Corpus, path: &str) -> Result<String> {
    let address = corpus.complete_address(path);
    if split_address(&address).0.is_some() {
        return Ok(address);
    }
    let place = locate(&corpus.workspace, path)?;
    ensure!(place.absolute.exists(), "{path} does not exist");
    ensure!(!place.absolute.is_dir(), "{path} is a folder");
    Ok(place.path)
}

/// The workspace and its sources.
pub fn roots(workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let mut roots = workspace.sources()?;
    if !roots.contains(&workspace.root) {
        roots.push(workspace.root.clone());
    }
    Ok(roots)
}
