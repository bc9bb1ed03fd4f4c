//! How good are search and answers on labelled questions? Knows nothing of the terminal.

mod answers;
mod beir;
mod metrics;
mod questions;

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::{AskOptions, IndexOptions, Kb, Mode, SearchOptions};
use answers::AnswerFigures;
use metrics::{Latency, Retrieval};
use questions::{Question, QuestionSet};

/// The hits that a person sees without asking for more.
const DEPTH: usize = 10;
const WORST_SHOWN: usize = 5;

#[derive(Serialize)]
pub struct Report {
    pub questions: usize,
    /// Ends with the default way to search. Empty where no question names a file.
    pub search: Vec<SearchFigures>,
    pub answers: Option<AnswerFigures>,
    pub worst: Vec<Miss>,
}

#[derive(Serialize)]
pub struct SearchFigures {
    pub method: &'static str,
    #[serde(flatten)]
    pub retrieval: Retrieval,
    #[serde(flatten)]
    pub latency: Latency,
}

#[derive(Serialize)]
pub struct Miss {
    pub question: String,
    pub expected: String,
    pub got: String,
}

/// Measures the questions at `path` on their own corpus if they bring one, or else on `kb`'s.
pub fn evaluate(kb: &Kb, path: &Path, indexing: &IndexOptions, asking: &AskOptions) -> Result<Report> {
    let set = if path.join(beir::QUERIES).is_file() {
        beir::load(path)?
    } else if path.is_file() {
        QuestionSet::load(path)?
    } else if let Some(file) = questions::FILES.iter().map(|name| path.join(name)).find(|file| file.is_file())
    {
        QuestionSet::load(&file)?
    } else {
        bail!(
            "{} holds no questions; give a {} file, or a folder with one or in BEIR layout",
            path.display(),
            questions::FILES.join(" or ")
        )
    };
    let kb = &set.open_corpus(kb, indexing)?;
    let methods = [
        ("keyword", Mode::Keyword, None),
        ("vector", Mode::Vector, None),
        ("hybrid", Mode::Hybrid, Some("none")),
        ("reranked", Mode::Hybrid, None),
    ];
    let located: Vec<_> = set
        .questions
        .iter()
        .filter(|question| !question.gains.is_empty() && question.history.is_empty())
        .collect();
    let has_vectors = !indexing.no_embed && kb.status()?.embedded > 0;
    let mut report =
        Report { questions: set.questions.len(), search: Vec::new(), answers: None, worst: Vec::new() };
    for (method, mode, reranker) in methods
        .into_iter()
        .filter(|(_, mode, _)| !located.is_empty() && (has_vectors || *mode == Mode::Keyword))
    {
        let options = SearchOptions {
            limit: DEPTH,
            mode,
            reranker: reranker.map(str::to_owned),
            ..SearchOptions::default()
        };
        let (figures, worst) = measure_search(kb, method, &options, &located)?;
        report.search.push(figures);
        report.worst = worst;
    }
    let asked: Vec<_> = set
        .questions
        .iter()
        .filter(|question| {
            !question.answers.is_empty() || !question.places.is_empty() || !question.is_answerable
        })
        .collect();
    if !asked.is_empty() {
        let (figures, worst) = answers::measure(kb, asking, &asked)?;
        report.answers = Some(figures);
        report.worst.extend(worst);
    }
    Ok(report)
}

fn measure_search(
    kb: &Kb,
    method: &'static str,
    options: &SearchOptions,
    questions: &[&Question],
) -> Result<(SearchFigures, Vec<Miss>)> {
    // A language that the model cannot read is a miss for vectors, not the end of the run.
    let search = |question: &Question| {
        kb.search(&question.text, options)
            .or_else(|error| if options.mode == Mode::Vector { Ok(Vec::new()) } else { Err(error) })
    };
    let (replies, latency) = timed(kb, method, questions, search)?;
    let scores: Vec<_> =
        questions.iter().zip(&replies).map(|(question, hits)| Retrieval::of(question, hits)).collect();
    let mut misses: Vec<_> = (0..questions.len()).filter(|&at| scores[at].ndcg10 < 1.0).collect();
    misses.sort_by(|&a, &b| scores[a].ndcg10.total_cmp(&scores[b].ndcg10));
    let describe = |at: usize| Miss {
        question: questions[at].text.clone(),
        expected: questions[at].gains.keys().cloned().collect::<Vec<_>>().join(", "),
        got: replies[at]
            .first()
            .map_or_else(|| "nothing".to_owned(), |hit| format!("{}:{}", hit.path, hit.start_line)),
    };
    Ok((
        SearchFigures { method, retrieval: Retrieval::mean(&scores), latency },
        misses.into_iter().take(WORST_SHOWN).map(describe).collect(),
    ))
}

fn timed<T>(
    kb: &Kb,
    task: &str,
    questions: &[&Question],
    reply: impl Fn(&Question) -> Result<T>,
) -> Result<(Vec<T>, Latency)> {
    let (mut replies, mut times) = (Vec::new(), Vec::new());
    for question in questions {
        let started = Instant::now();
        replies.push(reply(question)?);
        times.push(started.elapsed());
        kb.notifier().progress(task, replies.len() as u64, questions.len() as u64);
    }
    Ok((replies, Latency::of(times)))
}
