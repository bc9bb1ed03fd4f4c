//! Pictures and attachments that are embedded in text. No query matches them, and each would cost
//! hundreds of vectors.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Hashes, tokens and public keys that someone may look up are shorter.
const SHORTEST_RUN: usize = 200;
const SHORTEST_LINE: usize = 60;

/// Runs of base64, on one line or wrapped as in mail, PEM and string literals.
pub fn runs(text: &str) -> Vec<Range<usize>> {
    static RUN: LazyLock<Regex> = LazyLock::new(|| {
        let (digit, wrap) = ("[A-Za-z0-9+/]", r"(?:\n[ \t]*|\\n)");
        Regex::new(&format!(
            "{digit}{{{SHORTEST_LINE},}}(?:{wrap}{digit}{{{SHORTEST_LINE},}})*(?:{wrap}(?:{digit}+=|{digit}{{20,}}))?=*"
        ))
        .expect("the pattern is valid")
    });
    // Lists of hex digests, paths and long names have few capitals, and DNA has nothing else.
    let is_encoded = |run: &str| {
        let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
        capitals * 4 > run.len() && run.contains(|c: char| c.is_ascii_lowercase())
    };
    // A line of a run fills some block of half its length, which few blocks of other text are.
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    if !text.as_bytes().chunks_exact(SHORTEST_LINE / 2).any(|block| block.iter().all(is_digit)) {
        return Vec::new();
    }
    let long = RUN.find_iter(text).filter(|run| run.len() >= SHORTEST_RUN);
    long.filter(|run| is_encoded(run.as_str())).map(|run| run.range()).collect()
}
