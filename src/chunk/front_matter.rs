//! The title and tags in a YAML block at the top of a Markdown file.

use yaml_rust2::parser::{Event, Parser};

use crate::text::lines_with_ranges;

const TAG_KEYS: &[&str] = &["tags", "keywords", "aliases", "categories", "description", "summary", "author"];
/// Every chunk of the document carries its tags.
const MOST_TAG_BYTES: usize = 500;

#[derive(Default)]
pub struct FrontMatter {
    /// Where the document proper starts.
    pub end: usize,
    pub title: Option<String>,
    pub tags: String,
}

/// Reads the front matter. A block that is no YAML mapping is part of the document.
pub fn front_matter(text: &str) -> FrontMatter {
    let mut lines = lines_with_ranges(text);
    let block = lines.next().filter(|(_, line)| line.trim_end() == "---").and_then(|(opening, _)| {
        let (closing, _) = lines.find(|(_, line)| matches!(line.trim_end(), "---" | "..."))?;
        Some((&text[opening.end..closing.start], closing.end))
    });
    block.and_then(|(yaml, end)| Some(FrontMatter { end, ..parse(yaml)? })).unwrap_or_default()
}

/// Reads events rather than loading a tree, in which aliases could multiply without bound.
fn parse(yaml: &str) -> Option<FrontMatter> {
    let mut parser = Parser::new_from_str(yaml);
    let mut found = FrontMatter::default();
    let (mut depth, mut key) = (0, None::<String>);
    loop {
        match parser.next_token().ok()?.0 {
            Event::MappingStart(..) => depth += 1,
            Event::SequenceStart(..) if depth > 0 => depth += 1,
            Event::MappingEnd if depth == 1 => return Some(found),
            Event::Scalar(name, ..) if depth == 1 && key.is_none() => key = Some(name.to_lowercase()),
            Event::StreamStart | Event::DocumentStart => {}
            _ if depth == 0 => return None,
            value => {
                match (value, key.as_deref().unwrap_or_default()) {
                    (Event::MappingEnd | Event::SequenceEnd, _) => depth -= 1,
                    (Event::Scalar(title, ..), "title") if depth == 1 && !title.is_empty() => {
                        found.title = Some(title)
                    }
                    (Event::Scalar(tag, ..), key)
                        if TAG_KEYS.contains(&key) && found.tags.len() + tag.len() < MOST_TAG_BYTES =>
                    {
                        found.tags += &(tag + " ");
                    }
                    _ => {}
                }
                key = key.filter(|_| depth > 1);
            }
        }
    }
}
