//! What do the files say, and does each claim hold? Knows nothing of the agent.

mod check;
mod claims;
mod draft;
mod evidence;
mod excerpt;
mod generated;
mod judge;
mod likeness;
mod literals;
mod numbers;
mod prompt;
mod quoted;
mod structured;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use generated::{Progress, generate, is_restated};
pub use {
    claims::{Claim, ClaimKind},
    draft::{Draft, Verdict},
    evidence::{Evidence, Passage},
    literals::Literals,
};

use crate::index::Index;
use crate::llm::{CancellationToken, Llm, LlmOptions, Usage};
use crate::search::{self, Found, Hit, Purpose, SearchOptions};

/// The passages that an answer may be drawn from.
const PASSAGES: usize = 8;
const NEAREST_SHOWN: usize = 3;

/// How [`Kb::ask`](crate::Kb::ask) answers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AskOptions {
    /// Only files that match one of these, and none of those that start with `!`.
    pub globs: Vec<String>,
    /// The model that writes the answer. Without one, the answer is quoted and nothing is sent anywhere.
    pub llm: Option<LlmOptions>,
}

/// What the files say about a question.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Answer {
    pub question: String,
    pub status: AnswerStatus,
    pub mode: AnswerMode,
    /// Only what passed the citation check, with a marker such as `[1]` after each claim.
    pub answer: String,
    pub citations: Vec<Citation>,
    pub rejected: Vec<Rejected>,
    pub usage: Usage,
    /// How long the model took to start its reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_token_ms: Option<u64>,
    /// In the currency of the prices that the user has configured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Why a model that was asked did not give the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// When there is no answer, the passages that came closest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nearest: Vec<Hit>,
    /// What the search behind it may have missed, such as a source that is not mounted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AnswerStatus {
    Answered,
    NotFound,
    /// The agent ran out of steps.
    StepLimit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AnswerMode {
    /// The answer is the files' own sentences.
    Quoted,
    /// An LLM wrote the answer, and kb checked it.
    Generated,
}

/// The lines that bear a claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// The number in the answer's markers.
    pub id: usize,
    pub path: String,
    pub start_line: usize,
    pub end_line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<usize>,
    /// The file's own text, from the first line named to the last.
    pub quote: String,
}

/// A claim that was left out of an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejected {
    pub text: String,
    pub reason: String,
}

impl Answer {
    /// An answer without citations is no answer.
    pub(crate) fn new(question: &str, mode: AnswerMode, answer: String, citations: Vec<Citation>) -> Self {
        Self {
            question: question.to_owned(),
            status: if citations.is_empty() { AnswerStatus::NotFound } else { AnswerStatus::Answered },
            mode,
            answer,
            citations,
            rejected: Vec::new(),
            usage: Usage::default(),
            first_token_ms: None,
            cost: None,
            note: None,
            nearest: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn after_search(self, found: &Found) -> Self {
        let shown = if self.status == AnswerStatus::NotFound { NEAREST_SHOWN } else { 0 };
        Self {
            nearest: found.ranked.iter().take(shown).map(|passage| passage.to_hit(false)).collect(),
            warnings: found.caveats.clone(),
            ..self
        }
    }
}

pub fn ask(index: &Index, question: &str, options: &AskOptions) -> Result<Answer> {
    match &options.llm {
        Some(llm) => {
            let llm = Llm::connect(llm, &index.workspace.root)?;
            generate(index, &llm, question, &options.globs, &CancellationToken::new(), &mut |_| {})
        }
        None => quote(index, question, &find(index, question, &options.globs)?),
    }
}

fn find(index: &Index, question: &str, globs: &[String]) -> Result<Found> {
    let options = SearchOptions { limit: PASSAGES, globs: globs.to_vec(), ..SearchOptions::default() };
    search::search(index, question, &options, Purpose::Evidence)
}

fn quote(index: &Index, question: &str, found: &Found) -> Result<Answer> {
    let (answer, citations) = quoted::answer(index, found)?;
    Ok(Answer::new(question, AnswerMode::Quoted, answer, citations).after_search(found))
}
