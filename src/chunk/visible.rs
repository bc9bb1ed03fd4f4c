//! What a reader sees of Markdown, kept at the offsets that it has in the source.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Tag, TagEnd};
use regex::Regex;

/// Stands for each byte of markup. It has no size in tokens, and needs no escape in JSON.
const MARKUP: u8 = 0x7F;
/// Stands at the start of each cell of a table.
pub const CELL: char = '\x1F';
/// Stands for two of [`CELL`], where a row without borders opens with an empty cell.
const EMPTY_FIRST_CELL: char = '\x1E';

/// Closing tags, tags with attributes and common bare ones. Others, such as `Vec<String>` or
/// `<your-name>`, are words that the writer meant to be read.
static HTML_TAG: LazyLock<Regex> = LazyLock::new(|| {
    let bare = "a|b|i|u|p|br|hr|em|ul|ol|li|td|th|tr|div|sub|sup|kbd|pre|code|span|table|thead|tbody|tfoot|caption|strong|details|summary|h[1-6]";
    Regex::new(&format!(
        r"(?-u)</[a-zA-Z0-9]+>|<(?:{bare}) ?/?>|<[a-zA-Z0-9]+(?u:\s)+[a-zA-Z-]+=(?u:[^<>])*>"
    ))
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
            Event::Text(_) | Event::Code(_) | Event::TaskListMarker(_) => self.show(range),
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
                    self.blank(range.start + tag.start()..range.start + tag.end());
                }
            }
            Event::Start(Tag::TableCell) if self.source[..range.start].ends_with('|') => {
                self.start_cell(range.start - 1);
            }
            _ => {}
        }
    }

    pub fn show(&mut self, range: Range<usize>) {
        self.bytes[range.clone()].copy_from_slice(&self.source.as_bytes()[range]);
    }

    pub fn blank(&mut self, range: Range<usize>) {
        self.bytes[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }

    /// Masks ASCII markup within what is shown.
    pub fn hide(&mut self, range: Range<usize>) {
        self.bytes[range].fill(MARKUP);
    }

    pub fn count_cells(&self, range: Range<usize>) -> usize {
        self.bytes[range].iter().filter(|&&byte| byte == CELL as u8).count()
    }

    pub fn is_blank(&self, range: Range<usize>) -> bool {
        self.bytes[range].iter().all(u8::is_ascii_whitespace)
    }

    /// `offset` is that of the markup that opens the cell.
    pub fn start_cell(&mut self, offset: usize) {
        self.bytes[offset] = CELL as u8;
    }

    /// `offset` is that of the delimiter after it.
    pub fn end_empty_first_cell(&mut self, offset: usize) {
        self.bytes[offset] = EMPTY_FIRST_CELL as u8;
    }

    /// Shows a quoted cell of CSV on one line, with each doubled quote as one.
    pub fn show_quoted(&mut self, range: Range<usize>) {
        self.show(range.clone());
        let (cell, bytes) = (&self.source[range.clone()], &mut self.bytes[range]);
        cell.match_indices('\n').for_each(|(at, _)| bytes[at] = b' ');
        cell.match_indices("\"\"").for_each(|(at, _)| bytes[at] = MARKUP);
    }

    pub fn finish(self) -> String {
        // Should a parser's ranges ever overlap inside a character, the source is still true text.
        String::from_utf8(self.bytes).unwrap_or_else(|_| self.source.to_owned())
    }
}

/// A part of a finished [`Visible`] text, with the gaps closed and `between_cells` before each cell.
pub fn without_markup(visible: &str, between_cells: char) -> String {
    // Without a branch for each byte, since all text passes through here.
    let (mut kept, mut length) = (vec![0; visible.len()], 0);
    for byte in visible.bytes() {
        kept[length] = if byte == CELL as u8 { between_cells as u8 } else { byte };
        length += usize::from(byte != MARKUP);
    }
    kept.truncate(length);
    let kept = String::from_utf8(kept).expect("only ASCII was changed");
    match kept.contains(EMPTY_FIRST_CELL) {
        true => kept.replace(EMPTY_FIRST_CELL, &String::from_iter([between_cells; 2])),
        false => kept,
    }
}

/// Masks some more of a text or of its finished [`Visible`] form.
pub fn mask(visible: String, ranges: &[Range<usize>]) -> Option<String> {
    let mut bytes = visible.into_bytes();
    for range in ranges {
        bytes[range.clone()]
            .iter_mut()
            .filter(|byte| byte.is_ascii_graphic())
            .for_each(|byte| *byte = MARKUP);
    }
    String::from_utf8(bytes).ok()
}
