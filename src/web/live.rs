//! The state of the index, sent to each open page whenever it changes. It is read anew each time, and not pieced
//! together from notices, so it is true whichever process wrote to the index, and a warning goes with its cause.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::extract::State;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::Stream;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::reply::messages;
use super::scope::Within;
use super::{Shared, Site};
use crate::collection::{Registry, View};
use crate::location::address;
use crate::platform::PathExt;
use crate::remark::Remark;
use crate::{Edition, Kb, Notice};

/// Looking costs next to nothing while the watcher vouches for the files, and a scan while it does not.
const LOOK_EVERY: Duration = Duration::from_millis(250);
const REST_PER_LOOK: u32 = 10;
/// A look at a published collection is a request to its store, which may charge for each.
const LOOK_AT_SNAPSHOTS_EVERY: Duration = Duration::from_secs(5);
/// After this long, a page is told that the index is still being opened.
const PATIENCE_FOR_FIRST_LOOK: Duration = Duration::from_secs(1);
/// Those of the last few documents.
const MOST_IMAGES_FOLLOWED: usize = 200;

/// What cannot be read from the index: the work of this process, and the images that pages show.
#[derive(Clone, Default)]
pub struct Live {
    progress: watch::Sender<Option<Progress>>,
    images: Arc<Mutex<Images>>,
}

#[derive(Clone, PartialEq, Serialize)]
struct Progress {
    task: String,
    done: u64,
    total: u64,
}

#[derive(Default)]
struct Images {
    versions: VecDeque<(PathBuf, u64)>,
    changes: u64,
}

#[derive(Default, PartialEq, Serialize)]
struct IndexState {
    /// Absent until the index has been opened.
    #[serde(flatten)]
    contents: Option<Contents>,
    /// Why it cannot be opened.
    error: Option<Remark>,
    /// Whether indexing the folder that kb runs in would be the first step.
    is_unindexed: bool,
    chunks: usize,
    embedded: usize,
    warnings: Vec<Remark>,
    collections: Vec<String>,
    /// The name under which the served folder is searched along with collections.
    own_name: Option<String>,
    /// The names of what is searched when none is given.
    usual_names: Vec<String>,
    /// Of each published collection that is searched.
    snapshots: BTreeMap<String, Edition>,
    /// Grows when an image changes.
    images: u64,
}

#[derive(Clone, PartialEq, Serialize)]
struct Contents {
    files: usize,
    /// Changes when a file comes or goes.
    listing: String,
    /// Changes when any file does.
    revision: String,
}

impl Live {
    pub fn hear(&self, notice: &Notice) {
        if let Notice::Progress { task, done, total } = notice.clone() {
            self.progress.send_replace((done < total).then_some(Progress { task, done, total }));
        }
    }

    /// The version of an image as it is now. Pages will hear when it has another.
    pub(super) fn follow_image(&self, file: PathBuf) -> u64 {
        let version = version_of(&file);
        let versions = &mut self.images.lock().versions;
        versions.retain(|known| (&known.0, known.1) != (&file, version));
        versions.push_front((file, version));
        versions.truncate(MOST_IMAGES_FOLLOWED);
        version
    }

    fn image_changes(&self) -> u64 {
        let mut images = self.images.lock();
        let before = images.versions.len();
        images.versions.retain(|(file, version)| version_of(file) == *version);
        images.changes += (before - images.versions.len()) as u64;
        images.changes
    }

    /// Looks at the index for as long as the page listens.
    fn follow(&self, site: &Site, kb: &Kb, page: &watch::Sender<IndexState>) {
        let mut seen = None;
        while !page.is_closed() {
            let started = Instant::now();
            let mut state = IndexState { images: self.image_changes(), ..IndexState::default() };
            state.error = state.read(site, kb, &mut seen).err().map(|error| Remark::from(&error));
            let rest = if state.snapshots.is_empty() {
                (started.elapsed() * REST_PER_LOOK).clamp(LOOK_EVERY, LOOK_EVERY * 8)
            } else {
                LOOK_AT_SNAPSHOTS_EVERY
            };
            if *page.borrow() != state {
                page.send_replace(state);
            }
            std::thread::sleep(rest);
        }
    }
}

