//! What a sentence gives for an answer, and how that stands to what another gives.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::signals::Candidate;
use crate::answer::quantity::Quantity;
use crate::chunk::BlockKind;
use crate::search::{Query, is_changelog};
use crate::source::stem;
use crate::text::{Analyzer, Form, is_chatter, is_stop_word, normalize};

/// Of the question's words that two sentences have between them, each may lack this share, being worded differently.
const MOST_COVERAGE_LOST: f32 = 0.25;
/// A sentence that changes a figure repeats this much of what the figure is of.
const LEAST_SHARED_WITH_CHANGE: f32 = 0.2;
/// In bytes. What a change is made to stands this near to the word for it.
const REACH_OF_CHANGE: usize = 36;

/// Words by which a text says that it takes the place of another, and looser ones for a change of mind.
static CHANGE: LazyLock<Regex> = LazyLock::new(|| {
    let replaces = r"\b(?:replac|supersed|amend|overrid|rescind|revok)\w*|取代|替代|替换|废止|作废|修订|(?:变更|调整|修改)为";
    let reverses = r"\b(?:dropp|switch|revers|cancell?ed|abandon|retir|scrapp|ditch|postpon|reschedul)\w*|\b(?:drop|no longer|instead|after all|(?:mov|migrat|chang|rais|lower|increas|reduc)\w+ (?:\w+ ){0,3}(?:from|to|off|away))\b|不再|[改换][用为成到在由]|弃用|放弃|停用|取消|撤销|推迟|迁移到";
    Regex::new(&format!("(?i)(?<replaces>{replaces})|{reverses}")).expect("the pattern is valid")
});
/// The number that a clause opens with, by which an amendment names it.
static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?<number>[0-9]+(?:\.[0-9]+)*)[.)]? |(?<article>第.{1,4}?条))")
        .expect("the pattern is valid")
});

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Reverses,
    Replaces,
}

/// A sentence, apart from what the question already says.
pub struct Statement<'a> {
    pub candidate: &'a Candidate,
    query: &'a Query,
    pub text: String,
    pub figures: Vec<Quantity>,
    names: HashSet<String>,
    /// In order, each with where it is. Those of the question are among them.
    words: Vec<(String, usize)>,
    /// The words that may be the answer. Chinese has no capitals to tell its names by, so there any word may.
    answers: HashSet<String>,
}

impl<'a> Statement<'a> {
    /// Rows and code look alike by their nature, and differ because they are about different things. A changelog
    /// is in order already.
    pub fn new(query: &'a Query, candidate: &'a Candidate, analyzer: &mut Analyzer) -> Option<Self> {
        let core = candidate.quote.core.excerpt();
        let is_prose = matches!(core.kind(), BlockKind::Paragraph | BlockKind::Item);
        let text =
            (is_prose && !is_changelog(stem(&candidate.quote.core.path))).then(|| core.standing_text())?;
        let text = normalize(&text).into_owned();
        let (mut names, mut words, mut answers) = (HashSet::new(), Vec::new(), HashSet::new());
        analyzer.analyze(&text, |term| {
            let written = &text[term.span.clone()];
            let is_word = matches!(term.form, Form::Word | Form::Part | Form::Pair)
                && !written.starts_with(char::is_numeric);
            if !is_word || is_stop_word(written) || is_chatter(written) {
                return;
            }
            let is_name = written.starts_with(char::is_uppercase) && term.span.start > 0;
            if query.term(term.text).is_none() {
                names.extend(is_name.then(|| term.text.to_owned()));
                answers.extend((is_name || term.form == Form::Pair).then(|| term.text.to_owned()));
            }
            words.push((term.text.to_owned(), term.span.start));
        });
        let asked = Quantity::all_in(&query.text);
        let mut figures = Quantity::all_in(&text);
        figures.retain(|figure| !asked.iter().any(|asked| asked.is_equal(figure)));
        Some(Self { candidate, query, text, figures, names, words, answers })
    }

    /// If it says that it changes what the other gives.
    pub fn changes(&self, other: &Self) -> Option<Change> {
        let changes = CHANGE.captures_iter(&self.text).filter_map(|change| {
            let place = change.get_match().range();
            let is_near =
                |at: usize| at + REACH_OF_CHANGE >= place.start && at <= place.end + REACH_OF_CHANGE;
            let is_about_it = if other.names.is_empty() && !other.figures.is_empty() {
                self.changes_figure_of(other)
            } else {
                let has_answer =
                    self.words.iter().any(|(word, at)| is_near(*at) && other.answers.contains(word));
                has_answer
                    || self.changes_figure_of(other)
                    || (other.figures.is_empty() && self.shares_subject(other))
            };
            is_about_it
                .then(|| if change.name("replaces").is_some() { Change::Replaces } else { Change::Reverses })
        });
        changes.max()
    }

