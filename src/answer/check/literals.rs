//! The parts of a claim that no paraphrase changes: numbers, identifiers, quoted strings and names.

use std::sync::LazyLock;

use regex::Regex;

use crate::answer::quantity::{Quantity, Unit, numbers};
use crate::remark::{Remark, remark};
use crate::text::{Analyzer, is_stop_word, is_unspaced, normalize, single_spaced};

static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"`+([^`]+)`+|"([^"]+)"|“([^”]+)”|「([^」]+)」|(?:^|\s)['‘]([^'‘’]+)['’](?:$|[\s.,;:])"#)
        .expect("the pattern is valid")
});
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:--)?[\p{Latin}0-9_]+(?:(?:[-./@]|::|://)[\p{Latin}0-9_]+)*(?:\(\))?")
        .expect("the pattern is valid")
});
/// What sets an identifier apart from a word, a number or an abbreviation such as "e.g".
static CODE_LIKE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"^--|\w_\w|::|://|@|\(\)|/.*/|[A-Za-z]{2}\.[A-Za-z]{2}|[a-z][A-Z][a-z]|^[a-z][A-Z]{2}",
        r"|[A-Za-z]/?[0-9]|[A-Z]{2}-[0-9]|^[A-Z]\w*-[A-Z]\w*-[A-Z]",
    ))
    .expect("the pattern is valid")
});

#[derive(Default)]
pub struct Literals {
    pub numbers: Vec<Quantity>,
    pub identifiers: Vec<String>,
    quotations: Vec<String>,
    /// Capitalised words that do not open the sentence, and the Latin words of a Chinese one.
    names: Vec<String>,
    prose: String,
}

impl Literals {
    pub fn of_prose(text: &str) -> Self {
        let text = normalize(text).replace("**", "");
        let (mut literals, is_chinese) = (Self::default(), text.contains(is_unspaced));
        let unquoted = QUOTED.replace_all(&text, |found: &regex::Captures| {
            let inner = found.iter().skip(1).flatten().next().map_or("", |inner| inner.as_str());
            match found.get(1) {
                Some(_) => literals.identifiers.extend(Self::of_code(inner).identifiers),
                // A quotation may leave words out.
                None => literals.quotations.extend(
                    inner
                        .split("...")
                        .map(|part| part.trim_matches(['[', ']', '.', ',', '。', ' ']).to_owned())
                        .filter(|part| !part.is_empty()),
                ),
            }
            " … "
        });
        let prose = WORD.replace_all(&unquoted, |found: &regex::Captures| {
            let (word, before) = (&found[0], unquoted[..found.get_match().start()].trim_end());
            if is_identifier(word) {
                literals.identifiers.push(word.to_owned());
                return "…".to_owned();
            }
            let opens = before.is_empty() || before.ends_with([':', '|', '.', '(', '—']);
            // Writers bring their own abbreviations: TLS for SSL, or a product's initials.
            let is_abbreviation = !word.trim_end_matches('s').contains(char::is_lowercase);
            let is_name = (is_chinese || (word.starts_with(char::is_uppercase) && !opens))
                && !is_abbreviation
                && !is_stop_word(word)
                && numbers(word).is_empty()
                && Unit::at_start_of(word).is_none();
            literals.names.extend(is_name.then(|| word.to_owned()));
            word.to_owned()
        });
        literals.numbers = numbers(&prose).into_iter().filter(|number| number.is_certain).collect();
        literals.prose = prose.into_owned();
        literals
    }

    /// In code, every word is an identifier.
    pub fn of_code(code: &str) -> Self {
        let identifiers = WORD.find_iter(&normalize(code)).map(|word| word.as_str().to_owned()).collect();
        Self { identifiers, ..Self::default() }
    }

    /// Its text without the identifiers and quotations, whose digits are no figures.
    pub fn prose(&self) -> &str {
        &self.prose
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty() && self.identifiers.is_empty() && self.quotations.is_empty()
    }

