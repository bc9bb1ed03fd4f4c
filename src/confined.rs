//! The one way into kb's own folders: a path that cannot lead out of the folder that it started in.
//!
//! `.kb/` and the index may have come with a stranger's clone, with a link in place of any file, and
//! `../` in any name that a file holds.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cap_std::fs::{Metadata, OpenOptions};

use crate::platform::{self, Folder, PathExt};

/// A writer that is killed leaves a file whose name starts so.
pub const DRAFT_PREFIX: &str = ".tmp";

/// A file or folder, which need not exist.
#[derive(Clone, Debug)]
pub struct Confined {
    folder: PathBuf,
    inner: PathBuf,
}

/// A path would have led out of its folder.
#[derive(Debug)]
pub struct Escape(String);

impl std::fmt::Display for Escape {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Escape {}

impl Confined {
    /// `folder` is absolute. It cannot be opened while there is a link on the way to it.
    pub fn to(folder: PathBuf) -> Self {
        Self { folder, inner: ".".into() }
    }

    #[must_use]
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        Self { folder: self.folder.clone(), inner: self.inner.join(name) }
    }

    /// For showing and comparing. A library that opens paths itself gets one from [`Self::lend`].
    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.inner).components().collect()
    }

    pub fn metadata(&self) -> Result<Option<Metadata>> {
        if_present(self.attempt("read", |folder| folder.metadata(&self.inner)))
    }

    /// Unlike [`Path::exists`], this does not take a failing disk for an absent file.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.metadata()?.is_some())
    }

    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        if_present(self.attempt("read", |folder| {
            let mut bytes = Vec::new();
            let open = || open_file(folder, &self.inner, OpenOptions::new().read(true));
            platform::when_free(open)?.read_to_end(&mut bytes)?;
            Ok(bytes)
        }))
    }

    /// The names in a folder, sorted. One that is absent has none.
    pub fn list(&self) -> Result<Vec<String>> {
        let listed = self.attempt("read", |folder| {
            let entries = folder.read_dir(&self.inner)?;
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        });
        let mut names: Vec<String> = if_present(listed)?.unwrap_or_default();
        names.sort();
        Ok(names)
    }

    /// Opens a regular file for writing, in a folder that is made if need be.
    pub fn open(&self, options: &mut OpenOptions) -> Result<File> {
        self.parent().create_folder()?;
        self.attempt("write", |folder| open_file(folder, &self.inner, options))
    }

    /// Opens a file that only serves to be locked.
    pub fn open_lock(&self) -> Result<File> {
        self.open(OpenOptions::new().create(true).write(true))
    }

    /// A reader or a crash sees the old contents or the new, never a mixture.
    pub fn write(&self, contents: &[u8]) -> Result<()> {
        self.replace(contents, true)
    }

    /// Does not wait for the disk, so a power cut may leave the file empty.
    pub fn write_unflushed(&self, contents: &[u8]) -> Result<()> {
        self.replace(contents, false)
    }

    fn replace(&self, contents: &[u8], flushes: bool) -> Result<()> {
        let draft = self.inner.with_file_name(format!("{DRAFT_PREFIX}{:016x}", fastrand::u64(..)));
        self.parent().create_folder()?;
        self.attempt("write", |folder| {
            let mut file = open_file(folder, &draft, OpenOptions::new().write(true).create_new(true))?;
            let written =
                file.write_all(contents).and_then(|()| if flushes { file.sync_all() } else { Ok(()) });
            drop(file);
            written
                .and_then(|()| folder.rename(&draft, folder, &self.inner))
                .inspect_err(|_| drop(folder.remove_file(&draft)))
        })
    }

    pub fn create_folder(&self) -> Result<()> {
        if !self.exists()? {
            std::fs::create_dir_all(&self.folder)
                .with_context(|| format!("cannot write {}", self.folder.display()))?;
            self.attempt("write", |folder| folder.create_dir_all(&self.inner))?;
        }
        Ok(())
    }

    pub fn rename(&self, name: &str) -> Result<()> {
        self.attempt("move", |folder| folder.rename(&self.inner, folder, self.inner.with_file_name(name)))
    }

    /// Removes a file, a link, or a folder with all that is in it. One that is absent is no error.
    pub fn remove(&self) -> Result<()> {
        let removed = self.attempt("remove", |folder| match folder.symlink_metadata(&self.inner)?.is_dir() {
            true => folder.remove_dir_all(&self.inner),
            false => folder.remove_file(&self.inner),
        });
        if_present(removed).map(drop)
    }

    /// The path for a library that opens it by itself, once nothing at or below it can lead astray.
    pub fn lend(&self) -> Result<PathBuf> {
        let oddity = if_present(self.attempt("read", |folder| match folder.metadata(&self.inner)? {
            found if found.is_dir() => first_oddity(folder, &self.inner),
            found => Ok((!found.is_file()).then(|| self.inner.clone())),
        }))?;
        match oddity.flatten() {
            None => Ok(self.path()),
            Some(inner) => {
                let path = Self { inner, ..self.clone() }.path();
                Err(Escape(format!("{} is a link or a special file; remove it", path.display())).into())
            }
        }
    }

    fn parent(&self) -> Self {
        Self { folder: self.folder.clone(), inner: self.inner.parent().unwrap_or(&self.inner).to_owned() }
    }

    fn attempt<T>(&self, verb: &str, operation: impl FnOnce(&Folder) -> io::Result<T>) -> Result<T> {
        if let Some(link) = self.folder.ancestors().find(|folder| folder.is_symlink()) {
            let fault =
                if link.exists() { "is off until you agree to it with `kb trust`" } else { "leads nowhere" };
            bail!(Escape(format!("the link {} {fault}", link.display())));
        }
        match platform::open_folder(&self.folder).and_then(|folder| operation(&folder)) {
            // The system's own refusals have a code, and cap-std's has none.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_none() => {
                let (path, folder) = (self.path(), self.folder.display());
                Err(Escape(format!("{} leads out of {folder}; remove the link", path.display())).into())
            }
            outcome => outcome.with_context(|| format!("cannot {verb} {}", self.path().display())),
        }
    }
}

/// Resolves the part of a path that exists. A link that leads nowhere is an error, since a write would follow it.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    platform::check_names(path)?;
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(path);
    let mut resolved = existing.canonical()?;
    resolved.extend(path.strip_prefix(existing).unwrap_or(Path::new("")));
    Ok(resolved)
}

fn if_present<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::NotFound) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn open_file(folder: &Folder, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = folder.open_with(path, platform::without_waiting(options))?.into_std();
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

/// The first thing under `path` that is neither a folder nor a regular file.
fn first_oddity(folder: &Folder, path: &Path) -> io::Result<Option<PathBuf>> {
    for entry in folder.read_dir(path)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            continue;
        }
        // Some file systems list no types.
        let path = path.join(entry.file_name());
        let oddity = entry.metadata().and_then(|found| match found.is_dir() {
            true => first_oddity(folder, &path),
            false => Ok((!found.is_file()).then_some(path)),
        });
        match oddity {
            Ok(None) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            found => return found,
        }
    }
    Ok(None)
}
