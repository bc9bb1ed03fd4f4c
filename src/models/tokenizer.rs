//! Texts to a model's token ids.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokenizers::models::unigram::Unigram;
use tokenizers::{
    Encoding, NormalizedString, Normalizer, PostProcessor, TruncationDirection, TruncationParams,
};

use super::cache::Prepared;
use super::checkpoint::TOKENIZER;

/// The bytes of a tokenizer with some 100,000 pieces.
const SMALLEST_WORTH_ABRIDGING: u64 = 4 << 20;

pub enum Tokenizers {
    Whole(Arc<Tokenizer>),
    /// A large vocabulary, from which each call makes the tokenizer that its texts need.
    OnDemand(Box<Vocabulary>),
}

impl Tokenizers {
    pub fn load(model: &Prepared) -> Result<Self> {
        if let Some(vocabulary) = Vocabulary::load(model)? {
            return Ok(Self::OnDemand(Box::new(vocabulary)));
        }
        let pipeline = parse(&std::fs::read(model.folder.join(TOKENIZER))?, model)?;
        Ok(Self::Whole(Arc::new(Tokenizer { pipeline, abridged_ids: None })))
    }

    pub fn for_texts<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> Result<Arc<Tokenizer>> {
        match self {
            Self::Whole(tokenizer) => Ok(tokenizer.clone()),
            Self::OnDemand(vocabulary) => vocabulary.abridged_for(texts.into_iter()).map(Arc::new),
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

/// A SentencePiece vocabulary, from which a tokenizer for a few short texts is quickly made.
///
/// Building the trie of a quarter of a million pieces takes longer than the rest of a search. A
/// text can only be split into pieces that occur in it, so the others can be left out.
pub struct Vocabulary {
    /// Everything but the pieces.
    frame: tokenizers::Tokenizer,
    pieces: Vec<(Box<str>, f64)>,
    unknown_id: Option<usize>,
    /// An unknown character costs a little more than this piece does, so every abridgement has it.
    rarest_id: Option<usize>,
}

impl Vocabulary {
    /// Returns nothing for other kinds of tokenizer, which are small enough to load whole.
    fn load(model: &Prepared) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Model<'a> {
            #[serde(borrow)]
            vocab: Vec<(Cow<'a, str>, f64)>,
            unk_id: Option<usize>,
            #[serde(default)]
            byte_fallback: bool,
        }
        let is_large = |(file, size): &(String, u64)| file == TOKENIZER && *size >= SMALLEST_WORTH_ABRIDGING;
        if !model.card.files.iter().any(is_large) {
            return Ok(None);
        }
        let json = std::fs::read_to_string(model.folder.join(TOKENIZER))?;
        let mut parts: BTreeMap<&str, &RawValue> = serde_json::from_str(&json)?;
        let unigram = parts.remove("model").and_then(|model| serde_json::from_str::<Model>(model.get()).ok());
        let Some(unigram) = unigram.filter(|unigram| !unigram.byte_fallback) else { return Ok(None) };
        // Without their pieces, added tokens such as `<mask>` would be given other ids.
        parts.remove("added_tokens");
        parts.insert("model", serde_json::from_str(r#"{"type":"WordLevel","vocab":{},"unk_token":""}"#)?);
        let frame = parse(&serde_json::to_vec(&parts)?, model)?;
        let pieces: Vec<(Box<str>, f64)> =
            unigram.vocab.into_iter().map(|(piece, score)| (piece.into(), score)).collect();
        let rarest_id = (0..pieces.len()).min_by(|&a, &b| pieces[a].1.total_cmp(&pieces[b].1));
        Ok(Some(Self { frame, pieces, unknown_id: unigram.unk_id, rarest_id }))
    }

    /// A tokenizer that splits these texts, and only these, exactly as the whole one does.
    fn abridged_for<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Result<Tokenizer> {
        let unknown_id = self.unknown_id.filter(|&id| id < self.pieces.len());
        let mut ids = self.ids_in(texts)?;
        ids.extend(self.rarest_id.filter(|id| ids.binary_search(id).is_err()));
        ids.retain(|&id| Some(id) != unknown_id);
        ids.splice(..0, unknown_id);
        let pieces = ids.iter().map(|&id| (self.pieces[id].0.to_string(), self.pieces[id].1)).collect();
        let mut pipeline = self.frame.clone();
        pipeline.with_model(Unigram::from(pieces, unknown_id.map(|_| 0), false).map_err(Error::from_boxed)?);
        Ok(Tokenizer { pipeline, abridged_ids: Some(ids) })
    }

    /// The pieces that may occur in the texts.
    fn ids_in<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Result<Vec<usize>> {
        let mut text = NormalizedString::from(texts.collect::<Vec<_>>().join(" "));
        if let Some(normalizer) = self.frame.get_normalizer() {
            normalizer.normalize(&mut text).map_err(Error::from_boxed)?;
        }
        let spaced: Vec<char> =
            format!(" {}", text.get()).chars().map(|c| if c.is_whitespace() { '▁' } else { c }).collect();
        let mut neighbours = NeighbourSet::new();
        for &c in &spaced {
            neighbours.insert(c, c);
            // A window may start in the middle of a word.
            neighbours.insert('▁', c);
        }
        spaced.windows(2).for_each(|pair| neighbours.insert(pair[0], pair[1]));
        let may_occur = |piece: &str| {
            let previous = piece.chars().take(1).chain(piece.chars());
            previous.zip(piece.chars()).all(|(a, b)| neighbours.contains(a, b))
        };
        Ok((0..self.pieces.len()).filter(|&id| may_occur(&self.pieces[id].0)).collect())
    }
}

/// Which characters follow which in a text. It may err towards yes, which only keeps a spare piece.
struct NeighbourSet(Vec<bool>);

impl NeighbourSet {
    const BITS: u32 = 20;

    fn new() -> Self {
        Self(vec![false; 1 << Self::BITS])
    }

    fn slot(a: char, b: char) -> usize {
        ((u64::from(a) << 32 | u64::from(b)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - Self::BITS))
            as usize
    }

    fn insert(&mut self, a: char, b: char) {
        self.0[Self::slot(a, b)] = true;
    }

    fn contains(&self, a: char, b: char) -> bool {
        self.0[Self::slot(a, b)]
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
