//! What could a question mean, put to one table? Every way to read it is a plan. kb is sure only if each word has
//! found its place, and all the plans give the same answer.

use super::asked::Asked;
use super::binding::{Evidence, Phrase, Role};
use super::columns::Columns;
use super::conditions::Choices;
use super::lexicon::{Cue, is_relation};
use super::plan::{Condition, Operation, Plan};
use crate::table::{Column, Kind, currency};
use crate::text::{Analyzer, is_unspaced};

/// Each is a query to run. A question with more readings than this is not understood.
const MOST_PLANS: usize = 6;
/// With more words than this that the table does not have, the question is about something else.
const MOST_IGNORED: usize = 2;

pub struct Reading {
    /// The likeliest first. None if it is not clear what is to be worked out.
    pub plans: Vec<Plan>,
    /// Those of the likeliest plan.
    pub conditions: Vec<Condition>,
    /// Words that would choose rows or change the calculation, and that fit nothing in the table.
    pub unbound: Vec<String>,
    pub doubts: Vec<Doubt>,
    /// Whether it says outright that several rows are to be combined, as "total" does and "how much" does not.
    pub is_explicit: bool,
    /// How well the table has the question's words.
    pub fit: usize,
}

/// Why a value may not be the one that was asked for.
#[derive(Clone, PartialEq)]
pub enum Doubt {
    /// A verb, or a name for the rows, that the table does not have.
    Ignored(String),
    PartOfCells(String),
    /// Other cells have these words and more.
    Longer(String),
    /// This column may count in thousands.
    Scale(usize),
    /// The table has that period in several years.
    Year(String),
    /// Another reading gives another answer.
    Readings,
    Tables,
    /// Cells of this column that bear on it could not be read.
    Unread(usize, usize),
    Currencies,
    /// A row that is counted may be a total.
    Total,
    /// The table does not say which end of its rows or ranks is the first.
    Order,
    /// The table lists things of a kind, and may not have all that there are.
    Unanchored,
    NoRows,
    /// The last place of a ranking is shared.
    Tie,
    /// OCR may have misread a digit.
    Recognised,
}

pub struct Parser<'a> {
    pub columns: &'a Columns<'a>,
    pub analyzer: &'a mut Analyzer,
    pub phrases: Vec<Phrase>,
    pub is_used: Vec<bool>,
    pub conditions: Vec<Choices>,
    pub doubts: Vec<Doubt>,
}

impl Reading {
    pub fn of(asked: &Asked, columns: &Columns, analyzer: &mut Analyzer) -> Self {
        let phrases = asked.bind(columns, analyzer);
        let weight = |phrase: &Phrase| match phrase.evidence {
            Evidence::WholeValue | Evidence::ColumnName | Evidence::Concept | Evidence::Label => 2,
            Evidence::PartOfColumnName
            | Evidence::PartOfRateName
            | Evidence::PartOfValue
            | Evidence::AnyMoney => 1,
            _ => 0,
        };
        let (is_used, mut fit) = (vec![false; phrases.len()], phrases.iter().map(weight).sum());
        let is_explicit = phrases.iter().any(|phrase| {
            phrase.cue.is_some_and(|cue| cue.calculates() && !matches!(cue, Cue::HowMany | Cue::HowMuch))
        });
        let mut parser =
            Parser { columns, analyzer, phrases, is_used, conditions: Vec::new(), doubts: Vec::new() };
        parser.take_conditions();
        // Only the thesaurus joins a question to a table in another language.
        let is_chinese = |name: &Column| name.name.contains(is_unspaced);
        if asked.text.contains(is_unspaced) != columns.table.columns.iter().any(is_chinese) {
            fit = usize::div_ceil(fit, 2);
        }
        fit += usize::from(columns.table.is_checklist() && !parser.conditions.is_empty());
        let operations = parser.take_operations();
        let unbound = parser.leftovers(operations.first());
        let Parser { conditions: choices, mut doubts, .. } = parser;

        let conditions: Vec<_> = choices.iter().map(|ways| ways[0].clone()).collect();
        let plan = |operation: &Operation, conditions: &[Condition]| Plan {
            operation: *operation,
            conditions: conditions.to_vec(),
        };
        let mut plans: Vec<_> = operations.iter().map(|operation| plan(operation, &conditions)).collect();
        for (at, way) in
            choices.iter().enumerate().flat_map(|(at, ways)| ways[1..].iter().map(move |way| (at, way)))
        {
            let mut others = conditions.clone();
            others[at] = way.clone();
            plans.extend(operations.first().map(|operation| plan(operation, &others)));
        }
        doubts.extend((plans.len() > MOST_PLANS).then_some(Doubt::Readings));
        plans.truncate(MOST_PLANS);
        Self { plans, conditions, unbound, doubts, is_explicit, fit }
    }

