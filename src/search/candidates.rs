//! Choosing the chunks that are worth a close look, and measuring each by every signal.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;

use super::allowed::Allowed;
use super::meaning::Meaning;
use super::nomination::{WordMatches, best};
use super::signals::{Signals, TextSignals};
use super::{Mode, Purpose, Query, Ranked, SearchOptions, centrality, role};
use crate::chunk::Chunk;
use crate::store::{ChunkId, Snapshot};
use crate::text::Analyzer;

/// How many chunks each retriever nominates. Fusion seldom lifts one from further down.
pub const NOMINEES: usize = 60;
/// A long page of hits needs more, so that fusion still has a choice.
const NOMINEES_PER_HIT: usize = 2;
/// A chunk that is no closer to the query than this, beyond unrelated texts, is no match at all.
const LEAST_CLOSENESS: f32 = 0.15;
/// Where the files have no word of a query, some chunk must be this close for any to be a hit: in an index of one
/// chunk, and in a large one. The more chunks there are, the closer the nearest comes by chance.
const LEAST_CLOSENESS_WITHOUT_WORDS: Range<f32> = 0.2..0.3;
/// From here on, the upper bound holds.
const CHUNKS_OF_LARGE_INDEX: f32 = 1000.0;
/// Or it must hold this much of the query all the same, as in single Chinese characters.
const LEAST_COVERAGE_WITHOUT_WORDS: f32 = 0.5;
/// An analyzer remembers stems, so it pays to give each a run of chunks.
const CHUNKS_PER_ANALYZER: usize = 24;

/// The candidates with their signals, in no order and not yet scored.
pub fn gather(
    snapshot: &Snapshot,
    query: &mut Query,
    meaning: Option<&Meaning>,
    allowed: &Allowed,
    options: &SearchOptions,
    purpose: Purpose,
) -> Result<Vec<Ranked>> {
    let count = NOMINEES.max(options.limit * NOMINEES_PER_HIT);
    let (file_of, has_phrases) = (|id: ChunkId| snapshot.file(id), !query.phrases.is_empty());
    // In a large index the nearest vectors take longest, so what the words nominate is measured meanwhile.
    let (by_words, near) = rayon::join(
        || {
            let words = WordMatches::of(snapshot, query, allowed)?;
            let ids = match options.mode {
                _ if has_phrases => words.holding_phrases(snapshot, query, allowed, count)?,
                Mode::Vector => Vec::new(),
                _ => words.nominees(snapshot, allowed, count),
            };
            let cosines = meaning.map(|meaning| meaning.cosines_of(snapshot, &ids)).transpose()?;
            anyhow::Ok((words, cosines.unwrap_or_default(), read(snapshot, query, ids)?))
        },
        || {
            meaning
                .filter(|_| !has_phrases)
                .map(|meaning| meaning.nearest(snapshot, allowed, count))
                .transpose()
        },
    );
    let (words, mut cosines, mut readings) = by_words?;
    if let Some((meaning, (near, known))) = meaning.zip(near?) {
        cosines = known.with(cosines);
        let cosine = |id| cosines.of(id).unwrap_or_default();
        let mut near = best(snapshot, near, count, cosine);
        near.retain(|&id| meaning.closeness(cosine(id)) >= LEAST_CLOSENESS && !readings.contains_key(&id));
        readings.extend(read(snapshot, query, near)?);
    }

    let closeness = |id| Some(meaning?.closeness(cosines.of(id)?));
    let mut closest_in_file = HashMap::new();
    for (file, closeness) in readings.keys().filter_map(|&id| Some((file_of(id), closeness(id)?))) {
        closest_in_file
            .entry(file)
            .and_modify(|best: &mut f32| *best = best.max(closeness))
            .or_insert(closeness);
    }
    let closest = closest_in_file.values().copied().fold(LEAST_CLOSENESS, f32::max);

    // An answer has its own judge of whether the files are on the subject.
    let is_stray = purpose == Purpose::Browsing
        && !words.keywords.has_word
        && !has_phrases
        && !words.names_a_file()
        && closest < least_closeness_without_words(snapshot.catalog.chunk_count())
        && readings.values().all(|(_, text)| text.coverage < LEAST_COVERAGE_WITHOUT_WORDS);
    if is_stray {
        return Ok(Vec::new());
    }

    let mut candidates = Vec::with_capacity(readings.len());
    for (id, (chunk, text)) in readings {
        let file = &snapshot.catalog.files[file_of(id)];
        let mut signals = Signals {
            keyword: words.keywords.of_chunk(id),
            file_keyword: words.keywords.of_file(file_of(id)),
            cosine: cosines.of(id),
            meaning: closeness(id).map(|own| own / closest),
            file_meaning: closest_in_file.get(&file_of(id)).map(|best| best / closest),
            definition: words.definition(id),
            text: TextSignals { exact: if has_phrases { 1.0 } else { text.exact }, ..text },
            identifier: words.identifier(id),
            file_name: words.file_name(file_of(id)),
            ..Signals::default()
        };
        signals.role = role::factor(query, &file.path, &chunk, &signals);
        candidates.push(Ranked { path: file.path.clone(), digest: file.digest, chunk, signals, score: 0.0 });
    }
    centrality::measure(snapshot, &mut candidates)?;
    Ok(candidates)
}

fn least_closeness_without_words(chunks: usize) -> f32 {
    let Range { start, end } = LEAST_CLOSENESS_WITHOUT_WORDS;
    start + (end - start) * (chunks as f32).log(CHUNKS_OF_LARGE_INDEX).clamp(0.0, 1.0)
}

fn read(
    snapshot: &Snapshot,
    query: &Query,
    mut ids: Vec<ChunkId>,
) -> Result<BTreeMap<ChunkId, (Chunk, TextSignals)>> {
    // In the order of ids, neighbours are in the same block of the store.
    ids.sort_unstable();
    ids.dedup();
    let read = |analyzer: &mut Analyzer, &id: &ChunkId| {
        let path = &snapshot.catalog.files[snapshot.file(id)].path;
        let chunk = snapshot.chunk(id)?.with_blocks(path);
        let signals = TextSignals::measure(query, analyzer, path, &chunk);
        Ok((id, (chunk, signals)))
    };
    ids.par_iter().with_min_len(CHUNKS_PER_ANALYZER).map_init(|| query.analyzer(), read).collect()
}
