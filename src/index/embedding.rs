//! Giving vectors to the chunks that lack them, in committed steps and outside the write lock.

use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, anyhow, ensure};
use rustc_hash::FxHashSet;

use super::queue::Queue;
use super::{Indexer, language};
use crate::chunk::Chunk;
use crate::collection::Collection;
use crate::masking::Credentials;
use crate::models::{Batch, Embedder, LEAST_COSINE_OF_SAME_MODEL, ModelName, Windows};
use crate::store::{
    ChunkId, Damaged, EmbedLock, Generation, ModelChoice, Patience, Snapshot, Upkeep, VectorTable, Vectors,
};

/// A few seconds of work, which is all that an interruption can lose.
const CHUNKS_PER_STEP: usize = 256;
const STEPS_BETWEEN_TIDYING: usize = 16;
/// One chunk may be sent otherwise than it was, as when a part of it is masked.
const MOST_EMBEDDED_AGAIN: usize = 3;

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
        let (mut embedded, mut refused) = (0, Vec::new());
        // Files may change while this runs, so it looks again at the end.
        let snapshot = loop {
            let snapshot = generation.snapshot()?;
            let mut seen: FxHashSet<u64> = stored.iter().chain(&refused).copied().collect();
            let missing: Vec<_> = snapshot.ids().filter(|&id| seen.insert(snapshot.vector_key(id))).collect();
            if missing.is_empty() {
                break snapshot;
            }
            let embedder = self.embedder_for_writing(plan_id, &generation)?;
            let before = stored.len();
            let left = self.embed_chunks(&embedder, &snapshot, &missing, &mut table, &mut stored, goes_on)?;
            embedded += stored.len() - before;
            if stored.len() - before + left.len() < missing.len() {
                return Ok(embedded);
            }
            for id in left.iter().flat_map(|&key| snapshot.ids_with_vector_key(key)) {
                let (path, line) = (&snapshot.catalog.files[snapshot.file(id)].path, snapshot.start_line(id));
                self.notifier.warn(format!("the server refuses {path}:{line}, so only keywords find it"));
            }
            refused.extend(left);
        };
        let evicted = orphans_to_evict(&stored, &snapshot);
        table.remove(&evicted)?;
        table.tidy(upkeep)?;
        Ok(embedded)
    }

    /// Adds the key of each vector that it commits to `stored`, and returns those of the texts that a server
    /// refused. What came back before a failure is kept.
    fn embed_chunks(
        &self,
        embedder: &Embedder,
        snapshot: &Snapshot,
        ids: &[ChunkId],
        table: &mut VectorTable,
        stored: &mut Vec<u64>,
        goes_on: &dyn Fn() -> bool,
    ) -> Result<Vec<u64>> {
        let (batch_size, under_way) = embedder.batching();
        let step = CHUNKS_PER_STEP.max(batch_size * under_way);
        let mut masked = Credentials::default();
        let mut passage = |&id: &ChunkId| {
            let chunk = snapshot.chunk(id)?;
            if embedder.is_on_server() {
                masked.add_from(
                    &snapshot.catalog.files[snapshot.file(id)].path,
                    chunk.start_line,
                    &chunk.text,
                );
            }
            anyhow::Ok((snapshot.vector_key(id), passage_for(embedder, &chunk)))
        };
        let mut queue = Queue::new(snapshot, ids.to_vec());
        let batches = std::iter::from_fn(|| queue.take(batch_size, self.store.wanted_files()));
        let batches = batches.take_while(|_| goes_on()).map(|ids| ids.iter().map(&mut passage).collect());
        let (mut results, mut entries, mut done) = (embedder.embed_batches(batches), Vec::new(), 0);
        let task = self.notifier.task("embedding", ids.len() as u64);
        let outcome = std::thread::scope(|scope| {
            // The model goes on while a step waits for the disk.
            let (sender, steps) = mpsc::sync_channel(0);
            let committer = scope.spawn(move || commit_steps(steps, table, stored));
            let (mut outcome, mut refused) = (Ok(()), Vec::new());
            while done < ids.len() && outcome.is_ok() && !committer.is_finished() && goes_on() {
                task.report(done as u64);
                let Some(result) = results.next() else { break };
                outcome = result.map(|mut batch| {
                    done += batch.len();
                    refused
                        .extend(batch.extract_if(.., |(_, windows)| windows.is_empty()).map(|(key, _)| key));
                    entries.extend(batch);
                });
                if !entries.is_empty() && (entries.len() >= step || done == ids.len() || outcome.is_err()) {
                    // A committer that has stopped says why below.
                    let _ = sender.send(std::mem::take(&mut entries));
                }
            }
            drop(sender);
            committer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            outcome.map(|()| refused)
        });
        drop((results, task));
        masked.report("the embedding server").into_iter().for_each(|report| self.notifier.warn(report));
        outcome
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
    pub(super) fn embedder_for_writing(
        &self,
        plan_id: &str,
        generation: &Generation,
    ) -> Result<Arc<Embedder>> {
        let held = self.store.manifest()?.plan_mut(plan_id).and_then(|plan| plan.model.clone());
        if let Some(model) = held.as_ref().filter(|model| model.fingerprint.is_some()) {
            let embedder = self.embedder(model).context(NoModel)?;
            self.record_identity(plan_id, generation, model, &embedder).context(NoModel)?;
            return Ok(embedder);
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
            && made_them(&embedder, &vectors, snapshot)? != Some(true)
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
                    identity: embedder.identity(),
                    is_multilingual,
                    unrelated_cosine,
                    setting: self.workspace.model(),
                });
            }
        })?;
        Ok(embedder)
    }

    /// Where an index has none on record, a server must make one of its vectors again to show that it is the same.
    pub(super) fn record_identity(
        &self,
        plan_id: &str,
        generation: &Generation,
        model: &ModelChoice,
        embedder: &Embedder,
    ) -> Result<()> {
        let Some(identity) = embedder.identity().filter(|_| model.identity.is_none()) else { return Ok(()) };
        if let Some(vectors) = generation.vectors()? {
            ensure!(
                made_them(embedder, &vectors, &*generation.snapshot()?)? != Some(false),
                "the model {} has changed since it made the index's vectors; run `{} --rebuild`",
                model.name,
                self.workspace.index_command()
            );
        }
        // Where this cannot be written, the server is asked again next time.
        if let Ok(Some(lock)) = self.store.lock_for_writing(Patience::Moment) {
            let _ = self.store.update_manifest(&lock, |manifest| {
                if let Some(model) = manifest.plan_mut(plan_id).and_then(|plan| plan.model.as_mut()) {
                    model.identity = Some(identity);
                }
            });
        }
        Ok(())
    }
}

