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
mod panels;
mod path;
mod pictures;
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
pub use self::pictures::without_pixels;
pub use self::scan::{Scan, Span};
use self::words::Layer;
use super::{Parts, broken, marks};
use crate::remark::{Remark, plural, remark};
use crate::source::{Reason, Skip};

const SIGNATURE: &[u8] = b"%PDF-";
/// Viewers look this far for the signature, since mailers and scripts put their own lines before it.
const LONGEST_PREAMBLE: usize = 1024;
/// The share of a page that a figure covers. A logo or a signature is smaller.
const SMALLEST_FIGURE: f32 = 0.05;
/// On one page, without a warning.
const MOST_UNKNOWN_SIGNS: usize = 2;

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
    let bytes = &bytes[preamble(bytes)..];
    let document = open(bytes)?;
    let from_objects = || {
        let objects = lopdf::Document::load_mem(bytes).ok()?;
        Some((annotations::by_page(&objects), NamedGlyphs::of(&objects), pictures::bilevel(&objects)))
    };
    let (mut annotations, named, bilevel) = catch_unwind(from_objects).ok().flatten().unwrap_or_default();
    let usual_size = scan::usual_size(scans.values());
    let [mut scanned, mut layered, mut gapped, mut figured] = [const { Vec::new() }; 4];
    let page = |(place, id): (u32, _)| {
        let number = place as usize;
        // A page that cannot be parsed does not cost the others.
        let drawing = catch_unwind(AssertUnwindSafe(|| content::draw(&document, &named, id))).ok().flatten();
        let scan = scans.get(&number).filter(|scan| !scan.spans.is_empty());
        let mut drawing = drawing.or_else(|| scan.map(|_| Default::default()))?;
        let is_figure = |(name, share): &(Vec<u8>, f32)| {
            *share >= SMALLEST_FIGURE && bilevel.contains(&(id, name.clone()))
        };
        if drawing.is_scan() {
            scanned.push(number);
        } else if drawing.has_hidden_layer() {
            layered.push(number);
            drawing.glyphs.retain(|_| scan.is_none());
        } else if drawing.pictures.iter().any(is_figure) {
            figured.push(number);
        }
        gapped.extend((scan.is_none() && drawing.has_unnamed_words()).then_some(number));
        let Annotations { entries, notes } = annotations.remove(&place).unwrap_or_default();
        drawing.glyphs.extend(entries);
        let mut layers = words::layers(drawing);
        if let Some(scan) = scan {
            layers = scan.layers(usual_size, layers);
        }
        Some(Page::of(layers, notes))
    };
    let (parts, loose) = markdown(document.pages().into_iter().map(page).collect());
    let text_of = |number: &usize| parts.get(number - 1).and_then(Option::as_deref).unwrap_or_default();
    if scan::is_misrecognised(&Vec::from_iter(layered.iter().map(text_of))) {
        scanned.extend(layered);
        scanned.sort_unstable();
    }
    let is_gapped = |number: &usize| gapped.contains(number) || lacks_signs(text_of(number));
    let gapped: Vec<_> = (1..=parts.len()).filter(is_gapped).collect();
    let is_blank = scanned.is_empty() && parts.iter().flatten().all(|text| text.trim().is_empty());
    if parts.is_empty() || (is_blank && parts.contains(&None)) {
        return Err(broken("PDF", "none of its pages can be parsed"));
    }
    let unnamed = on_pages(&gapped, |count, s, first| {
        remark!(
            "some words or signs of {count} page{s}, from page {first}, whose fonts do not name them",
            count,
            s,
            first
        )
    });
    let unread = on_pages(&figured, |count, s, first| {
        remark!(
            "any text in the black-and-white figures of {count} page{s}, from page {first}",
            count,
            s,
            first
        )
    });
    Ok(Pages { parts, scanned, losses: [unnamed, loose, unread].into_iter().flatten().collect() })
}

/// Pictures of text, as the pages of one document.
pub fn of_scans(scans: &[Scan]) -> Pages {
    let usual_size = scan::usual_size(scans);
    let page = |scan: &Scan| Some(Page::of(scan.layers(usual_size, Vec::new()), Vec::new()));
    let (parts, loose) = markdown(scans.iter().map(page).collect());
    Pages { parts, scanned: Vec::new(), losses: loose.into_iter().collect() }
}

/// One unknown sign among words is an icon or a quotation mark, and shows where it stands.
fn lacks_signs(text: &str) -> bool {
    let after_signs = || text.split(char::REPLACEMENT_CHARACTER).skip(1);
    let is_bullet =
        |rest: &&str| rest.strip_prefix(' ').is_some_and(|item| item.starts_with(char::is_uppercase));
    after_signs().filter(|rest| !is_bullet(rest)).count() > MOST_UNKNOWN_SIGNS
        || after_signs().any(|rest| rest.trim_start_matches(' ').starts_with(|c: char| c.is_ascii_digit()))
}

/// A loss, out of the count of its pages, the plural's ending and the first page.
fn on_pages(numbers: &[usize], loss: fn(usize, &str, usize) -> Remark) -> Option<Remark> {
    numbers.first().map(|&first| loss(numbers.len(), plural(numbers.len()), first))
}

/// How many bytes come before the PDF itself.
fn preamble(bytes: &[u8]) -> usize {
    bytes.windows(SIGNATURE.len()).take(LONGEST_PREAMBLE).position(|window| window == SIGNATURE).unwrap_or(0)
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

/// With the loss of the tables that are left as plain lines.
fn markdown(mut pages: Vec<Option<Page>>) -> (Parts, Option<Remark>) {
    let main_lines = pages.iter_mut().map(|page| Some(&mut page.as_mut()?.planes.first_mut()?.lines));
    running::remove_repeats(main_lines.collect());
    let main_blocks = |page: &mut Option<Page>| {
        let plane = page.as_mut().and_then(|page| page.planes.first_mut());
        plane.map(|plane| std::mem::take(plane).blocks()).unwrap_or_default()
    };
    let mut bodies: Vec<_> = pages.iter_mut().map(main_blocks).collect();
    let is_loose = |block: &Block| matches!(block, Block::Paragraph(text) if text.is_loose_row);
    let loose: Vec<_> = (1..=bodies.len()).filter(|number| bodies[number - 1].iter().any(is_loose)).collect();
    flow::join(&mut bodies);
    let text = |(page, body): (Option<Page>, Vec<Block>)| {
        let Page { planes, notes } = page?;
        let blocks = body.into_iter().chain(planes.into_iter().flat_map(Plane::blocks)).map(Block::markdown);
        let all = blocks.chain(notes.iter().map(|note| marks::comment(note)));
        Some(all.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n"))
    };
    let mut parts: Parts = pages.into_iter().zip(bodies).map(text).collect();
    hyphens::join_broken_words(&mut parts);
    let loss = on_pages(&loose, |count, s, first| {
        remark!(
            "the columns of a table on {count} page{s}, from page {first}, whose rows kb keeps as plain lines",
            count,
            s,
            first
        )
    });
    (parts, loss)
}
