//! The one handle through which the command line, the servers and Rust programs reach kb.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::answer::{self, Answer, AskOptions, Verification, VerifyOptions};
use crate::index::{Index, IndexOptions, IndexReport, Status, Watcher};
use crate::llm::Llm;
use crate::notice::{Notice, Notifier};
use crate::search::{self, Hit, Purpose, SearchOptions};
use crate::workspace::Workspace;

/// A workspace with its index. Clones share the loaded models, and may be used from many threads.
#[derive(Clone)]
pub struct Kb {
    pub(crate) index: Arc<Index>,
}

impl Kb {
    /// Opens the nearest workspace from `folder` upward. Where there is none, [`Kb::index`] will
    /// start one in `folder`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder, |_| {})
    }

    /// As [`Kb::open`], with a listener for warnings and progress.
    pub fn open_with(
        folder: impl AsRef<Path>,
        listener: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Result<Self> {
        Ok(Self { index: Arc::new(Index::new(Workspace::find(folder.as_ref())?, Notifier::new(listener))) })
    }

    /// Adds sources, and brings keywords and then vectors up to date.
    pub fn index(&self, options: &IndexOptions) -> Result<IndexReport> {
        self.index.update(options)
    }

    /// The passages that match best, as they are on the disk now.
    pub fn search(&self, query: &str, options: &SearchOptions) -> Result<Vec<Hit>> {
        let found = search::search(&self.index, query, options, Purpose::Browsing)?;
        Ok(found.ranked.iter().map(|ranked| ranked.to_hit(options.explain)).collect())
    }

    /// An answer with citations, or word that the files do not tell.
    pub fn ask(&self, question: &str, options: &AskOptions) -> Result<Answer> {
        answer::ask(&self.index, question, options)
    }

    /// Splits a text into claims, and says of each whether the files support or contradict it.
    pub fn verify(&self, text: &str, options: &VerifyOptions) -> Result<Verification> {
        let llm = options.llm.as_ref().map(|llm| Llm::connect(llm, &self.workspace().root)).transpose()?;
        answer::verify(&self.index, text, options, llm.as_ref(), &mut |_| Ok(()))
    }

    pub fn status(&self) -> Result<Status> {
        self.index.status()
    }

    /// Follows changes in the background, vectors included, until the watcher is dropped.
    pub(crate) fn watch(&self) -> Watcher {
        Watcher::start(self.index.clone(), true)
    }

    pub(crate) fn workspace(&self) -> &Workspace {
        &self.index.workspace
    }
}
