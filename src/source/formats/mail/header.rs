//! Two ways in which Chinese mail programs, among others, write a header that the standard does not allow.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use encoding_rs::Encoding;
use regex::bytes::{Captures, Regex};

static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n\r?\n"));
static CHARSET: LazyLock<Regex> = LazyLock::new(|| pattern(r#"charset="?([\w-]+)"#));
/// Encoded words that follow each other, as in `=?gb2312?B?udg=?= =?gb2312?B?09o=?=`.
static WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"=\?[\w-]+\?[bq]\?[!->@-~]*\?=";
    pattern(&format!(r"{word}(?:\s+{word})+"))
});

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){source}")).expect("the pattern is valid")
}

/// The message with a header that the parser can decode. Bare bytes in it are in the encoding of the body.
pub fn repaired(message: &[u8]) -> Cow<'_, [u8]> {
    let (header, body) = message.split_at(END.find(message).map_or(message.len(), |end| end.start()));
    let of_body = || Encoding::for_label_no_replacement(&CHARSET.captures(message)?[1]);
    let encoding = str::from_utf8(header).is_err().then(of_body).flatten();
    let decoded = encoding.map(|encoding| {
        let lines = header.split_inclusive(|&byte| byte == b'\n');
        Vec::from_iter(lines.flat_map(|line| in_utf8(line, encoding)))
    });
    let repaired = WORDS.replace_all(decoded.as_deref().unwrap_or(header), |words: &Captures| {
        joined(&words[0]).map_or_else(|| words[0].to_vec(), String::into_bytes)
    });
    if *repaired == *header { message.into() } else { [&repaired[..], body].concat().into() }
}

/// Eudora leaves bare bytes within an encoded word, which names their encoding itself.
fn in_utf8(line: &[u8], encoding: &'static Encoding) -> Vec<u8> {
    match str::from_utf8(line).is_ok() || line.windows(2).any(|pair| pair == b"=?") {
        true => line.to_vec(),
        false => encoding.output_encoding().decode_without_bom_handling(line).0.as_bytes().to_vec(),
    }
}

/// As one word, since a character may be split between two. Nothing if they differ in their encodings.
fn joined(words: &[u8]) -> Option<String> {
    let words = str::from_utf8(words).ok()?.split_whitespace();
    let words: Vec<_> = words.filter_map(|word| word.strip_suffix("?=")?.rsplit_once('?')).collect();
    let &(opening, _) = words.first()?;
    // In ISO 2022, each word ends with an escape that may not be followed by another.
    if opening.contains("2022") || words.iter().any(|(own, _)| !own.eq_ignore_ascii_case(opening)) {
        return None;
    }
    let texts = words.iter().map(|&(_, text)| text);
    let text = match opening.ends_with(['q', 'Q']) {
        true => texts.collect(),
        false => STANDARD
            .encode(texts.map(|text| STANDARD.decode(text).ok()).collect::<Option<Vec<_>>>()?.concat()),
    };
    Some(format!("{opening}?{text}?="))
}
