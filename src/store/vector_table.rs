//! Adding to the LanceDB table of vectors, and keeping it small and quick.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, FixedSizeListArray, Float32Array, RecordBatch, UInt64Array};
use arrow_schema::{DataType, Field};
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use lance::Dataset;
use lance_io::object_store::{
    DEFAULT_CLOUD_IO_PARALLELISM, DEFAULT_DOWNLOAD_RETRY_COUNT, ObjectStore, ObjectStoreParams,
    ObjectStoreProvider, ObjectStoreRegistry,
};
use lancedb::expr::{col, is_in, lit};
use lancedb::index::Index;
use lancedb::index::vector::IvfSqIndexBuilder;
use lancedb::query::{ExecutableQuery, QueryBase, Select};
use lancedb::table::{CompactionOptions, Duration, OptimizeAction, OptimizeOptions};
use lancedb::{Connection, DistanceType, Session, Table};

use super::failure::{diagnosed, guarded};
use super::vectors::is_unit;
use super::{EmbedLock, Vectors, salvage};
use crate::confined::Confined;
use crate::net::block_on;

const TABLE: &str = "vectors";
/// LanceDB's name for the table's folder.
pub const VECTORS_FOLDER: &str = "vectors.lance";
pub(super) const KEY: &str = "key";
pub(super) const VECTOR: &str = "vector";
/// Up to here, reading every vector is about as quick as opening an index, and exact.
pub const MOST_ROWS_WITHOUT_INDEX: usize = 50_000;
/// Every vector is of unit length, so this ranks as the cosine does.
pub(super) const METRIC: DistanceType = DistanceType::L2;

/// Holds the index of over a million rows. A writer, which passes through the index once, has no cache.
const READERS_CACHE_BYTES: usize = 512 << 20;
const METADATA_CACHE_BYTES: usize = 64 << 20;
/// Lance would read up to 2 GB ahead of a compaction, on every core.
const COMPACTION_BUFFER_BYTES: u64 = 64 << 20;
/// Each fragment costs every reader a file to open.
const MOST_SMALL_FRAGMENTS: usize = 8;
/// Rewriting a fragment of this size is quick, and a million rows make few of them.
const ROWS_PER_FRAGMENT: usize = 65_536;
/// Rows outside the index are compared one by one in every query.
const MOST_UNINDEXED_ROWS: usize = 2000;
/// Tidying each time that a table has grown by one part in this many keeps the total work linear.
const GROWTH_SHARE: usize = 10;
/// A reader of a large table returns to its files during a query, so they outlast their version by this.
const READERS_GRACE: Duration = Duration::minutes(1);
const KEYS_PER_DELETE: usize = 10_000;

/// How much time there is for tidying a large table, which means rewriting its index.
#[derive(Clone, Copy, PartialEq)]
pub enum Upkeep {
    /// None: a query is waiting.
    Hurried,
    /// More rows are coming, so it pays only once the table has grown by a share.
    Midway,
    Thorough,
    /// Nobody reads it yet, and it will not change again.
    Final,
}

/// A published table in a bucket.
#[derive(Clone, Debug)]
pub struct RemoteTable {
    /// The address of the folder that the table's folder is in.
    pub folder: String,
    /// The bucket's client, which Lance gets in place of one that it would configure from the environment.
    pub store: Arc<dyn object_store::ObjectStore>,
}

#[async_trait::async_trait]
impl ObjectStoreProvider for RemoteTable {
    async fn new_store(&self, url: url::Url, _: &ObjectStoreParams) -> lance::Result<ObjectStore> {
        let (parallelism, retries) = (DEFAULT_CLOUD_IO_PARALLELISM, DEFAULT_DOWNLOAD_RETRY_COUNT);
        Ok(ObjectStore::new(self.store.clone(), url, None, None, false, false, parallelism, retries, None))
    }
}

pub struct VectorTable<'a> {
    generation: Confined,
    database: Connection,
    table: Option<Table>,
    rows_when_tidied: usize,
    _lock: PhantomData<&'a EmbedLock>,
}

impl<'a> VectorTable<'a> {
    pub(super) fn open(generation: &Confined, _: &'a EmbedLock) -> Result<Self> {
        let exists = !versions(generation)?.is_empty();
        block_on(async {
            let database = connect(generation, 0).await?;
            let table = if exists { Some(open_table(&database).await?) } else { None };
            Ok(Self {
                generation: generation.clone(),
                database,
                table,
                rows_when_tidied: 0,
                _lock: PhantomData,
            })
        })
    }

