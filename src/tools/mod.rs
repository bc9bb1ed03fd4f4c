//! The tools that only look things up in the files. `kb ask`, the agent and `kb mcp` all serve them.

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

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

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

/// Descriptions are terse because every one of them is in every request, even in a 4,096-token window.
pub fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    ToolSpec {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    }
}

pub fn glob_parameter() -> Value {
    json!({"type": "string", "description": "Only these files: src/**, *.md, !tests"})
}

/// The options for a `glob` argument. A model that names an unknown collection is told so.
pub fn narrowed_by(corpus: &Corpus, glob: Option<&str>) -> Result<SearchOptions> {
    let glob = glob.filter(|glob| !glob.is_empty());
    if let Some(name) = glob.and_then(|glob| split_address(glob).0) {
        ensure!(corpus.names().any(|known| known == name), "{name} is none of the collections searched");
    }
    Ok(SearchOptions { globs: Vec::from_iter(glob.map(str::to_owned)), ..SearchOptions::default() })
}

/// Adds the parameters that `Conditions::from_parameters` reads.
pub fn with_conditions(mut properties: Value) -> Value {
    for (name, description) in [
        ("tag", "A note's tag"),
        ("since", "2026-03-01 or 7d"),
        ("until", "Last date"),
        ("where", "Front matter key=value"),
    ] {
        properties[name] = json!({"type": "string", "description": description});
    }
    properties
}

pub fn parse<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    T::deserialize(arguments).map_err(|error| anyhow!("bad arguments: {error}"))
}
