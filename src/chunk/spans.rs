//! The columns of an HTML table's cells, where some are merged across or down.

use std::sync::LazyLock;

use regex::Regex;

/// HTML's own limit on `colspan`.
const MOST_COLUMNS: usize = 1000;

#[derive(Default)]
pub struct Spans {
    /// For each column, how many rows from this one on are covered already.
    covered: Vec<usize>,
    /// The column after the one that the last cell started in.
    column: usize,
    pub has_merged: bool,
}

impl Spans {
    pub fn start_row(&mut self) {
        self.covered.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
        self.column = 0;
    }

    /// Places the cell that this tag opens. Returns how many places that other cells cover come right before it.
    pub fn start_cell(&mut self, tag: &str) -> usize {
        static SPAN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i-u)\s(col|row)span\s*=\s*["'{]?\s*([0-9]+)"#).expect("the pattern is valid")
        });
        let span = |axis: &str| {
            let found = SPAN.captures_iter(tag).find(|found| found[1].eq_ignore_ascii_case(axis));
            found.and_then(|found| found[2].parse::<usize>().ok()).unwrap_or(1)
        };
        let (columns, rows) = (span("col").clamp(1, MOST_COLUMNS), span("row"));
        let skipped = self.covered.iter().skip(self.column).take_while(|&&rows| rows > 0).count();
        let start = self.column + skipped;
        let places = start.min(MOST_COLUMNS)..(start + columns).min(MOST_COLUMNS);
        self.covered.resize(self.covered.len().max(places.end), 0);
        // Zero means all the rows that are left.
        self.covered[places].fill(if rows == 0 { usize::MAX } else { rows });
        self.column = start + 1;
        self.has_merged |= (columns, rows) != (1, 1);
        skipped
    }
}
