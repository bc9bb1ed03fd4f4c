//! Each message that can reach the page has its Chinese, in `src/web/page/chinese.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use crate::harness::files_under;

const TABLE: &str = "src/web/page/chinese.json";
const LITERAL: &str = r#""((?s:[^"\\]|\\.)*)""#;

/// Each file's path and its code, without comments or unit tests, and with each string on one line.
static SOURCES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let (root, unread) =
        (Path::new(env!("CARGO_MANIFEST_DIR")), Regex::new(r"(?m)^\s*//.*|\\\n\s*").unwrap());
    let files =
        files_under(&root.join("src")).into_iter().filter(|file| file.extension() == Some("rs".as_ref()));
    let read = |file: std::path::PathBuf| {
        let text = std::fs::read_to_string(&file).unwrap().replace('\r', "");
        let code = unread.replace_all(text.split("#[cfg(test)]\nmod tests {").next().unwrap(), "");
        (file.strip_prefix(root).unwrap().display().to_string(), code.into_owned())
    };
    files.map(read).collect()
});

/// The strings that follow a pattern, each with its file.
fn strings_after(pattern: &str) -> BTreeMap<String, &'static str> {
    let pattern = Regex::new(&format!(r"(?:{pattern})\s*{LITERAL}")).unwrap();
    let in_file = |(path, code): &'static (String, String)| {
        pattern
            .captures_iter(code)
            .map(|found| (found[1].replace("\\\"", "\""), path.as_str()))
            .collect::<Vec<_>>()
    };
    SOURCES.iter().flat_map(in_file).collect()
}

fn table() -> BTreeMap<String, String> {
    serde_json::from_str(include_str!("../../src/web/page/chinese.json")).unwrap()
}

#[test]
fn every_message_has_its_chinese() {
    let (kinds, table) = (strings_after(r"remark!\(|\.because\(|\.task\(|broken\([^,()]+,"), table());
    assert!(kinds.contains_key("holds no text") && kinds.contains_key("{subject}: {cause}"), "{kinds:?}");
    let lacking = kinds.iter().filter(|(kind, _)| !table.contains_key(*kind));
    let lines: Vec<_> =
        lacking.map(|(kind, path)| format!("  {}: \"…\",    (from {path})", json!(kind))).collect();
    assert!(
        lines.is_empty(),
        "Add these to {TABLE}, with the Chinese for each `…`. Keep each {{value}}, except the plural's {{s}}.\n{}",
        lines.join("\n")
    );
}

#[test]
fn a_reason_keeps_its_values_apart_from_its_words() {
    let flattened = strings_after(r"\.because\(\s*format!\(");
    assert!(
        flattened.is_empty(),
        "Use `remark!` and list the values, as in remark!(\"is {{size}} MB\", size = bytes >> 20), for: {flattened:#?}"
    );
}

#[test]
fn the_chinese_is_for_messages_that_exist_and_has_their_values() {
    let name = Regex::new(r"\{(\w+)\}").unwrap();
    let names_in = |text: &str| -> BTreeSet<String> {
        name.captures_iter(text).map(|found| found[1].to_owned()).filter(|name| name != "s").collect()
    };
    for (kind, chinese) in table() {
        let literal = json!(kind).to_string();
        assert!(SOURCES.iter().any(|(_, code)| code.contains(&literal)), "Remove {literal} from {TABLE}.");
        assert_eq!(names_in(&chinese), names_in(&kind), "the values of {literal} in {TABLE}");
    }
}
