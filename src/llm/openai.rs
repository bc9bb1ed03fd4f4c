//! OpenAI's chat completions, as OpenAI and the many servers that imitate it speak them.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::dialect::{Dialect, ToolRoute};
use super::think::ThinkSplitter;
use super::usage::count;
use super::{
    Assembler, CancellationToken, Delta, Llm, Message, Native, Reply, Request, Stop, ToolCall, Usage,
};
use crate::text::estimate_tokens;

pub fn body(llm: &Llm, request: &Request, dialect: Dialect, cancel: &CancellationToken) -> Value {
    let system = (!request.system.is_empty()).then(|| json!({"role": "system", "content": request.system}));
    let messages: Vec<Value> =
        system.into_iter().chain(request.messages.iter().map(|message| wire_message(llm, message))).collect();
    let mut body = json!({
        "model": llm.model,
        "messages": messages,
        "stream": true,
        "stream_options": {"include_usage": true},
    });

    if !request.tools.is_empty() {
        let functions = request.tools.iter().map(|tool| {
            json!({"type": "function", "function": {
                "name": tool.name, "description": tool.description, "parameters": tool.parameters,
            }})
        });
        body["tools"] = functions.collect();
        if dialect.tools == ToolRoute::ChatWithoutReasoning {
            body["reasoning_effort"] = "none".into();
        }
    }
    if let Some(format) = schema_format(llm, request, dialect, cancel) {
        body["response_format"] = json!({"type": "json_schema", "json_schema": format});
    }
    if let Some(temperature) = dialect.temperature(llm) {
        body["temperature"] = temperature.into();
    }
    if let Some(top_p) = dialect.top_p(llm) {
        body["top_p"] = top_p.into();
    }
    if let Some(max_tokens) = llm.options.max_tokens {
        body[dialect.token_limit_field] = max_tokens.into();
    }
    body
}

/// What binds the reply to the request's schema, where the server can do that.
pub fn schema_format(
    llm: &Llm,
    request: &Request,
    dialect: Dialect,
    cancel: &CancellationToken,
) -> Option<Value> {
    let schema = request.schema.filter(|_| dialect.takes_schema && llm.enforces_schema(cancel))?;
    Some(json!({"name": "reply", "strict": is_closed(schema), "schema": schema}))
}

/// Whether each object in a schema requires all of its properties and allows no others, as strict mode demands.
fn is_closed(schema: &Value) -> bool {
    let Some(keywords) = schema.as_object() else { return items(schema).all(is_closed) };
    let closes = |properties: &Map<String, Value>| {
        schema["additionalProperties"] == false && items(&schema["required"]).count() == properties.len()
    };
    schema["properties"].as_object().map_or(schema["type"] != "object", closes)
        && keywords.values().all(is_closed)
}

fn wire_message(llm: &Llm, message: &Message) -> Value {
    match message {
        Message::User { text } => json!({"role": "user", "content": text}),
        Message::ToolResult { call_id, text, .. } => {
            json!({"role": "tool", "tool_call_id": call_id, "content": text})
        }
        Message::Assistant { text, tool_calls, native } => {
            let mut message = match native {
                Some(native) if native.llm == llm.name() && native.message.is_object() => {
                    native.message.clone()
                }
                _ => assistant_message(text, tool_calls.iter().map(wire_call).collect()),
            };
            // DeepSeek refuses a history without this field, even where there was no reasoning.
            if llm.provider.name == "deepseek" && message["reasoning_content"].is_null() {
                message["reasoning_content"] = "".into();
            }
            message
        }
    }
}

fn assistant_message(content: &str, tool_calls: Vec<Value>) -> Value {
    let mut message = json!({"role": "assistant", "content": content});
    if !tool_calls.is_empty() {
        message["tool_calls"] = tool_calls.into();
    }
    message
}

fn wire_call(call: &ToolCall) -> Value {
    let is_whole = serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
    let arguments = if is_whole { &call.arguments } else { "{}" };
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
}

#[derive(Default)]
pub struct Stream {
    llm: String,
    /// Calls that arrive without an id are named after the request, so the name is stable and never repeats.
    request_hash: String,
    /// The text as it came, with any `<think>` tags.
    content: String,
    /// Reasoning under the name that this server gives it.
    reasoning_fields: Map<String, Value>,
    /// OpenRouter's signed or encrypted reasoning.
    reasoning_details: Vec<Value>,
    /// Mistral's reasoning, which is a part of the content.
    thinking_part: String,
    splitter: ThinkSplitter,
    parts: Parts,
    calls: Vec<PartialCall>,
    stop: Option<Stop>,
    usage: Usage,
}

