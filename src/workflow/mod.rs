//! Which step is next in a fixed list of them, and has it run already? Knows nothing of the terminal.
//!
//! A step is a search, an answer, a prompt, a turn of the agent, one tool call or a question to a person.

mod command;
mod evaluation;
mod event;
mod file;
mod ledger;
mod perform;
mod run;
mod template;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

pub use self::event::{Event, Question, QuestionKind, Report, Status};
pub use self::ledger::Ledger;
pub use self::run::{Attendance, run};
use self::template::{Argument, Template};
use crate::agent::Agent;
use crate::answer::{Form, Schema};

pub struct Workflow {
    pub name: String,
    pub description: String,
    /// What the input is. A workflow that says so cannot run without one.
    pub input: Option<String>,
    pub steps: Vec<Step>,
    output: Option<Template>,
    /// Its path as messages show it.
    pub file: String,
    folder: PathBuf,
    digest: u64,
}

pub struct Step {
    id: String,
    line: usize,
    condition: Option<Template>,
    items: Option<Template>,
    action: Action,
}

enum Action {
    Search { query: Template, globs: Vec<Template>, limit: Option<usize> },
    Ask { question: Template, globs: Vec<Template>, sure: bool, form: Option<Arc<Form>> },
    Prompt { text: Template, schema: Option<Schema>, is_checked: bool },
    Agent { task: Template },
    Tool { name: String, arguments: Vec<(String, Argument)>, schema: Option<Schema> },
    Approve { text: Template },
}

/// Something that is wrong on a line of a workflow's file.
#[derive(Debug)]
struct Mistake {
    line: usize,
    message: String,
}

/// All that is wrong with a workflow, each with its file and line.
#[derive(Debug)]
pub struct Mistakes(pub Vec<String>);

impl Mistakes {
    fn unless_none(file: &str, mut mistakes: Vec<Mistake>) -> Result<()> {
        mistakes.sort_by_key(|mistake| mistake.line);
        let placed =
            mistakes.iter().map(|Mistake { line, message }| format!("{file}, line {line}: {message}"));
        if mistakes.is_empty() { Ok(()) } else { Err(Self(placed.collect()).into()) }
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.join("; "))
    }
}

impl std::error::Error for Mistakes {}

impl fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for Mistake {}

impl Workflow {
    /// Whether it needs the agent's hooks and MCP servers.
    pub fn uses_tools(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.action, Action::Agent { .. } | Action::Tool { .. }))
    }

    /// Holds each call to its tool's arguments. Those of MCP servers are known only if the agent `has_servers`.
    pub fn check_calls(&self, agent: &Agent, has_servers: bool) -> Result<()> {
        let mut mistakes = Vec::new();
        for Step { line, action, .. } in &self.steps {
            let Action::Tool { name, arguments, .. } = action else { continue };
            let Some(spec) = agent.spec(name) else {
                let message = format!("there is no tool named `{name}`");
                mistakes.extend(
                    (has_servers || !name.starts_with("mcp__")).then_some(Mistake { line: *line, message }),
                );
                continue;
            };
            let known = spec.parameters["properties"].as_object().filter(|known| !known.is_empty());
            for (key, argument) in arguments {
                if let Some(known) = known.filter(|known| !known.contains_key(key)) {
                    let known: Vec<_> = known.keys().map(String::as_str).collect();
                    let message = format!("{name} takes no `{key}`; it takes {}", known.join(", "));
                    mistakes.push(Mistake { line: argument.line, message });
                }
            }
            let required =
                spec.parameters["required"].as_array().into_iter().flatten().filter_map(|key| key.as_str());
            let absent = required.filter(|key| arguments.iter().all(|(given, _)| given != key));
            mistakes.extend(
                absent.map(|key| Mistake { line: *line, message: format!("{name} needs `with.{key}`") }),
            );
        }
        Mistakes::unless_none(&self.file, mistakes)
    }

    /// Refuses a run that would get halfway and then lack a model.
    pub fn check_model(&self, agent: &Agent) -> Result<()> {
        let needs_model = |step: &&Step| {
            matches!(
                step.action,
                Action::Prompt { .. } | Action::Agent { .. } | Action::Ask { form: Some(_), .. }
            )
        };
        if let Some(Step { id, line, .. }) =
            self.steps.iter().find(needs_model).filter(|_| agent.llm().is_none())
        {
            bail!("{}, line {line}: the step `{id}` needs a language model; name one with --llm", self.file);
        }
        Ok(())
    }
}
