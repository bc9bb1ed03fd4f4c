//! Workbooks. A sheet is a line with its name, then one line for each row, with tabs between cells.

mod chart;
mod export;
mod merges;
mod number;
mod ods;
mod xls;
mod xlsx;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

pub use chart::Chart;

use super::marks::{self, Marks};
use super::{Extraction, package};
use crate::source::Skip;
use crate::source::document::{LARGEST_TEXT, SHEET_MARK, too_much_text};
use crate::text::single_spaced;
use number::{Format, Wording};

/// Excel's own limits.
const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;

/// Goes by the contents, since workbooks are often saved under another format's name.
pub fn sheets(bytes: &[u8]) -> Result<Extraction, Skip> {
    let mut book =
        Book { extraction: Extraction::default(), cells: Cells::new(), room: LARGEST_TEXT as usize };
    let is_open_document = || {
        package::open("ODS", bytes)
            .is_ok_and(|package| package.index_for_name("META-INF/manifest.xml").is_some())
    };
    match bytes {
        [b'P', b'K', 3, 4, ..] if is_open_document() => ods::read(bytes, &mut book),
        _ if xls::is_one(bytes) => xls::read(bytes, &mut book),
        _ if !bytes.contains(&0) => export::read(&String::from_utf8_lossy(bytes), &mut book),
        _ => xlsx::read(bytes, &mut book),
    }?;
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

/// A comment on a cell, or a text box.
struct Note {
    place: String,
    text: String,
}

impl Note {
    fn on_cell(cell: impl std::fmt::Display, text: &str) -> Self {
        Self { place: format!("Comment on {cell}"), text: text.to_owned() }
    }

    fn in_box(text: &str) -> Self {
        Self { place: "Text box".to_owned(), text: text.to_owned() }
    }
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

impl Merge {
    /// Nothing for a cell that covers no other.
    fn of_size((row, column): (u32, u32), height: u32, width: u32) -> Option<Self> {
        let (rows, columns) =
            (row..=row.saturating_add(height - 1), column..=column.saturating_add(width - 1));
        (height > 1 || width > 1).then_some(Self { rows, columns })
    }
}

/// `2026-03-01T09:30:00.000`, as the dates of other formats are shown.
fn iso_date(stored: &str) -> Cell {
    let (day, time) = stored.split_once('T').unwrap_or((stored, ""));
    Cell::of_text(&format!("{day} {}", time.get(..8).filter(|time| *time != "00:00:00").unwrap_or_default()))
}

impl Book {
    /// Each is a sheet of its own, so that it takes the place of none of its sheet's rows.
    fn add_charts(&mut self, sheet: &str, charts: impl Iterator<Item = Chart>) -> Result<(), Skip> {
        for (chart, number) in charts.filter(|chart| !chart.rows.is_empty()).zip(1..) {
            self.put(0, 0, Cell::of_text(&chart.caption()))?;
            for (cells, row) in chart.rows.into_iter().zip(1..) {
                cells.into_iter().zip(0..).try_for_each(|(cell, column)| self.put(row, column, cell))?;
            }
            self.end_sheet(&format!("{sheet} [chart {number}]"), &[])?;
        }
        Ok(())
    }

    /// A sheet's comments and text boxes, as a sheet of their own.
    fn add_notes(&mut self, sheet: &str, notes: impl IntoIterator<Item = Note>) -> Result<(), Skip> {
        let mut notes = notes.into_iter().filter(|note| !note.text.trim().is_empty()).peekable();
        let header = notes.peek().map(|_| Note { place: "Place".to_owned(), text: "Note".to_owned() });
        for (note, row) in header.into_iter().chain(notes).zip(0..) {
            self.put(row, 0, Cell::of_text(&note.place))?;
            self.put(row, 1, Cell::of_text(&note.text))?;
        }
        self.end_sheet(&format!("{sheet} [notes]"), &[])
    }

    fn put(&mut self, row: u32, column: u32, cell: Cell) -> Result<(), Skip> {
        if !cell.text.is_empty() {
            self.room = self.room.checked_sub(cell.text.len() + 1).ok_or_else(too_much_text)?;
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
