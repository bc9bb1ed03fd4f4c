//! How blocking work and its errors become HTTP replies.

use std::convert::Infallible;

use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::llm::CancellationToken;
use crate::remark::Remark;

/// A request's query. A bad one is refused in JSON, as everything else is.
pub type Parameters<T> = Result<Query<T>, QueryRejection>;

pub struct Refusal {
    status: StatusCode,
    message: Remark,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<Remark>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn bad_request(error: anyhow::Error) -> Self {
        Self::new(StatusCode::BAD_REQUEST, &error)
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, &error)
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl From<JsonRejection> for Refusal {
    fn from(rejection: JsonRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self.message, "messages": messages([&self.message])})))
            .into_response()
    }
}

/// Every call into kb blocks, and so runs off the threads that serve connections.
pub async fn blocking<T: IntoResponse>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<Response, Refusal> {
    let reply = tokio::task::spawn_blocking(|| work().into_response()).await;
    Ok(reply.map_err(anyhow::Error::from)?)
}

/// Server-sent events from blocking work: those that it sends, and last its outcome. The token is cancelled when
/// the client hangs up.
pub fn streaming(
    work: impl FnOnce(&(dyn Fn(Value) + Sync), &CancellationToken) -> anyhow::Result<Value> + Send + 'static,
) -> Response {
    let (sender, events) = futures::channel::mpsc::unbounded();
    let cancel = CancellationToken::new();
    let stop_on_hang_up = cancel.clone().drop_guard();
    tokio::task::spawn_blocking(move || {
        // A client that has gone needs no more events.
        let send = |event| drop(sender.unbounded_send(event));
        send(work(&send, &cancel).unwrap_or_else(|error| {
            let error = Remark::from(&error);
            json!({"type": "error", "error": error, "messages": messages([&error])})
        }));
    });
    let events = events.map(move |event: Value| {
        let _ = &stop_on_hang_up;
        Ok::<_, Infallible>(Event::default().data(event.to_string()))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

/// An event with the fields of a value.
pub fn typed(kind: &str, fields: &impl Serialize) -> Value {
    let mut event = json!(fields);
    event["type"] = kind.into();
    event
}

/// For a reply's field `messages`: the kind and values of each remark in it, by its English text. One that has no
/// values is its own kind, and is left out.
pub fn messages<'a>(remarks: impl IntoIterator<Item = &'a Remark>) -> Value {
    let entry = |remark: &Remark| Some((remark.to_string(), json!(remark.template()?)));
    Value::Object(remarks.into_iter().filter_map(entry).collect())
}
