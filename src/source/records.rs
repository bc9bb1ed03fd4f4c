//! The rows and cells of delimited text, by their places in it. The `csv` crate gives only their values.

use std::collections::BTreeMap;
use std::ops::Range;

use super::FileType;

/// The later wins a tie: a file with commas and semicolons on every line writes decimals with the commas.
const DELIMITERS: [u8; 4] = [b'|', b',', b';', b'\t'];
/// Enough to outvote a title and notes above the header.
const SNIFFED_RECORDS: usize = 50;

#[derive(Clone, Copy)]
pub struct Dialect {
    delimiter: u8,
    has_quoting: bool,
}

/// What a spreadsheet shows as one row. An empty line is a record too.
#[derive(Default)]
pub struct Record {
    /// Without the line end.
    pub range: Range<usize>,
    pub cells: Vec<Cell>,
}

pub struct Cell {
    /// Without its quotes, though a quote inside it is still doubled.
    pub range: Range<usize>,
    pub is_quoted: bool,
    /// Where the delimiter or the line end after it is.
    pub end: usize,
}

impl Dialect {
    /// That of the text which kb extracts from a workbook.
    const SHEET: Self = Self { delimiter: b'\t', has_quoting: false };

    pub fn of(text: &str, file_type: FileType) -> Self {
        if file_type == FileType::Xlsx { Self::SHEET } else { Self::sniff(text) }
    }

    /// The delimiter that the file names, or else that divides the most records into the same number of cells.
    fn sniff(text: &str) -> Self {
        if let Some(&[delimiter @ ..0x80]) =
            text.lines().next().and_then(|line| line.strip_prefix("sep=")).map(str::as_bytes)
        {
            return Self { delimiter, has_quoting: true };
        }
        if is_column_of_decimals(text) {
            return Self { delimiter: b';', has_quoting: true };
        }
        let agreement = |dialect: &Self| {
            let mut records_by_width = BTreeMap::<usize, usize>::new();
            let records = dialect.records(text, 0..text.len()).filter(|record| !record.range.is_empty());
            for record in records.take(SNIFFED_RECORDS).filter(|record| record.cells.len() > 1) {
                *records_by_width.entry(record.cells.len()).or_default() += 1;
            }
            records_by_width.into_values().max()
        };
        let dialects = DELIMITERS.map(|delimiter| Self { delimiter, has_quoting: true });
        dialects.into_iter().max_by_key(agreement).unwrap_or(Self::SHEET)
    }

    /// How many records end before an offset of some rows of CSV, which may be too few to tell their delimiter by.
    /// The right one finds every quoted cell, and so the fewest records.
    pub fn records_before(rows: &str, offset: usize) -> usize {
        let count = |delimiter| {
            let records = Self { delimiter, has_quoting: true }.records(rows, 0..rows.len());
            records.take_while(|record| record.range.end < offset).count()
        };
        DELIMITERS.into_iter().map(count).min().unwrap_or_default()
    }

    pub fn records(self, text: &str, range: Range<usize>) -> impl Iterator<Item = Record> {
        let (bytes, mut at) = (&text.as_bytes()[..range.end], range.start);
        std::iter::from_fn(move || {
            let (start, mut cells) = (Some(at).filter(|&at| at < bytes.len())?, Vec::new());
            loop {
                let cell = self.quoted_cell(bytes, at).unwrap_or_else(|| {
                    let end = (at..bytes.len()).find(|&at| self.ends_cell(bytes[at])).unwrap_or(bytes.len());
                    Cell { range: at..end, is_quoted: false, end }
                });
                let end = cell.end;
                cells.push(cell);
                at = end + 1;
                if bytes.get(end) != Some(&self.delimiter) {
                    return Some(Record { range: start..end, cells });
                }
            }
        })
    }

    /// A quote that is not closed at the end of a cell is only a character, so that a stray one cannot swallow the
    /// rows below it.
    fn quoted_cell(self, bytes: &[u8], start: usize) -> Option<Cell> {
        let after_spaces = |at: usize| at + bytes[at..].iter().take_while(|&&byte| byte == b' ').count();
        let opening =
            Some(after_spaces(start)).filter(|&at| self.has_quoting && bytes.get(at) == Some(&b'"'))?;
        let mut closing = opening + 1;
        loop {
            closing += bytes[closing..].iter().position(|&byte| byte == b'"')?;
            if bytes.get(closing + 1) != Some(&b'"') {
                break;
            }
            closing += 2;
        }
        let end = after_spaces(closing + 1);
        let cell = Cell { range: opening + 1..closing, is_quoted: true, end };
        bytes.get(end).is_none_or(|&byte| self.ends_cell(byte)).then_some(cell)
    }

    fn ends_cell(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n'
    }
}

/// One name over such amounts as `1,5` and `1.084,20`, which need no quotes where the delimiter would be `;`.
fn is_column_of_decimals(text: &str) -> bool {
    let is_amount = |line: &str| {
        !line.starts_with(',')
            && line.matches(',').count() <= 1
            && line.chars().all(|c| c.is_ascii_digit() || ",.-€ \u{A0}".contains(c))
    };
    let mut lines = text.lines().take(SNIFFED_RECORDS);
    lines.next().is_some_and(|name| {
        name.contains(char::is_alphabetic) && !name.bytes().any(|byte| DELIMITERS.contains(&byte))
    }) && lines.all(is_amount)
}