    /// Commits the vectors of each key. Those of one key stay side by side.
    pub fn append(&mut self, entries: &[(u64, Vec<Vec<f32>>)]) -> Result<()> {
        let rows =
            || entries.iter().flat_map(|(key, vectors)| vectors.iter().map(move |vector| (*key, vector)));
        let Some(width) = rows().next().map(|(_, vector)| vector.len()) else { return Ok(()) };
        ensure!(
            rows().all(|(_, vector)| vector.len() == width),
            "the model gave vectors of different widths"
        );
        ensure!(rows().all(|(_, vector)| is_unit(vector)), "the model gave a vector with no direction");
        // Half precision would halve the table, but lance has no SIMD for it, and builds an index many times slower.
        let values = Float32Array::from_iter_values(rows().flat_map(|(_, vector)| vector.iter().copied()));
        let item = Arc::new(Field::new_list_field(DataType::Float32, true));
        let vectors: ArrayRef =
            Arc::new(FixedSizeListArray::try_new(item, width as i32, Arc::new(values), None)?);
        let keys: ArrayRef = Arc::new(UInt64Array::from_iter_values(rows().map(|(key, _)| key)));
        let batch = RecordBatch::try_from_iter([(KEY, keys), (VECTOR, vectors)])?;
        change(&self.generation, async {
            match &self.table {
                Some(table) => _ = table.add(batch).write_parallelism(1).execute().await?,
                None => self.table = Some(self.database.create_table(TABLE, batch).execute().await?),
            }
            Ok(())
        })
        .context("cannot write the vectors")
    }

    /// Appends what another table has for these keys. Returns the number of rows.
    pub fn copy_from(&mut self, other: &Vectors, keys: &HashSet<u64>) -> Result<usize> {
        // In the other table's order, so that each step reads one stretch of it.
        let mut keys = keys.clone();
        let ordered: Vec<u64> = other.keys().iter().copied().filter(|key| keys.remove(key)).collect();
        let mut rows = 0;
        for step in ordered.chunks(ROWS_PER_FRAGMENT) {
            let entries = other.entries(&step.iter().copied().collect())?;
            rows += entries.iter().map(|(_, vectors)| vectors.len()).sum::<usize>();
            self.append(&entries)?;
        }
        Ok(rows)
    }

    pub fn remove(&self, keys: &[u64]) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        change(&self.generation, async {
            for keys in keys.chunks(KEYS_PER_DELETE) {
                table.delete(&is_in(col(KEY), keys.iter().map(|&key| lit(key)).collect())).await?;
            }
            Ok(())
        })
        .context("cannot write the vectors")
    }

    /// Joins small fragments, keeps the index current, and deletes old versions.
    pub fn tidy(&mut self, upkeep: Upkeep) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        change(&self.generation, async {
            let rows = table.count_rows(None).await?;
            let is_large = rows > MOST_ROWS_WITHOUT_INDEX;
            let can_wait = upkeep == Upkeep::Midway && rows < self.rows_when_tidied + rows / GROWTH_SHARE;
            if is_large && (upkeep == Upkeep::Hurried || can_wait) {
                return Ok(());
            }
            self.rows_when_tidied = rows;
            let native = table.as_native().context("the vector table is not on this machine")?;
            let is_scattered = native.count_fragments().await?
                > (rows / 500).min(MOST_SMALL_FRAGMENTS) + rows.div_ceil(ROWS_PER_FRAGMENT);
            if is_scattered || native.count_deleted_rows().await? > rows / 10 {
                let options = CompactionOptions {
                    target_rows_per_fragment: ROWS_PER_FRAGMENT,
                    num_threads: Some(1),
                    io_buffer_size: Some(COMPACTION_BUFFER_BYTES),
                    ..Default::default()
                };
                table.optimize(OptimizeAction::Compact { options, remap_options: None }).await?;
            }
            if is_large {
                update_index(table, rows).await?;
            }
            let has_readers = is_large && upkeep != Upkeep::Final;
            prune(table, Utc::now() - if has_readers { READERS_GRACE } else { Duration::zero() }).await
        })
        .context("cannot tidy the vectors")
    }
}

pub(super) fn folder_in(generation: &Confined) -> Confined {
    generation.join(VECTORS_FOLDER)
}

/// The names of the table's commits.
pub(super) fn versions(generation: &Confined) -> Result<Vec<String>> {
    let names = folder_in(generation).join("_versions").list()?;
    Ok(names.into_iter().filter(|name| name.ends_with(".manifest")).collect())
}

fn change(generation: &Confined, work: impl Future<Output = Result<()>>) -> Result<()> {
    guarded(|| block_on(work)).map_err(diagnosed).inspect_err(|error| salvage::report(generation, error))
}

/// Deletes the versions that had been replaced by `cutoff`. Lance goes by when a version was made, and so
/// would delete yesterday's under its readers the moment that it is replaced.
async fn prune(table: &Table, cutoff: DateTime<Utc>) -> Result<()> {
    let made = table.list_versions().await?.into_iter().map(|version| version.timestamp);
    if let Some(current_at_cutoff) = made.filter(|made| *made <= cutoff).max() {
        // Unverified files are those of a killed writer: the embed lock rules out a running one.
        table.optimize_prune_before(current_at_cutoff, Some(true), None).await?;
    }
    Ok(())
}

