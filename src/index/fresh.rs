//! What a query does first: notice changes, catch up as far as a moment allows, and mend damage.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};

use super::keywords::Changes;
use super::watch::Settled;
use super::{IndexOptions, IndexReport, Indexer};
use crate::collection::{Collection, State};
use crate::models::ModelName;
use crate::remark::{Remark, plural, remark};
use crate::source::Scan;
use crate::store::{
    Damaged, FileEntry, Generation, MOST_ROWS_WITHOUT_INDEX, ModelChoice, Patience, Plan, Snapshot, Upkeep,
    Vectors,
};

/// A query embeds what a few edits leave behind, which takes under a second.
const MOST_EMBEDDED_BY_QUERY: usize = 32;
/// A first query also embeds a small workspace, which takes seconds.
const MOST_EMBEDDED_BY_FIRST_QUERY: usize = 1000;

/// Another process may commit what it read earlier over what a query has just committed.
const MOST_LOOKS: usize = 3;

/// How far a look got with catching up.
enum Progress {
    CaughtUp,
    /// Its commit is outdated already.
    Overtaken,
    Blocked(Remark),
}

impl Indexer {
    /// The index, with its keywords brought up to date where it can be written.
    pub(super) fn fresh_state(&self) -> Result<State> {
        let (plan, is_first) = self.current_plan()?;
        let mut state = State {
            snapshot: Arc::default(),
            outdated: Vec::new(),
            doubted: Vec::new(),
            caveats: Vec::new(),
            is_behind: false,
            plan,
            edition: None,
        };
        for looks_left in (0..MOST_LOOKS).rev() {
            let obstacle = match self.look(&mut state)? {
                Progress::CaughtUp => break,
                Progress::Overtaken if looks_left > 0 => continue,
                Progress::Overtaken => remark!("the files keep changing"),
                Progress::Blocked(obstacle) => obstacle,
            };
            state.is_behind = true;
            self.add_caveat(
                &mut state,
                remark!("the latest changes to files are left out, since {obstacle}", obstacle),
            );
            break;
        }
        if let Some(caveat) = self.waiting_caveat(&state.snapshot.catalog) {
            self.add_caveat(&mut state, caveat);
        }
        if is_first {
            self.embed_few(&mut state, None, MOST_EMBEDDED_BY_FIRST_QUERY);
        }
        Ok(state)
    }

    /// Warns, and keeps the warning for a caller that cannot see the terminal.
    fn add_caveat(&self, state: &mut State, caveat: Remark) {
        self.notifier.warn(&caveat);
        state.caveats.push(caveat);
    }

