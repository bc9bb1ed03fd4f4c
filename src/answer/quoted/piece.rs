//! An excerpt that outlives the search which found it.

use std::ops::Range;

use crate::answer::Citation;
use crate::chunk::{Chunk, Excerpt, TITLE_SEPARATOR};
use crate::location::Location;
use crate::source::stem;

#[derive(Clone)]
pub struct Piece {
    pub path: String,
    pub chunk: Chunk,
    block: usize,
    pub range: Range<usize>,
    /// For a header or a row of a wide table, the only columns that are shown.
    pub columns: Option<Vec<usize>>,
}

impl Piece {
    pub fn of(path: &str, excerpt: &Excerpt) -> Self {
        let Excerpt { chunk, block, range } = excerpt.clone();
        let block = chunk.blocks.iter().position(|known| known == block).unwrap_or_default();
        Self { path: path.to_owned(), chunk: chunk.clone(), block, range, columns: None }
    }

    pub fn excerpt(&self) -> Excerpt<'_> {
        Excerpt { chunk: &self.chunk, block: &self.chunk.blocks[self.block], range: self.range.clone() }
    }

    pub fn location(&self) -> Location {
        self.excerpt().locate(&self.path)
    }

    /// Its outermost heading, or else its file's name.
    pub fn page_name(&self) -> &str {
        let heading = self.chunk.title.split(TITLE_SEPARATOR).next().filter(|_| !self.chunk.is_code);
        heading.filter(|heading| !heading.is_empty()).unwrap_or(stem(&self.path))
    }

    pub fn cite(&self, id: usize) -> Citation {
        Citation::of(id, &self.path, &self.chunk, self.range.clone())
    }

    pub fn is_in_passage_of(&self, other: &Self) -> bool {
        self.path == other.path
            && self.chunk.start_line == other.chunk.start_line
            && self.chunk.text == other.chunk.text
    }

    /// What stands between it and a later piece of the same block.
    pub fn gap_to(&self, next: &Self) -> Option<&str> {
        self.chunk
            .text
            .get(self.range.end..next.range.start)
            .filter(|_| self.is_in_passage_of(next) && self.block == next.block)
    }
}
