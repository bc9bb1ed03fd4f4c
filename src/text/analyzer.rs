//! The one way in which text becomes search terms, for documents and queries alike.
//!
//! English words are stemmed. An identifier gives its parts and its whole, so `load_config`,
//! `loadConfig` and "load config" find each other. Chinese, Japanese and Korean give single
//! characters and pairs, which needs no dictionary. The forms of words in other languages are in [`super::variants`].

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use unicode_normalization::char::is_combining_mark;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

use super::{is_stop_word, is_unspaced};

/// Holds a SHA-512 in hex. Longer runs are encoded data that nobody types.
const LONGEST_WORD: usize = 128;
/// Bounds the memory of the stem cache; a vocabulary's common words fit many times over.
const MOST_CACHED_STEMS: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A word that stands alone.
    Word,
    /// One word of an identifier: `config` in `load_config`.
    Part,
    /// An identifier taken whole, or two neighbours of a qualified name such as `std::fs` or `1.4`.
    Compound,
    Character,
    /// Two neighbouring characters of a script without spaces.
    Pair,
}

pub struct Term<'a> {
    pub text: &'a str,
    pub form: Form,
    pub span: Range<usize>,
}

#[derive(Clone, Default)]
pub struct Analyzer {
    /// Words are short, and held in place they cost one miss of the cache instead of three.
    stems: FxHashMap<CompactString, CompactString>,
    folded: String,
    /// A bit for each ASCII letter or digit whose words are left as they are written.
    passed_over: u128,
}

impl Analyzer {
    /// One that is only good for finding these terms. A stem keeps its word's initial, so most words need none.
    pub fn looking_for<'a>(terms: impl Iterator<Item = &'a str>) -> Self {
        Self { passed_over: !terms.map(initial_bit).fold(0, |all, bit| all | bit), ..Self::default() }
    }

    /// Emits the terms of a text in order. Pass it through [`normalize`] first, unless the spans
    /// must point into the original.
    pub fn analyze(&mut self, text: &str, mut emit: impl FnMut(Term)) {
        let mut previous_word: Option<Range<usize>> = None;
        let mut previous_character: Option<Range<usize>> = None;
        let mut at = 0;
        while let Some(c) = text[at..].chars().next() {
            let mut span = at..at + c.len_utf8();
            if is_unspaced(c) {
                if let Some(previous) = previous_character.replace(span.clone()).filter(|p| p.end == at) {
                    let span = previous.start..span.end;
                    emit(Term { text: &text[span.clone()], form: Form::Pair, span });
                }
                emit(Term { text: &text[span.clone()], form: Form::Character, span: span.clone() });
            } else if c.is_alphanumeric() {
                span.end = word_end(text, at);
                if span.len() <= LONGEST_WORD {
                    self.emit_word(text, span.clone(), &mut emit);
                    if let Some(previous) = previous_word.replace(span.clone())
                        && matches!(&text[previous.end..at], "." | "::" | ":")
                    {
                        let span = previous.start..span.end;
                        fold(&text[span.clone()], &mut self.folded);
                        emit(Term { text: &self.folded, form: Form::Compound, span });
                    }
                }
            }
            at = span.end;
        }
    }

    /// The words and characters of a text in reading order, without the terms that overlap them.
    pub fn words(&mut self, text: &str) -> Vec<String> {
        let mut words = Vec::new();
        self.analyze(&normalize(text), |term| {
            if !matches!(term.form, Form::Compound | Form::Pair) {
                words.push(term.text.to_owned());
            }
        });
        words
    }

    /// The terms that say what a text is about. Chinese gives its pairs, since single characters match by chance.
    pub fn telling_words(&mut self, text: &str) -> HashSet<String> {
        let (text, mut words) = (normalize(text), HashSet::new());
        self.analyze(&text, |term| {
            let written = &text[term.span];
            let is_word = matches!(term.form, Form::Word | Form::Part | Form::Pair);
            if is_word && !is_stop_word(written) && !written.starts_with(|c: char| c.is_ascii_digit()) {
                words.insert(term.text.to_owned());
            }
        });
        words
    }

    fn emit_word(&mut self, text: &str, span: Range<usize>, emit: &mut impl FnMut(Term)) {
        let word = &text[span.clone()];
        let is_plain = word.bytes().skip(1).all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
            || word.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9'));
        let parts = if is_plain { Vec::new() } else { identifier_parts(word) };
        if parts.len() < 2 {
            return self.emit_stem(word, Form::Word, span, emit);
        }
        for part in parts {
            let part = span.start + part.start..span.start + part.end;
            self.emit_stem(&text[part.clone()], Form::Part, part, emit);
        }
        // In `maxSize-1` the hyphen is a minus, and the name beside it is a whole of its own.
        if word.contains('-') {
            let mut start = span.start;
            for operand in word.split('-') {
                if has_several_words(operand) {
                    self.emit_stem(operand, Form::Compound, start..start + operand.len(), emit);
                }
                start += operand.len() + 1;
            }
        }
        self.emit_stem(word, Form::Compound, span, emit);
    }

    fn emit_stem(&mut self, word: &str, form: Form, span: Range<usize>, emit: &mut impl FnMut(Term)) {
        if self.passed_over & initial_bit(word) != 0 {
            return emit(Term { text: word, form, span });
        }
        if let Some(text) = self.stems.get(word) {
            return emit(Term { text, form, span });
        }
        if self.stems.len() >= MOST_CACHED_STEMS {
            self.stems.clear();
        }
        emit(Term { text: self.stems.entry(word.into()).or_insert(english_stem(word).into()), form, span });
    }
}

