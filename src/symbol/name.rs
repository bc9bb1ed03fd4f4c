//! A name as a user writes it, and where it stands in a text.

use std::ops::Range;

use anyhow::{Result, ensure};

use crate::store::{ChunkId, Field, Snapshot};
use crate::text::{Analyzer, is_unspaced, is_word_character, whole_term};

/// The index has no longer words.
const LONGEST_NAME: usize = 128;

pub struct Name {
    /// The last part of what was written.
    pub own: String,
    /// The type or module before that: `Pool` in `Pool::drain`.
    pub qualifier: Option<String>,
}

impl Name {
    /// Takes `drain`, `drain()`, `Pool.drain`, `Pool::drain`, Go's `(*Pool).drain`, or any of those in backticks.
    pub fn parse(written: &str) -> Result<Self> {
        let bare = written.trim().trim_matches('`').trim_end_matches(['(', ')']);
        ensure!(
            !bare.contains(char::is_whitespace),
            "{written:?} is more than one name; give one, such as load_config or Pool.drain, or use search"
        );
        ensure!(bare.len() <= LONGEST_NAME, "the name is over the limit of {LONGEST_NAME} bytes");
        let mut parts = bare.rsplit(['.', ':']).filter(|part| !part.is_empty());
        let own = parts.next().unwrap_or_default().to_owned();
        let mut words = parts.next().unwrap_or_default().split(|c| !is_word_character(c));
        let qualifier = words.find(|word| !word.is_empty()).map(str::to_owned);
        ensure!(
            own.contains(char::is_alphanumeric),
            "{written:?} is no name; give one, such as load_config or Pool.drain"
        );
        Ok(Self { own, qualifier })
    }

    /// Whether the qualifier fits a definition of the name. One that is in no type belongs to its file and folders.
    pub fn qualifies(&self, path: &str, title: &str) -> bool {
        let owners = if title == self.own { path } else { title };
        self.qualifier.as_ref().is_none_or(|qualifier| occurrences(owners, qualifier).next().is_some())
    }
}

/// The chunks that may hold the name, which are all that do and some look-alikes.
pub fn possible_holders(snapshot: &Snapshot, analyzer: &mut Analyzer, name: &str) -> Result<Vec<ChunkId>> {
    let mut ids = Vec::new();
    snapshot.for_each_posting(Field::Body, &whole_term(analyzer, name), |posting| ids.push(posting.id))?;
    Ok(ids)
}

/// Where the name stands as a whole word, in this very case.
pub fn occurrences<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    // Chinese puts no space around a name in a comment.
    let runs_on = |edge: Option<char>, beside: Option<char>| {
        edge.zip(beside).is_some_and(|(edge, beside)| {
            is_word_character(edge) && is_word_character(beside) && is_unspaced(edge) == is_unspaced(beside)
        })
    };
    text.match_indices(name).map(|(at, _)| at..at + name.len()).filter(move |span| {
        !runs_on(name.chars().next(), text[..span.start].chars().next_back())
            && !runs_on(name.chars().next_back(), text[span.end..].chars().next())
    })
}
