//! Finding the nearest vectors in one commit of the table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_schema::DataType;
use futures::TryStreamExt;
use lancedb::Table;
use lancedb::query::{ExecutableQuery, QueryBase, Select, VectorQuery};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::failure::{guarded, patiently, plainly, without_advice};
use super::vector_table::{
    KEY, METRIC, MOST_ROWS_WITHOUT_INDEX, RemoteTable, VECTOR, dataset_of, keys_of, open_remote,
    open_to_read, partitions, read_keys, versions,
};
use super::{Damaged, Snapshot, salvage};
use crate::confined::Confined;
use crate::net::block_on;

/// A query looks into one partition in this many.
const PARTITIONS_PER_PROBE: usize = 16;
const FEWEST_PROBES: usize = 16;
/// Lance's own columns. The distance is the square of the Euclidean one.
const DISTANCE: &str = "_distance";
/// A row's fragment in the upper half, and its place in that in the lower.
const ROW_ID: &str = "_rowid";
/// A few bytes of a stranger's table can stand for any number of rows, of any width.
const MOST_PUBLISHED_ROWS: usize = 200_000_000;
const WIDEST_PUBLISHED_VECTOR: i32 = 8192;

pub struct Vectors {
    /// Where its damage is reported. A published table has nobody here to mend it.
    generation: Option<Confined>,
    table: Table,
    /// The names of the table's versions when it was read. A new commit changes them.
    versions: Vec<String>,
    /// The key of each row.
    keys: Vec<u64>,
    first_rows: FxHashMap<u64, usize>,
    /// The whole table, if it is small.
    resident: Option<Vec<RecordBatch>>,
    /// The last keyword commit that was compared with these vectors, and how many of its chunks lack one.
    missing: Mutex<(Option<String>, usize)>,
}

impl Vectors {
    pub(super) fn latest(generation: &Confined, cached: Option<&Arc<Self>>) -> Result<Option<Arc<Self>>> {
        let versions = versions(generation)?;
        if versions.is_empty() {
            return Ok(None);
        }
        if let Some(cached) = cached.filter(|cached| cached.versions == versions) {
            return Ok(Some(cached.clone()));
        }
        let vectors = block_on(async { Self::read(open_to_read(generation).await?).await })?;
        Ok(Some(Arc::new(Self { generation: Some(generation.clone()), versions, ..vectors })))
    }

    /// A published table in the cache or on a share.
    pub fn in_folder(folder: &Confined) -> Result<Arc<Self>> {
        // LanceDB would make the folder.
        ensure!(!versions(folder)?.is_empty(), "the snapshot's vectors are missing");
        published(async || Self::read_published(open_to_read(folder).await?).await).map(Arc::new)
    }

    /// A published table that is queried where it is. Only its keys are read whole.
    pub fn remote(table: &RemoteTable) -> Result<Arc<Self>> {
        published(async || Self::read_published(open_remote(table).await?).await).map(Arc::new)
    }

    async fn read_published(table: Table) -> Result<Self> {
        let (schema, rows) = (table.schema().await?, table.count_rows(None).await?);
        let types: Vec<_> = schema.fields().iter().map(|field| field.data_type()).collect();
        let is_kbs = matches!(
            types[..],
            [DataType::UInt64, DataType::FixedSizeList(item, 1..=WIDEST_PUBLISHED_VECTOR)]
                if *item.data_type() == DataType::Float32
        );
        ensure!(
            is_kbs && rows <= MOST_PUBLISHED_ROWS,
            "kb reads up to {MOST_PUBLISHED_ROWS} vectors of up to {WIDEST_PUBLISHED_VECTOR} numbers, and nothing else"
        );
        Self::read(table).await
    }

    async fn read(table: Table) -> Result<Self> {
        let (keys, resident) = if table.count_rows(None).await? <= MOST_ROWS_WITHOUT_INDEX {
            let batches: Vec<RecordBatch> = table.query().execute().await?.try_collect().await?;
            batches.iter().try_for_each(verify)?;
            (batches.iter().map(keys_of).collect::<Result<Vec<_>>>()?.concat(), Some(batches))
        } else {
            (read_keys(&table).await?, None)
        };
        let first_rows = keys.iter().enumerate().rev().map(|(row, &key)| (key, row)).collect();
        Ok(Self {
            generation: None,
            table,
            versions: Vec::new(),
            keys,
            first_rows,
            resident,
            missing: Mutex::default(),
        })
    }

