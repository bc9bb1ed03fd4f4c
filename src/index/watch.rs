//! Following the files as they change.
//!
//! An event only says that something happened; a scan then finds out what. So an editor's atomic
//! save, a branch switch and a lost event all come to the same thing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::Indexer;
use super::events::{Subscription, Targets};
use crate::collection::Collection;
use crate::remark::Remark;
use crate::store::{Patience, Upkeep};
use crate::workspace::Workspace;

/// A save or a checkout is a burst of events, with gaps shorter than this.
const QUIET: Duration = Duration::from_millis(100);
/// A file that is written without pause must not hold back the others.
const MOST_QUIET_WAITS: usize = 200;
/// How often to look for what sends no event: a new source, a disk that is back, a free embed lock.
const LOOK_AROUND: Duration = Duration::from_secs(2);
/// How often to scan all the same. No event tells of a new mount, or of another machine's write to a share.
const DOUBT_AFTER: Duration = Duration::from_secs(20);
/// How often to try again after embedding has failed. The network may be back, or a disk have room.
const RETRY_AFTER: Duration = Duration::from_secs(65);
/// Each try at OCR decodes the pictures that wait, so tries that fail grow rarer.
const LONGEST_OCR_PAUSE: Duration = Duration::from_secs(3600);

/// Whether a query has to scan. It does, unless a watcher vouches that nothing has happened.
#[derive(Default)]
pub struct Freshness {
    subscription: Mutex<Option<Subscription>>,
    /// How many times a change has been suspected.
    suspicions: AtomicU64,
    /// Held while catching up, so that the threads of one process do that work once between them.
    settled: Mutex<Settled>,
    /// Why the watcher's last try at embedding failed, if it did.
    embedding_failure: Mutex<Option<Remark>>,
}

/// The last time that the index was seen to equal the disk.
#[derive(Default)]
pub(super) struct Settled {
    pub suspicions: u64,
    /// Another process's commit, or a rebuild, may come from an older scan.
    pub commit: Option<String>,
}

impl Freshness {
    /// Makes the next query scan.
    pub fn suspect(&self) {
        self.suspicions.fetch_add(1, Ordering::SeqCst);
    }

    pub(super) fn settled(&self) -> MutexGuard<'_, Settled> {
        self.settled.lock()
    }

    pub(super) fn embedding_failure(&self) -> MutexGuard<'_, Option<Remark>> {
        self.embedding_failure.lock()
    }

    fn subscription(&self) -> MutexGuard<'_, Option<Subscription>> {
        self.subscription.lock()
    }

    /// The count of suspicions, with every write that has ended in it, and whether they call for a scan.
    pub(super) fn doubt(&self, workspace: &Workspace, settled: &Settled) -> (u64, bool) {
        let mut subscription = self.subscription();
        let mut flush = || subscription.as_mut().is_some_and(Subscription::flush);
        let is_heard = flush();
        let suspicions = self.suspicions.load(Ordering::SeqCst);
        if settled.suspicions < suspicions {
            // A new folder that was just counted must have its watch before the scan looks into it.
            flush();
            return (suspicions, true);
        }
        (suspicions, !is_heard || !subscription.as_ref().is_some_and(|watch| watch.is_intact(workspace)))
    }

    /// The follower, unlike a query, can wait for events that are still on their way.
    fn calls_for_background_scan(&self) -> bool {
        let is_suspected = self.settled().suspicions < self.suspicions.load(Ordering::SeqCst);
        is_suspected || !self.subscription().as_ref().is_some_and(Subscription::tells_all)
    }
}

/// Keeps indexes current until it is dropped.
#[must_use = "it stops when it is dropped"]
pub struct Watcher {
    is_running: Arc<AtomicBool>,
    wakes: Vec<Sender<()>>,
}

impl Watcher {
    pub(crate) fn start(indexers: Vec<Arc<Indexer>>, embeds: bool) -> Self {
        let is_running = Arc::new(AtomicBool::new(true));
        let start = |indexer| {
            let ((wake, events), (updated, updates)) = (mpsc::channel(), mpsc::channel());
            let follower = Follower { indexer, is_running: is_running.clone() };
            let (embedder, sender) = (follower.clone(), wake.clone());
            // No thread is waited for: each ends after its step, and an exit that cuts one short breaks nothing.
            std::thread::spawn(move || follower.follow_files(&sender, &events, &updated));
            if embeds {
                let (reader, (embedded, turns)) = (embedder.clone(), mpsc::channel());
                std::thread::spawn(move || embedder.follow_keywords(&updates, &embedded));
                std::thread::spawn(move || reader.follow_vectors(&turns));
            }
            wake
        };
        Self { wakes: indexers.into_iter().map(start).collect(), is_running }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.is_running.store(false, Ordering::SeqCst);
        self.wakes.iter().for_each(|wake| _ = wake.send(()));
    }
}

