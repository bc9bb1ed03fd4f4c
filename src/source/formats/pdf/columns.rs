//! Lines in the order that they are read: columns of text one after the other, and a table's across.

use std::collections::VecDeque;
use std::ops::Range;

use super::lines::{Line, Phrase, is_most, is_mostly_right_to_left, pitch};
use super::panels::{SHORTEST_PANEL, lone_share};

/// More than a newspaper has, or a table that fits a page.
pub const MOST_COLUMNS: usize = 64;
/// In ems. Columns whose longest cells come closer than this are one.
const NARROWEST_GUTTER: f32 = 0.45;
/// Columns within columns.
const DEEPEST_NESTING: usize = 8;
/// The share of the width, at each side, in which a gap is beside a margin note or a bullet, and is no gutter.
const MARGIN_SHARE: f32 = 0.2;
/// Notes in a margin are fewer than one in this many phrases. The labels of a list are one in two.
const PHRASES_PER_NOTE: usize = 3;
/// The last lines of a band that has no columns may be the first of the columns below it.
const UNSURE_LINES: usize = 2;
/// In lines. A heading over some of the columns hides the gutters between them.
const LONGEST_HEADING: usize = 3;
/// In ems. The room around a heading is less.
const LOWEST_FIGURE: f32 = 6.0;
/// Text that is drawn column by column still goes back once in this many lines, for a footnote or a figure.
const LINES_PER_RETURN: usize = 8;
/// A line of ragged prose fills this share of its column.
const FULL_LINE_SHARE: f32 = 0.7;
/// In ems. Text in a narrower column is a label.
const NARROWEST_PROSE: f32 = 9.0;
/// Headings, lists and the ends of paragraphs may leave only this share of a column's lines full.
const LEAST_FULL_SHARE: f32 = 1.0 / 3.0;
/// Even in German, with its capitals, this share of the lines of prose start with a small letter.
const LEAST_RUN_ON_SHARE: f32 = 0.25;
/// With no rule between them, two lists stand apart if this share of each has nothing level with it in the other.
const LEAST_STAGGERED_SHARE: f32 = 0.5;
/// The columns of a page are alike in width, to within this ratio. Those of a table seldom are.
const LEAST_WIDTH_RATIO: f32 = 0.8;

/// The stretches of the page's width that some lines cover, from left to right.
#[derive(Clone, Default)]
pub struct Columns(pub Vec<Range<f32>>);

