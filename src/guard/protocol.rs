//! Runs one hook: JSON goes in on stdin, and a verdict comes back by exit status or as JSON on stdout.

use std::io::Write;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::hook::{Hook, Moment, Subject};
use super::tool_names::{Dialect, renamed_arguments, server_and_tool};
use super::{Call, Occasion};
use crate::collection::Corpus;
use crate::llm::CancellationToken;
use crate::location::{address, split_address};
use crate::process::{Drain, ProcessGroup, shell};
use crate::source::read_document;
use crate::tools::bounds::locate;
use crate::tools::clip::shorten;
use crate::workspace::Workspace;

/// A hook that rewrites a call may repeat a whole file.
const MOST_OUTPUT: usize = 4 << 20;
const REASON_CHARACTERS: usize = 4_000;

#[derive(Default)]
pub struct Verdict {
    /// Why the thing must not happen. On stop, it is why the model must go on.
    pub block: Option<String>,
    /// Why the user must approve it.
    pub ask: Option<String>,
    /// Why the whole turn must end, whatever else any hook says.
    pub halt: Option<String>,
    pub updated_input: Option<Value>,
    /// For the model.
    pub context: Option<String>,
    /// For the user.
    pub message: Option<String>,
}

/// Starts the hook, and returns the wait for its verdict. An error means that it crashed, timed out or wrote nonsense.
pub fn start(
    hook: &Hook,
    mut input: Value,
    occasion: &Occasion,
) -> Result<impl FnOnce(&CancellationToken) -> Result<Verdict> + Send + use<>> {
    let (root, (id, transcript)) = (&occasion.corpus.workspace.root, occasion.session);
    input["hook_event_name"] = hook.event.into();
    input["cwd"] = root.to_string_lossy().into();
    input["transcript_path"] = transcript.map(|path| path.to_string_lossy()).into();
    input["session_id"] = id.into();
    if hook.dialect == Dialect::Cursor {
        input["conversation_id"] = id.into();
        input["workspace_roots"] = json!([root.to_string_lossy()]);
    }

    let mut command = shell(&hook.command, occasion.llm)?;
    // Cursor runs the hooks of a plugin, and the user's own, from the folder that holds them.
    let folder = if hook.dialect == Dialect::Cursor { &hook.origin.folder } else { root };
    command.current_dir(folder).envs(hook.origin.environment());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (group, mut child) = ProcessGroup::spawn(&mut command).context("could not be started")?;
    let (Some(mut stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        bail!("could not be connected");
    };
    // A hook need not read its input.
    std::thread::spawn(move || writeln!(stdin, "{}", input.to_string().as_str()).ok());
    let keep = |kept: &mut Vec<u8>, bytes: &[u8]| kept.extend(bytes.iter().take(MOST_OUTPUT - kept.len()));
    let drains = [Drain::new(stdout, keep), Drain::new(stderr, keep)];
    let Hook { timeout, moment, .. } = *hook;
    Ok(move |cancel: &CancellationToken| {
        let status = group.wait(child, timeout, cancel)?;
        let status = status.with_context(|| format!("timed out after {} s", timeout.as_secs_f64()))?;
        let [stdout, stderr] = drains.map(|drain| String::from_utf8_lossy(&drain.finish()).trim().to_owned());
        verdict(moment, status, stdout, &stderr)
    })
}

fn verdict(moment: Moment, status: ExitStatus, stdout: String, stderr: &str) -> Result<Verdict> {
    let stderr = shorten(stderr, REASON_CHARACTERS);

    // Scripts print chatter before their decision often enough that the last line is tried too.
    let decision = [stdout.as_str(), stdout.lines().last().unwrap_or_default()]
        .into_iter()
        .find_map(|text| serde_json::from_str(text).ok().filter(Value::is_object));
    let mut verdict = decision.as_ref().map(read_decision).unwrap_or_default();
    match status.code() {
        Some(2) if !stderr.is_empty() => verdict.block = Some(stderr.into_owned()),
        Some(2) => verdict.block = verdict.block.or(Some(NO_REASON.to_owned())),
        _ if verdict.block.is_some() => {}
        Some(0) if decision.is_some() => {}
        Some(0) if stdout.starts_with('{') => bail!("wrote a decision that is not valid JSON"),
        Some(0) if matches!(moment, Moment::Start | Moment::Request) => {
            verdict.context = Some(stdout).filter(|text| !text.is_empty());
        }
        Some(0) => {}
        _ => bail!("crashed ({status}) {}", stderr.lines().last().unwrap_or_default()),
    }
    Ok(verdict)
}

const NO_REASON: &str = "no reason was given";

/// Understands both programs' fields whichever file the hook is in. "allow" only means no objection:
/// Cursor's scripts say it of every call that they do not mind, so it cannot stand for the user's approval.
fn read_decision(decision: &Value) -> Verdict {
    let specific = &decision["hookSpecificOutput"];
    let first = |fields: &[&str]| {
        let mut values = fields.iter().flat_map(|field| [&specific[field], &decision[field]]);
        let text = values.find_map(|value| value.as_str().filter(|text| !text.is_empty()))?;
        Some(text.to_owned())
    };
    let reason = || {
        let fields = ["permissionDecisionReason", "reason", "agent_message", "agentMessage", "stopReason"];
        let reason = first(&fields).or_else(|| first(&["user_message", "userMessage"]));
        shorten(reason.as_deref().unwrap_or(NO_REASON), REASON_CHARACTERS).into_owned()
    };
    let permission = first(&["permissionDecision", "permission", "decision"]).unwrap_or_default();
    let blocks = matches!(&*permission, "deny" | "block" | "defer") || decision["continue"] == false;
    Verdict {
        block: blocks.then(reason).or_else(|| first(&["followup_message"])),
        halt: (decision["continue"] == false).then(|| first(&["stopReason"]).unwrap_or_else(reason)),
        ask: (permission == "ask").then(reason),
        updated_input: [&specific["updatedInput"], &decision["updated_input"]]
            .into_iter()
            .find(|input| input.is_object())
            .cloned(),
        context: first(&["additionalContext", "additional_context"]),
        message: first(&["systemMessage"]),
    }
}

/// A call's arguments under kb's names and the others' too. Paths are absolute, with links resolved,
/// so that a guard on a folder sees the file that will really be opened. A collection's address stays as it is.
fn tool_input(call: &Call, workspace: &Workspace) -> Value {
    let mut input = call.arguments.clone();
    let is_on_disk = |path: &&str| server_and_tool(&call.name).is_none() && split_address(path).0.is_none();
    if let Some(path) = input["path"].as_str().filter(is_on_disk) {
        let absolute =
            locate(workspace, path).map_or_else(|_| workspace.absolute(path), |place| place.absolute);
        input["path"] = absolute.to_string_lossy().into();
    }
    for (ours, theirs) in renamed_arguments(&call.name) {
        input[theirs] = input[ours].clone();
    }
    input
}

/// The text of a file that tools may read, in the workspace or in a collection.
fn text_of(file: &str, corpus: &Corpus) -> Option<String> {
    let document = match locate(&corpus.workspace, file) {
        _ if split_address(file).0.is_some() => corpus.read_document(file).ok(),
        Ok(place) => read_document(&corpus.workspace, &place.path).ok(),
        Err(_) => {
            let in_outside_source = corpus.names().map(|name| address(Some(name), file));
            let mut addresses = corpus.address_of(Path::new(file)).into_iter().chain(in_outside_source);
            addresses.find_map(|address| corpus.read_document(&address).ok())
        }
    };
    Some(document?.text)
}

/// What a hook is told of a call, and of its result if it has run. `None` if the hook is not for this call.
pub fn input_for_call(hook: &Hook, call: &Call, result: Option<&str>, corpus: &Corpus) -> Option<Value> {
    if hook.condition.as_ref().is_some_and(|condition| !condition.may_hold_for(call, &corpus.workspace)) {
        return None;
    }
    let input = tool_input(call, &corpus.workspace);
    match (hook.subject, call.name.as_str()) {
        (Subject::Any, tool) => {
            let mut about =
                json!({"tool_name": hook.name_for(tool)?, "tool_input": input, "tool_use_id": call.id});
            let (field, value) = match (hook.moment, hook.dialect) {
                (Moment::BeforeTool, _) => return Some(about),
                (Moment::AfterFailure, Dialect::Claude) => ("error", result.into()),
                (Moment::AfterFailure, Dialect::Cursor) => ("error_message", result.into()),
                (_, Dialect::Claude) => ("tool_response", tool_response(tool, &input, result)),
                (_, Dialect::Cursor) => ("tool_output", result.into()),
            };
            about[field] = value;
            Some(about)
        }
        (Subject::Shell, "bash") => {
            let command = input["command"].as_str().filter(|command| hook.matches(command))?;
            Some(json!({"command": command, "output": result}))
        }
        (Subject::Mcp, name) => {
            let (server, tool) = server_and_tool(name)?;
            let about = json!({
                "mcp_server_name": server, "tool_name": tool, "tool_input": input.to_string(), "result_json": result,
            });
            (hook.matches(tool) || hook.name_for(name).is_some()).then_some(about)
        }
        (Subject::Read, "read") => {
            hook.name_for("read")?;
            let content = text_of(input["path"].as_str()?, corpus).unwrap_or_default();
            Some(json!({"file_path": input["path"], "content": content, "attachments": []}))
        }
        (Subject::Edit, tool @ ("write" | "edit")) => {
            hook.name_for(tool)?;
            let new = input.get("new_content").unwrap_or(&input["content"]);
            let edit =
                json!({"old_string": input["old_content"].as_str().unwrap_or_default(), "new_string": new});
            Some(json!({"file_path": input["path"], "edits": [edit]}))
        }
        _ => None,
    }
}

/// Claude Code gives an object, whose fields depend on the tool. kb adds `output` for them all.
fn tool_response(tool: &str, input: &Value, output: Option<&str>) -> Value {
    match tool {
        // kb keeps a command's two streams together, after a line with its exit status.
        "bash" => {
            let printed =
                output.and_then(|output| output.split_once('\n')).map_or("", |(_, printed)| printed);
            json!({"output": output, "stdout": printed, "stderr": "", "interrupted": false})
        }
        "read" | "write" | "edit" => json!({"output": output, "filePath": input["path"], "success": true}),
        _ => json!({"output": output}),
    }
}

/// Takes a hook's changes to a call, under whichever name it made them.
pub fn apply_update(
    call: &mut Call,
    updated: &Value,
    is_argument: &dyn Fn(&str) -> bool,
    workspace: &Workspace,
) {
    if server_and_tool(&call.name).is_some() {
        call.arguments = updated.clone();
        return;
    }
    let shown = tool_input(call, workspace);
    for (name, value) in
        updated.as_object().into_iter().flatten().filter(|(name, value)| shown[name] != **value)
    {
        let ours = renamed_arguments(&call.name)
            .find(|(_, theirs)| theirs == name)
            .map_or(&**name, |(ours, _)| ours);
        // Claude Code's tools have arguments that kb's lack, such as a command's description.
        if is_argument(ours) {
            call.arguments[ours] = value.clone();
        }
    }
}
