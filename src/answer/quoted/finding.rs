//! What the files have for one part of a question: the best quote, those that add to it, and how sure that is.

use anyhow::Result;
use serde_json::{Value, json};

use super::hop;
use super::judge::Judge;
use super::layout::Layout;
use super::quote::Quote;
use super::signals::{self, Candidate};
use crate::answer::{Request, Segment, gather};
use crate::chunk::BlockKind;
use crate::collection::Corpus;
use crate::search::{Found, Query, Ranked, Term};
use crate::text::{Analyzer, Form};
use crate::tools::clip::shorten;

/// The answer is seldom further down, and each passage costs a pass of the models over its sentences.
const PASSAGES_READ: usize = 5;
/// A passage that scores less than this against the best is not worth that pass.
const LEAST_RELATIVE_SCORE: f32 = 0.5;
/// The reranker reads only this many quotes, of the first search and of the second. The embedder picks them.
const QUOTES_RERANKED: [usize; 2] = [24, 10];
/// A row with this share of the question is one that it names.
const COVERAGE_OF_NAMED_ROW: f32 = 0.6;
/// In characters, of the quote that the second hop starts from.
const LONGEST_FIRST_FIND: usize = 600;

pub struct Finding {
    pub found: Found,
    /// The best comes first, and then the others by their chance to add to it.
    pub candidates: Vec<Candidate>,
    sure: f32,
    several: f32,
    subject: f32,
}

impl Finding {
    /// Each model is slower than the one before, and reads only what that has put first. The parts of a question
    /// that has several go without the slowest.
    pub fn of(corpus: &Corpus, request: &Request, query: &Query, is_whole: bool) -> Result<Self> {
        let found = gather::search(corpus, request, query)?;
        let passages = promising(&found);
        let mut candidates = without_look_alikes(&found.query, signals::candidates(&found, &passages));
        if candidates.is_empty() {
            return Ok(Self { found, candidates, sure: f32::MIN, several: f32::MIN, subject: f32::MIN });
        }
        let rank = |candidates: &mut [Candidate]| {
            let judge =
                Judge::able_to_weigh(candidates, found.reranker.as_ref().map(|reranker| reranker.name()));
            judge.rank(candidates);
            judge
        };
        signals::embed(corpus, &found, &mut candidates);
        rank(&mut candidates);
        candidates.truncate(QUOTES_RERANKED[0]);
        signals::rerank(corpus, &found, &mut candidates);
        let subject = rank(&mut candidates).subject(&candidates);
        if is_whole {
            signals::read(corpus, &found, &mut candidates);
        }
        let judge = rank(&mut candidates);

        let (mut best, mut others) = (candidates.remove(0), candidates);
        if subject >= 0.0 && !found.query.is_empty() {
            let next = gather::follow(
                corpus,
                request,
                &found,
                &shorten(&best.quote.as_prose(), LONGEST_FIRST_FIND),
            )?;
            let hops = signals::candidates(&found, &hop::passages(&best, [&next, &found], &passages));
            let mut hops = without_look_alikes(&found.query, hops);
            signals::embed(corpus, &found, &mut hops);
            hop::thin_out(&mut hops, QUOTES_RERANKED[1]);
            signals::rerank(corpus, &found, &mut hops);
            others.extend(hops);
        }
        hop::relate(&found.query, &mut best, &mut others);
        others.iter_mut().for_each(|other| other.chance = judge.chance_to_add(&other.signals));
        others.sort_by(|a, b| b.chance.total_cmp(&a.chance));
        best.signals.insert("further", others.first().map_or(0.0, |next| next.chance));
        let is_about_part = is_whole || has_own_word(&found.query, &best.quote);
        let sure = if is_about_part { judge.sure(&best.signals) } else { f32::MIN };
        let several = judge.several(&best.signals);
        Ok(Self { found, candidates: [vec![best], others].concat(), sure, several, subject })
    }

    /// Whether the best quote surely tells something that was asked.
    pub fn is_apt(&self) -> bool {
        self.sure >= 0.0 && self.subject >= 0.0
    }

    /// The best quote may be only the first link of a chain, and kb cannot tell whether it has found the rest.
    pub fn is_sure(&self) -> bool {
        self.is_apt() && self.several < 0.0
    }

    /// A model that cannot read the question is no witness that the files are on other subjects.
    /// "What did I write yesterday?" has no subject but its files.
    pub fn is_on_subject(&self) -> bool {
        !self.candidates.is_empty()
            && (self.subject >= 0.0 || self.found.unread.is_some() || self.found.query.is_empty())
    }

    pub fn explain(&self) -> Value {
        let explain = |Candidate { quote, signals, chance, .. }: &Candidate| {
            let Layout { segments, citations, .. } = Layout::of(std::slice::from_ref(quote), false);
            let places = citations
                .iter()
                .map(|one| json!({"path": one.path, "start_line": one.start_line, "end_line": one.end_line}));
            let text: String = segments.iter().map(Segment::written).collect();
            json!({"text": text, "places": Vec::from_iter(places), "chance": chance, "signals": signals})
        };
        json!({
            "query": self.found.query.for_models(),
            "reranker": self.found.reranker.as_ref().map(|reranker| reranker.name()),
            "subject": self.subject,
            "sure": self.sure,
            "several": self.several,
            "quotes": self.candidates.iter().map(explain).collect::<Vec<_>>(),
        })
    }
}

fn promising(found: &Found) -> Vec<&Ranked> {
    let least_score = found.ranked.first().map_or(0.0, |best| best.score * LEAST_RELATIVE_SCORE);
    let is_promising = |passage: &&Ranked| {
        let is_reranked = found.reranker.is_none() || passage.signals.reranker.is_some();
        is_reranked && passage.score >= least_score && !Quote::all_in(passage).is_empty()
    };
    found.ranked.iter().filter(is_promising).take(PASSAGES_READ).collect()
}

/// Once a row has the number or identifier that was asked about, or most of the question, the rows for its
/// look-alikes only mislead.
fn without_look_alikes(query: &Query, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let has_literals = query.literal_coverage(&mut Analyzer::default(), "") < 1.0;
    let of_row = |one: &Candidate, signal| {
        (one.quote.core.excerpt().kind() == BlockKind::Row).then(|| one.signals[signal])
    };
    if has_literals && candidates.iter().any(|one| of_row(one, "literals") == Some(1.0)) {
        candidates.retain(|one| of_row(one, "literals").is_none_or(|share| share == 1.0));
    }
    let highest = candidates.iter().filter_map(|one| of_row(one, "coverage")).fold(0.0, f32::max);
    if highest >= COVERAGE_OF_NAMED_ROW {
        candidates.retain(|one| of_row(one, "coverage").is_none_or(|share| share >= highest / 2.0));
    }
    candidates
}

/// A short part is searched with the rest of its question, and so can get a quote that answers only that rest.
fn has_own_word(part: &Query, quote: &Quote) -> bool {
    let is_own = |term: &Term| term.weight == 1.0 && term.form != Form::Character;
    let leans_on_rest = part.context.as_ref().is_some_and(|context| context.is_needed);
    let (chunk, mut has_one) = (&quote.core.chunk, false);
    Analyzer::default().analyze(&format!("{} {}", chunk.title, chunk.plain()), |word| {
        has_one |= part.term(word.text).is_some_and(is_own);
    });
    has_one || !leans_on_rest || !part.terms.iter().any(is_own)
}
