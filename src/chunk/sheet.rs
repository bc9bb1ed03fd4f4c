//! A spreadsheet divides between its rows, and each row leans on the header of its table.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::block::{Block, BlockKind, Structure};
use super::pack::{pack, size, tidy};
use super::visible::Visible;
use super::{Names, PROSE_TOKENS, Piece, TITLE_SEPARATOR, title_part};
use crate::location::Location;
use crate::source::{Dialect, Document, FileType, Record};
use crate::text::{single_spaced, trimmed};

/// Titles and notes take up fewer rows than this above a header.
const ROWS_SURVEYED: usize = 30;
/// A row stays whole up to this size. A larger one holds prose, and is split and quoted as prose.
const MOST_ROW_TOKENS: usize = 4 * PROSE_TOKENS;
/// Every chunk of a table carries the names of its columns.
const MOST_TAG_BYTES: usize = 500;

/// A record that is not empty.
struct Row<'a> {
    range: Range<usize>,
    cells: Vec<&'a str>,
    follows_gap: bool,
}

struct Reader<'a> {
    text: &'a str,
    file_type: FileType,
    dialect: Dialect,
    visible: Visible<'a>,
    structure: Structure,
    pieces: Vec<Piece>,
    /// The tokens that the last piece can still take.
    room: usize,
}

pub fn divide(document: &Document) -> (Structure, Vec<Piece>) {
    let mut reader = Reader::new(&document.text, document.file_type);
    for (name, range) in document.sheets() {
        reader.add_sheet(name, range, true);
    }
    reader.finish()
}

/// Some rows by themselves. Unless they are the top of their sheet, none of them is its header.
pub fn parse(text: &str, location: &Location) -> Structure {
    let mut reader = Reader::new(text, FileType::of(&location.path));
    reader.add_sheet("", 0..text.len(), location.division.row == Some(1));
    reader.finish().0
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, file_type: FileType) -> Self {
        let dialect = Dialect::of(text, file_type);
        let (structure, pieces, room) = Default::default();
        Self { text, file_type, dialect, visible: Visible::new(text), structure, pieces, room }
    }

    fn finish(self) -> (Structure, Vec<Piece>) {
        (Structure { visible: Some(self.visible.finish()), ..self.structure }, self.pieces)
    }

    fn add_sheet(&mut self, sheet: &str, range: Range<usize>, is_top: bool) {
        let mut records = self.dialect.records(self.text, range);
        let mut ahead = VecDeque::new();
        let mut names = Names { title: title_part(sheet), ..Names::default() };
        // How many rows are left above the next table's first one, and whether that is a header.
        let mut opening = None;
        self.room = 0;
        for index in 0.. {
            while ahead.len() < ROWS_SURVEYED
                && let Some(row) = self.next_row(&mut records)
            {
                ahead.push_back(row);
            }
            if index == 0 {
                opening = Some(if is_top { first_table(&ahead) } else { (0, false) });
                names.title =
                    title(sheet, ahead.front().filter(|_| opening.is_some_and(|(above, _)| above > 0)));
            } else if opening.is_none()
                && let Some(above) = later_table(&ahead)
            {
                (opening, self.room) = (Some((above, true)), 0);
                names =
                    Names { title: title(sheet, ahead.front().filter(|_| above > 0)), ..Names::default() };
            }
            let Some(row) = ahead.pop_front() else { return };
            let kind = match opening.take() {
                None => BlockKind::Row,
                Some((0, is_header)) => {
                    self.structure.tables.push(row.range.clone());
                    if is_header { BlockKind::Header } else { BlockKind::Row }
                }
                Some((above, is_header)) => {
                    opening = Some((above - 1, is_header));
                    BlockKind::Paragraph
                }
            };
            if kind == BlockKind::Header {
                names.tags = single_spaced(&row.cells.join(" "));
                names.tags.truncate(names.tags.floor_char_boundary(MOST_TAG_BYTES));
            }
            self.add_row(row.range, kind, &names);
        }
    }

    fn next_row(&mut self, records: &mut impl Iterator<Item = Record>) -> Option<Row<'a>> {
        let text = self.text;
        records.enumerate().find_map(|(empty_before, record)| {
            let cells: Vec<_> = record.cells.iter().map(|cell| text[cell.range.clone()].trim()).collect();
            if cells.iter().all(|cell| cell.is_empty()) {
                return None;
            }
            self.show(&record);
            Some(Row { range: record.range, cells, follows_gap: empty_before > 0 })
        })
    }

    /// Leaves quotes masked, and turns delimiters into the borders of cells.
    fn show(&mut self, record: &Record) {
        for (index, cell) in record.cells.iter().enumerate() {
            let (Range { start, end }, text) = (cell.range.clone(), &self.text[cell.range.clone()]);
            if self.file_type == FileType::Xlsx {
                self.show_with_struck_parts(start..end);
            } else if cell.is_quoted {
                self.visible.show_quoted(start..end);
            } else {
                self.visible.show(start..end);
            }
            if index + 1 < record.cells.len() {
                let padding = self.text[end..].bytes().take_while(|byte| b"\" ".contains(byte)).count();
                match index == 0 && text.trim().is_empty() {
                    true => self.visible.end_empty_first_cell(end + padding),
                    false => self.visible.start_cell(end + padding),
                }
            }
        }
    }

    fn show_with_struck_parts(&mut self, cell: Range<usize>) {
        static STRUCK: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("~~.+?~~").expect("the pattern is valid"));
        let (text, mut shown) = (self.text, cell.start);
        for part in STRUCK.find_iter(&text[cell.clone()]) {
            let (start, end) = (cell.start + part.start(), cell.start + part.end());
            self.visible.show(shown..start);
            self.visible.show(start + 2..end - 2);
            self.structure.struck.push(start..end);
            shown = end;
        }
        self.visible.show(shown..cell.end);
    }

    fn add_row(&mut self, range: Range<usize>, kind: BlockKind, names: &Names) {
        // Tabs at the start of a row are empty cells, and stay.
        let range = range.start..trimmed(self.text, range).end;
        if let Some(table) = self.structure.tables.last_mut().filter(|_| kind == BlockKind::Row) {
            table.end = range.end;
        }
        let tokens = size(&self.text[range.clone()]).max(1);
        if tokens > MOST_ROW_TOKENS {
            let parts = pack(self.text, range.clone(), &[], PROSE_TOKENS).into_iter();
            self.pieces.extend(parts.filter_map(|part| Some((tidy(self.text, part)?, names.clone()))));
            self.structure.blocks.push(Block { kind: BlockKind::Paragraph, depth: 0, range });
            self.room = 0;
            return;
        }
        let gap = |open: &Range<usize>| size(&self.text[open.end..range.start]);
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
        self.structure.blocks.push(Block { kind, depth: 0, range });
    }
}

