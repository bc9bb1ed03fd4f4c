//! Kills, rivals, full disks and damage never cost the last committed index.

use std::time::Instant;

use serde_json::json;

use crate::harness::{Project, Run, eventually, files_under, prose};

const ANCHOR: (&str, &str) = ("anchor.md", "The lighthouse keeper feeds the gulls.");
const ENGLISH: (&str, &str) = ("kb.toml", "model = 'english'");

fn assert_whole(project: &Project) {
    let status = project.status();
    assert_eq!(json!([status["embedded"], status["rebuilding"]]), json!([status["chunks"], false]));
    assert_eq!(project.search("who gives food to seagulls", &["--mode", "vector"])[0]["path"], ANCHOR.0);
}

/// `KILLS=200` makes this the long run.
#[test]
fn a_kill_at_any_moment_loses_nothing() {
    let kills = std::env::var("KILLS").map_or(12, |kills| kills.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(3);
    let project = Project::indexed(&[ANCHOR, ENGLISH, ("0.md", &prose(&mut random, 30))]);
    let started = Instant::now();
    project.run(&["index", "--rebuild"]).succeeded();
    let whole_run = started.elapsed();
    for kill in 0..kills {
        project.write(&format!("{}.md", kill % 2), prose(&mut random, 15) + &format!("marker{kill}x"));
        let running = project.start(if kill % 3 == 2 { &["index", "--rebuild"] } else { &["index"] });
        std::thread::sleep(whole_run.mul_f64(random.f64()));
        drop(running);

        let run = project.run(&["search", "lighthouse", "--json", "--no-rerank"]).succeeded();
        assert!(
            !run.stderr.contains("damaged") && run.json()["hits"][0]["path"] == ANCHOR.0,
            "kill {kill}: {run:?}"
        );
        assert_eq!(project.find(&format!("marker{kill}x")), [format!("{}.md", kill % 2)], "kill {kill}");
    }
    project.run(&["index"]).succeeded();
    assert_whole(&project);
}

#[test]
fn an_interrupted_rebuild_leaves_the_old_index_answering_and_resumes() {
    let project = Project::indexed(&[ANCHOR, ENGLISH]);
    project.write("long.md", prose(&mut fastrand::Rng::with_seed(4), 1200));
    let rebuild = project.start(&["index", "--rebuild"]);
    let tables = || {
        files_under(&project.path(".kb"))
            .iter()
            .filter(|file| file.extension().is_some_and(|e| e == "manifest"))
            .count()
    };
    eventually(|| tables() > 1);
    drop(rebuild);

    assert_eq!(project.status()["rebuilding"], true);
    assert_eq!(project.search("who gives food to seagulls", &["--mode", "vector"])[0]["path"], ANCHOR.0);
    let report = project.run(&["index", "--json"]).succeeded().json();
    assert!(report["embedded"].as_u64() < report["chunks"].as_u64().map(|chunks| chunks - 200), "{report}");
    assert_whole(&project);
}

#[test]
fn a_rebuild_without_vectors_does_not_replace_an_index_that_has_them() {
    let project = Project::indexed(&[ANCHOR]);
    project.run(&["index", "--rebuild", "--no-embed"]).succeeded();
    assert_eq!(project.status()["embedded"], 1);
    project.run(&["index"]).succeeded();
    assert_whole(&project);
}

#[test]
fn rival_writers_do_the_work_once_between_them() {
    let project =
        Project::new(&[ANCHOR, ENGLISH, ("long.md", &prose(&mut fastrand::Rng::with_seed(5), 300))]);
    let rivals = [(); 3].map(|()| project.command(&["index", ".", "--json"]).spawn().unwrap());
    eventually(|| project.path(".kb/index/kb-index.json").exists());
    assert_eq!(project.find("lighthouse"), [ANCHOR.0]);
    let embedded: u64 =
        rivals.into_iter().map(|rival| Run::of(rival).succeeded().json()["embedded"].as_u64().unwrap()).sum();
    assert_eq!(json!(embedded), project.status()["chunks"]);
    assert_whole(&project);
}

#[test]
fn a_query_neither_waits_for_a_writer_nor_shows_stale_text() {
    let project = Project::indexed_by_keyword(&[ANCHOR, ("b.md", "The lighthouse is red.")]);
    let lock = std::fs::File::open(project.path(".kb/index/write.lock")).unwrap();
    lock.lock().unwrap();
    project.write("b.md", "The lighthouse is blue.");
    assert_eq!(project.find("lighthouse"), [ANCHOR.0]);
    assert!(project.run(&["search", "blue", "--mode", "keyword"]).stderr.contains("another kb process"));
    drop(lock);
    assert_eq!(project.find("blue"), ["b.md"]);
}

#[cfg(unix)]
#[test]
fn a_full_disk_fails_the_run_and_not_the_index() {
    let project = Project::indexed(&[ANCHOR, ENGLISH]);
    project.write("long.md", prose(&mut fastrand::Rng::with_seed(6), 200));
    // The first limit stops the keywords' files, and the second only the vectors'.
    for blocks in [4, 200] {
        let template = project.command(&[]);
        let mut command = std::process::Command::new("sh");
        command
            .args([
                "-c",
                &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" index"),
                crate::harness::PROGRAM,
            ])
            .current_dir(project.root());
        command.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Run::of(command.stderr(std::process::Stdio::piped()).spawn().unwrap())
            .failed_with(&["cannot write", "file too large"]);
        assert_eq!(project.search("who gives food to seagulls", &["--mode", "vector"])[0]["path"], ANCHOR.0);
    }
    project.run(&["index"]).succeeded();
    assert_whole(&project);
}

