//! Tables whose cells have borders, which tell where a cell wraps or is merged.

use std::collections::BTreeSet;
use std::ops::Range;

use super::content::LETTER_MIDDLE;
use super::grid::{Area, Border, Grid, Lattice, grids};
use super::layout::{Block, Plane, Table};
use super::lines::{LABEL_AND_VALUE, Line, Phrase, extend_cell, is_figure, is_most, lines};
use super::panels;
use super::words::{Layer, Word};
use crate::source::formats::table::Cell;

/// Two or three lines in a box may be one row's, as are a figure and its margin of error. This many are a list.
const SHORTEST_LIST: usize = 4;
/// In ems above a baseline: over its capitals, and under the line above.
const ROW_TOP: f32 = 0.8;
/// In points. Text may touch the border beside it.
const BORDER_SLACK: f32 = 1.0;
/// A box holds several columns if one of this many of its lines has wide gaps.
const LINES_PER_PARTED_LINE: usize = 3;
/// A table has text in one of this many places. A chart's grid has less.
const PLACES_PER_CELL: usize = 4;
/// One in this many of its cells is merged with no other. The boxes of a diagram seldom line up so.
const CELLS_PER_PLAIN_CELL: usize = 3;
/// A table has wide gaps within fewer lines than this of one cell or of its merged cells, and within fewer than one
/// line for every few cells. A form has more.
const TOO_MANY_PARTED_LINES: usize = 3;
const CELLS_PER_PARTED_LINE: usize = 4;

/// A box with text in it.
#[derive(Clone)]
struct Filled {
    area: Area,
    lines: Vec<Line>,
}

impl Filled {
    fn is_bold(&self) -> bool {
        self.lines.iter().all(Line::is_bold)
    }

    fn markdown(&self) -> String {
        let mut text = String::new();
        self.lines.iter().for_each(|line| extend_cell(&mut text, &line.markdown()));
        text
    }
}

/// The lines of a layer from the top down, with each ruled table, or set of panels, as one.
pub fn lines_and_tables(Layer { mut words, rules }: Layer) -> Vec<Line> {
    let mut tables = Vec::new();
    for drawn in grids(&rules) {
        let mut grid = drawn.clone();
        rule_off_columns(&mut grid, &words);
        rule_off_rows(&mut grid, &words);
        let lattice = grid.lattice();
        let cells = filled(&lattice, &words);
        let blocks: Vec<_>;
        let taken: Vec<_> = if is_table(cells.clone()) {
            blocks = sections(cells).into_iter().map(|cells| Block::Table(table(&lattice, cells))).collect();
            words.extract_if(.., |word| box_of(&lattice, word).is_some()).collect()
        } else if let Some(panels) = panels::of(&drawn, &words) {
            let taken = panels.concat();
            let places = BTreeSet::from_iter(taken.iter().map(place));
            words.retain(|word| !places.contains(&place(word)));
            let read = |words| Plane::of(Layer { words, rules: rules.clone() }).blocks();
            blocks = panels.into_iter().flat_map(read).collect();
            taken
        } else {
            continue;
        };
        let Some(first) = lines(&taken).into_iter().flat_map(|line| line.phrases).next() else { continue };
        tables.extend(Line::new(vec![Phrase {
            left: lattice.xs[0],
            right: lattice.xs[lattice.xs.len() - 1],
            markdown: blocks.iter().cloned().map(Block::markdown).collect(),
            framed: blocks,
            seams: Vec::new(),
            ..first
        }]));
    }
    let mut all = lines(&words);
    for table in tables {
        all.insert(all.iter().position(|line| line.y < table.y).unwrap_or(all.len()), table);
    }
    all
}

fn place(word: &Word) -> [u32; 2] {
    [word.left, word.y].map(f32::to_bits)
}

fn box_of(lattice: &Lattice, word: &Word) -> Option<usize> {
    lattice.box_at(word.middle(), -word.y - LETTER_MIDDLE * word.size)
}

fn filled(lattice: &Lattice, words: &[Word]) -> Vec<Filled> {
    let mut held = vec![Vec::new(); lattice.boxes.len()];
    for word in words {
        box_of(lattice, word).into_iter().for_each(|at| held[at].push(word));
    }
    let with_words = lattice.boxes.iter().zip(held).filter(|(_, words)| !words.is_empty());
    with_words.map(|(area, words)| Filled { area: area.clone(), lines: lines(words) }).collect()
}

/// Some tables rule their columns only in the header. This draws those borders on, where they run between values.
fn rule_off_columns(grid: &mut Grid, words: &[Word]) {
    let lattice = grid.lattice();
    for Filled { area, lines } in filled(&lattice, words) {
        let phrases = || lines.iter().flat_map(|line| &line.phrases);
        let is_clear = |x: &&f32| {
            phrases().all(|phrase| !(phrase.left + BORDER_SLACK..phrase.right - BORDER_SLACK).contains(*x))
        };
        if LINES_PER_PARTED_LINE * lines.iter().filter(|line| line.has_cells()).count() >= lines.len() {
            let along = lattice.ys[area.rows.start]..lattice.ys[area.rows.end];
            let inner = lattice.xs[area.columns].iter().skip(1).filter(is_clear);
            grid.upright.extend(inner.map(|&at| Border { at, along: along.clone() }));
        }
    }
}

