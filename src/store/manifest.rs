//! The one small file that says which generation answers, and which is being built.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Damaged, Store, WriteLock, bytes_under};
use crate::models::{Identity, ModelName};

const FORMAT: u64 = 1;
const FILE: &str = "kb-index.json";
const COPY: &str = "kb-index.copy";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub current: Option<Plan>,
    /// A rebuild in progress, which replaces `current` when it is whole.
    pub next: Option<Plan>,
    /// What is wrong with the file, if this had to be pieced together without it.
    #[serde(skip)]
    pub damage: Option<String>,
}

/// A generation, and the model that all of its vectors come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub id: String,
    pub model: Option<ModelChoice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelChoice {
    pub name: ModelName,
    /// Set before the first vector is stored.
    pub fingerprint: Option<String>,
    /// Of a served model, whose fingerprint tells little more than the width of its vectors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    pub is_multilingual: bool,
    /// The cosine that the model gives to texts with nothing in common.
    #[serde(default)]
    pub unrelated_cosine: f32,
    /// What the settings asked for at the time, so that a later change to them is noticed.
    pub setting: Option<String>,
}

#[derive(Serialize)]
struct Versioned<'a> {
    format: u64,
    #[serde(flatten)]
    manifest: &'a Manifest,
}

impl ModelChoice {
    /// Whether the two models' vectors can be compared.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_same_served = match (&self.identity, &other.identity) {
            (Some(own), Some(other)) => own.agrees_with(other),
            (own, other) => own == other,
        };
        self.name == other.name && self.fingerprint == other.fingerprint && is_same_served
    }
}

impl Manifest {
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.current.iter().chain(&self.next)
    }

    pub(super) fn names(&self, id: &str) -> bool {
        self.plans().any(|plan| plan.id == id)
    }

    pub fn plan_mut(&mut self, id: &str) -> Option<&mut Plan> {
        self.current.iter_mut().chain(&mut self.next).find(|plan| plan.id == id)
    }
}

impl Plan {
    /// Ids are never reused, so a long-running reader cannot take one generation for another.
    pub fn new(model: Option<ModelChoice>) -> Self {
        Self { id: format!("{:08x}", fastrand::u32(..)), model }
    }

    pub(super) fn is_id(text: &str) -> bool {
        text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

impl Store {
    /// The manifest, or else its copy, or else one that names the largest generation and no model. Taking a
    /// damaged one for empty would have every generation pruned.
    pub fn manifest(&self) -> Result<Manifest> {
        // Listed first, since a generation is named before it is made.
        let ids = self.generation_ids()?;
        let Damaged(damage) = match self.read_manifest(FILE, &ids) {
            Ok(manifest) => return Ok(manifest),
            Err(error) => error.downcast()?,
        };
        let recovered = self.read_manifest(COPY, &ids).or_else(|error| {
            error.downcast::<Damaged>()?;
            let largest = ids.iter().max_by_key(|id| bytes_under(&self.generation_folder(id).path()));
            let current = largest.map(|id| Plan { id: id.clone(), model: None });
            anyhow::Ok(Manifest { current, ..Manifest::default() })
        })?;
        Ok(Manifest { damage: Some(damage), ..recovered })
    }

    fn read_manifest(&self, file: &str, ids: &[String]) -> Result<Manifest> {
        let damaged = |fault: &str| Damaged(format!("{file} {fault}"));
        let Some(bytes) = self.folder.join(file).read()? else {
            ensure!(ids.is_empty(), damaged("is missing"));
            return Ok(Manifest::default());
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes).map_err(|_| damaged("is not JSON"))?;
        let format = json["format"].as_u64().ok_or_else(|| damaged("names no format"))?;
        ensure!(
            format <= FORMAT,
            "the index in {} has format {format}, from a newer kb, and this one reads up to {FORMAT}; upgrade kb, or delete that folder",
            self.folder().display()
        );
        let manifest: Manifest = serde_json::from_value(json).map_err(|_| damaged("is not a manifest"))?;
        let is_of_this_index = ids.is_empty() || ids.iter().any(|id| manifest.names(id));
        ensure!(
            is_of_this_index && manifest.plans().all(|plan| Plan::is_id(&plan.id)),
            damaged("names no generation")
        );
        Ok(manifest)
    }

    /// Changes the manifest as it is now, and mends it and its copy.
    pub fn update_manifest(&self, _: &WriteLock, change: impl FnOnce(&mut Manifest)) -> Result<Manifest> {
        let mut manifest = Manifest { damage: None, ..self.manifest()? };
        change(&mut manifest);
        let json = serde_json::to_vec_pretty(&Versioned { format: FORMAT, manifest: &manifest })?;
        for file in [FILE, COPY].map(|name| self.folder.join(name)) {
            if file.read()?.as_ref() != Some(&json) {
                file.write(&json)?;
            }
        }
        self.prune(&manifest)?;
        Ok(manifest)
    }
}
