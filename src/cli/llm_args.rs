//! The flags that name a language model, shared by `ask`, `verify`, `agent`, `chat` and `serve`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::Kb;
use crate::llm::{Llm, LlmOptions};
use crate::workspace::{UserConfig, environment};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Language model")]
pub struct LlmArgs {
    /// The language model, such as ollama/qwen3:8b. kb knows the providers openai, anthropic, deepseek, minimax,
    /// ollama and llamacpp; any other needs --base-url [env: KB_LLM]
    #[arg(long, value_name = "PROVIDER/MODEL")]
    llm: Option<String>,

    /// The server's address, if it is not the provider's usual one [env: KB_BASE_URL]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,

    /// How much the model's wording may vary, from 0 to 2
    #[arg(long, value_name = "T")]
    temperature: Option<f64>,

    /// Sample only from the likeliest tokens that add up to this probability, at most 1
    #[arg(long, value_name = "P")]
    top_p: Option<f64>,

    /// The most tokens that the model may write in one reply
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,

    /// How many tokens the model can take in, if kb cannot learn that from the server
    #[arg(long, value_name = "N")]
    context_window: Option<usize>,

    /// Give up if the server sends nothing for this long [default: 180, or 600 for ollama and llamacpp]
    #[arg(long, value_name = "SECONDS")]
    llm_timeout: Option<f64>,
}

impl LlmArgs {
    /// The model that the user named, if any.
    pub fn connect(&self, kb: &Kb) -> Result<Option<Llm>> {
        let workspace = kb.workspace();
        self.resolve(&workspace.user)?.map(|options| Llm::connect(&options, workspace)).transpose()
    }

    /// Flags win over the environment, and that over the user's config. A workspace's files have no say.
    /// `None` means that the user named no model.
    pub fn resolve(&self, config: &UserConfig) -> Result<Option<LlmOptions>> {
        let Some(llm) = self.llm.clone().or_else(|| environment("KB_LLM")).or_else(|| config.llm.clone())
        else {
            ensure!(self.base_url.is_none(), "--base-url needs a model; add --llm PROVIDER/MODEL");
            return Ok(None);
        };

        // The configured address is the configured provider's, and must not be sent another provider's key.
        let provider = |llm: &str| llm.split('/').next().map(str::to_ascii_lowercase);
        let same_provider =
            config.llm.as_deref().is_none_or(|configured| provider(configured) == provider(&llm));
        let same_model = config.llm.as_ref().is_none_or(|configured| *configured == llm);
        let timeout = self.llm_timeout.or(config.llm_timeout).map(|seconds| {
            Duration::try_from_secs_f64(seconds)
                .ok()
                .with_context(|| format!("the LLM's time-out must be a number of seconds, not {seconds}"))
        });

        Ok(Some(LlmOptions {
            base_url: (self.base_url.clone())
                .or_else(|| environment("KB_BASE_URL"))
                .or_else(|| config.base_url.clone().filter(|_| same_provider)),
            temperature: self.temperature.or(config.temperature),
            top_p: self.top_p.or(config.top_p),
            max_tokens: self.max_tokens.or(config.max_tokens),
            context_window: self.context_window.or(config.context_window.filter(|_| same_model)),
            timeout: timeout.transpose()?,
            prices: config.prices.get(&llm).copied(),
            llm,
        }))
    }
}
