//! Choosing the chunks that are worth a close look, and measuring each by every signal.

use std::collections::HashMap;

use anyhow::Result;

use super::keyword::{self, KeywordScores};
use super::meaning::Meaning;
use super::signals::{Signals, TextSignals};
use super::{Mode, Query, Ranked, SearchOptions, rank, role};
use crate::store::{ChunkId, Field, Snapshot};
use crate::text::Analyzer;

/// How many chunks each retriever nominates. Fusion seldom lifts one from further down.
pub const NOMINEES: usize = 60;
/// Unrelated texts reach about this cosine, so less is no match at all.
const LEAST_COSINE: f32 = 0.15;

/// The candidates, best first by their fused score.
pub fn gather(
    snapshot: &Snapshot,
    query: &mut Query,
    meaning: Option<&Meaning>,
    allowed: &[bool],
    options: &SearchOptions,
) -> Result<Vec<Ranked>> {
    let count = NOMINEES.max(options.limit * 2);
    let is_allowed = |id: &ChunkId| allowed[snapshot.facts(*id).file as usize];
    let keywords = keyword::score(snapshot, query)?;
    let definitions = definitions(snapshot, query)?;
    let matched: Vec<_> = keywords.matched.iter().copied().filter(is_allowed).collect();
    let file_score = |id: ChunkId| keywords.files[snapshot.facts(id).file as usize];
    let best_chunk = matched.iter().map(|&id| keywords.chunks[id]).fold(f32::MIN_POSITIVE, f32::max);
    let best_file = matched.iter().map(|&id| file_score(id)).fold(f32::MIN_POSITIVE, f32::max);

    let mut ids = Vec::new();
    if options.mode != Mode::Vector {
        let promise = |id| keywords.chunks[id] / best_chunk + definitions.get(&id).map_or(0.0, |d| d.0);
        ids = best(snapshot, matched.clone(), count, promise);
        ids.extend(best_of_each_file(snapshot, &matched, &keywords, count / 2));
    }
    let mut cosines = None;
    let (mut best_cosine, mut usual_cosine) = (0.0, 0.0);
    if let Some(meaning) = meaning {
        let (near, mut known) = meaning.nearest(snapshot, allowed, count)?;
        meaning.complete(snapshot, &ids, &mut known)?;
        let cosine = |id| known.of(snapshot, id).unwrap_or_default();
        let near = best(snapshot, near, count, cosine);
        best_cosine = near.first().map_or(0.0, |&id| cosine(id));
        usual_cosine = near.get(NOMINEES - 1).or(near.last()).map_or(0.0, |&id| cosine(id));
        ids.extend(near.into_iter().filter(|&id| cosine(id) >= LEAST_COSINE));
        cosines = Some(known);
    }
    // Reading in the order of ids finds neighbours in the same block of the store.
    ids.sort_unstable();
    ids.dedup();

    let mut analyzer = Analyzer::default();
    let mut candidates = Vec::with_capacity(ids.len());
    for id in ids {
        let (chunk, file) = (snapshot.chunk(id)?, snapshot.file_of(id));
        let signals = Signals {
            keyword: keywords.chunks[id] / best_chunk,
            file: file_score(id) / best_file,
            cosine: cosines.as_ref().and_then(|cosines| cosines.of(snapshot, id)),
            best_cosine,
            usual_cosine,
            definition: definitions.get(&id).map_or(0.0, |d| d.0),
            weak_definition: definitions.get(&id).map_or(0.0, |d| d.1),
            text: TextSignals::measure(query, &mut analyzer, &file.path, &chunk),
            role: role::weight(query, &file.path, &chunk),
            ..Signals::default()
        };
        candidates.push(Ranked { path: file.path.clone(), digest: file.digest, chunk, signals, score: 0.0 });
    }
    rank::fuse(&mut candidates, options.mode, meaning.map_or(0.0, |meaning| meaning.trust));
    Ok(candidates)
}

/// The chunks that define a name in the query.
fn definitions(snapshot: &Snapshot, query: &Query) -> Result<HashMap<ChunkId, (f32, f32)>> {
    let mut definitions: HashMap<ChunkId, (f32, f32)> = HashMap::new();
    for (symbol, is_code) in &query.symbols {
        let mut definers = Vec::new();
        snapshot.for_each_posting(Field::Symbol, symbol, |id, _, _| definers.push(id))?;
        // A name that is defined all over, such as `new`, points nowhere.
        let strength = 1.0 / (definers.len() as f32).sqrt();
        for id in definers {
            let entry = definitions.entry(id).or_default();
            if *is_code { entry.0 = entry.0.max(strength) } else { entry.1 = entry.1.max(strength) }
        }
    }
    Ok(definitions)
}

/// The best chunk of each of the best files, so that one long file cannot fill the list.
fn best_of_each_file(
    snapshot: &Snapshot,
    matched: &[ChunkId],
    keywords: &KeywordScores,
    count: usize,
) -> Vec<ChunkId> {
    let standing = |id: ChunkId| (keywords.chunks[id], std::cmp::Reverse(snapshot.facts(id).start_line));
    let mut leaders: Vec<Option<ChunkId>> = vec![None; keywords.files.len()];
    for &id in matched {
        let leader = &mut leaders[snapshot.facts(id).file as usize];
        if leader.is_none_or(|leader| standing(id) > standing(leader)) {
            *leader = Some(id);
        }
    }
    best(snapshot, leaders.into_iter().flatten().collect(), count, |id| {
        keywords.files[snapshot.facts(id).file as usize]
    })
}

/// The `count` highest, best first. Ties go by place, since ids depend on the index's history.
fn best(
    snapshot: &Snapshot,
    mut ids: Vec<ChunkId>,
    count: usize,
    score: impl Fn(ChunkId) -> f32,
) -> Vec<ChunkId> {
    let place = |id: ChunkId| {
        let facts = snapshot.facts(id);
        (facts.file, facts.start_line, facts.vector_key)
    };
    let order =
        |a: &ChunkId, b: &ChunkId| score(*b).total_cmp(&score(*a)).then_with(|| place(*a).cmp(&place(*b)));
    if ids.len() > count {
        ids.select_nth_unstable_by(count, order);
        ids.truncate(count);
    }
    ids.sort_unstable_by(order);
    ids
}
