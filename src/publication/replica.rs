//! A published collection as a reader has it: refreshed at each query, and answering from the cache when it cannot be.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;
use object_store::ObjectMeta;
use parking_lot::{Mutex, MutexGuard};

use super::archive::Archive;
use super::bucket::{Bucket, DamagedObject, Deadline, PATIENCE};
use super::cache::Cache;
use super::manifest::{Layer, Manifest, VectorsKept};
use super::opened::{Opened, OpenedLayer};
use crate::collection::{Collection, Edition, State, same_embedder};
use crate::index::LentVectors;
use crate::models::{Embedder, Models};
use crate::notice::Notifier;
use crate::remark::remark;
use crate::source::{Document, Reason, Skip};
use crate::store::{ModelChoice, Plan, Vectors};
use crate::workspace::Workspace;

/// A store that kept a query waiting in vain is left alone for this many times as long.
const REST_PER_WAIT: u32 = 10;
/// A download this large is announced.
const NOTICEABLE_BYTES: u64 = 20 << 20;

pub struct Replica {
    url: String,
    cache: Cache,
    /// The reader's, whose settings say which models they trust.
    workspace: Arc<Workspace>,
    models: Arc<Models>,
    notifier: Notifier,
    /// Held while refreshing, so that the threads of one process do that once between them.
    contact: Mutex<Contact>,
    /// The current snapshot comes last. The one before it serves the queries that began on it.
    opened: Mutex<Vec<Arc<Opened>>>,
}

#[derive(Default)]
struct Contact {
    bucket: Option<Arc<Bucket>>,
    /// The manifest's object when it was last read.
    seen: Option<ObjectMeta>,
    /// Why the store was out of reach, and when to try it again.
    failure: Option<(String, Instant)>,
}

impl Replica {
    pub fn new(
        url: &str,
        workspace: Arc<Workspace>,
        models: Arc<Models>,
        notifier: Notifier,
    ) -> Result<Self> {
        let (contact, opened) = Default::default();
        Ok(Self { url: url.to_owned(), cache: Cache::of(url)?, workspace, models, notifier, contact, opened })
    }

    /// Deletes this machine's copy.
    pub fn forget(url: &str) -> Result<()> {
        Cache::of(url)?.remove()
    }

    /// The snapshot that this machine has, without asking the store.
    pub fn cached_edition(url: &str) -> Option<Edition> {
        Some(Cache::of(url).ok()?.manifest()?.edition)
    }

    fn opened(&self) -> MutexGuard<'_, Vec<Arc<Opened>>> {
        self.opened.lock()
    }

    fn current(&self) -> Result<Arc<Opened>> {
        let known = self.opened().last().cloned();
        known.or_else(|| self.state().ok().and(self.opened().last().cloned())).context("it cannot be reached")
    }

    /// Makes the store's current snapshot this one's.
    fn refresh(&self, contact: &mut Contact, deadline: Deadline) -> Result<()> {
        let bucket = match &contact.bucket {
            Some(bucket) => bucket.clone(),
            None => contact.bucket.insert(Arc::new(Bucket::open_by(&self.url, deadline)?)).clone(),
        };
        let current = bucket.read_current(deadline, |current| {
            if contact.seen.as_ref() != Some(&current.object) {
                self.adopt(&bucket, bucket.manifest(current.number, deadline)?)?;
            }
            Ok(current.object.clone())
        })?;
        contact.seen = Some(current.with_context(|| format!("nothing is published at {}", self.url))?);
        Ok(())
    }

    fn adopt(&self, bucket: &Bucket, manifest: Manifest) -> Result<()> {
        let lock = self.cache.lock()?;
        announce_download(&self.notifier, &manifest, |layer| self.cache.missing_bytes(layer));
        manifest.layers.iter().try_for_each(|layer| self.cache.download(&lock, bucket, layer))?;
        // The fault may be the cache's. Layers that open are left alone, since the cached snapshot may need them.
        let opened = self.open(&manifest, &|layer| {
            self.cache.folder(layer).remove()?;
            self.cache.download(&lock, bucket, layer)
        });
        let opened = opened.with_context(|| format!("{}: the snapshot cannot be read", self.url))?;
        self.cache.set_manifest(&lock, &manifest)?;
        self.install(opened);
        Ok(())
    }

    fn mend_texts(&self, layer: &Layer) -> Result<Archive> {
        let contact = self.contact.lock();
        let bucket = contact.bucket.as_ref().filter(|_| contact.failure.is_none());
        let mended = bucket
            .context("the store is out of reach")
            .and_then(|bucket| self.cache.mended_texts(&self.cache.lock()?, bucket, layer))
            .context("the cached text is damaged, and cannot be fetched again");
        mended.inspect_err(|error| self.notifier.warn(format!("{error:#}")))
    }

    fn open(&self, manifest: &Manifest, mend: &dyn Fn(&Layer) -> Result<()>) -> Result<Opened> {
        let known: Vec<Arc<OpenedLayer>> =
            self.opened().iter().flat_map(|opened| opened.layers.clone()).collect();
        Opened::new(manifest.clone(), &self.cache, &known, mend)
    }

    fn install(&self, snapshot: Opened) {
        let mut opened = self.opened();
        *opened = opened.pop().into_iter().chain([Arc::new(snapshot)]).collect();
    }

    /// Why the snapshot that it has may not be the newest.
    fn catch_up(&self) -> Result<Option<String>> {
        let mut contact = self.contact.lock();
        if contact.failure.as_ref().is_none_or(|(_, retry)| *retry <= Instant::now()) {
            let (is_open, started) = (!self.opened().is_empty(), Instant::now());
            let deadline =
                if is_open || self.cache.manifest().is_some() { Deadline::BRIEF } else { Deadline::USUAL };
            let failure = self.refresh(&mut contact, deadline).err();
            let retry = Instant::now() + started.elapsed().min(PATIENCE) * REST_PER_WAIT;
            if failure.is_some()
                && !is_open
                && let Some(manifest) = self.cache.manifest()
                && let Ok(opened) = self.open(&manifest, &|_| Ok(()))
            {
                self.install(opened);
            }
            contact.failure = failure.map(|error| (format!("{error:#}"), retry));
        }
        match contact.failure.as_ref().map(|(cause, _)| cause.clone()) {
            Some(cause) if self.opened().is_empty() => bail!(cause),
            obstacle => Ok(obstacle),
        }
    }
}

