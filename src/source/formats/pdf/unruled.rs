//! Tables with few rules or none, whose cells are known by how they line up.

use std::ops::Range;

use super::columns::{Columns, MOST_COLUMNS};
use super::grid::Border;
use super::header;
use super::layout::{Table, header_row};
use super::lines::{LABEL_AND_VALUE, Line, Phrase, extend_cell, is_figure, is_most, pitch};
use crate::source::formats::table::Cell;

/// In ems. Rows that are further apart belong to different tables.
const WIDEST_ROW_PITCH: f32 = 4.0;
/// In ems. The lines of one cell are no further apart.
const WIDEST_WRAP_PITCH: f32 = 1.5;
/// In ems. A label that is centred beside two rows stands this near to the first.
const CENTRED_LABEL_PITCH: f32 = 0.9;
/// Lines that are closer than this share of the distance between rows are in one row.
pub const TIGHT_PITCH_SHARE: f32 = 0.85;
/// The first row may stand further from the header than the others do from each other.
const FEWEST_ROWS_FOR_PITCH: usize = 3;
/// In ems. A label between rows stands this near to both, and a heading between two tables further off.
const WIDEST_LABEL_PITCH: f32 = 2.6;
/// A rule that parts the rows runs under this share of the table, and a shorter one under some of its columns.
const LEAST_RULED_SHARE: f32 = 0.8;

/// Where a table falls into pieces with differing columns, only one with this share of its lines is believed.
const LEAST_WHOLE_SHARE: f32 = 2.0 / 3.0;
/// So is one with this many rows that keep to its header.
const FEWEST_SURE_ROWS: usize = 8;
/// Two rows of words line up by chance, as do the parts of a formula or of a page's foot.
const FEWEST_PLAIN_ROWS: usize = 3;
/// In ems. A column as wide beside a label is a paragraph's.
const NARROWEST_PARAGRAPH: f32 = 18.0;

/// Some lines in reading order, with the columns and rules of the table that is among them.
pub struct Candidate<'a> {
    pub lines: &'a [Line],
    rules: &'a [Border],
    pub columns: Columns,
    /// The lines of each row.
    rows: Vec<Range<usize>>,
    /// The lines between rows that are labels or remarks, and keep to no column.
    labels: Vec<usize>,
}

/// What some lines that line up are read as.
pub enum Reading {
    Table(Table),
    /// Labels with their text, or what lines up by chance. As a table they would say no more, and might be cut short.
    Items,
    /// The rows of a table that keep to no one set of columns.
    LooseRows,
}

/// Each run of lines that line up.
pub fn tables(lines: &[Line], rules: &[Border]) -> Vec<(Range<usize>, Reading)> {
    let (mut found, mut at) = (Vec::<(Range<usize>, Candidate)>::new(), 0);
    while at < lines.len() {
        let Some(body) = Candidate::starting_at(at, lines, rules) else {
            at += 1;
            continue;
        };
        // A header whose names span columns lines up as a table of its own.
        let mut earlier = found.iter().rev().map(|(header, body)| header.start..body.taken().end);
        let floor = earlier.find(|taken| !header::may_be(&lines[taken.clone()])).map_or(0, |taken| taken.end);
        let header = header::lines(&body, floor);
        found.retain(|(_, body)| body.taken().end <= header.start);
        let body = body.without(&header);
        at = body.taken().end;
        found.push((header, body));
    }
    let mut readings = Vec::new();
    for pieces in found.chunk_by(|(_, upper), (header, lower)| header.is_empty() && upper.breaks_into(lower))
    {
        let all = pieces[0].0.start..pieces[pieces.len() - 1].1.taken().end;
        for (header, body) in pieces {
            let taken = header.start..body.taken().end;
            let reading = if header.is_empty() && body.is_list() {
                Reading::Items
            } else if body.joins_figures() {
                Reading::LooseRows
            } else if (taken.len() as f32) < LEAST_WHOLE_SHARE * all.len() as f32
                && (header.is_empty() || body.rows.len() < FEWEST_SURE_ROWS)
            {
                if has_data(&lines[all.clone()]) { Reading::LooseRows } else { Reading::Items }
            } else {
                Reading::Table(body.table(header.clone()))
            };
            readings.push((taken, reading));
        }
    }
    readings
}

