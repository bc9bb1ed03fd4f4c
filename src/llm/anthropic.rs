//! Anthropic's Messages protocol.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::dialect::{Dialect, Thinking};
use super::usage::count;
use super::{
    Assembler, CancellationToken, Delta, Llm, Message, Native, Reply, Request, Stop, ToolCall, Usage,
};
use crate::text::estimate_tokens;

/// The least that a model may be given to think with. It gets half of the reply.
const SMALLEST_THINKING_BUDGET: usize = 1_024;

pub fn body(llm: &Llm, request: &Request, dialect: Dialect, cancel: &CancellationToken) -> Value {
    let cache_mark = json!({"type": "ephemeral"});
    let (mut messages, _) = history(llm, request);
    // A request with tools will be sent again with more at its end. Any other would pay to cache in vain.
    if !request.tools.is_empty()
        && let Some(last_block) = messages.last_mut().and_then(|(_, blocks)| blocks.last_mut())
    {
        last_block["cache_control"] = cache_mark.clone();
    }
    let messages: Value =
        messages.into_iter().map(|(role, blocks)| json!({"role": role, "content": blocks})).collect();
    let max_tokens = llm.reply_reserve(llm.context_window(cancel));
    let mut body = json!({
        "model": llm.model,
        "max_tokens": max_tokens,
        "messages": messages,
        "stream": true,
    });

    // The cache holds tools, then system, then messages, so this mark covers the tools too.
    if !request.system.is_empty() {
        body["system"] = json!([{"type": "text", "text": request.system, "cache_control": cache_mark}]);
    }
    if !request.tools.is_empty() {
        body["tools"] = wire_tools(request);
    }
    if let Some(temperature) = dialect.temperature(llm) {
        body["temperature"] = temperature.into();
    }
    if let Some(top_p) = dialect.top_p(llm) {
        body["top_p"] = top_p.into();
    }
    // Thinking rules out sampling settings, and needs room.
    let may_think = dialect.temperature(llm).or(dialect.top_p(llm)).is_none()
        && max_tokens / 2 >= SMALLEST_THINKING_BUDGET;
    match dialect.thinking {
        Thinking::Adaptive if may_think => {
            body["thinking"] = json!({"type": "adaptive", "display": "summarized"})
        }
        Thinking::Budgeted if may_think => {
            body["thinking"] = json!({"type": "enabled", "budget_tokens": max_tokens / 2})
        }
        _ => {}
    }
    body
}

fn wire_tools(request: &Request) -> Value {
    let tools = request.tools.iter();
    tools
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}))
        .collect()
}

/// The messages as roles with their blocks, and a hash of the whole prompt.
///
/// A thinking block is signed over all that came before it, and is refused once any of that has changed,
/// as it does when a history is compacted. So a block is replayed exactly as long as its prefix stands.
fn history(llm: &Llm, request: &Request) -> (Vec<(&'static str, Vec<Value>)>, String) {
    let mut prefix = blake3::Hasher::new();
    prefix.update(request.system.as_bytes()).update(wire_tools(request).to_string().as_bytes());
    let hash = |prefix: &blake3::Hasher| prefix.finalize().to_hex()[..16].to_owned();

    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in request.messages {
        let (role, mut blocks) = match message {
            Message::User { text } => ("user", vec![json!({"type": "text", "text": text})]),
            Message::ToolResult { call_id, text, is_error } => {
                let result = json!({"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": is_error});
                ("user", vec![result])
            }
            Message::Assistant { text, tool_calls, native } => {
                let replayable = native.as_ref().filter(|native| {
                    native.llm == llm.name() && native.signed_over.as_ref() == Some(&hash(&prefix))
                });
                let blocks = replayable.and_then(|native| native.message["content"].as_array().cloned());
                ("assistant", blocks.unwrap_or_else(|| unsigned_blocks(text, tool_calls)))
            }
        };
        // Blank text is refused, though the model itself sometimes writes it.
        let is_blank = |block: &Value| block["text"].as_str().is_some_and(|text| text.trim().is_empty());
        blocks.retain(|block| block.is_object() && !is_blank(block));
        for block in &blocks {
            prefix.update(block.to_string().as_bytes());
        }
        match messages.last_mut() {
            Some((last_role, last_blocks)) if *last_role == role => last_blocks.append(&mut blocks),
            _ if blocks.is_empty() => {}
            _ => messages.push((role, blocks)),
        }
    }
    (messages, hash(&prefix))
}

fn unsigned_blocks(text: &str, tool_calls: &[ToolCall]) -> Vec<Value> {
    let calls = tool_calls.iter().map(|call| {
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.replayable_arguments()})
    });
    std::iter::once(json!({"type": "text", "text": text})).chain(calls).collect()
}

