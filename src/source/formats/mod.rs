//! The text of formats that need a parser.

mod canvas;
mod doc;
mod docx;
mod embedded;
mod epub;
mod equation;
mod html;
mod isolation;
mod mail;
mod marks;
mod notebook;
mod odf;
mod package;
mod pdf;
mod ppt;
mod pptx;
mod prose;
pub(super) mod raster;
mod rtf;
pub(super) mod scanned;
mod table;
mod transcript;
mod workbook;
mod xml;

pub(super) use html::declared_encoding;
pub use isolation::{Cutoff, EXTRACT_COMMAND, Limits, isolate_parsers_with, isolated, serve_isolated};
pub(super) use mail::{is_mbox, normalized as normalized_mail};
pub use pdf::{Scan as ScannedPage, Span};
pub use raster::Raster;
pub use transcript::time_of;

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::document::StoredNumber;
use super::scans::scanned_pages;
use super::{Enclosed, FileType, Label, Reason, Skip, document, unsupported};
use crate::remark::{Remark, remark};

/// Opens the container of Office's old formats, in which it also wraps an encrypted file.
pub(super) const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

/// For one file. A book of a thousand pages takes about a tenth of this time.
const LIMITS: Limits = Limits { time: Duration::from_secs(60), memory: 2 << 30 };

/// The text of each page, cell, sheet, slide or chapter, or else of the whole file. A part that cannot be
/// parsed has none.
pub(super) type Parts = Vec<Option<String>>;

/// What a parser makes of a file.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Extraction {
    pub parts: Parts,
    /// Those of each sheet of a workbook, by their offsets in it. The last parts may have no entry.
    pub numbers: Vec<Vec<StoredNumber>>,
    pub enclosed: Vec<Enclosed>,
    /// What else could not be read, as words that follow "without".
    #[serde(serialize_with = "crate::remark::with_templates")]
    pub losses: Vec<Remark>,
    /// The numbers of the pages that are pictures of their text.
    pub scanned: Vec<usize>,
}

impl From<pdf::Pages> for Extraction {
    fn from(pdf::Pages { parts, scanned, losses }: pdf::Pages) -> Self {
        Self { parts, scanned, losses, ..Self::default() }
    }
}

impl From<Parts> for Extraction {
    fn from(parts: Parts) -> Self {
        Self { parts, ..Self::default() }
    }
}

impl From<String> for Extraction {
    fn from(text: String) -> Self {
        vec![Some(text)].into()
    }
}

impl Extraction {
    /// The numbers of a PDF's pages that only OCR can read: scans, and those whose fonts cannot be decoded.
    pub fn pages_for_ocr(&self) -> Vec<usize> {
        let needs_ocr = |&number: &usize| self.parts[number - 1].is_none() || self.scanned.contains(&number);
        (1..=self.parts.len()).filter(needs_ocr).collect()
    }

    /// Adds a document that stays one of its own. What that one encloses in turn runs together.
    fn enclose(&mut self, label: Label, file_type: FileType, inner: Self) {
        let message = self.messages() + usize::from(matches!(label, Label::Message(_)));
        let parts = self.parts.len()..self.parts.len() + inner.parts.len();
        self.append(Self { enclosed: Vec::new(), ..inner });
        self.enclosed.push(Enclosed { label, file_type, parts, message });
    }

    fn append(&mut self, mut other: Self) {
        let (parts, messages) = (self.parts.len(), self.messages());
        for enclosed in &mut other.enclosed {
            enclosed.parts = parts + enclosed.parts.start..parts + enclosed.parts.end;
            enclosed.message += messages;
        }
        if !other.numbers.is_empty() {
            self.numbers.resize(parts, Vec::new());
            self.numbers.append(&mut other.numbers);
        }
        self.parts.append(&mut other.parts);
        self.enclosed.append(&mut other.enclosed);
        self.losses.append(&mut other.losses);
    }

    fn messages(&self) -> usize {
        self.enclosed.last().map_or(0, |last| last.message)
    }
}

pub(super) fn extract(file_type: FileType, bytes: &[u8]) -> Result<Extraction, Skip> {
    match file_type {
        _ if bytes.is_empty() => Err(Reason::Empty.because("holds no text")),
        FileType::Mailbox => mail::mailbox(bytes),
        FileType::Mail | FileType::Outlook => mail::message(bytes),
        _ => run(format_of(file_type), bytes),
    }
}

/// Parses in a child process, if there is a program to start.
fn run(format: &str, bytes: &[u8]) -> Result<Extraction, Skip> {
    in_child(format, bytes).unwrap_or_else(|| parse(format, bytes))
}

fn in_child<T: DeserializeOwned>(format: &str, bytes: &[u8]) -> Option<Result<T, Skip>> {
    Some(isolated(format, bytes, LIMITS)?.unwrap_or_else(|cutoff| {
        Err(match cutoff {
            Cutoff::Time => Reason::Broken
                .because(remark!("took over {seconds} s to read", seconds = LIMITS.time.as_secs())),
            Cutoff::Crash => Reason::Broken.because(remark!(
                "cannot be read as {format}: its parser crashed or needed over {limit} GB of memory",
                format,
                limit = LIMITS.memory >> 30
            )),
            Cutoff::Io(error) => error.into(),
        })
    }))
}

