//! The properties in a block of YAML or TOML at the top of a Markdown file.

use std::ops::Range;

use yaml_rust2::parser::{Event, Parser};

use crate::text::{lines_with_ranges, trimmed};

const LABEL_KEYS: &[&str] =
    &["tags", "keywords", "aliases", "categories", "description", "summary", "author"];
/// Every chunk of the document carries its labels.
const MOST_LABEL_BYTES: usize = 500;
/// Each value has a copy of its key, so these two bound the memory. What is past them is data, and no property.
const MOST_PROPERTIES: usize = 10_000;
const LONGEST_KEY: usize = 256;

#[derive(Default)]
pub struct FrontMatter {
    /// Where the document proper starts.
    pub end: usize,
    /// Where each outermost key is, with its value.
    pub fields: Vec<Range<usize>>,
    pub properties: Vec<Property>,
}

/// One value, under the outermost key that holds it.
pub struct Property {
    pub key: String,
    pub value: String,
    /// It is in a list or a mapping.
    pub is_item: bool,
}

/// A line, from 1, and what is wrong with it.
pub type Fault = (usize, String);

/// What stands between two fences at the top of a text.
struct Fenced {
    is_yaml: bool,
    block: Range<usize>,
    /// Of the closing fence.
    end: usize,
}

fn fenced(text: &str) -> Result<Option<Fenced>, Fault> {
    let mut lines = lines_with_ranges(text).map(|(range, line)| (range, line.trim_end()));
    let Some((opening, fence)) = lines.next().filter(|(_, line)| matches!(*line, "---" | "+++")) else {
        return Ok(None);
    };
    let closing = lines.find(|(_, line)| *line == fence || *line == "...");
    let (closing, _) = closing.ok_or_else(|| (1, format!("the front matter has no closing `{fence}`")))?;
    Ok(Some(Fenced { is_yaml: fence == "---", block: opening.end..closing.start, end: closing.end }))
}

/// Reads the front matter. A block that is no valid mapping is part of the document, though it may give properties.
pub fn front_matter(text: &str) -> FrontMatter {
    let read = || {
        let Fenced { is_yaml, block, end } = fenced(text).ok()??;
        let (block, fields) = (&text[block.clone()].replace('\u{A0}', " "), fields(text, block));
        let valid = match is_yaml {
            true => read_yaml(block).ok().filter(|_| !fields.is_empty()),
            false => Some(read_toml(block)?),
        };
        Some(match valid {
            Some(properties) => FrontMatter { end, fields, properties },
            None => FrontMatter { properties: read_loose_yaml(block, &[]).ok()?, ..FrontMatter::default() },
        })
    };
    read().unwrap_or_default()
}

/// For a file whose front matter holds settings, as a rule's does. Loosely written YAML counts as front matter,
/// and a block that cannot be read is a fault. The `structured` keys keep their own quotes and brackets.
pub fn front_matter_or_fault(text: &str, structured: &[&str]) -> Result<FrontMatter, Fault> {
    let Some(Fenced { is_yaml, block, end }) = fenced(text)? else { return Ok(FrontMatter::default()) };
    let (block, fields) = (&text[block.clone()], fields(text, block));
    let properties = match is_yaml {
        true => read_loose_yaml(block, structured)
            .map_err(|(line, fault)| (1 + line.clamp(1, block.lines().count().max(1)), fault))?,
        false => read_toml(block).ok_or_else(|| (1, "the front matter is not TOML".to_owned()))?,
    };
    Ok(FrontMatter { end, fields, properties })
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
    pub fn title(&self) -> Option<&str> {
        self.values(&["title"]).next()
    }

    /// The values that describe the whole document, and are searched as its title is.
    pub fn labels(&self) -> String {
        self.values(LABEL_KEYS).fold(String::new(), |labels, value| {
            if labels.len() + value.len() < MOST_LABEL_BYTES { labels + value + " " } else { labels }
        })
    }

    fn values(&self, keys: &'static [&str]) -> impl Iterator<Item = &str> {
        let is_wanted = move |property: &&Property| {
            self.end > 0 && keys.iter().any(|key| key.eq_ignore_ascii_case(&property.key))
        };
        self.properties.iter().filter(is_wanted).map(|property| property.value.as_str())
    }
}

