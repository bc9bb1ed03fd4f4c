//! Checking any text against the files, claim by claim.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;

use super::check::{CheckedClaim, Checker, Literals, Verdict};
use super::claims::{self, Claim, ClaimKind};
use super::evidence::{Evidence, Passage};
use super::{prompt, second_judge};
use crate::chunk::{Chunk, chunks_within};
use crate::collection::{Corpus, Edition, Editions};
use crate::guard::{self, Occasion};
use crate::llm::{CancellationToken, Llm, LlmOptions, Usage};
use crate::location::{Location, split_address};
use crate::search::{self, Purpose, SearchOptions};
use crate::source::content_digest;
use crate::text::counted;
use crate::tools::Reader;

/// A long chapter. At a few claims a second, more would take over ten minutes.
pub const LONGEST_TEXT: usize = 256 << 10;
/// Every claim is aligned with every sentence of its sources. Beyond this, search finds them better.
const LARGEST_SOURCES: usize = 1 << 20;
/// What bears a claim is nearly always in one of the first hits, and more would only add figures to match by chance.
const HITS_WEIGHED: usize = 4;
/// In a named collection, no glob can be counted on to leave out the text's own file.
const HITS_BESIDE_ORIGIN: usize = 30;
/// The start of a long claim says what it is about.
const LONGEST_QUERY: usize = 600;

/// How [`Kb::verify`](crate::Kb::verify) checks.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// The places to check against, as `docs/billing.md` or `docs/billing.md:12-19`. Without any, kb searches the index.
    pub sources: Vec<String>,
    /// The file that the text is from, which is then no evidence.
    pub origin: Option<PathBuf>,
    /// A second judge, which can fail a claim and never pass one. Without it, nothing is sent anywhere.
    pub llm: Option<LlmOptions>,
    /// The verdicts go to a model, so the guards hold as they do with a second judge.
    pub(crate) is_for_model: bool,
}

/// What the files make of a text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The worst of its claims'.
    pub status: Verdict,
    pub claims: Vec<CheckedClaim>,
    /// The headings, questions and lead-ins, which state nothing to check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    /// Of the second judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Why the check was weaker than it can be, or what the search may have missed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For each published collection that it drew on, the snapshot that it read.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub snapshots: BTreeMap<String, Edition>,
}

/// Gives each claim to `on_claim` as soon as it has its verdict. An error from that ends the work.
pub fn verify(
    corpus: &Corpus,
    text: &str,
    options: &VerifyOptions,
    llm: Option<&Llm>,
    on_claim: &mut dyn FnMut(&CheckedClaim) -> Result<()>,
) -> Result<Verification> {
    ensure!(
        text.len() <= LONGEST_TEXT,
        "the text is over the limit of {} KB; verify it in parts",
        LONGEST_TEXT >> 10
    );
    let (claims, unchecked) = split(text);
    ensure!(!claims.is_empty(), "the text is empty; give some sentences to verify");
    let origin = options.origin.as_ref().and_then(|path| corpus.workspace.absolute(path).canonicalize().ok());
    let named = named_evidence(corpus, &options.sources, origin.as_ref())?;

    let cancel = CancellationToken::new();
    let occasion = (options.is_for_model || llm.is_some()).then(|| Occasion::alone(corpus, llm, &cancel));
    let guard = occasion.map(guard::for_reading).transpose()?;
    let reader = guard.as_ref().map(|guard| Reader::new(corpus, 0, &cancel, guard as &dyn Fn(&Path) -> bool));
    let may_quote = |path: &str, chunk: &Chunk| {
        reader.as_ref().is_none_or(|reader| reader.may_quote(path, chunk.start_line, &chunk.text))
    };
    for Passage { path, chunks } in named.passages() {
        ensure!(chunks.iter().all(|chunk| may_quote(path, chunk)), "a guard withholds {path} from models");
    }
    let mut checker = Checker::new(corpus, &named);

    let usage = llm.map(|_| Usage::default());
    let mut verification = Verification {
        status: Verdict::Supported,
        claims: Vec::new(),
        unchecked,
        usage,
        warnings: Vec::new(),
        snapshots: BTreeMap::new(),
    };
    if named.passages().iter().any(|passage| split_address(&passage.path).0.is_some()) {
        verification.note_snapshots(&named, &corpus.view()?.editions());
    }
    for (heading, claim) in claims {
        let found;
        let (mut checked, evidence) = if options.sources.is_empty() {
            found =
                search_evidence(corpus, &heading, &claim, origin.as_ref(), &may_quote, &mut verification)?;
            let mut checker = Checker::new(corpus, &found);
            let mut checked = checker.check(&Claim { markers: found.markers(), ..claim });
            if checked.citations.is_empty() && checked.reason != Checker::TOO_LONG {
                checked.reason = "kb found nothing in the files that says this".to_owned();
            }
            verification.warnings.extend_from_slice(checker.caveats());
            (checked, &found)
        } else {
            (checker.check(&Claim { markers: named.markers(), ..claim }), &named)
        };
        if let Some((llm, usage)) =
            llm.zip(verification.usage.as_mut()).filter(|_| checked.status == Verdict::Supported)
        {
            *usage += second_judge::judge(corpus, llm, evidence, &mut checked, &mut verification.warnings)?;
        }
        verification.add(checked, on_claim)?;
    }
    verification.warnings.extend_from_slice(checker.caveats());
    verification.warnings.sort();
    verification.warnings.dedup();
    Ok(verification)
}

