//! JSON, YAML and TOML divide between their keys, as near the top as their size allows, and a chunk is
//! titled with the path of keys that leads to it.
//!
//! Keys are found by their look. A parser would refuse the comments, templates and unfinished edits
//! that such files are full of.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::code::{DEEPEST_CUT, is_too_large, titled};
use super::definitions::{Definition, DefinitionKind, Placed};
use super::extent::Lines;
use super::pack::Cut;
use super::{Piece, TITLE_SEPARATOR, title_part};
use crate::source::DataSyntax;
use crate::text::lines_with_ranges;

/// A `?` after it lets a string that is never closed end with its line, which is then scanned only once.
const STRING: &str = r#""(?:[^"\\\n]|\\.)*""#;

/// A key, or an item of a list, which has no name. It holds all that follows, up to a key that is no deeper.
struct Key {
    offset: usize,
    depth: usize,
    name: String,
}

pub fn pieces(text: &str, syntax: DataSyntax) -> Vec<Piece> {
    let entries = entries(text, syntax);
    let is_large: Vec<_> = entries.iter().map(|entry| is_too_large(text, entry.range.clone())).collect();
    let mut cuts: Vec<Cut> = Vec::new();
    for (index, KeyNode { range, parent, previous, .. }) in entries.iter().enumerate() {
        let is_new = cuts.last().is_none_or(|cut| cut.offset < range.start);
        if is_new && text[..range.start].ends_with('\n') && parent.is_none_or(|parent| is_large[parent]) {
            // An entry that needs several chunks shares none with its neighbours.
            let is_firm = is_large[index] || previous.is_some_and(|previous| is_large[previous]);
            cuts.push(Cut { offset: range.start, is_firm });
        }
    }
    titled(text, &cuts, &named(text, entries))
}

pub fn outline(text: &str, syntax: DataSyntax) -> Vec<Definition> {
    named(text, entries(text, syntax)).into_iter().map(|placed| placed.definition).collect()
}

/// The keys, without the items of lists.
fn named(text: &str, entries: Vec<KeyNode>) -> Vec<Placed> {
    // For each entry, how many keys enclose its children.
    let (lines, mut depths) = (Lines::of(text), Vec::<usize>::new());
    let place = |KeyNode { range, name, parent, .. }| {
        let depth = parent.map_or(0, |parent| depths[parent]);
        depths.push(depth + usize::from(!name.is_empty()));
        let definition = Definition::of_section(DefinitionKind::Key, name, depth, lines.span(range.clone()));
        (!definition.title.is_empty()).then_some(Placed { range, definition })
    };
    entries.into_iter().filter_map(place).collect()
}

/// A key with its value, and the positions of its parent and of the sibling before it.
struct KeyNode {
    range: Range<usize>,
    name: String,
    parent: Option<usize>,
    previous: Option<usize>,
}

fn entries(text: &str, syntax: DataSyntax) -> Vec<KeyNode> {
    let keys = match syntax {
        DataSyntax::Json => json_keys(text),
        DataSyntax::Yaml => yaml_keys(text),
        DataSyntax::Toml => toml_keys(text),
    };
    let (mut entries, mut open) = (Vec::<KeyNode>::new(), Vec::<(usize, usize)>::new());
    for Key { offset, depth, name } in keys {
        let earliest = entries.last().map_or(0, |last| last.range.start);
        let (start, mut previous) = (earliest + start_with_comments(&text[earliest..offset]), None);
        while let Some((_, closed)) = open.pop_if(|(outer, _)| *outer >= depth) {
            entries[closed].range.end = start;
            previous = Some(closed);
        }
        if open.len() < DEEPEST_CUT {
            let parent = open.last().map(|&(_, parent)| parent);
            open.push((depth, entries.len()));
            entries.push(KeyNode { range: start..text.len(), name, parent, previous });
        }
    }
    entries
}

