//! Answering in a model's words: ask, check each claim as it arrives, and allow one repair.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::draft::{Draft, Verdict};
use super::{Answer, AnswerMode, AskOptions, Rejected, prompt, structured};
use crate::index::Index;
use crate::llm::{CancellationToken, Cancelled, ContextOverflow, Delta, Llm, Message, Request, Stop, Usage};
use crate::search::Found;
use crate::text::{Analyzer, is_stop_word};

/// The share of the window's room that the first request may fill. The rest is for the repair, and
/// for the error in counting tokens without the model's tokenizer.
const FIRST_SHARE: f64 = 0.7;
const REPAIR_SHARE: f64 = 0.9;
/// Several pages. A small model that writes more is going round in circles.
const LONGEST_REPLY: usize = 32 << 10;
/// A repaired claim stands in for the failed one with which it shares at least this much of its words.
const LEAST_SHARED_WITH_REPAIR: f32 = 0.3;

/// A piece of an answer that is still being written.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The next piece of the answer. It has passed the check.
    Text(&'a str),
    Reasoning(&'a str),
}

/// One question's exchange with a model.
struct Generation<'a> {
    index: &'a Index,
    llm: &'a Llm,
    question: &'a str,
    options: &'a AskOptions,
    cancel: &'a CancellationToken,
    on_progress: &'a mut dyn FnMut(Progress),
    usage: Usage,
    first_token_ms: Option<u64>,
}

