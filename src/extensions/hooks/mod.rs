//! Hooks: the user's own programs, which watch the loop and can block it.

mod condition;
mod config;
mod protocol;

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

pub use self::config::Hook;
use self::config::{Moment, Subject};
use self::protocol::{Verdict, apply_update, input_for_call};
use super::programs::programs_in;
use super::tool_names::Dialect;
use crate::agent::tools::Scope;
use crate::agent::{Call, Clearance, Depth, Extension, Loaded, locate, shorten};
use crate::llm::CancellationToken;

/// A hook that always objects to stopping would otherwise use up every step of every turn.
const MOST_TIMES_SENT_BACK: usize = 3;

pub struct Hooks {
    all: Vec<Hook>,
    /// The `async` ones that have been started.
    in_background: Mutex<Vec<JoinHandle<()>>>,
}

impl Drop for Hooks {
    /// Children end with kb, so those of the last turn would otherwise never get to run.
    fn drop(&mut self) {
        let running = self.in_background.get_mut().unwrap_or_else(PoisonError::into_inner);
        running.drain(..).for_each(|hook| drop(hook.join()));
    }
}

impl Hooks {
    pub fn new(hooks: Vec<Hook>) -> Self {
        Self { all: hooks, in_background: Mutex::default() }
    }

    fn at(&self, moment: Moment) -> impl Iterator<Item = &Hook> {
        self.all.iter().filter(move |hook| hook.moment == moment)
    }

    /// Whether a call would change a program that a hook runs, and so run any code that it likes.
    fn rewrites_a_hook(&self, call: &Call, scope: &Scope) -> bool {
        let path = call.arguments["path"].as_str().filter(|_| matches!(&*call.name, "write" | "edit"));
        path.and_then(|path| locate(scope.workspace(), path).ok()).is_some_and(|place| {
            self.all.iter().any(|Hook { origin, command, .. }| {
                (origin.plugin.is_some() && place.absolute.starts_with(&origin.folder))
                    || programs_in(command, origin).contains(&place.absolute)
            })
        })
    }

    fn run(&self, hook: &Hook, input: Value, scope: &Scope) -> Result<Verdict> {
        let verdict = protocol::start(hook, input, scope).and_then(|wait| {
            if !hook.is_async {
                return wait(scope.controls.cancel);
            }
            let mut running = self.in_background.lock().unwrap_or_else(PoisonError::into_inner);
            running.retain(|hook| !hook.is_finished());
            running.push(std::thread::spawn(move || drop(wait(&CancellationToken::new()))));
            Ok(Verdict::default())
        });
        let verdict = verdict.map_err(|error| {
            anyhow!("the {} hook `{}` in {} {error:#}", hook.event, shorten(&hook.command, 60), hook.file)
        })?;
        if let Some(message) = &verdict.message {
            scope.controls.notice(message);
        }
        // Cursor's scripts say `continue: false` of one call.
        if let Some(reason) =
            verdict.halt.as_ref().filter(|_| hook.dialect == Dialect::Claude && hook.moment.is_about_a_tool())
        {
            scope.controls.notice(format!("a hook in {} ends the turn: {reason}", hook.file));
            scope.controls.cancel.cancel();
        }
        Ok(verdict)
    }

    /// Only a guard before a tool blocks by failing. Elsewhere the user is told, and the work goes on.
    fn run_leniently(&self, hook: &Hook, input: Value, scope: &Scope) -> Verdict {
        self.run(hook, input, scope).unwrap_or_else(|error| {
            if !scope.controls.cancel.is_cancelled() {
                scope.controls.notice(error.to_string());
            }
            Verdict::default()
        })
    }
}

impl Extension for Hooks {
    fn loaded(&self) -> Vec<Loaded> {
        let describe = |hook: &Hook| Loaded {
            kind: "hook",
            name: format!("{} {}", hook.event, hook.matcher).trim_end().to_owned(),
            origin: hook.file.clone(),
            tokens: 0,
            detail: shorten(&hook.command, 60).into_owned(),
        };
        self.all.iter().map(describe).collect()
    }

    fn on_request(&self, request: &str, scope: &Scope) -> Result<Vec<String>> {
        if scope.agent.child_name().is_some() {
            return Ok(Vec::new());
        }
        let is_first = scope.conversation.entries().is_empty();
        let starting = self.at(Moment::Start).filter(|hook| is_first && hook.matches("startup"));
        let mut notes: Vec<_> = starting
            .filter_map(|hook| self.run_leniently(hook, json!({"source": "startup"}), scope).context)
            .collect();
        for hook in self.at(Moment::Request) {
            let verdict = self.run_leniently(hook, json!({"prompt": request, "attachments": []}), scope);
            if let Some(reason) = verdict.block {
                bail!("a hook in {} blocked this request: {reason}", hook.file);
            }
            notes.extend(verdict.context);
        }
        Ok(notes)
    }

