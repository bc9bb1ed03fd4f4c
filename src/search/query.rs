//! A query as terms. Only quotation marks are syntax, and none is an error.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::phrase::{Phrase, quoted_spans};
use super::signals::holds_exactly;
use crate::remark::remark;
use crate::text::language::{Language, may_be_foreign};
use crate::text::variants::{Kinship, Variant, Variants};
use crate::text::{
    Analyzer, Form, is_chatter, is_stop_word, latin_share, normalize, single_spaced, symbol_key,
    without_chinese_question_words,
};

/// A pasted stack trace or page fits.
const LONGEST_QUERY: usize = 8000;
/// The first words of a question without its question mark. "How X works" names a subject instead.
const QUESTION_OPENINGS: [&str; 20] = [
    "what",
    "which",
    "who",
    "when",
    "where",
    "why",
    "can",
    "could",
    "do",
    "does",
    "did",
    "is",
    "are",
    "will",
    "should",
    "how to",
    "how many",
    "how much",
    "how long",
    "how often",
];
/// Whoever writes these is asking about their own case.
const FIRST_PERSON: [&str; 4] = ["i", "my", "we", "our"];
/// Small talk is not dropped, since `get` or 能 may be the very thing that is asked about.
const CHATTER_WEIGHT: f32 = 0.3;

#[derive(Clone)]
pub struct Query {
    /// Normalised, on one line.
    pub text: String,
    /// Distinct, without stop words unless there is nothing else.
    pub terms: Vec<Term>,
    /// Every word in order, for finding phrases.
    pub(super) words: Vec<String>,
    /// The words that are written as names in code are, whose definitions may be wanted.
    pub(super) symbols: Vec<String>,
    /// What a hit must hold letter for letter.
    pub(super) phrases: Vec<Phrase>,
    pub latin_share: f32,
    /// It is put as a question, and not as a few keywords or a name.
    pub is_question: bool,
    pub context: Option<Context>,
    positions: FxHashMap<String, usize>,
}

/// The earlier questions that a query follows up.
#[derive(Clone)]
pub struct Context {
    pub text: String,
    /// What it counts for, where the query's own words count for 1.
    pub weight: f32,
    /// The query cannot be understood without it.
    pub is_needed: bool,
}

#[derive(Clone)]
pub struct Term {
    pub text: String,
    /// As the query has it.
    pub written: String,
    /// Its other forms and spellings that some chunk has, once the index has been consulted.
    pub variants: Vec<Variant>,
    pub form: Form,
    /// Its inverse document frequency, once the index has been consulted.
    pub idf: f32,
    /// Whether any chunk has it.
    pub is_known: bool,
    /// 1, or less for small talk and for a term of the context.
    pub weight: f32,
}

impl Query {
    pub fn parse(given: &str) -> Result<Self> {
        ensure!(!given.trim().is_empty(), remark!("the query is empty; give some words to look for"));
        ensure!(
            given.chars().nth(LONGEST_QUERY).is_none(),
            remark!("the query is over the limit of {limit} characters; shorten it", limit = LONGEST_QUERY)
        );
        Ok(Self::of(given))
    }

