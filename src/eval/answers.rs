//! How right, and how rightly sure, kb's answers are.

use anyhow::Result;
use serde::Serialize;

use super::metrics::{Latency, mean};
use super::questions::Question;
use super::{Miss, WORST_SHOWN, timed};
use crate::text::{count_newlines, single_spaced};
use crate::{Answer, AnswerStatus, AskOptions, Citation, Confidence, Kb};

/// An answer that quotes a whole page holds the right words by accident.
const LONGEST_ANSWER_BY_WORDS: usize = 600;
/// Where lines are labelled, the answer may be a list or some code with its lead-in.
const LONGEST_ANSWER_BY_LINES: usize = 800;

/// A figure is absent where no question tests it.
#[derive(Serialize)]
pub struct AnswerFigures {
    /// Of the answerable questions, those that got a right answer.
    pub correct: Option<f64>,
    /// Of the answerable questions, those that got a right and confident answer.
    pub sure: Option<f64>,
    /// Of the answerable questions, those that got no answer at all.
    pub denied: Option<f64>,
    /// Of the confident answers, to any question, those that are right.
    pub precision: Option<f64>,
    /// Of the questions that the files do not answer, those that got no confident answer.
    pub refused: Option<f64>,
    /// Of the questions on other subjects, those that got no answer at all.
    pub off_topic: Option<f64>,
    /// Of all citations, those whose quote is at the lines that they name.
    pub citations_in_place: Option<f64>,
    /// Of the answers to questions that name a place, those that cite it.
    pub citations_on_target: Option<f64>,
    #[serde(flatten)]
    pub latency: Latency,
}

struct Trial<'a> {
    question: &'a Question,
    answer: Answer,
}

pub fn measure(kb: &Kb, options: &AskOptions, questions: &[&Question]) -> Result<(AnswerFigures, Vec<Miss>)> {
    let ask = |question: &Question| {
        kb.ask(&question.text, &AskOptions { history: question.history.clone(), ..options.clone() })
    };
    let (answers, latency) = timed(kb, "answers", questions, ask)?;
    let trials: Vec<_> =
        questions.iter().zip(answers).map(|(question, answer)| Trial { question, answer }).collect();
    let share = |among: fn(&Trial) -> bool, holds: fn(&Trial) -> bool| {
        mean(trials.iter().filter(|trial| among(trial)).map(holds))
    };
    let citations = trials.iter().flat_map(|trial| &trial.answer.citations);
    let figures = AnswerFigures {
        correct: share(|trial| trial.question.is_answerable, |trial| trial.is_right()),
        sure: share(|trial| trial.question.is_answerable, |trial| trial.is_right() && trial.is_confident()),
        denied: share(|trial| trial.question.is_answerable, |trial| trial.is_denied()),
        precision: share(|trial| trial.is_confident(), |trial| trial.is_right()),
        refused: share(|trial| !trial.question.is_answerable, |trial| trial.is_right()),
        off_topic: share(|trial| trial.question.is_off_topic, |trial| trial.is_denied()),
        citations_in_place: mean(citations.map(|citation| is_in_place(kb, citation))),
        citations_on_target: share(
            |trial| !trial.question.gains.is_empty() && !trial.is_denied(),
            |trial| trial.is_on_target(),
        ),
        latency,
    };
    Ok((
        figures,
        trials.iter().filter(|trial| !trial.is_right()).take(WORST_SHOWN).map(Trial::as_miss).collect(),
    ))
}

impl Trial<'_> {
    fn is_confident(&self) -> bool {
        self.answer.confidence == Some(Confidence::High)
    }

    fn is_denied(&self) -> bool {
        self.answer.status != AnswerStatus::Answered
    }

    fn is_on_target(&self) -> bool {
        self.answer.citations.iter().any(|citation| self.question.gain(&citation.location()) > 0.0)
    }

    fn is_right(&self) -> bool {
        let (Question { answers, .. }, Answer { answer, citations, .. }) = (self.question, &self.answer);
        if !self.question.is_answerable {
            return !self.is_confident();
        }
        if answers.is_empty() {
            return answer.chars().count() <= LONGEST_ANSWER_BY_LINES && self.is_on_target();
        }
        let mentions = |text: &str| answers.iter().any(|expected| solid(text).contains(&solid(expected)));
        let quotes: String = citations.iter().map(|citation| citation.quote.as_str()).collect();
        answer.chars().count() <= LONGEST_ANSWER_BY_WORDS && mentions(answer) && mentions(&quotes)
    }

    fn as_miss(&self) -> Miss {
        let Self { question, answer } = self;
        let place = || question.places.first().map(ToString::to_string);
        Miss {
            question: question.text.clone(),
            expected: question
                .answers
                .first()
                .cloned()
                .or_else(place)
                .unwrap_or_else(|| "a refusal".to_owned()),
            got: if self.is_denied() { "a refusal" } else { &answer.answer }.to_owned(),
        }
    }
}

/// Case and the wrapping of lines do not make an answer wrong.
fn solid(text: &str) -> String {
    single_spaced(text).to_lowercase()
}

fn is_in_place(kb: &Kb, citation: &Citation) -> bool {
    kb.corpus().read_document(&citation.location().path).is_ok_and(|document| {
        let named = citation.location().lines_in(&document.text);
        count_newlines(&named) == count_newlines(&citation.quote) && named.contains(&citation.quote)
    })
}
