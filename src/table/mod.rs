//! What is in the tables, and what does a query over them give? Knows nothing of questions, or of who asks.

mod checklist;
mod column;
mod date;
mod description;
mod library;
mod naming;
mod number;
mod packing;
mod rows;
mod sql;
mod totals;
mod typing;

use std::ops::Range;

use arrow_array::BooleanArray;
use serde::{Deserialize, Serialize};

pub use self::column::{Column, Kind};
pub use self::library::Library;
pub use self::naming::key;
pub use self::number::{currency, written_number};
pub use self::rows::{Lines, QuotedRows, Rows};
pub use self::sql::{Computation, ENGINE_JOB, POSITION, serve_engine, text_of, written_key};
use self::totals::Verdict;
use crate::chunk::{self, Grid, GridCell, TITLE_SEPARATOR};
use crate::masking::MASK;
use crate::source::{Document, FileType};

/// A document's rows, with typed columns and the place of each row.
#[derive(Serialize, Deserialize)]
pub struct Table {
    /// What SQL calls it.
    pub name: String,
    pub sheet: Option<String>,
    /// The caption or the headings above it.
    pub label: String,
    pub columns: Vec<Column>,
    pub rows: Rows,
    /// How many rows only add up others. They are not among its rows.
    pub totals: usize,
    /// Its last row is called a total, and is counted since it does not look like one.
    pub may_end_in_total: bool,
}

impl Table {
    /// The tables of a document, as yet without names. No cell has any of the `secrets`, which are ranges of its text.
    fn all_in(path: &str, document: &Document, secrets: &[Range<usize>]) -> Vec<Self> {
        let mut line_counter = rows::LineCounter::default();
        let table = |mut grid: Grid| {
            for row in grid.rows.iter_mut().filter(|_| !secrets.is_empty()) {
                mask(&mut row.cells, document, &row.range, secrets);
            }
            let has_semicolons = document.file_type == FileType::Delimited
                && grid.rows.iter().all(|row| document.text[row.range.clone()].contains(';'));
            let columns = typing::columns_of(&grid, has_semicolons);
            let verdicts = totals::find(&columns, grid.rows.len());
            let is_total: Vec<_> = verdicts.iter().map(|verdict| *verdict == Verdict::Total).collect();
            let kept: BooleanArray = is_total.iter().map(|is_total| Some(!is_total)).collect();
            let ranges = grid.rows.iter().zip(&is_total).filter(|(_, is_total)| !**is_total);
            let mut rows = rows::Builder::default();
            rows.add_file(path, document, ranges.map(|(row, _)| row.range.clone()), &mut line_counter);
            let head = grid.header_range.unwrap_or_else(|| grid.rows[0].range.clone());
            Self {
                name: String::new(),
                columns: naming::distinct(columns.into_iter().map(|one| one.filtered(&kept)).collect()),
                rows: rows.finish(Some(QuotedRows::of(path, document, head, &mut line_counter))),
                totals: kept.false_count(),
                may_end_in_total: verdicts.last() == Some(&Verdict::Doubtful),
                sheet: grid.sheet,
                label: grid.label,
            }
        };
        chunk::grids(document).into_iter().map(table).collect()
    }

    /// Its sheet and its label.
    pub fn title(&self) -> String {
        let mut parts: Vec<_> = self.sheet.iter().chain([&self.label]).map(String::as_str).collect();
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        parts.join(TITLE_SEPARATOR)
    }

    /// Whether it holds the tasks of every file, rather than one file's table.
    pub fn is_checklist(&self) -> bool {
        self.name == checklist::NAME
    }

    /// The column that says which currency each row is in, if there are several.
    pub fn currency_column(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.kind == Kind::Currency)
    }
}

/// A query could otherwise tell a credential letter by letter, and nothing would know the letters for one.
fn mask(cells: &mut [GridCell], document: &Document, row: &Range<usize>, secrets: &[Range<usize>]) {
    let after = &secrets[secrets.partition_point(|secret| secret.end <= row.start)..];
    for secret in after.iter().take_while(|secret| secret.start < row.end) {
        let secret = &document.text[secret.clone()];
        // Quotes or markup may make a cell's text differ from the file's, and then the whole row is withheld.
        let is_found = cells.iter().any(|cell| cell.text.contains(secret));
        for cell in cells.iter_mut().filter(|cell| !is_found || cell.text.contains(secret)) {
            let text = if is_found { cell.text.replace(secret, MASK) } else { MASK.to_owned() };
            *cell = GridCell { text: text.into(), number: None };
        }
    }
}
