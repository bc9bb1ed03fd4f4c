//! Checked claims on their way into an answer. Those after a failed claim wait, so that its repair can take its place.

use std::collections::{HashSet, VecDeque};

use super::{Citation, Segment};
use crate::text::Analyzer;

/// A repaired claim stands in for a failed one only if it has this share of that one's words.
const LEAST_SHARED_WITH_REPAIR: f32 = 0.5;

#[derive(Default)]
pub struct Queue {
    /// What has left the queue, and is the answer so far.
    pub segments: Vec<Segment>,
    pub citations: Vec<Citation>,
    waiting: VecDeque<Slot>,
    /// The line break or bullet of a claim that was left out, which the next on its line takes over.
    unused_lead: String,
    is_repairing: bool,
}

enum Slot {
    Kept(Segment, Vec<Citation>),
    Failed {
        lead: String,
        text: String,
    },
    PassedOver {
        lead: String,
    },
    /// The place of a conclusion, which waits for the facts that follow it.
    Reserved,
}

pub struct Tail(VecDeque<Slot>);

impl Queue {
    pub fn keep(&mut self, segment: Segment, citations: Vec<Citation>) {
        let failed = self.waiting.iter().map(|slot| match slot {
            Slot::Failed { text, .. } if self.is_repairing => text.as_str(),
            _ => "",
        });
        match repaired_by(&segment.text, failed).and_then(|at| self.waiting.get_mut(at)) {
            Some(slot) => *slot = Slot::Kept(Segment { lead: slot.lead().to_owned(), ..segment }, citations),
            None => self.waiting.push_back(Slot::Kept(segment, citations)),
        }
    }

    pub fn fail(&mut self, lead: &str, text: &str) {
        self.waiting.push_back(Slot::Failed { lead: lead.to_owned(), text: text.to_owned() });
    }

    pub fn pass_over(&mut self, lead: &str) {
        self.waiting.push_back(Slot::PassedOver { lead: lead.to_owned() });
    }

    pub fn reserve(&mut self) {
        self.waiting.push_back(Slot::Reserved);
    }

    /// Makes the first reserved place the end of the queue, until what stood after it is given to [`Self::resume`].
    pub fn reopen(&mut self) -> Tail {
        let at = self.waiting.iter().position(|slot| matches!(slot, Slot::Reserved));
        let mut tail = self.waiting.split_off(at.unwrap_or(self.waiting.len()));
        tail.pop_front();
        Tail(tail)
    }

    pub fn resume(&mut self, Tail(tail): Tail) {
        self.waiting.extend(tail);
    }

    /// What comes after this is a repair, or else starts a new paragraph.
    pub fn end_reply(&mut self) {
        self.pass_over("\n\n");
        self.is_repairing = true;
    }

    /// The segments up to the first claim that may yet be repaired, or is not yet judged.
    pub fn release(&mut self) -> Vec<Segment> {
        self.release_first(
            self.waiting
                .iter()
                .take_while(|slot| !matches!(slot, Slot::Failed { .. } | Slot::Reserved))
                .count(),
        )
    }

    /// All that still waits, once no repair will come.
    pub fn release_all(&mut self) -> Vec<Segment> {
        self.release_first(self.waiting.len())
    }

    fn release_first(&mut self, count: usize) -> Vec<Segment> {
        let shown = self.segments.len();
        for slot in self.waiting.drain(..count).collect::<Vec<_>>() {
            self.add_lead(slot.lead());
            let Slot::Kept(segment, citations) = slot else { continue };
            let lead = std::mem::take(&mut self.unused_lead);
            let lead = if self.segments.is_empty() { lead.trim_start().to_owned() } else { lead };
            let citations = citations.into_iter().map(|citation| self.number(citation)).collect();
            self.segments.push(Segment { lead, citations, ..segment });
        }
        self.segments[shown..].to_vec()
    }

    /// The wider break wins, and the later bullet.
    fn add_lead(&mut self, lead: &str) {
        if lead != " " || self.unused_lead.is_empty() {
            let breaks = self.unused_lead.matches('\n').count().max(lead.matches('\n').count());
            self.unused_lead = "\n".repeat(breaks) + lead.trim_start_matches('\n');
        }
    }

    fn number(&mut self, citation: Citation) -> usize {
        let is_same = |known: &&Citation| Citation { id: known.id, ..citation.clone() } == **known;
        self.citations.iter().find(is_same).map(|known| known.id).unwrap_or_else(|| {
            self.citations.push(Citation { id: self.citations.len() + 1, ..citation });
            self.citations.len()
        })
    }
}

impl Slot {
    fn lead(&self) -> &str {
        match self {
            Self::Kept(Segment { lead, .. }, _) | Self::Failed { lead, .. } | Self::PassedOver { lead } => {
                lead
            }
            Self::Reserved => "",
        }
    }
}

/// The position of the failed claim that `repair` stands in for, if it does for any.
pub fn repaired_by<'a>(repair: &str, failed: impl Iterator<Item = &'a str>) -> Option<usize> {
    let mut analyzer = Analyzer::default();
    let words = analyzer.telling_words(repair);
    let share = |own: HashSet<String>| own.intersection(&words).count() as f32 / own.len().max(1) as f32;
    let shares = failed.map(|claim| share(analyzer.telling_words(claim))).enumerate();
    let best = shares.max_by(|one, other| one.1.total_cmp(&other.1));
    best.filter(|&(_, share)| share >= LEAST_SHARED_WITH_REPAIR).map(|(at, _)| at)
}