impl Columns {
    pub fn with(&self, line: &Line) -> Self {
        let mut covered = self.0.clone();
        covered.extend(line.phrases.iter().map(|phrase| phrase.left..phrase.right));
        covered.sort_by(|a, b| a.start.total_cmp(&b.start));
        covered.dedup_by(|next, kept| {
            let touches = next.start - kept.end < NARROWEST_GUTTER * line.size;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        Self(covered)
    }

    /// The column that the phrase starts in.
    pub fn index_of(&self, phrase: &Phrase) -> usize {
        self.0.partition_point(|column| column.start <= phrase.left).saturating_sub(1)
    }

    /// The columns that a stretch overlaps.
    pub fn under(&self, stretch: &Range<f32>) -> Range<usize> {
        let first = self.0.partition_point(|column| column.end <= stretch.start);
        first..self.0.partition_point(|column| column.start < stretch.end).max(first)
    }

    /// The columns whose middles are in a stretch.
    pub fn centred_in(&self, stretch: &Range<f32>) -> Range<usize> {
        let before = |x: f32| self.0.partition_point(|column| column.start.midpoint(column.end) < x);
        before(stretch.start)..before(stretch.end)
    }

    /// From the start of one of these columns to the end of the last.
    pub fn stretch(&self, columns: Range<usize>) -> Range<f32> {
        self.0[columns.start].start..self.0[columns.end - 1].end
    }

    pub fn extent(&self) -> Range<f32> {
        self.stretch(0..self.0.len())
    }
}

pub fn in_reading_order(lines: Vec<Line>) -> Vec<Line> {
    let mut ordered = Vec::new();
    match text_beside_notes(&lines) {
        Some(text) => {
            let parts = split(lines, |phrase| text.contains(&phrase.left));
            parts.into_iter().for_each(|part| order(part, 0, &mut ordered));
        }
        None => order(lines, 0, &mut ordered),
    }
    ordered
}

/// Where the text is, if a margin of the page has notes or captions. Unlike the labels of a list or of rows, those
/// are drawn apart from the lines that they stand beside.
fn text_beside_notes(lines: &[Line]) -> Option<Range<f32>> {
    let columns =
        lines.iter().filter(|line| !line.is_marginal()).try_fold(Columns::default(), |columns, line| {
            Some(columns.with(line)).filter(|columns| columns.0.len() <= MOST_COLUMNS)
        })?;
    let [left, right] = &columns.0[..] else { return None };
    let width = |column: &Range<f32>| column.end - column.start;
    let (notes, text) = if width(left) < width(right) { (left, right) } else { (right, left) };
    let phrases = in_drawing_order(lines);
    let is_note = |phrase: &Phrase| !text.contains(&phrase.left);
    let turns = phrases.chunk_by(|a, b| is_note(a) == is_note(b)).count();
    let count = phrases.iter().filter(|phrase| is_note(phrase)).count();
    let is_beside =
        width(notes) < MARGIN_SHARE * width(&columns.extent()) && PHRASES_PER_NOTE * count < phrases.len();
    (is_beside && turns < count).then(|| text.clone())
}

fn in_drawing_order(lines: &[Line]) -> Vec<&Phrase> {
    let mut phrases: Vec<_> = lines.iter().flat_map(|line| &line.phrases).collect();
    phrases.sort_by_key(|phrase| phrase.order);
    phrases
}

fn split(lines: Vec<Line>, is_first: impl Fn(&Phrase) -> bool) -> [Vec<Line>; 2] {
    let halves = lines.into_iter().map(|line| line.phrases.into_iter().partition::<Vec<_>, _>(&is_first));
    let (firsts, seconds): (Vec<_>, Vec<_>) = halves.unzip();
    [firsts, seconds].map(|half| half.into_iter().filter_map(Line::new).collect())
}

/// Takes the lines from the top in bands that a gutter runs through, and reads those of prose by column.
fn order(lines: Vec<Line>, depth: usize, ordered: &mut Vec<Line>) {
    let phrases = || lines.iter().flat_map(|line| &line.phrases);
    let left = phrases().map(|phrase| phrase.left).fold(f32::INFINITY, f32::min);
    let right = phrases().map(|phrase| phrase.right).fold(left, f32::max);
    let margin = MARGIN_SHARE * (right - left);
    let is_gutter = |sides: &[Range<f32>]| sides[1].start > left + margin && sides[0].end < right - margin;
    let is_right_to_left = is_mostly_right_to_left(phrases().map(|phrase| phrase.markdown.as_str()));
    let mut lines = VecDeque::from(lines);
    while let Some(first) = lines.pop_front() {
        let (mut columns, mut band) = (Columns::default().with(&first), vec![first]);
        while let Some(next) = lines.front()
            && let wider = columns.with(next)
            && wider.0.len() <= MOST_COLUMNS
            && wider.0.windows(2).any(is_gutter)
            && !is_past_figure(&band, &lines)
        {
            columns = wider;
            band.extend(lines.pop_front());
        }
        let parts_prose = |sides: &&[Range<f32>]| {
            band.len() > 1 && is_gutter(sides) && are_text_columns(&band, sides, columns.extent())
        };
        match columns.0.windows(2).find(parts_prose).filter(|_| depth < DEEPEST_NESTING) {
            Some(sides) => {
                let is_first = |phrase: &Phrase| (phrase.left < sides[1].start) != is_right_to_left;
                split(band, is_first).into_iter().for_each(|half| order(half, depth + 1, ordered));
            }
            None => {
                let has_more_columns = |&top: &usize| {
                    band[top..].iter().fold(Columns::default(), |columns, line| columns.with(line)).0.len()
                        > columns.0.len()
                };
                let heading = (1..=LONGEST_HEADING.min(band.len())).find(has_more_columns);
                let unsure =
                    band.split_off(heading.unwrap_or(band.len().saturating_sub(UNSURE_LINES).max(1)));
                unsure.into_iter().rev().for_each(|line| lines.push_front(line));
                ordered.extend(band);
            }
        }
    }
}

/// Whether a figure across the columns ends a band: there is room for one, and all below it was drawn later.
fn is_past_figure(band: &[Line], below: &VecDeque<Line>) -> bool {
    let orders = |line: &Line| line.phrases.iter().map(|phrase| phrase.order).collect::<Vec<_>>();
    pitch(&band[band.len() - 1], &below[0]) > LOWEST_FIGURE
        && band.iter().flat_map(orders).max()
            < below.iter().filter(|line| !line.is_marginal()).flat_map(orders).min().or(Some(usize::MAX))
}

/// As against those of a table. Both are prose, or each was drawn in one go and one is prose or they share no rows.
fn are_text_columns(band: &[Line], sides: &[Range<f32>], extent: Range<f32>) -> bool {
    let phrases = in_drawing_order(band);
    let runs: Vec<_> =
        phrases.chunk_by(|a, b| (a.left < sides[1].start) == (b.left < sides[1].start)).collect();
    let is_drawn_by_column = runs.len() <= sides.len() + band.len() / LINES_PER_RETURN;
    let is_drawn_by_line = runs.len()
        >= sides.len() * band.iter().filter(|line| line.phrases.len() > 1).count().saturating_sub(1);
    // A scan has no order of drawing.
    let is_scan = phrases.iter().all(|phrase| phrase.order == 0);
    let widths = [sides[0].end - extent.start, extent.end - sides[1].start];
    let is_halved = widths[0].min(widths[1]) > LEAST_WIDTH_RATIO * widths[0].max(widths[1]);
    // No table has a ruled table for a cell.
    let has_table = |side: &Range<f32>| {
        phrases.iter().any(|phrase| !phrase.framed.is_empty() && side.contains(&phrase.left))
    };
    match sides.iter().filter(|side| is_prose(&phrases, side) || has_table(side)).count() {
        0 => {
            let (left, right): (Vec<_>, Vec<_>) =
                phrases.iter().partition(|phrase| phrase.left < sides[1].start);
            // A chart's figures and letters are staggered too.
            let is_list = |side: &[&Phrase]| {
                side.iter().filter(|phrase| phrase.markdown.contains(' ')).count() >= SHORTEST_PANEL
            };
            !is_most(runs.len(), band.len())
                && is_list(&left)
                && is_list(&right)
                && lone_share(&left, &right).min(lone_share(&right, &left)) > LEAST_STAGGERED_SHARE
        }
        1 => is_drawn_by_column || (is_scan && is_halved),
        _ => {
            is_drawn_by_column
                || is_drawn_by_line
                || is_scan
                || !(is_drawn_by_cell(&runs) && has_rows(band, sides))
        }
    }
}

/// Whether both sides start afresh on the same line more than once. Paragraphs side by side seldom do.
fn has_rows(band: &[Line], sides: &[Range<f32>]) -> bool {
    let starts = |line: &Line, side: &Range<f32>| {
        line.phrases
            .iter()
            .any(|phrase| side.contains(&phrase.left) && !phrase.markdown.starts_with(char::is_lowercase))
    };
    band.iter().filter(|line| sides.iter().all(|side| starts(line, side))).count() > 1
}

/// Cells that wrap are prose too, but are drawn a row at a time: some runs side by side, and then the next below them.
fn is_drawn_by_cell(runs: &[&[&Phrase]]) -> bool {
    let (mut rows, mut floor) = (Vec::<usize>::new(), f32::INFINITY);
    for run in runs {
        let heights = || run.iter().map(|phrase| phrase.y);
        match rows.last_mut().filter(|_| heights().any(|y| y >= floor)) {
            Some(runs_in_row) => *runs_in_row += 1,
            None => rows.push(1),
        }
        floor = heights().fold(floor, f32::min);
    }
    rows.iter().filter(|&&runs_in_row| runs_in_row > 1).count() > 1
}

/// Lines of prose fill their column, and sentences run on from one to the next.
fn is_prose(phrases: &[&Phrase], column: &Range<f32>) -> bool {
    let lines: Vec<_> = phrases.iter().filter(|phrase| column.contains(&phrase.left)).collect();
    let least_width =
        |line: &Phrase| (FULL_LINE_SHARE * (column.end - column.start)).max(NARROWEST_PROSE * line.size);
    let full = lines.iter().filter(|line| line.right - line.left > least_width(line)).count();
    let run_on = lines.iter().filter(|line| line.is_run_on()).count();
    let share = |count: usize| count as f32 / lines.len() as f32;
    full > 1 && share(full) >= LEAST_FULL_SHARE && share(run_on) >= LEAST_RUN_ON_SHARE
}
