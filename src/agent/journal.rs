//! A conversation on disk: one JSON record a line, appended as things happen, so that a kill loses nothing.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::history::Entry;
use super::tools::Excerpt;
use crate::answer::Citation;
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
    /// Opened with the first record, so that a chat in which nothing was said leaves nothing.
    file: Option<File>,
}

impl Journal {
    pub fn new(workspace: &Workspace, id: &str) -> Self {
        Self { path: path_of(workspace, id), file: None }
    }

    /// Opens a saved conversation to go on with it.
    pub fn reopen(workspace: &Workspace, id: &str) -> Result<(Self, Vec<Record>)> {
        let path = path_of(workspace, id);
        let mut file = open(&path, OpenOptions::new().read(true))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
        let records = parse(&path, &bytes)?;
        file.set_len(whole_lines(&bytes).len() as u64)?;
        Ok((Self { path, file: Some(file) }, records))
    }

    pub fn append(&mut self, record: &Record) -> Result<()> {
        let mut lines = serde_json::to_string(record)? + "\n";
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                lines = format!("{}\n{lines}", serde_json::to_string(&Header { version: FORMAT })?);
                // A failure shows, with the path, when the file is opened.
                std::fs::create_dir_all(self.path.parent().unwrap_or(&self.path)).ok();
                unopened.insert(open(&self.path, OpenOptions::new().create_new(true).mode(0o600))?)
            }
        };
        file.write_all(lines.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// The ids of the saved conversations, the one that was last added to first.
pub fn saved_ids(workspace: &Workspace) -> Vec<String> {
    let files = folder(workspace).read_dir().into_iter().flatten().flatten();
    let mut saved: Vec<_> = files
        .filter(|file| file.file_type().is_ok_and(|kind| kind.is_file()))
        .filter_map(|file| {
            let id = file.file_name().to_str()?.strip_suffix(EXTENSION)?.strip_suffix('.')?.to_owned();
            Some((file.metadata().ok()?.modified().ok()?, id))
        })
        .collect();
    saved.sort();
    saved.into_iter().rev().map(|(_, id)| id).collect()
}

fn folder(workspace: &Workspace) -> PathBuf {
    workspace.data_folder().join("conversations")
}

pub fn path_of(workspace: &Workspace, id: &str) -> PathBuf {
    folder(workspace).join(format!("{id}.{EXTENSION}"))
}

fn open(path: &Path, options: &mut OpenOptions) -> Result<File> {
    let file = options.append(true).open(path).with_context(|| format!("cannot open {}", path.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!("{} is in use by another kb; close that one first", path.display())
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
