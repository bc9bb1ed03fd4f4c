//! The start of a turn: the user's request, and what comes with it.

use anyhow::{Result, ensure};
use serde_json::json;

use super::Turn;
use crate::agent::dispatch::dispatch_together;
use crate::agent::history::{HistoryEntry, Kind};
use crate::agent::tools::Scope;
use crate::agent::window::output_budget;
use crate::agent::{Mode, mentions, readable, slash_command};
use crate::llm::{Message, ToolCall};
use crate::location::split_address;
use crate::remark::remark;
use crate::text::estimate_tokens;

impl Turn<'_> {
    /// Adds the request, with the notes of extensions and the files that it mentions.
    pub(super) fn take_request(&mut self, request: &str) -> Result<()> {
        let (size, room) = (estimate_tokens(request), self.room()?);
        ensure!(
            size <= room * 2 / 3,
            "the request takes {size} tokens, and the model's window has room for {}; \
             put the text in a file and name that",
            room * 2 / 3
        );
        let is_users = self.agent.role.is_none();
        if let Some((name, _)) =
            slash_command(request).filter(|_| is_users && self.agent.refuses_unknown_commands)
        {
            let is_known = self.agent.commands().iter().any(|(known, _)| known == name);
            ensure!(is_known, "there is no command or skill called /{name}; /help in `kb chat` lists them");
        }
        let mut notes = Vec::new();
        for extension in &self.agent.extensions {
            notes.extend(extension.on_request(request, &self.scope(output_budget(room, 1)))?);
        }
        if self.mode == Mode::Plan && is_users {
            notes.push(include_str!("../prompts/plan.txt").to_owned());
        }
        self.withhold_guarded_quotes();
        self.conversation.push(HistoryEntry::user(Kind::Request, request));
        for note in notes {
            self.conversation.push(HistoryEntry::user(Kind::Note, note));
        }

        let calls = if is_users { self.calls_for_mentions(request) } else { Vec::new() };
        let budget = output_budget(room, calls.len());
        for call in calls.chunks(1) {
            for dispatched in dispatch_together(call, &Scope { is_users_call: true, ..self.scope(budget) }) {
                let text = format!(
                    "{}({}):\n{}",
                    call[0].name,
                    call[0].arguments,
                    self.write_up(dispatched, budget)
                );
                self.conversation.push(HistoryEntry::user(Kind::Note, text));
            }
        }
        Ok(())
    }

    /// Earlier turns that no model took part in may have quoted any file.
    fn withhold_guarded_quotes(&mut self) {
        let mut entries = self.conversation.entries().to_vec();
        let mut has_withheld = false;
        for exchange in self.conversation.exchanges() {
            let reply = Message::assistant(&exchange.reply);
            for entry in entries.iter_mut().filter(|entry| entry.message == reply) {
                if !self.scope(0).may_show(&exchange.citations) {
                    (entry.message, has_withheld) =
                        (Message::assistant("(A guard withholds this reply.)"), true);
                }
            }
        }
        if has_withheld {
            self.replace_history(entries);
        }
    }

    /// A mention is a call that the user makes, so the same bounds and hooks hold for it.
    fn calls_for_mentions(&self, request: &str) -> Vec<ToolCall> {
        let corpus = self.agent.kb.corpus();
        let is_in_a_collection =
            |name: &str| corpus.names().any(|known| Some(known) == split_address(name).0);
        let opens = |name: &str| readable(corpus, name).is_ok_and(|path| corpus.read_document(&path).is_ok());
        let calls =
            mentions(request).into_iter().filter_map(|name| match self.agent.kb.workspace().absolute(name) {
                _ if name == "codebase" => {
                    Some(("search", json!({"query": request.replace("@codebase", "").trim()})))
                }
                path if path.is_dir() => Some(("list_dir", json!({"path": name}))),
                path if path.exists() || opens(name) => Some(("read", json!({"path": name}))),
                _ if is_in_a_collection(name) => Some(("list_dir", json!({"path": name}))),
                _ => {
                    if name.contains(['/', '.']) {
                        self.controls.notice(remark!("@{name} is not attached: there is no such file", name));
                    }
                    None
                }
            });
        let call = |((name, arguments), number): ((&str, serde_json::Value), usize)| ToolCall {
            id: format!("mention_{}_{number}", self.conversation.entries().len()),
            name: name.to_owned(),
            arguments: arguments.to_string(),
            fault: None,
        };
        calls.zip(1..).map(call).collect()
    }
}
