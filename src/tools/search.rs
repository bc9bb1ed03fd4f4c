//! The `search` tool: the index's best passages, within a budget of tokens.

use std::ops::Range;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::caller::Caller;
use super::clip::start_within;
use super::{Excerpt, GLOB, Output, narrowed_by, parse};
use crate::llm::ToolSpec;
use crate::location::Location;
use crate::search::{self, Purpose, Query, snippet};
use crate::source::Division;
use crate::text::{count_newlines, estimate_tokens, lines_with_ranges, sentences};
use crate::{Conditions, SearchOptions};

const DEFAULT_HITS: usize = 6;
const MOST_HITS: usize = 20;
/// In a small window, fewer hits that can be understood beat many that cannot.
const LEAST_TOKENS_A_HIT: usize = 110;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Words, a question, a name, or a phrase in quotes
    #[serde(default)]
    // A call with filters alone works, but a model is not invited to make one.
    #[schemars(!default)]
    query: String,
    /// How many hits
    limit: Option<usize>,
    #[schemars(description = GLOB)]
    glob: Option<String>,
    /// A note's tag
    tag: Option<String>,
    /// 2026-03-01 or 7d
    since: Option<String>,
    /// Last date
    until: Option<String>,
    /// Front matter key=value
    r#where: Option<String>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Arguments>("search", "Search the files by keywords and meaning. Start here.")
}

pub fn search(arguments: &Value, caller: &Caller) -> Result<Output> {
    let Arguments { query, limit, glob, tag, since, until, r#where } = parse(arguments)?;
    ensure!(limit != Some(0), "limit must be at least 1");
    let wanted = limit.unwrap_or(DEFAULT_HITS).min(MOST_HITS);
    let limit = wanted.min(caller.budget / LEAST_TOKENS_A_HIT).max(1);
    let narrowed = narrowed_by(caller.corpus, glob.as_deref())?;
    let conditions = Conditions::from_parameters(tag, since, until, r#where);
    // Asking for more leaves some to take the place of those that a guard withholds.
    let filter = caller.filter.clone().unwrap_or(SearchOptions { conditions, ..narrowed });
    let options = SearchOptions { limit: (2 * limit).max(10), ..filter };
    let found = search::search(caller.corpus, &query, &options, Purpose::Browsing)?;

    let readable = found.ranked.iter().filter(|ranked| caller.may_read(&ranked.path));
    let hits: Vec<_> = readable.take(limit).map(|ranked| found.hit(ranked, false)).collect();
    let output = Output::for_hits(&hits, &found.caveats);
    if hits.is_empty() {
        return Ok(Output::text(format!("nothing matches; try other words\n{}", output.text)));
    }

    let (mut excerpts, mut room) = (Vec::new(), caller.budget.saturating_sub(output.tokens()));
    let mut is_cut = hits.len() == limit && limit < wanted;
    for (left, hit) in (1..=hits.len()).rev().zip(hits) {
        let Location { path, division, .. } = hit.location();
        let whole = Excerpt {
            path,
            start_line: hit.start_line,
            division,
            title: hit.title,
            text: hit.text,
            computation: None,
        };
        // Its front matter may be what matched, and gets a small part of its room.
        let front_matter = hit.snippet.into_iter().filter(|line| line.number < whole.start_line);
        let mut parts: Vec<_> = front_matter
            .map(|line| Excerpt {
                start_line: line.number,
                text: line.text,
                title: String::new(),
                ..whole.clone()
            })
            .filter(|part| !excerpts.iter().any(|shown: &Excerpt| shown.location().touches(&part.location())))
            .filter(|part| part.tokens() <= room / left / 4)
            .collect();
        let share = (room / left).saturating_sub(tokens(&parts));
        is_cut |= whole.tokens() > share;
        parts.extend(narrow(whole, &found.query, share));
        room = room.saturating_sub(tokens(&parts));
        excerpts.extend(parts);
    }
    Ok(Output { excerpts, is_cut, ..output })
}

fn tokens(excerpts: &[Excerpt]) -> usize {
    excerpts.iter().map(Excerpt::tokens).sum()
}

/// As many of the lines and sentences as fit, those that matched first. Each run of them is an excerpt.
fn narrow(whole: Excerpt, query: &Query, budget: usize) -> Vec<Excerpt> {
    let pieces = lines_with_ranges(&whole.text).flat_map(|(line, text)| {
        sentences(text).into_iter().map(move |piece| line.start + piece.start..line.start + piece.end)
    });
    let pieces: Vec<_> = pieces.collect();
    if whole.tokens() <= budget || pieces.is_empty() {
        return vec![whole];
    }
    let texts: Vec<_> = pieces.iter().map(|piece| &whole.text[piece.clone()]).collect();
    let (mut chosen, mut excerpts) = (Vec::new(), Vec::new());
    for next in snippet::by_relevance(query, &texts) {
        let at = chosen.partition_point(|&earlier| earlier < next);
        chosen.insert(at, next);
        let runs = chosen.chunk_by(|a, b| a + 1 == *b);
        let mut wider: Vec<_> =
            runs.map(|run| part(&whole, pieces[run[0]].start..pieces[run[run.len() - 1]].end)).collect();
        match (tokens(&wider).saturating_sub(budget), &mut wider[..]) {
            (0, _) => excerpts = wider,
            (excess, [best]) if chosen.len() == 1 => {
                best.text.truncate(
                    start_within(&best.text, estimate_tokens(&best.text).saturating_sub(excess)).len(),
                );
                return wider;
            }
            _ => _ = chosen.remove(at),
        }
    }
    excerpts
}

fn part(whole: &Excerpt, range: Range<usize>) -> Excerpt {
    Excerpt {
        start_line: whole.start_line + count_newlines(&whole.text[..range.start]),
        division: Division { row: whole.division.row_at(&whole.text, range.start), ..whole.division.clone() },
        text: whole.text[range].to_owned(),
        ..whole.clone()
    }
}
