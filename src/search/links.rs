//! Which file a link leads to. It never leaves the collection that it is in.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;

use crate::chunk::{Annotation, note_name, note_path};
use crate::collection::View;
use crate::location::split_address;
use crate::store::{Field, Snapshot};

/// The pages that a link to their folder opens.
const FRONT_DOORS: [&str; 3] = ["readme", "index", "_index"];

/// Follows links among the files of one view.
pub struct LinkResolver<'a> {
    snapshot: &'a Snapshot,
    /// The positions of the files with each [`note_name`].
    by_name: HashMap<String, Vec<usize>>,
}

impl<'a> LinkResolver<'a> {
    pub fn new(view: &'a View) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (position, file) in view.snapshot.catalog.files.iter().enumerate() {
            if !view.outdated[position] && file.chunks > 0 {
                by_name.entry(note_name(&file.path)).or_default().push(position);
            }
        }
        Self { snapshot: &view.snapshot, by_name }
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
        let paths_of = |positions: &[usize]| -> Vec<(&'a str, String)> {
            let paths = positions.iter().map(|&position| files[position].path.as_str());
            let own = paths.filter(|path| split_address(path).0 == collection);
            own.map(|path| (path, note_path(split_address(path).1))).collect()
        };
        let named = |path: &str| paths_of(self.by_name.get(&note_name(path)).map_or(&[], Vec::as_slice));

        let relative = if wanted.is_empty() { from.clone() } else { joined(&from, &wanted) };
        let is_wikilink = matches!(link, Annotation::Wikilink(_));
        let doors = FRONT_DOORS
            .iter()
            .filter(|_| !is_wikilink)
            .map(|door| joined(&from, &format!("{wanted}/{door}")));
        for path in [relative].into_iter().chain(doors) {
            if let Some((found, _)) = named(&path).into_iter().find(|(_, other)| *other == path) {
                return Ok(Some(found));
            }
        }
        let ending = format!("/{}", wanted.trim_start_matches('/'));
        let mut candidates = named(&wanted);
        candidates.retain(|(_, path)| format!("/{path}").ends_with(&ending));
        if candidates.is_empty() && is_wikilink {
            let (term, mut owners) = (Annotation::Alias(target.path).term(), Vec::new());
            self.snapshot.for_each_posting(Field::Symbol, &term, |posting| owners.push(posting.file))?;
            candidates = paths_of(&owners);
        }
        let distance = |(found, path): &(&'a str, String)| {
            let shared = path.split('/').zip(from.split('/')).take_while(|(a, b)| a == b).count();
            (*path == from, Reverse(shared), path.matches('/').count(), *found)
        };
        Ok(candidates.into_iter().min_by_key(distance).map(|(found, _)| found))
    }
}

/// The terms of all the links that may lead to a file. Its `own` annotations have its aliases.
pub fn link_terms<'a>(path: &str, own: impl IntoIterator<Item = &'a Annotation>) -> Vec<String> {
    let is_front_door = FRONT_DOORS.contains(&note_name(path).as_str());
    let folder = path.rsplit('/').nth(1).filter(|_| is_front_door);
    let mut terms: Vec<_> = [path].into_iter().chain(folder).map(Annotation::link_term).collect();
    for annotation in own {
        if let Annotation::Alias(alias) = annotation {
            terms.push(Annotation::link_term(alias));
        }
    }
    terms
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
