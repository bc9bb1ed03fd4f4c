//! A model that reads text: its tokenizer, and its graph on each core. Embedders, rerankers, readers and checkers are all this.

use std::cmp::Reverse;

use anyhow::{Context, Result, anyhow};
use ort::environment::Environment;
use ort::session::builder::{AutoDevicePolicy, SessionBuilder};
use ort::session::{Session, SessionInputValue, SessionOutputs};
use ort::value::Tensor;
use tokenizers::Encoding;

use super::cache::Prepared;
use super::checkpoint::{Card, GRAPH};
use super::pool::Pool;
use super::rewriting;
use super::tokenizer::{Tokenizer, Tokenizers};

/// The session setting that says where the weights of a graph in memory are.
const WEIGHTS_FOLDER: &str = "session.model_external_initializers_file_folder_path";

pub struct Transformer {
    pub card: Card,
    workers: Pool<Session>,
    tokenizers: Tokenizers,
}

/// One copy of the graph, with a tokenizer for the texts at hand.
pub struct Worker<'a> {
    session: &'a mut Session,
    pub tokenizer: &'a Tokenizer,
}

/// What a cross-encoder made of two texts that it read together.
pub struct PairOutput {
    /// The tokens that it read. A pair that is too long loses the end of its longer text.
    pub encoding: Encoding,
    /// One for each of the card's labels; from a reader, two for each token.
    pub logits: Vec<f32>,
}

impl Transformer {
    pub(super) fn load(model: Prepared, environment: Environment) -> Result<Self> {
        Self::with_threads(model, environment, 1)
    }

    /// A model that is given one text at a time can only use more cores within that text.
    pub(super) fn with_threads(model: Prepared, environment: Environment, threads: usize) -> Result<Self> {
        let quicker = rewriting::quicker(&model.folder.join(GRAPH));
        Self::with_graph(model, quicker, environment, threads)
    }

    /// `rewritten` takes the place of the stored graph, and has the same weights.
    pub(super) fn with_graph(
        model: Prepared,
        rewritten: Option<Vec<u8>>,
        environment: Environment,
        threads: usize,
    ) -> Result<Self> {
        let folder = model.folder.clone();
        let start = move || {
            let plainly = |error: ort::Error<SessionBuilder>| anyhow!("{error}");
            let mut builder = Session::builder(&environment)?
                // On macOS, the runtime would otherwise choose CoreML.
                .with_auto_device(AutoDevicePolicy::PreferCPU)
                .map_err(plainly)?
                .with_intra_threads(threads)
                .map_err(plainly)?
                .with_intra_op_spinning(false)
                .map_err(plainly)?;
            Ok(match &rewritten {
                Some(graph) => builder
                    .with_config_entry(WEIGHTS_FOLDER, folder.to_string_lossy())
                    .map_err(plainly)?
                    .commit_from_memory(graph)?,
                None => builder.commit_from_file(folder.join(GRAPH))?,
            })
        };
        let (workers, tokenizers) = std::thread::scope(|scope| {
            let tokenizers = scope.spawn(|| Tokenizers::load(&model));
            (
                Pool::new(model.size(), start),
                tokenizers.join().unwrap_or_else(|_| Err(anyhow!("its tokenizer crashed"))),
            )
        });
        let loaded = workers
            .and_then(|workers| Ok(Self { card: model.card.clone(), workers, tokenizers: tokenizers? }));
        loaded.with_context(|| format!("cannot load {}", model.card.name))
    }

    /// Works on each item by itself, on all cores. The work may tokenize only `texts` and parts of them.
    pub fn map<'a, T: Sync, R: Send>(
        &self,
        items: &[T],
        texts: impl IntoIterator<Item = &'a str>,
        work: impl Fn(&mut Worker, &T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let tokenizer = self.tokenizers.for_texts(texts)?;
        self.workers.map(items, |session, item| work(&mut Worker { session, tokenizer: &tokenizer }, item))
    }

    pub fn read_pairs(&self, pairs: &[(&str, &str)]) -> Result<Vec<PairOutput>> {
        // The longest first, so that no core is left alone with one at the end.
        let mut by_length: Vec<(usize, (&str, &str))> = pairs.iter().copied().enumerate().collect();
        by_length.sort_by_key(|(_, (first, second))| Reverse(first.len() + second.len()));
        let texts = pairs.iter().flat_map(|&(first, second)| [first, second]);
        let mut outputs = self.map(&by_length, texts, |worker, &(position, pair)| {
            let encoding = worker.tokenizer.encode_pair(pair)?;
            let outputs = worker.run(&encoding)?;
            let logits = outputs.get("logits").context("the model has no output named logits")?;
            Ok((position, PairOutput { logits: logits.try_extract_tensor::<f32>()?.1.to_vec(), encoding }))
        })?;
        outputs.sort_by_key(|(position, _)| *position);
        Ok(outputs.into_iter().map(|(_, output)| output).collect())
    }

    pub fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(self.tokenizers.for_texts([text])?.token_starts(text)?.len())
    }
}

impl Worker<'_> {
    pub fn run(&mut self, encoding: &Encoding) -> Result<SessionOutputs<'_>> {
        let (ids, length) = (self.tokenizer.model_ids(encoding), encoding.len());
        let types = encoding.get_type_ids().iter().map(|&id| id.into()).collect();
        let mut inputs: Vec<(&str, SessionInputValue)> = Vec::new();
        for (name, values) in
            [("input_ids", ids), ("attention_mask", vec![1; length]), ("token_type_ids", types)]
        {
            if self.session.inputs().iter().any(|input| input.name() == name) {
                inputs.push((name, Tensor::from_array(([1, length], values))?.into()));
            }
        }
        Ok(self.session.run(inputs)?)
    }
}
