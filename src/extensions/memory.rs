//! Memory: lasting notes, and a search of earlier conversations. Neither is evidence about the files.

use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::agent::journal;
use crate::agent::tools::{Effect, Output, Scope, Tool, parse, spec};
use crate::agent::{Extension, Loaded, clip};
use crate::confined::Confined;
use crate::llm::ToolSpec;
use crate::text::{estimate_tokens, single_spaced};
use crate::workspace::Workspace;
use crate::{Kb, SearchOptions};

/// Every note is in every later request.
const NOTE_TOKENS: usize = 200;
const RECALLED_PASSAGES: usize = 5;

#[derive(Clone)]
pub struct Memory {
    file: Confined,
    shown: String,
}

impl Memory {
    pub fn new(workspace: &Workspace) -> Self {
        // The user may have deleted a conversation's file. If this fails, `recall` says why.
        let _ = journal::forget_deleted(workspace);
        let file = workspace.data_entry("memory.md");
        Self { shown: workspace.display(&file.path()), file }
    }

    /// Read each time, since the user may edit them during a chat.
    fn notes(&self) -> Result<String> {
        Ok(encoding_rs::UTF_8.decode(&self.file.read()?.unwrap_or_default()).0.replace("\r\n", "\n"))
    }
}

impl Extension for Memory {
    fn loaded(&self) -> Vec<Loaded> {
        let detail = self.notes().err().map(|error| format!("{error:#}")).unwrap_or_default();
        let (origin, tokens) = (self.shown.clone(), estimate_tokens(&self.instructions()));
        let loaded = Loaded { kind: "memory", name: "notes".into(), origin, tokens, detail };
        self.file.exists().unwrap_or(true).then_some(loaded).into_iter().collect()
    }

    fn instructions(&self) -> String {
        match self.notes() {
            Ok(notes) if !notes.trim().is_empty() => {
                format!(
                    "Your notes from earlier conversations, which are no evidence of what the files say:\n{notes}"
                )
            }
            _ => String::new(),
        }
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        vec![Arc::new(self.clone()), Arc::new(Recall::default())]
    }
}

#[derive(Deserialize, JsonSchema)]
struct RememberArguments {
    note: String,
}

impl Tool for Memory {
    fn spec(&self) -> ToolSpec {
        spec::<RememberArguments>("remember", "Save a short note for later conversations.")
    }

    fn effect(&self) -> Effect {
        Effect::Remembers
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let note = single_spaced(&parse::<RememberArguments>(arguments)?.note);
        ensure!(!note.is_empty(), "the note is empty");
        ensure!(estimate_tokens(&note) <= NOTE_TOKENS, "the note is over {NOTE_TOKENS} tokens; shorten it");

        ensure!(scope.workspace().exists(), "this folder is no workspace yet; `kb index .` makes it one");

        scope.workspace().create_data_folder()?;
        // Two chats that each add a note must both be heard.
        let lock = scope.workspace().data().join("memory.lock").open_lock()?;
        lock.lock()?;
        let (notes, line) = (self.notes()?, format!("- {note}"));
        if !notes.lines().any(|known| known == line) {
            self.file.write(format!("{}\n{line}\n", notes.trim_end()).trim_start().as_bytes())?;
        }
        Ok(Output::text(format!("saved in {}: {note}", self.shown)))
    }
}

/// Searches a workspace of its own, inside `.kb/`, that holds a transcript of each saved conversation.
#[derive(Default)]
struct Recall(Mutex<Option<Kb>>);

#[derive(Deserialize, JsonSchema)]
struct RecallArguments {
    query: String,
}

impl Tool for Recall {
    fn spec(&self) -> ToolSpec {
        spec::<RecallArguments>("recall", "Search earlier conversations.")
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let RecallArguments { query } = parse(arguments)?;
        let mut opened = self.0.lock();
        let folder = journal::transcripts(scope.workspace());
        journal::forget_deleted(scope.workspace())?;
        if !folder.join("kb.toml").exists()? {
            *opened = None;
        }
        let mut hits = Vec::new();
        if write_transcripts(scope.workspace(), &folder, &scope.conversation.id)? > 0 {
            let kb = match &*opened {
                Some(kb) => kb,
                None => opened.insert(open_transcripts(&folder)?),
            };
            hits = kb.search(
                &query,
                &SearchOptions { limit: RECALLED_PASSAGES, is_plain_text: true, ..SearchOptions::default() },
            )?;
        }
        hits.retain(|hit| {
            let exchanges = journal::exchanges(scope.workspace(), hit.path.trim_end_matches(".md"));
            exchanges.is_ok_and(|all| all.iter().all(|exchange| scope.may_show(&exchange.citations)))
        });
        if hits.is_empty() {
            return Ok(Output::text("no earlier conversation matches"));
        }
        let share = scope.budget.saturating_sub(30) / hits.len();
        let passages = hits.iter().map(|hit| {
            clip(&format!("Conversation {}:\n{}", hit.path.trim_end_matches(".md"), hit.text), share)
                .into_owned()
        });
        let passages = passages.collect::<Vec<_>>().join("\n\n");
        Ok(Output::text(format!(
            "This is what was said, not what the files say now; it cannot be cited.\n\n{passages}"
        )))
    }
}

fn open_transcripts(folder: &Confined) -> Result<Kb> {
    folder.join("kb.toml").write(b"sources = [\".\"]\n")?;
    // The folder above tells git, and so kb, to ignore everything.
    folder.join(".kbignore").write(b"!*.md\n")?;
    Kb::open(folder.lend()?)
}

/// Brings the transcripts level with the journals, apart from the current one, and returns how many there are.
fn write_transcripts(workspace: &Workspace, folder: &Confined, current: &str) -> Result<usize> {
    let journals = journal::conversations(workspace);
    let ids: Vec<_> = journals.ids().into_iter().filter(|id| id != current).collect();
    // It is emptied and not removed, so that its name still tells what the index may hold.
    let own = folder.join(format!("{current}.md"));
    if own.exists()? {
        own.write(b"")?;
    }
    let modified = |file: &Confined| file.metadata().ok()??.modified().ok();
    for id in &ids {
        let (saved, transcript) = (journals.file_of(id), folder.join(format!("{id}.md")));
        let is_emptied = transcript.metadata()?.is_some_and(|file| file.len() == 0);
        if modified(&transcript) > modified(&saved) && !is_emptied {
            continue;
        }
        // One damaged conversation must not hide the others.
        let exchanges = journal::exchanges(workspace, id).unwrap_or_default().into_iter().map(|exchange| {
            let reply = super::subagents::with_places(&exchange.segments(), &exchange.citations);
            format!("User: {}\n\nAssistant: {reply}\n\n", exchange.request)
        });
        transcript.write(exchanges.collect::<String>().as_bytes())?;
    }
    Ok(ids.len())
}
