//! From signals to an order.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::meaning::Meaning;
use super::{Mode, Purpose, Query, Ranked, Signals, names, role};
use crate::source::FileType;
use crate::text::is_unspaced;

/// What each signal adds, beside keywords and meaning, which together give at most 1.
struct Weights {
    title: f32,
    name: f32,
    name_phrase: f32,
    path: f32,
    centrality: f32,
}

/// A heading tips the balance between sections, and a page's name mostly repeats it.
const PROSE: Weights = Weights { title: 0.08, name: 0.0, name_phrase: 0.0, path: 0.0, centrality: 0.0 };

const CODE: Weights = Weights {
    // A definition's name says what it does more exactly than a heading does.
    title: 0.15,
    // A source file is named for what it does, and its folders for where that belongs.
    name: 0.2,
    // "JSON object" spells `JsonObject`, and only has the words of `ObjectToJson`.
    name_phrase: 0.2,
    path: 0.3,
    // Of two files that match alike, the one that the rest leans on is more often wanted.
    centrality: 0.2,
};

/// A question of which some chunk holds this much is in that chunk's words. One of which no chunk
/// holds more than the lower share is in the asker's own.
const COVERAGE_IN_OWN_WORDS: Range<f32> = 0.55..0.85;
/// Where no chunk holds this much of the query, keywords match only a stray name or number.
const LEAST_TELLING_COVERAGE: f32 = 0.2;
/// The language of the text that a query is about is that of this many of the nearest chunks.
const NEAREST_FOR_LANGUAGE: usize = 20;

// Each pair is for a query in the files' words, and for a question in the asker's own.
/// At first neither retriever is the better one. Then keywords match mostly by chance.
const MEANING_SHARE: [f32; 2] = [0.5, 0.8];
/// The multilingual model is too weak to be followed further, however a question is worded.
const MULTILINGUAL_MEANING_SHARE: f32 = 0.5;
/// How much a file's evidence counts against its chunk's: a subject runs through its whole file,
/// while an answer is in one passage.
const FILE_SHARE: [f32; 2] = [0.5, 0.25];
/// A page's path mostly repeats its title. But it may hold the only word that a question shares with it.
const PATH_OF_PROSE: [f32; 2] = [0.0, 0.2];
/// A manual's examples repeat the names in a question more often than the prose that answers it.
const EXAMPLE: [f32; 2] = [0.0, 0.15];
/// Across languages, keywords find only the code examples.
const MEANING_SHARE_ACROSS_LANGUAGES: f32 = 0.85;
/// A list of links has the words of the pages that it points to, and a reply those of the mail that it quotes.
/// Each should come after its source.
const HOLLOW: f32 = 0.4;
/// Ordinary prose has up to this much of its text in links.
const USUAL_HOLLOW_SHARE: f32 = 0.3;
/// Lifts a definition over the uses that repeat its name.
const DEFINITION: f32 = 0.3;
/// A query of which identifiers make up this much is about them, and what holds one comes before all that does not.
/// A longer query is about something in them, which the middle of a function may have without its name.
const LEAST_SHARE_TO_BE_NAMED: f32 = 0.55;
/// All of the query, but for rounding in the sum of its terms' weights.
const WHOLE_QUERY: f32 = 0.99;
/// The file that implements something matches in several places, and one that mentions it in one.
const SUPPORT: f32 = 0.1;
/// How many further chunks give that support. With more, a file would gain by its length alone.
const RUNNERS_UP: usize = 3;
/// Enough to find the source of a few pasted words. A single word occurs letter for letter in many passages.
const EXACT: f32 = 0.1;
/// Whoever types a name, a number or a phrase wants that and no look-alike.
const EXACT_LITERAL: f32 = 0.6;
/// Enough to break a tie. Questions are seldom worded as their answers are.
const PHRASE: f32 = 0.03;
/// The factor for more of what has been shown: the same section, or the same file of code, in which
/// the rest is a scroll away.
const SAME_PLACE: f32 = 0.55;
/// A manual's sections are separate answers, so they give way only to a near tie.
const OTHER_SECTION: f32 = 0.85;

/// How a query's words stand to those of the files. The weights follow it.
#[derive(Clone, Copy, Default)]
pub struct Wording {
    /// From 0 for keywords or the files' own words, to 1 for a question in other words.
    pub own_words: f32,
    is_across_languages: bool,
}

