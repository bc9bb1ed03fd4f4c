//! What do the files say, and does each claim hold? Knows nothing of the agent.

mod check;
mod claims;
mod draft;
mod evidence;
mod follow_up;
mod generated;
mod likeness;
mod literals;
mod numbers;
mod prompt;
mod quoted;
mod structured;

use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use generated::{Progress, generate, is_restated};
pub use {
    claims::{Claim, ClaimKind},
    draft::{Draft, Verdict},
    evidence::{Evidence, Passage},
    literals::Literals,
};

use crate::chunk::Chunk;
use crate::index::Index;
use crate::llm::{CancellationToken, Llm, LlmOptions, Usage};
use crate::location::Location;
use crate::search::{self, Found, Hit, Purpose, SearchOptions};
use crate::source::Division;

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
    /// Give no answer in place of one with [`Confidence::Low`].
    pub sure: bool,
    /// The questions so far with their answers, oldest first, which the question may follow up.
    pub history: Vec<(String, String)>,
    /// Give a quoted answer the signals behind it.
    pub explain: bool,
}

/// What the files say about a question.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Answer {
    pub question: String,
    pub status: AnswerStatus,
    pub mode: AnswerMode,
    /// Present if the question is answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Confidence>,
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
    /// Why a model that was asked did not give the answer, or why kb cannot tell whether the files have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// When there is no answer, the passages that came closest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nearest: Vec<Hit>,
    /// What the search behind it may have missed, such as a source that is not mounted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The quotes that were weighed, with their signals. They are for people to read, and change with the judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<serde_json::Value>,
}

/// How sure kb is that an answer answers its question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Confidence {
    High,
    /// The files are on the subject, and these are the best that they have. They may not answer.
    Low,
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
    /// The headings or definitions that enclose it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The file's own text, from the first line named to the last.
    pub quote: String,
}

impl Citation {
    /// Cites a range of a chunk's text. The quote comes from the chunk, so it cannot be wrong.
    pub(crate) fn of(id: usize, path: &str, chunk: &Chunk, range: Range<usize>) -> Self {
        let Location { path, start_line, end_line, division } = chunk.locate(path, range.clone());
        let (title, quote) = (chunk.title.clone(), chunk.text[range].to_owned());
        Self { id, path, start_line, end_line, page: division.page, cell: division.cell, title, quote }
    }

    pub(crate) fn location(&self) -> Location {
        let division = Division { page: self.page, cell: self.cell };
        Location { path: self.path.clone(), start_line: self.start_line, end_line: self.end_line, division }
    }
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
            confidence: (!citations.is_empty()).then_some(Confidence::High),
            answer,
            citations,
            rejected: Vec::new(),
            usage: Usage::default(),
            first_token_ms: None,
            cost: None,
            note: None,
            nearest: Vec::new(),
            warnings: Vec::new(),
            explain: None,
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
            generate(index, &llm, question, options, &CancellationToken::new(), &mut |_| {})
        }
        None => quote(index, question, options),
    }
}

fn find(index: &Index, question: &str, options: &AskOptions) -> Result<Found> {
    let searching =
        SearchOptions { limit: PASSAGES, globs: options.globs.clone(), ..SearchOptions::default() };
    search::search_for(index, follow_up::query(question, &options.history)?, &searching, Purpose::Evidence)
}

fn quote(index: &Index, question: &str, options: &AskOptions) -> Result<Answer> {
    let found = find(index, question, options)?;
    Ok(quoted::answer(index, question, &found, options).after_search(&found))
}
