//! OpenDocument spreadsheets. They save each cell's text as it is shown, so no format needs to be applied.

use anyhow::Result;
use office_oxide::xlsx::CellRef;
use quick_xml::Reader;
use quick_xml::events::Event;

use super::chart::Chart;
use super::{Book, Cell, Format, MOST_COLUMNS, MOST_ROWS, Merge, Note, Wording, iso_date};
use crate::source::Skip;
use crate::source::document::too_much_text;
use crate::source::formats::broken;
use crate::source::formats::marks::Marks;
use crate::source::formats::odf::{self, Styles};
use crate::source::formats::package::{self, Package};
use crate::source::formats::xml::Element;

/// What is read as a tree. A whole sheet would take ten times the memory of its XML.
const SMALL_PARTS: [&str; 4] = ["automatic-styles", "table-column", "table-row", "shapes"];

enum Part {
    Small(Element),
    SheetStart(String),
    SheetEnd,
}

#[derive(Default)]
struct Sheet {
    name: String,
    /// The next one.
    row: u32,
    /// Of the cells in each column that have no style of their own.
    column_styles: Vec<String>,
    merges: Vec<Merge>,
    /// The folders of its charts.
    objects: Vec<String>,
    notes: Vec<Note>,
}

pub fn read(bytes: &[u8], book: &mut Book) -> Result<(), Skip> {
    let mut package = odf::unlocked("ODS", bytes)?;
    let xml = odf::text_of(&mut package, "content.xml").map_err(|error| broken("ODS", error))?;
    let shared = package::part(&mut package, "styles.xml").unwrap_or_default();
    let (mut reader, mut content) = (Reader::from_str(&xml), Element::default());
    let mut next = || next_part(&mut reader, &xml).map_err(|error| broken("ODS", error));
    let mut current = next()?;
    if let Some(Part::Small(styles)) = current {
        content.children.push(styles);
        current = next()?;
    }
    let (styles, mut sheet) = (Styles::new(&shared, &content), None::<Sheet>);
    while let Some(part) = current {
        match (part, &mut sheet) {
            (Part::SheetStart(name), _) => sheet = Some(Sheet { name, ..Sheet::default() }),
            (Part::Small(element), Some(sheet)) => sheet.add(&element, &styles, book)?,
            (Part::SheetEnd, Some(Sheet { name, merges, objects, notes, .. })) => {
                book.end_sheet(name, merges)?;
                let charts = objects.iter().filter_map(|folder| chart(&mut package, folder, &styles));
                book.add_charts(name, charts)?;
                book.add_notes(name, std::mem::take(notes))?;
                sheet = None;
            }
            _ => {}
        }
        current = next()?;
    }
    sheet.map_or(Ok(()), |sheet| Err(broken("ODS", format!("sheet {} is cut short", sheet.name))))
}

fn next_part(reader: &mut Reader<&[u8]>, xml: &str) -> Result<Option<Part>> {
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event()? {
            Event::Start(tag) if tag.local_name().as_ref() == "table" => {
                let name = Element::opened_by(&tag)?.attribute("name").unwrap_or_default().to_owned();
                return Ok(Some(Part::SheetStart(name)));
            }
            Event::End(tag) if tag.local_name().as_ref() == "table" => return Ok(Some(Part::SheetEnd)),
            // A link keeps a copy of another file's cells.
            Event::Start(tag) if tag.local_name().as_ref() == "dde-links" => {
                _ = reader.read_to_end(tag.name())?
            }
            Event::Start(tag) if SMALL_PARTS.contains(&tag.local_name().as_ref()) => {
                reader.read_to_end(tag.name())?;
                return Ok(Some(Part::Small(Element::parse(
                    &xml[start..reader.buffer_position() as usize],
                )?)));
            }
            Event::Empty(tag) if SMALL_PARTS.contains(&tag.local_name().as_ref()) => {
                return Ok(Some(Part::Small(Element::opened_by(&tag)?)));
            }
            Event::Eof => return Ok(None),
            _ => {}
        }
    }
}

impl Sheet {
    fn add(&mut self, element: &Element, styles: &Styles, book: &mut Book) -> Result<(), Skip> {
        add_objects(element, &mut self.objects);
        match element.name.as_str() {
            "table-column" => {
                let style = element.attribute("default-cell-style-name").unwrap_or_default();
                let width = self.column_styles.len() + count(element, "number-columns-repeated") as usize;
                self.column_styles.resize(width.min(MOST_COLUMNS as usize), style.to_owned());
            }
            "shapes" => {
                self.notes.extend(element.children.iter().map(|shape| Note::in_box(&text_in(shape, styles))))
            }
            "table-row" => self.add_row(element, styles, book)?,
            _ => {}
        }
        Ok(())
    }

    fn add_row(&mut self, row: &Element, styles: &Styles, book: &mut Book) -> Result<(), Skip> {
        let rows = self.row..self.row.saturating_add(count(row, "number-rows-repeated"));
        let mut column = 0;
        for element in &row.children {
            let columns = column..MOST_COLUMNS.min(column + count(element, "number-columns-repeated"));
            for drawn in element.children.iter().filter(|child| child.name != "p") {
                self.notes.push(match drawn.name.as_str() {
                    "annotation" => {
                        Note::on_cell(CellRef { row: rows.start, col: column }, &text_in(drawn, styles))
                    }
                    _ => Note::in_box(&text_in(drawn, styles)),
                });
            }
            let usual = self.column_styles.get(column as usize).map(String::as_str);
            let cell = shown(element, element.attribute("style-name").or(usual), styles);
            if element.name == "table-cell" && !cell.text.is_empty() {
                // A few bytes can repeat a cell all over the sheet.
                if rows.len().saturating_mul(columns.len()) > book.room {
                    return Err(too_much_text());
                }
                for row in rows.clone() {
                    columns.clone().try_for_each(|column| book.put(row, column, cell.clone()))?;
                }
                let [height, width] =
                    ["number-rows-spanned", "number-columns-spanned"].map(|name| count(element, name));
                self.merges.extend(Merge::of_size((rows.start, column), height, width));
            }
            column = columns.end;
        }
        self.row = rows.end;
        Ok(())
    }
}

