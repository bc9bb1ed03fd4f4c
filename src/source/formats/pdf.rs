//! PDF as Markdown, page by page. A page says only which glyphs and rules stand where, and the rest follows from that.

mod content;
mod fonts;
mod form;
mod geometry;
mod grid;
mod hyphens;
mod layout;
mod lines;
mod path;
mod ruled;
mod running;
mod words;

use std::panic::{AssertUnwindSafe, catch_unwind};

use unpdf::parser::backend::{PdfBackend, RawBackend};

use super::{Parts, broken};
use crate::source::{Reason, Skip};

const SIGNATURE: &[u8] = b"%PDF-";
/// Viewers look this far for the signature, since mailers and scripts put their own lines before it.
const LONGEST_PREAMBLE: usize = 1024;

pub fn pages(bytes: &[u8]) -> Result<Parts, Skip> {
    let start = bytes.windows(SIGNATURE.len()).take(LONGEST_PREAMBLE).position(|window| window == SIGNATURE);
    let bytes = &bytes[start.unwrap_or(0)..];
    let document = RawBackend::load_bytes(bytes).map_err(|error| match error {
        unpdf::Error::Encrypted | unpdf::Error::InvalidPassword => {
            Reason::Encrypted.because("is encrypted; save a copy without its password")
        }
        error => broken("PDF", error),
    })?;
    // The pages that are left would be cited under the wrong numbers.
    let integrity = document.integrity();
    if integrity.unresolved_page_nodes > 0 && integrity.declared_page_count > Some(integrity.found_page_count)
    {
        return Err(broken("PDF", "some of its pages are missing"));
    }
    let mut entries = catch_unwind(|| form::entries(bytes)).unwrap_or_default();
    let read = |(number, page)| {
        // A page that cannot be parsed does not cost the others.
        let mut drawing = catch_unwind(AssertUnwindSafe(|| content::draw(&document, page))).ok()??;
        drawing.glyphs.extend(entries.remove(&number).unwrap_or_default());
        Some(words::layers(drawing).into_iter().map(ruled::lines_and_tables).collect::<Vec<_>>())
    };
    let mut pages: Vec<_> = document.pages().into_iter().map(read).collect();
    running::remove_repeats(pages.iter_mut().map(|page| page.as_mut()?.first_mut()).collect());
    let markdown = |layers: Vec<_>| layers.into_iter().map(layout::markdown).collect::<String>();
    let mut pages: Parts = pages.into_iter().map(|page| page.map(markdown)).collect();
    hyphens::join_broken_words(&mut pages);
    if pages.iter().flatten().any(|text| !text.trim().is_empty()) {
        Ok(pages)
    } else if pages.is_empty() || pages.contains(&None) {
        Err(broken("PDF", "none of its pages can be parsed"))
    } else {
        Err(Reason::Scanned.because("has no text layer, as in a scan; run OCR on it first"))
    }
}
