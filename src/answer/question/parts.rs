//! Dividing a question into those that it is made of: two asked in one breath, or the two sides of a comparison.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Match, Regex};

use super::Part;
use super::follow_up::has_pronoun;
use crate::search::{Context, Query};
use crate::text::{Analyzer, is_chatter, is_unspaced, sentences, without_chinese_question_words};

/// Each costs a search. A text with more questions than this is pasted, and is searched whole.
const MOST_PARTS: usize = 4;
/// What the rest of a question counts for in the search for one part: if the part leans on it, and otherwise.
const WEIGHT_OF_REST: [f32; 2] = [0.7, 0.25];
/// A part with fewer telling words than this, such as "and how long is each?", names no subject.
const FEWEST_WORDS_ALONE: usize = 3;

fn pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){pattern}")).expect("the pattern is valid")
}

/// What joins two questions in one sentence. The second starts with the group.
static JOINT: LazyLock<Regex> = LazyLock::new(|| {
    let asking = r"(?:(?:in|for|by|to|at) )?(?:how|what|when|where|which|who|whose|why)";
    let verb = r"(?:if|is|are|do|does|did|can|could|will|would|should|must)";
    pattern(&format!(
        r"(?:,? and|[,;] (?:also|plus)) (?:also )?({asking})\b|(?:, and|;) ({verb})\b|[，,；;] ?(?:另外|同时|还有|以及|并且)[，,]?(.)"
    ))
});
/// What stands between two sides that are each described in full.
static THAN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:\w*[^h\W]er|higher|further|(?:more|less)(?: \w+){1,2}) (than) |\b(compared?(?: in \w+)? (?:to|with)|differ(?:s|ent)? from|the same as) ",
    )
});
/// What stands between two names, in a question that sets them against each other.
static EITHER: LazyLock<Regex> = LazyLock::new(|| {
    let english = r"\b(?:which|who)\b.* (or) | (vs\.?|versus) |(?:\b(?:(?:differ|choos|distinct|gap)\w* (?:\w+ ){0,4}between|compare)|^\w+ both)\b.*? (and) | (and) .*\b(?:both|same|differ|in common|compare)\b";
    let chinese = r"([和与跟]).*(?:哪个|哪种|谁|区别|不同|不一样|差别|差异|分别|各自|相比)";
    pattern(&format!("{english}|{chinese}"))
});
static BEFORE_SIDES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"[,，:：]|\b(?:between|both|compare)\b|^(?:how )?(?:are|is|do|does|did|were|was)\b")
});
static AFTER_SIDES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[,，]|\b(?:both|differ)\b|哪|谁|的?有?(?:什么|啥)?(?:区别|差别|不同)"));

#[derive(Default)]
pub struct Divided {
    pub pieces: Vec<Piece>,
    pub is_comparison: bool,
}

pub struct Piece {
    /// The asker's words for it.
    words: String,
    /// What is searched for.
    text: String,
    /// What was said before it.
    before: String,
}

impl Piece {
    pub fn as_part(&self, whole: &Query) -> Result<Part> {
        let (own, words) = (Query::parse(&self.text)?, self.words.clone());
        let earlier =
            whole.context.as_ref().filter(|context| context.is_needed).map_or("", |context| &context.text);
        let Ok(rest) = Query::parse(&format!("{earlier} {}", self.before)) else {
            return Ok(Part { words, query: own.put_as_question() });
        };
        let is_needed = !earlier.is_empty() || self.leans_on(&rest.text);
        let context = Context { text: rest.text, weight: WEIGHT_OF_REST[usize::from(!is_needed)], is_needed };
        Ok(Part { words, query: own.in_context(rest.terms, context) })
    }

    /// Chinese leaves a subject out where English has a pronoun, and its subjects are often names in Latin letters.
    fn leans_on(&self, rest: &str) -> bool {
        let has_name = |text: &str| text.contains(|c: char| c.is_ascii_alphabetic());
        let words = telling_words(&self.text);
        has_pronoun(&self.text)
            || words < FEWEST_WORDS_ALONE
            || (words == FEWEST_WORDS_ALONE && has_name(rest) && !has_name(&self.text))
    }
}

/// Sentences that ask nothing set the scene for the first question.
pub fn divide(text: &str) -> Divided {
    let mut divided = Divided::default();
    for (position, clause) in questions(text).into_iter().enumerate() {
        let (before, own) = (&text[..clause.start], text[clause].trim());
        let sides = sides(own);
        divided.is_comparison |= sides.is_some();
        let piece = |(words, text): (&str, String)| match position {
            0 if !divided.is_comparison => {
                Piece { words: words.to_owned(), text: format!("{before}{text}"), before: String::new() }
            }
            _ => Piece { words: words.to_owned(), text, before: before.to_owned() },
        };
        let pieces: Vec<_> =
            sides.map_or_else(|| vec![(own, own.to_owned())], Vec::from).into_iter().map(piece).collect();
        divided.pieces.extend(pieces);
    }
    if divided.pieces.len() > MOST_PARTS { Divided::default() } else { divided }
}