fn keep(properties: &mut Vec<Property>, key: &str, value: String, is_item: bool) {
    if !value.is_empty() && key.len() <= LONGEST_KEY && properties.len() < MOST_PROPERTIES {
        properties.push(Property { key: key.to_owned(), value, is_item });
    }
}

/// Reads events rather than loading a tree, in which aliases could multiply without bound.
fn read_yaml(yaml: &str) -> Result<Vec<Property>, Fault> {
    let mut parser = Parser::new_from_str(yaml);
    let (mut properties, mut depth, mut key) = (Vec::new(), 0, None::<String>);
    loop {
        let (event, marker) = (parser.next_token()).map_err(|error| {
            (error.marker().line(), format!("the front matter is not YAML: {}", error.info()))
        })?;
        match event {
            Event::StreamEnd => return Ok(properties),
            Event::MappingStart(..) => depth += 1,
            Event::SequenceStart(..) if depth > 0 => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Scalar(name, ..) if depth == 1 && key.is_none() => {
                key = Some(name);
                continue;
            }
            Event::Scalar(value, ..) if matches!(&*value, "" | "~" | "null") => {}
            Event::Scalar(..) | Event::SequenceStart(..) if depth == 0 => {
                return Err((marker.line(), "the front matter is not a list of `field: value`".to_owned()));
            }
            Event::Scalar(value, ..) => {
                keep(&mut properties, key.as_deref().unwrap_or_default(), value, depth > 1)
            }
            _ => {}
        }
        key = key.filter(|_| depth > 1);
    }
}

/// Cursor writes `globs: *.ts, *.tsx`, and people write colons in titles. Neither is YAML until it is quoted.
fn read_loose_yaml(yaml: &str, structured: &[&str]) -> Result<Vec<Property>, Fault> {
    let quoted = |line: &str| {
        let is_field = line.starts_with(char::is_alphabetic);
        let (head, value) = match line.trim_start().strip_prefix("- ") {
            Some(item) => line.split_at(line.len() - item.len()),
            None => line.split_at(line.find(':').filter(|_| is_field)? + 1),
        };
        let value = value.trim();
        let is_read_as_yaml = !is_field || structured.contains(&head.trim_end_matches(':'));
        let is_yaml = value.is_empty()
            || value.starts_with(['|', '>'])
            || (is_read_as_yaml && value.starts_with(['"', '\'', '[', '{']));
        (!is_yaml).then(|| format!("{head} {}", serde_json::Value::from(value)))
    };
    read_yaml(yaml).or_else(|_| {
        read_yaml(&String::from_iter(
            yaml.lines().map(|line| quoted(line).unwrap_or_else(|| line.to_owned()) + "\n"),
        ))
    })
}

fn read_toml(toml: &str) -> Option<Vec<Property>> {
    fn add(properties: &mut Vec<Property>, key: &str, value: toml::Value, is_item: bool) {
        let value = match value {
            toml::Value::Array(items) => {
                return items.into_iter().for_each(|item| add(properties, key, item, true));
            }
            toml::Value::Table(table) => {
                return table.into_iter().for_each(|(_, item)| add(properties, key, item, true));
            }
            toml::Value::String(text) => text,
            toml::Value::Datetime(time) => time.to_string(),
            other => other.to_string(),
        };
        keep(properties, key, value, is_item);
    }
    let (table, mut properties) = (toml::from_str::<toml::Table>(toml).ok()?, Vec::new());
    table.into_iter().for_each(|(key, value)| add(&mut properties, &key, value, false));
    Some(properties)
}