impl Verification {
    fn note_snapshots(&mut self, evidence: &Evidence, editions: &Editions) {
        let snapshot_of =
            |Passage { path, .. }: &Passage| split_address(path).0.map(str::to_owned).zip(editions.of(path));
        self.snapshots.extend(evidence.passages().iter().filter_map(snapshot_of));
    }

    /// Citations are numbered through the whole text.
    fn add(
        &mut self,
        mut claim: CheckedClaim,
        on_claim: &mut dyn FnMut(&CheckedClaim) -> Result<()>,
    ) -> Result<()> {
        let last = self
            .claims
            .iter()
            .rev()
            .find_map(|claim| claim.citations.last())
            .map_or(0, |citation| citation.id);
        claim.citations.iter_mut().zip(last + 1..).for_each(|(citation, id)| citation.id = id);
        on_claim(&claim)?;
        self.status = self.status.max(claim.status);
        self.claims.push(claim);
        Ok(())
    }
}

/// The claims, each under its heading, and the sentences that are none.
fn split(text: &str) -> (Vec<(String, Claim)>, Vec<String>) {
    let all = claims::of_document(text);
    let states_nothing = |(_, claim): &(String, Claim)| {
        let is_question = claim.kind != ClaimKind::Code && claim.text.ends_with(['?', '？']);
        is_question
            || claim.kind == ClaimKind::Heading
            || (claim.introduces() && Literals::of_prose(&claim.text).is_empty())
    };
    if all.iter().all(states_nothing) {
        return (all, Vec::new());
    }
    let (others, claims): (Vec<_>, _) = all.into_iter().partition(states_nothing);
    (claims, others.into_iter().map(|(_, claim)| claim.text).collect())
}

fn named_evidence(corpus: &Corpus, sources: &[String], origin: Option<&PathBuf>) -> Result<Evidence> {
    let (mut evidence, mut size) = (Evidence::default(), 0);
    for source in sources {
        let Location { path, start_line, end_line, .. } = Location::parse(source);
        let path = source_path(corpus, &path)?;
        ensure!(
            !is_origin(corpus, &path, origin),
            "{path} cannot be evidence for itself; name another source"
        );
        let document = corpus.read_document(&path).map_err(|skip| anyhow!("the source {path} {skip}"))?;
        let lines = document.text.lines().count();
        ensure!(
            0 < start_line && start_line <= end_line,
            "{source} names no lines; they count from 1, as in {path}:12-19"
        );
        ensure!(
            start_line <= lines,
            "{source} is past the end of the file, which has {}",
            counted(lines, "line")
        );
        size += document.text.lines().take(end_line).skip(start_line - 1).map(str::len).sum::<usize>();
        ensure!(
            size <= LARGEST_SOURCES,
            "the sources are over the limit of {} MB; name their lines, or none to have kb search",
            LARGEST_SOURCES >> 20
        );
        evidence.add(Passage { path, chunks: chunks_within(&document, start_line, end_line) });
    }
    Ok(evidence)
}

/// A named source's path as kb shows it.
fn source_path(corpus: &Corpus, path: &str) -> Result<String> {
    let (address, absolute) = (corpus.complete_address(path), corpus.workspace.absolute(path));
    if split_address(&address).0.is_some() && !absolute.is_file() {
        return Ok(address);
    }
    ensure!(absolute.exists(), "the source {path} does not exist");
    ensure!(!absolute.is_dir(), "the source {path} is a folder; name files, or none to have kb search");
    Ok(corpus.workspace.display(&absolute))
}

/// The same file may have another name, through a link or in a collection, or have been published.
fn is_origin(corpus: &Corpus, path: &str, origin: Option<&PathBuf>) -> bool {
    origin.is_some_and(|origin| match corpus.file_on_disk(path) {
        Some(file) => file.canonicalize().is_ok_and(|file| file == *origin),
        None => content_digest(&corpus.workspace, &corpus.workspace.display(origin))
            .is_ok_and(|digest| corpus.is_unchanged(path, digest)),
    })
}

fn search_evidence(
    corpus: &Corpus,
    heading: &str,
    claim: &Claim,
    origin: Option<&PathBuf>,
    may_quote: &dyn Fn(&str, &Chunk) -> bool,
    verification: &mut Verification,
) -> Result<Evidence> {
    let query: String = format!("{} {heading}", claim.plain_text()).chars().take(LONGEST_QUERY).collect();
    let options = SearchOptions {
        limit: if origin.is_some() && corpus.names().next().is_some() {
            HITS_BESIDE_ORIGIN
        } else {
            HITS_WEIGHED
        },
        // The reranker learned from questions, and would cost more than the check itself.
        reranker: Some("none".to_owned()),
        globs: Vec::from_iter(origin.filter(|_| corpus.names().next().is_none()).map(|file| {
            format!("!/{}", globset::escape(corpus.workspace.display(file).trim_start_matches('/')))
        })),
        is_plain_text: true,
        ..SearchOptions::default()
    };
    let found = search::search(corpus, &query, &options, Purpose::Evidence)?;
    verification.warnings.extend(found.caveats);
    let others = found
        .ranked
        .iter()
        .filter(|hit| !is_origin(corpus, &hit.path, origin) && may_quote(&hit.path, &hit.chunk));
    let evidence = prompt::merged(&others.take(HITS_WEIGHED).collect::<Vec<_>>());
    verification.note_snapshots(&evidence, &found.editions);
    Ok(evidence)
}
