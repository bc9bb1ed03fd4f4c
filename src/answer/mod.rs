//! What do the files say? Knows nothing of the agent.

mod excerpt;
mod quoted;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::index::Index;
use crate::search::{self, Hit, Purpose, SearchOptions};

/// The passages that an answer may be drawn from.
const PASSAGES: usize = 8;
const NEAREST_SHOWN: usize = 3;

/// How [`Kb::ask`](crate::Kb::ask) answers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AskOptions {
    /// Only files that match one of these, and none of those that start with `!`.
    pub globs: Vec<String>,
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
    /// When there is no answer, the passages that came closest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nearest: Vec<Hit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AnswerStatus {
    Answered,
    NotFound,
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

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

pub fn ask(index: &Index, question: &str, options: &AskOptions) -> Result<Answer> {
    let search_options =
        SearchOptions { limit: PASSAGES, globs: options.globs.clone(), ..SearchOptions::default() };
    let found = search::search(index, question, &search_options, Purpose::Evidence)?;
    let (answer, citations) = quoted::answer(index, &found)?;
    let is_answered = !citations.is_empty();
    let nearest = found.ranked.iter().take(if is_answered { 0 } else { NEAREST_SHOWN });
    Ok(Answer {
        question: question.to_owned(),
        status: if is_answered { AnswerStatus::Answered } else { AnswerStatus::NotFound },
        mode: AnswerMode::Quoted,
        answer,
        citations,
        rejected: Vec::new(),
        usage: Usage::default(),
        nearest: nearest.map(|passage| passage.to_hit(false)).collect(),
    })
}
