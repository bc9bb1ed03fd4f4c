//! Choosing the chunks that are worth a close look, and measuring each by every signal.

use std::collections::HashMap;

use anyhow::Result;

use super::meaning::{Cosines, Meaning};
use super::signals::{Signals, TextSignals};
use super::{Mode, Query, Ranked, SearchOptions, keyword, rank, role};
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
    let file_of = |id: ChunkId| snapshot.file(id);
    let (keywords, near) = rayon::join(
        || keyword::score(snapshot, query, allowed),
        || meaning.map(|meaning| meaning.nearest(snapshot, allowed, count)).transpose(),
    );
    let (keywords, near) = (keywords?, near?);
    let definitions = definitions(snapshot, query)?;
    let definition = |id| definitions.get(&id).copied().unwrap_or_default();

    let mut ids = Vec::new();
    if options.mode != Mode::Vector {
        let is_allowed = |&id: &ChunkId| allowed[file_of(id)];
        ids = best(snapshot, keywords.matches().filter(is_allowed), count, |id| keywords.of_chunk(id));
        // The best chunk of each of the best files, so that one long file cannot fill the list.
        let leaders = keywords.leaders.iter().copied();
        ids.extend(best(snapshot, leaders, count / 2, |id| keywords.of_file(file_of(id))));
        let definers = definitions.keys().copied().filter(is_allowed);
        ids.extend(best(snapshot, definers, count / 2, |id| definition(id) + keywords.of_chunk(id)));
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
        let (chunk, file) = (snapshot.chunk(id)?, &snapshot.catalog.files[file_of(id)]);
        let signals = Signals {
            keyword: keywords.of_chunk(id),
            file_keyword: keywords.of_file(file_of(id)),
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
        snapshot.for_each_posting(Field::Symbol, symbol, |posting| definers.push(posting.id))?;
        // A name that is defined all over, such as `new`, points nowhere.
        let strength = 1.0 / (definers.len() as f32).sqrt();
        for id in definers {
            definitions.entry(id).and_modify(|best: &mut f32| *best = best.max(strength)).or_insert(strength);
        }
    }
    Ok(definitions)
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
    // A common word matches most chunks. A rising bar lets nearly all of them go at one comparison.
    let (mut kept, mut bar) = (Vec::new(), f32::MIN);
    for id in ids {
        if score(id) >= bar {
            kept.push(id);
            if kept.len() > 2 * count {
                bar = score(*kept.select_nth_unstable_by(count, order).1);
                kept.truncate(count);
            }
        }
    }
    kept.sort_unstable_by(order);
    kept.truncate(count);
    kept
}
