//! Paragraphs, lists, tables and shapes, in the order that they are read.

use std::collections::{HashMap, HashSet};

use super::styles::{Counts, Styles};
use crate::source::formats::html;
use crate::source::formats::marks::{self, Marks};
use crate::source::formats::package::Package;
use crate::source::formats::pptx::order::{Frame, TextBox, in_reading_order};
use crate::source::formats::prose::{self, Prose, Runs};
use crate::source::formats::table::{self, Cell};
use crate::source::formats::xml::Element;

/// A row or cell that is repeated more often than this only fills its table up to the edge.
const MOST_REPEATS: usize = 64;
const DEEPEST_HEADING: usize = 10;

pub struct Writer<'a> {
    package: Package<'a>,
    styles: Styles<'a>,
    /// Tracked deletions that are not yet written, by id.
    deletions: HashMap<&'a str, &'a Element>,
    /// Of the last list in each style, for one that goes on from it.
    lists: HashMap<&'a str, Counts>,
    headings: Counts,
    /// The embedded objects that have been read, since one may embed itself.
    objects: HashSet<String>,
}

impl<'a> Writer<'a> {
    pub fn new(package: Package<'a>, styles: Styles<'a>, changes: Option<&'a Element>) -> Self {
        let regions = changes.into_iter().flat_map(|changes| &changes.children);
        let deletions = regions.filter_map(|region| region.attribute("id").zip(region.child("deletion")));
        let (lists, headings, objects) = Default::default();
        Self { package, styles, deletions: deletions.collect(), lists, headings, objects }
    }

    pub fn story(&mut self, parent: &'a Element) -> String {
        let mut prose = Prose::default();
        parent.children.iter().for_each(|child| self.block(child, &mut prose));
        prose.finish()
    }

    pub fn slide(&mut self, page: &'a Element) -> String {
        let (mut title, mut boxes) = (String::new(), Vec::new());
        let mut hidden = String::new();
        let mut shapes: Vec<_> = page.children.iter().rev().collect();
        while let Some(shape) = shapes.pop() {
            match shape.attribute("class") {
                Some("title") => title += &self.story(shape),
                // These repeat on every slide.
                Some("header" | "footer" | "date-time" | "page-number") => {}
                _ if shape.attribute("display") == Some("none") => {
                    hidden.extend(self.text_box(shape).map(|shape| marks::hidden(&shape.markup) + "\n\n"))
                }
                _ if shape.name == "g" => shapes.extend(shape.children.iter().rev()),
                _ => boxes.extend(self.text_box(shape)),
            }
        }
        let content: String = in_reading_order(boxes).into_iter().map(|shape| shape.markup).collect();
        let frames = page.child("notes").into_iter().flat_map(|notes| &notes.children);
        let frames = frames.filter(|frame| frame.attribute("class").is_none_or(|class| class == "notes"));
        let notes: String = frames.map(|frame| self.story(frame)).collect();
        let is_hidden = self.styles.property(page, "drawing-page-properties", "visibility") == Some("hidden");
        prose::slide(&title, is_hidden, &(content + &hidden), &notes)
    }

    fn text_box(&mut self, shape: &'a Element) -> Option<TextBox> {
        let mut prose = Prose::default();
        self.block(shape, &mut prose);
        let markup = Some(prose.finish()).filter(|markup| !markup.is_empty())?;
        let stretch = |start, size| {
            let start = length(shape, start)?;
            Some(start..start + length(shape, size)?)
        };
        let frame = stretch("x", "width").zip(stretch("y", "height"));
        Some(TextBox {
            frame: frame.map_or(Frame::UNPLACED, |(across, down)| Frame { across, down }),
            line: Some(markup.trim().to_owned()).filter(|line| !line.contains('\n')),
            length: markup.trim().len(),
            is_bold: false,
            markup,
        })
    }