#[derive(Default)]
struct Parts {
    text: String,
    reasoning: String,
}

impl Parts {
    fn add(&mut self, delta: Delta, on_delta: &mut dyn FnMut(Delta)) {
        match delta {
            Delta::Text(piece) => self.text.push_str(piece),
            Delta::Reasoning(piece) => self.reasoning.push_str(piece),
            _ => {}
        }
        on_delta(delta);
    }
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Gemini signs its calls here, and wants the signature back.
    extra_content: Option<Value>,
}

impl Stream {
    pub fn new(llm: &Llm, body: &Value) -> Self {
        let request_hash = blake3::hash(body.to_string().as_bytes()).to_hex()[..12].to_owned();
        Self { llm: llm.name().to_owned(), request_hash, ..Self::default() }
    }

    /// Content is text, or a list of parts with text or reasoning.
    fn add_content(&mut self, content: &Value, on_delta: &mut dyn FnMut(Delta)) {
        if let Some(piece) = content.as_str().or(content["text"].as_str()) {
            self.content.push_str(piece);
            self.splitter.push(piece, &mut |delta| self.parts.add(delta, on_delta));
        }
        for piece in items(&content["thinking"]).filter_map(|part| part["text"].as_str()) {
            self.thinking_part.push_str(piece);
            self.parts.add(Delta::Reasoning(piece), on_delta);
        }
        items(content).for_each(|part| self.add_content(part, on_delta));
    }

