//! Writing results to standard output.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
use console::style;
use serde::Serialize;

use crate::answer::Citation;
use crate::location::Location;
use crate::text::printable;
use crate::{Edition, Hit, Kb};

/// Prints a line. Unlike `println!`, it returns an error when the pipe is closed.
pub fn print(line: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout().lock(), "{line}")?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string(value)?)
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}

pub fn note_snapshots_of<'a>(hits: impl IntoIterator<Item = &'a Hit>) {
    note_snapshots(
        &hits.into_iter().filter_map(|hit| hit.collection.clone().zip(hit.snapshot.clone())).collect(),
    );
}

/// Says how old the published collections are that results came from.
pub fn note_snapshots(snapshots: &BTreeMap<String, Edition>) {
    snapshots.iter().for_each(|(name, edition)| super::notices::note(&format!("{name} is {edition}")));
}

/// Text from a file or a user, made safe for one line of a terminal.
pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// `path:12-19`, which on a terminal is also a link.
pub fn link_to(kb: &Kb, location: &Location) -> String {
    link(kb, &location.path, &format!(":{}", style(location.lines()).green())) + &location.division.note()
}

/// The place of some citations of one table or passage.
pub fn link_to_cited(kb: &Kb, citations: &[Citation]) -> String {
    let Some(path) = citations.first().map(|first| first.location().path) else { return String::new() };
    let (lines, note) = Citation::places(citations);
    link(kb, &path, &lines.map(|lines| format!(":{}", style(lines).green())).unwrap_or_default()) + &note
}

fn link(kb: &Kb, path: &str, lines: &str) -> String {
    let name = style(one_line(path)).magenta().bold();
    let url = || reqwest::Url::from_file_path(kb.corpus().file_on_disk(path)?).ok();
    match console::colors_enabled().then(url).flatten() {
        Some(url) => format!("\x1b]8;;{url}\x1b\\{name}{lines}\x1b]8;;\x1b\\"),
        None => format!("{name}{lines}"),
    }
}

/// A hit's place and title.
pub fn heading_of(kb: &Kb, hit: &Hit) -> String {
    format!("{}  {}", link_to(kb, &hit.location()), style(one_line(&hit.title)).bold())
}

pub fn print_table(rows: Vec<Vec<String>>) -> Result<()> {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
    let width =
        |column: usize| rows.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0);
    rows.iter().try_for_each(|row| {
        let cells = row.iter().enumerate();
        let padded =
            cells.map(|(column, cell)| console::pad_str(cell, width(column), console::Alignment::Left, None));
        print(padded.collect::<Vec<_>>().join("  ").trim_end())
    })
}
