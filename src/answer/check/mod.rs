//! Does a claim hold? Finds the lines that decide it among those that it cites, and says why.
//!
//! An entailment model decides. The only rules are for what it does badly: figures, units, dates and names.

mod cell;
mod datum;
mod disagreement;
mod judge;
mod literals;
mod premise;
mod result;
mod selection;
mod wording;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::datum::Datum;
use self::judge::Finding;
pub use self::literals::{Haystack, Literals};
use self::premise::{Premise, Premises};
use self::selection::Selection;
use super::Citation;
use super::claims::{Claim, ClaimKind};
use super::evidence::{Evidence, Marker};
pub use super::quantity::Quantity;
use crate::collection::Corpus;
use crate::remark::{Remark, remark};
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
    /// It is no exact quote, and there was no model to judge it.
    Unchecked,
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
    pub reason: Remark,
    /// The lines that decide it. For an unsupported claim they are those that come nearest, if any do.
    pub citations: Vec<Citation>,
    /// Where it starts, if it is from a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The number of the passage that bears it, if that is the result of a query.
    #[serde(skip)]
    pub(crate) result: Option<usize>,
}

impl CheckedClaim {
    pub(super) fn new(text: &str, status: Verdict, reason: Remark, citations: Vec<Citation>) -> Self {
        Self { text: text.to_owned(), status, reason, citations, line: None, result: None }
    }
}

pub struct Checker<'a> {
    /// A claim about a query's result may repeat its words.
    pub question: String,
    corpus: &'a Corpus,
    evidence: &'a Evidence,
    caveats: Vec<Remark>,
    analyzer: Analyzer,
    passages: HashMap<usize, Rc<Premises<'a>>>,
    documents: HashMap<String, Arc<Document>>,
}

impl<'a> Checker<'a> {
    pub fn too_long() -> Remark {
        remark!("it is too long to check as one claim")
    }

    pub fn new(corpus: &'a Corpus, evidence: &'a Evidence) -> Self {
        let (caveats, analyzer, passages, documents) = Default::default();
        Self { question: String::new(), corpus, evidence, caveats, analyzer, passages, documents }
    }

    /// Why the check was weaker than it can be, for some claim so far. The notifier has had each.
    pub fn caveats(&self) -> &[Remark] {
        &self.caveats
    }

    fn add_caveat(&mut self, caveat: Remark) {
        if !self.caveats.contains(&caveat) {
            self.corpus.notifier.warn(&caveat);
            self.caveats.push(caveat);
        }
    }

    /// Judges a claim by the whole of each passage that it cites, since models often miss by a sentence.
    /// Its citations are not yet numbered.
    pub fn check(&mut self, claim: &Claim) -> CheckedClaim {
        let (results, markers): (Vec<Marker>, _) =
            claim.markers.iter().partition(|marker| self.evidence.result(marker.passage).is_some());
        let by_results = results.iter().filter_map(|marker| self.check_result(claim, marker.passage));
        match by_results.min_by_key(|checked| checked.status) {
            None => self.check_against_passages(claim),
            Some(checked) if checked.status == Verdict::Supported || markers.is_empty() => checked,
            Some(checked) => Some(self.check_against_passages(&Claim { markers, ..claim.clone() }))
                .filter(|by_text| by_text.status == Verdict::Supported)
                .unwrap_or(checked),
        }
    }

    fn check_result(&mut self, claim: &Claim, passage: usize) -> Option<CheckedClaim> {
        let computation = self.evidence.result(passage)?;
        let changed =
            computation.files.iter().find(|(path, digest)| !self.corpus.is_unchanged(path, *digest));
        let fault = match changed {
            Some((path, _)) => Some(remark!("{path} has changed since the query ran", path)),
            None => {
                let question = self.question.clone();
                let is_in_table = |text: &str| {
                    computation
                        .files
                        .iter()
                        .any(|(path, _)| self.document(path).is_some_and(|file| file.text.contains(text)))
                };
                result::fault(&claim.plain_text(), computation, &question, is_in_table)
            }
        };
        if let Some(reason) = fault {
            return Some(CheckedClaim::new(&claim.text, Verdict::Unsupported, reason, Vec::new()));
        }
        let citations = computation.quotes.iter().map(|rows| Citation::of_rows(0, rows)).collect();
        let checked =
            CheckedClaim::new(&claim.text, Verdict::Supported, remark!("the query gave it"), citations);
        Some(CheckedClaim { result: Some(passage), ..checked })
    }

    fn check_against_passages(&mut self, claim: &Claim) -> CheckedClaim {
        let unsupported =
            |reason: Remark| CheckedClaim::new(&claim.text, Verdict::Unsupported, reason, Vec::new());
        let passages = match self.passages(&claim.markers) {
            Ok(passages) => passages,
            Err(reason) => return unsupported(reason),
        };
        let text = claim.plain_text();
        let haystacks: Vec<_> = passages.iter().map(|passage| &passage.haystack).collect();
        let mut premises: Vec<_> = passages.iter().flat_map(|passage| &passage.all).collect();
        let is_deed = claim.kind != ClaimKind::Code && judge::reports_a_deed(&text);
        premises.retain(|premise| !(is_deed && premise.sentence.excerpt.is_open_task()));
        // The model would find "Run this:" entailed by any code.
        let terms = premise::terms(&text, &mut self.analyzer);
        let Finding(status, reason, deciding) = match claim.kind {
            _ if premises.is_empty() => return unsupported(remark!("the cited tasks are not ticked")),
            _ if claim.is_table_head() || terms.len() <= usize::from(claim.introduces()) => {
                return unsupported(remark!("it states nothing"));
            }
            // Code is copied, not paraphrased, so every word of it must be there.
            ClaimKind::Code => match Literals::of_code(&text).missing_from(&haystacks) {
                Some(what) => return unsupported(remark!("{what} is not in the cited text", what)),
                None => {
                    let selection = Selection::new(terms, &premises);
                    Finding(Verdict::Supported, remark!("the cited text has it"), selection.cover())
                }
            },
            _ if estimate_tokens(&text) > MOST_CLAIM_TOKENS => return unsupported(Self::too_long()),
            kind => {
                let mut literals = Literals::of_prose(&claim.text);
                // The names of a table's columns are capitalised, and are its writer's own.
                let name = self.unknown_name(&mut literals, &premises).filter(|_| kind != ClaimKind::Row);
                self.judge(&text, &premises, literals.missing_from(&haystacks).or(name))
            }
        };
        self.unless_changed(CheckedClaim::new(&claim.text, status, reason, citations(&premises, deciding)))
    }

