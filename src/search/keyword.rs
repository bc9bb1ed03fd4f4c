//! BM25 over chunks and over whole files, in one pass through the postings.
//!
//! The statistics are counted from live chunks alone, so an index that was edited a thousand
//! times scores exactly as a fresh one does.

use anyhow::Result;

use super::Query;
use super::allowed::Allowed;
use crate::store::{ChunkId, Field, Posting, Snapshot};
use crate::text::Form;
use crate::text::variants::{self, Kinship, Variant};

/// BM25's usual `k1` and `b`: how soon repeats of a term stop counting, and how much length does.
const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.75;
/// A term in a chunk's title or path counts as one mention in a body of average length.
const MENTIONS_IN_LABEL: f32 = 1.0;
/// A term in the path speaks for the whole file, and counts for more than one in every title.
const FILE_MENTIONS: [(Field, f32); 2] = [(Field::Title, 1.0), (Field::Path, 2.0)];
/// An identifier is also searched whole, so its parts must not count it a second and third time.
const PART_WEIGHT: f32 = 0.5;
/// Another form or spelling counts a little less than the word as it was typed, since stemmers also join strangers.
const VARIANT_WEIGHT: f32 = 0.8;
/// Compounds are cut without a dictionary, so some parts are chance.
const COMPOUND_PART_WEIGHT: f32 = 0.4;

/// Scaled so that the best allowed chunk and the best allowed file have 1.
pub struct KeywordScores {
    /// By chunk id.
    chunks: Vec<f32>,
    /// By position in the catalog.
    files: Vec<f32>,
    /// The best chunk of each allowed file that matches.
    pub leaders: Vec<ChunkId>,
    /// An allowed file has a word of the query that is no small talk. A lone Chinese character is no word.
    pub has_word: bool,
}

impl KeywordScores {
    pub fn of_chunk(&self, id: ChunkId) -> f32 {
        self.chunks[id]
    }

    pub fn of_file(&self, file: usize) -> f32 {
        self.files[file]
    }

    /// Some matching chunks, among which are the `count` best of the allowed ones. A common word
    /// matches most chunks, but none below the `count`th best leader can be among those.
    pub fn contenders(&self, count: usize) -> impl Iterator<Item = ChunkId> {
        let mut leading: Vec<_> = self.leaders.iter().map(|&id| self.of_chunk(id)).collect();
        let bar = match leading.len() > count {
            true => *leading.select_nth_unstable_by(count, |a, b| b.total_cmp(a)).1,
            false => f32::MIN_POSITIVE,
        };
        self.chunks.iter().enumerate().filter(move |(_, score)| **score >= bar).map(|(id, _)| id)
    }
}

/// Scores every chunk and file, and tells the query how rare its terms are.
pub fn score(snapshot: &Snapshot, query: &mut Query, allowed: &Allowed) -> Result<KeywordScores> {
    let mut scores = bm25(snapshot, query, allowed)?;
    scores.leaders = leaders(snapshot, &scores, allowed);
    let (mut best_chunk, mut best_file) = (f32::MIN_POSITIVE, f32::MIN_POSITIVE);
    for &id in &scores.leaders {
        best_chunk = best_chunk.max(scores.of_chunk(id));
        best_file = best_file.max(scores.of_file(snapshot.file(id)));
    }
    scores.chunks.iter_mut().for_each(|score| *score /= best_chunk);
    scores.files.iter_mut().for_each(|score| *score /= best_file);
    Ok(scores)
}

/// Of equal chunks the first in the file leads, since ids depend on the index's history.
fn leaders(snapshot: &Snapshot, scores: &KeywordScores, allowed: &Allowed) -> Vec<ChunkId> {
    let mut leaders: Vec<(f32, Option<ChunkId>)> = vec![(f32::MIN_POSITIVE, None); allowed.len()];
    for id in snapshot.ids().filter(|&id| allowed.has(snapshot, id)) {
        let (score, (best, leader)) = (scores.of_chunk(id), &mut leaders[snapshot.file(id)]);
        let comes_before = |leader| snapshot.start_line(id) < snapshot.start_line(leader);
        if score > *best || (score == *best && leader.is_none_or(comes_before)) {
            (*best, *leader) = (score, Some(id));
        }
    }
    leaders.into_iter().filter_map(|(_, leader)| leader).collect()
}

