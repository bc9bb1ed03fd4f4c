//! Sets in the layout of the BEIR benchmark: `corpus.jsonl`, `queries.jsonl` and `qrels.tsv`.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::questions::{Corpus, Question, QuestionSet, scratch_folder};
use crate::platform::PathExt;

pub const QUERIES: &str = "queries.jsonl";
const JUDGEMENTS: [&str; 3] = ["qrels.tsv", "qrels/test.tsv", "qrels/dev.tsv"];
const FILES: &str = "files";

#[derive(Deserialize)]
struct Record {
    #[serde(rename = "_id")]
    id: String,
    text: String,
    title: Option<String>,
    #[serde(default)]
    answers: Vec<String>,
    answerable: Option<bool>,
}

/// Without a corpus, the judgements name files of the current workspace.
pub fn load(folder: &Path) -> Result<QuestionSet> {
    let mut paths = HashMap::new();
    let corpus_file = folder.join("corpus.jsonl");
    let corpus = corpus_file.is_file().then(|| write_out(&corpus_file, &mut paths)).transpose()?;

    let mut gains: HashMap<String, BTreeMap<String, f64>> = HashMap::new();
    if let Some(file) = JUDGEMENTS.iter().map(|name| folder.join(name)).find(|file| file.is_file()) {
        for_each_line(&file, |number, line| {
            let fields: Vec<_> = line.split('\t').collect();
            match (&fields[..], fields.last().and_then(|gain| gain.trim().parse::<f64>().ok())) {
                ([query, .., document, _], Some(gain)) if gain > 0.0 => {
                    let path = paths.get(*document).map_or(*document, String::as_str);
                    gains.entry((*query).to_owned()).or_default().insert(path.to_owned(), gain);
                }
                ([_, _, _, ..], gain) if gain.is_some() || number == 1 => {}
                _ => anyhow::bail!("expected a query, a document and a score, parted by tabs"),
            }
            Ok(())
        })?;
    }
    let mut questions = Vec::new();
    for_each_line(&folder.join(QUERIES), |_, line| {
        let Record { id, text, answers, answerable, .. } = serde_json::from_str(line)?;
        let gains = gains.remove(&id).unwrap_or_default();
        questions.push(Question {
            text,
            gains,
            answers,
            is_answerable: answerable.unwrap_or(true),
            ..Question::default()
        });
        Ok(())
    })?;
    // The file of queries holds those of every split.
    questions.retain(|question| {
        !question.gains.is_empty() || !question.answers.is_empty() || !question.is_answerable
    });
    ensure!(
        !questions.is_empty(),
        "no query in {} has a judgement in {}",
        folder.display(),
        JUDGEMENTS.join(" or ")
    );
    Ok(QuestionSet { questions, corpus })
}

/// Writes each document as a Markdown file, and notes its path.
fn write_out(corpus: &Path, paths: &mut HashMap<String, String>) -> Result<Corpus> {
    let metadata = corpus.metadata()?;
    let root =
        scratch_folder(&format!("{:?}{}{:?}", corpus.canonical()?, metadata.len(), metadata.modified()?))?;
    for_each_line(corpus, |number, line| {
        let Record { id, text, title, .. } = serde_json::from_str(line)?;
        // An id that is a plain path stays one, since paths are searched too.
        let is_plain = |part: &str| {
            part.len() < 200 && part.starts_with(char::is_alphanumeric) && !part.contains(['\\', ':', '\0'])
        };
        let path = if id.ends_with(".md") && id.split('/').all(is_plain) {
            format!("{FILES}/{id}")
        } else {
            format!("{FILES}/{number:07}.md")
        };
        let heading = title
            .filter(|title| !title.is_empty() && !text.starts_with('#'))
            .map(|title| format!("# {title}\n\n"));
        let (file, contents) = (root.join(&path), heading.unwrap_or_default() + &text + "\n");
        if !file.metadata().is_ok_and(|written| written.len() == contents.len() as u64) {
            fs::create_dir_all(file.parent().unwrap_or(&root))?;
            fs::write(file, contents)?;
        }
        paths.insert(id, path);
        Ok(())
    })?;
    ensure!(!paths.is_empty(), "{} holds no documents", corpus.display());
    Ok(Corpus { root: root.canonical()?, sources: vec![FILES.to_owned()] })
}

pub fn for_each_line(file: &Path, mut visit: impl FnMut(usize, &str) -> Result<()>) -> Result<()> {
    let lines =
        BufReader::new(fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?)
            .lines();
    for (line, number) in lines.zip(1..) {
        let visited =
            line.map_err(Into::into).and_then(|line| match line.trim_start_matches('\u{FEFF}').trim() {
                "" => Ok(()),
                line => visit(number, line),
            });
        visited.with_context(|| format!("{}, line {number}", file.display()))?;
    }
    Ok(())
}
