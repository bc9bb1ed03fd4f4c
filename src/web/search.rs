//! Search, with a marked snippet for each hit.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Shared;
use super::reply::{Parameters, Refusal, blocking, messages};
use super::scope::Within;
use crate::search::{self, Filter, MOST_HITS, Purpose};
use crate::{Conditions, Hit, Kb, Mode, SearchOptions};

/// About three lines of the list.
const SNIPPET_COLUMNS: usize = 200;

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
    n: Option<usize>,
    #[serde(default)]
    mode: Mode,
}

/// The parameters that narrow a search or a question.
#[derive(Clone, Default, PartialEq, Deserialize)]
pub struct Filters {
    glob: Option<String>,
    folder: Option<String>,
    tag: Option<String>,
    since: Option<String>,
    until: Option<String>,
    r#where: Option<String>,
}

impl Filters {
    pub fn checked(self, kb: &Kb) -> Result<Self, Refusal> {
        Filter::of(kb.workspace(), &self.options()).map_err(Refusal::bad_request)?;
        Ok(self)
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn options(&self) -> SearchOptions {
        let Self { glob, folder, tag, since, until, r#where } = self.clone();
        let conditions = Conditions::from_parameters(tag, since, until, r#where);
        SearchOptions { globs: glob.into_iter().collect(), folder, conditions, ..SearchOptions::default() }
    }
}

pub async fn search(
    State(site): Shared,
    Within(kb): Within,
    filters: Parameters<Filters>,
    parameters: Parameters<Search>,
) -> Result<Response, Refusal> {
    let (Search { q, n, mode }, narrowed) = (parameters?.0, filters?.0.checked(&kb)?.options());
    let options = SearchOptions { limit: n.unwrap_or(narrowed.limit), mode, ..narrowed };
    options.query(&q).map_err(Refusal::bad_request)?;
    if !(1..=MOST_HITS).contains(&options.limit) {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, format!("n must be from 1 to {MOST_HITS}")));
    }
    let turn = if mode == Mode::Keyword { None } else { site.rankings.clone().acquire_owned().await.ok() };
    blocking(move || {
        let found = search::search(kb.corpus(), &q, &options, Purpose::Browsing)?;
        drop(turn);
        let hits: Vec<_> = found.hits(false).iter().map(|hit| with_snippet(hit, hit)).collect();
        Ok(Json(json!({"query": q, "hits": hits, "warnings": found.caveats, "messages": messages(&found.caveats)})))
    })
    .await
}

/// The fields of a hit or of what holds one, and its `snippet`: plain text and matches by turns.
pub fn with_snippet(fields: &impl Serialize, hit: &Hit) -> Value {
    let mut fields = json!(fields);
    fields["snippet"] = snippet(hit).into();
    fields
}

/// The lines that matched, or else the first few, run together.
fn snippet(hit: &Hit) -> Vec<String> {
    let has_matches = hit.snippet.iter().any(|line| !line.matches.is_empty());
    let lines: Vec<_> = hit.snippet.iter().filter(|line| !has_matches || !line.matches.is_empty()).collect();
    let mut parts = Vec::<String>::new();
    for (at, line) in lines.iter().enumerate() {
        let mut own = line.parts(SNIPPET_COLUMNS / lines.len().min(4));
        if let Some(last) = parts.pop() {
            let is_cut = last.ends_with('…') || own[0].starts_with('…');
            let gap = if is_cut || lines[at - 1].number + 1 == line.number { " " } else { " … " };
            own[0].insert_str(0, &(last + gap));
        }
        parts.extend(own);
    }
    parts
}