/// The number of partitions at which probing centroids and scanning a partition cost alike.
pub(super) fn partitions(rows: usize) -> usize {
    rows.isqrt() / 2
}

async fn update_index(table: &Table, rows: usize) -> Result<()> {
    // The name records the size that it was trained at. Partitions drift as a table outgrows that.
    let existing = table.list_indices().await?.into_iter().next().map(|index| index.name);
    let trained_at = existing.as_ref().and_then(|name| name.strip_prefix("rows_")?.parse::<usize>().ok());
    match (&existing, trained_at) {
        (Some(name), Some(trained_at)) if rows < 4 * trained_at => {
            if table
                .index_stats(name)
                .await?
                .is_some_and(|stats| stats.num_unindexed_rows > MOST_UNINDEXED_ROWS)
            {
                table.optimize(OptimizeAction::Index(OptimizeOptions::merge(1))).await?;
            }
        }
        _ => {
            let index = IvfSqIndexBuilder::default()
                .distance_type(METRIC)
                .num_partitions(partitions(rows) as u32)
                .sample_rate(64)
                .max_iterations(12);
            table.create_index(&[VECTOR], Index::IvfSq(index)).name(format!("rows_{rows}")).execute().await?;
            if let Some(outgrown) = existing {
                table.drop_index(&outgrown).await?;
            }
        }
    }
    Ok(())
}

async fn connect(generation: &Confined, index_cache_bytes: usize) -> Result<Connection> {
    let table = folder_in(generation).lend()?;
    let folder =
        table.parent().and_then(|folder| folder.to_str()).context("the index's path is not UTF-8")?;
    connect_to(folder, ObjectStoreRegistry::default(), index_cache_bytes).await
}

async fn connect_to(
    folder: &str,
    stores: ObjectStoreRegistry,
    index_cache_bytes: usize,
) -> Result<Connection> {
    let session = Arc::new(Session::new(index_cache_bytes, METADATA_CACHE_BYTES, Arc::new(stores)));
    let connecting = lancedb::connect(folder).session(session);
    // LanceDB would also open any `__manifest` table in the folder, which `open_table` does not get to check.
    Ok(connecting.namespace_client_property("manifest_enabled", "false").execute().await?)
}

pub(super) async fn open_to_read(generation: &Confined) -> Result<Table> {
    open_table(&connect(generation, READERS_CACHE_BYTES).await?).await
}

pub(super) async fn open_remote(table: &RemoteTable) -> Result<Table> {
    let stores = ObjectStoreRegistry::empty();
    stores.insert("s3", Arc::new(table.clone()));
    open_table(&connect_to(&table.folder, stores, READERS_CACHE_BYTES).await?).await
}

pub(super) async fn dataset_of(table: &Table) -> Result<Arc<Dataset>> {
    Ok(table.dataset().context("the vector table is a server's")?.get().await?)
}

async fn open_table(database: &Connection) -> Result<Table> {
    let table = database.open_table(TABLE).execute().await?;
    // A manifest of zeros, which a power cut can leave, reads as a table without columns.
    ensure!(table.schema().await?.column_with_name(VECTOR).is_some(), "the vector table has no columns");
    // Lance lets a table keep its files at any address, and this one may be a stranger's.
    let dataset = dataset_of(&table).await?;
    ensure!(dataset.manifest().base_paths.is_empty(), "the vector table names files outside itself");
    Ok(table)
}

pub(super) async fn read_keys(table: &Table) -> Result<Vec<u64>> {
    let batches: Vec<RecordBatch> =
        table.query().select(Select::columns(&[KEY])).execute().await?.try_collect().await?;
    Ok(batches.iter().map(keys_of).collect::<Result<Vec<_>>>()?.concat())
}

pub(super) fn keys_of(batch: &RecordBatch) -> Result<&[u64]> {
    let keys = batch.column_by_name(KEY).and_then(|keys| keys.as_primitive_opt::<UInt64Type>());
    Ok(keys.context("the vector table has no keys")?.values())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::PathExt;
    use crate::store::{Patience, Plan, Store};

    #[test]
    fn a_version_is_kept_by_when_it_was_replaced() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let store = Store::at(Confined::to(folder.path().canonical()?));
        let lock = store.lock_for_embedding(Patience::None)?.unwrap();
        let mut writer = store.generation(&Plan::new(None)).vector_table(&lock)?;
        let mut commit = |key| writer.append(&[(key, vec![vec![1.0, 0.0]])]).map(|()| Utc::now());
        let (_, while_second_was_current, _) = (commit(1)?, commit(2)?, commit(3)?);

        let table = writer.table.unwrap();
        block_on(prune(&table, while_second_was_current))?;
        let kept: Vec<_> = block_on(table.list_versions())?.iter().map(|kept| kept.version).collect();
        assert_eq!(kept, [2, 3]);
        Ok(())
    }
}
