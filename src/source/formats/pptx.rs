//! PowerPoint decks, each slide as Markdown with its speaker's notes.

use std::io::Cursor;

use office_oxide::pptx::PptxDocument;

use super::{Parts, broken, package};
use crate::source::Skip;

pub fn slides(bytes: &[u8]) -> Result<Parts, Skip> {
    package::open("PPTX", bytes)?;
    let deck = PptxDocument::from_reader(Cursor::new(bytes)).map_err(|error| broken("PPTX", error))?;
    let markdown =
        |index: usize| deck.slide_to_markdown(index).filter(|_| deck.slides[index].parse_error.is_none());
    Ok((0..deck.slides.len()).map(markdown).collect())
}
