//! How good are search and answers on labelled questions? Knows nothing of the terminal.

mod beir;
mod metrics;
mod questions;

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::source::read_document;
use crate::text::single_spaced;
use crate::{Answer, AnswerStatus, AskOptions, Citation, IndexOptions, Kb, Mode, SearchOptions};
use metrics::{Latency, Retrieval, mean};
use questions::{Question, QuestionSet};

/// The hits that a person sees without asking for more.
const DEPTH: usize = 10;
/// An answer that quotes a whole page holds the right words by accident.
const LONGEST_CORRECT_ANSWER: usize = 600;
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

/// A figure is absent where no question tests it.
#[derive(Serialize)]
pub struct AnswerFigures {
    /// Of the questions with an expected answer, those whose answer and quotes both hold it.
    pub correct: Option<f64>,
    /// Of the questions that the files do not answer, those that were refused.
    pub refused: Option<f64>,
    /// Of all citations, those whose quote is at the lines that they name.
    pub citations_in_place: Option<f64>,
    /// Of the answers to questions that name a place, those that cite it.
    pub citations_on_target: Option<f64>,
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
    } else if path.join(questions::FILE).is_file() {
        QuestionSet::load(&path.join(questions::FILE))?
    } else {
        bail!(
            "{} holds no questions; give a {} file, or a folder with one or in BEIR layout",
            path.display(),
            questions::FILE
        )
    };
    let kb = &set.open_corpus(kb, indexing)?;
    let methods = [
        ("keyword", Mode::Keyword, None),
        ("vector", Mode::Vector, None),
        ("hybrid", Mode::Hybrid, Some("none")),
        ("reranked", Mode::Hybrid, None),
    ];
    let located: Vec<_> = set.questions.iter().filter(|question| !question.gains.is_empty()).collect();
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
        .filter(|question| !question.answers.is_empty() || !question.is_answerable)
        .collect();
    if !asked.is_empty() {
        let (figures, worst) = measure_answers(kb, asking, &asked)?;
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
    let search = |text: &str| {
        kb.search(text, options)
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

fn measure_answers(
    kb: &Kb,
    options: &AskOptions,
    questions: &[&Question],
) -> Result<(AnswerFigures, Vec<Miss>)> {
    let (answers, latency) = timed(kb, "answers", questions, |text| kb.ask(text, options))?;
    let pairs = || questions.iter().zip(&answers);
    let right_share = |is_answerable| {
        mean(pairs().filter(|(q, _)| q.is_answerable == is_answerable).map(|(q, answer)| is_right(q, answer)))
    };
    let on_target = |(question, answer): (&&Question, &Answer)| {
        answer
            .citations
            .iter()
            .any(|cited| question.gain(&cited.path, cited.start_line, cited.end_line) > 0.0)
    };
    let figures = AnswerFigures {
        correct: right_share(true),
        refused: right_share(false),
        citations_in_place: mean(
            answers.iter().flat_map(|answer| &answer.citations).map(|citation| is_in_place(kb, citation)),
        ),
        citations_on_target: mean(
            pairs().filter(|(q, answer)| !q.gains.is_empty() && !answer.citations.is_empty()).map(on_target),
        ),
        latency,
    };
    let describe = |(question, answer): (&&Question, &Answer)| Miss {
        question: question.text.clone(),
        expected: question.answers.first().map_or("a refusal", String::as_str).to_owned(),
        got: if answer.answer.is_empty() { "a refusal" } else { &answer.answer }.to_owned(),
    };
    Ok((
        figures,
        pairs()
            .filter(|(question, answer)| !is_right(question, answer))
            .take(WORST_SHOWN)
            .map(describe)
            .collect(),
    ))
}

fn timed<T>(
    kb: &Kb,
    task: &str,
    questions: &[&Question],
    reply: impl Fn(&str) -> Result<T>,
) -> Result<(Vec<T>, Latency)> {
    let (mut replies, mut times) = (Vec::new(), Vec::new());
    for question in questions {
        let started = Instant::now();
        replies.push(reply(&question.text)?);
        times.push(started.elapsed());
        kb.index.notifier.progress(task, replies.len() as u64, questions.len() as u64);
    }
    Ok((replies, Latency::of(times)))
}

fn is_right(question: &Question, answer: &Answer) -> bool {
    if !question.is_answerable {
        return answer.status == AnswerStatus::NotFound;
    }
    let mentions =
        |text: &str| question.answers.iter().any(|expected| solid(text).contains(&solid(expected)));
    let quotes: String = answer.citations.iter().map(|citation| citation.quote.as_str()).collect();
    answer.answer.chars().count() <= LONGEST_CORRECT_ANSWER && mentions(&answer.answer) && mentions(&quotes)
}

/// Case and the wrapping of lines do not make an answer wrong.
fn solid(text: &str) -> String {
    single_spaced(text).to_lowercase()
}

fn is_in_place(kb: &Kb, citation: &Citation) -> bool {
    read_document(kb.workspace(), &citation.path).is_ok_and(|document| {
        let named: Vec<_> = document
            .text
            .split('\n')
            .take(citation.end_line)
            .skip(citation.start_line.saturating_sub(1))
            .collect();
        named.len() == citation.quote.split('\n').count() && named.join("\n").contains(&citation.quote)
    })
}
