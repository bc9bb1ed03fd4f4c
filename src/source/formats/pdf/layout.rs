//! Lines in the order that they are read: column by column, as paragraphs and tables.

use std::collections::VecDeque;
use std::ops::Range;

use super::lines::{Line, Phrase, extend_cell};
use super::words::PHRASE_GAP;
use crate::source::formats::marks;
use crate::source::formats::table::{self, Cell};

/// More than a newspaper has, or a table that fits a page.
const MOST_COLUMNS: usize = 64;
/// Columns within columns.
const DEEPEST_NESTING: usize = 8;
/// In ems. Rows that are further apart belong to different tables.
const WIDEST_ROW_PITCH: f32 = 4.0;
/// The last two are Word's, in the fonts Symbol and Wingdings.
const BULLETS: [char; 8] = ['•', '◦', '▪', '●', '○', '■', '\u{F0B7}', '\u{F0A7}'];

/// The stretches of the page's width that some lines cover, from left to right.
#[derive(Default)]
struct Columns(Vec<Range<f32>>);

impl Columns {
    fn with(&self, line: &Line) -> Self {
        let mut covered = self.0.clone();
        covered.extend(line.phrases.iter().map(|phrase| phrase.left..phrase.right));
        covered.sort_by(|a, b| a.start.total_cmp(&b.start));
        covered.dedup_by(|next, kept| {
            let touches = next.start - kept.end < PHRASE_GAP * line.size / 2.0;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        Self(covered)
    }

    fn index_of(&self, phrase: &Phrase) -> usize {
        self.0.partition_point(|column| column.start <= phrase.left).saturating_sub(1)
    }
}

pub fn markdown(lines: Vec<Line>) -> String {
    let mut ordered = Vec::new();
    order(lines, 0, &mut ordered);
    let mut pitches: Vec<_> =
        ordered.windows(2).map(|pair| pitch(&pair[0], &pair[1])).filter(|pitch| *pitch > 0.9).collect();
    pitches.sort_by(f32::total_cmp);
    // Lines within paragraphs are the closest, even where paragraphs are short.
    let usual_pitch = pitches.get(pitches.len() / 4).map_or(0.0, |pitch| pitch.min(2.5));

    let (mut markdown, mut at, mut previous) = (String::new(), 0, None);
    while let Some(line) = ordered.get(at) {
        let ruled = line.is_table().then(|| (line.markdown(), 1));
        if let Some((table, length)) = ruled.or_else(|| table(&ordered[at..])) {
            markdown += &format!("\n\n{table}");
            (at, previous) = (at + length, None);
            continue;
        }
        let text = marks::paragraph(&line.markdown());
        markdown += &match text.strip_prefix(BULLETS) {
            Some(item) => format!("\n\n- {}", marks::paragraph(item)),
            None if previous.is_some_and(|previous| goes_on(previous, line, usual_pitch)) => {
                format!("\n{text}")
            }
            None => format!("\n\n{text}"),
        };
        (at, previous) = (at + 1, Some(line));
    }
    markdown
}

/// From one baseline down to the next, in ems.
fn pitch(upper: &Line, lower: &Line) -> f32 {
    (upper.y - lower.y) / upper.size.max(lower.size)
}

fn goes_on(previous: &Line, line: &Line, usual_pitch: f32) -> bool {
    let is_same_size = (previous.size - line.size).abs() < 0.12 * line.size;
    let is_bold = |line: &Line| line.phrases.iter().all(|phrase| phrase.is_bold);
    let is_mid_sentence = line.phrases[0].markdown.starts_with(char::is_lowercase);
    match pitch(previous, line) {
        // The top of the next column.
        ..0.0 => is_same_size && is_mid_sentence,
        pitch => {
            is_same_size
                && pitch < 1.2 * usual_pitch
                && (is_mid_sentence || (pitch < 2.1 && is_bold(previous) == is_bold(line)))
        }
    }
}

/// Takes the lines from the top in bands that a gutter runs through, and reads those of prose by column.
fn order(lines: Vec<Line>, depth: usize, ordered: &mut Vec<Line>) {
    let phrases = || lines.iter().flat_map(|line| &line.phrases);
    let left = phrases().map(|phrase| phrase.left).fold(f32::INFINITY, f32::min);
    let width = phrases().map(|phrase| phrase.right).fold(left, f32::max) - left;
    // Space beside a margin note or a bullet is no gutter.
    let is_gutter =
        |sides: &[Range<f32>]| sides[1].start > left + 0.2 * width && sides[0].end < left + 0.8 * width;
    let mut lines = VecDeque::from(lines);
    while let Some(first) = lines.pop_front() {
        let (mut columns, mut band) = (Columns::default().with(&first), vec![first]);
        while let Some(next) = lines.front()
            && let wider = columns.with(next)
            && wider.0.len() <= MOST_COLUMNS
            && wider.0.windows(2).any(is_gutter)
        {
            columns = wider;
            band.extend(lines.pop_front());
        }
        let parts_prose =
            |sides: &&[Range<f32>]| band.len() > 1 && is_gutter(sides) && are_text_columns(&band, sides);
        match columns.0.windows(2).find(parts_prose).filter(|_| depth < DEEPEST_NESTING) {
            Some(sides) => {
                let halves = band.into_iter().map(|line| {
                    line.phrases.into_iter().partition::<Vec<_>, _>(|phrase| phrase.left < sides[1].start)
                });
                let (lefts, rights): (Vec<_>, Vec<_>) = halves.unzip();
                for half in [lefts, rights] {
                    order(half.into_iter().filter_map(Line::new).collect(), depth + 1, ordered);
                }
            }
            None => {
                // Its last lines may be the first of the columns below it.
                let unsure = band.split_off(band.len().saturating_sub(2).max(1));
                unsure.into_iter().rev().for_each(|line| lines.push_front(line));
                ordered.extend(band);
            }
        }
    }
}

/// As against those of a table. Both are prose, or one is and each was drawn in one go.
fn are_text_columns(band: &[Line], sides: &[Range<f32>]) -> bool {
    let mut phrases: Vec<_> = band.iter().flat_map(|line| &line.phrases).collect();
    phrases.sort_by_key(|phrase| phrase.order);
    let turns = phrases.chunk_by(|a, b| (a.left < sides[1].start) == (b.left < sides[1].start)).count();
    let is_drawn_by_column = turns <= 2 + band.len() / 8;
    // Cells that wrap are prose too, but are drawn neither by column nor line by line.
    let is_drawn_by_line =
        turns >= 2 * band.iter().filter(|line| line.phrases.len() > 1).count().saturating_sub(1);
    match sides.iter().filter(|side| is_prose(&phrases, side)).count() {
        0 => false,
        1 => is_drawn_by_column,
        _ => is_drawn_by_column || is_drawn_by_line,
    }
}

/// Lines of prose fill their column, and sentences run on from one to the next.
fn is_prose(phrases: &[&Phrase], column: &Range<f32>) -> bool {
    let lines: Vec<_> = phrases.iter().filter(|phrase| column.contains(&phrase.left)).collect();
    let width = column.end - column.start;
    let full =
        lines.iter().filter(|line| line.right - line.left > (0.7 * width).max(9.0 * line.size)).count();
    let run_on = lines.iter().filter(|line| is_run_on(line)).count();
    full >= 2 && 3 * full >= lines.len() && 4 * run_on >= lines.len()
}

fn is_run_on(phrase: &Phrase) -> bool {
    phrase.markdown.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase())
}

/// The table without borders that these lines start with, and how many of them it takes.
fn table(lines: &[Line]) -> Option<(String, usize)> {
    let first = lines.first().filter(|line| line.has_cells() && line.phrases.len() <= MOST_COLUMNS)?;
    let mut columns = Columns::default().with(first);
    let (mut rows, mut row_pitch) = (Vec::from_iter(std::iter::once(0..1)), 0.0);
    for (pair, end) in lines.windows(2).zip(2..) {
        let (line, pitch, wider) = (&pair[1], pitch(&pair[0], &pair[1]), columns.with(&pair[1]));
        let keeps_columns = (columns.0.len().max(line.phrases.len())..=MOST_COLUMNS).contains(&wider.0.len());
        // A header may stand further from the first row than rows do from each other.
        let is_tight = rows.len() > 2 && pitch < 0.85 * row_pitch;
        match rows.last_mut() {
            _ if line.is_table() || !keeps_columns || !(0.0..WIDEST_ROW_PITCH).contains(&pitch) => break,
            Some(row) if pitch < 1.5 && is_wrapped(line, &columns, is_tight) => row.end = end,
            _ if line.has_cells() => {
                rows.push(end - 1..end);
                row_pitch = pitch;
            }
            _ => break,
        }
        columns = wider;
    }
    let length = rows.get(1..)?.last()?.end;
    let cells = |row: Range<usize>| {
        let empty = |_| Cell { markdown: String::new(), columns: 1, rows: 1, is_header: row.start == 0 };
        let mut cells: Vec<_> = columns.0.iter().map(empty).collect();
        for phrase in lines[row].iter().flat_map(|line| &line.phrases) {
            let cell = &mut cells[columns.index_of(phrase)];
            extend_cell(&mut cell.markdown, &phrase.markdown);
            cell.is_header &= phrase.is_bold;
        }
        cells
    };
    Some((table::from_cells(&rows.into_iter().map(cells).collect::<Vec<_>>()), length))
}

/// Whether a line holds the rest of some cells above it. It then goes on with their sentences, or is words that
/// stand closer than rows do, or words in a few columns other than the first.
fn is_wrapped(line: &Line, columns: &Columns, is_tight: bool) -> bool {
    let phrases = &line.phrases;
    let is_words = phrases.iter().all(|phrase| phrase.markdown.contains(char::is_alphabetic));
    let is_sparse = 2 * phrases.len() <= columns.0.len() && columns.index_of(&phrases[0]) > 0;
    phrases.len() < columns.0.len()
        && (phrases.iter().all(is_run_on) || (is_words && (is_tight || is_sparse)))
}