/// The child's side of [`run`].
pub fn serve_extraction(format: &str) -> anyhow::Result<()> {
    match format {
        raster::JOB => serve_isolated(LIMITS, raster::serve),
        scanned::JOB => serve_isolated(LIMITS, scanned::serve),
        _ => serve_isolated(LIMITS, |bytes| parse(format, bytes)),
    }
}

fn format_of(file_type: FileType) -> &'static str {
    match file_type {
        FileType::Pdf => "pdf",
        FileType::Docx => "docx",
        FileType::Xlsx => "xlsx",
        FileType::Pptx => "pptx",
        FileType::Epub => "epub",
        FileType::Notebook => "notebook",
        FileType::Doc => "doc",
        FileType::Odt => "odt",
        FileType::Rtf => "rtf",
        FileType::Ppt => "ppt",
        FileType::Odp => "odp",
        FileType::Transcript => "transcript",
        FileType::Canvas => "canvas",
        _ => "html",
    }
}

fn parse(format: &str, bytes: &[u8]) -> Result<Extraction, Skip> {
    let text = || String::from_utf8_lossy(bytes);
    let parse = || match format {
        "pdf" => pdf::read(bytes, &Default::default()).map(Extraction::from),
        "docx" => docx::markdown(bytes).map(Extraction::from),
        "xlsx" => workbook::sheets(bytes),
        "pptx" => pptx::slides(bytes).map(Extraction::from),
        "epub" => epub::chapters(bytes).map(Extraction::from),
        "notebook" => notebook::cells(&text()).map(Extraction::from),
        "doc" => doc::document(bytes),
        "odt" => odf::document(bytes).map(Extraction::from),
        "rtf" => rtf::document(bytes),
        "ppt" => ppt::slides(bytes),
        "odp" => odf::slides(bytes).map(Extraction::from),
        "transcript" => transcript::sentences_of(&text()),
        "canvas" => canvas::cards(&text()),
        mail::WHOLE | mail::BODY_ALONE => mail::parse(bytes, format == mail::WHOLE),
        _ => html::markdown(&text()).map(Extraction::from),
    };
    let mut file =
        std::panic::catch_unwind(parse).unwrap_or_else(|_| Err(broken(format, "its parser gave up")))?;
    file.losses.extend(embedded::in_package(bytes));
    let is_blank = || file.parts.iter().all(|part| part.as_ref().is_some_and(|text| text.trim().is_empty()));
    // A PDF's pages may yet be read by OCR.
    match file.losses.first().filter(|_| !matches!(format, "pdf" | scanned::JOB) && is_blank()) {
        Some(loss) => Err(Reason::Unsupported.because(remark!("has nothing but {loss}", loss))),
        None => Ok(file),
    }
}

/// Reads a file that was found inside another, in the process that reads that one.
fn parse_enclosed(file_type: FileType, name: &str, bytes: &[u8]) -> Result<Extraction, Skip> {
    let mut file = if file_type == FileType::Picture {
        return Err(match embedded::may_hold_text([bytes]) {
            true => {
                Reason::Scanned.because("is a picture that may hold text; save it as a file to have it read")
            }
            false => Reason::Empty.because("holds no text"),
        });
    } else if file_type.is_binary() {
        parse(format_of(file_type), bytes)?
    } else if document::is_binary(&bytes[..bytes.len().min(document::HEAD as usize)], encoding_rs::UTF_8) {
        return Err(unsupported::binary(name));
    } else {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let text = document::with_plain_line_ends(text.into_owned());
        document::check_text(&text, file_type)?;
        let is_malformed = is_malformed || text.contains(char::REPLACEMENT_CHARACTER);
        let mut file = match file_type.is_extracted() {
            true => parse(format_of(file_type), text.as_bytes())?,
            false => text.into(),
        };
        file.losses.extend(is_malformed.then(|| remark!("some characters that are not UTF-8")));
        file
    };
    // OCR reads only files on the disk.
    if !file.scanned.is_empty() && file.parts.iter().flatten().all(|text| text.trim().is_empty()) {
        return Err(Reason::Scanned.because("is a scan; save it as a file, and kb will read it"));
    }
    file.losses.extend(scanned_pages(&file.scanned, remark!("that kb does not read in an attachment")));
    let part = file_type.part_name().unwrap_or("part");
    for (text, number) in file.parts.iter_mut().zip(1_usize..).filter(|(text, _)| text.is_none()) {
        file.losses.push(remark!(
            "{part} {number}, which cannot be parsed",
            part = Remark::from(part),
            number
        ));
        *text = Some(String::new());
    }
    Ok(file)
}

fn broken(format: &str, cause: impl std::fmt::Display) -> Skip {
    Reason::Broken.because(remark!(
        "cannot be read as {format}: {cause}",
        format = Remark::from(format),
        cause = Remark::from(cause.to_string())
    ))
}
