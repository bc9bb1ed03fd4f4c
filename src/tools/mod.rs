//! The tools that only look things up in the files. `kb ask`, the agent and `kb mcp` all serve them.

mod arguments;
pub mod bounds;
mod caller;
pub mod clip;
mod grep;
mod listing;
mod output;
mod read;
mod search;
mod sql;
mod symbol;

use anyhow::{Result, ensure};
use serde_json::Value;

pub use self::arguments::{GLOB, parse, spec};
pub use self::caller::Caller;
pub use self::listing::{files_matching, indexed_paths};
pub use self::output::{Excerpt, HINT_TOKENS, Output, Return, warnings, without_excerpts};
pub use self::read::file_to_read;
use crate::collection::Corpus;
use crate::llm::ToolSpec;
use crate::location::split_address;
use crate::search::SearchOptions;

pub const SEARCH: Lookup = Lookup { spec: search::spec, run: search::search };
pub const READ: Lookup = Lookup { spec: read::spec, run: read::read };
pub const SQL: Lookup = Lookup { spec: sql::spec, run: sql::sql };
pub const LOOKUPS: [Lookup; 6] = [
    SEARCH,
    READ,
    Lookup { spec: grep::spec, run: grep::grep },
    Lookup { spec: symbol::symbol_spec, run: symbol::symbol },
    Lookup { spec: symbol::outline_spec, run: symbol::outline },
    SQL,
];

#[derive(Clone, Copy)]
pub struct Lookup {
    pub spec: fn() -> ToolSpec,
    run: fn(&Value, &Caller) -> Result<Output>,
}

impl Lookup {
    pub fn call(&self, arguments: &Value, caller: &Caller) -> Result<Output> {
        let output = (self.run)(arguments, caller)?;
        for Excerpt { path, start_line, text, .. } in
            output.excerpts.iter().filter(|one| one.computation.is_none())
        {
            caller.corpus.workspace.masker.trace(path, *start_line, text);
        }
        Ok(output)
    }
}

/// The options for a `glob` argument. A model that names an unknown collection is told so.
pub fn narrowed_by(corpus: &Corpus, glob: Option<&str>) -> Result<SearchOptions> {
    let glob = glob.filter(|glob| !glob.is_empty());
    if let Some(name) = glob.and_then(|glob| split_address(glob).0) {
        ensure!(corpus.names().any(|known| known == name), "{name} is none of the collections searched");
    }
    Ok(SearchOptions { globs: Vec::from_iter(glob.map(str::to_owned)), ..SearchOptions::default() })
}
