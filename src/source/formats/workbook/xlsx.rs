//! The workbooks of Excel since 2007.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Cursor;
use std::sync::LazyLock;

use office_oxide::ir::VerticalAlign;
use office_oxide::xlsx::{self, CellRef, CellValue, Worksheet, XlsxDocument};
use quick_xml::escape::escape;
use regex::{Captures, Regex};

use super::chart::{Chart, MOST_CELLS};
use super::{Book, Cell, Format, Merge, Note};
use crate::source::Skip;
use crate::source::formats::broken;
use crate::source::formats::marks::{Marks, Script};
use crate::source::formats::package::{self, Package};
use crate::source::formats::xml::Element;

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
    let (mut package, mut paths) = (package::open("XLSX", &bytes)?, Vec::new());
    for (_, main) in package::related(&mut package, "", "officeDocument") {
        paths.extend(
            ["worksheet", "chartsheet"].map(|kind| package::related(&mut package, &main, kind)).concat(),
        );
    }
    for sheet in &workbook.worksheets {
        for ((row, column), cell) in placed(sheet) {
            book.put(row, column, shown(&workbook, cell, &formats))?;
        }
        let merges: Vec<_> = sheet.merged_cells.iter().filter_map(|range| area(range)).collect();
        book.end_sheet(&sheet.name, &merges)?;
        let id = workbook
            .workbook
            .sheets
            .iter()
            .find(|listed| listed.name == sheet.name)
            .map(|listed| &listed.rel_id);
        if let Some((_, path)) = paths.iter().find(|(own, _)| Some(own) == id) {
            let cells = |reference: &str| cells_at(&workbook, reference, &formats).unwrap_or_default();
            book.add_charts(
                &sheet.name,
                charts(&mut package, path).iter().map(|part| Chart::read_with(part, cells)),
            )?;
        }
        let comments = sheet.comments.iter().map(|comment| Note::on_cell(&comment.cell_ref, &comment.text));
        let boxes = sheet.text_shapes.iter().map(|shape| Note::in_box(&shape.text));
        book.add_notes(&sheet.name, comments.chain(boxes))?;
    }
    Ok(())
}

/// A cell need not name its place. The parser then counts its row from 1, and all others from 0.
fn placed(sheet: &Worksheet) -> impl Iterator<Item = ((u32, u32), &xlsx::Cell)> {
    sheet.rows.iter().flat_map(|row| {
        row.cells.iter().map(|cell| {
            let CellRef { row: own, col } = cell.reference;
            ((if own == row.index { own.saturating_sub(1) } else { own }, col), cell)
        })
    })
}

/// The parts of the charts that are drawn on a sheet.
fn charts(package: &mut Package, sheet: &str) -> Vec<Element> {
    let drawings = package::related(package, sheet, "drawing");
    let paths: Vec<_> =
        drawings.iter().flat_map(|(_, path)| package::related(package, path, "chart")).collect();
    paths.iter().filter_map(|(_, path)| package::part(package, path)).collect()
}

/// The cells of a part of one row or column, such as `'Costs 2026'!$B$2:$B$9`.
fn cells_at(workbook: &XlsxDocument, reference: &str, formats: &[Format]) -> Option<Vec<Cell>> {
    let (name, range) = reference.rsplit_once('!')?;
    let name =
        name.strip_prefix('\'').and_then(|name| name.strip_suffix('\'')).unwrap_or(name).replace("''", "'");
    let (sheet, Merge { rows, columns }) =
        (workbook.worksheets.iter().find(|sheet| sheet.name == name)?, area(&range.replace('$', ""))?);
    let mut cells = Vec::new();
    for ((row, col), cell) in placed(sheet) {
        if rows.contains(&row) && columns.contains(&col) {
            let index = MOST_CELLS.min((row - rows.start()).max(col - columns.start()) as usize);
            cells.resize(cells.len().max(index + 1), Cell::default());
            cells[index] = shown(workbook, cell, formats);
        }
    }
    Some(cells)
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
