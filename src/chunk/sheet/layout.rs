//! Where are a sheet's tables, and what is each called? Chunks and grids both go by this.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::header::{column_names, is_caption};
use super::line::{Line, Role, bands, without_empty};
use super::sections;
use crate::chunk::{LONGEST_TITLE_PART, TITLE_SEPARATOR};
use crate::source::{Cell, Dialect, FileType, Record};
use crate::text::single_spaced;

/// Of the captions above a table, those nearest to it name it.
const MOST_CAPTIONS: usize = 3;
/// In bytes. A longer cell, alone at the end of a table, is a footnote and not the name of a row.
const LONGEST_ROW_NAME: usize = 50;

/// How a workbook's text marks what is struck out.
pub static STRUCK: LazyLock<Regex> = LazyLock::new(|| Regex::new("~~.+?~~").expect("the pattern is valid"));

/// Reads the text of a CSV file or a workbook.
#[derive(Clone, Copy)]
pub struct Sheet<'a> {
    pub text: &'a str,
    pub dialect: Dialect,
    pub is_workbook: bool,
}

/// The tables of one lane, from the top. Each line belongs to one of them.
pub struct Lane {
    pub lines: Vec<Line>,
    pub tables: Vec<Table>,
}

pub struct Table {
    pub label: String,
    /// Empty if it has no header.
    pub names: Vec<String>,
    /// Positions in its lane, from its captions to its footnotes.
    pub lines: Range<usize>,
    pub header: Range<usize>,
}

impl<'a> Sheet<'a> {
    pub fn new(text: &'a str, file_type: FileType) -> Self {
        Self { text, dialect: Dialect::of(text, file_type), is_workbook: file_type == FileType::Xlsx }
    }

    /// Unless the range is the top of its sheet, it starts inside a table.
    pub fn layout(&self, range: Range<usize>, is_top: bool) -> Vec<Lane> {
        let mut lines =
            without_empty(self.dialect.records(self.text, range).map(|record| self.line(&record)));
        // Some programs end each row twice.
        if lines.len() > 2 && lines[1..].iter().all(|line| line.gap > 0) {
            lines.iter_mut().for_each(|line| line.gap /= 2);
        }
        let lanes = self.lanes(lines).into_iter().filter(|lines| !lines.is_empty());
        lanes.map(|lines| self.stack(lines, is_top)).collect()
    }

    fn stack(&self, mut lines: Vec<Line>, is_top: bool) -> Lane {
        let mut header = if is_top { self.first_header(&lines) } else { 0..0 };
        // Captions that a gap parts from the first table's own are the title of all that have none of their own.
        let title_end = header.start - bands(&lines[..header.start]).last().map_or(0, <[Line]>::len);
        let title = self.captions(&lines[..title_end]).into_iter().next();
        let (mut tables, mut start) = (Vec::<Table>::new(), 0);
        loop {
            let next = (header.end..lines.len()).find_map(|at| {
                Some(
                    at..at
                        + self.later_header(&lines[header.clone()], &lines[header.end..at], &lines[at..])?,
                )
            });
            let end =
                next.as_ref().map_or(lines.len(), |next| self.first_caption(&lines, header.end, next.start));
            let captions = self.captions(&lines[start..header.start]);
            let title =
                title.clone().filter(|_| start == 0 || bands(&lines[start..header.start]).count() < 2);
            let own = captions[captions.len().saturating_sub(MOST_CAPTIONS)..].iter();
            let label: Vec<_> =
                title.iter().chain(own.filter(|own| Some(*own) != title.as_ref())).cloned().collect();
            let rows: Vec<_> = lines[header.clone()].iter().map(|line| self.names(line)).collect();
            let table = Table {
                label: label.join(TITLE_SEPARATOR),
                names: column_names(&rows),
                lines: start..end,
                header,
            };
            self.assign_roles(&mut lines, &table);
            match tables.last_mut() {
                Some(last)
                    if (captions.is_empty() || last.label == table.label)
                        && self.runs_on(&lines, last, &table) =>
                {
                    last.lines.end = end;
                }
                _ => tables.push(table),
            }
            let Some(next) = next else { return Lane { lines, tables } };
            (header, start) = (next, end);
        }
    }

    /// A report repeats its header on each page. Another table under the same names starts its rows afresh.
    fn runs_on(&self, lines: &[Line], table: &Table, next: &Table) -> bool {
        let first_key = |table: &Table| lines.get(table.header.end).map(|row| self.cells(row)[0]);
        table.names == next.names && (lines[next.lines.start].gap == 0 || first_key(table) != first_key(next))
    }

