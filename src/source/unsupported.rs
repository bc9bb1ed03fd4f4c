//! What to call a file that kb does not read, and how its owner can make it readable.

use super::file_type::extension;
use super::{FileType, Reason, Skip};

/// RTF is ASCII, but more of it is control words than text.
pub const RTF_SIGNATURE: &[u8] = b"{\\rtf";

pub fn rtf() -> Skip {
    Reason::Unsupported.because("is an RTF file; save it as DOCX")
}

/// For a file whose bytes are not text. The name alone would not do, since `notes.doc` may be plain.
pub fn binary(path: &str) -> Skip {
    let document = |name, format| Reason::Unsupported.because(format!("is {name}; save it as {format}"));
    Reason::Binary.because(match &*extension(path) {
        "doc" | "dot" => return document("an old Word file", "DOCX"),
        "xls" | "xlt" => return document("an old Excel file", "XLSX"),
        "xlsb" => return document("a binary Excel workbook", "XLSX"),
        "ppt" | "pps" => return document("an old PowerPoint file", "PPTX"),
        "docm" | "dotx" => return document("a Word template or a document with macros", "DOCX"),
        "odt" => return document("an OpenDocument text", "DOCX"),
        "ods" => return document("an OpenDocument spreadsheet", "XLSX"),
        "odp" => return document("an OpenDocument presentation", "PPTX"),
        "pages" => return document("a Pages document", "DOCX"),
        "numbers" => return document("a Numbers spreadsheet", "XLSX"),
        "wps" => return document("a WPS or Works document", "DOCX"),
        "one" => return document("a OneNote section", "DOCX"),
        "msg" => return document("an Outlook message", "HTML"),
        "mobi" | "azw" | "azw3" => return document("a Kindle book", "EPUB"),
        "djvu" | "xps" => return document("a DjVu or XPS document", "PDF"),
        "parquet" => return document("a Parquet table", "CSV"),
        "png" | "jpg" | "jpeg" | "gif" | "webp" | "heic" | "avif" | "tif" | "tiff" | "bmp" | "ico" => {
            "is a picture, and kb reads no text in pictures"
        }
        "mp3" | "m4a" | "wav" | "flac" | "ogg" | "mp4" | "mov" | "mkv" | "webm" | "avi" => "is a recording",
        "zip" | "tar" | "gz" | "tgz" | "bz2" | "xz" | "zst" | "7z" | "rar" => "is an archive; unpack it",
        "sqlite" | "sqlite3" | "db" => "is a database",
        "ttf" | "otf" | "woff" | "woff2" => "is a font",
        _ if !matches!(FileType::of(path), FileType::Text | FileType::Code(_)) => {
            "should be text, and holds NUL bytes; it may be encrypted or damaged"
        }
        _ => "is binary: it holds NUL bytes",
    })
}
