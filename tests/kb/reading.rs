//! `kb read`, and how much of its hits `kb search` shows.

use serde_json::json;

use crate::harness::Project;

const BILLING: &str = "# Billing\n\n## Refunds\n\nWithin 14 days.\n\n## 发票\n\n每月一次。\n";

#[test]
fn it_prints_the_lines_that_are_named() {
    let project = Project::indexed_by_keyword(&[("docs/billing.md", BILLING), ("log:2", "one\ntwo\n")]);
    let read = |place: &str| project.run(&["read", place, "--json"]).succeeded().json();
    assert_eq!(
        read("docs/billing.md:3-5"),
        json!({"path": "docs/billing.md", "start_line": 3, "end_line": 5, "title": "Billing > Refunds",
               "text": "## Refunds\n\nWithin 14 days."})
    );
    assert_eq!(read("docs/billing.md")["text"], BILLING.trim_end());
    assert_eq!(read("./docs/billing.md:9-99")["end_line"], 9);
    assert_eq!([&read("log:2")["text"], &read("log:2:2")["text"]], ["one\ntwo", "two"]);

    project.write("docs/billing.md", BILLING.replace("14", "30"));
    for place in ["billing.md:5", "docs/billing.md:5"] {
        let shown = project.run(&["-C", "docs", "read", place]).succeeded().stdout;
        assert_eq!(shown, "docs/billing.md:5  Billing > Refunds\n     5  Within 30 days.\n");
    }
}

#[test]
fn the_lines_of_an_extracted_file_are_those_of_its_hits() {
    let project = Project::new(&[]);
    for name in ["chromium.pdf", "pandoc.docx", "openpyxl.xlsx", "python-pptx.pptx"] {
        let fixture = format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
        project.write(name, std::fs::read(fixture).unwrap());
    }
    project.run(&["index", ".", "--no-embed"]).succeeded();
    let hits = project.run(&["search", "-g", "*", "--json"]).succeeded().json()["hits"].clone();
    assert_eq!(hits.as_array().unwrap().len(), 4);
    for hit in hits.as_array().unwrap() {
        let place = format!("{}:{}-{}", hit["path"].as_str().unwrap(), hit["start_line"], hit["end_line"]);
        let read = project.run(&["read", &place, "--json"]).succeeded().json();
        assert!(read["text"].as_str().unwrap().contains(hit["text"].as_str().unwrap()), "{read} {hit}");
        for field in ["page", "slide", "sheet", "row"] {
            assert_eq!(read[field], hit[field], "{place}");
        }
    }
    let shown = project.run(&["read", "python-pptx.pptx"]).succeeded().stdout;
    assert!(shown.contains(" (slide 1)  ") && shown.contains("\n        (slide 2)\n"), "{shown}");
}

#[test]
fn it_reads_collections_and_published_snapshots() {
    let project = Project::indexed(&[("billing.md", BILLING), ("only.md", "Once.")]);
    project.run(&["publish", "../share", "--yes"]).succeeded();
    project.run(&["collection", "add", "own", "."]).succeeded();
    let mut reader = crate::publishing::machine(&[]);
    reader.set("XDG_CONFIG_HOME", project.home().join(".config"));
    reader.run(&["collection", "add", "team", project.path("../share").to_str().unwrap()]).succeeded();
    std::fs::remove_file(project.path("only.md")).unwrap();

    let read = reader.run(&["read", "only.md", "--json"]).succeeded().json();
    assert_eq!(
        json!([read["collection"], read["text"], read["snapshot"]["number"]]),
        json!(["team", "Once.", 1])
    );
    assert_eq!(reader.run(&["read", "own://billing.md:5", "--json"]).succeeded().json()["collection"], "own");
    assert_eq!(
        reader.run(&["search", "refunds", "-l", "--mode=keyword"]).stdout,
        "own://billing.md\nteam://billing.md\n"
    );
    reader.run(&["read", "billing.md"]).failed_with(&["own://billing.md, team://billing.md"]);
    reader.run(&["read", "own://../work/.kb/sources.json"]).failed_with(&["no indexed file of own"]);
    // An address names its collection, wherever it is typed.
    let shown = project.run(&["read", "own://billing.md:5"]).succeeded().stdout;
    assert!(shown.starts_with("own://billing.md:5  "), "{shown}");
    project.run(&["read", "gone://billing.md"]).failed_with(&["no collection named \"gone\""]);
}

#[test]
fn a_wrong_place_is_told_why() {
    let project = Project::indexed_by_keyword(&[
        ("docs/billing.md", BILLING),
        (".env", "TOKEN=1"),
        ("empty.md", ""),
        ("../outside.md", "Out."),
    ]);
    for (place, words) in [
        ("docs/billing.md:10", "past the end: docs/billing.md has 9 lines"),
        ("docs/billing.md:0", "count from 1"),
        ("docs/billing.md:5-3", "names no lines"),
        ("docs/billing.md:5-", "as in docs/billing.md:12-19"),
        ("docs", "is a folder"),
        ("docs/none.md:3", "cannot open docs/none.md: No such file"),
        (".env", "is not indexed"),
        ("empty.md", "holds no text"),
        ("../outside.md", "in none of the sources"),
    ] {
        assert_eq!(project.run(&["read", place]).failed_with(&[words]).stdout, "");
    }
}

#[test]
fn whole_lines_are_shown_uncut_and_cannot_steer_the_terminal() {
    let long = "word ".repeat(60);
    let text = format!("zebra \x1b]0;owned\x07\n\tone\ntwo\nthree\n{long}end\n");
    let project = Project::indexed_by_keyword(&[("a\x1b[2J.txt", &text)]);
    for arguments in [&["read", "a\x1b[2J.txt"][..], &["search", "zebra", "--full"]] {
        let shown = project.run(arguments).succeeded().stdout;
        assert!(
            shown.contains("     2  \tone\n") && shown.contains(&format!("     5  {long}end\n")),
            "{shown}"
        );
        assert!(!shown.contains(['\x1b', '\x07']), "{shown:?}");
    }
    assert_eq!(project.run(&["search", "zebra", "-l"]).stdout, "a\u{FFFD}[2J.txt\n");
}

#[test]
fn a_list_of_paths_counts_files_and_not_hits() {
    let many = "# Zebra\n\nThe zebra, a zebra.\n\n".repeat(30);
    let other = "# Horses\n\nOne of them looked a little like a zebra, from far away and in poor light.\n";
    let project = Project::indexed_by_keyword(&[("many.md", &many), ("b.md", other), ("c.md", other)]);
    let list = |flags: &[&str]| project.run(&[&["search", "-l"], flags].concat());
    assert_eq!(list(&["zebra", "-n", "2"]).succeeded().stdout, "many.md\nb.md\n");
    assert_eq!(list(&["zebra", "--json"]).json()["hits"].as_array().unwrap().len(), 3);
    assert_eq!(list(&["-g", "c.md"]).stdout, "c.md\n");
    assert_eq!(list(&["giraffe"]).status, 1);
    list(&["zebra", "-n", "0"]).failed_with(&["from 1 to"]);
}