    /// That of a search by its filter alone.
    pub fn empty() -> Self {
        Self::of("")
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    fn of(given: &str) -> Self {
        let text = single_spaced(&normalize(given));
        let (mut analyzer, is_question) = (Analyzer::default(), is_question(&text));
        let mut terms =
            terms_of(&mut analyzer, &without_chinese_question_words(&text), is_question, is_stop_word);
        if terms.is_empty() {
            terms = terms_of(&mut analyzer, &text, false, |_| false);
        }
        Self {
            phrases: phrases(&text, is_question, terms.is_empty()),
            context: None,
            words: analyzer.words(&text),
            symbols: symbols(&text),
            latin_share: latin_share(&text),
            is_question,
            positions: terms.iter().map(|term| term.text.clone()).zip(0..).collect(),
            terms,
            text,
        }
    }

    /// Another text in the same context.
    pub(super) fn reworded(&self, text: &str) -> Self {
        match &self.context {
            Some(context) => Self::of(text).in_context(Self::of(&context.text).terms, context.clone()),
            None => Self::of(text),
        }
    }

    /// As [`Self::reworded`], but empty if the text is about nothing, as "what did I" is.
    pub(super) fn about(&self, text: &str) -> Self {
        let (words, mut has_subject) = (without_chinese_question_words(text), !quoted_spans(text).is_empty());
        Analyzer::default().analyze(&words, |term| {
            has_subject |= !is_stop_word(&words[term.span.clone()]) && !is_chatter(&words[term.span]);
        });
        let is_follow_up = self.context.as_ref().is_some_and(|context| context.is_needed);
        if has_subject || is_follow_up { self.reworded(text) } else { Self::empty() }
    }

    /// Lets the context and its terms count too.
    pub fn in_context(mut self, terms: Vec<Term>, context: Context) -> Self {
        for term in terms {
            if !self.positions.contains_key(&term.text) {
                self.positions.insert(term.text.clone(), self.terms.len());
                self.terms.push(Term { weight: term.weight * context.weight, ..term });
            }
        }
        Self { is_question: true, context: Some(context), ..self }
    }

    /// For a part of a question, which may have lost the words that show it to be one.
    pub fn put_as_question(self) -> Self {
        Self { is_question: true, ..self }
    }

    /// What a reranker or a reader is asked.
    pub fn for_models(&self) -> String {
        match &self.context {
            Some(context) if context.is_needed => format!("{} {}", context.text, self.text),
            _ => self.text.clone(),
        }
    }

    /// Finds its own words quickly, and leaves most others unstemmed.
    pub(super) fn analyzer(&self) -> Analyzer {
        let terms = self.terms.iter().map(|term| &term.text);
        Analyzer::looking_for(terms.chain(&self.words).map(String::as_str))
    }

    pub fn term(&self, text: &str) -> Option<&Term> {
        self.positions.get(text).map(|&at| &self.terms[at])
    }

    /// Whether it reads as something to be found letter for letter: a phrase in quotes, or one word
    /// with digits or punctuation in it.
    pub(super) fn is_literal(&self) -> bool {
        let is_quoted = self.text.starts_with(['"', '“', '`']) && self.text.ends_with(['"', '”', '`']);
        let has_marks = self
            .text
            .trim_end_matches('?')
            .contains(|c: char| c.is_ascii_digit() || c.is_ascii_punctuation());
        is_quoted || !self.phrases.is_empty() || (has_marks && !self.text.contains(' '))
    }

    /// Whether the text has one of its phrases letter for letter, or without any, the whole query.
    pub(super) fn is_spelled_in(&self, text: &str) -> bool {
        match &self.phrases[..] {
            [] => holds_exactly(text, &self.text),
            phrases => phrases.iter().any(|phrase| phrase.is_in(text)),
        }
    }

    /// The share of the query that the texts hold between them, with rare terms counting for more.
    pub fn coverage(&self, analyzer: &mut Analyzer, texts: &[&str]) -> f32 {
        let mut is_found = vec![false; self.terms.len()];
        for text in texts {
            analyzer.analyze(&normalize(text), |found| {
                self.positions.get(found.text).inspect(|&&at| is_found[at] = true);
            });
            self.find_variants(text, |at, _| is_found[at] = true);
        }
        // A pair that no chunk has most likely straddles two words.
        let counts = |term: &Term| term.is_known || !matches!(term.form, Form::Pair | Form::Compound);
        let weights = || self.terms.iter().zip(&is_found).filter(|(term, _)| counts(term));
        let weight = |(term, _): (&Term, _)| term.weight * term.idf;
        let found: f32 = weights().filter(|(_, is_found)| **is_found).map(weight).sum();
        found / weights().map(weight).sum::<f32>().max(f32::MIN_POSITIVE)
    }

    /// Tells where a text has a variant of a term, and the position of that term.
    fn find_variants(&self, text: &str, mut found: impl FnMut(usize, Range<usize>)) {
        let wanted = || {
            self.terms
                .iter()
                .enumerate()
                .flat_map(|(at, term)| term.variants.iter().map(move |one| (at, one)))
        };
        let mut check = |term: &str, span: Range<usize>| {
            wanted().filter(|(_, variant)| variant.term == term).for_each(|(at, _)| found(at, span.clone()));
        };
        if wanted().any(|(_, variant)| variant.kinship == Kinship::Plain) {
            Analyzer::default().analyze(text, |term| check(term.text, term.span));
        }
        let language = |(_, variant): (_, &Variant)| match variant.kinship {
            Kinship::Inflected(language) => Some(language),
            Kinship::Part => Some(Language::German),
            Kinship::Plain | Kinship::Respelled => None,
        };
        let mut languages: HashSet<_> = wanted().map(language).collect();
        // As in the index, English and code get no foreign stems.
        if languages.iter().any(Option::is_some) && !may_be_foreign(text) {
            languages = [None].into();
        }
        for language in languages {
            Variants::default().of_text(text, language, &mut check);
        }
    }

    /// The share of the query's own numbers and identifiers that a text holds, which models hardly tell
    /// from their look-alikes. It is 1 if the query has none.
    pub fn literal_coverage(&self, analyzer: &mut Analyzer, text: &str) -> f32 {
        let is_literal =
            |term: &&Term| term.form == Form::Compound || term.text.contains(|c: char| c.is_ascii_digit());
        let mut missing: HashSet<_> = self
            .terms
            .iter()
            .filter(|term| term.weight == 1.0)
            .filter(is_literal)
            .map(|term| term.text.as_str())
            .collect();
        let wanted = missing.len();
        analyzer.analyze(&normalize(text), |found| _ = missing.remove(found.text));
        1.0 - missing.len() as f32 / wanted.max(1) as f32
    }

    /// Where the query's terms stand in a text, in order and without overlaps.
    pub fn matches(&self, text: &str) -> Vec<Range<usize>> {
        // Single characters match all over a Chinese text, so pairs are marked where the query has any.
        let has_pairs = self.terms.iter().any(|term| term.form == Form::Pair);
        let mut spans: Vec<_> = self.phrases.iter().flat_map(|phrase| phrase.places_in(text)).collect();
        self.analyzer().analyze(text, |found| {
            if !(has_pairs && found.form == Form::Character) && self.term(found.text).is_some() {
                spans.push(found.span);
            }
        });
        self.find_variants(text, |_, span| spans.push(span));
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        spans
    }
}

/// What is in quotes, or all of a query that has no words. Quotes in a question only set a name apart.
fn phrases(text: &str, is_question: bool, is_wordless: bool) -> Vec<Phrase> {
    let spans = quoted_spans(text);
    let is_all_quoted =
        matches!(&spans[..], [only] if text.chars().count() == text[only.clone()].chars().count() + 2);
    if spans.is_empty() && is_wordless {
        Phrase::new(text.trim_matches('`')).into_iter().collect()
    } else if is_question && !is_all_quoted {
        Vec::new()
    } else {
        spans.into_iter().filter_map(|span| Phrase::new(&text[span])).collect()
    }
}

fn terms_of(
    analyzer: &mut Analyzer,
    text: &str,
    is_question: bool,
    is_dropped: impl Fn(&str) -> bool,
) -> Vec<Term> {
    let mut terms = Vec::new();
    let mut seen = HashSet::new();
    analyzer.analyze(text, |term| {
        let written = &text[term.span];
        // `US` and `IT` are names.
        let is_acronym = written.len() > 1 && written.bytes().all(|byte| byte.is_ascii_uppercase());
        if (is_acronym || !is_dropped(written)) && seen.insert(term.text.to_owned()) {
            let weight = if is_question && !is_acronym && is_chatter(written) { CHATTER_WEIGHT } else { 1.0 };
            terms.push(Term {
                text: term.text.to_owned(),
                written: written.to_owned(),
                variants: Vec::new(),
                form: term.form,
                idf: 1.0,
                is_known: true,
                weight,
            });
        }
    });
    terms
}

fn is_question(text: &str) -> bool {
    let text = text.to_lowercase();
    let opens_with =
        |opening: &&str| text.strip_prefix(opening).is_some_and(|rest| rest.starts_with([' ', '\'', '’']));
    text.ends_with('?')
        || QUESTION_OPENINGS.iter().any(opens_with)
        || is_in_first_person(&text)
        || text.contains(['我', '几'])
        || without_chinese_question_words(&text) != text
}

pub(super) fn is_in_first_person(text: &str) -> bool {
    text.split([' ', '\'', '’'])
        .any(|word| FIRST_PERSON.iter().any(|pronoun| pronoun.eq_ignore_ascii_case(word)))
}

fn symbols(text: &str) -> Vec<String> {
    let is_one_name = !text.contains(' ');
    let mut symbols = Vec::new();
    for (position, word) in text.split(' ').enumerate() {
        let is_quoted_or_called = word.contains(['`', '(']) || word.contains("::");
        for name in
            word.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|name| !name.is_empty())
        {
            // A capital tells of a name, unless it opens the query or is part of an acronym.
            let has_capital = name[usize::from(position == 0)..].contains(|c: char| c.is_ascii_uppercase());
            let has_lower_case = name.contains(|c: char| c.is_ascii_lowercase());
            if is_one_name || is_quoted_or_called || name.contains('_') || (has_capital && has_lower_case) {
                symbols.push(symbol_key(name));
            }
        }
    }
    symbols
}
