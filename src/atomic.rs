//! Replacing a file so that a reader or a crash sees the old contents or the new, never a mixture.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let written = draft_beside(path, contents, None).and_then(|draft| replace(draft, path));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Puts a draft in the place of a file, which another process may be reading.
pub fn replace(draft: tempfile::NamedTempFile, path: &Path) -> std::io::Result<()> {
    let mut draft = draft.into_temp_path();
    crate::platform::when_free(|| std::fs::rename(&draft, path))?;
    draft.disable_cleanup(true);
    Ok(())
}

/// A finished copy that only needs renaming. It has its permissions before it has any contents.
pub fn draft_beside(
    path: &Path,
    contents: &[u8],
    permissions: Option<std::fs::Permissions>,
) -> std::io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    // Created as any other file is, so that the umask decides who may read it.
    let mut draft = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}
