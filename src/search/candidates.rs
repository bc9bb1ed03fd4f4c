//! Choosing the chunks that are worth a close look, and measuring each by every signal.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;

use super::allowed::Allowed;
use super::keyword::KeywordScores;
use super::meaning::{Cosines, Meaning};
use super::signals::{Signals, TextSignals};
use super::{Mode, Purpose, Query, Ranked, SearchOptions, centrality, keyword, names, phrase, role};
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
    // Files, definitions and names only fill the gaps that the two retrievers leave.
    let extra = count / 2;
    let file_of = |id: ChunkId| snapshot.file(id);
    let (keywords, near) = rayon::join(
        || keyword::score(snapshot, query, allowed),
        || meaning.map(|meaning| meaning.nearest(snapshot, allowed, count)).transpose(),
    );
    let (keywords, near) = (keywords?, near?);
    let (definitions, holders) = (names::definers(snapshot, query)?, names::holders(snapshot, query)?);
    let named_files = names::files(snapshot, query, allowed);
    let file_name = |id| named_files.get(&file_of(id)).copied().unwrap_or_default();
    let identifier = |id| holders.get(&id).copied().unwrap_or_default();
    let definition = |id| definitions.get(&id).copied().unwrap_or_default();

    let mut ids = Vec::new();
    if options.mode != Mode::Vector {
        let is_allowed = |&id: &ChunkId| allowed.has(snapshot, id);
        ids =
            best(snapshot, keywords.contenders(count).filter(is_allowed), count, |id| keywords.of_chunk(id));
        // The best chunk of each of the best files, so that one long file cannot fill the list.
        let leaders = keywords.leaders.iter().copied();
        ids.extend(best(snapshot, leaders, extra, |id| keywords.of_file(file_of(id))));
        let definers = definitions.keys().copied().filter(is_allowed);
        ids.extend(best(snapshot, definers, extra, |id| definition(id) + keywords.of_chunk(id)));
        let holders = holders.keys().copied().filter(is_allowed);
        ids.extend(best(snapshot, holders, extra, |id| identifier(id) + keywords.of_chunk(id)));
        ids.extend(best(
            snapshot,
            openings(snapshot, &named_files).into_iter().filter(is_allowed),
            extra,
            file_name,
        ));
    }
    let mut cosines = Cosines::default();
    if let Some((meaning, (near, known))) = meaning.zip(near) {
        cosines = known;
        let cosine = |id| cosines.of(id).unwrap_or_default();
        let near = best(snapshot, near, count, cosine);
        ids.extend(near.into_iter().filter(|&id| meaning.closeness(cosine(id)) >= LEAST_CLOSENESS));
    }
    if !query.phrases.is_empty() {
        let holders = phrase_holders(snapshot, query, &keywords, allowed, count)?;
        // The first of each file too, so that one long list of tasks cannot fill the page.
        let holders = best(snapshot, holders, usize::MAX, |id| keywords.of_chunk(id));
        let mut files = HashSet::new();
        ids = holders.iter().copied().filter(|&id| files.insert(file_of(id))).take(count / 2).collect();
        ids.extend(holders.into_iter().take(count));
    }
    // Reading in the order of ids finds neighbours in the same block of the store.
    ids.sort_unstable();
    ids.dedup();
    let (completed, readings) = rayon::join(
        || meaning.map_or(Ok(()), |meaning| meaning.complete(snapshot, &ids, &mut cosines)),
        || read(snapshot, query, &ids),
    );
    let readings = completed.and(readings)?;

    let closeness = |id| Some(meaning?.closeness(cosines.of(id)?));
    let mut closest_in_file = HashMap::new();
    for (file, closeness) in ids.iter().filter_map(|&id| Some((file_of(id), closeness(id)?))) {
        closest_in_file
            .entry(file)
            .and_modify(|best: &mut f32| *best = best.max(closeness))
            .or_insert(closeness);
    }
    let closest = closest_in_file.values().copied().fold(LEAST_CLOSENESS, f32::max);

    // An answer has its own judge of whether the files are on the subject.
    let is_stray = purpose == Purpose::Browsing
        && !keywords.has_word
        && query.phrases.is_empty()
        && named_files.is_empty()
        && closest < least_closeness_without_words(snapshot.catalog.chunk_count())
        && readings.iter().all(|(_, text)| text.coverage < LEAST_COVERAGE_WITHOUT_WORDS);
    if is_stray {
        return Ok(Vec::new());
    }

    let mut candidates = Vec::with_capacity(ids.len());
    for (id, (chunk, text)) in ids.into_iter().zip(readings) {
        let file = &snapshot.catalog.files[file_of(id)];
        let mut signals = Signals {
            keyword: keywords.of_chunk(id),
            file_keyword: keywords.of_file(file_of(id)),
            cosine: cosines.of(id),
            meaning: closeness(id).map(|own| own / closest),
            file_meaning: closest_in_file.get(&file_of(id)).map(|best| best / closest),
            definition: definition(id),
            text: TextSignals { exact: if query.phrases.is_empty() { text.exact } else { 1.0 }, ..text },
            identifier: identifier(id),
            file_name: file_name(id),
            ..Signals::default()
        };
        signals.role = role::factor(query, &snapshot.catalog, &file.path, &chunk, &signals);
        candidates.push(Ranked { path: file.path.clone(), digest: file.digest, chunk, signals, score: 0.0 });
    }
    centrality::measure(snapshot, &mut candidates)?;
    Ok(candidates)
}

