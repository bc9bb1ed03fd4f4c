//! Having OCR read the scans and pictures that wait for it, in committed steps and outside the write lock.

use std::collections::HashSet;
use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rayon::prelude::*;

use super::Indexer;
use crate::models::Ocr;
use crate::notice::Task;
use crate::ocr;
use crate::remark::{Remark, plural, remark};
use crate::source::{self, FileType, Ledger, Outcome, Reason, Scan, stamp_of};
use crate::store::{Catalog, FileEntry, Generation, OcrLock, OcrState, Patience};

/// Finished files become searchable this often. The models are unloaded meanwhile, which bounds memory.
const STEP: Duration = Duration::from_secs(20);
/// Small files are read together, so that no core waits.
const PAGES_PER_BATCH: usize = 16;
/// More would only hold their pixels in memory, since the lines of one page keep all cores busy.
const MOST_PAGES_AT_ONCE: usize = 4;
/// The coarsest file systems give a file its stamp two seconds after it was written.
const STAMP_WAITS: usize = 21;
const STAMP_WAIT: Duration = Duration::from_millis(100);
const MOST_WAITING_NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Recognised {
    /// Those that the models read.
    pub pages: usize,
    /// The files that had no text before.
    pub added: usize,
    /// Those that no longer wait.
    pub files: usize,
}

struct Job<'a> {
    path: &'a str,
    /// From before the file was first opened.
    stamp: u64,
    pages: Vec<usize>,
}

/// One run over the files that wait.
struct Run<'a> {
    indexer: &'a Indexer,
    ledger: Ledger,
    /// Loaded by the first page that needs them. A failure lasts for the run.
    models: OnceLock<Result<Ocr, String>>,
    task: Task<'a>,
    looked_at: AtomicU64,
    read: AtomicUsize,
    goes_on: &'a (dyn Fn() -> bool + Sync),
}

impl Indexer {
    /// Reads all that waits, after any other process that is at it.
    pub(super) fn recognise_all(&self, generation: &Generation) -> Result<Recognised> {
        if !self.has_ocr_to_do(generation)? {
            return Ok(Recognised::default());
        }
        let mut lock = self.store.lock_for_ocr(Patience::Moment)?;
        if lock.is_none() {
            self.notifier.info("waiting for another kb process, which is reading scans");
            lock = self.store.lock_for_ocr(Patience::Endless)?;
        }
        self.recognise(generation, &lock.context("the scans stayed locked")?, &|| true)
    }

    /// The same for a watcher, which leaves the work to any other process that is at it. Says whether some of the
    /// files that waited at the start still do.
    pub(super) fn recognise_in_background(&self, goes_on: &(dyn Fn() -> bool + Sync)) -> Result<bool> {
        let Some(plan) = self.store.manifest()?.current else { return Ok(false) };
        let generation = self.store.generation(&plan);
        if !self.has_ocr_to_do(&generation)? {
            return Ok(false);
        }
        let before = generation.snapshot()?;
        if let Some(lock) = self.store.lock_for_ocr(Patience::None)? {
            self.recognise(&generation, &lock, goes_on)?;
        }
        Ok(generation
            .snapshot()?
            .catalog
            .waiting()
            .any(|entry| before.catalog.get(&entry.path) == Some(entry)))
    }

    fn has_ocr_to_do(&self, generation: &Generation) -> Result<bool> {
        Ok(!self.models.is_ocr_off() && generation.snapshot()?.catalog.waiting().next().is_some())
    }