impl Collection for Replica {
    fn state(&self) -> Result<State> {
        let obstacle = self.catch_up()?;
        let opened = self.opened().last().cloned().context("no snapshot is open")?;
        let edition = Edition { offline: obstacle.is_some(), ..opened.manifest.edition.clone() };
        let mut caveats = Vec::from_iter(obstacle.map(|cause| {
            remark!(
                "answering from the cached {edition}, which may not be the newest: {cause}",
                edition = edition.to_string(),
                cause
            )
        }));
        caveats.extend(opened.version_caveat());
        caveats.iter().for_each(|caveat| self.notifier.warn(caveat));
        Ok(State {
            snapshot: opened.snapshot.clone(),
            outdated: vec![false; opened.snapshot.catalog.files.len()],
            doubted: Vec::new(),
            caveats,
            is_behind: edition.offline,
            plan: Plan { id: opened.id.clone(), model: opened.manifest.model.clone() },
            edition: Some(edition),
        })
    }

    fn model(&self, state: &State) -> Option<ModelChoice> {
        state.plan.model.clone()
    }

    fn likely_model(&self) -> Option<ModelChoice> {
        let known = self.opened().last().map(|opened| opened.manifest.model.clone());
        known.unwrap_or_else(|| self.cache.manifest()?.model)
    }

    fn embedder(&self, model: &ModelChoice) -> Result<Arc<Embedder>> {
        let name = &model.name;
        ensure!(
            self.models.is_users_own(&self.workspace, name),
            "its vectors are from the model {name}, which kb does not download on a snapshot's word; \
             `kb models fetch {name}` does"
        );
        same_embedder(&self.models.embedder(name)?, model, "its publisher has to index and publish it again")
    }

    fn vectors(&self, state: &mut State) -> Result<Vec<Arc<Vectors>>> {
        let opened = self.opened().iter().find(|opened| opened.id == state.plan.id).cloned();
        let opened = opened.context("two newer snapshots were published during the search")?;
        let bucket = self.contact.lock().bucket.clone();
        let bucket = bucket.filter(|_| !state.is_behind);
        let tables =
            opened.manifest.layers.iter().zip(&opened.layers).filter(|(layer, _)| layer.vectors.is_some());
        tables.map(|(layer, open)| open.vectors(layer, &self.cache, bucket.as_deref())).collect()
    }

    fn holds(&self, path: &str) -> bool {
        self.current().is_ok_and(|opened| opened.snapshot.catalog.get(path).is_some())
    }

    fn read_document(&self, path: &str) -> Result<Document, Skip> {
        let document =
            self.current().and_then(|opened| opened.document(path, &|layer| self.mend_texts(layer)));
        document.map_err(|error| {
            Reason::Unreadable.because(remark!("cannot be read from the snapshot: {error}", error))
        })
    }

    fn is_unchanged(&self, path: &str, digest: u64) -> bool {
        self.current()
            .is_ok_and(|opened| opened.snapshot.catalog.get(path).is_some_and(|file| file.digest == digest))
    }
}

/// The vectors of the current snapshot, if there is one and it has any, without its keywords or texts.
pub fn vectors_at(url: &str, notifier: &Notifier) -> Result<Option<LentVectors>> {
    let (bucket, cache) = (Bucket::open(url)?, Cache::of(url)?);
    let lent = bucket.read_current(Deadline::USUAL, |current| {
        vectors_of(&bucket.manifest(current.number, Deadline::USUAL)?, &bucket, &cache, notifier)
    });
    Ok(lent?.flatten())
}

fn vectors_of(
    manifest: &Manifest,
    bucket: &Bucket,
    cache: &Cache,
    notifier: &Notifier,
) -> Result<Option<LentVectors>> {
    let Some(model) = manifest.model.clone() else { return Ok(None) };
    let (lock, mut tables) = (cache.lock()?, Vec::new());
    cache.prune(&lock, manifest)?;
    announce_download(notifier, manifest, |layer| cache.missing_vector_bytes(layer));
    for layer in &manifest.layers {
        let table = match layer.vectors {
            Some(VectorsKept::Archived(_)) => cache.fetched_vectors(&lock, bucket, layer),
            Some(VectorsKept::InPlace) => bucket.vectors_in(&layer.folder()),
            None => continue,
        };
        match table {
            // A job must get as far as its publish, which mends the layer.
            Err(error)
                if error.is::<DamagedObject>()
                    && !bucket.is_replaced(manifest.edition.number, Deadline::USUAL) =>
            {
                notifier.warn(format!("{error:#}, so its vectors are not taken"));
            }
            table => tables.push(table?),
        }
    }
    Ok(Some(LentVectors { model, tables }))
}

fn announce_download(notifier: &Notifier, manifest: &Manifest, bytes: impl Fn(&Layer) -> u64) {
    let total = manifest.layers.iter().map(bytes).fold(0, u64::saturating_add);
    if total >= NOTICEABLE_BYTES {
        notifier.info(format!("downloading {} of {}", DecimalBytes(total), manifest.edition));
    }
}
