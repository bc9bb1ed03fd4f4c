//! An answer, as every way of asking returns it.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::segment::{Segment, SegmentKind};
use super::{Citation, Computed, SkippedFile};
use crate::collection::Edition;
use crate::llm::Usage;
use crate::remark::Remark;
use crate::search::{Found, Hit};

const NEAREST_SHOWN: usize = 3;

/// What the files say about a question.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Answer {
    pub question: String,
    pub status: AnswerStatus,
    pub mode: AnswerMode,
    /// Present if the question is answered. It says nothing of the parts that are `missing`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Confidence>,
    /// What passed the check, with a marker such as `[1]` after each claim, and what is listed as `unchecked`.
    pub answer: String,
    /// The same, piece by piece.
    pub segments: Vec<Segment>,
    /// The answer in the schema that was given. It is valid against that, or absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<serde_json::Value>,
    /// The values that were found, where they do not make valid `data`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_data: Option<serde_json::Value>,
    /// The parts of the question that nothing was found for. With a schema, JSON pointers to the values that it
    /// demands, and that were not found.
    pub missing: Vec<String>,
    /// The ids of citations that disagree with each other, newest first.
    pub conflicts: Vec<Vec<usize>>,
    /// What kb worked out from tables.
    pub computed: Vec<Computed>,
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
    pub note: Option<Remark>,
    /// How the model failed, if that is an error. Whoever shows the quotes that stand in reports this too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<Remark>,
    /// When there is no answer, the passages that came closest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nearest: Vec<Hit>,
    /// When there is no answer, the files whose names fit the question and that kb could not read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<SkippedFile>,
    /// What the search behind it may have missed, such as a source that is not mounted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Remark>,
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
    /// The quotes are the best that the files have, and may not answer; or a model's reply cites nothing, or has
    /// lost a claim to the check.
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
    /// The answer is the files' own sentences, or what kb has worked out from their tables.
    Quoted,
    /// An LLM wrote the answer, and kb checked it.
    Generated,
}

/// A claim that was left out of an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejected {
    pub text: String,
    pub reason: Remark,
}

impl Answer {
    /// An answer without citations is no answer.
    pub(crate) fn new(
        question: &str,
        mode: AnswerMode,
        segments: Vec<Segment>,
        citations: Vec<Citation>,
    ) -> Self {
        let unchecked = segments.iter().filter(|segment| segment.kind == SegmentKind::Unchecked);
        Self {
            question: question.to_owned(),
            status: if citations.is_empty() { AnswerStatus::NotFound } else { AnswerStatus::Answered },
            mode,
            confidence: (!citations.is_empty()).then_some(Confidence::High),
            answer: segments.iter().map(Segment::written).collect(),
            unchecked: unchecked.map(|segment| segment.text.clone()).collect(),
            segments,
            data: None,
            partial_data: None,
            missing: Vec::new(),
            citations,
            rejected: Vec::new(),
            conflicts: Vec::new(),
            computed: Vec::new(),
            error: None,
            usage: Usage::default(),
            first_token_ms: None,
            cost: None,
            note: None,
            nearest: Vec::new(),
            skipped: Vec::new(),
            warnings: Vec::new(),
            snapshots: BTreeMap::new(),
            explain: None,
        }
    }

    pub(crate) fn none(question: &str, mode: AnswerMode) -> Self {
        Self::new(question, mode, Vec::new(), Vec::new())
    }

    /// Stands in a list of answers for one that could not be had.
    pub(crate) fn failed(question: &str, error: &anyhow::Error) -> Self {
        Self { error: Some(error.into()), ..Self::none(question, AnswerMode::Generated) }
    }

    /// All that it says in kb's own words.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = &Remark> {
        let reasons = self
            .rejected
            .iter()
            .map(|claim| &claim.reason)
            .chain(self.skipped.iter().map(|file| &file.reason));
        reasons.chain(&self.warnings).chain(&self.note).chain(&self.error)
    }

    /// A server's failure is an error, though there are quotes to show before it.
    pub(crate) fn unless_failed(self) -> Result<Self> {
        match self.error {
            Some(error) => bail!(error),
            None => Ok(self),
        }
    }

    pub(super) fn after_search(self, found: &Found) -> Self {
        let shown = if self.status == AnswerStatus::NotFound { NEAREST_SHOWN } else { 0 };
        let snapshot_of = |citation: &Citation| {
            citation.collection.clone().zip(found.editions.of(&citation.location().path))
        };
        let mut snapshots = self.snapshots.clone();
        snapshots.extend(self.citations.iter().filter_map(snapshot_of));
        let new_caveats = found.caveats.iter().filter(|caveat| !self.warnings.contains(caveat));
        Self {
            snapshots,
            nearest: found.ranked.iter().take(shown).map(|passage| found.hit(passage, false)).collect(),
            warnings: new_caveats.chain(&self.warnings).cloned().collect(),
            ..self
        }
    }
}