    /// The key of each row, oldest first.
    pub fn keys(&self) -> &[u64] {
        &self.keys
    }

    pub fn contains(&self, key: u64) -> bool {
        self.first_rows.contains_key(&key)
    }

    /// How many of the snapshot's chunks have no vector.
    pub fn missing_from(&self, snapshot: &Snapshot) -> usize {
        let mut missing = self.missing.lock();
        if missing.0 != snapshot.commit {
            let count = snapshot.vector_keys().filter(|&key| !self.contains(key)).count();
            *missing = (snapshot.commit.clone(), count);
        }
        missing.1
    }

    /// Whether [`Self::nearest`] compares every vector, and so returns every key.
    pub fn is_exhaustive(&self) -> bool {
        self.resident.is_some()
    }

    /// The cosines of at least the `count` nearest keys. A key with several vectors has that of its nearest.
    pub fn nearest(&self, query: &[f32], count: usize, widening: usize) -> Result<HashMap<u64, f32>> {
        if let Some(batches) = &self.resident {
            return cosines(batches, query, |_, _| true);
        }
        let probes = (partitions(self.keys.len()) / PARTITIONS_PER_PROBE).max(FEWEST_PROBES) * widening;
        let search = self.table.vector_search(query)?.distance_type(METRIC).nprobes(probes)?;
        let search = search.limit(count * widening);
        if self.generation.is_none() {
            return self.estimates(search);
        }
        // The index holds rounded vectors, so the cosines are taken from the rows that it finds.
        let search = search.select(Select::columns(&[KEY, VECTOR]));
        let rows = self.read_rows(async || Ok(search.execute().await?.try_collect().await?))?;
        cosines(&rows, query, |_, vector| is_unit(vector))
    }

    /// Cosines from the index alone, which are right to about two places. In a bucket, each row would cost a request.
    fn estimates(&self, search: VectorQuery) -> Result<HashMap<u64, f32>> {
        let search = search.select(Select::columns(&[DISTANCE, ROW_ID]));
        let batches: Vec<RecordBatch> =
            published(async || Ok(search.execute().await?.try_collect().await?))?;
        // No row of a published table has been deleted.
        let (dataset, mut starts, mut rows) = (block_on(dataset_of(&self.table))?, HashMap::new(), 0_usize);
        for fragment in dataset.fragments().iter() {
            starts.insert(fragment.id, rows);
            rows = rows.saturating_add(fragment.physical_rows.unwrap_or(0));
        }
        let key_of =
            |id: u64| self.keys.get(starts.get(&(id >> 32))?.checked_add(id as u32 as usize)?).copied();
        let mut best = HashMap::new();
        for batch in &batches {
            let ids = batch.column_by_name(ROW_ID).and_then(|ids| ids.as_primitive_opt::<UInt64Type>());
            let distances =
                batch.column_by_name(DISTANCE).and_then(|all| all.as_primitive_opt::<Float32Type>());
            let (ids, distances) =
                ids.zip(distances).context("the snapshot's vector index gives no distances")?;
            for (&id, &distance) in ids.values().iter().zip(distances.values().iter()) {
                let key = key_of(id).context("the snapshot's vector index names a row that is not there")?;
                let best: &mut f32 = best.entry(key).or_insert(-1.0);
                *best = best.max(1.0 - distance / 2.0).min(1.0);
            }
        }
        Ok(best)
    }

    /// The cosines of those of the keys that have a vector.
    pub fn compare(&self, query: &[f32], keys: &HashSet<u64>) -> Result<HashMap<u64, f32>> {
        match &self.resident {
            Some(batches) => cosines(batches, query, |key, _| keys.contains(&key)),
            None => cosines(&self.rows_of(keys)?, query, |_, vector| is_unit(vector)),
        }
    }

    /// Those of the keys that have vectors, each with its own.
    pub fn entries(&self, keys: &HashSet<u64>) -> Result<Vec<(u64, Vec<Vec<f32>>)>> {
        let mut entries: Vec<(u64, Vec<_>)> = Vec::new();
        for batch in self.rows_of(keys)? {
            for (&key, vector) in
                keys_of(&batch)?.iter().zip(vectors_of(&batch)?).filter(|row| is_unit(row.1))
            {
                match entries.last_mut().filter(|(last, _)| *last == key) {
                    Some((_, vectors)) => vectors.push(vector.to_vec()),
                    None => entries.push((key, vec![vector.to_vec()])),
                }
            }
        }
        Ok(entries)
    }

