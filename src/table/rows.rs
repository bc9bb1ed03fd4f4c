//! Where each row of a table stands, and its own text, so that a result can be cited without its document.

use std::ops::Range;

use arrow_array::builder::{StringBuilder, UInt32Builder};
use arrow_array::{Array, StringArray, UInt32Array};
use serde::{Deserialize, Serialize};

use crate::location::Location;
use crate::source::{Division, Document};
use crate::text::count_newlines;

#[derive(Serialize, Deserialize)]
pub struct Rows {
    /// With the digest that each had.
    pub files: Vec<(String, u64)>,
    /// What is cited when no row is.
    pub(super) header: Option<QuotedRows>,
    stretches: Vec<Stretch>,
    #[serde(skip, default = "no_lines")]
    pub(super) start_lines: UInt32Array,
    /// Whole lines of the document.
    #[serde(skip, default = "no_texts")]
    pub(super) texts: StringArray,
}

fn no_lines() -> UInt32Array {
    UInt32Array::new_null(0)
}

fn no_texts() -> StringArray {
    StringArray::new_null(0)
}

/// Rows that follow each other in one file, on one page or sheet.
#[derive(Serialize, Deserialize)]
struct Stretch {
    first: usize,
    file: usize,
    /// That of its first row.
    division: Division,
}

/// Some lines of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lines {
    /// In a named collection, it starts with that name: `notes://costs.csv`.
    pub path: String,
    pub start_line: usize,
    pub end_line: usize,
}

impl Lines {
    /// As in `a.csv:4, 7-9; b.csv:2`.
    pub(crate) fn listed(all: &[Self]) -> String {
        let numbers = |Self { start_line, end_line, .. }: &Self| match start_line == end_line {
            true => start_line.to_string(),
            false => format!("{start_line}-{end_line}"),
        };
        let of_file =
            |own: &[Self]| format!("{}:{}", own[0].path, Vec::from_iter(own.iter().map(numbers)).join(", "));
        Vec::from_iter(all.chunk_by(|one, next| one.path == next.path).map(of_file)).join("; ")
    }
}

/// Rows that follow each other, as their document has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuotedRows {
    pub path: String,
    pub start_line: usize,
    pub division: Division,
    pub title: String,
    pub text: String,
}

impl QuotedRows {
    pub(super) fn of(path: &str, document: &Document, range: Range<usize>, lines: &mut LineCounter) -> Self {
        let range = whole_lines(&document.text, range);
        Self {
            path: path.to_owned(),
            start_line: lines.line_at(&document.text, range.start),
            division: document.division_at(range.start),
            title: String::new(),
            text: document.text[range].to_owned(),
        }
    }

    pub fn location(&self) -> Location {
        let (start_line, division) = (self.start_line, self.division.clone());
        Location {
            path: self.path.clone(),
            start_line,
            end_line: start_line + count_newlines(&self.text),
            division,
        }
    }
}

impl Rows {
    pub fn count(&self) -> usize {
        self.texts.len()
    }

    fn stretch_of(&self, row: usize) -> usize {
        self.stretches.partition_point(|stretch| stretch.first <= row).saturating_sub(1)
    }

    /// Sorted rows, as runs of those that follow each other in a file.
    pub(super) fn runs<'a>(&'a self, rows: &'a [u32]) -> impl Iterator<Item = Range<usize>> + 'a {
        let follows = |&one: &u32, &next: &u32| {
            one + 1 == next && self.stretch_of(one as usize) == self.stretch_of(next as usize)
        };
        rows.chunk_by(follows).map(|run| run[0] as usize..run[0] as usize + run.len())
    }

    pub(super) fn lines(&self, run: Range<usize>) -> Lines {
        let (path, _) = &self.files[self.stretches[self.stretch_of(run.start)].file];
        let last = run.end - 1;
        let end_line = self.start_lines.value(last) as usize + count_newlines(self.texts.value(last));
        Lines { path: path.clone(), start_line: self.start_lines.value(run.start) as usize, end_line }
    }

