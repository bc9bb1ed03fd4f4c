//! What a query wants letter for letter.

use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use regex::{Regex, RegexBuilder, bytes};

use crate::chunk::Chunk;
use crate::store::{ChunkId, Snapshot};
use crate::text::{is_unspaced, normalize};

const QUOTES: [(char, char); 3] = [('"', '"'), ('“', '”'), ('「', '」')];
/// How many chunks are read before the holders are first counted.
const FIRST_READ: usize = 256;
/// What may stand between two characters of a phrase in a chunk's JSON: space, masked markup and escapes.
const GAP_IN_JSON: &str = r"(?:[\s\x7F\\]|\\[fnrt]|\\u00[01][0-9a-f])*";
/// So many of a phrase's characters tell it from other text.
const SIEVED_CHARACTERS: usize = 40;

/// Matches in any case, across line breaks, and not inside a longer word or number.
#[derive(Clone)]
pub struct Phrase {
    text: String,
    pattern: Regex,
    has_words: bool,
}

impl Phrase {
    pub fn new(text: &str) -> Option<Self> {
        let words: Vec<_> = text.split_whitespace().map(word_pattern).collect();
        let has_words = text.contains(char::is_alphanumeric);
        let pattern = RegexBuilder::new(&words.join(r"\s+")).case_insensitive(true).build();
        pattern.ok().filter(|_| !words.is_empty()).map(|pattern| Self {
            text: text.to_owned(),
            pattern,
            has_words,
        })
    }

    /// Matches the JSON of every chunk that holds it, and of few others.
    fn sieve(&self) -> Result<bytes::Regex> {
        let characters = self.text.chars().filter(|c| !c.is_whitespace() && !c.is_control());
        let escaped: Vec<_> =
            characters.take(SIEVED_CHARACTERS).map(|c| regex::escape(&c.to_string())).collect();
        Ok(bytes::RegexBuilder::new(&escaped.join(GAP_IN_JSON)).case_insensitive(true).build()?)
    }

    pub fn places_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let runs_on =
            |at: usize| match (at.checked_sub(1).map(|at| text.as_bytes()[at]), text.as_bytes().get(at)) {
                (Some(before), Some(after)) => {
                    [u8::is_ascii_alphabetic, u8::is_ascii_digit].iter().any(|is| is(&before) && is(after))
                }
                _ => false,
            };
        self.pattern
            .find_iter(text)
            .map(|found| found.range())
            .filter(move |at| !runs_on(at.start) && !runs_on(at.end))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.places_in(&normalize(text)).next().is_some()
    }

    /// As it is written, or as it reads without its markup. One of marks alone, as `- [ ]`, asks for the markup.
    fn is_held_by(&self, chunk: &Chunk) -> bool {
        self.is_in(&chunk.text) || (self.has_words && self.is_in(&chunk.plain()))
    }
}

/// A line of Chinese may end between any two characters.
fn word_pattern(word: &str) -> String {
    let (mut pattern, mut previous) = (String::new(), None);
    for character in word.chars() {
        if previous.replace(character).is_some_and(|previous| is_unspaced(previous) || is_unspaced(character))
        {
            pattern += r"(?: *\n[ \t]*)?";
        }
        pattern += &regex::escape(&character.to_string());
    }
    pattern
}

/// The first of the chunks that hold all of the phrases, until there are enough. The index has no punctuation, so
/// chunks are read.
pub fn holders(
    snapshot: &Snapshot,
    phrases: &[Phrase],
    mut ids: &[ChunkId],
    are_enough: impl Fn(&[ChunkId]) -> bool,
) -> Result<Vec<ChunkId>> {
    let sieves = phrases.iter().map(Phrase::sieve).collect::<Result<Vec<_>>>()?;
    let held = |id: ChunkId| {
        let may_hold = |json: &[u8]| {
            let text = (!json.is_ascii()).then(|| String::from_utf8_lossy(json));
            let text = text.as_deref().map(normalize);
            sieves.iter().all(|sieve| sieve.is_match(text.as_deref().map_or(json, str::as_bytes)))
        };
        let chunk = snapshot.glance(id, may_hold)?.then(|| snapshot.chunk(id)).transpose()?;
        Ok(chunk.filter(|chunk| phrases.iter().all(|phrase| phrase.is_held_by(chunk))).map(|_| id))
    };
    let (mut holders, mut count) = (Vec::new(), FIRST_READ);
    while !ids.is_empty() && !are_enough(&holders) {
        let mut next = ids.split_off(..count.min(ids.len())).unwrap_or_default().to_vec();
        // Neighbours share a block of the store.
        next.sort_unstable();
        holders.extend(
            next.into_par_iter().map(held).filter_map(Result::transpose).collect::<Result<Vec<_>>>()?,
        );
        count *= 2;
    }
    Ok(holders)
}

/// What stands between each pair of quotes. The mark in `12" pipe` or `f("x")` opens none.
pub fn quoted_spans(text: &str) -> Vec<Range<usize>> {
    let (mut spans, mut at) = (Vec::new(), 0);
    while let Some(c) = text[at..].chars().next() {
        let opens = text[..at].chars().next_back().is_none_or(|before| before == ' ' || is_unspaced(before));
        at += c.len_utf8();
        let closing = QUOTES.iter().find(|(opening, _)| opens && *opening == c).map(|(_, closing)| *closing);
        if let Some(closing) = closing
            && let Some(length) = text[at..].find(closing)
        {
            spans.push(at..at + length);
            at += length + closing.len_utf8();
        }
    }
    spans
}