fn least_closeness_without_words(chunks: usize) -> f32 {
    let Range { start, end } = LEAST_CLOSENESS_WITHOUT_WORDS;
    start + (end - start) * (chunks as f32).log(CHUNKS_OF_LARGE_INDEX).clamp(0.0, 1.0)
}

/// The chunks with a word of the query are read first. The others may have it in markup, such as a link's address.
fn phrase_holders(
    snapshot: &Snapshot,
    query: &Query,
    keywords: &KeywordScores,
    allowed: &Allowed,
    count: usize,
) -> Result<Vec<ChunkId>> {
    let are_enough = |holders: &[ChunkId]| {
        holders.len() >= count
            && holders.iter().map(|&id| snapshot.file(id)).collect::<HashSet<_>>().len() >= count / 2
    };
    let holders_among = |ids| {
        let ids = best(snapshot, ids, usize::MAX, |id| keywords.of_chunk(id));
        phrase::holders(snapshot, &query.phrases, &ids, are_enough)
    };
    let ids = snapshot.ids().filter(|&id| allowed.has(snapshot, id));
    let (likely, others): (Vec<_>, Vec<_>) = ids.partition(|&id| keywords.of_chunk(id) > 0.0);
    let holders = holders_among(likely)?;
    if holders.is_empty() { holders_among(others) } else { Ok(holders) }
}

fn read(snapshot: &Snapshot, query: &Query, ids: &[ChunkId]) -> Result<Vec<(Chunk, TextSignals)>> {
    let read = |analyzer: &mut Analyzer, &id: &ChunkId| {
        let path = &snapshot.catalog.files[snapshot.file(id)].path;
        let chunk = snapshot.chunk(id)?.with_blocks(path);
        let signals = TextSignals::measure(query, analyzer, path, &chunk);
        Ok((chunk, signals))
    };
    ids.par_iter().with_min_len(CHUNKS_PER_ANALYZER).map_init(|| query.analyzer(), read).collect()
}

/// The first chunk of each of these files, since none need have a word of its name.
fn openings(snapshot: &Snapshot, files: &HashMap<usize, f32>) -> Vec<ChunkId> {
    let of_files = snapshot.ids_of_files(&Vec::from_iter(files.keys().copied()));
    of_files.iter().filter_map(|ids| ids.first().copied()).collect()
}

/// The `count` highest, best first. Ties go by place, since ids depend on the index's history.
fn best(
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
