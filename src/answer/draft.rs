//! An answer as it grows: prose goes in, and only the claims that hold come out.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::check::{Checker, Fault};
use super::claims::{Claim, ClaimKind, Splitter};
use super::evidence::{Evidence, Marker};
use super::{Citation, Rejected};
use crate::index::Index;
use crate::text::estimate_tokens;

/// What a model is told to reply when the evidence does not answer.
const NOT_FOUND: &str = "NOT_FOUND";
/// "To rotate the key, follow these steps:" fits. Anything longer is checked as a claim.
const MOST_INTRODUCTION_TOKENS: usize = 20;

/// What became of a claim.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The text that it added to the answer, with its markers.
    Kept(String),
    Rejected(Rejected),
}

pub struct Draft<'a> {
    /// The claims that held, each followed by the numbers of its citations.
    pub text: String,
    pub citations: Vec<Citation>,
    pub rejected: Vec<Rejected>,
    /// Whether the model said that the evidence does not answer.
    pub says_not_found: bool,
    checker: Checker<'a>,
    needs_no_citation: Box<dyn Fn(&Claim) -> bool + 'a>,
    splitter: Splitter,
    /// Claims without markers that may yet share those of a later one: a list, and what introduces it.
    held: Vec<Claim>,
    /// The markers that a list or a block of code takes from the sentence before it.
    inherited: Vec<Marker>,
    /// That sentence introduces them, so they are held to its markers even if they need none.
    is_introduced: bool,
    /// The line break or bullet of a claim that was left out, which the next on its line takes over.
    unused_lead: String,
    /// A model that loops, or that repeats itself in a repair, is heard once.
    kept: HashSet<String>,
    /// How much of `text` is from replies that have ended.
    finished: usize,
    verdicts: Vec<Verdict>,
}

impl<'a> Draft<'a> {
    pub fn new(index: &'a Index, evidence: &'a Evidence) -> Self {
        Self::exempting(index, evidence, |_| false)
    }

    /// A claim without markers that `needs_no_citation` accepts is kept unchecked.
    pub fn exempting(
        index: &'a Index,
        evidence: &'a Evidence,
        needs_no_citation: impl Fn(&Claim) -> bool + 'a,
    ) -> Self {
        Self {
            text: String::new(),
            citations: Vec::new(),
            rejected: Vec::new(),
            says_not_found: false,
            checker: Checker::new(index, evidence),
            needs_no_citation: Box::new(needs_no_citation),
            splitter: Splitter::default(),
            held: Vec::new(),
            inherited: Vec::new(),
            is_introduced: false,
            unused_lead: String::new(),
            kept: HashSet::new(),
            finished: 0,
            verdicts: Vec::new(),
        }
    }

    /// Takes the next piece of a reply, and returns the verdicts that it has made possible.
    pub fn push(&mut self, piece: &str) -> Vec<Verdict> {
        let claims = self.splitter.push(piece);
        self.add(claims)
    }

    /// Ends a reply. What is pushed after this starts a new paragraph.
    pub fn finish(&mut self) -> Vec<Verdict> {
        let claims = self.splitter.finish();
        claims.into_iter().for_each(|claim| self.take(claim));
        self.give_up_held();
        self.inherited.clear();
        self.finished = self.text.len();
        self.unused_lead = "\n\n".to_owned();
        std::mem::take(&mut self.verdicts)
    }

    /// Takes claims that are already split.
    pub(super) fn add(&mut self, claims: Vec<Claim>) -> Vec<Verdict> {
        claims.into_iter().for_each(|claim| self.take(claim));
        std::mem::take(&mut self.verdicts)
    }

    fn take(&mut self, mut claim: Claim) {
        if claim.text.trim_start_matches(['*', '`']).starts_with(NOT_FOUND) && claim.markers.is_empty() {
            self.says_not_found = true;
            return;
        }
        let is_in_block = matches!(claim.kind, ClaimKind::Item | ClaimKind::Row | ClaimKind::Code);
        if !is_in_block {
            self.is_introduced = introduces(&claim);
        }
        if claim.markers.is_empty() && is_in_block {
            if self.is_introduced || !(self.needs_no_citation)(&claim) {
                claim.markers.clone_from(&self.inherited);
            }
        } else if !is_in_block || self.inherited.is_empty() || claim.kind == ClaimKind::Item {
            self.inherited.clone_from(&claim.markers);
        }
        if !is_in_block {
            self.give_up_held_unless_they_introduce();
        }

        if !claim.markers.is_empty() {
            self.judge_with_held(claim);
        } else if (self.needs_no_citation)(&claim) {
            self.give_up_held();
            if self.text[..self.finished].contains(&claim.text) {
                self.pass_over(&claim);
            } else {
                self.keep(&claim, Vec::new());
            }
        } else {
            let can_wait = is_in_block || introduces(&claim);
            self.held.push(claim);
            if !can_wait {
                self.give_up_held();
            }
        }
    }

