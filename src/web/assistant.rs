//! A question in, and a stream of events out that ends with the answer.

use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::response::Response;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Shared;
use super::answer::as_html;
use super::bearings::Bearings;
use super::conversations::is_saved;
use super::reply::{Parameters, Refusal, messages, streaming, typed};
use super::scope::Within;
use super::search::{Filters, with_snippet};
use crate::agent::journal::Exchange;
use crate::agent::{Agent, Controls, Conversation, Event, Mode};
use crate::answer::Request;
use crate::search::Query;
use crate::{Answer, AnswerMode, AskOptions, Kb, SearchOptions, Segment};

/// One for each open page, with plenty to spare. The one unused for longest is forgotten.
const MOST_CONVERSATIONS: usize = 32;

/// Locked while a question is answered, so that the next one waits. It is empty while its conversation is on disk,
/// which leaves that free for `kb chat --resume`.
type Slot = Arc<Mutex<Option<Conversation>>>;

pub struct Assistant {
    agent: Option<Agent>,
    /// By name, the latest last.
    slots: Mutex<Vec<(String, Slot)>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    question: String,
    conversation: Option<String>,
    /// Whether the conversation is a saved one, which kb names. Otherwise the client does.
    #[serde(default)]
    save: bool,
    /// Whether the model may search and read for itself. It may by default.
    tools: Option<bool>,
    /// From the request's query.
    #[serde(skip)]
    filters: Filters,
}

/// A model's words so far.
#[derive(Default)]
struct Written(Vec<Segment>);

impl Assistant {
    pub fn new(agent: Option<Agent>) -> Self {
        Self { agent, slots: Mutex::default() }
    }

    pub fn model(&self) -> Option<&str> {
        Some(self.agent.as_ref()?.llm()?.name())
    }

    /// The answer, and what the page needs beyond its fields. `on_id` is told the id of a saved conversation before
    /// the work starts.
    fn converse(
        &self,
        kb: &Kb,
        asked: &Question,
        controls: Controls,
        on_id: &dyn Fn(&str),
    ) -> Result<(Answer, Map<String, Value>)> {
        let workspace = kb.workspace();
        let new = if asked.save { Conversation::start(workspace) } else { Conversation::in_memory() };
        let is_known = |name: &&str| !asked.save || self.remembers(name) || is_saved(workspace, name);
        let name = asked.conversation.as_deref().filter(is_known).or(asked.save.then_some(new.id.as_str()));
        let (name, slot) = (name.map(str::to_owned), name.map(|name| self.slot(name)).unwrap_or_default());

        let mut slot = slot.lock();
        let mut conversation = match (slot.take(), name) {
            // It began before the folder was a workspace, and can be saved now.
            (Some(kept), _) if new.path().is_some() => new.following(kept),
            (Some(kept), _) => kept,
            (None, Some(id)) if asked.save && is_saved(workspace, &id) => {
                Conversation::resume(workspace, Some(&id))?
            }
            _ => new,
        };
        if asked.save {
            on_id(&conversation.id);
        }
        let answer = conversation.unless_unanswered(|conversation| {
            let turns = conversation.exchanges().len();
            let answer = self.answer(kb, conversation, asked, controls)?;
            let extras = extras(kb, &answer);
            if conversation.exchanges().len() > turns {
                conversation.add_details(extras.clone());
            }
            Ok((answer, extras))
        });
        conversation.take_save_failure().into_iter().for_each(|failure| controls.notice(failure));
        *slot = Some(conversation).filter(|conversation| conversation.path().is_none());
        answer
    }

    fn answer(
        &self,
        kb: &Kb,
        conversation: &mut Conversation,
        asked: &Question,
        controls: Controls,
    ) -> Result<Answer> {
        let question = &asked.question;
        let SearchOptions { globs, folder, conditions, .. } = asked.filters.options();
        let options = AskOptions {
            globs,
            folder,
            conditions,
            history: conversation.history(),
            ..AskOptions::default()
        };
        let (llm, has_tools) = (self.agent.as_ref().and_then(Agent::llm), asked.tools.unwrap_or(true));
        // The agent's tools could read what a filter leaves out.
        let uses_agent = llm.is_some() && has_tools && asked.filters.is_empty();
        if let Some(agent) = self.agent.as_ref().filter(|_| uses_agent) {
            return agent.searching(kb.clone()).run(conversation, question, Mode::Act, controls);
        }
        let request = Request::new(question, &options, llm).with_tools(has_tools).until(controls.cancel);
        let answer = kb.answer(&request, &mut |progress| controls.emit(progress.into()))?;
        if answer.error.is_none() {
            conversation.add_exchange(Exchange::of(&answer));
        }
        Ok(answer)
    }

    /// Whether a conversation that could not be saved is in memory, or one is being answered now.
    fn remembers(&self, name: &str) -> bool {
        let slots = self.slots.lock();
        slots.iter().any(|(known, slot)| known == name && !slot.try_lock().is_some_and(|kept| kept.is_none()))
    }

    fn slot(&self, name: &str) -> Slot {
        let mut slots = self.slots.lock();
        let known = slots.iter().position(|(known, _)| known == name);
        let slot = known.map_or_else(Slot::default, |at| slots.remove(at).1);
        if slots.len() == MOST_CONVERSATIONS {
            slots.remove(0);
        }
        slots.push((name.to_owned(), slot.clone()));
        slot
    }
}

/// Closing the connection stops the model.
pub async fn ask(
    State(site): Shared,
    Within(kb): Within,
    filters: Parameters<Filters>,
    asked: Result<Json<Question>, JsonRejection>,
) -> Result<Response, Refusal> {
    let asked = Question { filters: filters?.0.checked(&kb)?, ..asked?.0 };
    Query::parse(&asked.question).map_err(Refusal::bad_request)?;
    Ok(streaming(move |send, cancel| {
        let written = Mutex::new(Written::default());
        let on_event = |event: Event| send(written.lock().add(&event));
        let controls = Controls { on_event: &on_event, approve: None, cancel };
        let on_id = |id: &str| send(json!({"type": "conversation", "id": id}));
        let (answer, extras) = site.assistant.converse(&kb, &asked, controls, &on_id)?;

        let mut sent = typed(if answer.error.is_some() { "error" } else { "answer" }, &answer);
        sent["html"] = as_html(answer.mode, &answer.segments).into();
        extras.into_iter().for_each(|(name, value)| sent[name] = value);
        Ok(sent)
    }))
}

fn extras(kb: &Kb, answer: &Answer) -> Map<String, Value> {
    let mut extras = Map::new();
    extras.insert("bearings".to_owned(), json!(Bearings::of(kb, &answer.citations)));
    extras.insert("messages".to_owned(), messages(answer.remarks()));
    if !answer.nearest.is_empty() {
        extras
            .insert("nearest".to_owned(), answer.nearest.iter().map(|hit| with_snippet(hit, hit)).collect());
    }
    extras
}

impl Written {
    /// The event as it is sent, which for text is with the answer so far.
    fn add(&mut self, event: &Event) -> Value {
        let mut sent = json!(event);
        match event {
            Event::Text { segment, .. } => {
                self.0.push(segment.clone());
                sent["html"] = as_html(AnswerMode::Generated, &self.0).into();
            }
            Event::Notice { text } => sent["messages"] = messages([text]),
            // What was said in an earlier step is no part of the answer.
            Event::Step { .. } | Event::Restart => self.0.clear(),
            _ => {}
        }
        sent
    }
}