    fn rows_of(&self, keys: &HashSet<u64>) -> Result<Vec<RecordBatch>> {
        let rows_of = |key: &u64| {
            let first = self.first_rows.get(key).copied().unwrap_or(self.keys.len());
            (first as u64..).take(self.keys[first..].iter().take_while(|other| *other == key).count())
        };
        let mut rows: Vec<u64> = keys.iter().flat_map(rows_of).collect();
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        rows.sort_unstable();
        // LanceDB's own `take_offsets` plans a query with a condition for each row, which takes longer than reading.
        self.read_rows(async || {
            let dataset = dataset_of(&self.table).await?;
            let taken = dataset.take(&rows, dataset.schema().project(&[VECTOR])?).await?;
            let vectors = taken.column_by_name(VECTOR).context("the vector table has no vectors")?.clone();
            // The keys are known, and in a bucket they would cost requests of their own.
            let keys: ArrayRef =
                Arc::new(UInt64Array::from_iter_values(rows.iter().map(|&row| self.keys[row as usize])));
            Ok(vec![RecordBatch::try_from_iter([(KEY, keys), (VECTOR, vectors)])?])
        })
    }

    /// Rows that were not checked when the table was opened. Corrupt ones are reported, and are for the caller to pass over.
    fn read_rows(&self, read: impl AsyncFn() -> Result<Vec<RecordBatch>>) -> Result<Vec<RecordBatch>> {
        let Some(generation) = &self.generation else { return published(read) };
        let report = |error: &anyhow::Error| salvage::report(generation, error);
        let batches = patiently(|| block_on(read())).inspect_err(report)?;
        batches.iter().try_for_each(verify).unwrap_or_else(|error| report(&error));
        Ok(batches)
    }
}

/// Reads from a published table. It never changes, and lance itself tries a request again.
fn published<T>(read: impl AsyncFn() -> Result<T>) -> Result<T> {
    guarded(|| block_on(read()))
        .map_err(|error| plainly(without_advice(error)))
        .context("cannot read the snapshot's vectors")
}

fn cosines(
    batches: &[RecordBatch],
    query: &[f32],
    counts: impl Fn(u64, &[f32]) -> bool,
) -> Result<HashMap<u64, f32>> {
    let mut best = HashMap::with_capacity(batches.iter().map(RecordBatch::num_rows).sum());
    for batch in batches {
        for (&key, vector) in
            keys_of(batch)?.iter().zip(vectors_of(batch)?).filter(|row| counts(*row.0, row.1))
        {
            ensure!(vector.len() == query.len(), "the index's vectors are not of this model's width");
            let cosine = dot(vector, query);
            best.entry(key).and_modify(|best: &mut f32| *best = best.max(cosine)).or_insert(cosine);
        }
    }
    Ok(best)
}

pub(super) fn vectors_of(batch: &RecordBatch) -> Result<impl Iterator<Item = &[f32]>> {
    let read = || {
        let lists = batch.column_by_name(VECTOR)?.as_fixed_size_list_opt()?;
        let values = lists.values().as_primitive_opt::<Float32Type>()?.values();
        Some(values.chunks_exact(lists.value_length().max(1) as usize))
    };
    read().context("the vector table has no vectors")
}

/// Lance keeps no checksums, but a vector that has been overwritten is seldom of unit length.
fn verify(batch: &RecordBatch) -> Result<()> {
    ensure!(vectors_of(batch)?.all(is_unit), Damaged("a vector is corrupt".to_owned()));
    Ok(())
}

pub(super) fn is_unit(vector: &[f32]) -> bool {
    (dot(vector, vector) - 1.0).abs() < 0.01
}

