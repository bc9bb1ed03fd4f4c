//! Search, with a marked snippet for each hit.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Shared;
use super::reply::{Parameters, Refusal, blocking};
use crate::search::{self, Filter, MOST_HITS, Purpose};
use crate::{Conditions, Hit, Mode, SearchOptions};

/// About three lines of the list.
const SNIPPET_COLUMNS: usize = 200;

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
    n: Option<usize>,
    #[serde(default)]
    mode: Mode,
    glob: Option<String>,
    folder: Option<String>,
    tag: Option<String>,
    since: Option<String>,
    until: Option<String>,
    r#where: Option<String>,
}

#[derive(Serialize)]
struct MarkedHit {
    #[serde(flatten)]
    hit: Hit,
    /// Plain text and matches by turns, starting with plain text.
    snippet: Vec<String>,
}

pub async fn search(State(site): Shared, parameters: Parameters<Search>) -> Result<Response, Refusal> {
    let Search { q, n, mode, glob, folder, tag, since, until, r#where } = parameters?.0;
    let defaults = SearchOptions::default();
    let options = SearchOptions {
        limit: n.unwrap_or(defaults.limit),
        mode,
        globs: glob.into_iter().collect(),
        folder,
        conditions: Conditions::from_parameters(tag, since, until, r#where),
        ..defaults
    };
    options.query(&q).map_err(Refusal::bad_request)?;
    Filter::of(site.kb.workspace(), &options).map_err(Refusal::bad_request)?;
    if !(1..=MOST_HITS).contains(&options.limit) {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, format!("n must be from 1 to {MOST_HITS}")));
    }
    let turn = if mode == Mode::Keyword { None } else { site.rankings.clone().acquire_owned().await.ok() };
    blocking(move || {
        let found = search::search(site.kb.corpus(), &q, &options, Purpose::Browsing)?;
        drop(turn);
        let hits = found.ranked.iter().map(|ranked| found.hit(ranked, false));
        let hits: Vec<_> = hits.map(|hit| MarkedHit { snippet: snippet(&hit), hit }).collect();
        Ok(Json(json!({"query": q, "hits": hits, "warnings": found.caveats})))
    })
    .await
}

/// The lines that matched, or else the first few, run together.
fn snippet(hit: &Hit) -> Vec<String> {
    let has_matches = hit.snippet.iter().any(|line| !line.matches.is_empty());
    let lines: Vec<_> = hit.snippet.iter().filter(|line| !has_matches || !line.matches.is_empty()).collect();
    let mut parts = Vec::<String>::new();
    for (at, line) in lines.iter().enumerate() {
        let mut own = line.parts(SNIPPET_COLUMNS / lines.len());
        if let Some(last) = parts.pop() {
            let is_cut = last.ends_with('…') || own[0].starts_with('…');
            let gap = if is_cut || lines[at - 1].number + 1 == line.number { " " } else { " … " };
            own[0].insert_str(0, &(last + gap));
        }
        parts.extend(own);
    }
    parts
}
