//! A large SentencePiece vocabulary, from which a tokenizer for a few short texts is quickly made.
//!
//! Building the trie of a quarter of a million pieces takes longer than the rest of a search. A
//! text can only be split into pieces that occur in it, so the others can be left out.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Error, Result};
use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokenizers::models::unigram::Unigram;
use tokenizers::{NormalizedString, Normalizer};

use super::cache::Prepared;
use super::checkpoint::TOKENIZER;
use crate::atomic;

/// The bytes of a tokenizer with some 100,000 pieces.
const SMALLEST_WORTH_ABRIDGING: u64 = 4 << 20;
/// A copy beside the model, since parsing the JSON takes a tenth of a second. The card does not list it.
const COMPACT_COPY: &str = "vocabulary-1.bin";

#[derive(Message, PartialEq)]
#[rustfmt::skip]
pub struct Vocabulary {
    /// The JSON of everything but the pieces.
    #[prost(bytes = "vec", tag = "1")] pub frame: Vec<u8>,
    /// All pieces in the order of their ids, and where each ends.
    #[prost(string, tag = "2")] text: String,
    #[prost(fixed32, repeated, tag = "3")] ends: Vec<u32>,
    #[prost(double, repeated, tag = "4")] scores: Vec<f64>,
    #[prost(uint32, optional, tag = "5")] unknown_id: Option<u32>,
    /// An unknown character costs a little more than this piece does, so every abridgement has it.
    #[prost(uint32, optional, tag = "6")] rarest_id: Option<u32>,
    /// The model's. It is written last, so a copy that has it is whole.
    #[prost(string, tag = "7")] fingerprint: String,
}

impl Vocabulary {
    /// Returns nothing for other kinds of tokenizer, which are small enough to load whole.
    pub fn load(model: &Prepared) -> Result<Option<Self>> {
        let is_large = |(file, size): &(String, u64)| file == TOKENIZER && *size >= SMALLEST_WORTH_ABRIDGING;
        if !model.card.files.iter().any(is_large) {
            return Ok(None);
        }
        let path = model.folder.join(COMPACT_COPY);
        let copy = std::fs::read(&path).ok().and_then(|bytes| Self::decode(&*bytes).ok());
        if let Some(copy) = copy
            .filter(|copy| copy.fingerprint == model.card.fingerprint && copy.ends.len() == copy.scores.len())
        {
            return Ok(Some(copy));
        }
        // A cache that cannot be written is only slower.
        Ok(Self::parse(model)?.inspect(|parsed| _ = atomic::write(&path, &parsed.encode_to_vec())))
    }

    fn parse(model: &Prepared) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Model<'a> {
            #[serde(borrow)]
            vocab: Vec<(Cow<'a, str>, f64)>,
            unk_id: Option<u32>,
            #[serde(default)]
            byte_fallback: bool,
        }
        let json = std::fs::read_to_string(model.folder.join(TOKENIZER))?;
        let mut parts: BTreeMap<&str, &RawValue> = serde_json::from_str(&json)?;
        let unigram = parts.remove("model").and_then(|model| serde_json::from_str::<Model>(model.get()).ok());
        let Some(unigram) = unigram.filter(|unigram| !unigram.byte_fallback) else { return Ok(None) };
        // Without their pieces, added tokens such as `<mask>` would be given other ids.
        parts.remove("added_tokens");
        parts.insert("model", serde_json::from_str(r#"{"type":"WordLevel","vocab":{},"unk_token":""}"#)?);
        let (mut text, mut ends, mut scores) = (String::new(), Vec::new(), Vec::new());
        for (piece, score) in unigram.vocab {
            text += &piece;
            ends.push(u32::try_from(text.len())?);
            scores.push(score);
        }
        let rarest_id = (0..).zip(&scores).min_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(id, _)| id);
        let (frame, fingerprint) = (serde_json::to_vec(&parts)?, model.card.fingerprint.clone());
        Ok(Some(Self { frame, text, ends, scores, unknown_id: unigram.unk_id, rarest_id, fingerprint }))
    }

    fn piece(&self, id: usize) -> &str {
        let start = id.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        self.text.get(start as usize..self.ends[id] as usize).unwrap_or_default()
    }

    /// Pieces that split these texts, and only these, exactly as all do, and the model's own id for each.
    pub fn abridged_for<'a>(
        &self,
        texts: impl Iterator<Item = &'a str>,
        normalizer: Option<&impl Normalizer>,
    ) -> Result<(Unigram, Vec<usize>)> {
        let [unknown_id, rarest_id] = [self.unknown_id, self.rarest_id]
            .map(|id| id.map(|id| id as usize).filter(|&id| id < self.ends.len()));
        let mut text = NormalizedString::from(texts.collect::<Vec<_>>().join(" "));
        if let Some(normalizer) = normalizer {
            normalizer.normalize(&mut text).map_err(Error::from_boxed)?;
        }
        let mut ids = self.ids_in(text.get());
        ids.extend(rarest_id.filter(|id| ids.binary_search(id).is_err()));
        ids.retain(|&id| Some(id) != unknown_id);
        ids.splice(..0, unknown_id);
        let pieces = ids.iter().map(|&id| (self.piece(id).to_owned(), self.scores[id])).collect();
        Ok((Unigram::from(pieces, unknown_id.map(|_| 0), false).map_err(Error::from_boxed)?, ids))
    }

    /// The pieces that may occur in a normalised text.
    fn ids_in(&self, text: &str) -> Vec<usize> {
        let spaced: Vec<char> =
            format!(" {text}").chars().map(|c| if c.is_whitespace() { '▁' } else { c }).collect();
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
        (0..self.ends.len()).filter(|&id| may_occur(self.piece(id))).collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::{ModelName, Models};
    use crate::notice::Notifier;
    use crate::workspace::UserConfig;

    #[test]
    fn a_copy_that_is_cut_short_or_of_another_model_is_made_again() {
        let models = Models::new(&UserConfig::default(), Notifier::new(drop));
        let Prepared { folder: cached, card } = models.cache.prepare(&ModelName::multilingual()).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let (json, copy) = (folder.path().join(TOKENIZER), folder.path().join(COMPACT_COPY));
        std::fs::copy(cached.join(TOKENIZER), &json).unwrap();
        let model = Prepared { folder: folder.path().to_owned(), card };
        let parsed = Vocabulary::load(&model).unwrap().unwrap();
        let whole = std::fs::read(&copy).unwrap();

        let other = Vocabulary { fingerprint: "other".to_owned(), ..Vocabulary::default() }.encode_to_vec();
        for damaged in [&whole[..whole.len() / 2], &other] {
            std::fs::write(&copy, damaged).unwrap();
            Vocabulary::load(&model).unwrap();
            assert!(std::fs::read(&copy).unwrap() == whole);
        }
        std::fs::remove_file(json).unwrap();
        assert!(Vocabulary::load(&model).unwrap() == Some(parsed));
    }
}
