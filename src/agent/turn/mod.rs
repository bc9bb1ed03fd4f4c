//! The loop: call the model, run its tool calls, add the results, repeat.

mod reply;
mod request;

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::compact::{Depth, compact};
use super::dispatch::{Dispatched, after_tool, batch_length, dispatch_together};
use super::history::{self, HistoryEntry, Kind};
use super::journal::{Exchange, Record};
use super::tools::{Effect, Output, Scope};
use super::window::{MOST_OUTPUT, Preamble, output_budget};
use super::{Agent, Controls, Conversation, Event, Mode};
use crate::answer::{self, Outcome, Progress, Writer};
use crate::collection::Edition;
use crate::llm::{Cancelled, Llm, Message, Request, ToolCall, Usage};
use crate::tools::Return;
use crate::tools::clip::clip;
use crate::{Answer, AnswerMode, AnswerStatus, AskOptions, Rejected};

pub struct Turn<'a> {
    agent: &'a Agent,
    llm: &'a Llm,
    conversation: &'a mut Conversation,
    mode: Mode,
    controls: Controls<'a>,
    preamble: Preamble,
    spent: Mutex<Usage>,
    /// The calls since anything last changed, whose results the model can still see.
    calls_made: HashSet<String>,
    /// A call that changes something has succeeded.
    has_acted: bool,
    has_cut_evidence: bool,
    /// The last that a tool has drawn on, of each published collection.
    snapshots: BTreeMap<String, Edition>,
}

impl<'a> Turn<'a> {
    /// Does `work`, and books its tokens whether or not it succeeds.
    pub fn within<T>(
        agent: &'a Agent,
        conversation: &'a mut Conversation,
        mode: Mode,
        controls: Controls<'a>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let llm = agent.llm().context("the agent needs a language model; name one with --llm")?;
        let preamble = Preamble::new(agent, llm, mode, controls);
        let (spent, calls_made, has_acted, has_cut_evidence) = Default::default();
        let mut turn = Self {
            agent,
            llm,
            conversation,
            mode,
            controls,
            preamble,
            spent,
            calls_made,
            has_acted,
            has_cut_evidence,
            snapshots: BTreeMap::new(),
        };
        let outcome = work(&mut turn);
        if turn.usage() != Usage::default() {
            turn.conversation.record(Record::Usage(turn.usage()));
        }
        turn.conversation.take_save_failure().into_iter().for_each(|failure| controls.notice(failure));
        outcome
    }

    pub fn run(&mut self, request: &str) -> Result<Answer> {
        self.take_request(request)?;
        let (agent, controls) = (self.agent, self.controls);
        let quoting = AskOptions { history: self.conversation.history(), ..AskOptions::default() };
        let mut on_progress = |progress: Progress| controls.emit(progress.into());
        // Quotes are for a person. A sub-agent's failure goes back to its parent.
        let (asking, may_quote) = (answer::Request::new(request, &quoting, None), agent.role.is_none());
        let asking = asking.until(controls.cancel);
        let mut writer = Writer::new(agent.kb.corpus(), &asking, may_quote, &mut on_progress);
        let answer = self.take_steps(&mut writer)?.unwrap_or_else(|| Answer {
            status: AnswerStatus::StepLimit,
            rejected: writer.withheld,
            warnings: writer.warnings,
            first_token_ms: writer.first_token_ms,
            ..Answer::none(request, AnswerMode::Generated)
        });
        for Rejected { text, reason } in answer.rejected.iter().cloned() {
            controls.emit(Event::Rejected { text, reason });
        }
        let usage = self.usage();
        Ok(Answer { usage, cost: self.llm.cost(&usage), ..answer })
    }

    /// `None` if the steps ran out.
    fn take_steps(&mut self, writer: &mut Writer) -> Result<Option<Answer>> {
        let mut times_sent_back = 0;
        for step in 1..=self.agent.max_steps {
            self.controls.emit(Event::Step { step });
            writer.may_repair = step < self.agent.max_steps;
            let answer = match self.step(writer)? {
                Outcome::Answer(answer) if answer.error.is_some() => return Ok(Some(*answer)),
                Outcome::Answer(answer) => writer.with_leads(self.with_snapshots(*answer)),
                Outcome::Calls(calls) => {
                    self.run_calls(&calls)?;
                    continue;
                }
            };
            let scope = self.scope(0);
            let mut extensions = self.agent.extensions.iter();
            let Some(objection) =
                extensions.find_map(|one| one.on_stop(&answer.answer, times_sent_back, &scope))
            else {
                self.record_exchange(&answer);
                return Ok(Some(answer));
            };
            self.conversation.push(HistoryEntry::user(Kind::Note, objection));
            times_sent_back += 1;
        }
        Ok(None)
    }

    fn with_snapshots(&self, mut answer: Answer) -> Answer {
        let cited = answer.citations.iter().filter_map(|citation| citation.collection.as_ref());
        for (name, edition) in cited.filter_map(|name| self.snapshots.get_key_value(name)) {
            answer.snapshots.entry(name.clone()).or_insert_with(|| edition.clone());
        }
        answer
    }

