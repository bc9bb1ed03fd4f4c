//! Labelled questions, and the files in which users write their own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::beir::for_each_line;
use crate::location::Location;
use crate::platform::PathExt;
use crate::source::Division;
use crate::text::digest;
use crate::workspace::{Workspace, cache_folder, load_toml};
use crate::{IndexOptions, Kb};

pub const FILES: [&str; 2] = ["questions.toml", "questions.jsonl"];

pub struct QuestionSet {
    pub questions: Vec<Question>,
    /// Absent where the questions are about the current workspace.
    pub corpus: Option<Corpus>,
}

pub struct Corpus {
    pub root: PathBuf,
    pub sources: Vec<String>,
}

#[derive(Default)]
pub struct Question {
    pub text: String,
    /// The questions before it, with their answers.
    pub history: Vec<(String, String)>,
    /// The relevant files, each with how relevant it is.
    pub gains: BTreeMap<String, f64>,
    /// The lines that answer it. A file that has any counts only where one of them is touched.
    pub places: Vec<Location>,
    /// Any one of these makes an answer correct.
    pub answers: Vec<String>,
    pub is_answerable: bool,
    /// The files have nothing on its subject.
    pub is_off_topic: bool,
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
    history: Vec<WrittenExchange>,
    #[serde(default)]
    paths: Vec<String>,
    lines: Option<(usize, usize)>,
    places: Option<Vec<WrittenPlace>>,
    #[serde(default)]
    answers: Vec<String>,
    answerable: Option<bool>,
    #[serde(default)]
    off_topic: bool,
}

/// Programs that write JSON lines add fields of their own, such as an id, so only these are read.
const JSON_FIELDS: [&str; 8] =
    ["text", "history", "paths", "lines", "places", "answers", "answerable", "off_topic"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenExchange {
    question: String,
    #[serde(default)]
    answer: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenPlace {
    path: String,
    lines: (usize, usize),
}

impl Question {
    pub fn gain(&self, found: &Location) -> f64 {
        let mut places = self.places.iter().filter(|place| place.path == found.path).peekable();
        let touches = places.peek().is_none() || places.any(|place| place.touches(found));
        self.gains.get(&found.path).copied().filter(|_| touches).unwrap_or_default()
    }
}

impl WrittenQuestion {
    fn checked(self) -> Result<Question> {
        let Self { text, history, paths, lines, places, answers, answerable, off_topic } = self;
        let is_answerable = answerable.unwrap_or(!off_topic && !places.as_ref().is_some_and(Vec::is_empty));
        let as_shown = |path: &str| path.trim_start_matches("./").to_owned();
        let in_paths =
            paths.iter().filter_map(|path| Some(WrittenPlace { path: path.clone(), lines: lines? }));
        let locate = |WrittenPlace { path, lines: (start_line, end_line) }| {
            ensure!(
                (1..=end_line).contains(&start_line),
                "{text:?} has the lines [{start_line}, {end_line}]; give the first and the last, from 1"
            );
            Ok(Location { path: as_shown(&path), start_line, end_line, division: Division::default() })
        };
        let places: Vec<_> =
            places.into_iter().flatten().chain(in_paths).map(locate).collect::<Result<_>>()?;
        let files = paths.iter().chain(places.iter().map(|place| &place.path));
        let gains: BTreeMap<_, _> = files.map(|path| (as_shown(path), 1.0)).collect();
        ensure!(
            !(gains.is_empty() && answers.is_empty() && is_answerable),
            "{text:?} expects nothing; give it `paths`, `places`, `answers` or `answerable = false`"
        );
        let history = history.into_iter().map(|earlier| (earlier.question, earlier.answer)).collect();
        Ok(Question { text, history, gains, places, answers, is_answerable, is_off_topic: off_topic })
    }
}

impl WrittenSet {
    fn read_json_lines(file: &Path) -> Result<Self> {
        let mut questions = Vec::new();
        for_each_line(file, |_, line| {
            let mut fields: serde_json::Map<_, _> = serde_json::from_str(line)?;
            fields.retain(|name, _| JSON_FIELDS.contains(&name.as_str()));
            questions.push(serde_json::from_value(fields.into())?);
            Ok(())
        })?;
        Ok(Self { questions, ..Self::default() })
    }
}

impl QuestionSet {
    pub fn load(file: &Path) -> Result<Self> {
        let is_json = file.extension().is_some_and(|extension| extension == "jsonl");
        let written = if is_json { WrittenSet::read_json_lines(file)? } else { load_toml(file, &[])? };
        ensure!(!written.questions.is_empty(), "{} has no `questions`", file.display());
        let questions = written.questions.into_iter().map(WrittenQuestion::checked).collect::<Result<_>>();
        let root = std::path::absolute(file)?.with_file_name("").join(&written.root);
        let root = root.canonical().with_context(|| format!("cannot open the `root`, {}", root.display()))?;
        Ok(Self {
            questions: questions.with_context(|| file.display().to_string())?,
            corpus: (!written.sources.is_empty()).then_some(Corpus { root, sources: written.sources }),
        })
    }

    /// A set's own corpus is indexed in the cache, where it disturbs no workspace and is kept for the next run.
    pub fn open_corpus(&self, current: &Kb, indexing: &IndexOptions) -> Result<Kb> {
        let mut kb = current.clone();
        if let Some(Corpus { root, sources }) = &self.corpus {
            let scratch = scratch_folder(&format!("{root:?}{sources:?}{:?}", indexing.model))?;
            let workspace = Workspace::detached(root.clone(), sources.clone(), scratch)?;
            kb = current.for_workspace(workspace);
            kb.index(indexing)?;
        } else {
            ensure!(
                indexing.model.is_none(),
                "these questions use the workspace's own index; switch its model with `kb index --model`"
            );
        }
        let catalog = &kb.corpus().view()?.snapshot.catalog;
        let mut absent = self
            .questions
            .iter()
            .flat_map(|question| question.gains.keys())
            .filter(|path| catalog.get(path).is_none());
        if let Some(path) = absent.next() {
            kb.notifier().warn(format!(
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
