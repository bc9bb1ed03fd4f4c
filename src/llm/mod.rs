//! What does the model say next? One blocking call over three protocols; wire formats end here.

mod anthropic;
mod dialect;
mod failure;
mod key;
mod message;
mod openai;
mod options;
mod provider;
mod react;
mod responses;
mod server;
mod think;
mod transport;
mod usage;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use reqwest::Url;
use serde_json::Value;
pub use tokio_util::sync::CancellationToken;

pub use self::dialect::ToolCalls;
use self::dialect::{Dialect, ToolRoute};
pub use self::failure::{Cancelled, ContextOverflow};
use self::key::Key;
pub use self::message::{Delta, Message, Native, Reply, Request, Stop, ToolCall, ToolSpec};
pub use self::options::LlmOptions;
use self::provider::{Protocol, Provider};
use self::server::Server;
pub use self::usage::Usage;
use crate::masking::{Credentials, Masker};
use crate::net;
use crate::remark::{Remark, remark};
use crate::text::estimate_tokens;
use crate::workspace::Workspace;

/// A language model that the user named. It can be shared between threads.
pub struct Llm {
    options: LlmOptions,
    provider: Provider,
    model: String,
    endpoint: Url,
    key: Option<Key>,
    masker: Arc<Masker>,
    client: reqwest::Client,
    server: OnceLock<Server>,
    /// The smallest window that a refusal has named so far.
    refused_above: AtomicUsize,
    dialect: Mutex<Dialect>,
}

/// The environment variables that may hold a provider's key, which child processes must not inherit.
pub fn key_variables(llm: Option<&Llm>) -> Vec<String> {
    provider::key_variables().chain(llm.map(|llm| llm.provider.key_variable())).collect()
}

/// Puts a reply together from the events of one protocol.
trait Assembler {
    /// Takes the data of one event, and says whether the stream is over.
    fn event(&mut self, data: &Value, on_delta: &mut dyn FnMut(Delta)) -> bool;

    /// The reply, or `None` if the server never said why the model stopped.
    fn finish(self: Box<Self>, on_delta: &mut dyn FnMut(Delta)) -> Option<Reply>;
}

impl Llm {
    /// Checks the options and finds the key. Nothing is sent until the model is first used.
    pub fn connect(options: &LlmOptions, workspace: &Workspace) -> Result<Self> {
        let (provider, model) = Provider::named_by(options)?;
        options.check()?;
        let endpoint = provider.endpoint(options.base_url.as_deref())?;
        let key = Key::find(&provider, options.base_url.is_none(), &workspace.root)?;
        let client = net::client_for(&endpoint)?;
        // OpenAI's reasoning models refuse the old name, and most of its imitators know no other.
        let has_new_limit_field =
            provider.name == "minimax" || (provider.name == "openai" && options.base_url.is_none());
        Ok(Self {
            dialect: Mutex::new(Dialect::new(has_new_limit_field)),
            options: options.clone(),
            provider,
            model,
            endpoint,
            key,
            masker: workspace.masker.clone(),
            client,
            server: OnceLock::new(),
            refused_above: AtomicUsize::new(usize::MAX),
        })
    }

    /// `provider/model`.
    pub fn name(&self) -> &str {
        &self.options.llm
    }

    /// Holds the model to one way of calling tools. Otherwise it gets native calls, unless its server refuses them.
    pub fn insist_on(&mut self, calls: ToolCalls) {
        self.dialect.get_mut().insist_on(calls);
    }

    /// What a request with tools takes beyond its own estimate.
    pub fn tool_instruction_tokens(&self) -> usize {
        if self.dialect().tools == ToolRoute::Text { estimate_tokens(react::INSTRUCTIONS) } else { 0 }
    }

    pub fn without_key(&self, text: &str) -> String {
        self.key.as_ref().map_or_else(|| text.to_owned(), |key| key.hidden_in(text))
    }

    /// The tokens that a request and its reply must fit in together.
    pub fn context_window(&self, cancel: &CancellationToken) -> usize {
        let assumed = self.provider.assumed_window(self.options.base_url.is_some());
        // Whatever the user believes, a server that cuts prompts silently has the last word.
        let known = [self.options.context_window, self.server(cancel).window()].into_iter().flatten().min();
        known.unwrap_or(assumed).min(self.refused_above.load(Ordering::Relaxed))
    }

    /// The tokens that a request may take, once room is kept for the reply.
    pub fn prompt_budget(&self, cancel: &CancellationToken) -> usize {
        let window = self.context_window(cancel);
        window - self.reply_reserve(window).min(window / 2)
    }

    /// Whether the reply is bound to `Request::schema`. Where it is not, the schema is not sent.
    pub fn enforces_schema(&self, cancel: &CancellationToken) -> bool {
        self.provider.protocol == Protocol::OpenAi
            && match self.server(cancel) {
                Server::Ollama { window } => window.is_some(),
                Server::LlamaCpp { .. } => true,
                Server::Other => self.provider.name == "openai" && self.options.base_url.is_none(),
            }
    }

