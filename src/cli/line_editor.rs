//! The chat's prompt: history, completion of commands and paths, and lines that go on after `\`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use crate::confined::Confined;
use crate::workspace::Workspace;

pub struct LineEditor {
    /// `None` when the lines come from a pipe.
    editor: Option<Editor<Completions, FileHistory>>,
    history: Confined,
}

impl LineEditor {
    pub fn new(workspace: &Workspace, commands: Vec<String>) -> Result<Self> {
        let history = workspace.data().join("chat-history");
        if !std::io::stdin().is_terminal() {
            return Ok(Self { editor: None, history });
        }
        let config = Config::builder().completion_type(CompletionType::List).max_history_size(1_000)?.build();
        let mut editor = Editor::with_config(config)?;
        editor.set_helper(Some(Completions { root: workspace.root.clone(), commands }));
        // There is none before the first chat.
        if let Ok(history) = history.lend() {
            editor.load_history(&history).ok();
        }
        Ok(Self { editor: Some(editor), history })
    }

    /// `None` at the end of the input. Ctrl-C gives an empty line.
    pub fn read(&mut self, prompt: &str) -> Result<Option<String>> {
        let Some(editor) = &mut self.editor else {
            let mut line = String::new();
            return Ok((std::io::stdin().read_line(&mut line)? > 0).then_some(line));
        };
        match editor.readline(prompt) {
            Ok(line) => {
                editor.add_history_entry(&line)?;
                // A read-only folder can still be chatted about.
                if let Ok(history) = self.history.lend() {
                    editor.append_history(&history).ok();
                }
                Ok(Some(line.replace("\\\n", "\n")))
            }
            Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
            Err(ReadlineError::Eof) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

struct Completions {
    root: PathBuf,
    /// Without their slash.
    commands: Vec<String>,
}

impl Completions {
    fn mentions(&self, typed: &str) -> Vec<String> {
        let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let entries = self.root.join(folder).read_dir().into_iter().flatten().flatten();
        let paths = entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let is_shown =
                !name.contains(char::is_control) && (!name.starts_with('.') || start.starts_with('.'));
            is_shown.then(|| format!("{folder}{name}{}", if entry.path().is_dir() { "/" } else { "" }))
        });
        let names = paths.chain(["codebase".to_owned()]).filter(|name| name.starts_with(typed));
        names
            .map(|name| if name.contains(' ') { format!("@\"{name}\"") } else { format!("@{name}") })
            .collect()
    }
}

impl Completer for Completions {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let word = line[..cursor].rsplit(char::is_whitespace).next().unwrap_or_default();
        let (length, mut candidates) = match (word.strip_prefix('/'), word.rsplit_once('@')) {
            (Some(typed), _) if word.len() == cursor => {
                let names = self.commands.iter().filter(|name| name.starts_with(typed));
                (word.len(), names.map(|name| format!("/{name}")).collect())
            }
            (_, Some((_, typed))) => (typed.len() + 1, self.mentions(typed)),
            _ => (0, Vec::new()),
        };
        candidates.sort();
        Ok((cursor - length, candidates))
    }
}

impl Validator for Completions {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if context.input().ends_with('\\') {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Hinter for Completions {
    type Hint = String;
}

impl Highlighter for Completions {}

impl Helper for Completions {}
