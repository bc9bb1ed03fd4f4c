//! A conversation on disk.

use serde::{Deserialize, Serialize};

use super::history::Entry;
use super::tools::Excerpt;
use crate::answer::Citation;
use crate::journal::Journals;
use crate::llm::Usage;
use crate::workspace::Workspace;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Entry(Entry),
    /// Takes the place of all entries so far, after a compaction or a rewind.
    History(Vec<Entry>),
    Excerpt(Excerpt),
    Usage(Usage),
    Exchange(Exchange),
}

/// A finished turn, as the user saw it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Exchange {
    pub request: String,
    pub reply: String,
    pub citations: Vec<Citation>,
}

pub fn conversations(workspace: &Workspace) -> Journals {
    Journals { folder: workspace.data_entry("conversations"), noun: "conversation", version: 1 }
}