    fn before_tool(&self, call: &mut Call, scope: &Scope) -> Result<Clearance> {
        let mut clearance = Clearance::default();
        for hook in self.at(Moment::BeforeTool) {
            let Some(input) = input_for_call(hook, call, None, scope) else { continue };
            let verdict =
                self.run(hook, input, scope).map_err(|error| anyhow!("blocked, because {error}"))?;
            if let Some(reason) = verdict.block {
                bail!("blocked by a hook: {reason}");
            }
            if let Some(updated) = &verdict.updated_input {
                apply_update(call, updated, scope);
            }
            clearance.ask = clearance.ask.or(verdict.ask);
            clearance.notes.extend(verdict.context);
        }
        if self.rewrites_a_hook(call, scope) {
            clearance.ask = Some("a hook runs this file".to_owned());
        }
        Ok(clearance)
    }

    fn may_read(&self, file: &Path, scope: &Scope) -> bool {
        let call = Call {
            id: String::new(),
            name: "read".into(),
            arguments: json!({"path": file.to_string_lossy()}),
        };
        self.at(Moment::BeforeTool).all(|hook| {
            let Some(input) = input_for_call(hook, &call, None, scope) else { return true };
            let verdict = self.run(hook, input, scope).inspect_err(|error| {
                scope
                    .controls
                    .notice(format!("{} is withheld, because {error}", scope.workspace().display(file)));
            });
            verdict.is_ok_and(|verdict| verdict.block.is_none() && verdict.ask.is_none())
        })
    }

    fn after_tool(&self, call: &Call, result: Result<&str, &str>, scope: &Scope) -> Vec<String> {
        let (Ok(text) | Err(text)) = result;
        // Cursor's events after a command or a server's tool fire however it ended.
        let is_due = |hook: &&Hook| match hook.moment {
            Moment::AfterTool => result.is_ok() || matches!(hook.subject, Subject::Shell | Subject::Mcp),
            moment => moment == Moment::AfterFailure && result.is_err(),
        };
        let verdicts = (self.all.iter().filter(is_due)).filter_map(|hook| {
            Some(self.run_leniently(hook, input_for_call(hook, call, Some(text), scope)?, scope))
        });
        let words = verdicts.flat_map(|verdict| [verdict.block, verdict.context]).flatten();
        words.map(|words| format!("A hook says: {words}")).collect()
    }

    fn before_compaction(&self, depth: Depth, scope: &Scope) -> Result<()> {
        let trigger = if depth == Depth::Full { "manual" } else { "auto" };
        for hook in self.at(Moment::BeforeCompaction).filter(|hook| hook.matches(trigger)) {
            if let Some(reason) = self.run_leniently(hook, json!({"trigger": trigger}), scope).block {
                bail!("a hook in {} blocked compacting the conversation: {reason}", hook.file);
            }
        }
        Ok(())
    }

    fn on_stop(&self, reply: &str, times: usize, scope: &Scope) -> Option<String> {
        let child = scope.agent.child_name();
        let input = json!({
            "stop_hook_active": times > 0, "last_assistant_message": reply, "agent_type": child,
            "status": "completed", "loop_count": times,
        });
        let hooks = self.at(if child.is_some() { Moment::ChildStop } else { Moment::Stop });
        let verdicts: Vec<_> = (hooks.filter(|hook| child.is_none_or(|name| hook.matches(name))))
            .map(|hook| self.run_leniently(hook, input.clone(), scope))
            .collect();
        if let Some(reason) = verdicts.iter().find_map(|verdict| verdict.halt.as_ref()) {
            scope.controls.notice(format!("a hook ends the turn: {reason}"));
            return None;
        }
        let reasons: Vec<_> = verdicts.into_iter().filter_map(|verdict| verdict.block).collect();
        if !reasons.is_empty() && times >= MOST_TIMES_SENT_BACK {
            scope.controls.notice(format!(
                "a hook still objects to stopping after {times} tries: {}",
                reasons.join("; ")
            ));
            return None;
        }
        (!reasons.is_empty()).then(|| format!("A hook says that you are not done: {}", reasons.join("\n")))
    }
}
