//! Reads hooks from Claude Code's and Cursor's files, and says when each one fires.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use regex::Regex;
use serde_json::Value;

use super::condition::Condition;
use super::tool_names::{Dialect, built_in_tools, names_of};
use crate::bundle::Origin;
use crate::text::shell_quoted;
use crate::tools::clip::shorten;
use crate::workspace::{Grant, Workspace};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Start,
    Request,
    BeforeTool,
    AfterTool,
    AfterFailure,
    BeforeCompaction,
    Stop,
    ChildStop,
}

impl Moment {
    pub fn is_about_a_tool(self) -> bool {
        matches!(self, Self::BeforeTool | Self::AfterTool | Self::AfterFailure)
    }
}

/// Some of Cursor's events are about one kind of tool, and have an input of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Any,
    Shell,
    Mcp,
    Read,
    Edit,
}

/// Claude Code's events start with a capital, and Cursor's do not.
const EVENTS: &[(&str, Moment, Subject)] = &[
    ("SessionStart", Moment::Start, Subject::Any),
    ("UserPromptSubmit", Moment::Request, Subject::Any),
    ("PreToolUse", Moment::BeforeTool, Subject::Any),
    ("PostToolUse", Moment::AfterTool, Subject::Any),
    ("PostToolUseFailure", Moment::AfterFailure, Subject::Any),
    ("PreCompact", Moment::BeforeCompaction, Subject::Any),
    ("Stop", Moment::Stop, Subject::Any),
    ("SubagentStop", Moment::ChildStop, Subject::Any),
    ("sessionStart", Moment::Start, Subject::Any),
    ("beforeSubmitPrompt", Moment::Request, Subject::Any),
    ("preToolUse", Moment::BeforeTool, Subject::Any),
    ("beforeShellExecution", Moment::BeforeTool, Subject::Shell),
    ("beforeMCPExecution", Moment::BeforeTool, Subject::Mcp),
    ("beforeReadFile", Moment::BeforeTool, Subject::Read),
    ("postToolUse", Moment::AfterTool, Subject::Any),
    ("afterShellExecution", Moment::AfterTool, Subject::Shell),
    ("afterMCPExecution", Moment::AfterTool, Subject::Mcp),
    ("afterFileEdit", Moment::AfterTool, Subject::Edit),
    ("postToolUseFailure", Moment::AfterFailure, Subject::Any),
    ("preCompact", Moment::BeforeCompaction, Subject::Any),
    ("stop", Moment::Stop, Subject::Any),
    ("subagentStop", Moment::ChildStop, Subject::Any),
];

pub struct Hook {
    pub event: &'static str,
    pub moment: Moment,
    pub subject: Subject,
    pub dialect: Dialect,
    /// As written; empty for a hook that takes everything.
    pub matcher: String,
    pattern: Regex,
    pub condition: Option<Condition>,
    /// Nothing waits for it, so it decides nothing.
    pub is_async: bool,
    pub command: String,
    /// Its `type`, if it is a guard of a type that kb cannot run. It then has no command.
    pub foreign_type: Option<String>,
    pub timeout: Duration,
    pub file: String,
    pub origin: Arc<Origin>,
}

impl std::fmt::Display for Hook {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let command = shorten(self.foreign_type.as_ref().unwrap_or(&self.command), 60);
        write!(formatter, "the {} hook `{command}` in {}", self.event, self.file)
    }
}

impl Hook {
    /// Those in one file of settings or hooks.
    pub fn read_all(
        settings: &Value,
        path: &Path,
        origin: &Arc<Origin>,
        warn: &mut dyn FnMut(String),
    ) -> Result<Vec<Self>> {
        let (file, mut hooks) = (origin.show(path), Vec::new());
        // A settings file holds much else, but a hooks file may leave out the outer `hooks`.
        let is_settings = path.file_stem().is_some_and(|stem| stem.to_string_lossy().starts_with("settings"));
        let (events, is_bare) = match settings.get("hooks") {
            None if is_settings => return Ok(hooks),
            None => (settings, true),
            Some(events) => (events, false),
        };
        for (event, groups) in
            events.as_object().with_context(|| format!("{file}: `hooks` is not an object"))?
        {
            if !(is_bare && matches!(event.as_str(), "version" | "description" | "$schema" | "permissions")) {
                let read = Self::read_event(event, groups, &file, origin, warn);
                hooks.extend(read.with_context(|| format!("{file}, under {event}"))?);
            }
        }
        Ok(hooks)
    }