#[test]
fn an_index_that_cannot_be_written_is_searched() {
    let project = Project::indexed(&[ANCHOR, ("b.md", "The lighthouse is red.")]);
    // Permissions do not stop root, but nobody can open a folder as a lock file.
    for lock in ["write.lock", "embed.lock"].map(|name| project.path(".kb/index").join(name)) {
        std::fs::remove_file(&lock).and_then(|()| std::fs::create_dir(&lock)).unwrap();
    }
    project.write("b.md", "The lighthouse is blue.");
    assert_eq!(crate::harness::paths(&project.search("lighthouse", &[])), [ANCHOR.0]);
    project.write("new.md", "Text that is not indexed yet.");
    for path in ["b.md", "new.md"] {
        assert_eq!(project.run(&["status", path, "--json"]).json()["reason"], "behind", "{path}");
    }
}

#[cfg(unix)]
#[test]
fn the_index_may_be_read_by_whoever_may_read_new_files() {
    use std::os::unix::fs::PermissionsExt;
    let project = Project::indexed(&[ANCHOR]);
    let readers = |file: &std::path::Path| file.metadata().unwrap().permissions().mode() & 0o444;
    for file in files_under(&project.path(".kb")) {
        assert_eq!(readers(&file), readers(&project.path(ANCHOR.0)), "{}", file.display());
    }
}

#[test]
fn damage_to_any_file_of_the_index_is_mended_from_the_files() {
    let project = Project::indexed(&[ANCHOR, (".kb/notes/keep.md", "mine")]);
    for ending in ["index.json", "meta.json", ".idx", ".store", ".term", ".fast", ".manifest", ".lance"] {
        for file in files_under(&project.path(".kb/index"))
            .into_iter()
            .filter(|file| file.to_string_lossy().ends_with(ending))
        {
            let bytes = std::fs::read(&file).unwrap();
            std::fs::write(&file, &bytes[..bytes.len() / 2]).unwrap();
        }
        let run = project.run(&["search", "lighthouse", "--no-rerank"]).succeeded();
        assert!(run.stderr.contains("damaged") && run.stdout.contains(ANCHOR.1), "{ending}: {run:?}");
        project.run(&["index"]).succeeded();
        assert_whole(&project);
    }
    assert_eq!(project.read(".kb/notes/keep.md"), "mine");
}

#[test]
fn vectors_overwritten_with_zeros_are_made_again() {
    let project = Project::indexed(&[ANCHOR]);
    for (ending, kept_at_each_end) in [("manifest", 0), ("lance", 800)] {
        let files = files_under(&project.path(".kb/index")).into_iter();
        for file in files.filter(|file| file.extension().is_some_and(|extension| extension == ending)) {
            let mut bytes = std::fs::read(&file).unwrap();
            let end = bytes.len() - kept_at_each_end;
            bytes[kept_at_each_end..end].fill(0);
            std::fs::write(&file, bytes).unwrap();
        }
        let run = project.run(&["index"]).succeeded();
        assert!(run.stderr.contains("damaged"), "{ending}: {run:?}");
        assert_whole(&project);
    }
}

#[test]
fn a_newer_index_is_refused_and_left_alone() {
    let project = Project::indexed_by_keyword(&[ANCHOR]);
    project.write(".kb/index/kb-index.json", r#"{"format": 99}"#);
    for command in [&["search", "lighthouse"][..], &["index"], &["index", "--rebuild"], &["status"]] {
        project.run(command).failed_with(&["newer kb"]);
    }
    assert_eq!(project.read(".kb/index/kb-index.json"), r#"{"format": 99}"#);
}
