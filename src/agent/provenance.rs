//! What may a sentence without a citation take its figures and identifiers from? The user, and the
//! results of tools. Never the model's own words, and never a call that failed.

use std::collections::HashMap;

use super::Agent;
use super::history::{HistoryEntry, Kind};
use super::tools::Effect;
use crate::llm::Message;
use crate::tools::without_excerpts;

/// The passages are left out, since a figure from one of them needs a citation.
pub fn given(agent: &Agent, instructions: &str, entries: &[HistoryEntry]) -> String {
    let is_action = |name: &str| {
        agent.tools.iter().any(|(spec, tool)| spec.name == name && tool.effect() != Effect::Reads)
    };
    let (mut given, mut actions, mut is_with_request) =
        (vec![instructions.to_owned()], HashMap::new(), false);
    for HistoryEntry { kind, message } in entries {
        is_with_request = *kind == Kind::Request || (is_with_request && *kind == Kind::Note);
        match message {
            // A later note may quote the model, as the request for a repair does.
            Message::User { text } if *kind == Kind::Request => given.push(text.clone()),
            Message::User { text } if is_with_request => given.push(without_excerpts(text)),
            Message::Assistant { tool_calls, .. } => {
                actions = tool_calls
                    .iter()
                    .filter(|call| is_action(&call.name))
                    .map(|call| (&call.id, &call.arguments))
                    .collect();
            }
            // A command that ran has a result whatever its status. kb's own errors only echo the call.
            Message::ToolResult { text, is_error: true, .. } if !text.starts_with("error: ") => {
                given.push(text.clone())
            }
            Message::ToolResult { call_id, text, is_error: false } => {
                given.push(without_excerpts(text));
                // What an edit wrote is as much its result as the word that it was done.
                given.extend(
                    actions.get(call_id).map(|arguments| arguments.replace("\\n", " ").replace("\\t", " ")),
                );
            }
            _ => {}
        }
    }
    given.join("\n")
}
