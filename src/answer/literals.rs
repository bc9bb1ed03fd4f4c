//! The parts of a claim that no paraphrase changes: numbers, identifiers, quoted strings and names.

use std::sync::LazyLock;

use regex::Regex;

use super::numbers::{Number, numbers};
use crate::text::{Analyzer, is_stop_word, latin_share, normalize, single_spaced};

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
    Regex::new(r"^--|\w_\w|::|://|@|\(\)|[a-z][A-Z][a-z]|[A-Za-z]{2}\.[A-Za-z]{2}|[A-Za-z][0-9]|[A-Z]{2}-[0-9]|[0-9]\.[0-9]+\.[0-9]|/.*/")
        .expect("the pattern is valid")
});

#[derive(Default)]
pub struct Literals {
    pub numbers: Vec<Number>,
    /// Identifiers and quoted strings.
    pub strings: Vec<String>,
    /// Capitalised words that do not open the sentence.
    names: Vec<String>,
}

impl Literals {
    pub fn of_prose(text: &str) -> Self {
        let text = normalize(text).replace("**", "");
        let mut literals = Self::default();
        let unquoted = QUOTED.replace_all(&text, |found: &regex::Captures| {
            let inner = found.iter().skip(1).flatten().next().map_or("", |inner| inner.as_str());
            literals.strings.push(inner.trim_end_matches(['.', ',', '。']).trim().to_owned());
            " … "
        });
        let prose = WORD.replace_all(&unquoted, |found: &regex::Captures| {
            let (word, before) = (&found[0], unquoted[..found.get_match().start()].trim_end());
            if CODE_LIKE.is_match(word) {
                literals.strings.push(word.to_owned());
                return "…".to_owned();
            }
            let opens = before.is_empty() || before.ends_with([':', '|', '.', '(', '—']);
            if word.starts_with(char::is_uppercase)
                && !opens
                && !is_stop_word(word)
                && numbers(word).is_empty()
            {
                literals.names.push(word.to_owned());
            }
            word.to_owned()
        });
        literals.numbers = numbers(&prose).into_iter().filter(|number| number.is_certain).collect();
        literals
    }

    /// In code, every word is an identifier.
    pub fn of_code(code: &str) -> Self {
        let code = normalize(code);
        Self {
            strings: WORD.find_iter(&code).map(|word| word.as_str().to_owned()).collect(),
            ..Self::default()
        }
    }

    /// The first number or string that `source` lacks, in words.
    pub fn missing_from(&self, source: &str) -> Option<String> {
        let source = Source::new(source);
        let string = self.strings.iter().find(|string| !source.has_string(string));
        let number = self.numbers.iter().find(|number| !source.has_number(number));
        let number = number.map(|number| format!("the number {}", number.written));
        number.or(string.map(|string| format!("`{string}`")))
    }

    /// The first name that `source` lacks. Names change with the script, so only Latin text is held to them.
    pub fn name_missing_from(&self, source: &str) -> Option<String> {
        let mut analyzer = Analyzer::default();
        let known = analyzer.words(source);
        let is_missing = |name: &&String| {
            // Adjectives and short forms keep the start of a name: Europe, European.
            let is_akin = |word: &String, known: &String| {
                word == known
                    || (word.len().min(known.len()) > 3
                        && (word.starts_with(known) || known.starts_with(word)))
            };
            !analyzer.words(name).iter().take(1).all(|word| known.iter().any(|known| is_akin(word, known)))
        };
        let name = self.names.iter().filter(|_| latin_share(source) > 0.9).find(is_missing)?;
        Some(format!("the name {name}"))
    }
}

/// A text in which literals are looked for.
pub struct Source {
    folded: String,
    numbers: Vec<Number>,
}

impl Source {
    pub fn new(text: &str) -> Self {
        Self { folded: fold(text), numbers: numbers(&normalize(text)) }
    }

    pub fn has_number(&self, number: &Number) -> bool {
        self.numbers.iter().any(|own| number.agrees_with(own))
    }

    pub fn has_number_besides(&self, numbers: &[Number]) -> bool {
        self.numbers.iter().any(|own| own.is_certain && !numbers.iter().any(|number| number.agrees_with(own)))
    }

    /// As a whole: `max_conn` is not in `max_connections`, nor `1.4` in `1.42`.
    pub fn has_string(&self, string: &str) -> bool {
        let string = fold(string.strip_suffix("()").unwrap_or(string));
        let version = string.strip_prefix('v').filter(|rest| rest.starts_with(char::is_numeric));
        let string = version.unwrap_or(&string);
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        self.folded.match_indices(string).any(|(at, _)| {
            let (before, after) = (&self.folded[..at], &self.folded[at + string.len()..]);
            let before =
                before.strip_suffix('v').filter(|_| string.starts_with(char::is_numeric)).unwrap_or(before);
            !((string.starts_with(is_word) && before.ends_with(is_word))
                || (string.ends_with(is_word) && after.starts_with(is_word)))
        })
    }
}

fn fold(text: &str) -> String {
    let plain = normalize(text).to_lowercase().replace('’', "'").replace(['“', '”'], "\"");
    single_spaced(&plain)
}
