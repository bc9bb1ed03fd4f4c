//! Credentials that have no shape of their own, and are known by the words before them, as in `password = …`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::MASK;
use super::shapes::{SHORTEST_RANDOM_RUN, ascii_regex, has_both_cases, looks_random};

const NAMES: &[&str] = &[
    r"_KEY|[?&;]sig",
    r"(?i:(?:api|access|secret)\\?[ _-]?key(?:_base)?|token|secret|passw(?:or)?d|(?:\b|_)(?:pass|pwd|auth))",
    r"(?u:密码|密钥|令牌)",
];
/// Quotes, Markdown's emphasis and space, around a name or a value.
const DRESSING: &str = r#"[\\"'`* \t]*"#;
/// Between a name and its value, in code, settings, XML or a table.
const SEPARATOR: &str = r":=|=>|[:=>|]|(?u:：)";
/// The schemes of an `Authorization` header, and curl's `-u name:`.
const IN_REQUESTS: &str =
    r#"(?i:\bbearer|authorization["']?: *["']?(?:basic|token)) +|\s(?:-u|--user)[ =]*["']?[\w.@-]+:"#;
const LONGEST_PASSWORD: usize = 128;

/// Matches up to where a value starts.
pub fn pattern() -> String {
    format!("(?:{}){DRESSING}(?:{SEPARATOR}){DRESSING}|{IN_REQUESTS}", NAMES.join("|"))
}

/// Those that look random.
pub fn values_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    static ANNOUNCEMENT: LazyLock<Regex> = LazyLock::new(|| ascii_regex(&pattern()));
    ANNOUNCEMENT.find_iter(text.as_bytes()).filter_map(move |found| {
        let (announcement, rest) = (&text[found.range()], &text[found.end()..]);
        let value = password(announcement, rest).or_else(|| token(announcement, rest))?;
        Some(found.end()..found.end() + value.len())
    })
}

fn is_in_tokens(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_+/~%.-".contains(c)
}

/// The encoded bytes that `rest` starts with.
fn token<'a>(announcement: &str, rest: &'a str) -> Option<&'a str> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r"^//|^[~.]*(?:/[A-Z]?[a-z\d._-]+){2,}/?$"));
    let after = rest.trim_start_matches(is_in_tokens).trim_start_matches('=');
    let token = rest[..rest.len() - after.len()].trim_end_matches('.');
    let is_name = has_both_cases(token.as_bytes()) && in_words(token) * 3 >= token.len() * 2;
    let is_code = after.starts_with('(') || (announcement.ends_with("= ") && is_name);
    (looks_random(token) && !is_code && !PATH.is_match(token.as_bytes())).then_some(token)
}

/// The value with punctuation that `rest` starts with, up to its closing quote or white space.
fn password<'a>(announcement: &str, rest: &'a str) -> Option<&'a str> {
    static SHAPES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let next_field = r"[&;,][A-Za-z_]{2,}[=:]|</[A-Za-z]{3}|\\n";
        let call = r"^[$&*!(]*[A-Za-z_][\w.:>!?-]*[(\[<].*[()\]>,;?]$";
        [
            next_field,
            &format!(r"{call}|^\w+::\w+[(:<]|^[:=]|^[$#%]?[{{(\[<].*[}})\]>]$|^\$\{{|^\$[A-Z_\d]+$|://"),
        ]
        .map(ascii_regex)
    });
    let [next_field, code] = &*SHAPES;
    let quote = announcement.chars().next_back().filter(|c| "\"'`".contains(*c));
    let is_within =
        |c: &char| c.is_ascii_graphic() && quote.map_or(!"\"'`".contains(*c), |quote| *c != quote);
    let word = &rest[..rest.chars().take(LONGEST_PASSWORD).take_while(is_within).count()];
    let field = &word[..next_field.find(word.as_bytes()).map_or(word.len(), |next| next.start())];
    let value = field.trim_end_matches(|c| c == '\\' || (quote.is_none() && ".,;:)]}|*".contains(c)));
    let has_punctuation = value.contains(|c| !is_in_tokens(c) && c != '=' && c != ':');
    if value.len() < SHORTEST_RANDOM_RUN || field.len() == LONGEST_PASSWORD || !has_punctuation {
        return None;
    }
    let kinds = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
    let is_mixed = kinds.iter().filter(|kind| value.as_bytes().iter().any(kind)).count() >= 2;
    let is_random = is_mixed && in_words(value) * 2 < value.len();
    (is_random && !word.contains(MASK) && !code.is_match(field.as_bytes())).then_some(value)
}

/// How many of its characters could be part of words.
fn in_words(value: &str) -> usize {
    static WORD: LazyLock<Regex> = LazyLock::new(|| ascii_regex("[A-Z][a-z]{3,}|[a-z]{4,}|[A-Z]{5,}"));
    WORD.find_iter(value.as_bytes()).map(|word| word.len()).sum()
}