    /// What `usage` cost, if the user has configured prices.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        self.options.prices.map(|prices| usage.cost(prices))
    }

    /// Streams the model's next message to `on_delta`, and returns it whole. Credentials in the request are masked.
    ///
    /// A stream that breaks off is an error. A reply cut at the token limit is not: see `Reply::stop`.
    /// Callers can tell [`Cancelled`] and [`ContextOverflow`] from other errors by downcasting.
    pub fn complete(
        &self,
        request: &Request,
        cancel: &CancellationToken,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<Reply> {
        let (mut system, mut messages) = (request.system.to_owned(), request.messages.to_vec());
        let mut masked = Credentials::default();
        for text in messages.iter_mut().map(Message::text_mut).chain([&mut system]) {
            self.masker.mask(text, &mut masked);
        }
        masked.report(self.name()).iter().for_each(|report| on_delta(Delta::Warning(report)));
        let request = &Request { system: &system, messages: &messages, ..*request };

        let started = Instant::now();
        let mut first_token = None;
        let outcome = self.negotiate(request, cancel, &mut |delta| {
            if matches!(delta, Delta::Text(_) | Delta::Reasoning(_)) {
                first_token.get_or_insert_with(|| started.elapsed());
            }
            on_delta(delta);
        });
        let mut reply = outcome.inspect_err(|error| {
            if let Some(ContextOverflow { window: Some(window), .. }) = error.downcast_ref() {
                self.refused_above.fetch_min(*window, Ordering::Relaxed);
            }
        })?;

        reply.time_to_first_token = first_token.unwrap_or_else(|| started.elapsed());
        if reply.usage.input_tokens == 0 {
            reply.usage = Usage {
                input_tokens: request.estimate_tokens(),
                output_tokens: reply.message().estimate_tokens() + estimate_tokens(&reply.reasoning),
                estimated: true,
                ..Usage::default()
            };
        }
        Ok(reply)
    }

    /// Sends the request, and again in another dialect for as long as a refusal suggests one.
    fn negotiate(
        &self,
        request: &Request,
        cancel: &CancellationToken,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<Reply> {
        let (mut dialect, mut warnings) = (*self.dialect(), Vec::new());
        let first = dialect;
        loop {
            match self.exchange(request, dialect, cancel, on_delta) {
                Err(error) => {
                    let next = error.downcast_ref().and_then(|refusal| dialect.after(refusal, self, request));
                    let Some((next, warning)) = next else {
                        return Err(error
                            .downcast::<failure::Refusal>()
                            .map_or_else(|other| other, |refusal| refusal.advice.into()));
                    };
                    dialect = next;
                    warnings.extend(warning);
                }
                // Only success shows that the refusals were read rightly.
                Ok(reply) => {
                    if dialect != first {
                        *self.dialect() = dialect;
                    }
                    warnings.iter().for_each(|warning| {
                        on_delta(Delta::Warning(&remark!(
                            "{name} {warning}",
                            name = self.name(),
                            warning = Remark::from(*warning)
                        )))
                    });
                    return Ok(reply);
                }
            }
        }
    }

    fn exchange(
        &self,
        request: &Request,
        dialect: Dialect,
        cancel: &CancellationToken,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<Reply> {
        if dialect.tools == ToolRoute::Text && !request.tools.is_empty() {
            return react::exchange(self.name(), request, cancel, on_delta, &|request, cancel, on_delta| {
                self.exchange(request, dialect, cancel, on_delta)
            });
        }
        let mut send = |endpoint: &Url, body: &Value, new_assembler: &dyn Fn() -> Box<dyn Assembler>| {
            transport::exchange(self, endpoint, body, new_assembler, cancel, on_delta)
        };
        if self.provider.protocol == Protocol::Anthropic {
            let body = anthropic::body(self, request, dialect, cancel);
            send(&self.endpoint, &body, &|| Box::new(anthropic::Stream::new(self, request)))
        } else if dialect.uses_responses(request) {
            let body = responses::body(self, request, dialect, cancel);
            send(&responses::endpoint(self), &body, &|| Box::new(responses::Stream::new(self)))
        } else {
            let body = openai::body(self, request, dialect, cancel);
            send(&self.endpoint, &body, &|| Box::new(openai::Stream::new(self, &body)))
        }
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock()
    }

    fn reply_reserve(&self, window: usize) -> usize {
        /// Enough for a long answer after long reasoning, and within what current hosted models allow.
        const MOST: usize = 16_000;
        self.options.max_tokens.unwrap_or((window / 4).min(MOST))
    }

    fn timeout(&self) -> Duration {
        self.options.timeout.unwrap_or(self.provider.timeout)
    }

    /// A server that could not be reached is asked again next time, since it may have been started since.
    fn server(&self, cancel: &CancellationToken) -> Server {
        if self.provider.hosted && self.options.base_url.is_none() {
            return Server::Other;
        }
        if let Some(server) = self.server.get() {
            return *server;
        }
        match net::block_on(cancel.run_until_cancelled(server::identify(self))).flatten() {
            Some(server) => *self.server.get_or_init(|| server),
            None => Server::Other,
        }
    }
}