/// Many tables rule only some of their rows. This adds the borders that they leave out.
fn rule_off_rows(grid: &mut Grid, words: &[Word]) {
    let lattice = grid.lattice();
    let cells = filled(&lattice, words);
    for band in cells.chunk_by(|a, b| a.area.rows == b.area.rows).filter(|band| band.len() > 1) {
        // One line in each of the first boxes is the label of all the rows beside it.
        let labels = band.iter().take_while(|cell| cell.lines.len() == 1).count();
        let band = if band.len() > labels + 1 { &band[labels..] } else { band };
        let along = lattice.xs[band[0].area.columns.start]..lattice.xs[band[band.len() - 1].area.columns.end];
        let listed = row_starts(band).unwrap_or_default();
        let starts = listed.iter().skip(1).chain(headings(band, listed)).chain(fresh_starts(band));
        grid.level
            .extend(starts.map(|line| Border { at: -line.y - ROW_TOP * line.size, along: along.clone() }));
    }
}

/// The lines of a cell that has one for each row, if boxes side by side hold several rows. Numbers do not wrap,
/// and wrapped text seldom takes as many lines in each box, each with a capital.
fn row_starts(band: &[Filled]) -> Option<&[Line]> {
    let labels = &band[0].lines;
    let is_list_of_numbers = |lines: &&Vec<Line>| {
        let has_labels = lines.len() > 1 && lines.len() <= labels.len();
        (lines.len() >= SHORTEST_LIST || has_labels) && lines.iter().all(|line| is_number(&line.markdown()))
    };
    let is_even = |cell: &Filled| {
        cell.lines.len() == labels.len() && !cell.lines.iter().any(|line| line.phrases[0].is_run_on())
    };
    let numbers =
        band[1..].iter().map(|cell| &cell.lines).filter(is_list_of_numbers).max_by_key(|lines| lines.len());
    let is_list_of_labels = || {
        let are_numbers = labels.iter().all(|line| is_number(&line.markdown()));
        labels.len() >= SHORTEST_LIST && (are_numbers || band.iter().all(is_even))
    };
    numbers.or(is_list_of_labels().then_some(labels)).map(Vec::as_slice)
}

/// A heading among the labels of some `rows` has no figures beside it, and is no part of the row above.
fn headings<'a>(band: &'a [Filled], rows: &'a [Line]) -> impl Iterator<Item = &'a Line> {
    band.iter().flat_map(|cell| &cell.lines).filter(|line| {
        rows.len() >= SHORTEST_LIST
            && line.y < rows[0].y
            && (line.is_bold() || line.markdown().ends_with(':'))
            && !line.phrases[0].markdown.starts_with(char::is_lowercase)
            && rows.iter().all(|row| (row.y - line.y).abs() > ROW_TOP * line.size)
    })
}

/// The lines on which every box starts anew, after some have left a line empty while another wrapped.
fn fresh_starts(band: &[Filled]) -> impl Iterator<Item = &Line> {
    let is_fresh = move |pair: &&[Line]| {
        let [upper, line] = [&pair[0], &pair[1]];
        let is_level = |other: &Line| (other.y - line.y).abs() < LETTER_MIDDLE * line.size;
        let starts =
            |cell: &Filled| cell.lines.iter().skip(1).any(|own| is_level(own) && !own.phrases[0].is_run_on());
        let is_between =
            |other: &Line| !is_level(other) && (line.y..upper.y - ROW_TOP * upper.size).contains(&other.y);
        band.iter().all(starts) && band.iter().flat_map(|cell| &cell.lines).any(is_between)
    };
    band[0]
        .lines
        .windows(2)
        .filter(is_fresh)
        .filter(move |_| band.len() > LABEL_AND_VALUE)
        .map(|pair| &pair[1])
}

fn is_number(text: &str) -> bool {
    !text.contains(char::is_alphabetic)
}

/// Not where the boxes are a frame, a chart or a form, or where a box itself holds columns.
fn is_table(mut cells: Vec<Filled>) -> bool {
    let (height, width) = close_up_both(&mut cells);
    let parted = |cell: &Filled| cell.lines.iter().filter(|line| line.has_cells()).count();
    let plain = cells.iter().filter(|cell| cell.area.columns.len() * cell.area.rows.len() == 1).count();
    let merged = || cells.iter().filter(|cell| cell.area.columns.len() > 1);
    height.min(width) > 1
        && PLACES_PER_CELL * cells.len() >= height * width
        && CELLS_PER_PLAIN_CELL * plain >= cells.len()
        && is_most(cells.len() - merged().count(), cells.len())
        && merged().map(parted).sum::<usize>() < TOO_MANY_PARTED_LINES
        && CELLS_PER_PARTED_LINE * cells.iter().map(parted).sum::<usize>() < cells.len()
        && cells.iter().all(|cell| parted(cell) < TOO_MANY_PARTED_LINES)
}

