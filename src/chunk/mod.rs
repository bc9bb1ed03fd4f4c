//! Where does a document divide, and what is each part called? Knows nothing of the disk or stores.

mod annotation;
mod block;
mod code;
pub mod dating;
mod definitions;
mod enclosed;
mod excerpt;
mod extent;
mod front_matter;
mod grid;
mod key_path;
mod light_markup;
mod light_table;
mod markdown;
mod markup;
mod outline;
mod pack;
mod relations;
mod sheet;
mod spans;
mod tabular;
mod tags;
mod tail;
mod transcript;
mod visible;

use std::borrow::Cow;
use std::ops::Range;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

pub use annotation::{Annotation, FRONT_DOORS, note_name, note_path};
pub use block::{Block, BlockKind};
pub use definitions::{Definition, DefinitionKind, definition_terms};
pub use excerpt::Excerpt;
pub use front_matter::{front_matter, front_matter_or_fault};
pub use grid::{Grid, GridCell, grids};
pub use markup::OPTIONS as MARKDOWN_OPTIONS;
pub use outline::outline;
pub use relations::{Reference, Relations, relations};
pub use tabular::{FIRST_WITH_TABULAR_TERMS, TABLE_TERM, TASK_TERM, tick};
pub use tail::Tail;

use crate::location::Location;
use crate::masking::masked;
use crate::source::{Division, Document, FileType, time_of};
use crate::text::{
    base64, count_newlines, digest, lines_with_ranges, normalize, single_spaced, split_identifiers,
};
use block::Structure;

/// Raise this with any change to chunks or to the analyzer: older indexes then read their files again.
pub const VERSION: u32 = 7;
pub const TITLE_SEPARATOR: &str = " > ";

/// With its title, this much prose fits the 256 tokens that small embedders were trained on.
const PROSE_TOKENS: usize = 215;
/// Punctuation is about a third of code, and the embedder is not given it.
const CODE_TOKENS: usize = 340;
const LONGEST_TITLE_PART: usize = 120;

