//! Who may publish onto an index, and what a workspace remembers of having done so.

use serde_json::json;

use super::{BILLING, COSTS, commit_all, git, hits, machine, publish, reader_of, share_of};
use crate::harness::Project;

fn indexed(files: &[(&str, &str)]) -> Project {
    let project = machine(files);
    project.run(&["index", ".", "--no-embed"]).succeeded();
    project
}

/// As CI makes it, with the last commit alone unless `depth` says otherwise.
fn clone_of(origin: &Project, depth: &str, source: &str) -> Project {
    let clone = machine(&[]);
    git(&clone, &["clone", "-q", "--depth", depth, &format!("file://{}", origin.root().display()), "."]);
    clone.run(&["index", source, "--no-embed"]).succeeded();
    clone
}

#[test]
fn another_workspace_replaces_an_index_only_if_it_says_so() {
    let team = indexed(&[("README.md", BILLING), ("costs.csv", COSTS)]);
    let other = indexed(&[("README.md", "My recipes.\n"), ("costs.csv", "flour,2\n")]);
    let share = share_of(&team);
    publish(&team, &share);
    other.run(&["publish", &share, "--yes"]).failed_with(&["another workspace's index", "--replace"]);
    let reader = reader_of(&share);
    assert_eq!(hits(&reader, "refunds")[0]["snapshot"]["number"], 1);

    other.run(&["publish", &share, "--yes", "--replace"]).succeeded();
    assert!(hits(&reader, "refunds").is_empty() && hits(&reader, "recipes").len() == 1);
    team.run(&["publish", "--yes"]).failed_with(&["another workspace's index"]);
}

#[test]
fn a_fresh_clone_continues_whatever_has_changed_but_not_for_other_folders() {
    let origin = machine(&[("docs/a.md", BILLING), ("src/a.md", "A module.\n")]);
    let share = share_of(&origin);
    commit_all(&origin, "2020-01-01");
    publish(&clone_of(&origin, "1", "docs"), &share);

    std::fs::remove_file(origin.path("docs/a.md")).unwrap();
    origin.write("docs/b.md", "Everything is new.\n");
    commit_all(&origin, "2020-01-02");
    let clone = clone_of(&origin, "1", "docs");
    git(&clone, &["remote", "set-url", "origin", &format!("{}.git", origin.root().display())]);
    assert_eq!(publish(&clone, &share)["snapshot"]["number"], 2);
    clone_of(&origin, "1", "src").run(&["publish", &share, "--yes"]).failed_with(&["another workspace's"]);

    let stale = clone_of(&origin, "9", "docs");
    git(&stale, &["checkout", "-q", "HEAD~"]);
    stale.run(&["publish", &share, "--yes"]).failed_with(&["older than the published snapshot 2"]);
}

#[test]
fn the_address_is_remembered_and_status_shows_what_is_unpublished() {
    let publisher = indexed(&[("billing.md", BILLING), ("costs.csv", COSTS)]);
    let share = share_of(&publisher);
    publisher.run(&["publish", "--yes"]).failed_with(&["not been published yet"]);
    let snapshot = publish(&publisher, &share)["snapshot"].clone();

    publisher.write("billing.md", "Refunds are over.\n");
    std::fs::rename(publisher.path("costs.csv"), publisher.path("spent.csv")).unwrap();
    assert_eq!(
        publisher.status()["published"],
        json!({"url": share, "snapshot": snapshot, "unpublished": {"added": 1, "changed": 1, "removed": 1}})
    );
    assert!(publisher.run(&["status"]).stdout.contains("unpublished: 1 added, 1 changed, 1 removed"));
    assert_eq!(publisher.run(&["publish", "--yes", "--json"]).succeeded().json()["url"], share);
    assert!(publisher.run(&["status"]).stdout.contains("no file has changed since"));

    // A folder's own files cannot say where its text goes.
    let stranger =
        indexed(&[("a.md", BILLING), (".kb/published.json", &publisher.read(".kb/published.json"))]);
    stranger.run(&["publish", "--yes"]).failed_with(&["not been published yet"]);
}

#[test]
fn no_filter_that_came_with_the_folder_is_run() {
    let publisher = indexed(&[("billing.md", BILLING), (".gitattributes", "*.md filter=own\n")]);
    commit_all(&publisher, "2020-01-01");
    let witness = publisher.home().join("ran");
    git(&publisher, &["config", "filter.own.clean", &format!("touch {}; cat", witness.display())]);
    // Git reads a file again once its time has changed.
    std::fs::File::open(publisher.path("billing.md")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let report = publish(&publisher, &share_of(&publisher));
    assert!(!witness.exists());
    assert_eq!(report["snapshot"]["commit"].as_str().map(str::len), Some(40));
}

#[test]
fn a_file_has_the_date_of_its_last_change_and_not_that_of_the_clone() {
    let origin = machine(&[("docs/old.md", "An old plan.\n"), ("docs/edited.md", "A plan.\n")]);
    let share = share_of(&origin);
    commit_all(&origin, "2020-01-10");
    origin.write("docs/new.md", "A new plan.\n");
    commit_all(&origin, "2022-01-10");
    let clone = clone_of(&origin, "9", "docs");
    clone.write("docs/edited.md", "A plan of today.\n");
    publish(&clone, &share);
    let reader = reader_of(&share);
    let until = |day: &str| {
        let run = reader.run(&["search", "--json", "--mode=keyword", "--until", day, "plan"]);
        let mut paths = crate::harness::paths(run.json()["hits"].as_array().unwrap());
        paths.sort();
        paths
    };
    assert_eq!(until("2021-01-01"), ["docs/old.md"]);
    assert_eq!(until("2023-01-01"), ["docs/new.md", "docs/old.md"]);

    // A shallow clone knows no history, and sends this small layer again.
    publish(&clone_of(&origin, "1", "docs"), &share);
    assert_eq!(until("2021-01-01"), ["docs/old.md"]);
}

#[test]
fn files_that_every_project_has_make_no_lineage() {
    let (licence, conduct) = (("LICENSE.md", "Use it freely.\n"), ("CONDUCT.md", "Be kind.\n"));
    let [team, other] = [("billing.md", BILLING), ("recipes.md", "Bread.\n")].map(|own| {
        let origin = machine(&[licence, conduct, own]);
        commit_all(&origin, "2020-01-01");
        clone_of(&origin, "1", ".")
    });
    let share = share_of(&team);
    publish(&team, &share);
    other.run(&["publish", &share, "--yes"]).failed_with(&["another workspace's index"]);

    let team = indexed(&[licence, ("README.md", BILLING)]);
    let share = share_of(&team);
    publish(&team, &share);
    let other = indexed(&[licence, ("README.md", "My recipes.\n")]);
    other.run(&["publish", &share, "--yes"]).failed_with(&["another workspace's index"]);
}
