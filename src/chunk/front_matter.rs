//! The fields, title and tags in a block of YAML or TOML at the top of a Markdown file.

use std::ops::Range;

use yaml_rust2::parser::{Event, Parser};

use crate::text::{lines_with_ranges, trimmed};

const TAG_KEYS: &[&str] = &["tags", "keywords", "aliases", "categories", "description", "summary", "author"];
/// Every chunk of the document carries its tags.
const MOST_TAG_BYTES: usize = 500;

#[derive(Default)]
pub struct FrontMatter {
    /// Where the document proper starts.
    pub end: usize,
    pub title: Option<String>,
    pub tags: String,
    /// Each outermost key, with its value.
    pub fields: Vec<Range<usize>>,
}

/// Reads the front matter. A block that is no mapping is part of the document.
pub fn front_matter(text: &str) -> FrontMatter {
    let read = || {
        let mut lines = lines_with_ranges(text).map(|(range, line)| (range, line.trim_end()));
        let (opening, fence) = lines.next().filter(|(_, line)| matches!(*line, "---" | "+++"))?;
        let (closing, _) = lines.find(|(_, line)| *line == fence || *line == "...")?;
        let block = &text[opening.end..closing.start];
        let mut found = FrontMatter {
            end: closing.end,
            fields: fields(text, opening.end..closing.start),
            ..FrontMatter::default()
        };
        if fence == "---" {
            found.read_yaml(block)?
        } else {
            found.read_toml(block)?
        }
        Some(found)
    };
    read().unwrap_or_default()
}

/// A value goes on over the lines that are indented, are items, or close a bracket.
fn fields(text: &str, block: Range<usize>) -> Vec<Range<usize>> {
    let mut fields: Vec<Range<usize>> = Vec::new();
    for (range, line) in lines_with_ranges(&text[block.clone()]) {
        let range = trimmed(text, block.start + range.start..block.start + range.end);
        match fields.last_mut() {
            _ if range.is_empty() || line.starts_with('#') => {}
            Some(open) if line.starts_with([' ', '\t', '-', ']', '}']) => open.end = range.end,
            _ => fields.push(range),
        }
    }
    fields
}

impl FrontMatter {
    /// `key` is the outermost one that the value is under.
    fn add(&mut self, key: &str, value: String) {
        let key = key.to_lowercase();
        if key == "title" && self.title.is_none() && !value.is_empty() {
            self.title = Some(value);
        } else if TAG_KEYS.contains(&&*key) && self.tags.len() + value.len() < MOST_TAG_BYTES {
            self.tags += &(value + " ");
        }
    }

    /// Reads events rather than loading a tree, in which aliases could multiply without bound.
    fn read_yaml(&mut self, yaml: &str) -> Option<()> {
        let mut parser = Parser::new_from_str(yaml);
        let (mut depth, mut key) = (0, None::<String>);
        loop {
            match parser.next_token().ok()?.0 {
                Event::MappingStart(..) => depth += 1,
                Event::SequenceStart(..) if depth > 0 => depth += 1,
                Event::MappingEnd if depth == 1 => return Some(()),
                Event::Scalar(name, ..) if depth == 1 && key.is_none() => key = Some(name),
                Event::StreamStart | Event::DocumentStart => {}
                _ if depth == 0 => return None,
                event => {
                    match event {
                        Event::MappingEnd | Event::SequenceEnd => depth -= 1,
                        Event::Scalar(value, ..) => self.add(key.as_deref().unwrap_or_default(), value),
                        _ => {}
                    }
                    key = key.filter(|_| depth > 1);
                }
            }
        }
    }

    fn read_toml(&mut self, toml: &str) -> Option<()> {
        let table: toml::Table = toml::from_str(toml).ok()?;
        table.into_iter().for_each(|(key, value)| self.add_toml(&key, value));
        Some(())
    }

    fn add_toml(&mut self, key: &str, value: toml::Value) {
        match value {
            toml::Value::Array(items) => items.into_iter().for_each(|item| self.add_toml(key, item)),
            toml::Value::Table(table) => table.into_iter().for_each(|(_, item)| self.add_toml(key, item)),
            toml::Value::String(text) => self.add(key, text),
            other => self.add(key, other.to_string()),
        }
    }
}
