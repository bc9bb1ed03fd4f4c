//! What does each phrase of a question stand for in one table: a column, some cells' value, a period or a figure?

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chrono::{Datelike, NaiveDate};
use rustc_hash::FxHashSet;

use super::asked::Asked;
use super::columns::Columns;
use super::lexicon::{self, CATEGORY, Cue, DAY, HOURS, MONEY, PERSON, PLACE, PURPOSES, QUANTITY, TASK, Word};
use crate::answer::quantity::{Dimension, Quantity, numbers};
use crate::calendar::{Mention, Period, mentions_in};
use crate::table::Table;
use crate::text::{Analyzer, is_stop_word, is_unspaced};

/// Two words that start with this many of the same letters are taken for one: attendees, attendance.
const SHARED_START: usize = 6;

#[derive(Clone)]
pub enum Role {
    /// It is only its cue.
    Cue,
    /// Those that it may mean. It may name them, or only imply them, as "spend" does.
    Columns {
        all: Vec<usize>,
        is_named: bool,
    },
    /// For each column, the cells that have it.
    Values(Vec<Cells>),
    /// With whether it fits other years too, as "March" does.
    Period(Period, bool),
    Figure(Quantity),
    /// A word of the table's own name.
    Label,
    Unknown,
}

#[derive(Clone, Default)]
pub struct Cells {
    pub column: usize,
    /// The distinct texts of those cells.
    pub texts: BTreeSet<String>,
    /// How they write the phrase, where it is only a part of them.
    pub parts: BTreeSet<String>,
    /// Whether other cells have the phrase and more, as "Paid in full" has "Paid".
    pub has_longer: bool,
}

pub struct Phrase {
    pub text: String,
    pub role: Role,
    /// What it would do if it named nothing, as a column called "Total" may.
    pub cue: Option<Cue>,
    /// The last word before it that only joins, apart from articles and the like.
    pub lead: Option<Cue>,
    /// Whether no word at all parts it from the phrase before.
    pub is_attached: bool,
    /// The "and" or the "or" between them.
    pub conjunction: Option<Cue>,
    pub evidence: Evidence,
}

/// Why words are taken for what they are. Of two readings of the same words, the earlier wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    ColumnName,
    WholeValue,
    Period,
    Cue,
    Figure,
    PartOfColumnName,
    /// The column or its table is named for what the words speak of.
    Concept,
    Label,
    /// The table has money, and nothing says that it is for something else.
    AnyMoney,
    /// "Units" are not the "Unit cost", if they can be anything else.
    PartOfRateName,
    PartOfValue,
    None,
}

struct Binder<'a> {
    asked: &'a Asked,
    table: &'a Table,
    columns: &'a Columns<'a>,
    candidates: Vec<(Range<usize>, Evidence, Role)>,
}

impl Asked {
    /// The phrases in their order, without those that only join others. The longest reading of some words wins.
    pub fn bind(&self, columns: &Columns, analyzer: &mut Analyzer) -> Vec<Phrase> {
        let mut binder = Binder { asked: self, table: columns.table, columns, candidates: Vec::new() };
        binder
            .candidates
            .extend(self.cues.iter().map(|(place, _)| (place.clone(), Evidence::Cue, Role::Cue)));
        binder.add_columns();
        binder.add_concepts(analyzer);
        binder.add_values(analyzer);
        binder.add_periods();
        binder.add_figures();
        binder.candidates.sort_by_key(|(place, evidence, _)| (std::cmp::Reverse(place.len()), *evidence));
        let (mut is_taken, mut chosen) = (vec![false; self.words.len()], BTreeMap::new());
        let unknown = (0..self.words.len()).map(|at| (at..at + 1, Evidence::None, Role::Unknown));
        for (place, evidence, role) in binder.candidates.into_iter().chain(unknown) {
            if !is_taken[place.clone()].contains(&true) {
                is_taken[place.clone()].fill(true);
                chosen.insert(place.start, (place, evidence, role));
            }
        }

        let (mut phrases, mut lead, mut is_attached) = (Vec::<Phrase>::new(), None, false);
        let mut conjunction = None;
        for (place, evidence, role) in chosen.into_values() {
            let (cue, text) = (self.cue_at(&place), self.text_of(&place));
            let is_hyphenated = self.text[..self.words[place.start].span.start].ends_with('-');
            let is_rest_of_unknown =
                is_attached && evidence == Evidence::None && (is_hyphenated || text.starts_with(is_unspaced));
            match (cue.filter(|cue| evidence == Evidence::Cue && cue.only_joins()), phrases.last_mut()) {
                (Some(joiner), _) => {
                    conjunction =
                        Some(joiner).filter(|one| matches!(one, Cue::And | Cue::Or)).or(conjunction);
                    (lead, is_attached) = (Some(joiner).filter(|one| *one != Cue::Filler).or(lead), false)
                }
                (None, Some(last)) if is_rest_of_unknown && last.evidence == Evidence::None => {
                    last.text.extend([if is_hyphenated { "-" } else { "" }, text])
                }
                (None, _) => {
                    phrases.push(Phrase {
                        text: text.to_owned(),
                        role,
                        cue,
                        lead: lead.take(),
                        conjunction: conjunction.take(),
                        is_attached,
                        evidence,
                    });
                    is_attached = true;
                }
            }
        }
        phrases
    }
}

