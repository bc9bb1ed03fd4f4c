//! What the stores' errors mean to a user.

use anyhow::{Error, anyhow};

/// The system's refusals, which rebuilding would not cure. Both libraries pass them on only as text.
const REFUSALS: [&str; 7] = [
    "Permission denied",
    "Too many open files",
    "Cannot allocate memory",
    "No space left on device",
    "Disk quota exceeded",
    "File too large",
    "Read-only file system",
];

/// The index cannot be read. It is derived from the files, so the remedy is to make it again.
#[derive(Debug)]
pub struct Damaged(pub String);

impl std::fmt::Display for Damaged {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the index is damaged ({}); run `kb index --rebuild`", self.0)
    }
}

impl std::error::Error for Damaged {}

/// Blames the index for a failure to read it, unless the system refused.
pub(super) fn damaged(error: Error) -> Error {
    match refusal(&error) {
        Some(refusal) => refusal.context("cannot read the index"),
        None if error.is::<Damaged>() => error,
        None => {
            let cause = error.root_cause().to_string();
            Damaged(cause.lines().next().unwrap_or_default().chars().take(120).collect()).into()
        }
    }
}

/// A refusal without the libraries' wrapping, or else the error as it is.
pub(super) fn plainly(error: Error) -> Error {
    refusal(&error).unwrap_or(error)
}

fn refusal(error: &Error) -> Option<Error> {
    let cause = format!("{error:#}");
    REFUSALS
        .into_iter()
        .find(|refusal| cause.contains(refusal))
        .map(|refusal| anyhow!(refusal.to_lowercase()))
}
