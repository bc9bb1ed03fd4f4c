//! Does a claim hold? Finds the lines that decide it among those that it cites, and says why.
//!
//! Rules come first, for what small models cannot see: figures, identifiers, the cells of a row,
//! negation and quantifiers. An entailment model then reads what they have let pass.

mod alignment;
mod binding;
mod bounds;
mod datum;
mod inference;
mod judge;
mod language;
mod likeness;
mod literals;
mod negation;
mod numbers;
mod premise;
mod quantifiers;
mod rows;
mod statement;
mod units;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::alignment::Alignment;
pub use self::datum::Datum;
use self::judge::Judge;
pub use self::literals::{Haystack, Literals};
use self::premise::{Premise, Premises};
use self::statement::Statement;
use super::Citation;
use super::claims::{Claim, ClaimKind};
use super::evidence::{Evidence, Marker};
use crate::collection::Corpus;
use crate::source::Document;
use crate::text::{Analyzer, estimate_tokens};

/// The entailment model reads 512 tokens, and most of them must be the cited text's.
const MOST_CLAIM_TOKENS: usize = 200;

/// What the files make of a claim. A later one is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    Supported,
    /// The files do not say it.
    Unsupported,
    /// The files say something else.
    Contradicted,
}

/// A claim with its verdict.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CheckedClaim {
    pub text: String,
    pub status: Verdict,
    pub reason: String,
    /// The lines that decide it. For an unsupported claim they are those that come nearest, if any do.
    pub citations: Vec<Citation>,
}

/// Why a claim does not hold.
struct Fault {
    verdict: Verdict,
    reason: String,
    /// The deciding premises, by position.
    premises: Vec<usize>,
}

impl Fault {
    fn contradiction(reason: String, premises: Vec<usize>) -> Self {
        Self { verdict: Verdict::Contradicted, reason, premises }
    }

    fn lack(reason: String, premises: Vec<usize>) -> Self {
        Self { verdict: Verdict::Unsupported, reason, premises }
    }

    fn absence(what: &str, premises: Vec<usize>) -> Self {
        Self::lack(format!("{what} is not in the cited text"), premises)
    }

    /// For a stretch of the claim that adds something.
    fn surplus(alignment: &Alignment, stretch: Range<usize>, premises: Vec<usize>) -> Self {
        let words = alignment.claim.text[stretch].trim().trim_end_matches(['.', '。']);
        Self::lack(format!("the cited text does not bear out \"{words}\""), premises)
    }

    fn unrelated() -> Self {
        Self::lack("the cited text is about something else".to_owned(), Vec::new())
    }
}

pub struct Checker<'a> {
    corpus: &'a Corpus,
    evidence: &'a Evidence,
    judge: Judge<'a>,
    analyzer: Analyzer,
    passages: HashMap<usize, Rc<Premises<'a>>>,
    documents: HashMap<String, Arc<Document>>,
}

impl<'a> Checker<'a> {
    pub const TOO_LONG: &'static str = "it is too long to check as one claim";
    const NO_CANDIDATE: &'static str = "none of the cited lines could bear it";

    pub fn new(corpus: &'a Corpus, evidence: &'a Evidence) -> Self {
        let (analyzer, passages, documents) = Default::default();
        Self { corpus, evidence, judge: Judge::new(corpus), analyzer, passages, documents }
    }

    /// Why the check was weaker than it can be, for some claim so far. The notifier has had each.
    pub fn caveats(&self) -> &[String] {
        &self.judge.caveats
    }

    /// Judges a claim by the whole of each passage that it cites, since models often miss by a sentence.
    /// Its citations are not yet numbered.
    pub fn check(&mut self, claim: &Claim) -> CheckedClaim {
        self.check_among(claim, &|_, _| true)
    }

    /// Weighs only the cited sentences that `is_candidate` accepts, given each with the one after it.
    fn check_among(
        &mut self,
        claim: &Claim,
        is_candidate: &dyn Fn(&Premise, Option<&Premise>) -> bool,
    ) -> CheckedClaim {
        let checked =
            |status, reason, citations| CheckedClaim { text: claim.text.clone(), status, reason, citations };
        let passages = match self.passages(&claim.markers) {
            Ok(passages) => passages,
            Err(reason) => return checked(Verdict::Unsupported, reason, Vec::new()),
        };
        let is_code = claim.kind == ClaimKind::Code;
        if !is_code && estimate_tokens(&claim.text) > MOST_CLAIM_TOKENS {
            return checked(Verdict::Unsupported, Self::TOO_LONG.to_owned(), Vec::new());
        }
        let statement = Statement::new(&claim.plain_text(), &mut self.analyzer);
        let candidates = passages.iter().flat_map(|passage| {
            let all = passage.all.iter().enumerate();
            all.filter(|(at, premise)| is_candidate(premise, passage.all.get(at + 1)))
                .map(|(_, premise)| premise)
        });
        let mut alignment = Alignment::new(&statement, candidates.collect());
        if alignment.premises.is_empty() {
            return checked(Verdict::Unsupported, Self::NO_CANDIDATE.to_owned(), Vec::new());
        }
        let haystacks: Vec<_> = passages.iter().map(|passage| &passage.haystack).collect();
        let outcome = match is_code {
            true => support_code(&alignment, &haystacks),
            false if statement.terms.is_empty() || claim.is_table_head() => Err(Fault::unrelated()),
            false => {
                let mut literals = Literals::of_prose(&claim.text);
                // The names of a table's columns are capitalised, and are its writer's own.
                let unknown_name =
                    self.unknown_name(&mut literals, &alignment).filter(|_| claim.kind != ClaimKind::Row);
                self.judge.support(
                    &mut alignment,
                    &literals,
                    &haystacks,
                    unknown_name,
                    claim.kind == ClaimKind::Datum,
                )
            }
        };
        let (status, reason, premises) = match outcome {
            Ok(premises) => (Verdict::Supported, "the cited text bears it out".to_owned(), premises),
            Err(Fault { verdict, reason, premises }) => (verdict, reason, premises),
        };
        let citations = citations(&alignment, premises);
        match citations.iter().find(|citation| !self.is_on_disk(citation)) {
            Some(citation) => checked(
                Verdict::Unsupported,
                format!("{} has changed, and no longer has the cited lines", citation.location().path),
                Vec::new(),
            ),
            None => checked(status, reason, citations),
        }
    }

