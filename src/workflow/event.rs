//! What passes between a run and whoever shows it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::llm::Usage;

/// Its serialised form is a line of `kb run --json`. `item` counts from 1.
#[derive(Serialize)]
#[serde(tag = "type")]
pub enum Event<'a> {
    #[serde(rename = "run_started")]
    Opened { id: &'a str, workflow: &'a str, resumed: bool },
    #[serde(rename = "step_started")]
    Started { step: &'a str, item: Option<usize> },
    #[serde(rename = "step_skipped")]
    Skipped { step: &'a str, item: Option<usize> },
    #[serde(rename = "step_finished")]
    Finished { step: &'a str, item: Option<usize>, result: &'a Value },
}

/// Something that only a person can decide.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub kind: QuestionKind,
    /// What they would agree to: a step's text, a diff or a command.
    pub preview: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    /// An `approve` step. A no ends the run.
    Approve,
    /// A call that needs approval. A no ends the run.
    Allow,
    /// Whether to run a step again that may have taken effect. A no skips it.
    Repeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Finished,
    Waiting,
    /// A person said no.
    Declined,
    Failed,
}

/// How far a run got.
#[derive(Serialize)]
pub struct Report {
    pub id: String,
    pub workflow: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// Where it stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// By step.
    pub results: Map<String, Value>,
    /// Since the run was started or last resumed.
    pub usage: Usage,
}
