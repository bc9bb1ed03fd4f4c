//! A column has one type, which its cells decide together: one `13/04/2026` tells how to read `03/04/2026`.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, Date32Array, Float64Array, StringArray};
use chrono::NaiveDate;
use rustc_hash::FxHashMap;

use super::date::Day;
use super::number::{Figure, currency, is_code};
use super::{Column, Kind, totals};
use crate::chunk::Grid;

const YES: [&str; 10] = ["yes", "y", "true", "x", "✓", "✔", "✅", "☑", "是", "√"];
const NO: [&str; 9] = ["no", "n", "false", "✗", "✘", "❌", "☐", "否", "×"];
const CURRENCY_NAMES: [&str; 6] = ["currency", "currency_code", "ccy", "币种", "货币", "währung"];
/// Columns with these words are in the currency that another column gives.
const MONEY_WORDS: &str =
    "amount price total cost value fee balance paid net gross tax salary revenue 额 价 费 款";
/// The type that most of this many cells have is tried for the whole column.
const SAMPLED_CELLS: usize = 200;

impl Column {
    /// Gives the column the first type that fits most of its cells. `stored` has the numbers of a workbook's cells.
    fn typed(mut self, stored: &[Option<f64>], habits: Habits) -> (Self, Option<StringArray>) {
        let mut currencies = None;
        let cells = self.texts().iter().zip(stored).filter_map(|(text, stored)| Some((text?, stored)));
        let cells = cells.filter(|(text, _)| !totals::is_label(text));
        let sample: Vec<_> = cells.step_by(stored.len().div_ceil(SAMPLED_CELLS).max(1)).collect();
        let mostly = |fits: &dyn Fn(&str, bool) -> bool| {
            2 * sample.iter().filter(|(text, stored)| fits(text, stored.is_some())).count() > sample.len()
        };
        let typed = if self.texts().iter().flatten().any(is_code) {
            None
        } else if mostly(&|text, is_number| !is_number && Day::read(text).is_some()) {
            Some(self.as_dates(habits))
        } else if mostly(&|text, is_number| is_number || Figure::read(text).is_some()) {
            self.as_numbers(stored, habits, &mut currencies)
        } else {
            self.as_flags().map(|flags| Ok((Kind::Flag, flags)))
        };
        match typed {
            Some(Ok((kind, values))) => (self.kind, self.values) = (kind, values),
            Some(Err(ambiguity)) => self.kind = Kind::Ambiguous(ambiguity),
            None => {}
        }
        (self, currencies)
    }

    fn as_dates(&self, habits: Habits) -> Result<(Kind, ArrayRef), String> {
        let mut known = FxHashMap::default();
        let mut read = |text| *known.entry(text).or_insert_with(|| Day::read(text));
        let readings =
            self.texts().iter().map(|text| text.and_then(&mut read).map_or([None; 2], Day::readings));
        let days = settle(&Vec::from_iter(readings), habits.dates, |_| None)
            .map_err(|row| format!("{} may have its day or its month first", self.texts().value(row)))?;
        Ok((Kind::Date, Arc::new(Date32Array::from_iter(days.map(|day| day.map(|day| day.to_epoch_days()))))))
    }