    /// Reads until nothing waits that can be read, or `goes_on` says no.
    fn recognise(
        &self,
        generation: &Generation,
        _: &OcrLock,
        goes_on: &(dyn Fn() -> bool + Sync),
    ) -> Result<Recognised> {
        let (snapshot, ledger) = (generation.snapshot()?, Ledger::create(&self.workspace)?);
        // An index that came with a clone may name any file.
        let scan = self.scan()?;
        let is_found =
            |entry: &&FileEntry| scan.files.binary_search_by(|file| file.path.cmp(&entry.path)).is_ok();
        let mut jobs: Vec<_> =
            snapshot.catalog.waiting().filter(is_found).filter_map(|entry| self.job(&entry.path)).collect();
        // Documents come before pictures, and short ones first.
        jobs.sort_by_key(|job| (FileType::of(job.path) == FileType::Picture, job.pages.len()));
        let mut run = Run {
            indexer: self,
            ledger,
            models: OnceLock::new(),
            task: self.notifier.task("reading scans", jobs.iter().map(|job| job.pages.len() as u64).sum()),
            looked_at: AtomicU64::new(0),
            read: AtomicUsize::new(0),
            goes_on,
        };
        // Queries use the shared pool, and must not wait there behind pages.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = rayon::ThreadPoolBuilder::new().num_threads(cores.min(MOST_PAGES_AT_ONCE)).build()?;
        let (mut batches, mut added, mut files) = (batches(&jobs).peekable(), 0, 0);
        while batches.peek().is_some() && goes_on() {
            let (started, mut finished) = (Instant::now(), HashSet::new());
            while let Some(batch) = batches.next_if(|_| started.elapsed() < STEP && goes_on()) {
                finished.extend(threads.install(|| run.read_files(batch))?);
            }
            if run.models.get().is_some_and(Result::is_ok) {
                run.models.take();
            }
            added += self.commit_recognised(generation, &finished)?;
            files += finished.len();
        }
        if let Some(Err(cause)) = run.models.get() {
            self.notifier.warn(format!("OCR cannot run: {cause}"));
        }
        Ok(Recognised { pages: run.read.load(Ordering::Relaxed), added, files })
    }

    fn job<'a>(&self, path: &'a str) -> Option<Job<'a>> {
        let stamp = (0..STAMP_WAITS).find_map(|_| {
            stamp_of(&self.workspace, path).or_else(|| {
                std::thread::sleep(STAMP_WAIT);
                None
            })
        })?;
        let pages = source::pages_to_recognise(&self.workspace, path);
        Some(Job {
            path,
            stamp,
            pages: pages.inspect_err(|skip| self.notifier.warn(format!("{path} {skip}"))).ok()?,
        })
    }

    fn commit_recognised(&self, generation: &Generation, paths: &HashSet<&str>) -> Result<usize> {
        if paths.is_empty() {
            return Ok(0);
        }
        let mut scan = self.scan()?;
        scan.files.iter_mut().for_each(|file| file.is_due_again = paths.contains(&*file.path));
        let report =
            self.update_keywords(generation, &scan, Patience::Endless)?.context("the index stayed locked")?;
        self.freshness.suspect();
        for entry in generation.snapshot()?.catalog.files.iter().filter(|entry| paths.contains(&*entry.path))
        {
            // A photograph without text is no news, and a scan without any is.
            if let Some(skip) = entry.skip.as_ref().filter(|skip| skip.reason == Reason::Empty) {
                self.notifier.warn(format!("{} {skip}", entry.path));
            }
        }
        Ok(report.added)
    }

    /// Has the files read again whose recognised text is gone, so that they wait for OCR once more.
    pub(super) fn mend_recognised(&self, scan: &mut Scan, catalog: &Catalog) -> Result<()> {
        let kept = Ledger::open(&self.workspace).map(|ledger| ledger.mend()).transpose()?.unwrap_or_default();
        let is_lost = |entry: &FileEntry| entry.ocr == Some(OcrState::Done) && !kept.contains(&entry.digest);
        scan.files
            .iter_mut()
            .for_each(|file| file.is_due_again |= catalog.get(&file.path).is_some_and(is_lost));
        Ok(())
    }

    /// Deletes the recognised text of files that are gone, unless some may only be out of sight.
    pub(super) fn prune_recognised(&self, scan: &Scan, generation: &Generation) -> Result<()> {
        if let Some(ledger) = Ledger::open(&self.workspace).filter(Ledger::exists)
            && let Some(_lock) = self.store.lock_for_ocr(Patience::None)?
            && let catalog = &generation.snapshot()?.catalog
            && catalog.files.iter().map(|entry| &entry.path).eq(scan.files.iter().map(|file| &file.path))
        {
            let digests = catalog.indexed().map(|entry| entry.digest).collect();
            ledger.prune(
                &digests,
                scan.files.iter().map(|file| file.size),
                catalog.waiting().next().is_some(),
            )?;
        }
        Ok(())
    }

    /// Names the first documents whose scanned pages wait.
    pub(super) fn warn_of_waiting(&self, catalog: &Catalog) {
        for entry in waiting_documents(catalog).take(MOST_WAITING_NAMED) {
            let refusal = entry.skip.iter().map(|skip| format!("{} {skip}", entry.path));
            refusal.chain(entry.losses.iter().cloned()).for_each(|warning| self.notifier.warn(warning));
        }
    }

    /// What a query cannot see yet. Most pictures hold no text, so they are not counted.
    pub(super) fn waiting_caveat(&self, catalog: &Catalog) -> Option<Remark> {
        let count = waiting_documents(catalog).count();
        (count > 0 && !self.models.is_ocr_off()).then(|| {
            remark!(
                "the scanned pages of {count} PDF{s} cannot be found until `{command}` has read them",
                count,
                s = plural(count),
                command = self.workspace.index_command()
            )
        })
    }
}

