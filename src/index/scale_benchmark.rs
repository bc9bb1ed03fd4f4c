//! Indexing and search at a size that no test can afford. The text and the vectors are synthetic.
//!
//! ```sh
//! CHUNKS=1000000 cargo test --release --lib scale -- --ignored --nocapture
//! ```
//!
//! With `FOLDER` set, the workspace is kept there, and a later run measures it without building it again.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use crate::store::{Patience, Upkeep, dot};
use crate::{IndexOptions, Kb, SearchOptions};

const CHUNKS_PER_FILE: usize = 100;
const WORDS_PER_CHUNK: usize = 60;
const VOCABULARY: f64 = 200_000.0;
const WIDTH: usize = 384;
/// Real embeddings fill a space of few dimensions within their many, with topics that overlap.
const LATENT_WIDTH: usize = 24;
const TOPICS: u64 = 2000;
const QUERIES: usize = 100;
/// As many as indexing commits between two tidyings.
const ROWS_PER_COMMIT: usize = 4096;

#[test]
#[ignore = "a benchmark"]
fn scale() -> Result<()> {
    let chunks: usize = std::env::var("CHUNKS").map_or(Ok(100_000), |count| count.parse())?;
    let scratch = tempfile::tempdir()?;
    let folder = std::env::var_os("FOLDER").map_or(scratch.path().to_owned(), PathBuf::from);
    if !folder.join(".kb").exists() {
        build(&folder, chunks)?;
    }
    let kb = Kb::open(&folder)?;
    let status = kb.status()?;
    ensure!(
        status.chunks + CHUNKS_PER_FILE > chunks && status.embedded == status.chunks,
        "{} holds an unfinished or smaller build; delete it",
        folder.display()
    );
    println!("recall@10 against exact search: {:.3}", recall(&kb)?);
    time_queries(&kb, "scanning for changes", 3)?;
    let _watcher = kb.watch();
    time_queries(&kb, "watching for changes", 4)
}

fn build(folder: &Path, chunks: usize) -> Result<()> {
    // One real chunk makes the index record the real model, which then embeds the queries.
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("first.md"), "The first note.")?;
    let kb = Kb::open(folder)?;
    kb.index(&IndexOptions { paths: vec![folder.into()], ..IndexOptions::default() })?;
    let mut random = Rng::with_seed(1);
    for file in 0..chunks / CHUNKS_PER_FILE {
        let section =
            |_| format!("# {}\n\n{}\n\n", words(&mut random, 3), words(&mut random, WORDS_PER_CHUNK));
        std::fs::write(
            folder.join(format!("{file}.md")),
            (0..CHUNKS_PER_FILE).map(section).collect::<String>(),
        )?;
    }

    let started = Instant::now();
    kb.index(&IndexOptions { no_embed: true, ..IndexOptions::default() })?;
    println!("{chunks} chunks: keywords in {:.1?}, peak memory {}", started.elapsed(), peak_memory());

    let (space, store, started) = (Space::new(), &kb.indexer().store, Instant::now());
    let generation = store.generation(&store.manifest()?.current.context("no index")?);
    let stored = generation.vectors()?.context("no vectors")?;
    let keys: Vec<_> = generation.snapshot()?.vector_keys().filter(|&key| !stored.contains(key)).collect();
    let lock = store.lock_for_embedding(Patience::Endless)?.context("no lock")?;
    let mut table = generation.vector_table(&lock)?;
    for keys in keys.chunks(ROWS_PER_COMMIT) {
        table.append(&Vec::from_iter(keys.iter().map(|&key| (key, vec![space.vector(key)]))))?;
        table.tidy(Upkeep::Midway)?;
    }
    table.tidy(Upkeep::Thorough)?;
    println!("vectors stored and indexed in {:.1?}, peak memory {}", started.elapsed(), peak_memory());
    Ok(())
}

