//! A user's JSON Schema, and what in a value breaks it.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

/// A model must read all of it.
const LARGEST_FILE: u64 = 256 << 10;

#[derive(Debug)]
pub struct Schema {
    pub source: Value,
    validator: Validator,
}

/// One way in which a value breaks a schema.
pub struct Violation {
    pub pointer: String,
    pub message: String,
}

impl Schema {
    pub fn new(source: Value) -> Result<Self> {
        ensure!(source.is_object(), "the schema must be a JSON object");
        let options = jsonschema::options().offline().should_validate_formats(true);
        let validator = options.build(&source).map_err(|error| match error.kind() {
            ValidationErrorKind::Referencing(_) => {
                anyhow!("the schema has a `$ref` that leads nowhere in it, and kb fetches no others: {error}")
            }
            _ => anyhow!("the schema is not valid {}", Violation::causes(&error).swap_remove(0)),
        })?;
        Ok(Self { source, validator })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let mut bytes = Vec::new();
        let opened = std::fs::File::open(path).map(|file| std::io::Read::take(file, LARGEST_FILE + 1));
        opened
            .and_then(|mut file| std::io::Read::read_to_end(&mut file, &mut bytes))
            .with_context(|| format!("cannot read the schema {name}"))?;
        ensure!(bytes.len() as u64 <= LARGEST_FILE, "{name} is over the limit of {} KB", LARGEST_FILE >> 10);
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_malformed, "{name} is not UTF-8; save it as UTF-8");
        let source = serde_json::from_str(&text).with_context(|| format!("{name} is not valid JSON"))?;
        Self::new(source).with_context(|| name.to_string())
    }

    pub fn violations(&self, data: &Value) -> Vec<Violation> {
        self.validator.iter_errors(data).flat_map(|error| Violation::causes(&error)).collect()
    }

    /// The JSON in a model's reply, if it is valid. Otherwise what is wrong with it.
    pub fn parse_reply(&self, text: &str) -> Result<Value, String> {
        self.validated(json_in(text)?)
    }

    /// The same for a program's output, which must be one value, since all around it would be lost.
    pub fn parse_output(&self, text: &str) -> Result<Value, String> {
        self.validated(serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?)
    }

    fn validated(&self, data: Value) -> Result<Value, String> {
        let violations: Vec<_> = self.violations(&data).iter().map(ToString::to_string).collect();
        if violations.is_empty() {
            Ok(data)
        } else {
            Err(format!("it breaks the schema {}", violations.join("; ")))
        }
    }
}

/// Models put JSON in a code fence, or after a few words, which may cite a passage as in "From [1]:".
pub fn json_in(text: &str) -> Result<Value, String> {
    let is_marker = |at: usize| {
        let rest = text[at + 1..].trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        rest.starts_with(']') && rest.len() < text[at + 1..].len()
    };
    let start = text.match_indices(['{', '[']).map(|(at, _)| at).min_by_key(|&at| is_marker(at));
    let start = start.filter(|_| !text.trim_start().starts_with('"')).unwrap_or(0);
    match serde_json::Deserializer::from_str(&text[start..]).into_iter().next() {
        Some(value) => value.map_err(|error| format!("it is not valid JSON: {error}")),
        None => Err("it is empty".to_owned()),
    }
}

impl Violation {
    /// At least one. "Not valid under any of the schemas" helps nobody, so an alternative's own faults are given.
    fn causes(error: &ValidationError) -> Vec<Self> {
        let mut causes = Vec::new();
        if let ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } =
            error.kind()
        {
            causes.extend(context.iter().flatten().flat_map(Self::causes));
            causes.retain(|cause| !cause.message.ends_with(r#"is not of type "null""#));
        }
        if causes.is_empty() {
            causes.push(Self { pointer: error.instance_path().to_string(), message: error.to_string() });
        }
        causes
    }
}

impl std::fmt::Display for Violation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "at {}: {}", place(&self.pointer), self.message)
    }
}

/// A JSON pointer as messages show it.
pub fn place(pointer: &str) -> &str {
    if pointer.is_empty() { "its top level" } else { pointer }
}

pub fn pointer_to(parent: &str, name: &str) -> String {
    format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))
}