    /// Gives the state the keywords after catching up, and marks the files that are outdated all the same.
    fn look(&self, state: &mut State) -> Result<Progress> {
        let generation = &*self.store.generation(&state.plan);
        let mut settled = self.freshness.settled();
        let (suspicions, is_in_doubt) = self.freshness.doubt(&self.workspace, &settled);
        let (scan, opened) = rayon::join(|| is_in_doubt.then(|| self.scan()), || generation.snapshot());
        let scan = match (scan, &opened) {
            (None, Ok(snapshot)) if snapshot.commit.is_some() && snapshot.commit == settled.commit => {
                (state.snapshot, state.outdated) =
                    (snapshot.clone(), vec![false; snapshot.catalog.files.len()]);
                state.doubted.clear();
                return Ok(Progress::CaughtUp);
            }
            (scan, _) => scan.unwrap_or_else(|| self.scan())?,
        };
        let before = opened.or_else(|error| {
            self.repair_keywords(generation, error)?;
            generation.snapshot()
        })?;
        let changes = Changes::between(&scan, &before.catalog);
        let (after, outcome);
        let (snapshot, changes) = if changes.is_empty() && before.commit.is_some() {
            outcome = Ok(IndexReport::default());
            (&before, changes)
        } else {
            (after, outcome) = self.catch_up(generation, &before, &scan)?;
            (&after, Changes::between(&scan, &after.catalog))
        };
        if changes.is_empty()
            && changes.kept.is_empty()
            && self.missing_source_warnings(&scan).next().is_none()
        {
            *settled = Settled { suspicions, commit: snapshot.commit.clone() };
        }
        let catalog = &snapshot.catalog;
        // What was read after the query began is as current as it has to be, even if it has been written since.
        let is_just_read = |entry: &FileEntry| {
            outcome.as_ref().is_ok_and(|report| report.unstamped.get(&entry.path) == Some(&entry.digest))
        };
        let mut touched: Vec<_> =
            changes.to_read.iter().filter_map(|file| catalog.position(&file.path)).collect();
        let lacks_new_files = touched.len() < changes.to_read.len();
        touched.retain(|&at| catalog.files[at].skip.is_none() && !is_just_read(&catalog.files[at]));
        let mut edited = touched.clone();
        edited.retain(|&at| !self.is_unchanged(&catalog.files[at].path, catalog.files[at].digest));

        let absent = changes.removed.iter().chain(&changes.kept).filter_map(|path| catalog.position(path));
        state.outdated = vec![false; catalog.files.len()];
        absent.chain(edited.iter().copied()).for_each(|position| state.outdated[position] = true);
        let is_whole = edited.is_empty() && changes.removed.is_empty() && !lacks_new_files;
        state.doubted = if changes.is_own { edited } else { touched };
        state.caveats = self.missing_source_warnings(&scan).collect();
        state.snapshot = snapshot.clone();
        Ok(match outcome {
            _ if is_whole => Progress::CaughtUp,
            Ok(IndexReport { undelivered, .. }) => match undelivered.first() {
                Some(path) => Progress::Blocked(remark!("{path} cannot be read", path)),
                None => Progress::Overtaken,
            },
            Err(obstacle) => Progress::Blocked(obstacle),
        })
    }

    /// The vectors as they are. Damaged ones count as none, and are mended by whoever embeds next.
    pub(super) fn stored_vectors(&self, state: &State) -> Result<Option<Arc<Vectors>>> {
        self.store.generation(&state.plan).vectors().or_else(|error| unless_damaged(error).map(|()| None))
    }

    /// The state's vectors, after embedding what is missing if that is little.
    pub(super) fn fresh_vectors(&self, state: &mut State) -> Result<Option<Arc<Vectors>>> {
        let generation = self.store.generation(&state.plan);
        let stored = generation.vectors().or_else(|error| self.mend_for_query(state, error))?;
        // A server that cannot be reached is reported by whoever needs it.
        if let Some(model @ ModelChoice { name: ModelName::Server(_), identity: None, .. }) =
            &state.plan.model
            && let (Some(_), Ok(embedder)) = (&stored, self.embedder(model))
        {
            self.record_identity(&state.plan.id, &generation, model, &embedder)?;
        }
        if self.embed_few(state, stored.as_deref(), MOST_EMBEDDED_BY_QUERY) {
            generation.vectors()
        } else {
            Ok(stored)
        }
    }

    /// Mends a small table at once, which takes about as long as reading it. A large one counts as none.
    fn mend_for_query(&self, state: &State, error: anyhow::Error) -> Result<Option<Arc<Vectors>>> {
        unless_damaged(error)?;
        match self.store.lock_for_embedding(Patience::None) {
            Ok(Some(lock)) if state.snapshot.catalog.chunk_count() <= MOST_ROWS_WITHOUT_INDEX => {
                if let Err(error) =
                    self.open_vectors(&self.store.generation(&state.plan), &lock, Upkeep::Hurried)
                {
                    self.notifier.warn(format!("{error:#}"));
                }
                self.stored_vectors(state)
            }
            _ => Ok(None),
        }
    }

