//! A Markdown file with YAML fields on top, read as leniently as the programs that such files are written for.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use yaml_rust2::parser::{Event, Parser};

use super::bundle::Origin;
use crate::text::lines_with_ranges;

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
        let mut lines = lines_with_ranges(text);
        let Some((opening, _)) = lines.next().filter(|(_, line)| line.trim_end() == "---") else {
            return Ok(Self { fields: Fields::new(), body: text.trim().to_owned() });
        };
        let (closing, _) = (lines.find(|(_, line)| line.trim_end() == "---"))
            .ok_or((1, "the front matter has no closing `---`".to_owned()))?;
        let yaml = &text[opening.end..closing.start];
        let fields = fields(yaml).or_else(|_| fields(&quote_loose_values(yaml)));
        let fields =
            fields.map_err(|(line, fault)| (1 + line.clamp(1, yaml.lines().count().max(1)), fault))?;
        Ok(Self { fields, body: text[closing.end..].trim().to_owned() })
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

    /// A warning if it sets something that may be a guard or a need, and that kb does not act on.
    pub fn unsupported(&self, origin: &Origin, path: &Path) -> Option<String> {
        let found = UNSUPPORTED_FIELDS.iter().filter(|field| self.fields.contains_key(**field));
        let names = found.map(|field| format!("`{field}`")).collect::<Vec<_>>().join(", ");
        (!names.is_empty()).then(|| format!("{}: kb ignores {names} in front matter", origin.show(path)))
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

/// Reads events rather than loading a tree, in which aliases could multiply without bound.
fn fields(yaml: &str) -> Result<Fields, (usize, String)> {
    let mut parser = Parser::new_from_str(yaml);
    let (mut fields, mut depth, mut field) = (Fields::new(), 0, None::<String>);
    loop {
        let (event, marker) = (parser.next_token()).map_err(|error| {
            (error.marker().line(), format!("the front matter is not YAML: {}", error.info()))
        })?;
        match event {
            Event::StreamEnd => return Ok(fields),
            Event::MappingStart(..) => depth += 1,
            Event::SequenceStart(..) if depth > 0 => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Scalar(name, ..) if depth == 1 && field.is_none() => {
                field = Some(name);
                continue;
            }
            Event::Scalar(value, ..) if matches!(&*value, "" | "~" | "null") => {}
            Event::Scalar(..) | Event::SequenceStart(..) if depth == 0 => {
                return Err((marker.line(), "the front matter is not a list of `field: value`".to_owned()));
            }
            Event::Scalar(value, ..) => {
                fields.entry(field.clone().unwrap_or_default()).or_default().push(value)
            }
            _ => {}
        }
        field = field.filter(|_| depth > 1);
    }
}

/// Cursor writes `globs: *.ts, *.tsx`, and people write colons in descriptions. Neither is YAML until quoted.
fn quote_loose_values(yaml: &str) -> String {
    let quoted = |line: &str| {
        let is_field = line.starts_with(char::is_alphabetic);
        let (head, value) = match line.trim_start().strip_prefix("- ") {
            Some(item) => line.split_at(line.len() - item.len()),
            None => line.split_at(line.find(':').filter(|_| is_field)? + 1),
        };
        let value = value.trim();
        let is_read_as_yaml = !is_field || STRUCTURED_FIELDS.contains(&head.trim_end_matches(':'));
        let is_yaml = value.is_empty()
            || value.starts_with(['|', '>'])
            || (is_read_as_yaml && value.starts_with(['"', '\'', '[', '{']));
        (!is_yaml).then(|| format!("{head} {}", serde_json::Value::from(value)))
    };
    yaml.lines().map(|line| quoted(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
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
}
