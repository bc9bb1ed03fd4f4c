//! The named collections that a handle and its clones have opened, each of them once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use crate::collection::{Collection, Corpus, Member, Origin};
use crate::index::Indexer;
use crate::models::Models;
use crate::notice::Notifier;
use crate::publication::{Replica, normal_url};
use crate::workspace::Workspace;

pub(super) type Selection = Vec<(String, Origin)>;

pub(super) struct Shelf {
    workspace: Arc<Workspace>,
    models: Arc<Models>,
    notifier: Notifier,
    /// The workspace's own, which a collection may also be.
    own: Arc<Indexer>,
    indexers: Mutex<HashMap<String, Arc<Indexer>>>,
    replicas: Mutex<HashMap<String, Arc<Replica>>>,
}

impl Shelf {
    pub fn new(own: &Arc<Indexer>, corpus: &Corpus) -> Arc<Self> {
        Arc::new(Self {
            workspace: corpus.workspace.clone(),
            models: corpus.models.clone(),
            notifier: corpus.notifier.clone(),
            own: own.clone(),
            indexers: Mutex::default(),
            replicas: Mutex::default(),
        })
    }

    pub fn corpus(self: &Arc<Self>, selection: &Selection) -> Corpus {
        let member = |(name, origin): &(String, Origin)| {
            let (shelf, owned_name, origin) = (self.clone(), name.clone(), origin.clone());
            Member::named(name, move || shelf.open(&owned_name, &origin))
        };
        let members = selection.iter().map(member).collect();
        Corpus::new(self.workspace.clone(), self.models.clone(), self.notifier.clone(), members)
    }

    pub fn open(&self, name: &str, origin: &Origin) -> Result<Arc<dyn Collection>> {
        match origin {
            Origin::Folder(folder) => Ok(self.indexer(name, folder)?),
            Origin::Url(url) => Ok(self.replica(name, url)?),
        }
    }

    fn replica(&self, name: &str, url: &str) -> Result<Arc<Replica>> {
        let mut replicas = self.replicas.lock();
        if let Some(replica) = replicas.get(url) {
            return Ok(replica.clone());
        }
        let replica = Replica::new(
            &normal_url(url)?,
            self.workspace.clone(),
            self.models.clone(),
            self.notifier.about(name),
        )?;
        Ok(replicas.entry(url.to_owned()).or_insert(Arc::new(replica)).clone())
    }

    pub fn indexer(&self, name: &str, folder: &Path) -> Result<Arc<Indexer>> {
        if folder == self.workspace.root {
            return Ok(self.own.clone());
        }
        let mut indexers = self.indexers.lock();
        if let Some(indexer) = indexers.get(name).filter(|known| known.root() == folder) {
            return Ok(indexer.clone());
        }
        let workspace = Workspace::at(folder)?;
        ensure!(workspace.exists(), "{} is no longer a workspace; run `kb index .` there", folder.display());
        let indexer =
            Arc::new(Indexer::new(workspace.into(), self.models.clone(), self.notifier.about(name)));
        indexers.insert(name.to_owned(), indexer.clone());
        Ok(indexer)
    }
}
