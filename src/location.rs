//! A place in a document. Hits, citations and labels all name one.

use std::fmt;

use crate::source::Division;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// As kb shows it. In a named collection, that is an [`address`].
    pub path: String,
    /// Lines count from 1, ends included.
    pub start_line: usize,
    pub end_line: usize,
    pub division: Division,
}

impl Location {
    /// Reads `path:12-19` or `path:12`. Any other text is a path, and names all of its lines.
    pub fn parse(text: &str) -> Self {
        let with_lines = || {
            let (path, lines) = text.rsplit_once(':')?;
            let (start, end) = lines.split_once('-').unwrap_or((lines, lines));
            Some((path, start.parse().ok()?, end.parse().ok()?))
        };
        let (path, start_line, end_line) = with_lines().unwrap_or((text, 1, usize::MAX));
        Self { path: path.to_owned(), start_line, end_line, division: Division::default() }
    }

    /// Whether the two share a line.
    pub fn touches(&self, other: &Self) -> bool {
        self.path == other.path && self.start_line <= other.end_line && other.start_line <= self.end_line
    }

    /// Its lines of a document's text.
    pub fn lines_in(&self, text: &str) -> String {
        text.split('\n')
            .take(self.end_line)
            .skip(self.start_line.saturating_sub(1))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// `12-19`, or `12`.
    pub fn lines(&self) -> String {
        match (self.start_line, self.end_line) {
            (start, end) if start == end => start.to_string(),
            (start, end) => format!("{start}-{end}"),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}{}", self.path, self.lines(), self.division.note())
    }
}

/// No path has two slashes in a row, so none can be taken for an address.
const ADDRESS_MARK: &str = "://";
const LONGEST_NAME: usize = 64;

/// A path with its collection, if it has one: `notes://ideas/boats.md`.
pub fn address(collection: Option<&str>, path: &str) -> String {
    collection.map_or_else(|| path.to_owned(), |name| format!("{name}{ADDRESS_MARK}{path}"))
}

/// The collection of an [`address`], and the path within it.
pub fn split_address(address: &str) -> (Option<&str>, &str) {
    // Each query asks this of every file, and one character is found many times sooner than three.
    let (name, rest) = address.split_at(address.find(':').unwrap_or(0));
    let path = rest.strip_prefix(ADDRESS_MARK).filter(|_| is_collection_name(name));
    path.map_or((None, address), |path| (Some(name), path))
}

pub fn is_collection_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().count() <= LONGEST_NAME
        && name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_')
}
