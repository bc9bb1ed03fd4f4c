//! What do the files say, and does each claim hold? Knows nothing of the agent.

mod by_symbol;
mod check;
mod claims;
mod data;
mod draft;
mod evidence;
mod follow_up;
mod generated;
mod prompt;
mod quoted;
mod second_judge;
mod stream;
mod structured;
mod unchecked;
mod verify;
mod writer;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

pub use check::{CheckedClaim, Verdict};
pub use data::{Form, Schema};
pub use draft::{Draft, Latitude};
pub use evidence::{Evidence, Passage};
pub use generated::generate;
pub use prompt::repair as repair_request;
pub use stream::{AnswerEvent, Cancellation, ask_streaming};
pub use unchecked::{UncheckedMarks, with_unchecked_marks};
pub use verify::{LONGEST_TEXT, Verification, VerifyOptions, verify};
pub use writer::{Author, Outcome, Progress, Writer};

use crate::chunk::Chunk;
use crate::collection::{Corpus, Edition};
use crate::llm::{CancellationToken, Llm, LlmOptions, Usage};
use crate::location::{Location, address, split_address};
use crate::search::{self, Conditions, Found, Hit, Purpose, SearchOptions};
use crate::source::{Division, Skip};

/// What stands above an answer of low confidence.
pub const UNSURE: &str = "kb is not sure that these quotes answer the question.";
/// The passages that an answer may be drawn from.
const PASSAGES: usize = 8;
const NEAREST_SHOWN: usize = 3;

/// How [`Kb::ask`](crate::Kb::ask) answers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AskOptions {
    /// Only files that match one of these, and none of those that start with `!`.
    pub globs: Vec<String>,
    /// Only files with these tags, dates and front matter.
    pub conditions: Conditions,
    /// The model that writes the answer. Without one, the answer is quoted and nothing is sent anywhere.
    pub llm: Option<LlmOptions>,
    /// Give no answer in place of one with [`Confidence::Low`].
    pub sure: bool,
    /// The questions so far with their answers, oldest first, which the question may follow up.
    pub history: Vec<(String, String)>,
    /// Give a quoted answer the signals behind it.
    pub explain: bool,
    /// The answer is to be data, in this form. That takes a model.
    pub(crate) form: Option<Arc<Form>>,
    /// The only file to fill in the form from.
    pub(crate) file: Option<String>,
    /// Only files that are also in this folder.
    pub(crate) folder: Option<String>,
}

impl AskOptions {
    fn searching(&self) -> SearchOptions {
        let (globs, conditions) = (self.globs.clone(), self.conditions.clone());
        let folder = self.file.as_ref().or(self.folder.as_ref()).cloned();
        SearchOptions { limit: PASSAGES, globs, conditions, folder, ..SearchOptions::default() }
    }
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
    /// What passed the check, with a marker such as `[1]` after each claim, and what is listed as `unchecked`.
    pub answer: String,
    /// The answer in the schema that was given. It is valid against that, or absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<serde_json::Value>,
    /// The values that were found, where they do not make valid `data`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_data: Option<serde_json::Value>,
    /// JSON pointers to the values that the schema demands, and that were not found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    pub citations: Vec<Citation>,
    pub rejected: Vec<Rejected>,
    /// The sentences of the answer that cite nothing, such as a lead-in or an agent's report of what it did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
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
    /// How the model failed, if that is an error. Whoever shows the quotes that stand in reports this too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<String>,
    /// When there is no answer, the passages that came closest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nearest: Vec<Hit>,
    /// What the search behind it may have missed, such as a source that is not mounted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For each published collection that it cites, the snapshot that it read.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub snapshots: BTreeMap<String, Edition>,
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
    /// The quotes are the best that the files have, and may not answer; or an agent's reply cites nothing.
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
    /// A JSON pointer to the value in the answer's `data` that it bears.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The named collection that `path` is relative to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collection: Option<String>,
    pub path: String,
    pub start_line: usize,
    pub end_line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slide: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The row of a spreadsheet that it starts in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<usize>,
    /// The headings or definitions that enclose it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The file's own text, from the first line named to the last.
    pub quote: String,
}

impl Citation {
    /// Cites a range of a chunk's text. The quote comes from the chunk, so it cannot be wrong.
    pub(crate) fn of(id: usize, path: &str, chunk: &Chunk, range: Range<usize>) -> Self {
        Self::at(id, chunk.locate(path, range.clone()), &chunk.title, &chunk.text[range])
    }

