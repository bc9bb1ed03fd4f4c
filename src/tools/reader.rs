//! The caller of a tool that looks things up.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use crate::collection::Corpus;
use crate::confined::resolve;
use crate::llm::CancellationToken;
use crate::search::SearchOptions;

/// Whoever calls a lookup: what they may see, and how much.
pub struct Reader<'a> {
    pub corpus: &'a Corpus,
    /// The tokens that a result may take.
    pub budget: usize,
    pub cancel: &'a CancellationToken,
    /// The user's own filter, which takes the place of any that a search names.
    pub filter: Option<SearchOptions>,
    guard: &'a dyn Fn(&Path) -> bool,
    /// A guard may be a program, so it is asked once about each file.
    verdicts: RefCell<HashMap<String, bool>>,
}

impl<'a> Reader<'a> {
    pub fn new(
        corpus: &'a Corpus,
        budget: usize,
        cancel: &'a CancellationToken,
        guard: &'a dyn Fn(&Path) -> bool,
    ) -> Self {
        Self { corpus, budget, cancel, filter: None, guard, verdicts: RefCell::default() }
    }

    /// Takes a path as kb shows it.
    pub fn may_read(&self, path: &str) -> bool {
        *self.verdicts.borrow_mut().entry(path.to_owned()).or_insert_with(|| {
            let file = self.corpus.file_on_disk(path);
            file.is_none_or(|file| resolve(&file).is_ok_and(|file| (self.guard)(&file)))
        })
    }
}
