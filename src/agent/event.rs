//! What passes between a running turn and whoever shows it: events out, approvals and a stop token in.

use serde::Serialize;
use serde_json::Value;

use crate::answer::{Progress, Segment, SegmentKind};
use crate::llm::CancellationToken;
use crate::remark::Remark;

/// Its serialised form is a line of `kb agent --json`.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The model is being called. Steps count from 1 in each turn.
    Step {
        step: usize,
    },
    Reasoning {
        text: String,
    },
    /// The next piece of the model's reply. It has passed the citation check, unless it says otherwise.
    Text {
        text: String,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        unchecked: bool,
        #[serde(skip)]
        segment: Segment,
    },
    /// The pieces so far are void, since the model has gone back to the files.
    Restart,
    /// A claim that failed the check, and is left out.
    Rejected {
        text: String,
        reason: Remark,
    },
    ToolCall {
        id: String,
        name: String,
        arguments: Value,
    },
    /// What a call that needs no further approval is about to do: a diff, or a command.
    Preview {
        id: String,
        text: String,
    },
    ToolResult {
        id: String,
        name: String,
        is_error: bool,
        text: String,
    },
    Compacted {
        tokens_before: usize,
        tokens_after: usize,
    },
    Notice {
        text: Remark,
    },
    /// An event of a sub-agent.
    Child {
        agent: String,
        event: Box<Event>,
    },
}

impl From<Progress<'_>> for Event {
    fn from(progress: Progress) -> Self {
        match progress {
            Progress::Segment(segment) => Self::Text {
                text: segment.written(),
                unchecked: segment.kind == SegmentKind::Unchecked,
                segment: segment.clone(),
            },
            Progress::Restart => Self::Restart,
            Progress::Reasoning(text) => Self::Reasoning { text: text.to_owned() },
            Progress::Retry(text) | Progress::Warning(text) => Self::Notice { text: text.clone() },
        }
    }
}

pub struct Approval<'a> {
    pub tool: &'a str,
    /// What the call would do: a diff, a command or its arguments.
    pub preview: &'a str,
    /// Why this one call needs approval, whatever was allowed before.
    pub reason: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    Once,
    /// For this tool, until kb exits.
    Always,
    No,
}

pub type Approver<'a> = dyn Fn(&Approval) -> Consent + Sync + 'a;

/// The callbacks may be called from several threads at once.
#[derive(Clone, Copy)]
pub struct Controls<'a> {
    pub on_event: &'a (dyn Fn(Event) + Sync),
    /// `None` where there is nobody to ask.
    pub approve: Option<&'a Approver<'a>>,
    /// Stops the turn. The conversation stays fit to continue.
    pub cancel: &'a CancellationToken,
}

impl Controls<'_> {
    pub fn emit(&self, event: Event) {
        (self.on_event)(event);
    }

    pub fn notice(&self, text: impl Into<Remark>) {
        self.emit(Event::Notice { text: text.into() });
    }
}
