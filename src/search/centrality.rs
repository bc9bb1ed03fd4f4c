//! How much of the code uses what a file defines. Of two files that match alike, the one that the rest leans on is
//! more often the one that is wanted.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::Ranked;
use crate::chunk::definition_terms;
use crate::store::{Field, Snapshot};
use crate::text::{Analyzer, whole_term};

/// Each name costs a pass through its postings, and files further down do not reach the first page.
const MOST_FILES: usize = 20;

/// Gives each candidate the centrality of its file, going by the names in that file's candidates.
pub fn measure(snapshot: &Snapshot, candidates: &mut [Ranked]) -> Result<()> {
    let mut files: BTreeMap<&str, (f32, BTreeSet<&str>)> = BTreeMap::new();
    for Ranked { path, chunk, signals, .. } in
        candidates.iter().filter(|one| !one.chunk.definitions.is_empty())
    {
        let (standing, names) = files.entry(path).or_default();
        *standing =
            (signals.file_keyword + signals.file_meaning.unwrap_or_default()) * signals.role.unwrap_or(1.0);
        let telling = chunk.definitions.iter().filter(|one| !one.kind.is_minor() && one.is_distinctive());
        names.extend(telling.map(|definition| definition.name()));
    }
    let mut files = Vec::from_iter(files);
    files.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));

    let (mut analyzer, mut centralities) = (Analyzer::default(), FxHashMap::default());
    for (path, (_, names)) in files.into_iter().take(MOST_FILES) {
        // A name that several files define gives each its share of a user.
        let mut shares = vec![0.0_f32; snapshot.catalog.files.len()];
        for name in names {
            let mut definers = BTreeSet::new();
            let defined = definition_terms(name).next().unwrap_or_default();
            snapshot
                .for_each_posting(Field::Symbol, &defined, |posting| _ = definers.insert(posting.file))?;
            let share = 1.0 / definers.len().max(1) as f32;
            snapshot.for_each_posting(Field::Body, &whole_term(&mut analyzer, name), |posting| {
                shares[posting.file] = shares[posting.file].max(share);
            })?;
        }
        let own = snapshot.catalog.position(path).map_or(0.0, |position| shares[position]);
        let users = (shares.iter().sum::<f32>() - own).max(0.0);
        centralities.insert(path.to_owned(), users.ln_1p() / (shares.len() as f32).ln_1p());
    }
    for candidate in candidates {
        candidate.signals.centrality = centralities.get(&candidate.path).copied().unwrap_or_default();
    }
    Ok(())
}
