//! What the index holds and leaves out.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use serde_json::json;

use super::Shared;
use super::reply::{Refusal, blocking};

/// More than anyone reads. `kb status PATH` explains any other.
const MOST_SKIPPED_LISTED: usize = 1000;

pub async fn indexed(State(site): Shared) -> Result<Response, Refusal> {
    blocking(move || {
        let view = site.kb.corpus().view()?;
        let paths: Vec<_> =
            view.current_files().filter(|file| file.skip.is_none()).map(|file| &file.path).collect();
        Ok(Json(json!({"files": paths})))
    })
    .await
}

pub async fn skipped(State(site): Shared) -> Result<Response, Refusal> {
    blocking(move || {
        let mut skipped = site.kb.indexer().skipped_files()?;
        // What the user expected to find must not be crowded out by a folder of pictures.
        skipped.sort_by_key(|(_, skip)| !skip.reason.is_surprising());
        let listed = skipped.iter().take(MOST_SKIPPED_LISTED);
        let listed: Vec<_> = listed
            .map(|(path, skip)| json!({"path": path, "reason": skip.reason, "detail": skip.detail}))
            .collect();
        Ok(Json(json!({"count": skipped.len(), "skipped": listed})))
    })
    .await
}

pub async fn status(State(site): Shared) -> Result<Response, Refusal> {
    blocking(move || Ok(Json(site.kb.status()?))).await
}
