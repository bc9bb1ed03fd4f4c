//! Embedding on an OpenAI-compatible server that the user named.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::json;

use super::Passage;
use super::checkpoint::family_prefixes;
use crate::net;
use crate::text::single_spaced;
use crate::workspace::environment;

const TEXTS_PER_REQUEST: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_ERROR: usize = 200;

pub struct Server {
    client: reqwest::Client,
    url: String,
    model: String,
    key: Option<String>,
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
        let mut server = Self {
            client: net::client().timeout(TIMEOUT).build()?,
            url: format!("{}/embeddings", base_url.trim_end_matches('/').trim_end_matches("/embeddings")),
            model: model.to_owned(),
            key: environment("KB_EMBEDDINGS_KEY"),
            fingerprint: String::new(),
        };
        // All that a server reveals about a model is its width.
        server.fingerprint = format!("server-{}", server.embed_query("kb")?.concat().len());
        Ok(server)
    }

    pub fn embed_query(&self, query: &str) -> Result<Vec<Vec<f32>>> {
        self.embed(&[format!("{}{query}", family_prefixes(&self.model).0)])
    }

    pub fn embed_passages(&self, passages: &[Passage]) -> Result<Vec<Vec<Vec<f32>>>> {
        let prefix = family_prefixes(&self.model).1;
        let texts: Vec<_> = passages.iter().map(|(title, body)| format!("{prefix}{title}\n{body}")).collect();
        let batches: Result<Vec<_>> =
            texts.chunks(TEXTS_PER_REQUEST).map(|batch| self.embed(batch)).collect();
        Ok(batches?.into_iter().flatten().map(|vector| vec![vector]).collect())
    }

    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut reply =
            net::block_on(self.request(texts)).with_context(|| format!("cannot embed at {}", self.url))?;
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

    async fn request(&self, texts: &[String]) -> Result<Reply> {
        let mut request = self.client.post(&self.url).json(&json!({"model": self.model, "input": texts}));
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let response = request.send().await.map_err(|error| anyhow!(net::cause(error)))?;
        let status = response.status();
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
