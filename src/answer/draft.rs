//! An answer as it grows: prose goes in, and only the claims that hold come out.
//!
//! A verdict or a calculation that no passage states keeps its place until the facts around it are checked.
//!
//! In a conversation, a sentence need not cite. Then each figure and identifier in it must come from
//! the user or from a tool's result, and it is shown as unchecked.

use std::collections::{HashSet, VecDeque};
use std::sync::LazyLock;

use regex::Regex;

use super::check::{CheckedClaim, Checker, Verdict};
use super::claims::{Claim, ClaimKind, Splitter};
use super::conclusion::{Grounds, Ruling, is_announced, is_worded_as_verdict, wrong_sum};
use super::data::Filling;
use super::evidence::{Evidence, Marker};
use super::queue::{Queue, repaired_by};
use super::table_use::{ADD_WITH_SQL, TableUse};
use super::{Citation, Rejected, Segment, SegmentKind, Shape};
use crate::collection::Corpus;
use crate::remark::{Remark, remark};

/// What a model is told to reply when the evidence does not answer.
pub const NOT_FOUND: &str = "NOT_FOUND";
/// What starts a line that names a part of the question which the evidence does not answer.
pub const MISSING: &str = "MISSING";

/// The same in a model's own words. It decides the answer's status, and excuses no figure.
static ADMISSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?ix)^\W*(?:(?:sorry|unfortunately|抱歉)\W*)?(?:
            i\ (?:found\ no|(?:could|did|can|do)\ ?n?[o'’]t\ (?:find|see)|was\ unable\ to\ find)
          | (?:the|your|these)\ (?:files|docs|documents|passages|sources|evidence)\ (?:do(?:es)?\ ?n[o'’]t|says?\ nothing|ha(?:s|ve)\ no)
          | (?:我|文件|文档|资料)?在?(?:文件|文档|资料)?[中里]?(?:没有?|未|无法)能?(?:找到|查到|提到|提及) | 我?找不到 )",
    )
    .expect("the pattern is valid")
});

/// What a conversation allows beside cited claims.
pub struct Latitude {
    /// All that the user and the tools have said, apart from the passages.
    pub given: String,
    /// The steps of a plan propose what does not exist yet, and the user must see all of them.
    pub is_plan: bool,
}

/// A sentence that may be a conclusion.
struct Candidate {
    claim: Claim,
    /// What the check made of it, if it cites.
    checked: Option<CheckedClaim>,
}

pub struct Draft<'a> {
    /// The claims that held, in their order.
    pub queue: Queue,
    pub rejected: Vec<Rejected>,
    /// Those of them that have citations, and those that have none.
    pub supported: Vec<String>,
    pub uncited: Vec<String>,
    /// The parts of the question that the model found nothing for.
    pub missing: Vec<String>,
    /// Whether the model said that the evidence does not answer.
    pub says_not_found: bool,
    pub checker: Checker<'a>,
    pub(super) tables: TableUse<'a>,
    /// Takes the reply instead, where the answer is to be data.
    pub(super) filling: Option<Filling<'a>>,
    evidence: &'a Evidence,
    pub(super) grounds: Grounds,
    /// Each has a place reserved in the queue.
    candidates: VecDeque<Candidate>,
    /// Verdicts that failed for want of checked facts, which a repair may yet bring.
    groundless: Vec<Claim>,
    is_conversation: bool,
    is_plan: bool,
    splitter: Splitter,
    /// Claims without markers that may yet share those of a later one: a list, and what introduces it.
    held: Vec<Claim>,
    /// The markers that a list or a block of code takes from the sentence before it.
    inherited: Vec<Marker>,
    /// No claim of this reply has been judged yet, so the next may be its verdict.
    is_at_start: bool,
    /// The line so far names what is missing.
    is_naming_missing: bool,
    /// What earlier replies have shown, which a repair often repeats.
    shown_before: HashSet<String>,
}

impl<'a> Draft<'a> {
    /// Without `latitude`, every claim must cite.
    pub fn new(corpus: &'a Corpus, evidence: &'a Evidence, latitude: Option<Latitude>) -> Self {
        let mut grounds = Grounds::default();
        if let Some(Latitude { given, .. }) = &latitude {
            // The model is told which folder it works in, and the digits of that are no figures.
            grounds.give(&given.replace(&*corpus.workspace.root.to_string_lossy(), "."));
        }
        Self {
            grounds,
            candidates: VecDeque::new(),
            groundless: Vec::new(),
            is_at_start: true,
            queue: Queue::default(),
            rejected: Vec::new(),
            supported: Vec::new(),
            uncited: Vec::new(),
            missing: Vec::new(),
            says_not_found: false,
            checker: Checker::new(corpus, evidence),
            tables: TableUse::new(evidence, latitude.is_some()),
            filling: None,
            evidence,
            is_plan: latitude.as_ref().is_some_and(|latitude| latitude.is_plan),
            is_conversation: latitude.is_some(),
            splitter: Splitter::default(),
            held: Vec::new(),
            inherited: Vec::new(),
            is_naming_missing: false,
            shown_before: HashSet::new(),
        }
    }

