//! The tools over named collections: one that is a folder, and one that is published and has no files here.

use super::*;
use crate::harness::{CACHE, symlink};

const BOATS: &str = "# Boats\n\nThe dinghy is moored at berth 14.\n";

/// A folder that is no workspace, with the collections `notes` and `docs`.
pub fn with_collections() -> Project {
    let mut project = Project::new(&[
        ("../vault/ideas/boats.md", BOATS),
        ("../vault/README.md", "My own notes.\n"),
        ("../vault/.env", "TOKEN=hunter2\n"),
        ("../team/docs/billing.md", BILLING.1),
        ("../team/README.md", "The team's notes.\n"),
        ("../team/log:1", "A name with a colon.\n"),
        ("../team/src/pool.py", "def drain():\n    pass\n"),
    ]);
    // The models are shared with the other tests, and the copy of the snapshot is not.
    let cache = project.home().join("cache");
    std::fs::create_dir(&cache).unwrap();
    for entry in CACHE.read_dir().unwrap().flatten().filter(|entry| entry.file_name() != "snapshots-1") {
        symlink(entry.path(), cache.join(entry.file_name())).unwrap();
    }
    project.set("KB_CACHE_DIR", cache);

    let (team, share) = (project.root().with_file_name("team"), project.home().join("share"));
    let share = share.to_str().unwrap();
    for arguments in [&["index", ".", "--no-embed"][..], &["publish", share, "--yes"]] {
        Run::of(project.command(arguments).current_dir(&team).spawn().unwrap()).succeeded();
    }
    std::fs::remove_dir_all(team).unwrap();
    project.run(&["collection", "add", "docs", share]).succeeded();
    project.run(&["collection", "add", "notes", "../vault", "--no-embed"]).succeeded();
    project
}

fn list_dir(path: &str) -> (&'static str, Value) {
    ("list_dir", json!({"path": path}))
}

#[test]
fn every_tool_that_looks_finds_a_collections_files_and_none_changes_them() {
    let project = with_collections();
    let snapshot = "(docs is snapshot 1 of 20";
    let cases: Vec<((&str, Value), Vec<&str>)> = vec![
        (list_dir("."), vec!["[dir] docs://\n[dir] notes://\n"]),
        (list_dir("notes://"), vec!["[dir] notes://ideas/\n[file] notes://README.md\n"]),
        (list_dir("docs://src/"), vec!["[file] docs://src/pool.py\n"]),
        (list_dir("ideas"), vec!["[file] notes://ideas/boats.md\n"]),
        (list_dir("notes://.."), vec!["error: notes://.. is no folder"]),
        (("glob", json!({"pattern": "README.md"})), vec!["docs://README.md\nnotes://README.md\n"]),
        (
            ("glob", json!({"pattern": "notes://*.md"})),
            vec![")\nnotes://README.md\nnotes://ideas/boats.md\n"],
        ),
        (("glob", json!({"pattern": "work://*"})), vec!["error: work is none of the collections"]),
        (
            ("grep", json!({"pattern": "14|hunter"})),
            vec!["docs://docs/billing.md:5\n5|Refunds", "notes://ideas/boats.md:3\n3|The dinghy", snapshot],
        ),
        (("grep", json!({"pattern": "dinghy", "glob": "docs://"})), vec!["no matches"]),
        (("search", json!({"query": "refunds"})), vec!["docs://docs/billing.md:", snapshot]),
        (("symbol", json!({"name": "drain"})), vec!["docs://src/pool.py:1", "1|def drain():", snapshot]),
        (("outline", json!({"path": "docs://src/pool.py"})), vec!["1-2 function drain"]),
        (("outline", json!({"path": "notes://ideas"})), vec!["notes://ideas/boats.md:1-3"]),
        (read("docs://docs/billing.md:5"), vec!["docs://docs/billing.md:5\n5|Refunds", snapshot]),
        (read("docs://log:1"), vec!["1|A name with a colon."]),
        (read("ideas/boats.md:3"), vec!["notes://ideas/boats.md:3\n3|The dinghy"]),
        (read("README.md"), vec!["name one: docs://README.md, notes://README.md"]),
        (write("notes://new.md", "x"), vec!["a collection can only be read"]),
        (edit("notes://README.md", "My", "Our"), vec!["a collection can only be read"]),
        // What the agent can edit under a name is what it reads under that name.
        (write("ideas/boats.md", "No boats here."), vec![]),
        (read("ideas/boats.md"), vec!["] ideas/boats.md:1\n1|No boats here."]),
    ];
    let (calls, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let told = results(&project, &["--in", "all", "--allow", "write,edit"], &calls);
    told.iter().zip(expected).for_each(|(told, parts)| assert_has(told, &parts));
    assert_lacks(&told.concat(), &["hunter2", ".env", "offline"]);
    assert!(!project.path("notes:").exists());
}

#[test]
fn a_mention_takes_an_address_and_the_answer_names_its_snapshot() {
    let project = with_collections();
    let llm = Scripted::new([Turn::text("Refunds are granted within 14 days of purchase [1].")]);
    let task = "Sum up @docs://docs/billing.md and @notes://ideas";
    let answer = run(&project, &llm, &["agent", "--json", "--in", "all", task]).succeeded().json();
    assert_has(&llm.sent()[0].system(), &["these collections: docs, notes."]);
    assert_has(&llm.sent()[0].conversation(), &["14 days", "[file] notes://ideas/boats.md"]);
    assert_eq!(answer["snapshots"]["docs"]["number"], 1, "{answer}");
}

#[test]
fn cursors_guard_on_reading_holds_for_a_collections_files() {
    let project = with_collections();
    let guard =
        r#"if grep -q berth; then echo '{"permission": "deny"}'; else echo '{"permission": "allow"}'; fi"#;
    let hooks = json!({"version": 1, "hooks": {"beforeReadFile": [{"command": guard}]}});
    project.write("../home/.config/kb/hooks.json", hooks.to_string());
    let calls = [read("notes://ideas/boats.md"), ("grep", json!({"pattern": "dinghy|own"}))];
    let told = results(&project, &["--in", "notes"], &calls);
    assert_has(&told[0], &["blocked by a hook"]);
    assert_has(&told[1], &["1|My own notes."]);
    assert_lacks(&told.concat(), &["berth"]);
}

#[test]
fn a_folders_own_deny_rules_hold_from_elsewhere() {
    let project = with_collections();
    let rules = json!({"permissions": {"deny": ["Read(./ideas/**)"]}});
    project.write("../vault/.claude/settings.json", rules.to_string());
    let calls = [read("notes://ideas/boats.md"), ("grep", json!({"pattern": "dinghy|own"}))];
    let told = results(&project, &["--in", "notes"], &calls);
    assert_has(&told[0], &["denied by the rule"]);
    assert_has(&told[1], &["1|My own notes."]);
    assert_lacks(&told.concat(), &["berth"]);
}
