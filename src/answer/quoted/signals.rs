//! The evidence that a quote answers a question.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;

use super::piece::Piece;
use super::quote::Quote;
use crate::answer::question::length_in_words;
use crate::chunk::BlockKind;
use crate::collection::Corpus;
use crate::models::ModelName;
use crate::search::{Found, Ranked};
use crate::source::{FileType, stem};
use crate::text::{Analyzer, estimate_tokens, single_spaced, split_identifiers};

/// The reader takes three times as long over a passage as the reranker.
const PASSAGES_FOR_READER: usize = 3;
/// The reader's margin for a quote that it has not read. It gives about this to one that does not answer.
const UNREAD_MARGIN: f32 = -15.0;

/// By name. One that needs a model is absent without it.
pub type Signals = BTreeMap<&'static str, f32>;

/// A quote, with all that is known for and against it.
#[derive(Clone)]
pub struct Candidate {
    pub quote: Quote,
    /// The title of its passage.
    pub subject: String,
    /// With its subject, as models are given it.
    pub text: String,
    pub signals: Signals,
    /// That it answers; or for any but the best, that it adds to the best.
    pub chance: f32,
}

impl Candidate {
    pub fn is_beside(&self, other: &Self) -> bool {
        self.quote.core.is_in_passage_of(&other.quote.core)
    }
}

/// The quotes of the passages, the best passage's first, with the signals that need no model.
pub fn candidates(found: &Found, passages: &[&Ranked]) -> Vec<Candidate> {
    let (mut analyzer, query, mut all) = (Analyzer::default(), &found.query, Vec::new());
    let best_score = passages.first().map_or(1.0, |best| best.score.max(f32::MIN_POSITIVE));
    for (passage, rank) in passages.iter().zip(1u8..) {
        let is_source = FileType::of(&passage.path).is_code();
        for quote in Quote::all_in(passage) {
            let (prose, subject, kind) =
                (quote.as_prose(), passage.subject().to_owned(), quote.core.excerpt().kind());
            let titled = format!("{subject}\n{prose}");
            let mut signals = Signals::from([
                ("rank", f32::from(rank).ln()),
                ("score", passage.score / best_score),
                ("coverage", query.coverage(&mut analyzer, &[&titled])),
                ("literals", query.literal_coverage(&mut analyzer, &titled)),
                ("length", (estimate_tokens(&prose).max(1) as f32).ln()),
                ("is_example", f32::from(kind == BlockKind::Code && !is_source)),
                ("is_source", f32::from(is_source)),
                ("is_row", f32::from(kind == BlockKind::Row)),
                ("has_digit", f32::from(prose.contains(|c: char| c.is_ascii_digit()))),
                ("title", passage.signals.text.title),
                (
                    "passage_coverage",
                    query.coverage(&mut analyzer, &[&subject, &passage.chunk.plain(), stem(&passage.path)]),
                ),
                ("question_length", length_in_words(&query.text).ln_1p()),
            ]);
            if let Some(logit) = passage.signals.reranker {
                // Below 0 a logit says little: passages that answer in other words get -9 too.
                signals.extend([("passage_logit", logit), ("passage_logit_over_0", logit.max(0.0))]);
            }
            let text = if passage.chunk.is_code { split_identifiers(&titled) } else { titled };
            all.push(Candidate { quote, subject, text, signals, chance: 0.0 });
        }
    }
    all
}

/// Adds how near each quote is to the question in meaning.
pub fn embed(corpus: &Corpus, found: &Found, candidates: &mut [Candidate]) {
    if let Some(meaning) = &found.meaning {
        add(corpus, candidates, "closeness", meaning.closeness_of(corpus, &texts(candidates)));
    }
}

/// Adds the reranker's view of each quote, if it is one of kb's own, whose logits the judges know.
pub fn rerank(corpus: &Corpus, found: &Found, candidates: &mut [Candidate]) {
    let is_known = [ModelName::default_reranker(), ModelName::multilingual_reranker()]
        .map(|name| has_reranker(found, name));
    if let Some(reranker) =
        found.reranker.as_ref().filter(|_| is_known.contains(&true) && !candidates.is_empty())
    {
        add(corpus, candidates, "logit", reranker.score(&found.query.for_models(), &texts(candidates)));
    }
}

/// Adds the reader's margin, for the passages of the first candidates. It knows English, and is weighed beside closeness.
pub fn read(corpus: &Corpus, found: &Found, candidates: &mut [Candidate]) {
    if has_reranker(found, ModelName::default_reranker()) && found.meaning.is_some() {
        add(corpus, candidates, "reader", margins(corpus, &found.query.for_models(), candidates));
    }
}

fn texts(candidates: &[Candidate]) -> Vec<String> {
    candidates.iter().map(|candidate| candidate.text.clone()).collect()
}

fn has_reranker(found: &Found, name: ModelName) -> bool {
    found.reranker.as_ref().is_some_and(|reranker| reranker.name() == name.to_string())
}

/// A model that fails leaves the judging to the others.
fn add(corpus: &Corpus, candidates: &mut [Candidate], name: &'static str, values: Result<Vec<f32>>) {
    match values {
        Ok(values) => {
            candidates.iter_mut().zip(values).for_each(|(one, value)| one.signals.extend([(name, value)]))
        }
        Err(error) => corpus.notifier.warn(format!("quotes are judged less well: {error:#}")),
    }
}

/// The reader's margin for each quote, which it reads among the rest of its passage.
fn margins(corpus: &Corpus, question: &str, candidates: &[Candidate]) -> Result<Vec<f32>> {
    let mut firsts: Vec<&Candidate> = Vec::new();
    for candidate in candidates {
        if firsts.len() < PASSAGES_FOR_READER && !firsts.iter().any(|first| first.is_beside(candidate)) {
            firsts.push(candidate);
        }
    }
    let (texts, places): (Vec<_>, Vec<_>) = firsts.iter().copied().map(as_running_text).unzip();
    let spans = corpus.models.reader()?.read(question, &texts)?;
    let margin = |candidate: &Candidate| {
        let (passage, Quote { core, pieces, .. }) =
            (firsts.iter().position(|first| first.is_beside(candidate))?, &candidate.quote);
        let place_of = |piece: &Piece| {
            let own = places[passage]
                .iter()
                .find(|(range, _)| *range == piece.range && piece.is_in_passage_of(core));
            own.map(|(_, place)| place)
        };
        // Without its lead-in.
        spans[passage].margin(place_of(core)?.start..pieces.iter().rev().find_map(place_of)?.end)
    };
    Ok(candidates.iter().map(|candidate| margin(candidate).unwrap_or(UNREAD_MARGIN)).collect())
}

/// Where each excerpt of a passage is in that passage, and where in another text.
type Places = Vec<(Range<usize>, Range<usize>)>;

/// A quote's passage as prose.
fn as_running_text(candidate: &Candidate) -> (String, Places) {
    let (mut text, mut places) = (format!("{}.", candidate.subject), Vec::new());
    for excerpt in candidate.quote.core.chunk.excerpts() {
        if !matches!(excerpt.kind(), BlockKind::Heading | BlockKind::Header) {
            let start = text.len();
            text = format!("{text} {}", single_spaced(&excerpt.as_prose()));
            places.push((excerpt.range, start..text.len()));
        }
    }
    (text, places)
}
