//! The seams at which rules, skills, hooks and the like plug into the loop.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::compact::Depth;
use super::tools::{Scope, Tool};
use crate::guard::{Call, Clearance};

/// One line of `/context`.
pub struct Loaded {
    pub kind: &'static str,
    pub name: String,
    pub origin: String,
    /// What it adds to every request.
    pub tokens: usize,
    pub detail: String,
}

pub trait Extension: Send + Sync {
    fn loaded(&self) -> Vec<Loaded>;

    /// The name and description of each `/command` that `on_request` understands.
    fn commands(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Text for the system prompt.
    fn instructions(&self) -> String {
        String::new()
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        Vec::new()
    }

    /// Notes to send with the user's request. An error refuses the request.
    fn on_request(&self, _request: &str, _scope: &Scope) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// It may change the call's arguments. An error blocks the call, and goes to the model.
    fn before_tool(&self, _call: &mut Call, _scope: &Scope) -> Result<Clearance> {
        Ok(Clearance::default())
    }

    /// The call is approved, and about to change something. An error prevents that.
    fn before_acting(&self, _call: &Call) -> Result<()> {
        Ok(())
    }

    /// Whether a search may show the model this file's text.
    fn may_read(&self, _file: &Path, _scope: &Scope) -> bool {
        true
    }

    /// Notes to add to the result of a call that ran.
    fn after_tool(&self, _call: &Call, _result: Result<&str, &str>, _scope: &Scope) -> Vec<String> {
        Vec::new()
    }

    /// An error prevents the compaction.
    fn before_compaction(&self, _depth: Depth, _scope: &Scope) -> Result<()> {
        Ok(())
    }

    /// Why the model must go on instead of ending its turn with `reply`. It has been sent back `times` before.
    fn on_stop(&self, _reply: &str, _times: usize, _scope: &Scope) -> Option<String> {
        None
    }
}
