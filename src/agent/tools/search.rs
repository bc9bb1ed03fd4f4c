//! The `search` tool: the index's best passages, within a budget of tokens.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Excerpt, Output, Scope, Tool, parse};
use crate::agent::bounds::resolve;
use crate::agent::clip::start_within;
use crate::llm::ToolSpec;
use crate::location::Location;
use crate::search::{self, Purpose, Query};
use crate::text::{estimate_tokens, sentences};
use crate::{Kb, SearchOptions};

const DEFAULT_HITS: usize = 6;
const MOST_HITS: usize = 20;
/// In a small window, fewer hits that can be understood beat many that cannot.
const LEAST_TOKENS_A_HIT: usize = 110;

pub struct Search;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    query: String,
    limit: Option<usize>,
    glob: Option<String>,
}

impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        spec()
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        search(scope.agent.kb(), arguments, scope.budget, &|file| scope.may_read(file))
    }
}

pub fn spec() -> ToolSpec {
    let properties =
        json!({"query": {"type": "string"}, "limit": {"type": "integer"}, "glob": {"type": "string"}});
    super::spec("search", "Search the files by keywords and meaning. Start here.", properties, &["query"])
}

pub fn search(kb: &Kb, arguments: &Value, budget: usize, may_read: &dyn Fn(&Path) -> bool) -> Result<Output> {
    let Arguments { query, limit, glob } = parse(arguments)?;
    ensure!(limit != Some(0), "limit must be at least 1");
    let wanted = limit.unwrap_or(DEFAULT_HITS).min(MOST_HITS);
    let limit = wanted.min(budget / LEAST_TOKENS_A_HIT).max(1);
    let globs = glob.into_iter().filter(|glob| !glob.is_empty()).collect();
    // Asking for more leaves some to take the place of those that a guard withholds.
    let options = SearchOptions { limit: (2 * limit).max(10), globs, ..SearchOptions::default() };
    let found = search::search(kb.corpus(), &query, &options, Purpose::Browsing)?;

    let mut verdicts = HashMap::new();
    let readable = found.ranked.iter().filter(|ranked| {
        let is_readable = || {
            let file = kb.corpus().file_on_disk(&ranked.path);
            file.is_none_or(|file| resolve(&file).is_ok_and(|file| may_read(&file)))
        };
        *verdicts.entry(&ranked.path).or_insert_with(is_readable)
    });
    let hits: Vec<_> = readable.take(limit).map(|ranked| ranked.to_hit(false)).collect();
    let warnings: String = found.caveats.iter().map(|caveat| format!("warning: {caveat}\n")).collect();
    if hits.is_empty() {
        return Ok(Output::text(format!("nothing matches; try other words\n{warnings}")));
    }

    let (mut excerpts, mut room) = (Vec::new(), budget.saturating_sub(estimate_tokens(&warnings)));
    let mut is_cut = hits.len() == limit && limit < wanted;
    for (left, hit) in (1..=hits.len()).rev().zip(hits) {
        let Location { path, division, .. } = hit.location();
        let whole = Excerpt { path, start_line: hit.start_line, division, title: hit.title, text: hit.text };
        is_cut |= whole.tokens() > room / left;
        let excerpt = narrow(whole, &found.query, room / left);
        room = room.saturating_sub(excerpt.tokens());
        excerpts.push(excerpt);
    }
    Ok(Output { excerpts, is_cut, ..Output::text(warnings) })
}

/// Drops lines and sentences from whichever end is farther from the best match, until the excerpt fits.
fn narrow(whole: Excerpt, query: &Query, budget: usize) -> Excerpt {
    let mut pieces = Vec::new();
    for (line_range, line) in crate::text::lines_with_ranges(&whole.text) {
        pieces.extend(
            sentences(line)
                .into_iter()
                .map(|piece| line_range.start + piece.start..line_range.start + piece.end),
        );
    }
    if whole.tokens() <= budget || pieces.is_empty() {
        return whole;
    }
    let matched_terms = |&index: &usize| {
        let text = &whole.text[pieces[index].clone()];
        query.matches(text).into_iter().map(|span| text[span].to_lowercase()).collect::<HashSet<_>>().len()
    };
    let best = (0..pieces.len()).rev().max_by_key(matched_terms).unwrap_or(0);
    let (mut first, mut last) = (0, pieces.len() - 1);
    loop {
        let (start, end) = (pieces[first].start, pieces[last].end);
        let start_line = whole.start_line + crate::text::count_newlines(&whole.text[..start]);
        let mut excerpt = Excerpt { start_line, text: whole.text[start..end].to_owned(), ..whole.clone() };
        // A workbook has one line for each row. In CSV a quoted cell may have more, so the row is left unsaid.
        let dropped = start_line - whole.start_line;
        let is_countable = dropped == 0 || whole.division.sheet.is_some() || !whole.text.contains('"');
        excerpt.division.row = whole.division.row.filter(|_| is_countable).map(|row| row + dropped);
        let excess = excerpt.tokens().saturating_sub(budget);
        if excess == 0 || first == last {
            let kept =
                start_within(&excerpt.text, estimate_tokens(&excerpt.text).saturating_sub(excess)).len();
            excerpt.text.truncate(kept);
            return excerpt;
        }
        // What follows a match says more than what leads up to it.
        if 2 * (best - first) > last - best { first += 1 } else { last -= 1 }
    }
}
