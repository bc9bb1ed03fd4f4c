//! The one handle through which the command line, the servers and Rust programs reach kb.

mod overview;
mod shelf;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

pub use self::overview::{CollectionStatus, PublishStatus};
use self::shelf::{Selection, Shelf};
use crate::answer::{
    self, Answer, AnswerEvent, AskOptions, Cancellation, Progress, Request, Verification, VerifyOptions,
};
use crate::collection::{ALL, Collection, Corpus, Member, Origin, Registry};
use crate::index::{IndexOptions, IndexReport, Indexer, Status, Watcher};
use crate::llm::Llm;
use crate::models::Models;
use crate::notice::{Notice, Notifier};
use crate::publication;
use crate::search::{self, Hit, Purpose, SearchOptions};
use crate::workspace::Workspace;

/// A workspace with its index. Clones share the loaded models, and may be used from many threads.
#[derive(Clone)]
pub struct Kb {
    shared: Arc<Shared>,
    /// The collections that it searches in place of the workspace.
    chosen: Option<Arc<Chosen>>,
}

struct Shared {
    indexer: Arc<Indexer>,
    own: Corpus,
    shelf: Arc<Shelf>,
    /// A corpus keeps what it has joined, so each choice of collections has one.
    choices: Mutex<HashMap<Selection, Arc<Chosen>>>,
    /// Every collection, which is searched until the workspace gets a source.
    meanwhile: Option<Chosen>,
}

struct Chosen {
    selection: Selection,
    corpus: Corpus,
}

