//! PowerPoint decks of before 2007, read into the shapes of a PPTX slide.
//!
//! office_oxide checks the file and finds its pictures. It keeps to itself where a shape stands and how a list is
//! numbered, so kb reads a slide's records itself. They are those of Microsoft's MS-PPT and MS-ODRAW.

mod record;
mod shapes;
mod text;

use std::collections::HashMap;
use std::io::Cursor;

use office_oxide::cfb::CfbReader;
use office_oxide::ppt::{PptDocument, PptError};
use office_oxide::pptx::{Slide, TextBody};

use self::record::{Record, records};
use self::shapes::ShapeParser;
use self::text::{TEXT_HEADER, Text};
use super::pptx::SlideParser;
use super::{Extraction, Parts, broken, embedded, marks};
use crate::remark::remark;
use crate::source::{Reason, Skip};

const SLIDE: u16 = 0x03EE;
const SLIDE_ATOM: u16 = 0x03EF;
const SLIDE_PERSIST: u16 = 0x03F3;
const SLIDE_SHOW_INFO: u16 = 0x03F9;
const DOCUMENT_INFO: u16 = 0x07D0;
const OUTLINE_EXTENSIONS: u16 = 0x0FAE;
const STRING: u16 = 0x0FBA;
const SLIDE_LIST: u16 = 0x0FF0;
const USER_EDIT: u16 = 0x0FF5;
const PERSIST_DIRECTORY: u16 = 0x1772;
const COMMENT: u16 = 0x2EE0;
/// The instances of [`SLIDE_LIST`].
const SLIDES: u16 = 0;
const NOTES: u16 = 2;

pub fn slides(bytes: &[u8]) -> Result<Extraction, Skip> {
    let checked = PptDocument::from_reader(Cursor::new(bytes)).map_err(|error| match error {
        PptError::Encrypted => Reason::Encrypted.because("is encrypted; save it without a password"),
        error => broken("PPT", error),
    })?;
    let mut file = CfbReader::new(Cursor::new(bytes)).map_err(|error| broken("PPT", error))?;
    let stream = (file.open_stream_by_path("PP97_DUALSTORAGE/PowerPoint Document"))
        .or_else(|_| file.open_stream("PowerPoint Document"))
        .map_err(|error| broken("PPT", error))?;
    let (parts, is_whole) = match Deck::open(&stream) {
        Some(deck) => (deck.slides(), checked.text_complete()),
        None => (loose_slides(&stream), false),
    };
    let is_whole = is_whole && parts.len() >= checked.slides.len();
    if parts.is_empty() && !is_whole {
        return Err(broken("PPT", "it holds no presentation"));
    }

    let shown: Vec<_> = checked.slides.iter().flat_map(|slide| &slide.image_refs).collect();
    let pictures = checked.images().iter().filter(|picture| shown.contains(&&picture.index));
    let losses = [
        (!is_whole).then(|| remark!("some of its text, which is damaged")),
        embedded::pictures(pictures.map(|picture| &picture.data)),
        embedded::objects(checked.slides.iter().map(|slide| slide.ole_object_refs.len()).sum()),
    ];
    Ok(Extraction { losses: losses.into_iter().flatten().collect(), ..parts.into() })
}

/// The slides of a file that is cut short, and so has lost the directory at its end.
fn loose_slides(stream: &[u8]) -> Parts {
    records(stream).filter(|record| record.kind == SLIDE).map(|slide| markdown(slide, &[], None)).collect()
}

/// Each save may add to the stream, and its directory says which copy of a slide now counts.
struct Deck<'a> {
    document: Record<'a>,
    by_persist_id: HashMap<u32, Record<'a>>,
}

/// A slide or a page of notes, with the texts of its placeholders that the document keeps for its outline.
struct Page<'a> {
    id: u32,
    record: Option<Record<'a>>,
    outline: Vec<Text<'a>>,
}

