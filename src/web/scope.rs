//! Which collections a request draws on. Each is kept up to date from the first time that it is asked for.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;

use super::Site;
use super::reply::Refusal;
use crate::Kb;
use crate::collection::{ALL, Origin, Registry};
use crate::index::{Indexer, Watcher};
use crate::location::{is_collection_name, split_address};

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
        let kb = self.kb.among(self.select(collections).map_err(Refusal::bad_request)?);
        kb.indexers().into_iter().for_each(|(_, indexer)| self.watch(indexer));
        Ok(kb)
    }

    fn select(&self, names: &[&str]) -> Result<Vec<(String, Origin)>> {
        let registry = Registry::load()?;
        let is_unlisted =
            |name: &String| names.contains(&name.as_str()) && !registry.collections.contains_key(name);
        let own = self.own_name(&registry).filter(is_unlisted);
        let others: Vec<_> = names.iter().filter(|name| Some(**name) != own.as_deref()).collect();
        let mut selection = if others.is_empty() { Vec::new() } else { registry.select(&others)? };
        selection.extend(own.map(|name| (name, Origin::Folder(self.kb.workspace().root.clone()))));
        Ok(selection)
    }

    /// What the served folder is called among the collections, if it has sources. It need not be one of them.
    pub(super) fn own_name(&self, registry: &Registry) -> Option<String> {
        let workspace = Some(self.kb.workspace()).filter(|workspace| !workspace.is_new().unwrap_or(true))?;
        let own = Origin::Folder(workspace.root.clone());
        if let Some((name, _)) = registry.collections.iter().find(|(_, origin)| **origin == own) {
            return Some(name.clone());
        }
        let folder = workspace.root.file_name().unwrap_or_default().to_string_lossy();
        let words: Vec<_> = folder
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .collect();
        let names = [words.join("-"), "here".to_owned()]
            .into_iter()
            .chain((2..).map(|number| format!("here-{number}")));
        let is_free = |name: &String| {
            is_collection_name(name) && name != ALL && !registry.collections.contains_key(name)
        };
        names.into_iter().find(is_free)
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
        let mut watchers = self.watchers.lock();
        watchers.entry(indexer.root().to_owned()).or_insert_with(|| Watcher::start(vec![indexer], true));
    }
}