/// Whether some lines have figures, other than the rising page numbers that end those of a table of contents.
fn has_data(lines: &[Line]) -> bool {
    let page = |line: &Line| {
        let (last, titles) = line.phrases[1..].split_last()?;
        last.markdown.parse::<u32>().ok().filter(|_| !titles.iter().any(|title| is_figure(&title.markdown)))
    };
    let pages: Option<Vec<_>> = lines.iter().filter(|line| line.has_figures()).map(page).collect();
    !pages.is_some_and(|pages| pages.is_sorted())
}

impl<'a> Candidate<'a> {
    fn starting_at(start: usize, lines: &'a [Line], rules: &'a [Border]) -> Option<Self> {
        let first =
            Some(&lines[start]).filter(|line| line.has_cells() && line.phrases.len() <= MOST_COLUMNS)?;
        let (columns, rows) =
            (Columns::default().with(first), Vec::from_iter(std::iter::once(start..start + 1)));
        let (mut table, mut row_pitch) = (Self { lines, rules, columns, rows, labels: Vec::new() }, 0.0);
        for at in start + 1..lines.len() {
            let (line, pitch) = (&lines[at], pitch(&lines[at - 1], &lines[at]));
            if line.is_table() || table.is_next_header(at) || !(0.0..WIDEST_ROW_PITCH).contains(&pitch) {
                break;
            }
            let wider = table.columns.with(line);
            let fits = (table.columns.0.len().max(line.phrases.len())..=MOST_COLUMNS)
                .contains(&wider.0.len())
                || table.is_full_in(&wider, at);
            let is_tight = table.rows.len() >= FEWEST_ROWS_FOR_PITCH && pitch < TIGHT_PITCH_SHARE * row_pitch;
            let is_centred_label = pitch < CENTRED_LABEL_PITCH && !line.has_cells();
            if fits && (is_centred_label || (pitch < WIDEST_WRAP_PITCH && table.is_wrapped(at, is_tight))) {
                table.rows.last_mut()?.end = at + 1;
            } else if fits && line.has_cells() {
                table.rows.push(at..at + 1);
                row_pitch = pitch;
            } else if table.is_label(at) {
                table.rows.push(at..at + 1);
                table.labels.push(at);
                continue;
            } else {
                break;
            }
            table.columns = wider;
        }
        table.rows.pop_if(|row| table.labels.contains(&row.start));
        (table.rows.len() > 1).then_some(table)
    }

    /// Whether the lines of `next` go on where these end, as evenly as rows do, but not in the same columns.
    fn breaks_into(&self, next: &Self) -> bool {
        let (own, start) = (self.taken(), next.taken().start);
        let pitch_above = |at: usize| pitch(&self.lines[at - 1], &self.lines[at]);
        let widest =
            (own.start + 1..own.end).chain(start + 1..next.taken().end).map(pitch_above).fold(0.0, f32::max);
        own.end == start
            && self.columns.0.len() != next.columns.0.len()
            && (0.0..widest / TIGHT_PITCH_SHARE).contains(&pitch_above(start))
            && !next.is_ruled_above(start)
            && !self.lines[start].is_bold()
    }

    /// Whether most rows have two figures in one column, as when a name over two columns was taken for a cell.
    fn joins_figures(&self) -> bool {
        let are_joined = |pair: &[Phrase]| {
            pair.iter().all(|phrase| is_figure(&phrase.markdown))
                && self.columns.index_of(&pair[0]) == self.columns.index_of(&pair[1])
        };
        let joined = self.rows.iter().filter(|row| self.lines[row.start].phrases.windows(2).any(are_joined));
        is_most(joined.count(), self.rows.len())
    }

