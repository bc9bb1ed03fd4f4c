//! Giving vectors to the chunks that lack them, in committed steps and outside the write lock.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rustc_hash::FxHashSet;

use super::{Indexer, language};
use crate::collection::Collection;
use crate::models::{Embedder, ModelName};
use crate::store::{
    ChunkId, Damaged, EmbedLock, Generation, ModelChoice, Patience, Snapshot, Upkeep, VectorTable, Vectors,
};

/// A few seconds of work, which is all that an interruption can lose.
const CHUNKS_PER_STEP: usize = 256;
/// Progress is reported this often within a step.
const CHUNKS_PER_REPORT: usize = 64;
const STEPS_BETWEEN_TIDYING: usize = 16;

/// A model gives the same vector again, to within what another processor rounds differently.
const LEAST_COSINE_OF_SAME_MODEL: f32 = 0.99;

/// The model cannot be had, which leaves keyword search as it is.
#[derive(Debug)]
pub(super) struct NoModel;

impl std::fmt::Display for NoModel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("only keywords are indexed")
    }
}

impl Indexer {
    /// Embeds all that is missing, after any other process that is embedding.
    pub(super) fn embed_all(&self, plan_id: &str) -> Result<usize> {
        let mut lock = self.store.lock_for_embedding(Patience::Moment)?;
        if lock.is_none() {
            self.notifier.info("keywords are up to date; waiting for another kb process, which is embedding");
            lock = self.store.lock_for_embedding(Patience::Endless)?;
        }
        let lock = lock.context("the vectors stayed locked")?;
        let embed = || self.embed(plan_id, &lock, Upkeep::Thorough, &|| true);
        // Damage that only writing brings to light is mended at the start of the second try.
        embed().or_else(|error| if error.is::<Damaged>() { embed() } else { Err(error) })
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
        let (mut table, mut stored) = self.open_vectors(&generation, lock, upkeep)?;
        if !stored.is_empty() && plan.model.is_none_or(|model| model.fingerprint.is_none()) {
            self.embedder_for_writing(plan_id, &generation)?;
        }
        let mut embedded = 0;
        // Files may change while this runs, so it looks again at the end.
        let snapshot = loop {
            let snapshot = generation.snapshot()?;
            let mut seen: FxHashSet<u64> = stored.iter().copied().collect();
            let missing: Vec<_> = snapshot.ids().filter(|&id| seen.insert(snapshot.vector_key(id))).collect();
            if missing.is_empty() {
                break snapshot;
            }
            let embedder = self.embedder_for_writing(plan_id, &generation)?;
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

    /// The table and its keys, once what is damaged has been left behind.
    pub(super) fn open_vectors<'a>(
        &self,
        generation: &Generation,
        lock: &'a EmbedLock,
        upkeep: Upkeep,
    ) -> Result<(VectorTable<'a>, Vec<u64>)> {
        // A table that can still be opened is not copied while a query waits.
        let reported = || if upkeep == Upkeep::Hurried { Ok(()) } else { generation.reported_damage() };
        if let Err(error) = generation.vectors().and_then(|_| reported()) {
            self.warn_of_damage(&error.downcast::<Damaged>()?.0);
            generation.set_vectors_aside(lock)?;
        }
        let table = generation.vector_table(lock)?;
        Ok((table, generation.vectors()?.map(|vectors| vectors.keys().to_vec()).unwrap_or_default()))
    }

    /// Loads the generation's model, choosing one if it has none, and records it before any vector.
    fn embedder_for_writing(&self, plan_id: &str, generation: &Generation) -> Result<Arc<Embedder>> {
        let held = self.store.manifest()?.plan_mut(plan_id).and_then(|plan| plan.model.clone());
        if let Some(model) = held.as_ref().filter(|model| model.fingerprint.is_some()) {
            return self.embedder(model).context(NoModel);
        }
        let snapshot = &*generation.snapshot()?;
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
        let embedder = self
            .models
            .ensure_trusted(&self.workspace, &name)
            .and_then(|()| self.models.embedder(&name))
            .context(NoModel)?;
        if let Some(vectors) = generation.vectors()?
            && !made_them(&embedder, &vectors, snapshot)?
        {
            let advice = anyhow!(
                "the index has lost the name of its model, which is not {name}; \
                 `kb index --model NAME` with the right one keeps its vectors, and `kb index --rebuild` makes new ones"
            );
            return Err(advice.context(NoModel));
        }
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
}

/// Whether embedding one of the chunks again gives the vector that is stored for it.
fn made_them(embedder: &Embedder, vectors: &Vectors, snapshot: &Snapshot) -> Result<bool> {
    let Some(id) = snapshot.ids().find(|&id| vectors.contains(snapshot.vector_key(id))) else {
        return Ok(false);
    };
    let again = embedder.embed_passages(&[snapshot.chunk(id)?.for_model()])?.concat();
    let cosines =
        again.first().and_then(|vector| vectors.compare(vector, &[snapshot.vector_key(id)].into()).ok());
    Ok(cosines
        .is_some_and(|cosines| cosines.into_values().any(|cosine| cosine >= LEAST_COSINE_OF_SAME_MODEL)))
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
