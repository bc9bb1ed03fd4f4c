//! The messages that the model sees, and what each is to kb.

use serde::{Deserialize, Serialize};

use crate::llm::Message;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub kind: Kind,
    pub message: Message,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// What the user wrote.
    Request,
    /// What kb adds in the user's role: an attached file, a rule, a hook's words.
    Note,
    /// Stands for entries that compaction removed.
    Summary,
    /// The model's message, or a tool's result.
    Step,
    /// The last result of a step, to which the model can rewind.
    Checkpoint(usize),
}

impl HistoryEntry {
    pub fn user(kind: Kind, text: impl Into<String>) -> Self {
        Self { kind, message: Message::user(text) }
    }

    pub fn text(&self) -> &str {
        let (Message::User { text } | Message::Assistant { text, .. } | Message::ToolResult { text, .. }) =
            &self.message;
        text
    }

    pub fn text_mut(&mut self) -> &mut String {
        let (Message::User { text } | Message::Assistant { text, .. } | Message::ToolResult { text, .. }) =
            &mut self.message;
        text
    }

    pub fn is_tool_result(&self) -> bool {
        matches!(self.message, Message::ToolResult { .. })
    }

    /// The message as it is sent.
    pub fn to_message(&self) -> Message {
        let mut entry = self.clone();
        if let Kind::Checkpoint(number) = self.kind {
            entry.text_mut().push_str(&format!("\n(checkpoint {number})"));
        }
        entry.message
    }
}

pub fn tokens(entries: &[HistoryEntry]) -> usize {
    entries.iter().map(|entry| entry.to_message().estimate_tokens()).sum()
}

pub fn latest_request(entries: &[HistoryEntry]) -> Option<usize> {
    entries.iter().rposition(|entry| entry.kind == Kind::Request)
}

/// The entries up to a checkpoint of the current turn. Checkpoint 0 is the user's request with its notes.
pub fn up_to_checkpoint(entries: &[HistoryEntry], checkpoint: usize) -> Option<&[HistoryEntry]> {
    let start = latest_request(entries)?;
    let turn = &entries[start..];
    let length = match checkpoint {
        0 => turn.iter().take_while(|entry| matches!(entry.message, Message::User { .. })).count(),
        _ => turn.iter().position(|entry| entry.kind == Kind::Checkpoint(checkpoint))? + 1,
    };
    Some(&entries[..start + length])
}

/// The ids of the last step's calls that have no result, as after a kill.
pub fn unanswered_calls(entries: &[HistoryEntry]) -> Vec<String> {
    let answered = entries.iter().rev().take_while(|entry| entry.is_tool_result()).count();
    match entries[..entries.len() - answered].last().map(|entry| &entry.message) {
        Some(Message::Assistant { tool_calls, .. }) => {
            tool_calls.iter().skip(answered).map(|call| call.id.clone()).collect()
        }
        _ => Vec::new(),
    }
}
