//! Word documents, as Markdown.

use std::io::Cursor;

use office_oxide::{Document, DocumentFormat};

use super::broken;
use crate::source::{Reason, Skip};

/// The markup of a thousand pages unpacks to about 30 MB.
const LARGEST_UNPACKED: u64 = 256 << 20;
/// Word wraps an encrypted document in its older container, which starts with these bytes.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

pub fn markdown(bytes: &[u8]) -> Result<String, Skip> {
    if bytes.starts_with(COMPOUND_FILE) {
        return Err(Reason::Encrypted
            .because("is encrypted or in Word's old format; save it as DOCX without a password"));
    }
    let archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| broken("DOCX", error))?;
    if archive
        .decompressed_size()
        .is_some_and(|size| size > u128::from(LARGEST_UNPACKED + bytes.len() as u64))
    {
        return Err(
            Reason::TooLarge.because(format!("unpacks to over the limit of {} MB", LARGEST_UNPACKED >> 20))
        );
    }
    let document = Document::from_reader(Cursor::new(bytes.to_vec()), DocumentFormat::Docx);
    Ok(document.map_err(|error| broken("DOCX", error))?.to_markdown())
}
