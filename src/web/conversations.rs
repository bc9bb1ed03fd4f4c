//! The workspace's saved conversations, which are those of `kb chat` too.

use anyhow::Result;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::reply::{Refusal, blocking};
use super::{Shared, answer};
use crate::agent::journal::{self, Exchange};
use crate::agent::shorten;
use crate::remark::remark;
use crate::workspace::Workspace;

/// Each is read to be listed.
const MOST_LISTED: usize = 500;
const LONGEST_TITLE: usize = 120;

pub async fn list(State(site): Shared) -> Result<Response, Refusal> {
    blocking(move || {
        let workspace = site.kb.workspace();
        let ids = journal::conversations(workspace).ids();
        let listed: Vec<_> = ids.iter().filter_map(|id| summary(workspace, id)).take(MOST_LISTED).collect();
        Ok(Json(json!({"conversations": listed, "can_save": workspace.exists()})))
    })
    .await
}

/// One that is damaged is listed with the cause, so that it can be deleted. One without an answer is not.
fn summary(workspace: &Workspace, id: &str) -> Option<Value> {
    let modified = journal::conversations(workspace).file_of(id).metadata().ok()??.modified().ok()?;
    let modified = DateTime::<Utc>::from(modified.into_std()).to_rfc3339();
    Some(match journal::exchanges(workspace, id) {
        Ok(exchanges) => {
            let title = shorten(&exchanges.first()?.request, LONGEST_TITLE);
            json!({"id": id, "title": title, "turns": exchanges.len(), "modified": modified})
        }
        Err(error) => {
            json!({"id": id, "title": id, "turns": 0, "modified": modified, "error": format!("{error:#}")})
        }
    })
}

pub async fn read(State(site): Shared, Path(id): Path<String>) -> Result<Response, Refusal> {
    blocking(move || {
        ensure_saved(site.kb.workspace(), &id)?;
        let turns: Vec<_> = journal::exchanges(site.kb.workspace(), &id)?.into_iter().map(turn).collect();
        Ok(Json(json!({"id": id, "turns": turns})))
    })
    .await
}

pub async fn delete(State(site): Shared, Path(id): Path<String>) -> Result<Response, Refusal> {
    blocking(move || {
        ensure_saved(site.kb.workspace(), &id)?;
        journal::conversations(site.kb.workspace())
            .delete(&id)
            .map_err(|error| Refusal::new(StatusCode::CONFLICT, format!("{error:#}")))?;
        journal::forget_deleted(site.kb.workspace())?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

pub fn is_saved(workspace: &Workspace, id: &str) -> bool {
    journal::conversations(workspace).ids().iter().any(|saved| saved == id)
}

fn ensure_saved(workspace: &Workspace, id: &str) -> Result<(), Refusal> {
    let absent = || Refusal::new(StatusCode::NOT_FOUND, remark!("no saved conversation is called {id}", id));
    is_saved(workspace, id).then_some(()).ok_or_else(absent)
}

/// In the shape of an answer. The file may have come with a clone, so its HTML is always made anew.
fn turn(exchange: Exchange) -> Value {
    let (mode, segments) = (exchange.mode(), exchange.segments());
    let Exchange { request, reply, citations, details } = exchange;
    let mut turn = Value::Object(details);
    if turn["status"].is_null() {
        turn["status"] = if reply.is_empty() { "not_found" } else { "answered" }.into();
    }
    (turn["question"], turn["answer"], turn["citations"]) = (request.into(), reply.into(), json!(citations));
    (turn["html"], turn["markdown"]) =
        (answer::as_html(mode, &segments).into(), answer::as_markdown(mode, &segments).into());
    turn
}
