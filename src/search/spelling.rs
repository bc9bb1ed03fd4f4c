//! Slips of the keyboard. A word that no file has is taken for one that is a single slip away.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use strsim::osa_distance;

use super::Query;
use super::keyword::field_of;
use crate::store::{ChunkId, Field, Snapshot};
use crate::text::{Analyzer, Form, is_chatter, is_stop_word, split_identifiers, variants};

/// In letters. A shorter word is one slip from too many others.
const SHORTEST_WORD: usize = 5;
/// Short names are one slip from each other, and Marta is not Marti.
const SHORTEST_NAME: usize = 7;
/// A stem this long is seldom one slip from another by chance, so the files may have it in any form.
const SHORTEST_UNSEEN_STEM: usize = 6;
/// What is longer is a key or a hash, and each letter adds dozens of spellings to look up.
const LONGEST_WORD: usize = 24;
/// A query with more unknown words than this is pasted, or about something else.
const MOST_SLIPS: usize = 4;
/// Enough to meet the usual forms of a word.
const CHUNKS_READ: usize = 50;
/// A finger slips to a neighbouring key.
const KEYBOARD: [&str; 3] = ["qwertyuiop", "asdfghjkl", "zxcvbnm"];
/// Letters that are written for each other, because they sound alike.
const ALIKE: [&str; 3] = ["aeiouy", "csz", "ck"];
const FIELDS: [Field; 3] = [Field::Body, Field::Title, Field::Path];

pub struct Slip {
    /// In the query's text.
    pub span: Range<usize>,
    pub meant: String,
}

/// In the order of the text. `is_word` tells a real word that the files merely lack.
pub fn slips(snapshot: &Snapshot, query: &Query, is_word: impl Fn(&str) -> bool) -> Result<Vec<Slip>> {
    let mut words = Vec::new();
    Analyzer::default().analyze(&query.text, |term| {
        let written = &query.text[term.span.clone()];
        if matches!(term.form, Form::Word | Form::Part | Form::Pair)
            && !is_stop_word(written)
            && !is_chatter(written)
        {
            words.push((term.text.to_owned(), term.span));
        }
    });
    let (mut known, mut unknown, mut has_strangers) = (Vec::new(), Vec::new(), false);
    for (term, span) in words {
        match is_indexed(snapshot, &term)? || has_variant(snapshot, &query.text[span.clone()])? {
            true => known.push(term),
            false if may_be_slip(&query.text[span.clone()]) => unknown.push(span),
            false => has_strangers = true,
        }
    }
    if unknown.is_empty() || unknown.len() > MOST_SLIPS {
        return Ok(Vec::new());
    }

    let company = holders(snapshot, &known)?;
    let guesses = unknown.iter().map(|span| guesses(snapshot, &query.text[span.clone()]));
    let guesses = guesses.collect::<Result<Vec<_>>>()?;
    // The files may lack a common word that was meant, and then it says nothing against the guesses for the others.
    let common_word = |span: &Range<usize>| {
        let typed = &query.text[span.clone()];
        swapped_letters(typed).find(|word| is_word(word)).filter(|_| !is_word(typed))
    };
    let common_words: Vec<_> = unknown.iter().map(common_word).collect();
    let is_alone =
        known.is_empty() && common_words.iter().filter(|word| word.is_none()).count() <= 1 && !has_strangers;
    let mut slips = Vec::new();
    for (at, span) in unknown.into_iter().enumerate() {
        // A guess must stand somewhere beside another word of the query, or "baking bread" would be "backing broad".
        let others =
            || guesses.iter().enumerate().filter(|(other, _)| *other != at).flat_map(|(_, of_word)| of_word);
        let has_company = |id: &&ChunkId| company.contains(*id) || others().any(|(_, ids)| ids.contains(*id));
        let standings =
            guesses[at].iter().map(|(word, ids)| (ids.iter().filter(has_company).count(), ids.len(), word));
        let best = standings.max().filter(|(together, ..)| *together > 0 || is_alone);
        let typed = &query.text[span.clone()];
        let meant = best.map(|(.., meant)| meant).or(common_words[at].as_ref());
        if let Some(meant) = meant.filter(|_| !is_word(typed)) {
            slips.push(Slip { span, meant: meant.clone() });
        }
    }
    Ok(slips)
}

fn may_be_slip(word: &str) -> bool {
    let shortest =
        if word.starts_with(|c: char| c.is_ascii_uppercase()) { SHORTEST_NAME } else { SHORTEST_WORD };
    (shortest..=LONGEST_WORD).contains(&word.len())
        && word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
}

fn is_indexed(snapshot: &Snapshot, term: &str) -> Result<bool> {
    FIELDS.iter().try_fold(false, |is_found, &field| Ok(is_found || snapshot.has_term(field, term)?))
}

