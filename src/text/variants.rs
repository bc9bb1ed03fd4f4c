//! The other forms and spellings under which a word is found, in languages other than English.
//!
//! They are terms beside the analyzer's, and never in place of them. So an index that was made without them answers as
//! it did, and English text, which has none, ranks as if they did not exist. A text's words get the stems of its own
//! language. A query is too short to tell its language, so its words get those of every language. Each stem is tagged,
//! as in `german:vertrag`, and meets only its own kind.

use std::ops::Range;

use frostem::Stemmer;
use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::analyzer::{english_stem, fold};
use super::is_unspaced;
use super::language::{Language, latin_languages, of_script};

/// The tag of a word in plain letters, in whatever language.
const PLAIN: &str = "plain";
/// The tag of a part of a German compound.
const PART: &str = "part";
/// In letters. A shorter word has no ending to lose, and a longer one is no word.
const STEMMED_LENGTH: Range<usize> = 3..48;
/// In letters. Shorter parts of a compound are mostly prefixes and endings, such as "ver" and "ung".
const SHORTEST_PART: usize = 4;
/// The articles and pronouns that French, Italian and Catalan join to the next word.
const ELIDED: [&str; 20] = [
    "c", "d", "j", "l", "m", "n", "s", "t", "qu", "jusqu", "lorsqu", "puisqu", "un", "all", "dall", "dell",
    "nell", "sull", "quest", "quell",
];
/// The letters that Unicode does not take apart, as they are typed without them.
const UNDECOMPOSED: [(char, &str); 9] = [
    ('ß', "ss"),
    ('œ', "oe"),
    ('æ', "ae"),
    ('ø', "o"),
    ('ł', "l"),
    ('đ', "d"),
    ('ð', "d"),
    ('þ', "th"),
    ('ı', "i"),
];
/// German and the Nordic languages write a second letter in place of the mark.
const DIGRAPHS: [(char, &str); 5] = [('ä', "ae"), ('ö', "oe"), ('ü', "ue"), ('å', "aa"), ('ø', "oe")];

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kinship {
    /// The same word, which the text has in plain letters. Its term is one of the analyzer's.
    Plain,
    /// The same word, which the text has with other letters or after an article.
    Respelled,
    Inflected(Language),
    /// A part of a compound, as "Rechnung" is of "Stromrechnung".
    Part,
}

/// A term under which a query's word may also be found.
#[derive(Clone, Debug)]
pub struct Variant {
    pub term: String,
    pub kinship: Kinship,
}

/// Finds the variants of the words of texts, and remembers them for the next text.
#[derive(Default)]
pub struct Variants(FxHashMap<Option<Language>, FxHashMap<String, Vec<String>>>);

impl Variants {
    /// Emits the variants of a text in order. `language` is that of its words in Latin letters.
    pub fn of_text(
        &mut self,
        text: &str,
        language: Option<Language>,
        mut emit: impl FnMut(&str, Range<usize>),
    ) {
        if language.is_none() && !may_be_respelled(text) {
            return;
        }
        let known = self.0.entry(language).or_default();
        for span in words(text) {
            let word = &text[span.clone()];
            if language.is_none() && !may_be_respelled(word) {
                continue;
            }
            if !known.contains_key(word) {
                known.insert(word.to_owned(), of_written_word(word, language));
            }
            known[word].iter().for_each(|term| emit(term, span.clone()));
        }
    }
}

/// Most English is ruled out here, at once: its apostrophes come before a letter or two, as in "it's" and "we've".
fn may_be_respelled(text: &str) -> bool {
    let opens_word =
        |rest: &str| rest.bytes().take_while(u8::is_ascii_alphabetic).nth(STEMMED_LENGTH.start - 1).is_some();
    let is_elision =
        |(at, _): (usize, _)| text[..at].ends_with(char::is_alphabetic) && opens_word(&text[at + 1..]);
    !text.is_ascii() || text.match_indices('\'').any(is_elision)
}

