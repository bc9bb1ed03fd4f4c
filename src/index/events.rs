//! Which folders a watcher listens to, and which of their events may change what is indexed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::source::{is_ignore_file, top_of_rules};
use crate::workspace::Workspace;

#[derive(Clone, PartialEq)]
pub(super) struct Targets {
    /// Those that exist now, each with its identity, since a folder may be replaced by another.
    sources: Vec<(PathBuf, Option<SystemTime>)>,
    /// These hold ignore files, the list of sources, and sources that are single files.
    surroundings: BTreeSet<PathBuf>,
    list_of_sources: PathBuf,
    index_folder: PathBuf,
}

impl Targets {
    pub fn of(workspace: &Workspace) -> Self {
        let listed = workspace.sources().unwrap_or_default().into_iter();
        let sources: Vec<_> = listed
            .filter_map(|source| source.metadata().ok().map(|found| (source, found.created().ok())))
            .collect();
        let mut surroundings = BTreeSet::from([workspace.data_folder()]);
        for (source, _) in &sources {
            let top = top_of_rules(workspace, source);
            let with_rules = source.ancestors().skip(1).take_while(|folder| folder.starts_with(&top));
            surroundings.extend(with_rules.chain(source.parent()).map(Path::to_owned));
            surroundings.insert(top.join(".git/info"));
        }
        // What is inside a source is watched with it.
        surroundings.retain(|folder| {
            folder.is_dir() && !sources.iter().any(|(source, _)| folder.starts_with(source))
        });
        Self {
            sources,
            surroundings,
            list_of_sources: workspace.list_of_sources(),
            index_folder: workspace.index_folder(),
        }
    }

    /// Calls `on_change` until the watcher is dropped, also when events were lost.
    pub fn subscribe(&self, on_change: impl Fn() + Send + 'static) -> notify::Result<RecommendedWatcher> {
        let targets = self.clone();
        let on_event = move |event: notify::Result<Event>| {
            let matters = |event: Event| {
                event.paths.is_empty() || event.paths.iter().any(|path| targets.depend_on(path))
            };
            if event.map_or(true, matters) {
                on_change();
            }
        };
        // Reads are events too, and a scan's own would fill the system's queue.
        let writes = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = Config::default().with_follow_symlinks(false).with_event_kinds(writes);
        let mut watcher = RecommendedWatcher::new(on_event, config)?;
        for folder in &self.surroundings {
            let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
        }
        for (source, _) in self.sources.iter().filter(|(source, _)| source.is_dir()) {
            watcher.watch(source, RecursiveMode::Recursive)?;
        }
        Ok(watcher)
    }

    fn depend_on(&self, path: &Path) -> bool {
        let is_private = path.starts_with(&self.index_folder) || path.iter().any(|part| part == ".git");
        let is_in_or_above =
            |(source, _): &(PathBuf, _)| path.starts_with(source) || source.starts_with(path);
        is_ignore_file(path)
            || path == self.list_of_sources
            || (!is_private && self.sources.iter().any(is_in_or_above))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sources_and_their_rules_are_listened_for() {
        let repository = tempfile::tempdir().unwrap();
        let top = repository.path().canonicalize().unwrap();
        for folder in [".git/info", "app/docs"] {
            std::fs::create_dir_all(top.join(folder)).unwrap();
        }
        let workspace =
            Workspace::detached(top.join("app"), vec!["docs".to_owned()], top.join("app/.kb")).unwrap();
        let targets = Targets::of(&workspace);

        assert_eq!(targets.surroundings, ["", ".git/info", "app"].map(|folder| top.join(folder)).into());
        for path in ["app/docs/a.md", "app", ".gitignore", ".git/info/exclude", "app/.kb/sources.json"] {
            assert!(targets.depend_on(&top.join(path)), "{path}");
        }
        for path in ["app/build.log", "app/docs/.git/index", "app/.kb/index/kb-index.json"] {
            assert!(!targets.depend_on(&top.join(path)), "{path}");
        }
    }
}
