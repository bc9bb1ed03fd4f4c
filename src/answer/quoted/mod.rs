//! Answering with the files' own words: surely, unsurely, in part, or not at all.
//!
//! Small models can tell whether the files are on a question's subject, and which sentences come
//! nearest. They can seldom tell an answer from a near miss, so kb says when it is not sure.

mod choice;
mod conflict;
mod finding;
mod hop;
mod judge;
mod layout;
mod piece;
mod quote;
mod signals;
mod statement;
mod unit;

use anyhow::Result;
use serde_json::json;

use self::choice::Choice;
use self::finding::Finding;
use self::layout::Layout;
use super::question::{Part, Question};
use super::{Answer, AnswerMode, AnswerStatus, AskOptions, Confidence, Request};
use crate::collection::Corpus;
use crate::remark::{Remark, remark};

pub fn answer(corpus: &Corpus, request: &Request, question: &Question) -> Result<Answer> {
    let answer = answer_parts(corpus, request, question)?;
    // A new question on other things would be answered with what the earlier one found.
    let stands_alone = question.whole.context.as_ref().is_some_and(|context| !context.is_needed);
    if stands_alone
        && question.parts.len() == 1
        && !question.asks_for_more
        && answer.confidence == Some(Confidence::Low)
    {
        let options = &AskOptions { history: Vec::new(), ..request.options.clone() };
        let alone = Question::read(corpus, request.question, &[])?;
        let alone = answer_parts(corpus, &Request { options, ..request.clone() }, &alone)?;
        if alone.status == AnswerStatus::NotFound {
            return Ok(alone);
        }
    }
    Ok(answer)
}

fn answer_parts(corpus: &Corpus, request: &Request, question: &Question) -> Result<Answer> {
    let options = request.options;
    let findings = question
        .parts
        .iter()
        .map(|part| Finding::of(corpus, request, &part.query, question.parts.len() == 1));
    let findings = findings.collect::<Result<Vec<_>>>()?;
    let (answered, unanswered): (Vec<_>, Vec<_>) =
        question.parts.iter().zip(&findings).partition(|(_, finding)| finding.is_on_subject());
    let answered: Vec<_> = answered.into_iter().map(|(_, finding)| finding).collect();

    let mut choice = Choice::of(corpus, question, &answered);
    if question.asks_for_more {
        choice = choice.going_on(corpus, &answered, &options.history);
    }
    let is_withheld = options.sure && !choice.is_sure && choice.all().next().is_some();
    let (Layout { segments, citations, .. }, conflicts) =
        if is_withheld { Default::default() } else { choice.lay_out() };
    let mut answer = Answer::new(request.question, AnswerMode::Quoted, segments, citations);
    if answer.status == AnswerStatus::Answered {
        answer.confidence = Some(if choice.is_sure { Confidence::High } else { Confidence::Low });
        answer.missing = unanswered.into_iter().map(|(Part { words, .. }, _)| words.clone()).collect();
        answer.conflicts = conflicts;
    } else {
        let reason = match () {
            () if is_withheld => Some(remark!("kb is not sure that its best quotes answer this")),
            () if question.asks_for_more && !answered.is_empty() => {
                Some(remark!("kb has found nothing more on this"))
            }
            () => None,
        };
        answer.note = findings[0].found.unread.map(Remark::from).or(reason);
    }
    answer.explain =
        options.explain.then(|| json!({"parts": findings.iter().map(Finding::explain).collect::<Vec<_>>()}));
    Ok(findings.iter().rev().fold(answer, |answer, finding| answer.after_search(&finding.found)))
}
