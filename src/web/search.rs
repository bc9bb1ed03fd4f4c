//! Search, with a marked snippet for each hit.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Shared;
use super::reply::{Parameters, Refusal, blocking};
use crate::search::{Filter, MOST_HITS, Query};
use crate::text::single_spaced;
use crate::{Hit, Mode, SearchOptions};

/// In bytes, which for English and Chinese alike makes about three lines of the list.
const SNIPPET: usize = 200;
const LEAD_IN: usize = 40;

#[derive(Deserialize)]
pub struct Search {
    q: String,
    n: Option<usize>,
    #[serde(default)]
    mode: Mode,
    glob: Option<String>,
    folder: Option<String>,
}

#[derive(Serialize)]
struct MarkedHit {
    #[serde(flatten)]
    hit: Hit,
    /// Plain text and matches by turns, starting with plain text.
    snippet: Vec<String>,
}

pub async fn search(State(site): Shared, parameters: Parameters<Search>) -> Result<Response, Refusal> {
    let Search { q, n, mode, glob, folder } = parameters?.0;
    let defaults = SearchOptions::default();
    let options = SearchOptions {
        limit: n.unwrap_or(defaults.limit),
        mode,
        globs: glob.into_iter().collect(),
        folder,
        ..defaults
    };
    let query = Query::parse(&q).map_err(Refusal::bad_request)?;
    Filter::new(site.kb.workspace(), &options.globs).map_err(Refusal::bad_request)?;
    if !(1..=MOST_HITS).contains(&options.limit) {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, format!("n must be from 1 to {MOST_HITS}")));
    }
    let turn = if mode == Mode::Keyword { None } else { site.rankings.clone().acquire_owned().await.ok() };
    blocking(move || {
        let hits = site.kb.search(&q, &options)?;
        drop(turn);
        let hits: Vec<_> =
            hits.into_iter().map(|hit| MarkedHit { snippet: snippet(&query, &hit), hit }).collect();
        Ok(Json(json!({"query": q, "hits": hits})))
    })
    .await
}

/// The stretch of the hit that holds the most different matches.
fn snippet(query: &Query, hit: &Hit) -> Vec<String> {
    let lines: Vec<_> = hit.body_lines.iter().map(|(_, line)| line.trim_matches('|')).collect();
    let text = single_spaced(&lines.join(" "));
    let matches = query.matches(&text);
    let variety = |start: usize| {
        let near = matches.iter().filter(|span| span.start >= start && span.end <= start + SNIPPET - LEAD_IN);
        near.map(|span| text[span.clone()].to_lowercase()).collect::<std::collections::HashSet<_>>().len()
    };
    let anchor = matches.iter().rev().map(|span| span.start).max_by_key(|&start| variety(start)).unwrap_or(0);
    let earliest = text.floor_char_boundary(anchor.saturating_sub(LEAD_IN));
    let start = text[earliest..anchor]
        .find(' ')
        .filter(|_| earliest > 0)
        .map_or(earliest, |space| earliest + space + 1);
    let end = text.floor_char_boundary(start + SNIPPET);

    let shown = matches.iter().filter(|span| span.start >= start && span.end <= end);
    let bounds: Vec<_> =
        [start].into_iter().chain(shown.flat_map(|span| [span.start, span.end])).chain([end]).collect();
    let mut parts: Vec<_> = bounds.windows(2).map(|pair| text[pair[0]..pair[1]].to_owned()).collect();
    if start > 0 {
        parts[0].insert(0, '…');
    }
    if let Some(last) = parts.last_mut().filter(|_| end < text.len()) {
        last.push('…');
    }
    parts
}
