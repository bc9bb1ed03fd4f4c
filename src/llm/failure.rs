//! What went wrong with a call, in words that say what to do, and whether to try again.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::anyhow;
use regex::Regex;
use serde_json::Value;

use super::{Llm, usage};
use crate::remark::{Remark, remark};
use crate::text::{printable, single_spaced};

/// How much of a server's own message is repeated. A proxy may send a whole web page.
const LONGEST_MESSAGE: usize = 300;
const OVERLOADS: [&str; 5] =
    ["overloaded_error", "rate_limit_error", "server_is_overloaded", "slow_down", "rate_limit_exceeded"];

/// The caller's token was cancelled.
#[derive(Debug)]
pub struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stopped")
    }
}

impl std::error::Error for Cancelled {}

/// The server refused a request as too long. A shorter one may pass.
#[derive(Debug)]
pub struct ContextOverflow {
    /// The window, if the server named it. `Llm::context_window` then knows it too.
    pub window: Option<usize>,
    message: String,
}

impl fmt::Display for ContextOverflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the request does not fit the model's window ({}); set --context-window", self.message)
    }
}

impl std::error::Error for ContextOverflow {}

/// The server will not take the request as it is, and says why. One with other parameters may pass.
#[derive(Debug)]
pub(super) struct Refusal {
    pub status: u16,
    pub message: String,
    pub advice: Remark,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.advice)
    }
}

impl std::error::Error for Refusal {}

/// Whether a server's message says that the model cannot call tools at all.
pub(super) fn lacks_tools(message: &str) -> bool {
    static NO_TOOLS: LazyLock<Regex> = LazyLock::new(|| {
        let tools = "(tools|tool use|(tool|function) call(s|ing))";
        let unable = format!("(not|that) support {tools}|{tools} (is|are) not (supported|enabled)");
        Regex::new(&format!("(?i){unable}|(tools param|tool choice) requires --")).unwrap()
    });
    NO_TOOLS.is_match(message)
}

pub(super) enum Failure {
    /// The same request may pass later.
    Busy {
        reason: String,
        /// Whether the server has too much to do, and is not at fault.
        is_overloaded: bool,
        retry_after: Option<Duration>,
    },
    Final(anyhow::Error),
}

