//! How paths are spelled.

use std::io;
use std::path::{Path, PathBuf};

/// Whether `Notes` and `notes` are one name, so that a pattern for either must match both.
pub const IGNORES_CASE: bool = false;

/// A canonical path as people write it.
pub fn in_plain_form(canonical: PathBuf) -> io::Result<PathBuf> {
    Ok(canonical)
}

/// The path with capitals where the disk has them. Links stay in it.
pub fn with_case_as_on_disk(path: PathBuf) -> PathBuf {
    path
}

/// Refuses names that the system would take for something other than a file of that very name.
pub fn check_names(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Whether merely looking at `path` would connect to a server that it names, and that `known` does not.
pub fn is_on_another_share(_path: &Path, _known: &Path) -> bool {
    false
}

/// The other way to write an absolute path, which the shell and Claude Code's rules use: `/c/notes` for `C:\notes`.
pub fn posix_spelling(_: &Path) -> Option<String> {
    None
}
