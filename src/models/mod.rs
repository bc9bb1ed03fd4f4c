//! What is this text's vector, or this pair's score? Knows nothing of chunks or stores.

mod bert;
mod cache;
mod checkpoint;
mod deberta;
mod embedder;
mod entailment;
mod hub;
mod layers;
mod name;
mod ocr;
mod onnx;
mod pool;
mod reader;
mod reranker;
mod rewriting;
mod runtime;
mod server;
mod tensors;
mod tokenizer;
mod transformer;
mod trust;
mod vocabulary;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;

pub use cache::Cache;
pub use embedder::{Batch, Embedder, Passage, Windows};
pub use entailment::{Entailment, Inference};
pub use name::ModelName;
pub use ocr::{Character, Ocr, OcrFiles};
pub use reader::SpanReader;
pub use reranker::Reranker;
pub use runtime::Runtime;
pub use server::Identity;

use self::server::{Server, ServerSettings};
use crate::notice::Notifier;
use crate::remark::Remark;
use crate::workspace::{UserConfig, environment};

/// The variables that hold keys for getting models and vectors.
pub const KEY_VARIABLES: [&str; 3] = [server::KEY_VARIABLE, hub::TOKEN_VARIABLES[0], hub::TOKEN_VARIABLES[1]];

/// A model gives the same vector again, to within what another processor rounds differently.
pub const LEAST_COSINE_OF_SAME_MODEL: f32 = 0.99;

/// A long-running process tries a model that failed again after this, and no more often.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// Loads each model when it is first needed, and keeps it.
pub struct Models {
    pub cache: Cache,
    pub runtime: Runtime,
    notifier: Notifier,
    servers: ServerSettings,
    /// The user's name for the entailment model.
    checker: Option<String>,
    /// The user's folder of OCR models, or `none`.
    ocr: Option<String>,
    entailers: Loaded<Entailment>,
    embedders: Loaded<Embedder>,
    rerankers: Loaded<Reranker>,
    readers: Loaded<SpanReader>,
}

impl Models {
    pub fn new(user: &UserConfig, notifier: Notifier) -> Self {
        Self {
            cache: Cache::new(environment("HF_ENDPOINT").or(user.hub.clone()), notifier.clone()),
            runtime: Runtime::new(
                environment("ORT_DYLIB_PATH").map(Into::into).or(user.runtime.clone()),
                notifier.clone(),
            ),
            notifier,
            servers: ServerSettings::new(user),
            checker: environment("KB_CHECKER").or(user.checker.clone()),
            ocr: environment("KB_OCR").or(user.ocr.clone()),
            entailers: Loaded::default(),
            embedders: Loaded::default(),
            rerankers: Loaded::default(),
            readers: Loaded::default(),
        }
    }

    pub fn embedder(&self, name: &ModelName) -> Result<Arc<Embedder>> {
        self.embedders.forget(|known| matches!(known, Embedder::OnServer(server) if server.is_superseded()));
        self.embedders.get(name, || match name {
            ModelName::Server(model) => {
                Server::connect(&self.servers, model, self.notifier.clone()).map(Embedder::OnServer)
            }
            _ => Embedder::on_device(self.cache.prepare(name)?, self.runtime.load()?),
        })
    }

    pub fn reranker(&self, name: &ModelName) -> Result<Arc<Reranker>> {
        self.rerankers.get(name, || Reranker::new(self.cache.prepare(name)?, self.runtime.load()?))
    }

    /// Loads a reranker that may soon be wanted, unless that would take a download.
    pub fn preload_reranker(&self, name: &ModelName) {
        if self.cache.holds(name) && self.runtime.installed().is_some() {
            let _ = self.reranker(name);
        }
    }

    /// The entailment model that the settings name, if they name one.
    pub fn named_checker(&self) -> Result<Option<ModelName>> {
        let name = self.checker.as_deref().filter(|name| *name != "none");
        name.map(|name| ModelName::parse(name, ".".as_ref())).transpose().context("in the `checker` setting")
    }

    /// The user's entailment model if it reads the language, and else kb's own for that.
    pub fn entailment(&self, is_english: bool) -> Result<Arc<Entailment>> {
        ensure!(self.checker.as_deref() != Some("none"), "the `checker` setting is `none`");
        let load = |name: ModelName| {
            self.entailers.get(&name, || Entailment::new(self.cache.prepare(&name)?, self.runtime.load()?))
        };
        let named = self.named_checker()?.map(load).transpose()?;
        let named = named.filter(|model| is_english || model.is_multilingual());
        named.map_or_else(|| load(ModelName::entailment(is_english)), Ok)
    }

    /// Why each model that was wanted in the last minute could not be had.
    pub fn recent_failures(&self) -> Vec<Remark> {
        [
            self.embedders.failures(),
            self.rerankers.failures(),
            self.readers.failures(),
            self.entailers.failures(),
        ]
        .concat()
    }

    pub fn reader(&self) -> Result<Arc<SpanReader>> {
        let name = &ModelName::reader();
        self.readers.get(name, || SpanReader::new(self.cache.prepare(name)?, self.runtime.load()?))
    }
}

struct Loaded<T>(Mutex<HashMap<ModelName, Outcome<T>>>);

type Outcome<T> = Result<Arc<T>, (Instant, Remark)>;

impl<T> Default for Loaded<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Loaded<T> {
    /// It does not wait for a model that is being loaded.
    fn failures(&self) -> Vec<Remark> {
        let Some(loaded) = self.0.try_lock() else { return Vec::new() };
        let failed = loaded.values().filter_map(|outcome| outcome.as_ref().err());
        failed.filter(|(when, _)| when.elapsed() <= RETRY_AFTER).map(|(_, cause)| cause.clone()).collect()
    }

    fn forget(&self, is_obsolete: impl Fn(&T) -> bool) {
        let mut loaded = self.0.lock();
        loaded.retain(|_, outcome| !outcome.as_ref().is_ok_and(|model| is_obsolete(model)));
    }

    fn get(&self, name: &ModelName, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut loaded = self.0.lock();
        loaded.retain(|_, outcome| !matches!(outcome, Err((when, _)) if when.elapsed() > RETRY_AFTER));
        let load = || load().map(Arc::new).map_err(|error| (Instant::now(), Remark::from(&error)));
        loaded.entry(name.clone()).or_insert_with(load).clone().map_err(|(_, message)| anyhow!(message))
    }
}
