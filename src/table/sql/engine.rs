//! DataFusion, with nothing to read but the tables that it is handed. It runs in a child process, as the parsers do,
//! because a function such as `repeat` takes memory that no pool counts, and time in which it cannot be stopped.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use datafusion::arrow::compute::cast;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::datasource::MemTable;
use datafusion::error::DataFusionError;
use datafusion::execution::context::{SQLOptions, SessionContext};
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionStateBuilder, SessionStateDefaults as Defaults};
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::SessionConfig;
use datafusion::sql::TableReference;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lineage::{self, Tracer};
use super::words::Words;
use crate::source::{Cutoff, Limits, isolated, serve_isolated};
use crate::table::packing::{pack, unpack};
use crate::text::single_spaced;

pub const ENGINE_JOB: &str = "sql";
const LIMITS: Limits = Limits { time: Duration::from_secs(10), memory: 1 << 30 };
/// Of those bytes, for sorting, grouping and joining.
const POOL: usize = 256 << 20;
/// The planner recurses through an expression, which may be thousands of terms deep.
const STACK: usize = 256 << 20;
const MOST_ROWS: usize = 10_000;
/// In bytes. It has room for the names of a table's columns.
const LONGEST_CAUSE: usize = 600;
const MOST_RESULT_BYTES: usize = 16 << 20;
/// A sum of doubles is wrong in its last digits, as 0.1 + 0.2 is. A total keeps its cents up to ten trillion.
const TRUSTED_DIGITS: usize = 12;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub sql: String,
    /// The name of each batch that comes with it.
    pub tables: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// For each of the job's tables that was read, the sorted positions of the rows that the result came from.
    pub sources: Vec<Option<Vec<u32>>>,
    pub has_invented_column: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Failure {
    NoTable(String),
    Other(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::NoTable(name) => write!(formatter, "there is no table named {name}"),
            Self::Other(cause) => write!(formatter, "{cause}"),
        }
    }
}

impl std::error::Error for Failure {}

impl Failure {
    fn of_time() -> Self {
        Self::Other(format!("the query ran past the limit of {} s", LIMITS.time.as_secs()))
    }

    fn of_memory() -> Self {
        Self::Other("the query needs more memory than its limit; join or group fewer rows".to_owned())
    }
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::ResourcesExhausted(_) => Self::of_memory(),
            DataFusionError::SQL(cause, _) => Self::Other(format!("the query is not valid SQL: {cause}")),
            cause => {
                // For a sum of text, DataFusion lists every signature and asks for a bug report.
                let message = cause.message();
                let cause = message.split("This issue was likely caused").next().unwrap_or_default();
                Self::Other(format!(
                    "the query cannot be run: {}",
                    single_spaced(&cause[..cause.floor_char_boundary(LONGEST_CAUSE)])
                ))
            }
        }
    }
}

pub fn run(job: &Job, batches: &[RecordBatch]) -> Result<Outcome> {
    let input = pack(job, batches)?;
    Ok(match isolated(ENGINE_JOB, &input, LIMITS) {
        None => answer(&input),
        Some(Ok(outcome)) => outcome,
        Some(Err(Cutoff::Time)) => Err(Failure::of_time()),
        Some(Err(Cutoff::Crash)) => Err(Failure::of_memory()),
        Some(Err(Cutoff::Io(error))) => {
            return Err(anyhow!("cannot start the process that runs queries: {error}"));
        }
    }?)
}

/// The child's side.
pub fn serve_engine() -> Result<()> {
    serve_isolated(LIMITS, answer)
}

fn answer(input: &[u8]) -> Result<Outcome, Failure> {
    let other = |error: &dyn std::fmt::Display| Failure::Other(error.to_string());
    let work = || {
        let (job, batches) = unpack(input).map_err(|error| other(&error))?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .map_err(|error| other(&error))?;
        let timed =
            runtime.block_on(async { tokio::time::timeout(LIMITS.time, execute(job, batches)).await });
        timed.map_err(|_| Failure::of_time())?
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work);
        thread
            .map_err(|error| other(&error))?
            .join()
            .unwrap_or_else(|_| Err(other(&"the query cannot be run")))
    })
}

/// Without DataFusion's file formats, table functions and disk, it has no way to open a file or an address.
fn session() -> Result<SessionContext, DataFusionError> {
    let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(POOL, 1.0).with_disk_manager_builder(no_disk);
    // One partition keeps rows in their table's order, and sums the same from run to run.
    let state = SessionStateBuilder::new()
        .with_config(SessionConfig::new().with_target_partitions(1))
        .with_runtime_env(runtime.build_arc()?)
        .with_expr_planners(Defaults::default_expr_planners())
        .with_scalar_functions(Defaults::default_scalar_functions())
        .with_aggregate_functions(Defaults::default_aggregate_functions())
        .with_window_functions(Defaults::default_window_functions());
    Ok(SessionContext::new_with_state(state.build()))
}

