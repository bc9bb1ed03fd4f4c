//! The order in which chunks get their vectors. Only meaning finds a question in the asker's own words, so
//! what is likeliest to be asked about comes first.

use std::cmp::Reverse;

use crate::source::{FileType, Role};
use crate::store::{ChunkId, Snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// A query has just hit the file. The number counts from the latest hit.
    Wanted(usize),
    Prose,
    Code,
    /// Tests, examples, benchmarks, and other people's files.
    Auxiliary,
}

impl Priority {
    fn of(path: &str) -> Self {
        match FileType::of(path).is_code() {
            true if Role::of(path).next().is_some() => Self::Auxiliary,
            true => Self::Code,
            // A manual's chapter on testing is no test.
            false if Role::of(path).any(|role| role == Role::Vendored) => Self::Auxiliary,
            false => Self::Prose,
        }
    }
}

pub(super) struct Queue<'a> {
    snapshot: &'a Snapshot,
    /// The next is last.
    waiting: Vec<ChunkId>,
    /// The wanted files that the order goes by, once there is an order.
    ordered_for: Option<Vec<String>>,
}

impl<'a> Queue<'a> {
    pub fn new(snapshot: &'a Snapshot, waiting: Vec<ChunkId>) -> Self {
        Self { snapshot, waiting, ordered_for: None }
    }

    /// Up to `count` chunks, or nothing once all are taken.
    pub fn take(&mut self, count: usize, wanted: Vec<String>) -> Option<Vec<ChunkId>> {
        if self.ordered_for.as_ref() != Some(&wanted) {
            self.order(&wanted);
            self.ordered_for = Some(wanted);
        }
        let rest = self.waiting.len().saturating_sub(count);
        Some(self.waiting.drain(rest..).rev().collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
    }

    fn order(&mut self, wanted: &[String]) {
        let (snapshot, catalog) = (self.snapshot, &self.snapshot.catalog);
        let mut priorities: Vec<_> = catalog.files.iter().map(|file| Priority::of(&file.path)).collect();
        for (recency, file) in wanted.iter().filter_map(|path| catalog.position(path)).enumerate() {
            priorities[file] = Priority::Wanted(recency);
        }
        self.waiting.sort_by_key(|&id| Reverse((priorities[snapshot.file(id)], id)));
    }
}
