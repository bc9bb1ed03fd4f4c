//! A spreadsheet divides between its rows, and each row leans on the header of its table.

mod header;
mod lanes;
pub(super) mod layout;
pub(super) mod line;
pub(super) mod sections;

use std::ops::Range;
use std::rc::Rc;

pub(super) use header::column_names;

use super::block::{Block, BlockKind, Structure};
use super::pack::{pack, size, tidy};
use super::visible::Visible;
use super::{Names, PROSE_TOKENS, Piece, TITLE_SEPARATOR, title_part};
use crate::location::Location;
use crate::source::{Document, FileType, Record};
use crate::text::{single_spaced, trimmed};
use layout::{STRUCK, Sheet, Table};
use line::{Line, Role};

/// A row stays whole up to this size. A larger one holds prose, and is split and quoted as prose.
const MOST_ROW_TOKENS: usize = 4 * PROSE_TOKENS;
/// Every chunk of a table carries the names of its columns.
const MOST_TAG_BYTES: usize = 500;

struct SheetParser<'a> {
    sheet: Sheet<'a>,
    visible: Visible<'a>,
    structure: Structure,
    pieces: Vec<Piece>,
    /// The tokens that the last piece can still take.
    room: usize,
}

pub fn divide(document: &Document) -> (Structure, Vec<Piece>) {
    let mut parser = SheetParser::new(&document.text, document.file_type);
    for (name, range) in document.sheets() {
        parser.add_sheet(name, range, true);
    }
    parser.finish()
}

/// Some rows by themselves. Unless they are the top of their sheet, none of them is its header.
pub fn parse(text: &str, location: &Location) -> Structure {
    let mut parser = SheetParser::new(text, FileType::of(&location.path));
    parser.add_sheet("", 0..text.len(), location.division.row == Some(1));
    parser.finish().0
}

impl<'a> SheetParser<'a> {
    fn new(text: &'a str, file_type: FileType) -> Self {
        let (structure, pieces, room) = Default::default();
        Self { sheet: Sheet::new(text, file_type), visible: Visible::new(text), structure, pieces, room }
    }

    fn finish(self) -> (Structure, Vec<Piece>) {
        (Structure { visible: Some(self.visible.finish()), ..self.structure }, self.pieces)
    }

    /// A piece has one table's rows, of one section. So tables side by side take turns, a piece for each row.
    fn add_sheet(&mut self, name: &str, range: Range<usize>, is_top: bool) {
        let (sheet, lanes) = (self.sheet, self.sheet.layout(range, is_top));
        let tables: Vec<_> =
            lanes.iter().flat_map(|lane| lane.tables.iter().map(move |table| (lane, table))).collect();
        let mut lines = Vec::new();
        for (index, (lane, table)) in tables.iter().enumerate() {
            lines.extend(sheet.lines_of(lane, table).map(|(line, section)| (line, index, section)));
        }
        lines.sort_by_key(|(line, ..)| line.range.start);
        let mut headers = vec![None::<Range<usize>>; tables.len()];
        let (mut open, mut names, mut has_rows) = (None::<(usize, Option<Rc<str>>)>, Names::default(), false);
        let mut lines = lines.into_iter().peekable();
        while let Some((line, index, section)) = lines.next() {
            let is_same_table = open.as_ref().is_some_and(|(table, _)| *table == index);
            if !is_same_table || open.as_ref().is_some_and(|(_, own)| *own != section) {
                names = names_of(name, tables[index].1, section.as_deref());
                match self.pieces.last_mut() {
                    // A header stays with the first section.
                    Some((_, own)) if is_same_table && !has_rows => *own = names.clone(),
                    _ => (self.room, has_rows) = (0, false),
                }
                open = Some((index, section));
            }
            // A header of several rows is one block.
            let is_lower = |(next, own, _): &(&Line, usize, _)| {
                *own == index && [line.role, next.role] == [Role::Header; 2] && next.gap == 0
            };
            let lowest = std::iter::from_fn(|| lines.next_if(is_lower)).last();
            let range = line.range.start..lowest.map_or(line, |(lowest, ..)| lowest).range.end;
            sheet.dialect.records(sheet.text, range.clone()).for_each(|record| self.show(&record));
            // Tabs at the start of a row are empty cells, and stay.
            let range = range.start..trimmed(sheet.text, range).end;
            let kind = match line.role {
                _ if !self.add_to_pieces(range.clone(), &names) => BlockKind::Paragraph,
                Role::Note => BlockKind::Paragraph,
                Role::Header => BlockKind::Header,
                Role::Section | Role::Row => BlockKind::Row,
            };
            has_rows |= line.role == Role::Row;
            self.add_block(Block { kind, depth: 0, range }, &mut headers[index]);
        }
    }

