//! The lookups as tools of the loop, under its guards.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::{Effect, Output, Scope, Tool};
use crate::llm::ToolSpec;
use crate::tools::bounds::why_private;
use crate::tools::{Caller, Lookup, file_to_read};

impl Tool for Lookup {
    fn spec(&self) -> ToolSpec {
        (self.spec)()
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn private_path(&self, arguments: &Value, scope: &Scope) -> Option<String> {
        let path = file_to_read(scope.agent.kb().corpus(), arguments)?;
        why_private(scope.workspace(), &path).map(|skip| format!("{path} {skip}"))
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let (corpus, guard) = (scope.agent.kb().corpus(), |file: &Path| scope.may_read(file));
        let mut caller = Caller::new(corpus, scope.budget, scope.controls.cancel, &guard);
        caller.is_cleared = true;
        self.call(arguments, &caller)
    }
}
