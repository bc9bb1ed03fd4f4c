//! Texts to a model's token ids.

use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use tokenizers::{Encoding, PostProcessor, TruncationDirection, TruncationParams};

use super::cache::Prepared;
use super::checkpoint::TOKENIZER;
use super::vocabulary::Vocabulary;

pub enum Tokenizers {
    Whole(Arc<Tokenizer>),
    /// A tokenizer without pieces, and a large vocabulary, from which each call makes the tokenizer that its texts need.
    OnDemand(Box<tokenizers::Tokenizer>, Vocabulary),
}

impl Tokenizers {
    pub fn load(model: &Prepared) -> Result<Self> {
        if let Some(vocabulary) = Vocabulary::load(model)? {
            let frame = parse(&vocabulary.frame, model)?;
            return Ok(Self::OnDemand(Box::new(frame), vocabulary));
        }
        let pipeline = parse(&std::fs::read(model.folder.join(TOKENIZER))?, model)?;
        Ok(Self::Whole(Arc::new(Tokenizer { pipeline, abridged_ids: None })))
    }

    pub fn for_texts<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> Result<Arc<Tokenizer>> {
        match self {
            Self::Whole(tokenizer) => Ok(tokenizer.clone()),
            Self::OnDemand(frame, vocabulary) => {
                let (pieces, ids) = vocabulary.abridged_for(texts.into_iter(), frame.get_normalizer())?;
                let mut pipeline = (**frame).clone();
                pipeline.with_model(pieces);
                Ok(Arc::new(Tokenizer { pipeline, abridged_ids: Some(ids) }))
            }
        }
    }
}

pub struct Tokenizer {
    pipeline: tokenizers::Tokenizer,
    /// If it has only some of the model's pieces, the model's own id for each.
    abridged_ids: Option<Vec<usize>>,
}

impl Tokenizer {
    /// Where each token begins. An embedder's tokenizer reads to the end of a text, however long that is.
    pub fn token_starts(&self, text: &str) -> Result<Vec<usize>> {
        let encoding = self.pipeline.encode(text, false).map_err(Error::from_boxed)?;
        Ok(encoding.get_offsets().iter().map(|&(start, _)| text.floor_char_boundary(start)).collect())
    }

    /// As much of a text as fits between the model's marks.
    pub fn encode(&self, text: &str, most_tokens: usize) -> Result<Encoding> {
        let marks = self.pipeline.get_post_processor().map_or(0, |processor| processor.added_tokens(false));
        let mut encoding = self.pipeline.encode_fast(text, false).map_err(Error::from_boxed)?;
        encoding.truncate(most_tokens.saturating_sub(marks), 0, TruncationDirection::Right);
        self.pipeline.post_process(encoding, None, true).map_err(Error::from_boxed)
    }

    pub fn encode_pair(&self, pair: (&str, &str)) -> Result<Encoding> {
        self.pipeline.encode(pair, true).map_err(Error::from_boxed)
    }

    pub fn model_ids(&self, encoding: &Encoding) -> Vec<i64> {
        let model_id = |(&id, &is_mark): (&u32, &u32)| match &self.abridged_ids {
            // The marks around a text are added with the model's own ids.
            Some(ids) if is_mark == 0 => ids[id as usize] as i64,
            _ => id.into(),
        };
        encoding.get_ids().iter().zip(encoding.get_special_tokens_mask()).map(model_id).collect()
    }
}

fn parse(json: &[u8], Prepared { card, .. }: &Prepared) -> Result<tokenizers::Tokenizer> {
    let mut pipeline = tokenizers::Tokenizer::from_bytes(json)
        .map_err(|error| anyhow!("its {TOKENIZER} is damaged: {error}"))?;
    // An embedder divides a long text into windows, and so must see all of its tokens.
    let truncation = (card.is_reranker || card.is_reader)
        .then(|| TruncationParams { max_length: card.max_tokens, ..Default::default() });
    pipeline.with_padding(None).with_truncation(truncation).map_err(Error::from_boxed)?;
    Ok(pipeline)
}
