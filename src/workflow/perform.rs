//! What each kind of step does. All the work is that of search, `ask` and the agent.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value, json};

use super::ledger::{Key, Ledger, Record};
use super::run::{Halt, Runner};
use super::template::{Argument, Template};
use super::{Action, Mistake, Question, QuestionKind};
use crate::agent::{
    Agent, Approval, Call, Consent, Controls, Conversation, Event, Extension, Loaded, Mode, shorten,
    slash_command,
};
use crate::answer::{self, Marks, Schema};
use crate::guard::{self, Occasion};
use crate::llm::{Cancelled, Delta, Llm, Message, Request, ToolCall};
use crate::location::Location;
use crate::text::single_spaced;
use crate::tools::Caller;
use crate::{Answer, AnswerStatus, AskOptions, SearchOptions};

/// What the result of an `ask` or `agent` step has. Each is there, if only as null.
pub const ANSWER_FIELDS: [&str; 15] = [
    "question",
    "status",
    "confidence",
    "answer",
    "sources",
    "citations",
    "rejected",
    "unchecked",
    "note",
    "warnings",
    "data",
    "partial_data",
    "missing",
    "segments",
    "conflicts",
];
/// Of a failed tool's output, in characters.
const LONGEST_FAILURE: usize = 500;

impl<'a> Runner<'a> {
    pub fn perform(&mut self, action: &Action, key: &Key, item: Option<usize>) -> Result<Value> {
        match action {
            Action::Search { query, globs, limit } => {
                let mut options =
                    SearchOptions { globs: self.render_all(globs)?, ..SearchOptions::default() };
                options.limit = limit.unwrap_or(options.limit);
                self.search(&query.render(&self.variables)?, &options)
            }
            Action::Ask { question, globs, sure, form } => {
                let options = AskOptions {
                    globs: self.render_all(globs)?,
                    sure: *sure,
                    form: form.clone(),
                    ..AskOptions::default()
                };
                self.ask(&question.render(&self.variables)?, &options)
            }
            Action::Prompt { text, schema, is_checked } => {
                self.prompt(text.render(&self.variables)?, schema.as_ref(), *is_checked)
            }
            Action::Agent { task } => self.delegate(task, key),
            Action::Tool { name, arguments, schema } => {
                let text = self.call(name, arguments, key, item)?;
                let data = schema.as_ref().map(|schema| schema.parse_output(&text));
                data.unwrap_or(Ok(text.into()))
                    .map_err(|fault| anyhow!("the result of {name} cannot be used: {fault}"))
            }
            Action::Approve { text } => {
                let (preview, text) = (text.render(&self.variables)?, format!("Approve `{}`?", key.step));
                let question = Question { kind: QuestionKind::Approve, preview, text };
                ensure!(self.decide(key, question)?, Halt::Declined);
                Ok(true.into())
            }
        }
    }

    fn render_all(&self, templates: &[Template]) -> Result<Vec<String>, Mistake> {
        templates.iter().map(|template| template.render(&self.variables)).collect()
    }

