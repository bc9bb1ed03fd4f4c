//! The workbooks of Excel since 2007.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Cursor;
use std::sync::LazyLock;

use office_oxide::ir::VerticalAlign;
use office_oxide::xlsx::{self, CellRef, CellValue, XlsxDocument};
use quick_xml::escape::escape;
use regex::{Captures, Regex};

use super::number::Format;
use super::{Book, Cell, Merge};
use crate::source::Skip;
use crate::source::formats::marks::{Marks, Script};
use crate::source::formats::xml::Element;
use crate::source::formats::{broken, package};

pub fn read(bytes: &[u8], book: &mut Book) -> Result<(), Skip> {
    let bytes = package::rewritten("XLSX", bytes, "rPr", strike_as_italic)?;
    let workbook = XlsxDocument::from_reader(Cursor::new(&*bytes)).map_err(|error| broken("XLSX", error))?;
    // Half a sheet would pass for the whole, and its totals for wrong.
    let damaged = workbook.worksheets.iter().find_map(|sheet| Some((&sheet.name, sheet.damage.as_ref()?)));
    if let Some((name, cause)) = damaged.or(workbook.unreadable_sheets.first().map(|(name, why)| (name, why)))
    {
        return Err(broken("XLSX", format!("sheet {name}: {cause}")));
    }
    let formats = formats(&workbook);
    for sheet in &workbook.worksheets {
        for cell in sheet.rows.iter().flat_map(|row| &row.cells) {
            book.put(cell.reference.row, cell.reference.col, shown(&workbook, cell, &formats))?;
        }
        let merges: Vec<_> = sheet.merged_cells.iter().filter_map(|range| area(range)).collect();
        book.end_sheet(&sheet.name, &merges)?;
    }
    Ok(())
}

/// The number format of each style.
fn formats(workbook: &XlsxDocument) -> Vec<Format> {
    let Some(styles) = &workbook.styles else { return Vec::new() };
    let format = |id| {
        Format::of_id(id, styles.number_formats.get(&id).map(String::as_str), workbook.workbook.date1904)
    };
    styles.cell_formats.iter().map(|style| format(style.number_format_id)).collect()
}

/// `A1:C2`
fn area(range: &str) -> Option<Merge> {
    let (first, last) = range.split_once(':').unwrap_or((range, range));
    let (first, last) = CellRef::parse(first).zip(CellRef::parse(last))?;
    Some(Merge { rows: first.row..=last.row, columns: first.col..=last.col })
}

fn shown(workbook: &XlsxDocument, cell: &xlsx::Cell, formats: &[Format]) -> Cell {
    let styles = workbook.styles.as_ref().zip(cell.style_index);
    let is_struck = styles.and_then(|(styles, style)| styles.font_for(style)).is_some_and(|font| font.strike);
    if let CellValue::Number(number) = cell.value {
        let format = formats.get(cell.style_index.unwrap_or(0) as usize);
        return format.unwrap_or(&Format::Plain).show(number).struck_if(is_struck);
    }
    marked_runs(workbook, cell, is_struck).unwrap_or_else(|| {
        let mut text = String::new();
        workbook.write_cell_value_fast(cell, &mut text, &HashSet::new());
        Cell::of_text(&unescaped(&text)).struck_if(is_struck)
    })
}

/// The parser forgets whether a part of a cell is struck, but not whether it is italic, which kb has no use for.
fn strike_as_italic(font: &Element) -> String {
    let (is_struck, script) =
        (font.toggle("strike") == Some(true), font.value("vertAlign").unwrap_or_default());
    format!(r#"<rPr><i val="{is_struck}"/><vertAlign val="{}"/></rPr>"#, escape(script))
}

/// A part with no font of its own is struck if the cell is.
fn marked_runs(workbook: &XlsxDocument, cell: &xlsx::Cell, is_struck: bool) -> Option<Cell> {
    let runs = match cell.value {
        CellValue::SharedString(index) => workbook.shared_strings.get_shared(index)?.rich_text.as_ref()?,
        _ => cell.rich_runs()?,
    };
    let marked = runs.iter().map(|run| {
        let script = match run.vert_align {
            Some(VerticalAlign::Superscript) => Script::Super,
            Some(VerticalAlign::Subscript) => Script::Sub,
            _ => Script::Baseline,
        };
        (Marks { is_struck: run.italic.unwrap_or(is_struck), script }, unescaped(&run.text).into_owned())
    });
    Some(Cell::of_runs(&Vec::from_iter(marked)))
}

/// Excel writes a character that XML cannot hold by its code, such as `_x000D_` in a pasted line end.
fn unescaped(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("_x([0-9A-Fa-f]{4})_").expect("the pattern is valid"));
    ESCAPE.replace_all(text, |found: &Captures| {
        let character = u32::from_str_radix(&found[1], 16).ok().and_then(char::from_u32);
        character.unwrap_or(' ').to_string()
    })
}
