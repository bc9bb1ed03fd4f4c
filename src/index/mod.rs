//! What changed, and how does the store catch up? Knows nothing of search.

mod collection;
mod embedding;
mod events;
mod fresh;
mod keywords;
mod language;
mod lent;
mod plan;
mod queue;
mod reading;
mod recognition;
#[cfg(test)]
mod scale_benchmark;
mod status;
mod trust;
mod watch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use serde::Serialize;

pub use lent::LentVectors;
pub use status::{FileStatus, Status};
pub use watch::Watcher;

use self::recognition::Recognised;
use self::watch::Freshness;
use crate::models::{ModelName, Models};
use crate::notice::Notifier;
use crate::remark::{Remark, remark};
use crate::source::{self, Reason, Scan};
use crate::store::{Catalog, Patience, Store};
use crate::workspace::Workspace;

/// What [`Kb::index`](crate::Kb::index) should do. The default refreshes every source.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IndexOptions {
    /// Folders and files to add to the sources.
    pub paths: Vec<PathBuf>,
    /// Stop once keywords are searchable, before vectors and OCR.
    pub no_embed: bool,
    /// `english`, `multilingual`, a hub name, a folder, or `server:NAME`.
    pub model: Option<String>,
    /// Build a new index beside the old one, which answers until the new one is whole.
    pub rebuild: bool,
    /// A published snapshot, as `s3://bucket/docs` or a folder, whose vectors serve for identical text.
    pub vectors_from: Option<String>,
}

/// What an indexing run did, and what the index holds after it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct IndexReport {
    pub files: usize,
    pub chunks: usize,
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    /// The chunks that this run embedded.
    pub embedded: usize,
    /// The scanned pages and pictures that it read by OCR.
    pub recognised: usize,
    /// The files that OCR has yet to look at.
    pub waiting_for_ocr: usize,
    /// The files that are indexed without something that kb cannot read.
    pub incomplete: usize,
    /// The chunks whose vectors it took from a snapshot, if it was given one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused: Option<usize>,
    /// How many files and folders were left out, by reason.
    pub skipped: BTreeMap<String, usize>,
    pub model: Option<String>,
    /// The files that the disk failed to deliver, whose entries stay as they were.
    #[serde(skip)]
    pub(crate) undelivered: Vec<String>,
    /// The digests of the files that were read too soon after a write to get a stamp.
    #[serde(skip)]
    pub(crate) unstamped: BTreeMap<String, u64>,
}

/// Keeps a workspace's store true to its files. To search, it is a [`Collection`](crate::collection::Collection).
pub struct Indexer {
    workspace: Arc<Workspace>,
    models: Arc<Models>,
    notifier: Notifier,
    freshness: Freshness,
    store: Store,
    /// The last query found vectors missing, and somebody else making them.
    awaits_vectors: AtomicBool,
}

