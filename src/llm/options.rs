//! Which model the user named, and how it is to be called.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::workspace::Prices;

/// Below this, instructions and one passage no longer fit beside a reply.
const SMALLEST_WINDOW: usize = 512;

/// A language model and its settings. A setting left at `None` is the provider's default.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LlmOptions {
    /// `provider/model`, such as `ollama/qwen3:8b`.
    pub llm: String,
    /// The server's address. With it, any provider name stands for an OpenAI-compatible server.
    pub base_url: Option<String>,
    /// The sampling temperature, from 0 to 2.
    pub temperature: Option<f64>,
    /// The share of probability that is sampled from, above 0 and up to 1.
    pub top_p: Option<f64>,
    /// The longest reply, in tokens.
    pub max_tokens: Option<usize>,
    /// The model's window in tokens. A smaller one that the server reports wins.
    pub context_window: Option<usize>,
    /// The longest silence to bear from the server, before the reply or within it.
    pub timeout: Option<Duration>,
    /// What tokens cost, for reporting money.
    pub prices: Option<Prices>,
}

impl LlmOptions {
    /// Options for `provider/model`, with every setting at its default.
    pub fn new(llm: impl Into<String>) -> Self {
        Self {
            llm: llm.into(),
            base_url: None,
            temperature: None,
            top_p: None,
            max_tokens: None,
            context_window: None,
            timeout: None,
            prices: None,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some(temperature) = self.temperature {
            ensure!((0.0..=2.0).contains(&temperature), "temperature must be from 0 to 2, not {temperature}");
        }
        if let Some(top_p) = self.top_p {
            ensure!(top_p > 0.0 && top_p <= 1.0, "top_p must be above 0 and at most 1, not {top_p}");
        }
        if let Some(window) = self.context_window {
            ensure!(
                window >= SMALLEST_WINDOW,
                "context_window must be at least {SMALLEST_WINDOW} tokens, not {window}"
            );
        }
        if let Some(Prices { input, cached_input, output }) = self.prices {
            let is_price = |price: f64| price.is_finite() && price >= 0.0;
            ensure!(
                is_price(input) && is_price(output) && cached_input.is_none_or(is_price),
                "the prices of {} must be numbers of 0 or more",
                self.llm
            );
        }
        ensure!(self.max_tokens != Some(0), "max_tokens must be at least 1");
        ensure!(self.timeout != Some(Duration::ZERO), "the LLM's time-out must be more than 0 seconds");
        Ok(())
    }
}