    fn read_event(
        event: &str,
        groups: &Value,
        file: &str,
        origin: &Arc<Origin>,
        warn: &mut dyn FnMut(String),
    ) -> Result<Vec<Self>> {
        let groups = groups.as_array().context("the hooks must be in a list")?;
        let mut never_fires = |why: String| warn(format!("{file}: a hook on {event} can never fire: {why}"));
        let Some(&(event, moment, subject)) = EVENTS.iter().find(|(name, ..)| *name == event) else {
            if !groups.is_empty() {
                never_fires("kb has no such event".to_owned());
            }
            return Ok(Vec::new());
        };
        let dialect = if event.starts_with(char::is_uppercase) { Dialect::Claude } else { Dialect::Cursor };

        let mut hooks = Vec::new();
        for group in groups {
            let matcher = match &group["matcher"] {
                Value::Null => "",
                matcher => matcher.as_str().context("`matcher` must be text")?.trim(),
            };
            let pattern = pattern(matcher, subject)?;
            // Claude Code groups hooks under a matcher; Cursor lists them one by one.
            let entries = match group.get("hooks") {
                Some(entries) => entries.as_array().context("`hooks` must be a list")?.as_slice(),
                None => std::slice::from_ref(group),
            };
            for entry in entries {
                let foreign_type = entry["type"].as_str().filter(|kind| *kind != "command");
                if let Some(kind) = foreign_type.filter(|_| moment != Moment::BeforeTool) {
                    never_fires(format!("kb runs only hooks of type `command`, not `{kind}`"));
                    continue;
                }
                let condition = entry["if"].as_str().map(Condition::parse).transpose().context("in `if`")?;
                if condition.is_some() && !moment.is_about_a_tool() {
                    never_fires("`if` holds only for the events of a tool".to_owned());
                    continue;
                }
                let hook = Self {
                    condition,
                    is_async: entry["async"] == true || entry["asyncRewake"] == true,
                    event,
                    moment,
                    subject,
                    dialect,
                    matcher: matcher.to_owned(),
                    pattern: pattern.clone(),
                    command: foreign_type
                        .map_or_else(|| command_line(entry, origin), |_| Ok(String::new()))?,
                    foreign_type: foreign_type.map(str::to_owned),
                    timeout: timeout(&entry["timeout"])?,
                    file: file.to_owned(),
                    origin: Arc::clone(origin),
                };
                if hook.awaits_unknown_tool() {
                    never_fires(format!("kb has no tool that matches `{matcher}`"));
                }
                hooks.push(hook);
            }
        }
        Ok(hooks)
    }

    /// Whether it can stop a call or a request.
    pub fn is_guard(&self) -> bool {
        matches!(self.moment, Moment::BeforeTool | Moment::Request) && !self.is_async
    }

    pub fn guards_every_read(&self) -> bool {
        let is_on_reads =
            matches!(self.subject, Subject::Any | Subject::Read) && self.name_for("read").is_some();
        self.is_guard() && self.moment == Moment::BeforeTool && is_on_reads && self.condition.is_none()
    }

    /// What `kb trust` shows of it.
    pub fn description(&self) -> String {
        format!("on {}: {}", format!("{} {}", self.event, self.matcher).trim_end(), self.command)
    }

    /// What the user must agree to before it runs, as its files are now.
    pub fn grant(&self) -> Option<Grant> {
        let own = || self.origin.command_grant(format!("a hook in {}", self.file), self.description());
        self.origin.plugin_grant().or_else(own)
    }

    /// Why it cannot run now.
    pub fn hindrance(&self, workspace: &Workspace) -> Option<&'static str> {
        if self.foreign_type.is_some() {
            return Some("is of a type that kb cannot run");
        }
        let is_off = self.grant().is_some_and(|grant| !workspace.trusts(&grant));
        is_off.then_some("is new or has changed, and cannot run until you agree with `kb trust`")
    }

    pub fn matches(&self, text: &str) -> bool {
        self.pattern.is_match(text)
    }

    /// The name under which this hook knows a tool, if it takes that tool.
    pub fn name_for(&self, tool: &str) -> Option<String> {
        names_of(tool, self.dialect).into_iter().find(|name| self.matches(name))
    }

    fn awaits_unknown_tool(&self) -> bool {
        self.moment.is_about_a_tool()
            && !matches!(self.subject, Subject::Shell | Subject::Mcp)
            && !self.matcher.to_lowercase().contains("mcp")
            && built_in_tools().all(|tool| self.name_for(tool).is_none())
    }
}

/// Plain names are matched whole, and anything else as a regex anywhere. A shell command is always searched.
fn pattern(matcher: &str, subject: Subject) -> Result<Regex> {
    let is_names = matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c));
    let pattern = match matcher {
        "" | "*" => String::new(),
        names if is_names && subject != Subject::Shell => {
            format!("^(?:{})$", names.replace(' ', "").replace(',', "|"))
        }
        regex => regex.to_owned(),
    };
    Regex::new(&pattern)
        .ok()
        .with_context(|| format!("the matcher `{matcher}` is not a regex that kb can read"))
}

/// With `args`, a hook names a program and its arguments rather than a line for the shell.
fn command_line(entry: &Value, origin: &Origin) -> Result<String> {
    let command = entry["command"].as_str().filter(|command| !command.trim().is_empty());
    let command = command.context("a hook has no `command`")?;
    let Some(arguments) = entry["args"].as_array() else { return Ok(command.to_owned()) };
    let words = std::iter::once(Some(command)).chain(arguments.iter().map(Value::as_str));
    let quoted = words.map(|word| Some(shell_quoted(&origin.expand(word?))));
    Ok(quoted.collect::<Option<Vec<_>>>().context("`args` must be a list of text")?.join(" "))
}

fn timeout(seconds: &Value) -> Result<Duration> {
    match seconds.as_f64().map(Duration::try_from_secs_f64) {
        None if seconds.is_null() => Ok(DEFAULT_TIMEOUT),
        Some(Ok(timeout)) if !timeout.is_zero() => Ok(timeout),
        _ => bail!("`timeout` must be a number of seconds above 0"),
    }
}
