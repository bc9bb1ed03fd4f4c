//! Who may write. These are the system's file locks, so each dies with its owner.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::Store;

const POLL: Duration = Duration::from_millis(5);

/// The right to commit keywords or change the manifest. It is held for one commit.
pub struct WriteLock(#[expect(dead_code, reason = "closing the file releases the lock")] File);

/// The right to change vectors. It may be held for hours, and no query waits for it.
pub struct EmbedLock(#[expect(dead_code, reason = "closing the file releases the lock")] File);

/// The right to read scans, which may take hours too.
pub struct OcrLock(#[expect(dead_code, reason = "closing the file releases the lock")] File);

#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    None,
    /// About the time of a small commit.
    Moment,
    Endless,
}

impl Store {
    /// Returns nothing if another writer outlasts the patience.
    pub fn lock_for_writing(&self, patience: Patience) -> Result<Option<WriteLock>> {
        Ok(self.lock("write.lock", patience)?.map(WriteLock))
    }

    pub fn wait_to_write(&self) -> Result<WriteLock> {
        self.lock_for_writing(Patience::Endless)?.context("the index stayed locked")
    }

    pub fn lock_for_embedding(&self, patience: Patience) -> Result<Option<EmbedLock>> {
        Ok(self.lock("embed.lock", patience)?.map(EmbedLock))
    }

    pub fn lock_for_ocr(&self, patience: Patience) -> Result<Option<OcrLock>> {
        Ok(self.lock("ocr.lock", patience)?.map(OcrLock))
    }

    fn lock(&self, name: &str, patience: Patience) -> Result<Option<File>> {
        let file = self.folder.join(name).open_lock()?;
        let wait = match patience {
            Patience::None => Duration::ZERO,
            Patience::Moment => Duration::from_millis(500),
            Patience::Endless => Duration::MAX,
        };
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::WouldBlock) if started.elapsed() < wait => std::thread::sleep(POLL),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the index"),
            }
        }
    }
}
