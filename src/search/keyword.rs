//! BM25 over chunks and over whole files, in one pass through the postings.
//!
//! The statistics are counted from live chunks alone, so an index that was edited a thousand
//! times scores exactly as a fresh one does.

use anyhow::Result;

use super::Query;
use crate::store::{ChunkId, Field, Snapshot};
use crate::text::Form;

/// BM25's usual `k1` and `b`: how soon repeats of a term stop counting, and how much length does.
const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.75;
/// A term in a chunk's title or path counts as one mention in a body of average length.
const MENTIONS_IN_LABEL: f32 = 1.0;
/// A term in the path speaks for the whole file, and counts for more than one in every title.
const FILE_MENTIONS: [(Field, f32); 2] = [(Field::Title, 1.0), (Field::Path, 2.0)];
/// An identifier is also searched whole, so its parts must not count it a second and third time.
const PART_WEIGHT: f32 = 0.5;

pub struct KeywordScores {
    /// By chunk id.
    pub chunks: Vec<f32>,
    /// By position in the catalog.
    pub files: Vec<f32>,
    /// The chunks with a score.
    pub matched: Vec<ChunkId>,
}

impl KeywordScores {
    /// Keeps the allowed chunks, and scales chunks and files so that the best of those have 1.
    pub fn restrict(&mut self, is_allowed: impl Fn(ChunkId) -> bool, file_of: impl Fn(ChunkId) -> usize) {
        let (mut best_chunk, mut best_file) = (f32::MIN_POSITIVE, f32::MIN_POSITIVE);
        self.matched.retain(|&id| is_allowed(id));
        for &id in &self.matched {
            (best_chunk, best_file) =
                (best_chunk.max(self.chunks[id]), best_file.max(self.files[file_of(id)]));
        }
        self.matched.iter().for_each(|&id| self.chunks[id] /= best_chunk);
        self.files.iter_mut().for_each(|score| *score /= best_file);
    }
}

/// Scores every chunk and file, and tells the query how rare its terms are.
pub fn score(snapshot: &Snapshot, query: &mut Query) -> Result<KeywordScores> {
    let file_lengths = snapshot.file_lengths();
    let chunk_count = snapshot.catalog.chunk_count().max(1) as f32;
    let file_count = snapshot.catalog.indexed().count().max(1) as f32;
    let total_length = file_lengths.iter().sum::<u64>().max(1) as f32;
    let mut scores = KeywordScores {
        chunks: vec![0.0; snapshot.id_limit()],
        files: vec![0.0; file_lengths.len()],
        matched: Vec::new(),
    };
    let (mut in_chunks, mut in_files) = (Tally::new(snapshot.id_limit()), Tally::new(file_lengths.len()));

    for term in &mut query.terms {
        snapshot.for_each_posting(Field::Body, &term.text, |id, facts, count| {
            let file = facts.file as usize;
            in_chunks.add(id, count as f32 / length_norm(facts.length as f32 * chunk_count / total_length));
            in_files
                .add(file, count as f32 / length_norm(file_lengths[file] as f32 * file_count / total_length));
        })?;
        for (field, file_weight) in FILE_MENTIONS {
            snapshot.for_each_posting(field, &term.text, |id, facts, _| {
                in_chunks.add(id, MENTIONS_IN_LABEL);
                in_files.add(
                    facts.file as usize,
                    file_weight / snapshot.catalog.files[facts.file as usize].chunks as f32,
                );
            })?;
        }
        term.is_known = !in_chunks.touched.is_empty();
        term.rarity = rarity(in_chunks.touched.len(), chunk_count);
        let weight = if term.form == Form::Part { PART_WEIGHT } else { 1.0 };
        for (id, frequency) in in_chunks.drain() {
            if scores.chunks[id] == 0.0 {
                scores.matched.push(id);
            }
            scores.chunks[id] += weight * term.rarity * frequency / (frequency + SATURATION);
        }
        let file_rarity = rarity(in_files.touched.len(), file_count);
        for (file, frequency) in in_files.drain() {
            scores.files[file] += weight * file_rarity * frequency / (frequency + SATURATION);
        }
    }
    Ok(scores)
}

fn length_norm(relative_length: f32) -> f32 {
    1.0 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length
}

fn rarity(holders: usize, population: f32) -> f32 {
    ((population + 1.0) / (holders as f32 + 0.5)).ln()
}

/// One term's frequencies. Clearing it costs only what was added.
struct Tally {
    sums: Vec<f32>,
    touched: Vec<usize>,
}

impl Tally {
    fn new(size: usize) -> Self {
        Self { sums: vec![0.0; size], touched: Vec::new() }
    }

    fn add(&mut self, at: usize, amount: f32) {
        if self.sums[at] == 0.0 {
            self.touched.push(at);
        }
        self.sums[at] += amount;
    }

    fn drain(&mut self) -> impl Iterator<Item = (usize, f32)> {
        self.touched.drain(..).map(|at| (at, std::mem::take(&mut self.sums[at])))
    }
}
