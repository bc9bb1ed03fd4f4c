//! Nothing is shown that is not on the disk now, and an updated index equals a fresh one.

use std::io::Write;

use serde_json::{Value, json};

use crate::harness::{Conversation, Project, eventually, files_under, paths, prose};

#[test]
fn a_query_notices_edits_deletions_and_new_files() {
    let project = Project::indexed(&[("a.md", "The limit is ten."), ("b.md", "The limit is old.")]);
    let modified = project.path("a.md").metadata().unwrap().modified().unwrap();
    project.write("a.md", "The limit is six.");
    // The same size and time, as `cp -p` and `rsync` leave them.
    std::fs::File::options().write(true).open(project.path("a.md")).unwrap().set_modified(modified).unwrap();
    std::fs::remove_file(project.path("b.md")).unwrap();
    project.write("c.md", "Puppies need a walk.");

    assert_eq!(project.search("limit", &[])[0]["text"], "The limit is six.");
    assert!(project.find("old").is_empty());
    assert_eq!(project.search("dog", &["--mode", "vector"])[0]["path"], "c.md");
}

#[test]
fn after_a_large_change_keywords_answer_and_a_chunk_is_not_ranked_down_for_lacking_a_vector() {
    let project = Project::indexed(&[("old.md", "Notes on a zebra crossing.")]);
    project.write(
        "new.md",
        prose(&mut fastrand::Rng::with_seed(1), 60)
            + "## Zebra migration\n\nThe zebra migration starts in May.",
    );
    let run = project.run(&["search", "zebra migration", "--json", "--no-rerank"]).succeeded();
    assert_eq!(paths(run.json()["hits"].as_array().unwrap()), ["new.md", "old.md"]);
    assert!(run.stderr.contains("vectors are behind"), "{run:?}");
}

fn log_lines(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("request {number} was served from the cache\n")).collect()
}

