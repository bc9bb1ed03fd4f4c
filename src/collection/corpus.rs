//! The collections that a query draws on, as if they were one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;

use super::view::Part;
use super::{Collection, State, View};
use crate::location::{address, split_address};
use crate::models::{Embedder, Models};
use crate::notice::Notifier;
use crate::platform;
use crate::remark::{Remark, remark};
use crate::source::{Document, Reason, Skip};
use crate::store::{ModelChoice, Snapshot};
use crate::workspace::Workspace;

type Opened = Arc<dyn Collection>;

/// Either the workspace's own index, or some named collections. A file of those has an address for
/// its path: `notes://ideas/boats.md`.
pub struct Corpus {
    /// Where kb runs, and whose settings hold. Its files need not be among those searched.
    pub workspace: Arc<Workspace>,
    pub models: Arc<Models>,
    pub notifier: Notifier,
    members: Vec<Member>,
    joined: Mutex<Option<Joined>>,
}

/// A collection that is opened when it is needed, since one that is away now may be back later.
pub struct Member {
    name: Option<String>,
    open: Box<dyn Fn() -> Result<Opened> + Send + Sync>,
}

/// The last snapshot that was made of several, and the name and commit of each.
struct Joined {
    commits: Vec<(Option<String>, Option<String>)>,
    snapshot: Arc<Snapshot>,
}

impl Member {
    pub fn unnamed(collection: Opened) -> Self {
        Self { name: None, open: Box::new(move || Ok(collection.clone())) }
    }

    pub fn named(name: &str, open: impl Fn() -> Result<Opened> + Send + Sync + 'static) -> Self {
        Self { name: Some(name.to_owned()), open: Box::new(open) }
    }

    fn part(&self) -> Result<Part> {
        let collection = (self.open)()?;
        Ok(Part { name: self.name.clone(), state: collection.state()?, collection })
    }
}

impl Corpus {
    pub fn new(
        workspace: Arc<Workspace>,
        models: Arc<Models>,
        notifier: Notifier,
        mut members: Vec<Member>,
    ) -> Self {
        // So the files of each stay together, and in this order, in a catalog that is sorted by address.
        members.sort_by_key(|member| address(member.name.as_deref(), ""));
        Self { workspace, models, notifier, members, joined: Mutex::default() }
    }