/// One frame may hold several tables. Each starts with names over figures, below other figures: under a caption, or
/// beside an empty corner. Without one of those, such a row is as likely to say "none" or "closed".
fn sections(cells: Vec<Filled>) -> Vec<Vec<Filled>> {
    let rows: Vec<_> = cells.chunk_by(|a, b| a.area.rows.start == b.area.rows.start).collect();
    let left = cells.iter().map(|cell| cell.area.columns.start).min();
    let has_figures = |row: &[Filled]| row.iter().any(|cell| is_figure(&cell.lines[0].markdown()));
    let are_names = |row: &[Filled]| {
        let names = BTreeSet::from_iter(row.iter().map(Filled::markdown));
        row.len() > 1
            && names.len() == row.len()
            && !names.iter().any(|name| is_number(name) || is_figure(name))
    };
    let mut sections = vec![Vec::new()];
    for (at, row) in rows.iter().enumerate() {
        let (top, corner) = (row[0].area.rows.start, row[0].area.columns.start);
        let has_stub = Some(corner) == left
            || cells.iter().any(|cell| cell.area.columns.start < corner && cell.area.rows.contains(&top));
        let names = match row {
            [caption] if caption.area.columns.len() > 1 => rows.get(at + 1),
            _ => Some(row).filter(|_| !has_stub),
        };
        let is_over_figures = |name: &Filled| {
            let mut below = cells.iter().filter(|cell| {
                cell.area.rows.start > name.area.rows.start
                    && cell.area.columns.start == name.area.columns.start
            });
            below.next().is_some_and(|cell| is_figure(&cell.markdown()))
        };
        let open = sections.len() - 1;
        if has_figures(&sections[open])
            && names.is_some_and(|names| are_names(names) && names.iter().any(is_over_figures))
        {
            sections.push(row.to_vec());
        } else {
            sections[open].extend_from_slice(row);
        }
    }
    sections
}

fn table(lattice: &Lattice, mut cells: Vec<Filled>) -> Table {
    let starts = BTreeSet::from_iter(cells.iter().map(|cell| cell.area.columns.start));
    let edges: Vec<_> = starts.into_iter().chain([lattice.xs.len() - 1]).map(|at| lattice.xs[at]).collect();
    let (height, width) = close_up_both(&mut cells);
    Table {
        rows: rows(&cells, height, width),
        columns: edges.windows(2).map(|pair| pair[0]..pair[1]).collect(),
    }
}

fn close_up_both(cells: &mut [Filled]) -> (usize, usize) {
    (close_up(cells, |area| &mut area.rows), close_up(cells, |area| &mut area.columns))
}

/// Counts the cells' places without the rows, or the columns, in which none starts. Returns how many are left.
fn close_up(cells: &mut [Filled], axis: fn(&mut Area) -> &mut Range<usize>) -> usize {
    let starts = Vec::from_iter(BTreeSet::from_iter(cells.iter_mut().map(|cell| axis(&mut cell.area).start)));
    for places in cells.iter_mut().map(|cell| axis(&mut cell.area)) {
        let [start, end] = [places.start, places.end].map(|at| starts.partition_point(|&start| start < at));
        *places = start..end;
    }
    starts.len()
}

fn rows(cells: &[Filled], height: usize, width: usize) -> Vec<Vec<Cell>> {
    let header_end = header_end(cells, width);
    // A header that stands alone is all bold too, but has few rows.
    let is_bold_rare =
        height < SHORTEST_LIST || !is_most(cells.iter().filter(|cell| cell.is_bold()).count(), cells.len());
    let (mut cells, mut covered_to) = (cells.iter().peekable(), vec![0; width]);
    let row = |top: usize| {
        let mut row = Vec::new();
        for left in 0..width {
            let mut cell = Cell { markdown: String::new(), columns: 1, rows: 1, is_header: top < header_end };
            match cells.next_if(|next| (next.area.rows.start, next.area.columns.start) == (top, left)) {
                Some(filled @ Filled { area, .. }) => {
                    cell.markdown = filled.markdown();
                    cell.is_header |= (is_bold_rare || top == 0) && filled.is_bold();
                    (cell.columns, cell.rows) = (area.columns.len(), area.rows.len());
                    covered_to[area.columns.clone()].fill(area.rows.end);
                }
                None if covered_to[left] > top => continue,
                None => {}
            }
            row.push(cell);
        }
        row
    };
    (0..height).map(row).collect()
}

/// The row after a header of two rows, whose first names groups of columns. Such a header is often not bold.
fn header_end(cells: &[Filled], width: usize) -> usize {
    let body = cells.iter().skip_while(|caption| caption.area.columns.len() == width);
    let top = body.clone().next().map_or(0, |cell| cell.area.rows.start);
    let in_row = |row: usize| body.clone().filter(move |cell| cell.area.rows.start == row);
    let has_groups = in_row(top).any(|cell| cell.area.columns.len() > 1);
    let is_beside_corner = in_row(top + 1).all(|cell| cell.area.columns.start > 0);
    let has_names = in_row(top + 1).all(|cell| !is_number(&cell.lines[0].markdown()));
    if has_groups && (is_beside_corner || has_names) { top + 2 } else { 0 }
}
