//! Running a query and citing its rows. `kb sql`, a model's tool and the planner of `kb ask` all end here.

mod engine;
mod lineage;
mod words;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::engine::{ENGINE_JOB, serve_engine};
use self::engine::{Job, Outcome};
use self::words::Words;
use super::{Column, Kind, Library, Lines, QuotedRows, Table};
use crate::remark::{Remark, plural, remark};
use crate::text::{counted, single_spaced};

/// The column that counts a table's rows from 1. Like a `_text` column, it is there only for a query that names it.
pub const POSITION: &str = "row_no";
const MOST_TABLES_NAMED: usize = 30;
const MOST_PLACES_NAMED: usize = 20;
/// A result may rest on every row of a large file. Only so much is quoted, and only so many runs are listed.
const MOST_QUOTES: usize = 200;
const MOST_QUOTED_ROWS: usize = 1000;
const MOST_RUNS: usize = 5000;
/// With one of these, a query makes one value of several rows' money.
const COMBINERS: [&str; 7] = ["sum", "avg", "mean", "median", "min", "max", "stddev"];

/// The result of a query, with the rows that it came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Computation {
    pub sql: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// How many of its tables' rows it came from, and how many they have.
    pub used: usize,
    pub of: usize,
    /// How many of them are quoted.
    pub quoted: usize,
    /// The first runs of those rows. If it came from none, the tables' headers.
    pub quotes: Vec<QuotedRows>,
    pub lines: Vec<Lines>,
    /// Each with the digest that it had.
    pub files: Vec<(String, u64)>,
    /// What a reader must know to trust it, such as how many cells could not be read.
    pub caveats: Vec<Remark>,
    /// For each table that it read, the positions of the rows that it came from.
    #[serde(skip)]
    pub sources: Vec<Vec<u32>>,
    /// Whether a column is worked out from no table's cell, as in `SELECT 12 + 30`.
    #[serde(skip)]
    pub has_invented_column: bool,
}

/// The column that has a typed column's cells as they are written.
pub fn written_key(column: &Column) -> String {
    format!("{}_text", column.key())
}

/// A value without JSON's quotes, and nothing for null.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

impl Computation {
    /// The query, and where the rows are that it came from.
    pub fn heading(&self) -> String {
        let Self { sql, used, of, .. } = self;
        let places = Lines::listed(&self.lines[..self.lines.len().min(MOST_PLACES_NAMED)]);
        let more = if self.lines.len() > MOST_PLACES_NAMED { ", …" } else { "" };
        let places = if places.is_empty() { places } else { format!(" ({places}{more})") };
        single_spaced(&format!("Result of {sql}, from {used} of {}{places}", counted(*of, "row")))
    }

    /// A line for each row, as in "Person: Ola, sum(amount): 310.5".
    pub fn rows_in_words(&self) -> Vec<String> {
        let cell = |(name, value): (&String, &Value)| {
            format!("{name}: {}", if value.is_null() { "NULL".into() } else { text_of(value) })
        };
        let line = |row: &Vec<Value>| {
            single_spaced(&Vec::from_iter(self.columns.iter().zip(row).map(cell)).join(", "))
        };
        if self.rows.is_empty() {
            vec!["The result has no rows.".to_owned()]
        } else {
            self.rows.iter().map(line).collect()
        }
    }
}

impl Library<'_> {
    pub fn query(&self, sql: &str) -> Result<Computation> {
        let words = Words::of(sql)?;
        let mut tables = Vec::new();
        for word in &words.names {
            match self.tables_named(word)[..] {
                [] => {}
                [table] => tables.push((word.clone(), table)),
                [one, other, ..] => bail!(
                    "{word} could be a table of {} or of {}; leave one out with a glob",
                    one.rows.files[0].0,
                    other.rows.files[0].0
                ),
            }
        }
        compute(sql, &words, &tables).map_err(|error| match error.downcast_ref::<engine::Failure>() {
            Some(engine::Failure::NoTable(name)) => {
                anyhow!("there is no table named {name}; {}", self.choices())
            }
            _ => error,
        })
    }

    fn choices(&self) -> String {
        let names: Vec<_> = self.tables().take(MOST_TABLES_NAMED + 1).map(|table| &*table.name).collect();
        match names.len() {
            0 => "no indexed file that may be read has a table".to_owned(),
            1..=MOST_TABLES_NAMED => format!("the tables are {}", names.join(", ")),
            _ => format!("the tables include {}", names.join(", ")),
        }
    }
}

impl Table {
    /// For a query that reads no other table.
    pub fn query(&self, sql: &str) -> Result<Computation> {
        compute(sql, &Words::of(sql)?, &[(self.name.clone(), self)])
    }

    /// The columns that a query can need.
    fn batch_for(&self, words: &Words) -> Result<RecordBatch> {
        let named = |key: String, cells: &ArrayRef| words.names.contains(&key).then(|| (key, cells.clone()));
        let mut arrays: Vec<_> =
            self.columns.iter().map(|column| (column.key(), column.values.clone())).collect();
        let own: HashSet<_> = arrays.iter().map(|(key, _)| key.clone()).collect();
        let written = self.columns.iter().filter_map(|column| named(written_key(column), &column.written));
        arrays.extend(written.filter(|(key, _)| !own.contains(key)));
        if words.names.contains(POSITION) {
            arrays.push((
                POSITION.to_owned(),
                Arc::new(UInt32Array::from_iter_values(1..=self.rows.count() as u32)),
            ));
        }
        Ok(RecordBatch::try_from_iter_with_nullable(
            arrays.into_iter().map(|(key, cells)| (key, cells, true)),
        )?)
    }
}