    /// Of its collections; none for a workspace's own index.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.iter().filter_map(|member| member.name.as_deref())
    }

    /// Every collection as it is now. One that cannot be reached is left out with a warning, unless none can.
    pub fn view(&self) -> Result<View> {
        let (mut parts, mut failures) = (Vec::new(), Vec::new());
        for (member, part) in self.members.iter().zip(self.in_parallel(Member::part)) {
            match (part, &member.name) {
                (Ok(part), _) => parts.push(part),
                (Err(error), None) => return Err(error),
                (Err(error), Some(name)) => failures.push((name, error)),
            }
        }
        if parts.is_empty() {
            let causes = failures.iter().map(|(name, error)| format!("cannot search {name}: {error:#}"));
            return Err(anyhow!(causes.collect::<Vec<_>>().join("\n")));
        }
        let mut view = View::new(self.join(&parts), parts);
        for (name, error) in failures {
            self.add_caveat(&mut view, remark!("the collection {name} is left out: {error}", name, error));
        }
        Ok(view)
    }

    /// On threads of their own, since a collection may wait for a lock or the network, and rayon's must not.
    fn in_parallel<T: Send>(&self, work: impl Fn(&Member) -> T + Sync) -> Vec<T> {
        if let [only] = &self.members[..] {
            return vec![work(only)];
        }
        std::thread::scope(|scope| {
            let threads: Vec<_> = self.members.iter().map(|member| scope.spawn(|| work(member))).collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            joined.map(|outcome| outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    }

    fn join(&self, parts: &[Part]) -> Arc<Snapshot> {
        if let [Part { name: None, state: State { snapshot, .. }, .. }] = parts {
            return snapshot.clone();
        }
        let commits =
            parts.iter().map(|part| (part.name.clone(), part.state.snapshot.commit.clone())).collect();
        let mut joined = self.joined.lock();
        joined.take_if(|joined| joined.commits != commits);
        let join = || {
            let snapshots: Vec<_> = parts.iter().map(|part| &*part.state.snapshot).collect();
            let snapshot =
                Snapshot::join(&snapshots, |at, path| Some(address(parts[at].name.as_deref(), path)));
            Joined { commits, snapshot: Arc::new(snapshot) }
        };
        joined.get_or_insert_with(join).snapshot.clone()
    }

    /// Warns, and keeps the warning for a caller that cannot see the terminal.
    pub fn add_caveat(&self, view: &mut View, caveat: Remark) {
        self.notifier.warn(&caveat);
        view.caveats.push(caveat);
    }

    fn reachable(&self) -> impl Iterator<Item = Opened> {
        self.members.iter().filter_map(|member| (member.open)().ok())
    }

    /// Those that have a name. One that cannot be reached is left out.
    pub fn named_collections(&self) -> impl Iterator<Item = Opened> {
        self.members.iter().filter(|member| member.name.is_some()).filter_map(|member| (member.open)().ok())
    }

    /// The models that a query is about to need, so that they can be loaded meanwhile.
    pub fn likely_models(&self) -> Vec<ModelChoice> {
        self.reachable().filter_map(|collection| collection.likely_model()).collect()
    }

    /// The very model that made the vectors of one of its collections.
    pub fn embedder(&self, model: &ModelChoice) -> Result<Arc<Embedder>> {
        let has_it = |collection: &Opened| {
            collection
                .likely_model()
                .is_some_and(|own| own.name == model.name && own.fingerprint == model.fingerprint)
        };
        self.reachable().find(has_it).context("the index's model changed during the search")?.embedder(model)
    }

    /// Says that files may have changed, so that the next view looks for itself.
    pub fn suspect(&self) {
        self.reachable().for_each(|collection| collection.suspect());
    }

    /// Says that a query has hit these files, so that they are the next to get vectors.
    pub fn prefer<'a>(&self, paths: impl Iterator<Item = &'a str> + Clone) {
        for member in &self.members {
            let own = paths.clone().map(split_address).filter(|(name, _)| *name == member.name.as_deref());
            let own: Vec<_> = own.map(|(_, path)| path).collect();
            if !own.is_empty()
                && let Ok(collection) = (member.open)()
            {
                collection.prefer(&own);
            }
        }
    }

    /// The collection that a path is in, and the path within it. A plain path is the workspace's, and gives none.
    fn holder<'a>(&self, path: &'a str) -> Result<Option<(Opened, &'a str)>, Skip> {
        let (Some(name), inner) = split_address(path) else { return Ok(None) };
        let member = self.members.iter().find(|member| member.name.as_deref() == Some(name));
        let member =
            member.ok_or_else(|| Reason::Outside.because("is in none of the collections searched"))?;
        let collection = (member.open)()
            .map_err(|error| Reason::Unreadable.because(remark!("cannot be read: {error}", error)))?;
        // Nothing else of another folder is open to whoever may search it.
        match collection.holds(inner) {
            true => Ok(Some((collection, inner))),
            false => Err(Reason::Outside.because("is not an indexed file")),
        }
    }

    /// The address of a file that was named without its collection, as JSON's `path` names it. Any other path,
    /// and one that several collections have, comes back as it is.
    pub fn complete_address(&self, path: &str) -> String {
        let addresses = self.names().map(|name| address(Some(name), path));
        match &addresses.filter(|address| self.holder(address).is_ok()).collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            _ => path.to_owned(),
        }
    }

    /// The address of a file that lies in the folder of one of its collections.
    pub fn address_of(&self, file: &Path) -> Option<String> {
        self.members.iter().find_map(|member| {
            let inner = file.strip_prefix(&(member.open)().ok()?.workspace()?.root).ok()?;
            Some(address(Some(member.name.as_deref()?), &platform::with_slashes(inner.to_str()?)))
        })
    }

    pub fn read_document(&self, path: &str) -> Result<Document, Skip> {
        match self.holder(path)? {
            Some((collection, inner)) => collection.read_document(inner),
            None => crate::source::read_document(&self.workspace, path),
        }
    }

    /// Whether the file is exactly as it was when it had this digest.
    pub fn is_unchanged(&self, path: &str, digest: u64) -> bool {
        match self.holder(path) {
            Ok(Some((collection, inner))) => collection.is_unchanged(inner, digest),
            Ok(None) => crate::source::content_digest(&self.workspace, path).is_ok_and(|now| now == digest),
            Err(_) => false,
        }
    }

    /// Calls `work` with the workspace that a file is in. A published collection has none.
    pub fn with_workspace_of<T>(&self, path: &str, work: impl FnOnce(&Workspace) -> T) -> Option<T> {
        match self.holder(path).ok()? {
            Some((collection, _)) => collection.workspace().map(work),
            None => Some(work(&self.workspace)),
        }
    }

    /// Where a file is on this machine. That of a published collection is nowhere.
    pub fn file_on_disk(&self, path: &str) -> Option<PathBuf> {
        match self.holder(path).ok()? {
            Some((collection, inner)) => Some(collection.workspace()?.absolute(inner)),
            None => Some(self.workspace.absolute(path)),
        }
    }
}
