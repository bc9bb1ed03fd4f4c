//! A workspace's index as search sees it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;

use super::Indexer;
use crate::collection::{Collection, State, same_embedder};
use crate::models::Embedder;
use crate::source::{Document, Skip, content_digest, read_document, stamp_of};
use crate::store::{FileEntry, ModelChoice, Patience, Vectors};
use crate::workspace::Workspace;

impl Collection for Indexer {
    fn state(&self) -> Result<State> {
        self.fresh_state()
    }

    fn model(&self, state: &State) -> Option<ModelChoice> {
        let has_vectors = || self.store.generation(&state.plan).has_vectors();
        state.plan.model.clone().filter(|model| model.fingerprint.is_some() && has_vectors())
    }

    fn likely_model(&self) -> Option<ModelChoice> {
        self.store.manifest().ok()?.current?.model.filter(|model| model.fingerprint.is_some())
    }

    fn embedder(&self, model: &ModelChoice) -> Result<Arc<Embedder>> {
        self.models.ensure_trusted(&self.workspace, &model.name)?;
        let remedy = format!("run `{} --rebuild`", self.workspace.index_command());
        same_embedder(&self.models.embedder(&model.name)?, model, &remedy)
    }

    fn vectors(&self, state: &mut State) -> Result<Vec<Arc<Vectors>>> {
        Ok(Vec::from_iter(self.fresh_vectors(state)?))
    }

    fn is_being_embedded(&self) -> bool {
        matches!(self.store.lock_for_embedding(Patience::None), Ok(None))
    }

    fn holds(&self, path: &str) -> bool {
        let plan = self.store.manifest().ok().and_then(|manifest| manifest.current);
        let snapshot = plan.and_then(|plan| self.store.generation(&plan).snapshot().ok());
        let is_indexed = |entry: &FileEntry| entry.skip.is_none() && entry.path == path;
        // An index that came with a clone may name any file, but cannot have its stamp.
        let is_known =
            |entry: &FileEntry| entry.stamp.is_some() && entry.stamp == stamp_of(&self.workspace, path);
        snapshot.is_some_and(|snapshot| {
            snapshot.catalog.get(path).is_some_and(|entry| is_indexed(entry) && is_known(entry))
        }) || self.state().is_ok_and(|state| state.current_files().any(is_indexed))
    }

    fn read_document(&self, path: &str) -> Result<Document, Skip> {
        read_document(&self.workspace, path)
    }

    fn is_unchanged(&self, path: &str, digest: u64) -> bool {
        content_digest(&self.workspace, path).is_ok_and(|now| now == digest)
    }

    fn suspect(&self) {
        self.freshness.suspect();
    }

    fn prefer(&self, paths: &[&str]) {
        if self.awaits_vectors.swap(false, Ordering::Relaxed) {
            // A query that may not write still has its answer.
            let _ = self.store.want_files(paths);
        }
    }

    fn workspace(&self) -> Option<&Workspace> {
        Some(&self.workspace)
    }
}
