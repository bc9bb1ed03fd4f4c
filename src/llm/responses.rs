//! OpenAI's Responses protocol, for the models that have no other, or reason beside tools on no other.

use std::time::Duration;

use reqwest::Url;
use serde_json::{Value, json};

use super::dialect::Dialect;
use super::openai::schema_format;
use super::usage::count;
use super::{
    Assembler, CancellationToken, Delta, Llm, Message, Native, Reply, Request, Stop, ToolCall, Usage,
};

pub fn endpoint(llm: &Llm) -> Url {
    let mut url = llm.endpoint.clone();
    url.set_path(&format!("{}/responses", llm.endpoint.path().trim_end_matches("/chat/completions")));
    url
}

pub fn body(llm: &Llm, request: &Request, dialect: Dialect, cancel: &CancellationToken) -> Value {
    // Tools are strict unless they say otherwise, which forbids optional arguments.
    let tools = request.tools.iter().map(|tool| {
        json!({
            "type": "function", "name": tool.name, "description": tool.description,
            "parameters": tool.parameters, "strict": false,
        })
    });
    let mut body = json!({
        "model": llm.model,
        "instructions": request.system,
        "input": Value::from_iter(request.messages.iter().flat_map(|message| items(llm, message))),
        "tools": Value::from_iter(tools),
        "stream": true,
        // The server keeps nothing, so the reasoning travels with the history.
        "store": false,
        "include": ["reasoning.encrypted_content"],
    });
    if let Some(mut format) = schema_format(llm, request, dialect, cancel) {
        format["type"] = "json_schema".into();
        body["text"] = json!({"format": format});
    }
    for (field, setting) in [
        ("temperature", dialect.temperature(llm).map(Value::from)),
        ("top_p", dialect.top_p(llm).map(Value::from)),
        ("max_output_tokens", llm.options.max_tokens.map(Value::from)),
    ] {
        if let Some(setting) = setting {
            body[field] = setting;
        }
    }
    body
}

fn items(llm: &Llm, message: &Message) -> Vec<Value> {
    match message {
        Message::User { text } => vec![json!({"role": "user", "content": text})],
        Message::ToolResult { call_id, text, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": text})]
        }
        Message::Assistant {
            native: Some(Native { llm: author, message: Value::Array(items), .. }), ..
        } if author == llm.name() => items.clone(),
        Message::Assistant { text, tool_calls, .. } => {
            let said = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
            let calls = tool_calls.iter().map(|call| {
                let arguments = call.replayable_arguments().to_string();
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
            });
            (!text.is_empty()).then_some(said).into_iter().chain(calls).collect()
        }
    }
}

#[derive(Default)]
pub struct Stream {
    llm: String,
    text: String,
    reasoning: String,
    /// Each arrives whole once it is done.
    items: Vec<Value>,
    is_refused: bool,
    /// The response as the last event gives it.
    outcome: Option<Value>,
}

impl Stream {
    pub fn new(llm: &Llm) -> Self {
        Self { llm: llm.name().to_owned(), ..Self::default() }
    }
}

impl Assembler for Stream {
    fn event(&mut self, data: &Value, on_delta: &mut dyn FnMut(Delta)) -> bool {
        let piece = data["delta"].as_str().unwrap_or_default();
        match data["type"].as_str().unwrap_or_default().trim_start_matches("response.") {
            "output_text.delta" => {
                self.text.push_str(piece);
                on_delta(Delta::Text(piece));
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.reasoning.push_str(piece);
                on_delta(Delta::Reasoning(piece));
            }
            "refusal.delta" => self.is_refused = true,
            "output_item.done" if data["item"].is_object() => self.items.push(data["item"].clone()),
            "completed" | "incomplete" => self.outcome = Some(data["response"].clone()),
            _ => {}
        }
        self.outcome.is_some()
    }

    fn finish(self: Box<Self>, _: &mut dyn FnMut(Delta)) -> Option<Reply> {
        let Self { llm, text, reasoning, mut items, is_refused, outcome } = *self;
        let outcome = outcome?;
        let stop = match outcome["incomplete_details"]["reason"].as_str() {
            None if !is_refused => Stop::Finished,
            Some("max_output_tokens") => Stop::TokenLimit,
            _ => Stop::Refused,
        };
        // Reasoning that nothing follows is refused when it comes back.
        while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
        let calls = items.iter().filter(|item| item["type"] == "function_call").map(|item| {
            let [id, name, arguments] = ["call_id", "name", "arguments"]
                .map(|field| item[field].as_str().unwrap_or_default().to_owned());
            ToolCall { id, name, arguments, fault: None }
        });
        let tokens = |pointer: &str| outcome["usage"].pointer(pointer).and_then(count).unwrap_or(0);
        let usage = Usage {
            input_tokens: tokens("/input_tokens"),
            cached_tokens: tokens("/input_tokens_details/cached_tokens"),
            output_tokens: tokens("/output_tokens"),
            ..Usage::default()
        };
        let (tool_calls, reasoning_tokens) =
            (calls.collect(), tokens("/output_tokens_details/reasoning_tokens"));
        let native = Native { llm, message: items.into(), reasoning_tokens, signed_over: None };
        Some(Reply { text, reasoning, tool_calls, native, stop, usage, time_to_first_token: Duration::ZERO })
    }
}
