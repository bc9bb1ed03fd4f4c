//! Whether one text follows from another, by a cross-encoder trained for natural language inference.

use anyhow::{Context, Result, ensure};
use ort::environment::Environment;

use super::ModelName;
use super::cache::Prepared;
use super::pair::{Output, PairModel};

pub struct Entailment {
    model: PairModel,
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
        Ok(Self { entailment, contradiction, model: PairModel::load(model, environment)? })
    }

    pub fn is_default(&self) -> bool {
        self.model.card.name == ModelName::entailment().to_string()
    }

    pub fn is_multilingual(&self) -> bool {
        self.model.card.is_multilingual
    }

    /// What each premise makes of the hypothesis.
    pub fn infer(&self, premises: &[String], hypothesis: &str) -> Result<Vec<Inference>> {
        let pairs: Vec<_> = premises.iter().map(|premise| (premise.as_str(), hypothesis)).collect();
        let softmax = |Output { logits, .. }: Output| {
            ensure!(
                logits.len() == self.model.card.labels.len(),
                "{} gave no score for each label",
                self.model.card.name
            );
            let probability =
                |at: usize| 1.0 / logits.iter().map(|logit| (logit - logits[at]).exp()).sum::<f32>();
            Ok(Inference {
                entailment: probability(self.entailment),
                contradiction: self.contradiction.map_or(0.0, probability),
            })
        };
        self.model.run(&pairs)?.into_iter().map(softmax).collect()
    }
}
