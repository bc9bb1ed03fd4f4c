//! Text as lines of HTML, with the syntax of code marked by classes.

use std::sync::Arc;

use parking_lot::Mutex;
use tree_sitter_highlight::{HighlightConfiguration, HighlightEvent, Highlighter};

use crate::source::{FileType, Language};

/// The captures that have a colour, which are also the classes that carry it.
pub const CLASSES: [&str; 10] = [
    "attribute",
    "comment",
    "constant",
    "constructor",
    "function",
    "keyword",
    "number",
    "string",
    "tag",
    "type",
];
/// More than this takes over a second, and was seldom written by a person.
const LONGEST_HIGHLIGHTED: usize = 512 << 10;

/// Kotlin's grammar comes without one.
const KOTLIN_QUERY: &str = r#"
[(line_comment) (block_comment)] @comment
[(string_literal) (multiline_string_literal)] @string
[(number_literal) (float_literal)] @number
(user_type) @type
(function_declaration name: (identifier) @function)
["class" "else" "for" "fun" "if" "import" "interface" "object" "package" "return" "val" "var" "when" "while"] @keyword
"#;

pub fn lines(text: &str, file_type: FileType) -> Vec<String> {
    let highlighted = match file_type {
        FileType::Code(language) if text.len() <= LONGEST_HIGHLIGHTED => highlighted(text, language),
        _ => None,
    };
    highlighted.unwrap_or_else(|| text.lines().map(escape).collect())
}

/// The type of the code in a fence that is labelled so.
pub fn fenced_type(label: &str) -> FileType {
    let extension =
        match label.split([' ', ',', '{']).next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "c++" => "cpp",
            "csharp" | "c#" => "cs",
            "golang" => "go",
            "javascript" => "js",
            "kotlin" => "kt",
            "python" => "py",
            "ruby" => "rb",
            "rust" => "rs",
            "shell" => "sh",
            "typescript" => "ts",
            extension => return FileType::of(extension),
        };
    FileType::of(extension)
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn highlighted(code: &str, language: Language) -> Option<Vec<String>> {
    let configuration = configuration(language)?;
    let mut highlighter = Highlighter::new();
    let (mut html, mut open) = (String::new(), Vec::new());
    for event in highlighter.highlight(&configuration, code.as_bytes(), None, None, |_| None).ok()? {
        match event.ok()? {
            HighlightEvent::HighlightStart(highlight) => open.push(CLASSES[highlight.0]),
            HighlightEvent::HighlightEnd => drop(open.pop()),
            HighlightEvent::Source { start, end } => {
                let text = escape(code.get(start..end)?);
                html += &match open.last() {
                    // Each line closes what it opens, so that it can be shown alone.
                    Some(class) => {
                        let spans =
                            text.split('\n').map(|line| format!("<span class=\"{class}\">{line}</span>"));
                        spans.collect::<Vec<_>>().join("\n")
                    }
                    None => text,
                };
            }
        }
    }
    Some(html.split('\n').take(code.lines().count()).map(str::to_owned).collect())
}

/// Compiling a query takes longer than using it, so each is kept.
fn configuration(language: Language) -> Option<Arc<HighlightConfiguration>> {
    static COMPILED: Mutex<Vec<(Language, Arc<HighlightConfiguration>)>> = Mutex::new(Vec::new());
    let mut compiled = COMPILED.lock();
    if let Some((_, configuration)) = compiled.iter().find(|(known, _)| *known == language) {
        return Some(configuration.clone());
    }
    let mut configuration =
        HighlightConfiguration::new(language.grammar()?, "", &queries(language).concat(), "", "").ok()?;
    configuration.configure(&CLASSES);
    Some(compiled.push_mut((language, Arc::new(configuration))).1.clone())
}

/// A grammar that extends another needs that one's query too.
fn queries(language: Language) -> &'static [&'static str] {
    use tree_sitter_javascript::{HIGHLIGHT_QUERY as JAVASCRIPT, JSX_HIGHLIGHT_QUERY as JSX};
    use tree_sitter_typescript::HIGHLIGHTS_QUERY as TYPESCRIPT;
    match language {
        Language::C => &[tree_sitter_c::HIGHLIGHT_QUERY],
        Language::Cpp => &[tree_sitter_c::HIGHLIGHT_QUERY, tree_sitter_cpp::HIGHLIGHT_QUERY],
        Language::CSharp => &[tree_sitter_c_sharp::HIGHLIGHTS_QUERY],
        Language::Go => &[tree_sitter_go::HIGHLIGHTS_QUERY],
        Language::Java => &[tree_sitter_java::HIGHLIGHTS_QUERY],
        Language::JavaScript => &[JAVASCRIPT, JSX],
        Language::Kotlin => &[KOTLIN_QUERY],
        Language::Php => &[tree_sitter_php::HIGHLIGHTS_QUERY],
        Language::Python => &[tree_sitter_python::HIGHLIGHTS_QUERY],
        Language::Ruby => &[tree_sitter_ruby::HIGHLIGHTS_QUERY],
        Language::Rust => &[tree_sitter_rust::HIGHLIGHTS_QUERY],
        Language::Shell => &[tree_sitter_bash::HIGHLIGHT_QUERY],
        Language::Swift => &[tree_sitter_swift::HIGHLIGHTS_QUERY],
        Language::Tsx => &[JAVASCRIPT, JSX, TYPESCRIPT],
        Language::TypeScript => &[JAVASCRIPT, TYPESCRIPT],
        Language::Component | Language::Other => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_grammar_has_a_query_that_works() {
        for label in "c c++ c# go java js kotlin php python ruby rust shell swift tsx ts".split(' ') {
            let code = format!("{}x = \"<b>\";\n", if label == "php" { "<?php $" } else { "" });
            let lines = lines(&code, fenced_type(label));
            assert!(
                lines.len() == 1 && lines[0].contains("\"string\">") && !lines[0].contains("<b>"),
                "{label}: {lines:?}"
            );
        }
    }
}
