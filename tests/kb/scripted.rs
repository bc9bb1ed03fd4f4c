//! A scripted LLM on loopback. It speaks both protocols, and records what it was sent.
//!
//! ```ignore
//! let llm = Scripted::new([Turn::call("search", json!({"query": "refund"})), Turn::text("14 days. [1]")]);
//! command.args(llm.args("anthropic"));
//! assert!(llm.sent()[1].tool_results()[0].contains("docs/billing.md"));
//! ```

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, Mutex};

use serde_json::{Value, json};

/// One provider for each protocol.
pub const PROTOCOLS: [&str; 2] = ["openai", "anthropic"];

/// Every reply reports these counts: all input, the cached part of it, and output.
pub const USAGE: (u64, u64, u64) = (100, 40, 10);

/// What the server does with one request.
#[derive(Clone, Default)]
pub struct Turn {
    text: String,
    reasoning: String,
    calls: Vec<(String, String)>,
    ending: Ending,
    /// A status and a body to send in place of a reply.
    raw: Option<(u16, String)>,
    headers: Vec<(String, String)>,
    gate: Option<(char, Arc<Barrier>)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Ending {
    #[default]
    Whole,
    TokenLimit,
    BrokenOff,
    Stalled,
}

impl Turn {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// A JSON string is sent as the arguments' own text, so that they can be broken.
    pub fn and_call(mut self, name: &str, arguments: Value) -> Self {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        self.calls.push((name.to_owned(), arguments));
        self
    }

    pub fn reasoning(self, reasoning: &str) -> Self {
        Self { reasoning: reasoning.to_owned(), ..self }
    }

    pub fn cut_at_token_limit(self) -> Self {
        Self { ending: Ending::TokenLimit, ..self }
    }

    /// The connection closes before the model says why it stopped.
    pub fn broken_off(self) -> Self {
        Self { ending: Ending::BrokenOff, ..self }
    }

    /// The server goes silent before the model says why it stopped, until the client hangs up.
    pub fn stalled(self) -> Self {
        Self { ending: Ending::Stalled, ..self }
    }

    /// The reply comes a few bytes at a time, and waits before the first such character until the test is at the gate.
    pub fn trickling_up_to(self, character: char, gate: &Arc<Barrier>) -> Self {
        Self { gate: Some((character, gate.clone())), ..self }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::raw(status, json!({"error": {"message": message}}).to_string())
    }

    /// Exactly this body. With status 200 it is labelled an event stream, unless a header says otherwise.
    pub fn raw(status: u16, body: impl Into<String>) -> Self {
        Self { raw: Some((status, body.into())), ..Self::default() }
    }

    /// A stream of exactly these events.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::raw(200, events.into_iter().map(|event| event_text(&event)).collect::<String>())
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_lowercase(), value.to_owned()));
        self
    }
}

/// One request to the chat endpoint. Its methods read either protocol.
#[derive(Clone, Debug)]
pub struct Sent {
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl Sent {
    pub fn system(&self) -> String {
        let in_messages = self.messages().filter(|message| message["role"] == "system");
        in_messages
            .map(|message| text_of(&message["content"]))
            .chain([text_of(&self.body["system"])])
            .collect()
    }

    /// The text of every message and tool result, without the system prompt.
    pub fn conversation(&self) -> String {
        let messages = self.messages().filter(|message| message["role"] != "system");
        messages.map(|message| text_of(&message["content"])).collect::<Vec<_>>().join("\n")
    }

    /// The text of the last message, be it the user's or a tool's.
    pub fn last(&self) -> String {
        self.messages().last().map(|message| text_of(&message["content"])).unwrap_or_default()
    }

    pub fn tool_names(&self) -> Vec<&str> {
        items(&self.body["tools"])
            .filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()))
            .collect()
    }

    /// Every tool result in the history, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let parts = self.messages().flat_map(|message| items(&message["content"]).chain([message]));
        let results = parts.filter(|part| part["role"] == "tool" || part["type"] == "tool_result");
        results.map(|result| text_of(&result["content"])).collect()
    }

    fn messages(&self) -> impl Iterator<Item = &Value> {
        items(&self.body["messages"])
    }

    /// Real servers refuse a history in which a call is not followed at once by its result.
    fn pairs_calls_with_results(&self) -> bool {
        let mut waiting: Vec<&Value> = Vec::new();
        for message in self.messages() {
            let blocks = || items(&message["content"]);
            let answered = blocks()
                .chain([message])
                .filter_map(|part| part.get("tool_use_id").or(part.get("tool_call_id")));
            for id in answered {
                let Some(position) = waiting.iter().position(|waiting| *waiting == id) else { return false };
                waiting.remove(position);
            }
            if message["role"] != "tool" && !waiting.is_empty() {
                return false;
            }
            let calls =
                blocks().filter(|block| block["type"] == "tool_use").chain(items(&message["tool_calls"]));
            waiting.extend(calls.map(|call| &call["id"]));
        }
        waiting.is_empty()
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        Value::Object(block) => block.get("text").or(block.get("content")).map(text_of).unwrap_or_default(),
        _ => String::new(),
    }
}