    fn block(&mut self, block: &'a Element, prose: &mut Prose) {
        match block.name.as_str() {
            "h" => self.heading(block, String::new(), prose),
            "p" => {
                let runs = self.runs(block, prose);
                if self.styles.is_title(block) { prose.heading(1, &runs) } else { prose.paragraph(&runs) }
            }
            "list" => {
                let first = block.child("list-item").and_then(|item| item.children.first());
                let name = block.attribute("style-name").or_else(|| self.styles.list_of(first?));
                let goes_on = block.attribute("continue-numbering") == Some("true")
                    || block.attribute("continue-list").is_some();
                let name = name.unwrap_or_default();
                let mut counts = self.lists.remove(name).filter(|_| goes_on).unwrap_or_default();
                self.list(block, self.styles.list(name), 0, &mut counts, prose);
                self.lists.insert(name, counts);
            }
            "table" => {
                let mut rows = Vec::new();
                self.rows(block, false, &mut rows);
                if block.attribute("use-first-row-styles") == Some("true") {
                    rows.iter_mut().take(1).flatten().for_each(|cell| cell.is_header = true);
                }
                prose.block(&table::from_cells(&rows));
            }
            "annotation" => prose.comment(&self.story(block)),
            "object" => prose.block(&self.object(block).unwrap_or_default()),
            "section" if block.attribute("display") == Some("none") => {}
            // These are read elsewhere, or are the templates of an index.
            name if matches!(name, "tracked-changes" | "notes") || name.ends_with("-source") => {}
            _ => block.children.iter().for_each(|child| self.block(child, prose)),
        }
    }

    /// A heading in a list has that list's `label`, and any other is numbered by the outline.
    fn heading(&mut self, heading: &'a Element, mut label: String, prose: &mut Prose) {
        let level = number(heading, "outline-level").unwrap_or(1).clamp(1, DEEPEST_HEADING);
        let mut runs = self.runs(heading, prose);
        if label.is_empty() && heading.attribute("is-list-header") != Some("true") {
            let restart = number(heading, "start-value").and_then(|start| start.try_into().ok());
            label = self.headings.next(self.styles.outline, level - 1, restart);
        }
        if runs.iter().any(|(_, text)| !text.trim().is_empty()) {
            runs.insert(0, (Marks::default(), label + " "));
        }
        prose.heading(level, &runs);
    }

    fn list(
        &mut self,
        list: &'a Element,
        style: Option<&'a Element>,
        level: usize,
        counts: &mut Counts,
        prose: &mut Prose,
    ) {
        for item in &list.children {
            // Only an item's first paragraph has its label.
            let mut is_labelled = item.name != "list-item";
            for block in &item.children {
                let restart = number(item, "start-value").and_then(|start| start.try_into().ok());
                let mut label = || match std::mem::replace(&mut is_labelled, true) {
                    false => counts.next(style, level, restart),
                    true => String::new(),
                };
                match block.name.as_str() {
                    "h" => self.heading(block, label(), prose),
                    "p" => {
                        let runs = self.runs(block, prose);
                        prose.item(level, &label(), &runs);
                    }
                    "list" => self.list(block, style, level + 1, counts, prose),
                    _ => self.block(block, prose),
                }
            }
        }
    }

    fn rows(&mut self, group: &'a Element, is_header: bool, rows: &mut Vec<Vec<Cell>>) {
        let repeats =
            |element, name| number(element, name).filter(|&count| count <= MOST_REPEATS).unwrap_or(1);
        for row in &group.children {
            if row.name != "table-row" {
                self.rows(row, is_header || row.name == "table-header-rows", rows);
                continue;
            }
            let texts: Vec<_> = row.all("table-cell").map(|cell| (cell, self.story(cell))).collect();
            let cells = texts.iter().flat_map(|(cell, markdown)| {
                (0..repeats(cell, "number-columns-repeated")).map(|_| Cell {
                    // Decks from PowerPoint have the text of each cell in a list.
                    markdown: (markdown.trim().strip_prefix("- ").filter(|item| !item.contains("\n- ")))
                        .unwrap_or(markdown.trim())
                        .to_owned(),
                    columns: number(cell, "number-columns-spanned").unwrap_or(1),
                    rows: number(cell, "number-rows-spanned").unwrap_or(1),
                    is_header,
                })
            });
            rows.extend((0..repeats(row, "number-rows-repeated")).map(|_| cells.clone().collect()));
        }
    }

