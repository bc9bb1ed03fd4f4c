//! Which file a link leads to. It never leaves the collection that it is in.

use std::cmp::Reverse;

use anyhow::Result;

use crate::chunk::{Annotation, FRONT_DOORS, note_path};
use crate::collection::View;
use crate::location::split_address;
use crate::store::{Field, Snapshot};

/// Follows links among the files of one view.
pub struct LinkResolver<'a> {
    snapshot: &'a Snapshot,
    /// Each file's path read [`backward`], and its position. Sorted, so the paths with one ending stand together.
    endings: Vec<(String, usize)>,
}

impl<'a> LinkResolver<'a> {
    pub fn new(view: &'a View) -> Self {
        let files = view.snapshot.catalog.files.iter().enumerate();
        let mut endings: Vec<_> = files
            .filter(|(position, file)| !view.outdated[*position] && file.chunks > 0)
            .map(|(position, file)| (backward(&note_path(split_address(&file.path).1)), position))
            .collect();
        endings.sort_unstable();
        Self { snapshot: &view.snapshot, endings }
    }

    /// The files whose paths end with this one, and whether each has no more to it. Those come first.
    fn ending_with(&self, path: &str) -> impl Iterator<Item = (usize, bool)> {
        let ending = backward(path);
        let rest = &self.endings[self.endings.partition_point(|(own, _)| *own < ending)..];
        rest.iter().map_while(move |(own, file)| Some((*file, own.strip_prefix(&ending)?.is_empty())))
    }

    /// The path of the file that a link in the file `from` leads to; `[[Note#Heading|label]]` is
    /// `Annotation::Wikilink("Note#Heading")`.
    ///
    /// A path from the note's own folder comes first. After it, as in Obsidian, comes the nearest file whose
    /// path ends as the link does, in any case and with or without `.md`; and last a note with that alias.
    pub fn resolve(&self, from: &str, link: &Annotation) -> Result<Option<&'a str>> {
        let Some(target) = link.target() else { return Ok(None) };
        let ((collection, from), files) = (split_address(from), &self.snapshot.catalog.files);
        let (wanted, from) = (note_path(&target.path), note_path(from));
        let own =
            |file: usize| Some(files[file].path.as_str()).filter(|path| split_address(path).0 == collection);

        let relative = if wanted.is_empty() { from.clone() } else { joined(&from, &wanted) };
        let is_wikilink = matches!(link, Annotation::Wikilink(_));
        let doors = FRONT_DOORS
            .iter()
            .filter(|_| !is_wikilink)
            .map(|door| joined(&from, &format!("{wanted}/{door}")));
        for path in [relative].into_iter().chain(doors) {
            let mut exact = self.ending_with(&path).take_while(|(_, is_whole)| *is_whole);
            if let Some(found) = exact.find_map(|(file, _)| own(file)) {
                return Ok(Some(found));
            }
        }
        let mut candidates: Vec<_> =
            self.ending_with(wanted.trim_start_matches('/')).filter_map(|(file, _)| own(file)).collect();
        if candidates.is_empty() && is_wikilink {
            let term = Annotation::Alias(target.path).term();
            self.snapshot
                .for_each_posting(Field::Symbol, &term, |posting| candidates.extend(own(posting.file)))?;
        }
        let distance = |found: &&'a str| {
            let path = note_path(split_address(found).1);
            let shared = path.split('/').zip(from.split('/')).take_while(|(a, b)| a == b).count();
            (path == from, Reverse(shared), path.matches('/').count(), *found)
        };
        Ok(candidates.into_iter().min_by_key(distance))
    }
}

/// The terms of all the links that may lead to a file. Its `own` annotations have its aliases.
pub fn link_terms<'a>(path: &str, own: impl IntoIterator<Item = &'a Annotation>) -> Vec<String> {
    // A link that names no folder, as `../index.md`, is filed under the page's own name.
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut terms = [path, name].map(Annotation::link_term).to_vec();
    terms.dedup();
    for annotation in own {
        if let Annotation::Alias(alias) = annotation {
            terms.push(Annotation::link_term(alias));
        }
    }
    terms
}

/// `a/b/c` as `c/b/a/`.
fn backward(path: &str) -> String {
    path.rsplit('/').flat_map(|part| [part, "/"]).collect()
}

/// A path that starts at the folder of a file, without its `.` and `..`.
fn joined(file: &str, path: &str) -> String {
    if let Some(from_root) = path.strip_prefix('/') {
        return from_root.to_owned();
    }
    let mut parts: Vec<_> = file.split('/').collect();
    parts.pop();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    parts.join("/")
}