impl Wording {
    pub fn of(query: &Query, candidates: &[Ranked]) -> Self {
        let coverage = candidates.iter().map(|candidate| candidate.signals.text.coverage).fold(0.0, f32::max);
        let mut nearest: Vec<_> =
            candidates.iter().filter_map(|one| Some((one.signals.cosine?, &one.chunk))).collect();
        nearest.sort_by(|a, b| b.0.total_cmp(&a.0));
        nearest.truncate(NEAREST_FOR_LANGUAGE);
        let is_chinese = query.text.contains(is_unspaced);
        let foreign = nearest.iter().filter(|(_, chunk)| {
            (chunk.title.contains(is_unspaced) || chunk.text.contains(is_unspaced)) != is_chinese
        });
        let is_across_languages = coverage < LEAST_TELLING_COVERAGE || foreign.count() * 2 > nearest.len();

        let Range { start, end } = COVERAGE_IN_OWN_WORDS;
        let own_words = match query.is_question {
            false => 0.0,
            true if is_across_languages => 1.0,
            true => ((end - coverage) / (end - start)).clamp(0.0, 1.0),
        };
        Self { own_words, is_across_languages }
    }

    /// The value for this query, of a pair of weights.
    pub fn pick(self, [in_files_words, in_own_words]: [f32; 2]) -> f32 {
        blend(in_files_words, in_own_words, self.own_words)
    }

    fn meaning_share(self, meaning: &Meaning) -> f32 {
        let share = match meaning.model.is_multilingual {
            _ if self.is_across_languages => MEANING_SHARE_ACROSS_LANGUAGES,
            true => MULTILINGUAL_MEANING_SHARE,
            false => self.pick(MEANING_SHARE),
        };
        share * meaning.trust
    }
}

/// Scores the candidates and sorts them.
pub fn fuse(
    candidates: &mut [Ranked],
    query: &Query,
    wording: Wording,
    mode: Mode,
    meaning: Option<&Meaning>,
) {
    let meaning_share = meaning.map_or(0.0, |meaning| wording.meaning_share(meaning));
    let prose = Weights { path: wording.pick(PATH_OF_PROSE), ..PROSE };
    // Against a manual that may answer a user's question, code gets no lead from its names and paths.
    let is_for_manual = role::is_users_question(query) && !candidates.iter().all(is_code);
    for candidate in candidates.iter_mut() {
        let weights = if is_code(candidate) && !is_for_manual { &CODE } else { &prose };
        candidate.score = match mode {
            Mode::Vector => candidate.signals.cosine.unwrap_or_default(),
            _ => score(&candidate.signals, weights, query, meaning_share, wording),
        };
    }
    if mode == Mode::Vector {
        candidates.iter_mut().for_each(|one| (one.signals.identifier, one.signals.file_name) = (0.0, 0.0));
    } else {
        weigh_files(candidates, if is_for_manual { 0.0 } else { SUPPORT });
    }
    sort(candidates);
}

/// Adds each source file's support to its chunks, and leaves a file's name to its best chunk.
fn weigh_files(candidates: &mut [Ranked], support: f32) {
    sort(candidates);
    let best = candidates.iter().map(|one| one.score).fold(f32::MIN_POSITIVE, f32::max);
    let mut scores: HashMap<String, Vec<f32>> = HashMap::new();
    for candidate in candidates.iter_mut() {
        let of_file = scores.entry(candidate.path.clone()).or_default();
        // A test of `config` may be called that too.
        let is_namesake = candidate.signals.file_name == names::STEM
            && is_code(candidate)
            && role::is_test_or_example(&candidate.path, "");
        if !of_file.is_empty() || is_namesake {
            candidate.signals.file_name = 0.0;
        }
        of_file.push(candidate.score);
    }
    scores.values_mut().for_each(|scores| scores.sort_by(|a, b| b.total_cmp(a)));
    for candidate in candidates.iter_mut().filter(|one| is_code(one)) {
        let runners_up: f32 = scores[&candidate.path].iter().skip(1).take(RUNNERS_UP).sum();
        candidate.signals.support = runners_up / RUNNERS_UP as f32 / best;
        candidate.score += support * candidate.signals.support;
    }
}

