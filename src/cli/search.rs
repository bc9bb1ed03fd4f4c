//! `kb search`.

use anyhow::Result;
use console::style;
use serde::Serialize;

use super::output::{link_to, note_snapshots_of, one_line, print, print_json};
use super::{Outcome, batch, notices, snippet};
use crate::search::{self, Purpose};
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

#[derive(Serialize)]
struct Reply<'a> {
    query: &'a str,
    hits: Vec<Hit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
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
    if arguments.batch {
        let empty = |query: &str| serde_json::json!(Reply { query, hits: Vec::new(), warnings: Vec::new() });
        return batch::run(empty, |query| Ok(serde_json::to_string(&find(kb, query, &options)?)?));
    }
    let query = &arguments.query.join(" ");
    let reply = find(kb, query, &options)?;
    if arguments.json {
        print_json(&reply)?;
    } else if reply.hits.is_empty() {
        notices::note("Nothing matches.");
    } else {
        print_hits(kb, &reply.hits)?;
    }
    Ok(Outcome::found(!reply.hits.is_empty()))
}

fn find<'a>(kb: &Kb, query: &'a str, options: &SearchOptions) -> Result<Reply<'a>> {
    let found = search::search(kb.corpus(), query, options, Purpose::Browsing)?;
    let hits = found.hits(options.explain);
    Ok(Reply { query, hits, warnings: found.caveats })
}

pub fn print_hits(kb: &Kb, hits: &[Hit]) -> Result<()> {
    let width = snippet::width();
    let render = |hit: &Hit| {
        let mut lines =
            vec![format!("{}  {}", link_to(kb, &hit.location()), style(one_line(&hit.title)).bold())];
        lines[0].extend(hit.date.iter().map(|date| format!("  {}", style(date).dim())));
        lines.extend(hit.snippet.iter().map(|line| snippet::render(line, width)));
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
