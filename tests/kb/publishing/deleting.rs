//! Text that the publisher has deleted leaves the store, and the readers' caches.

use std::io::Read;
use std::path::Path;

use super::{BILLING, hits, machine, manifest_file, publish, reader_of, share_of, write_filler};
use crate::harness::{Conversation, Project, files_under};

const SECRET: &str = "Zanzibar is the takeover's code name.\n";

/// Looks inside archives too.
fn holds_secret(folder: impl AsRef<Path>) -> bool {
    files_under(folder.as_ref()).into_iter().any(|file| {
        let mut bytes = std::fs::read(&file).unwrap();
        if let Ok(mut archive) = zip::ZipArchive::new(std::fs::File::open(file).unwrap()) {
            (0..archive.len())
                .for_each(|at| _ = archive.by_index(at).unwrap().read_to_end(&mut bytes).unwrap());
        }
        String::from_utf8_lossy(&bytes).contains("Zanzibar")
    })
}

/// Has published the secret, in one layer with the filler.
fn publisher_with(filler: usize) -> (Project, String) {
    let publisher = machine(&[("billing.md", BILLING), ("plans.md", SECRET)]);
    write_filler(&publisher, filler);
    publisher.run(&["index", ".", "--no-embed"]).succeeded();
    let share = share_of(&publisher);
    publish(&publisher, &share);
    assert!(holds_secret(&share));
    (publisher, share)
}

#[test]
fn a_deleted_file_leaves_the_share_with_that_publish_and_a_cache_with_the_next_query() {
    let (publisher, share) = publisher_with(100);
    let reader = reader_of(&share);
    let cache = reader.home().join("cache/snapshots-1");
    let mut running = Conversation::start(&reader, &["search", "--batch", "--mode=keyword"]);
    assert_eq!(running.ask("takeover")["hits"][0]["path"], "plans.md");
    // The secret is now in a version that has been replaced.
    publisher.write("plans.md", "There are no plans.\n");
    publish(&publisher, &share);
    assert!(hits(&reader, "takeover").is_empty() && holds_secret(&cache));

    std::fs::remove_file(publisher.path("plans.md")).unwrap();
    assert_eq!(publish(&publisher, &share)["removed"], 1);
    assert!(!holds_secret(&share));
    assert_eq!(hits(&reader, "refunds").len(), 1);
    assert!(!holds_secret(&cache));
    assert_eq!(running.ask("refunds")["hits"][0]["snapshot"]["number"], 3);
}

#[test]
fn text_that_is_edited_out_leaves_a_small_layer_at_once() {
    let (publisher, share) = publisher_with(10);
    publisher.write("plans.md", "There are no plans.\n");
    publish(&publisher, &share);
    assert!(!holds_secret(&share));
}

#[test]
fn text_that_is_edited_out_leaves_a_large_layer_after_a_day_or_when_it_is_replaced() {
    for is_replaced in [false, true] {
        let (publisher, share) = publisher_with(100);
        publisher.write("plans.md", "There are no plans.\n");
        publish(&publisher, &share);
        if is_replaced {
            publisher.run(&["publish", "--yes", "--replace"]).succeeded();
        } else {
            let file = manifest_file(&share, 2);
            let mut manifest: serde_json::Value = publisher.read(&file).parse().unwrap();
            let since = &mut manifest["layers"][0]["dead_since"];
            *since = (since.as_i64().unwrap_or_default() - 24 * 3600).into();
            publisher.write(&file, manifest.to_string());
            assert_eq!(publish(&publisher, &share)["changed"], 0);
        }
        assert!(!holds_secret(&share));
        assert_eq!(hits(&reader_of(&share), "plans")[0]["text"], "There are no plans.");
    }
}

#[test]
fn what_a_stopped_publish_uploaded_goes_though_nothing_has_changed() {
    let publisher = machine(&[("billing.md", BILLING)]);
    publisher.run(&["index", ".", "--no-embed"]).succeeded();
    let share = share_of(&publisher);
    publish(&publisher, &share);
    publisher.write(&format!("{share}/kb-layers/{}/texts.zip", "0".repeat(32)), SECRET);
    publish(&publisher, &share);
    assert!(!holds_secret(&share));
    assert_eq!(publish(&publisher, &share)["is_new"], false);
}
