//! From signals to an order.

use std::collections::HashMap;

use super::{Mode, Purpose, Ranked};

pub fn fuse(candidates: &mut [Ranked], mode: Mode, trust: f32) {
    for candidate in candidates.iter_mut() {
        let s = &candidate.signals;
        let words = 0.6 * s.keyword + 0.4 * s.file;
        let meaning = s.cosine.map_or(words, |cosine| (cosine / s.best_cosine.max(0.1)).max(0.0));
        let share = 0.55 * trust;
        candidate.score = match mode {
            Mode::Vector => s.cosine.unwrap_or_default(),
            _ => {
                ((1.0 - share) * words + share * meaning + 0.15 * s.definition + 0.1 * s.text.exact) * s.role
            }
        };
    }
    sort(candidates);
}

pub fn sort(candidates: &mut [Ranked]) {
    let place = |hit: &Ranked| (hit.path.clone(), hit.chunk.start_line, hit.chunk.text.clone());
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| place(a).cmp(&place(b))));
}

pub fn select(mut candidates: Vec<Ranked>, limit: usize, purpose: Purpose) -> Vec<Ranked> {
    if purpose == Purpose::Browsing {
        let mut seen: HashMap<String, i32> = HashMap::new();
        for candidate in &mut candidates {
            let repeats = seen.entry(candidate.path.clone()).or_default();
            if *repeats > 0 {
                let variety = 0.75;
                candidate.signals.variety = Some(variety);
                candidate.score *= variety;
            }
            *repeats += 1;
        }
        sort(&mut candidates);
    }
    candidates.truncate(limit + crate::tune::t("ALL", 0.0) as usize);
    candidates
}
