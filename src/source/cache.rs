//! What is slow to work out from a file's contents, kept in the index folder under their digest.
//!
//! That folder may have come with a clone. So each entry is sealed with the stamp of the program that wrote it, which
//! a stranger cannot know. The same seal keeps one version of kb from believing what another has parsed.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::formats::Extraction;
use super::scan::stamp;
use super::{FileType, Skip};
use crate::confined::{Confined, DRAFT_PREFIX};
use crate::masking::private_key;
use crate::workspace::Workspace;

const FOLDER: &str = "extracted";
/// Anything quicker is not worth its room on the disk, or a write for each of many small pages.
const SLOW_EXTRACTION: Duration = Duration::from_millis(100);
/// So much text is slow to extract on any machine.
const LONG_TEXT: usize = 256 << 10;

/// What [`put`] kept. `kind` is a plain word, and `digest` is that of one of the workspace's own files.
pub fn get(workspace: &Workspace, kind: &str, digest: u64) -> Option<Vec<u8>> {
    let mut contents = entry(workspace, kind, digest).read().ok()??;
    let found = contents.split_off(contents.len().checked_sub(blake3::OUT_LEN)?);
    (seal(kind, digest, &contents)? == found[..]).then_some(contents)
}

/// Keeps nothing where there is no index, or where it cannot be written: the work is then done again.
pub fn put(workspace: &Workspace, kind: &str, digest: u64, contents: &[u8]) {
    let has_index = workspace.index().exists().unwrap_or(false);
    if let Some(seal) = has_index.then(|| seal(kind, digest, contents)).flatten() {
        let _ = entry(workspace, kind, digest).write(&[contents, seal.as_bytes()].concat());
    }
}

/// Deletes the entries of all other contents. What cannot go now goes at the next change.
pub fn keep_only(workspace: &Workspace, digests: impl Iterator<Item = u64>) {
    let folder = workspace.index().join(FOLDER);
    let names = folder.list().unwrap_or_default();
    let digests: HashSet<_> = if names.is_empty() { return } else { digests.collect() };
    for name in names {
        let digest = name.split_once('.').filter(|(digest, _)| digest.len() == 16);
        let digest = digest.and_then(|(digest, _)| u64::from_str_radix(digest, 16).ok());
        if name.starts_with(DRAFT_PREFIX) || digest.is_some_and(|digest| !digests.contains(&digest)) {
            let _ = folder.join(name).remove();
        }
    }
}

/// What `extract` gives, or gave before for the same contents.
pub(super) fn extraction(
    workspace: &Workspace,
    file_type: FileType,
    digest: u64,
    extract: impl FnOnce() -> Result<Extraction, Skip>,
) -> Result<Extraction, Skip> {
    let kind = format!("{file_type:?}").to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    if let Some(kept) = get(workspace, &kind, digest).and_then(|json| serde_json::from_slice(&json).ok()) {
        return Ok(kept);
    }
    let started = Instant::now();
    let extraction = extract()?;
    let texts: Vec<_> = extraction.parts.iter().flatten().map(String::as_str).collect();
    let is_slow = started.elapsed() >= SLOW_EXTRACTION
        || texts.iter().map(|text| text.len()).sum::<usize>() >= LONG_TEXT;
    if is_slow
        && private_key::withhold(&mut texts.join("\n\n")).is_empty()
        && let Ok(json) = serde_json::to_vec(&extraction)
    {
        put(workspace, &kind, digest, &json);
    }
    Ok(extraction)
}

fn entry(workspace: &Workspace, kind: &str, digest: u64) -> Confined {
    workspace.index().join(FOLDER).join(format!("{digest:016x}.{kind}"))
}

fn seal(kind: &str, digest: u64, contents: &[u8]) -> Option<blake3::Hash> {
    static PROGRAM: LazyLock<Option<u64>> = LazyLock::new(|| {
        let program = std::env::current_exe().ok()?;
        stamp(&program, &program.metadata().ok()?, env!("CARGO_PKG_VERSION"))
    });
    let name = format!("{:016x} {digest:016x}.{kind}\n", (*PROGRAM)?);
    Some(blake3::Hasher::new().update(name.as_bytes()).update(contents).finalize())
}
