//! A search result as programs see it.

use std::ops::Deref;

use rayon::prelude::*;
use serde::Serialize;

use super::snippet::{self, Line};
use super::{Found, Ranked, Signals};
use crate::collection::Edition;
use crate::location::{Location, address, split_address};
use crate::source::Division;

/// A passage that matches a query.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Hit {
    /// The named collection that it is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collection: Option<String>,
    /// With `/`, relative to the workspace or the collection, or absolute outside it.
    pub path: String,
    /// Lines count from 1, ends included.
    pub start_line: usize,
    pub end_line: usize,
    /// The page, sheet or message that it starts in.
    #[serde(flatten)]
    pub division: Division,
    /// The enclosing headings or definitions, or else the file's name.
    pub title: String,
    /// The file's own text, from the first line named to the last.
    pub text: String,
    /// Higher is better. Scores of different queries cannot be compared.
    pub score: f32,
    /// The file's date, as in `2026-03-01`, if the search went by dates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
    /// In a published collection, the snapshot that it is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Edition>,
    /// The signals behind the score, by name. They are for people to read, and change with the ranking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<serde_json::Map<String, serde_json::Value>>,
    /// The few lines that show why it matched.
    #[serde(skip)]
    pub(crate) snippet: Vec<Line>,
}

/// As in its JSON, `page` and the like are fields of its own.
impl Deref for Hit {
    type Target = Division;

    fn deref(&self) -> &Division {
        &self.division
    }
}

impl Hit {
    /// Some of a file's text, with no score and no snippet yet.
    pub(crate) fn at(location: &Location, title: &str, text: String) -> Self {
        let (collection, path) = split_address(&location.path);
        Self {
            collection: collection.map(str::to_owned),
            path: path.to_owned(),
            start_line: location.start_line,
            end_line: location.end_line,
            division: location.division.clone(),
            title: if title.is_empty() { path.rsplit('/').next().unwrap_or_default() } else { title }
                .to_owned(),
            text,
            score: 0.0,
            date: None,
            snapshot: None,
            explain: None,
            snippet: Vec::new(),
        }
    }

    pub(crate) fn location(&self) -> Location {
        let path = address(self.collection.as_deref(), &self.path);
        Location {
            path,
            start_line: self.start_line,
            end_line: self.end_line,
            division: self.division.clone(),
        }
    }
}

impl Found {
    pub fn hits(&self, explains: bool) -> Vec<Hit> {
        self.ranked.par_iter().map(|ranked| self.hit(ranked, explains)).collect()
    }

    pub fn hit(&self, ranked: &Ranked, explains: bool) -> Hit {
        let front_matter = self.front_matters.get(&ranked.path).map_or(&[][..], Vec::as_slice);
        let snippet = snippet::pick(&self.query, &ranked.chunk, front_matter);
        let date = self.dates.get(&ranked.path).map(|&day| ranked.chunk.sent_on().unwrap_or(day).to_string());
        Hit { snippet, date, snapshot: self.editions.of(&ranked.path), ..ranked.to_hit(explains) }
    }
}

impl Ranked {
    /// Its snippet is its first lines.
    pub fn to_hit(&self, explains: bool) -> Hit {
        let chunk = &self.chunk;
        Hit {
            score: (self.score * 1e4).round() / 1e4,
            explain: explains.then(|| Signals::by_name(&self.signals)),
            snippet: snippet::opening(chunk),
            ..Hit::at(&chunk.locate(&self.path, 0..chunk.text.len()), &chunk.title, chunk.text.clone())
        }
    }
}
