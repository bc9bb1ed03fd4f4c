//! What a Rust program needs to show an answer while it is written, and to stop it.

use anyhow::Result;

use super::{Answer, AnswerMode, AskOptions, Progress, Request, ask};
use crate::collection::Corpus;
use crate::llm::{CancellationToken, Llm};

/// What happens while [`Kb::ask_with`](crate::Kb::ask_with) answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AnswerEvent<'a> {
    /// The next piece of the answer. A claim comes only once it has passed the check.
    Text(&'a str),
    /// What the model thinks aloud, which nothing checks.
    Reasoning(&'a str),
    /// The text so far is void, since the model failed or has gone back to the files. Another text follows.
    Restart,
}

/// Stops an answer from another thread. Clones stop the same answer.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(CancellationToken);

impl Cancellation {
    pub fn cancel(&self) {
        self.0.cancel();
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

/// As [`ask`], with the text as it comes. A quoted answer comes in one piece.
pub fn ask_streaming(
    corpus: &Corpus,
    question: &str,
    options: &AskOptions,
    Cancellation(cancel): &Cancellation,
    listener: &mut dyn FnMut(AnswerEvent),
) -> Result<Answer> {
    let llm = options.llm.as_ref().map(|llm| Llm::connect(llm, &corpus.workspace)).transpose()?;
    let mut has_text = false;
    let mut on_progress = |progress: Progress| match progress {
        Progress::Segment(segment) => {
            has_text = true;
            listener(AnswerEvent::Text(&segment.written()))
        }
        Progress::Restart if has_text => {
            has_text = false;
            listener(AnswerEvent::Restart)
        }
        Progress::Reasoning(text) => listener(AnswerEvent::Reasoning(text)),
        _ => {}
    };
    let request = Request::new(question, options, llm.as_ref()).until(cancel);
    let answer = ask(corpus, &request, &mut on_progress)?.unless_failed()?;
    if answer.mode == AnswerMode::Quoted {
        if has_text {
            listener(AnswerEvent::Restart);
        }
        listener(AnswerEvent::Text(&answer.answer));
    }
    Ok(answer)
}
