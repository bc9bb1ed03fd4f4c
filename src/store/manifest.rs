//! The one small file that says which generation answers, and which is being built.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Damaged, Store, WriteLock};
use crate::models::ModelName;

const FORMAT: u64 = 1;
const FILE: &str = "kb-index.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub current: Option<Plan>,
    /// A rebuild in progress, which replaces `current` when it is whole.
    pub next: Option<Plan>,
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

impl Manifest {
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.current.iter().chain(&self.next)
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
    pub fn manifest(&self) -> Result<Manifest> {
        let path = self.folder.join(FILE);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Manifest::default()),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let damaged = |error: serde_json::Error| Damaged(format!("{FILE}: {error}"));
        let json: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        let format = json["format"].as_u64().ok_or_else(|| Damaged(format!("{FILE} names no format")))?;
        ensure!(
            format <= FORMAT,
            "the index in {} has format {format}, from a newer kb, and this one reads up to {FORMAT}; upgrade kb, or delete that folder",
            self.folder.display()
        );
        let manifest: Manifest = serde_json::from_value(json).map_err(damaged)?;
        ensure!(
            manifest.plans().all(|plan| Plan::is_id(&plan.id)),
            Damaged(format!("{FILE} names no generation"))
        );
        Ok(manifest)
    }

    /// Changes the manifest as it is now. A damaged one counts as empty.
    pub fn update_manifest(&self, _: &WriteLock, change: impl FnOnce(&mut Manifest)) -> Result<Manifest> {
        let before = match self.manifest() {
            Err(error) if error.is::<Damaged>() => None,
            manifest => Some(manifest?),
        };
        let mut manifest = before.clone().unwrap_or_default();
        change(&mut manifest);
        if before.as_ref() != Some(&manifest) {
            let json = serde_json::to_vec_pretty(&Versioned { format: FORMAT, manifest: &manifest })?;
            crate::atomic::write(&self.folder.join(FILE), &json)?;
        }
        self.prune(&manifest)?;
        Ok(manifest)
    }
}
