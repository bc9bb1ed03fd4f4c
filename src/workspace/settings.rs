//! The two settings files. A workspace's may come from a stranger, so only the user's own has keys
//! for addresses and programs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::Encoding;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::glob::Globs;
use crate::text::count_newlines;

const FORMAT: i64 = 1;
const USER_ONLY_KEYS: &[&str] = &[
    "llm",
    "base_url",
    "hub",
    "runtime",
    "embeddings_url",
    "embeddings_requests",
    "prefixes",
    "checker",
    "ocr",
];

/// `kb.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct WorkspaceConfig {
    #[serde(rename = "version")]
    _version: Option<u32>,
    pub sources: Vec<String>,
    pub index: Option<PathBuf>,
    pub model: Option<String>,
    pub reranker: Option<String>,
    pub follow_links: Option<bool>,
    pub encoding: BTreeMap<String, String>,
    pub unmasked: Vec<String>,
}

/// `config.toml` in the user's config folder.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserConfig {
    #[serde(rename = "version")]
    _version: Option<u32>,
    pub(super) model: Option<String>,
    pub(super) reranker: Option<String>,
    pub(super) follow_links: Option<bool>,
    pub(super) encoding: BTreeMap<String, String>,
    pub hub: Option<String>,
    pub runtime: Option<PathBuf>,
    /// One address, or several with commas between them.
    pub embeddings_url: Option<String>,
    pub embeddings_requests: Option<usize>,
    /// By the name of a served model.
    pub prefixes: BTreeMap<String, Prefixes>,
    /// The entailment model, or `none`. A workspace must not weaken the check of its own files.
    pub checker: Option<String>,
    /// A folder of OCR models, or `none`.
    pub ocr: Option<String>,
    pub llm: Option<String>,
    pub base_url: Option<String>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_tokens: Option<usize>,
    pub context_window: Option<usize>,
    /// In seconds.
    pub llm_timeout: Option<f64>,
    /// By `provider/model`.
    pub prices: BTreeMap<String, Prices>,
}

/// The words that an embedder was trained to see before a query and before a passage.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prefixes {
    pub query: String,
    pub passage: String,
}

/// What a million tokens cost, in the user's currency. Cached input costs as other input does unless given.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub cached_input: Option<f64>,
    pub output: f64,
}

impl WorkspaceConfig {
    pub fn load(path: &Path) -> Result<Self> {
        load_toml(path, USER_ONLY_KEYS)
    }

    /// The files whose credentials may leave the machine.
    pub fn unmasked(&self) -> Result<Option<Globs>> {
        let names_some = self.unmasked.iter().any(|glob| !glob.starts_with('!'));
        names_some.then(|| Globs::new(&self.unmasked)).transpose().context("in the `unmasked` setting")
    }
}

impl UserConfig {
    pub fn load() -> Result<Self> {
        super::config_folder()
            .map_or_else(|_| Ok(Self::default()), |folder| load_toml(&folder.join("config.toml"), &[]))
    }
}

/// Reads a versioned TOML file, with errors that name the line. A file that is absent sets nothing.
pub fn load_toml<T: DeserializeOwned + Default>(path: &Path, refused_keys: &[&str]) -> Result<T> {
    if !path.is_file() {
        return Ok(T::default());
    }
    let name = path.display();
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{name} is not UTF-8; save it as UTF-8");
    let located = |error: toml::de::Error| {
        let start = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        anyhow!("{name}, line {}: {}", count_newlines(&text[..start]) + 1, error.message().trim())
    };
    let table: toml::Table = toml::from_str(&text).map_err(located)?;
    if let Some(version) = table.get("version").and_then(toml::Value::as_integer).filter(|&v| v > FORMAT) {
        bail!("{name} is in format {version}, and this kb reads up to {FORMAT}; upgrade kb");
    }
    if let Some(key) = refused_keys.iter().find(|key| table.contains_key(**key)) {
        let own = super::config_folder()?.join("config.toml");
        bail!("{name}: a workspace cannot set `{key}`; move it to your own {}", own.display());
    }
    toml::from_str(&text).map_err(located)
}

/// The `encoding` setting: which files are not UTF-8.
pub struct Encodings(Vec<(String, Globs, &'static Encoding)>);

impl Encodings {
    pub(super) fn new<'a>(settings: impl Iterator<Item = (&'a String, &'a String)>) -> Result<Self> {
        let mut rules = Vec::new();
        for (glob, label) in settings {
            let matcher = Globs::new([glob]).context("in the `encoding` setting")?;
            let encoding = Encoding::for_label_no_replacement(label.as_bytes()).with_context(|| {
                format!("the `encoding` setting names {label:?}, which is not an encoding; try gbk, big5 or windows-1252")
            })?;
            rules.push((glob.clone(), matcher, encoding));
        }
        // The longest glob is the most specific one.
        rules.sort_by_key(|(glob, ..)| std::cmp::Reverse(glob.len()));
        Ok(Self(rules))
    }

    pub fn of(&self, path: &str) -> &'static Encoding {
        let rule = self.0.iter().find(|(_, globs, _)| globs.matches(path));
        rule.map_or(encoding_rs::UTF_8, |(.., encoding)| encoding)
    }
}