    fn as_numbers(
        &self,
        stored: &[Option<f64>],
        habits: Habits,
        currencies: &mut Option<StringArray>,
    ) -> Option<Result<(Kind, ArrayRef), String>> {
        let figures: Vec<_> = self.texts().iter().map(|text| Figure::read(text?)).collect();
        let mut units = BTreeMap::<&str, usize>::new();
        figures.iter().flatten().for_each(|figure| *units.entry(singular(&figure.unit)).or_default() += 1);
        // `3A`, `4B` and `12C` are names.
        let (unit, count) =
            units.iter().max_by_key(|(_, count)| **count).map_or(("", 0), |(unit, n)| (unit, *n));

        if stored.iter().all(Option::is_none) && 2 * count <= self.written.len() - self.written.null_count() {
            return None;
        }
        let readings = figures.iter().zip(stored).map(|(figure, stored)| match (figure, stored) {
            (Some(figure), Some(share)) if figure.unit == "%" => [Some(share * 100.0); 2],
            (_, Some(number)) => [Some(*number); 2],
            // A bare number among `2.5B` and `40 CR` is not in their unit.
            (Some(figure), None) if singular(&figure.unit) == unit || figure.readings() == [Some(0.0); 2] => {
                figure.readings()
            }
            _ => [None; 2],
        });
        // English and Chinese group with commas, and the writers who do not put their currency last.
        let by_custom = |row: usize| {
            let figure = figures[row].as_ref()?;
            let has_point = self.texts().value(row).contains('.');
            let is_english = match figure.currency {
                Some("$" | "£" | "¥") => true,
                currency => {
                    !has_point && !habits.has_semicolons && (currency.is_none() || !figure.is_currency_last)
                }
            };
            is_english.then_some(0)
        };
        let readings = Vec::from_iter(readings);
        let values = match settle(&readings, habits.numbers, by_custom) {
            Ok(values) => Float64Array::from_iter(values),
            Err(row) => {
                return Some(Err(format!("{} may have thousands or decimals", self.texts().value(row))));
            }
        };

        let in_cells = || figures.iter().map(|figure| figure.as_ref()?.currency);

        let kind = match in_cells().flatten().next().or_else(|| currency_in_name(self)) {
            Some(first) if in_cells().flatten().all(|other| other == first) => {
                Kind::Money(Some(first.to_owned()))
            }
            Some(_) => {
                *currencies = Some(in_cells().collect());
                Kind::Money(None)
            }
            None => {
                let written =
                    figures.iter().flatten().map(|one| &one.unit).filter(|one| singular(one) == unit);
                Kind::Number(written.max().cloned().unwrap_or_default())
            }
        };
        Some(Ok((kind, Arc::new(values))))
    }

    /// Where a column has only ticks, a blank is a no.
    fn as_flags(&self) -> Option<ArrayRef> {
        let is_among = |words: &[&str], text: &str| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        let cells = || self.texts().iter().flatten().filter(|text| !totals::is_label(text));
        let is_flags =
            cells().next().is_some() && cells().all(|text| is_among(&YES, text) || is_among(&NO, text));
        let blank = (is_flags && cells().all(|text| is_among(&YES, text))).then_some(false);
        let flags = self.texts().iter().map(|text| text.map_or(blank, |text| Some(is_among(&YES, text))));
        is_flags.then(|| Arc::new(BooleanArray::from_iter(flags)) as ArrayRef)
    }
}

impl Day {
    fn readings(self) -> [Option<NaiveDate>; 2] {
        [self.with_day_first, self.with_month_first]
    }
}

impl Figure {
    fn readings(&self) -> [Option<f64>; 2] {
        [self.with_decimal_point, self.with_decimal_comma]
    }
}

/// Which of two conventions a whole table keeps to, where its cells show that.
#[derive(Clone, Copy)]
struct Habits {
    numbers: Option<usize>,
    dates: Option<usize>,
    /// A spreadsheet parts cells with them where the comma is the decimal mark.
    has_semicolons: bool,
}

impl Habits {
    fn of(columns: &[Column], has_semicolons: bool) -> Self {
        let cells = || columns.iter().flat_map(|column| column.texts().iter().flatten().take(SAMPLED_CELLS));
        let only = |shown: [bool; 2]| (shown[0] != shown[1]).then_some(usize::from(shown[1]));
        Self {
            has_semicolons,
            numbers: only(conventions_shown(cells().filter_map(|text| Some(Figure::read(text)?.readings())))),
            dates: only(conventions_shown(cells().filter_map(|text| Some(Day::read(text)?.readings())))),
        }
    }
}

/// For each convention, whether some cell can be read by it alone.
fn conventions_shown<T>(readings: impl Iterator<Item = [Option<T>; 2]>) -> [bool; 2] {
    readings.fold([false; 2], |shown, [first, second]| {
        [shown[0] || (first.is_some() && second.is_none()), shown[1] || (second.is_some() && first.is_none())]
    })
}

/// One value for each cell. Where two differ, the column's other cells decide, then the table's, then custom. If
/// none does, the error is such a cell's row. In a column that mixes the conventions, such cells stay unread.
fn settle<T: Copy + PartialEq>(
    readings: &[[Option<T>; 2]],
    habit: Option<usize>,
    by_custom: impl Fn(usize) -> Option<usize>,
) -> Result<std::vec::IntoIter<Option<T>>, usize> {
    let is_torn = |[first, second]: &[Option<T>; 2]| first.is_some() && second.is_some() && first != second;
    let convention = match (conventions_shown(readings.iter().copied()), readings.iter().position(is_torn)) {
        ([true, false], _) => Some(0),
        ([false, true], _) => Some(1),
        ([false, false], Some(row)) => Some(habit.or_else(|| by_custom(row)).ok_or(row)?),
        _ => None,
    };
    let settled = |both: &[Option<T>; 2]| match is_torn(both) {
        true => both[convention?],
        false => both[0].or(both[1]),
    };
    Ok(readings.iter().map(settled).collect::<Vec<_>>().into_iter())
}