    /// The first number, identifier or quotation that the sources lack, in words. A small count may be the writer's own.
    pub fn missing_from(&self, sources: &[&Haystack]) -> Option<Remark> {
        let mut numbers = self.numbers.iter().filter(|number| !number.is_small_count());
        let number = numbers.find(|number| !sources.iter().any(|source| source.has_number(number)));
        let quotation =
            || self.quotations.iter().find(|words| !sources.iter().any(|source| source.has_whole(words)));
        (number.map(|number| remark!("the figure {figure}", figure = number.written)))
            .or_else(|| self.identifier_missing_from(sources))
            .or_else(|| quotation().map(|words| remark!("`{name}`", name = words)))
    }

    pub fn identifier_missing_from(&self, sources: &[&Haystack]) -> Option<Remark> {
        let is_missing = |name: &&String| !sources.iter().any(|source| source.has_identifier(name));
        self.identifiers.iter().find(is_missing).map(|name| remark!("`{name}`", name))
    }

    /// The names that `text` lacks. Adjectives and short forms keep the start of a name: Europe, European.
    pub fn retain_names_missing_from(&mut self, text: &str) -> Option<&str> {
        if !self.names.is_empty() {
            let (mut analyzer, text) = (Analyzer::default(), fold(text));
            self.names.retain(|name| {
                // A stem has lost its accents.
                !text.contains(&fold(name))
                    && analyzer.words(name).first().is_some_and(|stem| !text.contains(start_of(stem)))
            });
        }
        self.names.first().map(String::as_str)
    }
}

/// v1.4 is a figure.
fn is_identifier(word: &str) -> bool {
    CODE_LIKE.is_match(word)
        && !word.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Enough of a stem to know it by. The stemmer may have changed its last letter.
fn start_of(stem: &str) -> &str {
    const LETTERS: usize = 5;
    let stem = stem.trim_end_matches('i');
    &stem[..stem.floor_char_boundary(LETTERS)]
}

/// A text in which literals are looked for.
pub struct Haystack {
    folded: String,
    numbers: Vec<Quantity>,
}

impl Haystack {
    pub fn new(text: &str) -> Self {
        Self { folded: fold(text), numbers: numbers(&normalize(text)) }
    }

    /// Adds the text as it is written, since a link's address is only there. Its digits are no figures.
    pub fn with_markup(self, markup: &str) -> Self {
        Self { folded: format!("{} {}", self.folded, fold(markup)), ..self }
    }

    fn has_number(&self, number: &Quantity) -> bool {
        self.numbers.iter().any(|own| number.is_borne_by(own))
    }

    /// A writer may qualify a member by its owner: `client.close` for `.close()`, or `tls.port` for nested keys.
    fn has_identifier(&self, name: &str) -> bool {
        let name = name.strip_suffix("()").unwrap_or(name);
        let is_member = |member: &str| {
            let mut places = self.places(member);
            places.any(|(before, after)| before.ends_with(['.', '`']) || after.starts_with([':', '(', '=']))
        };
        let is_qualified = |(owner, member): (&str, &str)| {
            member.starts_with(char::is_alphabetic)
                && is_member(member)
                && owner.split('.').all(|part| self.has_whole(part))
        };
        self.has_whole(name) || name.rsplit_once('.').is_some_and(is_qualified)
    }

    /// `max_conn` is not in `max_connections`, nor `1.4` in `1.42`.
    fn has_whole(&self, string: &str) -> bool {
        self.places(string).next().is_some()
    }

    /// What stands before and after each whole occurrence.
    fn places(&self, string: &str) -> impl Iterator<Item = (&str, &str)> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let string = fold(string);
        let starts: Vec<_> = self.folded.match_indices(&string).map(|(at, _)| at).collect();
        starts.into_iter().filter_map(move |at| {
            let (before, after) = (&self.folded[..at], &self.folded[at + string.len()..]);
            let before =
                before.strip_suffix('v').filter(|_| string.starts_with(char::is_numeric)).unwrap_or(before);
            let runs_on = (string.starts_with(is_word) && before.ends_with(is_word))
                || (string.ends_with(is_word) && after.starts_with(is_word));
            (!runs_on).then_some((before, after))
        })
    }
}

fn fold(text: &str) -> String {
    let plain = normalize(text).to_lowercase().replace('’', "'").replace(['“', '”'], "\"");
    single_spaced(&plain)
}