    pub fn quote(&self, run: Range<usize>, title: &str) -> QuotedRows {
        let Stretch { first, division, .. } = &self.stretches[self.stretch_of(run.start)];
        let mut division = division.clone();
        division.row = division.row.map(|row| row + run.start - first);
        let Lines { path, start_line, .. } = self.lines(run.clone());
        let text = run.map(|row| self.texts.value(row)).collect::<Vec<_>>().join("\n");
        QuotedRows { path, start_line, division, title: title.to_owned(), text }
    }

    /// How many of its rows start in these places.
    pub fn count_within(&self, places: &[Location]) -> usize {
        let is_within = |row: &usize| {
            let (line, file) =
                (self.start_lines.value(*row) as usize, self.stretches[self.stretch_of(*row)].file);
            places.iter().any(|place| {
                (place.start_line..=place.end_line).contains(&line) && place.path == self.files[file].0
            })
        };
        (0..self.count()).filter(is_within).count()
    }

    /// Whether a citation has any line between its header and its last row.
    pub fn is_touched_by(&self, place: &Location) -> bool {
        let ends = self.stretches.iter().skip(1).map(|next| next.first).chain([self.count()]);
        let header =
            self.header.iter().map(QuotedRows::location).map(|one| (one.path, one.start_line, one.end_line));
        let stretches = self.stretches.iter().zip(ends).map(|(stretch, end)| self.lines(stretch.first..end));
        let mut lines = header.chain(stretches.map(|one| (one.path, one.start_line, one.end_line)));
        lines.any(|(path, start, end)| {
            path == place.path && start <= place.end_line && place.start_line <= end
        })
    }
}

#[derive(Default)]
pub(super) struct Builder {
    files: Vec<(String, u64)>,
    stretches: Vec<Stretch>,
    start_lines: UInt32Builder,
    texts: StringBuilder,
    count: usize,
}

impl Builder {
    pub fn add_file(
        &mut self,
        path: &str,
        document: &Document,
        rows: impl Iterator<Item = Range<usize>>,
        lines: &mut LineCounter,
    ) {
        let (file, mut last_end) = (self.files.len(), None);
        self.files.push((path.to_owned(), document.digest));
        for range in rows.map(|range| whole_lines(&document.text, range)) {
            // Every page or sheet ends with a blank line, so rows on neighbouring lines are on the same one.
            if last_end.replace(range.end).is_none_or(|end| end + 1 != range.start) {
                self.stretches.push(Stretch {
                    first: self.count,
                    file,
                    division: document.division_at(range.start),
                });
            }
            self.start_lines.append_value(lines.line_at(&document.text, range.start) as u32);
            self.texts.append_value(&document.text[range]);
            self.count += 1;
        }
    }

    pub fn finish(mut self, header: Option<QuotedRows>) -> Rows {
        let (start_lines, texts) = (self.start_lines.finish(), self.texts.finish());
        Rows { files: self.files, header, stretches: self.stretches, start_lines, texts }
    }
}

/// Counts on from the last offset that it was asked about, in either direction.
#[derive(Default)]
pub(super) struct LineCounter {
    offset: usize,
    newlines: usize,
}

impl LineCounter {
    fn line_at(&mut self, text: &str, offset: usize) -> usize {
        match offset < self.offset {
            true => self.newlines -= count_newlines(&text[offset..self.offset]),
            false => self.newlines += count_newlines(&text[self.offset..offset]),
        }
        self.offset = offset;
        self.newlines + 1
    }
}

fn whole_lines(text: &str, range: Range<usize>) -> Range<usize> {
    let end = range.start + text[range.clone()].trim_end_matches('\n').len();
    text[..range.start].rfind('\n').map_or(0, |at| at + 1)
        ..text[end..].find('\n').map_or(text.len(), |at| end + at)
}
