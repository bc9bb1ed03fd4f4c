//! Hooks: the user's own programs, which watch the loop and can block it.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use crate::agent::tools::Scope;
use crate::agent::{Depth, Extension, Loaded, locate, shorten};
use crate::guard::{Call, Clearance, Guards, Hook, Moment, Occasion, Subject, Verdict, input_for_call};

/// The files that say what is guarded, ignored or masked, by the ends of their paths.
const GUARDING_FILES: [&str; 7] = [
    "kb.toml",
    ".kbignore",
    ".gitignore",
    ".agents/hooks.json",
    ".cursor/hooks.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
];
/// A hook that always objects to stopping would otherwise use up every step of every turn.
const MOST_TIMES_SENT_BACK: usize = 3;

pub struct Hooks(pub Guards);

fn occasion<'a>(scope: &Scope<'a>) -> Occasion<'a> {
    let Scope { agent, conversation, controls, .. } = *scope;
    Occasion {
        corpus: agent.kb().corpus(),
        llm: agent.llm(),
        session: (&conversation.id, conversation.path()),
        cancel: controls.cancel,
        notice: Box::new(move |text| controls.notice(text)),
    }
}

impl Hooks {
    fn at(&self, moment: Moment) -> impl Iterator<Item = &Hook> {
        self.0.at(moment)
    }

    /// Why a call could loosen what holds the agent back, if it could.
    fn tampering(&self, call: &Call, scope: &Scope) -> Option<&'static str> {
        let path = call.arguments["path"].as_str().filter(|_| matches!(&*call.name, "write" | "edit"))?;
        let (named, file) =
            (scope.workspace().absolute(path), locate(scope.workspace(), path).ok()?.absolute);
        // A new `.gitignore` can let a file in only with a `!`.
        let only_ignores = file.ends_with(".gitignore")
            && call.arguments["content"].as_str().is_some_and(|rules| !rules.contains('!'));
        let is_guarding = |name: &&str| named.ends_with(name) || file.ends_with(name);
        match self.0.is_run_by_a_hook(&file) {
            true => Some("a hook runs this file"),
            false => (GUARDING_FILES.iter().any(is_guarding) && !only_ignores)
                .then_some("this file says what the agent may do"),
        }
    }

    /// For a hook that guards nothing. If it fails, the user is told, and the work goes on.
    fn run_leniently(&self, hook: &Hook, input: Value, scope: &Scope) -> Verdict {
        self.0.run(hook, input, &occasion(scope)).unwrap_or_else(|error| {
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
        self.0.hooks.iter().map(describe).collect()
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
            let input = json!({"prompt": request, "attachments": []});
            let verdict = match hook.is_guard() {
                true => (self.0.run(hook, input, &occasion(scope)))
                    .map_err(|error| anyhow!("this request is blocked, because {error}"))?,
                false => self.run_leniently(hook, input, scope),
            };
            if let Some(reason) = verdict.block {
                bail!("a hook in {} blocked this request: {reason}", hook.file);
            }
            notes.extend(verdict.context);
        }
        Ok(notes)
    }

    fn before_tool(&self, call: &mut Call, scope: &Scope) -> Result<Clearance> {
        let tool = call.name.clone();
        let clearance =
            self.0.clear(call, &|name| scope.agent.takes_argument(&tool, name), &occasion(scope))?;
        Ok(Clearance { ask: self.tampering(call, scope).map(str::to_owned).or(clearance.ask), ..clearance })
    }

    fn may_read(&self, file: &Path, scope: &Scope) -> bool {
        self.0.may_read(file, &occasion(scope))
    }

    fn after_tool(&self, call: &Call, result: Result<&str, &str>, scope: &Scope) -> Vec<String> {
        let (Ok(text) | Err(text)) = result;
        // Cursor's events after a command or a server's tool fire however it ended.
        let is_due = |hook: &&Hook| match hook.moment {
            Moment::AfterTool => result.is_ok() || matches!(hook.subject, Subject::Shell | Subject::Mcp),
            moment => moment == Moment::AfterFailure && result.is_err(),
        };
        let verdicts = (self.0.hooks.iter().filter(is_due)).filter_map(|hook| {
            Some(self.run_leniently(
                hook,
                input_for_call(hook, call, Some(text), scope.agent.kb().corpus())?,
                scope,
            ))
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