fn singular(unit: &str) -> &str {
    unit.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(unit)
}

/// A grid's own columns, then one for its rows' sections and one for their currencies, where it needs them.
pub(super) fn columns_of(grid: &Grid, has_semicolons: bool) -> Vec<Column> {
    let cells = |at: usize| grid.rows.iter().map(move |row| row.cells.get(at));
    let as_text = |(at, name): (usize, &String)| {
        Column::of_text(name, cells(at).map(|cell| cell.map_or("", |cell| &cell.text)))
    };
    let untyped: Vec<_> = grid.header.iter().enumerate().map(as_text).collect();
    let (habits, mut columns, mut in_cells) = (Habits::of(&untyped, has_semicolons), Vec::new(), None);
    for (at, column) in untyped.into_iter().enumerate() {
        let stored: Vec<_> = cells(at).map(|cell| cell?.number).collect();
        let (mut column, currencies) = column.typed(&stored, habits);
        match (currencies, &in_cells) {
            (Some(own), Some(first)) if !agree(&own, first) => {
                column.kind =
                    Kind::Ambiguous("its currencies are not those of the rest of its rows".to_owned());
                column.values = column.written.clone();
            }
            (Some(own), None) => in_cells = Some(own),
            _ => {}
        }
        columns.push(column);
    }
    if grid.rows.iter().any(|row| row.section.is_some()) {
        columns.push(Column::of_text(
            "Section",
            grid.rows.iter().map(|row| row.section.as_deref().unwrap_or("")),
        ));
    }
    match in_cells {
        Some(currencies) => {
            let column = Column::of_text("Currency", currencies.iter().map(Option::unwrap_or_default));
            columns.push(Column { kind: Kind::Currency, ..column });
        }
        None => apply_currency_column(&mut columns),
    }
    columns
}

fn agree(one: &StringArray, other: &StringArray) -> bool {
    one.iter().zip(other).all(|(one, other)| one.is_none() || one == other)
}

/// A column of currencies makes money of the numbers that are named as money, or else of those beside it. It knows
/// better than a `$` in their cells.
fn apply_currency_column(columns: &mut [Column]) {
    fn currencies_in(column: &Column) -> impl Iterator<Item = &str> {
        column.texts().iter().flatten().filter(|text| !totals::is_label(text))
    }
    let is_currencies = |column: &Column| {
        let is_named = CURRENCY_NAMES.contains(&&*column.key());
        column.kind == Kind::Text
            && currencies_in(column).next().is_some()
            && (is_named || currencies_in(column).all(|text| currency(text).is_some()))
    };
    let Some(at) = columns.iter().position(is_currencies) else { return };
    let spelled = |text: &str| {
        currency(text).or(currency(&text.to_uppercase())).map_or_else(|| text.to_uppercase(), str::to_owned)
    };
    let mut named = currencies_in(&columns[at]).map(spelled);
    let only = named.next().filter(|first| named.all(|other| other == *first));
    drop(named);
    if only.is_none() {
        columns[at].kind = Kind::Currency;
    }
    // "Amount (USD)" has been converted.
    let is_open = |column: &Column| {
        (column.kind == Kind::Number(String::new()) || matches!(column.kind, Kind::Money(_)))
            && currency_in_name(column).is_none()
    };
    let is_named = |column: &Column| {
        is_open(column)
            && (column.kind != Kind::Number(String::new())
                || MONEY_WORDS.split(' ').any(|word| column.key().contains(word)))
    };
    let has_named = columns.iter().any(is_named);
    for (place, column) in columns.iter_mut().enumerate() {
        if is_named(column) || (!has_named && is_open(column) && place.abs_diff(at) == 1) {
            column.kind = Kind::Money(only.clone());
        }
    }
}

fn currency_in_name(column: &Column) -> Option<&'static str> {
    column.name.split(|c| " ()（）[],/".contains(c)).find_map(currency)
}
