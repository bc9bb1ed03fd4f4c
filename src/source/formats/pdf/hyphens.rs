//! Words that a typesetter broke at the end of a line.

use std::collections::HashSet;

use regex::{Captures, Regex};

use crate::text::is_stop_word;

/// Stands after a hyphen for the end of a line, which a row of a table cannot hold.
pub const LINE_END_IN_CELL: &str = "\u{2060}";
/// In bytes. A known word that is no longer, such as "for", is as often part of another.
const LONGEST_SYLLABLE: usize = 3;

/// "reim-" and "bursement" become one word. The document's other words tell when the hyphen is the word's own.
pub fn join_broken_words(pages: &mut [Option<String>]) {
    let broken = Regex::new(r"(-?)(\p{L}+)([-\u{AD}\u{2010}])[\n\u{2060}]+(\p{Ll}+)(-\p{L}|)")
        .expect("the pattern is valid");
    let mut words = HashSet::new();
    for page in pages.iter().flatten() {
        let whole = broken.replace_all(page, " ").to_lowercase();
        words.extend(whole.split(|c: char| !c.is_alphabetic() && c != '-').map(str::to_owned));
    }
    let is_known = |word: &str| words.contains(&word.to_lowercase());
    let join = |found: &Captures| {
        let (_, [before, head, hyphen, tail, after]) = found.extract();
        let (closed, hyphenated) = (format!("{head}{tail}"), format!("{head}-{tail}"));
        // Short words such as "in" and "for" are also syllables, but not between two hyphens, as in "end-to-end".
        let is_link = |word: &str, beside: &str| !beside.is_empty() && (is_stop_word(word) || is_known(word));
        let is_compound = is_known(&hyphenated)
            || [head, tail].iter().all(|half| half.len() > LONGEST_SYLLABLE && is_known(half))
            || is_link(head, before)
            || is_link(tail, after);
        let is_name = head.chars().all(char::is_uppercase);
        let keeps_hyphen = hyphen != "\u{AD}" && (is_compound || is_name) && !is_known(&closed);
        format!("{before}{}{after}", if keeps_hyphen { hyphenated } else { closed })
    };
    for page in pages.iter_mut().flatten() {
        // Some fonts give every hyphen that they show as a soft one.
        *page = broken.replace_all(page, join).replace('\u{AD}', "-").replace(LINE_END_IN_CELL, "");
    }
}
