//! Embedding on an OpenAI-compatible server that the user named.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::json;

use super::Passage;
use super::checkpoint::{E5, E5_INSTRUCT, family_prefixes};
use crate::net;
use crate::text::single_spaced;
use crate::workspace::environment;

pub const KEY_VARIABLE: &str = "KB_EMBEDDINGS_KEY";
const TEXTS_PER_REQUEST: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_ERROR: usize = 200;
const INSTRUCTED: &str = "-instruct";

/// How often a busy server is asked again, and the longest wait before that.
#[derive(Clone, Copy)]
struct Patience(u32, Duration);

/// Someone is waiting, and keywords can answer meanwhile.
const FOR_QUERIES: Patience = Patience(2, Duration::from_secs(5));
/// Rate limits are by the minute, and a long run meets them again and again.
const FOR_PASSAGES: Patience = Patience(5, Duration::from_secs(120));

#[derive(Clone)]
pub struct Server {
    client: reqwest::Client,
    url: String,
    model: String,
    key: Option<String>,
    /// For a query and for a passage.
    prefixes: (&'static str, &'static str),
    pub fingerprint: String,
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

impl Server {
    pub fn connect(base_url: Option<&str>, model: &str) -> Result<Self> {
        let base_url = base_url.with_context(|| {
            format!(
                "server:{model} needs an address; set KB_EMBEDDINGS_URL, or `embeddings_url` in your config"
            )
        })?;
        let url = format!("{}/embeddings", base_url.trim_end_matches('/').trim_end_matches("/embeddings"));
        let mut server = Self {
            client: net::client_for(
                &url.parse().context("the address of the embedding server is not valid")?,
            )?,
            url,
            prefixes: family_prefixes(model),
            model: model.to_owned(),
            key: environment(KEY_VARIABLE),
            fingerprint: String::new(),
        };
        // All that a server reveals about a model is its width.
        server.fingerprint = format!("server-{}", server.embed_query("kb")?.concat().len());
        if server.prefixes == E5_INSTRUCT {
            server.fingerprint += INSTRUCTED;
        }
        Ok(server)
    }

    /// Indexes exist that gave E5-instruct the prefixes of plain E5, and their vectors go only with those.
    pub fn with_plain_e5_prefixes(&self) -> Option<Self> {
        let fingerprint = self.fingerprint.strip_suffix(INSTRUCTED)?.to_owned();
        Some(Self { prefixes: E5, fingerprint, ..self.clone() })
    }

    pub fn embed_query(&self, query: &str) -> Result<Vec<Vec<f32>>> {
        self.embed(&[format!("{}{query}", self.prefixes.0)], FOR_QUERIES)
    }

    pub fn embed_passages(&self, passages: &[Passage]) -> Result<Vec<Vec<Vec<f32>>>> {
        let prefix = self.prefixes.1;
        let texts: Vec<_> = passages.iter().map(|(title, body)| format!("{prefix}{title}\n{body}")).collect();
        let batches: Result<Vec<_>> =
            texts.chunks(TEXTS_PER_REQUEST).map(|batch| self.embed(batch, FOR_PASSAGES)).collect();
        Ok(batches?.into_iter().flatten().map(|vector| vec![vector]).collect())
    }

    fn embed(&self, texts: &[String], patience: Patience) -> Result<Vec<Vec<f32>>> {
        let mut reply = net::block_on(self.request(texts, patience))
            .with_context(|| format!("cannot embed at {}", self.url))?;
        ensure!(
            reply.data.len() == texts.len(),
            "{} gave {} vectors for {} texts",
            self.url,
            reply.data.len(),
            texts.len()
        );
        reply.data.sort_by_key(|item| item.index);
        let unit = |Embedding { embedding, .. }| {
            let length = embedding.iter().map(|value| value * value).sum::<f32>().sqrt();
            ensure!(length.is_normal(), "{} gave a vector with no direction", self.url);
            Ok(embedding.iter().map(|value| value / length).collect())
        };
        reply.data.into_iter().map(unit).collect()
    }

    async fn request(&self, texts: &[String], Patience(retries, longest_wait): Patience) -> Result<Reply> {
        let body = json!({"model": self.model, "input": texts});
        let mut retried = 0;
        let response = loop {
            let mut request = self.client.post(&self.url).timeout(TIMEOUT).json(&body);
            if let Some(key) = &self.key {
                request = request.bearer_auth(key);
            }
            let response = request.send().await.map_err(|error| anyhow!(net::cause(error)))?;
            let wait = net::retry_after(response.headers()).unwrap_or_else(|| net::backoff(retried));
            if !matches!(response.status().as_u16(), 408 | 429 | 500..)
                || retried == retries
                || wait > longest_wait
            {
                break response;
            }
            tokio::time::sleep(wait).await;
            retried += 1;
        };
        let status = response.status();
        ensure!(!status.is_redirection(), "it redirects elsewhere ({status}); give its final address");
        if !status.is_success() {
            let body = response.text().await.unwrap_or_default();
            let body = self.key.iter().fold(body, |body, key| body.replace(key, "[key]"));
            let words = single_spaced(&body);
            bail!("the server answered {status}: {}", &words[..words.floor_char_boundary(LONGEST_ERROR)]);
        }
        response
            .json()
            .await
            .map_err(|error| anyhow!("its reply is not a list of vectors: {}", net::cause(error)))
    }
}
