//! What the index holds and leaves out, and starting one.

use anyhow::Result;
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use serde_json::{Value, json};

use super::Shared;
use super::reply::{Refusal, blocking, messages};
use super::scope::Within;
use crate::IndexOptions;
use crate::index::Indexer;
use crate::source::Skip;

/// More than anyone reads. `kb status PATH` explains any other.
const MOST_SKIPPED_LISTED: usize = 1000;

pub async fn indexed(Within(kb): Within) -> Result<Response, Refusal> {
    blocking(move || {
        let view = kb.corpus().view()?;
        let paths: Vec<_> =
            view.current_files().filter(|file| file.skip.is_none()).map(|file| &file.path).collect();
        Ok(Json(json!({"files": paths})))
    })
    .await
}

pub async fn skipped(State(site): Shared) -> Result<Response, Refusal> {
    blocking(move || Ok(Json(skipped_by(site.kb.indexer())?))).await
}

pub async fn status(State(site): Shared) -> Result<Response, Refusal> {
    blocking(move || Ok(Json(site.kb.status()?))).await
}

/// The status and the skipped files of each index on this machine that is searched.
pub async fn indexes(Within(kb): Within) -> Result<Response, Refusal> {
    let describe = |(collection, indexer): (Option<String>, std::sync::Arc<Indexer>)| {
        Ok(json!({"collection": collection, "status": indexer.status()?, "skipped": skipped_by(&indexer)?}))
    };
    blocking(move || {
        let indexes: Result<Vec<_>> = kb.indexers().into_iter().map(describe).collect();
        Ok(Json(json!({"indexes": indexes?})))
    })
    .await
}

/// As `kb index .` does. It replies once keywords are searchable, and the watcher goes on to embed.
pub async fn index_folder(State(site): Shared) -> Result<Response, Refusal> {
    blocking(move || {
        let paths = vec![site.kb.workspace().root.clone()];
        Ok(Json(site.kb.index(&IndexOptions { paths, no_embed: true, ..IndexOptions::default() })?))
    })
    .await
}

fn skipped_by(indexer: &Indexer) -> Result<Value> {
    let mut skipped = indexer.skipped_files()?;
    // What the user expected to find must not be crowded out by a folder of pictures.
    skipped.sort_by_key(|(_, skip)| !skip.reason.is_surprising());
    let listed: Vec<_> = skipped.iter().take(MOST_SKIPPED_LISTED).collect();
    let details: Vec<_> = listed.iter().map(|(_, skip)| skip.remark()).collect();
    let entry = |(path, Skip { reason, detail, .. }): &(String, Skip)| json!({"path": path, "reason": reason, "detail": detail, "is_unexpected": reason.is_surprising()});
    let listed: Vec<_> = listed.into_iter().map(entry).collect();
    Ok(json!({"count": skipped.len(), "skipped": listed, "messages": messages(&details)}))
}
