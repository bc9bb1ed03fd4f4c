//! Lines as paragraphs and tables.

use std::ops::Range;

use super::columns::in_reading_order;
use super::grid::{Border, level_borders};
use super::lines::{Line, is_mostly_right_to_left, pitch};
use super::words::Layer;
use super::{ruled, seams, unruled};
use crate::source::formats::marks;
use crate::source::formats::table::{self, Cell};

/// The last two are Word's, in the fonts Symbol and Wingdings.
const BULLETS: [char; 8] = ['•', '◦', '▪', '●', '○', '■', '\u{F0B7}', '\u{F0A7}'];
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

pub enum Block {
    Paragraph(Paragraph),
    Table(Table),
}

pub struct Paragraph {
    /// Never empty.
    pub lines: Vec<Line>,
    /// That of its lines, until a sentence that was cut moves in or out.
    pub markdown: String,
}

#[derive(Clone)]
pub struct Table {
    pub rows: Vec<Vec<Cell>>,
    /// From left to right.
    pub columns: Vec<Range<f32>>,
}

impl Plane {
    pub fn of(layer: Layer) -> Self {
        Self { rules: level_borders(&layer.rules), lines: ruled::lines_and_tables(layer) }
    }

    pub fn blocks(self) -> Vec<Block> {
        let mut lines = in_reading_order(self.lines);
        seams::open(&mut lines);
        let usual_pitch = usual_pitch(&lines);
        let mut tables = unruled::tables(&lines, &self.rules).into_iter().peekable();
        let (mut blocks, mut lines) = (Vec::new(), lines.into_iter().enumerate());
        while let Some((at, mut line)) = lines.next() {
            if let Some((taken, table)) = tables.next_if(|(taken, _)| taken.start == at) {
                lines.by_ref().take(taken.len() - 1).for_each(drop);
                blocks.push(Block::Table(table));
            } else if let Some(table) = line.phrases[0].table.take() {
                blocks.push(Block::Table(table));
            } else {
                add_line(&mut blocks, line, usual_pitch);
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

fn add_line(blocks: &mut Vec<Block>, line: Line, usual_pitch: f32) {
    let text = marks::paragraph(&line.markdown());
    let markdown = match (text.strip_prefix(BULLETS), blocks.last_mut()) {
        (Some(item), _) => format!("- {}", marks::paragraph(item)),
        (None, Some(Block::Paragraph(open))) if goes_on(open.last_line(), &line, usual_pitch) => {
            open.markdown.extend(["\n", &text]);
            return open.lines.push(line);
        }
        (None, _) => text,
    };
    blocks.push(Block::Paragraph(Paragraph { lines: vec![line], markdown }));
}

/// Lines within paragraphs are the closest, even where paragraphs are short, so this is the lower quartile.
fn usual_pitch(lines: &[Line]) -> f32 {
    let pitches = lines.windows(2).map(|pair| pitch(&pair[0], &pair[1]));
    let mut pitches: Vec<_> = pitches.filter(|pitch| *pitch > LINE_PITCH.start).collect();
    pitches.sort_by(f32::total_cmp);
    pitches.get(pitches.len() / 4).map_or(0.0, |pitch| pitch.min(LINE_PITCH.end))
}

fn goes_on(previous: &Line, line: &Line, usual_pitch: f32) -> bool {
    let pitch = pitch(previous, line);
    let looks_alike = pitch < WIDEST_PLAIN_PITCH && previous.is_bold() == line.is_bold();
    (previous.size - line.size).abs() < SIZE_SLACK * line.size
        && (0.0..PITCH_SPREAD * usual_pitch).contains(&pitch)
        && (line.phrases[0].markdown.starts_with(char::is_lowercase) || looks_alike)
}