    /// Whether it is words without rules, and only labels beside paragraphs, four cells, or one column that varies.
    fn is_list(&self) -> bool {
        let lines = &self.lines[self.taken()];
        let is_wide = |column: &Range<f32>| column.end - column.start > NARROWEST_PARAGRAPH * lines[0].size;
        let is_paragraph = matches!(&self.columns.0[..], [_, text] if is_wide(text))
            && lines.iter().any(|line| line.phrases.len() == 1);
        let rows: Vec<_> = self.rows.iter().map(|row| self.cells(row.clone())).collect();
        let varies = |&column: &usize| {
            let mut texts = rows.iter().map(|row| &row[column].markdown).filter(|text| !text.is_empty());
            texts.next().is_some_and(|first| texts.any(|text| text != first))
        };
        let is_chance = (self.columns.0.len() == LABEL_AND_VALUE && rows.len() < FEWEST_PLAIN_ROWS)
            || (0..self.columns.0.len()).filter(varies).count() < LABEL_AND_VALUE;
        (is_paragraph || is_chance)
            && !lines[0].is_bold()
            && !lines.iter().any(Line::has_figures)
            && !self.taken().any(|at| self.is_ruled_above(at))
    }

    pub fn taken(&self) -> Range<usize> {
        self.rows[0].start..self.rows[self.rows.len() - 1].end
    }

    /// Whether bold names under a rule follow rows of figures.
    fn is_next_header(&self, at: usize) -> bool {
        let line = &self.lines[at];
        line.is_bold()
            && line.phrases.len() > LABEL_AND_VALUE
            && !line.has_figures()
            && self.lines[at - 1].has_figures()
            && self.is_ruled_above(at)
    }

    /// A value that is set to the right among others set to the left passes for a column, until a long one joins them.
    /// Each line up to `last` then has one cell in each column.
    fn is_full_in(&self, fewer: &Columns, last: usize) -> bool {
        let is_full =
            |line: &Line| line.phrases.iter().map(|phrase| fewer.index_of(phrase)).eq(0..fewer.0.len());
        self.lines[self.taken().start..=last].iter().all(is_full)
    }

