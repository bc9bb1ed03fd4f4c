//! A document's tables as rows of cells, for those who compute over them or draw them.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use super::block::{Block, BlockKind, Structure};
use super::sheet::layout::{Lane, Sheet, Table};
use super::sheet::line::{Line, Role};
use super::sheet::sections;
use super::{Excerpt, LONGEST_TITLE_PART, TITLE_SEPARATOR, divide, enclosed};
use crate::source::{Cell, Document, Enclosure, FileType, Label};

/// A cell takes a byte at least, unless its row ends early. This many more may be filled in, so that one long row
/// among many short ones cannot take all memory.
const MOST_PADDING: usize = 4 << 20;

/// A table as its document writes it, before its columns have types. Columns with no name and no values are left out.
#[derive(Debug, Default, PartialEq)]
pub struct Grid<'a> {
    /// A workbook's sheet.
    pub sheet: Option<String>,
    /// The captions or headings above it, if it has any.
    pub label: String,
    /// One name for each column, which may be empty.
    pub header: Vec<String>,
    /// In the document's text.
    pub header_range: Option<Range<usize>>,
    /// With the totals, but without repeated headers, the labels of sections, or empty rows.
    pub rows: Vec<GridRow<'a>>,
}

#[derive(Debug, PartialEq)]
pub struct GridRow<'a> {
    /// In the document's text, without the line end. Beside another table, it is this one's part of the line.
    pub range: Range<usize>,
    /// The label of the group of rows that it stands under.
    pub section: Option<Rc<str>>,
    /// As many as the header has names.
    pub cells: Vec<GridCell<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GridCell<'a> {
    /// As a reader sees it: on one line, without quotes, markup or what is struck out.
    pub text: Cow<'a, str>,
    /// What a workbook stores for a number that is no date, however it shows it.
    pub number: Option<f64>,
}

/// The tables that have rows, in the order in which they start.
pub fn grids(document: &Document) -> Vec<Grid<'_>> {
    if !document.enclosed.is_empty() {
        return document
            .enclosures()
            .iter()
            .flat_map(|enclosure| of_enclosure(document, enclosure))
            .collect();
    }
    let mut grids = match document.file_type {
        FileType::Delimited | FileType::Xlsx => of_sheets(document),
        file_type if file_type.is_code() => Vec::new(),
        _ => of_blocks(document),
    };
    let mut room = document.text.len() + MOST_PADDING;
    grids.retain_mut(|grid| !grid.rows.is_empty() && grid.square(&mut room));
    grids.sort_by_key(|grid| grid.header_range.as_ref().unwrap_or(&grid.rows[0].range).start);
    grids
}

impl Grid<'_> {
    /// Gives every row the same columns, if there is room for so many cells.
    fn square(&mut self, room: &mut usize) -> bool {
        let mut is_used: Vec<_> = self.header.iter().map(|name| !name.is_empty()).collect();
        for row in &self.rows {
            is_used.resize(is_used.len().max(row.cells.len()), false);
            is_used.iter_mut().zip(&row.cells).for_each(|(is_used, cell)| *is_used |= !cell.text.is_empty());
        }
        let width = is_used.iter().filter(|&&is_used| is_used).count();
        let Some(rest) = room.checked_sub(width.saturating_mul(self.rows.len())) else { return false };
        *room = rest;
        keep_used(&mut self.header, &is_used, width);
        self.rows.iter_mut().for_each(|row| keep_used(&mut row.cells, &is_used, width));
        true
    }
}

fn keep_used<T: Default>(cells: &mut Vec<T>, is_used: &[bool], width: usize) {
    let mut is_used = is_used.iter();
    cells.retain(|_| is_used.next() == Some(&true));
    cells.reserve_exact(width - cells.len());
    cells.resize_with(width, T::default);
}

/// The tables of a message, an attachment or a card. Quoted history would give them a second time.
fn of_enclosure(document: &Document, enclosure: &Enclosure) -> Vec<Grid<'static>> {
    if matches!(enclosure.label, Label::History) {
        return Vec::new();
    }
    let (inner, start) = (document.open(enclosure), enclosure.range.start);
    let moved = |range: Range<usize>| start + range.start..start + range.end;
    let cell = |cell: GridCell| GridCell { text: cell.text.into_owned().into(), number: cell.number };
    let row = |row: GridRow| GridRow {
        range: moved(row.range),
        section: row.section,
        cells: row.cells.into_iter().map(cell).collect(),
    };
    let grid = |Grid { sheet, label, header, header_range, rows }: Grid| {
        let parts = [enclosed::name(enclosure.label), &label].into_iter().filter(|part| !part.is_empty());
        let label = Vec::from_iter(parts).join(TITLE_SEPARATOR);
        Grid {
            sheet,
            label,
            header,
            header_range: header_range.map(moved),
            rows: rows.into_iter().map(row).collect(),
        }
    };
    grids(&inner).into_iter().map(grid).collect()
}

fn of_sheets(document: &Document) -> Vec<Grid<'_>> {
    let (sheet, mut grids) = (Sheet::new(&document.text, document.file_type), Vec::new());
    for (name, range) in document.sheets() {
        for lane in sheet.layout(range, true) {
            let name = || sheet.is_workbook.then(|| name.to_owned());
            grids.extend(
                lane.tables
                    .iter()
                    .map(|table| Grid { sheet: name(), ..of_table(document, sheet, &lane, table) }),
            );
        }
    }
    grids
}

