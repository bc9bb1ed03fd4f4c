//! One request to one OpenAI-compatible `/embeddings`.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::json;

use crate::net;
use crate::text::single_spaced;
use crate::workspace::environment;

pub const KEY_VARIABLE: &str = "KB_EMBEDDINGS_KEY";
const LONGEST_ERROR: usize = 200;

pub struct Endpoint {
    client: reqwest::Client,
    pub url: reqwest::Url,
    /// The address as messages give it.
    pub shown: String,
    model: String,
    key: Option<String>,
}

pub enum Failure {
    /// It answered that it cannot now, and may have said when to ask again.
    Busy(String, Option<Duration>),
    /// It gave no answer, or broke off.
    Down(String),
    /// It may take fewer texts, or shorter ones.
    Refused(String),
    /// Asking again would not help.
    Final(String),
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Failure {
    pub fn cause(&self) -> &str {
        let (Self::Busy(cause, _) | Self::Down(cause) | Self::Refused(cause) | Self::Final(cause)) = self;
        cause
    }

    /// For a request that could not be any smaller.
    pub fn of_least_request(self) -> Self {
        if let Self::Refused(cause) = self { Self::Final(cause) } else { self }
    }
}

impl Endpoint {
    pub fn new(address: &str, model: &str) -> Result<Self> {
        let url = reqwest::Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.with_context(|| {
            let shown = without_credentials(address);
            format!("{shown:?} is not the address of an embedding server, such as http://HOST:PORT/v1")
        })?;
        let path = format!("{}/embeddings", url.path().trim_end_matches('/').trim_end_matches("/embeddings"));
        url.set_path(&path);
        Ok(Self {
            client: net::client_for(&url)?,
            shown: without_credentials(url.as_str()),
            url,
            model: model.to_owned(),
            key: environment(KEY_VARIABLE),
        })
    }

    /// A unit vector for each text.
    pub async fn embed(&self, texts: &[String], timeout: Duration) -> Result<Vec<Vec<f32>>, Failure> {
        static TOO_LONG: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?i)too (large|long|big)|context[ _](length|size)").unwrap());

        let body = json!({"model": self.model, "input": texts});
        let mut request = self.client.post(self.url.clone()).timeout(timeout).json(&body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let down = |error| Failure::Down(net::cause(error));
        let response = request.send().await.map_err(down)?;
        let (status, wait) = (response.status(), net::retry_after(response.headers()));
        if status.is_redirection() {
            return Err(Failure::Final(format!("it redirects elsewhere ({status}); give its final address")));
        }
        if !status.is_success() {
            let body = response.text().await.unwrap_or_default();
            let words = single_spaced(&self.key.iter().fold(body, |body, key| body.replace(key, "[key]")));
            let words = &words[..words.floor_char_boundary(LONGEST_ERROR)];
            let cause = format!("the server answered {status}: {words}");
            return Err(match status.as_u16() {
                400 | 413 | 422 => Failure::Refused(cause),
                // llama.cpp calls a text that exceeds its batch its own error.
                500 if TOO_LONG.is_match(&cause) => Failure::Refused(cause),
                408 | 429 | 500.. => Failure::Busy(cause, wait),
                _ => Failure::Final(cause),
            });
        }
        let body = response.bytes().await.map_err(down)?;
        unit_vectors(&body, texts.len()).map_err(|error| Failure::Final(format!("{error:#}")))
    }
}

/// A password may stand before the host, and a key in the query.
fn without_credentials(address: &str) -> String {
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + "://".len()));
    let rest = rest.rsplit_once('@').map_or(rest, |(_, rest)| rest);
    format!("{scheme}{}", rest.split_once('?').map_or(rest, |(rest, _)| rest))
}

fn unit_vectors(body: &[u8], count: usize) -> Result<Vec<Vec<f32>>> {
    let Reply { mut data } = serde_json::from_slice(body).context("its reply is not a list of vectors")?;
    ensure!(data.len() == count, "it gave {} vectors for {count} texts", data.len());
    data.sort_by_key(|item| item.index);
    let unit = |Embedding { embedding, .. }| {
        let length = embedding.iter().map(|value| value * value).sum::<f32>().sqrt();
        ensure!(length.is_normal(), "it gave a vector with no direction");
        Ok(embedding.iter().map(|value| value / length).collect())
    };
    data.into_iter().map(unit).collect()
}