    fn at(id: usize, location: Location, title: &str, quote: &str) -> Self {
        let Location { path, start_line, end_line, division } = location;
        let (title, quote) = (title.to_owned(), quote.to_owned());
        let Division { page, cell, slide, sheet, row } = division;
        let (collection, path) = split_address(&path);
        let (collection, path) = (collection.map(str::to_owned), path.to_owned());
        Self {
            id,
            field: None,
            collection,
            path,
            start_line,
            end_line,
            page,
            cell,
            slide,
            sheet,
            row,
            title,
            quote,
        }
    }

    pub(crate) fn location(&self) -> Location {
        let division = Division {
            page: self.page,
            cell: self.cell,
            slide: self.slide,
            sheet: self.sheet.clone(),
            row: self.row,
        };
        let path = address(self.collection.as_deref(), &self.path);
        Location { path, start_line: self.start_line, end_line: self.end_line, division }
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
            data: None,
            partial_data: None,
            missing: Vec::new(),
            citations,
            rejected: Vec::new(),
            unchecked: Vec::new(),
            error: None,
            usage: Usage::default(),
            first_token_ms: None,
            cost: None,
            note: None,
            nearest: Vec::new(),
            warnings: Vec::new(),
            snapshots: BTreeMap::new(),
            explain: None,
        }
    }

    /// Stands in a list of answers for one that could not be had.
    pub(crate) fn failed(question: &str, error: &anyhow::Error) -> Self {
        Self {
            error: Some(format!("{error:#}")),
            ..Self::new(question, AnswerMode::Generated, String::new(), Vec::new())
        }
    }

    /// A server's failure is an error, though there are quotes to show before it.
    pub(crate) fn unless_failed(self) -> Result<Self> {
        match self.error {
            Some(error) => bail!(error),
            None => Ok(self),
        }
    }

    fn after_search(self, found: &Found) -> Self {
        let shown = if self.status == AnswerStatus::NotFound { NEAREST_SHOWN } else { 0 };
        let snapshot_of = |citation: &Citation| {
            citation.collection.clone().zip(found.editions.of(&citation.location().path))
        };
        Self {
            snapshots: self.citations.iter().filter_map(snapshot_of).collect(),
            nearest: found.ranked.iter().take(shown).map(|passage| found.hit(passage, false)).collect(),
            warnings: [&found.caveats[..], &self.warnings].concat(),
            ..self
        }
    }
}

pub fn ask(corpus: &Corpus, question: &str, options: &AskOptions) -> Result<Answer> {
    match &options.llm {
        Some(llm) => {
            let llm = Llm::connect(llm, &corpus.workspace.root)?;
            generate(corpus, &llm, question, options, &CancellationToken::new(), &mut |_| {})?.unless_failed()
        }
        None => quote(corpus, question, options),
    }
}

fn find(corpus: &Corpus, question: &str, options: &AskOptions) -> Result<Found> {
    let query = follow_up::query(question, &options.history)?;
    let mut found = search::search_for(corpus, query, &options.searching(), Purpose::Evidence)?;
    options.form.iter().try_for_each(|form| form.widen(corpus, &mut found, options))?;
    Ok(found)
}

/// The files that `options` allows and that match `glob`, each with the reason if it cannot be read.
pub fn files_matching(
    corpus: &Corpus,
    glob: &str,
    options: &AskOptions,
) -> Result<Vec<(String, Option<Skip>)>> {
    let view = corpus.view()?;
    let wanted = search::Filter::new(&corpus.workspace, &[glob.to_owned()])?;
    let allowed = search::Filter::of(&corpus.workspace, &options.searching())?.passing(&view.snapshot)?.0;
    let files = view.snapshot.catalog.files.iter().zip(allowed);
    let files =
        files.filter(|(file, is_allowed)| *is_allowed && wanted.matches(&file.path)).map(|(file, _)| file);
    let expected = files.filter(|file| file.skip.as_ref().is_none_or(|skip| skip.reason.is_surprising()));
    Ok(expected.map(|file| (file.path.clone(), file.skip.clone())).collect())
}

fn quote(corpus: &Corpus, question: &str, options: &AskOptions) -> Result<Answer> {
    if let Some(answer) = by_symbol::answer(corpus, question, options)? {
        return Ok(answer);
    }
    let found = find(corpus, question, options)?;
    let answer = quoted::answer(corpus, question, &found, options).after_search(&found);
    // A new question on other things would be answered with what the earlier one found.
    let stands_alone = found.query.context.as_ref().is_some_and(|context| !context.is_needed);
    if stands_alone && answer.confidence == Some(Confidence::Low) {
        let alone = quote(corpus, question, &AskOptions { history: Vec::new(), ..options.clone() })?;
        if alone.status == AnswerStatus::NotFound {
            return Ok(alone);
        }
    }
    Ok(answer)
}