fn has_variant(snapshot: &Snapshot, word: &str) -> Result<bool> {
    let variants = variants::of_query_word(word);
    variants
        .iter()
        .try_fold(false, |is_found, one| Ok(is_found || snapshot.has_term(field_of(one), &one.term)?))
}

fn holders(snapshot: &Snapshot, terms: &[String]) -> Result<HashSet<ChunkId>> {
    let mut ids = HashSet::new();
    for (term, field) in terms.iter().flat_map(|term| FIELDS.map(|field| (term, field))) {
        snapshot.for_each_posting(field, term, |posting| _ = ids.insert(posting.id))?;
    }
    Ok(ids)
}

/// The indexed words that it may be a slip of, with their chunks. The index holds stems, and a slip in an
/// ending changes the stem by many letters, so each spelling is tried in place of a search for like stems.
fn guesses(snapshot: &Snapshot, word: &str) -> Result<Vec<(String, HashSet<ChunkId>)>> {
    let (mut analyzer, mut by_stem) = (Analyzer::default(), BTreeMap::<_, Vec<_>>::new());
    for spelling in one_slip_from(word) {
        by_stem.entry(analyzer.words(&spelling).concat()).or_default().push(spelling);
    }
    let (own_stem, mut guesses) = (analyzer.words(word).concat(), Vec::new());
    for (stem, spellings) in by_stem {
        let ids = holders(snapshot, std::slice::from_ref(&stem))?;
        // The stemmer takes `folderer` for a form of `folder`, so a spelling must be seen in the files. A long
        // word whose slip is in its stem may be there in another form.
        let written = written_words(snapshot, &ids)?;
        let is_other_form =
            !ids.is_empty() && stem.len() >= SHORTEST_UNSEEN_STEM && osa_distance(&stem, &own_stem) == 1;
        let seen = spellings.iter().find(|spelling| written.contains(&spelling.to_lowercase()));
        guesses.extend(
            seen.or(spellings.first().filter(|_| is_other_form)).map(|spelling| (spelling.clone(), ids)),
        );
    }
    Ok(guesses)
}

/// In lower case, from the first few of the chunks.
fn written_words(snapshot: &Snapshot, ids: &HashSet<ChunkId>) -> Result<HashSet<String>> {
    let mut ids = Vec::from_iter(ids.iter().copied());
    ids.sort_unstable_by_key(|&id| (snapshot.file(id), snapshot.start_line(id)));
    let mut words = HashSet::new();
    for id in ids.into_iter().take(CHUNKS_READ) {
        let (chunk, path) = (snapshot.chunk(id)?, &snapshot.catalog.files[snapshot.file(id)].path);
        let text = format!("{path} {} {} {}", chunk.title, chunk.tags, chunk.text);
        words.extend(
            split_identifiers(&text.replace(|c: char| !c.is_ascii_alphabetic(), " "))
                .split(' ')
                .map(str::to_lowercase),
        );
    }
    Ok(words)
}

/// With two letters swapped, one missed, one mistaken or one too many. The first letter is seldom wrong.
fn one_slip_from(word: &str) -> Vec<String> {
    let cuts = || (1..=word.len()).map(|at| word.split_at(at));
    let letters = || cuts().filter_map(|(head, tail)| Some((head, tail.chars().next()?, &tail[1..])));
    let missed = cuts().flat_map(|(head, tail)| ('a'..='z').map(move |c| format!("{head}{c}{tail}")));
    let mistaken = letters().flat_map(|(head, typed, tail)| {
        ('a'..='z').filter(move |&c| is_confused(typed, c)).map(move |c| format!("{head}{c}{tail}"))
    });
    let extra = letters().map(|(head, _, tail)| format!("{head}{tail}"));
    swapped_letters(word).chain(missed).chain(mistaken).chain(extra).collect()
}

fn swapped_letters(word: &str) -> impl Iterator<Item = String> {
    let swapped =
        |at: usize| format!("{}{}{}{}", &word[..at], &word[at + 1..=at + 1], &word[at..=at], &word[at + 2..]);
    (1..word.len() - 1).map(swapped)
}

fn is_confused(a: char, b: char) -> bool {
    // In half keys, since each row starts half a key to the right of the one above.
    let place =
        |c: char| KEYBOARD.iter().enumerate().find_map(|(row, keys)| Some((row, 2 * keys.find(c)? + row)));
    let are_neighbours =
        place(a).zip(place(b)).is_some_and(|(a, b)| a.0.abs_diff(b.0) <= 1 && a.1.abs_diff(b.1) <= 2);
    are_neighbours || ALIKE.iter().any(|letters| letters.contains(a) && letters.contains(b))
}