fn initial_bit(word: &str) -> u128 {
    word.bytes().next().filter(u8::is_ascii).map_or(0, |initial| 1 << initial.to_ascii_lowercase())
}

pub(super) fn english_stem(word: &str) -> String {
    let mut folded = String::with_capacity(word.len());
    fold(word, &mut folded);
    frostem::Stemmer::new(frostem::Algorithm::English).stem(&folded).into_owned()
}

/// The text in Unicode's compatibility form, in which full-width and decomposed letters are plain.
pub fn normalize(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfkc_quick(text.chars()) == IsNormalized::Yes {
        text.into()
    } else {
        text.nfkc().collect::<String>().into()
    }
}

/// The one spelling of an identifier under which its definition is looked up.
pub fn symbol_key(identifier: &str) -> String {
    let mut key = String::new();
    fold(identifier, &mut key);
    // Sigils, as in `$scope`, `#count` and `save!`, are seldom typed in a query.
    key.retain(char::is_alphanumeric);
    key
}

pub fn has_several_words(identifier: &str) -> bool {
    identifier_parts(identifier).len() > 1
}

/// Code as the words that it is made of: `load_config(path);` gives "load config path".
pub fn split_identifiers(code: &str) -> String {
    let mut words = String::with_capacity(code.len());
    for identifier in code.split(|c: char| !c.is_alphanumeric() && c != '\'') {
        for part in identifier_parts(identifier.trim_matches('\'')) {
            words.push_str(&identifier.trim_matches('\'')[part]);
            words.push(' ');
        }
    }
    words.pop();
    words
}

/// Lower case, without accents or the marks that join an identifier's parts.
pub(super) fn fold(word: &str, folded: &mut String) {
    folded.clear();
    let is_kept = |c: &char| !matches!(c, '_' | '-' | '\u{0300}'..='\u{036F}');
    if word.is_ascii() {
        folded.extend(word.chars().filter(is_kept).map(|c| c.to_ascii_lowercase()));
    } else {
        let letters = word.nfkd().filter(is_kept).flat_map(char::to_lowercase);
        folded.extend(letters.map(|c| if c == '’' { '\'' } else { c }));
    }
}