impl Indexer {
    pub fn new(workspace: Arc<Workspace>, models: Arc<Models>, notifier: Notifier) -> Self {
        // Where this finds no proof, `kb trust` is asked for.
        let _ = trust::keep_places_in_use(&workspace);
        Self {
            store: Store::at(workspace.index()),
            workspace,
            models,
            notifier,
            freshness: Freshness::default(),
            awaits_vectors: AtomicBool::default(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.workspace.root
    }

    pub fn update(&self, options: &IndexOptions, lent: Option<&LentVectors>) -> Result<IndexReport> {
        let mut named =
            options.model.as_deref().map(|name| ModelName::parse(name, ".".as_ref())).transpose()?;
        // A mistyped model or path is refused before anything has changed.
        self.store.manifest()?;
        if let Some(lent) = lent {
            named = Some(self.model_for(lent, named)?);
        }
        if let Some(name) = named.as_ref().filter(|name| !options.no_embed && !name.is_default()) {
            self.models.embedder(name)?;
        }
        self.workspace.add_sources(&options.paths)?;
        named.iter().for_each(|name| self.trust_model(name));

        let plan = self.plan_run(named.clone(), options)?;
        let generation = self.store.generation(&plan);
        let (scan, opened) = rayon::join(|| self.scan(), || generation.snapshot());
        let mut scan = scan?;
        let verified = opened.and_then(|snapshot| snapshot.verify(&self.store.wait_to_write()?));
        verified.or_else(|error| self.repair_keywords(&generation, error))?;
        retry_failures(&mut scan, &generation.snapshot()?.catalog);
        self.mend_recognised(&mut scan, &generation.snapshot()?.catalog)?;
        let mut report = self
            .update_keywords(&generation, &scan, Patience::Endless)?
            .context("the index stayed locked")?;

        report.reused = lent.map(|lent| self.borrow_vectors(&plan, lent)).transpose()?;
        let is_first_choice =
            named.is_none() && self.store.manifest()?.current.is_some_and(|current| current.id == plan.id);
        let embed = || match self.embed_all(&plan.id) {
            Err(error) if is_first_choice && error.is::<embedding::NoModel>() => {
                self.notifier.warn(format!("{error:#}"));
                Ok(0)
            }
            embedded => embedded,
        };
        if !options.no_embed {
            report.embedded = embed()?;
            match self.recognise_all(&generation) {
                Ok(Recognised { pages, added, files }) if files > 0 => {
                    (report.recognised, report.added) = (pages, report.added + added);
                    report.embedded += embed()?;
                }
                Ok(_) => {}
                Err(error) => self.notifier.warn(format!("OCR has stopped: {error:#}")),
            }
        }
        let plan = self.promote(&plan, !options.no_embed)?;
        self.prune_recognised(&scan, &generation)?;
        let catalog = &generation.snapshot()?.catalog;
        self.warn_of_waiting(catalog);
        Ok(IndexReport {
            waiting_for_ocr: catalog.waiting().count(),
            incomplete: catalog.indexed().filter(|file| !file.losses.is_empty()).count(),
            files: catalog.indexed().count(),
            chunks: catalog.chunk_count(),
            skipped: skip_counts(&scan, catalog),
            model: plan.model.map(|model| model.name.to_string()),
            ..report
        })
    }

    fn scan(&self) -> Result<Scan> {
        self.workspace.reload()?;
        let scan = source::scan(&self.workspace)?;
        let notices = [self.workspace.untrusted_sources_notice()?, self.workspace.untrusted_index_notice()];
        notices.into_iter().flatten().for_each(|notice| self.notifier.warn(notice));
        self.missing_source_warnings(&scan).for_each(|warning| self.notifier.warn(warning));
        Ok(scan)
    }

    fn missing_source_warnings(&self, scan: &Scan) -> impl Iterator<Item = Remark> {
        let missing = scan.missing_sources.iter().map(|source| {
            let forget = format!("{} --forget {source}", self.workspace.index_command());
            remark!(
                "{source} is missing or empty; its index is kept until it is back, or until `{forget}`",
                source,
                forget
            )
        });
        let failed = scan.skipped.iter().filter(|(_, skip)| skip.reason == Reason::Behind);
        missing.chain(failed.map(|(path, skip)| remark!("{path} {skip}; its index is kept", path, skip)))
    }
}

/// A read that failed or timed out may have been the machine's fault. Queries do not try it again; a run does.
fn retry_failures(scan: &mut Scan, catalog: &Catalog) {
    for file in &mut scan.files {
        let reason = catalog.get(&file.path).and_then(|entry| entry.skip.as_ref()).map(|skip| skip.reason);
        file.is_due_again = matches!(reason, Some(Reason::Unreadable | Reason::Broken));
    }
}

fn skip_counts(scan: &Scan, catalog: &Catalog) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for (_, skip) in status::skipped(scan, catalog) {
        *counts.entry(skip.reason.name()).or_default() += 1;
    }
    counts
}
