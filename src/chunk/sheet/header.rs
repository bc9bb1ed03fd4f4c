//! Which rows name a table's columns? A sheet marks none, so it is told from what stands above and below.

use std::collections::HashSet;
use std::ops::Range;

use super::layout::Sheet;
use super::line::{Columns, Line, Sample, bands, filled_in_any};
use crate::text::single_spaced;

/// Enough to tell how full a table's rows usually are.
const ROWS_SURVEYED: usize = 30;
/// A block of remarks above a header, such as "Exported: | 5 March", has fewer rows than this.
const MOST_REMARKS: usize = 12;
/// A year, its quarters, their measures, and the units of those.
const TALLEST_HEADER: usize = 4;
/// In characters. Where nothing else marks a header, a longer cell is a sentence and no name.
const LONGEST_NAME: usize = 60;
/// Columns that are named by years are at most this many apart.
const LONGEST_STEP: u32 = 10;

impl Sheet<'_> {
    /// The header of the first table. If it has none, this is empty and stands before its first row.
    pub fn first_header(&self, lines: &[Line]) -> Range<usize> {
        let start = lines.iter().position(|line| line.width() > 1).unwrap_or(lines.len());
        let surveyed = first_rows(&lines[start..]);
        let mut widths: Vec<_> = surveyed.iter().map(Line::width).collect();
        widths.sort_unstable();
        let usual = widths.get(widths.len() * 3 / 4).copied().unwrap_or_default();
        if usual <= 1 || (surveyed.len() == 1 && start > 1) {
            return self.header_of_list(lines);
        }
        let full = surveyed.iter().position(|line| fills(line, usual)).unwrap_or_default();
        let at = self.after_remarks(lines, start + full, usual);
        if let Some(above) = at.checked_sub(1) {
            let joined =
                (0..at).rev().take(TALLEST_HEADER - 1).take_while(|&upper| self.joins_next(&lines[upper..]));
            if let Some(top) = joined.last() {
                return top..top + self.height(&lines[top..]);
            }
            if self.is_sparse_header(&lines[above..], usual) {
                return above..at;
            }
        }
        at..at + if self.can_head(&lines[at..]) { self.height(&lines[at..]) } else { 0 }
    }

    /// A table of one column.
    fn header_of_list(&self, lines: &[Line]) -> Range<usize> {
        let mut lengths = bands(lines).map(<[Line]>::len);
        let at = match (lengths.next(), lengths.next()) {
            (Some(titles @ ..=2), Some(2..)) => titles,
            _ => 0,
        };
        let is_name = |line: &Line| line.amounts() == 0 && self.has_short_names(line);
        let is_header =
            matches!(&lines[at..], [top, below, ..] if is_name(top) && top.periods & below.periods == 0);
        at..at + usize::from(is_header)
    }

    /// Remarks can be as full as a narrow table, but a real header follows them.
    fn after_remarks(&self, lines: &[Line], at: usize, usual: u32) -> usize {
        let line = &lines[at];
        let is_remark = self.is_remark(line) || (line.width() < usual && !self.can_head(&lines[at..]));
        let after_gap = (at + 1..lines.len().min(at + MOST_REMARKS)).find(|&next| lines[next].gap > 0);
        let after_gap = after_gap.and_then(|next| (next..lines.len()).find(|&next| lines[next].width() > 1));
        if let Some(next) = after_gap.filter(|&next| is_remark && self.can_head(&lines[next..])) {
            return next;
        }
        let is_caption_of = |next: &Line| {
            is_remark
                || next.gap > 0
                || next.width() > line.width()
                || (line.width() == 2 && line.figures != 0)
        };
        let yields = lines.get(at + 1).is_some_and(is_caption_of)
            && self.surely_heads(&lines[at + 1..])
            && !self.joins_next(&lines[at..]);
        at + usize::from(yields)
    }

    /// Whether the first line is a header that leaves many columns unnamed, rather than the next one's caption.
    fn is_sparse_header(&self, lines: &[Line], usual: u32) -> bool {
        let (line, rest) = (&lines[0], &lines[1..]);
        (line.width() > 1 || line.filled & 1 == 0)
            && rest[0].gap == 0
            && !self.is_remark(line)
            && self.can_head(lines)
            && !self.surely_heads(rest)
            && ((line.width() > 1 && 2 * line.width() > usual) || !self.can_head(rest))
    }

    /// Most tables have a header, so the first line is one unless it is just like the rows below it.
    fn can_head(&self, lines: &[Line]) -> bool {
        let [line, next, ..] = lines else { return false };
        let below = Sample::of(&lines[1..]);
        let like_below = (line.amounts() & below.mostly(|line| line.figures))
            | (line.periods & below.mostly(|line| line.periods));
        let has_empty_corner = line.filled & 1 == 0 && next.filled & 1 != 0;
        let is_form = self.is_remark(line) && self.is_remark(next);
        !is_form && (like_below == 0 || below.named_by(line) != 0 || has_empty_corner || self.counts_up(line))
    }

    /// Words, each different, over figures.
    fn surely_heads(&self, lines: &[Line]) -> bool {
        let line = &lines[0];
        line.figures == 0 && Sample::of(&lines[1..]).named_by(line) != 0 && !self.has_duplicates(line)
    }

    /// Whether its figures are a series, as the years or rounds that name columns are.
    fn counts_up(&self, line: &Line) -> bool {
        let numbers: Vec<i32> = self.cells(line).iter().filter_map(|cell| cell.parse().ok()).collect();
        let is_years = line.amounts() == 0;
        let is_step = |step: u32| step == 1 || (is_years && (1..=LONGEST_STEP).contains(&step));
        numbers.len() >= if is_years { 2 } else { 3 }
            && numbers.windows(2).all(|pair| is_step(pair[0].abs_diff(pair[1])))
            && (numbers.is_sorted() || numbers.iter().rev().is_sorted())
    }

    /// Of the header that the lines start with.
    fn height(&self, lines: &[Line]) -> usize {
        1 + (0..TALLEST_HEADER - 1).take_while(|&upper| self.joins_next(&lines[upper..])).count()
    }

    /// Whether the first line names groups of the next one's columns, or the next gives their units.
    fn joins_next(&self, lines: &[Line]) -> bool {
        let [upper, lower, below @ ..] = lines else { return false };
        let can_join = upper.range.end + 1 == lower.range.start
            && upper.amounts() | lower.amounts() == 0
            && (upper.filled >> 1) != 0
            && !self.is_remark(upper);
        if !can_join {
            return false;
        }
        let below = Sample::of(below);
        let named = below.named_by(lower) | (lower.periods & below.mostly(Line::amounts));
        let is_merged = self.cells(upper).windows(2).any(|pair| !pair[0].is_empty() && pair[0] == pair[1]);
        let has_groups = (upper.filled >> 1).count_ones() > 1
            && lower.filled & !upper.filled & !1 != 0
            && self.has_duplicates(lower);
        let shares_corner = upper.filled & 0b11 == 0b11
            && (lower.filled & 1 == 0 || self.cells(lower)[0] == self.cells(upper)[0]);
        let has_one_unit = shares_corner && lower.filled == named;
        (named.count_ones() > 1 && (is_merged || has_groups || shares_corner)) || has_one_unit
    }

    /// The height of the header that `rest` starts with, if another table starts there. Empty rows and labels also
    /// part the groups of one table, so it takes more than those.
    pub fn later_header(&self, header: &[Line], rows: &[Line], rest: &[Line]) -> Option<usize> {
        let (line, previous) = (&rest[0], rows.last()?);
        let source = |line: &Line| &self.text[line.range.clone()];
        let is_repeated = |own: &Line| own.filled == line.filled && source(own) == source(line);
        if line.width() > 1 && header.iter().any(is_repeated) {
            return Some(self.height(rest));
        }
        let known = filled_in_any(header) | rows[0].filled | previous.filled;
        let is_set_apart = line.gap > 0 || is_caption(previous, line) || line.filled & known == 0;
        if line.width() < 2 || line.amounts() != 0 || !is_set_apart {
            return None;
        }
        let height = self.height(rest);
        let (above, below) = (Sample::of(rows), Sample::of(&rest[height..]));
        let corner = |line: &Line| self.cells(line)[0];
        if !fills(&rest[height - 1], below.0.first()?.width()) || self.is_remark(line) {
            return None;
        }
        if height > 1 || header.first().is_some_and(|own| own.filled & 1 != 0 && corner(own) == corner(line))
        {
            return Some(height);
        }
        let opens = match line.periods {
            0 if above.named_by(line) | below.named_by(line) != 0 => true,
            0 => self.opens_words(header, rows, line, &below),
            periods => {
                let has_dates =
                    || periods.count_ones() > 1 && self.cells(line).iter().all(|cell| cell.len() != 4);
                let is_like_header = header.last().is_some_and(|own| own.periods & periods != 0);
                periods & below.mostly(|line| line.periods) == 0
                    && (is_like_header
                        || self.counts_up(line)
                        || (has_dates() && below.mostly(Line::amounts) & periods != 0))
            }
        };
        (opens && !self.recurs(line, above.0.iter().chain(&below.0).copied())).then_some(1)
    }

    /// Where all is words, a new table shows by other columns, a wide gap, or a label in a table without sections.
    fn opens_words(&self, header: &[Line], rows: &[Line], line: &Line, below: &Sample) -> bool {
        let (above, previous) = (Sample::of(rows), &rows[rows.len() - 1]);
        let own = below.0.iter().fold(line.filled, |columns, row| columns | row.filled);
        let known = above.0.iter().fold(filled_in_any(header), |columns, row| columns | row.filled);
        let always = above.0.iter().fold(known, |columns, row| columns & row.filled);
        let is_narrower = above.0.len() > 1 && always.leading_zeros() < own.leading_zeros();
        let has_label = previous.is_label() && previous.gap > 0 && !rows[0].is_label();
        let has_gap = line.gap > 0 || previous.gap > 0;
        line.filled == line.words
            && (line.filled & !known != 0 || (is_narrower && has_gap) || has_label || line.gap > 1)
            && (line.codes == 0 || line.filled & known == 0)
            && self.has_short_names(line)
    }

    /// A name is not among its column's values.
    fn recurs<'b>(&self, line: &Line, mut rows: impl Iterator<Item = &'b Line>) -> bool {
        let names = self.cells(line);
        rows.any(|row| {
            names.iter().zip(self.cells(row)).any(|(name, cell)| !cell.is_empty() && *name == cell)
        })
    }

    fn has_duplicates(&self, line: &Line) -> bool {
        let mut seen = HashSet::new();
        self.cells(line).into_iter().any(|cell| !cell.is_empty() && !seen.insert(cell))
    }

    fn has_short_names(&self, line: &Line) -> bool {
        self.cells(line).iter().all(|cell| cell.chars().count() <= LONGEST_NAME)
    }

    /// "Exported: | 5 March". A header may have colons too, but then after all of its names.
    pub fn is_remark(&self, line: &Line) -> bool {
        let cells = self.cells(line);
        let mut colons = cells.iter().filter(|cell| !cell.is_empty()).map(|cell| cell.ends_with([':', '：']));
        colons.next() == Some(true) && colons.next() != Some(true)
    }
}

