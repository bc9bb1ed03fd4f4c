//! The tools that find files by name or by place: `glob` and `list_dir`.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Effect, Output, Scope, Tool, parse, spec};
use crate::collection::View;
use crate::llm::ToolSpec;
use crate::location::{address, split_address};
use crate::platform::PathExt;
use crate::remark::Remark;
use crate::source::is_secret;
use crate::text::estimate_tokens;
use crate::tools::bounds::{collections, locate, why_private};
use crate::tools::{HINT_TOKENS, files_matching, indexed_paths, warnings};
use crate::workspace::Workspace;

const MOST_NAMES: usize = 300;

pub struct Glob;
pub struct ListDir;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GlobArguments {
    /// Like src/**/*.rs
    pattern: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListDirArguments {
    /// The folder
    path: String,
}

impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        spec::<GlobArguments>("glob", "Find files by name.")
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let GlobArguments { pattern } = parse(arguments)?;
        let (paths, output) = files_matching(scope.agent.kb().corpus(), Some(pattern.as_str()))?;
        Ok(listing(output, &paths, "no files match", scope.budget))
    }
}

impl Tool for ListDir {
    fn spec(&self) -> ToolSpec {
        spec::<ListDirArguments>("list_dir", "List a folder.")
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn private_path(&self, arguments: &Value, scope: &Scope) -> Option<String> {
        let path = arguments["path"].as_str()?;
        why_private(scope.workspace(), path).map(|skip| format!("{path} {skip}"))
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let ListDirArguments { path } = parse(arguments)?;
        let corpus = scope.agent.kb().corpus();
        let (mut names, output) = match collections(corpus) {
            Ok(Some(view)) => (entries_in_collections(&view, &path), Output::for_view(corpus, &view)),
            Ok(None) => (Vec::new(), Output::default()),
            // The workspace's folders are there all the same.
            Err(error) => (Vec::new(), Output::text(warnings(&[Remark::from(&error)]))),
        };
        match entries_on_disk(scope.workspace(), &path) {
            Ok(own) => names.extend(own),
            Err(error) if names.is_empty() => bail!("{error:#}\n{}", output.text),
            Err(_) => {}
        }
        Ok(listing(output, &names, "the folder is empty", scope.budget))
    }
}

fn entries_on_disk(workspace: &Workspace, path: &str) -> Result<Vec<String>> {
    ensure!(
        split_address(path).0.is_none(),
        "{path} is no folder with indexed files in the collections searched"
    );
    let (folder, mut names) = (locate(workspace, path)?.absolute, Vec::new());
    for entry in folder.read_dir().with_context(|| format!("cannot list {path}"))?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name != ".git" && name != ".kb" && !is_secret(&entry.path()) {
            names.push(entry_line(&name, entry.path().is_dir()));
        }
    }
    names.sort();
    Ok(names)
}

/// By address, what the indexes have in a folder. A plain path is looked for in each, and `.` gives the collections.
fn entries_in_collections(view: &View, path: &str) -> Vec<String> {
    let (wanted, folder) = split_address(path);
    let folder: PathBuf = Path::new(folder).components().filter(|part| *part != Component::CurDir).collect();
    let entry = |file: &str| {
        let (collection, inner) = split_address(file);
        if wanted.is_none() && folder.as_os_str().is_empty() {
            return Some(entry_line(&address(collection, ""), true));
        }
        let rest =
            Path::new(inner).strip_prefix(&folder).ok().filter(|_| wanted.is_none() || wanted == collection);
        let mut parts = rest?.components();
        let child = folder.join(parts.next()?);
        Some(entry_line(&address(collection, &child.with_slashes()), parts.next().is_some()))
    };
    Vec::from_iter(indexed_paths(view).filter_map(entry).collect::<BTreeSet<_>>())
}

fn entry_line(name: &str, is_folder: bool) -> String {
    match is_folder {
        true if name.ends_with('/') => format!("[dir] {name}"),
        true => format!("[dir] {name}/"),
        false => format!("[file] {name}"),
    }
}

fn listing(mut output: Output, names: &[String], if_none: &str, budget: usize) -> Output {
    let (mut room, mut shown) = (budget.saturating_sub(HINT_TOKENS + output.tokens()), 0);
    for name in names.iter().take(MOST_NAMES) {
        let Some(left) = room.checked_sub(estimate_tokens(name) + 1) else { break };
        output.text += &format!("{}\n", name.replace(char::is_control, "?"));
        (room, shown) = (left, shown + 1);
    }
    match names.len() - shown {
        0 if names.is_empty() => output.text += if_none,
        0 => {}
        more => output.text += &format!("(and {more} more; use a narrower glob)"),
    }
    output
}
