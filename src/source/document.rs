//! A file as text.

use std::fs::File;
use std::io::Read;
use std::ops::Range;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::{FileType, Reason, Skip, formats, private_key};
use crate::text::{count_newlines, digest};
use crate::workspace::Workspace;

const MB: u64 = 1 << 20;
/// About ten times the longest novels.
pub(super) const LARGEST_TEXT: u64 = 32 * MB;
/// PDF, DOCX, HTML and notebooks carry pictures beside their text.
pub(super) const LARGEST_CONTAINER: u64 = 256 * MB;
/// How much of a file is looked at to call it binary, as in git.
const HEAD: u64 = 8 << 10;
/// Code that people write averages under 50 characters a line.
const MINIFIED_LINE: usize = 1000;
/// Tools write comments and attributes above a key.
const KEY_PREAMBLE_LINES: usize = 20;

pub struct Document {
    pub file_type: FileType,
    /// With `\n` for every kind of line end.
    pub text: String,
    /// The offset at which each page or cell starts. Empty for other files.
    pub division_starts: Vec<usize>,
    /// Changes whenever the text may have.
    pub digest: u64,
    /// The encoding that the file was read in, if some of its bytes did not fit it.
    pub misfit_encoding: Option<&'static str>,
    /// The numbers of the pages that could not be parsed.
    pub unread_pages: Vec<usize>,
    /// Where private keys stood. The text is blank there, and so not the file's own.
    pub withheld: Vec<Range<usize>>,
}

/// The page of a PDF or the cell of a notebook, counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Division {
    pub page: Option<usize>,
    pub cell: Option<usize>,
}

impl Document {
    pub fn division_at(&self, offset: usize) -> Division {
        let number = self.division_starts.partition_point(|&start| start <= offset);
        Division {
            page: (self.file_type == FileType::Pdf).then_some(number),
            cell: (self.file_type == FileType::Notebook).then_some(number),
        }
    }
}

/// Reads the file at a path as kb shows it.
pub fn read_document(workspace: &Workspace, path: &str) -> Result<Document, Skip> {
    let (file_type, encoding) = (FileType::of(path), workspace.settings().encodings.of(path));
    let bytes = read_bytes(workspace, path)?;
    let digest = digest(&[encoding.name().as_bytes(), &bytes]);
    let mut document = Document {
        file_type,
        text: String::new(),
        division_starts: Vec::new(),
        digest,
        misfit_encoding: None,
        unread_pages: Vec::new(),
        withheld: Vec::new(),
    };
    let mut decoded = || {
        let is_unset_html = file_type == FileType::Html && encoding == encoding_rs::UTF_8;
        let declared = is_unset_html.then(|| formats::declared_encoding(&bytes)).flatten();
        let (text, used, is_malformed) = match declared.unwrap_or(encoding).decode(&bytes) {
            (_, used, true)
                if used == encoding_rs::UTF_8
                    && let Some(meant) = workspace.settings().encodings.likely_meant_for(path) =>
            {
                meant.decode(&bytes)
            }
            decoded => decoded,
        };
        document.misfit_encoding = is_malformed.then_some(used.name());
        with_plain_line_ends(text.into_owned())
    };
    match file_type {
        FileType::Pdf | FileType::Docx => document.add_parts(formats::extract(file_type, &bytes)?),
        FileType::Html | FileType::Notebook => {
            let parts = formats::extract(file_type, decoded().as_bytes())?;
            document.add_parts(parts);
        }
        _ => document.text = decoded(),
    }
    check_text(&document.text, file_type)?;
    document.withheld = private_key::withhold(&mut document.text);
    Ok(document)
}

/// What [`Document::digest`] would be now, without parsing the file.
pub fn content_digest(workspace: &Workspace, path: &str) -> Result<u64, Skip> {
    Ok(digest(&[workspace.settings().encodings.of(path).name().as_bytes(), &read_bytes(workspace, path)?]))
}

impl Document {
    fn add_parts(&mut self, parts: formats::Parts) {
        for (part, number) in parts.into_iter().zip(1..) {
            self.unread_pages.extend(part.is_none().then_some(number));
            if matches!(self.file_type, FileType::Pdf | FileType::Notebook) {
                self.division_starts.push(self.text.len());
            }
            self.text += with_plain_line_ends(part.unwrap_or_default()).replace('\0', "").trim();
            self.text += "\n\n";
        }
        self.text.pop();
    }
}

fn read_bytes(workspace: &Workspace, path: &str) -> Result<Vec<u8>, Skip> {
    let (file_type, absolute) = (FileType::of(path), workspace.absolute(path));
    let metadata = absolute.metadata()?;
    if !metadata.is_file() {
        // Opening a pipe would wait for its writer.
        return Err(Reason::Special.because("is not a regular file"));
    }
    let mut file = File::open(absolute)?;
    let mut bytes = Vec::new();
    (&mut file).take(HEAD).read_to_end(&mut bytes)?;
    if !matches!(file_type, FileType::Pdf | FileType::Docx)
        && is_binary(&bytes, workspace.settings().encodings.of(path))
    {
        return Err(Reason::Binary.because("is binary: it holds NUL bytes"));
    }
    let limit = if file_type.is_extracted() { LARGEST_CONTAINER } else { LARGEST_TEXT };
    if metadata.len() > limit {
        let size = metadata.len().div_ceil(MB);
        return Err(Reason::TooLarge.because(format!("is {size} MB, over the limit of {} MB", limit / MB)));
    }
    bytes.try_reserve_exact(metadata.len().saturating_sub(HEAD) as usize).map_err(std::io::Error::from)?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_binary(head: &[u8], encoding: &'static Encoding) -> bool {
    head.contains(&0) && encoding.decode(head).0.contains('\0')
}

/// Among line feeds, a lone carriage return is a progress bar's, and tools do not count it as a line.
fn with_plain_line_ends(text: String) -> String {
    match (text.contains('\r'), text.contains('\n')) {
        (false, _) => text,
        (true, true) => text.replace("\r\n", "\n").replace('\r', " "),
        (true, false) => text.replace('\r', "\n"),
    }
}

fn check_text(text: &str, file_type: FileType) -> Result<(), Skip> {
    let first_line =
        text.trim_start().lines().next().ok_or_else(|| Reason::Empty.because("holds no text"))?;
    let opens_key = |line: &str| line.starts_with("-----BEGIN") && line.contains("PRIVATE KEY");
    // In a file with much else that is worth finding, only the key is withheld.
    let is_key = opens_key(first_line)
        || (file_type == FileType::Text && text.lines().take(KEY_PREAMBLE_LINES).any(opens_key));
    let is_cloud_account = first_line.starts_with('{') && text.contains("\"-----BEGIN PRIVATE KEY-----\\n");
    if is_key || is_cloud_account {
        return Err(Reason::Secret.because("holds a private key"));
    }
    if text.len() as u64 > LARGEST_TEXT {
        return Err(Reason::TooLarge.because(format!("holds over {} MB of text", LARGEST_TEXT / MB)));
    }
    if file_type.is_code() && text.len() / (count_newlines(text.trim_end()) + 1) > MINIFIED_LINE {
        return Err(Reason::Minified
            .because(format!("is minified: its lines average over {MINIFIED_LINE} characters")));
    }
    Ok(())
}