fn version_of(file: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    file.metadata().ok().map(|found| (found.len(), found.modified().ok())).hash(&mut hasher);
    hasher.finish()
}

impl IndexState {
    fn as_json(&self) -> Value {
        let mut state = json!(self);
        state["messages"] = messages(self.warnings.iter().chain(&self.error));
        state
    }

    /// `seen` is the last look's view, whose contents need not be hashed again.
    fn read(&mut self, site: &Site, kb: &Kb, seen: &mut Option<(View, Contents)>) -> Result<()> {
        match Registry::load() {
            Ok(registry) => {
                self.own_name = site.own_name(&registry);
                self.collections = registry.collections.into_keys().collect();
            }
            Err(error) => self.warnings.push(Remark::from(&error)),
        }
        self.usual_names = site.kb.corpus().names().map(str::to_owned).collect();
        if self.usual_names.is_empty() {
            self.usual_names.extend(self.own_name.clone());
        }
        let workspace = kb.workspace();
        self.is_unindexed = !kb.has_chosen_collections()
            && workspace.sources()?.is_empty()
            && workspace.untrusted_sources_notice()?.is_none();

        let view = kb.corpus().view()?;
        self.warnings.extend_from_slice(&view.caveats);
        let editions = view.editions();
        let snapshot_of = |name: &str| Some((name.to_owned(), editions.of(&address(Some(name), ""))?));
        self.snapshots = kb.corpus().names().filter_map(snapshot_of).collect();
        let is_same =
            |old: &View| Arc::ptr_eq(&old.snapshot, &view.snapshot) && old.outdated == view.outdated;
        let known = seen.take().filter(|(old, _)| is_same(old));
        let contents = known.map_or_else(|| Contents::of(&view), |(_, contents)| contents);
        self.contents = Some(seen.insert((view, contents)).1.clone());

        for (name, indexer) in kb.indexers() {
            // The view has told of a collection that cannot be read.
            let Ok(health) = indexer.health() else { continue };
            self.chunks += health.chunks;
            self.embedded += health.embedded;
            self.warnings.extend(health.warnings.into_iter().map(|warning| warning.about(name.as_deref())));
        }
        for failure in kb.models().recent_failures() {
            if !self.warnings.iter().any(|warning| warning.contains(failure.as_str())) {
                self.warnings.push(failure);
            }
        }
        Ok(())
    }
}

impl Contents {
    fn of(view: &View) -> Self {
        let (mut listing, mut revision) = (DefaultHasher::new(), DefaultHasher::new());
        let indexed = || view.current_files().filter(|file| file.skip.is_none());
        view.current_files().for_each(|file| (&file.path, file.skip.is_some()).hash(&mut listing));
        view.current_files().for_each(|file| (&file.path, file.digest).hash(&mut revision));
        let [listing, revision] = [listing, revision].map(|hasher| format!("{:016x}", hasher.finish()));
        Self { files: indexed().count(), listing, revision }
    }
}

pub async fn events(
    State(site): Shared,
    Within(kb): Within,
) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let (page, mut looks) = watch::channel(IndexState::default());
    let (followed, mut progress) = (site.clone(), site.live.progress.subscribe());
    std::thread::spawn(move || followed.live.follow(&followed, &kb, &page));
    // Otherwise each connection would start with a blank state, and the page would clear what it shows.
    let _ = tokio::time::timeout(PATIENCE_FOR_FIRST_LOOK, looks.changed()).await;
    progress.mark_changed();
    let start = (site, looks, progress, Duration::ZERO);
    let events = futures::stream::unfold(start, async |(site, mut looks, mut progress, pause)| {
        // Progress comes faster than anyone can watch.
        tokio::time::sleep(pause).await;
        tokio::select! {
            changed = looks.changed() => changed.ok()?,
            changed = progress.changed() => changed.ok()?,
        }
        let mut state = looks.borrow_and_update().as_json();
        state["progress"] = json!(*progress.borrow_and_update());
        state["workspace"] = site.kb.workspace().root.with_slashes().into();
        state["llm"] = site.assistant.model().into();
        Some((Ok(Event::default().data(state.to_string())), (site, looks, progress, LOOK_EVERY)))
    });
    Sse::new(events).keep_alive(KeepAlive::default())
}
