//! Each message, attachment or card divides as a file of its own would, and is then placed in the whole.

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::block::{BlockKind, Structure};
use super::{Annotation, Chunk, TITLE_SEPARATOR, cut_down, divide, place, title_part};
use crate::source::{Document, Enclosure, FileType, Label};

/// The chunks that are within some lines of a document that has enclosures.
pub fn chunks(document: &Document, lines: RangeInclusive<usize>) -> Vec<Chunk> {
    let (first, last) = lines.into_inner();
    let mut enclosures = document.enclosures();
    enclosures.retain(|enclosure| enclosure.start_line <= last && first <= enclosure.end_line);
    let chunks = |enclosure: &Enclosure| {
        let (inner, lines_above) = (document.open(enclosure), enclosure.start_line - 1);
        let (mut structure, mut pieces) = divide(&inner);
        if enclosure.label.may_quote() {
            set_quotes_aside(&mut structure, &inner.text);
        }
        if enclosure.start_line < first || last < enclosure.end_line {
            pieces = cut_down(&inner.text, pieces, first.saturating_sub(lines_above), last - lines_above);
        }
        let mut chunks = place(&inner, &structure, pieces);
        chunks.iter_mut().for_each(|chunk| relocate(chunk, enclosure, document.file_type));
        if let (Label::Message(envelope), Some(opening)) = (enclosure.label, chunks.first_mut()) {
            let properties = envelope.properties().into_iter();
            let properties = properties.map(|(key, value)| Annotation::Property(key.to_owned(), value));
            let annotations = properties.chain([Annotation::Message(opening.sent)]);
            opening.annotations.splice(..0, annotations.map(|annotation| (0, annotation)));
        }
        chunks
    };
    enclosures.par_iter().flat_map_iter(chunks).collect()
}

/// What a message quotes can be found, as a comment can, but is not what the message says.
pub fn set_quotes_aside(structure: &mut Structure, text: &str) {
    for block in &mut structure.blocks {
        let line_start = text[..block.range.start].rfind('\n').map_or(0, |at| at + 1);
        if text[line_start..].starts_with('>') {
            block.kind = BlockKind::Comment;
        }
    }
}

/// What an enclosure is called within its message or canvas.
pub fn name(label: &Label) -> &str {
    match label {
        Label::Message(envelope) => &envelope.subject,
        Label::History => "Quoted history",
        Label::Forwarded => "Forwarded message",
        Label::Attachment(name) | Label::Card(name) => name,
    }
}

fn relocate(chunk: &mut Chunk, enclosure: &Enclosure, whole: FileType) {
    let Enclosure { label, envelope, start_line, .. } = *enclosure;
    chunk.start_line += start_line - 1;
    chunk.end_line += start_line - 1;
    chunk.division.place_in(whole, label, enclosure.message);
    let subject = envelope.map_or("", |envelope| &envelope.subject);
    let mut title = vec![title_part(subject), title_part(name(label)), std::mem::take(&mut chunk.title)];
    title.retain(|part| !part.is_empty());
    title.dedup();
    chunk.title = title.join(TITLE_SEPARATOR);
    // Attached code is not the workspace's own.
    chunk.definitions.clear();
    if let Some(envelope) = envelope {
        chunk.sent = envelope.day().map(|day| day.to_epoch_days());
        chunk.tags.extend(envelope.from.first().map(|sender| title_part(&sender.to_string())));
    }
    for neighbour in chunk.lead.iter_mut().chain(&mut chunk.sequel) {
        relocate(neighbour, enclosure, whole);
    }
}
