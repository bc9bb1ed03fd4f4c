//! What a tool is to the loop, and the tools that kb brings.

mod bash;
mod change;
mod find;
mod grep;
mod lookup;
mod output;
mod read;
mod reader;
mod rewind;
mod search;
mod symbol;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::lookup::LOOKUPS;
pub use self::output::{Excerpt, Output, without_excerpts};
pub use self::reader::Reader;
pub use self::rewind::Return;
use super::{Agent, Controls, Conversation, Mode};
use crate::collection::Corpus;
use crate::llm::{ToolSpec, Usage};
use crate::location::split_address;
use crate::search::SearchOptions;
use crate::workspace::Workspace;

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    fn effect(&self) -> Effect;

    /// What the user is shown before a call that changes something. An error spares them the question.
    fn preview(&self, arguments: &Value, _scope: &Scope) -> Result<String> {
        Ok(format!("{arguments:#}"))
    }

    /// An error goes back to the model as the call's result.
    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Runs beside other such calls, and in read-only turns.
    Reads,
    /// Writes kb's own notes, and nothing else.
    Remembers,
    /// Needs approval.
    Changes,
}

pub fn built_in() -> Vec<Arc<dyn Tool>> {
    let lookups = LOOKUPS.map(|lookup| Arc::new(lookup) as Arc<dyn Tool>);
    let others: Vec<Arc<dyn Tool>> = vec![
        Arc::new(find::Glob),
        Arc::new(find::ListDir),
        Arc::new(change::Write),
        Arc::new(change::Edit),
        Arc::new(bash::Bash),
        Arc::new(rewind::Rewind),
    ];
    lookups.into_iter().chain(others).collect()
}

/// The turn that a tool or an extension is working for.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub agent: &'a Agent,
    pub conversation: &'a Conversation,
    pub controls: Controls<'a>,
    pub mode: Mode,
    /// The tokens that a result may take. What is over is cut off.
    pub budget: usize,
    pub(crate) spent: &'a Mutex<Usage>,
}

impl Scope<'_> {
    pub fn workspace(&self) -> &Workspace {
        self.agent.kb.workspace()
    }

    /// A guard on reading a file also holds when a search comes upon it.
    pub fn may_read(&self, file: &Path) -> bool {
        self.agent.extensions.iter().all(|extension| extension.may_read(file, self))
    }

    /// Counts tokens towards the turn's usage.
    pub fn spend(&self, usage: Usage) {
        *self.spent.lock().unwrap_or_else(PoisonError::into_inner) += usage;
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
