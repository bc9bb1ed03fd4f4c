//! What a table's columns are for, as far as their names and types tell.

use std::collections::HashSet;

use chrono::NaiveDate;

use super::binding::Evidence;
use super::lexicon::{self, Concept, MONEY, PURPOSES, RATE, SERIAL, Word};
use crate::source::FileType;
use crate::table::{Column, Kind, Table};
use crate::text::Analyzer;

/// An undated table in a document is of records if it has this many rows, figures in nearly all, and no cell of more bytes.
const FEWEST_RECORDS: usize = 10;
const LONGEST_ENTRY: usize = 60;

pub struct Columns<'a> {
    pub table: &'a Table,
    pub names: Vec<Vec<Word>>,
    /// The words of the table's name and title.
    pub label: Vec<Word>,
    uses: Vec<Use>,
    /// For each of the [`PURPOSES`], whether the table is named for it.
    label_purposes: [bool; PURPOSES.len()],
}

struct Use {
    purposes: [bool; PURPOSES.len()],
    is_money: bool,
    /// It is called the amount or the total, where others are the tax or the shipping.
    is_amount: bool,
    is_rate: bool,
    is_serial: bool,
}

impl<'a> Columns<'a> {
    pub fn of(table: &'a Table, analyzer: &mut Analyzer) -> Self {
        let names: Vec<_> =
            table.columns.iter().map(|column| lexicon::words(&column.name, analyzer)).collect();
        let label = lexicon::words(&format!("{} {}", table.name, table.title()), analyzer);
        let mut use_of = |at: usize| {
            let (name, kind) = (&names[at], &table.columns[at].kind);
            let mut is = |concept: &Concept| kind.is_numeric() && concept.is_in(name, analyzer);
            let purposes = PURPOSES.each_ref().map(&mut is);
            Use {
                is_money: matches!(kind, Kind::Money(_)) || purposes.contains(&true) || is(&MONEY),
                is_amount: is(&MONEY),
                is_rate: is(&RATE) || *kind == Kind::Number("%".to_owned()),
                // "No. of seats" counts seats.
                is_serial: counts_rows(&table.columns[at])
                    || (is(&SERIAL)
                        && !matches!(kind, Kind::Money(_))
                        && name.iter().all(|word| word.lower != "of")),
                purposes,
            }
        };
        let uses = (0..names.len()).map(&mut use_of).collect();
        let label_purposes = PURPOSES.each_ref().map(|concept| concept.is_in(&label, analyzer));
        Self { table, names, label, uses, label_purposes }
    }

    pub fn kind(&self, column: usize) -> &Kind {
        &self.table.columns[column].kind
    }