pub struct Scripted {
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    script: Box<dyn Fn(&Sent) -> Turn + Send + Sync>,
    sent: Mutex<Vec<Sent>>,
    /// What other paths answer with.
    pages: Mutex<HashMap<&'static str, Value>>,
    stopped: AtomicBool,
}

impl Scripted {
    /// Plays the turns in order, and refuses any request after them.
    pub fn new(turns: impl IntoIterator<Item = Turn>) -> Self {
        let turns = Mutex::new(turns.into_iter().collect::<VecDeque<_>>());
        Self::answering(move |_| {
            turns.lock().unwrap().pop_front().unwrap_or_else(|| Turn::error(400, "the script has ended"))
        })
    }

    /// Works out each turn from its request. Requests that arrive together are answered side by side.
    pub fn answering(script: impl Fn(&Sent) -> Turn + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::new(State {
            script: Box::new(script),
            sent: Mutex::default(),
            pages: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if shared.stopped.load(Ordering::SeqCst) {
                    break;
                }
                let state = Arc::clone(&shared);
                // A client that hangs up early is no fault of the server's.
                std::thread::spawn(move || state.serve(&stream).ok());
            }
        });
        Self { address, state }
    }

    /// Reports this window as Ollama does. kb then takes the server to enforce schemas.
    pub fn like_ollama(self, window: usize) -> Self {
        let running = json!({"models": [{"name": "scripted:latest", "context_length": window}]});
        self.state.pages.lock().unwrap().insert("/api/ps", running);
        self
    }

    /// Reports this window as llama.cpp does. kb then takes the server to enforce schemas.
    pub fn like_llama_cpp(self, window: usize) -> Self {
        let properties = json!({"default_generation_settings": {"n_ctx": window}});
        self.state.pages.lock().unwrap().insert("/props", properties);
        self
    }

    /// Reports this window as llama.cpp does in router mode: only when it is asked about the model.
    pub fn like_llama_cpp_router(self, window: usize) -> Self {
        let properties = |window| json!({"role": "router", "default_generation_settings": {"n_ctx": window}});
        let pages = [("/props", properties(0)), ("/props?model=scripted", properties(window))];
        self.state.pages.lock().unwrap().extend(pages);
        self
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The flags that make kb use this server as `provider`.
    pub fn args(&self, provider: &str) -> [String; 4] {
        ["--llm".into(), format!("{provider}/scripted"), "--base-url".into(), self.url()]
    }

    /// The chat requests so far, oldest first.
    pub fn sent(&self) -> Vec<Sent> {
        self.state.sent.lock().unwrap().clone()
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        TcpStream::connect(self.address).ok();
    }
}

