//! Which files are in the sources now. A scan opens no document, so every query can afford one.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use ignore::{DirEntry, WalkBuilder, WalkState};
use rayon::slice::ParallelSliceMut;

use super::rules::{Rules, is_secret, secret_name, unfollowed_link};
use super::{Reason, Skip};
use crate::platform::{self, PathExt};
use crate::remark::remark;
use crate::text::digest;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Scan {
    /// Sorted by path.
    pub files: Vec<SourceFile>,
    /// Sorted by path. A skipped folder stands for all that is in it.
    pub skipped: Vec<(String, Skip)>,
    /// Sources, and disks that were mounted in them, that are not there now.
    pub missing_sources: Vec<String>,
    /// Sources that wait for trust, and what could not be looked into.
    pub unseen: Vec<String>,
}

pub struct SourceFile {
    pub path: String,
    pub size: u64,
    /// In seconds since 1970.
    pub modified: i64,
    /// Equal stamps mean equal contents. A file that was written a moment ago has none, since a
    /// second write within the same tick of the file system's clock would not change it.
    pub stamp: Option<u64>,
    /// To be read even if its stamp is known.
    pub is_due_again: bool,
}

impl Scan {
    pub fn is_in_missing_source(&self, path: &str) -> bool {
        is_under(path, &self.missing_sources)
    }

    /// Whether a file that the scan did not find may still exist, so that its index is worth keeping.
    pub fn may_have_missed(&self, path: &str) -> bool {
        self.is_in_missing_source(path) || is_under(path, &self.unseen)
    }
}

fn is_under(path: &str, folders: &[String]) -> bool {
    let path = Path::new(path);
    folders.iter().any(|folder| path.starts_with(folder) || (folder == "." && path.is_relative()))
}

pub fn scan(workspace: &Workspace) -> Result<Scan> {
    let mut scan = scan_under(workspace, workspace.sources()?);
    scan.unseen.extend(workspace.untrusted_sources()?.iter().map(|source| workspace.display(source)));
    Ok(scan)
}

pub fn scan_under(workspace: &Workspace, sources: Vec<PathBuf>) -> Scan {
    let mut scan = Scan::default();
    let (sender, receiver) = mpsc::channel();
    let (settings, mount_points) = (workspace.settings(), workspace.mount_points().unwrap_or_default());
    for source in sources {
        // An unmounted disk leaves its mount point behind, empty, or not at all.
        let is_outside = !source.starts_with(&workspace.root);
        if !source.exists() || ((is_outside || mount_points.contains(&source)) && is_empty(&source)) {
            scan.missing_sources.push(workspace.display(&source));
            continue;
        }
        let within = mount_points.iter().filter(|folder| folder.starts_with(&source));
        let unmounted = within.filter(|folder| !folder.exists() || is_empty(folder));
        scan.missing_sources.extend(unmounted.map(|folder| workspace.display(folder)));
        let rules = Rules::new(workspace, &source);
        let mut walk = WalkBuilder::new(&source);
        walk.standard_filters(false).follow_links(workspace.follows_links()).build_parallel().run(|| {
            Box::new(|entry| {
                let (path, outcome) = match &entry {
                    Ok(entry) if entry.path_is_symlink() && entry.depth() > 0 && workspace.distrusts_link(entry.path(), &source) => {
                        (entry.path(), Err(Reason::Link.because("is a link out of the workspace; `kb trust` lets it in")))
                    }
                    Ok(entry) => (entry.path(), examine(entry, &rules)),
                    Err(error) => describe_failure(error, &source),
                };
                let next = if outcome.is_err() { WalkState::Skip } else { WalkState::Continue };
                if let Some(outcome) = outcome.transpose() {
                    let (file, path) = (path, workspace.display(path));
                    let _ = sender.send(match outcome {
                        Ok(metadata) => {
                            let stamp = stamp(file, &metadata, settings.encodings.of(&path).name());
                            let modified = modified(&metadata).unwrap_or_default().as_secs() as i64;
                            Ok(SourceFile { path, size: metadata.len(), modified, stamp, is_due_again: false })
                        }
                        Err(skip) => Err((path, skip)),
                    });
                }
                next
            })
        });
    }
    drop(sender);
    for found in receiver {
        match found {
            Ok(file) => scan.files.push(file),
            Err(skipped) => scan.skipped.push(skipped),
        }
    }
    // Sources may overlap, and one may name what another leaves out.
    scan.files.par_sort_unstable_by(|a, b| a.path.cmp(&b.path));
    scan.files.dedup_by(|a, b| a.path == b.path);
    scan.skipped.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    scan.skipped.dedup_by(|a, b| a.0 == b.0);
    scan.skipped.retain(|(path, _)| scan.files.binary_search_by(|file| file.path.cmp(path)).is_err());
    let unseen =
        scan.skipped.iter().filter(|(_, skip)| matches!(skip.reason, Reason::Unreadable | Reason::Behind));
    scan.unseen.extend(unseen.map(|(path, _)| path.clone()));
    scan.missing_sources.sort();
    scan.missing_sources.dedup();
    scan
}

