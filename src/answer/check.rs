//! Does a claim hold? Finds the lines that bear it among those that it cites, or says why none do.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Citation;
use super::claims::{Claim, ClaimKind};
use super::evidence::{Evidence, Marker, Sentence};
use super::likeness::Likeness;
use super::literals::{Literals, Source};
use crate::index::Index;
use crate::source::{Document, read_document};
use crate::text::{Analyzer, latin_share};

/// A sentence that needs more than this many to bear it is a summary, which words cannot check.
const MOST_SENTENCES: usize = 4;
/// With this share of its words in the cited text, a claim is about that text, and no model is asked.
const PLAIN_OVERLAP: f32 = 0.66;
/// Short of that, the cosine plus this much of the share must reach the least likeness. Either alone
/// takes too many sentences on the same subject for paraphrases.
const OVERLAP_WEIGHT: f32 = 0.4;
const LEAST_LIKENESS: f32 = 0.65;
/// A translation shares no words, and so is held to its cosine alone.
const LEAST_COSINE_OF_TRANSLATION: f32 = 0.55;
/// A number or an identifier seldom matches by chance.
const LITERAL_BONUS: f32 = 0.1;
/// A number decides between sentences that share equally many words with a claim, and no more.
const NUMBER_WEIGHT: f32 = 0.4;

/// Why a claim does not hold, in words for the model and for the user.
pub type Fault = String;

pub struct Checker<'a> {
    index: &'a Index,
    evidence: &'a Evidence,
    likeness: Likeness<'a>,
    analyzer: Analyzer,
    documents: HashMap<String, Arc<Document>>,
}

/// A claim, taken apart once.
struct Wanted<'a> {
    text: &'a str,
    words: HashSet<String>,
    literals: Literals,
    is_code: bool,
}

impl<'a> Checker<'a> {
    pub fn new(index: &'a Index, evidence: &'a Evidence) -> Self {
        let (analyzer, documents) = Default::default();
        Self { index, evidence, likeness: Likeness::new(index), analyzer, documents }
    }

    /// The citations that bear the claim, not yet numbered.
    pub fn check(&mut self, claim: &Claim) -> Result<Vec<Citation>, Fault> {
        let passages = self.passages(&claim.markers)?;
        let is_code = claim.kind == ClaimKind::Code;
        let text =
            if is_code { claim.text.split_once('\n').map_or("", |(_, code)| code) } else { &claim.text };
        let literals = if is_code { Literals::of_code(text) } else { Literals::of_prose(text) };
        // A sentence may say "he" or "it" of a name that stands elsewhere in its passage.
        let unknown_name = literals.name_missing_from(&in_context(&passages));
        let wanted = Wanted { text, words: self.analyzer.telling_words(text), literals, is_code };

        let is_named = |sentence: &&Sentence| claim.markers.contains(&sentence.marker);
        let named: Vec<_> = passages.iter().filter(is_named).cloned().collect();
        let names_only_sentences = claim.markers.iter().all(|marker| marker.sentence.is_some());
        // Models often miss by a sentence. The reader is then shown the one that does bear the claim.
        let support = match names_only_sentences.then(|| self.support(&wanted, &named)) {
            Some(Ok(support)) => support,
            _ => self.support(&wanted, &passages)?,
        };
        if let Some(name) = unknown_name {
            return Err(not_there(&name));
        }
        let citations = citations(&support);
        match citations.iter().find(|citation| !self.is_on_disk(citation)) {
            Some(citation) => {
                Err(format!("{} has changed, and no longer has the cited lines", citation.path))
            }
            None => Ok(citations),
        }
    }

    /// Words that only introduce a claim need no lines of their own, but may not add facts to it.
    pub fn check_introduction(&self, text: &str, markers: &[Marker]) -> Result<(), Fault> {
        let mut literals = Literals::of_prose(text);
        // "Three steps:" counts what follows.
        literals.numbers.retain(|number| number.written.starts_with(|c: char| c.is_ascii_digit()));
        literals
            .missing_from(&in_context(&self.passages(markers)?))
            .map_or(Ok(()), |what| Err(not_there(&what)))
    }

