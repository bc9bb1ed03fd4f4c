//! Cuts a JSON result down to what a client's context can take. It stays JSON of the same shape.

use serde_json::Value;

use crate::text::estimate_tokens;
use crate::tools::clip::shorten;

/// Texts are cut in proportion to lists, so that neither takes all the room.
const CHARACTERS_FOR_AN_ITEM: usize = 200;
/// More than any of kb's records has, so that only maps lose keys.
const MOST_FIELDS: usize = 40;

pub fn fits(result: &Value, tokens: usize) -> bool {
    estimate_tokens(&result.to_string()) <= tokens
}

/// The result whole, or with as many items of each list as fit, and a warning that says so.
pub fn fitted(result: Value, tokens: usize) -> Value {
    if fits(&result, tokens) {
        return result;
    }
    let cut_to = |items: usize| {
        let mut cut = cut(&result, items);
        let warning = format!(
            "this result is cut to fit: each list has at most its first {items} items, and a text that is cut ends in …"
        );
        let warnings = cut["warnings"].as_array().into_iter().flatten().cloned();
        cut["warnings"] = warnings.chain([warning.into()]).collect();
        cut
    };
    // An item takes at least a token.
    let limits = Vec::from_iter(1..=tokens);
    cut_to(limits.partition_point(|&items| fits(&cut_to(items), tokens)).max(1))
}

fn cut(value: &Value, items: usize) -> Value {
    match value {
        Value::String(text) => shorten(text, items * CHARACTERS_FOR_AN_ITEM).into(),
        Value::Array(list) => list.iter().take(items).map(|item| cut(item, items)).collect(),
        Value::Object(fields) => {
            fields.iter().take(items.max(MOST_FIELDS)).map(|(key, field)| (key, cut(field, items))).collect()
        }
        scalar => scalar.clone(),
    }
}
