//! Computing over tables: `kb sql`, `kb ask` without a model, and a model's queries.

mod asking;
mod models;
mod querying;

use serde_json::{Value, json};

use crate::agent::{assert_has, assert_lacks};
use crate::harness::Project;

const EXPENSES: (&str, &str) = (
    "expenses.csv",
    "Expenses 2026\n\nDate,Person,Category,Amount,Status\n\
     2026-01-12,Priya,Hotel,\"$1,200.50\",Paid\n\
     2026-02-03,Priya,Meals,$45.10,Paid\n\
     2026-03-09,Tom,Hotel,$310.00,Pending\n\
     2026-03-21,Priya,Hotel,$420.20,Pending\n\
     2026-04-02,Wen,Flights,$980.00,Paid\n\
     2026-05-30,Tom,Meals,$60.00,Paid\n\
     Total,,,\"$3,015.80\",\n",
);
const STAFF: (&str, &str) = (
    "staff.md",
    "# Staff\n\n| Name | Team |\n|---|---|\n| Priya | Sales |\n| Tom | Sales |\n| Wen | Design |\n",
);

fn sql(project: &Project, query: &str) -> Value {
    project.run(&["sql", "--json", query]).succeeded().json()
}

/// The lines of each citation, which must quote its file's own lines.
fn cited_lines(project: &Project, result: &Value) -> Vec<(u64, u64)> {
    let lines = |citation: &Value| {
        project.assert_in_place(citation, "quote");
        (citation["start_line"].as_u64().unwrap(), citation["end_line"].as_u64().unwrap())
    };
    result["citations"].as_array().unwrap().iter().map(lines).collect()
}
