//! The `read` tool: one page of a document, with its lines numbered.

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Excerpt, Output, Scope, Tool, parse};
use crate::agent::bounds::readable;
use crate::agent::clip::start_within;
use crate::collection::Corpus;
use crate::llm::ToolSpec;
use crate::location::split_address;
use crate::source::Reason;
use crate::text::{estimate_tokens, lines_with_ranges};

const DEFAULT_LINES: usize = 400;
/// What a line's number and its bar take.
const LINE_NUMBER_TOKENS: usize = 3;
/// What the heading and the closing hint take, apart from the path.
const FRAME_TOKENS: usize = 45;

pub struct Read;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Tool for Read {
    fn spec(&self) -> ToolSpec {
        spec()
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let corpus = scope.agent.kb().corpus();
        let output = read(corpus, arguments, scope.budget)?;
        // The guards on this call have seen an address, and they know files by their paths.
        if let Some(Excerpt { path, .. }) =
            output.excerpts.first().filter(|one| split_address(&one.path).0.is_some())
        {
            ensure!(
                corpus.file_on_disk(path).is_none_or(|file| scope.may_read(&file)),
                "a hook withholds {path}"
            );
        }
        Ok(output)
    }
}

pub fn spec() -> ToolSpec {
    let properties =
        json!({"path": {"type": "string"}, "offset": {"type": "integer"}, "limit": {"type": "integer"}});
    super::spec("read", "Read a file: `limit` lines, from line `offset`.", properties, &["path"])
}

pub fn read(corpus: &Corpus, arguments: &Value, budget: usize) -> Result<Output> {
    let Arguments { path, offset, limit } = parse(arguments)?;
    ensure!(limit != Some(0), "limit must be at least 1");
    let path = readable(corpus, &path)?;
    let document = match corpus.read_document(&path) {
        Err(skip) if skip.reason == Reason::Empty => return Ok(Output::text(format!("{path} is empty"))),
        document => document.map_err(|skip| anyhow!("{path} {skip}"))?,
    };
    let total = document.text.lines().count();
    let first = offset.unwrap_or(1).max(1);
    ensure!(first <= total, "offset {first} is past the end: {path} has {total} lines");

    let mut room = budget.saturating_sub(FRAME_TOKENS + estimate_tokens(&path));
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
                excerpts.push(Excerpt { path, start_line: number, division, title: String::new(), text });
            }
        }
    }

    let mut text =
        if is_cut { format!("(line {last} is cut short; search finds its rest)\n") } else { String::new() };
    if last < total {
        text += &format!("({total} lines in all; go on with offset {})", last + 1);
    }
    Ok(Output { excerpts, is_cut: is_full, ..Output::text(text) })
}
