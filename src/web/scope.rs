//! Which collections a request draws on. Each is kept up to date from the first time that it is asked for.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;

use super::Site;
use super::reply::Refusal;
use crate::Kb;
use crate::index::{Indexer, Watcher};
use crate::location::split_address;

/// The collections that the parameter `in` names, or else what kb was started with.
pub struct Within(pub Kb);

impl FromRequestParts<Arc<Site>> for Within {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, site: &Arc<Site>) -> Result<Self, Refusal> {
        let parameters = Query::<HashMap<String, String>>::try_from_uri(&request.uri)?;
        let names = parameters.get("in").into_iter().flat_map(|names| names.split(','));
        site.within(&names.filter(|name| !name.is_empty()).collect::<Vec<_>>()).map(Self)
    }
}

impl Site {
    fn within(&self, collections: &[&str]) -> Result<Kb, Refusal> {
        if collections.is_empty() {
            return Ok(self.kb.clone());
        }
        let kb = self.kb.within(collections).map_err(Refusal::bad_request)?;
        kb.indexers().into_iter().for_each(|(_, indexer)| self.watch(indexer));
        Ok(kb)
    }

    /// The handle that can read a file, so that its address opens whatever is being searched.
    pub(super) fn holding(&self, path: &str) -> Result<Kb, Refusal> {
        self.within(split_address(path).0.as_slice())
    }

    /// `searched` if the file is among what that searches.
    pub(super) fn around(&self, path: &str, searched: Kb) -> Result<Kb, Refusal> {
        let is_searched = searched.corpus().names().any(|name| Some(name) == split_address(path).0);
        if is_searched { Ok(searched) } else { self.holding(path) }
    }

    pub(super) fn watch(&self, indexer: Arc<Indexer>) {
        let mut watchers = self.watchers.lock().unwrap_or_else(PoisonError::into_inner);
        watchers.entry(indexer.root().to_owned()).or_insert_with(|| Watcher::start(vec![indexer], true));
    }
}