/// How a reply ended.
enum Ending {
    Whole(Message),
    /// With the reason.
    Short(&'static str),
}

/// Has `llm` write the answer. If none of its claims holds, the answer is a quoted one, with a note
/// that says why; whatever `on_progress` has been given is then void.
pub fn generate(
    index: &Index,
    llm: &Llm,
    question: &str,
    options: &AskOptions,
    cancel: &CancellationToken,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<Answer> {
    let (usage, first_token_ms) = Default::default();
    Generation { index, llm, question, options, cancel, on_progress, usage, first_token_ms }.answer()
}

impl Generation<'_> {
    fn answer(mut self) -> Result<Answer> {
        let question = self.question;
        let found = &super::find(self.index, question, self.options)?;
        if found.ranked.is_empty() {
            return Ok(Answer::new(question, AnswerMode::Generated, String::new(), Vec::new()));
        }
        let room = self.llm.prompt_budget(self.cancel);
        let answer = match self.answer_within(found, room) {
            // The server may have named its window. If not, half is a guess that mostly fits.
            Err(error) if error.is::<ContextOverflow>() => {
                let sent =
                    prompt::tokens(&prompt::message(question, &prompt::pack(question, &found.ranked, room)));
                let named = Some(self.llm.prompt_budget(self.cancel)).filter(|&named| named < sent);
                self.answer_within(found, named.unwrap_or(sent / 2))
            }
            outcome => outcome,
        }?;
        let Self { usage, first_token_ms, llm, .. } = self;
        Ok(Answer { usage, first_token_ms, cost: llm.cost(&usage), ..answer })
    }

    fn answer_within(&mut self, found: &Found, room: usize) -> Result<Answer> {
        let question = self.question;
        let has_schema = self.llm.enforces_schema(self.cancel);
        let system = prompt::system(has_schema);
        let share = |share: f64| ((room as f64 * share) as usize).saturating_sub(prompt::tokens(&system));
        let evidence = prompt::pack(question, &found.ranked, share(FIRST_SHARE));
        ensure!(
            !evidence.passages().is_empty(),
            "the window of {} has no room for a passage beside the question; raise the window, or lower --max-tokens",
            self.llm.name()
        );
        let schema = has_schema.then(|| structured::schema(&evidence));
        let asked = prompt::message(question, &evidence);
        let mut draft = Draft::new(self.index, &evidence);

        let reply = match self.hear(&mut draft, &system, &[Message::user(&asked)], schema.as_ref())? {
            Ending::Whole(reply) => reply,
            Ending::Short(reason) => {
                let unfinished = Some(draft.text).filter(|text| !text.is_empty());
                draft.rejected.extend(
                    unfinished.map(|text| Rejected { text, reason: "the reply is incomplete".into() }),
                );
                return self.fall_back(draft.rejected, reason);
            }
        };
        let is_refusal = draft.says_not_found && draft.citations.is_empty();
        if !draft.rejected.is_empty() && !is_refusal {
            let left = share(REPAIR_SHARE).saturating_sub(prompt::tokens(&asked));
            let request = prompt::repair(&draft.rejected, left);
            let messages = if reply.estimate_tokens() + prompt::tokens(&request) <= left {
                vec![Message::user(asked), reply, Message::user(request)]
            } else {
                vec![Message::user(format!("{asked}\n\n{request}"))]
            };
            self.repair(&mut draft, &system, &messages, schema.as_ref())?;
        }

        if draft.citations.is_empty() && !is_refusal {
            let reason = if draft.rejected.is_empty() {
                "the model gave no answer"
            } else {
                "no claim of the model's passed the check"
            };
            return self.fall_back(draft.rejected, reason);
        }
        let answer =
            Answer::new(question, AnswerMode::Generated, draft.text, draft.citations).after_search(found);
        let note = is_refusal.then(|| "the model found no answer in the passages".to_owned());
        Ok(Answer { rejected: draft.rejected, note, ..answer })
    }

    /// What has passed stands, whatever becomes of the repair.
    fn repair(
        &mut self,
        draft: &mut Draft,
        system: &str,
        messages: &[Message],
        schema: Option<&Value>,
    ) -> Result<()> {
        let (mut failed, shown) = (std::mem::take(&mut draft.rejected), draft.text.len());
        match self.hear(draft, system, messages, schema) {
            Err(error) if error.is::<Cancelled>() => return Err(error),
            Err(error) => self.index.notifier.warn(format!("the failed claims were not repaired: {error:#}")),
            Ok(Ending::Short(reason)) => {
                self.index.notifier.warn(format!("the repair is incomplete: {reason}"))
            }
            Ok(Ending::Whole(_)) => {}
        }
        failed.retain(|claim| {
            !is_restated(&claim.text, &draft.text[shown..])
                && draft.rejected.iter().all(|again| again.text != claim.text)
        });
        draft.rejected.splice(..0, failed);
        Ok(())
    }

    /// Streams one reply into the draft. The unfinished end of a reply that falls short is not judged.
    fn hear(
        &mut self,
        draft: &mut Draft,
        system: &str,
        messages: &[Message],
        schema: Option<&Value>,
    ) -> Result<Ending> {
        let Self { index, llm, on_progress, .. } = self;
        let stop = self.cancel.child_token();
        let (mut text, mut json) = (String::new(), structured::Reader::default());
        let is_json = |text: &str| text.trim_start().starts_with('{');
        let request = Request { system, messages, schema, ..Request::default() };
        let reply = llm.complete(&request, &stop, &mut |delta| match delta {
            Delta::Text(_) if text.len() > LONGEST_REPLY => stop.cancel(),
            Delta::Text(piece) => {
                text += piece;
                show(
                    if is_json(&text) { draft.add(json.push(piece)) } else { draft.push(piece) },
                    on_progress,
                );
            }
            Delta::Reasoning(piece) => on_progress(Progress::Reasoning(piece)),
            Delta::Warning(warning) => index.notifier.warn(warning),
            Delta::Retry { wait, reason } => index.notifier.info(format!(
                "{} is busy ({reason}); trying again in {:.1} s",
                llm.name(),
                wait.as_secs_f64()
            )),
        });
        if stop.is_cancelled() && !self.cancel.is_cancelled() {
            return Ok(Ending::Short("the model's reply did not end, and was cut off"));
        }
        let reply = reply?;
        self.usage += reply.usage;
        self.first_token_ms.get_or_insert(reply.time_to_first_token.as_millis() as u64);
        if reply.stop == Stop::Finished && is_json(&text) && !json.is_whole() {
            return Ok(Ending::Short("the model's reply is not the JSON that was asked for"));
        }
        Ok(reply.stop.shortfall().map_or_else(
            || {
                draft.says_not_found |= json.is_empty();
                show(draft.finish(), on_progress);
                Ending::Whole(reply.message())
            },
            Ending::Short,
        ))
    }

    /// Searches again, since the files may have changed while the model wrote.
    fn fall_back(&self, rejected: Vec<Rejected>, reason: &str) -> Result<Answer> {
        let quoted = super::quote(self.index, self.question, self.options)?;
        Ok(Answer { rejected, note: Some(reason.to_owned()), ..quoted })
    }
}

/// A failed claim is not shown yet, since the repair may mend it.
fn show(verdicts: Vec<Verdict>, on_progress: &mut dyn FnMut(Progress)) {
    for verdict in verdicts {
        if let Verdict::Kept(text) = verdict {
            on_progress(Progress::Text(&text));
        }
    }
}

pub fn is_restated(claim: &str, repair: &str) -> bool {
    let mut analyzer = Analyzer::default();
    let repaired: HashSet<_> = analyzer.words(repair).into_iter().collect();
    let words: Vec<_> = analyzer.words(claim).into_iter().filter(|word| !is_stop_word(word)).collect();
    let shared = words.iter().filter(|word| repaired.contains(*word)).count();
    shared > 0 && shared as f32 >= words.len() as f32 * LEAST_SHARED_WITH_REPAIR
}
