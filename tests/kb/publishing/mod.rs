//! Publishing a snapshot, and reading it with none of the files. These tests use a folder; `s3` has a real server.

mod contention;
mod continuing;
mod deleting;
mod masking;
mod mending;
mod s3;
mod servers;
mod strangers;

use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::embedding_servers::server_of;
use crate::harness::{CACHE, Conversation, Project, files_under, prose, symlink};

const BILLING: &str = "# Billing\n\nRefunds are granted within 14 days of purchase.\n";
const COSTS: &str = "vendor,amount\nDatadog,4200\nFigma,310\n";

/// Another machine, with the same models and a cache of its own for snapshots.
pub fn machine(files: &[(&str, &str)]) -> Project {
    let mut project = Project::new(files);
    let cache = project.home().join("cache");
    std::fs::create_dir(&cache).unwrap();
    for entry in CACHE.read_dir().unwrap().flatten().filter(|entry| entry.file_name() != "snapshots-1") {
        symlink(entry.path(), cache.join(entry.file_name())).unwrap();
    }
    project.set("KB_CACHE_DIR", cache);
    project
}

fn share_of(publisher: &Project) -> String {
    publisher.home().join("share").to_str().unwrap().to_owned()
}

fn manifest_file(share: &str, number: usize) -> String {
    format!("{share}/kb-snapshots/{number:08}.json")
}

fn git(project: &Project, arguments: &[&str]) {
    git_on("2026-01-01", project, arguments);
}

fn git_on(day: &str, project: &Project, arguments: &[&str]) {
    let mut git = std::process::Command::new("git");
    git.args(["-c", "user.name=kb", "-c", "user.email=kb@localhost"]).args(arguments);
    git.env("GIT_COMMITTER_DATE", format!("{day}T12:00:00Z")).current_dir(project.root());
    assert!(git.status().unwrap().success());
}

fn commit_all(project: &Project, day: &str) {
    for arguments in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "."]] {
        git_on(day, project, arguments);
    }
}

fn publish(publisher: &Project, url: &str) -> Value {
    publisher.run(&["publish", url, "--yes", "--json"]).succeeded().json()
}

fn reader_of(url: &str) -> Project {
    let reader = machine(&[]);
    reader.run(&["collection", "add", "docs", url]).succeeded();
    reader
}

fn hits(reader: &Project, query: &str) -> Vec<Value> {
    reader.run(&["search", "--json", "--mode=keyword", query]).json()["hits"].as_array().unwrap().clone()
}

fn write_filler(project: &Project, files: usize) {
    let mut random = fastrand::Rng::with_seed(1);
    (0..files).for_each(|number| project.write(&format!("filler/{number}.md"), prose(&mut random, 12)));
}

/// The whole round trip, which holds for any kind of store.
fn share_and_read(url: &str) {
    let publisher =
        machine(&[("billing.md", BILLING), ("costs.csv", COSTS), ("old.md", "An obsolete page.\n")]);
    commit_all(&publisher, "2026-01-01");
    publisher.run(&["index", "."]).succeeded();
    let first = publish(&publisher, url)["snapshot"].clone();
    assert_eq!((first["number"].as_u64(), first["commit"].as_str().map(str::len)), (Some(1), Some(40)));

    let reader = reader_of(url);
    let hit = &reader.run(&["search", "--json", "--mode=vector", "getting my money back"]).json()["hits"][0];
    assert_eq!(
        [&hit["collection"], &hit["path"], &hit["snapshot"]],
        [&"docs".into(), &"billing.md".into(), &first]
    );
    let answer = reader.run(&["ask", "--json", "How much did we pay Datadog?"]).succeeded().json();
    assert_eq!(answer["computed"][0]["value"], 4200);
    assert_eq!((&answer["citations"][0]["row"], &answer["snapshots"]["docs"]), (&2.into(), &first));
    for sources in [&[][..], &["--source", "docs://billing.md:3"]] {
        let run =
            reader.run(&[&["verify", "--json", "Refunds are granted within 14 days."], sources].concat());
        assert_eq!(run.succeeded().json()["snapshots"]["docs"], first);
    }
    reader.write("copy.md", BILLING);
    assert_eq!(reader.run(&["verify", "--file", "copy.md"]).status, 1);

    let mut running = Conversation::start(&reader, &["search", "--batch", "--mode=keyword"]);
    assert_eq!(running.ask("obsolete")["hits"][0]["path"], "old.md");
    assert_eq!(publish(&publisher, url)["is_new"], false);
    publisher.write("billing.md", BILLING.replace("14", "30"));
    std::fs::remove_file(publisher.path("old.md")).unwrap();
    let second = publish(&publisher, url);
    assert_eq!([&second["added"], &second["changed"], &second["removed"]], [0, 1, 1]);
    assert!(second["snapshot"]["commit"].as_str().unwrap().ends_with("-dirty"));
    assert_eq!(running.ask("obsolete")["hits"], serde_json::json!([]));
    let hit = &running.ask("refunds")["hits"][0];
    assert!(hit["text"].as_str().unwrap().contains("30 days") && hit["snapshot"]["number"] == 2);

    let clone = machine(&[
        ("moved/billing.md", &BILLING.replace("14", "30")),
        ("new.md", "Invoices go out monthly.\n"),
    ]);
    let report = clone.run(&["index", ".", "--vectors-from", url, "--json"]).succeeded().json();
    assert_eq!([&report["reused"], &report["embedded"]], [1, 1]);
    assert_eq!(clone.search("getting my money back", &["--mode=vector"])[0]["path"], "moved/billing.md");
    clone
        .run(&["index", "--vectors-from", url, "--model", "multilingual"])
        .failed_with(&["all-MiniLM-L6-v2"]);
}