fn count(element: &Element, name: &str) -> u32 {
    element.attribute(name).and_then(|count| count.parse().ok()).unwrap_or(1).clamp(1, MOST_ROWS)
}

fn text_in(shape: &Element, styles: &Styles) -> String {
    let mut runs = Vec::new();
    for paragraph in shape.descendants("p") {
        add_runs(paragraph, Marks::default(), styles, &mut runs);
        runs.push((Marks::default(), " ".to_owned()));
    }
    Cell::of_runs(&runs).text
}

fn shown(cell: &Element, style: Option<&str>, styles: &Styles) -> Cell {
    let (marks, mut runs) = (styles.marks_of(style, Marks::default()).unwrap_or_default(), Vec::new());
    for paragraph in cell.all("p") {
        add_runs(paragraph, Marks { is_struck: marks.is_struck, ..Marks::default() }, styles, &mut runs);
        runs.push((runs.last().map_or(marks, |(marks, _)| *marks), " ".to_owned()));
    }
    let text = if runs.iter().all(|(marks, _)| *marks == Marks::default()) {
        Cell::of_text(&String::from_iter(runs.iter().map(|(_, text)| text.as_str())))
    } else {
        Cell::of_runs(&runs)
    };
    let number = cell
        .attribute("value")
        .and_then(|number| number.parse::<f64>().ok())
        .filter(|number| number.is_finite());
    let own = match (cell.attribute("date-value"), cell.attribute("time-value").and_then(days), number) {
        (Some(date), ..) => {
            let parts = styles.date_format(style);
            let [before, after] =
                [parts.first(), parts.last()].map(|part| part.map_or("", |part| &part.text));
            Wording::new(before, after).around(&iso_date(date).text)
        }
        (_, Some(days), _) => Format::Duration.show(days),
        // A formula that has failed has the value 0.
        (.., Some(_))
            if text.text.starts_with("Err:")
                || text.text.starts_with('#') && !text.text.starts_with("##") =>
        {
            return text;
        }
        (.., Some(number)) if text.text.is_empty() || text.text.starts_with("##") => {
            Format::Plain.show(number)
        }
        _ if marks.is_struck => return text,
        _ if text.text.is_empty() => Cell::of_text(cell.attribute("string-value").unwrap_or_default()),
        _ => Cell { number, ..text },
    };
    own.struck_if(marks.is_struck)
}

/// `PT37H30M00S`
fn days(duration: &str) -> Option<f64> {
    let (sign, rest) = duration.strip_prefix('-').map_or((1.0, duration), |rest| (-1.0, rest));
    let part = |part: &str| {
        let units = [('D', 1.0), ('H', 24.0), ('M', 1440.0), ('S', 86_400.0)];
        let (number, in_a_day) =
            units.into_iter().find_map(|(unit, in_a_day)| Some((part.strip_suffix(unit)?, in_a_day)))?;
        Some(sign * number.trim_start_matches('T').parse::<f64>().ok()? / in_a_day)
    };
    rest.strip_prefix('P')?.split_inclusive(['D', 'H', 'M', 'S']).map(part).sum()
}

fn add_runs(parent: &Element, outer: Marks, styles: &Styles, runs: &mut Vec<(Marks, String)>) {
    let (marks, mut written) = (styles.marks(parent, outer).unwrap_or(outer), 0);
    for child in &parent.children {
        runs.push((marks, parent.text[written..child.position].to_owned()));
        written = child.position;
        match child.name.as_str() {
            "s" | "tab" | "line-break" => runs.push((marks, " ".to_owned())),
            "ruby-text" | "annotation" => {}
            _ => add_runs(child, marks, styles, runs),
        }
    }
    runs.push((marks, parent.text[written..].to_owned()));
}

fn add_objects(element: &Element, folders: &mut Vec<String>) {
    folders.extend(element.attribute("href").filter(|_| element.name == "object").map(str::to_owned));
    element.children.iter().for_each(|child| add_objects(child, folders));
}

/// A chart keeps a table of what it draws.
fn chart(package: &mut Package, folder: &str, styles: &Styles) -> Option<Chart> {
    let content = package::part(
        package,
        &format!("{}/content.xml", folder.trim_start_matches("./").trim_end_matches('/')),
    )?;
    let chart = content.child("body")?.child("chart")?.child("chart")?;
    let cell = |cell: &Element| match cell.attribute("value") {
        Some("NaN") => Cell::default(),
        _ => shown(cell, None, styles),
    };
    let rows = chart.child("table")?.children.iter().flat_map(|group| group.all("table-row"));
    let mut rows: Vec<Vec<_>> = rows.map(|row| row.children.iter().map(cell).collect()).collect();
    *rows.first_mut()?.first_mut()? = Cell::of_text(Chart::CATEGORY);
    Some(Chart { title: chart.child("title").map(cell).unwrap_or_default().text, rows })
}
