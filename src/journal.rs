//! What has happened so far, on disk: one JSON record a line, appended as things happen, so that a kill loses nothing.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use cap_std::fs::OpenOptions;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::confined::Confined;
use crate::platform;

const EXTENSION: &str = "jsonl";

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
}

/// A folder of journals of one kind.
pub struct Journals {
    pub folder: Confined,
    /// What messages call one.
    pub noun: &'static str,
    pub version: u32,
}

/// It is locked while it is open.
pub struct Journal {
    pub path: PathBuf,
    place: Confined,
    version: u32,
    /// Opened with the first record, so that a chat in which nothing was said leaves nothing.
    file: Option<File>,
}

pub fn new_id() -> String {
    format!("{}-{:04x}", chrono::Local::now().format("%Y%m%d-%H%M%S"), fastrand::u16(..))
}

impl Journals {
    /// The one that was last added to comes first.
    pub fn ids(&self) -> Vec<String> {
        let mut saved: Vec<_> = (self.folder.list().unwrap_or_default().iter())
            .filter_map(|name| {
                let id = name.strip_suffix(EXTENSION)?.strip_suffix('.')?.to_owned();
                let file = self.folder.join(name).metadata().ok()?.filter(|found| found.is_file())?;
                Some((file.modified().ok()?, id))
            })
            .collect();
        saved.sort();
        saved.into_iter().rev().map(|(_, id)| id).collect()
    }

    /// The id that starts so, or the latest.
    pub fn find(&self, start: Option<&str>) -> Result<String> {
        let (saved, noun) = (self.ids(), self.noun);
        let latest =
            saved.first().with_context(|| format!("this workspace has no saved {noun} to resume"))?;
        let Some(start) = start else { return Ok(latest.clone()) };
        match saved.iter().filter(|id| id.starts_with(start)).collect::<Vec<_>>()[..] {
            [only] => Ok(only.clone()),
            [] => bail!(
                "no {noun} is called {start}; the latest are {}",
                saved[..saved.len().min(3)].join(", ")
            ),
            _ => bail!("several {noun}s start with {start}; give more of the id"),
        }
    }

    pub fn file_of(&self, id: &str) -> Confined {
        self.folder.join(format!("{id}.{EXTENSION}"))
    }

    pub fn start(&self, id: &str) -> Journal {
        let place = self.file_of(id);
        Journal { path: place.path(), place, version: self.version, file: None }
    }

    /// Opens a saved journal to go on with it.
    pub fn reopen<R: DeserializeOwned>(&self, id: &str) -> Result<(Journal, Vec<R>)> {
        let journal = self.start(id);
        let mut file = open(&journal.place, OpenOptions::new().read(true))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", journal.path.display()))?;
        let records = self.parse(id, &bytes)?;
        file.set_len(whole_lines(&bytes).len() as u64)?;
        Ok((Journal { file: Some(file), ..journal }, records))
    }

    /// Refuses one that is in use.
    pub fn delete(&self, id: &str) -> Result<()> {
        let file = Some(open(&self.file_of(id), &mut OpenOptions::new())?);
        Journal { file, ..self.start(id) }.erase()
    }

    pub fn parse<R: DeserializeOwned>(&self, id: &str, bytes: &[u8]) -> Result<Vec<R>> {
        let path = self.file_of(id).path();
        let damaged = |line: usize| format!("{}, line {line}: the {} is damaged", path.display(), self.noun);
        let mut lines = whole_lines(bytes).split_inclusive(|&byte| byte == b'\n');
        let header: Header =
            serde_json::from_slice(lines.next().unwrap_or_default()).ok().with_context(|| damaged(1))?;
        ensure!(header.version <= self.version, "{} was written by a newer kb; upgrade kb", path.display());
        lines
            .zip(2..)
            .map(|(line, number)| serde_json::from_slice(line).ok().with_context(|| damaged(number)))
            .collect()
    }
}

impl Journal {
    pub fn append(&mut self, record: &impl Serialize) -> Result<()> {
        let mut lines = serde_json::to_string(record)? + "\n";
        let file = match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(platform::create_private(|options| open(&self.place, options))?),
        };
        let failure = || format!("cannot write {}", self.path.display());
        let length = file.seek(SeekFrom::End(0)).with_context(failure)?;
        if length == 0 {
            lines = format!("{}\n{lines}", serde_json::to_string(&Header { version: self.version })?);
        }
        let written = file.write_all(lines.as_bytes());
        // A full disk leaves half a line, which the next record would join, and then none could be read.
        written.inspect_err(|_| drop(file.set_len(length))).with_context(failure)
    }

    /// Removes what has been written, so that the next record is the first again.
    pub fn erase(&mut self) -> Result<()> {
        self.file.take().map_or(Ok(()), |_locked| self.place.remove())
    }

    /// Makes what has been appended outlast a loss of power too.
    pub fn sync(&self) -> Result<()> {
        self.file
            .iter()
            .try_for_each(File::sync_data)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn open(place: &Confined, options: &mut OpenOptions) -> Result<File> {
    // Windows cannot cut short a file that is open for appending.
    let file = place.open(options.write(true))?;
    match platform::try_advisory_lock(&file) {
        Err(TryLockError::WouldBlock) => {
            bail!("{} is in use by another kb; close that one first", place.path().display())
        }
        // Some network file systems have no locks, and the conversation is still worth saving.
        _ => Ok(file),
    }
}

/// A last line without its end was cut by a kill.
fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)]
}