#[test]
fn a_reader_with_none_of_the_files_searches_asks_verifies_and_follows() {
    let host = Project::new(&[]);
    share_and_read(&share_of(&host));
}

#[test]
fn nothing_goes_unasked_and_no_path_of_this_machine_goes_at_all() {
    let publisher = machine(&[
        ("../vault/note.md", "A harbour note.\n"),
        ("docs/a.md", BILLING),
        (".env", "KEY=hunter2\n"),
    ]);
    publisher.run(&["index", ".", "../vault", "--no-embed"]).succeeded();
    let share = share_of(&publisher);
    let refused = publisher.run(&["publish", &share]).failed_with(&["--yes"]);
    assert!(refused.stderr.contains("2 files") && refused.stderr.contains("vault/  1 file"), "{refused:?}");
    assert!(!Path::new(&share).exists());
    publisher.run(&["publish", "docs/share", "--yes"]).failed_with(&["in a source"]);

    publish(&publisher, &share);
    assert_eq!(hits(&reader_of(&share), "harbour")[0]["path"], "vault/note.md");
    let own_folder = publisher.root().parent().unwrap().file_name().unwrap().to_str().unwrap().to_owned();
    for file in files_under(share.as_ref()) {
        let text = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        assert!(!text.contains(&own_folder) && !text.contains("hunter2"));
    }
}

#[test]
fn a_clone_that_lacks_a_source_publishes_nothing_and_a_snapshot_without_vectors_stops_no_job() {
    let clone = machine(&[("docs/a.md", BILLING), ("kb.toml", "sources = ['docs', 'handbook']")]);
    let share = share_of(&clone);
    clone.run(&["index", "--no-embed"]).succeeded();
    clone.run(&["publish", &share, "--yes"]).failed_with(&["nothing was published", "handbook is missing"]);

    clone.write("handbook/costs.csv", COSTS);
    assert_eq!(publish(&clone, &share)["files"], 2);
    let run = clone.run(&["index", "--vectors-from", &share]).succeeded();
    assert!(run.stderr.contains("no vectors are published"), "{run:?}");
}

#[test]
fn a_fresh_clone_moves_only_what_changed_and_so_does_a_reader() {
    let (first, clone) =
        (machine(&[("billing.md", BILLING)]), machine(&[("billing.md", "Refunds are over.\n")]));
    let share = share_of(&first);
    let moved = [&first, &clone].map(|publisher| {
        write_filler(publisher, 300);
        publisher.run(&["index", ".", "--no-embed"]).succeeded();
        let report = publish(publisher, &share);
        report["uploaded_bytes"].as_u64().unwrap() + report["downloaded_bytes"].as_u64().unwrap()
    });
    assert!(moved[1] * 30 < moved[0], "{moved:?}");

    // A reader that has the large layer does not fetch it again.
    let reader = reader_of(&share);
    clone.write("billing.md", "Refunds are back.\n");
    publish(&clone, &share);
    let largest = files_under(share.as_ref()).into_iter().max_by_key(|file| file.metadata().unwrap().len());
    std::fs::remove_file(largest.unwrap()).unwrap();
    assert_eq!(hits(&reader, "refunds")[0]["text"], "Refunds are back.");
}

