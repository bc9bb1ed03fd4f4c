//! The ZIP archive around an Office file or a book.

use std::io::Cursor;

use zip::ZipArchive;

use super::broken;
use crate::source::{Reason, Skip};

/// A sheet of a million cells unpacks to about 40 MB.
const LARGEST_UNPACKED: u64 = 256 << 20;
/// Office wraps an encrypted file in its older container, which starts with these bytes.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

pub type Package<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Refuses what is encrypted or too large, before any of it is unpacked.
pub fn open<'a>(format: &str, bytes: &'a [u8]) -> Result<Package<'a>, Skip> {
    let locked =
        |what: &str| Reason::Encrypted.because(format!("is {what}; save it as {format} without a password"));
    if bytes.starts_with(COMPOUND_FILE) {
        return Err(locked("encrypted or in an old format"));
    }
    let package = ZipArchive::new(Cursor::new(bytes)).map_err(|error| broken(format, error))?;
    // The archive gives no total of its own if it was written as a stream, though its directory has the sizes.
    let mut unpacked = 0_u64;
    for index in 0..package.len() {
        let entry = package.by_index_data(index).map_err(|error| broken(format, error))?;
        if entry.encrypted() {
            return Err(locked("encrypted"));
        }
        unpacked = unpacked.saturating_add(entry.size());
    }
    if unpacked > LARGEST_UNPACKED + bytes.len() as u64 {
        return Err(
            Reason::TooLarge.because(format!("unpacks to over the limit of {} MB", LARGEST_UNPACKED >> 20))
        );
    }
    Ok(package)
}
