//! `kb read`.

use std::path::Path;

use anyhow::{Error, Result, anyhow};

use super::output::{heading_of, note_snapshots_of, print, print_json};
use super::{Outcome, snippet};
use crate::Kb;
use crate::collection::View;
use crate::location::{Location, split_address};
use crate::search::passage::{self, Passage};
use crate::search::snippet::Line;

#[derive(clap::Args)]
pub struct Arguments {
    /// An indexed file, or some of its lines as a hit or a citation names them: docs/billing.md:12-19
    #[arg(value_name = "PATH[:A-B]")]
    place: String,
    /// Print the lines as JSON, in the shape of a hit
    #[arg(long)]
    json: bool,
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    // An address names its collection, so it needs no --in.
    let named = split_address(&arguments.place).0.map(|name| kb.within(&[name])).transpose()?;
    let kb = named.as_ref().unwrap_or(kb);
    let view = kb.corpus().view()?;
    let Passage { hit, divisions } =
        passage::read(kb.corpus(), &view, &locate(kb, &view, &arguments.place)?)?;
    if arguments.json {
        let mut fields = serde_json::json!(hit);
        fields.as_object_mut().map(|fields| fields.shift_remove("score"));
        return print_json(&fields).map(|()| Outcome::Done);
    }
    let (mut lines, mut divisions) = (vec![heading_of(kb, &hit)], divisions.into_iter().peekable());
    for (text, number) in hit.text.split('\n').zip(hit.start_line..) {
        if let Some((_, division)) = divisions.next_if(|(line, _)| *line == number) {
            lines.extend(division.note().strip_prefix(' ').map(snippet::aside));
        }
        lines.push(snippet::render_whole(&Line { number, text: text.to_owned(), matches: Vec::new() }));
    }
    print(lines.join("\n"))?;
    note_snapshots_of([&hit]);
    Ok(Outcome::Done)
}

/// A file whose own name ends like a range of lines comes first.
fn locate(kb: &Kb, view: &View, written: &str) -> Result<Location> {
    let with_lines = Location::parse(written);
    let whole =
        Location { path: written.to_owned(), start_line: 1, end_line: usize::MAX, ..with_lines.clone() };
    for location in [whole, with_lines.clone()] {
        if let Some(path) = passage::indexed_file(kb.corpus(), view, &from_here(kb, &location.path))? {
            return Ok(Location { path, ..location });
        }
    }
    Err(why_not_indexed(kb, view, &with_lines.path))
}

/// A path from the current folder wins over one as kb shows it.
pub fn from_here(kb: &Kb, path: &str) -> String {
    let is_in_workspace = kb.corpus().names().next().is_none() && split_address(path).0.is_none();
    let here = std::path::absolute(path).ok().filter(|here| is_in_workspace && here.exists());
    here.as_deref().and_then(Path::to_str).unwrap_or(path).to_owned()
}

fn why_not_indexed(kb: &Kb, view: &View, path: &str) -> Error {
    let is_indexed = |file: &str| {
        passage::indexed_file(kb.corpus(), view, &from_here(kb, file)).is_ok_and(|found| found.is_some())
    };
    if let Some((file, lines)) = path.rsplit_once(':').filter(|(file, _)| is_indexed(file)) {
        return anyhow!("{lines:?} names no lines; write them as in {file}:12-19 or {file}:12");
    }
    let searched = Vec::from_iter(kb.corpus().names()).join(", ");
    if !searched.is_empty() {
        return anyhow!("{path} is no indexed file of {searched}");
    }
    match kb.indexer().file_status(&kb.workspace().absolute(from_here(kb, path))).map(|status| status.skip) {
        Ok(Some(skip)) => anyhow!("{path} is not indexed: it {skip}"),
        Ok(None) => anyhow!("{path} is not indexed under that name; `kb status PATH` tells more"),
        Err(error) => anyhow!("cannot open {path}: {}", error.root_cause()),
    }
}
