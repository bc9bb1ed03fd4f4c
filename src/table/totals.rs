//! Which rows only add up others? Counted again, they would double a sum.

use arrow_array::Array;

use super::Column;

const LABELS: &str = "total totals subtotal sub-total grandtotal sum summe gesamt gesamtsumme zwischensumme totaal totale \
    合计 总计 小计 共计 汇总 总和 总额 总数";
/// With more words, these may open a total too: "All regions".
const OPENINGS: &str = "all overall 全部 总";
/// These close a table as a total does, but within it they may be anything.
const LAST_LABELS: &str = "average mean net netprofit netincome profit balance 平均 平均值 净利润 结余";
/// The parts of a printed total are rounded, so it may be this share off their sum.
const ROUNDING: f64 = 0.002;
const LONGEST_LABEL: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Row,
    Total,
    /// A last row that says "Total" and is like any other, as a purchase from the firm of that name would be.
    Doubtful,
}

/// Whether a cell says "Total" and nothing more.
pub fn is_label(cell: &str) -> bool {
    is_among(LABELS, cell)
}

/// Chinese spaces a label out to fill its cell: 合 计.
fn is_among(labels: &str, cell: &str) -> bool {
    let letters =
        || cell.chars().filter(|c| !c.is_whitespace() && !":：".contains(*c)).map(|c| c.to_ascii_lowercase());
    cell.len() <= LONGEST_LABEL && labels.split(' ').any(|label| label.chars().eq(letters()))
}

/// "Total travel" and "Priya Total" may be totals, and "Total Recall" a film.
fn has_label(cell: &str) -> bool {
    let words = || cell.split([' ', '(', ':']).filter(|word| !word.is_empty());
    let is_chinese = |label: &str| !label.is_ascii() && (cell.starts_with(label) || cell.ends_with(label));
    cell.len() <= LONGEST_LABEL
        && (words().next().is_some_and(|first| is_label(first) || is_among(OPENINGS, first))
            || words().next_back().is_some_and(is_label)
            || (!cell.is_ascii() && LABELS.split(' ').chain(OPENINGS.split(' ')).any(is_chinese)))
}

/// A label or the arithmetic alone may be chance, so it takes two signs.
pub fn find(columns: &[Column], length: usize) -> Vec<Verdict> {
    let numbers: Vec<_> = columns.iter().filter_map(Column::numbers).collect();
    let described: Vec<_> = columns.iter().filter(|column| !column.kind.is_numeric()).collect();
    let value = |column: usize, row: usize| numbers[column].is_valid(row).then(|| numbers[column].value(row));
    let (mut is_total, mut whole, mut part) =
        (vec![false; length], Sums::of(numbers.len()), Sums::of(numbers.len()));
    let rest: Vec<f64> = numbers.iter().map(|column| column.iter().skip(1).flatten().sum()).collect();
    let rest = Sums { values: rest, rows: length.saturating_sub(1) };
    let mut is_last_doubtful = false;
    for row in 0..length {
        let words = || {
            let cells = columns.iter().filter(|column| !column.kind.is_numeric() || column.is_unread(row));
            cells.filter(|column| column.written.is_valid(row)).map(|column| column.texts().value(row))
        };
        // A printed total may leave a column out or average it. But one figure alone may be chance, as the third row's
        // number always is.
        let adds_up = |slack: f64, least_rows: usize, is_strict: bool| {
            [&part, &whole].into_iter().chain((row == 0).then_some(&rest)).any(|sums| {
                let is_sum = |(at, sum): (usize, &f64)| {
                    value(at, row)
                        .is_some_and(|value| value != 0.0 && (value - sum).abs() <= sum.abs() * slack)
                };
                let mut filled = sums.values.iter().enumerate().filter(|(at, _)| value(*at, row).is_some());
                sums.rows >= least_rows && filled.clone().any(is_sum) && (!is_strict || filled.all(is_sum))
            })
        };
        // A row of data would have a date, a person or a category too.
        let is_bare = || described.len() > 1 && words().count() == 1;
        let is_at_end = row + 1 == length || (row > 0 && is_total[row - 1]);
        is_total[row] = if words().any(is_label) {
            adds_up(ROUNDING, 1, false) || is_bare() || (is_at_end && words().all(is_label))
        } else if words().any(has_label) {
            let (has_only_label, is_numbered) =
                (words().count() == 1, columns[0].numbers().is_some_and(|first| first.is_valid(row)));
            adds_up(ROUNDING, if has_only_label { 1 } else { 2 }, is_numbered || !has_only_label)
        } else if words().next().is_none() {
            columns.first().is_some_and(|first| first.written.is_null(row))
                && adds_up(f64::from(f32::EPSILON), 2, true)
        } else {
            is_at_end && words().all(|cell| is_among(LAST_LABELS, cell))
        };
        is_last_doubtful = !is_total[row] && words().any(has_label);
        if is_total[row] {
            part = Sums::of(numbers.len());
        } else {
            [&mut whole, &mut part].into_iter().for_each(|sums| sums.add(|at| value(at, row)));
        }
    }
    let verdict = |(row, is_total): (usize, bool)| match is_total {
        true => Verdict::Total,
        false if is_last_doubtful && row + 1 == length => Verdict::Doubtful,
        false => Verdict::Row,
    };
    is_total.into_iter().enumerate().map(verdict).collect()
}

/// Of each column of numbers, over some rows.
struct Sums {
    values: Vec<f64>,
    rows: usize,
}

impl Sums {
    fn of(columns: usize) -> Self {
        Self { values: vec![0.0; columns], rows: 0 }
    }

    fn add(&mut self, value: impl Fn(usize) -> Option<f64>) {
        self.values.iter_mut().enumerate().for_each(|(at, sum)| *sum += value(at).unwrap_or(0.0));
        self.rows += 1;
    }
}
