//! The Markdown file of a rule, a skill or a sub-agent: the settings in its front matter, and its body.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use crate::bundle::Origin;
use crate::chunk::front_matter_or_fault;
use crate::text::count_newlines;

/// The fields whose values kb reads as YAML lists or blocks.
const STRUCTURED_FIELDS: &[&str] = &["name", "description", "paths", "keywords", "tools", "disallowedTools"];

const UNSUPPORTED_FIELDS: &[&str] = &["hooks", "mcpServers", "permissionMode", "isolation"];

/// Each field's scalars: one, or the items of a list.
type Fields = HashMap<String, Vec<String>>;

pub struct Page {
    fields: Fields,
    pub body: String,
}

impl Page {
    pub fn read(origin: &Origin, path: &Path) -> Result<Self> {
        Self::parse(&origin.read(path)?)
            .map_err(|(line, fault)| anyhow!("{}, line {line}: {fault}", origin.show(path)))
    }

    fn parse(text: &str) -> Result<Self, (usize, String)> {
        let front_matter = front_matter_or_fault(text, STRUCTURED_FIELDS)?;
        if let Some(at) = text[..front_matter.end].find("PreToolUse:") {
            return Err((
                count_newlines(&text[..at]) + 1,
                "kb cannot run a guard from front matter".to_owned(),
            ));
        }
        let mut fields = Fields::new();
        for property in front_matter.properties {
            fields.entry(property.key).or_default().push(property.value);
        }
        Ok(Self { fields, body: text[front_matter.end..].trim().to_owned() })
    }

    /// A field's text, on one line.
    pub fn text(&self, field: &str) -> Option<String> {
        let words: Vec<_> =
            self.fields.get(field)?.iter().flat_map(|value| value.split_whitespace()).collect();
        Some(words.join(" ")).filter(|text| !text.is_empty())
    }

    pub fn required(&self, field: &str, origin: &Origin, path: &Path) -> Result<String> {
        self.text(field)
            .with_context(|| format!("{}, line 1: the front matter has no `{field}`", origin.show(path)))
    }

    /// A warning if it sets something that may be a need, and that kb does not act on.
    pub fn unsupported(&self, origin: &Origin, path: &Path) -> Option<String> {
        let found = UNSUPPORTED_FIELDS.iter().filter(|field| self.fields.contains_key(**field));
        let found = found.filter(|field| **field != "permissionMode" || !self.only_plans());
        let names = found.map(|field| format!("`{field}`")).collect::<Vec<_>>().join(", ");
        (!names.is_empty()).then(|| format!("{}: kb ignores {names} in front matter", origin.show(path)))
    }

    pub fn only_plans(&self) -> bool {
        self.text("permissionMode").is_some_and(|mode| mode == "plan")
    }

    pub fn flag(&self, field: &str) -> Option<bool> {
        self.text(field).map(|text| text.eq_ignore_ascii_case("true"))
    }

    /// A YAML list, or text with commas. A comma in braces or brackets, as in `*.{ts,tsx}`, does not divide.
    pub fn list(&self, field: &str) -> Vec<String> {
        let mut items = Vec::new();
        for value in self.fields.get(field).into_iter().flatten() {
            let value = value.strip_prefix('[').and_then(|value| value.strip_suffix(']')).unwrap_or(value);
            let mut depth = 0_i32;
            let divides = |c: char| {
                depth += i32::from(matches!(c, '{' | '(')) - i32::from(matches!(c, '}' | ')'));
                matches!(c, ',' | '，') && depth <= 0
            };
            items.extend(value.split(divides).map(|item| item.trim().trim_matches(['"', '\'']).to_owned()));
        }
        items.retain(|item| !item.is_empty());
        items
    }
}

#[cfg(test)]
mod tests {
    use super::Page;

    #[test]
    fn globs_are_read_however_they_are_written() {
        for globs in [
            "*.rs, src/**/*.{ts,tsx}",
            r#"["*.rs", "src/**/*.{ts,tsx}"]"#,
            "[*.rs, src/**/*.{ts,tsx}]",
            "\n  - *.rs\n  - src/**/*.{ts,tsx}",
            r#""*.rs", "src/**/*.{ts,tsx}""#,
        ] {
            let text =
                format!("---\ndescription: Use when: asked\nglobs: {globs}\nalwaysApply: false\n---\nBody");
            let page = Page::parse(&text).unwrap();
            assert_eq!(page.list("globs"), ["*.rs", "src/**/*.{ts,tsx}"], "{globs}");
            assert_eq!(page.text("description").unwrap(), "Use when: asked");
            assert_eq!((page.flag("alwaysApply"), &*page.body), (Some(false), "Body"));
        }
    }

    #[test]
    fn a_fault_is_placed_on_its_line() {
        assert_eq!(Page::parse("---\nname: a\ndescription: \"open\n---\n").err().unwrap().0, 3);
    }

    #[test]
    fn it_is_fenced_as_a_document_is() {
        for text in ["---\nname: a\n...\nBody", "+++\nname = 'a'\n+++\nBody"] {
            let page = Page::parse(text).unwrap();
            assert_eq!((page.text("name").as_deref(), &*page.body), (Some("a"), "Body"));
        }
        assert_eq!(Page::parse("---\n---\nBody").unwrap().body, "Body");
    }
}
