//! Readers and publishers at once, and publishers that are killed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::{hits, machine, publish, reader_of, share_of, write_filler};
use crate::harness::{Conversation, Project, Run};

const MARKED_FILES: usize = 3;

fn write_version(publisher: &Project, version: usize) {
    (0..MARKED_FILES)
        .for_each(|file| publisher.write(&format!("marked/{file}.md"), format!("beacon {version}\n")));
}

/// Every publish changes some files together, and no reader may see them differ or go back.
pub fn read_through_publishes_and_kills(url: &str, readers: usize, publishes: usize, kills: usize) {
    let (publisher, mut random) = (machine(&[]), fastrand::Rng::with_seed(11));
    write_filler(&publisher, 20);
    write_version(&publisher, 0);
    publisher.run(&["index", ".", "--no-embed"]).succeeded();
    publish(&publisher, url);
    // Two share each cache, as the processes of one machine do.
    let machines: Vec<_> = (0..readers.div_ceil(2)).map(|_| reader_of(url)).collect();
    let is_over = AtomicBool::new(false);
    let read = |machine: &Project| {
        let mut reader = Conversation::start(machine, &["search", "--batch", "--mode=keyword"]);
        let (mut latest, mut queries) = (0, 0);
        loop {
            let was_over = is_over.load(Ordering::SeqCst);
            let reply = reader.ask("beacon");
            let hits = reply["hits"].as_array().unwrap();
            assert!(reply.get("error").is_none() && hits.len() == MARKED_FILES, "{reply}");
            let is_same = |field: &str| hits.iter().all(|hit| hit[field] == hits[0][field]);
            assert!(
                is_same("text") && is_same("snapshot") && hits[0]["snapshot"].get("offline").is_none(),
                "{reply}"
            );
            let version: usize = hits[0]["text"].as_str().unwrap()["beacon ".len()..].parse().unwrap();
            assert!(version >= latest, "{reply} came after version {latest}");
            (latest, queries) = (version, queries + 1);
            if was_over {
                return (latest, queries);
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    };
    let write = || {
        let (mut version, mut killed) = (0, 0);
        for round in 1..=publishes {
            version += 1;
            write_version(&publisher, version);
            let started = Instant::now();
            publish(&publisher, url);
            let usual = started.elapsed();
            // A publish that ends before its kill does not count as a killed one.
            while round < publishes && killed < kills * round / (publishes - 1) {
                version += 1;
                write_version(&publisher, version);
                let mut doomed = publisher.start(&["publish", url, "--yes"]);
                std::thread::sleep(usual.mul_f64(0.2 + random.f64() * 0.8));
                killed += usize::from(doomed.0.try_wait().unwrap().is_none());
            }
        }
        version
    };
    std::thread::scope(|scope| {
        let readers: Vec<_> =
            machines.iter().cycle().take(readers).map(|machine| scope.spawn(|| read(machine))).collect();
        let last = scope.spawn(write).join();
        is_over.store(true, Ordering::SeqCst);
        let (last, mut queries) = (last.unwrap(), 0);
        for reader in readers {
            let (latest, asked) = reader.join().unwrap();
            assert_eq!(latest, last);
            queries += asked;
        }
        println!(
            "{queries} queries through {publishes} publishes and {kills} killed ones: no error, no mixed state"
        );
    });
}

/// Whichever way each race goes, every publish that says it succeeded has a snapshot of its own.
pub fn race(url: &str, rounds: usize) {
    let rivals = [machine(&[]), machine(&[])];
    // What they share makes theirs one index.
    rivals.iter().for_each(|rival| write_filler(rival, 2 * MARKED_FILES));
    let (mut numbers, mut losses) = (Vec::new(), 0);
    for round in 0..rounds {
        for (rival, version) in rivals.iter().zip(2 * round..) {
            write_version(rival, version);
            rival.run(&["index", ".", "--no-embed"]).succeeded();
        }
        let started = rivals
            .each_ref()
            .map(|rival| rival.command(&["publish", url, "--yes", "--json"]).spawn().unwrap());
        let mut won = Vec::new();
        for (run, version) in started.map(Run::of).into_iter().zip(2 * round..) {
            if run.status == 0 {
                won.push((run.json()["snapshot"]["number"].as_u64().unwrap(), version));
            } else {
                run.failed_with(&["another publish", "changed nothing"]);
                losses += 1;
            }
        }
        won.sort();
        let expected = format!("beacon {}", won.last().unwrap().1);
        assert_eq!(
            Vec::from_iter(hits(&reader_of(url), "beacon").iter().map(|hit| &hit["text"])),
            [&*expected; MARKED_FILES]
        );
        numbers.extend(won.into_iter().map(|(number, _)| number));
    }
    assert!(numbers.iter().copied().eq(1..=numbers.len() as u64), "{numbers:?}");
    println!("of {rounds} pairs of publishes, {losses} met, and one of each such pair won");
}

#[test]
fn readers_see_whole_snapshots_through_publishes_and_kills() {
    let host = Project::new(&[]);
    read_through_publishes_and_kills(&share_of(&host), 2, 5, 4);
}

#[test]
fn of_two_publishes_at_once_one_wins_cleanly() {
    let host = Project::new(&[]);
    race(&share_of(&host), 3);
}
