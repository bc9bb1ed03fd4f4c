//! A tool's arguments are a struct. It parses a call, and its fields and their doc comments make the tool's schema.

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::llm::ToolSpec;

/// The description of every `glob` argument.
pub const GLOB: &str = "Only these files: src/**, *.md, !tests";

/// Descriptions are terse because every one of them is in every request, even in a 4,096-token window.
pub fn spec<Arguments: JsonSchema>(name: &str, description: &str) -> ToolSpec {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<Arguments>().to_value();
    let properties = schema["properties"].as_object().into_iter().flatten();
    let properties: Map<_, _> = properties.map(|(name, property)| (name.clone(), plain(property))).collect();
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    ToolSpec {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    }
}

/// Only what every provider takes. Some refuse a `format` such as `uint`, or a type such as `["string", "null"]`.
fn plain(property: &Value) -> Value {
    let mut plain = json!({"type": property["type"].get(0).unwrap_or(&property["type"])});
    for keyword in ["items", "description"].into_iter().filter(|&keyword| property.get(keyword).is_some()) {
        plain[keyword] = property[keyword].clone();
    }
    plain
}

pub fn parse<Arguments: DeserializeOwned>(arguments: &Value) -> Result<Arguments> {
    Arguments::deserialize(arguments).map_err(|error| anyhow!("bad arguments: {error}"))
}
