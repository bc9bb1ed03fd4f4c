//! Finding a text in a file that has changed, and the same copy of it where the file has several.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use regex::Regex;

use crate::text::{count_newlines, digest};

/// How many characters on each side of a copy tell it from the others.
const CONTEXT: usize = 60;

/// Which copy of a text is meant. A client keeps it as an opaque string.
#[derive(Clone, Copy)]
pub struct Anchor {
    ordinal: u32,
    copies: u32,
    /// Digests of the words next to it.
    before: u32,
    after: u32,
}

struct Occurrence {
    range: Range<usize>,
    start_line: usize,
}

impl Anchor {
    /// That of the copy which is nearest to a line.
    pub fn of(text: &str, wanted: &str, near: usize) -> Option<Self> {
        let all = occurrences(text, wanted);
        let ordinal = (0..all.len()).min_by_key(|&at| all[at].start_line.abs_diff(near))?;
        Some(Self::around(text, &all, ordinal))
    }

    pub fn parse(written: &str) -> Option<Self> {
        let numbers: Option<Vec<_>> =
            written.split('-').map(|part| u32::from_str_radix(part, 16).ok()).collect();
        let [ordinal, copies, before, after] = numbers?.try_into().ok()?;
        Some(Self { ordinal, copies, before, after })
    }

    fn around(text: &str, all: &[Occurrence], ordinal: usize) -> Self {
        let of_line = |characters: &mut dyn Iterator<Item = char>| {
            let words = characters.skip_while(|c| c.is_whitespace()).take_while(|&c| c != '\n').take(CONTEXT);
            digest(&[words.collect::<String>().as_bytes()]) as u32
        };
        let Range { start, end } = all[ordinal].range;
        Self {
            ordinal: ordinal as u32,
            copies: all.len() as u32,
            before: of_line(&mut text[..start].chars().rev()),
            after: of_line(&mut text[end..].chars()),
        }
    }

    /// Its place among as many copies outweighs one neighbour, which an edit may have changed, and not both.
    fn likeness(self, other: Self) -> u8 {
        let has_place = (self.ordinal, self.copies) == (other.ordinal, other.copies);
        3 * u8::from(has_place)
            + 2 * u8::from(self.before == other.before)
            + 2 * u8::from(self.after == other.after)
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:x}-{:x}-{:x}-{:x}", self.ordinal, self.copies, self.before, self.after)
    }
}

/// The first and last line of the copy that fits the anchor best, and of several the nearest to a line.
pub fn find(text: &str, wanted: &str, near: usize, anchor: Option<Anchor>) -> Option<(usize, usize)> {
    let all = occurrences(text, wanted);
    let likeness = |at| anchor.map(|anchor| anchor.likeness(Anchor::around(text, &all, at)));
    let best = (0..all.len()).min_by_key(|&at| (Reverse(likeness(at)), all[at].start_line.abs_diff(near)))?;
    let Occurrence { range, start_line } = &all[best];
    Some((*start_line, start_line + count_newlines(&text[range.clone()])))
}

pub fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The first on each line. It may have been wrapped or indented anew, but `limit = 30` does not occur in `limit = 300`.
fn occurrences(text: &str, wanted: &str) -> Vec<Occurrence> {
    let wanted = wanted.trim_ascii();
    let words: Vec<_> = wanted.split_ascii_whitespace().map(regex::escape).collect();
    let [before, after] = [wanted.starts_with(is_word_character), wanted.ends_with(is_word_character)]
        .map(|is_word| if is_word { r"(?-u:\b)" } else { "" });
    let pattern = Regex::new(&format!("{before}{}{after}", words.join(r"(?-u:\s)+")));
    let Some(pattern) = pattern.ok().filter(|_| !words.is_empty()) else { return Vec::new() };

    let (mut all, mut line, mut line_start) = (Vec::new(), 1, 0);
    while let Some(found) = pattern.find_at(text, line_start) {
        line += count_newlines(&text[line_start..found.start()]);
        all.push(Occurrence { range: found.range(), start_line: line });
        let Some(rest_of_line) = text[found.start()..].find('\n') else { break };
        (line, line_start) = (line + 1, found.start() + rest_of_line + 1);
    }
    all
}