    /// The rules between a line and the text above it.
    pub fn rules_above(&self, at: usize) -> impl Iterator<Item = &'a Border> {
        let line = &self.lines[at];
        let above = at.checked_sub(1).map(|at| self.lines[at].y).filter(|&y| y > line.y);
        let ceiling = above.unwrap_or(f32::INFINITY).min(line.y + WIDEST_ROW_PITCH * line.size);
        let [first, end] = [ceiling, line.y].map(|y| self.rules.partition_point(|rule| rule.at < -y));
        self.rules[first..end.max(first)].iter()
    }

    /// Whether a rule runs across the table above a line.
    pub fn is_ruled_above(&self, at: usize) -> bool {
        let Range { start, end } = self.columns.extent();
        let overlap = |rule: &Border| rule.along.end.min(end) - rule.along.start.max(start);
        self.rules_above(at).any(|rule| overlap(rule) > LEAST_RULED_SHARE * (end - start))
    }

    /// Whether a line holds the rest of some cells above it. It then goes on with their sentences, or is words that
    /// stand closer than rows do, or words in a few columns other than the first that are no label and value.
    fn is_wrapped(&self, at: usize, is_tight: bool) -> bool {
        let (phrases, width) = (&self.lines[at].phrases, self.columns.0.len());
        let is_words = phrases.iter().all(|phrase| phrase.markdown.contains(char::is_alphabetic));
        let is_field = matches!(&phrases[..], [label, value] if (label.is_bold && !value.is_bold) || label.markdown.ends_with(':'));
        let is_sparse = !is_most(phrases.len(), width) && self.columns.index_of(&phrases[0]) > 0 && !is_field;
        let is_wrapped = phrases.len() < width
            && (phrases.iter().all(Phrase::is_run_on) || (is_words && (is_tight || is_sparse)));
        is_wrapped && !self.labels.contains(&(at - 1)) && !self.is_ruled_above(at)
    }

    /// Whether a lone phrase stands between rows, as "Current assets" does. Figures in the same columns follow it.
    fn is_label(&self, at: usize) -> bool {
        let (line, Some(next)) = (&self.lines[at], self.lines.get(at + 1)) else { return false };
        let is_near = |upper, lower| (0.0..WIDEST_LABEL_PITCH).contains(&pitch(upper, lower));
        let columns: Vec<_> =
            next.phrases.iter().map(|phrase| self.columns.under(&phrase.stretch())).collect();
        line.phrases.len() == 1
            && is_near(&self.lines[at - 1], line)
            && is_near(line, next)
            && next.has_cells()
            && next.has_figures()
            && columns.iter().all(|under| under.len() <= 1)
            && columns[1..].iter().all(|under| !under.is_empty())
            && columns.windows(2).all(|pair| pair[0] != pair[1])
    }

    /// The rows under a header. A name over a group of columns joins them, or is taken for a column between them, and
    /// may so have ended the table early. The columns are therefore found again.
    fn without(mut self, header: &Range<usize>) -> Self {
        let reach = |table: &Self| (table.taken().end, table.columns.0.len());
        let again = Self::starting_at(header.end, self.lines, self.rules).filter(|_| !header.is_empty());
        let is_better = again
            .as_ref()
            .is_some_and(|again| reach(again) > reach(&self) && reach(again).1 >= reach(&self).1);
        self = again.filter(|_| is_better).unwrap_or(self);
        self.rows.retain(|row| row.end > header.end);
        self.rows.iter_mut().for_each(|row| row.start = row.start.max(header.end));
        if is_better || header.len() > 1 {
            let rows = self.taken().filter(|at| !self.labels.contains(at));
            self.columns = rows.fold(Columns::default(), |columns, at| columns.with(&self.lines[at]));
            header.clone().rev().for_each(|at| self.add_empty_columns(at, at + 1 == header.end));
        }
        self
    }

    /// A name that stands over no value has a column of its own, unless one beside it lacks a name. On a line that may
    /// name groups, it has one only at an edge of the table.
    fn add_empty_columns(&mut self, at: usize, is_last_line: bool) {
        let phrases = &self.lines[at].phrases;
        for phrase in phrases {
            let (under, columns) = (self.columns.under(&phrase.stretch()), &self.columns);
            let is_named = |column: usize| {
                column >= columns.0.len()
                    || phrases.iter().any(|other| columns.under(&other.stretch()).contains(&column))
            };
            let is_at_edge = under.start == 0 || under.start == columns.0.len();
            let is_spare = is_named(under.start) && under.start.checked_sub(1).is_none_or(is_named);
            if under.is_empty() && is_spare && (is_last_line || is_at_edge) {
                self.columns.0.insert(under.start, phrase.stretch());
            }
        }
    }

    fn table(&self, header: Range<usize>) -> Table {
        let mut rows: Vec<_> = self.rows.iter().map(|row| self.cells(row.clone())).collect();
        self.repeat_group_labels(&mut rows);
        if header.is_empty() {
            let is_bold = self.lines[self.rows[0].clone()].iter().all(Line::is_bold);
            rows[0].iter_mut().for_each(|cell| cell.is_header = is_bold);
        } else {
            rows.insert(0, header_row(header::names(self, header)));
        }
        Table { rows, columns: self.columns.0.clone() }
    }

    fn cells(&self, row: Range<usize>) -> Vec<Cell> {
        let mut cells = vec![String::new(); self.columns.0.len()];
        for phrase in self.lines[row].iter().flat_map(|line| &line.phrases) {
            extend_cell(&mut cells[self.columns.index_of(phrase)], &phrase.markdown);
        }
        cells.into_iter().map(Cell::plain).collect()
    }

    /// Where rules part the rows into groups, a group's one label in the first column is that of all its rows.
    fn repeat_group_labels(&self, rows: &mut [Vec<Cell>]) {
        let height = rows.len();
        let inner = (1..rows.len()).filter(|&row| self.is_ruled_above(self.rows[row].start));
        let bounds: Vec<_> = [0].into_iter().chain(inner).chain([rows.len()]).collect();
        for group in bounds.windows(2).filter(|group| group[1] - group[0] < height) {
            let group = &mut rows[group[0]..group[1]];
            let labels: Vec<_> =
                group.iter().map(|row| &row[0].markdown).filter(|text| !text.is_empty()).collect();
            if let [label] = labels[..] {
                let label = label.clone();
                group.iter_mut().for_each(|row| row[0].markdown.clone_from(&label));
            }
        }
    }
}
