//! What a note says about itself and other notes: its tags, aliases, properties and links.

use std::ops::Range;

use pulldown_cmark::{Event, Tag};
use serde::{Deserialize, Serialize};
use unicode_normalization::char::is_combining_mark;

use super::front_matter::Property;
use crate::source::FileType;
use crate::text::{normalize, single_spaced};

/// A longer value is compared by its start, and a longer wikilink is none.
const LONGEST_VALUE: usize = 300;
const TAG_KEYS: &[&str] = &["tags", "tag", "标签"];
const ALIAS_KEYS: &[&str] = &["aliases", "alias", "别名"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Annotation {
    Tag(String),
    /// Another name for the note.
    Alias(String),
    /// A key of the front matter, and one of its values.
    Property(String, String),
    /// The address of a Markdown link to another file, as it is written.
    Link(String),
    /// The `Note#Heading` of `[[Note#Heading|label]]`.
    Wikilink(String),
    /// A message starts here. It was sent on this day, counted from 1970.
    Message(Option<i32>),
}

/// Where a link leads, before the file has been looked for.
pub struct Target {
    pub path: String,
    /// A heading, its anchor, or the `^id` of a block.
    pub fragment: Option<String>,
}

impl Annotation {
    pub fn of_property(Property { key, value, is_item }: &Property) -> Vec<Self> {
        let is_among = |keys: &[&str]| keys.iter().any(|known| known.eq_ignore_ascii_case(key));
        let is_tag = is_among(TAG_KEYS);
        // Jekyll, and Obsidian before it had lists, take `tags: a b` for two.
        let divides = |c: char| !is_item && (matches!(c, ',' | '，' | '、') || (is_tag && c == ' '));
        let names = value.split(divides).map(unwrapped).filter(|name| !name.is_empty()).map(str::to_owned);
        let mut annotations = vec![Self::Property(key.clone(), value.clone())];
        if is_tag {
            annotations.extend(names.map(Self::Tag));
        } else if is_among(ALIAS_KEYS) {
            annotations.extend(names.map(Self::Alias));
        }
        annotations
    }

    pub fn target(&self) -> Option<Target> {
        let (Self::Link(address) | Self::Wikilink(address)) = self else { return None };
        let (path, fragment) =
            address.split_once('#').map_or((&**address, None), |(path, rest)| (path, Some(rest)));
        let decoded =
            |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some(match self {
            Self::Link(_) => Target {
                path: decoded(path.split('?').next().unwrap_or(path)),
                fragment: fragment.map(decoded),
            },
            _ => Target { path: path.trim().to_owned(), fragment: fragment.map(str::to_owned) },
        })
    }

    /// A link is filed under the name that it ends in, since which file has that name may change while the
    /// note does not. All of a site's pages may be called `index.md`, so their folder's name stands for theirs.
    pub fn link_term(path: &str) -> String {
        let names = path.rsplit('/').filter(|part| !part.is_empty()).map(note_name);
        let named =
            names.take_while(|name| name != "." && name != "..").find(|name| !FRONT_DOORS.contains(&&**name));
        format!("link:{}", named.unwrap_or_else(|| note_name(path)))
    }

    /// The term that finds it in the index.
    pub fn term(&self) -> String {
        match self {
            Self::Tag(tag) => format!("tag:{}", folded(tag).trim_matches(['#', '/'])),
            Self::Alias(alias) => format!("alias:{}", folded(alias)),
            Self::Property(key, value) => format!("property:{}={}", folded(key), folded(value)),
            Self::Message(day) => format!("message:{}", day.map(|day| day.to_string()).unwrap_or_default()),
            _ => Self::link_term(&self.target().map(|target| target.path).unwrap_or_default()),
        }
    }

    /// All the terms that it is filed under: the tag `a/b` is also the tag `a`.
    pub fn terms(&self) -> Vec<String> {
        let term = self.term();
        let parents = term.match_indices('/').filter(|_| matches!(self, Self::Tag(_)));
        parents.map(|(at, _)| term[..at].to_owned()).chain([term.clone()]).collect()
    }
}

/// The pages that a link to their folder opens.
pub const FRONT_DOORS: [&str; 3] = ["readme", "index", "_index"];

/// A path as links are compared with it: in lower case, and without the extension of Markdown.
pub fn note_path(path: &str) -> String {
    let stem = path.rsplit_once('.').filter(|_| FileType::of(path) == FileType::Markdown);
    normalize(stem.map_or(path, |(stem, _)| stem).trim_end_matches('/')).to_lowercase()
}

/// The last part of a [`note_path`].
pub fn note_name(path: &str) -> String {
    note_path(path.trim_end_matches('/').rsplit('/').next().unwrap_or_default())
}

fn folded(value: &str) -> String {
    single_spaced(&normalize(unwrapped(value))).to_lowercase().chars().take(LONGEST_VALUE).collect()
}

/// Without the quotes or brackets around it, so that `"[[Apollo]]"` is Apollo.
fn unwrapped(value: &str) -> &str {
    value.trim().trim_matches(['"', '\'', '[', ']'])
}

/// Gathers the tags and links of a text, while it is parsed.
#[derive(Default)]
pub struct Annotator {
    links: Vec<(usize, Annotation)>,
    /// Code and HTML, in which `#include` and `[[ -f x ]]` mean something else. In order.
    opaque: Vec<Range<usize>>,
}

impl Annotator {
    pub fn add(&mut self, event: &Event, range: Range<usize>) {
        match event {
            Event::Code(_) | Event::InlineHtml(_) | Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock) => {
                self.opaque.push(range)
            }
            Event::Start(Tag::Link { dest_url, link_type, .. }) => {
                let is_email = *link_type == pulldown_cmark::LinkType::Email;
                let has_scheme =
                    dest_url.split(['/', '#', '?']).next().is_some_and(|start| start.contains(':'));
                if !(is_email || has_scheme || dest_url.is_empty() || dest_url.starts_with(['#', '?'])) {
                    self.links.push((range.start, Annotation::Link(dest_url.to_string())));
                }
            }
            _ => {}
        }
    }

    /// Each with its offset, in order. The parser's own wikilinks would change what a reader sees, and
    /// so each vector; and it does not look into front matter, which ends at `body_start`.
    pub fn finish(self, text: &str, body_start: usize) -> Vec<(usize, Annotation)> {
        let is_prose = |&(at, _): &(usize, &str)| {
            let next = self.opaque.get(self.opaque.partition_point(|range| range.end <= at));
            next.is_none_or(|range| at < range.start) && !text[..at].ends_with('\\')
        };
        let wikilinks = text.match_indices("[[").filter(is_prose);
        let tags = text.match_indices('#').filter(|&(at, _)| at >= body_start).filter(is_prose);
        let mut found = self.links.clone();
        found.extend(wikilinks.filter_map(|(at, _)| Some((at, wikilink(&text[at + 2..])?))));
        found.extend(tags.filter_map(|(at, _)| Some((at, hashtag(&text[..at], &text[at + 1..])?))));
        found.sort_by_key(|(at, _)| *at);
        found
    }
}

