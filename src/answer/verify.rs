//! Checking any text against the files, claim by claim.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use regex::Regex;
use serde::Serialize;

use super::check::{CheckedClaim, Checker, Literals, Verdict};
use super::claims::{self, Claim, ClaimKind, Placed};
use super::evidence::{Evidence, Passage};
use super::second_judge;
use super::sourcing::Sourcing;
use crate::chunk::{Chunk, chunks_within};
use crate::collection::{Corpus, Edition, Editions};
use crate::guard::{self, Occasion};
use crate::llm::{CancellationToken, Llm, LlmOptions, Usage};
use crate::location::{Location, split_address};
use crate::platform::PathExt;
use crate::remark::{Remark, remark};
use crate::text::counted;
use crate::tools::Caller;

/// A long chapter. At a few claims a second, more would take over ten minutes.
pub const LONGEST_TEXT: usize = 256 << 10;
/// Every claim is aligned with every sentence of its sources. Beyond this, search finds them better.
const LARGEST_SOURCES: usize = 1 << 20;
const SHELLS: [&str; 9] =
    ["sh", "bash", "zsh", "shell", "console", "shell-session", "powershell", "bat", "cmd"];

/// What no file could prove or refute.
static PRAISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)\b(?:elegant|beautiful|powerful|robust|blazing|delightful|awesome|amazing|seamless|effortless|intuitive|",
        r"friendly|world-class|loved?|beloved|enjoy|joy|thanks?|welcome)(?:ly)?\b|优雅|强大|轻松|欢迎|感谢",
    ))
    .expect("the pattern is valid")
});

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
    /// The headings, questions, lead-ins, commands and slogans, which state nothing to check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    /// Of the second judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Why the check was weaker than it can be, or what the search may have missed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Remark>,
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
        remark!("the text is over the limit of {limit} KB; verify it in parts", limit = LONGEST_TEXT >> 10)
    );
    let (claims, unchecked) = split(text, options.origin.is_some());
    ensure!(
        !claims.is_empty() || !unchecked.is_empty(),
        remark!("the text is empty; give some sentences to verify")
    );
    let origin = options.origin.as_ref().and_then(|path| corpus.workspace.absolute(path).canonical().ok());

    let cancel = CancellationToken::new();
    let occasion = (options.is_for_model || llm.is_some()).then(|| Occasion::alone(corpus, llm, &cancel));
    let guard = occasion.map(guard::for_reading).transpose()?;
    let caller = guard.as_ref().map(|guard| Caller::new(corpus, 0, &cancel, guard as &dyn Fn(&Path) -> bool));
    let may_quote = |path: &str, chunk: &Chunk| {
        caller.as_ref().is_none_or(|caller| caller.may_quote(path, chunk.start_line, &chunk.text))
    };
    let sourcing = Sourcing { corpus, origin, may_quote: &may_quote };
    let named = named_evidence(&sourcing, &options.sources)?;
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
    for placed in claims {
        let claim = &placed.claim;
        let found;
        let (mut checked, evidence) = if options.sources.is_empty() {
            found = sourcing.evidence_for(&placed)?;
            let mut checker = Checker::new(corpus, &found.evidence);
            let mut checked =
                checker.check_in_each_file(&Claim { markers: found.evidence.markers(), ..claim.clone() });
            if checked.status == Verdict::Unsupported
                && checked.citations.is_empty()
                && checked.reason != Checker::too_long()
            {
                checked.reason = remark!("kb found nothing in the files that says this");
            }
            if claim.kind == ClaimKind::Code && checked.status != Verdict::Supported {
                checked = sourcing.check_example(claim).unwrap_or(checked);
            }
            verification.note_snapshots(&found.evidence, &found.editions);
            verification.warnings.extend(found.caveats.iter().chain(checker.caveats()).cloned());
            (checked, &found.evidence)
        } else {
            (checker.check_in_each_file(&Claim { markers: named.markers(), ..claim.clone() }), &named)
        };
        checked.line = options.origin.as_ref().map(|_| placed.line);
        if let Some((llm, usage)) =
            llm.zip(verification.usage.as_mut()).filter(|_| checked.status == Verdict::Supported)
        {
            *usage += second_judge::judge(corpus, llm, evidence, &mut checked, &mut verification.warnings)?;
        }
        verification.add(checked, on_claim)?;
    }
    verification.warnings.extend_from_slice(checker.caveats());
    verification.warnings.sort_by(|one, other| one.as_str().cmp(other));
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

/// The claims, and the sentences that are none. A page also has commands and slogans, which a user who gives a
/// sentence to check does not mean to be passed over.
fn split(text: &str, is_page: bool) -> (Vec<Placed>, Vec<String>) {
    let all = claims::of_document(text);
    let is_command = |claim: &Claim| {
        is_page
            && claim.kind == ClaimKind::Code
            && (SHELLS.contains(&claim.language()) || claim.plain_text().starts_with("$ "))
    };
    let states_nothing = |(at, Placed { claim, .. }): (usize, &Placed)| {
        let is_address = claim.text.contains("://") && !claim.text.contains(' ') && claim.text.is_ascii();
        let leads_to_command =
            claim.text.ends_with([':', '：']) && all.get(at + 1).is_some_and(|next| is_command(&next.claim));
        match claim.kind {
            ClaimKind::Heading => true,
            ClaimKind::Code => is_command(claim),
            _ if claim.text.ends_with(['?', '？']) || is_address || leads_to_command => true,
            _ => {
                (claim.introduces() || (is_page && PRAISE.is_match(&claim.text)))
                    && Literals::of_prose(&claim.text).is_empty()
            }
        }
    };
    let are_none: Vec<_> = all.iter().enumerate().map(states_nothing).collect();
    if !are_none.contains(&false) && !is_page {
        return (all, Vec::new());
    }
    let (others, claims): (Vec<_>, Vec<_>) = all.into_iter().zip(are_none).partition(|(_, is_none)| *is_none);
    let texts = others.into_iter().map(|(placed, _)| placed.claim.text);
    (claims.into_iter().map(|(placed, _)| placed).collect(), texts.collect())
}

fn named_evidence(sourcing: &Sourcing, sources: &[String]) -> Result<Evidence> {
    let corpus = sourcing.corpus;
    let (mut evidence, mut size) = (Evidence::default(), 0);
    for source in sources {
        let Location { path, start_line, end_line, .. } = Location::parse(source);
        let path = source_path(corpus, &path)?;
        ensure!(!sourcing.is_origin(&path), "{path} cannot be evidence for itself; name another source");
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