impl Binder<'_> {
    fn add_columns(&mut self) {
        let is_alike = |own: &Word, other: &Word| {
            own.stem == other.stem
                || own.lower.get(..SHARED_START).is_some_and(|start| other.lower.starts_with(start))
        };
        // A title may have the words that the question asks with, as "Results by shop" has.
        let in_label = self.asked.shared_runs(&self.columns.label, |own, other| own.stem == other.stem);
        let is_plain = |place: &Range<usize>| place.clone().all(|at| self.asked.is_telling(at));
        let in_label: Vec<_> = in_label.into_iter().map(|(place, _)| place).filter(is_plain).collect();
        // In a table of invoices, "invoice" is a row, and is "Invoice no." only to one who asks which.
        let is_row = |place: &Range<usize>| {
            let is_asked_for = |(cue, kind): &(Range<usize>, Cue)| {
                matches!(kind, Cue::Which | Cue::Each)
                    && (place.start.saturating_sub(1)..=place.start).contains(&cue.end)
            };
            in_label.contains(place) && !self.asked.cues.iter().any(is_asked_for)
        };
        let mut found = BTreeMap::<_, BTreeSet<usize>>::new();
        for (column, name) in self.columns.names.iter().enumerate() {
            // A column called "No." or "From" does not take those words from the question.
            let is_free = |place: &Range<usize>| {
                self.asked.cue_at(place).is_none_or(|cue| {
                    matches!(cue, Cue::Total | Cue::Row | Cue::Month | Cue::Quarter | Cue::Year | Cue::Done)
                })
            };
            let whole = lexicon::occurrences(&self.asked.words, name)
                .filter(is_free)
                .map(|at| (at, Evidence::ColumnName));
            let parts = self.asked.shared_runs(name, is_alike).into_iter().map(|(at, within)| {
                let is_beside = within.end < name.len()
                    && self.columns.kind(column).is_numeric()
                    && !self.columns.adds_up(column);
                (at, if is_beside { Evidence::PartOfRateName } else { Evidence::PartOfColumnName })
            });
            for (place, evidence) in whole.chain(parts.filter(|(place, _)| !is_row(place))) {
                found.entry((place.start, place.end, evidence)).or_default().insert(column);
            }
        }
        self.candidates.extend(in_label.into_iter().map(|place| (place, Evidence::Label, Role::Label)));
        for ((start, end, evidence), all) in found {
            self.candidates.push((
                start..end,
                evidence,
                Role::Columns { all: Vec::from_iter(all), is_named: true },
            ));
        }
    }

    fn add_concepts(&mut self, analyzer: &mut Analyzer) {
        let (words, columns) = (&self.asked.words, self.columns);
        let mut found = BTreeMap::<_, (Evidence, Vec<usize>)>::new();
        let mut add = |places: Vec<Range<usize>>, evidence: Evidence, all: Vec<usize>| {
            for place in places.into_iter().filter(|_| !all.is_empty()) {
                let (best, known) = found.entry((place.start, place.end)).or_insert((evidence, Vec::new()));
                *best = evidence.min(*best);
                let new: Vec<_> = all.iter().filter(|column| !known.contains(column)).collect();
                known.extend(new);
            }
        };
        for (purpose, concept) in PURPOSES.iter().enumerate() {
            let (evidence, all) = columns.for_purpose(purpose);
            add(concept.said_in(words, analyzer), evidence, all);
        }
        add(MONEY.said_in(words, analyzer), Evidence::AnyMoney, columns.money());
        add(DAY.said_in(words, analyzer), Evidence::Concept, columns.dates());
        for (concept, is_numeric) in
            [(QUANTITY, true), (HOURS, true), (PERSON, false), (PLACE, false), (CATEGORY, false)]
        {
            add(
                concept.said_in(words, analyzer),
                Evidence::Concept,
                columns.holding(&concept, is_numeric, analyzer),
            );
        }
        add(
            TASK.said_in(words, analyzer),
            Evidence::Concept,
            Vec::from_iter(self.table.is_checklist().then_some(0)),
        );
        for ((start, end), (evidence, all)) in found {
            self.candidates.push((start..end, evidence, Role::Columns { all, is_named: false }));
        }
        // "Sold" may be put to a table of sales that has no money.
        for concept in PURPOSES.iter().chain([&QUANTITY]) {
            let places = concept
                .said_in(words, analyzer)
                .into_iter()
                .filter(|_| concept.is_in(&columns.label, analyzer));
            let places: Vec<_> = places.collect();
            self.candidates.extend(places.into_iter().map(|place| (place, Evidence::Label, Role::Label)));
        }
    }

    fn add_values(&mut self, analyzer: &mut Analyzer) {
        let asked = self.asked;
        let starts: Vec<String> =
            asked.words.iter().map(|word| word.stem.chars().take(3).collect()).collect();
        // A large table has many distinct cells, and to stem them all would take seconds.
        let may_match = |cell: &&str| {
            let lower = cell.to_lowercase();
            !cell.is_ascii() || starts.iter().any(|start| lower.contains(start))
        };
        let mut found = BTreeMap::<_, BTreeMap<usize, Cells>>::new();
        for (column, own) in self.table.columns.iter().enumerate() {
            let cells =
                own.texts().iter().enumerate().filter(|(row, _)| own.kind.is_text() || own.is_unread(*row));
            for cell in FxHashSet::from_iter(cells.filter_map(|(_, cell)| cell)).into_iter().filter(may_match)
            {
                let words = lexicon::words(cell, analyzer);
                let whole =
                    lexicon::occurrences(&asked.words, &words).filter(|place| self.may_be_value(place, cell));
                let mut parts = asked.shared_runs(&words, |own, other| own.stem == other.stem);
                parts.retain(|(place, _)| asked.text_of(place).contains(char::is_alphabetic));
                let parts = parts.into_iter().map(|(place, within)| {
                    (place, Some(&cell[words[within.start].span.start..words[within.end - 1].span.end]))
                });
                for (place, part) in whole.map(|place| (place, None)).chain(parts) {
                    let evidence = if part.is_some() { Evidence::PartOfValue } else { Evidence::WholeValue };
                    let cells = found
                        .entry((place.start, place.end, evidence))
                        .or_default()
                        .entry(column)
                        .or_default();
                    cells.column = column;
                    cells.texts.insert(cell.to_owned());
                    cells.parts.extend(part.map(str::to_owned));
                }
            }
        }
        // A list in a cell has "Kannada" as surely as a cell that says nothing else, and a task as surely as its heading.
        let parts = found.clone();
        for ((start, end, evidence), mut columns) in found {
            let longer = parts.get(&(start, end, Evidence::PartOfValue)).into_iter().flatten();
            for (column, cells) in longer.filter(|_| evidence == Evidence::WholeValue) {
                let is_listed = |text: &String| text.contains([',', ';', '/', '(', '、', '，']);
                if self.table.is_checklist()
                    || (columns.contains_key(column) && cells.texts.iter().any(is_listed))
                {
                    columns.insert(*column, cells.clone());
                } else if let Some(whole) = columns.get_mut(column) {
                    let is_denied = |text: &str| {
                        lexicon::cues(&lexicon::words(text, analyzer)).iter().any(|(_, cue)| *cue == Cue::Not)
                    };
                    whole.has_longer =
                        !cells.texts.difference(&whole.texts).map(String::as_str).all(is_denied);
                }
            }
            self.candidates.push((start..end, evidence, Role::Values(columns.into_values().collect())));
        }
    }

    /// A cell that says "IT", "A" or "3" is meant only by a question that writes it just so.
    fn may_be_value(&self, place: &Range<usize>, cell: &str) -> bool {
        let (written, cue) = (self.asked.text_of(place), self.asked.cue_at(place));
        if self.table.is_checklist() && cue.is_some() {
            return false;
        }
        let is_small_word =
            is_stop_word(written) || cue.is_some_and(|cue| !matches!(cue, Cue::Open | Cue::Done));
        match written.parse::<f64>() {
            Ok(_) => written.len() > 2,
            Err(_) => {
                !is_small_word || (place.start > 0 && written == cell && cell.contains(char::is_uppercase))
            }
        }
    }

    /// "March" is the table's last March, and "last March" the asker's.
    fn add_periods(&mut self) {
        let Asked { text, today, .. } = self.asked;
        let Some((first, last)) = self.columns.time_span() else { return };
        let end_of_year = NaiveDate::from_ymd_opt(last.year(), 12, 31).unwrap_or(last);
        // "January and March" are two months, unless something lies between them.
        let is_range = text.to_lowercase().contains("between") || text.contains("之间");
        let text =
            &if is_range { text.clone() } else { text.replace(" and ", "  +  ").replace('和', "、") };
        let readings = [last, end_of_year, *today].map(|day| mentions_in(text, day));
        for Mention { period, span, core, recurs, is_stray, .. } in &readings[2] {
            let is_covered = |period: &Period| period.first <= last && first <= period.last;
            let in_table = readings[..2].iter().flatten().filter(|other| *recurs && other.span == *span);
            let period = in_table.map(|other| other.period).find(is_covered).unwrap_or(*period);
            let start = text[..span.start].strip_suffix('第').map_or(span.start, str::len);
            let (place, words) = (self.asked.words_within(&(start..span.end)), &text[core.clone()]);
            let start = self.asked.words_within(core).start;
            let is_compared =
                self.asked.cues.iter().any(|(at, cue)| at.end == start && matches!(cue, Cue::Compare(_)));
            let is_amount = words.starts_with(|c: char| c.is_ascii_digit())
                && (is_compared || text[..core.start].ends_with(['$', '€', '£', '¥']));
            if !is_amount && !(*is_stray && (!is_covered(&period) || words == "may")) {
                // The same month of the year before is in the table too.
                let end = if period.last == NaiveDate::MAX { period.first } else { period.last };
                let recurs = *recurs && end.with_year(end.year() - 1).is_some_and(|day| first <= day);
                self.candidates.push((place, Evidence::Period, Role::Period(period, recurs)));
            }
        }
    }

    fn add_figures(&mut self) {
        for figure in numbers(&self.asked.text) {
            let mut place = self.asked.words_within(&figure.span);
            // In "over 8 hours", the unit names the column.
            if !matches!(figure.dimension(), None | Some(Dimension::Money(_) | Dimension::Share)) {
                let is_numeral = |at: &usize| !numbers(&self.asked.words[*at].lower).is_empty();
                place.end = place.start + place.clone().take_while(is_numeral).count();
            }
            let is_chinese_count = figure.written.starts_with(is_unspaced);
            if !place.is_empty() && (figure.is_certain || is_chinese_count) {
                self.candidates.push((place, Evidence::Figure, Role::Figure(figure)));
            }
        }
    }
}
