//! A spreadsheet or a CSV file as rows of cells, under the numbers that its own program gives them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::highlight::escape;
use crate::chunk::grids;
use crate::source::{Dialect, Document, Record};
use crate::text::count_newlines;

static STRUCK: LazyLock<Regex> = LazyLock::new(|| Regex::new("~~(.+?)~~").expect("the pattern is valid"));

#[derive(Serialize)]
pub struct Sheet {
    /// Empty for a CSV file.
    name: String,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    number: Option<usize>,
    start_line: usize,
    end_line: usize,
    is_header: bool,
    /// As HTML.
    cells: Vec<String>,
}

/// The rows that have some of these lines and are not empty, below the header that the first of them is under.
pub fn sheets(document: &Document, first_line: usize, lines: &Range<usize>) -> Vec<Sheet> {
    let (text, sheets) = (&document.text, document.sheets());
    if sheets.is_empty() {
        return Vec::new();
    }
    let dialect = Dialect::of(text, document.file_type);
    let headers: Vec<_> = grids(document).into_iter().filter_map(|grid| grid.header_range).collect();
    let (mut counted, mut line) = (0, first_line);
    let mut shown = Vec::new();
    for (name, range) in sheets {
        let (mut rows, mut header_above) = (Vec::new(), None);
        for record in dialect.records(text, range) {
            line += count_newlines(&text[counted..record.range.start]);
            counted = record.range.start;
            let (start_line, end_line) = (line, line + count_newlines(&text[record.range.clone()]));
            let is_header = headers
                .iter()
                .any(|header| header.start <= record.range.end && record.range.start < header.end);
            let row = || {
                let number = document.division_at(record.range.start).row;
                Row { number, start_line, end_line, is_header, cells: cells(document, &record) }
            };
            if start_line >= lines.end {
                break;
            } else if end_line >= lines.start {
                rows.extend(header_above.take());
                rows.extend(Some(row()).filter(|row| !row.cells.is_empty()));
            } else if is_header {
                header_above = Some(row());
            }
        }
        shown.extend((!rows.is_empty()).then(|| Sheet { name: name.to_owned(), rows }));
    }
    shown
}

/// Without the empty ones at the end.
fn cells(document: &Document, record: &Record) -> Vec<String> {
    let html = record.cells.iter().map(|cell| {
        let written = escape(document.text[cell.range.clone()].trim());
        match cell.is_quoted {
            true => written.replace("\"\"", "\""),
            false if document.file_type.is_extracted() => {
                STRUCK.replace_all(&written, "<del>$1</del>").into_owned()
            }
            false => written,
        }
    });
    let mut cells: Vec<_> = html.collect();
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    cells
}
