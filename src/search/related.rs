//! The notes around a note: those that link to it, those that it links to, and the nearest in meaning.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use serde::Serialize;

use super::allowed::Allowed;
use super::meaning::Meaning;
use super::{Hit, LinkResolver, Ranked, link_terms, listing};
use crate::chunk::{Annotation, Chunk, TITLE_SEPARATOR};
use crate::collection::{Corpus, View};
use crate::location::address;
use crate::remark::{Remark, remark};
use crate::store::{ChunkId, Field, Snapshot};

const MOST_SIMILAR: usize = 5;
/// Enough chunks for that many files, though a few long ones hold most of the nearest.
const NEAREST_CHUNKS: usize = 100;
/// As for a query: a note that is no closer than this is on another subject.
const LEAST_CLOSENESS: f32 = 0.3;

/// Each list has one hit for each file.
#[derive(Serialize)]
pub struct Related {
    /// The file that was asked about, as kb shows it.
    pub path: String,
    /// The line that has the link.
    pub links_here: Vec<Hit>,
    /// The section that the link names, or else the file's opening.
    pub links_from_here: Vec<Hit>,
    /// The passage that is nearest to the file as a whole. The score is the cosine.
    pub similar: Vec<Hit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Remark>,
}

/// `name` is a path as kb shows it, or else what a wikilink would say.
pub fn related(corpus: &Corpus, name: &str) -> Result<Related> {
    let mut view = corpus.view()?;
    let snapshot = &view.snapshot.clone();
    let links = LinkResolver::new(&view);
    let file = find(corpus, &view, &links, name)?;
    let path = &snapshot.catalog.files[file].path;
    let ids = snapshot.ids_of_files(&[file]).concat();
    let own = ids.iter().map(|&id| Ranked::unscored(snapshot, id)).collect::<Result<Vec<_>>>()?;
    let annotations: Vec<_> = own.iter().flat_map(|own| &own.chunk.annotations).map(|(_, one)| one).collect();

    let links_here = links_here(snapshot, &links, path, &annotations)?;
    let links_from_here = links_from_here(snapshot, &links, path, &annotations)?;
    // Front matter is much the same in all notes.
    let body: Vec<_> =
        ids.iter().zip(&own).filter(|(_, own)| !own.is_front_matter()).map(|(id, _)| *id).collect();
    let similar = similar(&mut view, file, &body).unwrap_or_else(|error| {
        corpus.add_caveat(&mut view, remark!("not looking for similar files: {error}", error));
        Vec::new()
    });

    let editions = view.editions();
    let hits = |mut ranked: Vec<Ranked>| {
        super::intact::keep_intact(corpus, &view, &mut ranked);
        ranked.iter().map(|hit| Hit { snapshot: editions.of(&hit.path), ..hit.to_hit(false) }).collect()
    };
    Ok(Related {
        path: path.clone(),
        links_here: hits(links_here),
        links_from_here: hits(links_from_here),
        similar: hits(similar),
        warnings: view.caveats,
    })
}

fn find(corpus: &Corpus, view: &View, links: &LinkResolver, name: &str) -> Result<usize> {
    let catalog = &view.snapshot.catalog;
    let mut found = catalog.position(&corpus.complete_address(name));
    for collection in [None].into_iter().chain(corpus.names().map(Some)) {
        if found.is_none() {
            let path = links.resolve(&address(collection, ""), &Annotation::Wikilink(name.to_owned()))?;
            found = path.and_then(|path| catalog.position(path));
        }
    }
    let found = found.filter(|&file| catalog.files[file].chunks > 0 && !view.outdated[file]);
    found.with_context(|| {
        format!("{name} is not an indexed file; `kb status PATH` says why a file is left out")
    })
}

