//! The lines that an address names, in a file that may have changed since the address was made.

use std::collections::BTreeSet;

use serde::Serialize;

use super::anchor::{Anchor, find, is_word_character};
use crate::search::{Query, snippet};
use crate::text::lines_with_ranges;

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
    pub anchor: Option<Anchor>,
}

#[derive(Serialize)]
pub struct Marked {
    start_line: usize,
    end_line: usize,
    opening: String,
    anchor: Option<String>,
    /// What matches the query in them, as it is written there.
    words: BTreeSet<String>,
    /// The line to bring into view, which shows best why they matched.
    pub best_line: usize,
}

impl Marked {
    /// Of a passage that a query has found, only the line that matches best.
    pub fn points_at(&self, line: usize) -> bool {
        if self.words.is_empty() {
            (self.start_line..=self.end_line).contains(&line)
        } else {
            line == self.best_line
        }
    }
}

impl Named<'_> {
    /// Nothing, if the text no longer has them.
    pub fn mark(&self, text: &str, query: Option<&Query>) -> Option<Marked> {
        let find = |wanted| find(text, wanted, self.start_line, self.anchor);
        let (start_line, end_line) = match (self.quote, self.opening) {
            (Some(quote), _) => find(quote)?,
            (None, Some(opening)) => {
                let (start, _) = find(opening).or_else(|| find(opening.lines().next()?))?;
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
        let opening = if first_line.trim().is_empty() { "" } else { opening_of(passage) };
        Some(Marked {
            start_line,
            end_line: start_line + lines.len() - 1,
            opening: opening.to_owned(),
            anchor: Anchor::of(text, self.quote.unwrap_or(opening), start_line)
                .map(|anchor| anchor.to_string()),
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
