//! Which language a text is in, as far as choosing a stemmer needs. English is the analyzer's own, and is none here.

use std::sync::LazyLock;

use frostem::Algorithm;
use rustc_hash::FxHashMap;
use whichlang::Lang;

use super::stop_words::ENGLISH;

pub type Language = Algorithm;

/// The commonest words of each language in Latin letters, without those that English text has too, such as "die".
const FUNCTION_WORDS: [(Language, &str); 13] = [
    (
        Language::German,
        "der das und ist nicht ein eine einen mit von für auf dem den des im zu sich wird werden sind auch bei",
    ),
    (
        Language::French,
        "le la les des du de et est une un dans pour que qui pas sur au aux avec sont ce cette en",
    ),
    (Language::Spanish, "el la los las de del que en una un es por para con se su al como más pero está"),
    (Language::Portuguese, "os de da dos das que em uma um para com não se na ao mais por é são está"),
    (Language::Italian, "il la le di del della dei che è un una con non gli nel alla sono si più da"),
    (Language::Dutch, "de het een en van dat niet op te voor zijn met aan ook wordt worden bij naar"),
    (Language::Swedish, "och att det som en är på för med av inte den till har ett om från"),
    (Language::Danish, "og det som en er på med af ikke den til har et om fra efter blev skal"),
    (Language::Norwegian, "og det som en er på med av ikke den til har et om fra etter ble skal å"),
    (Language::Finnish, "ja ei että se oli ovat mutta kun myös tai joka ole sekä kanssa tämä"),
    (Language::Hungarian, "az és hogy nem egy meg van vagy csak már kell volt ez mint"),
    (Language::Romanian, "și şi în de la cu pe este sunt din pentru nu un că să mai"),
    (Language::Turkish, "bir bu için ile de da olarak çok daha değil gibi olan veya"),
];
/// This many English function words, before any other language has a few, settle it.
const ENOUGH_WORDS: usize = 6;
/// One may be part of a name, as in "Tour de France".
const FEWEST_WORDS: usize = 2;
/// In bytes. No function word is longer.
const LONGEST_FUNCTION_WORD: usize = 7;
/// In bytes: a title, a row or a few items. More text with no function word and no accent is code or data.
const LONGEST_WITHOUT_SIGNS: usize = 300;

/// For each word, the positions in [`FUNCTION_WORDS`] of those that have it. An English word has none.
static LANGUAGES_OF_WORD: LazyLock<FxHashMap<&str, Vec<usize>>> = LazyLock::new(|| {
    let mut languages: FxHashMap<_, _> = ENGLISH.split(' ').map(|word| (word, Vec::new())).collect();
    for (at, (_, words)) in FUNCTION_WORDS.iter().enumerate() {
        words.split(' ').for_each(|word| languages.entry(word).or_default().push(at));
    }
    languages
});

#[derive(Clone, Copy, PartialEq, Debug)]
enum Detected {
    English,
    Other(Language),
    /// As a list of names or a table is.
    Unknown,
}

/// For each part of a document, the language of its words in Latin letters. A part that does not tell has that of the
/// nearest before it that does, or else of the first. A part that is no prose has none.
pub fn of_parts<'a>(parts: impl Iterator<Item = Option<&'a str>>) -> Vec<Option<Language>> {
    let detected: Vec<_> = parts.map(|part| part.map(detect)).collect();
    let is_known = |one: &Detected| *one != Detected::Unknown;
    let mut current = detected.iter().flatten().copied().find(is_known);
    let language = |one: Option<Detected>| {
        current = Some(one?).filter(is_known).or(current);
        if let Some(Detected::Other(language)) = current { Some(language) } else { None }
    };
    detected.into_iter().map(language).collect()
}

/// Whether a text by itself may be in another language than English. Prose of some length would show it.
pub fn may_be_foreign(text: &str) -> bool {
    match detect(text) {
        Detected::English => false,
        Detected::Other(_) => true,
        Detected::Unknown => text.len() <= LONGEST_WITHOUT_SIGNS || text.contains(is_accented),
    }
}

fn detect(text: &str) -> Detected {
    let (mut english, mut counts) = (0, [0; FUNCTION_WORDS.len()]);
    // The "de" of `de-DE` or of a hash is no word.
    let words = text
        .split_ascii_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|word| (2..=LONGEST_FUNCTION_WORD).contains(&word.len()));
    for word in words {
        match LANGUAGES_OF_WORD.get(word) {
            Some(languages) if languages.is_empty() => english += 1,
            Some(languages) => languages.iter().for_each(|&at| counts[at] += 1),
            None => continue,
        }
        if english >= ENOUGH_WORDS && counts.iter().all(|&count| count < FEWEST_WORDS) {
            return Detected::English;
        }
    }
    // Of equals the first wins.
    let (at, &count) = counts.iter().enumerate().rev().max_by_key(|(_, count)| **count).unwrap_or((0, &0));
    match (count, english) {
        (FEWEST_WORDS.., _) if count >= english => Detected::Other(FUNCTION_WORDS[at].0),
        (_, FEWEST_WORDS..) => Detected::English,
        _ if count > english || text.contains(is_accented) => by_letters(text),
        _ => Detected::Unknown,
    }
}

fn is_accented(c: char) -> bool {
    ('À'..='ɏ').contains(&c) && c.is_alphabetic()
}

/// A guess from runs of letters, which needs only a few words but knows fewer languages.
fn by_letters(text: &str) -> Detected {
    Detected::Other(match whichlang::detect_language(text) {
        Lang::Deu => Language::German,
        Lang::Fra => Language::French,
        Lang::Ita => Language::Italian,
        Lang::Nld => Language::Dutch,
        Lang::Por => Language::Portuguese,
        Lang::Spa => Language::Spanish,
        Lang::Swe => Language::Swedish,
        Lang::Tur => Language::Turkish,
        _ => return Detected::Unknown,
    })
}

pub fn latin_languages() -> impl Iterator<Item = Language> {
    FUNCTION_WORDS.iter().map(|(language, _)| *language)
}

/// The one language with a stemmer that is written in the script of a word, other than Latin.
pub fn of_script(word: &str) -> Option<Language> {
    match word.chars().next()? {
        '\u{0370}'..='\u{03FF}' | '\u{1F00}'..='\u{1FFF}' => Some(Language::Greek),
        '\u{0400}'..='\u{04FF}' => Some(Language::Russian),
        '\u{0600}'..='\u{06FF}' => Some(Language::Arabic),
        '\u{0B80}'..='\u{0BFF}' => Some(Language::Tamil),
        _ => None,
    }
}