    /// Every sentence of the passages that the markers point into.
    fn passages(&self, markers: &[Marker]) -> Result<Vec<Sentence<'a>>, Fault> {
        if markers.is_empty() {
            return Err("it has no citation".to_owned());
        }
        let mut all: Vec<Sentence> = Vec::new();
        for marker in markers {
            let sentences = self.evidence.sentences(marker.passage);
            if !(1..=sentences.len()).contains(&marker.sentence.unwrap_or(1)) {
                return Err(format!("it cites [{marker}], and there is no such source"));
            }
            if all.iter().all(|sentence| sentence.marker.passage != marker.passage) {
                all.extend(sentences);
            }
        }
        Ok(all)
    }

    fn support(&mut self, wanted: &Wanted, among: &[Sentence<'a>]) -> Result<Vec<Sentence<'a>>, Fault> {
        let by_words = self.narrow_by_words(wanted, among);
        let context = in_context(&by_words);
        let missing = wanted.literals.missing_from(&context);
        let is_plain = !by_words.is_empty() && self.overlap(wanted, &context) >= PLAIN_OVERLAP;
        if is_plain || wanted.is_code {
            let unsupported = by_words.is_empty().then(unrelated);
            return missing.map(|what| not_there(&what)).or(unsupported).map_or(Ok(by_words), Err);
        }
        if let Some(what) = wanted.literals.missing_from(&in_context(among)) {
            return Err(not_there(&what));
        }

        if wanted.words.is_empty() {
            return Err(unrelated());
        }

        // The claim is a free paraphrase, a translation, or about something else.
        let is_translation = (latin_share(wanted.text) - latin_share(&joined(among))).abs() > 0.3;
        let by_meaning = self.likeness.narrow(wanted.text, among, MOST_SENTENCES)?;
        let mut fault = unrelated();
        for support in [by_meaning, if is_translation { Vec::new() } else { by_words }] {
            if support.is_empty() {
                continue;
            }
            let context = in_context(&support);
            let has_literals = !(wanted.literals.numbers.is_empty() && wanted.literals.strings.is_empty());
            let cosine =
                self.likeness.cosine(wanted.text, &support)? + if has_literals { LITERAL_BONUS } else { 0.0 };
            let is_about = match is_translation {
                true => cosine >= LEAST_COSINE_OF_TRANSLATION,
                false => cosine + OVERLAP_WEIGHT * self.overlap(wanted, &context) >= LEAST_LIKENESS,
            };
            match wanted.literals.missing_from(&context) {
                _ if !is_about => {}
                Some(what) => fault = not_there(&what),
                None => return Ok(support),
            }
        }
        Err(fault)
    }

    /// The share of the claim's words that the text has.
    fn overlap(&mut self, wanted: &Wanted, text: &str) -> f32 {
        let lacking = wanted.words.difference(&self.analyzer.telling_words(text)).count();
        1.0 - lacking as f32 / wanted.words.len().max(1) as f32
    }

    /// Takes the sentence that has most of the claim, then the one that has most of the rest.
    ///
    /// A further sentence must bring more than a number. Otherwise "refunds take 30 days" would be
    /// borne by a sentence on refunds together with any other that says 30.
    fn narrow_by_words(&mut self, wanted: &Wanted, among: &[Sentence<'a>]) -> Vec<Sentence<'a>> {
        let offers: Vec<_> = among
            .iter()
            .map(|one| (self.analyzer.telling_words(&one.text), Source::new(&own_text(one))))
            .collect();
        let (mut words, mut strings) = (wanted.words.clone(), wanted.literals.strings.clone());
        let mut numbers = wanted.literals.numbers.clone();
        // Any long passage has some sentence with a word or two of a long claim.
        let least_new_words = (words.len() as f32 / 4.0).max(2.0);
        let mut chosen: Vec<usize> = Vec::new();
        while wanted.is_code || chosen.len() < MOST_SENTENCES {
            // Where the claim may have changed a number, another sentence cannot cheaply supply it.
            let has_other_number =
                chosen.iter().any(|&at| offers[at].1.has_number_besides(&wanted.literals.numbers));
            let gain = |at: usize| {
                let (own, source) = &offers[at];
                let new_words = own.intersection(&words).count() as f32;
                let new_strings = strings.iter().filter(|string| source.has_string(string)).count() as f32;
                let new_numbers = numbers.iter().filter(|number| source.has_number(number)).count() as f32;
                let is_worth_citing = chosen.is_empty()
                    || new_strings > 0.0
                    || new_words
                        >= if new_numbers > 0.0 && !has_other_number { 1.0 } else { least_new_words };
                if is_worth_citing { new_words + new_strings + new_numbers * NUMBER_WEIGHT } else { 0.0 }
            };
            let best = (0..among.len()).rev().map(|at| (at, gain(at))).max_by(|a, b| a.1.total_cmp(&b.1));
            let Some((at, _)) = best.filter(|&(_, gain)| gain > 0.0) else { break };
            let (own, source) = &offers[at];
            words = &(&words - own) - &self.analyzer.telling_words(&among[at].chunk.title);
            strings.retain(|string| !source.has_string(string));
            numbers.retain(|number| !source.has_number(number));
            chosen.push(at);
        }
        chosen.sort_unstable();
        chosen.into_iter().map(|at| among[at].clone()).collect()
    }

    fn is_on_disk(&mut self, citation: &Citation) -> bool {
        let Citation { path, start_line, end_line, quote, .. } = citation;
        let known =
            self.documents.get(path).filter(|document| self.index.is_unchanged(path, document.digest));
        let read = || read_document(&self.index.workspace, path).ok().map(Arc::new);
        let Some(document) = known.cloned().or_else(read) else { return false };
        let lines: Vec<_> =
            document.text.split('\n').take(*end_line).skip(start_line.saturating_sub(1)).collect();
        let is_there = lines.join("\n").contains(quote);
        self.documents.insert(path.clone(), document);
        is_there
    }
}

fn not_there(what: &str) -> Fault {
    format!("{what} is not in the cited text")
}

fn unrelated() -> Fault {
    "the cited text is about something else".to_owned()
}

/// Both as written and as read: a link's address is only in the one, and `a\_b` is whole only in the other.
fn own_text(sentence: &Sentence) -> String {
    format!("{}\n{}", sentence.text, &sentence.chunk.text[sentence.excerpt.range.clone()])
}

fn joined(sentences: &[Sentence]) -> String {
    sentences.iter().map(|sentence| sentence.text.as_str()).collect::<Vec<_>>().join("\n")
}

/// The sentences with their headings and file names, which a claim may draw on too.
fn in_context(sentences: &[Sentence]) -> String {
    let mut places: Vec<_> =
        sentences.iter().map(|one| format!("{}\n{}", one.path, one.chunk.title)).collect();
    places.dedup();
    places.into_iter().chain(sentences.iter().map(own_text)).collect::<Vec<_>>().join("\n")
}

/// Sentences that follow each other make one citation.
fn citations(support: &[Sentence]) -> Vec<Citation> {
    let follows = |one: &Sentence, next: &Sentence| {
        std::ptr::eq(one.chunk, next.chunk) && one.marker.sentence.map(|at| at + 1) == next.marker.sentence
    };
    let run_cited = |run: &[Sentence]| {
        Citation::of(
            0,
            run[0].path,
            run[0].chunk,
            run[0].excerpt.range.start..run[run.len() - 1].excerpt.range.end,
        )
    };
    support.chunk_by(follows).map(run_cited).collect()
}
