//! Which credentials are in this text, and what leaves the machine in their place?
//!
//! The index, search and the claim check work on the files' own text. Text is masked only as it goes out, to a
//! language model, an embedding server, an MCP client or a snapshot. A mask takes a credential's place within its
//! line, so line numbers hold.

mod announced;
pub mod private_key;
mod shapes;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use parking_lot::Mutex;
use serde_json::Value;

pub use self::shapes::credentials_in;
use crate::glob::Globs;
use crate::remark::{Remark, plural, remark};
use crate::text::count_newlines;

pub const MASK: &str = "[masked-by-kb]";
/// Raise this with any change to the shapes: the next publish then sends every file again.
pub const VERSION: u32 = 2;
const MOST_PLACES_NAMED: usize = 20;

/// The text with every credential masked, whatever file it is from.
pub fn masked(text: &str) -> Cow<'_, str> {
    with_masks(text, &credentials_in(text))
}

pub fn with_masks<'a>(text: &'a str, secrets: &[Range<usize>]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return text.into();
    }
    let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        masked.extend([&text[copied..secret.start], MASK]);
        copied = secret.end;
    }
    (masked + &text[copied..]).into()
}

/// The last offset up to `at` that is within no credential. One that is cut in two may no longer be recognised.
pub fn cut_before(text: &str, at: usize) -> usize {
    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next().filter(|line| start + line.len() > at).unwrap_or_default();
    // The host after an address's password tells what that is, so the rest of the word belongs to it.
    let word_end = |end: usize| line[end..].find(char::is_whitespace).map_or(line.len(), |more| end + more);
    let secrets = if line.is_empty() { Vec::new() } else { credentials_in(line) };
    let cut = secrets.into_iter().find(|secret| (secret.start..word_end(secret.end)).contains(&(at - start)));
    cut.map_or(at, |secret| start + secret.start)
}

/// Moves on those of the sorted `cuts` that would part a credential from the words by which it is known.
pub fn keep_whole(text: &str, cuts: &mut [usize]) {
    /// Holds a name, or AWS's id of a key, with what separates it from the secret.
    const LEAD: usize = 80;
    /// What is longer is data, and has to be cut somewhere.
    const LONGEST: usize = 8 << 10;
    let is_within_line = |at: usize| !text[..at].ends_with('\n') && !text[at..].starts_with('\n');
    if !cuts.iter().any(|&at| is_within_line(at)) {
        return;
    }
    let mut secrets = credentials_in(text);
    secrets.retain(|secret| secret.len() <= LONGEST);
    for secret in &mut secrets {
        if let Some(host) = text[secret.end..].strip_prefix('@') {
            let after = host.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.-[".contains(c));
            secret.end = text.len() - after.len();
        }
    }
    for at in cuts.iter_mut().filter(|at| is_within_line(**at)) {
        let ahead = secrets[secrets.partition_point(|secret| secret.end <= *at)..].iter();
        let is_near = |secret: &&Range<usize>| {
            secret.start < *at + LEAD && !text[*at..secret.start.max(*at)].contains('\n')
        };
        *at = ahead.take_while(is_near).last().map_or(*at, |secret| secret.end);
    }
}

/// Where a credential stands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    path: String,
    line: usize,
}

/// Each credential in some lines of a file, with its place.
fn placed<'a>(path: &'a str, first_line: usize, text: &'a str) -> impl Iterator<Item = (&'a str, Place)> {
    credentials_in(text).into_iter().scan((first_line, 0), move |(line, counted_to), secret| {
        *line += count_newlines(&text[*counted_to..secret.start]);
        *counted_to = secret.start;
        Some((&text[secret], Place { path: path.to_owned(), line: *line }))
    })
}

/// Some credentials, each with the places where it is known to stand.
#[derive(Default)]
pub struct Credentials(BTreeMap<String, BTreeSet<Place>>);

impl Credentials {
    /// Adds those in some lines of a file.
    pub fn add_from(&mut self, path: &str, first_line: usize, text: &str) {
        for (secret, place) in placed(path, first_line, text) {
            self.0.entry(secret.to_owned()).or_default().insert(place);
        }
    }

    pub fn extend(&mut self, others: Self) {
        for (secret, places) in others.0 {
            self.0.entry(secret).or_default().extend(places);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn places(&self) -> BTreeSet<&Place> {
        self.0.values().flatten().collect()
    }

    /// Says that these were masked in what went to `recipient`, unless there are none.
    pub fn report(&self, recipient: &str) -> Option<Remark> {
        let places = self.places();
        let named = places.iter().take(MOST_PLACES_NAMED);
        let named = named.map(|Place { path, line }| Remark::from(format!("{path}:{line}")));
        let more = places.len().checked_sub(MOST_PLACES_NAMED).filter(|&more| more > 0);
        let more = more.map(|more| remark!("{more} more place{s}", more, s = plural(more)));
        let untraced =
            self.0.values().any(BTreeSet::is_empty).then(|| remark!("the request or a tool's output"));
        let named = named
            .chain(more)
            .chain(untraced)
            .reduce(|first, next| remark!("{first}, {next}", first, next))?;
        let count = self.0.len();
        Some(remark!(
            "masked {count} credential{s} for {recipient}, in {named}",
            count,
            s = plural(count),
            recipient,
            named
        ))
    }
}

/// Masks text that has lost its paths, such as a prompt.
///
/// Whoever takes lines of a file for such a text [traces](Self::trace) them first. That only lets a mask be
/// reported with its place, or be left out for a file that the `unmasked` setting names. What nobody traced is masked.
#[derive(Default)]
pub struct Masker {
    unmasked: Mutex<Option<Globs>>,
    traced: Mutex<Credentials>,
}

impl Masker {
    pub fn set_unmasked(&self, files: Option<Globs>) {
        *self.unmasked.lock() = files;
    }

    /// A workspace's setting does not reach the addresses of a named collection.
    pub fn is_unmasked(&self, path: &str) -> bool {
        !path.contains("://") && self.unmasked.lock().as_ref().is_some_and(|files| files.matches(path))
    }

    pub fn trace(&self, path: &str, first_line: usize, text: &str) {
        self.traced.lock().add_from(path, first_line, text);
    }

    /// Adds what it masks to `withheld`.
    pub fn mask(&self, text: &mut String, withheld: &mut Credentials) {
        // A file's text has lost its private keys already, but a command can print one.
        if !private_key::withhold(text).is_empty() {
            withheld.0.entry("a private key".to_owned()).or_default();
        }
        let mut secrets = credentials_in(text);
        secrets.retain(|secret| {
            let secret = &text[secret.clone()];
            let places = self.traced.lock().0.get(secret).cloned().unwrap_or_default();
            let is_masked = !places.iter().any(|place| self.is_unmasked(&place.path));
            withheld.0.extend(is_masked.then(|| (secret.to_owned(), places)));
            is_masked
        });
        if let Cow::Owned(masked) = with_masks(text, &secrets) {
            *text = masked;
        }
    }

    /// Masks every text within the value.
    pub fn mask_json(&self, value: &mut Value, withheld: &mut Credentials) {
        match value {
            Value::String(text) => self.mask(text, withheld),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item, withheld)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field, withheld)),
            _ => {}
        }
    }
}