/// A run of blocks. All of its ranges count in its own text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Chunk {
    pub start_line: usize,
    pub end_line: usize,
    pub division: Division,
    /// The headings or definitions that enclose it.
    pub title: String,
    /// The document's own text.
    pub text: String,
    /// The text with its markup masked byte for byte, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    visible: Option<String>,
    pub blocks: Vec<Block>,
    /// The column that it starts in, if it starts inside a row.
    #[serde(skip_serializing_if = "is_zero")]
    first_column: usize,
    /// What its writer has struck out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    struck: Vec<Range<usize>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    links: Vec<Range<usize>>,
    /// What it leans on before its start: its table's header, or the lead-in to its list or code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lead: Option<Box<Chunk>>,
    /// The start of the list or code that its last paragraph announces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequel: Option<Box<Chunk>>,
    pub is_code: bool,
    /// The definitions in and around it, each after those that enclose it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub definitions: Vec<Definition>,
    /// The comments and docstrings of a source file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub comments: Vec<Range<usize>>,
    /// Its document's tags, which are searched as the title is.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tags: String,
    /// Its tags and links, each with its offset. A document's first chunk also has those of the front matter.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub annotations: Vec<(usize, Annotation)>,
    /// The day on which its message was sent, counted from 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<i32>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Chunk {
    /// Some text whose document is not at hand, parsed by itself.
    pub fn of_text(location: &Location, title: &str, text: &str) -> Self {
        let structure = match FileType::of(&location.path) {
            FileType::Code(_) | FileType::Data(_) => Structure::of_code(text),
            FileType::Delimited | FileType::Xlsx => sheet::parse(text, location),
            FileType::Markup(syntax) => light_markup::parse(text, syntax).0,
            FileType::Transcript => transcript::parse(text).0,
            file_type if file_type.is_mail() || location.division.message.is_some() => {
                let mut structure = markup::parse(text, &Default::default()).0;
                enclosed::set_quotes_aside(&mut structure, text);
                structure
            }
            file_type if file_type.reads_as_markdown() => markup::parse(text, &front_matter(text)).0,
            _ => Structure::of_plain_text(text),
        };
        let chunk = structure.slice(text, 0..text.len(), location.start_line);
        Self { division: location.division.clone(), title: title.to_owned(), ..chunk }
    }

    /// Gives blocks to a chunk that was stored without them, in an index that cannot be written.
    pub fn with_blocks(self, path: &str) -> Self {
        if !self.blocks.is_empty() {
            return self;
        }
        let parsed = Self::of_text(&self.locate(path, 0..self.text.len()), &self.title, &self.text);
        Self { tags: self.tags, ..parsed }
    }

    /// Whether its text can be cut at its ranges. A stored chunk may be a stranger's.
    pub fn is_sound(&self) -> bool {
        let mut ranges = self.blocks.iter().map(|block| &block.range).chain(&self.comments);
        ranges.all(|range| self.text.get(range.clone()).is_some())
            && self.lead.iter().chain(&self.sequel).all(|neighbour| neighbour.is_sound())
    }

    /// The definitions whose names are in it.
    pub fn own_definitions(&self) -> impl Iterator<Item = &Definition> {
        let lines = self.start_line..=self.end_line;
        self.definitions.iter().filter(move |definition| lines.contains(&definition.name_line))
    }

    /// Where a range of its text is.
    pub fn locate(&self, path: &str, range: Range<usize>) -> Location {
        let start_line = self.start_line + count_newlines(&self.text[..range.start]);
        // A line break inside a cell is masked, so those that are left part rows.
        let row = self
            .division
            .row
            .map(|row| row + count_newlines(self.masked().get(..range.start).unwrap_or_default()));
        let time = self.division.time.as_ref().map(|first| {
            let line_start = self.text[..range.start].rfind('\n').map_or(0, |at| at + 1);
            time_of(&self.text[line_start..]).unwrap_or(first).to_owned()
        });
        let end_line = start_line + count_newlines(&self.text[range]);
        Location {
            path: path.to_owned(),
            start_line,
            end_line,
            division: Division { row, time, ..self.division.clone() },
        }
    }

    pub fn sent_on(&self) -> Option<NaiveDate> {
        self.sent.and_then(NaiveDate::from_epoch_days)
    }

    /// The text that is searched.
    pub fn plain(&self) -> Cow<'_, str> {
        match &self.visible {
            Some(visible) => visible::without_markup(visible, ' ').into(),
            None => self.text.as_str().into(),
        }
    }

    /// The title and body that a model reads. They hold no path, so a moved file keeps its vectors.
    pub fn for_model(&self) -> (String, String) {
        self.as_words(&self.title, &self.plain())
    }

    /// The same for a model on a server. Once code is split into words, no credential could be told in it.
    pub fn for_remote_model(&self) -> (String, String) {
        self.as_words(&masked(&self.title), &masked(&self.plain()))
    }

    fn as_words(&self, title: &str, body: &str) -> (String, String) {
        let (title, body) = (normalize(title), normalize(body));
        if self.is_code {
            (split_identifiers(&title), split_identifiers(&body))
        } else {
            (title.into_owned(), single_spaced(&body))
        }
    }

    /// Names this chunk's vector. Chunks that a model cannot tell apart share one.
    pub fn vector_key(&self) -> u64 {
        self.vector_key_given(&self.plain())
    }

    /// The same, for a caller that has its [`Self::plain`] text at hand.
    pub fn vector_key_given(&self, plain: &str) -> u64 {
        let (title, body) = self.as_words(&self.title, plain);
        digest(&[title.as_bytes(), body.as_bytes()])
    }
}

pub fn chunks(document: &Document) -> Vec<Chunk> {
    if !document.enclosed.is_empty() {
        return enclosed::chunks(document, 1..=usize::MAX);
    }
    let (structure, pieces) = divide(document);
    let mut chunks = place(document, &structure, pieces);
    if let Some(first) = chunks.first_mut() {
        first.annotations.splice(..0, structure.declared.into_iter().map(|annotation| (0, annotation)));
    }
    chunks
}

/// The document's chunks, cut down to these lines. A row still has its header.
pub fn chunks_within(document: &Document, start_line: usize, end_line: usize) -> Vec<Chunk> {
    if !document.enclosed.is_empty() {
        return enclosed::chunks(document, start_line..=end_line);
    }
    let (structure, pieces) = divide(document);
    place(document, &structure, cut_down(&document.text, pieces, start_line, end_line))
}

/// The chunks of the message, attachment or card that has a line. In any other document, all of them.
pub fn chunks_around(document: &Document, line: usize) -> Vec<Chunk> {
    match document.enclosures().iter().find(|enclosure| line <= enclosure.end_line) {
        Some(enclosure) => chunks_within(document, enclosure.start_line, enclosure.end_line),
        None => chunks(document),
    }
}

