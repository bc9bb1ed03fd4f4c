//! A sentence as the rules see it: its terms in order, each with its clause and whether it is denied.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::literals::identifier_spans;
use super::numbers::{Number, numbers};
use super::units::Dimension;
use crate::text::{Analyzer, Form, is_stop_word, normalize};

/// Beside the stop words of a query, these join or hedge a statement without adding a subject to it.
const FUNCTION_WORDS: &str = "also additionally however example instance such like through via each every all may \
    might must only both either other own just up out off over need needs use uses used using get gets include \
    includes including various specific specifically therefore thereby yes since whether \
    after before within during until per";
const FUNCTION_CHARACTERS: &str =
    "的了是在和与或也都就会将被把对为以及并而其这那个中上时后则可能要还再它我们你您有到从来";
/// A negation bears on the verb after it and on that verb's object.
const DENIED_TERMS: usize = 2;
/// What is left of the tie between two terms after each term, and after each clause or figure, between them.
const DECAY_PER_TERM: f32 = 0.85;
const DECAY_PER_BOUNDARY: f32 = 0.5;

/// The first alternative that matches wins, so the idioms that only look like negations come first.
static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?ix)
          (?<idiom> (?-u:\b)(?: not\ (?:only|just) | or\ (?:not|without) | no\ matter
                              | (?:no|not)\ (?:more|less|fewer|later|earlier|longer)\ than )(?-u:\b)
                    | 不(?:[同仅但过断论管少足错然]|超过|[低高多大小]于) | 未来 | 无[论缝] )
        | (?<contrast> (?-u:\b)(?:rather\ than|instead\ of)(?-u:\b) | 而[不非]是? )
        | (?<word> (?-u:\b)non-[a-z]+ )
        | (?<negator> (?-u:\b)(?:not|no(?:\ longer)?|never|cannot|without|nobody|nothing|none|neither|nor|[a-z]+n't)(?-u:\b)
                    | 不再? | 没有? | 尚?未 | 无[法需]? | 禁止 | 勿 | 并非 )
        | (?<boundary> [,;:()\n—。!?] | \.(?:\s|$)
                    | (?-u:\b)(?:but|while|whereas|unless|if|when|because|so|although|though|which|except)(?-u:\b) )",
    )
    .expect("the pattern is valid")
});
/// Where a sentence goes on to say something more.
static CONJUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r", (?:and|but|so|while|whereas|which|because|since) |;|(?<han>\p{Han}) ?,|,(?<next>\p{Han})")
        .expect("the pattern is valid")
});

pub struct Statement {
    /// Normalised. All spans count in it.
    pub text: String,
    pub terms: Vec<Term>,
    /// The units of time that it counts by: "yearly", "per day".
    pub rates: Vec<Number>,
}

pub struct Term {
    /// Equal for a word's forms, and for equal amounts.
    pub key: String,
    pub span: Range<usize>,
    pub form: Form,
    value: Option<Value>,
    pub clause: usize,
    pub is_denied: bool,
    /// In words from the start.
    position: f32,
    figures_before: usize,
}

/// A term that picks one thing out of several of its kind.
enum Value {
    Figure(Number),
    Identifier,
}

enum Token {
    Term(String, Form, Option<Value>),
    Negator,
    Boundary,
}

