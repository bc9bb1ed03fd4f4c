//! `kb sql`.

use anyhow::Result;
use serde_json::{Value, json};

use super::ask::print_sources;
use super::csv_row::print_row;
use super::output::{note_snapshots, print, print_json, print_table};
use super::{Outcome, notices};
use crate::search::Filter;
use crate::table::{Library, Table, text_of};
use crate::text::{counted, printable};
use crate::{Citation, Conditions, Kb, Notice, SearchOptions};

const LISTING: [&str; 7] = ["table", "column", "type", "note", "path", "title", "rows"];

#[derive(clap::Args)]
pub struct Arguments {
    /// One SELECT. Without it, the tables and their columns are listed
    query: Option<String>,
    /// Use only the files that match, such as `docs` or `*.csv`. A leading ! leaves them out instead
    #[arg(short, long = "glob", value_name = "GLOB")]
    globs: Vec<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// Print the result as JSON, with the rows that it came from
    #[arg(long)]
    json: bool,
    /// Print the result as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub fn run(kb: &Kb, Arguments { query, globs, conditions, json, csv }: Arguments) -> Result<Outcome> {
    let filter =
        Filter::of(kb.workspace(), &SearchOptions { globs, conditions, ..SearchOptions::default() })?;
    let library = Library::open(kb.corpus(), &filter, None)?;
    let Some(query) = query else {
        let tables: Vec<_> = library.tables().collect();
        let rows: Vec<_> = tables.iter().flat_map(|table| listing(table)).collect();
        match () {
            () if json => print_json(&json!({"columns": LISTING, "rows": rows, "citations": []}))?,
            () if csv => print_csv(&LISTING.map(str::to_owned), rows)?,
            () if tables.is_empty() => notices::note("No indexed file has a table."),
            () => print(printable(
                &Vec::from_iter(tables.iter().map(|table| table.description())).join("\n\n"),
            ))?,
        }
        return Ok(Outcome::found(!tables.is_empty()));
    };

    let result = library.query(&query)?;
    let citations: Vec<_> =
        result.quotes.iter().zip(1..).map(|(rows, id)| Citation::of_rows(id, rows)).collect();
    let (outcome, snapshots) = (Outcome::found(!result.rows.is_empty()), library.snapshots(&result.files));
    result.caveats.iter().for_each(|caveat| notices::show(Notice::Warning(caveat.into())));
    if json {
        let warnings = [library.caveats(), &result.caveats].concat();
        print_json(&json!({
            "columns": result.columns, "rows": result.rows, "citations": citations,
            "used": result.used, "of": result.of, "lines": result.lines, "warnings": warnings, "snapshots": snapshots,
        }))?;
        return Ok(outcome);
    }
    if csv {
        print_csv(&result.columns, result.rows)?;
    } else {
        let rows = result.rows.iter().map(|row| row.iter().map(text_of).collect());
        print_table([result.columns].into_iter().chain(rows).collect())?;
        print(format_args!("\nFrom {} of {}.", result.used, counted(result.of, "row")))?;
        print_sources(kb, &citations)?;
    }
    note_snapshots(&snapshots);
    Ok(outcome)
}

fn listing(table: &Table) -> impl Iterator<Item = Vec<Value>> {
    table.columns.iter().map(|column| {
        let own =
            [json!(table.name), json!(column.name), json!(column.kind.to_string()), json!(column.caveat())];
        own.into_iter()
            .chain([json!(table.origin()), json!(table.title()), json!(table.rows.count())])
            .collect()
    })
}

fn print_csv(columns: &[String], rows: Vec<Vec<Value>>) -> Result<()> {
    print_row(columns.iter().map(|name| json!(name)))?;
    rows.into_iter().try_for_each(|row| print_row(row.into_iter()))
}
