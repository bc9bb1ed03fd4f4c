//! The lookups as tools of the loop, under its guards.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::{Effect, Output, Scope, Tool};
use crate::llm::ToolSpec;
use crate::tools::{Lookup, Reader};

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
