//! Getting the sound vectors out of a damaged table, which may hold hours of work.
//!
//! A row stands alone: its key says which text it is of, and its length whether it is intact. So the table
//! is set aside whole, and its data files are read without its manifest and copied into a new one. A file
//! is deleted only once it is copied, so neither a kill nor a wrong diagnosis costs a vector.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::RecordBatch;
use futures::TryStreamExt;
use lance::cache::LanceCache;
use lance_encoding::decoder::FilterExpression;
use lance_file::reader::{FileReader, FileReaderOptions};
use lance_io::ReadBatchParams;
use lance_io::object_store::ObjectStore;
use lance_io::scheduler::{ScanScheduler, SchedulerConfig};
use lance_io::utils::CachedFileSize;
use rustc_hash::FxHashSet;

use super::failure::patiently;
use super::vector_table::{folder_in, keys_of};
use super::vectors::{is_unit, vectors_of};
use super::{Damaged, VectorTable};
use crate::confined::Confined;
use crate::net::block_on;

const SET_ASIDE_PREFIX: &str = "salvage-";
/// In the table's folder, so that it is set aside with it.
const REPORT: &str = "damage";
/// What one bad header within a file can cost.
const ROWS_PER_READ: usize = 1024;

type Row = (u64, Vec<f32>);

/// Leaves word for the next writer, since a large table is never read whole.
pub(super) fn report(generation: &Confined, error: &anyhow::Error) {
    if let Some(Damaged(cause)) = error.downcast_ref() {
        // An index that cannot be written cannot be mended either.
        let _ = folder_in(generation).join(REPORT).write(cause.as_bytes());
    }
}

pub(super) fn reported_damage(generation: &Confined) -> Result<()> {
    match folder_in(generation).join(REPORT).read()? {
        Some(cause) => bail!(Damaged(String::from_utf8_lossy(&cause).into_owned())),
        None => Ok(()),
    }
}

pub(super) fn set_aside(generation: &Confined) -> Result<()> {
    if folder_in(generation).exists()? {
        folder_in(generation).rename(&format!("{SET_ASIDE_PREFIX}{:08x}", fastrand::u32(..)))?;
    }
    Ok(())
}

/// The names of the tables that are set aside.
pub(super) fn waiting(generation: &Confined) -> Result<Vec<String>> {
    Ok(generation.list()?.into_iter().filter(|name| name.starts_with(SET_ASIDE_PREFIX)).collect())
}

/// Moves their sound vectors into `table`, which has those of the keys in `stored` already.
pub(super) fn recover(generation: &Confined, stored: &[u64], table: &mut VectorTable) -> Result<()> {
    let mut seen: FxHashSet<u64> = stored.iter().copied().collect();
    for old_table in waiting(generation)?.iter().map(|name| generation.join(name)) {
        let data = old_table.join("data");
        for file in data.list()?.iter().filter(|name| name.ends_with(".lance")).map(|name| data.join(name)) {
            let rows = readable_rows(&file)?;
            let is_sound = |rows: &&[Row]| rows.iter().all(|(_, vector)| is_unit(vector));
            let entries: Vec<_> = (rows.chunk_by(|a, b| a.0 == b.0))
                .filter(|rows| is_sound(rows) && seen.insert(rows[0].0))
                .map(|rows| (rows[0].0, rows.iter().map(|(_, vector)| vector.clone()).collect()))
                .collect();
            table.append(&entries)?;
            file.remove()?;
        }
        old_table.remove()?;
    }
    Ok(())
}

fn readable_rows(file: &Confined) -> Result<Vec<Row>> {
    let Some(reader) = unless_corrupt(file, || block_on(open(file)))? else { return Ok(Vec::new()) };
    // The count may be what is damaged, and no row is smaller than its key.
    let most = file.metadata()?.map_or(0, |found| found.len()) / size_of::<u64>() as u64;
    let (count, mut rows) = (reader.num_rows().min(most) as usize, Vec::new());
    for start in (0..count).step_by(ROWS_PER_READ) {
        let range = start..count.min(start + ROWS_PER_READ);
        rows.extend(unless_corrupt(file, || block_on(read(&reader, range.clone())))?.unwrap_or_default());
    }
    Ok(rows)
}

/// Damage is proven only if lance keeps failing on bytes that the disk delivers.
fn unless_corrupt<T>(file: &Confined, read: impl Fn() -> Result<T>) -> Result<Option<T>> {
    match patiently(read) {
        Err(error) if error.is::<Damaged>() => file.read().map(|_| None),
        outcome => outcome.map(Some),
    }
}

async fn open(file: &Confined) -> Result<FileReader> {
    let (store, path) = ObjectStore::from_uri(&file.lend()?.to_string_lossy()).await?;
    let scheduler = ScanScheduler::new(store.clone(), SchedulerConfig::max_bandwidth(&store));
    let file = scheduler.open_file(&path, &CachedFileSize::unknown()).await?;
    let (cache, options) = (LanceCache::no_cache(), FileReaderOptions::default());
    Ok(FileReader::try_open(file, None, Arc::default(), &cache, options).await?)
}

async fn read(reader: &FileReader, range: std::ops::Range<usize>) -> Result<Vec<Row>> {
    let (wanted, everything) = (ReadBatchParams::Range(range), FilterExpression::no_filter());
    let batches: Vec<RecordBatch> =
        reader.read_stream(wanted, ROWS_PER_READ as u32, 1, everything).await?.try_collect().await?;
    let mut rows = Vec::new();
    for batch in &batches {
        rows.extend(keys_of(batch)?.iter().copied().zip(vectors_of(batch)?.map(<[f32]>::to_vec)));
    }
    Ok(rows)
}