    /// A formula, or the table behind a chart.
    fn object(&mut self, object: &Element) -> Option<String> {
        let folder = object.attribute("href")?.trim_start_matches("./").trim_end_matches('/');
        self.objects.insert(folder.to_owned()).then_some(())?;
        let xml = super::text_of(&mut self.package, &format!("{folder}/content.xml")).ok()?;
        let content = Element::parse(&xml).ok()?;
        if content.name == "math" {
            return html::markdown(&format!("<main>{}</main>", xml.replace("math:", ""))).ok();
        }
        let mut writer = Writer::new(self.package.clone(), Styles::new(&content, &content), None);
        writer.objects.clone_from(&self.objects);
        Some(writer.story(content.child("body")?))
    }

    fn runs(&mut self, paragraph: &'a Element, prose: &mut Prose) -> Runs {
        let mut runs = Runs::new();
        self.inline(paragraph, Marks::default(), &mut runs, prose);
        runs.retain(|(_, text)| !text.is_empty());
        runs
    }

    fn inline(&mut self, parent: &'a Element, outer: Marks, runs: &mut Runs, prose: &mut Prose) {
        let Some(marks) = self.styles.marks(parent, outer) else { return };
        let spaced = |text: &str| (marks, text.replace(['\n', '\r'], " "));
        let mut written = 0;
        for child in &parent.children {
            runs.push(spaced(&parent.text[written..child.position]));
            written = child.position;
            match child.name.as_str() {
                "s" | "tab" => runs.push(spaced(" ")),
                "line-break" => runs.push((marks, "\n".to_owned())),
                "note" => {
                    let number = child.child("note-citation").map_or("", |citation| &citation.text);
                    let text = child.child("note-body").map(|body| self.story(body)).unwrap_or_default();
                    prose.aside(&format!("[note {}] {text}", marks::escaped(number)));
                    runs.push((Marks::default(), format!(" [note {number}]")));
                }
                "annotation" => prose.comment(&self.story(child)),
                "change" => {
                    let deleted = child.attribute("change-id").and_then(|id| self.deletions.remove(id));
                    let start = runs.len();
                    deleted.into_iter().for_each(|deleted| self.inline(deleted, marks, runs, prose));
                    runs[start..].iter_mut().for_each(|(marks, _)| marks.is_struck = true);
                }
                "frame" if let Some(object) = child.child("object") => {
                    match self.object(object).unwrap_or_default().trim() {
                        table if table.contains('\n') => prose.aside(table),
                        formula => runs.push(spaced(&format!(" {} ", marks::unescaped(formula)))),
                    }
                }
                "frame" | "custom-shape" | "rect" | "ellipse" | "g" => prose.aside(&self.story(child)),
                "ruby-text" | "change-info" | "desc" => {}
                _ => self.inline(child, marks, runs, prose),
            }
        }
        runs.push(spaced(&parent.text[written..]));
    }
}

fn number(element: &Element, attribute: &str) -> Option<usize> {
    element.attribute(attribute)?.parse().ok()
}

/// In the unit of PowerPoint's frames, of which an inch has 914,400.
fn length(shape: &Element, attribute: &str) -> Option<f64> {
    let units = [("cm", 360_000.0), ("mm", 36_000.0), ("in", 914_400.0), ("pt", 12_700.0)];
    let length = shape.attribute(attribute)?;
    let in_unit = |(unit, size): &(&str, f64)| Some(length.strip_suffix(unit)?.parse::<f64>().ok()? * size);
    units.iter().find_map(in_unit).filter(|length| length.is_finite())
}
