//! Texts to unit vectors.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fastembed::{OutputKey, Pooling, SingleBatchOutput};
use ndarray::Array2;
use ort::environment::Environment;

use super::cache::Prepared;
use super::checkpoint::Card;
use super::server::{Identity, Server, TEXTS_PER_REQUEST};
use super::tokenizer::Tokenizer;
use super::transformer::{Transformer, Worker};

/// A passage for a model to read: its title and its body.
pub type Passage = (String, String);
/// The vectors of a passage: one, or one for each window of a passage that is too long.
pub type Windows = Vec<Vec<f32>>;
/// Passages or their vectors, each under the caller's key.
pub type Batch<T> = Vec<(u64, T)>;

/// Under a second of work, so that progress shows and a wish to stop is soon heard.
const BATCH_ON_DEVICE: usize = 64;
/// The special tokens, and slack for words that split differently once cut from their neighbours.
const RESERVED_TOKENS: usize = 4;
/// Where a published graph may have its vectors, the likeliest first.
const OUTPUTS: &[OutputKey] = &[
    OutputKey::OnlyOne,
    OutputKey::ByName("text_embeds"),
    OutputKey::ByName("last_hidden_state"),
    OutputKey::ByName("sentence_embedding"),
];

pub enum Embedder {
    OnDevice(Box<Transformer>),
    OnServer(Server),
}

impl Embedder {
    pub(super) fn on_device(model: Prepared, environment: Environment) -> Result<Self> {
        let card = &model.card;
        ensure!(!card.is_reranker, "{} is a reranker, not an embedder; give it to --reranker", card.name);
        ensure!(!card.is_reader, "{} is a reader, not an embedder", card.name);
        Ok(Self::OnDevice(Box::new(Transformer::load(model, environment)?)))
    }

    pub fn fingerprint(&self) -> &str {
        match self {
            Self::OnDevice(model) => &model.card.fingerprint,
            Self::OnServer(server) => &server.fingerprint,
        }
    }

    /// What tells a served model from another of its name.
    pub fn identity(&self) -> Option<Identity> {
        if let Self::OnServer(server) = self { Some(server.identity()) } else { None }
    }

    /// This model in the form that made an index's vectors. Nothing if another model made them.
    pub fn as_recorded(
        self: &Arc<Self>,
        fingerprint: &str,
        identity: Option<&Identity>,
    ) -> Option<Arc<Self>> {
        match &**self {
            Self::OnDevice(_) => (self.fingerprint() == fingerprint).then(|| self.clone()),
            Self::OnServer(server) => {
                server.as_recorded(fingerprint, identity).map(Self::OnServer).map(Arc::new)
            }
        }
    }

    /// A server does not say, so it is given the benefit of the doubt.
    pub fn is_multilingual(&self) -> bool {
        !matches!(self, Self::OnDevice(model) if !model.card.is_multilingual)
    }

    /// Whether its vocabulary has this whole word, as it has the common words of its languages.
    pub fn knows(&self, word: &str) -> bool {
        matches!(self, Self::OnDevice(model) if model.count_tokens(word).is_ok_and(|tokens| tokens == 1))
    }

    pub fn embed_query(&self, query: &str) -> Result<Vec<f32>> {
        let mut vectors = match self {
            Self::OnDevice(model) => {
                let text = format!("{}{query}", model.card.query_prefix);
                model.map(&[&text], [text.as_str()], |worker, text| embed(worker, &model.card, text))?
            }
            Self::OnServer(server) => server.embed_query(query)?,
        };
        vectors.pop().context("the model gave no vector")
    }

    /// The cosine of texts that have nothing in common: about 0 for MiniLM, and 0.7 for E5.
    pub fn unrelated_cosine(&self) -> Result<f32> {
        const HIGHEST: f32 = 0.8;
        let query = self.embed_query("how to bake sourdough bread")?;
        let passages =
            self.embed_sentences(&["The court adjourned until Monday.", "Neutron stars spin very fast."])?;
        let cosine = |passage: &Vec<f32>| passage.iter().zip(&query).map(|(a, b)| a * b).sum();
        Ok(passages.iter().map(cosine).fold(HIGHEST, f32::min).max(0.0))
    }

