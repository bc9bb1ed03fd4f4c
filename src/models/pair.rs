//! A cross-encoder: a model that reads two texts together. Rerankers and readers are both this.

use anyhow::{Context, Result, anyhow};
use ort::environment::Environment;
use ort::session::builder::SessionBuilder;
use ort::session::{Session, SessionInputValue};
use ort::value::Tensor;
use tokenizers::{Encoding, Tokenizer};

use super::cache::Prepared;
use super::checkpoint::{Card, GRAPH};
use super::pool::Pool;
use super::tokenizer::{self, Vocabulary};

pub struct PairModel {
    pub card: Card,
    workers: Pool<Session>,
    tokens: Tokens,
}

enum Tokens {
    Whole(Tokenizer),
    /// A large vocabulary, from which each call makes the tokenizer that its texts need.
    OnDemand(Vocabulary),
}

/// What a model made of one pair.
pub struct Output {
    /// The tokens that it read. A pair that is too long loses the end of its longer text.
    pub encoding: Encoding,
    /// One for each of the card's labels; from a reader, two for each token.
    pub logits: Vec<f32>,
}

impl PairModel {
    pub(super) fn load(model: Prepared, environment: Environment) -> Result<Self> {
        Self::with_threads(model, environment, 1)
    }

    /// A model that is given one pair at a time can only use more cores within that pair.
    pub(super) fn with_threads(model: Prepared, environment: Environment, threads: usize) -> Result<Self> {
        let graph = model.folder.join(GRAPH);
        let start = move || {
            let plainly = |error: ort::Error<SessionBuilder>| anyhow!("{error}");
            Ok(Session::builder(&environment)?
                .with_intra_threads(threads)
                .map_err(plainly)?
                .with_intra_op_spinning(false)
                .map_err(plainly)?
                .commit_from_file(&graph)?)
        };
        let read_tokens = || match Vocabulary::load(&model)? {
            Some(vocabulary) => Ok(Tokens::OnDemand(vocabulary)),
            None => tokenizer::load(&model).map(Tokens::Whole),
        };
        let bytes_per_worker = model.size();
        let (workers, tokens) = std::thread::scope(|scope| {
            let tokens = scope.spawn(read_tokens);
            (
                Pool::new(bytes_per_worker, start),
                tokens.join().unwrap_or_else(|_| Err(anyhow!("its tokenizer crashed"))),
            )
        });
        let loaded =
            workers.and_then(|workers| Ok(Self { card: model.card.clone(), workers, tokens: tokens? }));
        loaded.with_context(|| format!("cannot load {}", model.card.name))
    }

    /// Reads each pair by itself, on all cores.
    pub fn run(&self, pairs: &[(&str, &str)]) -> Result<Vec<Output>> {
        let abridged;
        let (tokenizer, abridged) = match &self.tokens {
            Tokens::Whole(tokenizer) => (tokenizer, None),
            Tokens::OnDemand(vocabulary) => {
                abridged =
                    vocabulary.abridged_for(pairs.iter().flat_map(|&(first, second)| [first, second]))?;
                (&abridged.tokenizer, Some(&abridged))
            }
        };
        self.workers.map(pairs, |session, &pair| {
            let encoding = tokenizer.encode(pair, true).map_err(|error| anyhow!(error))?;
            let ids = abridged
                .map_or_else(|| encoding.get_ids().to_vec(), |abridged| abridged.model_ids(&encoding));
            let ids = ids.into_iter().map(i64::from).collect();
            let types = encoding.get_type_ids().iter().map(|&id| id.into()).collect();
            Ok(Output { logits: logits(session, ids, types)?, encoding })
        })
    }
}

fn logits(session: &mut Session, ids: Vec<i64>, types: Vec<i64>) -> Result<Vec<f32>> {
    let length = ids.len();
    let mut inputs: Vec<(&str, SessionInputValue)> = Vec::new();
    for (name, values) in [("input_ids", ids), ("attention_mask", vec![1; length]), ("token_type_ids", types)]
    {
        if session.inputs().iter().any(|input| input.name() == name) {
            inputs.push((name, Tensor::from_array(([1, length], values))?.into()));
        }
    }
    let outputs = session.run(inputs)?;
    Ok(outputs
        .get("logits")
        .context("the model has no output named logits")?
        .try_extract_tensor::<f32>()?
        .1
        .to_vec())
}
