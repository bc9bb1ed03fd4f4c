//! What goes to a model and what comes back, in no provider's words.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Usage;
use crate::remark::{Remark, remark};
use crate::text::estimate_tokens;

/// What chat templates spend on the markers around a message, a call or a tool's description.
const FRAMING_TOKENS: usize = 6;

#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// A JSON schema for the reply, sent only where `Llm::enforces_schema`. OpenAI only holds a
    /// model to one in which every property is required, and `additionalProperties` is false.
    pub schema: Option<&'a Value>,
}

impl Request<'_> {
    pub fn estimate_tokens(&self) -> usize {
        estimate_tokens(self.system)
            + FRAMING_TOKENS
            + self.messages.iter().map(Message::estimate_tokens).sum::<usize>()
            + self.tools.iter().map(ToolSpec::estimate_tokens).sum::<usize>()
    }
}

/// Saved conversations hold these, so a change to their serialised form is a change of that format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    User {
        text: String,
    },
    Assistant {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        native: Option<Native>,
    },
    ToolResult {
        call_id: String,
        text: String,
        is_error: bool,
    },
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into() }
    }

    /// Words put in the model's mouth. For what it really said, use `Reply::message`.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant { text: text.into(), tool_calls: Vec::new(), native: None }
    }

    pub(super) fn text_mut(&mut self) -> &mut String {
        let (Self::User { text } | Self::Assistant { text, .. } | Self::ToolResult { text, .. }) = self;
        text
    }

    pub fn estimate_tokens(&self) -> usize {
        FRAMING_TOKENS
            + match self {
                Self::User { text } | Self::ToolResult { text, .. } => estimate_tokens(text),
                Self::Assistant { text, tool_calls, native } => {
                    let of_call = |call: &ToolCall| {
                        FRAMING_TOKENS + estimate_tokens(&call.name) + estimate_tokens(&call.arguments)
                    };
                    estimate_tokens(text)
                        + tool_calls.iter().map(of_call).sum::<usize>()
                        + native.as_ref().map_or(0, |native| native.reasoning_tokens)
                }
            }
    }
}

/// An assistant message as its provider wrote it. Some refuse a history that lacks their reasoning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    /// The `provider/model` that wrote it. Any other gets only the text and the calls.
    pub(super) llm: String,
    pub(super) message: Value,
    pub(super) reasoning_tokens: usize,
    /// A hash of all that came before it, where the provider signs its reasoning over that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) signed_over: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema of type `object`.
    pub parameters: Value,
}

impl ToolSpec {
    pub fn estimate_tokens(&self) -> usize {
        2 * FRAMING_TOKENS
            + estimate_tokens(&self.name)
            + estimate_tokens(&self.description)
            + estimate_tokens(&self.parameters.to_string())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so not always valid JSON.
    pub arguments: String,
    /// Why a call that was written as text must not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

impl ToolCall {
    /// Servers refuse a history with broken arguments, so those are sent back as none at all.
    pub(super) fn replayable_arguments(&self) -> Value {
        serde_json::from_str(&self.arguments).ok().filter(Value::is_object).unwrap_or_else(|| json!({}))
    }
}

/// A piece of a reply, as it arrives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// The server is busy, and will be asked again. This never follows text or reasoning.
    Retry {
        wait: Duration,
        reason: &'a Remark,
    },
    /// The model would not take one of the user's settings, or was not shown some credentials.
    Warning(&'a Remark),
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub text: String,
    pub reasoning: String,
    pub tool_calls: Vec<ToolCall>,
    pub native: Native,
    pub stop: Stop,
    pub usage: Usage,
    pub time_to_first_token: Duration,
}

impl Reply {
    /// The reply as the next request must repeat it.
    pub fn message(&self) -> Message {
        Message::Assistant {
            text: self.text.clone(),
            tool_calls: self.tool_calls.clone(),
            native: Some(self.native.clone()),
        }
    }
}

/// Why the model stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It had finished its text or its tool calls.
    Finished,
    /// It ran into the token limit or the end of its window.
    TokenLimit,
    /// The model or the provider's filter declined to go on.
    Refused,
}

impl Stop {
    /// Why the reply must not be shown as complete, if it must not.
    pub fn shortfall(self) -> Option<Remark> {
        match self {
            Self::Finished => None,
            Self::TokenLimit => Some(remark!(
                "the model's reply was cut at its token limit; raise --max-tokens or the model's context window"
            )),
            Self::Refused => Some(remark!("the model or its provider declined to finish the reply")),
        }
    }
}
