//! A row of a sheet, reduced to which of its columns hold what kind of thing.

use std::ops::Range;

/// A set of columns, one bit each. The last bit stands for all the columns that are left.
pub type Columns = u64;

/// Words that stand for a missing value, and name nothing.
const PLACEHOLDERS: [&str; 9] = ["n/a", "#n/a", "na", "nan", "null", "none", "tbd", "unknown", "无"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    /// A caption above a table, or a remark below it.
    Note,
    Header,
    /// The label of the rows below it.
    Section,
    #[default]
    Row,
}

/// A whole row, or the part of it that one of several tables side by side has.
#[derive(Clone, Default)]
pub struct Line {
    pub range: Range<usize>,
    pub role: Role,
    /// How many empty rows are right above it.
    pub gap: u8,
    pub filled: Columns,
    pub words: Columns,
    /// Amounts and dates, however they are written, with no letter in them.
    pub figures: Columns,
    /// The figures that may be years or dates.
    pub periods: Columns,
    /// Figures, and such values as `12 kg`, `A-17` or an email address.
    pub codes: Columns,
}

impl Line {
    pub fn of<'a>(range: Range<usize>, cells: impl Iterator<Item = &'a str>) -> Self {
        let mut line = Self { range, ..Self::default() };
        for (column, cell) in cells.enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let bit_if = |holds: bool| Columns::from(holds) << column.min(Columns::BITS as usize - 1);
            let has_digit = cell.bytes().any(|byte| byte.is_ascii_digit());
            let has_letter = cell.contains(char::is_alphabetic);
            let is_placeholder = || PLACEHOLDERS.iter().any(|word| cell.eq_ignore_ascii_case(word));
            line.filled |= bit_if(true);
            line.words |= bit_if(has_letter && !is_placeholder());
            line.figures |= bit_if(has_digit && !has_letter);
            line.periods |= bit_if(has_digit && !has_letter && is_period(cell));
            line.codes |= bit_if(has_digit || cell.contains('@'));
        }
        line
    }

    /// How many of its cells are filled.
    pub fn width(&self) -> u32 {
        self.filled.count_ones()
    }

    /// The figures that cannot be years or dates.
    pub fn amounts(&self) -> Columns {
        self.figures & !self.periods
    }

    /// Whether it has one cell, which could name a table or a group of rows.
    pub fn is_label(&self) -> bool {
        self.width() == 1 && self.words | self.periods != 0
    }
}

/// `2026`, `2026-03`, `2025/26` or `1.3.2026`.
fn is_period(cell: &str) -> bool {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_year = |part: &str| part.len() == 4 && (part.starts_with("19") || part.starts_with("20"));
    let parts = || cell.split(['-', '/', '.', '–']);
    let is_decimal = || cell.matches('.').count() == 1;
    matches!(cell.len(), 4..=11)
        && parts().all(|part| is_digits(part) && (matches!(part.len(), 1 | 2) || is_year(part)))
        && parts().any(is_year)
        && !is_decimal()
}

/// The lines that hold something, each knowing the gap above it.
pub fn without_empty(lines: impl IntoIterator<Item = Line>) -> Vec<Line> {
    let mut gap = 0_u8;
    let keep = |line: Line| {
        gap = gap.saturating_add(line.gap).saturating_add((line.filled == 0).into());
        (line.filled != 0).then(|| Line { gap: std::mem::take(&mut gap), ..line })
    };
    lines.into_iter().filter_map(keep).collect()
}

/// The runs of lines between empty rows.
pub fn bands(lines: &[Line]) -> impl Iterator<Item = &[Line]> {
    lines.chunk_by(|_, next| next.gap == 0)
}

pub fn filled_in_any(lines: &[Line]) -> Columns {
    lines.iter().fold(0, |columns, line| columns | line.filled)
}

/// A few rows that tell what a table's columns hold.
pub struct Sample<'a>(pub Vec<&'a Line>);

impl<'a> Sample<'a> {
    const ROWS: usize = 10;

    /// The first rows, up to a gap after which another table may start.
    pub fn of(lines: &'a [Line]) -> Self {
        let first = &lines[..lines.len().min(Self::ROWS)];
        let from_rows = &first[first.iter().take_while(|line| line.is_label()).count()..];
        Self(bands(from_rows).next().unwrap_or_default().iter().filter(|line| !line.is_label()).collect())
    }

    /// The columns in which three in four of the values are of a kind.
    pub fn mostly(&self, kind: fn(&Line) -> Columns) -> Columns {
        let count = |column: Columns, kind: fn(&Line) -> Columns| {
            self.0.iter().filter(|line| kind(line) & column != 0).count()
        };
        let any = self.0.iter().fold(0, |columns, line| columns | kind(line));
        let columns = (0..Columns::BITS - any.leading_zeros()).map(|at| 1 << at).filter(|one| any & one != 0);
        columns.filter(|&one| 4 * count(one, kind) >= 3 * count(one, |line| line.words | line.figures)).sum()
    }

    /// The columns in which `line` has a name where these rows have values of another kind.
    pub fn named_by(&self, line: &Line) -> Columns {
        // One row with a digit in a cell says little of its column.
        let codes = if self.0.len() > 1 { self.mostly(|line| line.codes) & !line.codes } else { 0 };
        line.words & (self.mostly(|line| line.figures) | codes)
    }
}
