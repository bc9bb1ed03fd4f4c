//! Taking the vectors of identical text from elsewhere, in place of embedding it.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Indexer;
use super::embedding::made_them;
use crate::models::ModelName;
use crate::store::{ModelChoice, Patience, Plan, Upkeep, Vectors};

/// Somebody else's vectors, such as a published snapshot's.
pub struct LentVectors {
    pub model: ModelChoice,
    pub tables: Vec<Arc<Vectors>>,
}

impl Indexer {
    /// The model that a run must use for these vectors to fit. It is refused if the user has chosen another.
    pub(super) fn model_for(&self, lent: &LentVectors, named: Option<ModelName>) -> Result<ModelName> {
        let held = self.store.manifest()?.current.and_then(|plan| plan.model).map(|model| model.name);
        let setting = self.workspace.model().and_then(|setting| ModelName::parse(&setting, self.root()).ok());
        let (is_named, name) = (named.is_some(), &lent.model.name);
        let chosen = named.or(held).or(setting);
        if let Some(chosen) = &chosen {
            ensure!(
                chosen == name,
                "the snapshot's vectors are from the model {name}, and this index uses {chosen}; `--model {name}` switches"
            );
        }
        ensure!(
            is_named || self.models.is_users_own(&self.workspace, name),
            "the snapshot's vectors are from the model {name}, which kb does not download on a snapshot's word; add `--model {name}`"
        );
        Ok(name.clone())
    }

    /// Returns how many chunks got a vector.
    pub(super) fn borrow_vectors(&self, plan: &Plan, lent: &LentVectors) -> Result<usize> {
        let lock = self.store.lock_for_embedding(Patience::Endless)?.context("the vectors stayed locked")?;
        let generation = self.store.generation(plan);
        let (mut table, stored) = self.open_vectors(&generation, &lock, Upkeep::Thorough)?;
        let (embedder, snapshot) =
            (self.embedder_for_writing(&plan.id, &generation)?, generation.snapshot()?);
        let mut missing: HashSet<u64> = snapshot.vector_keys().collect();
        stored.iter().for_each(|key| _ = missing.remove(key));

        let mut taken = HashSet::new();
        for vectors in &lent.tables {
            let keys: HashSet<u64> = missing.extract_if(|&key| vectors.contains(key)).collect();
            if keys.is_empty() {
                continue;
            }
            ensure!(
                lent.model.fingerprint.as_deref() == Some(embedder.fingerprint())
                    && made_them(&embedder, vectors, &snapshot)? == Some(true),
                "the snapshot's vectors are not those that {} gives here; run `kb index` to embed the files",
                lent.model.name
            );
            table.copy_from(vectors, &keys)?;
            taken.extend(keys);
        }
        table.tidy(Upkeep::Thorough)?;
        Ok(snapshot.vector_keys().filter(|key| taken.contains(key)).count())
    }
}
