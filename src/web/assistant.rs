//! A question in, and a stream of events out that ends with the answer.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::response::sse::{self, KeepAlive, Sse};
use futures::{Stream, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::Refusal;
use super::{Shared, markdown};
use crate::agent::journal::Exchange;
use crate::agent::{Agent, Controls, Conversation, Event, Mode};
use crate::answer::{self, UncheckedMarks};
use crate::llm::CancellationToken;
use crate::search::Query;
use crate::{Answer, AnswerMode, AskOptions, Kb};

/// One for each open page, with plenty to spare. The one unused for longest is forgotten.
const MOST_CONVERSATIONS: usize = 32;

pub struct Assistant {
    agent: Option<Agent>,
    /// By the name that the client gave each, the latest last. They are never saved.
    conversations: Mutex<Vec<(String, Arc<Mutex<Conversation>>)>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    question: String,
    conversation: Option<String>,
    /// Whether the model may search and read for itself. It may by default.
    tools: Option<bool>,
}

/// A model's words so far, with a mark on what was not checked.
#[derive(Default)]
struct Written {
    text: String,
    marks: UncheckedMarks,
}

impl Written {
    fn html(&self) -> String {
        markdown::answer(&format!("{}{}", self.text, self.marks.pending()))
    }
}

impl Assistant {
    pub fn new(agent: Option<Agent>) -> Self {
        Self { agent, conversations: Mutex::default() }
    }

    pub fn model(&self) -> Option<&str> {
        Some(self.agent.as_ref()?.llm()?.name())
    }

    fn answer(&self, kb: &Kb, asked: Question, controls: Controls) -> Result<Answer> {
        let Question { question, conversation, tools } = asked;
        let conversation = self.conversation(conversation);
        let mut conversation = conversation.lock().unwrap_or_else(PoisonError::into_inner);
        let options = AskOptions { history: conversation.history(), ..AskOptions::default() };
        let answer = match self.agent.as_ref().and_then(|agent| Some((agent, agent.llm()?))) {
            None => kb.ask(&question, &options)?,
            Some((agent, _)) if tools.unwrap_or(true) => {
                return agent.run(&mut conversation, &question, Mode::Act, controls);
            }
            Some((_, llm)) => {
                answer::generate(kb.corpus(), llm, &question, &options, controls.cancel, &mut |progress| {
                    controls.emit(progress.into())
                })?
            }
        };
        let (reply, citations) = (answer.answer.clone(), answer.citations.clone());
        conversation.add_exchange(Exchange { request: question, reply, citations });
        Ok(answer)
    }

    fn conversation(&self, name: Option<String>) -> Arc<Mutex<Conversation>> {
        let new = || Arc::new(Mutex::new(Conversation::in_memory()));
        let Some(name) = name else { return new() };
        let mut all = self.conversations.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all.iter().position(|(known, _)| *known == name);
        let conversation = known.map_or_else(new, |at| all.remove(at).1);
        if all.len() == MOST_CONVERSATIONS {
            all.remove(0);
        }
        all.push((name, conversation.clone()));
        conversation
    }
}

/// Closing the connection stops the model.
pub async fn ask(
    State(site): Shared,
    asked: Result<Json<Question>, JsonRejection>,
) -> Result<Sse<impl Stream<Item = Result<sse::Event, Infallible>>>, Refusal> {
    let asked = asked?.0;
    Query::parse(&asked.question).map_err(Refusal::bad_request)?;
    let (sender, events) = futures::channel::mpsc::unbounded::<Value>();
    let cancel = CancellationToken::new();
    let stop_on_hang_up = cancel.clone().drop_guard();
    tokio::task::spawn_blocking(move || {
        // A client that has gone needs no more events.
        let send = |event| drop(sender.unbounded_send(event));
        let written = Mutex::new(Written::default());
        let on_event = |event: Event| {
            let (mut sent, mut written) =
                (json!(event), written.lock().unwrap_or_else(PoisonError::into_inner));
            match event {
                Event::Text { text, unchecked } => {
                    let marked = written.marks.mark(&text, !unchecked);
                    written.text += &marked;
                    sent["html"] = written.html().into();
                }
                // What was said in an earlier step is no part of the answer.
                Event::Step { .. } => *written = Written::default(),
                _ => {}
            }
            send(sent);
        };
        let controls = Controls { on_event: &on_event, approve: None, cancel: &cancel };
        send(match site.assistant.answer(&site.kb, asked, controls) {
            Ok(answer) => {
                let html = match answer.mode {
                    AnswerMode::Generated if !answer.answer.is_empty() => {
                        written.lock().unwrap_or_else(PoisonError::into_inner).html()
                    }
                    _ => markdown::quoted(&answer.answer),
                };
                let (mut sent, kind) =
                    (json!(answer), if answer.error.is_some() { "error" } else { "answer" });
                (sent["type"], sent["html"]) = (kind.into(), html.into());
                sent
            }
            Err(error) => json!({"type": "error", "error": format!("{error:#}")}),
        });
    });
    let events = events.map(move |event| {
        let _ = &stop_on_hang_up;
        Ok(sse::Event::default().data(event.to_string()))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}