    /// `header` is the latest one of the block's table.
    fn add_block(&mut self, block: Block, header: &mut Option<Range<usize>>) {
        let Structure { blocks, headed_rows, .. } = &mut self.structure;
        match (block.kind, blocks.last(), header.clone()) {
            (BlockKind::Header, ..) => *header = Some(block.range.clone()),
            (BlockKind::Row, Some(above), Some(own)) => match headed_rows.last_mut() {
                Some((rows, known)) if *known == own && rows.end == above.range.end => {
                    rows.end = block.range.end
                }
                _ => headed_rows.push((block.range.clone(), own)),
            },
            _ => {}
        }
        blocks.push(block);
    }

    /// Leaves quotes masked, and turns delimiters into the borders of cells.
    fn show(&mut self, record: &Record) {
        for (index, cell) in record.cells.iter().enumerate() {
            let (Range { start, end }, text) = (cell.range.clone(), &self.sheet.text[cell.range.clone()]);
            if self.sheet.is_workbook {
                self.show_with_struck_parts(start..end);
            } else if cell.is_quoted {
                self.visible.show_quoted(start..end);
            } else {
                self.visible.show(start..end);
            }
            if index + 1 < record.cells.len() {
                match index == 0 && text.trim().is_empty() {
                    true => self.visible.end_empty_first_cell(cell.end),
                    false => self.visible.start_cell(cell.end),
                }
            }
        }
    }

    fn show_with_struck_parts(&mut self, cell: Range<usize>) {
        let (text, mut shown) = (self.sheet.text, cell.start);
        for part in STRUCK.find_iter(&text[cell.clone()]) {
            let (start, end) = (cell.start + part.start(), cell.start + part.end());
            self.visible.show(shown..start);
            self.visible.show(start + 2..end - 2);
            self.structure.struck.push(start..end);
            shown = end;
        }
        self.visible.show(shown..cell.end);
    }

    /// Returns whether the row could stay whole.
    fn add_to_pieces(&mut self, range: Range<usize>, names: &Names) -> bool {
        let text = self.sheet.text;
        let tokens = size(&text[range.clone()]).max(1);
        if tokens > MOST_ROW_TOKENS {
            let parts = pack(text, range, &[], PROSE_TOKENS).into_iter();
            self.pieces.extend(parts.filter_map(|part| Some((tidy(text, part)?, names.clone()))));
            self.room = 0;
            return false;
        }
        let gap = |open: &Range<usize>| size(&text[open.end..range.start]);
        match self.pieces.last_mut() {
            Some((open, _)) if tokens + gap(open) <= self.room => {
                self.room -= tokens + gap(open);
                open.end = range.end;
            }
            _ => {
                self.pieces.push((range.clone(), names.clone()));
                self.room = PROSE_TOKENS.saturating_sub(tokens);
            }
        }
        true
    }
}

fn names_of(sheet: &str, table: &Table, section: Option<&str>) -> Names {
    let sheet = title_part(sheet);
    let mut parts = vec![sheet.as_str()];
    parts.extend(table.label.split(TITLE_SEPARATOR).chain(section).filter(|part| *part != sheet));
    parts.retain(|part| !part.is_empty());
    let mut tags = single_spaced(&table.names.join(" "));
    tags.truncate(tags.floor_char_boundary(MOST_TAG_BYTES));
    Names { title: parts.join(TITLE_SEPARATOR), tags, ..Names::default() }
}
