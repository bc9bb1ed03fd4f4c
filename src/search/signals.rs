//! The evidence that a chunk matches a query. Each signal runs from 0 to 1 unless it says otherwise.

use serde::Serialize;
use serde_json::{Map, Value};

use super::Query;
use crate::chunk::Chunk;
use crate::source::{FileType, stem};
use crate::text::{Analyzer, normalize, single_spaced};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Signals {
    /// The chunk's BM25, against the best chunk's.
    pub keyword: f32,
    /// Its whole file's BM25, against the best file's.
    pub file_keyword: f32,
    /// From -1 to 1. Absent where the chunk or the query has no vector.
    pub cosine: Option<f32>,
    /// Its cosine, on a scale from that of unrelated texts to the best chunk's.
    pub meaning: Option<f32>,
    /// The best `meaning` in its file.
    pub file_meaning: Option<f32>,
    /// It defines a name in the query; less if many chunks define that name.
    pub definition: f32,
    /// The share of the query that is identifiers which it holds whole.
    pub identifier: f32,
    /// The query is its file's name; less for a name without the extension, or for a namesake further down.
    pub file_name: f32,
    /// In code, how well the rest of its file does: the mean score of that file's runners-up, against the best hit's.
    pub support: f32,
    /// In code, how many files use the names that its file defines, on a log scale up to all of them.
    pub centrality: f32,
    #[serde(flatten)]
    pub text: TextSignals,
    /// A factor, for tests, examples and the like that were not asked for.
    pub role: Option<f32>,
    /// The cross-encoder's logit, if it read the chunk.
    pub reranker: Option<f32>,
    /// A factor, where a better hit came from the same file.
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
    /// The share of its title that the query spells.
    pub title: f32,
    /// The share of its file's name that the query spells.
    pub name: f32,
    /// Its file's name has several words, and the query has them side by side.
    pub name_phrase: f32,
    /// The share of the query that its path holds.
    pub path: f32,
    /// The share of it that is links or comments.
    pub hollow: f32,
    /// The share of it that is code, in a file of prose.
    pub example: f32,
}

impl Signals {
    pub(super) fn by_name(&self) -> Map<String, Value> {
        // Adding zero turns a negative zero into a plain one.
        let rounded = |(name, value): (String, Value)| {
            Some((name, ((value.as_f64()? * 1e3).round() / 1e3 + 0.0).into()))
        };
        let Value::Object(all) = serde_json::json!(self) else { return Map::new() };
        all.into_iter().filter_map(rounded).collect()
    }
}

impl TextSignals {
    pub(super) fn measure(query: &Query, analyzer: &mut Analyzer, path: &str, chunk: &Chunk) -> Self {
        let plain = chunk.plain();
        let (name, body) = (stem(path), normalize(&plain));
        let phrase = phrase(query, &analyzer.words(&body));
        let name_words = analyzer.words(name);
        let is_name_phrase =
            name_words.len() > 1 && query.words.windows(name_words.len()).any(|run| run == name_words);
        Self {
            coverage: query.coverage(analyzer, &[&chunk.title, &body, name]),
            exact: f32::from(holds_exactly(&body, &query.text)),
            phrase,
            example: if FileType::of(path).is_code() { 0.0 } else { chunk.code_share() },
            hollow: chunk.hollow_share(),
            title: spelled_share(query, &analyzer.words(&chunk.title)),
            name: spelled_share(query, &name_words),
            name_phrase: f32::from(is_name_phrase),
            path: query.coverage(analyzer, &[path]),
        }
    }
}

fn spelled_share(query: &Query, words: &[String]) -> f32 {
    words.iter().filter(|word| query.term(word).is_some()).count() as f32 / words.len().max(1) as f32
}

fn phrase(query: &Query, words: &[String]) -> f32 {
    let idf = |word: &String| query.term(word).map_or(0.0, |term| term.idf);
    let (mut found, mut all) = (0.0, f32::MIN_POSITIVE);
    for pair in query.words.windows(2) {
        let weight = idf(&pair[0]).min(idf(&pair[1]));
        all += weight;
        if weight > 0.0 && words.windows(2).any(|neighbours| neighbours == pair) {
            found += weight;
        }
    }
    found / all
}

/// Whether the text holds the query, in any case, and not as part of a longer word or number.
pub(super) fn holds_exactly(text: &str, query: &str) -> bool {
    let wanted = query.trim_matches(['"', '`', '?', '“', '”']).to_lowercase();
    let text = single_spaced(&text.to_lowercase());
    let is_word = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphanumeric() || c == '_');
    let runs_on = |edge: Option<char>, beside: Option<char>| is_word(edge) && is_word(beside);
    !wanted.is_empty()
        && text.match_indices(&wanted).any(|(at, _)| {
            // The `v` of `v1.4.2` is no part of the number.
            let before =
                text[..at].strip_suffix('v').filter(|_| wanted.starts_with(|c: char| c.is_ascii_digit()));
            !runs_on(wanted.chars().next(), before.unwrap_or(&text[..at]).chars().next_back())
                && !runs_on(wanted.chars().next_back(), text[at + wanted.len()..].chars().next())
        })
}
