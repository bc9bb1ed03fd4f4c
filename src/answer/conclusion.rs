//! Does a sentence that no passage states follow from the question and the answer's checked sentences?
//!
//! kb works out each new figure again. A verdict it cannot prove, so that stands unless it brings in something new,
//! or those sentences contradict it.

use std::collections::HashSet;
use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate};
use regex::Regex;

use super::check::{Checker, Haystack, Literals};
use super::claims::{self, Claim, ClaimKind};
use super::evidence::Evidence;
use super::quantity::{Derivation, Dimension, Equation, Quantity};
use super::{Rejected, SegmentKind};
use crate::chunk::BlockKind;
use crate::collection::Corpus;
use crate::remark::{Remark, remark};
use crate::text::{Analyzer, estimate_tokens, is_chatter};

/// The model has no other evidence here to weigh, and judges applied rules harshly, so it must be sure.
const SURE: f32 = 0.95;
/// The share of a conclusion's words that may be new: where it says that it is one, and where it does not.
const MOST_NEW_WHEN_ANNOUNCED: f32 = 0.6;
const MOST_NEW: f32 = 0.34;
/// Of the facts that the model reads a verdict against.
const MOST_FACT_TOKENS: usize = 200;
/// A sentence with fewer parts than this lists nothing.
const FEWEST_LISTED: usize = 3;
/// What a writer may use in a sum without being given it.
const CONVERSIONS: [f64; 12] = [1.0, 2.0, 4.0, 7.0, 12.0, 24.0, 30.0, 52.0, 60.0, 100.0, 365.0, 1024.0];

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^\W*(?:(?:(?<yes>yes|是的?|可以|能|对)|(?<no>no|不是|不可以|不能|不行|不))(?:\**\s*[,.!:;—–，。！：；-]\W*|\W*$)",
        r"|(?:so|therefore|thus|hence|overall|in (?:short|total|all|your case)|th(?:at|is) (?:is|means|makes|comes to|leaves|gives))\b\W*",
        r"|(?:所以|因此|也就是说|即|总共|合计|共计)\W*)",
    ))
});
/// Words that conclude or calculate, and so add nothing of their own.
static CONNECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(?:yes|no|not|neither|nor|either|both|only|without|cannot|\w+n[’']t|total\w*|sum|together|combined|difference|",
        r"more|less|fewer|over|under|plus|minus|times|left|rest|remain\w*|about|same|after|before|within|per|each|all)\b",
    ))
});
static CALCULATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)[=×]|\b(?:total\w*|sum|together|combined|difference|left|remain\w*)\b|[共总剩]|合计")
});
static ROUGHLY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(?:about|around|roughly|approximately|nearly)\b|[≈~约]"));
static NOT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i) not\b|n[’']t\b| never\b|不"));
/// A verdict may be worded as "No error is raised".
static LEADING_NO: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*no (?<rest>\w.*)"));
static OTHER_DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(?:no|neither|nor|none|nothing|nobody|without|unless|only|any\w*)\b|[没无未]")
});

pub enum Ruling {
    Holds(SegmentKind),
    /// With the reason.
    Refuted(Remark),
    /// With a figure or name, in words, that is from nowhere.
    Foreign(Remark),
    /// It is no conclusion from these facts.
    Groundless,
}

/// What a conclusion may rest on.
#[derive(Default)]
pub struct Grounds {
    question: String,
    /// The model has changed something, so its report may rightly differ from what the files said.
    has_acted: bool,
    /// The sentences that have passed the check.
    facts: Vec<String>,
    /// The lines that bear those out, and in a conversation what the user and the tools have said. They give
    /// words and names, but too many figures to calculate with.
    background: String,
    /// The figures that the user and the tools have given.
    given: Vec<Quantity>,
    /// Those that kb has worked out.
    computed: Vec<Quantity>,
    /// The results of the written sums whose terms are accounted for.
    sums: Vec<Quantity>,
    /// The lengths of the lists that the facts give or cite.
    counts: Vec<f64>,
}

/// Whether a sentence says that it is a verdict or a result: "No, …", "So …".
pub fn is_announced(claim: &Claim) -> bool {
    OPENING.is_match(&claim.plain_text())
}

/// A plain denial is one too, unless it cites lines for itself.
pub fn is_worded_as_verdict(claim: &Claim) -> bool {
    is_announced(claim) || (claim.markers.is_empty() && LEADING_NO.is_match(&claim.plain_text()))
}

