//! What to call a file that kb does not read, and how its owner can make it readable.

use super::file_type::extension;
use super::{FileType, Reason, Skip};
use crate::remark::{Remark, remark};

/// For a file whose bytes are not text. The name alone would not do, since `graph.dot` may be plain.
pub fn binary(path: &str) -> Skip {
    let document = |name: Remark, format: &str| {
        Reason::Unsupported.because(remark!("is {name}; save it as {format}", name, format))
    };
    Reason::Binary.because(match &*extension(path) {
        "xlsb" => return document(remark!("a binary Excel workbook"), "XLSX"),
        "dot" => return document(remark!("an old Word template"), "DOCX"),
        "pst" | "ost" => {
            return Reason::Unsupported
                .because("is an Outlook data file; save it as mbox, or its messages as MSG");
        }
        "pages" => return document(remark!("a Pages document"), "DOCX"),
        "numbers" => return document(remark!("a Numbers spreadsheet"), "XLSX"),
        "wps" => return document(remark!("a WPS or Works document"), "DOCX"),
        "one" => return document(remark!("a OneNote section"), "DOCX"),
        "mobi" | "azw" | "azw3" => return document(remark!("a Kindle book"), "EPUB"),
        "djvu" | "xps" => return document(remark!("a DjVu or XPS document"), "PDF"),
        "parquet" => return document(remark!("a Parquet table"), "CSV"),
        "png" | "jpg" | "jpeg" | "gif" | "webp" | "heic" | "avif" | "tif" | "tiff" | "bmp" | "ico" => {
            remark!("is a picture that kb cannot read")
        }
        "mp3" | "m4a" | "wav" | "flac" | "ogg" | "mp4" | "mov" | "mkv" | "webm" | "avi" => {
            remark!("is a recording")
        }
        "zip" | "tar" | "gz" | "tgz" | "bz2" | "xz" | "zst" | "7z" | "rar" => {
            remark!("is an archive; unpack it")
        }
        "sqlite" | "sqlite3" | "db" => remark!("is a database"),
        "ttf" | "otf" | "woff" | "woff2" => remark!("is a font"),
        _ if !matches!(FileType::of(path), FileType::Text | FileType::Code(_)) => {
            remark!("should be text, and holds NUL bytes; it may be encrypted or damaged")
        }
        _ => remark!("is binary: it holds NUL bytes"),
    })
}