fn of_table<'a>(document: &Document, sheet: Sheet<'a>, lane: &Lane, table: &Table) -> Grid<'a> {
    let cell = |cell: &Cell| {
        let stored = document.numbers.binary_search_by_key(&cell.range.start, |(start, _)| *start);
        match stored.map(|at| document.numbers[at].1) {
            // An amount that is merged over several rows counts once.
            Ok(None) => GridCell::default(),
            number => GridCell { text: sheet.read(cell), number: number.ok().flatten() },
        }
    };
    let mut rows = Vec::with_capacity(table.lines.len());
    for (line, section) in sheet.lines_of(lane, table).filter(|(line, _)| line.role == Role::Row) {
        let cells: Vec<_> = sheet.record(line).cells.iter().map(cell).collect();
        if cells.iter().any(|cell| !cell.text.is_empty()) {
            rows.push(GridRow { range: line.range.clone(), section, cells });
        }
    }
    let header = &lane.lines[table.header.clone()];
    let header_range =
        header.first().zip(header.last()).map(|(top, bottom)| top.range.start..bottom.range.end);
    Grid { sheet: None, label: table.label.clone(), header: table.names.clone(), header_range, rows }
}

/// The tables that a document marks as such.
fn of_blocks(document: &Document) -> Vec<Grid<'static>> {
    let ((structure, pieces), text) = (divide(document), &document.text);
    let table_of = |block: &Block| structure.tables.partition_point(|table| table.end <= block.range.start);
    let is_row = |block: &Block| matches!(block.kind, BlockKind::Header | BlockKind::Row);
    let blocks: Vec<_> = structure.blocks.iter().filter(|block| block.kind != BlockKind::Comment).collect();
    let (mut grids, mut above) = (Vec::<Grid>::new(), None::<&Block>);
    for run in blocks
        .chunk_by(|one, next| is_row(one) && next.kind == BlockKind::Row && table_of(one) == table_of(next))
    {
        let (top, before) = (run[0], above.replace(run[run.len() - 1]));
        if !is_row(top) {
            continue;
        }
        let (header, rows) = run.split_at(usize::from(top.kind == BlockKind::Header));
        let names = header
            .first()
            .map(|header| read(&structure, text, header, |row| row.standing_cells()))
            .unwrap_or_default();
        let rows = rows_of(&structure, text, rows, &names);
        // A table may repeat its header, and a PDF's does so on each page.
        let page = |range: &Range<usize>| document.division_at(range.start).page;
        let runs_on = |last: &Grid| {
            let (Some(row), Some(before)) = (last.rows.last(), before) else { return false };
            let opens_next_page = page(&row.range) == page(&before.range)
                && page(&top.range).is_some_and(|own| page(&before.range).map(|last| last + 1) == Some(own));
            opens_next_page || (is_row(before) && table_of(before) == table_of(top))
        };
        if let Some(last) = grids.last_mut().filter(|last| last.header == names && runs_on(last)) {
            last.rows.extend(rows);
            continue;
        }
        let piece = pieces.get(pieces.partition_point(|(piece, _)| piece.end <= top.range.start));
        let caption = before.filter(|block| block.kind == BlockKind::Paragraph);
        let caption = caption.map(|block| read(&structure, text, block, |caption| caption.standing_text()));
        let mut label = Vec::from_iter(piece.map(|(_, names)| names.title.clone()));
        label.extend(caption.filter(|caption| caption.chars().count() <= LONGEST_TITLE_PART));
        label.retain(|part| !part.is_empty());
        let header_range = names.iter().any(|name| !name.is_empty()).then(|| top.range.clone());
        grids.push(Grid {
            sheet: None,
            label: label.join(TITLE_SEPARATOR),
            header: names,
            header_range,
            rows,
        });
    }
    grids
}

fn rows_of(structure: &Structure, text: &str, blocks: &[&Block], names: &[String]) -> Vec<GridRow<'static>> {
    let (mut lines, mut rows) = (Vec::new(), Vec::new());
    for block in blocks {
        let cells = read(structure, text, block, |row| row.standing_cells());
        if cells != names && cells.iter().any(|cell| !cell.is_empty()) {
            lines.push(Line::of(block.range.clone(), cells.iter().map(String::as_str)));
            rows.push(cells);
        }
    }
    sections::mark(&mut lines);
    let sections: Vec<_> = sections::of_lines(&lines, |at| rows[at].concat()).collect();
    let row = |((line, section), cells): ((&Line, _), Vec<String>)| {
        let cells = cells.into_iter().map(|text| GridCell { text: text.into(), number: None }).collect();
        (line.role == Role::Row).then(|| GridRow { range: line.range.clone(), section, cells })
    };
    sections.into_iter().zip(rows).filter_map(row).collect()
}

/// Reads a whole block as an excerpt of it is read.
fn read<T: Default>(structure: &Structure, text: &str, block: &Block, how: impl Fn(&Excerpt) -> T) -> T {
    let chunk = structure.slice(text, block.range.clone(), 1);
    let whole =
        chunk.blocks.first().map(|block| Excerpt { chunk: &chunk, block, range: 0..chunk.text.len() });
    whole.as_ref().map(how).unwrap_or_default()
}

#[cfg(test)]
mod tests;