    /// One that gives both an old and a new figure must have the other's among them.
    fn changes_figure_of(&self, other: &Self) -> bool {
        let rivals = |figure: &Quantity| self.figures.iter().filter(|own| own.is_same_kind(figure)).count();
        let is_kept = |figure: &Quantity| self.figures.iter().any(|own| own.is_equal(figure));
        let fits = other.figures.iter().any(|figure| rivals(figure) == 1 || is_kept(figure));
        fits && self.differs_in_figure(other)
            && (self.shared_words(other) >= LEAST_SHARED_WITH_CHANGE
                || self.shares_subject(other)
                || self.names_clause_of(other))
    }

    fn names_clause_of(&self, other: &Self) -> bool {
        let Some(clause) = CLAUSE.captures(other.candidate.quote.core.excerpt().source()) else {
            return false;
        };
        let mut numbers = self.text.split(' ').map(|word| word.trim_end_matches(['.', ',']));
        clause.name("number").is_some_and(|own| numbers.any(|number| number == own.as_str()))
            || clause.name("article").is_some_and(|article| self.text.contains(article.as_str()))
    }

    /// Whether it has at least half of what the other has of the question, titles aside.
    fn shares_subject(&self, other: &Self) -> bool {
        let is_asked = |word: &&String| self.query.term(word).is_some_and(|term| term.weight == 1.0);
        let asked: Vec<_> = other.words.iter().map(|(word, _)| word).filter(is_asked).collect();
        let shared = asked.iter().filter(|word| self.words.iter().any(|(own, _)| own == **word)).count();
        shared > 0 && 2 * shared >= asked.len()
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        self.differs_in_figure(other) || (self.differs_in_name(other) && self.figures.is_empty())
    }

    pub fn differs_in_figure(&self, other: &Self) -> bool {
        let is_unmatched = |own: &Quantity| {
            let mut of_kind = other.figures.iter().filter(|figure| figure.is_same_kind(own)).peekable();
            of_kind.peek().is_some() && of_kind.all(|figure| !figure.is_equal(own))
        };
        self.figures.iter().any(is_unmatched)
    }

    fn differs_in_name(&self, other: &Self) -> bool {
        !self.names.is_subset(&other.names) && !other.names.is_subset(&self.names)
    }

    /// One that lacks a word of the question which the other has, such as a plan's name, is about something else.
    pub fn is_on_question_as(&self, other: &Self) -> bool {
        let mut analyzer = Analyzer::default();
        let [own, other] =
            [self, other].map(|one| [one.candidate.text.as_str(), &one.candidate.quote.core.path]);
        let together = self.query.coverage(&mut analyzer, &[own, other].concat());
        self.query.coverage(&mut analyzer, &own) >= together * (1.0 - MOST_COVERAGE_LOST)
    }

    /// The share of both sentences' words, apart from names, that each has.
    pub fn shared_words(&self, other: &Self) -> f32 {
        let [own, other] = [self, other].map(|one| {
            one.words
                .iter()
                .map(|(word, _)| word)
                .filter(|word| !one.names.contains(*word))
                .collect::<HashSet<_>>()
        });
        own.intersection(&other).count() as f32 / own.union(&other).count().max(1) as f32
    }

    /// Each opens with a word that the other lacks, or gives its figure for another name; or their pages are two of
    /// a kind, as "Solo plan" and "Studio plan" are.
    pub fn may_have_other_subject(&self, other: &Self) -> bool {
        let opens_alone = |one: &Self, other: &Self| {
            one.words.first().is_some_and(|(first, _)| other.words.iter().all(|(word, _)| word != first))
        };
        let [own_page, other_page] =
            [self, other].map(|one| Analyzer::default().telling_words(&one.candidate.subject));
        let are_siblings = !own_page.is_disjoint(&other_page)
            && !own_page.is_subset(&other_page)
            && !other_page.is_subset(&own_page);
        are_siblings
            || (opens_alone(self, other) && opens_alone(other, self))
            || (self.differs_in_figure(other) && self.differs_in_name(other))
    }
}
