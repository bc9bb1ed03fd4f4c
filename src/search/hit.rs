//! A search result as programs see it.

use serde::Serialize;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slide: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The row of a spreadsheet that it starts in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<usize>,
    /// The enclosing headings or definitions, or else the file's name.
    pub title: String,
    /// The file's own text, from the first line named to the last.
    pub text: String,
    /// Higher is better. Scores of different queries cannot be compared.
    pub score: f32,
    /// In a published collection, the snapshot that it is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Edition>,
    /// The signals behind the score, by name. They are for people to read, and change with the ranking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<serde_json::Map<String, serde_json::Value>>,
    /// The lines that a snippet is picked from, as a reader sees them, with their numbers.
    #[serde(skip)]
    pub(crate) body_lines: Vec<(usize, String)>,
}

impl Hit {
    pub(crate) fn location(&self) -> Location {
        let division = Division {
            page: self.page,
            cell: self.cell,
            slide: self.slide,
            sheet: self.sheet.clone(),
            row: self.row,
        };
        let path = address(self.collection.as_deref(), &self.path);
        Location { path, start_line: self.start_line, end_line: self.end_line, division }
    }
}

impl Found {
    pub fn hit(&self, ranked: &Ranked, explains: bool) -> Hit {
        Hit { snapshot: self.editions.of(&ranked.path), ..ranked.to_hit(explains) }
    }
}

impl Ranked {
    pub fn to_hit(&self, explains: bool) -> Hit {
        let chunk = &self.chunk;
        let file_name = || self.path.rsplit('/').next().unwrap_or_default();
        let (collection, path) = split_address(&self.path);
        Hit {
            collection: collection.map(str::to_owned),
            path: path.to_owned(),
            snapshot: None,
            start_line: chunk.start_line,
            end_line: chunk.end_line,
            page: chunk.division.page,
            cell: chunk.division.cell,
            slide: chunk.division.slide,
            sheet: chunk.division.sheet.clone(),
            row: chunk.division.row,
            title: if chunk.title.is_empty() { file_name() } else { &chunk.title }.to_owned(),
            text: chunk.text.clone(),
            body_lines: chunk.body_lines(),
            score: (self.score * 1e4).round() / 1e4,
            explain: explains.then(|| Signals::by_name(&self.signals)),
        }
    }
}
