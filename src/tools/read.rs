//! The `read` tool: one page of a document, with its lines numbered.

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::bounds::readable;
use super::caller::Caller;
use super::clip::start_within;
use super::{Excerpt, Output, parse};
use crate::collection::Corpus;
use crate::llm::ToolSpec;
use crate::location::{Location, split_address};
use crate::source::Reason;
use crate::text::{estimate_tokens, lines_with_ranges};

const DEFAULT_LINES: usize = 400;
/// What a line's number and its bar take.
const LINE_NUMBER_TOKENS: usize = 3;
/// What the heading and the closing hint take, apart from the path.
const FRAME_TOKENS: usize = 45;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// A file, or some of its lines: docs/a.md:12-19
    path: String,
    /// The first line
    offset: Option<usize>,
    /// How many lines
    limit: Option<usize>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Arguments>("read", "Read a file.")
}

pub fn read(arguments: &Value, caller: &Caller) -> Result<Output> {
    let (Arguments { path: written, offset, limit }, corpus) = (parse(arguments)?, caller.corpus);
    ensure!(limit != Some(0), "limit must be at least 1");
    let (path, lines) = place(corpus, &written)?;
    // The guards on this call have seen what was written, and they know files only by their paths.
    let collection = split_address(&path).0;
    if !caller.is_cleared || lines.is_some() || collection.is_some() {
        caller.ensure_may_open(&path)?;
    }
    let offset = offset.or(lines.map(|(first, _)| first));
    let limit = limit.or(lines.map(|(_, last)| last.saturating_sub(offset.unwrap_or(1).max(1)) + 1));
    let mut output = Output::default();
    if let Some(collection) = collection {
        // Taking a view also brings a published collection to its newest snapshot.
        output.snapshots = Output::for_view(corpus, &corpus.view()?).snapshots;
        output.snapshots.retain(|name, _| name == collection);
    }
    let document = match corpus.read_document(&path) {
        Err(skip) if skip.reason == Reason::Empty => return Ok(Output::text(format!("{path} is empty"))),
        document => document.map_err(|skip| anyhow!("{path} {skip}"))?,
    };
    let total = document.text.lines().count();
    let first = offset.unwrap_or(1).max(1);
    ensure!(first <= total, "offset {first} is past the end: {path} has {total} lines");

    let mut room = caller.budget.saturating_sub(FRAME_TOKENS + estimate_tokens(&path) + output.tokens());
    let (mut excerpts, mut last, mut is_cut) = (Vec::<Excerpt>::new(), first, false);
    let mut is_full = false;
    let lines =
        lines_with_ranges(&document.text).zip(1..).skip(first - 1).take(limit.unwrap_or(DEFAULT_LINES));
    for ((range, line), number) in lines {
        let mut line = line.trim_end_matches('\n');
        let division = document.division_at(range.start);
        // Each page, cell, slide or sheet is an excerpt of its own, so that a citation names the right one.
        let continued = excerpts.last_mut().filter(|excerpt| excerpt.division.runs_on_to(&division));
        let heading = if continued.is_none() && number > first { FRAME_TOKENS } else { 0 };
        let cost = heading + LINE_NUMBER_TOKENS + estimate_tokens(line);
        if cost > room {
            is_full = true;
            if number > first {
                break;
            }
            (line, is_cut) = (start_within(line, room), true);
        }
        room = room.saturating_sub(cost);
        last = number;
        match continued {
            Some(excerpt) => excerpt.text += &format!("\n{line}"),
            None => {
                let (path, text) = (path.clone(), line.to_owned());
                excerpts.push(Excerpt { path, start_line: number, division, text, ..Excerpt::default() });
            }
        }
    }

    let mut text =
        if is_cut { format!("(line {last} is cut short; search finds its rest)\n") } else { String::new() };
    if last < total {
        text += &format!("({total} lines in all; go on with offset {})", last + 1);
    }
    Ok(Output { excerpts, text, is_cut: is_full, ..output })
}

/// The file that a call names, as kb shows it.
pub fn file_to_read(corpus: &Corpus, arguments: &Value) -> Option<String> {
    Some(place(corpus, arguments["path"].as_str()?).ok()?.0)
}

/// The file, and the first and last lines if `written` names some, as `search` prints them: `guide.pdf:12-19 (page 2)`.
/// A file whose own name looks like that comes first.
fn place(corpus: &Corpus, written: &str) -> Result<(String, Option<(usize, usize)>)> {
    // A sheet's name may have brackets of its own.
    let mut places =
        written.match_indices(" (").map(|(at, _)| &written[..at]).filter(|_| written.ends_with(')'));
    let without_note = places.find(|place| Location::parse(place).path != *place).unwrap_or(written);
    let Location { path, start_line, end_line, .. } = Location::parse(without_note);
    match readable(corpus, written) {
        whole if path == without_note => whole.map(|path| (path, None)),
        Ok(whole) if split_address(&whole).0.is_none() || corpus.read_document(&whole).is_ok() => {
            Ok((whole, None))
        }
        _ => {
            ensure!(start_line <= end_line, "the lines of {written} end before they start");
            Ok((readable(corpus, &path)?, Some((start_line, end_line))))
        }
    }
}
