//! The lines that an answer rests on.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::chunk::Chunk;
use crate::location::{Location, address, split_address};
use crate::source::Division;
use crate::table::QuotedRows;
use crate::text::count_newlines;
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slide: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The row of a spreadsheet that it starts in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<usize>,
    /// Which message of a mailbox it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<usize>,
    /// The name of the attachment that it is in. A page, slide or sheet is then the attachment's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<String>,
    /// When it starts in a transcript, as in `00:01:23`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// Whether the text was read from a picture by OCR, which makes mistakes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recognised: bool,
    /// When it was written, as in `2026-03-01`, if its document, its file's name or git says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
    /// The headings or definitions that enclose it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The file's own text, from the first line named to the last.
    pub quote: String,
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
        let Division { page, cell, slide, sheet, row, message, attachment, time, recognised } = division;
        let (collection, path) = split_address(&path);
        let (collection, path) = (collection.map(str::to_owned), path.to_owned());
        Self {
            id,
            field: None,
            collection,
            path,
            start_line,
            end_line,
            page,
            cell,
            slide,
            sheet,
            row,
            message,
            attachment,
            time,
            recognised,
            date: None,
            title,
            quote,
        }
    }

    pub(crate) fn location(&self) -> Location {
        let division = Division {
            page: self.page,
            cell: self.cell,
            slide: self.slide,
            sheet: self.sheet.clone(),
            row: self.row,
            message: self.message,
            attachment: self.attachment.clone(),
            time: self.time.clone(),
            recognised: self.recognised,
        };
        let path = address(self.collection.as_deref(), &self.path);
        Location { path, start_line: self.start_line, end_line: self.end_line, division }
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
        let division = citations.first().map(|first| first.location().division).unwrap_or_default();
        let rows: Vec<_> = citations.iter().filter_map(Self::rows).collect();
        match &rows[..] {
            [] => (
                Some(Vec::from_iter(citations.iter().map(|one| one.location().lines())).join(", ")),
                division.note(),
            ),
            [only] if !only.contains('-') => (None, division.note()),
            _ => {
                let (rows, note) = (rows.join(", "), Division { row: None, ..division }.note());
                (
                    None,
                    note.strip_suffix(')')
                        .map_or(format!(" (rows {rows})"), |note| format!("{note}, rows {rows})")),
                )
            }
        }
    }

    /// `4-9`, or `4`. In CSV, a line may end inside a quoted cell.
    fn rows(&self) -> Option<String> {
        let quoted = self.quote.split('"').skip(1).step_by(2).filter(|_| self.sheet.is_none());
        let further =
            self.end_line.saturating_sub(self.start_line + quoted.map(count_newlines).sum::<usize>());
        self.row.map(|row| if further == 0 { row.to_string() } else { format!("{row}-{}", row + further) })
    }
}

impl From<&Citation> for Excerpt {
    fn from(citation: &Citation) -> Self {
        let Location { path, start_line, division, .. } = citation.location();
        Self { path, start_line, division, text: citation.quote.clone(), ..Self::default() }
    }
}
