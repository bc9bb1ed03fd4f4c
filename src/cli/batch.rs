//! `--batch`: a query on each line in, a JSON object on each line out.

use std::io::BufRead;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Outcome;
use super::output::print;
use crate::text::counted;

/// A line that fails gets the object `empty` with an `error`, so that replies stay in step with queries.
pub fn run(empty: impl Fn(&str) -> Value, reply: impl Fn(&str) -> Result<String>) -> Result<Outcome> {
    let (mut failures, mut first_failure) = (0, None);
    for line in std::io::stdin().lock().split(b'\n') {
        let line = line?;
        let query = encoding_rs::UTF_8.decode_with_bom_removal(&line).0;
        let query = query.trim();
        print(reply(query).unwrap_or_else(|error| {
            let (mut object, message) = (empty(query), format!("{error:#}"));
            failures += 1;
            object["error"] = message.as_str().into();
            first_failure.get_or_insert(message);
            object.to_string()
        }))?;
    }
    ensure!(failures == 0, "{} failed: {}", counted(failures, "line"), first_failure.unwrap_or_default());
    Ok(Outcome::Done)
}
