//! The ways to name a model.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::platform::PathExt;

const ENGLISH: &str = "sentence-transformers/all-MiniLM-L6-v2";
const MULTILINGUAL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
const RERANKER: &str = "cross-encoder/ms-marco-MiniLM-L6-v2";
const MULTILINGUAL_RERANKER: &str = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1";
const READER: &str = "deepset/tinyroberta-squad2";
const ENTAILMENT: &str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli";
const MULTILINGUAL_ENTAILMENT: &str = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli";

/// A model that kb itself chooses.
pub(super) struct Pinned {
    name: &'static str,
    /// Fixed, so that the model never changes under an index.
    pub revision: &'static str,
    /// What kb tells a user that the download is for.
    pub purpose: &'static str,
}

const PINNED: [Pinned; 7] = [
    Pinned {
        name: ENGLISH,
        revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        purpose: "to search English by meaning",
    },
    Pinned {
        name: MULTILINGUAL,
        revision: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        purpose: "to search Chinese and other languages by meaning",
    },
    Pinned {
        name: RERANKER,
        revision: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
        purpose: "to rank the best hits",
    },
    Pinned {
        name: MULTILINGUAL_RERANKER,
        revision: "1427fd652930e4ba29e8149678df786c240d8825",
        purpose: "to rank the best hits in Chinese and other languages",
    },
    Pinned {
        name: READER,
        revision: "12b287c9df677e28b07f0a023850dba68c997dbf",
        purpose: "to tell whether a quote answers a question",
    },
    Pinned {
        name: ENTAILMENT,
        revision: "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
        purpose: "to check claims against their sources",
    },
    Pinned {
        name: MULTILINGUAL_ENTAILMENT,
        revision: "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
        purpose: "to check claims in Chinese and other languages",
    },
];

pub(super) fn pinned(name: &str) -> Option<&'static Pinned> {
    PINNED.iter().find(|model| model.name == name)
}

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

    pub fn entailment(is_english: bool) -> Self {
        Self::Hub(if is_english { ENTAILMENT } else { MULTILINGUAL_ENTAILMENT }.to_owned())
    }

    pub fn reader() -> Self {
        Self::Hub(READER.to_owned())
    }

    /// Whether it is one of the models that kb itself chooses from.
    pub fn is_pinned(&self) -> bool {
        matches!(self, Self::Hub(name) if pinned(name).is_some())
    }

    pub fn all_pinned() -> impl Iterator<Item = Self> {
        PINNED.iter().map(|model| Self::Hub(model.name.to_owned()))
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
        let folder = base.find(name).ok().filter(|folder| folder.join("config.json").is_file());
        Ok(match name {
            "english" => Self::english(),
            "multilingual" => Self::multilingual(),
            _ if let Some(model) = name.strip_prefix("server:") => Self::Server(model.to_owned()),
            _ if let Some(folder) = folder => Self::Folder(folder),
            _ if let Some(model) = PINNED.iter().find(|model| is_default(model.name)) => {
                Self::Hub(model.name.to_owned())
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
