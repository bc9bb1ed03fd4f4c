//! PDF, page by page.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pdf_extract::{Document, PlainTextOutput};
use unicode_normalization::UnicodeNormalization;

use super::{Parts, broken};
use crate::source::{Reason, Skip};

pub fn pages(bytes: &[u8]) -> Result<Parts, Skip> {
    let mut document = Document::load_mem(bytes).map_err(|error| broken("PDF", error))?;
    // Many files are encrypted with an empty password, only to forbid printing.
    if document.is_encrypted() && document.decrypt("").is_err() {
        return Err(Reason::Encrypted.because("is encrypted; save a copy without its password"));
    }
    let mut pages: Vec<_> = document.get_pages().into_keys().map(|number| page(&document, number)).collect();
    if pages.contains(&None) {
        read_again(bytes, &mut pages);
    }
    if pages.iter().flatten().any(|text| !text.trim().is_empty()) {
        Ok(pages.into_iter().map(|text| text.as_deref().map(as_typed)).collect())
    } else if pages.is_empty() || pages.contains(&None) {
        Err(broken("PDF", "none of its pages can be parsed"))
    } else {
        Err(Reason::Scanned.because("has no text layer, as in a scan; run OCR on it first"))
    }
}

/// A page that cannot be parsed does not cost the others.
fn page(document: &Document, number: u32) -> Option<String> {
    let mut text = String::new();
    let extract = || pdf_extract::output_doc_page(document, &mut PlainTextOutput::new(&mut text), number);
    catch_unwind(AssertUnwindSafe(extract)).ok()?.ok()?;
    Some(text)
}

/// Many Chinese files name one of Adobe's character maps, which only this second parser has. It is
/// not the first because it drops the brackets of formulas, and takes some prose for tables.
fn read_again(bytes: &[u8], pages: &mut [Option<String>]) {
    let parse = || unpdf::parse_bytes_with_options(bytes, unpdf::ParseOptions::new().sequential());
    let Ok(Ok(document)) = catch_unwind(parse) else { return };
    for page in document.pages {
        if let Some(unread @ None) = pages.get_mut((page.number as usize).wrapping_sub(1)) {
            *unread = Some(page.plain_text()).filter(|text| !text.trim().is_empty());
        }
    }
}

fn as_typed(text: &str) -> String {
    text.chars().fold(String::new(), |mut plain, c| {
        match c {
            // Fonts map ligatures and common Chinese characters to look-alikes that nobody types.
            '\u{FB00}'..='\u{FB06}' | '\u{2E80}'..='\u{2FDF}' | '\u{F900}'..='\u{FAFF}' => {
                plain.extend(std::iter::once(c).nfkc())
            }
            c => plain.push(c),
        }
        plain
    })
}
