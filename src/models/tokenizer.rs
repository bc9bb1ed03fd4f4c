//! Loading a model's tokenizer, beside its graph rather than after it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use fastembed::TokenizerFiles;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokenizers::models::unigram::Unigram;
use tokenizers::{Encoding, NormalizedString, Normalizer, Tokenizer, TruncationParams};

use super::cache::Prepared;
use super::checkpoint::TOKENIZER;

/// The bytes of a tokenizer with some 100,000 pieces.
const SMALLEST_WORTH_ABRIDGING: u64 = 4 << 20;

/// fastembed parses and then clones the tokenizer that it is given. It gets this one, and kb puts
/// the real one in its place.
pub fn placeholder() -> TokenizerFiles {
    TokenizerFiles {
        tokenizer_file: br#"{"version":"1.0","model":{"type":"WordLevel","vocab":{},"unk_token":""}}"#.into(),
        config_file: b"{}".into(),
        special_tokens_map_file: b"{}".into(),
        tokenizer_config_file: br#"{"model_max_length":512,"pad_token":""}"#.into(),
    }
}

/// The session setting that tells the runtime where a graph's weights are.
pub fn weights_location(model: &Prepared) -> (&'static str, String) {
    ("session.model_external_initializers_file_folder_path", model.folder.to_string_lossy().into_owned())
}

/// What one worker holds: its parsed vocabulary, and its own packed copy of the layers.
pub fn bytes_per_worker(model: &Prepared) -> u64 {
    const PARSED_VOCABULARY_GROWTH: u64 = 20;
    let growth = |file: &str| if file == TOKENIZER { PARSED_VOCABULARY_GROWTH } else { 1 };
    model.card.files.iter().map(|(file, size)| size * growth(file)).sum()
}

pub fn load(model: &Prepared) -> Result<Tokenizer> {
    configure(parse(&std::fs::read(model.folder.join(TOKENIZER))?)?, model)
}

/// A SentencePiece vocabulary, from which a tokenizer for a few short texts is quickly made.
///
/// Building the trie of a quarter of a million pieces takes longer than the rest of a search. A
/// text can only be split into pieces that occur in it, so the others can be left out.
pub struct Vocabulary {
    /// Everything but the pieces.
    frame: Tokenizer,
    pieces: Vec<(Box<str>, f64)>,
    unknown_id: Option<usize>,
    /// An unknown character costs a little more than this piece does, so every abridgement has it.
    rarest_id: Option<usize>,
}

/// A tokenizer with only some of a model's pieces.
pub struct Abridged {
    /// Cuts a text to what the model can read.
    pub tokenizer: Tokenizer,
    pub unlimited: Tokenizer,
    /// The model's own id for each piece.
    ids: Vec<usize>,
}

impl Abridged {
    pub fn model_ids(&self, encoding: &Encoding) -> Vec<u32> {
        // The marks around a text are added with the model's own ids.
        let model_id = |(&id, &is_mark)| if is_mark == 0 { self.ids[id as usize] as u32 } else { id };
        encoding.get_ids().iter().zip(encoding.get_special_tokens_mask()).map(model_id).collect()
    }

    /// fastembed takes texts and a tokenizer, never ids. So this writes a text as the model's ids in decimal, and
    /// gives the tokenizer that reads them back.
    pub fn as_numerals(&self, text: &str) -> Result<(String, Tokenizer)> {
        let ids = self.model_ids(&self.tokenizer.encode(text, true).map_err(|error| anyhow!(error))?);
        let vocabulary: BTreeMap<_, _> = ids.iter().map(|id| (id.to_string(), id)).collect();
        let model = json!({"type": "WordLevel", "vocab": vocabulary, "unk_token": ""});
        let reader = json!({"version": "1.0", "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model});
        let numerals: Vec<_> = ids.iter().map(u32::to_string).collect();
        Ok((numerals.join(" "), parse(&serde_json::to_vec(&reader)?)?))
    }
}

impl Vocabulary {
    /// Returns nothing for other kinds of tokenizer, which are small enough to load whole.
    pub fn load(model: &Prepared) -> Result<Option<Self>> {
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
        let frame = configure(parse(&serde_json::to_vec(&parts)?)?, model)?;
        let pieces: Vec<(Box<str>, f64)> =
            unigram.vocab.into_iter().map(|(piece, score)| (piece.into(), score)).collect();
        let rarest_id = (0..pieces.len()).min_by(|&a, &b| pieces[a].1.total_cmp(&pieces[b].1));
        Ok(Some(Self { frame, pieces, unknown_id: unigram.unk_id, rarest_id }))
    }

    /// A tokenizer that splits these texts, and only these, exactly as the whole one does.
    pub fn abridged_for<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Result<Abridged> {
        let unknown_id = self.unknown_id.filter(|&id| id < self.pieces.len());
        let mut ids = self.ids_in(texts)?;
        ids.extend(self.rarest_id.filter(|id| ids.binary_search(id).is_err()));
        ids.retain(|&id| Some(id) != unknown_id);
        ids.splice(..0, unknown_id);
        let pieces = ids.iter().map(|&id| (self.pieces[id].0.to_string(), self.pieces[id].1)).collect();
        let mut tokenizer = self.frame.clone();
        tokenizer
            .with_model(Unigram::from(pieces, unknown_id.map(|_| 0), false).map_err(|error| anyhow!(error))?);
        let mut unlimited = tokenizer.clone();
        unlimited.with_truncation(None).map_err(|error| anyhow!(error))?;
        Ok(Abridged { tokenizer, unlimited, ids })
    }

    /// The pieces that may occur in the texts.
    fn ids_in<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Result<Vec<usize>> {
        let mut text = NormalizedString::from(texts.collect::<Vec<_>>().join(" "));
        if let Some(normalizer) = self.frame.get_normalizer() {
            normalizer.normalize(&mut text).map_err(|error| anyhow!(error))?;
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

fn parse(json: &[u8]) -> Result<Tokenizer> {
    Tokenizer::from_bytes(json).map_err(|error| anyhow!("its {TOKENIZER} is damaged: {error}"))
}

fn configure(mut tokenizer: Tokenizer, model: &Prepared) -> Result<Tokenizer> {
    let truncation = TruncationParams { max_length: model.card.max_tokens, ..Default::default() };
    tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|error| anyhow!(error))?;
    Ok(tokenizer)
}