    /// Whether none of what is unbound is a name, a figure or a relation to other rows.
    pub fn lacks_only_nouns(&self) -> bool {
        self.unbound.iter().all(|words| words.starts_with(char::is_lowercase) && !is_relation(words))
    }

    pub fn ignored(&self) -> usize {
        self.doubts.iter().filter(|doubt| matches!(doubt, Doubt::Ignored(_))).count()
    }
}

impl Phrase {
    /// Whether it is this cue, and names nothing in the table.
    pub fn is(&self, cue: Cue) -> bool {
        matches!(self.role, Role::Cue) && self.cue == Some(cue)
    }

    pub fn is_chinese(&self) -> bool {
        self.text.starts_with(is_unspaced)
    }
}

impl Parser<'_> {
    pub fn cue_before(&self, at: usize) -> Option<Cue> {
        self.phrases[..at].last().and_then(|before| before.cue)
    }

    /// The columns that a phrase may mean, unless it has been used.
    pub fn columns_at(&self, at: usize) -> Vec<usize> {
        match self.phrases.get(at).map(|phrase| &phrase.role) {
            Some(Role::Columns { all, .. }) if !self.is_used[at] => all.clone(),
            _ => Vec::new(),
        }
    }

    pub fn numbers_at(&self, at: usize) -> Vec<usize> {
        let mut columns = self.columns_at(at);
        columns.retain(|&column| self.columns.kind(column).is_numeric());
        columns
    }

    /// The words that nothing has used. A verb or a name for the rows is only a doubt: "How many games did they win?"
    /// may well count the table's rows. Any other word would have changed the answer.
    fn leftovers(&mut self, operation: Option<&Operation>) -> Vec<String> {
        let tested = self.conditions.iter().flat_map(|ways| &ways[0].tests).map(|(column, _)| *column);
        let in_plan: Vec<_> = tested
            .chain(operation.into_iter().flat_map(|one| one.measure().into_iter().chain(one.label())))
            .collect();
        // A column that tells the rows apart names them: the "tasks" of a checklist.
        let is_spoken_for = |&column: &usize| {
            in_plan.contains(&column)
                || self.columns.table.is_checklist()
                || self.columns.naming() == Some(column)
        };
        // kb converts no currency.
        let own = operation.and_then(|one| one.measure()).map(|measure| self.columns.kind(measure));
        let is_foreign = |text: &&String| matches!((currency(text), own), (Some(asked), Some(Kind::Money(Some(own)))) if asked != own);
        let mut unbound: Vec<_> =
            self.phrases.iter().map(|phrase| &phrase.text).filter(is_foreign).cloned().collect();
        for (at, phrase) in self.phrases.iter().enumerate().filter(|(at, _)| !self.is_used[*at]) {
            match (&phrase.role, phrase.cue) {
                (Role::Label, _) => {}
                // A verb such as "sell", beside the column that is asked for.
                (Role::Columns { all, is_named: false }, _) if self.columns.is_money(all[0]) => {}
                (_, Some(Cue::Which | Cue::List | Cue::Row | Cue::Total | Cue::Single | Cue::Distinct)) => {}
                (Role::Columns { all, .. }, _) if all.iter().any(is_spoken_for) => {}
                (Role::Cue, Some(Cue::Each))
                    if matches!(operation, Some(Operation::ForEach(..)))
                        || self.phrases.get(at + 1).is_some_and(|next| next.is(Cue::Row)) => {}
                (Role::Cue, _)
                    if in_plan
                        .iter()
                        .flat_map(|&column| &self.columns.names[column])
                        .any(|word| word.lower == phrase.text && phrase.cue == Some(Cue::Left)) => {}
                (Role::Cue, Some(Cue::Left)) => self.doubts.push(Doubt::Ignored(phrase.text.clone())),
                // As a relative pronoun.
                (Role::Cue, Some(Cue::Who | Cue::Where | Cue::When)) if at > 0 => {}
                (Role::Columns { all, .. }, _)
                    if !matches!(self.columns.kind(all[0]), Kind::Ambiguous(_)) && !self.is_measured(at) =>
                {
                    self.doubts.push(Doubt::Ignored(phrase.text.clone()))
                }
                (Role::Unknown, _) if self.is_noun_or_verb(at) => {
                    self.doubts.push(Doubt::Ignored(phrase.text.clone()))
                }
                _ => unbound.push(phrase.text.clone()),
            }
        }
        let ignored = self
            .doubts
            .iter()
            .filter_map(|doubt| if let Doubt::Ignored(words) = doubt { Some(words.clone()) } else { None });
        let ignored: Vec<_> = ignored.collect();
        if ignored.len() > MOST_IGNORED {
            unbound.extend(ignored);
        }
        unbound
    }

    /// Whether a phrase says what is to be added up or grouped by, as in "total tax".
    fn is_measured(&self, at: usize) -> bool {
        self.phrases[at].is_attached
            && matches!(
                self.cue_before(at),
                Some(Cue::Total | Cue::Mean | Cue::Median | Cue::HowMuch | Cue::Each)
            )
    }

    fn is_noun_or_verb(&self, at: usize) -> bool {
        let (phrase, next) = (&self.phrases[at], self.phrases.get(at + 1));
        let is_noun = |next: &Phrase| {
            matches!(next.role, Role::Label | Role::Columns { .. })
                || next.is(Cue::Row)
                || (matches!(next.role, Role::Unknown) && next.text.ends_with('s'))
        };
        // In "which gas station", the column's own cells are all that there is to choose from.
        let is_attribute = next.is_some_and(|next| next.is_attached && is_noun(next))
            && self.cue_before(at) != Some(Cue::Which);
        let is_counted = |cue: Option<Cue>| {
            matches!(cue, Some(Cue::HowMany | Cue::HowOften | Cue::Which | Cue::Extreme { .. }))
        };
        if phrase.is_chinese() {
            let is_beside_count =
                is_counted(self.cue_before(at)) || is_counted(next.and_then(|next| next.cue));
            // One character is nearly always a verb or a particle.
            return match phrase.text.chars().count() {
                1 => !is_relation(&phrase.text),
                length => length == 2 && !is_attribute && is_beside_count,
            };
        }
        let is_plain =
            phrase.text.chars().all(|c| c.is_lowercase() || c == '-') && !is_relation(&phrase.text);

        let follows_figure =
            self.phrases[..at].last().is_some_and(|before| matches!(before.role, Role::Figure(_)));
        // As the "late" of "were paid late".
        let follows_status = self.phrases[..at]
            .last()
            .is_some_and(|before| before.lead == Some(Cue::Be) && matches!(before.role, Role::Values(_)));
        let is_complement =
            phrase.lead.is_some() || self.is_measured(at) || (follows_status && phrase.is_attached);
        is_plain && !is_complement && at > 0 && (!is_attribute || follows_figure)
    }
}
