//! Which hits are on the disk now. A file may change at any moment, and a log does all the time.

use std::collections::{HashMap, HashSet};

use super::Ranked;
use crate::chunk::{self, Chunk};
use crate::collection::{Corpus, View};
use crate::location::Location;
use crate::source::Document;
use crate::text::count_newlines;

/// Drops the hits whose text is not in their file, and returns those files by path and indexed digest. A hit from a
/// file that has changed elsewhere is taken from the file anew, so that its lines and title are true too.
pub(super) fn keep_intact(corpus: &Corpus, view: &View, hits: &mut Vec<Ranked>) -> HashSet<(String, u64)> {
    let (mut files, mut lost) = (HashMap::new(), HashSet::new());
    hits.retain_mut(|hit| {
        let file = files.entry(hit.path.clone()).or_insert_with(|| File::now(corpus, view, hit));
        let chunk = match file {
            File::AsIndexed => return true,
            File::Changed(document, chunks) => take_chunk(hit, document, chunks),
            File::Unreadable => None,
        };
        lost.extend(chunk.is_none().then(|| (hit.path.clone(), hit.digest)));
        chunk.map(|chunk| hit.chunk = chunk).is_some()
    });
    lost
}

enum File {
    AsIndexed,
    /// With the chunks that no hit has taken.
    Changed(Box<Document>, Vec<Chunk>),
    Unreadable,
}

impl File {
    fn now(corpus: &Corpus, view: &View, hit: &Ranked) -> Self {
        let is_doubted = view.snapshot.catalog.position(&hit.path).is_none_or(|at| view.doubts(at));
        if !is_doubted && corpus.is_unchanged(&hit.path, hit.digest) {
            return Self::AsIndexed;
        }
        corpus.suspect();
        let Ok(document) = corpus.read_document(&hit.path) else { return Self::Unreadable };
        let chunks = chunk::chunks(&document);
        Self::Changed(Box::new(document), chunks)
    }
}

/// The chunk that has the hit's text now.
fn take_chunk(hit: &Ranked, document: &Document, chunks: &mut Vec<Chunk>) -> Option<Chunk> {
    let Chunk { text, start_line, .. } = &hit.chunk;
    let holders = (0..chunks.len()).filter(|&at| chunks[at].text.contains(text));
    if let Some(nearest) = holders.min_by_key(|&at| chunks[at].start_line.abs_diff(*start_line)) {
        return Some(chunks.swap_remove(nearest));
    }
    // As a file grows, the end of its last chunk moves into a new one.
    let start =
        chunks.iter().find(|chunk| chunk.start_line == *start_line && text.starts_with(&chunk.text))?;
    let location = Location { end_line: start_line + count_newlines(text), ..start.locate(&hit.path, 0..0) };
    location.lines_in(&document.text).contains(text).then(|| Chunk::of_text(&location, &start.title, text))
}