/// Where the key after this text starts, with its indentation and the comments right above it.
fn start_with_comments(before: &str) -> usize {
    let above = before.trim_end_matches([' ', '\t']);
    if !above.ends_with('\n') {
        return before.len();
    }
    let is_comment = |line: &&str| line.trim_start().starts_with('#') || line.trim_start().starts_with("//");
    above.len() - above.split_inclusive('\n').rev().take_while(is_comment).map(str::len).sum::<usize>()
}

fn json_keys(text: &str) -> Vec<Key> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"{STRING}?(?:[ \t]*:)?|//.*|/\*(?s:.*?)(?:\*/|\z)|[\[\]{{}}]")));
    let (mut keys, mut brackets) = (Vec::new(), Vec::new());
    for token in TOKEN.find_iter(text) {
        let (offset, depth) = (token.start(), brackets.len());
        match token.as_str() {
            bracket @ ("{" | "[") => {
                if brackets.last() != Some(&"{") {
                    keys.push(Key { offset, depth, name: String::new() });
                }
                brackets.push(bracket);
            }
            "}" | "]" => brackets.truncate(depth.saturating_sub(1)),
            key if key.starts_with('"') && key.ends_with(':') => {
                let key = key.trim_end_matches(':');
                let name = serde_json::from_str(key).unwrap_or_else(|_| key.to_owned());
                keys.push(Key { offset, depth, name: title_part(&name) });
            }
            _ => {}
        }
    }
    keys
}

fn yaml_keys(text: &str) -> Vec<Key> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let key = format!(r#"({STRING}|'[^']*'|[^\s#"'\[{{][^#]*?) *:(?: |$)"#);
        pattern(&format!(r"^ *(-(?: +|$))?(?:{key})? *([|>][-+0-9]* *(?:#|$))?"))
    });
    // Lines that are indented beyond this are the text of a block scalar.
    let (mut keys, mut scalar_column) = (Vec::new(), None);
    for (range, line) in lines_with_ranges(text).filter(|(_, line)| !line.trim().is_empty()) {
        let indentation = line.len() - line.trim_start_matches(' ').len();
        if scalar_column.is_some_and(|column| indentation > column) {
            continue;
        }
        let Some(found) = LINE.captures(line.trim_end()) else { continue };
        let (dash, key) = (found.get(1), found.get(2));
        // An item may stand in the same column as the key that holds it.
        let at = |column: usize, is_item: bool, name: &str| Key {
            offset: range.start + column,
            depth: 2 * column + usize::from(is_item),
            name: unquoted(name),
        };
        keys.extend(line.starts_with("---").then(|| at(0, false, "")));
        keys.extend(dash.map(|dash| at(dash.start(), true, "")));
        keys.extend(key.map(|key| at(key.start(), false, key.as_str())));
        scalar_column = found.get(3).and(key.or(dash)).map(|owner| owner.start());
    }
    keys
}

fn toml_keys(text: &str) -> Vec<Key> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let part = format!(r"(?:[A-Za-z0-9_-]+|{STRING}|'[^'\n]*')");
        let path = format!(r"{part}(?: *\. *{part})*");
        let skipped = format!(r#"(?s:""".*?(?:"""|\z)|'''.*?(?:'''|\z))|{STRING}?|'[^'\n]*'|#.*"#);
        let token =
            format!(r"(?m)^[ \t]*(?:\[\[? *({path}) *\]\]?[ \t]*(?:#.*)?$|({path})[ \t]*=)|{skipped}");
        [pattern(&token), pattern(&part)]
    });
    let [token, part] = &*PATTERNS;
    let mut is_in_table = false;
    let key = |found: regex::Captures| {
        let (table, path) = (found.get(1), found.get(1).or(found.get(2))?);
        let parts = part.find_iter(path.as_str()).take(DEEPEST_CUT).map(|part| unquoted(part.as_str()));
        is_in_table |= table.is_some();
        Some(Key {
            offset: found.get_match().start(),
            depth: usize::from(is_in_table && table.is_none()),
            name: parts.collect::<Vec<_>>().join(TITLE_SEPARATOR),
        })
    };
    token.captures_iter(text).filter_map(key).collect()
}

fn unquoted(key: &str) -> String {
    title_part(key.trim_matches(['"', '\'']))
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
