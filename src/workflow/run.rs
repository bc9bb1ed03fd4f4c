//! Goes through the steps in order. Resuming is the same walk, in which a finished step gives its recorded result.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value, json};

use super::ledger::{Key, Ledger, Record};
use super::template::{Template, Variables};
use super::{Action, Event, Mistake, Question, QuestionKind, Report, Status, Step, Workflow};
use crate::agent::{Agent, Controls};
use crate::answer::UNSURE;
use crate::llm::{Cancelled, Usage};
use crate::table::text_of;
use crate::text::digest;

const MOST_ITEMS: usize = 10_000;

/// Whoever watches a run.
#[derive(Clone, Copy)]
pub struct Attendance<'a> {
    /// For the events and approvals of tools.
    pub controls: Controls<'a>,
    pub on_event: &'a dyn Fn(Event),
    /// `None` means that nobody is there, or that they will decide later.
    pub ask: &'a dyn Fn(&Question) -> Option<bool>,
}

/// A run stops here for a person's sake. It travels as an error, and is no failure.
#[derive(Debug)]
pub(super) enum Halt {
    Waiting(Key, Question),
    Declined,
}

impl fmt::Display for Halt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the step is not approved")
    }
}

impl std::error::Error for Halt {}

/// One of the items of `for_each`.
#[derive(Default)]
struct Item {
    /// From 1. A step without items has none.
    number: Option<usize>,
    json: String,
    /// How many equal ones come before it.
    repeat: usize,
}

pub(super) struct Runner<'a> {
    pub agent: &'a Agent,
    pub ledger: &'a Arc<Ledger>,
    pub attendance: Attendance<'a>,
    pub variables: Variables,
    pub usage: Usage,
}

/// Runs what is left of a workflow. However it ends, the ledger can be resumed.
pub fn run(workflow: &Workflow, ledger: Ledger, agent: &Agent, attendance: Attendance) -> Report {
    let (ledger, mut variables) = (&Arc::new(ledger), Variables::default());
    (attendance.on_event)(Event::Opened {
        id: &ledger.id,
        workflow: &workflow.name,
        resumed: ledger.is_resumed,
    });
    if ledger.start.digest != workflow.digest {
        attendance.controls.notice(format!(
            "{} has changed; the steps that have finished keep their results",
            workflow.file
        ));
    }
    variables.set("input", &json!(ledger.start.input));
    let folder = workflow.folder.to_string_lossy();
    variables.set("run", &json!({"id": ledger.id, "started": ledger.start.time, "folder": folder}));

    let mut runner = Runner { agent, ledger, attendance, variables, usage: Usage::default() };
    let mut results = Map::new();
    let walked = workflow.steps.iter().try_for_each(|step| {
        let result = runner.step(step)?;
        runner.variables.set(&step.id, &result);
        results.insert(step.id.clone(), result);
        anyhow::Ok(())
    });
    let stopped_at = workflow.steps.get(results.len());
    let output = walked.and_then(|()| runner.output(workflow, &results));
    let mut report = Report {
        id: ledger.id.clone(),
        workflow: workflow.name.clone(),
        status: Status::Failed,
        output: None,
        step: stopped_at.map(|step| step.id.clone()),
        question: None,
        error: None,
        results,
        usage: runner.usage,
    };
    let ending = match output.map_err(anyhow::Error::downcast) {
        Ok(output) => {
            (report.status, report.output) = (Status::Finished, Some(output));
            Record::Ended(Status::Finished)
        }
        Err(Ok(Halt::Waiting(key, question))) => {
            (report.status, report.question) = (Status::Waiting, Some(question.clone()));
            Record::Waiting { key, question }
        }
        Err(Ok(Halt::Declined)) => {
            report.status = Status::Declined;
            Record::Ended(Status::Declined)
        }
        Err(Err(error)) => {
            report.error = Some(describe(&error, workflow, stopped_at));
            Record::Ended(Status::Failed)
        }
    };
    if let Err(error) = ledger.record(ending) {
        report.status = Status::Failed;
        report.error.get_or_insert(format!("{error:#}"));
    }
    report
}

fn describe(error: &anyhow::Error, Workflow { file, .. }: &Workflow, step: Option<&Step>) -> String {
    match (error.downcast_ref::<Mistake>(), step) {
        (Some(mistake), _) => format!("{file}, {mistake}"),
        (None, Some(Step { id, .. })) if error.is::<Cancelled>() => format!("stopped at the step `{id}`"),
        (None, Some(Step { id, line, .. })) => {
            format!("{file}, line {line}: the step `{id}` failed: {error:#}")
        }
        (None, None) => format!("{error:#}"),
    }
}

