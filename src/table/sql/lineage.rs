//! Which rows did a result come from? Each scan gets a column of its rows' positions, and every step above it carries
//! such columns along. Where a step merges rows, it gathers their positions into lists.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::FieldRef;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::array_agg;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{
    Aggregate, Case, Distinct, Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, Projection, Union, lit,
};

/// No name from a file or a query has this character, once it is a key.
const MARK: char = '#';
/// These window functions take no value from other rows.
const RANKINGS: [&str; 3] = ["row_number", "rank", "dense_rank"];

pub fn is_mark(name: &str) -> bool {
    name.starts_with(MARK)
}

pub struct Tracer<'a> {
    names: &'a [String],
    batches: &'a [RecordBatch],
    /// For each column of positions, the table that they count in.
    marks: HashMap<String, usize>,
    /// Parts of the plan whose rows all count, since their values reach the result by another way.
    sides: Vec<LogicalPlan>,
    is_used: Vec<Vec<bool>>,
}

impl<'a> Tracer<'a> {
    pub fn new(names: &'a [String], batches: &'a [RecordBatch]) -> Self {
        let is_used = batches.iter().map(|batch| vec![false; batch.num_rows()]).collect();
        Self { names, batches, marks: HashMap::new(), sides: Vec::new(), is_used }
    }

    /// The same plan, with columns of positions after its own.
    pub fn trace(&mut self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        match plan {
            LogicalPlan::TableScan(scan) => {
                let Some(table) = self.table_of(plan) else { return Ok(plan.clone()) };
                let batch = &self.batches[table];
                let positions: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..batch.num_rows() as u32));
                let own = batch.schema_ref().fields().iter().map(|field| field.name().clone());
                let arrays =
                    own.zip(batch.columns().iter().cloned()).chain([(self.new_mark(table), positions)]);
                let batch = RecordBatch::try_from_iter_with_nullable(
                    arrays.map(|(name, cells)| (name, cells, true)),
                )?;
                let source =
                    provider_as_source(Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?));
                LogicalPlanBuilder::scan(scan.table_name.clone(), source, None)?.build()
            }
            LogicalPlan::Projection(projection) => {
                self.sides.extend(subqueries(&projection.expr));
                let input = self.trace(&projection.input)?;
                let expressions = projection.expr.iter().cloned().chain(marks_of(&input).map(Expr::Column));
                Projection::try_new(expressions.collect(), Arc::new(input)).map(LogicalPlan::Projection)
            }
            LogicalPlan::Aggregate(aggregate) => {
                self.merge(&aggregate.input, aggregate.group_expr.clone(), aggregate.aggr_expr.clone())
            }
            LogicalPlan::Distinct(Distinct::All(input)) => self.merge(
                input,
                input.schema().columns().into_iter().map(Expr::Column).collect(),
                Vec::new(),
            ),
            LogicalPlan::Union(union) => self.unite(&union.inputs),
            LogicalPlan::Filter(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Limit(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Join(_)
            | LogicalPlan::Window(_) => {
                if let LogicalPlan::Window(window) = plan
                    && !window.window_expr.iter().all(is_ranking)
                {
                    self.sides.push((*window.input).clone());
                }
                let inputs =
                    plan.inputs().into_iter().map(|input| self.trace(input)).collect::<Result<_>>()?;
                plan.with_new_exprs(plan.expressions(), inputs)
            }
            _ => {
                self.take_whole(plan);
                Ok(plan.clone())
            }
        }
    }

    fn merge(
        &mut self,
        input: &LogicalPlan,
        groups: Vec<Expr>,
        mut aggregates: Vec<Expr>,
    ) -> Result<LogicalPlan> {
        let input = self.trace(input)?;
        let counted: Option<Vec<_>> = aggregates.iter().map(rows_counted_by).collect();
        let counted = counted.and_then(|conditions| conditions.into_iter().reduce(Expr::or));
        for mark in marks_of(&input) {
            let (name, positions) = (self.new_mark(self.marks[&mark.name]), Expr::Column(mark));
            let gathered = match &counted {
                Some(condition) => array_agg(positions).filter(condition.clone()).build()?,
                None => array_agg(positions),
            };
            aggregates.push(gathered.alias(name));
        }
        Aggregate::try_new(Arc::new(input), groups, aggregates).map(LogicalPlan::Aggregate)
    }

    /// Each side gets the marks of all, and has nulls in the others'.
    fn unite(&mut self, inputs: &[Arc<LogicalPlan>]) -> Result<LogicalPlan> {
        let traced = inputs.iter().map(|input| self.trace(input)).collect::<Result<Vec<_>>>()?;
        let fields = traced.iter().flat_map(|side| side.schema().fields().iter().cloned());
        let marks: Vec<_> = fields.filter(|field| is_mark(field.name())).collect();
        let widened = |side: LogicalPlan| {
            let own = side.schema().columns().into_iter().filter(|column| !is_mark(&column.name));
            let mut expressions: Vec<_> = own.map(Expr::Column).collect();
            for field in &marks {
                let positions = match marks_of(&side).find(|mark| mark.name == *field.name()) {
                    Some(mark) => Expr::Column(mark),
                    None => lit(ScalarValue::try_from(field.data_type())?),
                };
                expressions.push(positions.alias(field.name()));
            }
            Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(expressions, Arc::new(side))?)))
        };
        Union::try_new_with_loose_types(traced.into_iter().map(widened).collect::<Result<_>>()?)
            .map(LogicalPlan::Union)
    }

    fn new_mark(&mut self, table: usize) -> String {
        let name = format!("{MARK}{}", self.marks.len());
        self.marks.insert(name.clone(), table);
        name
    }

    fn table_of(&self, plan: &LogicalPlan) -> Option<usize> {
        let LogicalPlan::TableScan(scan) = plan else { return None };
        // A recursive query scans itself, under a name that a table may have too.
        let table = self.names.iter().position(|name| name == scan.table_name.table())?;
        (scan.source.schema() == self.batches[table].schema()).then_some(table)
    }

    fn tables_under(&self, plan: &LogicalPlan) -> Vec<usize> {
        let mut tables = Vec::new();
        let _ = plan.apply_with_subqueries(|step| {
            tables.extend(self.table_of(step));
            Ok(TreeNodeRecursion::Continue)
        });
        tables
    }

    /// Where rows cannot be followed, the result may have come from any.
    pub fn take_whole(&mut self, plan: &LogicalPlan) {
        self.tables_under(plan).into_iter().for_each(|table| self.is_used[table].fill(true));
    }

    pub fn next_side(&mut self) -> Option<LogicalPlan> {
        self.sides.pop()
    }

    /// Notes the positions in a batch of a traced plan's result.
    pub fn collect(&mut self, batch: &RecordBatch) {
        for (field, cells) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            if let Some(&table) = self.marks.get(field.name()) {
                mark_used(cells, &mut self.is_used[table]);
            }
        }
    }

    pub fn finish(self, plan: &LogicalPlan) -> Vec<Option<Vec<u32>>> {
        let read = self.tables_under(plan);
        let used =
            |is_used: &Vec<bool>| (0..).zip(is_used).filter(|(_, is)| **is).map(|(row, _)| row).collect();
        self.is_used
            .iter()
            .enumerate()
            .map(|(table, is_used)| read.contains(&table).then(|| used(is_used)))
            .collect()
    }
}

