//! The arithmetic of the figures.

use std::collections::HashSet;
use std::time::Duration;

use serde::Serialize;

use super::DEPTH;
use super::questions::Question;
use crate::Hit;

/// All are over the first ten hits, in which a file counts once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Retrieval {
    pub ndcg10: f64,
    pub recall10: f64,
    pub mrr10: f64,
}

#[derive(Serialize)]
pub struct Latency {
    pub median_ms: u128,
    pub p95_ms: u128,
}

impl Retrieval {
    pub(super) fn of(question: &Question, hits: &[Hit]) -> Self {
        let mut credited = HashSet::new();
        let gain = |hit: &Hit| question.gain(&hit.location());
        let gains = hits
            .iter()
            .map(|hit| if gain(hit) > 0.0 && credited.insert(&hit.path) { gain(hit) } else { 0.0 });
        Self::from_gains(&gains.collect::<Vec<_>>(), question.gains.values().copied().collect())
    }

    fn from_gains(found: &[f64], mut wanted: Vec<f64>) -> Self {
        wanted.sort_by(|a, b| b.total_cmp(a));
        let discounted = |gains: &[f64]| {
            gains.iter().take(DEPTH).zip(2..).map(|(gain, rank)| gain / f64::from(rank).log2()).sum::<f64>()
        };
        Self {
            ndcg10: discounted(found) / discounted(&wanted),
            recall10: found.iter().filter(|&&gain| gain > 0.0).count() as f64 / wanted.len() as f64,
            mrr10: found.iter().position(|&gain| gain > 0.0).map_or(0.0, |at| 1.0 / (at + 1) as f64),
        }
    }

    pub(super) fn mean(all: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| mean(all.iter().map(figure)).unwrap_or_default();
        Self { ndcg10: of(|one| one.ndcg10), recall10: of(|one| one.recall10), mrr10: of(|one| one.mrr10) }
    }
}

impl Latency {
    pub(super) fn of(mut times: Vec<Duration>) -> Self {
        times.sort();
        let percentile =
            |percent: usize| times.get(times.len() * percent / 100).map_or(0, Duration::as_millis);
        Self { median_ms: percentile(50), p95_ms: percentile(95) }
    }
}

/// To three decimals; nothing for no values.
pub fn mean(values: impl Iterator<Item = impl Into<f64>>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value.into(), count + 1));
    (count > 0).then(|| (sum / f64::from(count) * 1e3).round() / 1e3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_of_two_files_in_third_place() {
        let figures = Retrieval::mean(&[Retrieval::from_gains(&[0.0, 0.0, 1.0], vec![1.0, 1.0])]);
        assert_eq!(figures, Retrieval { ndcg10: 0.307, recall10: 0.5, mrr10: 0.333 });
    }
}
