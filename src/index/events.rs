//! Which folders a watcher listens to, and which of their events may change what is indexed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher, WatcherKind};

use crate::source::{Rules, exclude_file, is_ignore_file, top_of_rules};
use crate::workspace::Workspace;

#[derive(Clone, PartialEq)]
pub(super) struct Targets {
    /// Those that exist now, each with its identity, since a folder may be replaced by another.
    sources: Vec<(PathBuf, Option<SystemTime>)>,
    /// These hold ignore files, settings, and sources that are single files.
    surroundings: BTreeSet<PathBuf>,
    settings: [PathBuf; 2],
    /// Events do not tell of every change behind a link.
    tell_all: bool,
}

/// Listens until it is dropped.
pub(super) struct Subscription {
    watcher: RecommendedWatcher,
    targets: Targets,
    /// The system drops the watch on a folder that is moved or deleted, even if it is back at once.
    watch_count: usize,
    /// A folder that was made meanwhile may then have no watch.
    has_lost_events: Arc<AtomicBool>,
}

impl Subscription {
    /// Whether it still listens to all that it should.
    pub fn is_intact(&self, workspace: &Workspace) -> bool {
        !self.has_lost_events.load(Ordering::SeqCst)
            && self.watcher.watched_paths().is_ok_and(|paths| paths.len() == self.watch_count)
            && self.targets == Targets::of(workspace)
    }

    pub fn tells_all(&self) -> bool {
        self.targets.tell_all
    }

    /// Waits until every write that has ended is reported, and every new folder watched. Returns false if that
    /// cannot be had.
    ///
    /// Linux queues an event before the write returns, and notify empties that queue before it adds a watch.
    /// So asking again for a watch that is there is a barrier. Other systems report when they see fit.
    pub fn flush(&mut self) -> bool {
        RecommendedWatcher::kind() == WatcherKind::Inotify
            && self.tells_all()
            && (self.targets.surroundings.iter())
                .any(|folder| self.watcher.watch(folder, RecursiveMode::NonRecursive).is_ok())
    }
}

impl Targets {
    pub fn of(workspace: &Workspace) -> Self {
        let listed = workspace.sources().unwrap_or_default().into_iter();
        let sources: Vec<_> = listed
            .filter_map(|source| source.metadata().ok().map(|found| (source, found.created().ok())))
            .collect();
        let mut surroundings = BTreeSet::from([workspace.root.clone(), workspace.data().path()]);
        for (source, _) in &sources {
            let top = top_of_rules(workspace, source);
            let with_rules = source.ancestors().skip(1).take_while(|folder| folder.starts_with(&top));
            surroundings.extend(with_rules.chain(source.parent()).map(Path::to_owned));
            surroundings.extend(exclude_file(&top).parent().map(Path::to_owned));
        }
        // What is inside a source is watched with it.
        surroundings.retain(|folder| {
            folder.is_dir() && !sources.iter().any(|(source, _)| folder.starts_with(source))
        });
        let settings = [workspace.settings_file(), workspace.list_of_sources().path()];
        let tell_all = !workspace.follows_links() && !sources.iter().any(|(source, _)| source.is_symlink());
        Self { sources, surroundings, settings, tell_all }
    }

    /// Calls `on_change` at each change, and when events were lost.
    pub fn subscribe(
        self,
        workspace: &Workspace,
        on_change: impl Fn() + Send + 'static,
    ) -> notify::Result<Subscription> {
        let (sieve, has_lost_events) = (self.sieve(workspace), Arc::<AtomicBool>::default());
        let loss = has_lost_events.clone();
        let on_event = move |event: notify::Result<Event>| {
            loss.fetch_or(event.as_ref().map_or(true, Event::need_rescan), Ordering::SeqCst);
            let paths = event.map(|event| event.paths).unwrap_or_default();
            // The sieve must see both ends of a rename, so this does not stop at the first.
            if paths.is_empty() || paths.iter().filter(|path| sieve.lets_through(path)).count() > 0 {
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
        Ok(Subscription {
            watch_count: watcher.watched_paths()?.len(),
            watcher,
            targets: self,
            has_lost_events,
        })
    }

    fn sieve(&self, workspace: &Workspace) -> Sieve {
        let with_rules = |(source, _): &(PathBuf, _)| (source.clone(), Rules::new(workspace, source));
        Sieve { sources: self.sources.iter().map(with_rules).collect(), settings: self.settings.clone() }
    }
}

/// Keeps a build, a log and kb's own writes from causing scans.
struct Sieve {
    sources: Vec<(PathBuf, Rules)>,
    settings: [PathBuf; 2],
}

impl Sieve {
    fn lets_through(&self, path: &Path) -> bool {
        let matters_to = |(source, rules): &(PathBuf, Rules)| {
            source.starts_with(path) || (path.starts_with(source) && !rules.leave_out(source, path))
        };
        let matters = is_ignore_file(path)
            || self.settings.iter().any(|file| file == path)
            || self.sources.iter().any(matters_to);
        // A folder that has been moved here brings its own ignore files.
        if matters && (is_ignore_file(path) || path.is_dir()) {
            self.sources.iter().for_each(|(_, rules)| rules.forget());
        }
        matters
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::PathExt;

    #[test]
    fn only_sources_and_their_rules_are_listened_for() {
        let repository = tempfile::tempdir().unwrap();
        let top = repository.path().canonical().unwrap();
        for folder in [".git/info", "app/docs"] {
            std::fs::create_dir_all(top.join(folder)).unwrap();
        }
        let workspace =
            Workspace::detached(top.join("app"), vec!["docs".to_owned()], top.join("app/.kb")).unwrap();
        let targets = Targets::of(&workspace);

        assert_eq!(targets.surroundings, ["", ".git/info", "app"].map(|folder| top.join(folder)).into());
        let sieve = targets.sieve(&workspace);
        for path in ["app/docs/out/a.md", "app", "app/kb.toml", ".git/info/exclude", "app/.kb/sources.json"] {
            assert!(sieve.lets_through(&top.join(path)), "{path}");
        }
        std::fs::write(top.join(".gitignore"), "out/").unwrap();
        assert!(sieve.lets_through(&top.join(".gitignore")));
        for path in ["app/docs/out/a.md", "app/build.log", "app/docs/.git/index", "app/.kb/index/write.lock"]
        {
            assert!(!sieve.lets_through(&top.join(path)), "{path}");
        }
    }
}
