//! A file as it is now, for the questions that need it parsed.

use crate::chunk::{Definition, Relations, relations};
use crate::collection::{Corpus, Edition, View};
use crate::location::Location;
use crate::search::Hit;
use crate::source::{Division, Document};

pub struct SourceFile {
    path: String,
    document: Document,
    snapshot: Option<Edition>,
}

impl SourceFile {
    /// Nothing if it has gone since it was indexed.
    pub fn read(corpus: &Corpus, view: &View, path: &str) -> Option<Self> {
        let document = corpus.read_document(path).ok()?;
        Some(Self { path: path.to_owned(), document, snapshot: view.editions().of(path) })
    }

    pub fn relations(&self, is_wanted: impl Fn(&Definition) -> bool) -> Vec<Relations> {
        relations(&self.document, is_wanted)
    }

    pub fn line(&self, line: usize, title: &str) -> Hit {
        let location = Location {
            path: self.path.clone(),
            start_line: line,
            end_line: line,
            division: Division::default(),
        };
        let text = location.lines_in(&self.document.text);
        Hit { snapshot: self.snapshot.clone(), ..Hit::at(&location, title, text) }
    }
}