    pub fn is_conversation(&self) -> bool {
        self.is_conversation
    }

    /// Takes the next piece of a reply, and returns what can be shown because of it.
    pub fn push(&mut self, text: &str) -> Vec<Segment> {
        if let Some(filling) = &mut self.filling {
            filling.reply += text;
            return Vec::new();
        }
        let claims = self.splitter.push(text);
        self.add(claims)
    }

    /// Ends a reply. What is pushed after this starts a new paragraph.
    pub fn finish(&mut self) -> Vec<Segment> {
        if let Some(filling) = &mut self.filling {
            self.rejected = filling.check(&mut self.checker);
        }
        let claims = self.splitter.finish();
        claims.into_iter().for_each(|claim| self.take(claim));
        self.release_held();
        self.settle_candidates(true);
        self.reconsider_verdicts();
        self.is_at_start = true;
        self.inherited.clear();
        self.shown_before.extend(self.uncited.iter().cloned());
        self.is_naming_missing = false;
        self.queue.end_reply();
        self.queue.release()
    }

    /// Takes claims that are already split.
    pub(super) fn add(&mut self, claims: Vec<Claim>) -> Vec<Segment> {
        claims.into_iter().for_each(|claim| self.take(claim));
        self.queue.release()
    }

    /// A model also puts the word into a sentence. The files may have it too, as the name of a status.
    fn is_denial(&self, claim: &Claim) -> bool {
        let chunks = || self.evidence.passages().iter().flat_map(|passage| &passage.chunks);
        claim.text.trim_start_matches(['*', '`']).starts_with(NOT_FOUND)
            || (claim.kind == ClaimKind::Sentence
                && claim.text.contains(NOT_FOUND)
                && !chunks().any(|chunk| chunk.text.contains(NOT_FOUND)))
    }

    fn take(&mut self, mut claim: Claim) {
        if claim.markers.is_empty() && self.is_denial(&claim) {
            self.says_not_found = true;
            return;
        }
        if self.take_missing(&claim) {
            return;
        }
        if claim.lead.starts_with("\n\n") && self.grounds.has_facts() {
            self.settle_candidates(false);
        }
        let is_in_block = matches!(claim.kind, ClaimKind::Item | ClaimKind::Row | ClaimKind::Code);
        let has_own_markers = !claim.markers.is_empty();
        if is_in_block && !has_own_markers {
            claim.markers.clone_from(&self.inherited);
        } else if !is_in_block || self.inherited.is_empty() || claim.kind == ClaimKind::Item {
            self.inherited.clone_from(&claim.markers);
        }
        if !is_in_block && !self.held.iter().all(|claim| claim.markers.is_empty() && claim.introduces()) {
            self.release_held();
        }

        if claim.markers.is_empty() {
            let can_wait = is_in_block || claim.introduces();
            self.held.push(claim);
            if !can_wait {
                self.release_held();
            }
            return;
        }
        for mut earlier in std::mem::take(&mut self.held) {
            earlier.markers.clone_from(&claim.markers);
            self.judge(earlier, false);
        }
        self.judge(claim, has_own_markers);
    }

    /// Whether the claim is a line that names what is missing, or the rest of one.
    fn take_missing(&mut self, claim: &Claim) -> bool {
        let named = claim.text.trim_start_matches(['*', '`']).strip_prefix(MISSING);
        let named = named.filter(|rest| rest.trim_start_matches(['*', '`']).starts_with([':', '：']));
        let goes_on = self.is_naming_missing && claim.lead == " " && claim.markers.is_empty();
        match (named, self.missing.last_mut().filter(|_| goes_on)) {
            (Some(part), _) => {
                self.missing.push(part.trim_start_matches([':', '：', '*', '`', ' ']).to_owned())
            }
            (None, Some(part)) => *part += &format!(" {}", claim.text),
            (None, None) => {}
        }
        self.is_naming_missing = named.is_some() || goes_on;
        self.says_not_found |= self.is_naming_missing;
        self.is_naming_missing
    }

