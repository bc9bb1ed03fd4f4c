//! The pieces of an answer, and the text that is made of them.

use serde::{Deserialize, Serialize};

const MOST_MARKERS_IN_A_RUN: usize = 12;

/// A quote, a sentence, a row or a block of code in an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Segment {
    pub kind: SegmentKind,
    /// Without markers. A model's text is Markdown, and all of a quoted answer is plain text.
    pub text: String,
    /// The ids of its citations.
    pub citations: Vec<usize>,
    pub shape: Shape,
    /// Those of a quoted header or row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cells: Vec<String>,
    /// What parts it from the segment before: white space, and any bullet or number.
    pub lead: String,
}

/// Whose words a segment is, and what bears them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SegmentKind {
    /// The files' own words.
    Quote,
    /// Words that only frame the others, such as a heading, or a count of what is left out.
    Note,
    /// A model's words, which its citations bear out.
    Stated,
    /// Words with a figure that kb has worked out: from a table's rows, or again after a model.
    Computed,
    /// A model's conclusion from its other sentences, which do not contradict it.
    Inferred,
    /// A model's words that cite nothing, such as a lead-in or a report of what it did.
    Unchecked,
}

/// How a segment is set out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shape {
    Text,
    Heading,
    /// The names of a table's columns.
    Header,
    Row,
    Code,
}

impl Segment {
    pub(crate) fn new(kind: SegmentKind, shape: Shape, lead: &str, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            citations: Vec::new(),
            shape,
            cells: Vec::new(),
            lead: lead.to_owned(),
        }
    }

    /// A quoted header or row.
    pub(crate) fn of_cells(shape: Shape, lead: &str, cells: Vec<String>) -> Self {
        let text = format!("| {} |", cells.join(" | "));
        Self { cells, ..Self::new(SegmentKind::Quote, shape, lead, text) }
    }

    pub(crate) fn note(lead: &str, text: impl Into<String>) -> Self {
        Self::new(SegmentKind::Note, Shape::Text, lead, text)
    }

    pub(crate) fn citing(self, ids: impl IntoIterator<Item = usize>) -> Self {
        Self { citations: ids.into_iter().collect(), ..self }
    }

    /// As in `[1][2]`, or `[1]–[30]` for the many rows of a total.
    pub(crate) fn markers(&self) -> String {
        let of_run = |run: &[usize]| match run {
            [first, .., last] if run.len() > MOST_MARKERS_IN_A_RUN => format!("[{first}]–[{last}]"),
            _ => run.iter().map(|id| format!("[{id}]")).collect(),
        };
        self.citations.chunk_by(|one, next| one + 1 == *next).map(of_run).collect()
    }

    /// As it stands in the answer's text, with its lead and its markers.
    pub(crate) fn written(&self) -> String {
        self.written_with(&self.markers())
    }

    pub(crate) fn written_with(&self, markers: &str) -> String {
        let (Self { lead, text, .. }, is_quote) = (self, self.kind == SegmentKind::Quote);
        match self.shape {
            Shape::Code if is_quote => {
                // The fence must be longer than any in the code.
                let ticks = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
                let fence = "`".repeat(3.max(ticks + 1));
                format!("{lead}{fence}\n{text}\n{fence}\n{markers}")
            }
            Shape::Heading if self.kind == SegmentKind::Note => {
                format!("{lead}{}:", text.trim_end_matches([':', '：']))
            }
            _ if markers.is_empty() => format!("{lead}{text}"),
            Shape::Code => format!("{lead}{text}\n{markers}"),
            Shape::Row if !is_quote => format!("{lead}{} {markers} |", text.trim_end_matches('|').trim_end()),
            _ => format!("{lead}{text} {markers}"),
        }
    }
}

/// Writes segments for a person, with a mark after each run of those that no file states.
#[derive(Default)]
pub struct Marks {
    /// The mark that is due, and what must stand before it: a block of code or a table ends with its line.
    due: Option<(&'static str, &'static str)>,
}

impl Marks {
    pub fn whole(segments: &[Segment]) -> String {
        let mut marks = Self::default();
        segments.iter().map(|segment| marks.write(segment)).collect::<String>() + &marks.finish()
    }

    pub fn write(&mut self, segment: &Segment) -> String {
        let mark = match segment.kind {
            SegmentKind::Unchecked => Some("[unchecked]"),
            SegmentKind::Inferred => Some("[conclusion]"),
            SegmentKind::Computed => Some("[computed]"),
            _ => None,
        };
        let before = if self.due.map(|(due, _)| due) == mark { String::new() } else { self.finish() };
        let gap = if matches!(segment.shape, Shape::Code | Shape::Row) { "\n\n" } else { " " };
        self.due = mark.map(|mark| (mark, gap));
        before + &segment.written()
    }

    pub fn finish(&mut self) -> String {
        self.due.take().map(|(mark, gap)| format!("{gap}{mark}")).unwrap_or_default()
    }
}