#[derive(Clone)]
struct Follower {
    indexer: Arc<Indexer>,
    is_running: Arc<AtomicBool>,
}

impl Follower {
    fn is_running(&self) -> bool {
        self.is_running.load(Ordering::SeqCst)
    }

    fn follow_files(&self, sender: &Sender<()>, events: &Receiver<()>, updated: &Sender<()>) {
        let freshness = &self.indexer.freshness;
        let mut tried = None;
        let (mut has_news, mut announced, mut scanned) = (true, None, Instant::now());
        while self.is_running() {
            let targets = Targets::of(&self.indexer.workspace);
            let is_intact =
                freshness.subscription().as_ref().map(|watch| watch.is_intact(&self.indexer.workspace));
            // What could not be watched is not tried again until it changes.
            if !is_intact.unwrap_or(tried.as_ref() == Some(&targets)) {
                let renewed = self.subscribe(targets.clone(), sender.clone());
                let mut subscription = freshness.subscription();
                freshness.suspect();
                (*subscription, tried, has_news) = (renewed, Some(targets), true);
            }
            if scanned.elapsed() > DOUBT_AFTER {
                freshness.suspect();
            }
            if has_news || freshness.calls_for_background_scan() {
                scanned = Instant::now();
                match self.indexer.state() {
                    Ok(state) if state.snapshot.commit == announced => {}
                    Ok(state) => {
                        announced.clone_from(&state.snapshot.commit);
                        let _ = updated.send(());
                    }
                    // A plain folder is only waited on, and a query that needs it says so itself.
                    Err(_) if !self.indexer.workspace.exists() => {}
                    Err(error) => self.indexer.notifier.warn(format!("{error:#}")),
                }
            }
            has_news = events.recv_timeout(LOOK_AROUND).is_ok();
            if has_news {
                (0..MOST_QUIET_WAITS).find(|_| events.recv_timeout(QUIET).is_err());
            }
        }
        freshness.subscription().take();
    }

    fn subscribe(&self, targets: Targets, wake: Sender<()>) -> Option<Subscription> {
        let indexer = self.indexer.clone();
        let subscription = targets.subscribe(&self.indexer.workspace, move || {
            indexer.freshness.suspect();
            let _ = wake.send(());
        });
        let warn = |error: &notify::Error| {
            self.indexer
                .notifier
                .warn(format!("cannot watch for changes ({error}); scanning for them instead"))
        };
        subscription.inspect_err(warn).ok()
    }

    /// Whichever process gets the embed lock embeds for all of them.
    fn follow_keywords(&self, updates: &Receiver<()>, embedded: &Sender<()>) {
        let (mut is_behind, mut failed) = (false, None::<Instant>);
        while self.is_running() {
            match updates.recv_timeout(LOOK_AROUND) {
                Ok(()) => is_behind = true,
                Err(RecvTimeoutError::Timeout) => {
                    is_behind |= failed.is_some_and(|when| when.elapsed() > RETRY_AFTER)
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if is_behind && let Ok(Some(lock)) = self.indexer.store.lock_for_embedding(Patience::None) {
                is_behind = false;
                updates.try_iter().for_each(drop);
                let plan = self.indexer.store.manifest().ok().and_then(|manifest| manifest.current);
                let outcome = plan
                    .map(|plan| self.indexer.embed(&plan.id, &lock, Upkeep::Thorough, &|| self.is_running()));
                let failure = outcome.and_then(Result::err).map(|error| Remark::from(&error));
                failure.iter().for_each(|failure| self.indexer.notifier.warn(failure));
                failed = failure.is_some().then(Instant::now);
                *self.indexer.freshness.embedding_failure() = failure;
                let _ = embedded.send(());
            }
        }
    }

    /// Reads scans each time that the vectors have caught up. If some are left, it pauses before it tries again.
    fn follow_vectors(&self, turns: &Receiver<()>) {
        let mut pause = Duration::ZERO;
        while self.is_running() && (!pause.is_zero() || turns.recv().is_ok()) {
            let paused = Instant::now();
            while self.is_running() && paused.elapsed() < pause {
                std::thread::sleep(LOOK_AROUND);
            }
            turns.try_iter().for_each(drop);
            let is_stuck =
                self.indexer.recognise_in_background(&|| self.is_running()).unwrap_or_else(|error| {
                    self.indexer.notifier.warn(format!("OCR has stopped: {error:#}"));
                    true
                });
            pause = if is_stuck { (2 * pause).clamp(RETRY_AFTER, LONGEST_OCR_PAUSE) } else { Duration::ZERO };
        }
    }
}