    fn judge(&mut self, claim: Claim, has_own_markers: bool) {
        if self.is_plan && !has_own_markers {
            return self.take_uncited(claim);
        }
        let checked = self.checker.check(&claim);
        let is_first = std::mem::take(&mut self.is_at_start);
        let may_conclude = is_announced(&claim)
            || self.grounds.is_working(&claim)
            || (is_first && checked.status == Verdict::Unsupported && claim.kind == ClaimKind::Sentence);
        match checked.status {
            Verdict::Supported => {
                self.show_introductions();
                self.keep_supported(&claim, checked);
            }
            Verdict::Unchecked => {
                self.show_introductions();
                self.keep(&claim, SegmentKind::Unchecked, Vec::new());
            }
            _ if may_conclude
                && !claim.introduces()
                && self.checker.cites_sources(&claim)
                && has_own_markers =>
            {
                self.show_introductions();
                self.defer(claim, Some(checked));
            }
            _ if may_conclude && !claim.introduces() && !has_own_markers => {
                self.show_introductions();
                self.take_uncited(Claim { markers: Vec::new(), ..claim });
            }
            // The model did not say that the markers of its neighbour are for this one too.
            Verdict::Unsupported if self.is_conversation() && !has_own_markers => {
                self.show_introductions();
                self.take_uncited(Claim { markers: Vec::new(), ..claim });
            }
            Verdict::Unsupported if claim.introduces() => match self.checker.check_introduction(&claim) {
                Ok(()) => self.held.push(claim),
                Err(reason) => self.reject(&claim, reason),
            },
            _ => self.reject(&claim, checked.reason),
        }
    }

    /// An introduction is shown only before something that is.
    fn show_introductions(&mut self) {
        for introduction in std::mem::take(&mut self.held) {
            self.keep(&introduction, SegmentKind::Unchecked, Vec::new());
        }
    }

    fn release_held(&mut self) {
        for claim in std::mem::take(&mut self.held) {
            match claim.markers.is_empty() {
                true => self.take_uncited(claim),
                false => self.reject(&claim, remark!("nothing that it introduces holds")),
            }
        }
    }

    fn take_uncited(&mut self, claim: Claim) {
        let is_admission = ADMISSION.is_match(&claim.text);
        self.says_not_found |= is_admission;
        let is_verdict = is_announced(&claim) || (self.is_at_start && self.grounds.echoes_question(&claim));
        self.is_at_start &= claim.introduces();
        // Small talk, plans and drafts are shown at once.
        let is_own_work = match claim.kind {
            ClaimKind::Code => !matches!(claim.language(), "" | "text"),
            ClaimKind::Sentence => false,
            _ => self.is_plan,
        };
        let is_about_files = !self.evidence.passages().is_empty()
            && (self.grounds.has_facts() || is_verdict || !self.grounds.new_figures(&claim).is_empty());
        match self.is_conversation {
            false if is_admission => self.queue.pass_over(&claim.lead),
            true if is_own_work => match wrong_sum(&claim.plain_text()) {
                Some(reason) => self.reject(&claim, reason),
                None => self.keep(&claim, SegmentKind::Unchecked, Vec::new()),
            },
            true if !is_about_files && self.candidates.is_empty() => {
                let ruling = self.grounds.rule_on(&claim, "", &mut self.checker);
                self.conclude(Candidate { claim, checked: None }, ruling);
            }
            _ => self.defer(claim, None),
        }
    }

    fn defer(&mut self, claim: Claim, checked: Option<CheckedClaim>) {
        self.queue.reserve();
        self.candidates.push_back(Candidate { claim, checked });
    }

    /// Before the reply's end, a conclusion that does not hold yet waits for more facts.
    fn settle_candidates(&mut self, is_final: bool) {
        // A result may stand before its working.
        self.candidates.iter().for_each(|candidate| self.grounds.work_out(&candidate.claim));
        while let Some(candidate) = self.candidates.pop_front() {
            let citations = candidate.checked.iter().flat_map(|checked| &checked.citations);
            let cited: String = citations.flat_map(|citation| [&citation.quote, " "]).collect();
            let ruling = self.grounds.rule_on(&candidate.claim, &cited, &mut self.checker);
            let is_settled = matches!(ruling, Ruling::Holds(_))
                || (self.is_conversation && matches!(ruling, Ruling::Groundless));
            if !is_settled && !is_final {
                return self.candidates.push_front(candidate);
            }
            let tail = self.queue.reopen();
            self.conclude(candidate, ruling);
            self.queue.resume(tail);
        }
    }

