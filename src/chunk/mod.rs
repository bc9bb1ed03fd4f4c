//! Where does a document divide, and what is each part called? Knows nothing of the disk or stores.

mod code;
mod definitions;
mod front_matter;
mod markdown;
mod pack;
mod visible;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use front_matter::front_matter;
pub use visible::{OPTIONS as MARKDOWN_OPTIONS, plain_text};

use crate::source::{Division, Document, FileType};
use crate::text::{count_newlines, digest, normalize, single_spaced, split_identifiers};

/// Raise this with any change to chunks or to the analyzer: older indexes then read their files again.
pub const VERSION: u32 = 2;
pub const TITLE_SEPARATOR: &str = " > ";

/// With its title, this much prose fits the 256 tokens that small embedders were trained on.
const PROSE_TOKENS: usize = 215;
/// Punctuation is about a third of code, and the embedder is not given it.
const CODE_TOKENS: usize = 340;
const LONGEST_TITLE_PART: usize = 120;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    pub start_line: usize,
    pub end_line: usize,
    pub division: Division,
    /// The headings or definitions that enclose it.
    pub title: String,
    /// The document's own text.
    pub text: String,
    /// The text without markup, where that differs.
    pub plain: Option<String>,
    pub is_code: bool,
    /// The names that it defines.
    pub symbols: Vec<String>,
    /// Its document's tags, which are searched as the title is.
    pub tags: String,
}

impl Chunk {
    /// The text that is searched.
    pub fn plain(&self) -> &str {
        self.plain.as_deref().unwrap_or(&self.text)
    }

    /// The title and body that a model reads. They hold no path, so a moved file keeps its vectors.
    pub fn for_model(&self) -> (String, String) {
        let (title, body) = (normalize(&self.title), normalize(self.plain()));
        if self.is_code {
            (split_identifiers(&title), split_identifiers(&body))
        } else {
            (title.into_owned(), single_spaced(&body))
        }
    }

    /// Names this chunk's vector. Chunks that a model cannot tell apart share one.
    pub fn vector_key(&self) -> u64 {
        let (title, body) = self.for_model();
        digest(&[title.as_bytes(), body.as_bytes()])
    }
}

pub fn chunks(document: &Document) -> Vec<Chunk> {
    let text = &document.text;
    let pieces = match document.file_type {
        FileType::Code(language) => code::pieces(text, language),
        file_type if file_type.reads_as_markdown() => markdown::pieces(text, &document.division_starts),
        _ => paragraphs(text, &document.division_starts),
    };
    let (mut line, mut counted_to) = (1, 0);
    let place = |(range, chunk): Piece| {
        line += count_newlines(&text[counted_to..range.start]);
        counted_to = range.start;
        let own_text = &text[range.clone()];
        Chunk {
            start_line: line,
            end_line: line + count_newlines(own_text),
            division: document.division_at(range.start),
            text: own_text.to_owned(),
            plain: chunk.plain.filter(|plain| plain != own_text),
            ..chunk
        }
    };
    pieces.into_iter().map(place).collect()
}

/// A chunk that has its names but not yet its text and place.
type Piece = (Range<usize>, Chunk);

fn paragraphs(text: &str, division_starts: &[usize]) -> Vec<Piece> {
    let starts = if division_starts.is_empty() { &[0] } else { division_starts };
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let ranges =
        starts.iter().zip(ends).flat_map(|(&start, end)| pack::pack(text, start..end, &[], PROSE_TOKENS));
    ranges.filter_map(|range| pack::tidy(text, range)).map(|range| (range, Chunk::default())).collect()
}

fn title_part(name: &str) -> String {
    single_spaced(name).chars().take(LONGEST_TITLE_PART).collect()
}

#[cfg(test)]
mod tests;