fn is_empty(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}

/// A file's metadata, or nothing for a folder to enter.
fn examine(entry: &DirEntry, rules: &Rules) -> Result<Option<Metadata>, Skip> {
    let path = entry.path();
    let is_source = entry.depth() == 0;
    let is_folder =
        if is_source { path.is_dir() } else { entry.file_type().is_some_and(|kind| kind.is_dir()) };
    if !is_source && let Some(skip) = rules.exclusion(path, is_folder) {
        return Err(skip);
    }
    if is_folder {
        return Ok(None);
    }
    if !is_source && entry.file_type().is_some_and(|kind| kind.is_symlink()) {
        return Err(unfollowed_link());
    }
    if (is_source || entry.path_is_symlink()) && (is_secret(path) || is_secret(&path.canonical()?)) {
        return Err(secret_name());
    }
    match path.metadata()? {
        metadata if platform::is_placeholder(&metadata) => Err(Skip::placeholder()),
        metadata if metadata.is_file() => Ok(Some(metadata)),
        _ => Err(Reason::Special.because("is a pipe, socket or device")),
    }
}

fn describe_failure<'a, T>(error: &'a ignore::Error, path: &'a Path) -> (&'a Path, Result<T, Skip>) {
    match error {
        ignore::Error::WithPath { path, err } => describe_failure(err, path),
        ignore::Error::WithDepth { err, .. } => describe_failure(err, path),
        ignore::Error::Loop { child, .. } => {
            (child, Err(Reason::Link.because("is a link to a folder above it")))
        }
        _ if path.is_symlink() => (path, Err(Reason::Link.because("is a link that leads nowhere"))),
        ignore::Error::Io(error) => (path, Err(error.into())),
        error => (
            path,
            Err(Reason::Unreadable.because(remark!("cannot be read: {error}", error = error.to_string()))),
        ),
    }
}

/// The stamp that a scan would give this file now.
pub fn stamp_of(workspace: &Workspace, path: &str) -> Option<u64> {
    let file = workspace.absolute(path);
    stamp(&file, &file.metadata().ok()?, workspace.settings().encodings.of(path).name())
}

fn modified(metadata: &Metadata) -> Option<Duration> {
    Some(metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub(super) fn stamp(file: &Path, metadata: &Metadata, encoding: &str) -> Option<u64> {
    let modified = modified(metadata)?;
    // Unlike the time of modification, the time of change cannot be set back by `cp -p` or `touch`.
    let (changed, inode) = platform::change_time_and_id(file, metadata)?;
    let tick = if changed.subsec_nanos() == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
    let is_settled = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.abs_diff(changed) > tick;
    let facts =
        [metadata.len(), modified.as_nanos() as u64, changed.as_nanos() as u64, inode].map(u64::to_le_bytes);
    is_settled.then(|| digest(&[facts.as_flattened(), encoding.as_bytes()]))
}