    /// A signature is over a whole text, so the pieces of one are joined. Encrypted details come whole.
    fn add_reasoning_detail(&mut self, piece: &Value) {
        let is_continued = |last: &&mut Value| {
            let is_signed = last["signature"].as_str().is_some_and(|signature| !signature.is_empty());
            last["type"] == piece["type"]
                && last["index"] == piece["index"]
                && piece["data"].is_null()
                && !is_signed
        };
        let Some(last) = self.reasoning_details.last_mut().filter(is_continued) else {
            return self.reasoning_details.push(piece.clone());
        };
        for (field, value) in piece.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            match (&mut last[field], value) {
                (Value::String(so_far), Value::String(more)) if field == "text" || field == "summary" => {
                    so_far.push_str(more)
                }
                (known, value) => *known = value.clone(),
            }
        }
    }

    /// Servers leave out the index, the id or both, and some give every call the index 0.
    fn add_to_call(&mut self, piece: &Value) {
        let index = piece["index"].as_u64();
        let id = piece["id"].as_str().unwrap_or_default();
        let name = piece["function"]["name"].as_str().unwrap_or_default();

        let is_continued_by_piece = |call: &PartialCall| {
            if !id.is_empty() && !call.id.is_empty() {
                return call.id == id && (index.is_none() || call.index == index);
            }
            let starts_anew = !name.is_empty()
                && !call.name.is_empty()
                && (call.name != name || serde_json::from_str::<Value>(&call.arguments).is_ok());
            (index.is_none() || call.index == index) && !starts_anew
        };
        let position = self.calls.iter().rposition(is_continued_by_piece).unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });

        let call = &mut self.calls[position];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        match &piece["function"]["arguments"] {
            Value::Null => {}
            Value::String(text) => call.arguments.push_str(text),
            parsed => call.arguments = parsed.to_string(),
        }
        if let Some(extra_content) = piece.get("extra_content") {
            call.extra_content = Some(extra_content.clone());
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Assembler for Stream {
    fn event(&mut self, data: &Value, on_delta: &mut dyn FnMut(Delta)) -> bool {
        let usage = &data["usage"];
        if let Some(input_tokens) = count(&usage["prompt_tokens"]) {
            let cached_tokens = count(&usage["prompt_tokens_details"]["cached_tokens"])
                .or_else(|| count(&usage["prompt_cache_hit_tokens"]));
            self.usage = Usage {
                input_tokens,
                cached_tokens: cached_tokens.unwrap_or(0),
                output_tokens: count(&usage["completion_tokens"]).unwrap_or(0),
                ..Usage::default()
            };
        }

        let choice = &data["choices"][0];
        let delta = &choice["delta"];
        // A server that fills both fields says the same in each.
        let reasoning = ["reasoning_content", "reasoning"]
            .into_iter()
            .find_map(|field| Some((field, delta[field].as_str()?)));
        if let Some((field, piece)) = reasoning {
            if let Value::String(so_far) = self.reasoning_fields.entry(field).or_insert_with(|| "".into()) {
                so_far.push_str(piece);
            }
            if !piece.is_empty() {
                self.parts.add(Delta::Reasoning(piece), on_delta);
            }
        }
        items(&delta["reasoning_details"])
            .filter(|piece| piece.is_object())
            .for_each(|piece| self.add_reasoning_detail(piece));
        self.add_content(&delta["content"], on_delta);
        items(&delta["tool_calls"]).for_each(|piece| self.add_to_call(piece));

        if delta["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty()) {
            self.stop = Some(Stop::Refused);
        }
        self.stop = self.stop.or(match choice["finish_reason"].as_str() {
            // DeepSeek's word for giving up under load, like a plain "error", leaves the reply unfinished.
            None | Some("" | "error" | "insufficient_system_resource") => None,
            Some("length") => Some(Stop::TokenLimit),
            Some("content_filter") => Some(Stop::Refused),
            Some(_) => Some(Stop::Finished),
        });
        false
    }

    fn finish(mut self: Box<Self>, on_delta: &mut dyn FnMut(Delta)) -> Option<Reply> {
        let stop = self.stop?;
        self.splitter.flush(&mut |delta| self.parts.add(delta, on_delta));

        let (mut tool_calls, mut wire_calls) = (Vec::<ToolCall>::new(), Vec::new());
        for (position, partial) in self.calls.into_iter().enumerate() {
            let needs_id = partial.id.is_empty() || tool_calls.iter().any(|call| call.id == partial.id);
            let call = ToolCall {
                id: if needs_id { format!("call_{}_{position}", self.request_hash) } else { partial.id },
                name: partial.name,
                arguments: if partial.arguments.trim().is_empty() { "{}".into() } else { partial.arguments },
                fault: None,
            };
            let mut wire = wire_call(&call);
            if let Some(extra_content) = partial.extra_content {
                wire["extra_content"] = extra_content;
            }
            wire_calls.push(wire);
            tool_calls.push(call);
        }
        let mut message = assistant_message(&self.content, wire_calls);
        for (field, reasoning) in self.reasoning_fields {
            message[field] = reasoning;
        }
        if !self.reasoning_details.is_empty() {
            message["reasoning_details"] = self.reasoning_details.into();
        }
        if !self.thinking_part.is_empty() {
            let text = |text: &str| json!({"type": "text", "text": text});
            message["content"] =
                json!([{"type": "thinking", "thinking": [text(&self.thinking_part)]}, text(&self.content)]);
        }

        let Parts { text, reasoning } = self.parts;
        let reasoning_tokens = estimate_tokens(&reasoning);
        Some(Reply {
            text,
            reasoning,
            tool_calls,
            native: Native { llm: self.llm, message, reasoning_tokens, signed_over: None },
            stop,
            usage: self.usage,
            time_to_first_token: Duration::ZERO,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each piece is an index, an id, a name and some of the arguments.
    fn check(pieces: &[(Option<u64>, &str, &str, &str)]) {
        let mut stream = Box::new(Stream::default());
        for (index, id, name, arguments) in pieces {
            let call = json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
            stream.event(&json!({"choices": [{"delta": {"tool_calls": [call]}}]}), &mut |_| {});
        }
        stream.event(&json!({"choices": [{"finish_reason": "tool_calls"}]}), &mut |_| {});
        let calls = stream.finish(&mut |_| {}).unwrap().tool_calls;
        let found: Vec<_> = calls.iter().map(|call| (&*call.name, &*call.arguments)).collect();
        assert_eq!(found, [("read", r#"{"a":1}"#), ("read", r#"{"a":2}"#)]);
        assert!(!calls[0].id.is_empty() && calls[0].id != calls[1].id);
    }

    #[test]
    fn calls_are_assembled_however_they_are_labelled() {
        let (start, one, two) = (r#"{"a":"#, "1}", "2}");
        let (first, second) = (Some(0), Some(1));
        check(&[
            (first, "x", "read", start),
            (second, "y", "read", start),
            (first, "", "", one),
            (second, "", "", two),
        ]);
        check(&[
            (None, "", "read", start),
            (None, "", "", one),
            (None, "", "read", start),
            (None, "", "", two),
        ]);
        check(&[(first, "x", "read", r#"{"a":1}"#), (first, "y", "read", r#"{"a":2}"#)]);
        check(&[(first, "x", "read", r#"{"a":1}"#), (second, "x", "read", r#"{"a":2}"#)]);
        check(&[(None, "x", "read", start), (None, "x", "read", one), (None, "y", "read", r#"{"a":2}"#)]);
    }
}
