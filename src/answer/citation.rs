//! The lines that an answer rests on.

use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

use crate::chunk::Chunk;
use crate::location::{Location, address, split_address};
use crate::source::Division;
use crate::table::QuotedRows;
use crate::tools::Excerpt;

/// The lines that bear a claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// The number in the answer's markers.
    pub id: usize,
    /// A JSON pointer to the value in the answer's `data` that it bears.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The named collection that `path` is relative to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collection: Option<String>,
    pub path: String,
    pub start_line: usize,
    pub end_line: usize,
    /// The page, sheet or message that it starts in.
    #[serde(flatten)]
    pub division: Division,
    /// When it was written, as in `2026-03-01`, if its document, its file's name or git says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
    /// The headings or definitions that enclose it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The file's own text, from the first line named to the last.
    pub quote: String,
}

/// As in its JSON, `page` and the like are fields of its own.
impl Deref for Citation {
    type Target = Division;

    fn deref(&self) -> &Division {
        &self.division
    }
}

impl Citation {
    /// Cites a range of a chunk's text. The quote comes from the chunk, so it cannot be wrong.
    pub(crate) fn of(id: usize, path: &str, chunk: &Chunk, range: Range<usize>) -> Self {
        Self::at(id, chunk.locate(path, range.clone()), &chunk.title, &chunk.text[range])
    }

    pub(crate) fn of_rows(id: usize, rows: &QuotedRows) -> Self {
        Self::at(id, rows.location(), &rows.title, &rows.text)
    }

    pub(super) fn at(id: usize, location: Location, title: &str, quote: &str) -> Self {
        let Location { path, start_line, end_line, division } = location;
        let (title, quote) = (title.to_owned(), quote.to_owned());
        let (collection, path) = split_address(&path);
        let (collection, path) = (collection.map(str::to_owned), path.to_owned());
        Self { id, field: None, collection, path, start_line, end_line, division, date: None, title, quote }
    }

    pub(crate) fn location(&self) -> Location {
        let path = address(self.collection.as_deref(), &self.path);
        Location {
            path,
            start_line: self.start_line,
            end_line: self.end_line,
            division: self.division.clone(),
        }
    }

    /// As a reader is told it: `notes.md:4-9`, or `costs.xlsx (sheet 2026, row 7)`.
    pub(crate) fn place(&self) -> String {
        let (lines, note) = Self::places(std::slice::from_ref(self));
        format!(
            "{}{}{note}",
            self.location().path,
            lines.map(|lines| format!(":{lines}")).unwrap_or_default()
        )
    }

    /// The lines of some citations of one page or sheet, and the note that follows them. A sheet's are named only by
    /// their rows, since their lines have other numbers.
    pub(crate) fn places(citations: &[Self]) -> (Option<String>, String) {
        let rows = |one: &Self| one.row.zip(one.row_at(&one.quote, one.quote.len()));
        let rows: Vec<_> = citations.iter().filter_map(rows).collect();
        let lines = || Vec::from_iter(citations.iter().map(|one| one.location().lines())).join(", ");
        let note = citations.first().map(|first| first.note_with_rows(&rows));
        (rows.is_empty().then(lines), note.unwrap_or_default())
    }
}

impl From<&Citation> for Excerpt {
    fn from(citation: &Citation) -> Self {
        let Location { path, start_line, division, .. } = citation.location();
        Self { path, start_line, division, text: citation.quote.clone(), ..Self::default() }
    }
}
