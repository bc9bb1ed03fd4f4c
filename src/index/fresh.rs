//! What a query does first: notice changes, catch up as far as a moment allows, and mend damage.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::keywords::Changes;
use super::watch::Settled;
use super::{Index, IndexOptions, missing_source_warnings};
use crate::source::{Scan, content_digest};
use crate::store::{
    Catalog, Damaged, FileEntry, Generation, MOST_ROWS_WITHOUT_INDEX, ModelChoice, Patience, Plan, Snapshot,
    Upkeep, Vectors,
};
use crate::text::counted;

/// A query embeds what a few edits leave behind, which takes under a second.
const MOST_EMBEDDED_BY_QUERY: usize = 32;
/// A first query also embeds a small workspace, which takes seconds.
const MOST_EMBEDDED_BY_FIRST_QUERY: usize = 1000;

/// Another process may commit what it read earlier over what a query has just committed.
const MOST_LOOKS: usize = 3;

/// One committed state of the index, for one query.
pub struct View {
    pub snapshot: Arc<Snapshot>,
    /// By position in the catalog: the files known to differ from what is indexed.
    pub outdated: Vec<bool>,
    /// What its answers may lack, and why.
    pub caveats: Vec<String>,
    /// Whether something kept it from catching up with the files.
    pub(super) is_behind: bool,
    plan: Plan,
    generation: Arc<Generation>,
}

/// How far a look got with catching up.
enum Progress {
    CaughtUp,
    /// Its commit is outdated already.
    Overtaken,
    Blocked(String),
}

impl View {
    /// The files that are indexed as they are now.
    pub fn current_files(&self) -> impl Iterator<Item = &FileEntry> {
        let files = self.snapshot.catalog.files.iter().zip(&self.outdated);
        files.filter(|(_, is_outdated)| !**is_outdated).map(|(file, _)| file)
    }

    /// The model of the index's vectors, if it has any.
    pub fn model(&self) -> Option<&ModelChoice> {
        self.plan.model.as_ref().filter(|model| model.fingerprint.is_some() && self.generation.has_vectors())
    }

    /// The vectors as they are. Damaged ones count as none, and are mended by whoever embeds next.
    pub(super) fn stored_vectors(&self) -> Result<Option<Arc<Vectors>>> {
        self.generation.vectors().or_else(|error| unless_damaged(error).map(|()| None))
    }
}

impl Index {
    /// The index, with its keywords brought up to date where it can be written.
    pub fn view(&self) -> Result<View> {
        let (plan, is_first) = self.current_plan()?;
        let generation = self.store.generation(&plan);
        let mut view = View {
            snapshot: Arc::default(),
            outdated: Vec::new(),
            caveats: Vec::new(),
            is_behind: false,
            plan,
            generation,
        };
        for looks_left in (0..MOST_LOOKS).rev() {
            let obstacle = match self.look(&mut view)? {
                Progress::CaughtUp => break,
                Progress::Overtaken if looks_left > 0 => continue,
                Progress::Overtaken => "they keep changing".to_owned(),
                Progress::Blocked(obstacle) => obstacle,
            };
            view.is_behind = true;
            self.add_caveat(&mut view, format!("files that changed lately are left out, since {obstacle}"));
            break;
        }
        if is_first {
            self.embed_few(&mut view, None, MOST_EMBEDDED_BY_FIRST_QUERY);
        }
        Ok(view)
    }

    /// Warns, and keeps the warning for a caller that cannot see the terminal.
    pub fn add_caveat(&self, view: &mut View, caveat: String) {
        self.notifier.warn(&caveat);
        view.caveats.push(caveat);
    }

    /// Gives the view the keywords after catching up, and marks the files that are outdated all the same.
    fn look(&self, view: &mut View) -> Result<Progress> {
        let generation = &*view.generation.clone();
        let mut settled = self.freshness.settled();
        let (suspicions, is_in_doubt) = self.freshness.doubt(&self.workspace, &settled);
        let (scan, opened) = rayon::join(|| is_in_doubt.then(|| self.scan()), || generation.snapshot());
        let scan = match (scan, &opened) {
            (None, Ok(snapshot)) if snapshot.commit.is_some() && snapshot.commit == settled.commit => {
                (view.snapshot, view.outdated) =
                    (snapshot.clone(), vec![false; snapshot.catalog.files.len()]);
                return Ok(Progress::CaughtUp);
            }
            (scan, _) => scan.unwrap_or_else(|| self.scan())?,
        };
        let before = opened.or_else(|error| {
            self.repair_keywords(generation, error)?;
            generation.snapshot()
        })?;
        let (snapshot, obstacle) = self.catch_up(generation, before, &scan)?;
        let changes = Changes::between(&scan, &snapshot.catalog);
        if changes.is_empty() && changes.kept.is_empty() && missing_source_warnings(&scan).next().is_none() {
            *settled = Settled { suspicions, commit: snapshot.commit.clone() };
        }
        let (catalog, outdated) = (&snapshot.catalog, self.outdated(&snapshot.catalog, &changes));
        view.outdated = vec![false; catalog.files.len()];
        for position in outdated.iter().chain(&changes.kept).filter_map(|path| catalog.position(path)) {
            view.outdated[position] = true;
        }
        view.caveats = missing_source_warnings(&scan).collect();
        view.snapshot = snapshot.clone();
        let lacks_files =
            !outdated.is_empty() || changes.to_read.iter().any(|file| catalog.get(&file.path).is_none());
        Ok(if lacks_files {
            obstacle.map_or(Progress::Overtaken, Progress::Blocked)
        } else {
            Progress::CaughtUp
        })
    }

