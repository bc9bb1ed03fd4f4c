//! Which of the cited sentences is a claim about? Those that share its rarest terms, or else its meaning.

use std::collections::HashSet;

use anyhow::Result;

use super::premise::Premise;
use crate::chunk::{BlockKind, TITLE_SEPARATOR};
use crate::models::Embedder;
use crate::store::dot;
use crate::text::split_identifiers;

/// The model does best with the sentences around those that bear a claim, and no better with twice as many.
const PREMISE_TOKENS: usize = 170;
/// A further sentence is cited only if it brings this share of the claim. Any has a word or two of it.
const LEAST_GAIN: f32 = 0.1;
const MOST_CITED: usize = 4;
/// A heading is about all that stands under it, so it says less about which sentence is meant.
const CONTEXT_WEIGHT: f32 = 0.3;
/// A neighbour often holds what a sentence's "it" stands for.
const NEIGHBOUR_BONUS: f32 = 0.15;
/// Each costs a pass of the embedder. This is two chunks of prose, or more.
const MOST_EMBEDDED: usize = 32;

pub struct Selection<'p> {
    /// In the order of the cited text. Methods name them by position.
    pub premises: &'p [&'p Premise<'p>],
    /// The claim's terms, each with its share of their idf among the premises.
    weights: Vec<(String, f32)>,
    /// How near each premise is to the claim.
    nearness: Vec<f32>,
}

impl<'p> Selection<'p> {
    pub fn new(terms: HashSet<String>, premises: &'p [&'p Premise<'p>]) -> Self {
        let idf = |term: &String| {
            let document_frequency = premises.iter().filter(|premise| premise.terms.contains(term)).count();
            (1.0 + (premises.len() as f32 + 1.0) / (document_frequency as f32 + 0.5)).ln()
        };
        let mut weights: Vec<_> = terms.iter().map(|term| (term.clone(), idf(term))).collect();
        // Sums in a fixed order make ties fall the same way in every run.
        weights.sort_by(|one, other| one.0.cmp(&other.0));
        let total: f32 = weights.iter().map(|(_, weight)| weight).sum();
        weights.iter_mut().for_each(|(_, weight)| *weight /= total);
        let mut selection = Self { premises, weights, nearness: Vec::new() };
        selection.nearness = (0..premises.len()).map(|at| selection.gain(at, &[])).collect();
        selection
    }

    /// For a free paraphrase or a translation, which has few of its source's words.
    pub fn add_meaning(&mut self, embedder: &Embedder, claim: &str) -> Result<()> {
        let mut candidates = self.ranked(|_| 0.0);
        candidates.truncate(MOST_EMBEDDED);
        // The embedders know words, not code.
        let in_words = |&at: &usize| match self.premises[at] {
            premise if premise.kind() == BlockKind::Code => split_identifiers(&premise.prose),
            premise => premise.prose.clone(),
        };
        let texts: Vec<_> = candidates.iter().map(in_words).chain([claim.to_owned()]).collect();
        let vectors = embedder.embed_sentences(&texts.iter().map(String::as_str).collect::<Vec<_>>())?;
        for (at, vector) in candidates.iter().zip(&vectors) {
            self.nearness[*at] += dot(vector, &vectors[texts.len() - 1]).max(0.0);
        }
        Ok(())
    }

    /// What to cite: the nearest premise, then the one that has most of the rest of the claim, and so on.
    pub fn cover(&self) -> Vec<usize> {
        let mut chosen = self.extended(self.ranked(|_| 0.0).into_iter().take(1).collect(), LEAST_GAIN);
        chosen.truncate(MOST_CITED);
        chosen
    }

    /// Those of a cover that are worth citing. A sentence from elsewhere that has one word of the claim has it by chance.
    pub fn without_strays(&self, mut cover: Vec<usize>) -> Vec<usize> {
        let Some(&nearest) = cover.first() else { return cover };
        let passage = |at: usize| self.premises[at].sentence.marker.passage;
        let shared = |at: usize| self.weights.iter().filter(|(term, _)| self.has(&[at], term)).count();
        cover.retain(|&at| passage(at) == passage(nearest) || shared(at) > 1);
        cover
    }