/// What the query names comes first, whatever the scores. From the last to the first.
#[derive(PartialEq, PartialOrd)]
enum Precedence {
    Unnamed,
    /// It has another form of the identifier, such as its plural.
    OtherForm,
    /// It has the query letter for letter.
    Exact,
    /// It defines the identifier that is the whole query.
    Definition,
    /// By how surely the query is its file's name.
    File(f32),
}

impl Signals {
    pub(super) fn holds_named_identifier(&self) -> bool {
        self.identifier >= LEAST_SHARE_TO_BE_NAMED
    }

    fn precedence(&self) -> Precedence {
        let is_sought_definition =
            self.identifier > WHOLE_QUERY && self.definition > 0.0 && self.role.is_none();
        match self.holds_named_identifier() {
            _ if self.file_name > 0.0 => Precedence::File(self.file_name),
            true if is_sought_definition => Precedence::Definition,
            true if self.text.exact > 0.0 => Precedence::Exact,
            true => Precedence::OtherForm,
            false => Precedence::Unnamed,
        }
    }
}

fn score(signals: &Signals, weights: &Weights, query: &Query, meaning_share: f32, wording: Wording) -> f32 {
    let (text, file_share) = (&signals.text, wording.pick(FILE_SHARE));
    let words = blend(signals.keyword, signals.file_keyword, file_share);
    // A chunk that has no vector yet is taken to mean what it says.
    let meaning =
        signals.meaning.zip(signals.file_meaning).map_or(words, |(own, file)| blend(own, file, file_share));
    let bonus = DEFINITION * signals.definition
        + if query.is_literal() { EXACT_LITERAL } else { EXACT } * text.exact
        + PHRASE * text.phrase
        + weights.title * text.title
        + weights.name * text.name
        + weights.name_phrase * text.name_phrase
        + weights.centrality * signals.centrality
        + weights.path * text.path;
    let hollow = ((text.hollow - USUAL_HOLLOW_SHARE) / (1.0 - USUAL_HOLLOW_SHARE)).max(0.0);
    let substance = (1.0 - HOLLOW * hollow) * (1.0 - wording.pick(EXAMPLE) * text.example);
    (blend(words, meaning, meaning_share) + bonus) * substance * signals.role.unwrap_or(1.0)
}

fn blend(first: f32, second: f32, share_of_second: f32) -> f32 {
    first + (second - first) * share_of_second
}

pub fn is_code(candidate: &Ranked) -> bool {
    FileType::of(&candidate.path).is_code()
}

pub fn sort(candidates: &mut [Ranked]) {
    fn place(hit: &Ranked) -> (&str, usize, &str) {
        (&hit.path, hit.chunk.start_line, &hit.chunk.text)
    }
    candidates.sort_by(|a, b| {
        let by_precedence =
            b.signals.precedence().partial_cmp(&a.signals.precedence()).unwrap_or(Ordering::Equal);
        by_precedence.then(b.score.total_cmp(&a.score)).then_with(|| place(a).cmp(&place(b)))
    });
}

/// The best of the sorted candidates. For browsing, a file's later hits make room for other files,
/// unless the query is a question in its own words: that wants a passage, and the right one is often the second.
pub fn select(mut candidates: Vec<Ranked>, limit: usize, wording: Wording, purpose: Purpose) -> Vec<Ranked> {
    if purpose == Purpose::Browsing {
        let (mut files, mut sections) = (HashSet::new(), HashSet::new());
        for candidate in &mut candidates {
            let (path, title) = (&candidate.path, &candidate.chunk.title);
            let is_new_section = title.is_empty() || sections.insert((path.clone(), title.clone()));
            if !files.insert(path.clone()) {
                let repeat = if is_new_section && !is_code(candidate) { OTHER_SECTION } else { SAME_PLACE };
                let factor = wording.pick([repeat, 1.0]);
                candidate.signals.variety = Some(factor);
                candidate.score *= factor;
            }
        }
        sort(&mut candidates);
    }
    // What took precedence is lifted as far as it takes for the scores to tell the order.
    let mut floor = f32::MIN;
    for peers in candidates.chunk_by_mut(|a, b| a.signals.precedence() == b.signals.precedence()).rev() {
        let lift = (floor - peers[peers.len() - 1].score).max(0.0);
        peers.iter_mut().for_each(|candidate| candidate.score += lift);
        floor = peers[0].score;
    }
    candidates.truncate(limit);
    candidates
}
