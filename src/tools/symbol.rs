//! The `symbol` and `outline` tools.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::caller::Caller;
use super::clip::start_within;
use super::output::{HINT_TOKENS, warnings};
use super::{Excerpt, GLOB, Output, narrowed_by, parse, spec};
use crate::Hit;
use crate::llm::ToolSpec;
use crate::outline::{self, OutlineEntry};
use crate::search::Filter;
use crate::symbol::{self, Defined, UseKind};
use crate::text::estimate_tokens;

const MOST_USES: usize = 100;
const USE_TOKENS: usize = 100;
/// Of a longer doc comment, only the start is given.
const DOC_TOKENS: usize = 150;
const MOST_ENTRIES: usize = 300;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SymbolArguments {
    /// In its own case: load_config, or Pool.drain
    name: String,
    #[schemars(description = GLOB)]
    glob: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OutlineArguments {
    /// A file or a folder; . for all
    path: String,
}

pub fn symbol_spec() -> ToolSpec {
    spec::<SymbolArguments>(
        "symbol",
        "Find a name's definitions in code, then its uses, each with its function. By name, not by type.",
    )
}

pub fn outline_spec() -> ToolSpec {
    spec::<OutlineArguments>(
        "outline",
        "List a file's definitions or headings, or map a folder's files, the most referred to first.",
    )
}

pub fn symbol(arguments: &Value, caller: &Caller) -> Result<Output> {
    let SymbolArguments { name, glob } = parse(arguments)?;
    let filter = Filter::of(&caller.corpus.workspace, &narrowed_by(caller.corpus, glob.as_deref())?)?;
    let mut symbol = symbol::find(caller.corpus, &name, &filter)?;
    symbol.similar.retain(|_, files| files.iter().any(|file| caller.may_read(file)));
    let hits = symbol.definitions.iter().map(|one| &one.hit).chain(symbol.uses.iter().map(|one| &one.hit));
    let mut output = Output::for_hits(hits, &symbol.caveats);
    if symbol.definitions.is_empty() {
        output.text += &format!("{}\n", symbol.advice());
    }

    let mut room = caller.budget.saturating_sub(HINT_TOKENS + output.tokens());
    let uses = symbol.uses.iter().map(|one| {
        let title = if one.kind == UseKind::Comment { "comment in" } else { "in" };
        let text = start_within(&one.hit.text, USE_TOKENS);
        excerpt(&one.hit, one.hit.start_line, format!("{title} {}", one.hit.title), text)
    });
    let (mut all, mut shown) = (symbol.definitions.iter().flat_map(of_definition).chain(uses), 0);
    while let Some(excerpt) = all.next() {
        if excerpt.tokens() > room || shown == MOST_USES {
            output.text += &format!("({} more are not shown; narrow the glob)", 1 + all.count());
            output.is_cut = excerpt.tokens() > room;
            break;
        } else if caller.may_read(&excerpt.path) {
            (room, shown) = (room - excerpt.tokens(), shown + 1);
            output.excerpts.push(excerpt);
        }
    }
    Ok(output)
}

/// Its head in one excerpt, or in two where the doc comment above it is cut short.
fn of_definition(Defined { hit, kind, name_line, body_end_line }: &Defined) -> Vec<Excerpt> {
    let title = format!("{} {}, which ends on line {body_end_line}", kind.name(), hit.title);
    let above = hit.text.split_inclusive('\n').take(name_line - hit.start_line).map(str::len).sum();
    let (docs, signature) = hit.text.split_at(above);
    let (kept, signature) = (start_within(docs, DOC_TOKENS), start_within(signature, 2 * DOC_TOKENS));
    if kept.len() == docs.len() {
        return vec![excerpt(hit, hit.start_line, title, &format!("{docs}{signature}"))];
    }
    let kept = kept.rsplit_once('\n').map_or(kept, |(whole_lines, _)| whole_lines);
    vec![
        excerpt(hit, hit.start_line, format!("about {}", hit.title), kept),
        excerpt(hit, *name_line, title, signature),
    ]
}

fn excerpt(hit: &Hit, start_line: usize, title: String, text: &str) -> Excerpt {
    let location = hit.location();
    Excerpt {
        path: location.path,
        start_line,
        division: location.division,
        title,
        text: text.trim_end().to_owned(),
        computation: None,
    }
}

pub fn outline(arguments: &Value, caller: &Caller) -> Result<Output> {
    let OutlineArguments { path } = parse(arguments)?;
    let outline::Outline { mut entries, caveats } = outline::of(caller.corpus, &path)?;
    let mut output = Output::text(warnings(&caveats));
    let Some(first) = entries.first() else {
        return Ok(Output::text(format!("{}{path} has no definitions or headings", output.text)));
    };
    ensure!(first.referrers.is_some() || caller.may_read(&first.location().path), "a guard withholds {path}");

    let mut room = caller.budget.saturating_sub(HINT_TOKENS + output.tokens());
    let fits = |entries: &[OutlineEntry]| {
        entries.len() <= MOST_ENTRIES
            && entries.iter().map(|entry| estimate_tokens(&line(entry))).sum::<usize>() <= room
    };
    // The whole file without its details says more than its first part with them.
    let mut hint = String::new();
    while let Some(deepest @ 1..) = entries.iter().map(|entry| entry.depth).max()
        && !fits(&entries)
    {
        entries.retain(|entry| entry.depth < deepest);
        hint = "(inner entries are not shown)".to_owned();
    }
    for (shown, entry) in entries.iter().enumerate() {
        let line = line(entry);
        let Some(left) = room.checked_sub(estimate_tokens(&line)).filter(|_| shown < MOST_ENTRIES) else {
            hint = format!("({} more are not shown)", entries.len() - shown);
            break;
        };
        if caller.may_read(&entry.location().path) {
            (room, output.text) = (left, output.text + &line);
        }
    }
    Ok(Output { text: output.text + &hint, ..Output::default() })
}

fn line(entry: &OutlineEntry) -> String {
    let OutlineEntry { kind, title, depth, referrers, .. } = entry;
    let line = match referrers {
        Some(count) => format!("{} ({count} refer to it) {title}", entry.location()),
        None => format!("{}{} {kind} {title}", "  ".repeat(*depth), entry.location().lines()),
    };
    line.replace(char::is_control, "?") + "\n"
}