    /// Those of this reply have had all the facts that there are, so they wait for the next.
    fn reconsider_verdicts(&mut self) {
        for verdict in std::mem::take(&mut self.groundless) {
            if self.rejected.iter().any(|rejected| rejected.text == verdict.text) {
                self.groundless.push(verdict);
            } else if let Ruling::Holds(kind) = self.grounds.rule_on(&verdict, "", &mut self.checker) {
                self.keep(&verdict, kind, Vec::new());
            }
        }
    }

    fn conclude(&mut self, Candidate { claim, checked }: Candidate, ruling: Ruling) {
        let is_framing = claim.introduces() || ADMISSION.is_match(&claim.text);
        let reason = match (ruling, checked) {
            (Ruling::Holds(SegmentKind::Computed), _) if self.tables.has_several_rows() => {
                ADD_WITH_SQL.into()
            }
            (Ruling::Holds(kind), _) => {
                return self.keep(&claim, if is_framing { SegmentKind::Unchecked } else { kind }, Vec::new());
            }
            (Ruling::Refuted(reason), None) if !self.is_conversation || claim.kind == ClaimKind::Code => {
                reason
            }
            (Ruling::Refuted(reason), Some(_)) if is_announced(&claim) || self.grounds.is_working(&claim) => {
                reason
            }
            (_, Some(checked)) => checked.reason,
            (Ruling::Groundless, None)
                if self.is_conversation
                    || (is_framing && !self.candidates.is_empty() && self.grounds.has_facts()) =>
            {
                return self.keep(&claim, SegmentKind::Unchecked, Vec::new());
            }
            (Ruling::Foreign(_), None) if self.is_conversation && claim.kind == ClaimKind::Code => {
                return self.keep(&claim, SegmentKind::Unchecked, Vec::new());
            }
            (Ruling::Refuted(reason), None) => return self.cite_or_reject(&claim, reason),
            (Ruling::Foreign(what), None) if self.is_conversation => {
                let reason =
                    remark!("{what} comes from no cited text, no tool's result and not from the user", what);
                return self.cite_or_reject(&claim, reason);
            }
            (ruling, None) => {
                // A bare "No." has no words by which it could find its place again.
                let has_place = stands_in_for(&claim.text, &claim);
                if matches!(ruling, Ruling::Groundless) && is_worded_as_verdict(&claim) && has_place {
                    self.groundless.push(claim.clone());
                }
                remark!("it has no citation")
            }
        };
        self.reject(&claim, reason);
    }

    /// A passage has many figures, so one that it gives counts only if the passage bears the sentence out.
    fn cite_or_reject(&mut self, claim: &Claim, reason: Remark) {
        let checked = self.checker.check(&Claim { markers: self.evidence.markers(), ..claim.clone() });
        match checked.status {
            Verdict::Supported => self.keep_supported(claim, checked),
            _ => self.reject(claim, reason),
        }
    }

    fn keep_supported(&mut self, claim: &Claim, checked: CheckedClaim) {
        self.tables.note(&checked);
        let kind = if checked.result.is_some() { SegmentKind::Computed } else { SegmentKind::Stated };
        self.keep(claim, kind, checked.citations);
    }

    fn keep(&mut self, claim: &Claim, kind: SegmentKind, citations: Vec<Citation>) {
        let (text, is_cited) = (&claim.text, !citations.is_empty());
        // A model that loops, or that repeats itself in a repair, is heard once.
        if if is_cited { self.supported.contains(text) } else { self.shown_before.contains(text) } {
            return self.queue.pass_over(&claim.lead);
        }
        self.groundless.retain(|verdict| !stands_in_for(text, verdict));
        let shape = match claim.kind {
            ClaimKind::Code => Shape::Code,
            ClaimKind::Row => Shape::Row,
            ClaimKind::Heading if claim.is_table_head() => Shape::Header,
            ClaimKind::Heading => Shape::Heading,
            _ => Shape::Text,
        };
        if is_cited {
            self.supported.push(text.clone());
            self.grounds.count_lists(claim, self.evidence);
            self.grounds.add_fact(claim, citations.iter().map(|citation| citation.quote.as_str()));
        } else {
            self.uncited.push(text.clone());
        }
        // The names of a table's columns state nothing.
        let kind = if shape == Shape::Header { SegmentKind::Note } else { kind };
        self.queue.keep(Segment::new(kind, shape, &claim.lead, text), citations);
    }

    fn reject(&mut self, claim: &Claim, reason: Remark) {
        self.queue.fail(&claim.lead, &claim.text);
        if self.rejected.iter().all(|known| known.text != claim.text) {
            self.rejected.push(Rejected { text: claim.text.clone(), reason });
        }
    }
}

fn stands_in_for(repair: &str, failed: &Claim) -> bool {
    repaired_by(repair, std::iter::once(failed.text.as_str())).is_some()
}
