//! How well a passage answers a query, by a cross-encoder that reads both together.

use anyhow::{Context, Result, ensure};
use ort::environment::Environment;

use super::cache::Prepared;
use super::transformer::{PairOutput, Transformer};

pub struct Reranker(Transformer);

impl Reranker {
    pub(super) fn new(model: Prepared, environment: Environment) -> Result<Self> {
        let name = &model.card.name;
        ensure!(!model.card.is_reader, "{name} is a reader, not a reranker");
        ensure!(
            model.card.is_reranker,
            "{name} is an embedder, not a reranker; give it to `kb index --model`"
        );
        Transformer::load(model, environment).map(Self)
    }

    pub fn name(&self) -> &str {
        &self.0.card.name
    }

    pub fn is_multilingual(&self) -> bool {
        self.0.card.is_multilingual
    }

    /// A logit for each passage. The higher it is, the more likely the passage answers the query.
    pub fn score(&self, query: &str, passages: &[String]) -> Result<Vec<f32>> {
        let pairs: Vec<_> = passages.iter().map(|passage| (query, passage.as_str())).collect();
        let logit =
            |output: &PairOutput| output.logits.first().copied().context("the reranker gave no score");
        self.0.read_pairs(&pairs)?.iter().map(logit).collect()
    }
}