/// Keeps a sum for each lane, since floats may not be reordered into SIMD otherwise.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    const LANES: usize = 16;
    let ((a_lanes, a_rest), (b_lanes, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_lanes.iter().zip(b_lanes) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::PathExt;
    use crate::store::{Patience, Plan, Store, Upkeep};

    fn vector_of(key: u64) -> Vec<f32> {
        let mut random = fastrand::Rng::with_seed(key);
        let vector: Vec<_> = (0..16).map(|_| random.f32() - 0.5).collect();
        vector.iter().map(|value| value / dot(&vector, &vector).sqrt()).collect()
    }

    #[test]
    fn a_large_table_finds_rows_in_its_index_and_beside_it_but_not_removed_ones() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let store = Store::at(Confined::to(folder.path().canonical()?));
        let (generation, lock) =
            (store.generation(&Plan::new(None)), store.lock_for_embedding(Patience::None)?);
        let mut table = generation.vector_table(lock.as_ref().unwrap())?;
        let indexed = MOST_ROWS_WITHOUT_INDEX as u64 + 1000;
        table.append(&Vec::from_iter((0..indexed).map(|key| (key, vec![vector_of(key)]))))?;
        table.tidy(Upkeep::Thorough)?;
        table.append(&[(indexed, vec![vector_of(u64::MAX), vector_of(indexed)])])?;
        table.remove(&[3, 20_000])?;

        let vectors = generation.vectors()?.unwrap();
        assert_eq!(block_on(vectors.table.list_indices())?.len(), 1);
        for (key, is_there) in
            [(2, true), (3, false), (4, true), (20_000, false), (20_001, true), (indexed, true)]
        {
            let query = vector_of(key);
            for cosines in [vectors.nearest(&query, 10, 1)?, vectors.compare(&query, &[key, 7].into())?] {
                assert_eq!(
                    cosines.get(&key).map(|cosine| *cosine > 0.999),
                    is_there.then_some(true),
                    "{key}"
                );
            }
        }
        Ok(())
    }

    #[test]
    fn a_large_published_table_gives_cosines_from_its_index_and_one_too_wide_is_refused() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let store = Store::at(Confined::to(folder.path().canonical()?));
        let (generation, lock) =
            (store.generation(&Plan::new(None)), store.lock_for_embedding(Patience::None)?.unwrap());
        let mut table = generation.vector_table(&lock)?;
        // Two fragments, and keys that are not their rows' numbers.
        for keys in [1000..31_000, 40_000..61_000] {
            table.append(&Vec::from_iter(keys.map(|key| (key, vec![vector_of(key)]))))?;
        }
        table.tidy(Upkeep::Final)?;

        let vectors = Vectors::in_folder(generation.folder())?;
        assert!(!vectors.is_exhaustive());
        for key in [1000, 30_999, 40_000, 60_999] {
            let estimates = vectors.nearest(&vector_of(key), 10, 1)?;
            assert!(estimates.len() == 10 && estimates.contains_key(&key), "{key}: {estimates:?}");
            for (near, estimate) in estimates {
                assert!(
                    (estimate - dot(&vector_of(key), &vector_of(near))).abs() < 0.02,
                    "{near}: {estimate}"
                );
            }
        }

        let (other, mut wide) =
            (store.generation(&Plan::new(None)), vec![0.0; WIDEST_PUBLISHED_VECTOR as usize]);
        wide.push(1.0);
        other.vector_table(&lock)?.append(&[(1, vec![wide])])?;
        let error = Vectors::in_folder(other.folder()).err().unwrap();
        assert!(format!("{error:#}").contains("8192 numbers"), "{error:#}");
        Ok(())
    }

    #[test]
    fn a_corrupt_vector_in_a_large_table_is_passed_over_and_then_left_behind() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let store = Store::at(Confined::to(folder.path().canonical()?));
        let (generation, lock) =
            (store.generation(&Plan::new(None)), store.lock_for_embedding(Patience::None)?.unwrap());
        let rows = MOST_ROWS_WITHOUT_INDEX as u64 + 1;
        generation
            .vector_table(&lock)?
            .append(&Vec::from_iter((0..rows).map(|key| (key, vec![vector_of(key)]))))?;
        let data = crate::store::vector_table::folder_in(generation.folder()).join("data");
        let file = data.join(&data.list()?[0]);
        let (mut bytes, victim) = (
            file.read()?.unwrap(),
            vector_of(7)[..2].iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>(),
        );
        let at = bytes.windows(victim.len()).position(|window| window == victim).unwrap();
        bytes[at..at + victim.len()].fill(0x7F);
        std::fs::write(file.path(), bytes)?;

        let cosines = generation.vectors()?.unwrap().compare(&vector_of(7), &[6, 7].into())?;
        assert_eq!(Vec::from_iter(cosines.into_keys()), [6]);
        assert!(generation.reported_damage().unwrap_err().is::<Damaged>());
        generation.set_vectors_aside(&lock)?;
        generation.vector_table(&lock)?;
        assert!(generation.vectors()?.unwrap().keys().iter().copied().eq((0..rows).filter(|&key| key != 7)));
        generation.reported_damage()
    }
}
