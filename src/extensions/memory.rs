//! Memory: lasting notes, and a search of earlier conversations. Neither is evidence about the files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::bundle::Origin;
use crate::agent::journal::{self, Record};
use crate::agent::tools::{Effect, Output, Scope, Tool, parse, spec};
use crate::agent::{Extension, Loaded, clip};
use crate::llm::ToolSpec;
use crate::text::{estimate_tokens, single_spaced};
use crate::workspace::Workspace;
use crate::{Kb, SearchOptions, atomic};

/// Every note is in every later request.
const NOTE_TOKENS: usize = 200;
const RECALLED_PASSAGES: usize = 5;

#[derive(Clone)]
pub struct Memory {
    file: PathBuf,
    origin: Origin,
}

impl Memory {
    pub fn new(workspace: &Workspace) -> Self {
        let root = workspace.root.clone();
        let origin = Origin { workspace: root.clone(), folder: root, is_from_workspace: true, plugin: None };
        Self { file: workspace.data_folder().join("memory.md"), origin }
    }

    /// Read each time, since the user may edit them during a chat.
    fn notes(&self) -> Result<String> {
        if self.file.exists() { self.origin.read(&self.file) } else { Ok(String::new()) }
    }
}

impl Extension for Memory {
    fn loaded(&self) -> Vec<Loaded> {
        let detail = self.notes().err().map(|error| format!("{error:#}")).unwrap_or_default();
        let (origin, tokens) = (self.origin.show(&self.file), estimate_tokens(&self.instructions()));
        let loaded = Loaded { kind: "memory", name: "notes".into(), origin, tokens, detail };
        self.file.exists().then_some(loaded).into_iter().collect()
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

impl Tool for Memory {
    fn spec(&self) -> ToolSpec {
        spec(
            "remember",
            "Save a short note for later conversations.",
            json!({"note": {"type": "string"}}),
            &["note"],
        )
    }

    fn effect(&self) -> Effect {
        Effect::Remembers
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        #[derive(Deserialize)]
        struct Arguments {
            note: String,
        }
        let note = single_spaced(&parse::<Arguments>(arguments)?.note);
        ensure!(!note.is_empty(), "the note is empty");
        ensure!(estimate_tokens(&note) <= NOTE_TOKENS, "the note is over {NOTE_TOKENS} tokens; shorten it");

        ensure!(scope.workspace().exists(), "this folder is no workspace yet; `kb index .` makes it one");

        // Two chats that each add a note must both be heard.
        let lock = std::fs::File::open(scope.workspace().create_data_folder()?)?;
        lock.lock()?;
        let (notes, line) = (self.notes()?, format!("- {note}"));
        if !notes.lines().any(|known| known == line) {
            atomic::write(&self.file, format!("{}\n{line}\n", notes.trim_end()).trim_start().as_bytes())?;
        }
        Ok(Output::text(format!("saved in {}: {note}", self.origin.show(&self.file))))
    }
}

/// Searches a workspace of its own, inside `.kb/`, that holds a transcript of each saved conversation.
#[derive(Default)]
struct Recall(Mutex<Option<Kb>>);

impl Tool for Recall {
    fn spec(&self) -> ToolSpec {
        spec("recall", "Search earlier conversations.", json!({"query": {"type": "string"}}), &["query"])
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        #[derive(Deserialize)]
        struct Arguments {
            query: String,
        }
        let Arguments { query } = parse(arguments)?;
        let mut opened = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = scope.workspace().data_folder().join("recall");
        ensure!(!folder.is_symlink(), "{} is a link; remove it", folder.display());
        let mut hits = Vec::new();
        if write_transcripts(scope.workspace(), &folder, &scope.conversation.id)? > 0 {
            let kb = match &*opened {
                Some(kb) => kb,
                None => opened.insert(open_transcripts(&folder)?),
            };
            hits =
                kb.search(&query, &SearchOptions { limit: RECALLED_PASSAGES, ..SearchOptions::default() })?;
        }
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

fn open_transcripts(folder: &Path) -> Result<Kb> {
    atomic::write(&folder.join("kb.toml"), b"sources = [\".\"]\n")?;
    // The folder above tells git, and so kb, to ignore everything.
    atomic::write(&folder.join(".kbignore"), b"!*.md\n")?;
    Kb::open(folder)
}

/// Brings the transcripts level with the journals, apart from the current one, and returns how many there are.
fn write_transcripts(workspace: &Workspace, folder: &Path, current: &str) -> Result<usize> {
    let ids: Vec<_> = journal::saved_ids(workspace).into_iter().filter(|id| id != current).collect();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.strip_suffix(".md").is_some_and(|id| !ids.iter().any(|saved| saved == id)) {
            std::fs::remove_file(entry.path())?;
        }
    }
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    for id in &ids {
        let (saved, transcript) = (journal::path_of(workspace, id), folder.join(format!("{id}.md")));
        if modified(&transcript) > modified(&saved) {
            continue;
        }
        // One damaged conversation must not hide the others.
        let records = journal::parse(&saved, &std::fs::read(&saved)?).unwrap_or_default();
        let exchanges = records.into_iter().filter_map(|record| match record {
            Record::Exchange(exchange) => {
                let reply = super::subagents::with_places(&exchange.reply, &exchange.citations);
                Some(format!("User: {}\n\nAssistant: {reply}\n\n", exchange.request))
            }
            _ => None,
        });
        atomic::write(&transcript, exchanges.collect::<String>().as_bytes())?;
    }
    Ok(ids.len())
}
