//! The lines that an address names, in a file that may have changed since the address was made.

use std::collections::BTreeSet;

use regex::Regex;
use serde::Serialize;

use crate::search::{Query, snippet};
use crate::text::{count_newlines, lines_with_ranges};

/// In characters: enough to tell a place from the others in its file.
const OPENING: usize = 200;

/// Lines, with what is known of their text.
pub struct Named<'a> {
    pub start_line: usize,
    pub end_line: usize,
    /// All that they said.
    pub quote: Option<&'a str>,
    /// How they started, as [`Marked::opening`] gave it.
    pub opening: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Marked {
    start_line: usize,
    end_line: usize,
    opening: String,
    /// What matches the query in them, as it is written there.
    words: BTreeSet<String>,
    /// The line to bring into view, which shows best why they matched.
    pub best_line: usize,
}

impl Named<'_> {
    /// Nothing, if the text no longer has them.
    pub fn mark(&self, text: &str, query: Option<&Query>) -> Option<Marked> {
        let (start_line, end_line) = match (self.quote, self.opening) {
            (Some(quote), _) => find(text, quote, self.start_line)?,
            (None, Some(opening)) => {
                let by_first_line = || find(text, opening.lines().next()?, self.start_line);
                let (start, _) = find(text, opening, self.start_line).or_else(by_first_line)?;
                (start, start.saturating_add(self.end_line.saturating_sub(self.start_line)))
            }
            (None, None) => (self.start_line.max(1), self.end_line.max(self.start_line)),
        };
        let mut lines = lines_with_ranges(text).take(end_line).skip(start_line - 1);
        let (first, first_line) = lines.next()?;
        let passage = &text[first.start..lines.last().map_or(first.end, |(last, _)| last.end)];

        let lines: Vec<_> = passage.lines().collect();
        let best = query.and_then(|query| snippet::by_relevance(query, &lines).first().copied());
        let matches = query.map(|query| query.matches(passage)).unwrap_or_default();
        Some(Marked {
            start_line,
            end_line: start_line + lines.len() - 1,
            opening: if first_line.trim().is_empty() { "" } else { opening_of(passage) }.to_owned(),
            best_line: start_line + best.unwrap_or(0),
            words: matches.into_iter().map(|span| passage[span].to_owned()).collect(),
        })
    }
}

fn opening_of(passage: &str) -> &str {
    match passage.char_indices().nth(OPENING) {
        Some((end, _)) => passage[..end].trim_end_matches(is_word_character),
        None => passage,
    }
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The first and last line of the occurrence that is nearest to a line. It may have been wrapped or indented anew,
/// but `limit = 30` does not occur in `limit = 300`.
pub fn find(text: &str, wanted: &str, near: usize) -> Option<(usize, usize)> {
    let wanted = Some(wanted.trim_ascii()).filter(|wanted| !wanted.is_empty())?;
    let words: Vec<_> = wanted.split_ascii_whitespace().map(regex::escape).collect();
    let [before, after] = [wanted.starts_with(is_word_character), wanted.ends_with(is_word_character)]
        .map(|is_word| if is_word { r"(?-u:\b)" } else { "" });
    let pattern = Regex::new(&format!("{before}{}{after}", words.join(r"(?-u:\s)+"))).ok()?;

    // Occurrences may overlap, so the search starts anew at the line.
    let from = lines_with_ranges(text).nth(near.saturating_sub(1)).map_or(text.len(), |(line, _)| line.start);
    let earlier = pattern.find_iter(text).take_while(|found| found.start() < from).last();
    let lines_of = |found: regex::Match| {
        let start = 1 + count_newlines(&text[..found.start()]);
        (start, start + count_newlines(found.as_str()))
    };
    pattern
        .find_at(text, from)
        .into_iter()
        .chain(earlier)
        .map(lines_of)
        .min_by_key(|(start, _)| start.abs_diff(near))
}
