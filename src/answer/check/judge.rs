//! The order in which a sentence is tried: by the rules, for its literals, and then by a model.

use std::sync::Arc;

use super::alignment::{Alignment, MOST_PREMISES};
use super::language::Language;
use super::literals::{Haystack, Literals};
use super::{Fault, Verdict, binding, bounds, inference, likeness, negation, premise, quantifiers, rows};
use crate::collection::Corpus;
use crate::models::Entailment;

/// With less than this share of its terms in the cited text, words cannot tell what a claim is about.
const PLAIN_COVERAGE: f32 = 0.33;
/// Where no entailment model reads it, that share and the cosine must then add up to this.
const LEAST_LIKENESS: f32 = 0.85;
/// A translation shares no words, and so is held to its cosine alone.
const LEAST_COSINE_OF_TRANSLATION: f32 = 0.5;
/// A negation is final if its clause matches the claim's this closely. A looser one yields to a sure model.
const SURE_NEGATION: f32 = 0.6;
/// A claim with few of the source's words is still on its subject with this cosine.
const RELATED_COSINE: f32 = 0.5;
/// Below this it is not, even if the model finds entailment in a figure that the two share.
const UNRELATED_COSINE: f32 = 0.35;

pub struct Judge<'a> {
    corpus: &'a Corpus,
    /// Why the check was weaker than it can be, for some claim so far.
    pub caveats: Vec<String>,
}

impl<'a> Judge<'a> {
    pub fn new(corpus: &'a Corpus) -> Self {
        Self { corpus, caveats: Vec::new() }
    }

    /// The premises that bear the claim. `unknown_name` is one that its files do not have. A claim that
    /// `is_terse` has too few words for the model's doubts to be put down to paraphrase.
    pub fn support(
        &mut self,
        alignment: &mut Alignment,
        literals: &Literals,
        haystacks: &[&Haystack],
        unknown_name: Option<String>,
        is_terse: bool,
    ) -> Result<Vec<usize>, Fault> {
        let language = Language::of(alignment);
        let model = self.entailment_model(language);
        if language == Language::Mixed {
            return self.support_translation(alignment, literals, model.as_deref());
        }
        let is_plain =
            alignment.coverage(0..alignment.claim.text.len(), &alignment.ranking) >= PLAIN_COVERAGE;
        let mut loose_negation = None;
        if is_plain {
            let rules = [binding::misplaced, bounds::reversed, rows::confused, negation::excepted];
            rules.iter().find_map(|rule| rule(alignment)).map_or(Ok(()), Err)?;
            match negation::reversed(alignment) {
                Some((fault, share)) if share >= SURE_NEGATION => return Err(fault),
                loose => loose_negation = loose.map(|(fault, _)| fault),
            }
        }
        if let Some(what) = literals.missing_from(haystacks).or(unknown_name) {
            return Err(Fault::absence(&what, alignment.nearest(is_plain.into()).to_vec()));
        }

        // A free paraphrase must be aligned by its meaning before a model can read it.
        let cosine = (!is_plain).then(|| self.rerank(alignment, language));
        if cosine.is_some_and(|cosine| cosine < UNRELATED_COSINE) {
            return Err(Fault::unrelated());
        }
        let is_suspect =
            is_terse || loose_negation.is_some() || cosine.is_some_and(|cosine| cosine < RELATED_COSINE);
        let fault = match model.and_then(|model| self.infer(&model, alignment, is_suspect)) {
            Some(inferred) => inferred.map(|fault| loose_negation.unwrap_or(fault)),
            None => loose_negation.or_else(|| self.unlike(alignment, language, cosine)),
        };
        if fault.is_some() && cosine.is_some_and(|cosine| cosine < RELATED_COSINE) {
            return Err(Fault::unrelated());
        }
        let is_contradicted = |fault: &Fault| fault.verdict == Verdict::Contradicted;
        let fault = if fault.as_ref().is_some_and(is_contradicted) {
            fault
        } else {
            quantifiers::overreaching(alignment).or(fault)
        };
        fault.map_or_else(|| Ok(alignment.cover(MOST_PREMISES)), Err)
    }

    /// What stands in for entailment: each assertion must have the source's words, or the claim its meaning.
    fn unlike(
        &mut self,
        alignment: &mut Alignment,
        language: Language,
        cosine: Option<f32>,
    ) -> Option<Fault> {
        let assertions = alignment.claim.assertions().into_iter();
        let covered =
            assertions.map(|stretch| (alignment.coverage(stretch.clone(), &alignment.ranking), stretch));
        let (coverage, weakest) = covered
            .min_by(|one, other| one.0.total_cmp(&other.0))
            .filter(|(share, _)| *share < PLAIN_COVERAGE)?;
        let cosine = cosine.unwrap_or_else(|| self.rerank(alignment, language));
        (coverage + cosine < LEAST_LIKENESS)
            .then(|| Fault::surplus(alignment, weakest, alignment.nearest(1).to_vec()))
    }

    /// The rules compare words, so of them only that on literals crosses from one language to another.
    fn support_translation(
        &mut self,
        alignment: &mut Alignment,
        literals: &Literals,
        model: Option<&Entailment>,
    ) -> Result<Vec<usize>, Fault> {
        if self.rerank(alignment, Language::Mixed) < LEAST_COSINE_OF_TRANSLATION {
            return Err(Fault::unrelated());
        }
        let missing_from = |count| {
            let premises = alignment.nearest(count).iter().map(|&at| alignment.premises[at]);
            literals.missing_from(&[&premise::haystack(premises)])
        };
        // If the nearest sentence has another figure than the claim's only one, the claim has changed it.
        let has_figure = alignment.premises[alignment.ranking[0]].statement.figures().next().is_some();
        let may_join_two = literals.numbers.len() > 1 || !has_figure;
        let count = if may_join_two && missing_from(1).is_some() { 2 } else { 1 };
        let support = alignment.nearest(count).to_vec();
        let fault = missing_from(count).map(|what| Fault::absence(&what, support.clone()));
        fault.or_else(|| self.infer(model?, alignment, true)?).map_or(Ok(support), Err)
    }

    fn entailment_model(&mut self, language: Language) -> Option<Arc<Entailment>> {
        let is_english = language == Language::English;
        match self.corpus.models.entailment(is_english) {
            Ok(Some(model)) => return Some(model),
            Ok(None) if is_english => self.weaken("the `checker` setting is `none`"),
            Ok(None) => self.weaken("the `checker` setting names no model for their language"),
            Err(error) => self.weaken(&format!("{error:#}")),
        }
        None
    }

    /// `None` if the model failed.
    fn infer(
        &mut self,
        model: &Entailment,
        alignment: &Alignment,
        is_suspect: bool,
    ) -> Option<Option<Fault>> {
        inference::unentailed(model, alignment, is_suspect)
            .inspect_err(|error| self.weaken(&format!("{error:#}")))
            .ok()
    }

    fn rerank(&mut self, alignment: &mut Alignment, language: Language) -> f32 {
        likeness::rerank(self.corpus, alignment, language).unwrap_or_else(|error| {
            self.add_caveat(format!("free paraphrases may fail the check: {error:#}"));
            0.0
        })
    }

    fn weaken(&mut self, reason: &str) {
        self.add_caveat(format!(
            "some claims get a weaker check, by rules without an entailment model: {reason}"
        ));
    }

    pub fn add_caveat(&mut self, caveat: String) {
        if !self.caveats.contains(&caveat) {
            self.corpus.notifier.warn(&caveat);
            self.caveats.push(caveat);
        }
    }
}