async fn execute(job: Job, batches: Vec<RecordBatch>) -> Result<Outcome, Failure> {
    let tokens = Words::of(&job.sql).map_err(|error| Failure::Other(error.to_string()))?.tokens;
    let mut statements = DFParserBuilder::new(tokens).build()?.parse_statements()?;
    let is_query = |statement: &Statement| matches!(statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::Query(_)));
    let only_reads = || Failure::Other("kb runs one SELECT at a time, and no other statement".to_owned());
    let statement =
        statements.pop_front().filter(|one| statements.is_empty() && is_query(one)).ok_or_else(only_reads)?;

    let session = session()?;
    for (name, batch) in job.tables.iter().zip(&batches) {
        let table = MemTable::try_new(batch.schema(), vec![vec![batch.clone()]])?;
        session.register_table(TableReference::bare(name.as_str()), Arc::new(table))?;
    }
    let state = session.state();
    let is_known = |table: &TableReference| {
        table.schema().is_none() && job.tables.iter().any(|name| name == table.table())
    };
    if let Some(unknown) =
        state.resolve_table_references(&statement)?.into_iter().find(|table| !is_known(table))
    {
        return Err(Failure::NoTable(unknown.to_string()));
    }
    let plan = state.statement_to_plan(statement).await?;
    // `SELECT … INTO` is a query that makes a table.
    let options = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    options.verify_plan(&plan).map_err(|_| only_reads())?;

    let mut tracer = Tracer::new(&job.tables, &batches);
    let traced = LogicalPlanBuilder::from(tracer.trace(&plan)?).limit(0, Some(MOST_ROWS + 1))?.build()?;
    let result = session.execute_logical_plan(traced).await?.collect().await?;
    if result.iter().map(RecordBatch::num_rows).sum::<usize>() > MOST_ROWS {
        return Err(Failure::Other(format!(
            "the result has over {MOST_ROWS} rows, which is the limit; add a LIMIT"
        )));
    }
    let (mut rows, mut bytes) = (Vec::new(), 0);
    for batch in &result {
        tracer.collect(batch);
        let fields = batch.schema_ref().fields().iter().zip(batch.columns());
        let shown: Vec<_> =
            fields.filter(|(field, _)| !lineage::is_mark(field.name())).map(|(_, cells)| cells).collect();
        for row in 0..batch.num_rows() {
            let values = shown.iter().map(|cells| value_at(cells, row)).collect::<Result<Vec<_>, _>>()?;
            bytes += values.iter().filter_map(Value::as_str).map(str::len).sum::<usize>();
            if bytes > MOST_RESULT_BYTES {
                return Err(Failure::Other(format!(
                    "the result is over the limit of {} MB",
                    MOST_RESULT_BYTES >> 20
                )));
            }
            rows.push(values);
        }
    }
    while let Some(side) = tracer.next_side() {
        // A subquery that refers to the outer row cannot run alone.
        let run = async { session.execute_logical_plan(tracer.trace(&side)?).await?.collect().await };
        match run.await {
            Ok(batches) => batches.iter().for_each(|batch| tracer.collect(batch)),
            Err(_) => tracer.take_whole(&side),
        }
    }
    Ok(Outcome {
        columns: plan.schema().fields().iter().map(|field| heading(field.name(), &job.tables)).collect(),
        rows,
        sources: tracer.finish(&plan),
        has_invented_column: lineage::has_invented_column(&plan),
    })
}

/// DataFusion calls a column `round(avg(costs.amount),Int64(2))`.
fn heading(name: &str, tables: &[String]) -> String {
    static LITERAL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(?:Int64|Float64|Utf8)\(([^()]*)\)").expect("the pattern is valid"));
    let name = LITERAL.replace_all(&name.replace("count(Int64(1))", "count(*)"), "$1").into_owned();
    tables.iter().fold(name, |name, table| name.replace(&format!("({table}."), "("))
}

fn value_at(cells: &dyn Array, row: usize) -> Result<Value, DataFusionError> {
    Ok(match cells.data_type() {
        kind if kind.is_null() || cells.is_null(row) => Value::Null,
        DataType::Boolean => cells.as_boolean().value(row).into(),
        DataType::Int64 => cells.as_primitive::<Int64Type>().value(row).into(),
        kind if kind.is_numeric() => {
            number(cast(&cells.slice(row, 1), &DataType::Float64)?.as_primitive::<Float64Type>().value(0))
        }
        _ => array_value_to_string(cells, row)?.into(),
    })
}

fn number(value: f64) -> Value {
    let whole_digits = value.abs().log10().floor() as i64 + 1;
    let digits = (whole_digits.saturating_add(2)).clamp(TRUSTED_DIGITS as i64, f64::DIGITS.into()) as usize;
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    // JSON would write 4 as 4.0.
    if rounded.fract() == 0.0 && rounded.abs() < 1e15 { json!(rounded as i64) } else { json!(rounded) }
}