    fn llm(&self) -> Result<&'a Llm> {
        self.agent.llm().context("it needs a language model; name one with --llm")
    }

    /// A later step may hand any result to a model, so the guards hold with or without one.
    fn search(&self, query: &str, options: &SearchOptions) -> Result<Value> {
        let (kb, cancel) = (self.agent.kb(), self.attendance.controls.cancel);
        let guard = guard::for_reading(Occasion::alone(kb.corpus(), self.agent.llm(), cancel))?;
        let (caller, mut hits) = (Caller::new(kb.corpus(), 0, cancel, &guard), kb.search(query, options)?);
        hits.retain(|hit| caller.may_quote(&hit.location().path, hit.start_line, &hit.text));
        Ok(json!(hits))
    }

    fn ask(&mut self, question: &str, options: &AskOptions) -> Result<Value> {
        let request = answer::Request::new(question, options, self.agent.llm()).for_model();
        let answer = self.agent.kb().answer(&request.until(self.attendance.controls.cancel), &mut |_| {})?;
        self.usage += answer.usage;
        Ok(as_result(&answer.unless_failed()?))
    }

    /// A text is held to the facts in its prompt, and data to its schema. A reply that fails gets one repair.
    fn prompt(&mut self, text: String, schema: Option<&Schema>, is_checked: bool) -> Result<Value> {
        let (llm, controls) = (self.llm()?, self.attendance.controls);
        ensure!(!text.trim().is_empty(), "the prompt is empty");
        let system = schema.map(|schema| format!("{}{}", include_str!("prompts/json.txt"), schema.source));
        let mut messages = vec![Message::user(text.clone())];
        loop {
            let request = Request {
                system: system.as_deref().unwrap_or_default(),
                messages: &messages,
                // Servers take no other at the top of a reply.
                schema: schema.map(|schema| &schema.source).filter(|source| source["type"] == "object"),
                ..Request::default()
            };
            // Ollama would cut it without a word.
            let (size, room) = (request.estimate_tokens(), llm.prompt_budget(controls.cancel));
            ensure!(
                size <= room,
                "the prompt takes {size} tokens, and the model's window has room for {room}"
            );
            let reply = llm.complete(&request, controls.cancel, &mut |delta| {
                if let Delta::Warning(text) | Delta::Retry { reason: text, .. } = delta {
                    controls.notice(text.clone());
                }
            })?;
            self.usage += reply.usage;
            reply.stop.shortfall().map_or(Ok(()), |reason| Err(anyhow!(reason)))?;
            ensure!(schema.is_some() || !reply.text.trim().is_empty(), "the model's reply is empty");
            let checked = || {
                let faults =
                    is_checked.then(|| answer::faults_of_reply(self.agent.kb().corpus(), &text, &reply.text));
                let faults: Vec<_> =
                    faults.iter().flatten().map(|one| format!("{:?}: {}", one.text, one.reason)).collect();
                if faults.is_empty() { Ok(reply.text.trim().into()) } else { Err(faults.join("; ")) }
            };
            match schema.map_or_else(checked, |schema| schema.parse_reply(&reply.text)) {
                Ok(result) => return Ok(result),
                Err(fault) if messages.len() > 1 => {
                    let hint = if schema.is_none() {
                        "; `check = false` lets the step's model bring its own facts"
                    } else {
                        ""
                    };
                    bail!("the model's reply cannot be used, even after a repair: {fault}{hint}")
                }
                Err(fault) => {
                    let request = if schema.is_some() {
                        include_str!("prompts/repair.txt")
                    } else {
                        include_str!("prompts/correct.txt")
                    };
                    let repair = format!("{} {fault}", request.trim_end());
                    messages.extend([reply.message(), Message::user(repair)]);
                }
            }
        }
    }

    fn delegate(&mut self, task: &Template, key: &Key) -> Result<Value> {
        let mut request = task.render_request(&self.variables)?;
        // Only the workflow's author starts a skill, and no value does.
        if slash_command(&request).is_some() && !task.source.trim_start().starts_with('/') {
            request.insert_str(0, "Task: ");
        }
        let mut conversation = Conversation::in_memory();
        let outcome = self.supervised(key, |agent, controls| {
            let forward =
                |event| controls.emit(Event::Child { agent: key.step.clone(), event: Box::new(event) });
            agent.run(&mut conversation, &request, Mode::Act, Controls { on_event: &forward, ..controls })
        });
        self.usage += conversation.usage();
        let answer = outcome??.unless_failed()?;
        ensure!(
            answer.status != AnswerStatus::StepLimit,
            "the agent ran out of steps; --max-steps gives it more"
        );
        Ok(as_result(&answer))
    }

    /// The tool's result as plain text: a command's whole output, or a file's lines without their numbers.
    fn call(
        &self,
        name: &str,
        arguments: &[(String, Argument)],
        key: &Key,
        item: Option<usize>,
    ) -> Result<String> {
        let parameters =
            &self.agent.spec(name).with_context(|| format!("there is no tool named `{name}`"))?.parameters;
        let mut rendered = Map::new();
        for (parameter, argument) in arguments {
            let value = match argument.as_command(name, parameter) {
                Some(command) => command.render_command(&self.variables)?.into(),
                None => {
                    argument.render(&argument.value, &parameters["properties"][parameter], &self.variables)?
                }
            };
            rendered.insert(parameter.clone(), value);
        }
        let path = rendered.get("path").and_then(Value::as_str).unwrap_or_default();
        let asks_for_part = rendered.contains_key("limit") || Location::parse(path).path != path;
        let id = item.map_or_else(|| key.step.clone(), |item| format!("{}_{item}", key.step));
        let call =
            ToolCall { id, name: name.to_owned(), arguments: Value::from(rendered).to_string(), fault: None };
        let output = self.supervised(key, |agent, controls| agent.call(&call, controls))?;
        if output.is_error {
            ensure!(!self.attendance.controls.cancel.is_cancelled(), Cancelled);
            if !output.is_cut_off {
                self.ledger.record(Record::Released(key.clone()))?;
            }
            bail!("{}", shorten(&single_spaced(output.text.trim_start_matches("error: ")), LONGEST_FAILURE));
        }
        let text = match name {
            "read" if output.excerpts.is_empty() => String::new(),
            "read" => {
                ensure!(
                    output.text.is_empty() || (asks_for_part && !output.is_cut),
                    "the file is too long to read at once {}; give `with.limit`",
                    output.text
                );
                output.excerpts.iter().map(|excerpt| excerpt.text.as_str()).collect::<Vec<_>>().join("\n")
            }
            _ => output.printed.clone().unwrap_or_else(|| output.render(|_| String::new())),
        };
        Ok(text.trim_end_matches('\n').to_owned())
    }

    /// Does `work` with each call recorded before it acts. A call that is not approved stops the run.
    fn supervised<T>(&self, key: &Key, work: impl FnOnce(&Agent, Controls) -> T) -> Result<T> {
        let (controls, ledger) = (self.attendance.controls, self.ledger);
        let (cancel, halt) = (controls.cancel.child_token(), OnceLock::new());
        let approve = |approval: &Approval| {
            let reason = approval.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            let question = Question {
                kind: QuestionKind::Allow,
                preview: approval.preview.to_owned(),
                text: format!("Allow {}{reason}?", approval.tool),
            };
            let answer = ledger.take_answer(key, &question).map(|answer| match answer {
                Some(is_allowed) => Some(if is_allowed { Consent::Once } else { Consent::No }),
                None => controls.approve.map(|approve| approve(approval)),
            });
            let cause = match answer {
                Ok(Some(Consent::No)) if cancel.is_cancelled() => anyhow!(Cancelled),
                Ok(Some(Consent::No)) => anyhow!(Halt::Declined),
                Ok(Some(consent)) => return consent,
                Ok(None) => anyhow!(Halt::Waiting(key.clone(), question)),
                Err(error) => error,
            };
            halt.get_or_init(|| cause);
            cancel.cancel();
            Consent::No
        };
        // The model would be told that the user refused, and so would the user.
        let on_event = |event| {
            if halt.get().is_none() {
                controls.emit(event);
            }
        };
        let agent = self.agent.with(Arc::new(Recorder { ledger: Arc::clone(ledger), key: key.clone() }));
        let outcome =
            work(&agent, Controls { on_event: &on_event, approve: Some(&approve), cancel: &cancel });
        halt.into_inner().map_or(Ok(outcome), Err)
    }
}

struct Recorder {
    ledger: Arc<Ledger>,
    key: Key,
}

impl Extension for Recorder {
    fn loaded(&self) -> Vec<Loaded> {
        Vec::new()
    }

    fn before_acting(&self, Call { name, arguments, .. }: &Call) -> Result<()> {
        self.ledger.record(Record::Acting { key: self.key.clone(), call: format!("{name} {arguments}") })
    }
}

fn as_result(answer: &Answer) -> Value {
    let mut all = json!(answer);
    all["answer"] = Marks::whole(&answer.segments).into();
    let sources = answer.citations.iter().map(|citation| format!("[{}] {}", citation.id, citation.place()));
    all["sources"] = sources.collect::<Vec<_>>().join("\n").into();
    ANSWER_FIELDS.into_iter().map(|name| (name, all[name].take())).collect()
}
