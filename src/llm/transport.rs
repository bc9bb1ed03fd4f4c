//! One exchange with a server: the request, its retries, and the stream of events that answers it.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use eventsource_stream::Eventsource;
use futures::{StreamExt, TryStreamExt};
use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, Response, Url};
use serde_json::Value;

use super::failure::Failure;
use super::provider::Protocol;
use super::{Assembler, CancellationToken, Cancelled, Delta, Llm, Reply};
use crate::net;
use crate::remark::remark;

const RETRIES: u32 = 3;
/// A person would rather be told than wait longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Each token comes in an event of some 300 bytes, so this is twice the longest reply of any model.
const LONGEST_STREAM: usize = 80 << 20;
const LONGEST_ERROR: usize = 64 << 10;

pub fn authorized(llm: &Llm, request: RequestBuilder) -> RequestBuilder {
    match (llm.provider.protocol, &llm.key) {
        (Protocol::OpenAi, Some(key)) => request.bearer_auth(key.expose()),
        (Protocol::Anthropic, Some(key)) => request.header("x-api-key", key.expose()),
        (_, None) => request,
    }
}

pub fn exchange(
    llm: &Llm,
    endpoint: &Url,
    body: &Value,
    new_assembler: &dyn Fn() -> Box<dyn Assembler>,
    cancel: &CancellationToken,
    on_delta: &mut dyn FnMut(Delta),
) -> Result<Reply> {
    let mut retries = 0;
    loop {
        let mut has_spoken = false;
        let outcome = attempt(llm, endpoint, body, new_assembler(), cancel, &mut |delta| {
            has_spoken = true;
            on_delta(delta);
        });
        let (reason, is_overloaded, retry_after) = match outcome {
            Ok(reply) => return Ok(reply),
            Err(Failure::Final(error)) => return Err(error),
            Err(Failure::Busy { reason, is_overloaded, retry_after }) => (reason, is_overloaded, retry_after),
        };

        let name = llm.name();
        let wait = retry_after.unwrap_or_else(|| net::backoff(retries));
        if has_spoken {
            bail!(remark!(
                "{name} failed during its reply, which is incomplete ({reason}); try again",
                name,
                reason
            ));
        } else if retries == RETRIES {
            bail!(remark!(
                "{name} is unavailable after {tries} tries ({reason}); try again later",
                name,
                tries = RETRIES + 1,
                reason
            ));
        } else if wait > LONGEST_WAIT {
            bail!(remark!(
                "{name} is unavailable ({reason}); it asks to be tried again in {seconds} s",
                name,
                reason,
                seconds = wait.as_secs()
            ));
        }
        let reason = &match is_overloaded {
            true => remark!("the model is busy ({reason})", reason),
            false => remark!("the model's server failed ({reason})", reason),
        };
        on_delta(Delta::Retry { wait, reason });
        net::block_on(cancel.run_until_cancelled(async { tokio::time::sleep(wait).await }))
            .ok_or(Cancelled)?;
        retries += 1;
    }
}

/// The runtime is entered for each event and left before `on_delta` is called, so the callback may block on it too.
fn attempt(
    llm: &Llm,
    endpoint: &Url,
    body: &Value,
    mut assembler: Box<dyn Assembler>,
    cancel: &CancellationToken,
    on_delta: &mut dyn FnMut(Delta),
) -> Result<Reply, Failure> {
    let mut request = authorized(llm, llm.client.post(endpoint.clone())).json(body);
    if llm.provider.protocol == Protocol::Anthropic {
        request = request.header("anthropic-version", "2023-06-01");
    }
    let response = patiently(llm, cancel, async { request.send().await })?
        .map_err(|error| Failure::unreachable(llm, &error))?;

    let status = response.status();
    if !status.is_success() {
        let retry_after = net::retry_after(response.headers());
        let body = patiently(llm, cancel, start_of_body(response))?;
        return Err(Failure::reported(llm, Some(status.as_u16()), &body, retry_after));
    }
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    if content_type.is_some_and(|kind| kind.contains("html") || kind.starts_with("application/json")) {
        return Err(Failure::not_the_protocol(llm, &patiently(llm, cancel, start_of_body(response))?));
    }

    let mut received = 0;
    let bytes = response.bytes_stream().map_err(anyhow::Error::from).map(move |chunk| {
        let chunk = chunk?;
        // The parser panics on a byte order mark.
        let mark = if received == 0 && chunk.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        received += chunk.len();
        if received > LONGEST_STREAM { Err(anyhow!("too long")) } else { Ok(chunk.slice(mark..)) }
    });
    let mut events = std::pin::pin!(bytes.eventsource());
    // A connection that breaks after the model has said why it stopped has lost only the usage.
    while let Some(Ok(event)) = patiently(llm, cancel, events.next())? {
        match event.data.trim() {
            "" => continue,
            "[DONE]" => break,
            _ => {}
        }
        let data: Value =
            serde_json::from_str(&event.data).map_err(|_| Failure::not_the_protocol(llm, &event.data))?;
        // The Responses protocol has two more ways to say so.
        let failed = if data["type"] == "response.failed" { &data["response"] } else { &data };
        if !failed["error"].is_null() || failed["type"] == "error" {
            return Err(Failure::reported(llm, None, &failed.to_string(), None));
        }
        if assembler.event(&data, on_delta) {
            break;
        }
    }
    assembler.finish(on_delta).ok_or_else(|| Failure::broken_off(llm))
}

/// Waits for `future` until the time-out, or until the caller gives up.
fn patiently<T>(
    llm: &Llm,
    cancel: &CancellationToken,
    future: impl Future<Output = T>,
) -> Result<T, Failure> {
    net::block_on(async {
        tokio::select! {
            biased;
            () = cancel.cancelled() => Err(Failure::Final(Cancelled.into())),
            outcome = tokio::time::timeout(llm.timeout(), future) => outcome.map_err(|_| Failure::stalled(llm)),
        }
    })
}

async fn start_of_body(mut response: Response) -> String {
    let mut body = Vec::new();
    while body.len() < LONGEST_ERROR
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}