impl Kb {
    /// Opens the nearest workspace from `folder` upward. Where there is none, [`Kb::index`] will
    /// start one in `folder`, and until then all of the user's collections are searched.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder, |_| {})
    }

    /// As [`Kb::open`], with a listener for warnings and progress.
    pub fn open_with(
        folder: impl AsRef<Path>,
        listener: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (workspace, notifier) = (Workspace::find(folder.as_ref())?, Notifier::new(listener));
        let mut everything = None;
        if has_no_sources(&workspace) {
            // A fault in that list must not stop a new workspace from being made.
            let registry = Registry::load().inspect_err(|error| notifier.warn(format!("{error:#}")));
            everything = registry.and_then(|registry| registry.select(&[ALL])).ok();
        }
        let models = Arc::new(Models::new(&workspace.user, notifier.clone()));
        Ok(Self::assemble(workspace, models, notifier, everything))
    }

    /// A handle on another workspace, with this one's models and listener.
    pub(crate) fn for_workspace(&self, workspace: Workspace) -> Self {
        Self::assemble(workspace, self.shared.own.models.clone(), self.notifier().clone(), None)
    }

    fn assemble(
        workspace: Workspace,
        models: Arc<Models>,
        notifier: Notifier,
        meanwhile: Option<Selection>,
    ) -> Self {
        let workspace = Arc::new(workspace);
        let indexer = Arc::new(Indexer::new(workspace.clone(), models.clone(), notifier.clone()));
        let own = Corpus::new(workspace, models, notifier, vec![Member::unnamed(indexer.clone())]);
        let shelf = Shelf::new(&indexer, &own);
        let meanwhile = meanwhile.map(|selection| Chosen { corpus: shelf.corpus(&selection), selection });
        Self {
            shared: Arc::new(Shared { indexer, own, shelf, choices: Mutex::default(), meanwhile }),
            chosen: None,
        }
    }

    /// A handle that searches, answers and verifies in these named collections, or in `all` of them.
    /// [`Kb::index`] and [`Kb::status`] still concern the workspace.
    pub fn within(&self, collections: &[impl AsRef<str>]) -> Result<Self> {
        Ok(self.among(Registry::load()?.select(collections)?))
    }

    /// The same for collections that need not have been given their names for good.
    pub(crate) fn among(&self, selection: Vec<(String, Origin)>) -> Self {
        let mut choices = self.shared.choices.lock();
        let chosen = choices.entry(selection).or_insert_with_key(|selection| {
            Arc::new(Chosen { corpus: self.shared.shelf.corpus(selection), selection: selection.clone() })
        });
        Self { shared: self.shared.clone(), chosen: Some(chosen.clone()) }
    }

    /// Adds sources, and brings keywords and then vectors up to date.
    pub fn index(&self, options: &IndexOptions) -> Result<IndexReport> {
        let mut lent = None;
        if let Some(url) = &options.vectors_from {
            lent = publication::vectors_at(&publication::normal_url(url)?, self.notifier())?;
            if lent.is_none() {
                self.notifier().warn(format!("no vectors are published at {url}, so there are none to take"));
            }
        }
        self.indexer().update(options, lent.as_ref())
    }

    /// The passages that match best, as they are on the disk now. With globs or conditions, an empty query
    /// lists the files that pass, newest first.
    pub fn search(&self, query: &str, options: &SearchOptions) -> Result<Vec<Hit>> {
        let found = search::search(self.corpus(), query, options, Purpose::Browsing)?;
        Ok(found.hits(options.explain))
    }

    /// An answer with citations, or word that the files do not tell.
    pub fn ask(&self, question: &str, options: &AskOptions) -> Result<Answer> {
        self.ask_with(question, options, &Cancellation::default(), |_| {})
    }

    /// The one way in which the terminal, the page and workflows ask.
    pub(crate) fn answer(&self, request: &Request, on_progress: &mut dyn FnMut(Progress)) -> Result<Answer> {
        answer::ask(self.corpus(), request, on_progress)
    }

    /// As [`Kb::ask`], with a listener for the text as it is written. Once cancelled, it ends with an error:
    /// at once while a model writes, and otherwise after the search.
    pub fn ask_with(
        &self,
        question: &str,
        options: &AskOptions,
        cancellation: &Cancellation,
        mut listener: impl FnMut(AnswerEvent),
    ) -> Result<Answer> {
        answer::ask_streaming(self.corpus(), question, options, cancellation, &mut listener)
    }

    /// Splits a text into claims, and says of each whether the files support or contradict it.
    pub fn verify(&self, text: &str, options: &VerifyOptions) -> Result<Verification> {
        let llm = options.llm.as_ref().map(|llm| Llm::connect(llm, self.workspace())).transpose()?;
        answer::verify(self.corpus(), text, options, llm.as_ref(), &mut |_| Ok(()))
    }

    pub fn status(&self) -> Result<Status> {
        self.indexer().status()
    }

    /// Follows changes to the files that it searches, in the background and with vectors, until the watcher is
    /// dropped. Searches are up to date without one; with one, they need not look at the disk first.
    pub fn watch(&self) -> Watcher {
        Watcher::start(self.followed_indexers(), true)
    }

    pub(crate) fn followed_indexers(&self) -> Vec<Arc<Indexer>> {
        let searched = self.indexers().into_iter().map(|(_, indexer)| indexer);
        // A folder that is no workspace yet may become one.
        let is_waiting = self.chosen.is_none() && self.searched().is_some();
        searched.chain(is_waiting.then(|| self.indexer().clone())).collect()
    }

    /// Those of the indexes that it searches that are on this machine, each with its collection's name.
    pub(crate) fn indexers(&self) -> Vec<(Option<String>, Arc<Indexer>)> {
        let Some(chosen) = self.searched() else { return vec![(None, self.indexer().clone())] };
        let local = chosen.selection.iter().filter_map(|(name, origin)| match origin {
            Origin::Folder(folder) => {
                Some((Some(name.clone()), self.shared.shelf.indexer(name, folder).ok()?))
            }
            Origin::Url(_) => None,
        });
        local.collect()
    }

    pub(crate) fn has_chosen_collections(&self) -> bool {
        self.chosen.is_some()
    }

    fn searched(&self) -> Option<&Chosen> {
        self.chosen.as_deref().or(self.shared.meanwhile.as_ref().filter(|_| has_no_sources(self.workspace())))
    }

    /// What searches, answers and tools read.
    pub(crate) fn corpus(&self) -> &Corpus {
        self.searched().map_or(&self.shared.own, |chosen| &chosen.corpus)
    }

    /// The collection at this origin, whether or not it has been given the name yet.
    pub(crate) fn collection(&self, name: &str, origin: &Origin) -> Result<Arc<dyn Collection>> {
        self.shared.shelf.open(name, origin)
    }

    /// What writes the workspace's index, and knows its state.
    pub(crate) fn indexer(&self) -> &Arc<Indexer> {
        &self.shared.indexer
    }

    pub(crate) fn workspace(&self) -> &Workspace {
        &self.shared.own.workspace
    }

    pub(crate) fn models(&self) -> &Models {
        &self.shared.own.models
    }

    pub(crate) fn notifier(&self) -> &Notifier {
        &self.shared.own.notifier
    }
}

/// Whether `.kb/` exists does not tell: a chat makes one, to keep its conversation in.
fn has_no_sources(workspace: &Workspace) -> bool {
    workspace.is_new().unwrap_or(false)
}
