//! The evidence that a chunk matches a query. Most signals run from 0 to 1.

use serde::Serialize;
use serde_json::{Map, Value};

use super::Query;
use crate::chunk::Chunk;
use crate::text::{Analyzer, normalize};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Signals {
    /// The chunk's BM25, against the best chunk's.
    pub keyword: f32,
    /// Its whole file's BM25, against the best file's.
    pub file: f32,
    /// Absent where the chunk or the query has no vector.
    pub cosine: Option<f32>,
    pub best_cosine: f32,
    pub usual_cosine: f32,
    /// It defines a name in the query.
    pub definition: f32,
    pub weak_definition: f32,
    #[serde(flatten)]
    pub text: TextSignals,
    /// Below 1 for tests, examples and the like that were not asked for.
    pub role: f32,
    /// The cross-encoder's logit, if it read the chunk.
    pub reranker: Option<f32>,
    /// Below 1 where a better hit came from the same file.
    pub variety: Option<f32>,
}

/// The signals that come from reading the chunk.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TextSignals {
    /// The share of the query's terms that it holds.
    pub coverage: f32,
    /// The share of the query's neighbouring words that are neighbours in it too.
    pub phrase: f32,
    /// It holds the query letter for letter.
    pub exact: f32,
    /// The share of its file's name that the query spells.
    pub name: f32,
    pub name_cover: f32,
    pub path_cover: f32,
    pub title_cover: f32,
    pub title_share: f32,
    pub is_code: f32,
}

impl Signals {
    pub(super) fn by_name(&self) -> Map<String, Value> {
        let rounded =
            |(name, value): (String, Value)| Some((name, ((value.as_f64()? * 1e3).round() / 1e3).into()));
        let Value::Object(all) = serde_json::json!(self) else { return Map::new() };
        all.into_iter().filter_map(rounded).collect()
    }
}

impl TextSignals {
    pub(super) fn measure(query: &Query, analyzer: &mut Analyzer, path: &str, chunk: &Chunk) -> Self {
        let name = module_name(path);
        let share = |words: Vec<String>| {
            words.iter().filter(|word| query.terms.iter().any(|t| t.text == **word)).count() as f32
                / words.len().max(1) as f32
        };
        Self {
            coverage: query.coverage(analyzer, &[&chunk.title, chunk.plain(), name]),
            phrase: phrase(query, &analyzer.words(chunk.plain())),
            exact: f32::from(holds_exactly(chunk.plain(), &query.text)),
            name: share(analyzer.words(name)),
            name_cover: query.coverage(analyzer, &[name]),
            path_cover: query.coverage(analyzer, &[path]),
            title_cover: query.coverage(analyzer, &[&chunk.title]),
            title_share: share(analyzer.words(&chunk.title)),
            is_code: f32::from(crate::source::FileType::of(path).is_code()),
        }
    }
}

/// What a file is called by those who use it: its stem, or its folder if it is that folder's front door.
fn module_name(path: &str) -> &str {
    let mut parts = path.rsplit('/');
    let file = parts.next().unwrap_or_default();
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let is_front_door =
        ["mod", "index", "__init__", "readme"].iter().any(|door| door.eq_ignore_ascii_case(stem));
    parts.next().filter(|_| is_front_door).unwrap_or(stem)
}

fn phrase(query: &Query, words: &[String]) -> f32 {
    let rarity =
        |word: &String| query.terms.iter().find(|term| term.text == *word).map_or(0.0, |term| term.rarity);
    let (mut found, mut all) = (0.0, f32::MIN_POSITIVE);
    for pair in query.words.windows(2) {
        let weight = rarity(&pair[0]).min(rarity(&pair[1]));
        all += weight;
        if weight > 0.0 && words.windows(2).any(|neighbours| neighbours == pair) {
            found += weight;
        }
    }
    found / all
}

/// Whether the text holds the query, in any case, and not as part of a longer word or number.
fn holds_exactly(text: &str, query: &str) -> bool {
    let wanted = query.trim_matches(['"', '`', '?', '“', '”']).to_lowercase();
    let text = normalize(text).to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    let is_word = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphanumeric() || c == '_');
    let runs_on = |edge: Option<char>, beside: Option<char>| is_word(edge) && is_word(beside);
    !wanted.is_empty()
        && text.match_indices(&wanted).any(|(at, _)| {
            !runs_on(wanted.chars().next(), text[..at].chars().next_back())
                && !runs_on(wanted.chars().next_back(), text[at + wanted.len()..].chars().next())
        })
}
