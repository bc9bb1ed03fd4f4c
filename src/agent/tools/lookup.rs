//! The tools that only look things up in the files. The agent and `kb mcp` both serve them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::{Effect, Output, Scope, Tool, grep, read, search, symbol};
use crate::agent::bounds::resolve;
use crate::collection::Corpus;
use crate::llm::{CancellationToken, ToolSpec};

/// Kept back for the line that says what was left out.
pub const HINT_TOKENS: usize = 30;

pub const LOOKUPS: [Lookup; 5] = [
    Lookup { spec: search::spec, run: search::search },
    Lookup { spec: read::spec, run: read::read },
    Lookup { spec: grep::spec, run: grep::grep },
    Lookup { spec: symbol::symbol_spec, run: symbol::symbol },
    Lookup { spec: symbol::outline_spec, run: symbol::outline },
];

#[derive(Clone, Copy)]
pub struct Lookup {
    pub spec: fn() -> ToolSpec,
    pub run: fn(&Value, &Reader) -> Result<Output>,
}

/// Whoever calls a lookup: what they may see, and how much.
pub struct Reader<'a> {
    pub corpus: &'a Corpus,
    /// The tokens that a result may take.
    pub budget: usize,
    pub cancel: &'a CancellationToken,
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
        Self { corpus, budget, cancel, guard, verdicts: RefCell::default() }
    }

    /// Takes a path as kb shows it.
    pub fn may_read(&self, path: &str) -> bool {
        *self.verdicts.borrow_mut().entry(path.to_owned()).or_insert_with(|| {
            let file = self.corpus.file_on_disk(path);
            file.is_none_or(|file| resolve(&file).is_ok_and(|file| (self.guard)(&file)))
        })
    }
}

impl Tool for Lookup {
    fn spec(&self) -> ToolSpec {
        (self.spec)()
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let (corpus, guard) = (scope.agent.kb().corpus(), |file: &Path| scope.may_read(file));
        (self.run)(arguments, &Reader::new(corpus, scope.budget, scope.controls.cancel, &guard))
    }
}

/// What a result may lack, as lines for its end.
pub fn warnings(caveats: &[String]) -> String {
    caveats.iter().map(|caveat| format!("warning: {caveat}\n")).collect()
}
