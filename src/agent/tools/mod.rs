//! What a tool is to the loop, and the tools that kb brings.

mod bash;
mod change;
mod find;
mod lookup;
mod rewind;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::Value;

use super::{Agent, Controls, Conversation, Mode};
use crate::Citation;
use crate::llm::{ToolSpec, Usage};
use crate::tools::{Caller, LOOKUPS};
pub use crate::tools::{Excerpt, Output, parse, spec};
use crate::workspace::Workspace;

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    fn effect(&self) -> Effect;

    /// What the user is shown before a call that changes something. An error spares them the question.
    fn preview(&self, arguments: &Value, _scope: &Scope) -> Result<String> {
        Ok(format!("{arguments:#}"))
    }

    /// Says so if the call opens something ignored or hidden, which needs approval as a change does.
    fn private_path(&self, _arguments: &Value, _scope: &Scope) -> Option<String> {
        None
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
    /// The user made this call, by naming a file in the request.
    pub is_users_call: bool,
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

    /// Whether the guards let a model see every file that an earlier answer cites.
    pub fn may_show(&self, citations: &[Citation]) -> bool {
        let guard = |file: &Path| self.may_read(file);
        let caller = Caller::new(self.agent.kb.corpus(), 0, self.controls.cancel, &guard);
        citations.iter().all(|citation| caller.may_read(&citation.location().path))
    }

    /// Counts tokens towards the turn's usage.
    pub fn spend(&self, usage: Usage) {
        *self.spent.lock() += usage;
    }
}
