//! Embedding on OpenAI-compatible servers that the user named.

mod endpoint;
mod pool;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tokio::task::JoinSet;

use self::endpoint::Endpoint;
pub use self::endpoint::KEY_VARIABLE;
use self::pool::{Pool, Purpose};
use super::checkpoint::{E5, E5_INSTRUCT, family_prefixes};
use super::embedder::{Batch, Passage, Windows};
use crate::net;
use crate::notice::Notifier;
use crate::workspace::{UserConfig, environment};

/// The most that text-embeddings-inference takes by default.
pub const TEXTS_PER_REQUEST: usize = 32;
/// A server has its next batches at hand while one is on the wire, and a hosted service is not flooded.
const USUAL_REQUESTS: usize = 4;
const MOST_REQUESTS: usize = 256;
const INSTRUCTED: &str = "-instruct";

/// As the user wrote them. They are checked once a `server:` model is used.
pub struct ServerSettings {
    addresses: Option<String>,
    requests: Option<String>,
}

#[derive(Clone)]
pub struct Server {
    pool: Arc<Pool>,
    /// For a query and for a passage.
    prefixes: (&'static str, &'static str),
    pub fingerprint: String,
}

impl ServerSettings {
    pub fn new(user: &UserConfig) -> Self {
        Self {
            addresses: environment("KB_EMBEDDINGS_URL").or(user.embeddings_url.clone()),
            requests: environment("KB_EMBEDDINGS_REQUESTS")
                .or(user.embeddings_requests.map(|count| count.to_string())),
        }
    }

    fn endpoints(&self, model: &str) -> Result<Vec<Endpoint>> {
        let mut endpoints: Vec<Endpoint> = Vec::new();
        let addresses = self.addresses.iter().flat_map(|list| list.split([',', ' ', '\t', '\r', '\n']));
        for address in addresses.filter(|address| !address.is_empty()) {
            let endpoint = Endpoint::new(address, model)?;
            if endpoints.iter().all(|known| known.url != endpoint.url) {
                endpoints.push(endpoint);
            }
        }
        ensure!(
            !endpoints.is_empty(),
            "server:{model} needs an address; set KB_EMBEDDINGS_URL, or `embeddings_url` in your config"
        );
        Ok(endpoints)
    }

    fn requests(&self) -> Result<usize> {
        let Some(text) = &self.requests else { return Ok(USUAL_REQUESTS) };
        text.trim().parse().ok().filter(|count| (1..=MOST_REQUESTS).contains(count)).with_context(|| {
            format!("KB_EMBEDDINGS_REQUESTS, or `embeddings_requests`, must be from 1 to {MOST_REQUESTS}, not {text}")
        })
    }
}

impl Server {
    pub fn connect(settings: &ServerSettings, model: &str, notifier: Notifier) -> Result<Self> {
        let pool = net::block_on(Pool::connect(settings.endpoints(model)?, settings.requests()?, notifier))?;
        let prefixes = family_prefixes(model);
        let form = if prefixes == E5_INSTRUCT { INSTRUCTED } else { "" };
        // A model's vectors differ a little from one machine to the next, so only their width can name it.
        Ok(Self { fingerprint: format!("server-{}{form}", pool.width()), pool: Arc::new(pool), prefixes })
    }

    /// Indexes exist that gave E5-instruct the prefixes of plain E5, and their vectors go only with those.
    pub fn with_plain_e5_prefixes(&self) -> Option<Self> {
        let fingerprint = self.fingerprint.strip_suffix(INSTRUCTED)?.to_owned();
        Some(Self { prefixes: E5, fingerprint, ..self.clone() })
    }

    pub fn is_pool(&self) -> bool {
        self.pool.servers() > 1
    }

    /// Twice what the servers take at once, so that they have work while the caller stores what came back.
    pub fn batches_under_way(&self) -> usize {
        2 * self.pool.capacity()
    }

    pub fn embed_query(&self, query: &str) -> Result<Vec<Vec<f32>>> {
        net::block_on(self.pool.embed(&[format!("{}{query}", self.prefixes.0)], Purpose::Query))
    }

    pub fn embed_passages(&self, passages: &[Passage]) -> Result<Vec<Windows>> {
        Ok(net::block_on(try_join_all(passages.chunks(TEXTS_PER_REQUEST).map(|batch| self.request(batch))))?
            .concat())
    }

    /// Gives each batch as it comes back, so a slow server holds up no other. Dropping it cancels what is under way.
    pub fn embed_batches(
        &self,
        mut batches: impl Iterator<Item = Result<Batch<Passage>>>,
    ) -> impl Iterator<Item = Result<Batch<Windows>>> {
        let mut under_way = JoinSet::<Result<Batch<Windows>>>::new();
        std::iter::from_fn(move || {
            while under_way.len() < self.batches_under_way()
                && let Some(batch) = batches.next()
            {
                let server = self.clone();
                let embed = async move {
                    let (keys, passages): (Vec<_>, Vec<_>) = batch?.into_iter().unzip();
                    Ok(keys.into_iter().zip(server.request(&passages).await?).collect())
                };
                under_way.spawn_on(embed, net::runtime().handle());
            }
            Some(net::block_on(under_way.join_next())?.unwrap_or_else(|error| Err(error.into())))
        })
    }

    async fn request(&self, passages: &[Passage]) -> Result<Vec<Windows>> {
        let prefix = self.prefixes.1;
        let texts: Vec<_> = passages.iter().map(|(title, body)| format!("{prefix}{title}\n{body}")).collect();
        Ok(self.pool.embed(&texts, Purpose::Passages).await?.into_iter().map(|vector| vec![vector]).collect())
    }
}