    /// Words that only introduce a claim need no lines of their own, but may not add facts to it.
    pub fn check_introduction(&mut self, claim: &Claim) -> Result<(), String> {
        let passages = self.passages(&claim.markers)?;
        let haystacks: Vec<_> = passages.iter().map(|passage| &passage.haystack).collect();
        let missing = Literals::of_prose(&claim.text).missing_from(&haystacks);
        missing.map_or(Ok(()), |what| Err(Fault::absence(&what, Vec::new()).reason))
    }

    /// The first of the identifiers that is neither `given` nor in any passage.
    pub fn unseen_identifier(&mut self, literals: &Literals, given: &Haystack) -> Option<String> {
        literals.identifier_missing_from(&[given])?;
        let passages = self.passages(&self.evidence.markers()).unwrap_or_default();
        let haystacks: Vec<_> = passages.iter().map(|passage| &passage.haystack).chain([given]).collect();
        literals.identifier_missing_from(&haystacks)
    }

    /// The passages that the markers point into.
    fn passages(&mut self, markers: &[Marker]) -> Result<Vec<Rc<Premises<'a>>>, String> {
        let mut cited: Vec<Rc<Premises>> = Vec::new();
        for marker in markers {
            let take_apart =
                || Rc::new(Premises::new(self.evidence.sentences(marker.passage), &mut self.analyzer));
            let passage = self.passages.entry(marker.passage).or_insert_with(take_apart);
            let exists = (1..=self.evidence.passages().len()).contains(&marker.passage);
            if !exists
                || marker.sentence.is_some_and(|number| !(1..=passage.sentence_count).contains(&number))
            {
                return Err(format!("it cites [{marker}], and there is no such source"));
            }
            if !passage.all.is_empty() && !cited.iter().any(|known| Rc::ptr_eq(known, passage)) {
                cited.push(passage.clone());
            }
        }
        match cited.is_empty() {
            true if markers.is_empty() => Err("it has no citation".to_owned()),
            true => Err("the cited lines say nothing".to_owned()),
            false => Ok(cited),
        }
    }

    /// A sentence may say "we" or "it" of a name that stands anywhere in its file.
    fn unknown_name(&mut self, literals: &mut Literals, alignment: &Alignment) -> Option<String> {
        let mut paths: Vec<_> = alignment.premises.iter().map(|premise| premise.sentence.path).collect();
        paths.dedup();
        for path in paths {
            literals.retain_names_missing_from(path)?;
            literals.retain_names_missing_from(&self.document(path)?.text)?;
        }
        literals.retain_names_missing_from("").map(|name| format!("the name {name}"))
    }

    fn is_on_disk(&mut self, citation: &Citation) -> bool {
        let location = citation.location();
        self.document(&location.path)
            .is_some_and(|document| location.lines_in(&document.text).contains(&citation.quote))
    }

    /// The file as it is now.
    fn document(&mut self, path: &str) -> Option<Arc<Document>> {
        let known = self.documents.get(path).filter(|known| self.corpus.is_unchanged(path, known.digest));
        let document = known.cloned().or_else(|| self.corpus.read_document(path).ok().map(Arc::new))?;
        self.documents.insert(path.to_owned(), document.clone());
        Some(document)
    }
}

/// Code is copied, not paraphrased, so every word of it must be there.
fn support_code(alignment: &Alignment, haystacks: &[&Haystack]) -> Result<Vec<usize>, Fault> {
    match Literals::of_code(&alignment.claim.text).missing_from(haystacks) {
        Some(what) => Err(Fault::absence(&what, Vec::new())),
        None if alignment.overlap(alignment.ranking[0]) == 0.0 => Err(Fault::unrelated()),
        None => Ok(alignment.cover(usize::MAX)),
    }
}

/// Sentences that follow each other make one citation.
fn citations(alignment: &Alignment, mut premises: Vec<usize>) -> Vec<Citation> {
    let sentence = |at: usize| &alignment.premises[at].sentence;
    premises.sort_unstable();
    premises.dedup();
    let runs = premises.chunk_by(|&one, &next| {
        sentence(one).marker.sentence.map(|at| at + 1) == sentence(next).marker.sentence
            && std::ptr::eq(sentence(one).chunk, sentence(next).chunk)
    });
    let cite = |run: &[usize]| {
        let (first, last) = (sentence(run[0]), sentence(run[run.len() - 1]));
        Citation::of(0, first.path, first.chunk, first.excerpt.range.start..last.excerpt.range.end)
    };
    runs.map(cite).collect()
}
