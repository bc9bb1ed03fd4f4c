//! The one loop in which a model answers: it writes, each claim is checked as it arrives, and what
//! fails gets one repair. If nothing is left, the files are quoted.

use anyhow::{Result, anyhow, ensure};

use super::draft::Draft;
use super::queue::repaired_by;
use super::{
    Answer, AnswerMode, AnswerStatus, Confidence, Rejected, Request, Segment, dead_end, gather, structured,
};
use crate::collection::Corpus;
use crate::llm::{CancellationToken, Cancelled, ContextOverflow, Delta, Message, Reply, Stop, ToolCall};
use crate::remark::{Remark, remark};
use crate::search::Query;

/// Several pages. A small model that writes more is going round in circles.
const LONGEST_REPLY: usize = 32 << 10;

/// What happens while an answer is written.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The next piece of the answer. It has passed the check, or else has no figure from nowhere.
    Segment(&'a Segment),
    /// The segments so far are void, since the model has gone back to the files.
    Restart,
    Reasoning(&'a str),
    /// The server is busy, and will be asked again.
    Retry(&'a Remark),
    Warning(&'a Remark),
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
    pub warnings: Vec<Remark>,
    pub first_token_ms: Option<u64>,
    corpus: &'a Corpus,
    request: &'a Request<'a>,
    /// Whether quotes may stand in for the model. Otherwise its failure is an error.
    may_quote: bool,
    on_progress: &'a mut dyn FnMut(Progress),
    has_repaired: bool,
}

/// Why there is no whole reply.
enum Failure {
    Short(Remark),
    Error(anyhow::Error),
}

impl<'a> Writer<'a> {
    pub fn new(
        corpus: &'a Corpus,
        request: &'a Request<'a>,
        may_quote: bool,
        on_progress: &'a mut dyn FnMut(Progress),
    ) -> Self {
        let (withheld, warnings, first_token_ms, has_repaired) = Default::default();
        Self {
            may_repair: true,
            withheld,
            warnings,
            first_token_ms,
            corpus,
            request,
            may_quote,
            on_progress,
            has_repaired,
        }
    }

    /// If the answer turns out to be a quoted one, the text that was shown on the way is void.
    pub fn write(&mut self, author: &mut dyn Author, mut draft: Draft) -> Result<Outcome> {
        self.request.question.clone_into(&mut draft.checker.question);
        draft.grounds.ask(self.request.question, author.has_acted());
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
        let is_refusal = draft.says_not_found && draft.supported.is_empty();
        if calls.is_empty() && has_failed && !is_refusal && self.may_repair && !self.has_repaired {
            calls = self.repair(author, &mut draft)?;
        } else {
            // An earlier repair may have sent the model to look, and this is what it found.
            self.settle(&mut draft, [0, 0]);
        }
        show(draft.queue.release_all(), self.on_progress);
        if !calls.is_empty() {
            return Ok(Outcome::Calls(calls));
        }
        if let Some(filling) = &draft.filling {
            self.withheld = filling.rejected();
            return Ok(self.conclude(filling.answer(self.request.question)));
        }

        has_failed |= self.has_repaired && !self.withheld.is_empty();
        let (is_uncited, has_text) = (draft.queue.citations.is_empty(), !draft.queue.segments.is_empty());
        // "Sure!" before a withheld claim is no answer. A report of work done is one.
        let has_spoken = match author.has_acted() {
            true => has_text || !(has_failed || is_refusal),
            false => has_text && draft.is_conversation() && !has_failed && !is_refusal,
        };
        let answer = if !is_uncited || has_spoken {
            // An answer that has lost a claim, or that admits to a gap without naming it, may be only a part of one.
            let has_gap = !self.withheld.is_empty() || (draft.says_not_found && draft.missing.is_empty());
            let confidence = Some(if is_uncited || has_gap { Confidence::Low } else { Confidence::High });
            Answer { status: AnswerStatus::Answered, confidence, ..self.written(draft) }
        } else if is_refusal {
            let note = Some(remark!("the model found no answer in the files"));
            Answer { note, missing: Vec::new(), ..self.written(draft) }
        } else {
            let note = if has_failed {
                remark!("no claim of the model's passed the check")
            } else {
                remark!("the model gave no answer")
            };
            self.quoted(note, author.has_acted())
        };
        Ok(self.conclude(answer))
    }

    /// Drops what the model wrote before it went back to the files, which it will write again.
    pub fn restart(&mut self) {
        self.withheld.retain(|_| self.has_repaired);
        (self.on_progress)(Progress::Restart);
    }

    /// Quotes the files in place of a model that will not come to an answer.
    pub fn give_up(&mut self, reason: Remark) -> Result<Answer> {
        ensure!(self.may_quote, reason);
        Ok(self.quoted(reason, false))
    }

    pub fn warn(&mut self, warning: Remark) {
        if !self.warnings.contains(&warning) {
            (self.on_progress)(Progress::Warning(&warning));
            self.warnings.push(warning);
        }
    }

    /// What has passed stands, whatever becomes of the repair. If nothing has, the model may go and look again.
    fn repair(&mut self, author: &mut dyn Author, draft: &mut Draft) -> Result<Vec<ToolCall>> {
        author.ask_for_repair(&draft.rejected)?;
        self.has_repaired = true;
        let kept = [draft.supported.len(), draft.uncited.len()];
        self.settle(draft, kept);
        let mut calls = Vec::new();
        match self.stream_reply(author, draft) {
            Err(Failure::Error(error)) if error.is::<Cancelled>() => return Err(error),
            Err(Failure::Error(error)) => {
                self.warn(remark!("the failed claims were not repaired: {error}", error))
            }
            Err(Failure::Short(reason)) => self.warn(remark!("the repair is incomplete: {reason}", reason)),
            Ok(reply) if reply.tool_calls.is_empty() || draft.supported.is_empty() => {
                author.remember(reply.message());
                calls = reply.tool_calls;
            }
            Ok(_) => {}
        }
        self.settle(draft, kept);
        Ok(calls)
    }

    /// Takes over what the draft has rejected. Each of its cited and uncited claims from `first` on may stand in for one withheld earlier.
    fn settle(&mut self, draft: &mut Draft, first: [usize; 2]) {
        // In a conversation, what cites nothing may be an apology in the failed claim's words.
        let conclusions = draft.uncited[first[1]..].iter().filter(|_| !draft.is_conversation());
        for repair in draft.supported[first[0]..].iter().chain(conclusions).filter(|_| self.has_repaired) {
            if let Some(at) = repaired_by(repair, self.withheld.iter().map(|claim| claim.text.as_str())) {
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
        let (stop, on_progress) = (self.request.cancel.child_token(), &mut *self.on_progress);
        let (mut text, mut json) = (String::new(), structured::ClaimStream::default());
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
            Delta::Retry { wait, reason } => on_progress(Progress::Retry(&remark!(
                "{reason}; trying again in {seconds} s",
                reason,
                seconds = format!("{:.1}", wait.as_secs_f64())
            ))),
        });
        if stop.is_cancelled() && !self.request.cancel.is_cancelled() {
            return Err(Failure::Short(remark!("the model's reply did not end, and was cut off")));
        }
        let reply = reply.map_err(Failure::Error)?;
        self.first_token_ms.get_or_insert(reply.time_to_first_token.as_millis() as u64);
        if reply.stop == Stop::Finished && is_json(&text) && !json.is_whole() {
            return Err(Failure::Short(remark!("the model's reply is not the JSON that was asked for")));
        }
        reply.stop.shortfall().map_or(Ok(()), |reason| Err(Failure::Short(reason)))?;
        draft.says_not_found |= json.is_empty();
        draft.missing.extend(json.missing());
        show(draft.finish(), on_progress);
        Ok(reply)
    }

    fn after_failure(&mut self, failure: Failure, mut draft: Draft, has_acted: bool) -> Result<Outcome> {
        let (note, error) = match failure {
            Failure::Error(error) if !self.may_quote => return Err(error),
            Failure::Short(reason) if !self.may_quote => return Err(anyhow!(reason)),
            Failure::Error(error) => (remark!("the model failed"), Some(Remark::from(&error))),
            Failure::Short(reason) => (reason, None),
        };
        let kept = [draft.supported.len(), draft.uncited.len()];
        self.settle(&mut draft, kept);
        draft.queue.release_all();
        let unfinished = Some(self.written(draft).answer).filter(|text| !text.is_empty());
        self.withheld
            .extend(unfinished.map(|text| Rejected { text, reason: remark!("the reply is incomplete") }));
        let answer = self.quoted(note.clone(), has_acted);
        let error = error.or_else(|| (answer.mode != AnswerMode::Quoted).then_some(note));
        Ok(self.conclude(Answer { error, ..answer }))
    }

    fn written(&self, draft: Draft) -> Answer {
        let Draft { queue, mut missing, tables, .. } = draft;
        missing.retain(|part| !part.is_empty());
        missing.dedup();
        let answer =
            Answer::new(self.request.question, AnswerMode::Generated, queue.segments, queue.citations);
        let warnings = tables.caveats();
        warnings.iter().for_each(|warning| self.corpus.notifier.warn(warning));
        Answer { missing, warnings, computed: tables.computed(&answer.citations), ..answer }
    }

    /// Searches again, since the files may have changed while the model wrote.
    fn quoted(&mut self, note: Remark, has_acted: bool) -> Answer {
        let quoting = Request { llm: None, ..self.request.clone() };
        let quoted = (self.may_quote && !has_acted).then(|| super::ask(self.corpus, &quoting, &mut |_| {}));
        // An agent also works where nothing is indexed, and the model's failure is the news.
        let none = || Answer::none(self.request.question, AnswerMode::Generated);
        Answer { note: Some(note), ..quoted.and_then(Result::ok).unwrap_or_else(none) }
    }

    /// Gives an agent's denial the passages that come nearest, which it has no one search to take from.
    pub fn with_leads(&self, answer: Answer) -> Answer {
        if !self.may_quote || answer.status != AnswerStatus::NotFound || answer.mode == AnswerMode::Quoted {
            return answer;
        }
        let answer = match Query::parse(self.request.question)
            .and_then(|query| gather::search(self.corpus, self.request, &query))
        {
            Ok(found) => answer.after_search(&found),
            Err(_) => answer,
        };
        dead_end::with_leads(self.corpus, self.request, answer)
    }

    fn conclude(&self, mut answer: Answer) -> Outcome {
        answer.warnings.extend(self.warnings.iter().cloned());
        Outcome::Answer(
            Answer { rejected: self.withheld.clone(), first_token_ms: self.first_token_ms, ..answer }.into(),
        )
    }
}

fn show(segments: Vec<Segment>, on_progress: &mut dyn FnMut(Progress)) {
    segments.iter().for_each(|segment| on_progress(Progress::Segment(segment)));
}
