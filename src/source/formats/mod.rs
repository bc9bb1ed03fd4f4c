//! The text of formats that need a parser.

mod docx;
mod epub;
mod equation;
mod html;
mod isolation;
mod marks;
mod notebook;
mod package;
mod pdf;
mod pptx;
mod table;
mod workbook;
mod xml;

pub(super) use html::declared_encoding;
pub use isolation::{Cutoff, EXTRACT_COMMAND, Limits, isolate_parsers_with, isolated, serve_isolated};

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::document::StoredNumber;
use super::{FileType, Reason, Skip};

/// For one file. A book of a thousand pages takes about a tenth of this time.
const LIMITS: Limits = Limits { time: Duration::from_secs(60), memory: 2 << 30 };

/// The text of each page, cell, sheet, slide or chapter, or else of the whole file. A part that cannot be
/// parsed has none.
pub(super) type Parts = Vec<Option<String>>;

/// All that a parser makes of a file.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Extraction {
    pub parts: Parts,
    /// Those of each sheet of a workbook, by their offsets in it.
    pub numbers: Vec<Vec<StoredNumber>>,
}

impl From<Parts> for Extraction {
    fn from(parts: Parts) -> Self {
        Self { parts, ..Self::default() }
    }
}

pub(super) fn extract(file_type: FileType, bytes: &[u8]) -> Result<Extraction, Skip> {
    if bytes.is_empty() {
        return Err(Reason::Empty.because("holds no text"));
    }
    let format = match file_type {
        FileType::Pdf => "pdf",
        FileType::Docx => "docx",
        FileType::Xlsx => "xlsx",
        FileType::Pptx => "pptx",
        FileType::Epub => "epub",
        FileType::Notebook => "notebook",
        _ => "html",
    };
    in_child(format, bytes).unwrap_or_else(|| parse(format, bytes))
}

/// What the parser of a format makes of the bytes, if there is a program to run it in.
fn in_child<T: DeserializeOwned>(format: &str, bytes: &[u8]) -> Option<Result<T, Skip>> {
    Some(isolated(format, bytes, LIMITS)?.unwrap_or_else(|cutoff| {
        Err(match cutoff {
            Cutoff::Time => Reason::Broken.because(format!("took over {} s to read", LIMITS.time.as_secs())),
            Cutoff::Crash => broken(
                format,
                format!("its parser crashed or needed over {} GB of memory", LIMITS.memory >> 30),
            ),
            Cutoff::Io(error) => error.into(),
        })
    }))
}

/// The child's side of [`in_child`].
pub fn serve_extraction(format: &str) -> anyhow::Result<()> {
    serve_isolated(LIMITS, |bytes| parse(format, bytes))
}

fn parse(format: &str, bytes: &[u8]) -> Result<Extraction, Skip> {
    let parts = || match format {
        "pdf" => pdf::pages(bytes),
        "docx" => docx::markdown(bytes).map(|text| vec![Some(text)]),
        "pptx" => pptx::slides(bytes),
        "epub" => epub::chapters(bytes),
        "notebook" => notebook::cells(&String::from_utf8_lossy(bytes)),
        _ => html::markdown(&String::from_utf8_lossy(bytes)).map(|text| vec![Some(text)]),
    };
    let parse = || if format == "xlsx" { workbook::sheets(bytes) } else { parts().map(Extraction::from) };
    std::panic::catch_unwind(parse).unwrap_or_else(|_| Err(broken(format, "its parser gave up")))
}

fn broken(format: &str, cause: impl std::fmt::Display) -> Skip {
    Reason::Broken.because(format!("cannot be read as {format}: {cause}"))
}
