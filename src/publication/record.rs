//! What a workspace remembers of its last publish, and what has changed since.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::lineage::Lineage;
use super::manifest::Manifest;
use crate::collection::Edition;
use crate::store::Catalog;
use crate::workspace::{Grant, Trust, Workspace};

const FILE: &str = "published.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub url: String,
    pub snapshot: Edition,
    /// Of every index that it has published, at any address.
    lineages: BTreeSet<String>,
    /// The digest of each file, by its path in the workspace.
    files: BTreeMap<String, u64>,
}

/// How many files differ from those of a snapshot.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct Difference {
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
}

impl Record {
    /// One that came with a stranger's folder counts as none, since it would choose where the files go.
    pub fn of(workspace: &Workspace) -> Option<Self> {
        let record: Self = serde_json::from_slice(&workspace.data().join(FILE).read().ok()??).ok()?;
        (record.version == FORMAT && workspace.trusts(&grant(&record.url))).then_some(record)
    }

    pub(super) fn keep(
        workspace: &Workspace,
        url: &str,
        manifest: &Manifest,
        catalog: &Catalog,
    ) -> Result<()> {
        let mut lineages = Self::of(workspace).map(|record| record.lineages).unwrap_or_default();
        lineages.extend(manifest.lineage.as_ref().map(|lineage| lineage.id.clone()));
        let files = catalog.indexed().map(|file| (file.path.clone(), file.digest)).collect();
        let record = Self {
            version: FORMAT,
            url: url.to_owned(),
            snapshot: manifest.edition.clone(),
            lineages,
            files,
        };
        Trust::of(&workspace.root)?.add(&[grant(url)])?;
        workspace.create_data_folder()?;
        workspace.data().join(FILE).write(&serde_json::to_vec(&record)?)
    }

    pub(super) fn has_published(&self, lineage: &Lineage) -> bool {
        self.lineages.contains(&lineage.id)
    }

    pub fn unpublished(&self, catalog: &Catalog) -> Difference {
        let mut difference = Difference { removed: self.files.len(), ..Difference::default() };
        for file in catalog.indexed() {
            match self.files.get(&file.path) {
                None => difference.added += 1,
                Some(&digest) => {
                    difference.removed -= 1;
                    difference.changed += usize::from(digest != file.digest);
                }
            }
        }
        difference
    }
}

impl Difference {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl std::fmt::Display for Difference {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} added, {} changed, {} removed", self.added, self.changed, self.removed)
    }
}

fn grant(url: &str) -> Grant {
    Grant::new("an address that was published to".into(), vec![url.to_owned()], &[])
}
