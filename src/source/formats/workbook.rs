//! Workbooks. A sheet is a line with its name, then one line for each row, with tabs between cells.

mod merges;
mod number;
mod xlsx;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::Extraction;
use super::marks::{self, Marks};
use crate::source::Skip;
use crate::source::document::{LARGEST_TEXT, SHEET_MARK, too_much_text};
use crate::text::single_spaced;

pub fn sheets(bytes: &[u8]) -> Result<Extraction, Skip> {
    let mut book =
        Book { extraction: Extraction::default(), cells: Cells::new(), room: LARGEST_TEXT as usize };
    xlsx::read(bytes, &mut book)?;
    Ok(book.extraction)
}

/// The cells that show something, by row and column, both from 0.
type Cells = BTreeMap<(u32, u32), Cell>;

#[derive(Clone, Default)]
struct Cell {
    text: String,
    /// What is stored for a number that is no date.
    number: Option<f64>,
    /// It shows an amount that is merged over it, and must not be added in again.
    is_repeat: bool,
}

/// A cell that covers others.
struct Merge {
    rows: RangeInclusive<u32>,
    columns: RangeInclusive<u32>,
}

/// What the reader of each format writes to.
struct Book {
    extraction: Extraction,
    /// Of the sheet that is being read.
    cells: Cells,
    /// How many more bytes of text it may have.
    room: usize,
}

impl Cell {
    fn of_text(text: &str) -> Self {
        Self { text: single_spaced(&text.replace(char::is_control, " ")), ..Self::default() }
    }

    /// Text that is formatted in parts, in which "10⁶" must not become "106".
    fn of_runs(runs: &[(Marks, String)]) -> Self {
        // A sheet is not Markdown, and needs no escapes.
        Self::of_text(&marks::unescaped(&marks::markdown(runs)))
    }

    fn struck_if(self, is_struck: bool) -> Self {
        if is_struck { Self::of_text(&marks::struck(&self.text)) } else { self }
    }
}

impl Book {
    fn put(&mut self, row: u32, column: u32, cell: Cell) -> Result<(), Skip> {
        if !cell.text.is_empty() {
            self.room = self.room.checked_sub(cell.text.len()).ok_or_else(too_much_text)?;
            self.cells.insert((row, column), cell);
        }
        Ok(())
    }

    /// An empty row is an empty line, so rows are counted as lines are. Of the columns that are empty throughout,
    /// one stays between filled ones, since it may part two tables.
    fn end_sheet(&mut self, name: &str, merges: &[Merge]) -> Result<(), Skip> {
        let mut cells = std::mem::take(&mut self.cells);
        if cells.is_empty() {
            return Ok(());
        }
        merges::fill(merges, &mut cells, &mut self.room)?;
        let mut columns: Vec<_> =
            cells.keys().flat_map(|&(_, column)| [column, column.saturating_add(1)]).collect();
        columns.sort_unstable();
        columns.dedup();
        let (mut text, mut numbers) = (format!("{SHEET_MARK}{}\n", Cell::of_text(name).text), Vec::new());
        let (mut at_row, mut at_column) = (0, 0);
        for ((row, column), cell) in cells {
            if (text.len() + cell.text.len()) as u64 + u64::from(row - at_row) > LARGEST_TEXT {
                return Err(too_much_text());
            }
            if row > at_row {
                text.extend((at_row..row).map(|_| '\n'));
                (at_row, at_column) = (row, 0);
            }
            let column = columns.partition_point(|&other| other < column);
            text.extend((at_column..column).map(|_| '\t'));
            at_column = column;
            if cell.number.is_some() {
                numbers.push((text.len(), cell.number.filter(|_| !cell.is_repeat)));
            }
            text += &cell.text;
        }
        self.extraction.parts.push(Some(text));
        self.extraction.numbers.push(numbers);
        Ok(())
    }
}