fn questions(text: &str) -> Vec<Range<usize>> {
    let asks = |sentence: &Range<usize>| {
        let sentence = &text[sentence.clone()];
        sentence.ends_with(['?', '？']) || without_chinese_question_words(sentence) != sentence
    };
    let mut asking: Vec<_> = sentences(text).into_iter().filter(asks).collect();
    if asking.is_empty() {
        asking.push(0..text.len());
    }
    let has_subject = |clause: &Range<usize>| telling_words(&text[clause.clone()]) > 0;
    let mut clauses = Vec::new();
    for Range { mut start, end } in asking {
        let offset = start;
        for joint in JOINT.captures_iter(&text[offset..end]) {
            let first = start..offset + joint.get_match().start();
            // The tail of "how often, and for how long?" asks about the same sentence.
            let stands_alone = |second: &Match| {
                let rest = &text[offset + second.start()..end];
                telling_words(rest) + usize::from(has_pronoun(rest)) > 1
            };
            let second = joint.iter().skip(1).flatten().next().filter(stands_alone);
            let Some(second) = second.filter(|_| has_subject(&first)) else { continue };
            clauses.push(first);
            start = offset + second.start();
        }
        clauses.extend(Some(start..end).filter(has_subject));
    }
    clauses
}

/// Each side of a comparison: its words, and the question as if it were about that side alone.
fn sides(question: &str) -> Option<[(&str, String); 2]> {
    let pivot = |pattern: &Regex| Some(pattern.captures(question)?.iter().skip(1).flatten().next()?.range());
    let (left, right, ends) = match (pivot(&THAN), pivot(&EITHER)) {
        (Some(than), _) => (0..than.start, than.end..question.len(), false),
        (None, Some(either)) => {
            let (left, right) = names_around(question, either)?;
            (left, right, true)
        }
        (None, None) => return None,
    };
    let (opening, ending) = if ends { (&question[..left.start], &question[right.end..]) } else { ("", "") };
    let sides = [left, right].map(|side| question[side].trim());
    // "More than 30 days" sets a limit, and compares nothing.
    let is_thing = |side: &&str| !side.starts_with(char::is_numeric) && telling_words(side) > 0;
    sides.iter().all(is_thing).then(|| sides.map(|side| (side, format!("{opening} {side} {ending}"))))
}

/// A side whose far end nothing marks is taken to be as long as the other.
fn names_around(question: &str, pivot: Range<usize>) -> Option<(Range<usize>, Range<usize>)> {
    let (before, after) = (&question[..pivot.start], &question[pivot.end..]);
    let start = BEFORE_SIDES.find_iter(before).last().map(|mark| mark.end());
    let end = AFTER_SIDES.find(after).map(|mark| mark.start());
    let mut left = words(before);
    left.retain(|word| word.start >= start.unwrap_or(0));
    let right = words(&after[..end.unwrap_or(after.len())]);
    let is_latin_name =
        |side: &str, word: &Range<usize>| question.contains(is_unspaced) && side[word.clone()].is_ascii();
    let shorter = left.len().min(right.len());
    let (left_length, right_length) = match (start, end) {
        _ if left.len() == 1 && is_latin_name(after, right.first()?) => (1, 1),
        (Some(_), Some(_)) => (left.len(), right.len()),
        (Some(_), None) if &question[pivot.clone()] != "and" => (left.len(), right.len()),
        (None, Some(_)) if question.contains(is_unspaced) => (left.len(), right.len()),
        _ => (shorter, shorter),
    };
    let (first, last) = (left.get(left.len() - left_length)?, right.get(right_length.checked_sub(1)?)?);
    Some((first.start..pivot.start, pivot.end..pivot.end + last.end))
}

/// Pairs of Chinese characters overlap, so each is half a word.
fn telling_words(text: &str) -> usize {
    let words = Analyzer::default().telling_words(&without_chinese_question_words(text));
    let halves = words
        .iter()
        .filter(|word| !is_chatter(word))
        .map(|word| if word.starts_with(is_unspaced) { 1 } else { 2 });
    halves.sum::<usize>().div_ceil(2)
}

/// Words between spaces, and single characters of Chinese.
pub fn words(text: &str) -> Vec<Range<usize>> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\p{Han}|[\w&&\P{Han}]+(?:[-.'’/][\w&&\P{Han}]+)*"));
    WORD.find_iter(text).map(|word| word.range()).collect()
}

#[cfg(test)]
mod tests {
    use super::divide;
    use crate::text::single_spaced;

    #[track_caller]
    fn check(question: &str, expected: &[&str]) {
        let texts: Vec<_> = divide(question).pieces.iter().map(|piece| single_spaced(&piece.text)).collect();
        assert_eq!(texts, expected);
    }

    #[test]
    fn two_questions_in_one_are_two_parts() {
        check("Who owns billing, and when is it audited?", &["Who owns billing", "when is it audited?"]);
        check("备份保留多久？日志放在哪里？", &["备份保留多久？", "日志放在哪里？"]);
        check("I moved. Who needs my address?", &["I moved. Who needs my address?"]);
        check("How and when are invoices sent?", &["How and when are invoices sent?"]);
    }

    #[test]
    fn each_side_of_a_comparison_keeps_what_is_asked() {
        check(
            "Which is cheaper, the Team plan or Business?",
            &["Which is cheaper, the Team plan ?", "Which is cheaper, Business ?"],
        );
        check(
            "redis 和 memcached 的默认端口有什么区别？",
            &["redis 的默认端口有什么区别？", "memcached 的默认端口有什么区别？"],
        );
        check("Can I stay longer than 30 days?", &["Can I stay longer than 30 days?"]);
    }

    #[test]
    fn no_text_is_cut_inside_a_character() {
        let pieces = [
            "which ", " or ", " and ", "和", "哪个", "，", "？", "than ", "longer ", "é", "🦀", " ", "both",
            "x", "; is ",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let text: String =
                (0..random.usize(1..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(divide(&text).pieces.iter().all(|piece| text.contains(&piece.words)), "{text}");
        }
    }
}
