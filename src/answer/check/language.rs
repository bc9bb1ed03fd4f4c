//! Can a claim be compared with its source word by word, and by an English model?

use super::alignment::{Alignment, MOST_PREMISES};
use crate::chunk::BlockKind;
use crate::text::{is_unspaced, latin_share};

/// The language of fewer words than this is anybody's guess.
const FEWEST_WORDS_TO_TELL: usize = 8;
/// Names and borrowed terms leave a text in Latin script above this share.
const LATIN: f32 = 0.9;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    English,
    Other,
    /// One is in Chinese, or a script like it, and the other has none.
    Mixed,
}

impl Language {
    pub fn of(alignment: &Alignment) -> Self {
        let (claim, nearest) = (&alignment.claim.text, alignment.nearest(2 * MOST_PREMISES));
        let is_prose = |at: &usize| alignment.premises[*at].sentence.excerpt.kind() != BlockKind::Code;
        let prose = alignment.joined(&nearest.iter().copied().filter(is_prose).collect::<Vec<_>>());
        let cited = alignment.joined(nearest);
        let translates = |one: &str, other: &str| {
            one.contains(is_unspaced) && latin_share(one) < LATIN && !other.contains(is_unspaced)
        };
        match () {
            () if translates(claim, &cited) || translates(&prose, claim) => Self::Mixed,
            () if is_english(claim) && is_english(&prose) => Self::English,
            () => Self::Other,
        }
    }
}

fn is_english(text: &str) -> bool {
    let words = || text.split(' ').filter(|word| word.chars().all(char::is_lowercase));
    // The detector takes much jargon for French.
    let has_english_word = words().any(|word| matches!(word, "the" | "and" | "to" | "with" | "for"));
    latin_share(text) > LATIN
        && (has_english_word
            || words().count() < FEWEST_WORDS_TO_TELL
            || whichlang::detect_language(text) == whichlang::Lang::Eng)
}
