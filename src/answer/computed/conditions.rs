//! Which rows is a question about? Takes the phrases that say so out of it.

use chrono::Datelike;
use datafusion::logical_expr::Operator;

use super::binding::{Cells, Evidence, Phrase, Role};
use super::lexicon::{self, Cue, DROPPED, QUANTITY, SCALED, SETTLED};
use super::plan::{Condition, Test};
use super::reading::{Doubt, Parser};
use crate::answer::quantity::{Dimension, Quantity};
use crate::table::Kind;
use crate::text::is_unspaced;

/// A part of more cells than this is looked for as a word, where fewer are listed.
const MOST_LISTED: usize = 3;
/// A column has a few statuses. One with more values holds something else.
const MOST_STATUSES: usize = 12;
/// In words. A word of a longer cell may be there in passing.
const LONGEST_NAME: usize = 6;

/// The ways in which one condition can be read, the likeliest first.
pub type Choices = Vec<Condition>;

impl Parser<'_> {
    pub fn take_conditions(&mut self) {
        for at in 0..self.phrases.len() {
            if self.is_used[at] {
                continue;
            }
            let Phrase { role, cue, .. } = &self.phrases[at];
            let ways = match (role.clone(), *cue) {
                (Role::Values(cells), _) => self.values(at, cells),
                (Role::Figure(figure), _) => self.comparison(at, &figure),
                (Role::Cue, Some(Cue::Aside)) if !self.conditions.is_empty() => {
                    self.conditions.last_mut().into_iter().flatten().for_each(|last| last.is_negated = true);
                    self.is_used[at] = true;
                    continue;
                }
                // "By March" may be in March, or up to its end.
                (Role::Period(..), _) if self.phrases[at].lead == Some(Cue::By) => continue,
                (Role::Period(period, recurs), _) => {
                    self.doubts.extend(recurs.then(|| Doubt::Year(self.phrases[at].text.clone())));
                    let is_years =
                        period.first.ordinal() == 1 && (period.last.month(), period.last.day()) == (12, 31);
                    let mut times = if is_years { self.columns.times() } else { self.columns.dates() };
                    self.narrow_by_neighbour(at, &mut times);
                    times.into_iter().map(|column| vec![(column, Test::During(period))]).collect()
                }
                (Role::Columns { all, .. }, _) if *self.columns.kind(all[0]) == Kind::Flag => {
                    vec![vec![(all[0], Test::Yes)]]
                }
                (Role::Columns { all, is_named: true }, _)
                    if self.cue_before(at) == Some(Cue::Not) && !self.is_compared(at) =>
                {
                    self.is_used[at - 1] = true;
                    all.into_iter().map(|column| vec![(column, Test::Empty)]).collect()
                }
                (Role::Cue, Some(cue @ (Cue::Open | Cue::Left | Cue::Done))) => {
                    // People leave, and stock is left. Only of tasks does the word say that they are open.
                    let status = self
                        .status(cue == Cue::Done)
                        .filter(|_| cue != Cue::Left || self.columns.table.is_checklist());
                    let has_stock = !self.columns.holding(&QUANTITY, true, self.analyzer).is_empty();
                    self.is_used[at] = status.is_some() || (cue == Cue::Left && has_stock);
                    let is_negated = self.is_used[at] && self.take_negation(at);
                    let status =
                        status.map(|one| vec![Condition { is_negated: one.is_negated != is_negated, ..one }]);
                    self.conditions.extend(status.filter(|status| !self.conditions.contains(status)));
                    continue;
                }
                _ => continue,
            };
            self.add_condition(at, ways);
        }
    }

    /// "Tom and Wen" are two values of one condition, since no row could have both.
    fn add_condition(&mut self, at: usize, ways: Vec<Vec<(usize, Test)>>) {
        let Some((column, test)) = ways.first().and_then(|tests| tests.first()) else { return };
        self.is_used[at] = true;
        let is_alternative = |test: &Test| match test {
            Test::Among(_) | Test::HasWords(_) => true,
            Test::During(period) => {
                period.first != chrono::NaiveDate::MIN && period.last != chrono::NaiveDate::MAX
            }
            _ => false,
        };
        // It stands before the comparison or the column, where the condition starts with one.
        let joined =
            (at.saturating_sub(2)..=at).rev().take_while(|&own| own == at || !self.starts_condition(own));
        let conjunction = joined.filter_map(|own| self.phrases[own].conjunction).next();
        let earlier = self
            .conditions
            .iter()
            .rposition(|known| known[0].tests.iter().any(|(own, test)| own == column && is_alternative(test)))
            .filter(|_| is_alternative(test));
        let (is_negated, count) = (self.take_negation(at), self.conditions.len());
        let joins = match (earlier.filter(|_| !is_negated), conjunction) {
            // "Priya on hotels and Tom on taxis" is not both people on both, nor "the first half of March" two periods.
            (Some(earlier), _)
                if earlier + 1 < count || (conjunction.is_none() && matches!(test, Test::During(_))) =>
            {
                self.is_used[at] = false;
                return;
            }
            (Some(_), _) => true,
            (None, Some(Cue::Or)) if count > 0 => {
                self.doubts.extend((count > 1 || is_negated).then_some(Doubt::Readings));
                !is_negated
            }
            _ => false,
        };
        match self.conditions.last_mut().filter(|_| joins) {
            Some(last) => last.iter_mut().zip(ways).for_each(|(known, more)| known.tests.extend(more)),
            None => {
                let choices: Choices =
                    ways.into_iter().map(|tests| Condition { tests, is_negated }).collect();
                self.conditions.extend(Some(choices).filter(|choices| !self.conditions.contains(choices)));
            }
        }
    }

    fn starts_condition(&self, at: usize) -> bool {
        matches!(self.phrases[at].role, Role::Values(_) | Role::Period(..) | Role::Figure(_))
    }

    /// A "not" reaches over a verb or a comparison: "did not pay over $5".
    fn take_negation(&mut self, at: usize) -> bool {
        let is_passed = |&before: &usize| {
            matches!(self.phrases[before].role, Role::Columns { .. } | Role::Label)
                || matches!(self.phrases[before].cue, Some(Cue::Compare(_)))
        };
        let not = (0..at).rev().find(|before| !is_passed(before));
        let not = not.filter(|&not| !self.is_used[not] && self.phrases[not].is(Cue::Not));
        not.inspect(|&not| self.is_used[not] = true).is_some()
    }

    fn values(&mut self, at: usize, mut cells: Vec<Cells>) -> Vec<Vec<(usize, Test)>> {
        // "With no backups" may deny something that a row's other cells say.
        let is_lacking = self.phrases[..at].last().is_some_and(|before| before.text == "no");
        self.doubts.extend(is_lacking.then_some(Doubt::Readings));
        // A task may stand "under" a heading.
        if at > 0 && self.phrases[at - 1].text == "under" {
            self.is_used[at - 1] = true;
        }
        let mut named: Vec<_> = cells.iter().map(|cells| cells.column).collect();
        self.narrow_by_neighbour(at, &mut named);
        cells.retain(|cells| named.contains(&cells.column));
        let (Phrase { text, evidence, .. }, is_checklist) =
            (&self.phrases[at], self.columns.table.is_checklist());
        if *evidence == Evidence::PartOfValue && !is_checklist {
            let is_long = |cell: &String| {
                cell.split(' ').count().max(cell.chars().filter(|&c| is_unspaced(c)).count() / 2)
                    > LONGEST_NAME
            };
            // "Tom" may be Tom Lee or Tom Ng, where "hinges" are all that there are.
            let has_namesakes = text.starts_with(char::is_uppercase) && cells[0].texts.len() > 1;
            let is_loose = has_namesakes || cells[0].texts.iter().any(is_long);
            self.doubts.extend(is_loose.then(|| Doubt::PartOfCells(text.clone())));
        }
        self.doubts.extend(cells[0].has_longer.then(|| Doubt::Longer(text.clone())));
        let tests = cells.into_iter().map(|Cells { column, texts, parts, .. }| {
            let is_listed = parts.is_empty() || (texts.len() <= MOST_LISTED && !is_checklist);
            (
                column,
                if is_listed {
                    Test::Among(Vec::from_iter(texts))
                } else {
                    Test::HasWords(Vec::from_iter(parts))
                },
            )
        });
        // A name may stand in a task, in its heading or in its file's name.
        if is_checklist { vec![tests.collect()] } else { tests.map(|test| vec![test]).collect() }
    }

    /// "The Goole depot" and "due in March" say which column is meant, and do not ask for it.
    fn narrow_by_neighbour(&mut self, at: usize, columns: &mut Vec<usize>) {
        let after =
            Some(at + 1).filter(|&after| self.phrases.get(after).is_some_and(|next| next.lead.is_none()));
        for neighbour in after.into_iter().chain(at.checked_sub(1)).chain(at.checked_sub(2)) {
            let is_asked_for =
                matches!(self.cue_before(neighbour), Some(Cue::Which | Cue::Each | Cue::HowMany));
            let is_near = neighbour + 2 != at || self.phrases[at - 1].is(Cue::Not);
            let named = self.columns_at(neighbour);
            if is_near && columns.iter().any(|column| named.contains(column)) {
                columns.retain(|column| named.contains(column));
                self.is_used[neighbour] |= !is_asked_for;
                return;
            }
        }
    }

    fn is_compared(&self, at: usize) -> bool {
        self.phrases.get(at + 1).is_some_and(|next| {
            matches!(next.cue, Some(Cue::Compare(_)))
                || matches!(next.role, Role::Values(_) | Role::Period(..))
        })
    }

    fn comparison(&mut self, at: usize, figure: &Quantity) -> Vec<Vec<(usize, Test)>> {
        let upper =
            self.phrases.get(at + 1).filter(|next| matches!(next.lead, Some(Cue::And | Cue::Preposition)));
        let upper = upper
            .and_then(|next| if let Role::Figure(upper) = &next.role { Some(upper.value) } else { None });
        let upper = upper.filter(|_| self.cue_before(at).is_none());
        let end = at + usize::from(upper.is_some());
        let is_unit = self.phrases.get(end + 1).is_some_and(|next| next.lead.is_none())
            && !self.numbers_at(end + 1).is_empty();
        let beyond = (end + 1..=end + 1 + usize::from(is_unit)).find_map(|after| {
            match self.phrases.get(after)?.cue? {
                Cue::OrBeyond(operator) => Some((after, operator)),
                _ => None,
            }
        });
        let before = self
            .cue_before(at)
            .and_then(|cue| if let Cue::Compare(operator) = cue { Some((at - 1, operator)) } else { None });
        let comparator = before.or(beyond);
        let test = match (upper, comparator) {
            (Some(upper), _) => Test::Between(figure.value.min(upper), figure.value.max(upper)),
            (None, comparator) => {
                Test::Compare(comparator.map_or(Operator::Eq, |(_, operator)| operator), figure.value)
            }
        };
        let is_bare = upper.is_none() && comparator.is_none();
        if is_bare && self.may_be_count(at) {
            return Vec::new();
        }

        let subject = (0..at)
            .rev()
            .take(if is_bare { 1 } else { at })
            .find(|&before| !self.numbers_at(before).is_empty());
        let object = Some(end + 1).filter(|&after| !is_bare && !self.numbers_at(after).is_empty());
        let named = is_unit.then_some(end + 1).or(subject).or(object);
        let mut columns = named.map_or_else(
            || if is_bare { Vec::new() } else { self.columns.measures() },
            |at| self.numbers_at(at),
        );
        if let Some(Dimension::Money(sign)) = figure.dimension() {
            if !columns.iter().any(|&column| self.columns.is_money(column)) {
                columns = self.columns.money();
            }
            columns.retain(|&column| match self.columns.kind(column) {
                Kind::Money(Some(currency)) => currency.contains(sign),
                _ => self.columns.is_money(column),
            });
        }
        if let Some(&column) = columns.first() {
            let is_scaled =
                SCALED.is_in(&self.columns.names[column], self.analyzer) && self.columns.is_money(column);
            self.doubts.extend(is_scaled.then_some(Doubt::Scale(column)));
            // In "total amount over $5", the column is both compared and added up.
            let is_only_compared = |at: &usize| !self.cue_before(*at).is_some_and(|cue| cue.calculates());
            let used =
                named.filter(is_only_compared).into_iter().chain(comparator.map(|(at, _)| at)).chain([end]);
            used.collect::<Vec<_>>().into_iter().for_each(|at| self.is_used[at] = true);
        }
        columns.into_iter().map(|column| vec![(column, test.clone())]).collect()
    }

    /// The 3 of "top 3", "the three largest" and "which three".
    pub fn may_be_count(&self, at: usize) -> bool {
        let ranks = |cue: Option<Cue>| matches!(cue, Some(Cue::Extreme { .. } | Cue::First | Cue::Last));
        let is_beside =
            ranks(self.cue_before(at)) || self.phrases.get(at + 1).is_some_and(|next| ranks(next.cue));
        is_beside
            || (matches!(self.cue_before(at), Some(Cue::Which | Cue::List))
                && self.phrases.iter().any(|one| ranks(one.cue)))
    }

    /// The rows that are done, or those that are neither done nor dropped, if a column tells.
    fn status(&mut self, is_done: bool) -> Option<Condition> {
        let (columns, analyzer) = (self.columns, &mut *self.analyzer);
        for (at, column) in columns.table.columns.iter().enumerate() {
            if column.kind == Kind::Flag && SETTLED.is_in(&columns.names[at], analyzer) {
                return Some(Condition { tests: vec![(at, Test::Yes)], is_negated: !is_done });
            }
            let mut statuses = std::collections::BTreeSet::new();
            let is_status = column.kind == Kind::Text
                && column
                    .texts()
                    .iter()
                    .flatten()
                    .all(|cell| !statuses.insert(cell) || statuses.len() <= MOST_STATUSES);
            statuses.retain(|status| {
                let words = lexicon::words(status, analyzer);
                let is_denied =
                    lexicon::cues(&words).iter().any(|(_, cue)| matches!(cue, Cue::Not | Cue::Open));
                let is_one = is_status && !is_denied && !status.starts_with('待');
                is_one && (SETTLED.is_in(&words, analyzer) || (!is_done && DROPPED.is_in(&words, analyzer)))
            });
            // "Paid" is a status, where "Paid the plumber" is a note, and "Partly paid" neither done nor open.
            let longer = statuses.iter().copied().find(|status| status.contains(' '));
            statuses.retain(|status| !status.contains(' '));
            self.doubts
                .extend(longer.and(statuses.first()).map(|status| Doubt::Longer((*status).to_owned())));
            if !statuses.is_empty() {
                let test = Test::Among(statuses.into_iter().map(str::to_owned).collect());
                return Some(Condition { tests: vec![(at, test)], is_negated: !is_done });
            }
        }
        None
    }
}
