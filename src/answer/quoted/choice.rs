//! Choosing an answer's quotes: the best for each part, and then those that add most for their length.

use super::conflict::{self, Conflict, Standing};
use super::finding::Finding;
use super::layout::Layout;
use super::quote::Quote;
use super::signals::Candidate;
use super::unit::{self, Page};
use crate::answer::question::{Question, Unit, length_in_words};
use crate::collection::Corpus;
use crate::text::is_unspaced;

/// In characters: a short paragraph, a longer one, and a screen. The best quotes are given however long they are.
const ROOM_IF_SURE: usize = 590;
const ROOM_IF_UNSURE: usize = 790;
const ROOM_FOR_SEVERAL: usize = 1580;
/// In words. A longer question describes a case, to which several rules apply.
const LONGEST_SIMPLE_QUESTION: f32 = 17.0;
/// Where the best passage has this share of the question, quotes from further off seldom help.
const COVERAGE_IN_FILES_WORDS: f32 = 0.6;
/// The least chance that a further quote adds something, in a sure answer and in an unsure one.
const LEAST_CHANCE_IF_SURE: f32 = 0.02;
const LEAST_CHANCE_IF_UNSURE: f32 = 0.004;
/// A quote must be this likely to make an answer longer than a sure one may be, or to follow a list, a
/// function or a disagreement.
const LEAST_CHANCE_TO_LENGTHEN: f32 = 0.08;
/// And this likely to make one of several facts longer than an unsure one may be.
const LEAST_CHANCE_TO_FILL_SCREEN: f32 = 0.04;
/// What reading any quote costs, in characters beside its own.
const COST_OF_QUOTE: f32 = 150.0;
/// A passage that has been quoted from is less likely to hold another fact that is needed.
const AGAIN_FROM_PASSAGE: f32 = 0.4;
/// A list is what was asked for if its heading has this share of the question.
const SURE_COVERAGE_BY_HEADING: f32 = 0.75;

pub struct Choice {
    /// They stand first.
    conflicts: Vec<Conflict>,
    quotes: Vec<Quote>,
    pub is_sure: bool,
    has_whole_unit: bool,
    is_chinese: bool,
    /// Each side of a comparison must be told from the other.
    names_pages: bool,
}

impl Choice {
    /// Takes the findings of the parts that the files have something for.
    pub fn of(corpus: &Corpus, question: &Question, findings: &[&Finding]) -> Self {
        let (mut conflicts, mut is_sure) = (Vec::new(), true);
        for finding in findings {
            let conflict = conflict::of(corpus, finding).filter(|_| !question.is_comparison);
            is_sure &=
                finding.is_sure() && conflict.as_ref().is_none_or(|one| one.standing == Standing::Replaced);
            conflicts.extend(conflict);
        }
        let mut choice = Self {
            conflicts,
            quotes: Vec::new(),
            names_pages: findings.len() > 1,
            has_whole_unit: false,
            is_sure,
            is_chinese: question.whole.text.contains(is_unspaced),
        };
        let room = room(question, findings);
        if choice.add_whole(corpus, question, findings, room) {
            return choice;
        }
        for finding in findings {
            let best = &finding.candidates[0].quote;
            let room =
                if question.unit == Unit::Condition { ROOM_FOR_SEVERAL } else { room / findings.len() };
            let function = unit::function(corpus, best, room);
            choice.has_whole_unit |= function.is_some() && question.unit == Unit::Condition;
            choice.add(function.unwrap_or_else(|| best.clone()));
        }
        let mut others: Vec<_> = findings.iter().flat_map(|finding| &finding.candidates[1..]).collect();
        // Once the row that was asked for is found, rows of other things add nothing.
        let is_named = |quote: &Quote| unit::names_row(&question.whole, quote);
        if choice.is_sure && choice.quotes.iter().all(|quote| is_named(quote) == Some(true)) {
            others.retain(|other| is_named(&other.quote) != Some(false));
        }
        choice.fill(others, room);
        unit::narrow_rows(&question.whole, &mut choice.quotes);
        choice
    }

    /// Adds the list or the table that the question asks for, and says whether that is all of the answer.
    fn add_whole(
        &mut self,
        corpus: &Corpus,
        question: &Question,
        findings: &[&Finding],
        room: usize,
    ) -> bool {
        let Some(first) = findings.first() else { return true };
        let mut rows =
            findings.iter().map(|finding| &finding.candidates[0].quote).filter(|_| question.is_comparison);
        if let Some(table) = rows.find_map(|row| unit::compared_columns(corpus, &question.whole, row, room)) {
            self.quotes.push(table);
            return true;
        }
        let wants_list = question.unit.is_plural();
        let (query, passages) = (&first.found.query, &first.found.ranked);
        let list = wants_list
            .then(|| unit::list(corpus, query, passages, question.unit, room.max(ROOM_IF_UNSURE)))
            .flatten();
        let is_named = list.as_ref().is_some_and(|(_, coverage)| *coverage >= SURE_COVERAGE_BY_HEADING);
        // More items may stand elsewhere, unless a heading says that these are the ones.
        if matches!(question.unit, Unit::List | Unit::Summary) || list.is_some() {
            self.is_sure = is_named
                && self.conflicts.is_empty()
                && findings[1..].iter().all(|finding| finding.is_sure());
        }
        self.has_whole_unit =
            list.as_ref().is_some_and(|(_, coverage)| *coverage > 0.0) && findings.len() == 1;
        self.quotes.extend(list.map(|(list, _)| list));
        is_named && findings.len() == 1
    }

