//! Which lines a definition takes up, from the comments above it to the end of its signature.

use std::ops::Range;

use super::tags::Tag;
use crate::text::{lines_with_ranges, trimmed};

/// A signature with one parameter to a line fits.
const MOST_SIGNATURE_LINES: usize = 16;
/// Generated code has thousands of definitions on one line, and each would scan the rest of it.
const MOST_SIGNATURE_BYTES: usize = 2000;

/// Turns offsets into line numbers.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, starts: lines_with_ranges(text).map(|(range, _)| range.start).collect() }
    }

    pub fn number_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset).max(1)
    }

    fn start_at(&self, offset: usize) -> usize {
        self.starts.get(self.number_at(offset) - 1).copied().unwrap_or_default()
    }

    /// The first and the last line of a range that are not blank.
    pub fn span(&self, range: Range<usize>) -> (usize, usize) {
        let range = self.text.floor_char_boundary(range.start)..self.text.floor_char_boundary(range.end);
        let content = trimmed(self.text, range);
        (self.number_at(content.start), self.number_at(content.end.saturating_sub(1).max(content.start)))
    }
}

/// Where a definition starts, with the words before it on its line and the comments and attributes right above.
pub fn start_with_preamble(offset: usize, preambles: &[Range<usize>], lines: &Lines) -> usize {
    let text = lines.text;
    let before_on_line = |offset: usize| text.get(lines.start_at(offset)..offset).unwrap_or_default();
    // What stands before it is another statement or its parent, and the comments above are theirs.
    if before_on_line(offset).rfind([';', '{', ',', '(']).is_some() {
        return offset;
    }
    let mut start = lines.start_at(offset);
    while let Some(above) = preambles[..preambles.partition_point(|range| range.start < start)].last() {
        let (own, end) = (text.get(above.clone()).unwrap_or_default(), above.end.min(start));
        let gap = text.get(end..start).unwrap_or_default();
        // A blank line parts a comment from what follows, unless it is marked as documentation.
        let most_line_ends = if own.starts_with("/**") { 2 } else { usize::from(!own.ends_with('\n')) };
        let is_adjacent = gap.trim_start().is_empty() && gap.matches('\n').count() <= most_line_ends;
        // C++ has a keyword before a template's parameters.
        if !is_adjacent || !matches!(before_on_line(above.start).trim(), "" | "template") {
            break;
        }
        start = lines.start_at(above.start);
    }
    start
}

/// Where its signature ends, or the docstring that opens its body.
pub fn head_end(tag: &Tag, comments: &[Range<usize>], lines: &Lines) -> usize {
    let (text, mut end) = (lines.text, tag.name.start_byte());
    let mut open_brackets = 0;
    let ahead = text.get(end..text.floor_char_boundary(end + MOST_SIGNATURE_BYTES)).unwrap_or_default();
    for line in ahead.split_inclusive('\n').take(MOST_SIGNATURE_LINES) {
        end += line.len();
        open_brackets += line.matches('(').count() as isize - line.matches(')').count() as isize;
        if open_brackets <= 0 || line.trim_end().ends_with(" {") || end >= tag.node.end_byte() {
            break;
        }
    }
    let next = comments.get(comments.partition_point(|comment| comment.start < end));
    let is_docstring = |comment: &&Range<usize>| {
        comment.end <= tag.node.end_byte()
            && text.get(comment.start..).is_some_and(|own| !own.starts_with(['/', '#']))
            && text.get(end..comment.start).is_some_and(|gap| gap.trim_start().is_empty())
    };
    next.filter(is_docstring).map_or(end, |docstring| docstring.end)
}
