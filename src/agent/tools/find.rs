//! The tools that find things by pattern or by place: `grep`, `glob` and `list_dir`.

use anyhow::{Context, Result, anyhow, ensure};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, sinks};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Excerpt, Output, Scope, Tool, parse, spec};
use crate::agent::bounds::{locate, roots};
use crate::agent::clip::start_within;
use crate::llm::{Cancelled, ToolSpec};
use crate::search::Filter;
use crate::source::{FileType, is_secret, read_document, scan_under};
use crate::text::estimate_tokens;

const MOST_MATCHES: usize = 100;
/// Enough to see what a file is about, without its crowding out the others.
const MOST_MATCHES_IN_A_FILE: usize = 20;
const MATCHED_LINE_TOKENS: usize = 100;
/// Files are searched in parallel this many at a time, so that a common word does not read them all.
const FILES_AT_A_TIME: usize = 256;
const MOST_NAMES: usize = 300;
/// Kept back for the line that says what was left out.
const HINT_TOKENS: usize = 30;

pub struct Grep;
pub struct Glob;
pub struct ListDir;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GrepArguments {
    pattern: String,
    glob: Option<String>,
}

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

impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"pattern": {"type": "string"}, "glob": {"type": "string"}});
        spec("grep", "Find lines that match a regex.", properties, &["pattern"])
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let GrepArguments { pattern, glob } = parse(arguments)?;
        let matcher = RegexMatcherBuilder::new()
            .case_smart(true)
            .multi_line(true)
            .line_terminator(Some(b'\n'))
            .build(&pattern)
            .map_err(|error| anyhow!("the pattern is not a valid regex: {error}"))?;

        let (mut output, mut room) = (Output::default(), scope.budget.saturating_sub(HINT_TOKENS));
        for paths in files_matching(scope, glob)?.chunks(FILES_AT_A_TIME) {
            ensure!(!scope.controls.cancel.is_cancelled(), Cancelled);
            let found: Vec<_> =
                paths.par_iter().filter_map(|path| matches_in(scope, path, &matcher)).collect();
            for mut matches in found {
                let place = locate(scope.workspace(), &matches[0].path);
                if !place.is_ok_and(|place| scope.may_read(&place.absolute)) {
                    continue;
                }
                if matches.len() > MOST_MATCHES_IN_A_FILE {
                    matches.truncate(MOST_MATCHES_IN_A_FILE);
                    output.text =
                        format!("(only the first {MOST_MATCHES_IN_A_FILE} matches of a file are shown)");
                }
                for excerpt in matches {
                    if excerpt.tokens() > room || output.excerpts.len() == MOST_MATCHES {
                        output.text =
                            "(more matches are not shown; narrow the pattern or the glob)".to_owned();
                        return Ok(output);
                    }
                    room -= excerpt.tokens();
                    output.excerpts.push(excerpt);
                }
            }
        }
        Ok(if output.excerpts.is_empty() { Output::text("no matches") } else { output })
    }
}

/// Matches in the text that `read` shows, so that the line numbers agree. `None` if there are none.
fn matches_in(scope: &Scope, path: &str, matcher: &RegexMatcher) -> Option<Vec<Excerpt>> {
    // Parsing every such file would take minutes, and `search` covers them.
    if FileType::of(path).is_binary() {
        return None;
    }
    let document = read_document(scope.workspace(), path).ok()?;
    let mut matches = Vec::new();
    let sink = sinks::UTF8(|number, line| {
        let start_line = number as usize;
        let offset = document.text.split_inclusive('\n').take(start_line - 1).map(str::len).sum();
        matches.push(Excerpt {
            path: path.to_owned(),
            start_line,
            division: document.division_at(offset),
            title: String::new(),
            text: start_within(line.trim_end(), MATCHED_LINE_TOKENS).to_owned(),
        });
        Ok(matches.len() <= MOST_MATCHES_IN_A_FILE)
    });
    Searcher::new().search_slice(matcher, document.text.as_bytes(), sink).ok()?;
    Some(matches).filter(|matches| !matches.is_empty())
}

impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        spec(
            "glob",
            "Find files by name, like src/**/*.rs.",
            json!({"pattern": {"type": "string"}}),
            &["pattern"],
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let GlobArguments { pattern } = parse(arguments)?;
        Ok(listing(&files_matching(scope, Some(pattern))?, "no files match", scope.budget))
    }
}

impl Tool for ListDir {
    fn spec(&self) -> ToolSpec {
        spec("list_dir", "List a folder.", json!({"path": {"type": "string"}}), &["path"])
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

/// The files of the workspace and its sources that the index would take by their names.
fn files_matching(scope: &Scope, glob: Option<String>) -> Result<Vec<String>> {
    let filter = Filter::new(scope.workspace(), glob.filter(|glob| !glob.is_empty()).as_slice())?;
    let files = scan_under(scope.workspace(), roots(scope.workspace())?).files;
    Ok(files.into_iter().map(|file| file.path).filter(|path| filter.matches(path)).collect())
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