#[test]
fn a_log_that_never_stops_growing_is_found_every_time() {
    let log = format!("The pump failed at dawn.\n{}", log_lines(0..5000));
    let project = Project::indexed_by_keyword(&[("app.log", &log), ("note.md", "The valve is shut.")]);
    let mut file = std::fs::File::options().append(true).open(project.path("app.log")).unwrap();
    std::thread::scope(|scope| {
        let searches = scope.spawn(|| {
            for _ in 0..6 {
                let run = project.run(&["search", "pump", "--mode", "keyword", "--json"]).succeeded();
                assert!(run.json()["hits"][0]["path"] == "app.log" && run.stderr.is_empty(), "{run:?}");
            }
        });
        while !searches.is_finished() {
            file.write_all(b"tick\n").unwrap();
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    });
}

#[test]
fn a_large_file_that_grows_or_is_edited_ends_where_a_fresh_index_does() {
    let rows = |numbers: std::ops::Range<usize>| -> String {
        numbers.map(|number| format!("request {number},{},served\n", number % 7)).collect()
    };
    for path in ["app.log", "requests.csv"] {
        let mut text = format!("Request,Server,Outcome\n{}", rows(0..9000));
        let project = Project::indexed_by_keyword(&[(path, &text)]);
        let found = |query| project.search(query, &["--mode", "keyword"]);
        for (round, count) in [1, 1, 300, 1].into_iter().enumerate() {
            text += &format!("{}pump{round},1,failed\n", rows(0..count));
            project.write(path, &text);
            let hits = found("failed");
            project.assert_in_place(&hits[0], "text");
            assert!(hits.iter().any(|hit| hit["end_line"] == text.lines().count()), "{hits:?}");
        }
        let grown = (found("pump0 failed"), found("request 8999"), project.status()["chunks"].clone());
        project.write(path, text.replace("request 4000,", "valve,"));
        assert_eq!(found("valve").len(), 1);

        project.write(path, &text);
        std::fs::remove_dir_all(project.path(".kb")).unwrap();
        project.run(&["index", "--no-embed"]).succeeded();
        assert_eq!(grown, (found("pump0 failed"), found("request 8999"), project.status()["chunks"].clone()));
    }
}

#[test]
fn an_index_that_cannot_catch_up_shows_what_is_intact_as_it_is_now() {
    let note = |status, heading, colour| {
        format!(
            "---\nstatus: {status}\n---\n{heading}## Pump\n\nIt failed at dawn.\n\n## Valve\n\nIt is {colour}.\n"
        )
    };
    // Wherever the last chunk ends, more lines move its end.
    let logs = (10..40).map(|length| (format!("{length}.log"), log_lines(0..length) + "overflow\n"));
    let project = Project::new(&[("plant.md", &note("open", "", "red")), ("run.py", "start_pump()\n")]);
    logs.clone().for_each(|(path, text)| project.write(&path, text));
    project.run(&["index", "--no-embed"]).succeeded();
    let lock = std::fs::File::open(project.path(".kb/index/write.lock")).unwrap();
    lock.lock().unwrap();
    project.write("plant.md", note("closed", "# Plant\n\nAll about it.\n\n", "blue"));
    project.write("run.py", "import plant\nstart_pump()\n");
    logs.clone().for_each(|(path, text)| project.write(&path, text + &log_lines(0..50)));

    let hit = &project.search("dawn", &["--mode", "keyword"])[0];
    assert_eq!(hit["title"], "Plant > Pump");
    assert_eq!(project.search("overflow", &["--mode", "keyword", "-n", "50"]).len(), logs.count());
    assert_eq!(project.run(&["symbol", "start_pump", "--json"]).json()["uses"][0]["start_line"], 2);
    assert!(project.search("dawn", &["--mode", "keyword", "--where", "status=open"]).is_empty());
    let run = project.run(&["search", "red", "--mode", "keyword"]);
    assert!(run.status == 1 && run.stderr.contains("changed in plant.md are left out"), "{run:?}");
}

#[test]
fn backups_and_conflicting_copies_are_not_taken_for_the_file() {
    let backups = [
        "note.md~",
        "note.md.~2~",
        "#note.md#",
        "note.md.orig",
        "note.md.bak",
        "note.md.rej",
        "note.sync-conflict-20260301-101500-ABCDEFG.md",
        "note (Ada's conflicted copy 2026-03-01).md",
        "note (Conflicted copy laptop 202603011015).md",
        "note_conflict-20260301-101500.md",
        "note (SFConflict ada 2026-03-01).md",
        "note_REMOTE_4711.md",
    ];
    let documents =
        ["#1 goals.md", "DATA_BASE_2026_plan.md", "conflicted copy.md", "kept.bak", "sync-conflict.md"];
    let project = Project::new(&[(".kbignore", "!kept.bak")]);
    backups.iter().chain(&documents).for_each(|name| project.write(name, "The limit is ten."));
    let report = project.run(&["index", "--no-embed", "--json"]).succeeded().json();
    assert_eq!(report["skipped"]["backup"], backups.len());
    let mut found = project.find("limit");
    found.sort();
    assert_eq!(found, documents);
}

#[test]
fn a_missing_source_is_reported_and_its_index_kept() {
    let project = Project::new(&[("disk/a.md", "alpha on the disk"), ("local/b.md", "alpha at home")]);
    project.run(&["index", "disk", "local"]).succeeded();
    std::fs::rename(project.path("disk"), project.path("unmounted")).unwrap();
    assert!(project.run(&["index"]).succeeded().stderr.contains("disk is missing"));
    assert_eq!(project.find("alpha"), ["local/b.md"]);
    assert_eq!(project.status()["missing_sources"], json!(["disk"]));

    std::fs::rename(project.path("unmounted"), project.path("disk")).unwrap();
    let report = project.run(&["index", "--json"]).succeeded().json();
    assert_eq!(json!([report["files"], report["added"], report["embedded"]]), json!([2, 0, 0]));
}

#[test]
fn an_empty_source_is_kept_only_if_a_disk_was_mounted_on_it() {
    let project = Project::new(&[("disk/a.md", "alpha"), ("local/b.md", "alpha")]);
    project.run(&["index", "disk", "local", "--no-embed"]).succeeded();
    // A test may not mount, so it writes what indexing a mounted disk does.
    let sources = json!({"version": 1, "sources": ["disk", "local"], "mount_points": ["disk"]});
    project.write(".kb/sources.json", sources.to_string());
    for file in ["disk/a.md", "local/b.md"] {
        std::fs::remove_file(project.path(file)).unwrap();
    }
    let status = project.status();
    assert_eq!(json!([status["missing_sources"], status["files"]]), json!([["disk"], 1]));
    assert!(project.find("alpha").is_empty());
}

#[test]
fn a_watcher_follows_atomic_saves_and_replaced_folders() {
    let project = Project::indexed(&[("docs/a.md", "first")]);
    let _watcher = project.start(&["index", "--watch"]);
    // Any kb command would catch up by itself, so the test looks at what the watcher has committed.
    let is_committed = |path: &str| {
        let catalogs = files_under(&project.path(".kb"))
            .into_iter()
            .filter(|file| file.to_string_lossy().contains("catalog-"));
        catalogs.filter_map(|file| std::fs::read_to_string(file).ok()).any(|catalog| catalog.contains(path))
    };
    project.write("docs/.b.md.swp", "second");
    std::fs::rename(project.path("docs/.b.md.swp"), project.path("docs/b.md")).unwrap();
    eventually(|| is_committed("docs/b.md"));

    std::fs::remove_dir_all(project.path("docs")).unwrap();
    project.write("docs/deep/c.md", "third");
    eventually(|| is_committed("docs/deep/c.md") && !is_committed("docs/a.md"));
    eventually(|| project.status()["embedded"] == 1);
}

#[test]
fn any_history_of_edits_ends_where_a_fresh_index_does() {
    let queries = "river engine\nbroken ladder of the harbour\n连接\nload_config\nviolin planet\n";
    let results = |project: &Project| -> Vec<Value> {
        project.run(&["index", "--model", "english"]).succeeded();
        let search = |mode| {
            project
                .run_with_input(&["search", "--batch", "-n", "30", "--no-rerank", "--mode", mode], queries)
                .succeeded()
                .json_lines()
        };
        ["keyword", "hybrid"].into_iter().flat_map(search).collect()
    };
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let project = Project::new(&[("kb.toml", "model = 'english'")]);
        project.run(&["index"]).succeeded();
        let name =
            |random: &mut fastrand::Rng| format!("{}.{}", random.u8(..4), ["md", "txt"][random.usize(..2)]);
        for _ in 0..40 {
            let (path, other) = (name(&mut random), name(&mut random));
            match random.u8(..10) {
                0..3 => project.write(&path, prose(&mut random, 3)),
                3 | 4 => project.write(
                    &path,
                    std::fs::read_to_string(project.path(&other)).unwrap_or_default()
                        + &prose(&mut random, 1),
                ),
                5 => drop(std::fs::rename(project.path(&path), project.path(&other))),
                6 => drop(std::fs::remove_file(project.path(&path))),
                7 => drop(project.run(&["index", "--no-embed"]).succeeded()),
                8 => drop(project.run(&["index"]).succeeded()),
                _ => drop(project.search("river", &["--no-rerank"])),
            }
        }
        let updated = results(&project);
        assert!(
            updated.iter().all(|reply| reply["hits"][0].is_object()),
            "seed {seed} left nothing to compare"
        );
        std::fs::remove_dir_all(project.path(".kb")).unwrap();
        assert_eq!(updated, results(&project), "seed {seed}");
    }
}

#[test]
fn five_hundred_edits_leave_the_index_within_twice_its_fresh_size() {
    let mut random = fastrand::Rng::with_seed(2);
    let project = Project::new(&[("steady.md", &prose(&mut random, 20)), ("busy.md", "edit")]);
    project.run(&["index", "--model", "english"]).succeeded();
    let size = || {
        files_under(&project.path(".kb/index")).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>()
    };
    let fresh = size();
    let mut searcher = Conversation::start(&project, &["search", "--batch", "--no-rerank"]);
    for edit in 0..500 {
        let text = format!("This is edit {edit}.");
        project.write("busy.md", &text);
        assert_eq!(searcher.ask("edit")["hits"][0]["text"], text);
        assert!(size() <= 2 * fresh, "{} bytes after edit {edit}, and {fresh} when fresh", size());
    }
}
