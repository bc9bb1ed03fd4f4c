//! The `rewind` tool, with which the model drops a detour from its own context.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Effect, Output, Scope, Tool, parse, spec};
use crate::agent::history::up_to_checkpoint;
use crate::llm::ToolSpec;
use crate::tools::Return;

pub struct Rewind;

impl Tool for Rewind {
    fn spec(&self) -> ToolSpec {
        spec::<Return>(
            "rewind",
            "Forget all after a checkpoint (0: the latest request), keeping only your note. Files are not rewound.",
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let back: Return = parse(arguments)?;
        ensure!(
            up_to_checkpoint(scope.conversation.entries(), back.checkpoint).is_some(),
            "there is no checkpoint {} since the latest request; use 0 or one that you can see",
            back.checkpoint
        );
        let text = format!("rewound to checkpoint {}", back.checkpoint);
        Ok(Output { rewind: Some(back), ..Output::text(text) })
    }
}
