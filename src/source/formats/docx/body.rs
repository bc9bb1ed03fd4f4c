//! Paragraphs and tables, in the order that they are read.

use std::collections::HashMap;
use std::mem::take;

use super::numbering::{Label, Numbering, formatted};
use super::styles::{Styles, style_of};
use super::{Package, symbol};
use crate::source::formats::equation;
use crate::source::formats::marks::{self, Marks, Script};
use crate::source::formats::table::{self, Cell};
use crate::source::formats::xml::Element;
use crate::text::single_spaced;

/// Longer addresses hold data. They are left out, since any number of links may share one.
const LONGEST_ADDRESS: usize = 2000;

pub struct Writer<'a> {
    styles: Styles<'a>,
    numbering: Numbering<'a>,
    addresses: HashMap<&'a str, &'a str>,
    /// Footnotes, endnotes and comments that are not yet written, by kind and id.
    notes: HashMap<(&'a str, &'a str), &'a Element>,
    note_counts: HashMap<&'a str, u32>,
    /// Those that are not yet written.
    graphics: HashMap<String, String>,
    /// Notes and text boxes, which follow the paragraph or table that they belong to.
    asides: String,
    /// The level of each open list item, and the column at which its text starts.
    open_items: Vec<(usize, usize)>,
}

/// The text of a paragraph so far.
#[derive(Default)]
struct Line<'a> {
    style: Option<&'a str>,
    markdown: String,
    /// Word splits text anywhere, so runs are kept until it is known where their marks end.
    runs: Vec<(Marks, String)>,
    is_deleted: bool,
    /// The code of the open field.
    field: String,
}

impl Line<'_> {
    fn push_markdown(&mut self, markdown: &str) {
        self.markdown += &marks::markdown(&take(&mut self.runs));
        self.markdown += markdown;
    }

    fn finish(mut self) -> String {
        self.push_markdown("");
        marks::paragraph(&self.markdown)
    }
}

impl<'a> Writer<'a> {
    pub fn new(package: &'a Package) -> Self {
        let notes = package.notes.iter().flat_map(|part| &part.children);
        let links = package.relationships.children.iter();
        Self {
            styles: Styles::new(&package.styles),
            numbering: Numbering::new(&package.numbering),
            addresses: links.filter_map(|link| link.attribute("Id").zip(link.attribute("Target"))).collect(),
            notes: notes
                .filter_map(|note| Some(((note.name.as_str(), note.attribute("id")?), note)))
                .collect(),
            note_counts: HashMap::new(),
            graphics: package.graphics.clone(),
            asides: String::new(),
            open_items: Vec::new(),
        }
    }

    pub fn story(&mut self, parent: &'a Element) -> String {
        let outer = (take(&mut self.asides), take(&mut self.open_items));
        let mut markdown = String::new();
        for block in outermost(parent, &["p", "tbl"]) {
            markdown += &self.block(block);
            // An aside would end the list, so it waits.
            if self.open_items.is_empty() {
                markdown += &take(&mut self.asides);
            }
        }
        markdown += &self.asides;
        (self.asides, self.open_items) = outer;
        markdown
    }

    fn block(&mut self, block: &'a Element) -> String {
        let markdown = if block.name == "p" { self.paragraph(block) } else { self.table(block) };
        if markdown.is_empty() { markdown } else { markdown + "\n\n" }
    }

    fn paragraph(&mut self, paragraph: &'a Element) -> String {
        // A paragraph whose deletion is tracked no longer counts.
        let is_deleted = ["del", "moveFrom"]
            .iter()
            .any(|change| paragraph.child("pPr").and_then(|set| set.child("rPr")?.child(change)).is_some());
        let label = if is_deleted { None } else { self.numbering.next_label(paragraph, &self.styles) };
        let mut line = Line { style: style_of(paragraph), ..Line::default() };
        self.inline(paragraph, &mut line);
        let text = line.finish();
        match (self.styles.heading_level(paragraph), label) {
            _ if text.is_empty() => text,
            (None, Some(label)) => self.item(&label, &text),
            (None, None) => {
                self.open_items.clear();
                text
            }
            (Some(level), label) => {
                self.open_items.clear();
                let number = label.map(|label| label.text).unwrap_or_default();
                take(&mut self.asides)
                    + &single_spaced(&format!("{} {} {text}", "#".repeat(level), marks::escaped(&number)))
            }
        }
    }