impl Failure {
    /// Reads an error's status and body. An error inside a stream has no status of its own.
    pub fn reported(llm: &Llm, status: Option<u16>, body: &str, retry_after: Option<Duration>) -> Self {
        static TOO_LONG: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)context[ _](length|size|window)|prompt is too long|request_too_large").unwrap()
        });
        static WINDOW: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:maximum context length is|tokens >) ([0-9]{3,9})").unwrap());

        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let message = message_in(llm, body);
        let (name, address) = (llm.name(), address(llm));
        // Anthropic names the kind of an error as its type, and OpenAI's Responses as its code.
        let kinds = [&json["error"]["type"], &json["error"]["code"], &json["code"]].map(Value::as_str);
        let is_one_of = |names: &[&str]| kinds.iter().flatten().any(|kind| names.contains(kind));
        let is_overloaded = is_one_of(&OVERLOADS);

        let refusal = |status, advice| Refusal { status, message: message.clone(), advice }.into();

        Self::Final(match status {
            Some(401 | 403) => {
                let variable = llm.provider.key_variable();
                match llm.key {
                    Some(_) => anyhow!(remark!(
                        "{address} refused the key ({message}); check {variable}",
                        address,
                        message,
                        variable
                    )),
                    None => anyhow!(remark!(
                        "{address} wants a key ({message}); set {variable}",
                        address,
                        message,
                        variable
                    )),
                }
            }
            _ if status == Some(402) || body.contains("insufficient_quota") => {
                anyhow!(remark!("the account for {name} is out of credit ({message})", name, message))
            }
            // llama.cpp calls this its own error, and OpenRouter a missing page.
            Some(status) if lacks_tools(&message) => refusal(
                status,
                remark!("{name} has no tool calls ({message}); try --tool-calls text", name, message),
            ),
            Some(404) if llm.provider.name == "ollama" && json.is_object() => {
                anyhow!(remark!(
                    "ollama has no such model ({message}); run `ollama pull {model}`",
                    message,
                    model = llm.model
                ))
            }
            Some(404) => refusal(
                404,
                remark!(
                    "{address} does not know the model {model} or this path ({message}); check --llm and --base-url",
                    address,
                    model = llm.model,
                    message
                ),
            ),
            Some(status @ 300..400) => {
                anyhow!(remark!(
                    "{address} redirects elsewhere (HTTP {status}); give the final address as --base-url",
                    address,
                    status
                ))
            }
            None | Some(400 | 413 | 422 | 500) if TOO_LONG.is_match(body) => {
                let stated = || WINDOW.captures(body)?[1].parse().ok();
                let window = usage::count(&json["error"]["n_ctx"]).filter(|&n| n > 0).or_else(stated);
                ContextOverflow { window, message }.into()
            }
            Some(status @ (408 | 429 | 500..)) => {
                let is_overloaded = matches!(status, 429 | 503 | 529);
                return Self::Busy {
                    reason: format!("HTTP {status}: {message}"),
                    is_overloaded,
                    retry_after,
                };
            }
            None if is_overloaded || is_one_of(&["api_error", "server_error"]) => {
                return Self::Busy { reason: message, is_overloaded, retry_after };
            }
            Some(status) => refusal(
                status,
                remark!("{name} refused the request (HTTP {status}: {message})", name, status, message),
            ),
            None => anyhow!(remark!(
                "{name} failed during its reply, which is incomplete ({message})",
                name,
                message
            )),
        })
    }

    pub fn unreachable(llm: &Llm, error: &reqwest::Error) -> Self {
        let cause = anyhow::Chain::new(error).skip(1).last().map(ToString::to_string);
        let cause = cause.unwrap_or_else(|| "the request could not be sent".to_owned()).to_lowercase();
        if !error.is_connect() {
            // Most often a kept-alive connection that the server has closed meanwhile.
            return Self::Busy { reason: cause, is_overloaded: false, retry_after: None };
        }
        let hint = match &*llm.provider.name {
            "ollama" => remark!("start it with `ollama serve`, or check --base-url"),
            "llamacpp" => remark!("start `llama-server`, or check --base-url"),
            _ if llm.options.base_url.is_some() => {
                remark!("check that the server is running, and --base-url")
            }
            _ => remark!("check the network"),
        };
        Self::Final(anyhow!(remark!(
            "cannot reach {address} ({cause}); {hint}",
            address = address(llm),
            cause,
            hint
        )))
    }

    pub fn stalled(llm: &Llm) -> Self {
        Self::Final(anyhow!(remark!(
            "{address} timed out: it sent nothing for {seconds} s; check the server, or raise --llm-timeout",
            address = address(llm),
            seconds = llm.timeout().as_secs_f64()
        )))
    }

    pub fn broken_off(llm: &Llm) -> Self {
        Self::Final(anyhow!(remark!(
            "the stream from {address} broke off, so the reply is incomplete; try again",
            address = address(llm)
        )))
    }

    pub fn not_the_protocol(llm: &Llm, body: &str) -> Self {
        Self::Final(anyhow!(remark!(
            "{address} did not answer with a stream of chat events ({message}); check the provider and --base-url",
            address = address(llm),
            message = message_in(llm, body)
        )))
    }
}

/// The server's address, without any password or query.
fn address(llm: &Llm) -> String {
    llm.endpoint.origin().ascii_serialization()
}

/// The human part of an error's body, on one line and safe to show.
fn message_in(llm: &Llm, body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let message = ["/error/message", "/error", "/message", "/detail", "/base_resp/status_msg"]
        .iter()
        .find_map(|pointer| json.pointer(pointer)?.as_str())
        .map_or_else(|| gist_of_page(body).unwrap_or_else(|| body.to_owned()), str::to_owned);
    let message = llm.without_key(&message);
    let line = single_spaced(&message);
    match line.char_indices().nth(LONGEST_MESSAGE) {
        _ if line.is_empty() => "no message".to_owned(),
        Some((end, _)) => format!("{}…", printable(&line[..end])),
        None => printable(&line).into_owned(),
    }
}

/// The title of a proxy's error page, or else its text.
fn gist_of_page(body: &str) -> Option<String> {
    let page = body.trim_start().starts_with('<').then(|| dom_query::Document::from(body))?;
    page.select("script, style").remove();
    let texts = ["title", "body"].map(|part| page.select_single(part).text().trim().to_owned());
    Some(texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default())
}
