//! The tools that only look things up in the files. The agent and `kb mcp` both serve them.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::reader::Reader;
use super::{Effect, Output, Scope, Tool, grep, read, search, symbol};
use crate::llm::ToolSpec;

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