/// Not yet scaled, and without leaders.
fn bm25(snapshot: &Snapshot, query: &mut Query, allowed: &[bool]) -> Result<KeywordScores> {
    let (catalog, file_lengths) = (&snapshot.catalog, snapshot.file_lengths());
    let chunk_count = catalog.chunk_count().max(1) as f32;
    let file_count = catalog.indexed().count().max(1) as f32;
    let total_length = file_lengths.iter().sum::<u64>().max(1) as f32;
    let per_mean_length = chunk_count / total_length;
    let file_norms: Vec<_> =
        file_lengths.iter().map(|&length| length_norm(length as f32 * file_count / total_length)).collect();
    let (mut chunks, mut files) = (Tally::new(snapshot.id_limit()), Tally::new(file_lengths.len()));

    let mut has_word = false;
    for term in &mut query.terms {
        snapshot.for_each_posting(Field::Body, &term.text, |Posting { id, file, length, count }| {
            chunks.add(id, count as f32 / length_norm(length as f32 * per_mean_length));
            files.add(file, count as f32 / file_norms[file]);
        })?;
        term.variants.clear();
        for variant in variants::of_query_word(&term.written) {
            let (weight, mut is_known) = (variant_weight(variant.kinship), false);
            snapshot.for_each_posting(
                field_of(&variant),
                &variant.term,
                |Posting { id, file, length, count }| {
                    // A variant's mentions include those of the word itself, which have been counted.
                    let norm = length_norm(length as f32 * per_mean_length);
                    let further = weight * count as f32 - chunks.frequencies[id] * norm;
                    if further > 0.0 {
                        chunks.add(id, further / norm);
                        files.add(file, further / file_norms[file]);
                    }
                    is_known = true;
                },
            )?;
            term.variants.extend(is_known.then_some(variant));
        }
        for (field, file_weight) in FILE_MENTIONS {
            snapshot.for_each_posting(field, &term.text, |Posting { id, file, .. }| {
                chunks.add(id, MENTIONS_IN_LABEL);
                files.add(file, file_weight / catalog.files[file].chunks as f32);
            })?;
        }
        term.is_known = !chunks.holders.is_empty();
        let is_word = term.form != Form::Character && (term.weight == 1.0 || term.form == Form::Pair);
        has_word |= is_word && files.holders.iter().any(|&file| allowed[file as usize]);
        term.idf = idf(chunks.holders.len(), chunk_count);
        let weight = term.weight * if term.form == Form::Part { PART_WEIGHT } else { 1.0 };
        chunks.end_term(weight * term.idf);
        files.end_term(weight * idf(files.holders.len(), file_count));
    }
    Ok(KeywordScores { chunks: chunks.scores, files: files.scores, leaders: Vec::new(), has_word })
}

pub fn field_of(variant: &Variant) -> Field {
    if variant.kinship == Kinship::Plain { Field::Body } else { Field::Title }
}

fn variant_weight(kinship: Kinship) -> f32 {
    if kinship == Kinship::Part { COMPOUND_PART_WEIGHT } else { VARIANT_WEIGHT }
}

fn length_norm(relative_length: f32) -> f32 {
    1.0 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length
}

fn idf(document_frequency: usize, population: f32) -> f32 {
    ((population + 1.0) / (document_frequency as f32 + 0.5)).ln()
}

/// Sums scores a term at a time. Ending a term costs only as much as it has holders.
struct Tally {
    scores: Vec<f32>,
    /// Of the present term.
    frequencies: Vec<f32>,
    holders: Vec<u32>,
}

impl Tally {
    fn new(size: usize) -> Self {
        Self { scores: vec![0.0; size], frequencies: vec![0.0; size], holders: Vec::with_capacity(size) }
    }

    fn add(&mut self, at: usize, frequency: f32) {
        if self.frequencies[at] == 0.0 {
            self.holders.push(at as u32);
        }
        self.frequencies[at] += frequency;
    }

    fn end_term(&mut self, weight: f32) {
        for at in self.holders.drain(..).map(|at| at as usize) {
            let frequency = std::mem::take(&mut self.frequencies[at]);
            self.scores[at] += weight * frequency / (frequency + SATURATION);
        }
    }
}
