//! Many programs' "export to Excel" writes text under the name `.xls`, since Excel opens it all the same:
//! HTML, Excel's XML of 2003, or rows with delimiters.

use std::collections::HashMap;

use dom_query::{Document, Selection};

use super::{Book, Cell, Format, MOST_COLUMNS, MOST_ROWS, Merge, iso_date};
use crate::source::formats::broken;
use crate::source::formats::xml::Element;
use crate::source::{Dialect, FileType, Skip};

const XML_2003: &str = "urn:schemas-microsoft-com:office:spreadsheet";
const UNNAMED_SHEET: &str = "Sheet1";

pub fn read(text: &str, book: &mut Book) -> Result<(), Skip> {
    match text.trim_start().starts_with('<') {
        true if text.contains(XML_2003) && text.contains("Worksheet ") => xml(text, book),
        true => html(text, book),
        false => delimited(text, book),
    }
}

fn delimited(text: &str, book: &mut Book) -> Result<(), Skip> {
    let records = || Dialect::of(text, FileType::Delimited).records(text, 0..text.len());
    if records().filter(|record| record.cells.len() > 1).nth(1).is_none() {
        return Err(broken("a workbook", "it holds no table"));
    }
    for (record, row) in records().zip(0..) {
        for (cell, column) in record.cells.into_iter().zip(0..) {
            let value = &text[cell.range];
            let value = if cell.is_quoted { &value.replace("\"\"", "\"") } else { value };
            book.put(row, column, Cell::of_text(value))?;
        }
    }
    book.end_sheet(UNNAMED_SHEET, &[])
}

fn html(text: &str, book: &mut Book) -> Result<(), Skip> {
    let page = Document::from(text);
    page.select("br").replace_with_html(" ");
    let (mut merges, mut row) = (Vec::new(), 0);
    // For each column, the first row that no cell above covers.
    let mut free_from = Vec::<u32>::new();
    for line in page.select("h1, h2, h3, p, caption, tr, table").iter() {
        // A cell that holds a table only lays out the page.
        let is_in_cell =
            || line.ancestors(None).filter("td, th").iter().any(|cell| !cell.select("table").exists());
        if line.is("table") {
            row += u32::from(row > 0);
            continue;
        } else if (!line.is("tr") && is_in_cell()) || line.select("table").exists() {
            continue;
        }
        let (cells, mut column) = (if line.is("tr") { line.children() } else { line }, 0);
        for cell in cells.iter() {
            column += free_from.iter().skip(column as usize).take_while(|&&free| free > row).count() as u32;
            let (width, height) = (span(&cell, "colspan").min(MOST_COLUMNS), span(&cell, "rowspan"));
            book.put(row, column, Cell::of_text(&cell.text()))?;
            let end = MOST_COLUMNS.min(column + width).max(column);
            if height > 1 {
                free_from.resize(free_from.len().max(end as usize), 0);
                free_from[column as usize..end as usize].fill(row.saturating_add(height));
            }
            merges.extend(Merge::of_size((row, column), height, width));
            column = end;
        }
        row += 1;
    }
    book.end_sheet(UNNAMED_SHEET, &merges)
}

fn span(cell: &Selection, name: &str) -> u32 {
    cell.attr(name).and_then(|count| count.trim().parse().ok()).unwrap_or(1).clamp(1, MOST_ROWS)
}

fn xml(text: &str, book: &mut Book) -> Result<(), Skip> {
    let workbook = Element::parse(text).map_err(|error| broken("XLS", error))?;
    let number =
        |element: &Element, name| element.attribute(name)?.parse::<u32>().ok().map(|n| n.min(MOST_ROWS));
    let position =
        |element, next: u32| number(element, "Index").map_or(next, |index| index.saturating_sub(1));
    let styles = workbook.child("Styles").into_iter().flat_map(|styles| &styles.children);
    let format = |style: &Element| {
        let code = match style.child("NumberFormat")?.attribute("Format")? {
            "Percent" => "0.00%",
            // The other formats that go by a name, such as `Standard`, have no placeholder for a digit.
            code => Some(code).filter(|code| code.contains(['0', '#']))?,
        };
        Some((style.attribute("ID")?.to_owned(), Format::of_code(code, false)))
    };
    let formats: HashMap<_, _> = styles.filter_map(format).collect();
    for sheet in workbook.all("Worksheet") {
        let (mut merges, mut row) = (Vec::new(), 0);
        for line in sheet.all("Table").flat_map(|table| table.all("Row")) {
            let mut column = 0;
            row = position(line, row);
            for cell in line.all("Cell") {
                column = position(cell, column).min(MOST_COLUMNS);
                let format = cell.attribute("StyleID").and_then(|style| formats.get(style));
                if let Some(data) = cell.child("Data") {
                    book.put(row, column, value(data, format.unwrap_or(&Format::Plain)))?;
                }
                let [height, width] =
                    ["MergeDown", "MergeAcross"].map(|name| 1 + number(cell, name).unwrap_or(0));
                merges.extend(Merge::of_size((row, column), height, width));
                column += width;
            }
            row += 1;
        }
        book.end_sheet(sheet.attribute("Name").unwrap_or(UNNAMED_SHEET), &merges)?;
    }
    Ok(())
}

fn value(data: &Element, format: &Format) -> Cell {
    match data.attribute("Type") {
        Some("Number") if let Ok(number) = data.text.trim().parse() => format.show(number),
        Some("DateTime") => iso_date(&data.text),
        _ => Cell::of_text(&all_text(data)),
    }
}

fn all_text(element: &Element) -> String {
    let (mut text, mut written) = (String::new(), 0);
    for child in &element.children {
        text = text + &element.text[written..child.position] + &all_text(child);
        written = child.position;
    }
    text + &element.text[written..]
}