impl Statement {
    pub fn new(text: &str, analyzer: &mut Analyzer) -> Self {
        let text = normalize(text).replace('’', "'");
        let mut terms: Vec<Term> = Vec::new();
        let (mut clause, mut position, mut figures_before, mut to_deny) = (0, 0.0, 0, 0);
        let (figures, mut rates): (Vec<_>, Vec<_>) =
            numbers(&text).into_iter().partition(|number| number.is_certain);
        rates.retain(|number| number.unit.is_some_and(|unit| unit.dimension == Dimension::Duration));
        for (span, token) in tokens(&text, figures, analyzer) {
            let (key, form, value) = match token {
                Token::Term(key, form, value) => (key, form, value),
                Token::Negator => {
                    to_deny = DENIED_TERMS;
                    continue;
                }
                Token::Boundary => {
                    (clause, to_deny) = (clause + 1, 0);
                    continue;
                }
            };
            // In Chinese the verb alone takes two pairs, and they overlap.
            let ends_verb =
                |last: &Term| last.is_denied && last.form == Form::Pair && last.span.end <= span.start;
            let is_denied = to_deny == DENIED_TERMS || (to_deny > 0 && !terms.last().is_some_and(ends_verb));
            let mut term = Term { key, span, form, value, clause, is_denied, position, figures_before };
            // The figures of a list or a range all stand in one place.
            if let Some(last) =
                terms.last().filter(|last| last.number().is_some() && last.could_be_mistaken_for(&term))
            {
                (clause, position, figures_before) = (last.clause, last.position, last.figures_before);
                (term.clause, term.position, term.figures_before) = (clause, position, figures_before);
            }
            to_deny = to_deny.saturating_sub(1);
            position += if form == Form::Compound { 0.0 } else { term.length() };
            figures_before += usize::from(term.number().is_some());
            terms.push(term);
        }
        Self { text, terms, rates }
    }

    pub fn keys(&self) -> HashSet<&str> {
        self.terms.iter().map(|term| term.key.as_str()).collect()
    }

    pub fn figures(&self) -> impl Iterator<Item = (&Term, &Number)> {
        self.terms.iter().filter_map(|term| Some((term, term.number()?)))
    }

    pub fn values(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| term.value.is_some())
    }

    pub fn written(&self, term: &Term) -> &str {
        &self.text[term.span.clone()]
    }

    pub fn clauses(&self) -> impl Iterator<Item = &[Term]> {
        self.terms.chunk_by(|one, next| one.clause == next.clause)
    }

    /// The stretches that each assert something. A half-truth is false in only one of them.
    pub fn assertions(&self) -> Vec<Range<usize>> {
        let is_substantial = |range: Range<usize>| self.terms_in(range).nth(1).is_some();
        let (mut assertions, mut start) = (Vec::new(), 0);
        for joint in CONJUNCTION.captures_iter(&self.text) {
            let end = joint.name("han").map_or(joint.get_match().start(), |han| han.end());
            let next = joint.name("next").map_or(joint.get_match().end(), |han| han.start());
            if is_substantial(start..end) && is_substantial(next..self.text.len()) {
                assertions.push(start..end);
                start = next;
            }
        }
        assertions.push(start..self.text.len());
        assertions
    }

    /// Without the compounds, which only repeat their parts.
    pub fn terms_in(&self, range: Range<usize>) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(move |term| term.form != Form::Compound && range.contains(&term.span.start))
    }
}

impl Term {
    pub fn number(&self) -> Option<&Number> {
        if let Some(Value::Figure(number)) = &self.value { Some(number) } else { None }
    }

    pub fn is_borne_by(&self, source: &Self) -> bool {
        self.number()
            .zip(source.number())
            .map_or(self.key == source.key, |(own, other)| own.agrees_with(other))
    }

    pub fn could_be_mistaken_for(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Some(Value::Figure(own)), Some(Value::Figure(other))) => own.measures_the_same_as(other),
            (Some(Value::Identifier), Some(Value::Identifier)) => true,
            _ => false,
        }
    }

    /// As an identifier does its parts.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.span.start < other.span.end && other.span.start < self.span.end
    }

    /// In words. Pairs of characters overlap, so each is half of one.
    pub fn length(&self) -> f32 {
        if self.form == Form::Pair { 0.5 } else { 1.0 }
    }

    /// From 1 for neighbours down towards 0, for another term of the same statement.
    pub fn closeness(&self, other: &Self) -> f32 {
        let (first, second) = if self.span.start < other.span.start { (self, other) } else { (other, self) };
        let terms = (second.position - first.position - first.length()).max(0.0);
        let figures =
            (second.figures_before - first.figures_before).saturating_sub(first.number().iter().len());
        let boundaries = (second.clause - first.clause).min(2) + figures;
        DECAY_PER_TERM.powf(terms) * DECAY_PER_BOUNDARY.powi(boundaries as i32)
    }
}

