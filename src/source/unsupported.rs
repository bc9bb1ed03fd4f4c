//! What to call a file that kb does not read, and how its owner can make it readable.

use super::file_type::extension;
use super::{FileType, Reason, Skip};

/// For a file whose bytes are not text. The name alone would not do, since `graph.dot` may be plain.
pub fn binary(path: &str) -> Skip {
    let document = |name, format| Reason::Unsupported.because(format!("is {name}; save it as {format}"));
    Reason::Binary.because(match &*extension(path) {
        "xlsb" => return document("a binary Excel workbook", "XLSX"),
        "dot" => return document("an old Word template", "DOCX"),
        "pst" | "ost" => return document("an Outlook data file", "mbox, or its messages as MSG"),
        "pages" => return document("a Pages document", "DOCX"),
        "numbers" => return document("a Numbers spreadsheet", "XLSX"),
        "wps" => return document("a WPS or Works document", "DOCX"),
        "one" => return document("a OneNote section", "DOCX"),
        "mobi" | "azw" | "azw3" => return document("a Kindle book", "EPUB"),
        "djvu" | "xps" => return document("a DjVu or XPS document", "PDF"),
        "parquet" => return document("a Parquet table", "CSV"),
        "png" | "jpg" | "jpeg" | "gif" | "webp" | "heic" | "avif" | "tif" | "tiff" | "bmp" | "ico" => {
            "is a picture that kb cannot read"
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
