//! Running a reading's plans, and finding what there is to doubt in the result.

use anyhow::Result;
use datafusion::logical_expr::Operator;
use serde_json::Value;

use super::asked::Asked;
use super::columns::Columns;
use super::lexicon::{Cue, occurrences};
use super::plan::{Condition, Group, Operation, Plan, Statistic, Test};
use super::reading::{Doubt, Reading};
use crate::table::{Computation, Kind, Table};

/// So many rows past the last of a ranking are looked at, for those that tie with it.
const MOST_TIES: usize = 20;
/// "How much did we pay?" is about all payments, where "How much is it?" may be about one of several prices.
const PAST: [&str; 7] = ["did", "has", "have", "had", "was", "were", "了"];

pub struct Working<'a> {
    pub table: &'a Table,
    pub plan: Plan,
    pub computation: Computation,
    /// The result, without what a ranking goes by.
    pub asked: Vec<Vec<Value>>,
    pub doubts: Vec<Doubt>,
}

impl<'a> Working<'a> {
    /// Nothing if the likeliest plan turns out to be no calculation that anybody would want.
    pub fn of(columns: &Columns<'a>, reading: &Reading, question: &Asked) -> Option<Self> {
        let (table, (plan, others)) = (columns.table, reading.plans.split_first()?);
        let is_implied_sum =
            matches!(plan.operation, Operation::Aggregate(Statistic::Sum(_))) && !reading.is_explicit;
        let is_list = matches!(plan.operation, Operation::List(_));
        let is_vague = table.is_checklist() && !reading.doubts.is_empty();
        let mut tests = plan.conditions.iter().flat_map(|condition| &condition.tests);
        let is_given = tests.any(|(column, test)| {
            matches!(test, Test::Compare(Operator::Eq, _)) && Some(*column) == plan.operation.measure()
        });
        if ((is_implied_sum || is_list) && !columns.is_of_records())
            || (is_implied_sum && is_given)
            || is_vague
        {
            return None;
        }
        let mut working = Self::run(columns, plan.clone()).ok()?;
        let (used, measure) = (working.computation.used, plan.operation.measure());
        let is_one_row = working.is_lookup() && !table.is_checklist();
        let has_no_value =
            used == 0 && !matches!(plan.operation, Operation::Aggregate(_)) && !table.is_checklist();
        let is_sum = matches!(
            plan.operation,
            Operation::Aggregate(Statistic::Sum(_)) | Operation::ForEach(_, Statistic::Sum(_))
        );
        // Unit prices and shares are added up only for one who names the column and asks for its total.
        let is_asked_for = |measure: usize| {
            question.has(|cue| cue == Cue::Total)
                && occurrences(&question.words, &columns.names[measure]).next().is_some()
        };
        let is_senseless = is_sum
            && used > working.asked.len()
            && !measure.is_some_and(|measure| columns.adds_up(measure) || is_asked_for(measure));
        if has_no_value
            || (is_one_row && (plan.operation == Operation::List(None) || !columns.is_of_records()))
            || is_senseless
        {
            return None;
        }

        working.doubts.extend(reading.doubts.iter().cloned());
        let is_price_list = is_implied_sum
            && used > 1
            && measure.is_some_and(|measure| columns.is_money(measure))
            && columns.dates().is_empty()
            && !question.words.iter().any(|word| PAST.contains(&&*word.lower));
        let differs =
            |other: &Plan| !Self::run(columns, other.clone()).is_ok_and(|other| other.asked == working.asked);
        // One who "did not take a taxi" or "spent over $500" has other rows too, which may say otherwise.
        let subject = match plan.operation {
            Operation::List(column) => column,
            Operation::Aggregate(Statistic::Distinct(column)) => Some(column),
            _ => None,
        };
        let spans_rows = |Condition { tests, is_negated }: &Condition| {
            let (column, test) = &tests[0];
            Some(*column) != subject
                && (*is_negated
                    || (matches!(test, Test::Compare(..) | Test::Between(..)) && columns.adds_up(*column)))
        };
        let is_of_groups = subject
            .is_some_and(|subject| !table.is_checklist() && columns.has_repeats(subject))
            && plan.conditions.iter().any(spans_rows);
        working.doubts.extend((table.may_end_in_total && measure.is_some()).then_some(Doubt::Total));
        let is_torn = is_price_list || is_of_groups || others.iter().any(differs);
        working.doubts.extend(is_torn.then_some(Doubt::Readings));
        working.doubts.extend((used == 0 && measure.is_some()).then_some(Doubt::NoRows));
        let is_recognised = working.computation.quotes.iter().any(|rows| rows.division.recognised);
        working.doubts.extend(is_recognised.then_some(Doubt::Recognised));
        working.doubts.extend(working.unread());
        working.doubts.dedup();
        Some(working)
    }