/// The sheet's name, and the title that stands above the table.
fn title(sheet: &str, caption: Option<&Row>) -> String {
    let caption = caption.map(|row| row.cells.join(" ")).unwrap_or_default();
    let mut parts = vec![title_part(sheet), title_part(&caption)];
    parts.retain(|part| !part.is_empty());
    parts.dedup();
    parts.join(TITLE_SEPARATOR)
}

/// A sheet's table opens with its first row that is about as full as the fuller ones below.
fn first_table(rows: &VecDeque<Row>) -> (usize, bool) {
    let mut widths: Vec<_> = rows.iter().map(Row::filled).collect();
    widths.sort_unstable();
    let usual = widths.get(widths.len() * 3 / 4).copied().unwrap_or_default();
    // A header may leave the corner above the names of the rows empty.
    let width = |row: &Row| row.filled() + usize::from(row.cells[0].is_empty() && row.filled() > 1);
    let above = rows.iter().position(|row| width(row) * 4 >= usual * 3).unwrap_or_default();
    // "Exported: | 5 March" is as full as a narrow table, but a gap parts it from the real header.
    let next = (above + 1..rows.len().min(above + 4)).find(|&at| rows[at].follows_gap);
    let is_header = |at: usize| rows.get(at + 1).is_some_and(|below| rows[at].can_head(below));
    let is_remark =
        |row: &Row| row.cells[0].ends_with([':', '：']) || (row.filled() < usual && !is_header(above));
    match next {
        Some(next) if is_remark(&rows[above]) && is_header(next) => (next, true),
        _ => (above, usual > 1 && is_header(above)),
    }
}

/// How many rows stand above the header of a new table, if one starts here. Empty rows also part the
/// groups of one table, so it takes words over numbers to tell.
fn later_table(rows: &VecDeque<Row>) -> Option<usize> {
    let above = usize::from(rows.front().filter(|row| row.follows_gap)?.filled() == 1);
    let (header, below) = (rows.get(above)?, rows.get(above + 1)?);
    let is_over_number = header.over(below).any(|(name, cell)| !name.is_empty() && is_number(cell));
    let names_all = header.filled() > 1 && header.filled() >= below.filled();
    (is_over_number && names_all && header.can_head(below)).then_some(above)
}

impl Row<'_> {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Each cell with the one below it.
    fn over<'b>(&'b self, below: &'b Row) -> impl Iterator<Item = (&'b str, &'b str)> {
        self.cells.iter().copied().zip(below.cells.iter().copied().chain(std::iter::repeat("")))
    }

    /// Columns are named by words, or by years and dates where they hold something else.
    fn can_head(&self, below: &Row) -> bool {
        static PERIOD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:[0-9]{1,2}[-/.]){0,2}(?:19|20)[0-9]{2}(?:[-/.][0-9]{1,2}){0,2}$")
                .expect("the pattern is valid")
        });
        let is_period = |name: &str, cell: &str| PERIOD.is_match(name) && !PERIOD.is_match(cell);
        self.over(below).all(|(name, cell)| !is_number(name) || is_period(name, cell))
    }
}

/// An amount or a date, however it is written.
fn is_number(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic)
}