    /// What the model reads: those, the premises that have any more of the claim, and then the nearest that fit.
    pub fn filled(&self, cover: &[usize]) -> Vec<usize> {
        let mut chosen = self.extended(cover.to_vec(), 0.0);
        let closeness = |at: usize| match chosen.iter().map(|other| other.abs_diff(at)).min() {
            Some(1) => NEIGHBOUR_BONUS,
            distance => distance.unwrap_or_default() as f32 * -1e-4,
        };
        for at in self.ranked(closeness) {
            if self.fits(at, &chosen) {
                chosen.push(at);
            }
        }
        chosen
    }

    /// The share of the claim that the premises have.
    pub fn coverage(&self, chosen: &[usize]) -> f32 {
        self.weights.iter().filter(|(term, _)| self.has(chosen, term)).map(|(_, weight)| weight).sum()
    }

    /// The premises in their own order, each under what is new of its context.
    pub fn text(&self, chosen: &[usize]) -> String {
        let (mut chosen, mut text, mut context) = (chosen.to_vec(), String::new(), <&[String]>::default());
        chosen.sort_unstable();
        for premise in chosen.into_iter().map(|at| self.premises[at]) {
            let is_new =
                |part: &&String| !context.contains(*part) && !text.trim_end().ends_with(part.as_str());
            let new: Vec<_> = premise.context.iter().filter(is_new).map(String::as_str).collect();
            if !new.is_empty() {
                text += &format!("{}: ", new.join(TITLE_SEPARATOR).trim_end_matches([':', '：']));
            }
            context = &premise.context;
            let end = premise.prose.trim_end_matches(['"', '”', ')', '）']);
            let is_ended =
                premise.kind() == BlockKind::Code || end.ends_with(|c| ".!?:;。！？：；".contains(c));
            text.extend([premise.prose.as_str(), if is_ended { " " } else { ". " }]);
        }
        text.trim_end().to_owned()
    }

    fn extended(&self, mut chosen: Vec<usize>, least_gain: f32) -> Vec<usize> {
        let ranking = self.ranked(|_| 0.0);
        loop {
            let candidates =
                ranking.iter().rev().filter(|&&at| self.nearness[at] > 0.0 && self.fits(at, &chosen));
            let best = candidates
                .map(|&at| (at, self.gain(at, &chosen)))
                .max_by(|one, other| one.1.total_cmp(&other.1));
            match best.filter(|&(_, gain)| gain > least_gain) {
                Some((at, _)) => chosen.push(at),
                None => return chosen,
            }
        }
    }

    fn ranked(&self, bonus: impl Fn(usize) -> f32) -> Vec<usize> {
        let mut scored: Vec<_> =
            self.nearness.iter().enumerate().map(|(at, near)| (at, near + bonus(at))).collect();
        scored.sort_by(|one, other| other.1.total_cmp(&one.1));
        scored.into_iter().map(|(at, _)| at).collect()
    }

    fn fits(&self, at: usize, chosen: &[usize]) -> bool {
        let tokens: usize = chosen.iter().chain([&at]).map(|&at| self.premises[at].tokens).sum();
        tokens <= PREMISE_TOKENS && !chosen.contains(&at)
    }

    /// The share of the claim that a premise adds to those chosen.
    fn gain(&self, at: usize, chosen: &[usize]) -> f32 {
        let Premise { terms, context_terms, .. } = self.premises[at];
        let added =
            |(term, weight): &(String, f32)| match (terms.contains(term), context_terms.contains(term)) {
                (false, false) => 0.0,
                _ if self.has(chosen, term) => 0.0,
                (true, _) => *weight,
                (false, true) => CONTEXT_WEIGHT * weight,
            };
        self.weights.iter().map(added).sum()
    }

    fn has(&self, chosen: &[usize], term: &str) -> bool {
        let mut premises = chosen.iter().map(|&at| self.premises[at]);
        premises.any(|premise| premise.terms.contains(term) || premise.context_terms.contains(term))
    }
}
