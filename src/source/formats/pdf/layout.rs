//! Lines as paragraphs and tables.

use std::ops::Range;

use super::columns::in_reading_order;
use super::grid::{Border, level_borders};
use super::lines::{Line, is_mostly_right_to_left, pitch};
use super::unruled::Reading;
use super::words::{Layer, lower_quartile};
use super::{ruled, running, seams, unruled};
use crate::source::formats::marks;
use crate::source::formats::table::{self, Cell};

const BULLETS: [char; 6] = ['•', '◦', '▪', '●', '○', '■'];
/// In ems, from type that is set solid to a double-spaced manuscript. Closer lines are parts of a formula.
const LINE_PITCH: Range<f32> = 0.9..2.5;
/// A tall formula pushes the lines of a paragraph apart by up to this ratio. A new paragraph is further off.
const PITCH_SPREAD: f32 = 1.2;
/// In ems. Lines further apart are one paragraph only if a sentence runs on.
const WIDEST_PLAIN_PITCH: f32 = 2.1;
/// The sizes of a paragraph's lines differ by this share where some are mostly code or small capitals.
const SIZE_SLACK: f32 = 0.12;

/// The lines that run in one direction, from the top down, and the level rules among them.
#[derive(Default)]
pub struct Plane {
    pub lines: Vec<Line>,
    rules: Vec<Border>,
}

#[derive(Clone)]
pub enum Block {
    Paragraph(Paragraph),
    Table(Table),
}

#[derive(Clone)]
pub struct Paragraph {
    /// Never empty.
    pub lines: Vec<Line>,
    /// That of its lines, until a sentence that was cut moves in or out.
    pub markdown: String,
    /// It is a row of a table whose cells could not be told apart.
    pub is_loose_row: bool,
}

#[derive(Clone)]
pub struct Table {
    pub rows: Vec<Vec<Cell>>,
    /// From left to right.
    pub columns: Vec<Range<f32>>,
}

impl Plane {
    pub fn of(layer: Layer) -> Self {
        let (rules, mut lines) = (level_borders(&layer.rules), ruled::lines_and_tables(layer));
        running::remove_line_numbers(&mut lines);
        Self { lines, rules }
    }

    pub fn blocks(self) -> Vec<Block> {
        let mut lines = in_reading_order(self.lines);
        seams::open(&mut lines);
        let usual_pitch = usual_pitch(&lines);
        let mut found = unruled::tables(&lines, &self.rules).into_iter().peekable();
        let (mut blocks, mut lines) = (Vec::new(), lines.into_iter().enumerate());
        while let Some((at, mut line)) = lines.next() {
            if let Some((taken, reading)) = found.next_if(|(taken, _)| taken.start == at) {
                let rest = lines.by_ref().take(taken.len() - 1).map(|(_, line)| line);
                let all: Vec<_> = [line].into_iter().chain(rest).collect();
                match reading {
                    Reading::Table(table) => blocks.push(Block::Table(table)),
                    Reading::Items => {
                        for line in all {
                            let pitch = (!line.has_cells()).then_some(usual_pitch);
                            add_line(&mut blocks, line, pitch);
                        }
                    }
                    Reading::LooseRows => blocks.extend(all.into_iter().map(loose_row)),
                }
            } else if line.is_table() {
                for phrase in line.phrases.drain(..) {
                    blocks.extend(phrase.framed);
                }
            } else {
                add_line(&mut blocks, line, Some(usual_pitch));
            }
        }
        blocks
    }
}

impl Block {
    pub fn markdown(self) -> String {
        match self {
            Self::Paragraph(paragraph) => paragraph.markdown,
            Self::Table(Table { mut rows, .. }) => {
                if is_mostly_right_to_left(rows.iter().flatten().map(|cell| cell.markdown.as_str())) {
                    rows.iter_mut().for_each(|row| row.reverse());
                }
                if opens_with_values(&rows) {
                    rows.iter_mut().flatten().for_each(|cell| cell.is_header = false);
                    rows.insert(0, header_row(vec![String::new(); rows[0].len()]));
                }
                table::from_cells(&rows).trim_end().to_owned()
            }
        }
    }
}

impl Paragraph {
    pub fn last_line(&self) -> &Line {
        &self.lines[self.lines.len() - 1]
    }
}

pub fn header_row(names: Vec<String>) -> Vec<Cell> {
    names.into_iter().map(|name| Cell { is_header: true, ..Cell::plain(name) }).collect()
}

/// A first row of words would pass for a header. It is none if it has labels that end in colons, as the next row has,
/// or if nothing marks it and one of its cells is a dash or is repeated in the next row.
fn opens_with_values(rows: &[Vec<Cell>]) -> bool {
    let [first, second, ..] = rows else { return false };
    let is_value = |(cell, below): (&Cell, &Cell)| {
        (!cell.is_header && matches!(&*cell.markdown, "-" | "–" | "—"))
            || (cell.markdown.ends_with(':') && below.markdown.ends_with(':'))
            || (!cell.is_header && !cell.markdown.is_empty() && cell.markdown == below.markdown)
    };
    first.len() == second.len() && first.iter().zip(second).any(is_value)
}

fn loose_row(line: Line) -> Block {
    Block::Paragraph(Paragraph {
        markdown: marks::paragraph(&line.markdown()),
        lines: vec![line],
        is_loose_row: true,
    })
}

/// Without a `usual_pitch`, it starts a paragraph.
fn add_line(blocks: &mut Vec<Block>, line: Line, usual_pitch: Option<f32>) {
    let text = marks::paragraph(&line.markdown());
    // Before a word it is a bullet. Before a number it may be a minus.
    let after_unknown_sign =
        text.strip_prefix("\u{FFFD} ").filter(|item| item.starts_with(char::is_alphabetic));
    let markdown = match (text.strip_prefix(BULLETS).or(after_unknown_sign), blocks.last_mut()) {
        (Some(item), _) => format!("- {}", marks::paragraph(item)),
        (None, Some(Block::Paragraph(open)))
            if !open.is_loose_row
                && usual_pitch.is_some_and(|pitch| goes_on(open.last_line(), &line, pitch)) =>
        {
            open.markdown.extend(["\n", &text]);
            return open.lines.push(line);
        }
        (None, _) => text,
    };
    blocks.push(Block::Paragraph(Paragraph { lines: vec![line], markdown, is_loose_row: false }));
}

/// Lines within paragraphs are the closest, even where paragraphs are short, so this is the lower quartile.
fn usual_pitch(lines: &[Line]) -> f32 {
    let pitches = lines.windows(2).map(|pair| pitch(&pair[0], &pair[1]));
    lower_quartile(pitches.filter(|pitch| *pitch > LINE_PITCH.start).collect())
        .map_or(0.0, |pitch| pitch.min(LINE_PITCH.end))
}

fn goes_on(previous: &Line, line: &Line, usual_pitch: f32) -> bool {
    let pitch = pitch(previous, line);
    let looks_alike = pitch < WIDEST_PLAIN_PITCH && previous.is_bold() == line.is_bold();
    (previous.size - line.size).abs() < SIZE_SLACK * line.size
        && (0.0..PITCH_SPREAD * usual_pitch).contains(&pitch)
        && (line.phrases[0].markdown.starts_with(char::is_lowercase) || looks_alike)
}