/// The rows to judge the first table by. A small one is not outvoted by a wider one below it.
fn first_rows(lines: &[Line]) -> &[Line] {
    let lines = &lines[..lines.len().min(ROWS_SURVEYED)];
    let is_table = |band: &[Line]| {
        let [top, rows @ ..] = band else { return false };
        if rows.iter().filter(|row| row.width() > 1).count() < 2 {
            return false;
        }
        let amounts = rows.iter().fold(Columns::MAX, |columns, row| columns & row.amounts());
        rows.len() > 2 || top.words & amounts != 0 || band.iter().all(|line| line.width() > 2)
    };
    bands(lines).next().filter(|band| is_table(band)).unwrap_or(lines)
}

/// Whether a line is about as full as rows of this width. A header may leave the corner above their names empty.
fn fills(line: &Line, width: u32) -> bool {
    4 * (line.width() + u32::from(line.filled & 1 == 0 && line.width() > 1)) >= 3 * width
}

/// A label, or two such as "In millions | January to June".
pub fn is_caption(line: &Line, header: &Line) -> bool {
    line.is_label()
        || (line.width() == 2 && header.width() > 1 && line.words == line.filled && has_room(line, header))
}

/// Whether the line leaves most of the header's columns empty, or stands above a corner that the header leaves so.
fn has_room(line: &Line, header: &Line) -> bool {
    header.width() > 2 * line.width() || (line.filled & !header.filled & 1 != 0 && header.gap == 0)
}

