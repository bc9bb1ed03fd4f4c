//! The providers that kb knows by name, and how each departs from its protocol.

use std::borrow::Cow;
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;

use super::LlmOptions;

/// For a server that does not say. One that has less refuses the request, and kb learns from that.
const UNKNOWN_SERVER_WINDOW: usize = 32_768;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    OpenAi,
    Anthropic,
}

#[derive(Clone, Debug)]
pub struct Provider {
    pub name: Cow<'static, str>,
    pub protocol: Protocol,
    /// Of several, the first at which something listens, or else the last.
    base_urls: &'static [&'static str],
    /// It runs elsewhere, needs a key, and has nothing to say about its window.
    pub hosted: bool,
    /// The smallest window among the provider's current models.
    window: usize,
    pub timeout: Duration,
    /// Sent when the user sets none.
    pub temperature: Option<f64>,
}

const HOSTED: Provider = Provider {
    name: Cow::Borrowed(""),
    protocol: Protocol::OpenAi,
    base_urls: &[],
    hosted: true,
    window: 128_000,
    timeout: Duration::from_secs(180),
    temperature: None,
};

/// A local server may load its model and read the prompt on a CPU before it says a word.
const LOCAL: Provider = {
    let mut local = HOSTED;
    local.hosted = false;
    local.window = 4_096;
    local.timeout = Duration::from_secs(600);
    local
};

fn presets() -> [Provider; 6] {
    let preset = |name, base_urls: &'static [&'static str], kind| Provider {
        name: Cow::Borrowed(name),
        base_urls,
        ..kind
    };
    [
        preset("openai", &["https://api.openai.com/v1"], HOSTED),
        Provider {
            protocol: Protocol::Anthropic,
            window: 200_000,
            ..preset("anthropic", &["https://api.anthropic.com"], HOSTED)
        },
        Provider { window: 1_000_000, ..preset("deepseek", &["https://api.deepseek.com/v1"], HOSTED) },
        preset("minimax", &["https://api.minimax.io/v1"], HOSTED),
        // Ollama takes a missing temperature for 1.0, at which small models stray from their sources.
        Provider { temperature: Some(0.2), ..preset("ollama", &["http://127.0.0.1:11434/v1"], LOCAL) },
        // llama.cpp is moving its default port. The old one comes last, since many other programs use it too.
        preset("llamacpp", &["http://127.0.0.1:9931/v1", "http://127.0.0.1:8080/v1"], LOCAL),
    ]
}

pub fn key_variables() -> impl Iterator<Item = String> {
    presets().into_iter().map(|provider| provider.key_variable())
}

impl Provider {
    /// Splits `provider/model`. The model's own name may hold more slashes.
    pub fn named_by(options: &LlmOptions) -> Result<(Self, String)> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
        };
        let (name, model) = options
            .llm
            .split_once('/')
            .filter(|(name, model)| is_name(name) && !model.trim().is_empty())
            .with_context(|| {
                format!("the LLM {:?} is not PROVIDER/MODEL; write it like ollama/qwen3:8b", options.llm)
            })?;
        let name = name.to_ascii_lowercase();
        let provider = match presets().into_iter().find(|preset| preset.name == name) {
            Some(preset) => preset,
            None if options.base_url.is_some() => Provider { name: name.into(), ..HOSTED },
            None => bail!(
                "unknown provider {name:?}; use one of {}, or add --base-url for an OpenAI-compatible server",
                presets().map(|preset| preset.name).join(", ")
            ),
        };
        Ok((provider, model.to_owned()))
    }

    pub fn key_variable(&self) -> String {
        format!("{}_API_KEY", self.name.to_ascii_uppercase().replace('-', "_"))
    }

    pub fn assumed_window(&self, at_another_address: bool) -> usize {
        if self.hosted && at_another_address { UNKNOWN_SERVER_WINDOW } else { self.window }
    }

    /// Where requests go. People write a base URL with or without `/v1`, or paste the whole endpoint.
    pub fn endpoint(&self, base_url: Option<&str>) -> Result<Url> {
        // The address is not repeated in these errors, since it may hold a password.
        let hint = "write it like http://127.0.0.1:8080/v1";
        let mut url = Url::parse(base_url.unwrap_or_else(|| first_listening(self.base_urls)))
            .map_err(|error| anyhow::anyhow!("the base URL is not valid ({error}); {hint}"))?;
        ensure!(matches!(url.scheme(), "http" | "https"), "the base URL is not http or https; {hint}");

        let base = url.path().trim_end_matches('/');
        let path = match self.protocol {
            Protocol::OpenAi if base.is_empty() => "/v1/chat/completions".to_owned(),
            Protocol::OpenAi => format!("{}/chat/completions", base.trim_end_matches("/chat/completions")),
            Protocol::Anthropic => {
                format!("{}/v1/messages", base.trim_end_matches("/v1/messages").trim_end_matches("/v1"))
            }
        };
        url.set_path(&path);
        Ok(url)
    }
}

fn first_listening<'a>(base_urls: &[&'a str]) -> &'a str {
    let listens = |base_url: &&&str| {
        let addresses = Url::parse(base_url).ok().and_then(|url| url.socket_addrs(|| None).ok());
        addresses.is_some_and(|addresses| TcpStream::connect(&*addresses).is_ok())
    };
    base_urls.split_last().map_or("", |(last, others)| others.iter().find(listens).unwrap_or(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_found_at_whichever_of_its_usual_ports_it_listens() {
        // Bound but not listening, so the port is this test's own and refuses connections.
        let (open, closed) =
            (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), tokio::net::TcpSocket::new_v4().unwrap());
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let [open, closed] =
            [open.local_addr(), closed.local_addr()].map(|address| format!("http://{}/v1", address.unwrap()));
        assert_eq!([first_listening(&[&open, &closed]), first_listening(&[&closed, &open])], [&open, &open]);
    }

    #[test]
    fn deepseeks_own_window_is_assumed_only_at_its_own_address() {
        let (deepseek, _) = Provider::named_by(&LlmOptions::new("deepseek/deepseek-flash")).unwrap();
        assert_eq!([deepseek.assumed_window(false), deepseek.assumed_window(true)], [1_000_000, 32_768]);
    }

    #[test]
    fn a_base_url_is_understood_however_it_is_written() {
        for (llm, base_url, expected) in [
            ("openai/m", "http://host:1", "http://host:1/v1/chat/completions"),
            ("openai/m", "http://host:1/v1/", "http://host:1/v1/chat/completions"),
            ("other/a/b", "http://host/api/v4?version=2", "http://host/api/v4/chat/completions?version=2"),
            ("ollama/m", "http://host/v1/chat/completions", "http://host/v1/chat/completions"),
            ("anthropic/m", "http://host/v1", "http://host/v1/messages"),
            ("anthropic/m", "http://host/anthropic", "http://host/anthropic/v1/messages"),
        ] {
            let options = LlmOptions { base_url: Some(base_url.to_owned()), ..LlmOptions::new(llm) };
            let (provider, _) = Provider::named_by(&options).unwrap();
            assert_eq!(provider.endpoint(Some(base_url)).unwrap().as_str(), expected);
        }
    }
}
