//! A server's schema for a tool's arguments, in the form that every provider takes.

use serde_json::{Map, Value, json};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// A schema may refer to itself.
const DEEPEST_BRANCH: usize = 4;

/// One object with the properties of all branches. Providers refuse the whole request for a combinator at the root
/// of one tool, and the server still checks the arguments against the schema that it gave.
pub fn as_plain_object(schema: &Value) -> Value {
    let Shape { properties, required } = Shape::of(schema, schema, 0);
    let mut plain = schema.as_object().cloned().unwrap_or_default();
    plain.retain(|keyword, _| !COMBINATORS.contains(&keyword.as_str()));
    plain.extend([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    plain.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
    plain.into()
}

#[derive(Default)]
struct Shape {
    properties: Map<String, Value>,
    required: Vec<Value>,
}

impl Shape {
    fn of(schema: &Value, root: &Value, depth: usize) -> Self {
        let referred = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
        let schema = referred.unwrap_or(schema);
        let mut shape = Self {
            properties: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: schema["required"].as_array().cloned().unwrap_or_default(),
        };
        for combinator in COMBINATORS.into_iter().filter(|_| depth < DEEPEST_BRANCH) {
            let branches = schema[combinator].as_array().into_iter().flatten();
            let branches: Vec<_> = branches.map(|branch| Self::of(branch, root, depth + 1)).collect();
            for name in branches.iter().flat_map(|branch| &branch.required) {
                let is_always =
                    combinator == "allOf" || branches.iter().all(|other| other.required.contains(name));
                if is_always && !shape.required.contains(name) {
                    shape.required.push(name.clone());
                }
            }
            for (name, property) in branches.into_iter().flat_map(|branch| branch.properties) {
                let known = shape.properties.entry(name).or_insert_with(|| property.clone());
                if *known != property {
                    *known = json!({"anyOf": [known.take(), property]});
                }
            }
        }
        shape
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_at_the_root_become_one_object() {
        let (text, kind) = (json!({"type": "string"}), |name| json!({"const": name}));
        let by_name = json!({"properties": {"by": kind("name"), "name": text}, "required": ["by", "name"]});
        let schema = json!({
            "oneOf": [{"properties": {"by": kind("id"), "id": text}, "required": ["by", "id"]}, {"$ref": "#/$defs/a"}],
            "$defs": {"a": by_name},
        });
        let properties = json!({"by": {"anyOf": [kind("id"), kind("name")]}, "id": text, "name": text});
        assert_eq!(
            as_plain_object(&schema),
            json!({"$defs": {"a": by_name}, "type": "object", "properties": properties, "required": ["by"]})
        );
        assert_eq!(as_plain_object(&json!({})), json!({"type": "object", "properties": {}}));
    }
}