/// Why a sum that the text writes out is wrong.
pub fn wrong_sum(text: &str) -> Option<Remark> {
    let wrong = Equation::all_in(text).into_iter().find(|equation| !equation.holds())?;
    Some(remark!(
        "{sum} is {right}, not {claimed}",
        sum = wrong.written,
        right = wrong.result.respelled(wrong.value),
        claimed = wrong.result.written
    ))
}

impl Grounds {
    pub fn ask(&mut self, question: &str, has_acted: bool) {
        (self.question, self.has_acted) = (question.to_owned(), has_acted);
    }

    pub fn give(&mut self, text: &str) {
        self.given.extend(Quantity::possible_in(text));
        self.background.extend([text, "\n"]);
    }

    pub fn add_fact<'q>(&mut self, claim: &Claim, quotes: impl Iterator<Item = &'q str>) {
        self.facts.push(claim.plain_text());
        self.background.extend(quotes.flat_map(|quote| [quote, "\n"]));
    }

    /// A writer may count what a fact lists, and the items of a list that it cites.
    pub fn count_lists(&mut self, fact: &Claim, evidence: &Evidence) {
        static BETWEEN: LazyLock<Regex> = LazyLock::new(|| pattern(r",? and |, |、"));
        let text = fact.plain_text();
        // The "Jr." after a comma is no member.
        let members = BETWEEN.split(text.trim_end_matches('.')).filter(|part| !part.ends_with('.')).count();
        self.counts.extend((members >= FEWEST_LISTED).then_some(members as f64));
        for passage in fact.markers.iter().map(|marker| marker.passage).collect::<HashSet<_>>() {
            let mut sentences = evidence.sentences(passage);
            sentences.dedup_by_key(|sentence| sentence.excerpt.block.range.clone());
            let lists = sentences.split(|sentence| sentence.excerpt.kind() != BlockKind::Item);
            self.counts.extend(lists.filter(|list| list.len() > 1).map(|list| list.len() as f64));
        }
    }

    pub fn has_facts(&self) -> bool {
        !self.facts.is_empty()
    }

    pub fn echoes_question(&self, claim: &Claim) -> bool {
        new_share(&claim.plain_text(), &self.question) <= MOST_NEW_WHEN_ANNOUNCED
    }

    /// Whether the claim calculates, or applies a rule to a figure in the question.
    pub fn is_working(&self, claim: &Claim) -> bool {
        let asked = Quantity::all_in(&self.question);
        let figures = figures(claim);
        !figures.is_empty()
            && (CALCULATION.is_match(&claim.text)
                || figures.iter().any(|own| asked.iter().any(|one| own.is_borne_by(one))))
    }

    /// The figures of the claim that are neither given nor worked out.
    pub fn new_figures(&self, claim: &Claim) -> Vec<Quantity> {
        let mut known = self.operands();
        // A sum that has been worked out may have a 12 for the months of a year.
        let mut sums = Equation::all_in(&claim.plain_text());
        sums.retain(|sum| self.sums.contains(&sum.result));
        let months: Vec<_> =
            sums.iter().filter_map(|sum| sum.months_counted(&dates(&known))).flatten().collect();
        known.extend(sums.into_iter().flat_map(|sum| sum.operands));
        figures(claim)
            .into_iter()
            .filter(|own| !is_among(own, &known) && !is_among(own, &self.given))
            .filter(|own| own.dimension() != Some(Dimension::Month) || !months.contains(&(own.value as u32)))
            .collect()
    }

    /// Works out what it can of the claim's figures, which later steps may then use.
    pub fn work_out(&mut self, claim: &Claim) {
        for equation in Equation::all_in(&claim.plain_text()).into_iter().filter(Equation::holds) {
            if self.sums.contains(&equation.result) {
                continue;
            }
            let known = self.operands();
            let is_in = |one: &Quantity, values: &[f64]| {
                values.contains(&one.value) && !matches!(one.dimension(), Some(Dimension::Money(_)))
            };
            let is_known = |one: &Quantity| {
                is_among(one, &known) || is_among(one, &self.given) || is_in(one, &self.counts)
            };
            let has_known_terms =
                equation.operands.iter().all(|one| is_known(one) || is_in(one, &CONVERSIONS))
                    && equation.operands.iter().any(is_known);
            if has_known_terms || equation.months_counted(&dates(&known)).is_some() {
                self.sums.push(equation.result.clone());
                self.computed.push(equation.result);
            }
        }
        for figure in self.new_figures(claim) {
            let derived = Derivation::nearest(&figure, &self.operands(), ROUGHLY.is_match(&claim.text));
            self.computed.extend(derived.filter(|(_, is_it)| *is_it).map(|_| figure));
        }
    }

    /// `cited` is what its own citations say, if it has any.
    pub fn rule_on(&mut self, claim: &Claim, cited: &str, checker: &mut Checker) -> Ruling {
        let text = claim.plain_text();
        if let Some(reason) = wrong_sum(&text) {
            return Ruling::Refuted(reason);
        }
        self.work_out(claim);
        if let Some(figure) = self.new_figures(claim).first() {
            let what = remark!("the figure {figure}", figure = figure.written);
            let nearest = Derivation::nearest(figure, &self.operands(), false);
            return nearest.map_or(Ruling::Foreign(what), |(Quantity { written, value, .. }, _)| {
                Ruling::Refuted(remark!(
                    "{sum} is {right}, not {claimed}",
                    sum = written,
                    right = figure.respelled(value),
                    claimed = figure.written
                ))
            });
        }
        let stated = [self.question.as_str(), &self.facts.join("\n")].join("\n");
        // Its figures have passed, so their words are not new.
        let passed: Vec<_> = figures(claim).into_iter().map(|figure| figure.written).collect();
        let all = format!("{stated}\n{}\n{}", self.background, passed.join(" "));
        let mut literals = Literals::of_prose(if claim.kind == ClaimKind::Code { "" } else { &claim.text });
        if let Some(identifier) = checker.unseen_identifier(&literals, &Haystack::new(&all)) {
            return Ruling::Foreign(identifier);
        }

        let is_computed = figures(claim).iter().any(|own| is_among(own, &self.computed));
        // A sentence that cites lines, and that they do not bear out, gets no credit for having their words.
        let (most_new, known) = match is_computed || is_worded_as_verdict(claim) {
            true => (MOST_NEW_WHEN_ANNOUNCED, &all),
            false => (MOST_NEW, if claim.markers.is_empty() { &all } else { &stated }),
        };
        let has_new_name = literals.retain_names_missing_from(&all).is_some();
        let is_report = self.has_acted || ["I ", "I'", "I’", "我"].iter().any(|word| text.starts_with(word));
        let says_something =
            self.has_facts() && !is_report && (is_announced(claim) || !telling_words(&text).is_empty());
        if has_new_name || new_share(&text, known) > most_new || !(is_computed || says_something) {
            return Ruling::Groundless;
        }
        // The model takes any new figure for a contradiction.
        if is_computed {
            return Ruling::Holds(SegmentKind::Computed);
        }
        match self.is_contradicted(&text, cited, checker) {
            Some(true) => Ruling::Refuted(remark!("the cited facts say otherwise")),
            Some(false) => Ruling::Holds(SegmentKind::Inferred),
            None => Ruling::Groundless,
        }
    }

    /// A yes or no is held to the question, and what follows it to its own words. `None` if there is no model.
    fn is_contradicted(&self, text: &str, cited: &str, checker: &mut Checker) -> Option<bool> {
        let premise = format!("{} {cited}", self.facts_nearest(&format!("{text} {}", self.question)));
        let opening = OPENING.captures(text);
        let rest = &text[opening.as_ref().map_or(0, |opening| opening.get_match().end())..];
        let is_hedged = ["but", "if", "as long", "provided", "except", "但", "不过"]
            .iter()
            .any(|word| rest.starts_with(word));
        let answer = opening
            .filter(|_| !is_hedged)
            .and_then(|opening| opening.name("yes").map(|_| true).or(opening.name("no").map(|_| false)));
        let asked = as_statement(&self.question).zip(answer);
        for (statement, is_affirmed) in asked.into_iter().chain(rest.split(": ").filter_map(affirmative)) {
            // The model leans to call any denial a contradiction, so it is only ever shown what is affirmed.
            let reading = checker.infer(&premise, &statement)?;
            if SURE <= if is_affirmed { reading.contradiction } else { reading.entailment } {
                return Some(true);
            }
        }
        Some(false)
    }

    /// Those with most of the text's words, in their order.
    fn facts_nearest(&self, text: &str) -> String {
        let mut analyzer = Analyzer::default();
        let (words, mut tokens) = (analyzer.telling_words(text), 0);
        let mut facts: Vec<_> = self.facts.iter().enumerate().collect();
        facts.sort_by_cached_key(|(_, fact)| {
            std::cmp::Reverse(analyzer.telling_words(fact).intersection(&words).count())
        });
        facts.retain(|(_, fact)| {
            let has_room = tokens < MOST_FACT_TOKENS;
            tokens += estimate_tokens(fact);
            has_room
        });
        facts.sort_unstable();
        facts.into_iter().map(|(_, fact)| fact.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn operands(&self) -> Vec<Quantity> {
        let stated =
            [&self.question].into_iter().chain(&self.facts).flat_map(|text| Quantity::possible_in(text));
        self.computed.iter().cloned().chain(stated).collect()
    }
}

/// What is wrong with a model's reply to a prompt that holds all of its facts.
pub fn faults_of_reply(corpus: &Corpus, prompt: &str, reply: &str) -> Vec<Rejected> {
    let (evidence, mut grounds) = (Evidence::default(), Grounds::default());
    let mut checker = Checker::new(corpus, &evidence);
    grounds.give(prompt);
    claims::of_document(prompt).iter().for_each(|placed| grounds.add_fact(&placed.claim, std::iter::empty()));
    let sentences: Vec<_> = claims::of_document(reply).into_iter().map(|placed| placed.claim).collect();
    sentences.iter().for_each(|claim| grounds.work_out(claim));
    let fault = |claim: Claim| {
        let reason = match grounds.rule_on(&claim, "", &mut checker) {
            Ruling::Refuted(reason) => reason,
            Ruling::Foreign(what) if claim.kind != ClaimKind::Code => {
                remark!("{what} is not in the prompt", what)
            }
            _ => return None,
        };
        Some(Rejected { text: claim.text, reason })
    };
    sentences.into_iter().filter_map(fault).collect()
}

/// Without small counts, which a writer makes for itself, and without the digits of names.
fn figures(claim: &Claim) -> Vec<Quantity> {
    let text = if claim.kind == ClaimKind::Code { claim.plain_text() } else { claim.text.clone() };
    Quantity::all_in(Literals::of_prose(&text).prose())
        .into_iter()
        .filter(|one| !one.is_small_count())
        .collect()
}

fn dates(known: &[Quantity]) -> Vec<NaiveDate> {
    known.iter().filter_map(Quantity::day).collect()
}

/// A date gives its year and its month, and no other figure.
fn is_among(figure: &Quantity, known: &[Quantity]) -> bool {
    known.iter().any(|one| match (one.day(), figure.dimension()) {
        (Some(day), None | Some(Dimension::Year)) => figure.value == f64::from(day.year()) && day.year() > 1,
        (Some(day), Some(Dimension::Month)) => figure.value == f64::from(day.month()),
        _ => figure.is_borne_by(one),
    })
}

fn telling_words(text: &str) -> HashSet<String> {
    let mut words =
        Analyzer::default().telling_words(&CONNECTIVE.replace_all(&OPENING.replace(text, ""), " "));
    words.retain(|word| !is_chatter(word));
    words
}

/// The share of the text's telling words that `known` lacks.
fn new_share(text: &str, known: &str) -> f32 {
    let words = telling_words(text);
    words.difference(&Analyzer::default().telling_words(known)).count() as f32 / words.len().max(1) as f32
}

/// A sentence without its "not" or its leading "no", and whether it had none. Other denials cannot be undone so simply.
fn affirmative(text: &str) -> Option<(String, bool)> {
    if let Some(denied) = LEADING_NO.captures(text) {
        let rest = &denied["rest"];
        return (!NOT.is_match(rest) && !OTHER_DENIAL.is_match(rest)).then(|| (rest.to_owned(), false));
    }
    let text = text.replace("cannot", "can not").replace("can't", "can not").replace("won't", "will not");
    let is_simple = text.contains(char::is_alphabetic) && !OTHER_DENIAL.is_match(&text);
    match NOT.find_iter(&text).count() {
        0 if is_simple => Some((text, true)),
        1 if is_simple && !text.contains([',', ';', '，']) => {
            Some((NOT.replace(&text, "").into_owned(), false))
        }
        _ => None,
    }
}

/// What a yes would affirm: "Can I retry a 400?" gives "I can retry a 400."
fn as_statement(question: &str) -> Option<String> {
    static ENGLISH: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?<verb>is|are|was|were|do|does|did|can|may|should|must|will|would) (?:(?<person>i|we|you|they|it) )?(?<rest>[^?,]+)\??$",
        )
    });
    let question = question.trim();
    let statement =
        match (ENGLISH.captures(question), question.trim_end_matches(['?', '？']).strip_suffix('吗')) {
            (Some(parts), _) => match parts.name("person") {
                Some(person) => {
                    format!("{} {} {}.", person.as_str(), parts["verb"].to_lowercase(), &parts["rest"])
                }
                None => format!("{}.", &parts["rest"]),
            },
            (None, Some(statement)) => format!("{statement}。"),
            (None, None) => return None,
        };
    affirmative(&statement)
        .filter(|(statement, is_affirmed)| *is_affirmed && !statement.contains(" or "))
        .map(|(statement, _)| statement)
}
