//! Which parameters this model takes, as learnt from its refusals.
//!
//! Providers change that from one model to the next, and proxies rename the models, so no table of names stays
//! right. A refusal names the parameter, costs no tokens, and is needed once in a process.

use super::failure::{Refusal, lacks_tools};
use super::provider::Protocol;
use super::{Llm, Request};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    pub tools: ToolRoute,
    may_turn_to_text: bool,
    /// Some of OpenAI's models have only Responses.
    has_chat: bool,
    pub thinking: Thinking,
    /// `max_tokens` or `max_completion_tokens`.
    pub token_limit_field: &'static str,
    pub takes_temperature: bool,
    pub takes_top_p: bool,
    pub takes_schema: bool,
}

/// How the user wants a model to call tools.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum ToolCalls {
    /// The protocol's own tool calls
    Native,
    /// Thought, Action and Observation in the prompt, for models that have no tools
    Text,
}

/// How a request with tools reaches a model. The two in the middle are OpenAI's, and are tried in turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToolRoute {
    Chat,
    /// The only way on which current models both reason and call tools.
    Responses,
    ChatWithoutReasoning,
    Text,
}

/// How an Anthropic model is asked to think, in the same manner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Thinking {
    Adaptive,
    Budgeted,
    Unasked,
}

impl Dialect {
    /// `has_new_limit_field` is for the providers that are known to refuse or ignore `max_tokens`.
    pub fn new(has_new_limit_field: bool) -> Self {
        Self {
            tools: ToolRoute::Chat,
            may_turn_to_text: true,
            has_chat: true,
            thinking: Thinking::Adaptive,
            token_limit_field: if has_new_limit_field { "max_completion_tokens" } else { "max_tokens" },
            takes_temperature: true,
            takes_top_p: true,
            takes_schema: true,
        }
    }

    pub fn insist_on(&mut self, calls: ToolCalls) {
        self.may_turn_to_text = false;
        self.tools = if calls == ToolCalls::Text { ToolRoute::Text } else { ToolRoute::Chat };
    }

    pub fn uses_responses(&self, request: &Request) -> bool {
        !self.has_chat || (self.tools == ToolRoute::Responses && !request.tools.is_empty())
    }

    pub fn temperature(&self, llm: &Llm) -> Option<f64> {
        llm.options.temperature.or(llm.provider.temperature).filter(|_| self.takes_temperature)
    }

    pub fn top_p(&self, llm: &Llm) -> Option<f64> {
        llm.options.top_p.filter(|_| self.takes_top_p)
    }

    /// The dialect to try next, with a warning if the user loses something by it. Every step gives something
    /// up for good, so this comes to an end.
    pub fn after(
        mut self,
        refusal: &Refusal,
        llm: &Llm,
        request: &Request,
    ) -> Option<(Self, Option<&'static str>)> {
        let message = refusal.message.to_lowercase();
        let names = |word: &str| matches!(refusal.status, 400 | 422) && message.contains(word);
        let is_openai = llm.provider.protocol == Protocol::OpenAi;
        let mut warning = None;
        let lacks_chat = ["only supported in v1/responses", "not a chat model"]
            .iter()
            .any(|words| message.contains(words));
        if is_openai && self.has_chat && lacks_chat {
            self.has_chat = false;
        } else if names("temperature") && self.temperature(llm).is_some() {
            (self.takes_temperature, warning) = (false, Some("takes no temperature, so none is sent"));
        } else if names("top_p") && self.top_p(llm).is_some() {
            (self.takes_top_p, warning) = (false, Some("takes no top_p, so none is sent"));
        } else if (names("schema") || names("response_format"))
            && request.schema.is_some()
            && self.takes_schema
        {
            (self.takes_schema, warning) =
                (false, Some("refuses the schema, so only kb holds its reply to it"));
        } else if is_openai && names("max_completion_tokens") && self.token_limit_field == "max_tokens" {
            self.token_limit_field = "max_completion_tokens";
        } else if is_openai
            && names("reasoning_effort")
            && self.tools == ToolRoute::Chat
            && !request.tools.is_empty()
        {
            self.tools = ToolRoute::Responses;
        } else if self.has_chat && self.uses_responses(request) {
            self.tools = ToolRoute::ChatWithoutReasoning;
            warning = Some("takes tools at this address only with its reasoning turned off");
        } else if self.may_turn_to_text && lacks_tools(&message) && !request.tools.is_empty() {
            self.insist_on(ToolCalls::Text);
            warning =
                Some("has no tool calls of its own, so it calls tools as text, as with --tool-calls text");
        } else if !is_openai && (names("thinking") || names("adaptive")) && self.thinking != Thinking::Unasked
        {
            self.thinking =
                if self.thinking == Thinking::Adaptive { Thinking::Budgeted } else { Thinking::Unasked };
        } else {
            return None;
        }
        Some((self, warning))
    }
}
