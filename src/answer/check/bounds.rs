//! Does the claim turn a ceiling into a floor, as "at least 14 days" does "within 14 days"?

use std::sync::LazyLock;

use regex::Regex;

use super::Fault;
use super::alignment::Alignment;
use super::numbers::Number;
use super::statement::Statement;

/// "Refunds end after 14 days" is true of "refunds are granted within 14 days". So the claim must
/// keep this share of its source's words.
const LEAST_COVERAGE: f32 = 0.65;

static BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?ix)(?: (?<ceiling> \b(?:within|up\ to|at\ most|(?:less|fewer)\ than|under|maximum\ of) | 最多\p{Han}{0,4} | [少低小]于 )
                 | \b(?:after|at\ least|more\ than|over|minimum\ of) | [至最]少\p{Han}{0,4} | 超过 | [多高大]于 )\ ?$",
    )
    .expect("the pattern is valid")
});
static AFTER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^ ?(?:(?<ceiling>[以之]?内|以下)|以上|[以之]?后)").expect("the pattern is valid")
});
/// "No more than" and "cannot be over" turn the bound around.
static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:no|not|never|cannot)\b|n't|[不没无未]").expect("the pattern is valid")
});

/// A figure with the words that bound it.
struct Bound<'a> {
    is_ceiling: bool,
    written: &'a str,
}

pub fn reversed(alignment: &Alignment) -> Option<Fault> {
    let (claim, at) = (alignment.claim, alignment.ranking[0]);
    let source = &alignment.premises[at].statement;
    let is_close = alignment.coverage(0..claim.text.len(), &[at]) >= LEAST_COVERAGE;
    claim.figures().filter(|_| is_close).find_map(|(_, number)| {
        let own = bound(claim, number)?;
        let same = source.figures().filter(|(_, other)| number.agrees_with(other));
        let others: Vec<_> = same.map(|(_, other)| bound(source, other)).collect::<Option<_>>()?;
        let reason = format!("the cited text says {}, not {}", others.first()?.written, own.written);
        others
            .iter()
            .all(|other| other.is_ceiling != own.is_ceiling)
            .then(|| Fault::contradiction(reason, vec![at]))
    })
}

fn bound<'a>(Statement { text, .. }: &'a Statement, number: &Number) -> Option<Bound<'a>> {
    let (start, end) = (number.span.start, number.span.end);
    let (words, span) = match (BEFORE.captures(&text[..start]), AFTER.captures(&text[end..])) {
        _ if NEGATION.is_match(text) => return None,
        (Some(words), _) => (words.name("ceiling"), words.get_match().start()..end),
        (_, Some(words)) => (words.name("ceiling"), start..end + words.get_match().end()),
        _ => return None,
    };
    Some(Bound { is_ceiling: words.is_some(), written: &text[span] })
}
