//! What a piece of text holds: its terms, sentences, script and size. Knows nothing of files.

mod analyzer;
pub mod base64;
pub mod language;
mod script;
mod sentences;
mod size;
mod stop_words;
pub mod variants;

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

pub use analyzer::{
    Analyzer, Form, has_several_words, is_word_character, normalize, split_identifiers, symbol_key,
    whole_term,
};
pub use script::{Script, is_unspaced, latin_share};
pub use sentences::sentences;
pub use size::estimate_tokens;
pub use stop_words::{is_chatter, is_stop_word, without_chinese_question_words};

/// A stable 64-bit digest, for naming texts and files in the stores.
pub fn digest(parts: &[&[u8]]) -> u64 {
    head_of(&hasher_of(parts))
}

/// The [`digest`] of the parts and of one more, of `size` bytes, which is never held whole. `see` gets its pieces too.
pub fn streamed_digest(
    parts: &[&[u8]],
    size: u64,
    last: impl Read,
    mut see: impl FnMut(&[u8]),
) -> io::Result<u64> {
    // In bytes. BLAKE3 is quickest on large pieces.
    const PIECE: u64 = 256 << 10;
    let (mut hasher, mut last) =
        (hasher_of(parts), BufReader::with_capacity(PIECE.min(size + 1) as usize, last));
    hasher.update(&size.to_le_bytes());
    while let piece @ [_, ..] = last.fill_buf()? {
        hasher.update(piece);
        see(piece);
        let length = piece.len();
        last.consume(length);
    }
    Ok(head_of(&hasher))
}

fn hasher_of(parts: &[&[u8]]) -> blake3::Hasher {
    let mut hasher = blake3::Hasher::new();
    parts.iter().for_each(|part| _ = hasher.update(&(part.len() as u64).to_le_bytes()).update(part));
    hasher
}

fn head_of(hasher: &blake3::Hasher) -> u64 {
    u64::from_le_bytes(*hasher.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

/// The text as one word of a shell command, in which nothing is expanded.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The text with control characters made visible, so that it cannot steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    if text.contains(steers) { text.replace(steers, "\u{FFFD}").into() } else { text.into() }
}

/// The text on one line, with each run of white space as one space.
pub fn single_spaced(text: &str) -> String {
    let mut line = String::with_capacity(text.len() + 1);
    text.split_whitespace().for_each(|word| line.extend([word, " "]));
    line.pop();
    line
}

pub fn count_newlines(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count()
}

/// The range without the white space at its ends.
pub fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let slice = text[range.clone()].trim_end();
    let end = range.start + slice.len();
    end - slice.trim_start().len()..end
}

/// Each line with its place in the text, newline included.
pub fn lines_with_ranges(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.split_inclusive('\n').scan(0, |start, line| {
        let range = *start..*start + line.len();
        *start = range.end;
        Some((range, line))
    })
}

/// "1 file", "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
