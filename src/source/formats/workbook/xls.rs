//! The workbooks of Excel up to 2003.

mod styles;

use std::io::Cursor;

use office_oxide::cfb::{CfbReader, DirEntry};
use office_oxide::xls::{CellValue, Sheet, XlsDocument, XlsError};
use office_oxide::xlsx::CellRef;
use office_oxide::xlsx::date::DateTimeValue;

use super::{Book, Cell, Merge, Note};
use crate::remark::remark;
use crate::source::formats::{broken, embedded};
use crate::source::{Reason, Skip};
use styles::Styles;

/// A container with a workbook's stream, or else the bare records of Excel 4 and before.
pub fn is_one(bytes: &[u8]) -> bool {
    let has_stream = |file: CfbReader<_>| file.has_stream("Workbook") || file.has_stream("Book");
    matches!(bytes, [9, 0 | 2 | 4 | 8, _, 0, ..]) || CfbReader::new(Cursor::new(bytes)).is_ok_and(has_stream)
}

pub fn read(bytes: &[u8], book: &mut Book) -> Result<(), Skip> {
    let workbook = XlsDocument::from_reader(Cursor::new(bytes)).map_err(|error| match error {
        XlsError::Encrypted | XlsError::EncryptionNotSupported(_) => {
            Reason::Encrypted.because("is encrypted; save it without a password")
        }
        error => broken("XLS", error),
    })?;
    // Half a sheet would pass for the whole, and its totals for wrong.
    if workbook.truncated() {
        return Err(broken("XLS", workbook.notices().join(" ").trim_matches(['[', ']'])));
    }
    let styles = Styles::read(bytes);
    for sheet in &workbook.sheets {
        for (values, row) in sheet.rows.iter().zip(0..) {
            for (value, column) in values.iter().zip(0..).filter(|(value, _)| **value != CellValue::Empty) {
                let cell = match &styles {
                    Some(styles) => styles.show(sheet, (row, column), value),
                    None => approximately(sheet, (row, column), value),
                };
                book.put(row, column, cell)?;
            }
        }
        let merge = |&(top, bottom, left, right): &(u16, u16, u16, u16)| Merge {
            rows: top.into()..=bottom.into(),
            columns: left.into()..=right.into(),
        };
        book.end_sheet(&sheet.name, &Vec::from_iter(sheet.merged_cells.iter().map(merge)))?;
        let comments = sheet.comments.iter().map(|comment| {
            Note::on_cell(CellRef { row: comment.row.into(), col: comment.col.into() }, &comment.text)
        });
        book.add_notes(&sheet.name, comments)?;
    }
    let drawings = styles.map(|styles| styles.drawings).unwrap_or_default();
    let has_text_boxes = drawings.texts > workbook.sheets.iter().map(|sheet| sheet.comments.len()).sum();
    let is_object = |entry: &&DirEntry| entry.name.starts_with("MBD");
    let objects =
        CfbReader::new(Cursor::new(bytes)).map_or(0, |file| file.entries().iter().filter(is_object).count());
    let losses = [
        embedded::pictures(workbook.images().iter().map(|picture| &picture.data)),
        embedded::objects(objects),
        embedded::charts(drawings.charts),
        has_text_boxes.then(|| remark!("its text boxes; save it as XLSX to keep them")),
    ];
    book.extraction.losses.extend(losses.into_iter().flatten());
    Ok(())
}

/// For files of Excel 4 and before, whose styles only the parser knows. Its dates and percentages are right, but its
/// other formats may not be.
fn approximately(sheet: &Sheet, (row, column): (u32, u32), value: &CellValue) -> Cell {
    let text = sheet.display_text(row as usize, column as usize).unwrap_or_default();
    let is_date = DateTimeValue::parse_iso8601(&text.replace(' ', "T")).is_some();
    match *value {
        CellValue::Number(number) if text.ends_with('%') => {
            Cell { number: Some(number), ..Cell::of_text(&text) }
        }
        CellValue::Number(number) if !is_date => super::Format::Plain.show(number),
        _ => Cell::of_text(&text),
    }
}
