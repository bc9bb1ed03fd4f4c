//! Which program is behind an address, and which window is really in force there?
//!
//! Ollama answers an overlong prompt as if nothing were wrong, having dropped part of it. Its window is
//! neither the model's nor settable through `/v1`, so it has to be asked.

use std::time::Duration;

use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};

use super::{Llm, transport, usage};

/// Both programs answer these questions from memory.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// What Ollama gives a model on a machine with less than 24 GiB of video memory.
const OLLAMA_DEFAULT_WINDOW: usize = 4_096;

#[derive(Clone, Copy, Debug)]
pub enum Server {
    /// There is no window for a model that Ollama does not run itself.
    Ollama {
        window: Option<usize>,
    },
    LlamaCpp {
        window: usize,
    },
    Other,
}

impl Server {
    pub fn window(self) -> Option<usize> {
        match self {
            Self::Ollama { window } => window,
            Self::LlamaCpp { window } => Some(window),
            Self::Other => None,
        }
    }
}

/// `None` if the server did not answer.
pub async fn identify(llm: &Llm) -> Option<Server> {
    let get = |path: &str| ask(llm, llm.client.get(beside_v1(llm, path)).timeout(PROBE_TIMEOUT));

    if llm.provider.name != "llamacpp" {
        let mut running = get("api/ps").await?;
        if running["models"].is_array() {
            if loaded_model(&running, &llm.model).is_none() {
                // A request without a prompt only loads the model, which the next request would do anyway.
                let load = llm.client.post(beside_v1(llm, "api/generate")).timeout(llm.timeout());
                ask(llm, load.json(&json!({"model": llm.model, "stream": false}))).await?;
                running = get("api/ps").await?;
            }
            let window = loaded_model(&running, &llm.model)
                .map(|model| window_in(&model["context_length"]).unwrap_or(OLLAMA_DEFAULT_WINDOW));
            return Some(Server::Ollama { window });
        }
    }
    let mut properties = get("props").await?;
    // A router has a window for each of its models, and loads the one that it is asked about.
    if properties["role"] == "router" {
        let mut url = beside_v1(llm, "props");
        url.query_pairs_mut().append_pair("model", &llm.model);
        properties = ask(llm, llm.client.get(url).timeout(llm.timeout())).await?;
    }
    Some(match window_in(&properties["default_generation_settings"]["n_ctx"]) {
        Some(window) => Server::LlamaCpp { window },
        None => Server::Other,
    })
}

/// The answer as JSON, or null if it is anything else.
async fn ask(llm: &Llm, request: RequestBuilder) -> Option<Value> {
    let response = transport::authorized(llm, request).send().await.ok()?;
    Some(response.json().await.unwrap_or_default())
}

fn beside_v1(llm: &Llm, path: &str) -> Url {
    let mut url = llm.endpoint.clone();
    let base = llm.endpoint.path().trim_end_matches("/chat/completions").trim_end_matches("/messages");
    url.set_path(&format!("{}/{path}", base.trim_end_matches("/v1")));
    url
}

fn loaded_model<'a>(running: &'a Value, model: &str) -> Option<&'a Value> {
    let untagged = |name: &str| name.trim_end_matches(":latest").to_lowercase();
    let is_ours =
        |loaded: &&Value| loaded["name"].as_str().is_some_and(|name| untagged(name) == untagged(model));
    running["models"].as_array()?.iter().find(is_ours)
}

fn window_in(value: &Value) -> Option<usize> {
    usage::count(value).filter(|&window| window > 0)
}
