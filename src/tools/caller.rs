//! The caller of a tool that looks things up.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::bounds::why_private;
use crate::collection::Corpus;
use crate::confined::resolve;
use crate::llm::CancellationToken;
use crate::search::SearchOptions;

/// Whoever calls a lookup: what they may see, and how much.
pub struct Caller<'a> {
    pub corpus: &'a Corpus,
    /// The tokens that a result may take.
    pub budget: usize,
    pub cancel: &'a CancellationToken,
    /// The user's own filter, which takes the place of any that a search names.
    pub filter: Option<SearchOptions>,
    /// The guards have seen the call itself, and the user has been asked if it opens a private file.
    pub is_cleared: bool,
    guard: &'a dyn Fn(&Path) -> bool,
    /// A guard may be a program, so it is asked once about each file.
    verdicts: RefCell<HashMap<String, bool>>,
}

impl<'a> Caller<'a> {
    pub fn new(
        corpus: &'a Corpus,
        budget: usize,
        cancel: &'a CancellationToken,
        guard: &'a dyn Fn(&Path) -> bool,
    ) -> Self {
        Self { corpus, budget, cancel, filter: None, is_cleared: false, guard, verdicts: RefCell::default() }
    }

    /// Takes a path as kb shows it.
    pub fn may_read(&self, path: &str) -> bool {
        *self.verdicts.borrow_mut().entry(path.to_owned()).or_insert_with(|| {
            match self.corpus.file_on_disk(path) {
                Some(file) => resolve(&file).is_ok_and(|file| (self.guard)(&file)),
                None => (self.guard)(Path::new(path)),
            }
        })
    }

    /// Whether a model may be shown these lines of a file. If so, the masker learns where they are from.
    pub fn may_quote(&self, path: &str, first_line: usize, text: &str) -> bool {
        let may_read = self.may_read(path);
        if may_read {
            self.corpus.workspace.masker.trace(path, first_line, text);
        }
        may_read
    }

    /// For a file that the caller names, where a search finds only indexed ones.
    pub fn ensure_may_open(&self, path: &str) -> Result<()> {
        if let Some(skip) = why_private(&self.corpus.workspace, path).filter(|_| !self.is_cleared) {
            bail!("{path} is not open to a model: it {skip}");
        }
        ensure!(self.may_read(path), "a guard withholds {path}");
        Ok(())
    }
}