/// One name for each column. "Cost" over "Plan" and "Actual" names the columns "Cost Plan" and "Cost Actual".
pub fn column_names(rows: &[Vec<String>]) -> Vec<String> {
    rows.iter().cloned().rev().reduce(|lower, upper| joined(&upper, &lower)).unwrap_or_default()
}

fn joined(upper: &[String], lower: &[String]) -> Vec<String> {
    let width = (0..upper.len().max(lower.len()))
        .rfind(|&at| !(cell(upper, at).is_empty() && cell(lower, at).is_empty()));
    let width = width.map_or(0, |last| last + 1);
    // A group's name stands over its first column, or else over its last, as figures are aligned.
    let is_right_aligned = cell(upper, 1).is_empty() && width > 1 && !cell(upper, width - 1).is_empty();
    let (mut names, mut group) = (vec![String::new(); width], "");
    for step in 0..width {
        let at = if is_right_aligned { width - 1 - step } else { step };
        let (own, name) = (cell(upper, at), cell(lower, at));
        if !own.is_empty() || name.is_empty() || at == 0 {
            group = own;
        }
        let is_repeated =
            name.strip_prefix(group).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
        names[at] = if is_repeated { name.to_owned() } else { single_spaced(&format!("{group} {name}")) };
        if at == 0 {
            group = "";
        }
    }
    names
}

fn cell(row: &[String], column: usize) -> &str {
    row.get(column).map_or("", String::as_str)
}