/// The condition of `sum(x) FILTER (WHERE …)` and of `sum(CASE WHEN … THEN x ELSE 0 END)`.
fn rows_counted_by(aggregate: &Expr) -> Option<Expr> {
    let Expr::AggregateFunction(AggregateFunction { func, params }) = aggregate.clone().unalias() else {
        return None;
    };
    match (params.filter, &params.args[..]) {
        (Some(filter), _) => Some(*filter),
        (None, [Expr::Case(Case { expr: None, when_then_expr, else_expr })]) => {
            let is_nothing =
                else_expr.as_deref().is_none_or(|other| *other == lit(0_i64) && func.name() == "sum");
            when_then_expr.iter().map(|(when, _)| (**when).clone()).reduce(Expr::or).filter(|_| is_nothing)
        }
        _ => None,
    }
}

fn marks_of(plan: &LogicalPlan) -> impl Iterator<Item = Column> + use<> {
    plan.schema().columns().into_iter().filter(|column| is_mark(&column.name))
}

fn mark_used(positions: &dyn Array, is_used: &mut [bool]) {
    match positions.as_list_opt::<i32>() {
        Some(lists) => lists.iter().flatten().for_each(|list| mark_used(&list, is_used)),
        None => {
            let rows = positions.as_primitive_opt::<UInt32Type>().into_iter().flatten().flatten();
            rows.for_each(|row| is_used[row as usize] = true);
        }
    }
}

fn subqueries(expressions: &[Expr]) -> Vec<LogicalPlan> {
    let mut plans = Vec::new();
    for expression in expressions {
        let _ = expression.apply(|part| {
            plans.extend(if let Expr::ScalarSubquery(inner) = part {
                Some((*inner.subquery).clone())
            } else {
                None
            });
            Ok(TreeNodeRecursion::Continue)
        });
    }
    plans
}

fn is_ranking(expression: &Expr) -> bool {
    matches!(expression.clone().unalias(), Expr::WindowFunction(window) if RANKINGS.contains(&window.fun.name()))
}

/// Whether some step has a column of figures that the query itself gives. Other text may be a label.
pub fn has_invented_column(plan: &LogicalPlan) -> bool {
    let is_invented = |(one, field): (&Expr, &FieldRef)| {
        let is_figure = field.data_type().is_numeric()
            || matches!(one.clone().unalias(), Expr::Literal(text, _) if text.to_string().parse::<f64>().is_ok());
        is_figure && !one.any_column_refs() && subqueries(std::slice::from_ref(one)).is_empty()
    };
    let is_own = match plan {
        LogicalPlan::Projection(Projection { expr, schema, .. }) => {
            expr.iter().zip(schema.fields()).any(is_invented)
                || subqueries(expr).iter().any(has_invented_column)
        }
        LogicalPlan::Values(values) => {
            values.schema.fields().iter().any(|field| field.data_type().is_numeric())
        }
        _ => false,
    };
    is_own || plan.inputs().into_iter().any(has_invented_column)
}