/// All that a word of a query could be, in any language.
pub fn of_query_word(word: &str) -> Vec<Variant> {
    if words(word).next() != Some(0..word.len()) {
        return Vec::new();
    }
    let mut variants = Vec::new();
    let mut add = |term, kinship| variants.push(Variant { term, kinship });
    add(format!("{PLAIN}:{}", english_stem(word)), Kinship::Respelled);
    for plain in respellings(word) {
        add(format!("{PLAIN}:{plain}"), Kinship::Respelled);
        add(plain, Kinship::Plain);
    }
    let bare = bare(word);
    let languages = of_script(word).map_or_else(|| latin_languages().collect(), |language| vec![language]);
    for language in languages {
        stem(&bare, language)
            .inspect(|stem| add(format!("{}:{stem}", language.name()), Kinship::Inflected(language)));
    }
    stem(&bare, Language::German).inspect(|stem| add(format!("{PART}:{stem}"), Kinship::Part));
    variants
}

fn of_written_word(word: &str, language: Option<Language>) -> Vec<String> {
    let mut terms: Vec<_> = respellings(word).into_iter().map(|plain| format!("{PLAIN}:{plain}")).collect();
    let (Some(language), bare) = (of_script(word).or(language), bare(word)) else { return terms };
    terms.extend(stem(&bare, language).map(|stem| format!("{}:{stem}", language.name())));
    // With no dictionary, a noun is cut at every place. The halves that are no words are never asked for.
    let letters = bare.chars().count();
    if language == Language::German
        && word.starts_with(char::is_uppercase)
        && STEMMED_LENGTH.contains(&letters)
    {
        let cuts = bare.char_indices().take((letters + 1).saturating_sub(SHORTEST_PART)).skip(SHORTEST_PART);
        let halves = cuts.flat_map(|(at, _)| [&bare[..at], &bare[at..]]);
        terms.extend(halves.filter_map(|half| Some(format!("{PART}:{}", stem(half, language)?))));
        terms.sort_unstable();
        terms.dedup();
    }
    terms
}

/// Runs of letters, with the apostrophes within them.
fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_letter = |c: char| {
        c.is_ascii_alphabetic()
            || (!c.is_ascii() && !is_unspaced(c) && (c.is_alphabetic() || is_combining_mark(c)))
    };
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].find(is_letter)?;
        let rest = &text[start..];
        let run = &rest[..rest.find(|c| !is_letter(c) && !matches!(c, '\'' | '’')).unwrap_or(rest.len())];
        at = start + run.len();
        Some(start..start + run.trim_end_matches(['\'', '’']).len())
    })
}

/// In lower case, without an elided article.
fn bare(word: &str) -> String {
    // The dot is what lower case leaves of Turkish İ.
    let word: String = word.to_lowercase().replace('\u{307}', "").replace('’', "'").nfkc().collect();
    match word.split_once('\'') {
        Some((article, rest))
            if ELIDED.contains(&article) && rest.chars().count() >= STEMMED_LENGTH.start =>
        {
            rest.to_owned()
        }
        _ => word,
    }
}

/// The analyzer's terms for the ways to type a word in plain letters, other than its own.
fn respellings(word: &str) -> Vec<String> {
    let spelled = |word: &str, letters: &[(char, &str)]| {
        letters.iter().fold(word.to_owned(), |word, (letter, plain)| word.replace(*letter, plain))
    };
    let (bare, own) = (bare(word), english_stem(word));
    let spellings =
        [spelled(&bare, &DIGRAPHS), bare].map(|word| english_stem(&spelled(&word, &UNDECOMPOSED)));
    let mut terms: Vec<_> = spellings.into_iter().filter(|term| *term != own).collect();
    terms.dedup();
    terms
}

fn stem(bare: &str, language: Language) -> Option<String> {
    if !STEMMED_LENGTH.contains(&bare.chars().count()) {
        return None;
    }
    // The stemmer takes off "and" or "the", but not both.
    let word = bare.strip_prefix('و').filter(|rest| rest.starts_with("ال")).unwrap_or(bare);
    let mut folded = String::new();
    fold(&Stemmer::new(language).stem(word), &mut folded);
    Some(folded)
}
