//! Which quote is best, does it answer, and are the files on the subject at all?
//!
//! Each is a weighted sum of signals. `bench/fit.py` fits the weights in `judges.json` to labelled
//! questions, once for each set of models that kb may have at hand.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::signals::Signals;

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
    /// Over the best quote's signals, and its `share`. Above 0, kb is sure.
    sure: Weights,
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

pub struct Judgement {
    /// For each quote, the chance that it is the one that answers.
    pub shares: Vec<f32>,
    pub sure: f32,
    pub subject: f32,
}

impl Judge {
    /// The first judge for which all signals are there.
    pub fn able_to_weigh(quotes: &[Signals], reranker: Option<&str>) -> &'static Self {
        let is_able = |judge: &&Self| {
            let mut needed = [&judge.quote, &judge.sure, &judge.subject]
                .into_iter()
                .flat_map(|weights| weights.by_signal.keys());
            judge.reranker.as_deref().is_none_or(|own| Some(own) == reranker)
                && needed.all(|name| {
                    name == "share" || quotes.iter().all(|signals| signals.contains_key(name.as_str()))
                })
        };
        JUDGES.iter().find(is_able).expect("the last judge needs no model")
    }

    pub fn weigh(&self, quotes: &[Signals]) -> Judgement {
        let scores: Vec<_> = quotes.iter().map(|signals| self.quote.sum(signals)).collect();
        let best = (0..quotes.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        let Some(best) = best else {
            return Judgement { shares: Vec::new(), sure: f32::MIN, subject: f32::MIN };
        };
        let odds = || scores.iter().map(|score| (score - scores[best]).exp());
        let total = odds().sum::<f32>() + (self.rival - scores[best]).exp();
        let shares: Vec<_> = odds().map(|odds| odds / total).collect();

        let mut highest = Signals::new();
        for (name, value) in quotes.iter().flatten() {
            highest.entry(name).and_modify(|known| *known = known.max(*value)).or_insert(*value);
        }
        let mut of_best = quotes[best].clone();
        of_best.insert("share", shares[best]);
        let by_logit = self.on_subject_logit.map_or(f32::MIN, |bar| highest["passage_logit"] - bar);
        Judgement { shares, sure: self.sure.sum(&of_best), subject: self.subject.sum(&highest).max(by_logit) }
    }
}

impl Weights {
    fn sum(&self, signals: &Signals) -> f32 {
        self.bias + self.by_signal.iter().map(|(name, weight)| weight * signals[name.as_str()]).sum::<f32>()
    }
}