    /// Words that only introduce a claim need no lines of their own, but may not add facts to it.
    pub fn check_introduction(&mut self, claim: &Claim) -> Result<(), Remark> {
        let passages = self.passages(&claim.markers)?;
        let haystacks: Vec<_> = passages.iter().map(|passage| &passage.haystack).collect();
        let missing = Literals::of_prose(&claim.text).missing_from(&haystacks);
        missing.map_or(Ok(()), |what| Err(remark!("{what} is not in the cited text", what)))
    }

    /// Whether each of its markers names a passage.
    pub fn cites_sources(&mut self, claim: &Claim) -> bool {
        self.passages(&claim.markers).is_ok()
    }

    /// The first of the identifiers that is neither `given` nor in any passage.
    pub fn unseen_identifier(&mut self, literals: &Literals, given: &Haystack) -> Option<Remark> {
        literals.identifier_missing_from(&[given])?;
        let passages = self.passages(&self.evidence.markers()).unwrap_or_default();
        let haystacks: Vec<_> = passages.iter().map(|passage| &passage.haystack).chain([given]).collect();
        literals.identifier_missing_from(&haystacks)
    }

    /// The passages that the markers point into.
    fn passages(&mut self, markers: &[Marker]) -> Result<Vec<Rc<Premises<'a>>>, Remark> {
        let mut cited: Vec<Rc<Premises>> = Vec::new();
        for marker in markers {
            let take_apart =
                || Rc::new(Premises::new(self.evidence.sentences(marker.passage), &mut self.analyzer));
            let passage = self.passages.entry(marker.passage).or_insert_with(take_apart);
            let exists = (1..=self.evidence.passages().len()).contains(&marker.passage);
            if !exists
                || marker.sentence.is_some_and(|number| !(1..=passage.sentence_count).contains(&number))
            {
                return Err(remark!(
                    "it cites [{marker}], and there is no such source",
                    marker = marker.to_string()
                ));
            }
            if !passage.all.is_empty() && !cited.iter().any(|known| Rc::ptr_eq(known, passage)) {
                cited.push(passage.clone());
            }
        }
        match cited.is_empty() {
            true if markers.is_empty() => Err(remark!("it has no citation")),
            true => Err(remark!("the cited lines say nothing")),
            false => Ok(cited),
        }
    }

    /// A sentence may say "we" or "it" of a name that stands anywhere in its file.
    fn unknown_name(&mut self, literals: &mut Literals, premises: &[&Premise]) -> Option<Remark> {
        let mut paths: Vec<_> = premises.iter().map(|premise| premise.sentence.path).collect();
        paths.dedup();
        for path in paths {
            literals.retain_names_missing_from(path)?;
            literals.retain_names_missing_from(&self.document(path)?.text)?;
        }
        literals.retain_names_missing_from("").map(|name| remark!("the name {name}", name))
    }

    /// Lines that are no longer on the disk decide nothing.
    fn unless_changed(&mut self, checked: CheckedClaim) -> CheckedClaim {
        for citation in &checked.citations {
            let location = citation.location();
            let document = self.document(&location.path);
            if !document.is_some_and(|document| location.lines_in(&document.text).contains(&citation.quote)) {
                let reason =
                    remark!("{path} has changed, and no longer has the cited lines", path = location.path);
                return CheckedClaim::new(&checked.text, Verdict::Unsupported, reason, Vec::new());
            }
        }
        checked
    }

    /// The file as it is now.
    fn document(&mut self, path: &str) -> Option<Arc<Document>> {
        let known = self.documents.get(path).filter(|known| self.corpus.is_unchanged(path, known.digest));
        let document = known.cloned().or_else(|| self.corpus.read_document(path).ok().map(Arc::new))?;
        self.documents.insert(path.to_owned(), document.clone());
        Some(document)
    }
}

/// Sentences that follow each other make one citation.
fn citations(premises: &[&Premise], mut chosen: Vec<usize>) -> Vec<Citation> {
    let sentence = |at: usize| &premises[at].sentence;
    chosen.sort_unstable();
    let runs = chosen.chunk_by(|&one, &next| {
        sentence(one).marker.sentence.map(|at| at + 1) == sentence(next).marker.sentence
            && std::ptr::eq(sentence(one).chunk, sentence(next).chunk)
    });
    let cite = |run: &[usize]| {
        let (first, last) = (sentence(run[0]), sentence(run[run.len() - 1]));
        Citation::of(0, first.path, first.chunk, first.excerpt.range.start..last.excerpt.range.end)
    };
    runs.map(cite).collect()
}