    fn assign_roles(&self, lines: &mut [Line], table: &Table) {
        let footnotes = self.footnotes(&lines[table.header.end..table.lines.end]);
        let (rows_end, Table { lines: all, header, .. }) = (table.lines.end - footnotes, table);
        for (part, role) in [
            (all.start..header.start, Role::Note),
            (header.clone(), Role::Header),
            (rows_end..all.end, Role::Note),
        ] {
            lines[part].iter_mut().for_each(|line| line.role = role);
        }
        sections::mark(&mut lines[header.end..rows_end]);
    }

    /// How many of the last rows are remarks on the table. A last row that only lacks its values is none.
    fn footnotes(&self, rows: &[Line]) -> usize {
        let is_wordy = |row: &&Line| row.figures == 0 && (row.width() == 1 || self.is_remark(row));
        let (rows, tail) = rows.split_at(rows.len() - rows.iter().rev().take_while(is_wordy).count());
        let opens_notes = |row: &Line| row.gap > 0 || row.words == 0 || self.is_footnote(row);
        let first = tail.iter().position(opens_notes).filter(|_| rows.iter().any(|row| row.width() > 1));
        first.map_or(0, |first| tail.len() - first)
    }

    fn is_footnote(&self, line: &Line) -> bool {
        let text = self.caption(line);
        text.len() > LONGEST_ROW_NAME
            || text.starts_with(['(', '*'])
            || text.contains([':', '：', '。'])
            || (text.ends_with('.') && text.matches(' ').count() > 2)
    }

    /// Where the captions of a later header start. They reach up to a gap, and may have a title above that.
    fn first_caption(&self, lines: &[Line], rows_start: usize, header: usize) -> usize {
        let above = (rows_start..header).rev().take_while(|&at| is_caption(&lines[at], &lines[header]));
        let is_title = |at: &usize| {
            *at >= rows_start && lines[*at].gap > 0 && lines[*at].is_label() && !self.is_footnote(&lines[*at])
        };
        match above.clone().find(|&at| lines[at].gap > 0) {
            Some(start) => start.checked_sub(1).filter(is_title).unwrap_or(start),
            None => above.clone().next().filter(|_| lines[header].gap == 0).unwrap_or(header),
        }
    }

    fn captions(&self, lines: &[Line]) -> Vec<String> {
        let captions = lines
            .iter()
            .filter(|line| line.amounts() == 0)
            .map(|line| self.caption(line))
            .filter(|caption| !caption.is_empty());
        captions.filter(|caption| caption.chars().count() <= LONGEST_TITLE_PART).collect()
    }

    fn caption(&self, line: &Line) -> String {
        let mut names = self.names(line);
        names.dedup();
        single_spaced(&names.join(" "))
    }

    /// Each line of a table, with its section.
    pub fn lines_of<'b>(
        self,
        lane: &'b Lane,
        table: &Table,
    ) -> impl Iterator<Item = (&'b Line, Option<Rc<str>>)> + use<'a, 'b> {
        let lines = &lane.lines[table.lines.clone()];
        sections::of_lines(lines, move |at| self.caption(&lines[at]))
    }

    pub fn line(&self, record: &Record) -> Line {
        Line::of(record.range.clone(), record.cells.iter().map(|cell| self.text[cell.range.clone()].trim()))
    }

    pub fn record(&self, line: &Line) -> Record {
        self.dialect.records(self.text, line.range.clone()).next().unwrap_or_default()
    }

    /// As they are written, which is enough to compare them.
    pub fn cells(&self, line: &Line) -> Vec<&'a str> {
        let text = self.text;
        self.record(line).cells.into_iter().map(|cell| text[cell.range].trim()).collect()
    }

    fn names(&self, line: &Line) -> Vec<String> {
        self.record(line).cells.iter().map(|cell| self.read(cell).into_owned()).collect()
    }

    /// As a reader sees it: on one line, without quotes or what is struck out.
    pub fn read(&self, cell: &Cell) -> Cow<'a, str> {
        let text = self.text[cell.range.clone()].trim();
        if cell.is_quoted && text.contains(['"', '\n']) {
            single_spaced(&text.replace("\"\"", "\"")).into()
        } else if self.is_workbook && text.contains("~~") {
            single_spaced(&STRUCK.replace_all(text, "")).into()
        } else {
            text.into()
        }
    }
}
