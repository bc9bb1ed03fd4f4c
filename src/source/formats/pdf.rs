//! PDF as Markdown, page by page. A page says only which glyphs and rules stand where, and the rest follows from that.
//!
//! Glyphs become `words`, and words `lines`. `columns` puts the lines in reading order, `layout` makes paragraphs and
//! tables of them, and `flow` joins those that the end of a column or page has cut.

mod annotations;
mod check_boxes;
mod columns;
mod content;
mod flow;
mod fonts;
mod geometry;
mod grid;
mod header;
mod hyphens;
mod layout;
mod lines;
mod path;
mod ruled;
mod running;
mod scan;
mod seams;
mod unruled;
mod words;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use unpdf::parser::backend::{PdfBackend, RawBackend};

use self::annotations::Annotations;
use self::fonts::NamedGlyphs;
use self::layout::{Block, Plane};
pub use self::scan::{Scan, Span};
use self::words::Layer;
use super::{Parts, broken, marks};
use crate::remark::{Remark, plural, remark};
use crate::source::{Reason, Skip};

const SIGNATURE: &[u8] = b"%PDF-";
/// Viewers look this far for the signature, since mailers and scripts put their own lines before it.
const LONGEST_PREAMBLE: usize = 1024;

pub struct Pages {
    pub parts: Parts,
    /// The numbers, from 1, of the pages that are pictures of their text.
    pub scanned: Vec<usize>,
    /// What the other pages lack, as words that follow "without".
    pub losses: Vec<Remark>,
}

struct Page {
    /// One for each direction of writing, with the main one first.
    planes: Vec<Plane>,
    /// What readers have noted on it.
    notes: Vec<String>,
}

/// `scans` has the text that was recognised on some pages, by their numbers.
pub fn read(bytes: &[u8], scans: &BTreeMap<usize, Scan>) -> Result<Pages, Skip> {
    let start = bytes.windows(SIGNATURE.len()).take(LONGEST_PREAMBLE).position(|window| window == SIGNATURE);
    let bytes = &bytes[start.unwrap_or(0)..];
    let document = open(bytes)?;
    let from_objects = || {
        let objects = lopdf::Document::load_mem(bytes).ok()?;
        Some((annotations::by_page(&objects), NamedGlyphs::of(&objects)))
    };
    let (mut annotations, named) = catch_unwind(from_objects).ok().flatten().unwrap_or_default();
    let (usual_size, mut scanned, mut gapped) = (scan::usual_size(scans.values()), Vec::new(), Vec::new());
    let page = |(number, id): (u32, _)| {
        // A page that cannot be parsed does not cost the others.
        let drawing = catch_unwind(AssertUnwindSafe(|| content::draw(&document, &named, id))).ok().flatten();
        let scan = scans.get(&(number as usize)).filter(|scan| !scan.spans.is_empty());
        scanned.extend(drawing.as_ref().filter(|drawing| drawing.is_scan()).map(|_| number as usize));
        let mut drawing = drawing.or_else(|| scan.map(|_| Default::default()))?;
        gapped.extend((scan.is_none() && drawing.has_unnamed_words()).then_some(number));
        let Annotations { entries, notes } = annotations.remove(&number).unwrap_or_default();
        drawing.glyphs.extend(entries);
        let mut layers = words::layers(drawing);
        if let Some(scan) = scan {
            layers = scan.layers(usual_size, layers);
        }
        Some(Page::of(layers, notes))
    };
    let parts = markdown(document.pages().into_iter().map(page).collect());
    let is_blank = scanned.is_empty() && parts.iter().flatten().all(|text| text.trim().is_empty());
    if parts.is_empty() || (is_blank && parts.contains(&None)) {
        return Err(broken("PDF", "none of its pages can be parsed"));
    }
    let loss = |first: &u32| {
        let count = gapped.len();
        remark!(
            "some words of {count} page{s}, from page {first}, whose fonts do not name their letters",
            count,
            s = plural(count),
            first
        )
    };
    Ok(Pages { parts, scanned, losses: gapped.first().map(loss).into_iter().collect() })
}

/// Pictures of text, as the pages of one document.
pub fn of_scans(scans: &[Scan]) -> Parts {
    let usual_size = scan::usual_size(scans);
    markdown(
        scans.iter().map(|scan| Some(Page::of(scan.layers(usual_size, Vec::new()), Vec::new()))).collect(),
    )
}

fn open(bytes: &[u8]) -> Result<RawBackend, Skip> {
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
    Ok(document)
}

impl Page {
    fn of(layers: Vec<Layer>, notes: Vec<String>) -> Self {
        Self { planes: layers.into_iter().map(Plane::of).collect(), notes }
    }
}

fn markdown(mut pages: Vec<Option<Page>>) -> Parts {
    let main_lines = pages.iter_mut().map(|page| Some(&mut page.as_mut()?.planes.first_mut()?.lines));
    running::remove_repeats(main_lines.collect());
    let main_blocks = |page: &mut Option<Page>| {
        let plane = page.as_mut().and_then(|page| page.planes.first_mut());
        plane.map(|plane| std::mem::take(plane).blocks()).unwrap_or_default()
    };
    let mut bodies: Vec<_> = pages.iter_mut().map(main_blocks).collect();
    flow::join(&mut bodies);
    let text = |(page, body): (Option<Page>, Vec<Block>)| {
        let Page { planes, notes } = page?;
        let blocks = body.into_iter().chain(planes.into_iter().flat_map(Plane::blocks)).map(Block::markdown);
        let all = blocks.chain(notes.iter().map(|note| marks::comment(note)));
        Some(all.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n"))
    };
    let mut parts: Parts = pages.into_iter().zip(bodies).map(text).collect();
    hyphens::join_broken_words(&mut parts);
    parts
}