fn wikilink(rest: &str) -> Option<Annotation> {
    let (inside, end) = rest.split_at(rest.find(['[', ']', '\n'])?);
    // In a table, the bar before the label is escaped.
    let address = inside.split('|').next()?.trim_end_matches('\\').trim();
    let is_link =
        end.starts_with("]]") && (1..=LONGEST_VALUE).contains(&address.len()) && !address.starts_with('#');
    is_link.then(|| Annotation::Wikilink(address.to_owned()))
}

/// As in Obsidian, a tag follows a space and is not all digits. In Chinese it may follow punctuation.
fn hashtag(before: &str, rest: &str) -> Option<Annotation> {
    let opens = |c: char| c.is_whitespace() || "，。；：、！？（）".contains(c);
    before.chars().next_back().is_none_or(opens).then_some(())?;
    let is_emoji = |c: char| matches!(c, '\u{2600}'..='\u{27BF}' | '\u{1F000}'..='\u{1FAFF}' | '\u{200D}');
    let belongs = |c: char| c.is_alphanumeric() || "_-/".contains(c) || is_combining_mark(c) || is_emoji(c);
    let tag = &rest[..rest.find(|c| !belongs(c)).unwrap_or(rest.len())];
    tag.contains(|c: char| c.is_alphabetic() || is_emoji(c)).then(|| Annotation::Tag(tag.to_owned()))
}
