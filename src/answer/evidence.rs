//! The numbered passages that a model has been shown, and may therefore cite.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Citation;
use crate::chunk::{BlockKind, Chunk, Excerpt, chunks_within};
use crate::location::Location;
use crate::source::Document;
use crate::table::Computation;

/// Passages count from 1, and keep their numbers as more are added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    passages: Vec<Passage>,
    /// By the number of the passage that shows each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    results: Vec<(usize, Arc<Computation>)>,
    /// The descriptions of the tables that the model may query.
    #[serde(skip)]
    pub tables: Vec<String>,
}

/// Neighbouring chunks of one file, in the file's order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub path: String,
    pub(super) chunks: Vec<Chunk>,
}

/// What a model cites: `[2]` is the second passage, and `[2.3]` its third sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub passage: usize,
    pub sentence: Option<usize>,
}

/// One excerpt of a passage, with all that is needed to weigh it and to cite it.
#[derive(Clone)]
pub(super) struct Sentence<'a> {
    pub marker: Marker,
    pub path: &'a str,
    pub chunk: &'a Chunk,
    pub excerpt: Excerpt<'a>,
    /// As a reader sees it.
    pub text: String,
}

impl Evidence {
    pub fn add(&mut self, passage: Passage) {
        self.passages.push(passage);
    }

    /// A query's result is shown as a passage, and cited by the rows that it came from.
    pub fn add_result(&mut self, computation: Arc<Computation>) {
        let text = computation.rows_in_words().iter().map(|row| format!("- {row}\n")).collect::<String>();
        let chunk = Chunk::of_text(&Location::parse(":1"), &computation.heading(), &text);
        let path = computation.files.first().map(|(path, _)| path.clone()).unwrap_or_default();
        self.add(Passage { path, chunks: vec![chunk] });
        self.results.push((self.passages.len(), computation));
    }

    pub fn result(&self, passage: usize) -> Option<&Arc<Computation>> {
        self.results.iter().find(|(number, _)| *number == passage).map(|(_, computation)| computation)
    }

    pub fn passages(&self) -> &[Passage] {
        &self.passages
    }

    /// Whether a passage has a row of a table among these lines.
    pub fn has_row_at(&self, lines: &Location) -> bool {
        let passages = self.passages.iter().filter(|passage| passage.path == lines.path);
        let mut excerpts = passages.flat_map(|passage| &passage.chunks).flat_map(Chunk::excerpts);
        excerpts.any(|excerpt| excerpt.is_in_table() && excerpt.locate(&lines.path).touches(lines))
    }

    /// One for each passage.
    pub fn markers(&self) -> Vec<Marker> {
        (1..=self.passages.len()).map(|passage| Marker { passage, sentence: None }).collect()
    }

    pub fn chunk_count(&self) -> usize {
        self.passages.iter().map(|passage| passage.chunks.len()).sum()
    }

    /// Only the chunks that the citations are from.
    pub fn around(&self, citations: &[Citation]) -> Self {
        let narrowed = |Passage { path, chunks }: &Passage| {
            let is_cited = |chunk: &&Chunk| {
                let place = chunk.locate(path, 0..chunk.text.len());
                citations.iter().any(|citation| citation.location().touches(&place))
            };
            Passage { path: path.clone(), chunks: chunks.iter().filter(is_cited).cloned().collect() }
        };
        let own = self.passages.iter().zip(1..).filter(|(_, number)| self.result(*number).is_none());
        let passages = own.map(|(passage, _)| narrowed(passage)).filter(|passage| !passage.chunks.is_empty());
        Self { passages: passages.collect(), ..Self::default() }
    }

    /// The sentences of a passage; none if there is no such passage.
    pub(super) fn sentences(&self, number: usize) -> Vec<Sentence<'_>> {
        let Some(Passage { path, chunks }) = number.checked_sub(1).and_then(|at| self.passages.get(at))
        else {
            return Vec::new();
        };
        let parts = chunks.iter().flat_map(|chunk| {
            let mut parts = chunk.excerpts();
            // A heading is in the chunk's title, which counts for each of its sentences.
            if !chunk.title.is_empty() && parts.iter().any(|part| part.kind() != BlockKind::Heading) {
                parts.retain(|part| part.kind() != BlockKind::Heading || !chunk.title.contains(&part.text()));
            }
            parts.into_iter().map(move |part| ((chunk, part.clone()), part.text()))
        });
        let sentence = |(((chunk, excerpt), text), at)| Sentence {
            marker: Marker { passage: number, sentence: Some(at) },
            text,
            path,
            chunk,
            excerpt,
        };
        parts.zip(1..).map(sentence).collect()
    }
}

impl Passage {
    /// Some lines of a document. They are parsed in their place if the document still has them, so
    /// that a row has its header and a fence's end is not taken for a start.
    pub fn new(location: &Location, title: &str, text: &str, document: Option<&Document>) -> Self {
        let Location { path, start_line, end_line, .. } = location;
        let chunks = match document.filter(|document| location.lines_in(&document.text).contains(text)) {
            Some(document) => chunks_within(document, *start_line, *end_line),
            None => vec![Chunk::of_text(location, title, text)],
        };
        Self { path: path.clone(), chunks }
    }
}

impl Marker {
    /// Reads `2` or `2.3`.
    pub fn parse(text: &str) -> Option<Self> {
        Some(match text.split_once('.') {
            Some((passage, sentence)) => {
                Self { passage: passage.parse().ok()?, sentence: Some(sentence.parse().ok()?) }
            }
            None => Self { passage: text.parse().ok()?, sentence: None },
        })
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.passage)?;
        self.sentence.map_or(Ok(()), |sentence| write!(formatter, ".{sentence}"))
    }
}
