//! A conversation on disk: one JSON record a line, appended as things happen, so that a kill loses nothing.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cap_std::fs::{OpenOptions, OpenOptionsExt};
use serde::{Deserialize, Serialize};

use super::history::Entry;
use super::tools::Excerpt;
use crate::answer::Citation;
use crate::confined::Confined;
use crate::llm::Usage;
use crate::workspace::Workspace;

const FORMAT: u32 = 1;
const EXTENSION: &str = "jsonl";

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Entry(Entry),
    /// Takes the place of all entries so far, after a compaction or a rewind.
    History(Vec<Entry>),
    Excerpt(Excerpt),
    Usage(Usage),
    Exchange(Exchange),
}

/// A finished turn, as the user saw it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Exchange {
    pub request: String,
    pub reply: String,
    pub citations: Vec<Citation>,
}

pub struct Journal {
    pub path: PathBuf,
    place: Confined,
    /// Opened with the first record, so that a chat in which nothing was said leaves nothing.
    file: Option<File>,
}

impl Journal {
    pub fn new(workspace: &Workspace, id: &str) -> Self {
        let place = file_of(workspace, id);
        Self { path: place.path(), place, file: None }
    }

    /// Opens a saved conversation to go on with it.
    pub fn reopen(workspace: &Workspace, id: &str) -> Result<(Self, Vec<Record>)> {
        let Self { path, place, .. } = Self::new(workspace, id);
        let mut file = open(&place, OpenOptions::new().read(true))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
        let records = parse(&path, &bytes)?;
        file.set_len(whole_lines(&bytes).len() as u64)?;
        Ok((Self { path, place, file: Some(file) }, records))
    }

    pub fn append(&mut self, record: &Record) -> Result<()> {
        let mut lines = serde_json::to_string(record)? + "\n";
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                lines = format!("{}\n{lines}", serde_json::to_string(&Header { version: FORMAT })?);
                unopened.insert(open(&self.place, OpenOptions::new().create_new(true).mode(0o600))?)
            }
        };
        file.write_all(lines.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// The ids of the saved conversations, the one that was last added to first.
pub fn saved_ids(workspace: &Workspace) -> Vec<String> {
    let folder = folder(workspace);
    let mut saved: Vec<_> = (folder.list().unwrap_or_default().iter())
        .filter_map(|name| {
            let id = name.strip_suffix(EXTENSION)?.strip_suffix('.')?.to_owned();
            let file = folder.join(name).metadata().ok()?.filter(|found| found.is_file())?;
            Some((file.modified().ok()?, id))
        })
        .collect();
    saved.sort();
    saved.into_iter().rev().map(|(_, id)| id).collect()
}

fn folder(workspace: &Workspace) -> Confined {
    workspace.data_entry("conversations")
}

pub fn file_of(workspace: &Workspace, id: &str) -> Confined {
    folder(workspace).join(format!("{id}.{EXTENSION}"))
}

fn open(place: &Confined, options: &mut OpenOptions) -> Result<File> {
    let file = place.open(options.append(true))?;
    match file.try_lock() {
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

pub fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Record>> {
    let damaged = |line: usize| format!("{}, line {line}: the conversation is damaged", path.display());
    let mut lines = whole_lines(bytes).split_inclusive(|&byte| byte == b'\n');
    let header: Header =
        serde_json::from_slice(lines.next().unwrap_or_default()).ok().with_context(|| damaged(1))?;
    ensure!(header.version <= FORMAT, "{} was written by a newer kb; upgrade kb", path.display());
    lines
        .zip(2..)
        .map(|(line, number)| serde_json::from_slice(line).ok().with_context(|| damaged(number)))
        .collect()
}
