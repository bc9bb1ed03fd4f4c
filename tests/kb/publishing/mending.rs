//! What is damaged on the share is sent again, and what is damaged in a cache is fetched again.

use std::path::{Path, PathBuf};

use super::{BILLING, hits, machine, manifest_file, publish, reader_of, share_of};
use crate::harness::files_under;

fn file_named(folder: impl AsRef<Path>, name: &str) -> PathBuf {
    files_under(folder.as_ref()).into_iter().find(|file| file.ends_with(name)).unwrap()
}

/// Within an archive's first entry, so that it still opens and keeps its size.
fn flip_a_byte(file: &Path) {
    let mut bytes = std::fs::read(file).unwrap();
    bytes[50] ^= 0xFF;
    std::fs::write(file, bytes).unwrap();
}

#[test]
fn a_publish_mends_any_part_of_a_layer_that_is_missing_or_damaged() {
    let publisher = machine(&[("billing.md", BILLING)]);
    publisher.run(&["index", "."]).succeeded();
    let share = share_of(&publisher);
    publish(&publisher, &share);
    for part in ["texts.zip", "keywords.zip", "vectors.zip", "listing.zip"] {
        for (harm, word) in
            [(flip_a_byte as fn(&Path), "damaged"), (|file| std::fs::remove_file(file).unwrap(), "missing")]
        {
            harm(&file_named(&share, part));
            let run = publisher.run(&["publish", &share, "--yes"]).succeeded();
            assert!(run.stderr.contains(&format!("{part} is {word}")), "{run:?}");
            assert_eq!(hits(&reader_of(&share), "refunds").len(), 1);
        }
    }

    // A layer that has only been touched, as by a restored backup, is checked and kept.
    let texts = file_named(&share, "texts.zip");
    std::fs::write(&texts, std::fs::read(&texts).unwrap()).unwrap();
    assert_eq!(publish(&publisher, &share)["is_new"], false);

    publisher.write(&manifest_file(&share, 9), "{");
    publisher.run(&["publish", "--yes"]).failed_with(&["the snapshot is damaged", "--replace"]);
    publisher.run(&["publish", "--yes", "--replace"]).succeeded();
    assert_eq!(hits(&reader_of(&share), "refunds")[0]["snapshot"]["number"], 10);
}

#[test]
fn a_job_that_takes_published_vectors_gets_past_damaged_ones_and_mends_them() {
    let [publisher, clone] = [(); 2].map(|()| machine(&[("billing.md", BILLING)]));
    publisher.run(&["index", "."]).succeeded();
    let share = share_of(&publisher);
    publish(&publisher, &share);
    flip_a_byte(&file_named(&share, "vectors.zip"));
    let report = clone.run(&["index", ".", "--vectors-from", &share, "--json"]).succeeded().json();
    assert_eq!([&report["reused"], &report["embedded"]], [0, 1]);
    publish(&clone, &share);
    reader_of(&share).run(&["search", "--mode=vector", "getting my money back"]).succeeded();
}

#[test]
fn damaged_text_in_a_cache_is_fetched_again_before_a_claim_is_judged() {
    let publisher = machine(&[("billing.md", BILLING)]);
    publisher.run(&["index", ".", "--no-embed"]).succeeded();
    let share = share_of(&publisher);
    publish(&publisher, &share);
    let reader = reader_of(&share);
    let (texts, verify) = (
        file_named(reader.home().join("cache/snapshots-1"), "texts.zip"),
        ["verify", "Refunds are granted within 14 days."],
    );
    flip_a_byte(&texts);
    reader.run(&verify).succeeded();
    assert_eq!(std::fs::read(&texts).unwrap(), std::fs::read(file_named(&share, "texts.zip")).unwrap());

    flip_a_byte(&texts);
    std::fs::remove_dir_all(&share).unwrap();
    let run = reader.run(&verify);
    assert!(run.stderr.contains("the cached text is damaged"), "{run:?}");
}
