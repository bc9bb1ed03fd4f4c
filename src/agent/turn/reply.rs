//! One call to the model, as the author of an answer whose evidence is what its tools have shown it.

use std::collections::HashMap;

use anyhow::Result;

use super::Turn;
use crate::Rejected;
use crate::agent::history::{self, HistoryEntry, Kind};
use crate::agent::{Depth, Mode, provenance};
use crate::answer::{self, Author, Draft, Evidence, Latitude, Outcome, Passage, Writer};
use crate::llm::{CancellationToken, ContextOverflow, Delta, Message, Reply, Request};
use crate::remark::remark;
use crate::source::FileType;

/// A server that counts far more tokens than kb estimates is more likely miscounting than kb is.
const MOST_UNDERCOUNT: f64 = 2.0;

impl Turn<'_> {
    pub(super) fn step(&mut self, writer: &mut Writer) -> Result<Outcome> {
        let (mut evidence, mut documents) = (Evidence::default(), HashMap::new());
        for excerpt in self.conversation.excerpts() {
            if let Some(computation) = &excerpt.computation {
                evidence.add_result(computation.clone());
                continue;
            }
            // Only rows and fences read differently out of their place, and reading a document again takes time.
            let needs_place = match FileType::of(&excerpt.path) {
                FileType::Delimited | FileType::Xlsx => true,
                file_type => {
                    !file_type.is_code()
                        && ["|", "```", "~~~", "<t"].iter().any(|mark| excerpt.text.contains(mark))
                }
            };
            let read = || self.agent.kb.corpus().read_document(&excerpt.path).ok();
            let document =
                if needs_place { documents.entry(&excerpt.path).or_insert_with(read).as_ref() } else { None };
            evidence.add(Passage::new(&excerpt.location(), &excerpt.title, &excerpt.text, document));
        }
        let latitude = Latitude {
            given: provenance::given(self.agent, &self.preamble.given, self.conversation.entries()),
            // A sub-agent of a planner reports findings, which are no proposals.
            is_plan: self.mode == Mode::Plan && self.agent.role.is_none(),
        };
        if self.has_cut_evidence {
            writer.warn(remark!("some of what the tools found is cut, to fit the model's window"));
        }
        let agent = self.agent;
        writer.write(self, Draft::new(agent.kb.corpus(), &evidence, Some(latitude)))
    }

    fn complete(&mut self, cancel: &CancellationToken, on_delta: &mut dyn FnMut(Delta)) -> Result<Reply> {
        if history::tokens(self.conversation.entries()) > self.room()? {
            self.compact(Depth::AsNeeded)?;
        }
        let messages: Vec<Message> =
            self.conversation.entries().iter().map(HistoryEntry::to_message).collect();
        let (system, tools) = (&self.preamble.system, &self.preamble.tools);
        let request = Request { system, messages: &messages, tools, ..Request::default() };
        let reply = self.llm.complete(&request, cancel, on_delta)?;
        self.scope(0).spend(reply.usage);
        if !reply.usage.estimated {
            let estimate = request.estimate_tokens() + self.llm.tool_instruction_tokens();
            let undercount = reply.usage.input_tokens as f64 / estimate as f64;
            self.conversation.undercount = undercount.clamp(1.0, MOST_UNDERCOUNT);
        }
        Ok(reply)
    }
}

impl Author for Turn<'_> {
    /// A server that finds the request too long after all gets one more, made to fit what it said.
    fn reply(&mut self, cancel: &CancellationToken, on_delta: &mut dyn FnMut(Delta)) -> Result<Reply> {
        match self.complete(cancel, on_delta) {
            Err(error) if error.is::<ContextOverflow>() => {
                let refused = history::tokens(self.conversation.entries());
                if self.room()? >= refused {
                    self.compact_into(refused * 2 / 3, Depth::AsNeeded)?;
                }
                self.complete(cancel, on_delta)
            }
            outcome => outcome,
        }
    }

    fn remember(&mut self, message: Message) {
        self.conversation.push(HistoryEntry { kind: Kind::Step, message });
    }

    fn ask_for_repair(&mut self, failed: &[Rejected]) -> Result<()> {
        let request = answer::repair_request(failed, self.room()? / 4);
        self.conversation.push(HistoryEntry::user(Kind::Note, request));
        Ok(())
    }

    fn has_acted(&self) -> bool {
        self.has_acted
    }
}
