//! "And sick days?" asks the question before it again, about another subject.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::follow_up::points_back;
use super::parts::words;
use crate::collection::Corpus;
use crate::store::dot;
use crate::text::{is_chatter, is_stop_word, is_unspaced, normalize, without_chinese_question_words};

/// In words, or twice as many characters of Chinese. More than this is a question of its own.
const LONGEST_SUBJECT: usize = 4;
/// A new subject is of a kind with the old one, as sick days are with a sabbatical. "And the cost?" names none.
const LEAST_COSINE_OF_SUBJECTS: f32 = 0.3;

static BARE_SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
    let english = r"(?:(?:and )?(?:what|how) about|and) (?:for )?(?:the |an? |my |our )?(?<english>.+?)";
    Regex::new(&format!(r"(?i)^(?:{english}|那?么?(?<chinese>.+?)的?呢)\W*$")).expect("the pattern is valid")
});
static PRONOUN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(?:it|they|them)\b|它们?").expect("the pattern is valid"));

/// The last whole question of the `earlier` ones with the new subject in it, if `question` only names one.
pub fn completed(corpus: &Corpus, question: &str, earlier: &[&str]) -> Option<String> {
    let subject = bare_subject(question)?;
    let before = normalize(earlier.iter().rfind(|earlier| bare_subject(earlier).is_none())?);
    let replaced = match points_back(&before) {
        true => PRONOUN.find(&before)?.range(),
        false => nearest_words(corpus, &before, &subject)?,
    };
    Some(format!("{}{subject}{}", &before[..replaced.start], &before[replaced.end..]))
}

fn bare_subject(question: &str) -> Option<String> {
    let question = normalize(question.trim());
    let found = BARE_SUBJECT.captures(&question)?;
    let subject = found.name("english").or(found.name("chinese"))?.as_str().trim();
    let longest = LONGEST_SUBJECT * if subject.contains(is_unspaced) { 2 } else { 1 };
    (words(subject).len() <= longest && is_all_content(subject) && !points_back(subject))
        .then(|| subject.to_owned())
}

fn is_all_content(text: &str) -> bool {
    let is_content = |word: Range<usize>| !is_stop_word(&text[word.clone()]) && !is_chatter(&text[word]);
    words(text).into_iter().all(is_content) && without_chinese_question_words(text) == text
}

/// The run of words in `question` that is nearest in meaning to `subject`.
fn nearest_words(corpus: &Corpus, question: &str, subject: &str) -> Option<Range<usize>> {
    let (all, longest) = (words(question), words(subject).len() + 1);
    let runs =
        (1..=longest).flat_map(|length| all.windows(length)).map(|run| run[0].start..run[run.len() - 1].end);
    let is_subject = |text: &str| text.chars().nth(1).is_some() && is_all_content(text);
    let runs: Vec<_> = runs.filter(|run| is_subject(&question[run.clone()])).collect();
    let texts: Vec<_> = runs.iter().map(|run| &question[run.clone()]).chain([subject]).collect();
    let mut vectors = corpus.embedder(corpus.likely_models().first()?).ok()?.embed_sentences(&texts).ok()?;
    let wanted = vectors.pop()?;
    let cosines = runs.into_iter().zip(vectors.iter().map(|vector| dot(vector, &wanted)));
    let (run, cosine) = cosines.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (cosine >= LEAST_COSINE_OF_SUBJECTS).then_some(run)
}
