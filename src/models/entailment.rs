//! Whether one text follows from another, by a cross-encoder trained for natural language inference.

use anyhow::{Context, Result, ensure};
use ort::environment::Environment;

use super::cache::Prepared;
use super::name::pinned;
use super::transformer::Transformer;

/// A pair has too few tokens to keep more busy.
const MOST_THREADS: usize = 4;

pub struct Entailment {
    model: Transformer,
    /// Which of the logits is which. A model with two labels has none for contradiction.
    entailment: usize,
    contradiction: Option<usize>,
}

/// Probabilities. What they leave of 1 is for "neither".
#[derive(Clone, Copy)]
pub struct Inference {
    pub entailment: f32,
    pub contradiction: f32,
}

impl Entailment {
    pub(super) fn new(model: Prepared, environment: Environment) -> Result<Self> {
        let position = |wanted: &str| model.card.labels.iter().position(|label| label == wanted);
        let entailment = position("entailment").with_context(|| {
            format!("{} is no entailment model: none of its labels is `entailment`", model.card.name)
        })?;
        let contradiction = position("contradiction");
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        Ok(Self { entailment, contradiction, model: Transformer::with_threads(model, environment, threads)? })
    }

    pub fn is_default(&self) -> bool {
        pinned(&self.model.card.name).is_some()
    }

    pub fn is_multilingual(&self) -> bool {
        self.model.card.is_multilingual
    }

    pub fn infer(&self, premise: &str, hypothesis: &str) -> Result<Inference> {
        let card = &self.model.card;
        let logits = self
            .model
            .read_pairs(&[(premise, hypothesis)])?
            .pop()
            .map(|output| output.logits)
            .unwrap_or_default();
        ensure!(logits.len() == card.labels.len(), "{} gave no score for each label", card.name);
        let probability =
            |at: usize| 1.0 / logits.iter().map(|logit| (logit - logits[at]).exp()).sum::<f32>();
        Ok(Inference {
            entailment: probability(self.entailment),
            contradiction: self.contradiction.map_or(0.0, probability),
        })
    }
}
