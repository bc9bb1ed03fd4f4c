//! A reply in JSON, for servers that can hold a model to a schema.

use serde::Deserialize;
use serde_json::{Value, json};

use super::claims::{Claim, ClaimKind, Splitter};
use super::evidence::{Evidence, Marker};

/// Bounds for a model that would otherwise repeat itself for ever.
const MOST_CLAIMS: usize = 24;
const MOST_SOURCES: usize = 4;
const MOST_ENTRIES: usize = 3;
const LONGEST_ENTRY: usize = 160;
const LONGEST_QUERY: usize = 800;

/// Allows only the numbers that exist. They come before the text, so the model picks its evidence first. A server
/// that holds a model to a schema lets no tool call through, so each of the `tools` is a list of what to look up.
pub fn schema(evidence: &Evidence, tools: &[&str]) -> Value {
    let sentences = (1..=evidence.passages().len()).flat_map(|number| evidence.sentences(number));
    let markers: Vec<_> = sentences.map(|sentence| sentence.marker.to_string()).collect();
    let claim = json!({
        "type": "object",
        "properties": {"sources": sources_schema(markers), "text": {"type": "string"}},
        "required": ["sources", "text"],
        "additionalProperties": false,
    });
    let mut properties = json!({"claims": {"type": "array", "items": claim, "maxItems": MOST_CLAIMS}});
    let lists: Vec<_> = ["missing"].iter().chain(tools).copied().collect();
    for list in &lists {
        let text = json!({"type": "string", "maxLength": if *list == "sql" { LONGEST_QUERY } else { LONGEST_ENTRY }});
        properties[*list] = json!({"type": "array", "items": text, "maxItems": MOST_ENTRIES});
    }
    let required = [&["claims"], &lists[..]].concat();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// The texts in one of a whole reply's lists.
pub fn list(reply: &str, name: &str) -> Vec<String> {
    let reply: Value = serde_json::from_str(reply).unwrap_or_default();
    let entries = reply[name].as_array().into_iter().flatten();
    entries
        .filter_map(|entry| Some(entry.as_str()?.trim().to_owned()).filter(|text| !text.is_empty()))
        .collect()
}

pub fn sources_schema(markers: Vec<String>) -> Value {
    json!({"type": "array", "items": {"type": "string", "enum": markers}, "minItems": 1, "maxItems": MOST_SOURCES})
}

/// Models write 2, "2" or "[2]".
pub fn marker(source: &Value) -> Option<Marker> {
    Marker::parse(source.to_string().trim_matches(['"', '[', ']']))
}

#[derive(Deserialize)]
struct ListedClaim {
    text: String,
    #[serde(default)]
    sources: Vec<Value>,
}

/// Reads each entry of `claims` as soon as it closes.
#[derive(Default)]
pub struct ClaimStream {
    json: String,
    /// Where the next entry starts, once the list has opened.
    next: Option<usize>,
    last_kind: Option<ClaimKind>,
}

impl ClaimStream {
    pub fn push(&mut self, piece: &str) -> Vec<Claim> {
        self.json += piece;
        let opening =
            || self.json.find("\"claims\"").and_then(|key| Some(key + self.json[key..].find('[')? + 1));
        self.next = self.next.or_else(opening);
        let mut claims = Vec::new();
        while let Some(next) = self.next.filter(|_| piece.contains('}')) {
            let rest = self.json[next..].trim_start_matches(|c: char| c == ',' || c.is_whitespace());
            let mut entries = serde_json::Deserializer::from_str(rest).into_iter::<ListedClaim>();
            let Some(Ok(entry)) = entries.next() else { break };
            self.next = Some(self.json.len() - rest.len() + entries.byte_offset());
            claims.extend(self.claims_of(&entry));
        }
        claims
    }

    /// Whether the list has closed, with every entry in it read.
    pub fn is_whole(&self) -> bool {
        self.next.is_some_and(|next| self.json[next..].trim_start().starts_with(']'))
    }

    /// An empty list is how a model under the schema says that the evidence does not answer.
    pub fn is_empty(&self) -> bool {
        self.is_whole() && self.last_kind.is_none()
    }

    pub fn missing(&self) -> Vec<String> {
        list(&self.json, "missing")
    }

    fn claims_of(&mut self, entry: &ListedClaim) -> Vec<Claim> {
        let mut splitter = Splitter::default();
        let mut claims = splitter.push(entry.text.trim());
        claims.extend(splitter.finish());
        if let Some(first) = claims.first_mut() {
            let is_prose = first.kind == ClaimKind::Sentence;
            let gap = match self.last_kind {
                None => "",
                Some(ClaimKind::Sentence) if is_prose => " ",
                Some(_) if is_prose => "\n\n",
                Some(_) => "\n",
            };
            first.lead.insert_str(0, gap);
        }
        for claim in &mut claims {
            claim.markers.extend(entry.sources.iter().filter_map(marker));
            self.last_kind = Some(claim.kind);
        }
        claims
    }
}
