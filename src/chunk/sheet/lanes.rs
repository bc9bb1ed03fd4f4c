//! Tables side by side. An empty column parts them, but may also be a spacer within one table.

use std::collections::BTreeMap;
use std::ops::Range;

use super::layout::Sheet;
use super::line::{Columns, Line, Sample, bands, filled_in_any, without_empty};

/// Each further lane reads the rows once more.
const MOST_LANES: usize = 16;
/// Enough to find a header, and what is under it.
const ROWS_SURVEYED: usize = 40;

/// Empty columns, with filled ones on both sides.
type Gutter = Range<usize>;

/// What stands on one side of a gutter, taken as a table.
struct Side<'a> {
    /// From its header to its last row.
    rows: Range<usize>,
    /// The name of its first column.
    corner: &'a str,
    /// Whether that column holds names or dates.
    has_keys: bool,
    has_amounts: bool,
}

impl Sheet<'_> {
    /// Divides lines into lanes, in each of which tables only stand below each other.
    pub fn lanes(&self, lines: Vec<Line>) -> Vec<Vec<Line>> {
        let (mut lanes, mut done) = (vec![lines], 0);
        while done < lanes.len() && lanes.len() < MOST_LANES {
            let beside = self.cut_off_right(&mut lanes[done]);
            lanes.extend(beside);
            done += 1;
        }
        lanes
    }

    fn cut_off_right(&self, lines: &mut Vec<Line>) -> Vec<Vec<Line>> {
        let (mut beside, mut gutter, mut start) = (BTreeMap::<usize, Vec<Line>>::new(), None::<Gutter>, 0);
        while start < lines.len() {
            let length = bands(&lines[start..]).next().map_or(0, <[Line]>::len);
            let band = &mut lines[start..start + length];
            let runs_on =
                |open: &Gutter| band[0].amounts() != 0 && filled_in_any(band) & columns_in(open) == 0;
            gutter = gutters(filled_in_any(band))
                .find(|one| self.parts_tables(band, one))
                .or(gutter.filter(runs_on));
            if let Some(gutter) = &gutter {
                for line in band {
                    let [left, right] = self.split(line, gutter);
                    *line = left;
                    beside.entry(gutter.end).or_default().push(right);
                }
            }
            start += length;
        }
        if !beside.is_empty() {
            *lines = without_empty(std::mem::take(lines));
        }
        beside.into_values().map(without_empty).collect()
    }

    fn split(&self, line: &Line, gutter: &Gutter) -> [Line; 2] {
        let (cells, Range { start, end }) = (self.record(line).cells, line.range.clone());
        let end_of = |column: usize| cells.get(column).map_or(end, |cell| cell.end);
        let sides = [start..end_of(gutter.start - 1), end.min(end_of(gutter.end - 1) + 1)..end];
        sides.map(|range| {
            let record = self.dialect.records(self.text, range).next();
            Line { gap: line.gap, ..record.map(|record| self.line(&record)).unwrap_or_default() }
        })
    }

    /// Whether each side is a table, and the right one does not need the left one to name its rows.
    fn parts_tables(&self, band: &[Line], gutter: &Gutter) -> bool {
        let left_columns = columns_in(&(0..gutter.start));
        let side = |index: usize, columns: Columns| {
            let own = || band.iter().filter(|line| line.filled & columns != 0);
            let lines: Vec<_> =
                own().take(ROWS_SURVEYED).map(|line| self.split(line, gutter)[index].clone()).collect();
            let header = self.first_header(&lines);
            let names = lines[header.clone()].last().filter(|names| names.width() > 1)?;
            let row_of = |line: &Line| band.partition_point(|other| other.range.end < line.range.start);
            let rows = row_of(names)..row_of(own().next_back()?);
            let below = Sample::of(&lines[header.end..]);
            let has_keys = below.mostly(|line| line.words | line.periods) & 1 != 0;
            Some(Side {
                rows,
                corner: self.cells(names)[0],
                has_keys,
                has_amounts: below.mostly(Line::amounts) != 0,
            })
        };
        let Some(right) = side(1, !left_columns) else { return false };
        let Some(left) = side(0, left_columns) else { return false };
        let (tops, bottoms) =
            (left.rows.start.abs_diff(right.rows.start), left.rows.end.abs_diff(right.rows.end));
        let names_own_rows = right.has_keys && (left.has_amounts || !right.has_amounts);
        // An export may have a column with no name and no values, and a workbook has one on purpose.
        (tops > 0 && tops + bottoms > 1)
            || (!right.corner.is_empty() && right.corner == left.corner)
            || (names_own_rows && (self.is_workbook || bottoms > 1))
    }
}

fn gutters(filled: Columns) -> impl Iterator<Item = Gutter> {
    let is_filled = move |column: usize| (filled >> column) & 1 != 0;
    let columns = 0..(Columns::BITS - filled.leading_zeros()) as usize;
    let starts = columns.clone().skip(1).filter(move |&column| is_filled(column - 1) && !is_filled(column));
    starts.filter_map(move |start| Some(start..(start..columns.end).find(|&column| is_filled(column))?))
}

fn columns_in(range: &Range<usize>) -> Columns {
    (1 << range.end) - (1 << range.start)
}
