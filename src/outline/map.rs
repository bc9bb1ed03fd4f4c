//! A map of some files, with those that others refer to most at the top, and tests and examples at the end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::OutlineEntry;
use crate::chunk::{Annotation, Chunk, Definition, DefinitionKind, TITLE_SEPARATOR};
use crate::collection::View;
use crate::search::{LinkResolver, is_test_or_example, link_terms};
use crate::source::FileType;
use crate::store::{ChunkId, Field, Snapshot};
use crate::symbol::{occurrences, possible_holders};
use crate::text::{Analyzer, has_several_words, is_word_character};

const MOST_NAMES_IN_TITLE: usize = 5;

#[derive(Default)]
struct Summary {
    end_line: usize,
    /// Its first title, for a file that defines nothing.
    heading: String,
    /// What it defines outside any type or function, in order.
    definitions: Vec<Definition>,
    aliases: Vec<Annotation>,
}

/// `files` are positions in the catalog. Any file of the view may refer to them.
pub fn of_files(view: &View, files: &[usize]) -> Result<Vec<OutlineEntry>> {
    let snapshot = &view.snapshot;
    let chunks = files.par_iter().zip(snapshot.ids_of_files(files));
    let summaries = chunks.map(|(&file, ids)| Ok((file, summarize(snapshot, ids)?)));
    let summaries: Vec<_> = summaries.collect::<Result<_>>()?;

    let mut definers: FxHashMap<&str, BTreeSet<usize>> = FxHashMap::default();
    for (file, summary) in &summaries {
        for definition in summary.definitions.iter().filter(|definition| definition.is_distinctive()) {
            definers.entry(definition.name()).or_default().insert(*file);
        }
    }
    let (users, linkers) = (users(view, &definers)?, linkers(view, &summaries)?);

    let entry = |(file, summary): &(usize, Summary)| {
        let users_of =
            |one: &Definition| users.get(one.name()).filter(|_| one.is_distinctive()).into_iter().flatten();
        // A name that several files define gives each its share of a referrer.
        let mut shares: BTreeMap<usize, f32> = BTreeMap::new();
        for definition in &summary.definitions {
            for &user in users_of(definition) {
                let share = shares.entry(user).or_default();
                *share = share.max(1.0 / definers[definition.name()].len() as f32);
            }
        }
        let path = &snapshot.catalog.files[*file].path;
        shares.extend(linkers.get(file).into_iter().flatten().map(|&linker| (linker, 1.0)));

        let mut names: Vec<_> = summary.definitions.iter().collect();
        names.sort_by_cached_key(|one| (Reverse(users_of(one).count()), one.kind.is_minor()));
        let mut seen = BTreeSet::new();
        let names = names.into_iter().map(|one| &*one.title).filter(|title| seen.insert(*title));
        let names: Vec<_> = names.take(MOST_NAMES_IN_TITLE).collect();
        let title = if names.is_empty() { summary.heading.clone() } else { names.join(", ") };
        OutlineEntry {
            referrers: Some(shares.values().sum::<f32>().round() as usize),
            ..OutlineEntry::new(path, (1, summary.end_line.max(1)), "file".to_owned(), title)
        }
    };
    let mut entries: Vec<_> = summaries.par_iter().map(entry).collect();
    entries.sort_by_cached_key(|entry| {
        (FileType::of(&entry.path).is_code() && is_test_or_example(&entry.path, ""), Reverse(entry.referrers))
    });
    Ok(entries)
}