impl<'a> Deck<'a> {
    fn open(stream: &'a [u8]) -> Option<Self> {
        let (mut by_persist_id, mut document_id) = (HashMap::new(), None);
        for record in records(stream) {
            match record.kind {
                USER_EDIT => document_id = record.long_at(16),
                PERSIST_DIRECTORY => {
                    let mut fields = record.fields();
                    while let Some(entry) = fields.long() {
                        for id in (entry & 0xF_FFFF..).take((entry >> 20) as usize) {
                            let place = stream.get(fields.long()? as usize..).unwrap_or_default();
                            by_persist_id.extend(records(place).next().map(|record| (id, record)));
                        }
                    }
                }
                _ => {}
            }
        }
        Some(Self { document: *by_persist_id.get(&document_id?)?, by_persist_id })
    }

    fn slides(&self) -> Parts {
        let notes = self.pages(NOTES);
        let slide = |page: &Page| {
            let slide = page.record.filter(|record| record.kind == SLIDE)?;
            let notes_id = slide.child(SLIDE_ATOM).and_then(|atom| atom.long_at(16));
            let notes = notes.iter().find(|page| Some(page.id) == notes_id);
            markdown(slide, &page.outline, notes.and_then(|page| shapes::notes(page.record?, &page.outline)))
        };
        self.pages(SLIDES).iter().map(slide).collect()
    }

    fn pages(&self, instance: u16) -> Vec<Page<'a>> {
        let lists = self.document.all(&[SLIDE_LIST]).into_iter().filter(|list| list.instance == instance);
        let entries: Vec<_> = lists.flat_map(Record::children).collect();
        let extensions = self.outline_extensions();
        let page = |entries: &[Record<'a>]| {
            let (persist, texts) = entries.split_first().filter(|(first, _)| first.kind == SLIDE_PERSIST)?;
            let id = persist.long_at(12)?;
            let texts = texts.chunk_by(|_, next| next.kind != TEXT_HEADER).zip(0..=u16::MAX);
            let text = |(records, index): (&[Record<'a>], u16)| Text {
                records: records.to_vec(),
                extension: extensions.get(&(id, index)).copied(),
            };
            let record = self.by_persist_id.get(&persist.long_at(0)?).copied();
            Some(Page { id, record, outline: texts.map(text).collect() })
        };
        entries.chunk_by(|_, next| next.kind != SLIDE_PERSIST).filter_map(page).collect()
    }

    /// By the id of a slide, and the index of a text in its outline.
    fn outline_extensions(&self) -> HashMap<(u32, u16), Record<'a>> {
        let info = self.document.child(DOCUMENT_INFO);
        let lists = info.into_iter().flat_map(|info| info.extensions(OUTLINE_EXTENSIONS));
        let entries: Vec<_> = lists.flat_map(Record::children).collect();
        let pairs = entries.as_chunks::<2>().0.iter();
        pairs.filter_map(|&[header, styles]| Some(((header.long_at(0)?, header.instance), styles))).collect()
    }
}

fn markdown(record: Record, outline: &[Text], notes: Option<TextBody>) -> Option<String> {
    let mut parser = ShapeParser::new(outline);
    let slide = Slide {
        shapes: parser.page(record),
        notes: notes.map(Into::into),
        hidden: record
            .child(SLIDE_SHOW_INFO)
            .and_then(|info| info.long_at(10))
            .is_some_and(|flags| flags & 4 != 0),
        ..Slide::default()
    };
    let comments = record.extensions(COMMENT).into_iter().map(|comment| {
        // Its author, then its text, then the author's initials.
        let strings = comment.all(&[STRING]).into_iter().filter(|string| string.instance < 2);
        let text = Vec::from_iter(strings.map(|string| String::from_utf16_lossy(&string.words()))).join(": ");
        format!("\n\n{}", marks::comment(&text))
    });
    Some(SlideParser::hiding(parser.hidden).markdown(&slide)? + &String::from_iter(comments))
}
