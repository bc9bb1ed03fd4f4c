//! Which models may a workspace's own files have kb load, and which places has the user been using all along?

use std::os::unix::fs::MetadataExt;

use anyhow::{Result, ensure};

use super::Index;
use crate::confined::{Confined, resolve};
use crate::models::ModelName;
use crate::source::stamp_of;
use crate::store::{FileEntry, Store};
use crate::workspace::{Grant, Trust, Workspace};

/// The last chunker of a kb that kept its data wherever a workspace said, without asking.
const LAST_CHUNKER_WITHOUT_PLACE_GRANTS: u32 = 2;

impl Index {
    /// Refuses a model that only `kb.toml` or the index names. Either may have come with a clone.
    pub fn ensure_trusted(&self, name: &ModelName) -> Result<()> {
        ensure!(
            self.model_grant(name).is_none_or(|grant| self.workspace.trusts(&grant)),
            "this workspace asks for the model {name}, which is off until you agree to it with `kb trust`"
        );
        Ok(())
    }

    /// The `reranker` setting, unless it waits for trust.
    pub fn reranker_setting(&self) -> Option<String> {
        self.workspace.reranker().filter(|setting| {
            let checked = self.parsed(setting).map_or(Ok(()), |name| self.ensure_trusted(&name));
            checked.inspect_err(|error| self.notifier.warn(error.to_string())).is_ok()
        })
    }

    /// One for each model that the workspace asks for and the user has not.
    pub fn model_grants(&self) -> Vec<Grant> {
        let settings = [self.workspace.model(), self.workspace.reranker()];
        let mut names: Vec<_> =
            settings.iter().flatten().filter_map(|setting| self.parsed(setting)).collect();
        let manifest = self.store.manifest().unwrap_or_default();
        names.extend(manifest.plans().filter_map(|plan| Some(plan.model.as_ref()?.name.clone())));
        names.sort_by_key(ModelName::to_string);
        names.dedup();
        names.iter().filter_map(|name| self.model_grant(name)).collect()
    }

    /// To name a model on the command line is to trust it, also once the cache has been emptied.
    pub(super) fn trust_model(&self, name: &ModelName) {
        if !name.is_pinned() {
            // Without a config folder to write to, the cache still vouches for it.
            let _ = Trust::of(&self.workspace.root).and_then(|trust| trust.add(&[grant_for(name)]));
        }
    }

    /// A server is the user's own, and a model in the cache is one that they have loaded before.
    fn model_grant(&self, name: &ModelName) -> Option<Grant> {
        let is_known = name.is_pinned()
            || matches!(name, ModelName::Server(_))
            || self.workspace.users_models().any(|setting| self.parsed(&setting).as_ref() == Some(name))
            || self.models.cache.holds(name);
        (!is_known).then(|| grant_for(name))
    }

    fn parsed(&self, setting: &str) -> Option<ModelName> {
        ModelName::parse(setting, &self.workspace.root).ok()
    }
}

fn grant_for(name: &ModelName) -> Grant {
    Grant::new("a model to download and run".into(), vec![name.to_string()], &[])
}

/// Trusts the places in which an older kb has kept this very workspace's data for this very user. A clone cannot
/// pose as one, since a file's stamp holds its inode and the nanosecond at which it was written.
pub(super) fn keep_places_in_use(workspace: &Workspace) -> Result<()> {
    let mut grants = workspace.place_grants();
    grants.retain(|grant| !workspace.trusts(grant));
    if grants.is_empty() {
        return Ok(());
    }
    let folder = resolve(&workspace.index_folder_asked_for())?;
    // SAFETY: `geteuid` has no preconditions.
    let is_users = folder.metadata()?.uid() == unsafe { libc::geteuid() };
    let store = Store::at(Confined::to(folder));
    let Some(plan) = store.manifest()?.current.filter(|_| is_users) else { return Ok(()) };
    let is_own_file = |path: &str| {
        workspace.absolute(path).canonicalize().is_ok_and(|file| {
            workspace.display(&file) == path && file.ancestors().any(|source| workspace.trusts_source(source))
        })
    };
    let is_proof = |entry: &FileEntry| {
        entry.chunker <= LAST_CHUNKER_WITHOUT_PLACE_GRANTS
            && entry.stamp.is_some_and(|stamp| stamp_of(workspace, &entry.path) == Some(stamp))
            && is_own_file(&entry.path)
    };
    if store.generation(&plan).snapshot()?.catalog.files.iter().any(is_proof) {
        Trust::of(&workspace.root)?.add(&grants)?;
    }
    Ok(())
}