    pub fn all(&self) -> impl Iterator<Item = &Quote> {
        self.conflicts.iter().flat_map(|conflict| &conflict.quotes).chain(&self.quotes)
    }

    fn add(&mut self, quote: Quote) {
        // That the other side of a comparison says the same is news.
        let is_elsewhere = |chosen: &Quote| self.names_pages && chosen.core.path != quote.core.path;
        if !self.all().any(|chosen| chosen.repeats(&quote) && !is_elsewhere(chosen)) {
            self.quotes.push(if self.names_pages { quote.under_page_name() } else { quote });
        }
    }

    fn fill(&mut self, mut others: Vec<&Candidate>, room: usize) {
        let least_chance = match self.is_sure {
            _ if self.has_whole_unit || !self.conflicts.is_empty() => LEAST_CHANCE_TO_LENGTHEN,
            true => LEAST_CHANCE_IF_SURE,
            false => LEAST_CHANCE_IF_UNSURE,
        };
        others.retain(|other| other.chance >= least_chance);
        let length =
            |other: &Candidate| Layout::of(std::slice::from_ref(&other.quote), false).length() as f32;
        let mut worths: Vec<_> =
            others.into_iter().map(|other| (other.chance / (length(other) + COST_OF_QUOTE), other)).collect();
        while let Some(best) = (0..worths.len()).rev().max_by(|&a, &b| worths[a].0.total_cmp(&worths[b].0)) {
            let (Candidate { quote, chance, .. }, count) = (worths.remove(best).1, self.quotes.len());
            let room = match room {
                ROOM_IF_UNSURE if *chance < LEAST_CHANCE_TO_LENGTHEN => ROOM_IF_SURE,
                ROOM_FOR_SEVERAL if *chance < LEAST_CHANCE_TO_FILL_SCREEN => ROOM_IF_UNSURE,
                _ => room,
            };
            self.add(quote.clone());
            if self.lay_out().0.length() > room {
                self.quotes.truncate(count);
            }
            let beside =
                worths.iter_mut().filter(|(_, other)| other.quote.core.is_in_passage_of(&quote.core));
            beside.filter(|_| self.quotes.len() > count).for_each(|(worth, _)| *worth *= AGAIN_FROM_PASSAGE);
        }
    }

    /// For "tell me more": what follows the best quote in its file, and has not been said. No judge has read that.
    pub fn going_on(self, corpus: &Corpus, findings: &[&Finding], history: &[(String, String)]) -> Self {
        let pieces = self.all().flat_map(|quote| &quote.pieces).map(|piece| piece.excerpt().text());
        let said: String = history.iter().map(|(_, answer)| answer.clone()).chain(pieces).collect();
        let more = findings.iter().filter_map(|finding| {
            let best = &finding.candidates[0].quote;
            Page::around(corpus, &best.core.path, &best.core.chunk)?.after(best, &said, ROOM_IF_UNSURE)
        });
        Self { conflicts: Vec::new(), quotes: more.collect(), is_sure: false, ..self }
    }

    /// With the ids of the citations that disagree.
    pub fn lay_out(&self) -> (Layout, Vec<Vec<usize>>) {
        let (mut layout, mut disagreeing) = (Layout::of(&[], self.is_chinese), Vec::new());
        for Conflict { quotes, standing } in &self.conflicts {
            match standing {
                Standing::Replaced => layout.note(
                    "The files disagree. The first of these says that it replaces the other.",
                    "文件说法不一。第一条声明取代另一条。",
                ),
                Standing::Disagreeing if quotes.iter().all(|quote| quote.date.is_some()) => {
                    layout.note("The files disagree. The newest comes first.", "文件说法不一，最新的在前。")
                }
                Standing::Disagreeing => layout.note(
                    "The files disagree, and kb cannot tell which is newer.",
                    "文件说法不一，无法判断哪个较新。",
                ),
                Standing::Unclear => {}
            }
            let first = layout.citations.len() + 1;
            quotes.chunks(1).for_each(|side| layout.add(side));
            disagreeing.extend(
                (*standing != Standing::Unclear).then(|| Vec::from_iter(first..=layout.citations.len())),
            );
        }
        layout.add(&self.quotes);
        (layout, disagreeing)
    }
}

fn room(question: &Question, findings: &[&Finding]) -> usize {
    let bests: Vec<_> = findings.iter().map(|finding| &finding.candidates[0]).collect();
    let finding = match findings {
        _ if matches!(question.unit, Unit::List | Unit::Summary) => return ROOM_FOR_SEVERAL,
        [finding] => finding,
        // One passage that answers every part needs no more room than for one.
        _ if bests.windows(2).all(|pair| pair[0].is_beside(pair[1])) => return ROOM_IF_UNSURE,
        _ => return ROOM_FOR_SEVERAL,
    };
    let is_in_files_words = finding.candidates[0].signals["passage_coverage"] >= COVERAGE_IN_FILES_WORDS;
    if finding.is_sure() || is_in_files_words {
        ROOM_IF_SURE
    } else if finding.is_apt() || length_in_words(&question.whole.text) <= LONGEST_SIMPLE_QUESTION {
        ROOM_IF_UNSURE
    } else {
        ROOM_FOR_SEVERAL
    }
}