fn cut_down(text: &str, pieces: Vec<Piece>, start_line: usize, end_line: usize) -> Vec<Piece> {
    let mut lines =
        lines_with_ranges(text).map(|(range, _)| range).take(end_line).skip(start_line.saturating_sub(1));
    let Some(first) = lines.next() else { return Vec::new() };
    let (start, end) = (first.start, lines.last().unwrap_or(first).end);
    let cut_down = |(range, names): Piece| {
        let range = Some(range.start.max(start)..range.end.min(end)).filter(|range| !range.is_empty())?;
        Some((pack::tidy(text, range)?, names))
    };
    pieces.into_iter().filter_map(cut_down).collect()
}

/// A chunk that has its names but not yet its text and place.
type Piece = (Range<usize>, Names);

#[derive(Clone, Default)]
struct Names {
    title: String,
    definitions: Vec<Definition>,
    tags: String,
}

fn divide(document: &Document) -> (Structure, Vec<Piece>) {
    let (mut structure, mut pieces) = divide_by_type(document);
    let encoded = base64::runs(&document.text);
    if !encoded.is_empty() {
        structure.visible =
            visible::mask(structure.visible.unwrap_or_else(|| document.text.clone()), &encoded);
        let visible = structure.visible.as_deref().unwrap_or(&document.text);
        pieces.retain(|(range, _)| {
            visible.get(range.clone()).is_none_or(|seen| seen.contains(char::is_alphanumeric))
        });
    }
    (structure, pieces)
}

fn divide_by_type(document: &Document) -> (Structure, Vec<Piece>) {
    let Document { text, file_type, division_starts, .. } = document;
    let by_outline = |(structure, outline)| {
        let pieces = markdown::pieces(text, &[], &Default::default(), &structure, &outline);
        (structure, pieces)
    };
    match *file_type {
        FileType::Code(language) => code::divide(text, language),
        FileType::Data(syntax) => (Structure::of_code(text), key_path::pieces(text, syntax)),
        FileType::Delimited | FileType::Xlsx => sheet::divide(document),
        FileType::Markup(syntax) => by_outline(light_markup::parse(text, syntax)),
        FileType::Transcript => by_outline(transcript::parse(text)),
        _ if file_type.reads_as_markdown() => {
            let front = front_matter(text);
            let (structure, outline) = markup::parse(text, &front);
            let pieces = markdown::pieces(text, division_starts, &front, &structure, &outline);
            (structure, pieces)
        }
        _ => (Structure::of_plain_text(text), paragraphs(text, division_starts)),
    }
}

fn place(document: &Document, structure: &Structure, pieces: Vec<Piece>) -> Vec<Chunk> {
    let (mut line, mut counted_to) = (1, 0);
    let place = |(range, Names { title, definitions, tags }): Piece| {
        line += count_newlines(&document.text[counted_to..range.start]);
        counted_to = range.start;
        let mut chunk = structure.chunk(document, range, line);
        chunk
            .lead
            .iter_mut()
            .chain(&mut chunk.sequel)
            .for_each(|neighbour| neighbour.title.clone_from(&title));
        Chunk { title, definitions, tags, ..chunk }
    };
    pieces.into_iter().flat_map(|piece| without_withheld(document, piece)).map(place).collect()
}

/// A chunk is the file's own text, so it ends where a private key was and starts again after it.
fn without_withheld(document: &Document, (range, names): Piece) -> Vec<Piece> {
    if !document.withheld.iter().any(|key| key.start < range.end && range.start < key.end) {
        return vec![(range, names)];
    }
    let parts = pack::around(&document.text, range, &document.withheld);
    parts.into_iter().map(|part| (part, names.clone())).collect()
}

fn paragraphs(text: &str, division_starts: &[usize]) -> Vec<Piece> {
    let starts = if division_starts.is_empty() { &[0] } else { division_starts };
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let ranges =
        starts.iter().zip(ends).flat_map(|(&start, end)| pack::pack(text, start..end, &[], PROSE_TOKENS));
    ranges.filter_map(|range| pack::tidy(text, range)).map(|range| (range, Names::default())).collect()
}

fn title_part(name: &str) -> String {
    single_spaced(name).chars().take(LONGEST_TITLE_PART).collect()
}

#[cfg(test)]
mod tests;