fn recall(kb: &Kb) -> Result<f64> {
    let vectors = kb.indexer().fresh_vectors(&mut kb.indexer().fresh_state()?)?.context("no vectors")?;
    let (space, mut random) = (Space::new(), Rng::with_seed(5));
    let queries: Vec<_> = (0..QUERIES).map(|_| space.vector(random.u64(..))).collect();
    let mut exact = vec![Vec::new(); QUERIES];
    // The first row is the real chunk's, which the space cannot give again.
    for keys in vectors.keys()[1..].chunks(ROWS_PER_COMMIT) {
        let rows: Vec<_> = keys.iter().map(|&key| (key, space.vector(key))).collect();
        for (query, best) in queries.iter().zip(&mut exact) {
            best.extend(rows.iter().map(|(key, vector)| (*key, dot(query, vector))));
            *best = top_ten(std::mem::take(best));
        }
    }
    let mut found = 0;
    for (query, exact) in queries.iter().zip(&exact) {
        let nearest = top_ten(vectors.nearest(query, crate::search::NOMINEES, 1)?.into_iter().collect());
        found += nearest.iter().filter(|(key, _)| exact.iter().any(|(wanted, _)| wanted == key)).count();
    }
    Ok(found as f64 / (10 * QUERIES) as f64)
}

/// The queries that warm the process are not those that are timed.
fn time_queries(kb: &Kb, scene: &str, seed: u64) -> Result<()> {
    let options = SearchOptions { reranker: Some("none".to_owned()), ..SearchOptions::default() };
    let mut random = Rng::with_seed(seed);
    let time = |_| {
        let (text, started) = (words(&mut random, 5), Instant::now());
        assert_eq!(kb.search(&text, &options)?.len(), 10);
        Ok(started.elapsed())
    };
    let mut times = (0..2 * QUERIES).map(time).collect::<Result<Vec<_>>>()?.split_off(QUERIES);
    times.sort();
    let (median, p95) = (times[QUERIES / 2], times[QUERIES * 95 / 100]);
    println!("warm hybrid query, {scene}: median {median:.1?}, p95 {p95:.1?}");
    Ok(())
}

/// Words whose frequencies follow Zipf's law, as a language's do.
fn words(random: &mut Rng, count: usize) -> String {
    (0..count).map(|_| format!("w{}", VOCABULARY.powf(random.f64()) as u32)).collect::<Vec<_>>().join(" ")
}

fn top_ten(mut cosines: Vec<(u64, f32)>) -> Vec<(u64, f32)> {
    cosines.sort_by(|a, b| b.1.total_cmp(&a.1));
    cosines[..10].to_vec()
}

struct Space {
    axes: Vec<Vec<f32>>,
}

impl Space {
    fn new() -> Self {
        let mut random = Rng::with_seed(2);
        Self { axes: (0..WIDTH).map(|_| noise(&mut random, LATENT_WIDTH).collect()).collect() }
    }

    /// A topic's centre, a spread of half its size within the latent space, and a little noise in every direction.
    fn vector(&self, seed: u64) -> Vec<f32> {
        let (mut topic, mut own) = (Rng::with_seed(seed % TOPICS), Rng::with_seed(seed));
        let latent: Vec<_> = noise(&mut topic, LATENT_WIDTH)
            .zip(noise(&mut own, LATENT_WIDTH))
            .map(|(centre, spread)| centre + spread / 2.0)
            .collect();
        let vector: Vec<_> = self
            .axes
            .iter()
            .zip(noise(&mut own, WIDTH))
            .map(|(axis, noise)| dot(axis, &latent) + noise)
            .collect();
        let length = dot(&vector, &vector).sqrt();
        vector.iter().map(|value| value / length).collect()
    }
}

fn noise(random: &mut Rng, count: usize) -> impl Iterator<Item = f32> {
    (0..count).map(|_| random.f32() * 2.0 - 1.0)
}

fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim().to_owned()
}
