//! What a reader sees of Markdown, kept at the offsets that it has in the source.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

/// Stands for each byte of markup. Text files do not hold it, and it has no size in tokens.
const MARKUP: u8 = 0;

pub const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_FOOTNOTES);

/// Closing tags, tags with attributes and common bare ones. Others, such as `Vec<String>` or
/// `<your-name>`, are words that the writer meant to be read.
static HTML_TAG: LazyLock<Regex> = LazyLock::new(|| {
    let bare = "a|b|i|u|p|br|hr|em|ul|ol|li|td|th|tr|div|sub|sup|kbd|pre|code|span|table|thead|tbody|strong|details|summary|h[1-6]";
    Regex::new(&format!(r"(?-u)</[a-zA-Z0-9]+>|<(?:{bare}) ?/?>|<[a-zA-Z0-9]+\s+[a-zA-Z-]+=(?u:[^<>])*>"))
        .expect("the pattern is valid")
});

/// Builds a text as long as its source, in which link targets, anchors and escapes are blanked.
pub struct Visible<'a> {
    source: &'a str,
    bytes: Vec<u8>,
}

impl<'a> Visible<'a> {
    pub fn new(source: &'a str) -> Self {
        let blank = |byte: u8| if byte.is_ascii_whitespace() { byte } else { MARKUP };
        Self { source, bytes: source.bytes().map(blank).collect() }
    }

    pub fn add(&mut self, event: &Event, range: Range<usize>) {
        match event {
            // An entity such as `&amp;` reads as something shorter than its source.
            Event::Text(text) | Event::Code(text) if text.len() < range.len() => {
                self.bytes[range.clone()].fill(MARKUP);
                self.bytes[range.start..][..text.len()].copy_from_slice(text.as_bytes());
            }
            Event::Text(_) | Event::Code(_) => self.show(range),
            // The parser's own option would also take the `{id}` of `GET /users/{id}` for an anchor.
            Event::End(TagEnd::Heading(_)) => {
                let heading = self.source[range.clone()].trim_end();
                if let Some(anchor) = heading.rfind("{#").filter(|_| heading.ends_with('}')) {
                    self.bytes[range.start + anchor..range.start + heading.len()].fill(MARKUP);
                }
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                self.show(range.clone());
                for tag in HTML_TAG.find_iter(&self.source[range.clone()]) {
                    self.bytes[range.start + tag.start()..range.start + tag.end()].fill(b' ');
                }
            }
            Event::Start(Tag::TableCell) if self.source.as_bytes().get(range.end) == Some(&b'|') => {
                self.bytes[range.end] = b' ';
            }
            _ => {}
        }
    }

    pub fn show(&mut self, range: Range<usize>) {
        self.bytes[range.clone()].copy_from_slice(&self.source.as_bytes()[range]);
    }

    pub fn finish(self) -> String {
        // Should a parser's ranges ever overlap inside a character, the source is still true text.
        String::from_utf8(self.bytes).unwrap_or_else(|_| self.source.to_owned())
    }
}

/// A part of a finished [`Visible`] text, with the gaps closed.
pub fn without_markup(visible: &str, range: Range<usize>) -> String {
    let part = &visible[visible.floor_char_boundary(range.start)..visible.floor_char_boundary(range.end)];
    let kept: Vec<u8> = part.bytes().filter(|&byte| byte != MARKUP).collect();
    String::from_utf8_lossy(&kept).trim().to_owned()
}

/// A short piece of Markdown as a reader sees it.
pub fn plain_text(markdown: &str) -> String {
    let mut visible = Visible::new(markdown);
    Parser::new_ext(markdown, OPTIONS)
        .into_offset_iter()
        .for_each(|(event, range)| visible.add(&event, range));
    without_markup(&visible.finish(), 0..markdown.len())
}
