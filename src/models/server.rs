//! Embedding on OpenAI-compatible servers that the user named.

mod endpoint;
mod identity;
mod pool;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use futures::future::{BoxFuture, try_join_all};
use tokio::task::JoinSet;

use self::endpoint::Endpoint;
pub use self::endpoint::KEY_VARIABLE;
pub use self::identity::Identity;
use self::identity::is_same_direction;
use self::pool::{Pool, Purpose, Refusal};
use super::checkpoint::{E5, E5_INSTRUCT, EMBEDDING_GEMMA, family_prefixes};
use super::embedder::{Batch, Passage, Windows};
use crate::masking::masked;
use crate::net;
use crate::notice::Notifier;
use crate::workspace::{Prefixes, UserConfig, environment};

/// With the probe, the most that text-embeddings-inference takes by default.
pub const TEXTS_PER_REQUEST: usize = 31;
/// In bytes. Any model has room for this, so a shorter text is refused for something other than its length.
const SHORTEST_HALVED: usize = 64;
/// A server has its next batches at hand while one is on the wire, and a hosted service is not flooded.
const USUAL_REQUESTS: usize = 4;
const MOST_REQUESTS: usize = 256;
const INSTRUCTED: &str = "-instruct";

/// As the user wrote them. They are checked once a `server:` model is used.
pub struct ServerSettings {
    addresses: Option<String>,
    requests: Option<String>,
    prefixes: BTreeMap<String, Prefixes>,
}

#[derive(Clone)]
pub struct Server {
    pool: Arc<Pool>,
    model: String,
    prefixes: Prefixes,
    /// Whether the user has set them. Otherwise they are guessed from the model's name.
    are_prefixes_set: bool,
    /// Lowered whenever a batch is refused and its halves are taken.
    batch_size: Arc<AtomicUsize>,
    notifier: Notifier,
    pub fingerprint: String,
}

impl ServerSettings {
    pub fn new(user: &UserConfig) -> Self {
        Self {
            addresses: environment("KB_EMBEDDINGS_URL").or(user.embeddings_url.clone()),
            requests: environment("KB_EMBEDDINGS_REQUESTS")
                .or(user.embeddings_requests.map(|count| count.to_string())),
            prefixes: user.prefixes.clone(),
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
        let endpoints = settings.endpoints(model)?;
        let pool = net::block_on(Pool::connect(endpoints, settings.requests()?, notifier.clone()))?;
        let (set, family) = (settings.prefixes.get(model), family_prefixes(model));
        let form = if family == E5_INSTRUCT { INSTRUCTED } else { "" };
        Ok(Self {
            // A model's vectors differ a little from one machine to the next, so the rest is up to its identity.
            fingerprint: format!("server-{}{form}", pool.reference().len()),
            pool: Arc::new(pool),
            model: model.to_owned(),
            prefixes: set.cloned().unwrap_or_else(|| prefixes(family)),
            are_prefixes_set: set.is_some(),
            batch_size: Arc::new(TEXTS_PER_REQUEST.into()),
            notifier,
        })
    }

    pub fn identity(&self) -> Identity {
        Identity::new(self.prefixes.clone(), self.pool.reference())
    }

    /// With the prefixes that an index's vectors were made with. Nothing if another model made them.
    pub fn as_recorded(&self, fingerprint: &str, identity: Option<&Identity>) -> Option<Self> {
        let is_same = fingerprint.trim_end_matches(INSTRUCTED)
            == self.fingerprint.trim_end_matches(INSTRUCTED)
            && identity.is_none_or(|identity| is_same_direction(&identity.probe(), self.pool.reference()));
        let mut prefixes = match identity {
            _ if !is_same => return None,
            Some(identity) => identity.prefixes.clone(),
            None => unrecorded_prefixes(&self.model, fingerprint),
        };
        // No stored vector depends on the query's prefix.
        if self.are_prefixes_set && self.prefixes.passage == prefixes.passage {
            prefixes.clone_from(&self.prefixes);
        } else if self.are_prefixes_set {
            self.notifier.warn(format!(
                "the index keeps the prefixes that it was made with for {}; `kb index --rebuild` applies yours",
                self.model
            ));
        }
        Some(Self { prefixes, fingerprint: fingerprint.to_owned(), ..self.clone() })
    }

    /// Whether a server has shown another model since the connection was made.
    pub fn is_superseded(&self) -> bool {
        self.pool.has_met_other_model()
    }

    /// Twice what the servers take at once, so that they have work while the caller stores what came back.
    pub fn batches_under_way(&self) -> usize {
        2 * self.pool.capacity()
    }

    /// Of a query that is too long, as much of its start as the server takes.
    pub fn embed_query(&self, query: &str) -> Result<Vec<Vec<f32>>> {
        let query = &*masked(query);
        let embedded =
            net::block_on(self.pool.embed(&[format!("{}{query}", self.prefixes.query)], Purpose::Query));
        match (&embedded, halves(query)) {
            (Err(error), Some([start, _])) if error.is::<Refusal>() => self.embed_query(start),
            _ => embedded,
        }
    }

    pub fn embed_passages(&self, passages: &[Passage]) -> Result<Vec<Windows>> {
        let requests = passages.chunks(TEXTS_PER_REQUEST).map(|batch| self.request(batch));
        let windows = net::block_on(try_join_all(requests))?.concat();
        ensure!(windows.iter().all(|windows| !windows.is_empty()), "the embedding server refuses a text");
        Ok(windows)
    }

    /// Gives each batch as it comes back, so a slow server holds up no other. Dropping it cancels what is under way.
    /// A passage that the server refuses, however it is cut, comes back with no vector.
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
        let mask = |(title, body): &Passage| (masked(title).into_owned(), masked(body).into_owned());
        let passages: Vec<_> = passages.iter().map(mask).collect();
        Ok(self.halving(&passages).await?.0)
    }

