//! All that differs between Unix and Windows. Each side has the same files and the same names in them, and the Unix
//! side says what those promise. No other module asks which system it is on.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::borrow::Cow;
use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

pub use system::files::*;
pub use system::paths::*;
pub use system::processes::*;
pub use system::sockets::*;
pub use system::terminal::*;

pub trait PathExt {
    /// Absolute, with links resolved. Unlike [`Path::canonicalize`], it is in the form that people and other programs
    /// use: on Windows, that has no `\\?\`.
    fn canonical(&self) -> io::Result<PathBuf>;

    /// The canonical path of what a stranger's file or a model names from this folder. It is never on another share.
    fn find(&self, named: impl AsRef<Path>) -> io::Result<PathBuf>;

    /// As kb shows and stores a path on every system.
    fn with_slashes(&self) -> Cow<'_, str>;
}

impl PathExt for Path {
    fn canonical(&self) -> io::Result<PathBuf> {
        self.canonicalize().and_then(in_plain_form)
    }

    fn find(&self, named: impl AsRef<Path>) -> io::Result<PathBuf> {
        let path = self.join(named);
        if is_on_another_share(&path, self) { Err(io::ErrorKind::NotFound.into()) } else { path.canonical() }
    }

    fn with_slashes(&self) -> Cow<'_, str> {
        match self.to_string_lossy() {
            text if MAIN_SEPARATOR == '/' => text,
            text => text.replace(MAIN_SEPARATOR, "/").into(),
        }
    }
}

/// A path or a glob as the user typed it, with `/` between its names.
pub fn with_slashes(typed: &str) -> Cow<'_, str> {
    Path::new(typed).with_slashes()
}
