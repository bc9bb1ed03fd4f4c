//! The tools that change files: `write` and `edit`.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use similar::TextDiff;

use super::{Effect, Output, Scope, Tool, parse, spec};
use crate::atomic::{self, draft_beside};
use crate::llm::ToolSpec;
use crate::masking::MASK;
use crate::source::{FileType, Reason, read_document};
use crate::text::{count_newlines, counted};
use crate::tools::bounds::{Place, writable};
use crate::workspace::Workspace;

/// Sub-agents run side by side, and one's edit must not undo another's.
static EDITING: Mutex<()> = Mutex::new(());

pub struct Write;
pub struct Edit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteArguments {
    path: String,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EditArguments {
    path: String,
    old_content: String,
    new_content: String,
}

impl Tool for Write {
    fn spec(&self) -> ToolSpec {
        spec::<WriteArguments>("write", "Create a new file.")
    }

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn preview(&self, arguments: &Value, scope: &Scope) -> Result<String> {
        let WriteArguments { path, content } = parse(arguments)?;
        Ok(diff(&vacant(scope.workspace(), &path)?.path, "", &content))
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let WriteArguments { path, content } = parse(arguments)?;
        let place = vacant(scope.workspace(), &path)?;
        let create = || -> std::io::Result<_> {
            Ok(draft_beside(&place.absolute, content.as_bytes(), None)?.persist_noclobber(&place.absolute)?)
        };
        create().with_context(|| format!("cannot write {path}"))?;
        Ok(Output::text(format!("created {} with {}", place.path, counted(content.lines().count(), "line"))))
    }
}

fn vacant(workspace: &Workspace, path: &str) -> Result<Place> {
    let place = writable(workspace, path)?;
    ensure!(!place.absolute.exists(), "{path} exists already; change it with edit");
    Ok(place)
}

impl Tool for Edit {
    fn spec(&self) -> ToolSpec {
        spec::<EditArguments>("edit", "Replace text that occurs exactly once in a file.")
    }

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn preview(&self, arguments: &Value, scope: &Scope) -> Result<String> {
        let edited = Edited::work_out(scope.workspace(), &parse(arguments)?)?;
        Ok(diff(&edited.place.path, &edited.before, &edited.after))
    }

    /// The edit is worked out again, since the file may have changed while the user was deciding.
    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let _editing = EDITING.lock();
        let Edited { place, bytes, line, .. } = Edited::work_out(scope.workspace(), &parse(arguments)?)?;
        let replace = || -> std::io::Result<_> {
            let permissions = place.absolute.metadata()?.permissions();
            atomic::replace(draft_beside(&place.absolute, &bytes, Some(permissions))?, &place.absolute)
        };
        replace().with_context(|| format!("cannot write {}", place.path))?;
        Ok(Output::text(format!("edited {} at line {line}", place.path)))
    }
}

struct Edited {
    place: Place,
    before: String,
    after: String,
    /// `after`, in the file's own encoding.
    bytes: Vec<u8>,
    line: usize,
}

impl Edited {
    fn work_out(workspace: &Workspace, arguments: &EditArguments) -> Result<Self> {
        let EditArguments { path, old_content, new_content } = arguments;
        let place = writable(workspace, path)?;
        ensure!(place.absolute.exists(), "{path} does not exist; create it with write");
        ensure!(!place.absolute.metadata()?.permissions().readonly(), "{path} is read-only");
        ensure!(!FileType::of(&place.path).is_binary(), "{path} is not a text file");
        match read_document(workspace, &place.path) {
            Err(skip) if skip.reason != Reason::Empty => bail!("{path} {skip}"),
            _ => {}
        }

        let original = std::fs::read(&place.absolute).with_context(|| format!("cannot read {path}"))?;
        let (encoding, mark) =
            Encoding::for_bom(&original).unwrap_or((workspace.settings().encodings.of(&place.path), 0));
        let (mark, body) = original.split_at(mark);
        let before = encoding.decode_without_bom_handling(body).0.into_owned();
        ensure!(
            encode(encoding, &before).as_deref() == Some(body),
            "{path} is not valid {}, so an edit would damage it",
            encoding.name()
        );
        let (after, line) = replace_once(&before, old_content, new_content).with_context(|| path.clone())?;
        let body = encode(encoding, &after).with_context(|| {
            format!("new_content has characters that {path}, in {}, cannot hold", encoding.name())
        })?;
        Ok(Self { place, before, after, bytes: [mark, &body].concat(), line })
    }
}

fn encode(encoding: &'static Encoding, text: &str) -> Option<Vec<u8>> {
    // encoding_rs reads UTF-16, but does not write it.
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Some(text.encode_utf16().flat_map(to_bytes).collect());
    }
    let (bytes, _, is_lossy) = encoding.encode(text);
    (!is_lossy).then(|| bytes.into_owned())
}

/// The new text, and the line of the change. A line end matches any line end, and new lines end as their neighbours do.
fn replace_once(text: &str, old: &str, new: &str) -> Result<(String, usize)> {
    let [plain, old, new] = [text, old, new].map(|text| text.replace("\r\n", "\n"));
    ensure!(old != new, "old_content and new_content are the same");
    ensure!(!old.is_empty() || text.is_empty(), "old_content is empty; give the text to replace");
    let start = plain.find(&old).context(match old.contains(MASK) {
        true => "old_content holds the mask of a credential; change only the text around it",
        false => "old_content does not occur; read the file, and copy it exactly",
    })?;
    let line_at = |offset: usize| count_newlines(&plain[..offset]) + 1;
    let next = plain.ceil_char_boundary(start + 1);
    if let Some(again) = plain[next..].find(&old).filter(|_| !old.is_empty()) {
        let (first, second) = (line_at(start), line_at(next + again));
        bail!(
            "old_content occurs more than once (lines {first} and {second}); include more of the text around it"
        );
    }

    let in_text = |offset: usize| {
        let returns = text.match_indices("\r\n").enumerate();
        offset + returns.take_while(|(removed, (at, _))| at - removed < offset).count()
    };
    let (from, to) = (in_text(start), in_text(start + old.len()));
    let nearest_line_end = text[from..].find('\n').map(|at| from + at).or(text.rfind('\n'));
    let new = if nearest_line_end.is_some_and(|at| text[..at].ends_with('\r')) {
        new.replace('\n', "\r\n")
    } else {
        new
    };
    Ok(([&text[..from], &new, &text[to..]].concat(), line_at(start)))
}

fn diff(path: &str, before: &str, after: &str) -> String {
    let (before, after) = (before.replace("\r\n", "\n"), after.replace("\r\n", "\n"));
    let diff =
        TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before.as_str(), after.as_str());
    format!("--- {path}\n+++ {path}\n{}", diff.unified_diff().missing_newline_hint(false))
}

#[cfg(test)]
mod tests {
    use super::replace_once;

    #[test]
    fn an_edit_leaves_every_other_byte_alone() {
        for (text, old, new, expected) in [
            ("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
            ("a\r\nb\nc\r\nd", "b", "x\ny", "a\r\nx\ny\nc\r\nd"),
            ("a\r\nb", "\nb", "\n字\nc", "a\r\n字\r\nc"),
            ("a\r\nb\r\n", "a\r\n", "", "b\r\n"),
            ("", "", "new\n", "new\n"),
        ] {
            assert_eq!(replace_once(text, old, new).unwrap().0, expected, "{text:?}");
        }
    }

    #[test]
    fn overlapping_matches_are_ambiguous() {
        assert!(replace_once("字字字", "字字", "b").unwrap_err().to_string().contains("more than once"));
    }
}
