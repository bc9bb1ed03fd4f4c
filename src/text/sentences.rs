//! Where the sentences of a paragraph end.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::trimmed;

const ABBREVIATIONS: &[&str] = &[
    "Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "Jr", "Fig", "v", "vs", "cf", "al", "e.g", "i.e", "Rev",
    "Gen",
];

/// The sentences of a paragraph whose lines may be wrapped.
pub fn sentences(paragraph: &str) -> Vec<Range<usize>> {
    // Unicode's rules end a sentence at every newline. A space has the same length.
    let unwrapped = paragraph.replace('\n', " ");
    let mut sentences = Vec::new();
    let mut start = 0;
    for (offset, piece) in unwrapped.split_sentence_bound_indices() {
        let end = offset + piece.len();
        if end == paragraph.len() || ends_sentence(piece, &unwrapped[end..]) {
            sentences.push(trimmed(paragraph, start..end));
            start = end;
        }
    }
    sentences.retain(|sentence| !sentence.is_empty());
    sentences
}

fn ends_sentence(piece: &str, rest: &str) -> bool {
    // With no space after it, ASCII punctuation is inside a name, a link or code: `println!(`, `a?b=c`.
    let is_in_ascii = piece.is_ascii()
        || (piece.trim_end_matches(['?', '!', '.']).ends_with(|c: char| c.is_ascii_graphic())
            && rest.starts_with(|c: char| c.is_ascii_graphic()));
    if piece.ends_with(|c: char| c.is_ascii_punctuation()) && is_in_ascii {
        return false;
    }
    // A title in quotes may have its own mark: the "Help!" album.
    if piece.trim_end().ends_with(['"', '”']) && rest.starts_with(char::is_lowercase) {
        return false;
    }
    let Some(before_stop) = piece.trim_end().strip_suffix('.') else { return true };
    let word = before_stop.rsplit([' ', '(']).next().unwrap_or_default();
    let last_letters = word.rsplit('.').next().unwrap_or_default();
    let is_initial = last_letters.len() == 1 && last_letters.starts_with(|c: char| c.is_ascii_uppercase());
    let is_list_number = word == before_stop.trim_start() && word.parse::<u16>().is_ok();
    // "No. 5" is a number, and any other "No." an answer.
    let is_numbering = word == "No"
        && rest.split(' ').next().is_some_and(|next| next.contains(|c: char| c.is_ascii_digit()));
    !(is_initial || is_list_number || is_numbering || ABBREVIATIONS.contains(&word))
}

#[cfg(test)]
mod tests {
    #[track_caller]
    fn check(text: &str, expected: &[&str]) {
        assert_eq!(
            super::sentences(text).into_iter().map(|range| &text[range]).collect::<Vec<_>>(),
            expected
        );
    }

    #[test]
    fn sentences_run_across_wrapped_lines_and_abbreviations() {
        check("Dr. Li joined the\nU.S. Army. She left.", &["Dr. Li joined the\nU.S. Army.", "She left."]);
        check("1. Call `println!(x)` first. Then stop.", &["1. Call `println!(x)` first.", "Then stop."]);
        check("It’s at https://a.example/b?c=D. Go.", &["It’s at https://a.example/b?c=D.", "Go."]);
        check("No. It is No. 5.", &["No.", "It is No. 5."]);
        check("Roe v. Wade is no \"Help!\" album.", &["Roe v. Wade is no \"Help!\" album."]);
        check("连接池耗尽。重启服务！", &["连接池耗尽。", "重启服务！"]);
    }
}
