//! What the stores' errors mean: that the index is damaged, or that the system failed to read a sound one.

use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use regex::Regex;

use crate::confined::Escape;

/// A reader takes no lock, so a writer may prune a file between its being named and being opened.
/// That never happens this often in a row.
const READ_ATTEMPTS: u32 = 5;
/// What the system says when a name, a length or an offset that came from the index makes no sense.
const SIGNS_OF_DAMAGE: [ErrorKind; 4] =
    [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::IsADirectory, ErrorKind::InvalidInput];
const LONGEST_CAUSE: usize = 120;

static GUARDED_CALLS: AtomicUsize = AtomicUsize::new(0);

/// A part of the index cannot be read. It is derived from the files, so the remedy is to make it again.
#[derive(Debug)]
pub struct Damaged(pub String);

impl std::fmt::Display for Damaged {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the index is damaged ({}); `kb index` mends it", self.0)
    }
}

impl std::error::Error for Damaged {}

/// Reads from a store, and tries again before it believes a failure.
pub(super) fn patiently<T>(read: impl Fn() -> Result<T>) -> Result<T> {
    let mut outcome = guarded(&read);
    for failures in 1..READ_ATTEMPTS {
        if outcome.is_err() {
            std::thread::sleep(Duration::from_millis(10) * failures);
            outcome = guarded(&read);
        }
    }
    outcome.map_err(|error| match diagnosed(error) {
        error if error.is::<Damaged>() => error,
        error => error.context("cannot read the index"),
    })
}

/// Both libraries trust their own files, and panic on some that are corrupt.
pub(super) fn guarded<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    GUARDED_CALLS.fetch_add(1, Ordering::SeqCst);
    let outcome = catch_unwind(AssertUnwindSafe(call));
    GUARDED_CALLS.fetch_sub(1, Ordering::SeqCst);
    outcome.unwrap_or_else(|_| Err(anyhow!("a file is corrupt")))
}

/// Whether a panic at this moment is likely to be a store's, which will be reported as damage.
pub fn expects_panics() -> bool {
    GUARDED_CALLS.load(Ordering::SeqCst) > 0
}

/// Blames the index for a failure, unless the system failed.
pub(super) fn diagnosed(error: Error) -> Error {
    if error.is::<Damaged>() || error.is::<Escape>() {
        return error;
    }
    match system_error(&error).filter(|cause| !SIGNS_OF_DAMAGE.contains(&cause.kind())) {
        Some(_) => plainly(error),
        None => Damaged(plainly(error).to_string()).into(),
    }
}

/// For an index that is somebody else's, and that `kb index` does not mend.
pub fn without_advice(error: Error) -> Error {
    error.downcast().map_or_else(|error| error, |Damaged(cause)| anyhow!(cause))
}

/// The cause alone, without the libraries' wrapping and their places in their own source.
pub(super) fn plainly(error: Error) -> Error {
    static NOISE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r",? ?(?:location: )?\S+\.rs:\d+(?::\d+)?| \(os error \d+\)").unwrap());
    if error.is::<Escape>() {
        return error;
    }
    let cause = match system_error(&error) {
        Some(cause) => cause.to_string().to_lowercase(),
        None => error.root_cause().to_string(),
    };
    let cause = NOISE.replace_all(cause.lines().next().unwrap_or_default(), "");
    anyhow!(cause.chars().take(LONGEST_CAUSE).collect::<String>())
}

/// Both libraries pass on the system's errors only as text, in either of Rust's two forms.
fn system_error(error: &Error) -> Option<io::Error> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:os error|Os \{ code:) (\d+)").unwrap());
    CODE.captures(&format!("{error:#}"))?[1].parse().ok().map(io::Error::from_raw_os_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_indexs_own_faults_are_damage_and_no_message_names_a_source_file() {
        for (error, expected) in [
            ("LanceError(IO): Input/output error (os error 5), /build/io.rs:7:1", "input/output error"),
            ("IoError: Os { code: 24, kind: Uncategorized }", "too many open files"),
            ("bad magic, /build/reader.rs:70:9", "the index is damaged (bad magic); `kb index` mends it"),
            ("(os error 2)", "the index is damaged (no such file or directory); `kb index` mends it"),
        ] {
            assert_eq!(format!("{:#}", diagnosed(anyhow!(error))), expected);
        }
    }
}