/// In order. Where they overlap, a figure wins over a mark, and a mark over a word.
fn tokens(text: &str, figures: Vec<Number>, analyzer: &mut Analyzer) -> Vec<(Range<usize>, Token)> {
    let (mut tokens, mut is_taken) = (Vec::new(), vec![false; text.len()]);
    let mut take = |span: &Range<usize>| {
        let is_free = !is_taken[span.clone()].contains(&true);
        is_taken[span.clone()].iter_mut().for_each(|byte| *byte |= is_free);
        is_free
    };
    for number in figures {
        if !is_in_a_name(&text[..number.span.start]) && take(&number.span) {
            let (span, key) = (number.span.clone(), format!("#{}", number.amount()));
            tokens.push((span, Token::Term(key, Form::Word, Some(Value::Figure(number)))));
        }
    }
    for mark in MARKS.captures_iter(text).filter(|mark| take(&mark.get_match().range())) {
        let is = |kind| mark.name(kind).is_some();
        let token = match () {
            () if is("idiom") => continue,
            () if is("word") => Token::Term(mark[0].to_lowercase(), Form::Word, None),
            () if is("negator") => Token::Negator,
            () => Token::Boundary,
        };
        tokens.push((mark.get_match().range(), token));
    }
    for span in identifier_spans(text) {
        // `httpx.AsyncClient` is `AsyncClient`, and `config.yaml` is not `yaml`.
        let written = text[span.clone()].trim_end_matches("()");
        let member = written
            .rsplit('.')
            .next()
            .filter(|member| member.contains(|c: char| c == '_' || c.is_uppercase()));
        tokens.push((
            span,
            Token::Term(
                format!("`{}", member.unwrap_or(written).to_lowercase()),
                Form::Compound,
                Some(Value::Identifier),
            ),
        ));
    }
    analyzer.analyze(text, |term| {
        let written = &text[term.span.clone()];
        let says_nothing = match term.form {
            Form::Character | Form::Compound => true,
            Form::Pair => written.contains(|c| FUNCTION_CHARACTERS.contains(c)),
            _ => {
                is_stop_word(written)
                    || FUNCTION_WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(written))
            }
        };
        if !says_nothing && !is_taken[term.span.clone()].contains(&true) {
            tokens.push((term.span, Token::Term(term.text.to_owned(), term.form, None)));
        }
    });
    tokens.sort_by_key(|(span, _)| span.start);
    tokens
}

/// Whether digits after this text belong to a name, as in latin1, UTF-8 and HTTP/2. Those of v1.2 do not.
fn is_in_a_name(before: &str) -> bool {
    let before = before.strip_suffix(['-', '/', '_', 'v']).unwrap_or(before);
    before.ends_with(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clauses are expected between bars, with `!` before what is denied.
    #[track_caller]
    fn check(text: &str, expected: &str) {
        let statement = Statement::new(text, &mut Analyzer::default());
        let show = |term: &Term| format!("{}{}", if term.is_denied { "!" } else { "" }, term.key);
        let clauses = statement.clauses().map(|terms| terms.iter().map(show).collect::<Vec<_>>().join(" "));
        assert_eq!(clauses.collect::<Vec<_>>().join(" | "), expected);
    }

    #[test]
    fn a_negation_reaches_the_next_terms_of_its_clause() {
        check("We don’t accept foreign cheques, but cards work", "!accept !foreign chequ | card work");
        check("Send cash rather than cheques", "send cash | chequ");
        check("请求不会被拦截", "请求 !拦截");
    }

    #[test]
    fn idioms_deny_nothing() {
        check("Not only refunds: pay no later than 2 minutes", "refund | pay #120");
        check("不同版本", "版本");
    }
}
