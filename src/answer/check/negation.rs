//! Does a clause deny what its counterpart in the cited text affirms, or the reverse?

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Fault;
use super::alignment::{Alignment, MOST_PREMISES};
use super::statement::{Statement, Term};

/// A clause with less of the claim's clause than this is about something else.
const LEAST_SHARE: f32 = 0.4;
/// A claim with this share of its words from a rule says nothing else about the rule's exception.
const REPEATS_RULE: f32 = 0.8;
/// The rest of a clause's sentence says which of two like clauses is meant.
const SENTENCE_WEIGHT: f32 = 0.5;
/// Clauses within this share of the best are as likely to be the counterpart, and all must disagree.
const NEAR_TIE: f32 = 0.9;

/// Words that deny without a "not", so that the lack of one proves nothing.
static IMPLICIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(unless|avoid|prevent|forbid|prohibit|refus|lack|fail|unable|disabl|off\b|otherwise|rather than|instead of)|除非|避免|防止|拒绝|禁用|否则|而[不非]")
        .expect("the pattern is valid")
});

static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:except(?: for)?|excluding|other than|apart from) ([^,;.()]+)|([^,;。()]+)除外")
        .expect("the pattern is valid")
});

struct Counterpart<'p> {
    at: usize,
    score: f32,
    is_opposed: bool,
    shared: HashSet<&'p str>,
}

/// With the share of the claim's clause, by weight, that its counterpart has.
pub fn reversed(alignment: &Alignment) -> Option<(Fault, f32)> {
    alignment.claim.clauses().find_map(|clause| {
        let mut counterparts = counterparts(alignment, clause);
        counterparts.sort_by(|one, other| other.score.total_cmp(&one.score));
        let best = counterparts.first()?;
        let mut likely = counterparts.iter().take_while(|one| one.score >= NEAR_TIE * best.score);
        let share = alignment.total(best.shared.iter().copied()) / alignment.total(keys(clause));
        let reason = match is_negated(clause) {
            true => "it denies what the cited text affirms",
            false => "it affirms what the cited text denies",
        };
        (best.shared.len() > 1 && share >= LEAST_SHARE && likely.all(|one| one.is_opposed))
            .then(|| (Fault::contradiction(reason.to_owned(), vec![best.at]), share))
    })
}

/// The claim applies a rule to the very thing that the rule excepts.
pub fn excepted(alignment: &Alignment) -> Option<Fault> {
    let (claim, at) = (alignment.claim, alignment.ranking[0]);
    let source = &alignment.premises[at].statement;
    let exception = EXCEPTION.captures(&source.text)?.iter().skip(1).flatten().next()?;
    let (claimed, mut excepted) = (claim.keys(), source.terms_in(exception.range()).peekable());
    let is_about_it = excepted.peek().is_some() && excepted.all(|term| claimed.contains(&*term.key));
    let may_deny =
        is_negated(&claim.terms) || IMPLICIT.is_match(&claim.text) || EXCEPTION.is_match(&claim.text);
    let repeats_rule =
        !is_negated(&source.terms) && alignment.coverage(0..claim.text.len(), &[at]) >= REPEATS_RULE;
    let reason = format!("the cited text makes an exception for {}", exception.as_str().trim());
    (is_about_it && repeats_rule && !may_deny).then(|| Fault::contradiction(reason, vec![at]))
}

fn counterparts<'p>(alignment: &Alignment<'p>, clause: &'p [Term]) -> Vec<Counterpart<'p>> {
    let (own, mut counterparts) = (keys(clause), Vec::new());
    for &at in alignment.nearest(2 * MOST_PREMISES) {
        let (statement, overlap) = (&alignment.premises[at].statement, alignment.overlap(at));
        let may_deny =
            |statement: &Statement, clause| !is_negated(clause) && IMPLICIT.is_match(&statement.text);
        let has_exception = alignment.claim.text.contains("unless") || alignment.claim.text.contains("除非");
        for other in statement.clauses() {
            let shared = &own & &keys(other);
            let weight = alignment.total(shared.iter().copied());
            let is_opposed = is_negated(clause) != is_negated(other)
                && clause.iter().chain(other).any(|term| term.is_denied && shared.contains(&*term.key))
                && !(has_exception || may_deny(alignment.claim, clause) || may_deny(statement, other));
            if !shared.is_empty() {
                counterparts.push(Counterpart {
                    at,
                    score: weight + SENTENCE_WEIGHT * (overlap - weight),
                    is_opposed,
                    shared,
                });
            }
        }
    }
    counterparts
}

fn keys(clause: &[Term]) -> HashSet<&str> {
    clause.iter().map(|term| &*term.key).collect()
}

fn is_negated(clause: &[Term]) -> bool {
    clause.iter().any(|term| term.is_denied)
}
