//! A map of some files, with those that others refer to most at the top.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Entry;
use crate::chunk::{Chunk, Definition, DefinitionKind, TITLE_SEPARATOR};
use crate::collection::View;
use crate::source::FileType;
use crate::store::{ChunkId, Snapshot};
use crate::symbol::{is_word_character, possible_holders};
use crate::text::{Analyzer, split_identifiers};

const MOST_NAMES_IN_TITLE: usize = 5;

#[derive(Default)]
struct Summary {
    end_line: usize,
    /// Its first title, for a file that defines nothing.
    heading: String,
    /// What it defines outside any type or function, in order.
    definitions: Vec<Definition>,
}

/// `files` are positions in the catalog. Any file of the view may refer to them.
pub fn of_files(view: &View, files: &[usize]) -> Result<Vec<Entry>> {
    let snapshot = &view.snapshot;
    let mut chunks: BTreeMap<usize, Vec<ChunkId>> = files.iter().map(|&file| (file, Vec::new())).collect();
    for id in snapshot.ids() {
        chunks.entry(snapshot.file(id)).and_modify(|ids| ids.push(id));
    }
    let summaries = chunks.into_par_iter().map(|(file, ids)| Ok((file, summarize(snapshot, ids)?)));
    let summaries: Vec<_> = summaries.collect::<Result<_>>()?;

    let mut definers: FxHashMap<&str, BTreeSet<usize>> = FxHashMap::default();
    for (file, summary) in &summaries {
        for definition in summary.definitions.iter().filter(|definition| is_distinctive(definition)) {
            definers.entry(definition.name()).or_default().insert(*file);
        }
    }
    let users = users(view, &definers)?;

    let entry = |(file, summary): &(usize, Summary)| {
        let users_of = |name: &str| users.get(name).into_iter().flatten();
        // A name that several files define gives each its share of a referrer.
        let mut shares: BTreeMap<usize, f32> = BTreeMap::new();
        for name in summary.definitions.iter().filter(|one| is_distinctive(one)).map(Definition::name) {
            for &user in users_of(name) {
                let share = shares.entry(user).or_default();
                *share = share.max(1.0 / definers[name].len() as f32);
            }
        }
        let mut names: Vec<_> = summary.definitions.iter().collect();
        names.sort_by_cached_key(|one| (Reverse(users_of(one.name()).count()), one.kind.is_minor()));
        let mut seen = BTreeSet::new();
        let names = names.into_iter().map(|one| &*one.title).filter(|title| seen.insert(*title));
        let names: Vec<_> = names.take(MOST_NAMES_IN_TITLE).collect();
        let title = if names.is_empty() { summary.heading.clone() } else { names.join(", ") };
        let path = &snapshot.catalog.files[*file].path;
        Entry {
            referrers: Some(shares.values().sum::<f32>().round() as usize),
            ..Entry::new(path, (1, summary.end_line.max(1)), "file".to_owned(), title)
        }
    };
    let mut entries: Vec<_> = summaries.iter().map(entry).collect();
    entries.sort_by_key(|entry| Reverse(entry.referrers));
    Ok(entries)
}

fn summarize(snapshot: &Snapshot, mut ids: Vec<ChunkId>) -> Result<Summary> {
    ids.sort_by_key(|&id| snapshot.start_line(id));
    let mut summary = Summary::default();
    for id in ids {
        let chunk = snapshot.chunk(id)?;
        summary.end_line = chunk.end_line;
        if summary.heading.is_empty() {
            chunk.title.split(TITLE_SEPARATOR).next().unwrap_or_default().clone_into(&mut summary.heading);
        }
        summary.definitions.extend(outermost(&chunk).cloned());
    }
    Ok(summary)
}

/// The definitions that start in a chunk, and have at most modules around them.
fn outermost(chunk: &Chunk) -> impl Iterator<Item = &Definition> {
    let mut modules = 0;
    chunk.definitions.iter().filter(move |definition| {
        let is_module = definition.kind == DefinitionKind::Module;
        let is_outermost = definition.depth <= modules;
        if is_outermost {
            modules = definition.depth + usize::from(is_module && definition.title != "tests");
        }
        is_outermost
            && !is_module
            && definition.kind.defines_name()
            && (chunk.start_line..=chunk.end_line).contains(&definition.name_line)
    })
}

/// Whether its name, met elsewhere, is likely to mean it. Any code has a `path` or a `Close` of its own.
fn is_distinctive(definition: &Definition) -> bool {
    let name = definition.name();
    split_identifiers(name).contains(' ')
        || (name.len() > 1
            && name.starts_with(char::is_uppercase)
            && definition.kind != DefinitionKind::Method)
}

/// For each name, the source files that have it outside comments and do not define it.
fn users<'a>(
    view: &View,
    definers: &FxHashMap<&'a str, BTreeSet<usize>>,
) -> Result<FxHashMap<&'a str, BTreeSet<usize>>> {
    let (snapshot, mut analyzer, mut ids) = (&view.snapshot, Analyzer::default(), BTreeSet::new());
    for name in definers.keys() {
        ids.extend(possible_holders(snapshot, &mut analyzer, name)?);
    }
    let is_source =
        |file: usize| matches!(FileType::of(&snapshot.catalog.files[file].path), FileType::Code(_));
    let ids: Vec<_> = ids
        .into_iter()
        .filter(|&id| !view.outdated[snapshot.file(id)] && is_source(snapshot.file(id)))
        .collect();
    let used_in = |&id: &ChunkId| {
        let (chunk, file) = (snapshot.chunk(id)?, snapshot.file(id));
        let starts = [0].into_iter().chain(chunk.comments.iter().map(|comment| comment.end));
        let ends = chunk.comments.iter().map(|comment| comment.start).chain([chunk.text.len()]);
        let code = starts.zip(ends).filter_map(|(start, end)| chunk.text.get(start..end));
        let words = code.flat_map(|code| code.split(|c| !is_word_character(c) && c != '$'));
        let known = words.filter_map(|word| definers.get_key_value(word));
        Ok(known.filter(|(_, files)| !files.contains(&file)).map(|(name, _)| (*name, file)).collect())
    };
    let mut users: FxHashMap<_, BTreeSet<_>> = FxHashMap::default();
    for (name, file) in ids.par_iter().map(used_in).collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten() {
        users.entry(name).or_default().insert(file);
    }
    Ok(users)
}