    pub fn those(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.names.len()).filter(|&column| is_wanted(column)).collect()
    }

    pub fn holding(&self, concept: &Concept, is_numeric: bool, analyzer: &mut Analyzer) -> Vec<usize> {
        let mut all =
            self.those(|at| if is_numeric { self.kind(at).is_numeric() } else { self.kind(at).is_text() });
        // A "Unit cost" holds no units.
        all.retain(|&at| !self.uses[at].is_rate && concept.is_in(&self.names[at], analyzer));
        all
    }

    /// Of some columns of money, the amount, if no other is named for what it is for.
    fn chief(&self, mut columns: Vec<usize>) -> Vec<usize> {
        let is_main = |at: &usize| self.uses[*at].is_amount || self.uses[*at].purposes.contains(&true);
        if columns.iter().any(|&at| self.uses[at].is_amount) {
            columns.retain(is_main);
        }
        columns
    }

    /// Amounts come before prices.
    pub fn money(&self) -> Vec<usize> {
        let mut all = self.chief(self.those(|at| self.uses[at].is_money));
        all.sort_by_key(|&at| self.uses[at].is_rate);
        all
    }

    /// The columns that are named for a purpose. Failing those, the plain money of a table that has no other purpose.
    pub fn for_purpose(&self, purpose: usize) -> (Evidence, Vec<usize>) {
        let named = self.those(|at| self.uses[at].purposes[purpose]);
        let plain =
            self.chief(self.those(|at| self.uses[at].is_money && !self.uses[at].purposes.contains(&true)));
        match () {
            () if !named.is_empty() => (Evidence::Concept, named),
            () if self.label_purposes[purpose] => (Evidence::Concept, plain),
            () if !self.label_purposes.contains(&true) => (Evidence::AnyMoney, plain),
            () => (Evidence::None, Vec::new()),
        }
    }

    /// What "how much" is about, where nothing else tells.
    pub fn measures(&self) -> Vec<usize> {
        // It may be the one that is meant.
        let is_figures = |at: usize| {
            self.table.columns[at].texts().iter().flatten().all(|cell| !cell.contains(['/', '-']))
        };
        if !self.those(|at| matches!(self.kind(at), Kind::Ambiguous(_)) && is_figures(at)).is_empty() {
            return Vec::new();
        }
        let amounts = self.chief(self.those(|at| self.uses[at].is_money && !self.uses[at].is_rate));
        if amounts.is_empty() {
            self.those(|at| self.kind(at).is_numeric() && !self.is_serial(at))
        } else {
            amounts
        }
    }

    pub fn dates(&self) -> Vec<usize> {
        self.those(|at| *self.kind(at) == Kind::Date)
    }

    /// Its columns of dates, or else of years.
    pub fn times(&self) -> Vec<usize> {
        let is_years = |at: usize| {
            self.kind(at).is_numeric()
                && self.names[at].iter().any(|word| ["year", "season", "年"].contains(&&*word.lower))
        };
        Some(self.dates()).filter(|dates| !dates.is_empty()).unwrap_or_else(|| self.those(is_years))
    }

    /// Its first and its last day.
    pub fn time_span(&self) -> Option<(NaiveDate, NaiveDate)> {
        let column = &self.table.columns[*self.times().first()?];
        let years = column.numbers().into_iter().flatten().flatten();
        let ends = years.flat_map(|year| {
            [(1, 1), (12, 31)].map(|(month, day)| NaiveDate::from_ymd_opt(year as i32, month, day))
        });
        let days: Vec<_> = column.days().chain(ends.flatten()).collect();
        days.iter().copied().min().zip(days.iter().copied().max())
    }

    pub fn is_money(&self, column: usize) -> bool {
        self.uses[column].is_money
    }

    pub fn is_serial(&self, column: usize) -> bool {
        self.uses[column].is_serial
    }

    pub fn adds_up(&self, column: usize) -> bool {
        !self.uses[column].is_rate && !self.is_serial(column)
    }

    pub fn has_repeats(&self, column: usize) -> bool {
        let mut seen = HashSet::new();
        !self.table.columns[column].texts().iter().flatten().all(|cell| seen.insert(cell))
    }

    pub fn is_in_spreadsheet(&self) -> bool {
        self.table.rows.files.iter().all(|(path, _)| FileType::of(path).is_spreadsheet())
    }

    /// Whether its rows are things that happened or are kept. A manual's tables list plans and settings instead.
    pub fn is_of_records(&self) -> bool {
        let is_measured = |column: &Column| {
            column.kind.is_numeric() && column.values.null_count() * 10 <= column.values.len()
        };
        let has_prose =
            |column: &Column| column.texts().iter().flatten().any(|cell| cell.len() > LONGEST_ENTRY);
        let Table { columns, rows, .. } = self.table;
        self.is_in_spreadsheet()
            || self.table.is_checklist()
            || !self.dates().is_empty()
            || (rows.count() >= FEWEST_RECORDS
                && columns.iter().any(is_measured)
                && !columns.iter().any(has_prose))
    }

    /// The column that tells its rows apart by name.
    pub fn naming(&self) -> Option<usize> {
        (0..self.names.len()).find(|&at| *self.kind(at) == Kind::Text && !self.has_repeats(at))
    }
}

/// Whether it goes 1, 2, 3 and on, for longer than amounts would by chance.
fn counts_rows(column: &Column) -> bool {
    const FEWEST: usize = 5;
    // "Seats" are a quantity, even if each row has one more.
    let is_plural = column.key().ends_with('s');
    column.numbers().is_some_and(|numbers| {
        !is_plural
            && numbers.len() >= FEWEST
            && numbers.iter().zip(1..).all(|(own, count)| own == Some(f64::from(count)))
    })
}
