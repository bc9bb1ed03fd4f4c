//! Tantivy's folder, which it cannot leave, with files that other users can read.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tantivy::directory::error::{DeleteError, LockError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    Directory, DirectoryLock, FileHandle, Lock, MmapDirectory, WatchCallback, WatchHandle, WritePtr,
};

use crate::confined::Confined;

pub(super) const META_FILE: &str = "meta.json";

/// As [`MmapDirectory`], which however writes `meta.json` for its owner alone, whatever the umask, and
/// deletes any path that its list of its own files names.
#[derive(Clone, Debug)]
pub(super) struct SharedDirectory {
    inner: MmapDirectory,
    folder: Confined,
    /// What a reader has found in `meta.json`. Tantivy would read it three more times, and might see later commits.
    meta: Option<Arc<[u8]>>,
}

impl SharedDirectory {
    pub fn open(folder: &Confined) -> anyhow::Result<Self> {
        Ok(Self { inner: MmapDirectory::open(folder.lend()?)?, folder: folder.clone(), meta: None })
    }

    pub fn at_commit(self, meta: Vec<u8>) -> Self {
        Self { meta: Some(meta.into()), ..self }
    }
}

impl Directory for SharedDirectory {
    fn atomic_write(&self, path: &Path, data: &[u8]) -> io::Result<()> {
        // Tantivy writes its list of files anew for each file. Were that lost, the keywords would be mended in seconds.
        let write = if path == Path::new(META_FILE) { Confined::write } else { Confined::write_unflushed };
        write(&self.folder.join(path), data).map_err(|error| io::Error::other(format!("{error:#}")))
    }

    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        self.inner.get_file_handle(path)
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        if path.file_name() != Some(path.as_os_str()) {
            return Err(DeleteError::FileDoesNotExist(path.to_owned()));
        }
        self.inner.delete(path)
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        self.inner.exists(path)
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        self.inner.open_write(path)
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        match &self.meta {
            Some(meta) if path == Path::new(META_FILE) => Ok(meta.to_vec()),
            _ => self.inner.atomic_read(path),
        }
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.inner.sync_directory()
    }

    fn acquire_lock(&self, lock: &Lock) -> Result<DirectoryLock, LockError> {
        self.inner.acquire_lock(lock)
    }

    fn watch(&self, callback: WatchCallback) -> tantivy::Result<WatchHandle> {
        self.inner.watch(callback)
    }
}
