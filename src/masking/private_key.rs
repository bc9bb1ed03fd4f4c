//! Keeping a private key that stands in a note, a manual or code out of the index and away from models.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const NOTICE: &str = "[private key withheld]";
/// Holds the largest PGP keys in use.
const LONGEST_KEY: usize = 32 << 10;
/// Room for the headers of an encrypted key, or for the quotes and indentation between two lines of one.
const LONGEST_GAP: usize = 200;

/// Blanks each key, without moving a line or an offset, and returns where they were.
pub fn withhold(text: &mut String) -> Vec<Range<usize>> {
    let mut keys = keys_in(text);
    keys.extend(encoded_keys_in(text));
    keys.sort_by_key(|key| key.start);
    for key in &keys {
        let blank = text[key.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
        let blank: String = NOTICE.chars().chain(blank.skip(NOTICE.len())).collect();
        text.replace_range(key.clone(), &blank);
    }
    keys
}

/// A whole key file in base64, as Kubernetes keeps one.
fn encoded_keys_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    const SHORTEST: usize = 100;
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        // `-----BEGIN`, and then `PRIVATE KEY` in each of its three alignments.
        let marker = "LS0tLS1CRUdJTi[A-Za-z0-9]{0,24}(?:UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW)";
        Regex::new(&format!(r"{marker}[A-Za-z0-9+/=]*(?:\r?\n[ \t]*[A-Za-z0-9+/=]{{24,}})*")).unwrap()
    });
    KEY.find_iter(text).map(|key| key.range()).filter(|key| key.len() >= SHORTEST)
}

/// Code and manuals also name the markers alone, so a key is a marker with encoded data after it.
fn keys_in(text: &str) -> Vec<Range<usize>> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let marker = r"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----";
        [marker, r"(?m)[A-Za-z0-9+/]{40,}=*|^[ \t>]*[A-Za-z0-9+/=]{8,}$"]
            .map(|pattern| Regex::new(pattern).unwrap())
    });
    if !text.contains("PRIVATE KEY") {
        return Vec::new();
    }
    let [marker, data] = &*PATTERNS;
    let (mut markers, mut keys) = (marker.find_iter(text).peekable(), Vec::new());
    while let Some(opening) = markers.find(|marker| marker.as_str().contains("BEGIN")) {
        let limit = text.floor_char_boundary(opening.end() + LONGEST_KEY);
        let next = markers.peek().filter(|next| next.start() <= limit);
        let body = &text[opening.end()..next.map_or(limit, |next| next.start())];
        let mut data_end = 0;
        for run in data.find_iter(body) {
            if run.start() <= data_end + LONGEST_GAP {
                data_end = run.end();
            }
        }
        if data_end > 0 {
            let closing =
                next.filter(|next| !next.as_str().contains("BEGIN") && body.len() <= data_end + LONGEST_GAP);
            keys.push(opening.start()..closing.map_or(opening.end() + data_end, |closing| closing.end()));
        }
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_withheld_however_it_is_quoted_and_talk_of_keys_is_not() {
        let (begin, end) = ("-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----");
        let line = "Zq7+".repeat(16);
        for (text, expected) in [
            (format!("a\n{begin}\n{line}\n{line}\nZq==\n{end}\nb"), "a [private key withheld] b"),
            (
                format!("a\n> {begin}\n> Proc-Type: 4,加密\n>\n> {line}\n> {end}\nb"),
                "a > [private key withheld] b",
            ),
            (format!(r#"k = "{begin}\n{line}\nZq==\n{end}\n""#), r#"k = "[private key withheld] \n""#),
            (format!("{begin}\n{line}\nZq7+Zq7+Zq\n\nIt was cut."), "[private key withheld] It was cut."),
            (format!("From {begin} to {end}."), &format!("From {begin} to {end}.")),
        ] {
            let mut shown = text.clone();
            withhold(&mut shown);
            assert_eq!(crate::text::single_spaced(&shown), expected);
            assert!(shown.lines().map(str::len).eq(text.lines().map(str::len)), "{text}");
        }
    }
}