    /// Servers do not state their limits, so what is refused is halved: first the batch, and then a passage, which
    /// gets a vector for each part. Also says whether the batch was taken as it is.
    fn halving<'a>(&'a self, passages: &'a [Passage]) -> BoxFuture<'a, Result<(Vec<Windows>, bool)>> {
        Box::pin(async move {
            let is_tried = passages.len() <= self.batch_size.load(Ordering::Relaxed);
            if is_tried {
                let prefix = &self.prefixes.passage;
                let texts: Vec<_> =
                    passages.iter().map(|(title, body)| format!("{prefix}{title}\n{body}")).collect();
                let Refusal(cause) = match self.pool.embed(&texts, Purpose::Passages).await {
                    Ok(vectors) => {
                        return Ok((vectors.into_iter().map(|vector| vec![vector]).collect(), true));
                    }
                    Err(error) => error.downcast()?,
                };
                if let [passage] = passages {
                    let mut windows = Vec::new();
                    for part in parts(passage) {
                        windows.extend(self.halving(&[part]).await?.0.concat());
                    }
                    if windows.is_empty() {
                        self.notifier.warn(cause);
                    }
                    return Ok((vec![windows], false));
                }
            }
            let (first, second) = passages.split_at(passages.len().div_ceil(2));
            let (start, rest) = (self.halving(first).await?, self.halving(second).await?);
            if is_tried && start.1 && rest.1 {
                self.batch_size.fetch_min(first.len(), Ordering::Relaxed);
            }
            Ok(([start.0, rest.0].concat(), false))
        })
    }
}

fn prefixes((query, passage): (&str, &str)) -> Prefixes {
    Prefixes { query: query.to_owned(), passage: passage.to_owned() }
}

/// Those that go with the vectors of an index that has no identity on record.
fn unrecorded_prefixes(model: &str, fingerprint: &str) -> Prefixes {
    match family_prefixes(model) {
        E5_INSTRUCT if !fingerprint.ends_with(INSTRUCTED) => prefixes(E5),
        EMBEDDING_GEMMA => Prefixes::default(),
        family => prefixes(family),
    }
}

/// Each half of the body under the title, or the other way round if the title is longer. None of a short passage.
fn parts((title, body): &Passage) -> Vec<Passage> {
    let halves = |text| halves(text).into_iter().flatten().map(str::to_owned);
    match body.len() >= title.len() {
        true => halves(body).map(|half| (title.clone(), half)).collect(),
        false => halves(title).map(|half| (half, body.clone())).collect(),
    }
}

/// Between words, if there is a space near the middle.
fn halves(text: &str) -> Option<[&str; 2]> {
    let middle = text.floor_char_boundary(text.len() / 2);
    let space = text[..middle].rfind(' ').filter(|&space| space > middle / 2);
    (text.len() >= SHORTEST_HALVED).then(|| text.split_at(space.unwrap_or(middle)).into())
}
