//! A calculation over one table, and the query that carries it out.

use std::sync::Arc;

use anyhow::Result;
use arrow_schema::{DataType, Field, Schema};
use chrono::{Datelike, NaiveDate};
use datafusion::common::ScalarValue;
use datafusion::functions::expr_fn::{concat, date_part, regexp_like, to_char};
use datafusion::functions_aggregate::expr_fn::{avg, count, count_distinct, max, median, min, sum};
use datafusion::logical_expr::builder::LogicalTableSource;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, Operator, binary_expr, ident, lit};
use datafusion::sql::TableReference;
use datafusion::sql::unparser::plan_to_sql;

use crate::calendar::Period;
use crate::table::{Kind, POSITION, Table, written_key};

/// Columns are given by their positions.
#[derive(Clone, PartialEq)]
pub struct Plan {
    pub operation: Operation,
    /// All must hold.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Aggregate(Statistic),
    ForEach(Group, Statistic),
    TopGroups(Group, Statistic, Top),
    /// The cells of one column, in the order of another or else of the rows.
    TopRows {
        shown: usize,
        by: Option<usize>,
        top: Top,
    },
    /// The cells of one column, or whole rows.
    List(Option<usize>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Statistic {
    Count,
    Distinct(usize),
    Sum(usize),
    Mean(usize),
    Median(usize),
    Largest(usize),
    Smallest(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Cells(usize),
    Month(usize),
    Quarter(usize),
    Year(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Top {
    pub is_largest: bool,
    pub count: usize,
}

#[derive(Clone, PartialEq)]
pub struct Condition {
    /// One of them must hold.
    pub tests: Vec<(usize, Test)>,
    pub is_negated: bool,
}

#[derive(Clone, PartialEq)]
pub enum Test {
    Among(Vec<String>),
    HasWords(Vec<String>),
    Compare(Operator, f64),
    Between(f64, f64),
    During(Period),
    Yes,
    /// Blank, or zero.
    Empty,
}

impl Statistic {
    pub fn column(self) -> Option<usize> {
        match self {
            Self::Count => None,
            Self::Distinct(at)
            | Self::Sum(at)
            | Self::Mean(at)
            | Self::Median(at)
            | Self::Largest(at)
            | Self::Smallest(at) => Some(at),
        }
    }
}

impl Group {
    pub fn column(self) -> usize {
        let (Self::Cells(at) | Self::Month(at) | Self::Quarter(at) | Self::Year(at)) = self;
        at
    }
}

impl Operation {
    /// The column whose values are added up or compared.
    pub fn measure(self) -> Option<usize> {
        match self {
            Self::Aggregate(statistic) | Self::ForEach(_, statistic) | Self::TopGroups(_, statistic, _) => {
                statistic.column()
            }
            Self::TopRows { by, .. } => by,
            Self::List(_) => None,
        }
    }

    /// The column whose cells it gives.
    pub fn label(self) -> Option<usize> {
        match self {
            Self::Aggregate(_) => None,
            Self::ForEach(group, _) | Self::TopGroups(group, ..) => Some(group.column()),
            Self::TopRows { shown, .. } => Some(shown),
            Self::List(shown) => shown,
        }
    }

    pub fn top(self) -> Option<Top> {
        match self {
            Self::TopGroups(.., top) | Self::TopRows { top, .. } => Some(top),
            _ => None,
        }
    }
}

impl Plan {
    /// The query is made of typed expressions, and DataFusion writes it out, so a cell can only ever be a value in it.
    /// A ranking gives `limit` rows, each with what it is ranked by.
    pub fn sql(&self, table: &Table, limit: usize) -> Result<String> {
        let source = Arc::new(LogicalTableSource::new(Arc::new(schema(table))));
        let scan = LogicalPlanBuilder::scan(TableReference::bare(&*table.name), source, None)?;
        let terms = Terms(table);
        let mut filters: Vec<_> =
            self.conditions.iter().map(|condition| terms.condition(condition)).collect();
        match self.operation {
            Operation::TopRows { by: Some(by), .. } => filters.push(terms.value(by).is_not_null()),
            Operation::TopGroups(group, ..) => filters.push(terms.value(group.column()).is_not_null()),
            _ => {}
        }
        let rows = match filters.into_iter().reduce(Expr::and) {
            Some(filter) => scan.filter(filter)?,
            None => scan,
        };
        // The unparser writes a SELECT only for a projection.
        let selected = |plan: LogicalPlanBuilder| {
            let columns: Vec<_> = plan.schema().columns().into_iter().map(Expr::Column).collect();
            plan.project(columns.clone()).map(|plan| (plan, columns))
        };
        let plan = match self.operation {
            Operation::Aggregate(statistic) => {
                selected(rows.aggregate([] as [Expr; 0], [terms.statistic(statistic)])?)?.0
            }
            Operation::ForEach(group, statistic) => {
                let (plan, columns) =
                    selected(rows.aggregate([terms.group(group)], [terms.statistic(statistic)])?)?;
                plan.sort([columns[0].clone().sort(true, false)])?
            }
            Operation::TopGroups(group, statistic, top) => {
                let (plan, columns) =
                    selected(rows.aggregate([terms.group(group)], [terms.statistic(statistic)])?)?;
                let order =
                    [columns[1].clone().sort(!top.is_largest, false), columns[0].clone().sort(true, false)];
                plan.sort(order)?.limit(0, Some(limit))?
            }
            Operation::TopRows { shown, by, top } => {
                let key = by.map_or_else(|| ident(POSITION), |by| terms.value(by));
                let mut columns = vec![terms.shown(shown), key.clone()];
                columns.dedup();
                let mut order = vec![key.sort(!top.is_largest, false)];
                order.extend(by.map(|_| ident(POSITION).sort(true, false)));
                rows.project(columns)?.sort(order)?.limit(0, Some(limit))?
            }
            Operation::List(Some(shown)) => rows.project([terms.shown(shown)])?,
            Operation::List(None) => rows.project((0..table.columns.len()).map(|at| terms.shown(at)))?,
        };
        Ok(plan_to_sql(&plan.build()?)?.to_string())
    }
}

/// Every column that a query can name.
fn schema(table: &Table) -> Schema {
    let own =
        table.columns.iter().map(|column| Field::new(column.key(), column.values.data_type().clone(), true));
    let mut fields: Vec<_> = own.chain([Field::new(POSITION, DataType::UInt32, false)]).collect();
    for written in table.columns.iter().map(written_key) {
        if fields.iter().all(|field| *field.name() != written) {
            fields.push(Field::new(written, DataType::Utf8, true));
        }
    }
    Schema::new(fields)
}

struct Terms<'a>(&'a Table);

impl Terms<'_> {
    fn value(&self, column: usize) -> Expr {
        ident(self.0.columns[column].key())
    }

    fn text(&self, column: usize) -> Expr {
        let own = &self.0.columns[column];
        if own.kind.is_text() { self.value(column) } else { ident(written_key(own)) }
    }

    /// A date is given back as its file writes it.
    fn shown(&self, column: usize) -> Expr {
        let own = &self.0.columns[column];
        if own.kind.is_numeric() && own.unread_count() == 0 { self.value(column) } else { self.text(column) }
    }

    fn statistic(&self, statistic: Statistic) -> Expr {
        match statistic {
            Statistic::Count => count(lit(1)),
            Statistic::Distinct(column) => count_distinct(self.text(column)),
            Statistic::Sum(column) => sum(self.value(column)),
            Statistic::Mean(column) => avg(self.value(column)),
            Statistic::Median(column) => median(self.value(column)),
            Statistic::Largest(column) => max(self.value(column)),
            Statistic::Smallest(column) => min(self.value(column)),
        }
    }

    fn group(&self, group: Group) -> Expr {
        match group {
            Group::Cells(column) => self.shown(column),
            Group::Month(column) => to_char(self.value(column), lit("%Y-%m")),
            Group::Quarter(column) => concat(vec![
                to_char(self.value(column), lit("%Y Q")),
                date_part(lit("quarter"), self.value(column)),
            ]),
            Group::Year(column) => date_part(lit("year"), self.value(column)),
        }
    }

    fn condition(&self, Condition { tests, is_negated }: &Condition) -> Expr {
        let any = tests
            .iter()
            .map(|(column, test)| self.test(*column, test))
            .reduce(Expr::or)
            .unwrap_or(lit(false));
        // A blank status is not "Paid" either.
        if *is_negated { any.is_not_true() } else { any }
    }

    fn test(&self, column: usize, test: &Test) -> Expr {
        let (value, kind) = (self.value(column), &self.0.columns[column].kind);
        match test {
            Test::Among(texts) if texts.len() == 1 => self.text(column).eq(lit(&texts[0])),
            Test::Among(texts) => self.text(column).in_list(texts.iter().map(lit).collect(), false),
            Test::HasWords(words) => {
                // Chinese has no spaces, so only ASCII tells where a word ends.
                let edge = |c: Option<char>| {
                    if c.is_some_and(|c| c.is_ascii_alphanumeric()) { r"(?-u:\b)" } else { "" }
                };
                let whole = |word: &String| {
                    format!(
                        "{}{}{}",
                        edge(word.chars().next()),
                        regex::escape(word),
                        edge(word.chars().next_back())
                    )
                };
                regexp_like(self.text(column), lit(Vec::from_iter(words.iter().map(whole)).join("|")), None)
            }
            Test::Compare(operator, figure) => binary_expr(value, *operator, lit(*figure)),
            Test::Between(least, most) => value.between(lit(*least), lit(*most)),
            Test::During(period) => {
                let point = |day: NaiveDate| match kind {
                    Kind::Date => lit(ScalarValue::Date32(Some(day.to_epoch_days()))),
                    _ => lit(day.year()),
                };
                match (period.first, period.last) {
                    (NaiveDate::MIN, last) => value.lt_eq(point(last)),
                    (first, NaiveDate::MAX) => value.gt_eq(point(first)),
                    (first, last) => value.between(point(first), point(last)),
                }
            }
            Test::Yes => value,
            Test::Empty if kind.is_numeric() => self.text(column).is_null().or(value.eq(lit(0))),
            Test::Empty => self.text(column).is_null(),
        }
    }
}
