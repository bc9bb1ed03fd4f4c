//! Which values does a schema ask for? Its fields as a tree, with references and alternatives resolved.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::schema::{place, pointer_to};

/// Each takes room in the prompt, and a run of the check.
const MOST_FIELDS: usize = 200;
/// Only a schema that refers to itself goes deeper.
const DEEPEST: usize = 24;
const SCALAR_TYPES: [&str; 4] = ["string", "number", "integer", "boolean"];

#[derive(Debug)]
pub struct Field {
    /// The items of a list go by the list's name.
    pub name: String,
    /// Its `title` and `description`.
    pub descriptions: Vec<String>,
    pub is_required: bool,
    pub is_nullable: bool,
    /// Only some of the alternatives of an `anyOf` or `oneOf` may have it.
    pub is_in_alternative: bool,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Object(Vec<Field>),
    List(Box<Field>),
    /// The schema gives the value, and the files need not.
    Constant(Value),
    Scalar {
        types: Vec<&'static str>,
        choices: Vec<Value>,
    },
}

/// One of the schemas that together describe a field.
struct Part<'a> {
    schema: &'a Value,
    /// Where it stands in the whole schema.
    pointer: String,
    /// Not so for one of several alternatives.
    always_holds: bool,
}

struct SchemaParser<'a> {
    root: &'a Value,
    parts_read: usize,
    fields_read: usize,
}

impl Field {
    pub fn of(schema: &Value) -> Result<Self> {
        let root = Part { schema, pointer: String::new(), always_holds: true };
        SchemaParser { root: schema, parts_read: 0, fields_read: 0 }.field("", vec![root], true, 0)
    }

    /// The fields under this one that are no objects, each with its pointer. A list counts as one.
    pub fn columns(&self, pointer: &str) -> Vec<(String, &Self)> {
        match &self.kind {
            Kind::Object(fields) => {
                fields.iter().flat_map(|field| field.columns(&pointer_to(pointer, &field.name))).collect()
            }
            _ => vec![(pointer.to_owned(), self)],
        }
    }
}

impl Part<'_> {
    fn choices(&self) -> Option<&[Value]> {
        let constant = self.schema.get("const").map(std::slice::from_ref);
        constant.or_else(|| self.schema.get("enum").map(one_or_many))
    }

    /// It names null, and does not rule it out again, as an `enum` without null does.
    fn allows_null(&self) -> bool {
        let by_type = self.schema.get("type").map(|types| one_or_many(types).iter().any(|one| one == "null"));
        let verdicts = [by_type, self.choices().map(|choices| choices.contains(&Value::Null))];
        verdicts.contains(&Some(true)) && !verdicts.contains(&Some(false))
    }

    /// Whether it is an alternative that takes other values than those which the schema lists.
    fn is_open_alternative(&self) -> bool {
        let defers =
            ["$ref", "allOf", "anyOf", "oneOf"].into_iter().any(|key| self.schema.get(key).is_some());
        !self.always_holds && !defers && self.choices().is_none() && self.schema["type"] != "null"
    }
}

