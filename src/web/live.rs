//! The state of the index, sent to each open page whenever it changes.

use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::Stream;
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch;

use super::Shared;
use crate::store::Snapshot;
use crate::{Kb, Notice};

/// Looking costs next to nothing while the watcher vouches for the files, and a scan while it does not.
const LOOK_EVERY: Duration = Duration::from_millis(250);
const REST_PER_LOOK: u32 = 10;
const MOST_WARNINGS: usize = 20;

#[derive(Clone, Default)]
pub struct Live(watch::Sender<IndexState>);

#[derive(Clone, Default, PartialEq, Serialize)]
struct IndexState {
    /// Absent until the index has been opened.
    #[serde(flatten)]
    contents: Option<Contents>,
    /// Why it cannot be opened.
    error: Option<String>,
    progress: Option<Progress>,
    warnings: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize)]
struct Contents {
    files: usize,
    /// Changes when a file comes or goes.
    listing: String,
    /// Changes when any file does.
    revision: String,
}

#[derive(Clone, PartialEq, Serialize)]
struct Progress {
    task: String,
    done: u64,
    total: u64,
}

impl Live {
    pub fn hear(&self, notice: &Notice) {
        self.change(|state| match notice.clone() {
            Notice::Progress { task, done, total } => {
                state.progress = (done < total).then_some(Progress { task, done, total })
            }
            Notice::Warning(warning) => {
                state.warnings.insert(0, warning);
                state.warnings.truncate(MOST_WARNINGS);
            }
            Notice::Info(_) => {}
        });
    }

    /// Looks at the index for as long as a page listens. Any process may have written to it.
    pub(super) fn follow(&self, kb: Kb) {
        let live = self.clone();
        let mut seen: Option<(Arc<Snapshot>, Contents)> = None;
        std::thread::spawn(move || {
            loop {
                let started = Instant::now();
                if live.0.receiver_count() > 0 {
                    let snapshot = kb.corpus().view().map(|view| view.snapshot);
                    let error = snapshot.as_ref().err().map(|error| format!("{error:#}"));
                    seen = snapshot.ok().map(|now| match seen.take() {
                        Some(seen) if Arc::ptr_eq(&seen.0, &now) => seen,
                        _ => (now.clone(), Contents::of(&now)),
                    });
                    let contents = seen.as_ref().map(|(_, contents)| contents.clone());
                    live.change(|state| (state.contents, state.error) = (contents, error));
                }
                std::thread::sleep((started.elapsed() * REST_PER_LOOK).clamp(LOOK_EVERY, LOOK_EVERY * 8));
            }
        });
    }

    fn change(&self, change: impl FnOnce(&mut IndexState)) {
        self.0.send_if_modified(|state| {
            let before = state.clone();
            change(state);
            *state != before
        });
    }
}

impl Contents {
    fn of(snapshot: &Snapshot) -> Self {
        let (mut listing, mut revision) = (DefaultHasher::new(), DefaultHasher::new());
        snapshot.catalog.indexed().for_each(|file| file.path.hash(&mut listing));
        snapshot.catalog.files.iter().for_each(|file| (&file.path, file.digest).hash(&mut revision));
        let [listing, revision] = [listing, revision].map(|hasher| format!("{:016x}", hasher.finish()));
        Self { files: snapshot.catalog.indexed().count(), listing, revision }
    }
}

pub async fn events(State(site): Shared) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let mut changes = site.live.0.subscribe();
    changes.mark_changed();
    let events =
        futures::stream::unfold((site, changes, Duration::ZERO), async |(site, mut changes, pause)| {
            // Progress comes faster than anyone can watch.
            tokio::time::sleep(pause).await;
            changes.changed().await.ok()?;
            let mut state = json!(*changes.borrow_and_update());
            state["workspace"] = site.kb.workspace().root.display().to_string().into();
            state["llm"] = site.assistant.model().into();
            Some((Ok(Event::default().data(state.to_string())), (site, changes, LOOK_EVERY)))
        });
    Sse::new(events).keep_alive(KeepAlive::default())
}
