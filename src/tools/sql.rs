//! The `sql` tool: a query over the tables, whose result a model can cite.

use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::caller::Caller;
use super::output::{HINT_TOKENS, warnings};
use super::{Excerpt, GLOB, Output, narrowed_by, parse};
use crate::llm::ToolSpec;
use crate::search::Filter;
use crate::table::{Computation, Library, POSITION};
use crate::text::estimate_tokens;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// A SELECT; none lists the tables
    query: Option<String>,
    #[schemars(description = GLOB)]
    glob: Option<String>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Arguments>("sql", "Count, sum or rank the rows of tables. Never do that yourself.")
}

pub fn sql(arguments: &Value, caller: &Caller) -> Result<Output> {
    let (Arguments { query, glob }, corpus) = (parse(arguments)?, caller.corpus);
    let options = caller.filter.clone().map_or_else(|| narrowed_by(corpus, glob.as_deref()), Ok)?;
    let may_read = |path: &str| caller.may_read(path);
    let library = Library::open(corpus, &Filter::of(&corpus.workspace, &options)?, Some(&may_read))?;
    let mut output = Output::text(warnings(library.caveats()));
    let mut room = caller.budget.saturating_sub(HINT_TOKENS + output.tokens());
    let Some(query) = query.filter(|query| !query.trim().is_empty()) else {
        output.text += &listing(&library, room);
        return Ok(output);
    };

    let mut computation = library.query(&query)?;
    ensure!(
        !computation.quotes.is_empty() && !computation.has_invented_column,
        "a result counts only if its numbers come from a table's cells"
    );
    output.snapshots = library.snapshots(&computation.files);
    output.text += &warnings(&computation.caveats);
    if computation.used == 0 {
        output.text += "(no row fits; if one should, note that only ILIKE ignores capitals)\n";
    }
    room = room.saturating_sub(estimate_tokens(&(computation.heading() + &output.text)));
    let lines = computation.rows_in_words();
    let fitting = lines.iter().take_while(|line| {
        room.checked_sub(estimate_tokens(line) + 2).inspect(|left| room = *left).is_some()
    });
    let (shown, all) = (fitting.count(), computation.rows.len());
    ensure!(shown > 0, "a row of the result is too long to show; select fewer columns");
    if shown < all {
        output.text += &format!(
            "(only the first {shown} of the result's {all} rows are shown; aggregate, or add a LIMIT)"
        );
        output.is_cut = true;
        computation.rows.truncate(shown);
    }
    output.excerpts.push(Excerpt::from(Arc::new(computation)));
    Ok(output)
}

fn listing(library: &Library, mut room: usize) -> String {
    let mut text = String::new();
    for description in library.tables().map(|table| table.description() + "\n") {
        match room.checked_sub(estimate_tokens(&description)) {
            Some(left) => (room, text) = (left, text + &description),
            None => return text + "(more tables are not shown; narrow the glob)",
        }
    }
    if text.is_empty() {
        "no indexed file has a table".to_owned()
    } else {
        format!("{text}{POSITION} counts a table's rows from 1.")
    }
}

impl From<Arc<Computation>> for Excerpt {
    fn from(computation: Arc<Computation>) -> Self {
        let first = computation.quotes.first();
        Self {
            path: first.map(|rows| rows.path.clone()).unwrap_or_default(),
            start_line: 1,
            title: computation.heading(),
            text: computation.rows_in_words().join("\n"),
            computation: Some(computation),
            ..Self::default()
        }
    }
}
