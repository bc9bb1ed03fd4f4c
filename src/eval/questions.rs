//! Labelled questions, and the TOML file in which users write their own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::index::Index;
use crate::text::digest;
use crate::workspace::{Workspace, cache_folder, load_toml};
use crate::{IndexOptions, Kb};

pub const FILE: &str = "questions.toml";

pub struct QuestionSet {
    pub questions: Vec<Question>,
    /// Absent where the questions are about the current workspace.
    pub corpus: Option<Corpus>,
}

pub struct Corpus {
    pub root: PathBuf,
    pub sources: Vec<String>,
}

pub struct Question {
    pub text: String,
    /// The relevant files, each with how relevant it is.
    pub gains: BTreeMap<String, f64>,
    /// If set, a relevant file counts only where these lines are touched.
    pub lines: Option<(usize, usize)>,
    /// Any one of these makes an answer correct.
    pub answers: Vec<String>,
    pub is_answerable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenSet {
    #[serde(rename = "version")]
    _version: Option<u32>,
    root: PathBuf,
    sources: Vec<String>,
    questions: Vec<WrittenQuestion>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenQuestion {
    text: String,
    #[serde(default)]
    paths: Vec<String>,
    lines: Option<(usize, usize)>,
    #[serde(default)]
    answers: Vec<String>,
    answerable: Option<bool>,
}

impl Question {
    pub fn gain(&self, path: &str, start_line: usize, end_line: usize) -> f64 {
        let touches = self.lines.is_none_or(|(first, last)| start_line <= last && first <= end_line);
        self.gains.get(path).copied().filter(|_| touches).unwrap_or_default()
    }
}

impl QuestionSet {
    pub fn load(file: &Path) -> Result<Self> {
        let written: WrittenSet = load_toml(file, &[])?;
        ensure!(!written.questions.is_empty(), "{} has no `questions`", file.display());
        let question = |written: WrittenQuestion| {
            let is_answerable = written.answerable.unwrap_or(true);
            ensure!(
                !(written.paths.is_empty() && written.answers.is_empty() && is_answerable),
                "{}: {:?} expects nothing; give it `paths`, `answers` or `answerable = false`",
                file.display(),
                written.text
            );
            let gains = written
                .paths
                .into_iter()
                .map(|path| (path.trim_start_matches("./").to_owned(), 1.0))
                .collect();
            Ok(Question {
                text: written.text,
                gains,
                lines: written.lines,
                answers: written.answers,
                is_answerable,
            })
        };
        let root = std::path::absolute(file)?.with_file_name("").join(&written.root);
        let root =
            root.canonicalize().with_context(|| format!("cannot open the `root`, {}", root.display()))?;
        Ok(Self {
            questions: written.questions.into_iter().map(question).collect::<Result<_>>()?,
            corpus: (!written.sources.is_empty()).then_some(Corpus { root, sources: written.sources }),
        })
    }

    /// A set's own corpus is indexed in the cache, where it disturbs no workspace and is kept for the next run.
    pub fn open_corpus(&self, current: &Kb, indexing: &IndexOptions) -> Result<Kb> {
        let mut kb = current.clone();
        if let Some(Corpus { root, sources }) = &self.corpus {
            let scratch = scratch_folder(&format!("{root:?}{sources:?}{:?}", indexing.model))?;
            let workspace = Workspace::detached(root.clone(), sources.clone(), scratch)?;
            kb = Kb { index: Arc::new(Index::new(workspace, current.index.notifier.clone())) };
            kb.index(indexing)?;
        } else {
            ensure!(
                indexing.model.is_none(),
                "these questions use the workspace's own index; switch its model with `kb index --model`"
            );
        }
        let catalog = &kb.index.view()?.snapshot.catalog;
        let mut absent = self
            .questions
            .iter()
            .flat_map(|question| question.gains.keys())
            .filter(|path| catalog.get(path).is_none());
        if let Some(path) = absent.next() {
            kb.index.notifier.warn(format!(
                "{path} is expected but not indexed, as are {} more; they count as misses",
                absent.count()
            ));
        }
        Ok(kb)
    }
}

pub fn scratch_folder(purpose: &str) -> Result<PathBuf> {
    Ok(cache_folder()?.join("eval").join(format!("{:016x}", digest(&[purpose.as_bytes()]))))
}