impl<'a> SchemaParser<'a> {
    fn field(&mut self, name: &str, given: Vec<Part<'a>>, is_required: bool, depth: usize) -> Result<Field> {
        self.fields_read += 1;
        ensure!(
            self.fields_read <= MOST_FIELDS,
            "the schema has more than {MOST_FIELDS} fields; ask in parts"
        );
        let (pointer, mut parts) = (given[0].pointer.clone(), Vec::new());
        given.into_iter().try_for_each(|part| self.expand(part, depth, &mut parts))?;
        let all = |keyword: &'static str| parts.iter().filter_map(move |part| part.schema.get(keyword));
        let types: Vec<_> = all("type").flat_map(one_or_many).filter_map(Value::as_str).collect();
        let mut choices: Vec<_> = parts.iter().filter_map(Part::choices).flatten().cloned().collect();
        let is_open = types.is_empty() && choices.is_empty();
        let is_nullable = is_open || parts.iter().any(Part::allows_null);
        let binding = || parts.iter().filter(|part| part.always_holds);
        let is_closed =
            binding().any(|part| part.choices().is_some()) || !parts.iter().any(Part::is_open_alternative);
        choices.retain(|choice| is_closed && !choice.is_null());
        let constant = binding().find_map(|part| part.schema.get("const")).filter(|_| !is_nullable);

        let kind = if types.contains(&"object") || (is_open && all("properties").next().is_some()) {
            let fields = self.properties(&parts, depth)?;
            ensure!(!fields.is_empty(), "the schema names no `properties` at {}", place(&pointer));
            Kind::Object(fields)
        } else if types.contains(&"array") || (is_open && all("items").next().is_some()) {
            let items = within(&parts, "/items");
            if items.is_empty() || items.iter().any(|part| !part.schema.is_object()) {
                bail!("the schema needs one `items` schema for the array at {}", place(&pointer));
            }
            let mut item = self.field(name, items, false, depth + 1)?;
            item.descriptions.extend(all("description").filter_map(Value::as_str).map(str::to_owned));
            Kind::List(item.into())
        } else if let Some(constant) = constant {
            Kind::Constant(constant.clone())
        } else {
            let is_allowed =
                |scalar: &&str| types.iter().all(|named| *named == "null") || types.contains(scalar);
            Kind::Scalar { types: SCALAR_TYPES.into_iter().filter(is_allowed).collect(), choices }
        };
        let descriptions =
            all("title").chain(all("description")).filter_map(Value::as_str).map(str::to_owned);
        Ok(Field {
            name: name.to_owned(),
            descriptions: descriptions.collect(),
            is_required,
            is_nullable,
            is_in_alternative: binding().next().is_none(),
            kind,
        })
    }

    fn properties(&mut self, parts: &[Part<'a>], depth: usize) -> Result<Vec<Field>> {
        let mut fields: Vec<Field> = Vec::new();
        for name in parts.iter().filter_map(|part| part.schema["properties"].as_object()).flat_map(Map::keys)
        {
            let requires = |part: &Part| {
                part.always_holds && one_or_many(&part.schema["required"]).iter().any(|one| one == name)
            };
            if fields.iter().all(|known| known.name != *name) {
                let given = within(parts, &pointer_to("/properties", name));
                fields.push(self.field(name, given, parts.iter().any(requires), depth + 1)?);
            }
        }
        for part in parts.iter().filter(|part| part.always_holds) {
            let mut required = one_or_many(&part.schema["required"]).iter().filter_map(Value::as_str);
            if let Some(name) = required.find(|name| fields.iter().all(|field| field.name != *name)) {
                bail!("the schema requires `{name}` at {}/required, and has no such property", part.pointer);
            }
        }
        Ok(fields)
    }

    /// Adds a part, with all that it refers to or is made of.
    fn expand(&mut self, part: Part<'a>, depth: usize, parts: &mut Vec<Part<'a>>) -> Result<()> {
        let Part { schema, ref pointer, always_holds } = part;
        self.parts_read += 1;
        ensure!(
            depth < DEEPEST && self.parts_read < 100 * MOST_FIELDS,
            "the schema refers to itself, or nests too deeply, at {pointer}"
        );
        let mut inner = Vec::new();
        if let Some(reference) = schema["$ref"].as_str() {
            let target = percent_encoding::percent_decode_str(reference).decode_utf8_lossy();
            let found =
                target.strip_prefix('#').and_then(|target| Some((self.root.pointer(target)?, target)));
            let (schema, target) = found.with_context(|| {
                format!("the schema's {pointer}/$ref must be a pointer such as #/$defs/NAME")
            })?;
            inner.push(Part { schema, pointer: target.to_owned(), always_holds });
        }
        for keyword in ["allOf", "anyOf", "oneOf"] {
            let branches = schema[keyword].as_array().map_or(&[][..], Vec::as_slice);
            let is_choice =
                keyword != "allOf" && branches.iter().filter(|one| one["type"] != "null").count() > 1;
            inner.extend(branches.iter().enumerate().map(|(at, schema)| Part {
                schema,
                pointer: format!("{pointer}/{keyword}/{at}"),
                always_holds: always_holds && !is_choice,
            }));
        }
        parts.push(part);
        inner.into_iter().try_for_each(|part| self.expand(part, depth + 1, parts))
    }
}

/// What the parts have at a pointer.
fn within<'a>(parts: &[Part<'a>], pointer: &str) -> Vec<Part<'a>> {
    let inner = |part: &Part<'a>| {
        let schema = part.schema.pointer(pointer)?;
        Some(Part { schema, pointer: format!("{}{pointer}", part.pointer), always_holds: part.always_holds })
    };
    parts.iter().filter_map(inner).collect()
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
