//! The tools that find files by name or by place: `glob` and `list_dir`.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::lookup::HINT_TOKENS;
use super::{Effect, Output, Scope, Tool, parse, spec};
use crate::agent::bounds::{locate, roots};
use crate::collection::Corpus;
use crate::llm::ToolSpec;
use crate::search::Filter;
use crate::source::{is_secret, scan_under};
use crate::text::estimate_tokens;

const MOST_NAMES: usize = 300;

pub struct Glob;
pub struct ListDir;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GlobArguments {
    pattern: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListDirArguments {
    path: String,
}

impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        spec(
            "glob",
            "Find files by name.",
            json!({"pattern": {"type": "string", "description": "Like src/**/*.rs"}}),
            &["pattern"],
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let GlobArguments { pattern } = parse(arguments)?;
        Ok(listing(
            &files_matching(scope.agent.kb().corpus(), Some(pattern))?,
            "no files match",
            scope.budget,
        ))
    }
}

impl Tool for ListDir {
    fn spec(&self) -> ToolSpec {
        spec(
            "list_dir",
            "List a folder.",
            json!({"path": {"type": "string", "description": "The folder"}}),
            &["path"],
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let ListDirArguments { path } = parse(arguments)?;
        let folder = locate(scope.workspace(), &path)?.absolute;
        let mut names = Vec::new();
        for entry in folder.read_dir().with_context(|| format!("cannot list {path}"))?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name != ".git" && name != ".kb" && !is_secret(&entry.path()) {
                names.push(if entry.path().is_dir() {
                    format!("[dir] {name}/")
                } else {
                    format!("[file] {name}")
                });
            }
        }
        names.sort();
        Ok(listing(&names, "the folder is empty", scope.budget))
    }
}

/// The files of the workspace and its sources that the index would take by their names, or those of the
/// collections searched.
pub(super) fn files_matching(corpus: &Corpus, glob: Option<String>) -> Result<Vec<String>> {
    let workspace = &corpus.workspace;
    let filter = Filter::new(workspace, glob.filter(|glob| !glob.is_empty()).as_slice())?;
    let mut paths: Vec<_> = match corpus.names().next() {
        None => scan_under(workspace, roots(workspace)?).files.into_iter().map(|file| file.path).collect(),
        Some(_) => {
            let view = corpus.view()?;
            view.current_files().filter(|file| file.skip.is_none()).map(|file| file.path.clone()).collect()
        }
    };
    paths.retain(|path| filter.matches(path));
    Ok(paths)
}

fn listing(names: &[String], if_none: &str, budget: usize) -> Output {
    let (mut text, mut room, mut shown) = (String::new(), budget.saturating_sub(HINT_TOKENS), 0);
    for name in names.iter().take(MOST_NAMES) {
        let Some(left) = room.checked_sub(estimate_tokens(name) + 1) else { break };
        text += &format!("{}\n", name.replace(char::is_control, "?"));
        (room, shown) = (left, shown + 1);
    }
    match names.len() - shown {
        0 if names.is_empty() => text += if_none,
        0 => {}
        more => text += &format!("(and {more} more; use a narrower glob)"),
    }
    Output::text(text)
}