fn passage_for(embedder: &Embedder, chunk: &Chunk) -> (String, String) {
    if embedder.is_on_server() { chunk.for_remote_model() } else { chunk.for_model() }
}

/// Adds the key of each vector that it commits to `stored`.
fn commit_steps(
    steps: mpsc::Receiver<Batch<Windows>>,
    table: &mut VectorTable,
    stored: &mut Vec<u64>,
) -> Result<()> {
    for (entries, count) in steps.into_iter().zip(1..) {
        table.append(&entries)?;
        stored.extend(entries.iter().map(|(key, _)| key));
        if count % STEPS_BETWEEN_TIDYING == 0 {
            table.tidy(Upkeep::Midway)?;
        }
    }
    Ok(())
}

/// Whether embedding one of the chunks again gives the vector that is stored for it, if any has one.
pub(super) fn made_them(embedder: &Embedder, vectors: &Vectors, snapshot: &Snapshot) -> Result<Option<bool>> {
    let mut verdict = None;
    for id in snapshot.ids().filter(|&id| vectors.contains(snapshot.vector_key(id))).take(MOST_EMBEDDED_AGAIN)
    {
        let again = embedder.embed_passages(&[passage_for(embedder, &snapshot.chunk(id)?)])?.concat();
        let cosines =
            again.first().and_then(|vector| vectors.compare(vector, &[snapshot.vector_key(id)].into()).ok());
        if cosines.into_iter().flatten().any(|(_, cosine)| cosine >= LEAST_COSINE_OF_SAME_MODEL) {
            return Ok(Some(true));
        }
        verdict = Some(false);
    }
    Ok(verdict)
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
