//! Whether a claim and its source say like things in unlike words, as an embedding model sees it.

use anyhow::Result;

use super::alignment::Alignment;
use super::language::Language;
use crate::chunk::BlockKind;
use crate::collection::Corpus;
use crate::models::ModelName;
use crate::store::dot;
use crate::text::split_identifiers;

/// Each costs a pass of the model. This is two chunks of prose, or more.
const MOST_EMBEDDED: usize = 48;

/// Ranks the premises by meaning, and returns the cosine of the nearest one or two together. If some
/// have the claim's figure, it is that of the nearest of those, since the claim must rest on it.
pub fn rerank(corpus: &Corpus, alignment: &mut Alignment, language: Language) -> Result<f32> {
    // Always one of the two default models, since the thresholds are theirs.
    let has_multilingual = corpus.likely_models().iter().any(|model| model.name == ModelName::multilingual());
    let name = if language == Language::English && !has_multilingual {
        ModelName::english()
    } else {
        ModelName::multilingual()
    };
    let embedder = corpus.models.embedder(&name)?;
    // A changed figure must not lead to whichever sentence happens to have it.
    let without = |claim: String, written: &String| claim.replacen(written, " ", 1);
    let figures = alignment.claim.figures().map(|(_, number)| &number.written);
    let claim = embedder.embed_sentences(&[&figures.fold(alignment.claim.text.clone(), without)])?.concat();
    let cosines = |texts: &[String]| -> Result<Vec<f32>> {
        let vectors = embedder.embed_sentences(&texts.iter().map(String::as_str).collect::<Vec<_>>())?;
        Ok(vectors.iter().map(|vector| dot(&claim, vector)).collect())
    };

    // The models know words, not code.
    let for_model = |&at: &usize| match alignment.premises[at] {
        premise if premise.sentence.excerpt.kind() == BlockKind::Code => split_identifiers(&premise.prose),
        premise => premise.prose.clone(),
    };
    let candidates = alignment.nearest(MOST_EMBEDDED);
    let texts: Vec<_> = candidates.iter().map(for_model).collect();
    let mut scored: Vec<_> = candidates.iter().copied().zip(cosines(&texts)?).collect();
    scored.sort_by(|one, other| other.1.total_cmp(&one.1));
    alignment.ranking.splice(..scored.len(), scored.iter().map(|&(at, _)| at));
    let has_figure = |at: usize| {
        let own = || alignment.premises[at].statement.figures();
        alignment.claim.figures().any(|(_, number)| own().any(|(_, own)| number.agrees_with(own)))
    };
    let with_figure = scored.iter().find(|&&(at, _)| has_figure(at)).filter(|_| language != Language::Mixed);
    if let Some(&(_, cosine)) = with_figure {
        return Ok(cosine);
    }
    let together = cosines(&[alignment.joined(alignment.nearest(2))])?;
    Ok(scored.iter().map(|&(_, cosine)| cosine).chain(together).fold(0.0, f32::max))
}
