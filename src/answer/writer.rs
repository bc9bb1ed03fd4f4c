//! The one loop in which a model answers: it writes, each claim is checked as it arrives, and what
//! fails gets one repair. If nothing is left, the files are quoted.

use std::collections::HashSet;

use anyhow::{Result, anyhow};

use super::draft::{Draft, Piece};
use super::{Answer, AnswerMode, AnswerStatus, AskOptions, Confidence, Rejected, structured};
use crate::collection::Corpus;
use crate::llm::{CancellationToken, Cancelled, ContextOverflow, Delta, Message, Reply, Stop, ToolCall};
use crate::text::Analyzer;

/// Several pages. A small model that writes more is going round in circles.
const LONGEST_REPLY: usize = 32 << 10;
/// A repaired claim stands in for a withheld one only if it has this share of that one's words.
const LEAST_SHARED_WITH_REPAIR: f32 = 0.5;

/// What happens while an answer is written.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The next piece of the answer. It has passed the check, or else has no figure from nowhere.
    Text {
        text: &'a str,
        is_checked: bool,
    },
    Reasoning(&'a str),
    /// The server is busy, and will be asked again.
    Retry(&'a str),
    Warning(&'a str),
}

/// An exchange with a model, which knows where the evidence comes from: one search, or an agent's tools.
pub trait Author {
    /// Streams the model's reply to all that has been said.
    fn reply(&mut self, cancel: &CancellationToken, on_delta: &mut dyn FnMut(Delta)) -> Result<Reply>;

    fn remember(&mut self, reply: Message);

    fn ask_for_repair(&mut self, failed: &[Rejected]) -> Result<()>;

    /// Whether it has changed anything. Then its report is an answer, and quotes would not be.
    fn has_acted(&self) -> bool {
        false
    }
}

pub enum Outcome {
    /// The model wants these run first. Then it writes again, into a new draft.
    Calls(Vec<ToolCall>),
    Answer(Box<Answer>),
}

/// Lasts for one question, however many drafts that takes.
pub struct Writer<'a> {
    pub may_repair: bool,
    /// The claims that failed, and that no repair has stood in for.
    pub withheld: Vec<Rejected>,
    pub warnings: Vec<String>,
    pub first_token_ms: Option<u64>,
    pub(super) corpus: &'a Corpus,
    pub(super) question: &'a str,
    /// How to quote the files. Without it, a model's failure is an error.
    fallback: Option<&'a AskOptions>,
    pub(super) cancel: &'a CancellationToken,
    on_progress: &'a mut dyn FnMut(Progress),
    has_repaired: bool,
}

/// Why there is no whole reply.
enum Failure {
    Short(&'static str),
    Error(anyhow::Error),
}

impl<'a> Writer<'a> {
    pub fn new(
        corpus: &'a Corpus,
        question: &'a str,
        fallback: Option<&'a AskOptions>,
        cancel: &'a CancellationToken,
        on_progress: &'a mut dyn FnMut(Progress),
    ) -> Self {
        let (withheld, warnings, first_token_ms, has_repaired) = Default::default();
        Self {
            may_repair: true,
            withheld,
            warnings,
            first_token_ms,
            corpus,
            question,
            fallback,
            cancel,
            on_progress,
            has_repaired,
        }
    }

    /// If the answer turns out to be a quoted one, the text that was shown on the way is void.
    pub fn write(&mut self, author: &mut dyn Author, mut draft: Draft) -> Result<Outcome> {
        let reply = match self.stream_reply(author, &mut draft) {
            Ok(reply) => reply,
            Err(Failure::Error(error)) if error.is::<Cancelled>() || error.is::<ContextOverflow>() => {
                return Err(error);
            }
            Err(failure) => return self.after_failure(failure, draft, author.has_acted()),
        };
        author.remember(reply.message());
        let mut has_failed = !draft.rejected.is_empty();
        let mut calls = reply.tool_calls;
        let is_refusal = draft.says_not_found && draft.citations.is_empty();
        if calls.is_empty() && has_failed && !is_refusal && self.may_repair && !self.has_repaired {
            calls = self.repair(author, &mut draft)?;
        } else {
            // An earlier repair may have sent the model to look, and this is what it found.
            self.settle(&mut draft, 0);
        }
        if !calls.is_empty() {
            return Ok(Outcome::Calls(calls));
        }
        if let Some(filling) = &draft.filling {
            self.withheld = filling.rejected();
            return Ok(self.conclude(filling.answer(self.question)));
        }

        has_failed |= self.has_repaired && !self.withheld.is_empty();
        let is_uncited = draft.citations.is_empty();
        // "Sure!" before a withheld claim is no answer. A report of work done is one.
        let has_spoken = match author.has_acted() {
            true => !draft.text.is_empty() || !(has_failed || is_refusal),
            false => !draft.text.is_empty() && draft.is_conversation() && !has_failed && !is_refusal,
        };
        let answer = if !is_uncited || has_spoken {
            let confidence = Some(if is_uncited { Confidence::Low } else { Confidence::High });
            Answer { status: AnswerStatus::Answered, confidence, ..self.written(draft) }
        } else if is_refusal {
            Answer { note: Some("the model found no answer in the files".to_owned()), ..self.written(draft) }
        } else {
            let note = if has_failed {
                "no claim of the model's passed the check"
            } else {
                "the model gave no answer"
            };
            self.quoted(note, author.has_acted())
        };
        Ok(self.conclude(answer))
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            (self.on_progress)(Progress::Warning(&warning));
            self.warnings.push(warning);
        }
    }

    /// What has passed stands, whatever becomes of the repair. If nothing has, the model may go and look again.
    fn repair(&mut self, author: &mut dyn Author, draft: &mut Draft) -> Result<Vec<ToolCall>> {
        author.ask_for_repair(&draft.rejected)?;
        self.has_repaired = true;
        let supported = draft.supported.len();
        self.settle(draft, supported);
        let mut calls = Vec::new();
        match self.stream_reply(author, draft) {
            Err(Failure::Error(error)) if error.is::<Cancelled>() => return Err(error),
            Err(Failure::Error(error)) => {
                self.warn(format!("the failed claims were not repaired: {error:#}"))
            }
            Err(Failure::Short(reason)) => self.warn(format!("the repair is incomplete: {reason}")),
            Ok(reply) if reply.tool_calls.is_empty() || draft.citations.is_empty() => {
                author.remember(reply.message());
                calls = reply.tool_calls;
            }
            Ok(_) => {}
        }
        self.settle(draft, supported);
        Ok(calls)
    }

    /// Takes over what the draft has rejected. Each of its claims from `first` on may stand in for one withheld earlier.
    fn settle(&mut self, draft: &mut Draft, first: usize) {
        let mut analyzer = Analyzer::default();
        for repaired in draft.supported[first..].iter().filter(|_| self.has_repaired) {
            let words = analyzer.telling_words(repaired);
            let share =
                |own: HashSet<String>| own.intersection(&words).count() as f32 / own.len().max(1) as f32;
            let shares =
                self.withheld.iter().map(|claim| share(analyzer.telling_words(&claim.text))).enumerate();
            let best = shares.max_by(|one, other| one.1.total_cmp(&other.1));
            if let Some((at, _)) = best.filter(|&(_, share)| share >= LEAST_SHARED_WITH_REPAIR) {
                self.withheld.remove(at);
            }
        }
        self.withheld.retain(|claim| draft.rejected.iter().all(|again| again.text != claim.text));
        self.withheld.append(&mut draft.rejected);
        let caveats = draft.checker.caveats().iter().filter(|one| !self.warnings.contains(one));
        let caveats: Vec<_> = caveats.cloned().collect();
        self.warnings.extend(caveats);
    }

    /// Streams one reply into the draft. The unfinished end of a reply that falls short is not judged.
    fn stream_reply(&mut self, author: &mut dyn Author, draft: &mut Draft) -> Result<Reply, Failure> {
        let (stop, on_progress) = (self.cancel.child_token(), &mut *self.on_progress);
        let (mut text, mut json) = (String::new(), structured::Reader::default());
        let may_be_json = !draft.is_conversation() && draft.filling.is_none();
        let is_json = |text: &str| may_be_json && text.trim_start().starts_with('{');
        let reply = author.reply(&stop, &mut |delta| match delta {
            Delta::Text(_) if text.len() > LONGEST_REPLY => stop.cancel(),
            Delta::Text(piece) => {
                text += piece;
                show(
                    if is_json(&text) { draft.add(json.push(piece)) } else { draft.push(piece) },
                    on_progress,
                );
            }
            Delta::Reasoning(piece) => on_progress(Progress::Reasoning(piece)),
            Delta::Warning(warning) => on_progress(Progress::Warning(warning)),
            Delta::Retry { wait, reason } => on_progress(Progress::Retry(&format!(
                "{reason}; trying again in {:.1} s",
                wait.as_secs_f64()
            ))),
        });
        if stop.is_cancelled() && !self.cancel.is_cancelled() {
            return Err(Failure::Short("the model's reply did not end, and was cut off"));
        }
        let reply = reply.map_err(Failure::Error)?;
        self.first_token_ms.get_or_insert(reply.time_to_first_token.as_millis() as u64);
        if reply.stop == Stop::Finished && is_json(&text) && !json.is_whole() {
            return Err(Failure::Short("the model's reply is not the JSON that was asked for"));
        }
        reply.stop.shortfall().map_or(Ok(()), |reason| Err(Failure::Short(reason)))?;
        draft.says_not_found |= json.is_empty();
        show(draft.finish(), on_progress);
        Ok(reply)
    }

    fn after_failure(&mut self, failure: Failure, mut draft: Draft, has_acted: bool) -> Result<Outcome> {
        let (note, error) = match failure {
            Failure::Error(error) if self.fallback.is_none() => return Err(error),
            Failure::Short(reason) if self.fallback.is_none() => return Err(anyhow!(reason)),
            Failure::Error(error) => ("the model failed", Some(format!("{error:#}"))),
            Failure::Short(reason) => (reason, None),
        };
        let supported = draft.supported.len();
        self.settle(&mut draft, supported);
        let unfinished = Some(draft.text).filter(|text| !text.is_empty());
        self.withheld
            .extend(unfinished.map(|text| Rejected { text, reason: "the reply is incomplete".into() }));
        let answer = self.quoted(note, has_acted);
        let error = error.or_else(|| (answer.mode != AnswerMode::Quoted).then(|| note.to_owned()));
        Ok(self.conclude(Answer { error, ..answer }))
    }

    fn written(&self, draft: Draft) -> Answer {
        let answer = Answer::new(self.question, AnswerMode::Generated, draft.text, draft.citations);
        Answer { unchecked: draft.unchecked, ..answer }
    }

    /// Searches again, since the files may have changed while the model wrote.
    fn quoted(&mut self, note: &str, has_acted: bool) -> Answer {
        let quoted = self
            .fallback
            .filter(|_| !has_acted)
            .map(|options| super::quote(self.corpus, self.question, options));
        // An agent also works where nothing is indexed, and the model's failure is the news.
        let none = || Answer::new(self.question, AnswerMode::Generated, String::new(), Vec::new());
        Answer { note: Some(note.to_owned()), ..quoted.and_then(Result::ok).unwrap_or_else(none) }
    }

    fn conclude(&self, mut answer: Answer) -> Outcome {
        answer.warnings.extend(self.warnings.iter().cloned());
        Outcome::Answer(
            Answer { rejected: self.withheld.clone(), first_token_ms: self.first_token_ms, ..answer }.into(),
        )
    }
}

fn show(pieces: Vec<Piece>, on_progress: &mut dyn FnMut(Progress)) {
    pieces
        .iter()
        .for_each(|Piece { text, is_checked }| on_progress(Progress::Text { text, is_checked: *is_checked }));
}
