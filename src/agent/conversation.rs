//! All that lasts from one turn to the next. Every change is a record, so replaying a journal restores it.

use std::path::Path;

use anyhow::Result;

use super::history::{HistoryEntry, Kind, unanswered_calls};
use super::journal::{Exchange, Record, conversations};
use super::tools::Excerpt;
use crate::journal::{Journal, new_id};
use crate::llm::{Message, Usage};
use crate::remark::{Remark, remark};
use crate::workspace::Workspace;

const INTERRUPTED: &str = "error: kb was stopped during this call, which may or may not have taken effect";

pub struct Conversation {
    pub id: String,
    entries: Vec<HistoryEntry>,
    /// What the tools have shown the model. It cites each by its place here, counted from 1.
    excerpts: Vec<Excerpt>,
    usage: Usage,
    exchanges: Vec<Exchange>,
    checkpoints: usize,
    /// How many tokens the server has been counting for each one that kb estimates; never below 1.
    pub(super) undercount: f64,
    journal: Option<Journal>,
    /// Why saving stopped, until someone has been told.
    save_failure: Option<anyhow::Error>,
}

impl Conversation {
    /// A conversation that is not saved.
    pub fn in_memory() -> Self {
        Self {
            id: new_id(),
            entries: Vec::new(),
            excerpts: Vec::new(),
            usage: Usage::default(),
            exchanges: Vec::new(),
            checkpoints: 0,
            undercount: 1.0,
            journal: None,
            save_failure: None,
        }
    }

    /// A conversation that is saved as it goes, unless that would turn a plain folder into a workspace.
    pub fn start(workspace: &Workspace) -> Self {
        let mut conversation = Self::in_memory();
        if !workspace.exists() {
            return conversation;
        }
        match workspace.create_data_folder() {
            Ok(()) => conversation.journal = Some(conversations(workspace).start(&conversation.id)),
            Err(error) => conversation.save_failure = Some(error),
        }
        conversation
    }

    /// The saved conversation whose id starts so, or the latest one.
    pub fn resume(workspace: &Workspace, id: Option<&str>) -> Result<Self> {
        let saved = conversations(workspace);
        let id = saved.find(id)?;
        let (journal, records) = saved.reopen(&id)?;
        let mut conversation = Self { id, ..Self::in_memory() };
        records.into_iter().for_each(|record| conversation.record(record));
        conversation.journal = Some(journal);
        for call_id in unanswered_calls(&conversation.entries) {
            let message = Message::ToolResult { call_id, text: INTERRUPTED.to_owned(), is_error: true };
            conversation.push(HistoryEntry { kind: Kind::Step, message });
        }
        Ok(conversation)
    }

    pub fn entries(&self) -> &[HistoryEntry] {
        &self.entries
    }

    pub fn excerpts(&self) -> &[Excerpt] {
        &self.excerpts
    }

    /// Of all turns, sub-agents and summaries included.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn exchanges(&self) -> &[Exchange] {
        &self.exchanges
    }

    pub fn last_exchange(&self) -> Option<&Exchange> {
        self.exchanges.last()
    }

    /// Each request so far with its reply, as [`AskOptions`](crate::AskOptions) takes them.
    pub fn history(&self) -> Vec<(String, String)> {
        self.exchanges.iter().map(|exchange| (exchange.request.clone(), exchange.reply.clone())).collect()
    }

    pub fn path(&self) -> Option<&Path> {
        self.journal.as_ref().map(|journal| journal.path.as_path())
    }

    /// Whether the model can still see `text`.
    pub fn holds(&self, text: &str) -> bool {
        self.entries.iter().any(|entry| entry.text().contains(text))
    }

    pub fn take_save_failure(&mut self) -> Option<Remark> {
        self.save_failure.take().map(|error| remark!("this conversation is not being saved: {error}", error))
    }

    /// Notes a turn that was answered without the loop, so that a later model can follow it up.
    pub fn add_exchange(&mut self, exchange: Exchange) {
        self.push(HistoryEntry::user(Kind::Request, &exchange.request));
        self.push(HistoryEntry { kind: Kind::Step, message: Message::assistant(&exchange.reply) });
        self.record(Record::Exchange(exchange));
    }

    /// Keeps more with the last exchange, for showing it again.
    pub fn add_details(&mut self, details: serde_json::Map<String, serde_json::Value>) {
        self.record(Record::Details(details));
    }

    /// Goes on from the finished turns of another.
    pub fn following(mut self, earlier: Self) -> Self {
        earlier.exchanges.into_iter().for_each(|exchange| self.add_exchange(exchange));
        self
    }

    /// Does a turn, and takes it back if it ends in no exchange, so that the model never sees it. This is for turns
    /// that change nothing: one that has acted must be remembered however it ends.
    pub fn unless_unanswered<T>(&mut self, turn: impl FnOnce(&mut Self) -> T) -> T {
        let (entries, exchanges) = (self.entries.clone(), self.exchanges.len());
        let outcome = turn(self);
        if self.exchanges.len() == exchanges {
            let is_blank = entries.is_empty();
            self.record(Record::History(entries));
            if let Some(Err(error)) = self.journal.as_mut().filter(|_| is_blank).map(Journal::erase) {
                self.save_failure = Some(error);
            }
        }
        outcome
    }

    pub(super) fn push(&mut self, entry: HistoryEntry) {
        self.record(Record::Entry(entry));
    }

    pub(super) fn next_checkpoint(&self) -> Kind {
        Kind::Checkpoint(self.checkpoints + 1)
    }

    /// The number by which the model cites this excerpt.
    pub(super) fn number_of(&mut self, excerpt: &Excerpt) -> usize {
        self.excerpts.iter().position(|known| known == excerpt).map(|index| index + 1).unwrap_or_else(|| {
            self.record(Record::Excerpt(excerpt.clone()));
            self.excerpts.len()
        })
    }

    /// A full disk does not end the conversation, but nothing is saved after it: a journal must have no gaps.
    pub(super) fn record(&mut self, record: Record) {
        if let Some(Err(error)) = self.journal.as_mut().map(|journal| journal.append(&record)) {
            (self.journal, self.save_failure) = (None, Some(error));
        }
        match record {
            Record::Entry(entry) => {
                if let Kind::Checkpoint(number) = entry.kind {
                    self.checkpoints = number;
                }
                self.entries.push(entry);
            }
            Record::History(entries) => self.entries = entries,
            Record::Excerpt(excerpt) => self.excerpts.push(excerpt),
            Record::Usage(usage) => self.usage += usage,
            Record::Exchange(exchange) => self.exchanges.push(exchange),
            Record::Details(more) if let Some(last) = self.exchanges.last_mut() => last.details.extend(more),
            Record::Details(_) => {}
        }
    }
}
