//! The boxes that crossing rules make. Here `y` grows downward, so that rows count from the top.

use std::ops::Range;

use super::geometry::Rule;

/// In points. Rules this close are one, as are a double border and those of two cells side by side.
const SLACK: f32 = 3.0;
/// In points. A rule whose ends differ by more is slanted.
const LARGEST_DRIFT: f32 = 1.0;
/// In points. The dots of a dotted border are longer, and the corners of a shape are not.
const SHORTEST_PIECE: f32 = 0.1;
/// In points. A shorter rule is within the slack of both its ends, and would cross by touching.
const SHORTEST_BORDER: f32 = 2.0 * SLACK;
/// Past this many rules in one direction, a page is a drawing or a map.
const MOST_RULES: usize = 1000;

/// A level or an upright rule: where it is on one axis, and what it covers of the other.
#[derive(Clone)]
pub struct Border {
    pub at: f32,
    pub along: Range<f32>,
}

/// Borders that all hang together.
#[derive(Clone, Default)]
pub struct Grid {
    pub level: Vec<Border>,
    pub upright: Vec<Border>,
}

/// A grid's lines drawn through to its edges, and the boxes that its own borders make of the places between them.
pub struct Lattice {
    pub xs: Vec<f32>,
    pub ys: Vec<f32>,
    /// By their first place, row by row.
    pub boxes: Vec<Area>,
    /// The box of each place, row by row.
    owners: Vec<Option<usize>>,
}

#[derive(Clone)]
pub struct Area {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Border {
    /// Whether the two make a cross, and neither ends at the other.
    pub fn runs_through(&self, other: &Self) -> bool {
        let passes =
            |border: &Self, at: f32| (border.along.start + SLACK..border.along.end - SLACK).contains(&at);
        passes(self, other.at) && passes(other, self.at)
    }

    pub fn is_as_long_as(&self, other: &Self) -> bool {
        (self.along.start - other.along.start).abs().max((self.along.end - other.along.end).abs()) < SLACK
    }

    pub fn crosses(&self, other: &Self) -> bool {
        let reaches =
            |border: &Self, at: f32| (border.along.start - SLACK..border.along.end + SLACK).contains(&at);
        reaches(self, other.at) && reaches(other, self.at)
    }
}

/// From the top down.
pub fn level_borders(rules: &[Rule]) -> Vec<Border> {
    borders(rules.iter().map(|Rule(a, b)| [(a.x, -a.y), (b.x, -b.y)]))
}

pub fn grids(rules: &[Rule]) -> Vec<Grid> {
    let mut level = level_borders(rules);
    let mut upright = borders(rules.iter().map(|Rule(a, b)| [(-a.y, a.x), (-b.y, b.x)]));
    let mut grids = Vec::new();
    while level.len().max(upright.len()) <= MOST_RULES
        && let Some(seed) = level.pop()
    {
        let (mut grid, mut unvisited) = (Grid::default(), vec![seed]);
        while let Some(border) = unvisited.pop() {
            for crossing in upright.extract_if(.., |other| other.crosses(&border)) {
                unvisited.extend(level.extract_if(.., |other| other.crosses(&crossing)));
                grid.upright.push(crossing);
            }
            grid.level.push(border);
        }
        grids.extend((!grid.upright.is_empty()).then_some(grid));
    }
    grids
}

/// The rules that run along the first axis, with their pieces joined.
fn borders(rules: impl Iterator<Item = [(f32, f32); 2]>) -> Vec<Border> {
    let straight = rules
        .filter(|[from, to]| (from.1 - to.1).abs() < LARGEST_DRIFT && (from.0 - to.0).abs() > SHORTEST_PIECE);
    let mut borders: Vec<_> =
        straight.map(|[from, to]| Border { at: from.1, along: from.0.min(to.0)..from.0.max(to.0) }).collect();
    borders.sort_by(|a, b| a.at.total_cmp(&b.at));
    let mut line = f32::NEG_INFINITY;
    for border in &mut borders {
        line = if border.at - line > SLACK { border.at } else { line };
        border.at = line;
    }
    borders.sort_by(|a, b| a.at.total_cmp(&b.at).then(a.along.start.total_cmp(&b.along.start)));
    borders.dedup_by(|next, kept| {
        let goes_on = next.at == kept.at && next.along.start < kept.along.end + SLACK;
        kept.along.end = if goes_on { kept.along.end.max(next.along.end) } else { kept.along.end };
        goes_on
    });
    borders.retain(|border| border.along.end - border.along.start > SHORTEST_BORDER);
    borders
}

impl Grid {
    pub fn lattice(&self) -> Lattice {
        let (xs, ys) = (lines(&self.upright, &self.level), lines(&self.level, &self.upright));
        let (width, height) = (xs.len() - 1, ys.len() - 1);
        let (left_of, above) = (walls(&self.upright, &xs, &ys), walls(&self.level, &ys, &xs));
        let (mut boxes, mut owners) = (Vec::new(), vec![None; width * height]);
        for (top, left) in (0..height).flat_map(|row| (0..width).map(move |column| (row, column))) {
            let is_free = |row: usize, column: usize| owners[row * width + column].is_none();
            if !is_free(top, left) {
                continue;
            }
            let is_open_left = |row: usize, column: usize| is_free(row, column) && !left_of[column][row];
            let right = (left + 1..width).find(|&column| !is_open_left(top, column)).unwrap_or(width);
            let is_open_above = |row: usize| {
                (left..right)
                    .all(|column| !above[row][column] && (column == left || is_open_left(row, column)))
            };
            let bottom = (top + 1..height).find(|&row| !is_open_above(row)).unwrap_or(height);
            (top..bottom).for_each(|row| owners[row * width..][left..right].fill(Some(boxes.len())));
            boxes.push(Area { rows: top..bottom, columns: left..right });
        }
        Lattice { xs, ys, boxes, owners }
    }
}

impl Lattice {
    pub fn box_at(&self, x: f32, y: f32) -> Option<usize> {
        let place = |lines: &[f32], at: f32| {
            lines.partition_point(|&line| line <= at).checked_sub(1).filter(|place| place + 1 < lines.len())
        };
        self.owners[place(&self.ys, y)? * (self.xs.len() - 1) + place(&self.xs, x)?]
    }
}

/// Where the borders are, and where those across them end in the open, as in a table without a frame.
fn lines(borders: &[Border], across: &[Border]) -> Vec<f32> {
    let mut lines: Vec<_> = borders.iter().map(|border| border.at).collect();
    for end in across.iter().flat_map(|border| [border.along.start, border.along.end]) {
        if lines.iter().all(|line| (line - end).abs() > SLACK) {
            lines.push(end);
        }
    }
    lines.sort_by(f32::total_cmp);
    lines.dedup();
    lines
}

/// For each line, and each stretch of it between two lines across it, whether a border is there.
fn walls(borders: &[Border], lines: &[f32], across: &[f32]) -> Vec<Vec<bool>> {
    let mut walls = vec![vec![false; across.len() - 1]; lines.len()];
    for Border { at, along } in borders {
        let line = lines.partition_point(|line| line < at);
        for (wall, ends) in walls[line].iter_mut().zip(across.windows(2)) {
            *wall |= (along.start - SLACK..along.end + SLACK).contains(&ends[0].midpoint(ends[1]));
        }
    }
    walls
}