fn waiting_documents(catalog: &Catalog) -> impl Iterator<Item = &FileEntry> {
    catalog.waiting().filter(|entry| FileType::of(&entry.path) != FileType::Picture)
}

fn batches<'a>(jobs: &'a [Job<'a>]) -> impl Iterator<Item = &'a [Job<'a>]> {
    let mut pages = 0;
    jobs.split_inclusive(move |job| {
        pages += job.pages.len();
        let is_full = pages >= PAGES_PER_BATCH;
        pages = if is_full { 0 } else { pages };
        is_full
    })
}

impl Run<'_> {
    /// Returns the paths of those that it finished.
    fn read_files<'a>(&self, jobs: &[Job<'a>]) -> Result<Vec<&'a str>> {
        let read_file = |job: &Job<'a>| {
            // A page that has to wait ends the work on its file.
            let pages =
                job.pages.par_iter().with_max_len(1).map(|&page| self.read_page(job.path, page).transpose());
            pages.collect::<Option<Result<Vec<_>>>>().transpose()
        };
        let outcomes: Vec<_> = jobs.par_iter().with_max_len(1).map(read_file).collect::<Result<_>>()?;
        let (workspace, mut finished) = (&self.indexer.workspace, Vec::new());
        for (job, outcomes) in jobs.iter().zip(outcomes) {
            let mut hasher = blake3::Hasher::new();
            if let Some(outcomes) = outcomes
                && File::open(workspace.absolute(job.path))
                    .and_then(|file| hasher.update_reader(file).map(drop))
                    .is_ok()
                && stamp_of(workspace, job.path) == Some(job.stamp)
            {
                self.ledger.add(
                    hasher.count(),
                    hasher.finalize(),
                    job.pages.iter().copied().zip(outcomes).collect(),
                )?;
                finished.push(job.path);
            }
        }
        Ok(finished)
    }

    /// Nothing, if it has to wait for another run.
    fn read_page(&self, path: &str, page: usize) -> Result<Option<Outcome>> {
        if !(self.goes_on)() {
            return Ok(None);
        }
        self.task.report(self.looked_at.fetch_add(1, Ordering::Relaxed));
        let raster = match source::draw_page(&self.indexer.workspace, path, page) {
            Ok(Some(raster)) => raster,
            Ok(None) => return Ok(Some(Outcome::Blank)),
            Err(skip) if matches!(skip.reason, Reason::Behind | Reason::Unreadable) => {
                self.indexer.notifier.warn(format!("{path} {skip}"));
                return Ok(None);
            }
            Err(skip) => return Ok(Some(Outcome::Failed(skip))),
        };
        let outcome = self.ledger.page(&raster.picture, || {
            let models =
                self.models.get_or_init(|| self.indexer.models.ocr().map_err(|error| format!("{error:#}")));
            let recognised = ocr::recognise(models.as_ref().map_err(|cause| anyhow!("{cause}"))?, &raster)?;
            self.read.fetch_add(1, Ordering::Relaxed);
            Ok(recognised)
        });
        match outcome {
            Err(_) if self.models.get().is_some_and(Result::is_err) => Ok(None),
            outcome => outcome.map(Some).with_context(|| format!("cannot read page {page} of {path}")),
        }
    }
}