/// Where the word or identifier that starts at `start` ends.
fn word_end(text: &str, start: usize) -> usize {
    let is_letter = |c: char| {
        c.is_ascii_alphanumeric()
            || (!c.is_ascii() && !is_unspaced(c) && (c.is_alphanumeric() || is_combining_mark(c)))
    };
    let mut end = start;
    loop {
        end += text[end..].find(|c| !is_letter(c)).unwrap_or(text.len() - end);
        let rest = &text[end..];
        let joined = rest.strip_prefix(['-', '\'', '’']).unwrap_or_else(|| rest.trim_start_matches('_'));
        if joined.len() == rest.len() || !joined.starts_with(is_letter) {
            // C++, C# and F# are not the letters that they start with.
            let suffix = ["++", "#"].into_iter().find(|suffix| rest.starts_with(suffix));
            let is_language = matches!(&text[start..end], "C" | "c" | "F" | "f");
            return end + suffix.filter(|_| is_language).map_or(0, str::len);
        }
        end = text.len() - joined.len();
    }
}

/// The words of `snake_case`, `kebab-case`, `camelCase` and `HTTPServer`.
fn identifier_parts(identifier: &str) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut previous = '_';
    for (at, c) in identifier.char_indices() {
        if c == '_' || c == '-' {
            parts.push(start..at);
            start = at + 1;
        } else if c.is_uppercase() {
            let rest = &identifier[at + c.len_utf8()..];
            let lower_case = &rest[..rest.find(|c: char| !c.is_lowercase()).unwrap_or(rest.len())];
            // The `s` of `URLs` is a plural, and the `v` of `IPv6` no word.
            let opens_word = !matches!(lower_case, "" | "s" | "v");
            if previous.is_lowercase() || opens_word {
                parts.push(start..at);
                start = at;
            }
        }
        previous = c;
    }
    parts.push(start..identifier.len());
    parts.retain(|part| !part.is_empty());
    parts
}

/// The term for a name as a whole, which is the last that the analyzer gives.
pub fn whole_term(analyzer: &mut Analyzer, name: &str) -> String {
    let mut whole = String::new();
    analyzer.analyze(&normalize(name), |term| term.text.clone_into(&mut whole));
    whole
}

pub fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        let mut terms = Vec::new();
        Analyzer::default().analyze(&normalize(text), |term| terms.push(term.text.to_owned()));
        assert_eq!(terms.join(" "), expected);
    }

    #[test]
    fn english_is_stemmed() {
        check("Refunds are granted; don’t wait", "refund are grant don't wait");
    }

    #[test]
    fn identifiers_give_their_parts_and_their_whole() {
        check("load_config loadConfig", "load config loadconfig load config loadconfig");
        check("HTTPServer URLs uv__io", "http server httpserver url uv io uvio");
        check("ADR-0012 std::fs 1.4.2", "adr 0012 adr0012 std fs std::fs 1 4 1.4 2 4.2");
        check("maxSize-1", "max size 1 maxsiz maxsize1");
        check("C++ C# c+d", "c++ c# c d");
    }

    #[test]
    fn chinese_gives_characters_and_pairs_around_latin_words() {
        check("重启redis服务", "重 重启 启 redi 服 服务 务");
    }

    #[test]
    fn one_that_looks_for_a_term_finds_it_wherever_the_whole_one_does() {
        let text = "Dying skies: Émile's YAML loadConfig-1 was ﬁled under 连接池, and lying in std::fs";
        let spans = |mut analyzer: Analyzer, wanted: &str| {
            let mut spans = Vec::new();
            analyzer.analyze(text, |term| spans.extend((term.text == wanted).then_some(term.span)));
            spans
        };
        Analyzer::default().analyze(text, |Term { text: term, .. }| {
            assert_eq!(
                spans(Analyzer::looking_for([term].into_iter()), term),
                spans(Analyzer::default(), term)
            );
        });
    }

    #[test]
    fn every_spelling_of_a_letter_is_one_term() {
        check("café cafe\u{301} ｃａｆｅ", "cafe cafe cafe");
    }
}
