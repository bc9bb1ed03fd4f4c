//! Choosing the chunks that are worth a close look, and measuring each by every signal.

use std::collections::HashMap;

use anyhow::Result;

use super::keyword::{self, KeywordScores};
use super::meaning::{Cosines, Meaning};
use super::signals::{Signals, TextSignals};
use super::{Mode, Query, Ranked, SearchOptions, rank, role};
use crate::store::{ChunkId, Field, Snapshot};
use crate::text::Analyzer;

/// How many chunks each retriever nominates. Fusion seldom lifts one from further down.
pub const NOMINEES: usize = 60;
/// A chunk that is no closer to the query than this, beyond unrelated texts, is no match at all.
const LEAST_CLOSENESS: f32 = 0.15;

/// The candidates, best first by their fused score.
pub fn gather(
    snapshot: &Snapshot,
    query: &mut Query,
    meaning: Option<&Meaning>,
    allowed: &[bool],
    options: &SearchOptions,
) -> Result<Vec<Ranked>> {
    let count = NOMINEES.max(options.limit * 2);
    let file_of = |id: ChunkId| snapshot.facts(id).file as usize;
    let (keywords, near) = rayon::join(
        || keyword::score(snapshot, query),
        || meaning.map(|meaning| meaning.nearest(snapshot, allowed, count)).transpose(),
    );
    let (mut keywords, near) = (keywords?, near?);
    keywords.restrict(|id| allowed[file_of(id)], file_of);
    let definitions = definitions(snapshot, query)?;
    let definition = |id| definitions.get(&id).copied().unwrap_or_default();

    let mut ids = Vec::new();
    if options.mode != Mode::Vector {
        ids = best(snapshot, keywords.matched.clone(), count, |id| keywords.chunks[id]);
        ids.extend(best_of_each_file(snapshot, &keywords, count / 2));
        let definers = definitions.keys().copied().filter(|&id| allowed[file_of(id)]);
        ids.extend(best(snapshot, definers.collect(), count / 2, |id| definition(id) + keywords.chunks[id]));
    }
    let mut cosines = Cosines::default();
    if let Some((meaning, (near, known))) = meaning.zip(near) {
        cosines = known;
        meaning.complete(snapshot, &ids, &mut cosines)?;
        let cosine = |id| cosines.of(snapshot, id).unwrap_or_default();
        let near = best(snapshot, near, count, cosine);
        ids.extend(near.into_iter().filter(|&id| meaning.closeness(cosine(id)) >= LEAST_CLOSENESS));
    }
    // Reading in the order of ids finds neighbours in the same block of the store.
    ids.sort_unstable();
    ids.dedup();

    let closeness = |id| Some(meaning?.closeness(cosines.of(snapshot, id)?));
    let mut closest_in_file = HashMap::new();
    for (file, closeness) in ids.iter().filter_map(|&id| Some((file_of(id), closeness(id)?))) {
        closest_in_file
            .entry(file)
            .and_modify(|best: &mut f32| *best = best.max(closeness))
            .or_insert(closeness);
    }
    let closest = closest_in_file.values().copied().fold(LEAST_CLOSENESS, f32::max);

    let mut analyzer = Analyzer::default();
    let mut candidates = Vec::with_capacity(ids.len());
    for id in ids {
        let (chunk, file) = (snapshot.chunk(id)?, snapshot.file_of(id));
        let signals = Signals {
            keyword: keywords.chunks[id],
            file_keyword: keywords.files[file_of(id)],
            cosine: cosines.of(snapshot, id),
            meaning: closeness(id).map(|own| own / closest),
            file_meaning: closest_in_file.get(&file_of(id)).map(|best| best / closest),
            definition: definition(id),
            text: TextSignals::measure(query, &mut analyzer, &file.path, &chunk),
            role: role::factor(query, &file.path, &chunk, definition(id) > 0.0),
            ..Signals::default()
        };
        candidates.push(Ranked { path: file.path.clone(), digest: file.digest, chunk, signals, score: 0.0 });
    }
    rank::fuse(&mut candidates, query, options.mode, meaning.map_or(0.0, |meaning| meaning.trust));
    Ok(candidates)
}

/// The chunks that define a name in the query.
fn definitions(snapshot: &Snapshot, query: &Query) -> Result<HashMap<ChunkId, f32>> {
    let mut definitions = HashMap::new();
    for symbol in &query.symbols {
        let mut definers = Vec::new();
        snapshot.for_each_posting(Field::Symbol, symbol, |id, _, _| definers.push(id))?;
        // A name that is defined all over, such as `new`, points nowhere.
        let strength = 1.0 / (definers.len() as f32).sqrt();
        for id in definers {
            definitions.entry(id).and_modify(|best: &mut f32| *best = best.max(strength)).or_insert(strength);
        }
    }
    Ok(definitions)
}

/// The best chunk of each of the best files, so that one long file cannot fill the list.
fn best_of_each_file(snapshot: &Snapshot, keywords: &KeywordScores, count: usize) -> Vec<ChunkId> {
    let standing = |id: ChunkId| (keywords.chunks[id], std::cmp::Reverse(snapshot.facts(id).start_line));
    let mut leaders: Vec<Option<ChunkId>> = vec![None; keywords.files.len()];
    for &id in &keywords.matched {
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