    /// Judges a claim, and by its markers those that waited for it.
    fn judge_with_held(&mut self, claim: Claim) {
        let markers = claim.markers.clone();
        let mut introductions = Vec::new();
        for mut claim in std::mem::take(&mut self.held).into_iter().chain([claim]) {
            claim.markers.clone_from(&markers);
            let outcome = self.checker.check(&claim);
            if outcome.is_err()
                && introduces(&claim)
                && estimate_tokens(&claim.text) <= MOST_INTRODUCTION_TOKENS
            {
                match self.checker.check_introduction(&claim.text, &markers) {
                    Ok(()) => introductions.push(claim),
                    Err(fault) => self.reject(&claim, fault),
                }
                continue;
            }
            match outcome {
                Ok(citations) => {
                    introductions.drain(..).for_each(|introduction| self.keep(&introduction, Vec::new()));
                    self.keep(&claim, citations);
                }
                Err(fault) => self.reject(&claim, fault),
            }
        }
        // An introduction is shown only before something that held.
        self.held = introductions;
    }

    fn give_up_held_unless_they_introduce(&mut self) {
        if !self.held.iter().all(|claim| claim.markers.is_empty() && introduces(claim)) {
            self.give_up_held();
        }
    }

    fn give_up_held(&mut self) {
        for claim in std::mem::take(&mut self.held) {
            let fault = if claim.markers.is_empty() {
                "it has no citation"
            } else {
                "nothing that it introduces holds"
            };
            self.reject(&claim, fault.to_owned());
        }
    }

    fn keep(&mut self, claim: &Claim, citations: Vec<Citation>) {
        if !citations.is_empty() && !self.kept.insert(claim.text.clone()) {
            return self.pass_over(claim);
        }
        let markers: String =
            citations.into_iter().map(|citation| format!("[{}]", self.number(citation))).collect();
        let text = &claim.text;
        let marked = match claim.kind {
            _ if markers.is_empty() => text.clone(),
            ClaimKind::Code => format!("{text}\n{markers}"),
            _ if let Some((head, rule)) = text.split_once('\n') => {
                format!("{}\n{rule}", marked_row(head, &markers))
            }
            ClaimKind::Row => marked_row(text, &markers),
            _ => format!("{text} {markers}"),
        };
        self.pass_over(claim);
        let lead = std::mem::take(&mut self.unused_lead);
        let piece = if self.text.is_empty() { lead.trim_start() } else { &lead }.to_owned() + &marked;
        self.text += &piece;
        self.verdicts.push(Verdict::Kept(piece));
    }

    fn reject(&mut self, claim: &Claim, reason: Fault) {
        self.pass_over(claim);
        let rejected = Rejected { text: claim.text.clone(), reason };
        if !self.rejected.contains(&rejected) {
            self.rejected.push(rejected.clone());
            self.verdicts.push(Verdict::Rejected(rejected));
        }
    }

    /// Adds the claim's lead to what is unused: the wider break wins, and the later bullet.
    fn pass_over(&mut self, claim: &Claim) {
        if claim.lead != " " || self.unused_lead.is_empty() {
            let breaks = self.unused_lead.matches('\n').count().max(claim.lead.matches('\n').count());
            self.unused_lead = "\n".repeat(breaks) + claim.lead.trim_start_matches('\n');
        }
    }

    fn number(&mut self, citation: Citation) -> usize {
        let is_same = |known: &&Citation| Citation { id: known.id, ..citation.clone() } == **known;
        self.citations.iter().find(is_same).map(|known| known.id).unwrap_or_else(|| {
            self.citations.push(Citation { id: self.citations.len() + 1, ..citation });
            self.citations.len()
        })
    }
}

fn marked_row(row: &str, markers: &str) -> String {
    format!("{} {markers} |", row.trim_end_matches('|').trim_end())
}

/// A heading, a line that ends in a colon, or a bare yes or no.
fn introduces(claim: &Claim) -> bool {
    static INTRODUCTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)[:：]\**$|^\**(yes|no|是的?|不是|不?可以|不?能)\W*$").expect("the pattern is valid")
    });
    claim.kind == ClaimKind::Heading || INTRODUCTION.is_match(&claim.text)
}
