//! Does a publisher continue the index that is at an address, or would it replace somebody else's?

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::git::Checkout;
use super::layer::Listed;
use super::manifest::{Layer, Manifest};
use super::record::Record;
use crate::text::{counted, digest};
use crate::workspace::Workspace;

/// What a snapshot says of where it came from. Readers get digests, and not the names.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lineage {
    /// The same in all the snapshots of one index.
    pub id: String,
    repository: Option<u64>,
    /// Which folders of the repository are indexed.
    sources: u64,
}

impl Lineage {
    /// That of a new index.
    pub fn of(workspace: &Workspace) -> Result<Self> {
        let checkout = Checkout(&workspace.root);
        let mut names = vec![checkout.prefix().unwrap_or_default()];
        for source in workspace.sources()? {
            let name = source.strip_prefix(&workspace.root).ok().map(|inner| inner.as_os_str());
            names.push(name.or(source.file_name()).unwrap_or_default().to_string_lossy().into_owned());
        }
        Ok(Self {
            id: Layer::new_id(),
            repository: checkout.origin().map(|origin| digest(&[origin.as_bytes()])),
            sources: digest(&Vec::from_iter(names.iter().map(String::as_bytes))),
        })
    }

    /// Takes over the earlier snapshot's id, if the workspace has published that index before, is a clone of
    /// the repository that it came from, or has much the same files.
    pub fn continuing(
        self,
        earlier: &Manifest,
        published: &[&Listed],
        now: &[&Listed],
        workspace: &Workspace,
    ) -> Result<Self> {
        let (checkout, edition) = (Checkout(&workspace.root), &earlier.edition);
        let commit = edition.commit.as_deref();
        ensure!(
            !commit.is_some_and(|commit| checkout.is_behind(commit)),
            "this checkout is older than the published {edition}; update it, or add --replace to go back"
        );
        let is_related = |theirs: &Self| {
            let is_same_repository = || {
                (self.repository.is_some() && self.repository == theirs.repository)
                    || commit.is_some_and(|commit| checkout.descends_from(commit))
            };
            Record::of(workspace).is_some_and(|record| record.has_published(theirs))
                || (self.sources == theirs.sources && is_same_repository())
        };
        let digests: HashMap<_, _> = now.iter().map(|file| (&file.path, file.digest)).collect();
        let present = published.iter().filter(|file| digests.contains_key(&file.path)).count();
        let unchanged = published.iter().filter(|file| digests.get(&file.path) == Some(&file.digest)).count();
        // Unrelated repositories share files too, such as a licence.
        let repositories = self.repository.zip(earlier.lineage.as_ref().and_then(|theirs| theirs.repository));
        let is_another_repository = repositories.is_some_and(|(ours, theirs)| ours != theirs);
        // Paths alone are weak evidence, but the publisher of a snapshot with no lineage may have no other.
        let shared = if earlier.lineage.is_some() { unchanged } else { present };
        let has_the_files = !is_another_repository && shared * 2 > published.len();
        ensure!(
            has_the_files || earlier.lineage.as_ref().is_some_and(is_related),
            "another workspace's index is there ({edition}), and this one has {unchanged} of its {}; \
             publish to another address, or add --replace to replace it",
            counted(published.len(), "file")
        );
        Ok(Self { id: earlier.lineage.as_ref().map_or(self.id, |theirs| theirs.id.clone()), ..self })
    }
}