    /// The view's vectors, after embedding what is missing if that is little.
    pub fn vectors(&self, view: &mut View) -> Result<Option<Arc<Vectors>>> {
        if view.model().is_none() {
            return Ok(None);
        }
        let stored = view.generation.vectors().or_else(|error| self.mend_for_query(view, error))?;
        if self.embed_few(view, stored.as_deref(), MOST_EMBEDDED_BY_QUERY) {
            view.generation.vectors()
        } else {
            Ok(stored)
        }
    }

    /// Mends a small table at once, which takes about as long as reading it. A large one counts as none.
    fn mend_for_query(&self, view: &View, error: anyhow::Error) -> Result<Option<Arc<Vectors>>> {
        unless_damaged(error)?;
        match self.store.lock_for_embedding(Patience::None) {
            Ok(Some(lock)) if view.snapshot.catalog.chunk_count() <= MOST_ROWS_WITHOUT_INDEX => {
                if let Err(error) = self.open_vectors(&view.generation, &lock, Upkeep::Hurried) {
                    self.notifier.warn(format!("{error:#}"));
                }
                view.stored_vectors()
            }
            _ => Ok(None),
        }
    }

    /// The model that a query is about to need, so that it can be loaded meanwhile.
    pub fn likely_model(&self) -> Option<ModelChoice> {
        self.store.manifest().ok()?.current?.model.filter(|model| model.fingerprint.is_some())
    }

    /// Whether the file is on the disk exactly as it was indexed.
    pub fn is_unchanged(&self, path: &str, digest: u64) -> bool {
        content_digest(&self.workspace, path).is_ok_and(|now| now == digest)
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
        self.warn_of_changed_setting(&manifest);
        if let Some(plan) = manifest.current {
            return Ok((plan, false));
        }
        if self.workspace.sources()?.is_empty() {
            let untrusted = self.workspace.untrusted_sources_notice()?;
            anyhow::bail!(untrusted.unwrap_or("nothing is indexed here yet; run `kb index PATH`".to_owned()));
        }
        self.notifier.info("building the index");
        Ok((self.plan_run(None, &IndexOptions::default())?, true))
    }

    /// Returns the keywords afterwards, and what kept it from committing, if anything did. That
    /// fails a query only where there is nothing older to answer from.
    fn catch_up(
        &self,
        generation: &Generation,
        before: Arc<Snapshot>,
        scan: &Scan,
    ) -> Result<(Arc<Snapshot>, Option<String>)> {
        let obstacle = if before.commit.is_none() {
            self.update_keywords(generation, scan, Patience::Endless).map(|_| None)?
        } else if Changes::between(scan, &before.catalog).is_empty() {
            return Ok((before, None));
        } else {
            match self.update_keywords(generation, scan, Patience::Moment) {
                Ok(Some(report)) => report.undelivered.first().map(|path| format!("{path} cannot be read")),
                Ok(None) => Some("another kb process is writing to the index".to_owned()),
                Err(error) => Some(format!("{error:#}")),
            }
        };
        Ok((generation.snapshot()?, obstacle))
    }

    /// The files whose entries no longer tell the truth.
    fn outdated<'a>(&self, catalog: &'a Catalog, changes: &Changes<'a>) -> Vec<&'a str> {
        let touched = changes.to_read.iter().filter_map(|file| catalog.get(&file.path));
        let edited =
            touched.filter(|entry| entry.skip.is_none() && !self.is_unchanged(&entry.path, entry.digest));
        edited.map(|entry| entry.path.as_str()).chain(changes.removed.iter().copied()).collect()
    }

    /// Embeds the missing chunks if they are few and nobody else is at it, or else says that vectors
    /// are behind. Returns whether it embedded.
    fn embed_few(&self, view: &mut View, stored: Option<&Vectors>, most: usize) -> bool {
        let snapshot = &view.snapshot;
        let missing = stored.map_or(snapshot.catalog.chunk_count(), |vectors| vectors.missing_from(snapshot));
        if missing == 0 {
            return false;
        }
        let lock = self.store.lock_for_embedding(Patience::None);
        let remedy = match lock {
            Ok(Some(lock)) if missing <= most => {
                let embedded = self
                    .embed(&view.plan.id, &lock, Upkeep::Hurried, &|| true)
                    .and_then(|_| self.store.manifest());
                match embedded.map(|mut manifest| manifest.plan_mut(&view.plan.id).cloned()) {
                    Ok(plan) => {
                        view.plan.model = plan.and_then(|plan| plan.model);
                        return true;
                    }
                    Err(error) => format!("{error:#}"),
                }
            }
            Ok(None) => "kb is embedding them now".to_owned(),
            _ => "run `kb index` to embed them".to_owned(),
        };
        self.add_caveat(
            view,
            format!(
                "vectors are behind, so {} can be found by keyword only; {remedy}",
                counted(missing, "chunk")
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
