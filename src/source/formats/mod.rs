//! The text of formats that need a parser.

mod docx;
mod html;
mod isolation;
mod marks;
mod notebook;
mod pdf;
mod table;

pub(super) use html::declared_encoding;
pub use isolation::{EXTRACT_COMMAND, isolate_parsers_with, serve_extraction};

use super::{FileType, Reason, Skip};

/// The text of each page or cell, or of the whole file where it has neither. A page that cannot be
/// parsed has none.
pub(super) type Parts = Vec<Option<String>>;

pub(super) fn extract(file_type: FileType, bytes: &[u8]) -> Result<Parts, Skip> {
    if bytes.is_empty() {
        return Err(Reason::Empty.because("holds no text"));
    }
    let format = match file_type {
        FileType::Pdf => "pdf",
        FileType::Docx => "docx",
        FileType::Notebook => "notebook",
        _ => "html",
    };
    isolation::run(format, bytes)
}

fn parse(format: &str, bytes: &[u8]) -> Result<Parts, Skip> {
    let parse = || match format {
        "pdf" => pdf::pages(bytes),
        "docx" => docx::markdown(bytes).map(|text| vec![Some(text)]),
        "notebook" => notebook::cells(&String::from_utf8_lossy(bytes)),
        _ => html::markdown(&String::from_utf8_lossy(bytes)).map(|text| vec![Some(text)]),
    };
    std::panic::catch_unwind(parse).unwrap_or_else(|_| Err(broken(format, "its parser gave up")))
}

fn broken(format: &str, cause: impl std::fmt::Display) -> Skip {
    Reason::Broken.because(format!("cannot be read as {format}: {cause}"))
}