fn compute(sql: &str, words: &Words, tables: &[(String, &Table)]) -> Result<Computation> {
    let batches = tables.iter().map(|(_, table)| table.batch_for(words)).collect::<Result<Vec<_>>>()?;
    let job = Job { sql: sql.to_owned(), tables: tables.iter().map(|(name, _)| name.clone()).collect() };
    let Outcome { columns, rows, sources, has_invented_column } = engine::run(&job, &batches)?;
    let read: Vec<_> =
        tables.iter().zip(sources).filter_map(|((_, table), rows)| Some((*table, rows?))).collect();

    let heading = |key: String| {
        let mut columns = read.iter().flat_map(|(table, _)| &table.columns);
        let own = columns.find(|column| column.key() == key).map(|column| &column.name);
        own.or(words.spellings.get(&key)).cloned().unwrap_or(key)
    };
    let runs = || read.iter().flat_map(|(table, rows)| table.rows.runs(rows).map(move |run| (*table, run)));
    let mut room = MOST_QUOTED_ROWS;
    let quotes = runs().take(MOST_QUOTES).map_while(|(table, run)| {
        let length = Some(run.len().min(room)).filter(|&length| length > 0)?;
        room -= length;
        Some(table.rows.quote(run.start..run.start + length, &table.title()))
    });
    let mut quotes: Vec<_> = quotes.collect();
    let (used, quoted) = (read.iter().map(|(_, rows)| rows.len()).sum(), MOST_QUOTED_ROWS - room);
    if quotes.is_empty() {
        quotes.extend(read.iter().filter_map(|(table, _)| table.rows.header.clone()));
    }
    let mut caveats =
        currency_caveat(words, &read)?.into_iter().chain(cell_caveats(words, &read)).collect::<Vec<_>>();
    caveats.extend(
        (quoted < used)
            .then(|| remark!("only the first {quoted} of the {used} rows are cited", quoted, used)),
    );
    Ok(Computation {
        sql: sql.to_owned(),
        columns: columns.into_iter().map(heading).collect(),
        rows,
        used,
        quoted,
        of: read.iter().map(|(table, _)| table.rows.count()).sum(),
        quotes,
        lines: runs().take(MOST_RUNS).map(|(table, run)| table.rows.lines(run)).collect(),
        files: read.iter().flat_map(|(table, _)| table.rows.files.clone()).collect(),
        caveats,
        sources: read.iter().map(|(_, rows)| rows.clone()).collect(),
        has_invented_column,
    })
}

/// A query may not add up a column's several currencies unawares. Those of two columns it may mean to convert.
fn currency_caveat(words: &Words, read: &[(&Table, Vec<u32>)]) -> Result<Option<Remark>> {
    let mut all = BTreeSet::new();
    for (table, rows) in read.iter().filter(|_| COMBINERS.iter().any(|name| words.names.contains(*name))) {
        for column in
            table.columns.iter().filter(|column| words.has_star || words.names.contains(&column.key()))
        {
            match (&column.kind, table.currency_column().map(|at| &table.columns[at])) {
                (Kind::Money(Some(currency)), _) => _ = all.insert(currency.as_str()),
                (Kind::Money(None), Some(currencies)) if !words.names.contains(&currencies.key()) => {
                    let own: BTreeSet<_> =
                        rows.iter().map(|&row| currencies.texts().value(row as usize)).collect();
                    ensure!(
                        own.len() < 2,
                        "{} is in several currencies ({}), which kb does not mix; group by \"{}\", or choose one",
                        column.name,
                        Vec::from_iter(own).join(", "),
                        currencies.name
                    );
                }
                _ => {}
            }
        }
    }
    Ok((all.len() > 1).then(|| {
        remark!(
            "the columns are in different currencies: {currencies}",
            currencies = Vec::from_iter(all).join(", ")
        )
    }))
}

fn cell_caveats(words: &Words, read: &[(&Table, Vec<u32>)]) -> Vec<Remark> {
    let columns = read.iter().flat_map(|(table, _)| &table.columns);
    columns
        .filter(|column| words.has_star || words.names.contains(&column.key()))
        .filter_map(Column::caveat)
        .collect()
}

impl Column {
    /// What may be wrong with a result that uses it.
    pub fn caveat(&self) -> Option<Remark> {
        let Self { name, kind, .. } = self;
        if let Kind::Ambiguous(reason) = kind {
            return Some(remark!(
                "{name} is ambiguous, so it is text: {reason}",
                name,
                reason = Remark::from(&**reason)
            ));
        }
        let first = (0..self.values.len()).find(|&row| self.is_unread(row))?;
        Some(remark!(
            "{count} cell{s} of {name} could not be read as {kind}, such as {example}, and count as NULL; \"{key}\" has them as text",
            count = self.unread_count(),
            s = plural(self.unread_count()),
            name,
            kind = kind.to_string(),
            example = format!("{:?}", self.texts().value(first)),
            key = written_key(self)
        ))
    }
}