    fn current_plan(&self) -> Result<(Plan, bool)> {
        let manifest = self.store.manifest()?;
        if let Some(cause) = &manifest.damage {
            self.warn_of_damage(cause);
            // The query can go by what was recovered even if that cannot be written.
            if let Ok(Some(lock)) = self.store.lock_for_writing(Patience::Moment) {
                let _ = self.store.update_manifest(&lock, |_| {});
            }
        }
        self.changed_setting_warning(&manifest).into_iter().for_each(|warning| self.notifier.warn(warning));
        if let Some(plan) = manifest.current {
            return Ok((plan, false));
        }
        if self.workspace.sources()?.is_empty() {
            let untrusted = self.workspace.untrusted_sources_notice()?;
            anyhow::bail!(untrusted.unwrap_or(remark!("nothing is indexed here yet; run `kb index PATH`")));
        }
        self.notifier.info("building the index");
        Ok((self.plan_run(None, &IndexOptions::default())?, true))
    }

    /// Returns the keywords afterwards, and what it did or else what kept it from committing. That
    /// fails a query only where there is nothing older to answer from.
    fn catch_up(
        &self,
        generation: &Generation,
        before: &Snapshot,
        scan: &Scan,
    ) -> Result<(Arc<Snapshot>, Result<IndexReport, Remark>)> {
        let patience = if before.commit.is_none() { Patience::Endless } else { Patience::Moment };
        let outcome = match self.update_keywords(generation, scan, patience) {
            Ok(report) => report.ok_or_else(|| remark!("another kb process is writing to the index")),
            Err(error) if before.commit.is_none() => return Err(error),
            Err(error) => Err(Remark::from(&error)),
        };
        Ok((generation.snapshot()?, outcome))
    }

    /// Embeds the missing chunks if they are few and nobody else is at it, or else says that vectors
    /// are behind. Returns whether it embedded.
    fn embed_few(&self, state: &mut State, stored: Option<&Vectors>, most: usize) -> bool {
        let snapshot = &state.snapshot;
        let missing = stored.map_or(snapshot.catalog.chunk_count(), |vectors| vectors.missing_from(snapshot));
        if missing == 0 {
            return false;
        }
        let lock = self.store.lock_for_embedding(Patience::None);
        let remedy = match lock {
            Ok(Some(lock)) if missing <= most => {
                let embedded = self
                    .embed(&state.plan.id, &lock, Upkeep::Hurried, &|| true)
                    .and_then(|_| self.store.manifest());
                match embedded.map(|mut manifest| manifest.plan_mut(&state.plan.id).cloned()) {
                    Ok(plan) => {
                        state.plan.model = plan.and_then(|plan| plan.model);
                        return true;
                    }
                    Err(error) => Remark::from(&error),
                }
            }
            Ok(None) => {
                self.awaits_vectors.store(true, Ordering::Relaxed);
                remark!("kb is embedding them now")
            }
            _ => remark!("run `{command}` to embed them", command = self.workspace.index_command()),
        };
        self.add_caveat(
            state,
            remark!(
                "vectors are behind, so {count} chunk{s} can be found by keyword only; {remedy}",
                count = missing,
                s = plural(missing),
                remedy
            ),
        );
        false
    }

    /// Discards keywords that cannot be read. The vectors stay, so rebuilding takes seconds.
    pub(super) fn repair_keywords(&self, generation: &Generation, error: anyhow::Error) -> Result<()> {
        let advice = error.to_string();
        unless_damaged(error)?;
        let lock = self.store.wait_to_write().context(advice)?;
        // Another process may have mended them while this one waited.
        generation.snapshot().and_then(|snapshot| snapshot.verify(&lock)).or_else(|error| {
            self.warn_of_damage(&error.downcast::<Damaged>()?.0);
            generation.discard_keywords(&lock)
        })
    }

    pub(super) fn warn_of_damage(&self, cause: &str) {
        self.notifier.warn(format!("the index is damaged ({cause}); mending it"));
    }
}

/// Passes on every error but damage, which the caller knows how to mend.
fn unless_damaged(error: anyhow::Error) -> Result<()> {
    if error.is::<Damaged>() { Ok(()) } else { Err(error) }
}
