//! The `grep` tool: the lines that match a regex, in the files as they are now.

use anyhow::{Result, anyhow, ensure};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, sinks};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::bounds::readable;
use super::caller::Caller;
use super::clip::start_within;
use super::listing::files_matching;
use super::output::HINT_TOKENS;
use super::{Excerpt, GLOB, Output, parse};
use crate::collection::Corpus;
use crate::llm::{Cancelled, ToolSpec};
use crate::masking::masked;
use crate::source::FileType;
use crate::text::counted;

const MOST_MATCHES: usize = 100;
/// Enough to see what a file is about, without its crowding out the others.
const MOST_MATCHES_IN_A_FILE: usize = 20;
const MATCHED_LINE_TOKENS: usize = 100;
/// Files are searched in parallel this many at a time, so that a common word does not read them all.
const FILES_AT_A_TIME: usize = 256;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// A regex; case counts only if it has a capital
    pattern: String,
    #[schemars(description = GLOB)]
    glob: Option<String>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Arguments>("grep", "Find lines that match a regex.")
}

pub fn grep(arguments: &Value, caller: &Caller) -> Result<Output> {
    let (Arguments { pattern, glob }, corpus) = (parse(arguments)?, caller.corpus);
    let matcher = RegexMatcherBuilder::new()
        .case_smart(true)
        .multi_line(true)
        .line_terminator(Some(b'\n'))
        .build(&pattern)
        .map_err(|error| anyhow!("the pattern is not a valid regex: {error}"))?;

    let (paths, mut output) = files_matching(corpus, glob.as_deref())?;
    let (mut room, mut hint) = (caller.budget.saturating_sub(HINT_TOKENS + output.tokens()), String::new());
    for paths in paths.chunks(FILES_AT_A_TIME) {
        ensure!(!caller.cancel.is_cancelled(), Cancelled);
        let search = |path: &String| matches_in(corpus, path, &matcher);
        // To open a file that has just changed, a collection takes a lock and uses rayon, whose threads must not wait.
        let found: Vec<_> = match corpus.names().next() {
            Some(_) => paths.iter().filter_map(search).collect(),
            None => paths.par_iter().filter_map(search).collect(),
        };
        for mut matches in found {
            if !readable(corpus, &matches[0].path).is_ok_and(|path| caller.may_read(&path)) {
                continue;
            }
            if matches.len() > MOST_MATCHES_IN_A_FILE {
                matches.truncate(MOST_MATCHES_IN_A_FILE);
                hint = format!("(only the first {MOST_MATCHES_IN_A_FILE} matches of a file are shown)");
            }
            for excerpt in matches {
                if excerpt.tokens() > room || output.excerpts.len() == MOST_MATCHES {
                    output.text += "(more matches are not shown; narrow the pattern or the glob)";
                    return Ok(output);
                }
                room -= excerpt.tokens();
                output.excerpts.push(excerpt);
            }
        }
    }
    output.text += if output.excerpts.is_empty() { "no matches" } else { hint.as_str() };
    let unread = paths.iter().filter(|path| FileType::of(path).is_binary()).count();
    if unread > 0 {
        output.text +=
            &format!("\n(grep does not look in {}, such as PDFs; search does)", counted(unread, "document"));
    }
    Ok(output)
}

/// Matches in the text that `read` shows, so that the line numbers agree. `None` if there are none.
fn matches_in(corpus: &Corpus, path: &str, matcher: &RegexMatcher) -> Option<Vec<Excerpt>> {
    // Parsing every such file would take minutes, and `search` covers them.
    if FileType::of(path).is_binary() {
        return None;
    }
    let document = corpus.read_document(path).ok()?;
    // Whether a pattern matches would otherwise tell a credential, letter by letter.
    let searched = if corpus.workspace.masker.is_unmasked(path) {
        document.text.as_str().into()
    } else {
        masked(&document.text)
    };
    let mut matches = Vec::new();
    let sink = sinks::UTF8(|number, _| {
        let start_line = number as usize;
        let offset: usize = document.text.split_inclusive('\n').take(start_line - 1).map(str::len).sum();
        let line = document.text[offset..].lines().next().unwrap_or_default();
        matches.push(Excerpt {
            path: path.to_owned(),
            start_line,
            division: document.division_at(offset),
            title: String::new(),
            text: start_within(line.trim_end(), MATCHED_LINE_TOKENS).to_owned(),
            computation: None,
        });
        Ok(matches.len() <= MOST_MATCHES_IN_A_FILE)
    });
    Searcher::new().search_slice(matcher, searched.as_bytes(), sink).ok()?;
    Some(matches).filter(|matches| !matches.is_empty())
}
