//! Whether a claim and its source say like things in unlike words, as an embedding model sees it.

use std::collections::HashMap;

use super::check::Fault;
use super::evidence::Sentence;
use super::numbers::numbers;
use crate::chunk::BlockKind;
use crate::index::Index;
use crate::models::ModelName;
use crate::store::dot;
use crate::text::{latin_share, split_identifiers};

/// A further sentence is cited only if it brings the source this much nearer to the claim.
const LEAST_GAIN: f32 = 0.02;
/// The language of fewer words than this is anybody's guess.
const FEWEST_WORDS_TO_TELL: usize = 8;

/// Loads a model only when a claim needs one, and embeds each text once.
pub struct Likeness<'a> {
    index: &'a Index,
    vectors: HashMap<(ModelName, String), Vec<f32>>,
}

impl<'a> Likeness<'a> {
    pub fn new(index: &'a Index) -> Self {
        Self { index, vectors: HashMap::new() }
    }

    /// The sentence that is most like the claim, and those that make the likeness greater.
    pub fn narrow<'s>(
        &mut self,
        claim: &str,
        among: &[Sentence<'s>],
        most: usize,
    ) -> Result<Vec<Sentence<'s>>, Fault> {
        // A changed number must not lead to whichever sentence happens to have it.
        let claim = &numbers(claim)
            .iter()
            .filter(|number| number.is_certain)
            .fold(claim.to_owned(), |claim, number| claim.replacen(&number.written, "", 1));
        let texts: Vec<_> = among.iter().map(for_model).collect();
        let model = self.model_for(claim, &texts);
        let cosines = self.cosines(&model, claim, &texts)?;
        let mut order: Vec<_> = (0..among.len()).collect();
        order.sort_by(|&a, &b| cosines[b].total_cmp(&cosines[a]));

        let (mut chosen, mut best) = (Vec::new(), f32::MIN);
        for at in order.into_iter().take(most) {
            let mut tried = [&chosen[..], &[at]].concat();
            tried.sort_unstable();
            let joined = tried.iter().map(|&at| texts[at].as_str()).collect::<Vec<_>>().join(" ");
            let cosine = self.cosines(&model, claim, &[joined])?[0];
            if cosine > best + LEAST_GAIN {
                (chosen, best) = (tried, cosine);
            }
        }
        Ok(chosen.into_iter().map(|at| among[at].clone()).collect())
    }

    pub fn cosine(&mut self, claim: &str, support: &[Sentence]) -> Result<f32, Fault> {
        let text = support.iter().map(for_model).collect::<Vec<_>>().join(" ");
        // A sentence often leaves its subject to its heading.
        let title = support.first().map_or("", |sentence| &sentence.chunk.title);
        let texts = [format!("{title}: {text}"), text];
        let model = self.model_for(claim, &texts[1..]);
        Ok(self.cosines(&model, claim, &texts)?.into_iter().fold(f32::MIN, f32::max))
    }

    /// Always one of the two default models, since the thresholds are theirs.
    fn model_for(&self, claim: &str, sources: &[String]) -> ModelName {
        let is_english = |text: &str| {
            let words = text.split(' ').filter(|word| word.chars().all(char::is_lowercase)).count();
            latin_share(text) > 0.9
                && (words < FEWEST_WORDS_TO_TELL || whichlang::detect_language(text) == whichlang::Lang::Eng)
        };
        let has_multilingual =
            self.index.likely_model().is_some_and(|model| model.name == ModelName::multilingual());
        if !has_multilingual && is_english(claim) && is_english(&sources.join(" ")) {
            ModelName::english()
        } else {
            ModelName::multilingual()
        }
    }

    fn cosines(&mut self, model: &ModelName, claim: &str, texts: &[String]) -> Result<Vec<f32>, Fault> {
        let key = |text: &str| (model.clone(), text.to_owned());
        let all = texts.iter().map(String::as_str).chain([claim]);
        let new: Vec<_> = all.filter(|text| !self.vectors.contains_key(&key(text))).collect();
        let embedded = self.index.models.embedder(model).and_then(|embedder| embedder.embed_sentences(&new));
        let vectors = embedded.map_err(|error| {
            self.index.notifier.warn(format!("paraphrases cannot be checked, and are left out: {error:#}"));
            "it shares too few words with the cited text, and no model is at hand to compare their meaning"
        })?;
        self.vectors.extend(new.into_iter().map(key).zip(vectors));
        Ok(texts.iter().map(|text| dot(&self.vectors[&key(claim)], &self.vectors[&key(text)])).collect())
    }
}

/// The models know words, not code.
fn for_model(sentence: &Sentence) -> String {
    if sentence.excerpt.kind() == BlockKind::Code {
        split_identifiers(&sentence.text)
    } else {
        sentence.text.clone()
    }
}