pub struct Stream {
    llm: String,
    signed_over: String,
    /// By index: each block, and the JSON text of its input if it is a call.
    blocks: BTreeMap<u64, (Value, String)>,
    stop: Option<Stop>,
    uncached_tokens: usize,
    usage: Usage,
}

impl Stream {
    pub fn new(llm: &Llm, request: &Request) -> Self {
        Self {
            llm: llm.name().to_owned(),
            signed_over: history(llm, request).1,
            blocks: BTreeMap::new(),
            stop: None,
            uncached_tokens: 0,
            usage: Usage::default(),
        }
    }

    /// Counts are totals so far, and the later ones are the ones to believe.
    fn note_usage(&mut self, usage: &Value) {
        for (field, total) in [
            ("input_tokens", &mut self.uncached_tokens),
            ("cache_read_input_tokens", &mut self.usage.cached_tokens),
            ("cache_creation_input_tokens", &mut self.usage.cache_write_tokens),
            ("output_tokens", &mut self.usage.output_tokens),
        ] {
            *total = count(&usage[field]).filter(|&count| count > 0).unwrap_or(*total);
        }
        self.usage.input_tokens =
            self.uncached_tokens + self.usage.cached_tokens + self.usage.cache_write_tokens;
    }
}

/// Passes on the text or the reasoning in a block's start or in one of its deltas.
fn announce(piece: &Value, on_delta: &mut dyn FnMut(Delta)) {
    let filled = |field: &str| piece[field].as_str().filter(|text| !text.is_empty());
    if let Some(delta) = filled("text").map(Delta::Text).or(filled("thinking").map(Delta::Reasoning)) {
        on_delta(delta);
    }
}

impl Assembler for Stream {
    fn event(&mut self, data: &Value, on_delta: &mut dyn FnMut(Delta)) -> bool {
        let index = data["index"].as_u64().unwrap_or(0);
        let delta = &data["delta"];
        match data["type"].as_str().unwrap_or_default() {
            "message_start" => self.note_usage(&data["message"]["usage"]),
            "content_block_start" if data["content_block"].is_object() => {
                announce(&data["content_block"], on_delta);
                self.blocks.insert(index, (data["content_block"].clone(), String::new()));
            }
            "content_block_delta" => {
                let (block, input) =
                    self.blocks.entry(index).or_insert_with(|| (json!({"type": "text"}), String::new()));
                input.push_str(delta["partial_json"].as_str().unwrap_or_default());
                for field in ["text", "thinking", "signature"] {
                    if let Some(piece) = delta[field].as_str() {
                        match &mut block[field] {
                            Value::String(so_far) => so_far.push_str(piece),
                            absent => *absent = piece.into(),
                        }
                    }
                }
                announce(delta, on_delta);
            }
            "message_delta" => {
                self.note_usage(&data["usage"]);
                self.stop = self.stop.or(delta["stop_reason"].as_str().map(|reason| match reason {
                    "max_tokens" | "model_context_window_exceeded" => Stop::TokenLimit,
                    "refusal" => Stop::Refused,
                    _ => Stop::Finished,
                }));
            }
            "message_stop" => return true,
            _ => {}
        }
        false
    }

    fn finish(self: Box<Self>, _: &mut dyn FnMut(Delta)) -> Option<Reply> {
        let stop = self.stop?;
        let (mut text, mut reasoning) = (String::new(), String::new());
        let (mut tool_calls, mut content) = (Vec::new(), Vec::new());
        for (index, (mut block, input)) in self.blocks {
            text.push_str(block["text"].as_str().unwrap_or_default());
            reasoning.push_str(block["thinking"].as_str().unwrap_or_default());
            if block["type"] == "tool_use" {
                let id = block["id"].as_str().filter(|id| !id.is_empty());
                let call = ToolCall {
                    fault: None,
                    id: id.map_or_else(|| format!("call_{}_{index}", self.signed_over), str::to_owned),
                    name: block["name"].as_str().unwrap_or_default().to_owned(),
                    arguments: match &block["input"] {
                        _ if !input.trim().is_empty() => input,
                        Value::Null => "{}".to_owned(),
                        whole => whole.to_string(),
                    },
                };
                block["id"] = call.id.as_str().into();
                block["input"] = call.replayable_arguments();
                tool_calls.push(call);
            }
            content.push(block);
        }
        let native = Native {
            llm: self.llm,
            message: json!({"role": "assistant", "content": content}),
            reasoning_tokens: estimate_tokens(&reasoning),
            signed_over: Some(self.signed_over),
        };
        let usage = self.usage;
        Some(Reply { text, reasoning, tool_calls, native, stop, usage, time_to_first_token: Duration::ZERO })
    }
}