impl Runner<'_> {
    fn step(&mut self, step: &Step) -> Result<Value> {
        let Some(items) = &step.items else { return self.once(step, Item::default()) };
        let (items, mut seen) = (self.items(items)?, HashMap::<String, usize>::new());
        let results = items.iter().zip(1..).map(|(item, number): (&Value, usize)| {
            self.variables.set("item", item);
            let json = item.to_string();
            let repeat = *seen.entry(json.clone()).and_modify(|count| *count += 1).or_default();
            self.once(step, Item { number: Some(number), json, repeat })
                .with_context(|| format!("item {number}"))
        });
        results.collect()
    }

    /// A step that was skipped has no items.
    fn items(&self, expression: &Template) -> Result<Vec<Value>, Mistake> {
        let fault = match expression.evaluate(&self.variables)? {
            Value::Null => return Ok(Vec::new()),
            Value::Array(items) if items.len() <= MOST_ITEMS => return Ok(items),
            Value::Array(_) => format!("`for_each` takes at most {MOST_ITEMS} items"),
            _ => "`for_each` needs a list; `| lines` makes one of a text".to_owned(),
        };
        Err(expression.mistake_at(0, fault))
    }

    fn once(&mut self, step: &Step, item: Item) -> Result<Value> {
        ensure!(!self.attendance.controls.cancel.is_cancelled(), Cancelled);
        let (id, number, emit) = (step.id.as_str(), item.number, self.attendance.on_event);
        if !step.condition.as_ref().map_or(Ok(true), |condition| condition.holds(&self.variables))? {
            emit(Event::Skipped { step: id, item: number });
            return Ok(Value::Null);
        }
        let approved = if let Action::Approve { text } = &step.action {
            text.render(&self.variables)?
        } else {
            String::new()
        };
        let key = Key {
            step: id.to_owned(),
            digest: digest(&[item.json.as_bytes(), approved.as_bytes()]),
            repeat: item.repeat,
        };
        if let Some(result) = self.ledger.result(&key) {
            return Ok(result);
        }
        ensure!(!self.ledger.is_declined(&key), Halt::Declined);

        emit(Event::Started { step: id, item: number });
        let result =
            if self.may_run(&key)? { self.perform(&step.action, &key, number)? } else { Value::Null };
        self.ledger.record(Record::Finished { key, result: result.clone() })?;
        emit(Event::Finished { step: id, item: number, result: &result });
        Ok(result)
    }

    /// Only a person can find out whether a call that was cut off took effect.
    fn may_run(&self, key: &Key) -> Result<bool> {
        let Some(call) = self.ledger.unfinished_call(key) else { return Ok(true) };
        let text = format!(
            "The step `{}` failed or was cut off after it began this call, which may have taken effect. \
             Run the step again? With no, the run goes on without it.",
            key.step
        );
        let is_repeated = self.decide(key, Question { kind: QuestionKind::Repeat, preview: call, text })?;
        is_repeated.then(|| self.ledger.record(Record::Released(key.clone()))).transpose()?;
        Ok(is_repeated)
    }

    pub fn decide(&self, key: &Key, question: Question) -> Result<bool> {
        let answer = self.ledger.take_answer(key, &question)?.or_else(|| (self.attendance.ask)(&question));
        answer.ok_or_else(|| anyhow!(Halt::Waiting(key.clone(), question)))
    }

    /// Without a template, it is the result of the last step that has one.
    fn output(&self, workflow: &Workflow, results: &Map<String, Value>) -> Result<String> {
        if let Some(output) = &workflow.output {
            return Ok(output.render(&self.variables)?);
        }
        let last = workflow.steps.iter().zip(results.values()).rfind(|(_, result)| !result.is_null());
        Ok(match last {
            Some((
                Step { action: Action::Ask { form: None, .. } | Action::Agent { .. }, items: None, .. },
                answer,
            )) => {
                if answer["status"] == "answered" {
                    let is_unsure = answer["confidence"] == "low";
                    let doubt = if is_unsure { format!("{UNSURE}\n\n") } else { String::new() };
                    let gaps = answer["missing"].as_array().into_iter().flatten();
                    let gaps: String =
                        gaps.map(|part| format!("\n\nNothing found for: {}", text_of(part))).collect();
                    format!("{doubt}{}{gaps}\n\n{}", text_of(&answer["answer"]), text_of(&answer["sources"]))
                } else {
                    "The files do not answer this.".to_owned()
                }
            }
            Some((_, result)) => text_of(result),
            None => String::new(),
        })
    }
}