impl State {
    fn serve(&self, mut stream: &TcpStream) -> std::io::Result<()> {
        let sent = read_request(stream)?;
        let is_anthropic = sent.path.ends_with("/messages");
        let mut number = 0;
        let turn = if is_anthropic
            || sent.path.ends_with("/chat/completions")
            || sent.path.ends_with("/responses")
        {
            let mut log = self.sent.lock().unwrap();
            log.push(sent.clone());
            number = log.len();
            drop(log);
            if sent.pairs_calls_with_results() {
                (self.script)(&sent)
            } else {
                Turn::error(400, "every tool call must be followed by its result")
            }
        } else {
            match self.pages.lock().unwrap().get(sent.path.as_str()) {
                Some(page) => Turn::raw(200, page.to_string()).header("content-type", "application/json"),
                None => Turn::error(404, "no such page"),
            }
        };

        let (status, body) = turn.raw.clone().unwrap_or_else(|| {
            (200, if is_anthropic { anthropic_stream(&turn, number) } else { openai_stream(&turn, number) })
        });
        let content_type = if status == 200 { "text/event-stream" } else { "application/json" };
        let mut headers = HashMap::from([("content-type", content_type), ("connection", "close")]);
        headers.extend(turn.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let reply = format!("HTTP/1.1 {status} Scripted\r\n{headers}\r\n{body}");
        let mut rest = reply.as_bytes();
        if let Some((character, gate)) = &turn.gate {
            stream.set_nodelay(true)?;
            let first;
            (first, rest) = rest.split_at(reply.find(*character).unwrap());
            first.chunks(5).try_for_each(|bytes| stream.write_all(bytes))?;
            gate.wait();
        }
        stream.write_all(rest)?;
        if turn.ending == Ending::Stalled {
            stream.read_to_end(&mut Vec::new())?;
        }
        Ok(())
    }
}

fn read_request(stream: &TcpStream) -> std::io::Result<Sent> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().to_owned();
    let headers: HashMap<_, _> = head
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok(Sent { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}

/// Short pieces, so that words, markers and JSON are all cut in the middle.
fn pieces(text: &str) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(7).map(String::from_iter).collect()
}

fn event_text(event: &Value) -> String {
    let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    format!("{name}data: {event}\n\n")
}

fn openai_stream(turn: &Turn, number: usize) -> String {
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    deltas.extend(pieces(&turn.reasoning).iter().map(|piece| json!({"reasoning_content": piece})));
    deltas.extend(pieces(&turn.text).iter().map(|piece| json!({"content": piece})));
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        let id = format!("call_{number}_{index}");
        deltas.push(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name}}]}));
        for piece in pieces(arguments) {
            deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}));
        }
    }
    let mut stream = ": keep-alive\n\n".to_owned();
    stream.extend(deltas.iter().map(|delta| event_text(&json!({"choices": [{"index": 0, "delta": delta}]}))));

    let reason = match turn.ending {
        Ending::BrokenOff | Ending::Stalled => return stream,
        Ending::TokenLimit => "length",
        Ending::Whole if turn.calls.is_empty() => "stop",
        Ending::Whole => "tool_calls",
    };
    let (input, cached, output) = USAGE;
    let usage = json!({
        "prompt_tokens": input, "prompt_tokens_details": {"cached_tokens": cached}, "completion_tokens": output,
    });
    stream += &event_text(&json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
    stream += &event_text(&json!({"choices": [], "usage": usage}));
    stream + "data: [DONE]\n\n"
}

fn anthropic_stream(turn: &Turn, number: usize) -> String {
    let deltas = |kind: &str, field: &str, text: &str| -> Vec<Value> {
        pieces(text).iter().map(|piece| json!({"type": kind, field: piece})).collect()
    };
    let mut blocks = Vec::new();
    if !turn.reasoning.is_empty() {
        let mut thinking = deltas("thinking_delta", "thinking", &turn.reasoning);
        thinking.push(json!({"type": "signature_delta", "signature": format!("signature-{number}")}));
        blocks.push((json!({"type": "thinking", "thinking": ""}), thinking));
    }
    if !turn.text.is_empty() {
        blocks.push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", &turn.text)));
    }
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        let start =
            json!({"type": "tool_use", "id": format!("call_{number}_{index}"), "name": name, "input": {}});
        blocks.push((start, deltas("input_json_delta", "partial_json", arguments)));
    }

    let (input, cached, output) = USAGE;
    let usage =
        json!({"input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": 1});
    let mut events =
        vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = match turn.ending {
        Ending::BrokenOff | Ending::Stalled => None,
        Ending::TokenLimit => Some("max_tokens"),
        Ending::Whole if turn.calls.is_empty() => Some("end_turn"),
        Ending::Whole => Some("tool_use"),
    };
    if let Some(reason) = reason {
        let usage = json!({"output_tokens": output});
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}));
        events.push(json!({"type": "message_stop"}));
    }
    events.iter().map(event_text).collect()
}
