//! From signals to an order.

use std::collections::HashSet;

use super::{Mode, Purpose, Query, Ranked, Signals, role};
use crate::source::FileType;

/// What each signal adds, beside keywords and meaning, which together give at most 1.
struct Weights {
    title: f32,
    name: f32,
    path: f32,
    /// The factor for a file's later hits from other sections.
    repeat: f32,
}

const PROSE: Weights = Weights {
    title: 0.08,
    // A page's name and folders mostly repeat its title.
    name: 0.0,
    path: 0.0,
    // A manual's sections are separate answers, so they give way only to a near tie.
    repeat: 0.85,
};

const CODE: Weights = Weights {
    // A definition's name says what it does more exactly than a heading does.
    title: 0.15,
    // A source file is named for what it does, and its folders for where that belongs.
    name: 0.2,
    path: 0.3,
    repeat: SAME_PLACE,
};

/// Where the model can read the query, neither retriever is the better one.
const MEANING_SHARE: f32 = 0.5;
/// Where no chunk holds this much of the query, as across languages, keywords match only a stray
/// name or number, and meaning gets the larger share.
const LEAST_TELLING_COVERAGE: f32 = 0.2;
const MEANING_SHARE_WITHOUT_WORDS: f32 = 0.7;
/// How much a file's evidence counts against its chunk's: a subject runs through its whole file.
const FILE_SHARE: f32 = 0.5;
/// Lifts a definition over the uses that repeat its name.
const DEFINITION: f32 = 0.3;
/// A plain word occurs letter for letter in many passages, and that says little.
const EXACT: f32 = 0.1;
/// Whoever types a name, a number or a phrase wants that and no look-alike.
const EXACT_LITERAL: f32 = 0.6;
/// Enough to break a tie. Questions are seldom worded as their answers are.
const PHRASE: f32 = 0.03;
/// The factor for more of what has been shown: the same section, or the same file of code, in which
/// the rest is a scroll away.
const SAME_PLACE: f32 = 0.55;

/// Scores the candidates and sorts them. `trust` is how far the model could read the query.
pub fn fuse(candidates: &mut [Ranked], query: &Query, mode: Mode, trust: f32) {
    let has_word_match =
        candidates.iter().any(|candidate| candidate.signals.text.coverage >= LEAST_TELLING_COVERAGE);
    let meaning_share = trust * if has_word_match { MEANING_SHARE } else { MEANING_SHARE_WITHOUT_WORDS };
    // Against a manual that may answer a user's question, code gets no lead from its names and paths.
    let is_for_manual = role::is_users_question(query) && !candidates.iter().all(is_code);
    for candidate in candidates.iter_mut() {
        let weights = if is_for_manual { &PROSE } else { weights(candidate) };
        candidate.score = match mode {
            Mode::Vector => candidate.signals.cosine.unwrap_or_default(),
            _ => score(&candidate.signals, weights, query, meaning_share),
        };
    }
    sort(candidates);
}

fn score(signals: &Signals, weights: &Weights, query: &Query, meaning_share: f32) -> f32 {
    let text = &signals.text;
    let words = blend(signals.keyword, signals.file_keyword, FILE_SHARE);
    // A chunk that has no vector yet is taken to mean what it says.
    let meaning =
        signals.meaning.zip(signals.file_meaning).map_or(words, |(own, file)| blend(own, file, FILE_SHARE));
    let bonus = DEFINITION * signals.definition
        + if query.is_literal() { EXACT_LITERAL } else { EXACT } * text.exact
        + PHRASE * text.phrase
        + weights.title * text.title
        + weights.name * text.name
        + weights.path * text.path;
    (blend(words, meaning, meaning_share) + bonus) * signals.role.unwrap_or(1.0)
}

fn blend(first: f32, second: f32, share_of_second: f32) -> f32 {
    first + (second - first) * share_of_second
}

fn weights(candidate: &Ranked) -> &'static Weights {
    if is_code(candidate) { &CODE } else { &PROSE }
}

fn is_code(candidate: &Ranked) -> bool {
    FileType::of(&candidate.path).is_code()
}

pub fn sort(candidates: &mut [Ranked]) {
    fn place(hit: &Ranked) -> (&str, usize, &str) {
        (&hit.path, hit.chunk.start_line, &hit.chunk.text)
    }
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| place(a).cmp(&place(b))));
}

/// The best of the sorted candidates. For browsing, a file's later hits make room for other files.
pub fn select(mut candidates: Vec<Ranked>, limit: usize, purpose: Purpose) -> Vec<Ranked> {
    if purpose == Purpose::Browsing {
        let (mut files, mut sections) = (HashSet::new(), HashSet::new());
        for candidate in &mut candidates {
            let (path, title) = (&candidate.path, &candidate.chunk.title);
            let is_new_section = title.is_empty() || sections.insert((path.clone(), title.clone()));
            if !files.insert(path.clone()) {
                let factor = if is_new_section { weights(candidate).repeat } else { SAME_PLACE };
                candidate.signals.variety = Some(factor);
                candidate.score *= factor;
            }
        }
        sort(&mut candidates);
    }
    candidates.truncate(limit);
    candidates
}