    pub fn run(columns: &Columns<'a>, mut plan: Plan) -> Result<Self> {
        let (table, mut doubts) = (columns.table, Vec::new());
        let tested =
            || plan.conditions.iter().flat_map(|condition| &condition.tests).map(|(column, _)| *column);
        let is_mixed = |column: usize| *columns.kind(column) == Kind::Money(None);
        if let Some(currency) =
            table.currency_column().filter(|&currency| !tested().any(|own| own == currency))
        {
            let is_compared = tested().any(is_mixed);
            match plan.operation {
                Operation::Aggregate(statistic) if statistic.column().is_some_and(is_mixed) => {
                    plan.operation = Operation::ForEach(Group::Cells(currency), statistic);
                }
                operation => {
                    doubts.extend(operation.measure().is_some_and(is_mixed).then_some(Doubt::Currencies))
                }
            }
            doubts.extend(is_compared.then_some(Doubt::Currencies));
        }

        let count = plan.operation.top().map_or(0, |top| top.count);
        let mut computation = table.query(&plan.sql(table, count + MOST_TIES)?)?;
        let mut asked = computation.rows.clone();
        if count > 0 {
            let last = asked.get(count - 1).and_then(|row| row.last().cloned());
            let ties = asked.iter().skip(count).take_while(|row| row.last() == last.as_ref()).count();
            doubts.extend((ties == MOST_TIES).then_some(Doubt::Readings));
            // All who share the first place are the answer, but "the top 3" are three.
            doubts.extend((ties > 0 && count > 1).then_some(Doubt::Tie));
            computation = table.query(&plan.sql(table, if count == 1 { 1 + ties } else { count })?)?;
            asked = computation.rows.iter().map(|row| row[..1].to_vec()).collect();
        }
        if count == 1 || (matches!(plan.operation, Operation::List(Some(_))) && !table.is_checklist()) {
            let mut seen = std::collections::HashSet::new();
            asked.retain(|row| !row[0].is_null() && seen.insert(row[0].to_string()));
        }
        match (plan.operation, &mut asked[..]) {
            (Operation::Aggregate(Statistic::Sum(_)), [row]) if computation.used == 0 => row[0] = 0.into(),
            (Operation::ForEach(Group::Cells(column), _), [row])
                if Some(column) == table.currency_column() =>
            {
                _ = row.remove(0)
            }
            _ => {}
        }
        anyhow::ensure!(
            asked.iter().flatten().any(|value| !value.is_null()) || computation.used == 0,
            "the cells are blank"
        );
        Ok(Self { table, plan, computation, asked, doubts })
    }

    /// Whether it only reads a cell of the one row that the question names.
    pub fn is_lookup(&self) -> bool {
        let mut tests = self.plan.conditions.iter().flat_map(|condition| &condition.tests);
        self.computation.used == 1
            && matches!(self.plan.operation, Operation::Aggregate(Statistic::Sum(_)) | Operation::List(_))
            && tests.all(|(_, test)| matches!(test, Test::Among(_) | Test::HasWords(_)))
    }

    /// An unread amount matters in the rows that are added up. An unread date may hide a row anywhere.
    fn unread(&self) -> Vec<Doubt> {
        let Self { table, plan, computation, .. } = self;
        let tests = plan.conditions.iter().flat_map(|condition| &condition.tests);
        let by_value =
            tests.filter(|(_, test)| matches!(test, Test::Compare(..) | Test::Between(..) | Test::During(_)));
        let mut counts: Vec<_> =
            by_value.map(|(column, _)| (*column, table.columns[*column].unread_count())).collect();
        let is_counted = matches!(plan.operation, Operation::Aggregate(Statistic::Distinct(_)));
        if let Some(measure) = plan.operation.measure().filter(|_| !is_counted) {
            let own = &table.columns[measure];
            let within = computation.sources.iter().flatten().filter(|&&row| own.is_unread(row as usize));
            counts.push((
                measure,
                if plan.operation.top().is_some() { own.unread_count() } else { within.count() },
            ));
        }
        counts.sort_by_key(|&(column, count)| (column, std::cmp::Reverse(count)));
        counts.dedup_by_key(|(column, _)| *column);
        counts
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|(column, count)| Doubt::Unread(column, count))
            .collect()
    }
}
