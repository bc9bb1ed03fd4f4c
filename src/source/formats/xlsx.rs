//! Excel workbooks. A sheet is a line with its name, then one line for each row, with tabs between cells.

mod merges;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::io::Cursor;
use std::sync::LazyLock;

use office_oxide::ir::VerticalAlign;
use office_oxide::xlsx::{Cell, CellValue, XlsxDocument};
use quick_xml::escape::escape;
use regex::{Captures, Regex};

use super::marks::{self, Marks, Script};
use super::xml::Element;
use super::{Parts, broken, package};
use crate::source::Skip;
use crate::source::document::{LARGEST_TEXT, SHEET_MARK, too_much_text};
use crate::text::single_spaced;

/// The cells that show something, by row and column, both from 0.
type Grid = BTreeMap<(u32, u32), String>;

pub fn sheets(bytes: &[u8]) -> Result<Parts, Skip> {
    let bytes = package::rewritten("XLSX", bytes, "rPr", strike_as_italic)?;
    let workbook = XlsxDocument::from_reader(Cursor::new(&*bytes)).map_err(|error| broken("XLSX", error))?;
    // Half a sheet would pass for the whole, and its totals for wrong.
    let damaged = workbook.worksheets.iter().find_map(|sheet| Some((&sheet.name, sheet.damage.as_ref()?)));
    if let Some((name, cause)) = damaged.or(workbook.unreadable_sheets.first().map(|(name, why)| (name, why)))
    {
        return Err(broken("XLSX", format!("sheet {name}: {cause}")));
    }
    let (date_styles, mut room) = (workbook.date_style_indices(), LARGEST_TEXT as usize);
    let mut parts = Vec::new();
    for sheet in &workbook.worksheets {
        let mut grid = Grid::new();
        for cell in sheet.rows.iter().flat_map(|row| &row.cells) {
            let text = shown(&workbook, cell, &date_styles);
            if !text.is_empty() {
                room = room.checked_sub(text.len()).ok_or_else(too_much_text)?;
                grid.insert((cell.reference.row, cell.reference.col), text);
            }
        }
        merges::fill(sheet, &mut grid, &mut room)?;
        if !grid.is_empty() {
            parts.push(Some(lines(&sheet.name, &grid)?));
        }
    }
    Ok(parts)
}

/// As Excel shows it, but with dates in ISO 8601, which no reader can take for another day.
fn shown(workbook: &XlsxDocument, cell: &Cell, date_styles: &HashSet<u32>) -> String {
    let styles = workbook.styles.as_ref().zip(cell.style_index);
    let is_date = cell.style_index.is_some_and(|style| date_styles.contains(&style));
    let counts_hours = || {
        let format = styles.and_then(|(styles, style)| styles.number_format_for(style));
        format.is_some_and(|format| format.contains("[h"))
    };
    let mut text = String::new();
    match cell.value {
        CellValue::Number(days) if is_date && days >= 0.0 && (days < 1.0 || counts_hours()) => {
            text = time_of(days);
        }
        // A sum such as 0.1 + 0.2 is stored with more digits than the 15 that Excel shows.
        CellValue::Number(number) if !is_date => {
            let rounded = CellValue::Number(format!("{number:.14e}").parse().unwrap_or(number));
            let cell = Cell::new(cell.reference.clone(), rounded, cell.style_index);
            workbook.write_cell_value_fast(&cell, &mut text, date_styles);
        }
        _ => workbook.write_cell_value_fast(cell, &mut text, date_styles),
    }
    let is_struck = styles.and_then(|(styles, style)| styles.font_for(style)).is_some_and(|font| font.strike);
    let whole = || if is_struck { marks::struck(&text) } else { text.clone() };
    single_spaced(&unescaped(&marked_runs(workbook, cell, is_struck).unwrap_or_else(whole)))
}

/// The parser forgets whether a part of a cell is struck, but not whether it is italic, which kb has no use for.
fn strike_as_italic(font: &Element) -> String {
    let (is_struck, script) =
        (font.toggle("strike") == Some(true), font.value("vertAlign").unwrap_or_default());
    format!(r#"<rPr><i val="{is_struck}"/><vertAlign val="{}"/></rPr>"#, escape(script))
}

/// The text of a cell that is formatted in parts, in which "10⁶" must not become "106". A part with no font of
/// its own is struck if the cell is.
fn marked_runs(workbook: &XlsxDocument, cell: &Cell, is_struck: bool) -> Option<String> {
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
        (Marks { is_struck: run.italic.unwrap_or(is_struck), script }, run.text.clone())
    });
    // A sheet is not Markdown, and needs no escapes.
    Some(marks::unescaped(&marks::markdown(&Vec::from_iter(marked))).into_owned())
}

/// Excel writes a character that XML cannot hold by its code, such as `_x000D_` in a pasted line end.
fn unescaped(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("_x([0-9A-Fa-f]{4})_").expect("the pattern is valid"));
    ESCAPE.replace_all(text, |found: &Captures| {
        let character = u32::from_str_radix(&found[1], 16).ok().and_then(char::from_u32);
        character.filter(|c| !c.is_control()).unwrap_or(' ').to_string()
    })
}

/// A time of day or a duration, which has no date.
fn time_of(days: f64) -> String {
    let seconds = (days * 86_400.0).round() as u64;
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// An empty row is an empty line, so rows are counted as lines are. Columns that are empty throughout are left out.
fn lines(name: &str, grid: &Grid) -> Result<String, Skip> {
    let mut columns: Vec<_> = grid.keys().map(|&(_, column)| column).collect();
    columns.sort_unstable();
    columns.dedup();
    let mut text = format!("{SHEET_MARK}{}\n", single_spaced(name));
    let (mut at_row, mut at_column) = (0, 0);
    for (&(row, column), cell) in grid {
        if row > at_row {
            text.extend((at_row..row).map(|_| '\n'));
            (at_row, at_column) = (row, 0);
        }
        let column = columns.partition_point(|&other| other < column);
        text.extend((at_column..column).map(|_| '\t'));
        at_column = column;
        text += cell;
        if text.len() as u64 > LARGEST_TEXT {
            return Err(too_much_text());
        }
    }
    Ok(text)
}
