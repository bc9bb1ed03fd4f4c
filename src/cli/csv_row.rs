//! Writing CSV that a spreadsheet can open safely.

use anyhow::Result;
use serde_json::Value;

use super::output::print;
use crate::text::printable;

pub fn print_row(cells: impl Iterator<Item = Value>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells.map(|value| cell(&value)))?;
    print(String::from_utf8(writer.into_inner()?)?.trim_end_matches('\n'))
}

/// A spreadsheet would run a text that starts like a formula, unless an apostrophe comes first.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) =>
        {
            format!("'{}", printable(text))
        }
        Value::String(text) => printable(text).into_owned(),
        _ => printable(&value.to_string()).into_owned(),
    }
}
