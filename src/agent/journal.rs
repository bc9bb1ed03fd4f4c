//! A conversation on disk.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::history::{HistoryEntry, Kind};
use super::tools::Excerpt;
use super::unsegmented;
use crate::answer::{Answer, AnswerMode, Citation, Segment};
use crate::confined::Confined;
use crate::journal::Journals;
use crate::llm::{Message, ToolCall, Usage};
use crate::workspace::Workspace;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Entry(HistoryEntry),
    /// Takes the place of all entries so far, after a compaction or a rewind.
    History(Vec<HistoryEntry>),
    Excerpt(Excerpt),
    Usage(Usage),
    Exchange(Exchange),
    /// More `details` of the last exchange.
    Details(Map<String, Value>),
}

/// A finished turn, as the user saw it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exchange {
    pub request: String,
    pub reply: String,
    pub citations: Vec<Citation>,
    /// The answer's other fields, such as how sure it was and what was rejected. They are only for showing it again.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub details: Map<String, Value>,
}

impl Exchange {
    pub fn of(answer: &Answer) -> Self {
        let mut details = json!(answer).as_object().cloned().unwrap_or_default();
        details.retain(|name, _| !["question", "answer", "citations"].contains(&name.as_str()));
        let (request, reply) = (answer.question.clone(), answer.answer.clone());
        Self { request, reply, citations: answer.citations.clone(), details }
    }

    pub fn mode(&self) -> AnswerMode {
        self.detail("mode").unwrap_or(AnswerMode::Generated)
    }

    pub fn segments(&self) -> Vec<Segment> {
        self.detail("segments").unwrap_or_else(|| {
            unsegmented::segments(
                self.mode(),
                &self.reply,
                &self.detail::<Vec<_>>("unchecked").unwrap_or_default(),
            )
        })
    }

    fn detail<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.details.get(name)?).ok()
    }
}

pub fn conversations(workspace: &Workspace) -> Journals {
    Journals { folder: workspace.data_entry("conversations"), noun: "conversation", version: 1 }
}

/// A workspace of its own that holds `ID.md` for each saved conversation, so that they can be searched.
pub fn transcripts(workspace: &Workspace) -> Confined {
    workspace.data().join("recall")
}

/// Removes the transcripts if one has outlived its conversation. Their index goes too, since it keeps deleted text
/// for a time; the next search makes both again.
pub fn forget_deleted(workspace: &Workspace) -> Result<()> {
    let (folder, saved) = (transcripts(workspace), conversations(workspace).ids());
    let is_deleted =
        |name: &String| name.strip_suffix(".md").is_some_and(|id| !saved.iter().any(|kept| kept == id));
    if folder.list()?.iter().any(is_deleted) { folder.remove() } else { Ok(()) }
}

/// The finished turns of a saved conversation, which another process may be adding to. The `steps` among
/// a turn's details are the calls that it made, with their results.
pub fn exchanges(workspace: &Workspace, id: &str) -> Result<Vec<Exchange>> {
    let saved = conversations(workspace);
    let (mut exchanges, mut calls, mut steps) = (Vec::<Exchange>::new(), Vec::new(), Vec::new());
    for record in saved.parse(id, &saved.file_of(id).read()?.unwrap_or_default())? {
        match record {
            Record::Entry(HistoryEntry { kind: Kind::Request, .. }) => steps.clear(),
            Record::Entry(HistoryEntry { message: Message::Assistant { tool_calls, .. }, .. }) => {
                calls = tool_calls
            }
            Record::Entry(HistoryEntry {
                message: Message::ToolResult { call_id, text, is_error }, ..
            }) => {
                steps.extend(calls.iter().find(|call| call.id == call_id).map(
                    |ToolCall { name, arguments, .. }| {
                        let arguments = serde_json::from_str::<Value>(arguments).unwrap_or_default();
                        json!({"name": name, "arguments": arguments, "text": text, "is_error": is_error})
                    },
                ));
            }
            Record::Exchange(mut exchange) => {
                exchange.details.insert("steps".to_owned(), std::mem::take(&mut steps).into());
                exchanges.push(exchange);
            }
            Record::Details(more) if let Some(last) = exchanges.last_mut() => last.details.extend(more),
            _ => {}
        }
    }
    Ok(exchanges)
}
