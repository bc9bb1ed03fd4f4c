//! The chunks that a query's words point to: by keyword, by name, or letter for letter.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::allowed::Allowed;
use super::keyword::KeywordScores;
use super::{Query, keyword, names, phrase};
use crate::store::{ChunkId, Snapshot};

/// What the index has for a query's words, before any chunk is read.
pub struct WordMatches {
    pub keywords: KeywordScores,
    definitions: HashMap<ChunkId, f32>,
    identifiers: HashMap<ChunkId, f32>,
    /// By position in the catalog.
    named_files: HashMap<usize, f32>,
}

impl WordMatches {
    pub fn of(snapshot: &Snapshot, query: &mut Query, allowed: &Allowed) -> Result<Self> {
        Ok(Self {
            keywords: keyword::score(snapshot, query, allowed)?,
            definitions: names::definers(snapshot, query)?,
            identifiers: names::holders(snapshot, query)?,
            named_files: names::files(snapshot, query, allowed),
        })
    }

    pub fn definition(&self, id: ChunkId) -> f32 {
        self.definitions.get(&id).copied().unwrap_or_default()
    }

    pub fn identifier(&self, id: ChunkId) -> f32 {
        self.identifiers.get(&id).copied().unwrap_or_default()
    }

    pub fn file_name(&self, file: usize) -> f32 {
        self.named_files.get(&file).copied().unwrap_or_default()
    }

    pub fn names_a_file(&self) -> bool {
        !self.named_files.is_empty()
    }

    /// The `count` best by keyword, and some more. A chunk may come twice.
    pub fn nominees(&self, snapshot: &Snapshot, allowed: &Allowed, count: usize) -> Vec<ChunkId> {
        // Files, definitions and names only fill the gaps that the two retrievers leave.
        let (keywords, extra) = (&self.keywords, count / 2);
        let is_allowed = |&id: &ChunkId| allowed.has(snapshot, id);
        let (chunks, leaders) = (keywords.contenders(count), keywords.leaders.iter().copied());
        let (definers, holders) = (self.definitions.keys().copied(), self.identifiers.keys().copied());
        let openings = openings(snapshot, &self.named_files).into_iter();
        [
            best(snapshot, chunks.filter(is_allowed), count, |id| keywords.of_chunk(id)),
            // The best chunk of each of the best files, so that one long file cannot fill the list.
            best(snapshot, leaders, extra, |id| keywords.of_file(snapshot.file(id))),
            best(snapshot, definers.filter(is_allowed), extra, |id| {
                self.definition(id) + keywords.of_chunk(id)
            }),
            best(snapshot, holders.filter(is_allowed), extra, |id| {
                self.identifier(id) + keywords.of_chunk(id)
            }),
            best(snapshot, openings.filter(is_allowed), extra, |id| self.file_name(snapshot.file(id))),
        ]
        .concat()
    }

    /// The `count` best that hold the query's phrases, and the first of each file too, so that one long list of tasks
    /// cannot fill the page.
    pub fn holding_phrases(
        &self,
        snapshot: &Snapshot,
        query: &Query,
        allowed: &Allowed,
        count: usize,
    ) -> Result<Vec<ChunkId>> {
        let in_order = |ids| best(snapshot, ids, usize::MAX, |id| self.keywords.of_chunk(id));
        let first_of_files = |ids: &[ChunkId]| -> Vec<_> {
            let mut files = HashSet::new();
            ids.iter().copied().filter(|&id| files.insert(snapshot.file(id))).take(count / 2).collect()
        };
        let are_enough = |ids: &[ChunkId]| ids.len() >= count && first_of_files(ids).len() == count / 2;
        let holders_among = |ids| phrase::holders(snapshot, &query.phrases, &in_order(ids), are_enough);
        // The chunks with a word of the query are read first. The others may have it in markup, such as a link's address.
        let ids = snapshot.ids().filter(|&id| allowed.has(snapshot, id));
        let (likely, others): (Vec<_>, Vec<_>) = ids.partition(|&id| self.keywords.of_chunk(id) > 0.0);
        let holders = holders_among(likely)?;
        let holders = in_order(if holders.is_empty() { holders_among(others)? } else { holders });
        Ok(first_of_files(&holders).into_iter().chain(holders.into_iter().take(count)).collect())
    }
}

/// The first chunk of each of these files, since none need have a word of its name.
fn openings(snapshot: &Snapshot, files: &HashMap<usize, f32>) -> Vec<ChunkId> {
    let of_files = snapshot.ids_of_files(&Vec::from_iter(files.keys().copied()));
    of_files.iter().filter_map(|ids| ids.first().copied()).collect()
}

/// The `count` highest, best first. Ties go by place, since ids depend on the index's history.
pub fn best(
    snapshot: &Snapshot,
    ids: impl IntoIterator<Item = ChunkId>,
    count: usize,
    score: impl Fn(ChunkId) -> f32,
) -> Vec<ChunkId> {
    let place = |id| (snapshot.file(id), snapshot.start_line(id), snapshot.vector_key(id));
    let order =
        |a: &ChunkId, b: &ChunkId| score(*b).total_cmp(&score(*a)).then_with(|| place(*a).cmp(&place(*b)));
    let mut ids = Vec::from_iter(ids);
    if ids.len() > count {
        ids.select_nth_unstable_by(count, order);
        ids.truncate(count);
    }
    ids.sort_unstable_by(order);
    ids
}
