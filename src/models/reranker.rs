//! How well a passage answers a query, by a cross-encoder that reads both together.

use anyhow::{Context, Result, ensure};
use fastembed::{RerankInitOptionsUserDefined, TextRerank, UserDefinedRerankingModel};
use ort::environment::Environment;

use super::cache::Prepared;
use super::checkpoint::GRAPH;
use super::pool::Pool;
use super::tokenizer;

pub struct Reranker {
    workers: Pool<TextRerank>,
    pub is_multilingual: bool,
}

impl Reranker {
    pub(super) fn new(model: Prepared, environment: Environment) -> Result<Self> {
        let (name, is_multilingual) = (model.card.name.clone(), model.card.is_multilingual);
        ensure!(
            model.card.is_reranker,
            "{name} is an embedder, not a reranker; give it to `kb index --model`"
        );
        let workers = Pool::new(tokenizer::bytes_per_worker(&model), move || {
            let graph = UserDefinedRerankingModel::new(model.folder.join(GRAPH), tokenizer::placeholder());
            let options = RerankInitOptionsUserDefined::new()
                .with_environment(environment.clone())
                .with_auto_device(fastembed::AutoDevicePolicy::PreferCPU)
                .with_intra_threads(1);
            let mut worker = TextRerank::try_new_from_user_defined(graph, options)?;
            worker.tokenizer = tokenizer::load(&model)?;
            Ok(worker)
        });
        Ok(Self { workers: workers.with_context(|| format!("cannot load {name}"))?, is_multilingual })
    }

    /// A logit for each passage: above zero it more likely answers the query than not.
    pub fn score(&self, query: &str, passages: &[String]) -> Result<Vec<f32>> {
        self.workers.map(passages, |worker, passage| {
            Ok(worker
                .rerank(query, [passage.as_str()], false, None)?
                .first()
                .context("the reranker gave no score")?
                .score)
        })
    }
}