#[test]
fn offline_the_cached_snapshot_answers_and_says_so() {
    let publisher = machine(&[("billing.md", BILLING)]);
    publisher.run(&["index", "."]).succeeded();
    let share = share_of(&publisher);
    publish(&publisher, &share);
    let reader = reader_of(&share);
    std::fs::remove_dir_all(&share).unwrap();
    let run = reader.run(&["search", "--json", "--mode=vector", "getting my money back"]).succeeded();
    assert!(run.stderr.contains("docs: answering from the cached snapshot 1"), "{run:?}");
    assert_eq!(run.json()["hits"][0]["snapshot"]["offline"], true);

    reader.run(&["collection", "remove", "docs"]).succeeded();
    assert!(files_under(&reader.home().join("cache/snapshots-1")).is_empty());
}

#[test]
fn old_snapshots_and_the_layers_of_killed_publishes_are_pruned_under_a_running_reader() {
    let publisher = machine(&[("billing.md", BILLING)]);
    publisher.run(&["index", ".", "--no-embed"]).succeeded();
    let share = share_of(&publisher);
    let publish_version = |version: usize| {
        publisher.write("billing.md", format!("Refunds, version {version}.\n"));
        publish(&publisher, &share);
    };
    let count = |folder: &str| Path::new(&share).join(folder).read_dir().unwrap().count();
    (1..=3).for_each(publish_version);
    let reader = reader_of(&share);
    let mut running = Conversation::start(&reader, &["search", "--batch", "--mode=keyword"]);
    assert_eq!(running.ask("refunds")["hits"][0]["snapshot"]["number"], 3);
    publisher.write(&format!("{share}/kb-layers/{}/texts.zip", "0".repeat(32)), "half an upload");
    publisher.write(&format!("{share}/kb-layers/mine.txt"), "not kb's");
    assert_eq!([count("kb-snapshots"), count("kb-layers")], [3, 3]);

    for file in files_under(share.as_ref()) {
        std::fs::File::open(file)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(7200))
            .unwrap();
    }
    publish_version(4);
    assert_eq!([count("kb-snapshots"), count("kb-layers")], [2, 2]);
    assert_eq!(running.ask("refunds")["hits"][0]["text"], "Refunds, version 4.");
}

#[test]
fn another_model_of_the_same_width_replaces_every_published_vector() {
    let (mut publisher, mut reader) =
        (machine(&[("a.md", "An anchor\n"), ("b.md", "A buoy\n")]), machine(&[]));
    let share = share_of(&publisher);
    for (model, changed) in [("toy", 0), ("other", 2)] {
        let server = server_of(model);
        publisher.set("KB_EMBEDDINGS_URL", &server);
        publisher.run(&["index", ".", "--model", &format!("server:{model}")]).succeeded();
        assert_eq!(publish(&publisher, &share)["changed"], changed);
        reader.set("KB_EMBEDDINGS_URL", &server);
        reader.run(&["collection", "add", "docs", &share]).succeeded();
        let run = reader.run(&["search", "--json", "--explain", "--mode=vector", "buoy"]).succeeded();
        assert_eq!(run.json()["hits"][0]["explain"]["cosine"], 1.0, "{run:?}");
    }
}

#[test]
fn tags_dates_links_symbols_outlines_and_status_work_on_a_snapshot() {
    let publisher = machine(&[
        ("old.md", "---\ntags: [home]\ndate: 2020-01-05\n---\n# Old\n\nThe plan of that year.\n"),
        ("new.md", "---\ntags: [work]\ndate: 2025-03-01\n---\n# New\n\nThis plan replaces [[old]].\n"),
        ("pool.py", "def drain():\n    return 0\n"),
    ]);
    publisher.run(&["index", ".", "--no-embed"]).succeeded();
    let share = share_of(&publisher);
    publish(&publisher, &share);
    let reader = reader_of(&share);
    for (arguments, list, path) in [
        (&["search", "--mode=keyword", "--tag", "work", "plan"][..], "hits", "new.md"),
        (&["search", "--mode=keyword", "--until", "2021-01-01", "plan"], "hits", "old.md"),
        (&["related", "old.md"], "links_here", "new.md"),
        (&["symbol", "drain"], "definitions", "pool.py"),
        (&["outline", "docs://pool.py"], "entries", "pool.py"),
    ] {
        let reply = reader.run(&[arguments, &["--json"]].concat()).succeeded().json();
        let found = reply[list].as_array().unwrap();
        assert!(!found.is_empty(), "{reply}");
        assert!(found.iter().all(|one| one["collection"] == "docs" && one["path"] == path), "{reply}");
    }
    assert_eq!(reader.status()["collections"][0]["snapshot"]["number"], 1);
    reader.run(&["status", "docs://old.md"]).failed_with(&["not on this machine"]);
}
