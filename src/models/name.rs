//! The ways to name a model.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

const ENGLISH: &str = "sentence-transformers/all-MiniLM-L6-v2";
const MULTILINGUAL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
const RERANKER: &str = "cross-encoder/ms-marco-MiniLM-L6-v2";
const MULTILINGUAL_RERANKER: &str = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1";
const READER: &str = "deepset/tinyroberta-squad2";
const ENTAILMENT: &str = "cross-encoder/nli-MiniLM2-L6-H768";

/// The default models never change under an index.
pub(super) const PINNED_REVISIONS: [(&str, &str); 6] = [
    (ENGLISH, "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
    (MULTILINGUAL, "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"),
    (RERANKER, "233902d25c440f23af6f7d6e94d2946bac0bee0a"),
    (MULTILINGUAL_RERANKER, "1427fd652930e4ba29e8149678df786c240d8825"),
    (READER, "12b287c9df677e28b07f0a023850dba68c997dbf"),
    (ENTAILMENT, "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d"),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelName {
    Hub(String),
    Folder(PathBuf),
    /// A model of the user's `/v1/embeddings` server.
    Server(String),
}

impl ModelName {
    pub fn english() -> Self {
        Self::Hub(ENGLISH.to_owned())
    }

    pub fn multilingual() -> Self {
        Self::Hub(MULTILINGUAL.to_owned())
    }

    pub fn default_reranker() -> Self {
        Self::Hub(RERANKER.to_owned())
    }

    pub fn multilingual_reranker() -> Self {
        Self::Hub(MULTILINGUAL_RERANKER.to_owned())
    }

    pub fn entailment() -> Self {
        Self::Hub(ENTAILMENT.to_owned())
    }

    pub fn reader() -> Self {
        Self::Hub(READER.to_owned())
    }

    /// Whether it is one of the models that kb itself chooses from.
    pub fn is_pinned(&self) -> bool {
        matches!(self, Self::Hub(name) if PINNED_REVISIONS.iter().any(|(pinned, _)| pinned == name))
    }

    /// Whether it means the same on another machine. A folder is a path on this one.
    pub fn is_portable(&self) -> bool {
        match self {
            Self::Hub(name) => is_hub_name(name),
            Self::Server(_) => true,
            Self::Folder(_) => false,
        }
    }

    pub fn is_default(&self) -> bool {
        *self == Self::english() || *self == Self::multilingual()
    }

    /// Reads a name as a user gives it. A folder is looked for from `base`.
    pub fn parse(name: &str, base: &Path) -> Result<Self> {
        let is_default = |full: &str| full.rsplit('/').next() == Some(name);
        let folder =
            base.join(name).canonicalize().ok().filter(|folder| folder.join("config.json").is_file());
        Ok(match name {
            "english" => Self::english(),
            "multilingual" => Self::multilingual(),
            _ if let Some(model) = name.strip_prefix("server:") => Self::Server(model.to_owned()),
            _ if let Some(folder) = folder => Self::Folder(folder),
            _ if let Some((full, _)) = PINNED_REVISIONS.iter().find(|(full, _)| is_default(full)) => {
                Self::Hub((*full).to_owned())
            }
            _ if is_hub_name(name) => Self::Hub(name.to_owned()),
            _ => bail!(
                "there is no model {name:?}; give `english`, `multilingual`, a hub name (OWNER/NAME) or a folder with a config.json"
            ),
        })
    }
}

pub(super) fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

impl fmt::Display for ModelName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hub(name) => formatter.write_str(name),
            Self::Folder(folder) => folder.display().fmt(formatter),
            Self::Server(model) => write!(formatter, "server:{model}"),
        }
    }
}
