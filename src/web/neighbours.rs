//! What lies around a place: the notes that are related to a file, and the definitions and uses of a name.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::Shared;
use super::reply::{Parameters, Refusal, blocking, messages};
use super::scope::Within;
use super::search::with_snippet;
use crate::search::{self, Filter};
use crate::symbol::{self, Name};

#[derive(Deserialize)]
pub struct File {
    path: String,
}

#[derive(Deserialize)]
pub struct Named {
    name: String,
    /// The file that the name was seen in, whose collection is looked through if it is not among those searched.
    path: Option<String>,
}

pub async fn related(
    State(site): Shared,
    Within(kb): Within,
    parameters: Parameters<File>,
) -> Result<Response, Refusal> {
    let File { path } = parameters?.0;
    blocking(move || {
        let related = search::related(site.around(&path, kb)?.corpus(), &path);
        let related = related.map_err(|error| Refusal::new(StatusCode::NOT_FOUND, &error))?;
        let mut reply = json!(related);
        reply["messages"] = messages(&related.warnings);
        Ok(Json(reply))
    })
    .await
}

pub async fn symbol(
    State(site): Shared,
    Within(kb): Within,
    parameters: Parameters<Named>,
) -> Result<Response, Refusal> {
    let Named { name, path } = parameters?.0;
    Name::parse(&name).map_err(Refusal::bad_request)?;
    blocking(move || {
        let kb = if let Some(path) = path { site.around(&path, kb)? } else { kb };
        let found = symbol::find(kb.corpus(), &name, &Filter::new(kb.workspace(), &[])?)?;
        let mut reply = json!(found);
        reply["definitions"] = found.definitions.iter().map(|one| with_snippet(one, &one.hit)).collect();
        reply["uses"] = found.uses.iter().map(|one| with_snippet(one, &one.hit)).collect();
        reply["warnings"] = json!(found.caveats);
        reply["messages"] = messages(&found.caveats);
        Ok(Json(reply))
    })
    .await
}
