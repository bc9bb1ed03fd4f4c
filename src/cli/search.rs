//! `kb search`.

use std::collections::HashSet;

use anyhow::Result;
use console::style;
use serde::Serialize;

use super::output::{heading_of, note_snapshots_of, one_line, print, print_json};
use super::{Outcome, batch, notices, snippet};
use crate::remark::Remark;
use crate::search::snippet::Line;
use crate::search::{self, MOST_HITS, Purpose};
use crate::{Conditions, Hit, Kb, Mode, SearchOptions};

#[derive(clap::Args)]
pub struct Arguments {
    /// Words, a question, an identifier or a "phrase in quotes". With a filter and no query, kb lists the files that pass
    #[arg(
        required_unless_present_any = ["batch", "globs", "tags", "since", "until", "properties"],
        conflicts_with = "batch"
    )]
    query: Vec<String>,
    /// How many hits to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = SearchOptions::default().limit)]
    limit: usize,
    /// How to match the query
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    /// Save time by skipping the reranker, the model that reorders the best hits
    #[arg(long, conflicts_with = "reranker")]
    no_rerank: bool,
    /// Use another reranker: OWNER/NAME on Hugging Face, a folder, or none
    #[arg(long, value_name = "NAME")]
    reranker: Option<String>,
    /// Search only the files that match, such as `docs` or `*.rs`. A leading ! leaves them out instead
    #[arg(short, long = "glob", value_name = "GLOB")]
    globs: Vec<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// Show every line of each hit, and not only the few that matched
    #[arg(long)]
    full: bool,
    /// Print only the paths of the files that match, best first. -n then counts files
    #[arg(short = 'l', long, conflicts_with = "full")]
    files_with_matches: bool,
    /// Show the signals behind each score
    #[arg(long)]
    explain: bool,
    /// Print the hits as JSON
    #[arg(long)]
    json: bool,
    /// Read a query from each line of standard input, and write a JSON object for each
    #[arg(long)]
    batch: bool,
}

/// How much of what was found is shown.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Paths,
    Snippets,
    WholeHits,
}

#[derive(Serialize)]
struct Reply<'a> {
    query: &'a str,
    hits: Vec<Hit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Remark>,
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let reranker = if arguments.no_rerank { Some("none".to_owned()) } else { arguments.reranker };
    let options = SearchOptions {
        limit: arguments.limit,
        mode: arguments.mode,
        reranker,
        globs: arguments.globs,
        conditions: arguments.conditions,
        explain: arguments.explain,
        ..SearchOptions::default()
    };
    let detail = match (arguments.files_with_matches, arguments.full) {
        (true, _) => Detail::Paths,
        (_, true) => Detail::WholeHits,
        _ => Detail::Snippets,
    };
    if arguments.batch {
        let empty = |query: &str| serde_json::json!(Reply { query, hits: Vec::new(), warnings: Vec::new() });
        return batch::run(empty, |query| Ok(serde_json::to_string(&find(kb, query, &options, detail)?)?));
    }
    let query = &arguments.query.join(" ");
    let reply = find(kb, query, &options, detail)?;
    if arguments.json {
        print_json(&reply)?;
    } else if reply.hits.is_empty() {
        notices::note("Nothing matches.");
    } else if detail == Detail::Paths {
        reply.hits.iter().try_for_each(|hit| print(one_line(&hit.location().path)))?;
        note_snapshots_of(&reply.hits);
    } else if detail == Detail::WholeHits {
        print_with(kb, &reply.hits, snippet::render_whole)?;
    } else {
        print_hits(kb, &reply.hits)?;
    }
    Ok(Outcome::found(!reply.hits.is_empty()))
}

fn find<'a>(kb: &Kb, query: &'a str, options: &SearchOptions, detail: Detail) -> Result<Reply<'a>> {
    let search = |options: &SearchOptions| search::search(kb.corpus(), query, options, Purpose::Browsing);
    // One file may have all of the best hits. A listing has one for each file already.
    let needs_more =
        detail == Detail::Paths && !query.trim().is_empty() && (1..MOST_HITS).contains(&options.limit);
    let mut found = search(&SearchOptions {
        limit: if needs_more { MOST_HITS } else { options.limit },
        ..options.clone()
    })?;
    if detail == Detail::Paths {
        let mut paths = HashSet::new();
        found.ranked.retain(|hit| paths.len() < options.limit && paths.insert(hit.path.clone()));
    }
    let mut hits = found.hits(options.explain);
    for hit in hits.iter_mut().filter(|_| detail == Detail::WholeHits) {
        let marked = |(text, number): (&str, usize)| Line {
            number,
            matches: found.query.matches(text),
            text: text.to_owned(),
        };
        hit.snippet = hit.text.lines().zip(hit.start_line..).map(marked).collect();
    }
    Ok(Reply { query, hits, warnings: found.caveats })
}

pub fn print_hits(kb: &Kb, hits: &[Hit]) -> Result<()> {
    let width = snippet::width();
    print_with(kb, hits, |line| snippet::render(line, width))
}

fn print_with(kb: &Kb, hits: &[Hit], render_line: impl Fn(&Line) -> String) -> Result<()> {
    let render = |hit: &Hit| {
        let mut lines = vec![heading_of(kb, hit)];
        lines[0].extend(hit.date.iter().map(|date| format!("  {}", style(date).dim())));
        lines.extend(hit.snippet.iter().map(&render_line));
        if let Some(signals) = &hit.explain {
            let signals: Vec<_> = signals.iter().map(|(name, value)| format!("{name} {value}")).collect();
            lines.push(style(format!("      score {}: {}", hit.score, signals.join(", "))).dim().to_string());
        }
        lines.join("\n")
    };
    print(hits.iter().map(render).collect::<Vec<_>>().join("\n\n"))?;
    note_snapshots_of(hits);
    Ok(())
}
