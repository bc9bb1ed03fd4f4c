//! Which of the cited sentences is a claim about? Those that share its rarest terms.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::premise::Premise;
use super::statement::{Statement, Term};

/// A sentence that needs more than this many to bear it is a summary, which no small model can check.
pub const MOST_PREMISES: usize = 4;
/// A further sentence is cited only if it brings this share of the claim. Any has a word or two of it.
const LEAST_GAIN: f32 = 0.1;
/// A heading is about all that stands under it, so it says less about which sentence is meant.
const CONTEXT_WEIGHT: f32 = 0.3;
/// A sentence is in question if it shares this much of what the nearest one does with the claim.
const RELATED_SHARE: f32 = 0.6;

pub struct Alignment<'p> {
    pub claim: &'p Statement,
    /// In the order of the cited text.
    pub premises: Vec<&'p Premise<'p>>,
    /// Positions in `premises`, nearest to the claim first.
    pub ranking: Vec<usize>,
    /// For each of the claim's keys, its idf among the premises times its length.
    weights: HashMap<&'p str, f32>,
    /// For each premise, the keys of the claim that it has, and those that only its context has.
    shared: Vec<(HashSet<&'p str>, HashSet<&'p str>)>,
}

impl<'p> Alignment<'p> {
    pub fn new(claim: &'p Statement, premises: Vec<&'p Premise<'p>>) -> Self {
        let keys = claim.keys();
        let shared_with = |premise: &&'p Premise<'p>| {
            let own = keys_shared(claim, &premise.statement, &keys);
            let context = &keys_shared(claim, &premise.context, &keys) - &own;
            (own, context)
        };
        let shared: Vec<_> = premises.iter().map(shared_with).collect();
        let weight = |term: &'p Term| {
            let document_frequency = shared.iter().filter(|(own, _)| own.contains(&*term.key)).count();
            let idf = (1.0 + (premises.len() as f32 + 1.0) / (document_frequency as f32 + 0.5)).ln();
            (&*term.key, idf * term.length())
        };
        let weights = claim.terms.iter().map(weight).collect();
        let mut alignment = Self { claim, ranking: Vec::new(), premises, weights, shared };
        alignment.ranking = alignment.rank(0..claim.text.len());
        alignment
    }

    /// 0 for a key that the claim lacks.
    pub fn weight(&self, key: &str) -> f32 {
        self.weights.get(key).copied().unwrap_or(0.0)
    }

    /// Summed in a fixed order, so that ties fall the same way in every run.
    pub fn total<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> f32 {
        let mut weights: Vec<_> = keys.into_iter().map(|key| self.weight(key)).collect();
        weights.sort_by(f32::total_cmp);
        weights.iter().sum()
    }

    /// The weight of the claim's terms that a premise has.
    pub fn overlap(&self, at: usize) -> f32 {
        self.total(self.shared[at].0.iter().copied())
    }

    pub fn overlap_without(&self, at: usize, key: &str) -> f32 {
        self.total(self.shared[at].0.iter().copied().filter(|shared| *shared != key))
    }

    /// The premises by what they share with a stretch of the claim.
    pub fn rank(&self, stretch: Range<usize>) -> Vec<usize> {
        self.scored(stretch).into_iter().map(|(at, _)| at).collect()
    }

    /// The premise that shares most with a stretch of the claim, and the few that come close to it.
    pub fn related(&self, stretch: Range<usize>) -> Vec<usize> {
        let scored = self.scored(stretch);
        let related =
            scored.iter().take(MOST_PREMISES).filter(|(_, score)| *score >= RELATED_SHARE * scored[0].1);
        related.map(|&(at, _)| at).collect()
    }

    /// The premise that has most of the claim, then the one that has most of the rest, in the text's order.
    pub fn cover(&self, most: usize) -> Vec<usize> {
        let (mut left, mut chosen) = (self.claim.keys(), Vec::new());
        let least_gain =
            if most > MOST_PREMISES { 0.0 } else { LEAST_GAIN * self.total(left.iter().copied()) };
        let mut next = self.ranking.first().copied();
        while let Some(at) = next.filter(|_| chosen.len() < most) {
            chosen.push(at);
            left = &(&left - &self.shared[at].0) - &self.shared[at].1;
            // The reader must be shown every figure's source.
            let is_worth_citing = |&(at, gain): &(usize, f32)| {
                gain > least_gain
                    || self.shared[at].0.iter().any(|key| key.starts_with('#') && left.contains(key))
            };
            let gains = self.ranking.iter().rev().map(|&at| (at, self.gain(at, &left)));
            next = gains
                .filter(is_worth_citing)
                .max_by(|one, other| one.1.total_cmp(&other.1))
                .map(|(at, _)| at);
        }
        chosen.sort_unstable();
        chosen
    }

    /// The share of the terms in a stretch of the claim that these premises, their context or their paths have.
    pub fn coverage(&self, stretch: Range<usize>, among: &[usize]) -> f32 {
        let has = |key: &str, at: usize| {
            let (own, context) = &self.shared[at];
            own.contains(key)
                || context.contains(key)
                || self.premises[at].sentence.path.to_lowercase().contains(key)
        };
        // A figure says nothing of what it is a figure for, so it counts only where there are no words.
        let (figures, words): (Vec<_>, Vec<_>) =
            self.claim.terms_in(stretch).partition(|term| term.number().is_some());
        let keys: HashSet<_> =
            if words.is_empty() { figures } else { words }.iter().map(|term| &*term.key).collect();
        let covered = keys.iter().filter(|key| among.iter().any(|&at| has(key, at))).count();
        covered as f32 / keys.len().max(1) as f32
    }

    /// The premises as one text, in their own order.
    pub fn joined(&self, positions: &[usize]) -> String {
        let mut positions = positions.to_vec();
        positions.sort_unstable();
        positions.iter().map(|&at| self.premises[at].prose.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// The few premises that are nearest to the claim.
    pub fn nearest(&self, count: usize) -> &[usize] {
        &self.ranking[..count.min(self.ranking.len())]
    }

    fn scored(&self, stretch: Range<usize>) -> Vec<(usize, f32)> {
        let terms = self.claim.terms.iter().filter(|term| stretch.contains(&term.span.start));
        let keys = terms.map(|term| &*term.key).collect();
        let mut scored: Vec<_> = (0..self.premises.len()).map(|at| (at, self.gain(at, &keys))).collect();
        scored.sort_by(|one, other| other.1.total_cmp(&one.1));
        scored
    }

    fn gain(&self, at: usize, keys: &HashSet<&'p str>) -> f32 {
        let (own, context) = &self.shared[at];
        self.total(own.intersection(keys).copied())
            + CONTEXT_WEIGHT * self.total(context.intersection(keys).copied())
    }
}

/// The claim's keys that the statement has. A figure may be there in another unit.
fn keys_shared<'p>(claim: &'p Statement, statement: &Statement, keys: &HashSet<&'p str>) -> HashSet<&'p str> {
    let words = statement.terms.iter().filter(|term| term.number().is_none());
    let figures =
        claim.figures().filter(|(_, number)| statement.figures().any(|(_, own)| number.agrees_with(own)));
    words
        .filter_map(|term| keys.get(&*term.key).copied())
        .chain(figures.map(|(term, _)| &*term.key))
        .collect()
}
