//! BM25 over chunks and over whole files, in one pass through the postings.
//!
//! The statistics are counted from live chunks alone, so an index that was edited a thousand
//! times scores exactly as a fresh one does.

use anyhow::Result;

use super::Query;
use crate::store::{ChunkId, Field, Snapshot};
use crate::text::Form;
use crate::tune::t;

pub struct KeywordScores {
    /// By chunk id.
    pub chunks: Vec<f32>,
    /// By position in the catalog.
    pub files: Vec<f32>,
    /// The chunks with a score.
    pub matched: Vec<ChunkId>,
}

/// Scores every chunk and file, and tells the query how rare its terms are.
pub fn score(snapshot: &Snapshot, query: &mut Query) -> Result<KeywordScores> {
    let (saturation, length_penalty) = (t("K1", 1.2), t("B", 0.75));
    let (file_saturation, file_length_penalty) = (t("FK1", 1.2), t("FB", 0.75));
    let (title_weight, path_weight) = (t("TW", 1.0), t("PW", 1.0));
    let (file_title, file_path) = (t("FTW", 1.0), t("FPW", 2.0));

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
            in_chunks.add(
                id,
                count as f32 / length_norm(facts.length as f32 * chunk_count / total_length, length_penalty),
            );
            in_files.add(
                file,
                count as f32
                    / length_norm(file_lengths[file] as f32 * file_count / total_length, file_length_penalty),
            );
        })?;
        for (field, chunk_weight, file_weight) in
            [(Field::Title, title_weight, file_title), (Field::Path, path_weight, file_path)]
        {
            snapshot.for_each_posting(field, &term.text, |id, facts, _| {
                in_chunks.add(id, chunk_weight);
                // A word in every title of a file is what the file is about.
                in_files.add(
                    facts.file as usize,
                    file_weight / snapshot.catalog.files[facts.file as usize].chunks as f32,
                );
            })?;
        }
        term.is_known = !in_chunks.touched.is_empty();
        term.rarity = rarity(in_chunks.touched.len(), chunk_count);
        let weight = match term.form {
            Form::Word | Form::Pair => 1.0,
            Form::Part => t("PART", 1.0),
            Form::Compound => t("COMP", 1.0),
            Form::Character => t("CHAR", 1.0),
        };
        for (id, frequency) in in_chunks.drain() {
            if scores.chunks[id] == 0.0 {
                scores.matched.push(id);
            }
            scores.chunks[id] += weight * term.rarity * frequency / (frequency + saturation);
        }
        let file_rarity = rarity(in_files.touched.len(), file_count);
        for (file, frequency) in in_files.drain() {
            scores.files[file] += weight * file_rarity * frequency / (frequency + file_saturation);
        }
    }
    Ok(scores)
}

fn length_norm(relative_length: f32, penalty: f32) -> f32 {
    1.0 - penalty + penalty * relative_length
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