/// For each file that links to this one, the line that does. `own` has this one's aliases.
fn links_here(
    snapshot: &Snapshot,
    links: &LinkResolver,
    path: &str,
    own: &[&Annotation],
) -> Result<Vec<Ranked>> {
    let mut places = BTreeSet::new();
    for term in link_terms(path, own.iter().copied()) {
        snapshot.for_each_posting(Field::Symbol, &term, |posting| {
            places.insert((posting.file, snapshot.start_line(posting.id), posting.id));
        })?;
    }
    let mut hits: Vec<Ranked> = Vec::new();
    for (file, _, id) in places {
        let from = &snapshot.catalog.files[file].path;
        if from == path || hits.last().is_some_and(|last| last.path == *from) {
            continue;
        }
        let hit = Ranked::unscored(snapshot, id)?;
        for (offset, link) in &hit.chunk.annotations {
            if links.resolve(from, link)? == Some(path) {
                hits.push(Ranked { chunk: line_at(&hit, *offset), ..hit });
                break;
            }
        }
    }
    Ok(hits)
}

fn line_at(Ranked { path, chunk, .. }: &Ranked, offset: usize) -> Chunk {
    let (before, after) = chunk.text.split_at(chunk.text.floor_char_boundary(offset));
    let line =
        before.rfind('\n').map_or(0, |end| end + 1)..before.len() + after.find('\n').unwrap_or(after.len());
    Chunk::of_text(&chunk.locate(path, line.clone()), &chunk.title, &chunk.text[line])
}

fn links_from_here(
    snapshot: &Snapshot,
    links: &LinkResolver,
    path: &str,
    own: &[&Annotation],
) -> Result<Vec<Ranked>> {
    let (mut files, mut fragments) = (Vec::new(), Vec::new());
    for link in own {
        let file = links.resolve(path, link)?.filter(|found| *found != path);
        if let Some(file) =
            file.and_then(|file| snapshot.catalog.position(file)).filter(|file| !files.contains(file))
        {
            files.push(file);
            fragments.push(link.target().and_then(|target| target.fragment));
        }
    }
    let mut hits = Vec::new();
    for (ids, fragment) in snapshot.ids_of_files(&files).iter().zip(fragments) {
        let named = fragment.map(|fragment| section(snapshot, ids, &fragment)).transpose()?.flatten();
        hits.extend(if named.is_some() { named } else { listing::opening(snapshot, ids, 1)?.pop() });
    }
    Ok(hits)
}

/// The first chunk under a heading, which may be written as an anchor; or the one with a block's `^id`.
fn section(snapshot: &Snapshot, ids: &[ChunkId], fragment: &str) -> Result<Option<Ranked>> {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let heading = letters(fragment.rsplit('#').next().unwrap_or(fragment));
    for &id in ids {
        let hit = Ranked::unscored(snapshot, id)?;
        let is_named = match fragment.starts_with('^') {
            true => hit.chunk.text.lines().any(|line| line.trim_end().ends_with(fragment)),
            false => hit.chunk.title.split(TITLE_SEPARATOR).any(|part| letters(part) == heading),
        };
        if is_named && !hit.is_front_matter() {
            return Ok(Some(hit));
        }
    }
    Ok(None)
}

fn similar(view: &mut View, file: usize, ids: &[ChunkId]) -> Result<Vec<Ranked>> {
    let Some(meaning) = Meaning::of_chunks(view, file, ids)? else { return Ok(Vec::new()) };
    let snapshot = &view.snapshot;
    let others: Vec<_> =
        view.outdated.iter().enumerate().map(|(at, is_outdated)| at != file && !is_outdated).collect();
    let (near, cosines) = meaning.nearest(snapshot, &Allowed::files(others), NEAREST_CHUNKS)?;
    let mut near: Vec<_> = near.into_iter().filter_map(|id| Some((cosines.of(id)?, id))).collect();
    near.retain(|(cosine, _)| meaning.closeness(*cosine) >= LEAST_CLOSENESS);
    let place = |id| (snapshot.file(id), snapshot.start_line(id));
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(place(a.1).cmp(&place(b.1))));

    let (mut hits, mut shown) = (Vec::new(), HashSet::new());
    for (cosine, id) in near {
        if hits.len() < MOST_SIMILAR && !shown.contains(&snapshot.file(id)) {
            let hit = Ranked { score: cosine, ..Ranked::unscored(snapshot, id)? };
            if !hit.is_front_matter() {
                shown.insert(snapshot.file(id));
                hits.push(hit);
            }
        }
    }
    Ok(hits)
}
