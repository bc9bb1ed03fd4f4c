//! Which quote is best, does it answer, and are the files on the subject at all?
//!
//! Each is a weighted sum of signals. `bench/fit.py` fits the weights in `judges.json` to labelled
//! questions, once for each set of models that kb may have at hand.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::signals::{Candidate, Signals};

/// Shares below this are all as good as none.
const LEAST_SHARE: f32 = 0.001;

/// The best informed come first, and the last needs no model.
static JUDGES: LazyLock<Vec<Judge>> =
    LazyLock::new(|| serde_json::from_str(include_str!("judges.json")).expect("the judges are valid"));

#[derive(Deserialize)]
pub struct Judge {
    /// The reranker whose logits it was fitted to. Those of another mean something else.
    reranker: Option<String>,
    /// Over a quote's signals.
    quote: Weights,
    /// The score of a stand-in for the quotes that a larger workspace would have offered. Without it,
    /// the only sentence of a small one would always stand out.
    rival: f32,
    /// Over another quote's signals, and how it stands to the best: the log odds that it adds to the answer.
    further: Weights,
    /// Over the best quote's signals and its `share`. Above 0, it surely answers.
    sure: Weights,
    /// Over those, and what the other quotes have that it lacks. Above 0, the question takes more than one fact.
    several: Weights,
    /// Over each signal's highest value among the quotes. Below 0, the files are on other subjects.
    subject: Weights,
    /// A passage with this logit is on the subject, however few words it shares with the question.
    on_subject_logit: Option<f32>,
}

#[derive(Deserialize)]
struct Weights {
    #[serde(default)]
    bias: f32,
    #[serde(flatten)]
    by_signal: BTreeMap<String, f32>,
}

impl Judge {
    /// The first judge for which all signals are there.
    pub fn able_to_weigh(candidates: &[Candidate], reranker: Option<&str>) -> &'static Self {
        let is_able = |judge: &&Self| {
            let has = |name: &String| candidates.iter().all(|one| one.signals.contains_key(name.as_str()));
            judge.reranker.as_deref().is_none_or(|own| Some(own) == reranker)
                && judge.quote.by_signal.keys().all(has)
        };
        JUDGES.iter().find(is_able).expect("the last judge needs no model")
    }

    /// Gives each candidate its share: the chance that it is the one that answers. The best comes first.
    pub fn rank(&self, candidates: &mut [Candidate]) {
        let scores: Vec<_> = candidates.iter().map(|one| self.quote.sum(&one.signals)).collect();
        let highest = scores.iter().copied().fold(self.rival, f32::max);
        let total: f32 = scores.iter().chain([&self.rival]).map(|score| (score - highest).exp()).sum();
        for (candidate, score) in candidates.iter_mut().zip(scores) {
            candidate.chance = (score - highest).exp() / total;
            candidate.signals.extend([
                ("share", candidate.chance),
                ("log_share", (candidate.chance / LEAST_SHARE).ln_1p()),
            ]);
        }
        candidates.sort_by(|a, b| b.chance.total_cmp(&a.chance));
    }

    /// A quote adds to the best one at least if it is the one that answers.
    pub fn chance_to_add(&self, signals: &Signals) -> f32 {
        (1.0 / (1.0 + (-self.further.sum(signals)).exp())).max(*signals.get("share").unwrap_or(&0.0))
    }

    pub fn sure(&self, best: &Signals) -> f32 {
        self.sure.sum(best)
    }

    pub fn several(&self, best: &Signals) -> f32 {
        self.several.sum(best)
    }

    pub fn subject(&self, candidates: &[Candidate]) -> f32 {
        let mut highest = Signals::new();
        for (name, value) in candidates.iter().flat_map(|one| &one.signals) {
            highest.entry(name).and_modify(|known| *known = known.max(*value)).or_insert(*value);
        }
        let by_logit = self.on_subject_logit.map_or(f32::MIN, |bar| highest["passage_logit"] - bar);
        self.subject.sum(&highest).max(by_logit)
    }
}

impl Weights {
    /// A quote that the second hop found has no share.
    fn sum(&self, signals: &Signals) -> f32 {
        let term = |(name, weight): (&String, &f32)| weight * signals.get(name.as_str()).unwrap_or(&0.0);
        self.bias + self.by_signal.iter().map(term).sum::<f32>()
    }
}
