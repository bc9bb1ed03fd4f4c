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
    if bytes.starts_with(COMPOUND_FILE) {
        return Err(Reason::Encrypted
            .because(format!("is encrypted or in an old format; save it as {format} without a password")));
    }
    let package = ZipArchive::new(Cursor::new(bytes)).map_err(|error| broken(format, error))?;
    if package.decompressed_size() > Some(u128::from(LARGEST_UNPACKED + bytes.len() as u64)) {
        return Err(
            Reason::TooLarge.because(format!("unpacks to over the limit of {} MB", LARGEST_UNPACKED >> 20))
        );
    }
    Ok(package)
}