    fn item(&mut self, label: &Label, text: &str) -> String {
        self.open_items.retain(|(level, _)| *level < label.level);
        let indent = self.open_items.last().map_or(0, |(_, column)| *column);
        let is_markdown =
            label.text.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u16>().is_ok());
        let (bullet, text) = match is_markdown {
            true => (label.text.as_str(), text.to_owned()),
            false => ("-", marks::paragraph(&format!("{} {text}", marks::escaped(&label.text)))),
        };
        self.open_items.push((label.level, indent + bullet.len() + 1));
        format!("{}{bullet} {text}", " ".repeat(indent))
    }

    fn inline(&mut self, parent: &'a Element, line: &mut Line<'a>) {
        for child in shown(parent) {
            match child.name.as_str() {
                "r" => self.run(child, line),
                "oMath" | "oMathPara" => {
                    let equation = single_spaced(&equation::markdown(child));
                    line.push_markdown(&if line.is_deleted {
                        marks::struck(&equation)
                    } else {
                        format!(" {equation} ")
                    });
                }
                "del" => {
                    let was_deleted = std::mem::replace(&mut line.is_deleted, true);
                    self.inline(child, line);
                    line.is_deleted = was_deleted;
                }
                "hyperlink" if let Some(address) = self.address(child) => {
                    line.push_markdown("[");
                    self.inline(child, line);
                    line.push_markdown(&format!("]({address})"));
                }
                _ => self.inline(child, line),
            }
        }
    }

    fn address(&self, link: &Element) -> Option<String> {
        let address = match link.attribute("id") {
            Some(id) => {
                self.addresses.get(id).filter(|address| address.len() <= LONGEST_ADDRESS)?.to_string()
            }
            None => format!("#{}", link.attribute("anchor")?),
        };
        Some(address.replace(' ', "%20").replace('(', "%28").replace(')', "%29"))
    }

    fn run(&mut self, run: &'a Element, line: &mut Line<'a>) {
        let properties = self.styles.of_run(run, line.style);
        let is_on = |name| properties.iter().find_map(|set| set.toggle(name)) == Some(true);
        if is_on("vanish") {
            return;
        }
        let script = match properties.iter().find_map(|set| set.value("vertAlign")) {
            Some("superscript") => Script::Super,
            Some("subscript") => Script::Sub,
            _ => Script::Baseline,
        };
        let marks = Marks { is_struck: line.is_deleted || is_on("strike") || is_on("dstrike"), script };
        for child in shown(run) {
            let text = match child.name.as_str() {
                "t" | "delText" => child.text.replace(['\n', '\r'], " "),
                "tab" | "ptab" => " ".to_owned(),
                "br" | "cr" => "\n".to_owned(),
                "noBreakHyphen" => "-".to_owned(),
                "sym" => {
                    let code = child.attribute("char").and_then(|code| u32::from_str_radix(code, 16).ok());
                    symbol::character(child.attribute("font").unwrap_or_default(), code.unwrap_or(0xFF))
                        .to_string()
                }
                "instrText" => {
                    line.field += &child.text;
                    continue;
                }
                "fldChar" if let Some(base) = ruby_base(&take(&mut line.field)) => base.to_owned(),
                "fldChar" => child.child("ffData").and_then(chosen).unwrap_or_default().to_owned(),
                "ruby" => {
                    self.inline(child, line);
                    continue;
                }
                name if let Some(kind) = name.strip_suffix("Reference") => {
                    let marker = self.note(kind, child, marks.is_struck).unwrap_or_default();
                    line.runs.push((Marks { script: Script::Baseline, ..marks }, marker));
                    continue;
                }
                _ => {
                    for drawn in outermost(child, &["txbxContent", "chart", "relIds"]) {
                        let id = drawn.attribute("id").or(drawn.attribute("dm"));
                        let markdown =
                            id.and_then(|id| self.graphics.remove(id)).unwrap_or_else(|| self.story(drawn));
                        self.asides += &markdown;
                    }
                    continue;
                }
            };
            line.runs.push((marks, text));
        }
    }

    /// Sets a note or a comment aside, and gives the marker that stands for it.
    fn note(&mut self, kind: &'a str, reference: &'a Element, is_struck: bool) -> Option<String> {
        let note = self.notes.remove(&(kind, reference.attribute("id")?))?;
        // A note has no notes, and a chain of them must not become a recursion.
        let others = take(&mut self.notes);
        let text = self.story(note);
        self.notes = others;
        if kind == "comment" {
            self.asides += &format!("{}\n\n", marks::comment(&text));
            return None;
        }
        let count = self.note_counts.entry(kind).or_default();
        *count += 1;
        let marker =
            format!("[note {}]", formatted(if kind == "endnote" { "lowerRoman" } else { "decimal" }, *count));
        let text = if is_struck { marks::struck(&single_spaced(&text.replace("~~", ""))) } else { text };
        self.asides += &format!("{marker} {}\n\n", text.trim());
        Some(format!(" {marker}"))
    }

    fn table(&mut self, table: &'a Element) -> String {
        let mut rows: Vec<Vec<Cell>> = Vec::new();
        // For each column, the row and the index of the last cell that started in it.
        let mut above: HashMap<usize, (usize, usize)> = HashMap::new();
        let has_header_style = table
            .child("tblPr")
            .and_then(|set| set.child("tblLook")?.attribute("firstRow"))
            .is_some_and(|on| on == "1" || on == "true");
        for row in outermost(table, &["tr"]) {
            let settings = row.child("trPr");
            let cells = outermost(row, &["tc"]);
            let is_header = settings.and_then(|set| set.toggle("tblHeader")) == Some(true)
                // Word turns that style on for every new table, so it tells little about labels beside values.
                || (rows.is_empty() && ((has_header_style && cells.len() > 2) || self.is_bold(row)));
            let mut column = settings.and_then(|set| set.number("gridBefore")).unwrap_or(0) as usize;
            let gap = Cell { markdown: String::new(), columns: column, rows: 1, is_header };
            rows.push(Vec::from_iter((column > 0).then_some(gap)));
            let bottom = rows.len() - 1;
            for cell in cells {
                let settings = cell.child("tcPr");
                let columns = settings.and_then(|set| set.number("gridSpan")).unwrap_or(1).max(1) as usize;
                let goes_on = settings
                    .and_then(|set| set.child("vMerge"))
                    .is_some_and(|merge| merge.attribute("val") != Some("restart"));
                match above.get(&column) {
                    Some(&(top, index)) if goes_on && top + rows[top][index].rows == bottom => {
                        rows[top][index].rows += 1
                    }
                    _ => {
                        above.insert(column, (bottom, rows[bottom].len()));
                        self.open_items.clear();
                        let markdown: String = outermost(cell, &["p", "tbl"])
                            .into_iter()
                            .map(|block| self.block(block))
                            .collect();
                        rows[bottom].push(Cell {
                            markdown: markdown.trim().to_owned(),
                            columns,
                            rows: 1,
                            is_header,
                        });
                    }
                }
                column += columns;
            }
        }
        self.open_items.clear();
        table::from_cells(&rows).trim_end().to_owned()
    }

    fn is_bold(&self, row: &'a Element) -> bool {
        let mut runs = outermost(row, &["r"]).into_iter().filter(|run| run.child("t").is_some()).peekable();
        runs.peek().is_some()
            && runs
                .all(|run| self.styles.of_run(run, None).iter().find_map(|set| set.toggle("b")) == Some(true))
    }
}

