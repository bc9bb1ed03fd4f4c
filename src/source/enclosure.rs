//! Documents within a document: the messages and attachments of mail, and the cards of a canvas.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Document, Envelope, FileType};
use crate::masking::masked;
use crate::text::count_newlines;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    /// Its header, and then its own words. The enclosures up to the next message belong to it.
    Message(Box<Envelope>),
    /// The earlier messages that it quotes at its end.
    History,
    /// A message that it passes on, in its body or as an attachment.
    Forwarded,
    /// By name. A file in an archive has the archive's name before its own.
    Attachment(String),
    /// With the name of its group, which may be empty.
    Card(String),
}

/// Which of a document's parts make up a document of their own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enclosed {
    pub label: Label,
    pub file_type: FileType,
    /// Positions in [`Document::division_starts`]. A part that is in no enclosure names the one after it.
    pub parts: Range<usize>,
    /// Which message it belongs to, from 1. It is 0 on a canvas.
    pub message: usize,
}

/// An [`Enclosed`] document, with its place in the text.
pub struct Enclosure<'a> {
    pub label: &'a Label,
    pub file_type: FileType,
    pub message: usize,
    /// That of the message that it belongs to.
    pub envelope: Option<&'a Envelope>,
    pub range: Range<usize>,
    pub start_line: usize,
    pub end_line: usize,
    parts: Range<usize>,
}

impl Label {
    /// Whether a line that starts with `>` in it is from an earlier message.
    pub fn may_quote(&self) -> bool {
        matches!(self, Self::Message(_) | Self::History | Self::Forwarded)
    }

    pub(super) fn mask(&mut self) {
        let mask = |text: &mut String| *text = masked(text).into_owned();
        match self {
            Self::Message(envelope) => envelope.texts_mut().for_each(mask),
            Self::Attachment(name) | Self::Card(name) => mask(name),
            Self::History | Self::Forwarded => {}
        }
    }
}

impl Document {
    /// In reading order. Only mail and canvases have any.
    pub fn enclosures(&self) -> Vec<Enclosure<'_>> {
        let (mut envelope, mut line, mut counted_to) = (None, 1, 0);
        let mut enclosures = Vec::with_capacity(self.enclosed.len());
        for Enclosed { label, file_type, parts, message } in &self.enclosed {
            if let Label::Message(own) = label {
                envelope = Some(&**own);
            }
            let range = self.range_of_parts(parts);
            let start_line = line + count_newlines(&self.text[counted_to..range.start]);
            (line, counted_to) = (start_line + count_newlines(&self.text[range.clone()]), range.end);
            let (file_type, message, parts) = (*file_type, *message, parts.clone());
            let end_line = start_line.max(line - 1);
            enclosures.push(Enclosure {
                label,
                file_type,
                message,
                envelope,
                range,
                start_line,
                end_line,
                parts,
            });
        }
        enclosures
    }

    /// An enclosure as if it were a file.
    pub fn open(&self, enclosure: &Enclosure) -> Self {
        let Range { start, end } = enclosure.range;
        let within = |offsets: &[usize]| {
            let first = offsets.partition_point(|&offset| offset < start);
            offsets[first..].iter().take_while(|&&offset| offset < end).map(|offset| offset - start).collect()
        };
        let has_parts = enclosure.file_type.part_name().is_some();
        let numbers = &self.numbers[self.numbers.partition_point(|&(at, _)| at < start)..];
        let numbers = numbers.iter().take_while(|&&(at, _)| at < end);
        let keys = self.withheld.iter().filter(|key| key.start < end && start < key.end);
        Self {
            division_starts: within(if has_parts {
                &self.division_starts[enclosure.parts.clone()]
            } else {
                &[]
            }),
            row_starts: within(&self.row_starts),
            numbers: numbers.map(|&(at, number)| (at - start, number)).collect(),
            withheld: keys.map(|key| key.start.max(start) - start..key.end.min(end) - start).collect(),
            ..Self::of_text(enclosure.file_type, self.text[start..end].to_owned())
        }
    }

    /// The one that has a part, or that the part names.
    pub(super) fn enclosed_at(&self, part: usize) -> Option<&Enclosed> {
        self.enclosed.get(self.enclosed.partition_point(|enclosed| enclosed.parts.end <= part))
    }

    pub(super) fn range_of_parts(&self, parts: &Range<usize>) -> Range<usize> {
        let start = |part| self.division_starts.get(part).copied().unwrap_or(self.text.len());
        start(parts.start)..start(parts.end)
    }
}
