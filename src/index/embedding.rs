//! Giving vectors to the chunks that lack them, in committed steps and outside the write lock.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;

use super::{Index, fresh, language};
use crate::models::{Embedder, ModelName};
use crate::store::{ChunkId, EmbedLock, Generation, ModelChoice, Patience, Snapshot, Upkeep, VectorTable};

/// A few seconds of work, which is all that an interruption can lose.
const CHUNKS_PER_STEP: usize = 256;
/// Progress is reported this often within a step.
const CHUNKS_PER_REPORT: usize = 64;
const STEPS_BETWEEN_TIDYING: usize = 16;

/// The model cannot be had, which leaves keyword search as it is.
#[derive(Debug)]
pub(super) struct NoModel;

impl std::fmt::Display for NoModel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("only keywords are indexed")
    }
}

impl Index {
    /// Embeds all that is missing, after any other process that is embedding.
    pub(super) fn embed_all(&self, plan_id: &str) -> Result<usize> {
        let mut lock = self.store.lock_for_embedding(Patience::Moment)?;
        if lock.is_none() {
            self.notifier.info("keywords are up to date; waiting for another kb process, which is embedding");
            lock = self.store.lock_for_embedding(Patience::Endless)?;
        }
        self.embed(plan_id, &lock.context("the vectors stayed locked")?, Upkeep::Thorough, &|| true)
    }

    /// Embeds until nothing is missing, or `goes_on` says no. Returns how many chunks it embedded.
    pub(super) fn embed(
        &self,
        plan_id: &str,
        lock: &EmbedLock,
        upkeep: Upkeep,
        goes_on: &dyn Fn() -> bool,
    ) -> Result<usize> {
        let Some(plan) = self.store.manifest()?.plan_mut(plan_id).cloned() else { return Ok(0) };
        let generation = self.store.generation(&plan);
        let (mut table, mut stored) = self.open_vectors(&generation, lock)?;
        let mut embedded = 0;
        // Files may change while this runs, so it looks again at the end.
        let snapshot = loop {
            let snapshot = generation.snapshot()?;
            let mut seen: FxHashSet<u64> = stored.iter().copied().collect();
            let missing: Vec<_> = snapshot.ids().filter(|&id| seen.insert(snapshot.vector_key(id))).collect();
            if missing.is_empty() {
                break snapshot;
            }
            let embedder = self.embedder_for_writing(plan_id, &snapshot)?;
            for (step, ids) in missing.chunks(CHUNKS_PER_STEP).enumerate() {
                let progress = |done| {
                    self.notifier.progress(
                        "embedding",
                        (step * CHUNKS_PER_STEP + done) as u64,
                        missing.len() as u64,
                    )
                };
                let Some(entries) = embed_step(&embedder, &snapshot, ids, goes_on, progress)? else {
                    return Ok(embedded);
                };
                table.append(&entries)?;
                stored.extend(entries.iter().map(|(key, _)| key));
                embedded += ids.len();
                if (step + 1) % STEPS_BETWEEN_TIDYING == 0 {
                    table.tidy(Upkeep::Midway)?;
                }
            }
            self.notifier.progress("embedding", missing.len() as u64, missing.len() as u64);
        };
        let evicted = orphans_to_evict(&stored, &snapshot);
        table.remove(&evicted)?;
        table.tidy(upkeep)?;
        Ok(embedded)
    }

    /// The table and its keys. One that cannot be read is started again.
    fn open_vectors<'a>(
        &self,
        generation: &Generation,
        lock: &'a EmbedLock,
    ) -> Result<(VectorTable<'a>, Vec<u64>)> {
        let stored = generation.vectors().or_else(|error| {
            self.warn_of_damage(&error);
            fresh::unless_damaged(error)?;
            generation.discard_vectors(lock).map(|()| None)
        })?;
        Ok((
            generation.vector_table(lock)?,
            stored.map(|vectors| vectors.keys().to_vec()).unwrap_or_default(),
        ))
    }

    /// Loads the generation's model, choosing one if it has none, and records it before any vector.
    fn embedder_for_writing(&self, plan_id: &str, snapshot: &Snapshot) -> Result<Arc<Embedder>> {
        let held = self.store.manifest()?.plan_mut(plan_id).and_then(|plan| plan.model.clone());
        if let Some(model) = held.as_ref().filter(|model| model.fingerprint.is_some()) {
            return self.embedder(model).context(NoModel);
        }
        let name = match held {
            Some(model) => model.name,
            None if language::is_much_not_english(snapshot)? => {
                let name = ModelName::multilingual();
                self.notifier.info(format!(
                    "much of this text is not English, so it gets the multilingual model, {name}"
                ));
                name
            }
            None => ModelName::english(),
        };
        let embedder = self.models.embedder(&name).context(NoModel)?;
        let (fingerprint, is_multilingual) =
            (Some(embedder.fingerprint().to_owned()), embedder.is_multilingual());
        let unrelated_cosine = embedder.unrelated_cosine()?;
        self.store.update_manifest(&self.store.wait_to_write()?, |manifest| {
            if let Some(plan) = manifest.plan_mut(plan_id) {
                plan.model = Some(ModelChoice {
                    name,
                    fingerprint,
                    is_multilingual,
                    unrelated_cosine,
                    setting: self.workspace.model(),
                });
            }
        })?;
        Ok(embedder)
    }

    /// The very model that made an index's vectors.
    pub fn embedder(&self, model: &ModelChoice) -> Result<Arc<Embedder>> {
        let embedder = self.models.embedder(&model.name)?;
        ensure!(
            model.fingerprint.as_deref() == Some(embedder.fingerprint()),
            "the model {} has changed since it made the index's vectors; run `kb index --rebuild`",
            model.name
        );
        Ok(embedder)
    }
}

type Entries = Vec<(u64, Vec<Vec<f32>>)>;

fn embed_step(
    embedder: &Embedder,
    snapshot: &Snapshot,
    ids: &[ChunkId],
    goes_on: &dyn Fn() -> bool,
    progress: impl Fn(usize),
) -> Result<Option<Entries>> {
    let mut entries = Vec::new();
    for ids in ids.chunks(CHUNKS_PER_REPORT) {
        if !goes_on() {
            return Ok(None);
        }
        progress(entries.len());
        let passages: Result<Vec<_>> = ids.iter().map(|&id| Ok(snapshot.chunk(id)?.for_model())).collect();
        let keys = ids.iter().map(|&id| snapshot.vector_key(id));
        entries.extend(keys.zip(embedder.embed_passages(&passages?)?));
    }
    Ok(Some(entries))
}

/// Vectors outlive their chunks, so that an undo or a switch back to a branch costs nothing. Once
/// such orphans outnumber the living, the oldest go.
fn orphans_to_evict(stored: &[u64], snapshot: &Snapshot) -> Vec<u64> {
    let mut seen: FxHashSet<u64> = snapshot.vector_keys().collect();
    let living = seen.len();
    let orphans: Vec<u64> = stored.iter().copied().filter(|&key| seen.insert(key)).collect();
    let excess = if orphans.len() > living { orphans.len() - living * 3 / 4 } else { 0 };
    orphans.into_iter().take(excess).collect()
}