    /// A review shows the exchange to the model, so quotes from a file that a guard withholds stay out of it.
    fn record_exchange(&mut self, answer: &Answer) {
        let is_safe = answer.mode == AnswerMode::Generated || self.scope(0).may_show(&answer.citations);
        let exchange = match Exchange::of(answer) {
            whole if is_safe => whole,
            Exchange { request, .. } => Exchange { request, ..Exchange::default() },
        };
        self.conversation.record(Record::Exchange(exchange));
    }

    /// Every call gets a result, even after a stop, since a history without one is refused.
    fn run_calls(&mut self, calls: &[ToolCall]) -> Result<()> {
        let budget = output_budget(self.room().unwrap_or(0), calls.len());
        let (mut waiting, mut rewind) = (calls, None);
        while !waiting.is_empty() {
            let (batch, later) = waiting.split_at(batch_length(waiting, &self.scope(budget)));
            for (mut dispatched, left) in
                dispatch_together(batch, &self.scope(budget)).into_iter().zip((0..waiting.len()).rev())
            {
                rewind = dispatched.output.rewind.take().or(rewind);
                let (call_id, is_error) = (dispatched.call.id.clone(), dispatched.output.is_error);
                let message =
                    Message::ToolResult { call_id, text: self.write_up(dispatched, budget), is_error };
                let kind = if left == 0 { self.conversation.next_checkpoint() } else { Kind::Step };
                self.conversation.push(HistoryEntry { kind, message });
            }
            waiting = later;
        }
        if let Some(Return { checkpoint, note }) = rewind
            && let Some(kept) = history::up_to_checkpoint(self.conversation.entries(), checkpoint)
        {
            let note =
                HistoryEntry::user(Kind::Note, format!("{}{note}", include_str!("../prompts/rewound.txt")));
            self.replace_history(kept.iter().cloned().chain([note]).collect());
        }
        ensure!(!self.controls.cancel.is_cancelled(), Cancelled);
        Ok(())
    }

    /// Numbers a result's excerpts as evidence, and adds what the extensions have to say.
    fn write_up(&mut self, Dispatched { call, output, mut notes, ran }: Dispatched, budget: usize) -> String {
        // A command can print `.env`, and what it prints is shown and saved.
        let output =
            Output { text: clip(&self.llm.without_key(&output.text), budget).into_owned(), ..output };
        let mut text = output.render(|excerpt| format!("[{}] ", self.conversation.number_of(excerpt)));
        self.has_acted |= !output.is_error && ran.is_some_and(|effect| effect != Effect::Reads);
        self.has_cut_evidence |= output.is_cut && budget < MOST_OUTPUT;
        self.snapshots.extend(output.snapshots.clone());
        if text.is_empty() {
            text += "(no output)";
        }
        if ran.is_some() {
            notes.extend(after_tool(&call, &text, output.is_error, &self.scope(budget)));
        }

        let mut arguments = call.arguments;
        arguments.sort_all_objects();
        let key = format!("{} {arguments}", call.name);
        if self.calls_made.contains(&key) {
            notes.push(include_str!("../prompts/repeated.txt").to_owned());
        } else if ran == Some(Effect::Changes) {
            self.calls_made.clear();
        }
        self.calls_made.insert(key);

        text.extend(notes.iter().map(|note| format!("\n\n{}", note.trim_end())));
        let (id, name, is_error) = (call.id, call.name, output.is_error);
        self.controls.emit(Event::ToolResult { id, name, is_error, text: text.clone() });
        text
    }

    pub fn compact(&mut self, depth: Depth) -> Result<()> {
        self.compact_into(self.room()?, depth)
    }

    fn compact_into(&mut self, room: usize, depth: Depth) -> Result<()> {
        let scope = self.scope(0);
        self.agent.extensions.iter().try_for_each(|extension| extension.before_compaction(depth, &scope))?;
        let entries = compact(self.conversation.entries(), room, depth, &mut |transcript, tokens| {
            let system = include_str!("../prompts/summarise.txt")
                .replace("{words}", &(tokens / 2).min(600).to_string());
            let request =
                Request { system: &system, messages: &[Message::user(transcript)], ..Request::default() };
            let reply = self.llm.complete(&request, self.controls.cancel, &mut |_| {})?;
            scope.spend(reply.usage);
            ensure!(
                !reply.text.trim().is_empty(),
                "the model wrote no summary, so the history is left as it was"
            );
            Ok(reply.text)
        })?;
        let (tokens_before, tokens_after) =
            (history::tokens(self.conversation.entries()), history::tokens(&entries));
        self.replace_history(entries);
        self.has_cut_evidence = true;
        self.controls.emit(Event::Compacted { tokens_before, tokens_after });
        Ok(())
    }

    fn replace_history(&mut self, entries: Vec<HistoryEntry>) {
        self.conversation.record(Record::History(entries));
        self.calls_made.clear();
    }

    fn room(&self) -> Result<usize> {
        self.preamble.room(self.llm, self.conversation.undercount, self.controls.cancel)
    }

    fn usage(&self) -> Usage {
        *self.spent.lock()
    }

    fn scope(&self, budget: usize) -> Scope<'_> {
        let Self { agent, mode, controls, .. } = *self;
        Scope {
            agent,
            conversation: self.conversation,
            controls,
            mode,
            budget,
            is_users_call: false,
            spent: &self.spent,
        }
    }
}
