//! One call to the model, with its words checked claim by claim as they arrive.

use anyhow::{Result, bail};

use super::Turn;
use crate::agent::exemption::Exemption;
use crate::agent::history::{self, Entry, Kind};
use crate::agent::{Depth, Event, Mode, clip};
use crate::answer::{Draft, Evidence, Passage, Verdict, is_restated};
use crate::llm::{Cancelled, ContextOverflow, Delta, Message, Reply, Request, ToolCall};
use crate::{Answer, AnswerMode, AnswerStatus, Rejected};

/// A server that counts far more tokens than kb estimates is more likely miscounting than kb is.
const MOST_UNDERCOUNT: f64 = 2.0;

pub enum Step {
    Calls(Vec<ToolCall>),
    Reply(Box<Answer>),
}

impl Turn<'_> {
    /// `failed` holds the turn's rejected claims. The model gets one chance in a turn to mend them.
    pub(super) fn step(
        &mut self,
        request: &str,
        failed: &mut Vec<Rejected>,
        has_steps_left: bool,
    ) -> Result<Step> {
        let mut evidence = Evidence::default();
        for excerpt in self.conversation.excerpts() {
            evidence.add(Passage::new(
                &excerpt.path,
                excerpt.start_line,
                excerpt.division,
                &excerpt.title,
                &excerpt.text,
            ));
        }
        // A sub-agent of a planner reports findings, which are no proposals.
        let (kb, mode) = (&self.agent.kb, if self.agent.role.is_some() { Mode::Act } else { self.mode });
        let exemption =
            Exemption::new(kb, request, &self.preamble.system, self.conversation, mode, self.doings);
        let mut draft = Draft::exempting(&kb.index, &evidence, move |claim| exemption.covers(claim));

        let reply = self.hear(&mut draft)?;
        self.conversation.push(Entry { kind: Kind::Step, message: reply.message() });
        if !reply.tool_calls.is_empty() {
            return Ok(Step::Calls(reply.tool_calls));
        }
        let mut repair_start = 0;
        if !draft.rejected.is_empty() && failed.is_empty() && has_steps_left && !draft.says_not_found {
            (*failed, repair_start) = (std::mem::take(&mut draft.rejected), draft.text.len());
            if let Some(calls) = self.repair(&mut draft, failed)? {
                return Ok(Step::Calls(calls));
            }
        }
        let is_mended = |claim: &Rejected| {
            !draft.citations.is_empty() && is_restated(&claim.text, &draft.text[repair_start..])
        };
        failed
            .retain(|claim| !is_mended(claim) && draft.rejected.iter().all(|again| again.text != claim.text));
        failed.append(&mut draft.rejected);

        // A report of work done is an answer even without citations. "Sure!" before a rejected claim is not.
        let has_reported = self.doings.has_acted && (!draft.text.is_empty() || failed.is_empty());
        let has_conversed = !draft.text.is_empty() && failed.is_empty();
        let mut answer = Answer::new(request, AnswerMode::Generated, draft.text, draft.citations);
        if !draft.says_not_found && (has_reported || has_conversed) {
            answer.status = AnswerStatus::Answered;
        }
        Ok(Step::Reply(answer.into()))
    }

    /// What has passed stands, whatever becomes of the repair. If nothing has, the model may go and look again.
    fn repair(&mut self, draft: &mut Draft, failed: &[Rejected]) -> Result<Option<Vec<ToolCall>>> {
        let faults: String =
            failed.iter().map(|Rejected { text, reason }| format!("- {text} ({reason})\n")).collect();
        let note = format!("{}{}", include_str!("../prompts/repair.txt"), clip(&faults, self.room()? / 4));
        self.conversation.push(Entry::user(Kind::Note, note));
        match self.hear(draft) {
            Err(error) if error.is::<Cancelled>() => return Err(error),
            Err(error) => self.controls.notice(format!("the failed claims were not repaired: {error:#}")),
            Ok(reply) if reply.tool_calls.is_empty() || draft.citations.is_empty() => {
                self.conversation.push(Entry { kind: Kind::Step, message: reply.message() });
                return Ok(Some(reply.tool_calls).filter(|calls| !calls.is_empty()));
            }
            Ok(_) => {}
        }
        Ok(None)
    }

    /// A server that finds the request too long after all gets one more, made to fit what it said.
    fn hear(&mut self, draft: &mut Draft) -> Result<Reply> {
        match self.hear_once(draft) {
            Err(error) if error.is::<ContextOverflow>() => {
                let refused = history::tokens(self.conversation.entries());
                if self.room()? >= refused {
                    self.compact_into(refused * 2 / 3, Depth::AsNeeded)?;
                }
                self.hear_once(draft)
            }
            outcome => outcome,
        }
    }

    fn hear_once(&mut self, draft: &mut Draft) -> Result<Reply> {
        if history::tokens(self.conversation.entries()) > self.room()? {
            self.compact(Depth::AsNeeded)?;
        }
        let controls = self.controls;
        // A failed claim is not shown yet, since the repair may mend it.
        let show = |verdicts: Vec<Verdict>| {
            for verdict in verdicts {
                if let Verdict::Kept(text) = verdict {
                    controls.emit(Event::Text { text });
                }
            }
        };
        let messages: Vec<Message> = self.conversation.entries().iter().map(Entry::to_message).collect();
        let (system, tools) = (&self.preamble.system, &self.preamble.tools);
        let request = Request { system, messages: &messages, tools, ..Request::default() };
        let reply = self.agent.llm.complete(&request, controls.cancel, &mut |delta| match delta {
            Delta::Text(text) => show(draft.push(text)),
            Delta::Reasoning(text) => controls.emit(Event::Reasoning { text: text.to_owned() }),
            Delta::Warning(warning) => controls.notice(warning),
            Delta::Retry { wait, reason } => {
                controls.notice(format!(
                    "the model is busy ({reason}); trying again in {:.1} s",
                    wait.as_secs_f64()
                ));
            }
        })?;
        self.scope(0).spend(reply.usage);
        if let Some(shortfall) = reply.stop.shortfall() {
            bail!(shortfall);
        }
        show(draft.finish());
        let undercount = reply.usage.input_tokens as f64 / request.estimate_tokens() as f64;
        self.conversation.undercount = undercount.clamp(1.0, MOST_UNDERCOUNT);
        self.first_token_ms.get_or_insert(reply.time_to_first_token.as_millis() as u64);
        Ok(reply)
    }
}
