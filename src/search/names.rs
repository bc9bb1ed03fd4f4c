//! What a query names: identifiers, their definitions, and files.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::Query;
use crate::chunk::definition_terms;
use crate::location::split_address;
use crate::source::stem;
use crate::store::{ChunkId, Field, Snapshot};
use crate::text::{Analyzer, Form, is_unspaced, is_word_character, normalize, symbol_key};

/// The least that a file's whole name counts for. The rest, up to 1, is for having few folders above it.
const WHOLE_NAME: f32 = 0.5;
/// A name without its extension counts for less than any whole name.
pub const STEM: f32 = 0.25;

/// The chunks that define a name in the query, each with how surely the query means it.
pub fn definers(snapshot: &Snapshot, query: &Query) -> Result<HashMap<ChunkId, f32>> {
    let mut strengths = HashMap::new();
    for name in words(query).into_iter().filter(|word| query.symbols.contains(&symbol_key(word))) {
        let mut definers = Vec::new();
        for term in definition_terms(name) {
            if definers.is_empty() {
                snapshot.for_each_posting(Field::Symbol, &term, |posting| definers.push(posting.id))?;
            }
        }
        // A name that is defined all over, such as `new`, points nowhere.
        let strength = 1.0 / (definers.len() as f32).sqrt();
        for id in definers {
            strengths.entry(id).and_modify(|best: &mut f32| *best = best.max(strength)).or_insert(strength);
        }
    }
    Ok(strengths)
}

/// The chunks that hold one of the query's identifiers whole, and not just its words. Each comes with the share of
/// the query that those identifiers make up. The query must know how rare its terms are.
pub fn holders(snapshot: &Snapshot, query: &Query) -> Result<HashMap<ChunkId, f32>> {
    let weight = |term: &str| query.term(term).map_or(0.0, |term| term.weight * term.idf);
    let known = query.terms.iter().filter(|term| term.is_known);
    let total: f32 = known.map(|term| weight(&term.text)).sum();
    let (mut analyzer, mut shares) = (Analyzer::default(), HashMap::new());
    for word in words(query) {
        let (mut whole, mut own) = (None, 0.0);
        analyzer.analyze(word, |term| {
            own += weight(term.text);
            whole = (term.form == Form::Compound).then(|| term.text.to_owned());
        });
        let Some(whole) = whole else { continue };
        snapshot.for_each_posting(Field::Body, &whole, |posting| {
            let share: &mut f32 = shares.entry(posting.id).or_default();
            *share = (*share + own / total.max(f32::MIN_POSITIVE)).min(1.0);
        })?;
    }
    Ok(shares)
}

fn words(query: &Query) -> BTreeSet<&str> {
    query.text.split(|c| !is_word_character(c) || is_unspaced(c)).filter(|word| !word.is_empty()).collect()
}

/// By position in the catalog, the allowed files that the query is the name of. Of namesakes, the one with the
/// fewest folders above it counts most.
pub fn files(snapshot: &Snapshot, query: &Query, allowed: &[bool]) -> HashMap<usize, f32> {
    let wanted = query.text.trim_matches(['"', '`']).trim_start_matches("./");
    // `Weekly review` is the name of `weekly-review.md`.
    let folded = |c: char| if matches!(c, '-' | '_') { ' ' } else { c.to_lowercase().next().unwrap_or(c) };
    let is_wanted = |name: &str| name.chars().map(folded).eq(wanted.chars().map(folded));
    let folders = wanted.matches('/').count();
    let strength = |address: &str| {
        let path = normalize(if wanted.contains("://") { address } else { split_address(address).1 });
        let start = path.rmatch_indices('/').nth(folders).map_or(0, |(slash, _)| slash + 1);
        match is_wanted(&path[start..]) {
            true => Some(WHOLE_NAME + (1.0 - WHOLE_NAME) / (1 + path[..start].matches('/').count()) as f32),
            false => is_wanted(stem(&path)).then_some(STEM),
        }
    };
    let files = snapshot.catalog.files.iter().enumerate().filter(|(position, _)| allowed[*position]);
    files.filter_map(|(position, file)| Some((position, strength(&file.path)?))).collect()
}
