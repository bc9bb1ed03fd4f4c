//! PDF as Markdown, page by page. The parser says what text stands where, and the rest follows from that.

mod form;
mod hyphens;
mod layout;
mod lines;
mod running;

use std::panic::{AssertUnwindSafe, catch_unwind};

use unpdf::parser::backend::{PdfBackend, RawBackend};
use unpdf::parser::{LayoutAnalyzer, TextSpan};

use super::{Parts, broken};
use crate::source::{Reason, Skip};

pub fn pages(bytes: &[u8]) -> Result<Parts, Skip> {
    let document = RawBackend::load_bytes(bytes).map_err(|error| match error {
        unpdf::Error::Encrypted | unpdf::Error::InvalidPassword => {
            Reason::Encrypted.because("is encrypted; save a copy without its password")
        }
        error => broken("PDF", error),
    })?;
    let mut entries =
        if document.acroform_fields().is_empty() { Default::default() } else { form::entries(bytes) };
    let read = |number| {
        let mut spans = spans(&document, number)?;
        spans.extend(entries.remove(&number).unwrap_or_default());
        Some(lines::by_direction(spans))
    };
    let mut pages: Vec<_> = document.pages().into_keys().map(read).collect();
    running::remove_repeats(pages.iter_mut().map(|page| page.as_mut()?.first_mut()).collect());
    let markdown = |directions: Vec<_>| directions.into_iter().map(layout::markdown).collect::<String>();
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

/// A page that cannot be parsed does not cost the others.
fn spans(document: &RawBackend, number: u32) -> Option<Vec<TextSpan>> {
    let analyzer = LayoutAnalyzer::new(document).with_ocr_suppression(false);
    let spans = catch_unwind(AssertUnwindSafe(|| analyzer.extract_page_spans(number))).ok()?.ok()?;
    let lost = analyzer.suppressed_text_runs() + analyzer.undecodable_content_streams();
    // A few symbols in an unknown font are no reason to give up the rest.
    (lost == 0 || lost < spans.len()).then_some(spans)
}
