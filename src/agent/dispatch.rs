//! From a model's calls to their outputs: is each one well-formed, unblocked and approved?

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::tools::{Effect, Output, Scope, Tool};
use super::{Approval, Consent, Event, Mode};
use crate::guard::tool_names::covers;
use crate::guard::{Call, Clearance};
use crate::llm::ToolCall;
use crate::masking::MASK;

/// More calls than this of one step wait for the first ones.
const MOST_SIDE_BY_SIDE: usize = 8;

pub struct Dispatched {
    /// As it ran, which an extension may have changed.
    pub call: Call,
    pub output: Output,
    pub notes: Vec<String>,
    /// Its effect, if it got as far as running.
    pub ran: Option<Effect>,
}

/// How many of the first `calls` can run together. Only reading can, and it never overtakes a change.
pub fn batch_length(calls: &[ToolCall], scope: &Scope) -> usize {
    let reads = |call: &&ToolCall| find(&call.name, scope).is_ok_and(|tool| tool.effect() == Effect::Reads);
    calls.iter().take_while(reads).count().clamp(1, MOST_SIDE_BY_SIDE)
}

pub fn dispatch_together(calls: &[ToolCall], scope: &Scope) -> Vec<Dispatched> {
    let arguments =
        |call: &ToolCall| serde_json::from_str(&call.arguments).map_err(|error| error.to_string());
    for call in calls {
        let arguments = arguments(call).unwrap_or_else(|_| Value::from(call.arguments.as_str()));
        scope.controls.emit(Event::ToolCall { id: call.id.clone(), name: call.name.clone(), arguments });
    }
    std::thread::scope(|threads| {
        let running: Vec<_> =
            calls.iter().map(|call| threads.spawn(move || dispatch(call, arguments(call), scope))).collect();
        let finished = running.into_iter().map(|thread| thread.join());
        finished.map(|outcome| outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

/// For a call outside a turn.
pub fn dispatch_alone(call: &ToolCall, scope: &Scope) -> Output {
    let Dispatched { call, mut output, mut notes, ran } =
        dispatch_together(std::slice::from_ref(call), scope).swap_remove(0);
    for text in [Some(&mut output.text), output.printed.as_mut()].into_iter().flatten() {
        *text = scope.agent.llm().map_or_else(|| text.clone(), |llm| llm.without_key(text));
    }
    let (text, is_error) = (output.render(|_| String::new()), output.is_error);
    if ran.is_some() {
        notes.extend(after_tool(&call, &text, is_error, scope));
    }
    let text = notes.iter().fold(text, |text, note| format!("{text}\n\n{}", note.trim_end()));
    scope.controls.emit(Event::ToolResult { id: call.id, name: call.name, is_error, text });
    output
}

/// What the extensions add to the result of a call that ran.
pub fn after_tool(call: &Call, text: &str, is_error: bool, scope: &Scope) -> Vec<String> {
    let result = if is_error { Err(text) } else { Ok(text) };
    let extensions = scope.agent.extensions.iter().filter(|_| !scope.controls.cancel.is_cancelled());
    extensions.flat_map(|extension| extension.after_tool(call, result, scope)).collect()
}

fn dispatch(call: &ToolCall, arguments: Result<Value, String>, scope: &Scope) -> Dispatched {
    let well_formed = call.fault.as_ref().map_or(Ok(()), |fault| Err(anyhow!("bad action: {fault}")));
    let mut call = Call { id: call.id.clone(), name: call.name.clone(), arguments: Value::Null };
    let mut notes = Vec::new();
    let cleared = well_formed.and_then(|()| find(&call.name, scope)).and_then(|tool| {
        call.arguments =
            arguments.map_err(|error| anyhow!("bad arguments: they are not valid JSON: {error}"))?;
        ensure!(call.arguments.is_object(), "bad arguments: they must be a JSON object");
        ensure_no_mask_is_written(&call, tool.effect())?;
        notes = clear(&mut call, tool.as_ref(), scope)?;
        if tool.effect() != Effect::Reads {
            scope.agent.extensions.iter().try_for_each(|extension| extension.before_acting(&call))?;
        }
        Ok(tool)
    });
    let ran = cleared.as_ref().ok().map(|tool| tool.effect());
    let output = cleared.and_then(|tool| tool.run(&call.arguments, scope));
    if ran == Some(Effect::Changes) {
        // A watcher would notice too, but perhaps not before the next search.
        scope.agent.kb.corpus().suspect();
    }
    let output =
        output.unwrap_or_else(|error| Output { is_cut_off: ran.is_some(), ..Output::failure(&error) });
    Dispatched { call, output, notes, ran }
}

fn find<'a>(name: &str, scope: &Scope<'a>) -> Result<&'a Arc<dyn Tool>> {
    let Some((_, tool)) = scope.agent.tools.iter().find(|(spec, _)| spec.name == name) else {
        let names: Vec<_> = scope.agent.specs(scope.mode).into_iter().map(|spec| spec.name).collect();
        bail!("there is no tool named {name:?}; the tools are {}", names.join(", "));
    };
    ensure!(
        scope.mode == Mode::Act || tool.effect() == Effect::Reads,
        "{name} is refused: this turn is read-only until the user approves a plan"
    );
    Ok(tool)
}

/// A model that copies a mask into a file or a command would destroy the credential that it stands for. The text
/// that an edit replaces must be the file's own, so any mask in that is not kb's.
fn ensure_no_mask_is_written(call: &Call, effect: Effect) -> Result<()> {
    let masks = |value: &Value| value.to_string().matches(MASK).count();
    let replaced = if call.name == "edit" { masks(&call.arguments["old_content"]) } else { 0 };
    ensure!(
        effect != Effect::Changes || masks(&call.arguments) <= 2 * replaced,
        "{} is refused: {MASK} stands for a credential that you are not shown; change only the text around it",
        call.name
    );
    Ok(())
}

/// Passes the call by the extensions and then by the user, who thus sees it as it will run.
fn clear(call: &mut Call, tool: &dyn Tool, scope: &Scope) -> Result<Vec<String>> {
    let ensure_running = || match scope.controls.cancel.is_cancelled() {
        true => Err(anyhow!("not run: the user stopped this turn")),
        false => Ok(()),
    };
    ensure_running()?;
    let (mut reason, mut notes) = (None, Vec::new());
    for extension in &scope.agent.extensions {
        let Clearance { ask, notes: more } = extension.before_tool(call, scope)?;
        reason = reason.or(ask);
        notes.extend(more);
    }
    let private = tool.private_path(&call.arguments, scope).filter(|_| !scope.is_users_call);
    if tool.effect() != Effect::Changes && reason.is_none() && private.is_none() {
        return Ok(notes);
    }

    let (name, preview) =
        (&call.name, private.clone().map_or_else(|| tool.preview(&call.arguments, scope), Ok)?);
    // Held while the user decides, so that one question is asked at a time and "always" answers those waiting.
    let mut allowed = scope.agent.allowed.lock();
    ensure_running()?;
    if reason.is_none() && allowed.iter().any(|allowed| covers(allowed, name)) {
        scope.controls.emit(Event::Preview { id: call.id.clone(), text: preview });
        return Ok(notes);
    }
    let approve = scope.controls.approve.with_context(|| match &reason {
        Some(reason) => format!("{name} is refused: it needs the user's approval at a terminal ({reason})"),
        None => {
            let private = private.as_ref().map(|private| format!(" ({private})")).unwrap_or_default();
            format!("{name} is refused: there is no terminal to ask at, and no `--allow {name}`{private}")
        }
    })?;
    match approve(&Approval { tool: name, preview: &preview, reason: reason.as_deref() }) {
        Consent::No => bail!("the user refused this call; do not try it another way, and ask what they want"),
        Consent::Always if reason.is_none() => allowed.push(name.clone()),
        Consent::Always | Consent::Once => {}
    }
    Ok(notes)
}
