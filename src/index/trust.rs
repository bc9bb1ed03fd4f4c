//! Which models does a workspace ask for, and which places has the user been using all along?

use anyhow::Result;

use super::Indexer;
use crate::confined::{Confined, resolve};
use crate::models::ModelName;
use crate::platform::{self, PathExt};
use crate::source::stamp_of;
use crate::store::{FileEntry, Store};
use crate::workspace::{Grant, Trust, Workspace};

/// The last chunker of a kb that kept its data wherever a workspace said, without asking.
const LAST_CHUNKER_WITHOUT_PLACE_GRANTS: u32 = 2;

impl Indexer {
    /// One for each model that the workspace asks for and the user has not.
    pub fn model_grants(&self) -> Vec<Grant> {
        let settings = [self.workspace.model(), self.workspace.reranker()];
        let mut names: Vec<_> = settings
            .iter()
            .flatten()
            .filter_map(|setting| ModelName::parse(setting, self.root()).ok())
            .collect();
        let manifest = self.store.manifest().unwrap_or_default();
        names.extend(manifest.plans().filter_map(|plan| Some(plan.model.as_ref()?.name.clone())));
        names.sort_by_key(ModelName::to_string);
        names.dedup();
        names
            .iter()
            .filter(|name| !self.models.is_users_own(&self.workspace, name))
            .map(ModelName::grant)
            .collect()
    }

    /// To name a model on the command line is to trust it, also once the cache has been emptied.
    pub(super) fn trust_model(&self, name: &ModelName) {
        if !name.is_pinned() {
            // Without a config folder to write to, the cache still vouches for it.
            let _ = Trust::of(&self.workspace.root).and_then(|trust| trust.add(&[name.grant()]));
        }
    }
}

/// Trusts the places in which an older kb has kept this very workspace's data for this very user. A clone cannot
/// pose as one, since a file's stamp holds its inode and the nanosecond at which it was written.
pub(super) fn keep_places_in_use(workspace: &Workspace) -> Result<()> {
    let mut grants = workspace.place_grants();
    grants.retain(|grant| !workspace.trusts(grant));
    let folder = workspace.index_folder_asked_for();
    if grants.is_empty() || !platform::is_users_own(&folder)? {
        return Ok(());
    }
    let store = Store::at(Confined::to(resolve(&folder)?));
    let Some(plan) = store.manifest()?.current else { return Ok(()) };
    let is_own_file = |path: &str| {
        workspace.absolute(path).canonical().is_ok_and(|file| {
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