fn summarize(snapshot: &Snapshot, ids: Vec<ChunkId>) -> Result<Summary> {
    let mut summary = Summary::default();
    for id in ids {
        let chunk = snapshot.chunk(id)?;
        summary.end_line = chunk.end_line;
        if summary.heading.is_empty() {
            chunk.title.split(TITLE_SEPARATOR).next().unwrap_or_default().clone_into(&mut summary.heading);
        }
        summary.definitions.extend(outermost(&chunk).cloned());
        let annotations = chunk.annotations.into_iter().map(|(_, annotation)| annotation);
        summary.aliases.extend(annotations.filter(|annotation| matches!(annotation, Annotation::Alias(_))));
    }
    // Go's methods stand beside their type. Here too the type speaks for them, since many types have a `ServeHTTP`.
    let titles: BTreeSet<_> = summary.definitions.iter().map(|definition| definition.title.clone()).collect();
    summary
        .definitions
        .retain(|one| one.title.rsplit_once('.').is_none_or(|(owner, _)| !titles.contains(owner)));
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
            && definition.title != "_"
            && definition.kind.defines_name()
            && (chunk.start_line..=chunk.end_line).contains(&definition.name_line)
    })
}

/// For each of the files, the others that link to it. Each link is followed once, though all of a site's pages
/// may be called `index.md`.
fn linkers(view: &View, summaries: &[(usize, Summary)]) -> Result<FxHashMap<usize, BTreeSet<usize>>> {
    let (snapshot, links) = (&view.snapshot, LinkResolver::new(view));
    let catalog = &snapshot.catalog;
    let terms =
        summaries.iter().flat_map(|(file, summary)| link_terms(&catalog.files[*file].path, &summary.aliases));
    let mut ids = BTreeSet::<ChunkId>::new();
    for term in BTreeSet::from_iter(terms) {
        snapshot.for_each_posting(Field::Symbol, &term, |posting| {
            ids.extend((!view.outdated[posting.file]).then_some(posting.id));
        })?;
    }
    let followed = |&id: &ChunkId| -> Result<Vec<(usize, usize)>> {
        let (chunk, from, mut found) = (snapshot.chunk(id)?, snapshot.file(id), Vec::new());
        for (_, link) in &chunk.annotations {
            let to = links.resolve(&catalog.files[from].path, link)?.and_then(|path| catalog.position(path));
            found.extend(to.filter(|&to| to != from).map(|to| (to, from)));
        }
        Ok(found)
    };
    let mut linkers: FxHashMap<usize, BTreeSet<usize>> = FxHashMap::default();
    for (to, from) in ids.par_iter().map(followed).collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        linkers.entry(to).or_default().insert(from);
    }
    Ok(linkers)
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
        let named = names_in(&chunk).filter_map(|(qualifier, word)| {
            let (name, files) = definers.get_key_value(word).filter(|(_, files)| !files.contains(&file))?;
            // One word is meant as `render.String`, and not as `buffer.String` or as a method that is called so too.
            let is_module = |qualifier: &str| {
                !qualifier.is_empty()
                    && files.iter().any(|&file| {
                        occurrences(&snapshot.catalog.files[file].path, qualifier).next().is_some()
                    })
            };
            let is_meant = has_several_words(name)
                || (qualifier.is_none_or(is_module) && chunk.own_definitions().all(|own| own.name() != word));
            is_meant.then_some((*name, file))
        });
        Ok(named.collect())
    };
    let mut users: FxHashMap<_, BTreeSet<_>> = FxHashMap::default();
    for (name, file) in ids.par_iter().map(used_in).collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten() {
        users.entry(name).or_default().insert(file);
    }
    Ok(users)
}

/// The words outside comments, each after the word that a dot joins it to. That is empty after `).`.
fn names_in(chunk: &Chunk) -> impl Iterator<Item = (Option<&str>, &str)> {
    let starts = [0].into_iter().chain(chunk.comments.iter().map(|comment| comment.end));
    let ends = chunk.comments.iter().map(|comment| comment.start).chain([chunk.text.len()]);
    let code = starts.zip(ends).filter_map(|(start, end)| chunk.text.get(start..end));
    let dotted = code.flat_map(|code| code.split(|c| !is_word_character(c) && !matches!(c, '$' | '.')));
    dotted.flat_map(|dotted| [None].into_iter().chain(dotted.split('.').map(Some)).zip(dotted.split('.')))
}