    pub fn is_on_server(&self) -> bool {
        matches!(self, Self::OnServer(_))
    }

    /// How many passages a batch should have, and how many batches are under way at once.
    pub fn batching(&self) -> (usize, usize) {
        match self {
            Self::OnDevice(_) => (BATCH_ON_DEVICE, 1),
            Self::OnServer(server) => (TEXTS_PER_REQUEST, server.batches_under_way()),
        }
    }

    /// Takes batches as it has room for them, and gives them back in any order.
    pub fn embed_batches<'a>(
        &'a self,
        batches: impl Iterator<Item = Result<Batch<Passage>>> + 'a,
    ) -> Box<dyn Iterator<Item = Result<Batch<Windows>>> + 'a> {
        match self {
            Self::OnDevice(_) => Box::new(batches.map(move |batch| {
                let (keys, passages): (Vec<_>, Vec<_>) = batch?.into_iter().unzip();
                Ok(keys.into_iter().zip(self.embed_passages(&passages)?).collect())
            })),
            Self::OnServer(server) => Box::new(server.embed_batches(batches)),
        }
    }

    pub fn embed_passages(&self, passages: &[Passage]) -> Result<Vec<Windows>> {
        match self {
            Self::OnDevice(model) => {
                let (card, texts) = (&model.card, passages.iter().flat_map(|(title, body)| [title, body]));
                model.map(
                    passages,
                    texts.chain([&card.passage_prefix]).map(String::as_str),
                    |worker, passage| {
                        let windows = windows(worker.tokenizer, card, passage)?;
                        windows.iter().map(|window| embed(worker, card, window)).collect()
                    },
                )
            }
            Self::OnServer(server) => server.embed_passages(passages),
        }
    }

    /// One vector for each short text, for comparing them with each other or with a query.
    pub fn embed_sentences(&self, sentences: &[&str]) -> Result<Vec<Vec<f32>>> {
        let passages: Vec<_> =
            sentences.iter().map(|&sentence| (String::new(), sentence.to_owned())).collect();
        Ok(self.embed_passages(&passages)?.into_iter().map(|mut windows| windows.swap_remove(0)).collect())
    }
}

fn embed(worker: &mut Worker, card: &Card, text: &str) -> Result<Vec<f32>> {
    let encoding = worker.tokenizer.encode(text, card.max_tokens)?;
    let output = SingleBatchOutput {
        outputs: worker.run(&encoding)?.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
        attention_mask_array: Array2::ones((1, encoding.len())),
    };
    let pooling = if card.pools_first_token { Pooling::Cls } else { Pooling::Mean };
    let vector = output.select_and_pool_output(&OUTPUTS, Some(pooling))?;
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    Ok(vector.iter().map(|value| value / length).collect())
}

/// The passage as texts that each fit the model: equal parts of its body, each under its title.
fn windows(tokenizer: &Tokenizer, card: &Card, (title, body): &Passage) -> Result<Vec<String>> {
    let prefix_tokens = tokenizer.token_starts(&card.passage_prefix)?.len();
    let (title_starts, body_starts) = (tokenizer.token_starts(title)?, tokenizer.token_starts(body)?);

    // The end of a long trail of headings is the most specific part.
    let dropped = title_starts.len().saturating_sub(card.max_tokens / 4);
    let title = &title[title_starts.get(dropped).copied().unwrap_or(0)..];
    let taken = RESERVED_TOKENS + prefix_tokens + title_starts.len() - dropped;
    let count = body_starts.len().div_ceil(card.max_tokens.saturating_sub(taken).max(1)).max(1);
    let boundary =
        |window: usize| body_starts.get(body_starts.len() * window / count).copied().unwrap_or(body.len());
    let window = |index: usize| {
        format!("{}{title}\n{}", card.passage_prefix, &body[boundary(index)..boundary(index + 1)])
    };
    Ok((0..count).map(window).collect())
}