/// Word also writes a word with its reading as a field: `EQ \o\ad(\s\up 9(reading),word)`.
fn ruby_base(field: &str) -> Option<&str> {
    let (_, overlay) = field.trim().strip_prefix("EQ")?.split_once(r"(\s\up")?;
    overlay.split_once(')')?.1.strip_prefix([',', ';'])?.strip_suffix(')')
}

/// What a form's check box or drop-down list shows.
fn chosen(field: &Element) -> Option<&str> {
    if let Some(check_box) = field.child("checkBox") {
        return Some(if check_box.toggle("checked").or(check_box.toggle("default")) == Some(true) {
            "☒"
        } else {
            "☐"
        });
    }
    let list = field.child("ddList")?;
    list.all("listEntry").nth(list.number("result").unwrap_or(0) as usize)?.attribute("val")
}

/// The children, without a second copy for older programs, the old place of moved text, and phonetic guides.
fn shown(parent: &Element) -> impl Iterator<Item = &Element> {
    let alternatives = if parent.name == "AlternateContent" { 1 } else { usize::MAX };
    parent
        .children
        .iter()
        .take(alternatives)
        .filter(|child| !matches!(child.name.as_str(), "moveFrom" | "rt" | "pPr"))
}

/// The elements with these names, through whatever wraps them, such as content controls.
fn outermost<'a>(parent: &'a Element, names: &[&str]) -> Vec<&'a Element> {
    let within = |child: &'a Element| {
        if names.contains(&child.name.as_str()) { vec![child] } else { outermost(child, names) }
    };
    shown(parent).flat_map(within).collect()
}
