//! Answers as data: a form in the user's JSON Schema, which a model fills in with a source for each value.

mod field;
mod filling;
mod schema;

use anyhow::Result;
use serde_json::{Map, Value, json};

use self::field::{Field, Kind};
pub use self::filling::Filling;
pub use self::schema::Schema;
use super::{AskOptions, Evidence};
use crate::collection::Corpus;
use crate::search::{self, Found, Purpose, SearchOptions};
use crate::text::split_identifiers;

/// Each has a search of its own, since one question cannot be near to all that a form asks.
const MOST_FIELDS_SEARCHED: usize = 32;
const PASSAGES_A_FIELD: usize = 3;
/// Servers want an object at the top of a reply, so any other form is this one property of it.
const WRAPPER: &str = "answer";

#[derive(Debug)]
pub struct Form {
    pub schema: Schema,
    root: Field,
}

impl Form {
    pub fn new(schema: Schema) -> Result<Self> {
        Ok(Self { root: Field::of(&schema.source)?, schema })
    }

    /// The pointers of the values that a table would give a column each.
    pub fn columns(&self) -> Vec<String> {
        self.root.columns("").into_iter().map(|(pointer, _)| pointer).collect()
    }

    /// Adds what a search for each field finds. The best passages for all come before the second best for any.
    pub(super) fn widen(&self, corpus: &Corpus, found: &mut Found, options: &AskOptions) -> Result<()> {
        let searching = SearchOptions {
            limit: PASSAGES_A_FIELD,
            reranker: Some("none".to_owned()),
            conditions: options.conditions.clone().during(found.period),
            is_plain_text: true,
            ..options.searching()
        };
        let mut lists = vec![std::mem::take(&mut found.ranked)];
        for (pointer, field) in self.root.columns("").into_iter().take(MOST_FIELDS_SEARCHED) {
            let text = format!("{} {}", in_words(&pointer), field.descriptions.join(" "));
            // A name such as `_` is no query.
            if let Ok(query) = search::Query::parse(&text) {
                lists.push(search::search_for(corpus, query, &searching, Purpose::Evidence)?.ranked);
            }
        }

        // The same path may be in another collection too.
        for passage in super::gather::by_rank(lists)
            .filter(|one| options.file.as_ref().is_none_or(|file| one.path == *file))
        {
            if !found.ranked.iter().any(|known| known.path == passage.path && known.chunk == passage.chunk) {
                found.ranked.push(passage);
            }
        }
        Ok(())
    }

    pub(super) fn instructions(&self) -> String {
        let outline = if self.is_wrapped() {
            format!(r#"{{"{WRAPPER}": {}}}"#, outline(&self.root))
        } else {
            outline(&self.root)
        };
        let parts = include_str!("../prompts/data.txt").split("{outline}");
        let parts: Vec<_> =
            parts.map(|part| part.replace("{schema}", &self.schema.source.to_string())).collect();
        parts.join(&outline)
    }

    /// What a server holds the reply to. Any value may be null, so that the model is never forced to invent one,
    /// and bounds and patterns are left to the validator for the same reason.
    pub(super) fn reply_schema(&self, evidence: &Evidence) -> Value {
        let numbers: Vec<_> = evidence.markers().iter().map(ToString::to_string).collect();
        let mut schema = reply_schema(&self.root);
        if self.is_wrapped() {
            schema = closed_object([(WRAPPER.to_owned(), schema)]);
        }
        schema["$defs"] = json!({"sources": super::structured::sources_schema(numbers)});
        schema
    }

    /// The form in a reply. JSON of another shape does not say that the files lack the values.
    fn content_of(&self, reply: Value) -> Result<Value, String> {
        let Kind::Object(fields) = &self.root.kind else {
            return Ok(reply.get(WRAPPER).cloned().unwrap_or(reply));
        };
        let is_empty = reply.is_null() || reply.as_object().is_some_and(Map::is_empty);
        if is_empty || fields.iter().any(|field| reply.get(&field.name).is_some()) {
            Ok(reply)
        } else {
            Err("it has none of the form's fields at its top level".to_owned())
        }
    }

    fn is_wrapped(&self) -> bool {
        !matches!(self.root.kind, Kind::Object(_))
    }
}

fn outline(field: &Field) -> String {
    match &field.kind {
        Kind::Object(fields) => {
            let entries = fields.iter().map(|field| format!("{}: {}", json!(field.name), outline(field)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        Kind::List(item) => format!("[{}, …]", outline(item)),
        Kind::Constant(_) => "null".to_owned(),
        Kind::Scalar { .. } => r#"{"sources": ["2"], "value": …}"#.to_owned(),
    }
}

fn reply_schema(field: &Field) -> Value {
    match &field.kind {
        Kind::Object(fields) => {
            closed_object(fields.iter().map(|field| (field.name.clone(), reply_schema(field))))
        }
        Kind::List(item) => json!({"type": "array", "items": reply_schema(item)}),
        Kind::Constant(_) => json!({"type": "null"}),
        Kind::Scalar { types, choices } => {
            let mut value =
                if let [only] = types[..] { json!({"type": only}) } else { json!({"type": types}) };
            if !choices.is_empty() {
                value["enum"] = choices.clone().into();
            }
            let cited =
                [("sources".to_owned(), json!({"$ref": "#/$defs/sources"})), ("value".to_owned(), value)];
            json!({"anyOf": [closed_object(cited), {"type": "null"}]})
        }
    }
}

fn closed_object(properties: impl IntoIterator<Item = (String, Value)>) -> Value {
    let properties = Map::from_iter(properties);
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// `noticePeriod_days` as "notice period days".
fn in_words(name: &str) -> String {
    split_identifiers(name).to_lowercase()
}
