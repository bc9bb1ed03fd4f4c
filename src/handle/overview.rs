//! What a handle searches: its workspace, and the collections that stand in for that.

use anyhow::Result;
use serde::Serialize;

use super::Kb;
use crate::collection::{Collection, Edition, Origin};
use crate::index::Status;
use crate::publication::{Difference, Record};

#[derive(Serialize)]
pub struct Overview {
    #[serde(flatten)]
    pub workspace: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published: Option<PublishStatus>,
    /// Those that are searched in place of the workspace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub collections: Vec<CollectionStatus>,
}

/// The workspace's last publish.
#[derive(Serialize)]
pub struct PublishStatus {
    pub url: String,
    pub snapshot: Edition,
    /// Unknown while there is no index.
    pub unpublished: Option<Difference>,
}

#[derive(Serialize)]
pub struct CollectionStatus {
    pub name: String,
    #[serde(flatten)]
    pub origin: Origin,
    pub files: usize,
    pub chunks: usize,
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Edition>,
    /// Why it cannot be searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Kb {
    pub(crate) fn overview(&self) -> Result<Overview> {
        let selection = self.searched().into_iter().flat_map(|chosen| &chosen.selection);
        let collections = selection.map(|(name, origin)| self.collection_status(name, origin)).collect();
        let workspace = self.status()?;
        Ok(Overview { published: self.publish_status(&workspace)?, workspace, collections })
    }

    fn publish_status(&self, status: &Status) -> Result<Option<PublishStatus>> {
        let Some(record) = Record::of(self.workspace()) else { return Ok(None) };
        // Asking about an index does not build one.
        let state = (status.index_bytes > 0).then(|| self.indexer().state()).transpose()?;
        let unpublished = state.map(|state| record.unpublished(&state.snapshot.catalog));
        Ok(Some(PublishStatus { url: record.url, snapshot: record.snapshot, unpublished }))
    }

    fn collection_status(&self, name: &str, origin: &Origin) -> CollectionStatus {
        let mut status = CollectionStatus {
            name: name.to_owned(),
            origin: origin.clone(),
            files: 0,
            chunks: 0,
            model: None,
            snapshot: None,
            error: None,
        };
        match self.collection(name, origin).and_then(|collection| Ok((collection.state()?, collection))) {
            Ok((state, collection)) => {
                status.files = state.snapshot.catalog.indexed().count();
                status.chunks = state.snapshot.catalog.chunk_count();
                status.model = collection.model(&state).map(|model| model.name.to_string());
                status.snapshot = state.edition;
            }
            Err(error) => status.error = Some(format!("{error:#}")),
        }
        status
    }
}
