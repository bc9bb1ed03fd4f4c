//! What gets indexed, what is left out, and that a second run does only what is needed.

use serde_json::json;

use crate::harness::Project;

const TWO_SECTIONS: &str = "# Billing\n\nRefunds take 14 days.\n\n## Tax\n\nPrices include tax.\n";

#[test]
fn what_should_not_be_searched_is_skipped_and_counted() {
    let project = Project::new(&[
        ("kept.md", "marker"),
        (".gitignore", "# built\nbuild/\n"),
        (".kbignore", "draft*\n!.github\n"),
        (".github/ci.yml", "marker: 1"),
        ("build/out.txt", "marker"),
        ("draft.md", "marker"),
        (".env", "marker=1"),
        ("server.pem", "marker"),
        ("deploy_key", "# for the server\n-----BEGIN OPENSSH PRIVATE KEY-----\nmarker\n"),
        ("Cargo.lock", "marker"),
        ("picture.png", "marker\0\0"),
        ("bundle.js", &"marker();".repeat(500)),
    ]);
    let report = project.run(&["index", "--no-embed", "--json"]).succeeded().json();
    assert_eq!(
        report["skipped"],
        json!({"binary": 1, "hidden": 2, "ignored": 2, "lock_file": 1, "minified": 1, "secret": 3})
    );
    let mut found = project.find("marker");
    found.sort();
    assert_eq!(found, [".github/ci.yml", "kept.md"]);
    assert_eq!(project.read(".kb/.gitignore"), "*\n");

    for (path, why) in [
        ("build/out.txt", "`build/` at .gitignore:2"),
        ("draft.md", ".kbignore:1"),
        ("picture.png", "is a picture"),
        (".env", "keys"),
    ] {
        let run = project.run(&["status", path]);
        assert!(run.status == 1 && run.stdout.contains(why), "{run:?}");
    }
    let kept = project.run(&["status", "kept.md", "--json"]).succeeded().json();
    assert_eq!(kept["chunks"], json!([{"start_line": 1, "end_line": 1, "title": "", "embedded": false}]));
}

#[test]
fn only_text_that_is_new_is_embedded() {
    let project = Project::indexed(&[("a.md", TWO_SECTIONS), ("b.md", "Shipping is free.")]);
    let work = || {
        let report = project.run(&["index", "--json"]).succeeded().json();
        ["added", "changed", "removed", "embedded"].map(|count| report[count].as_u64().unwrap())
    };
    assert_eq!(work(), [0, 0, 0, 0]);
    project.write("a.md", TWO_SECTIONS);
    assert_eq!(work(), [0, 0, 0, 0], "a touch");
    project.write("a.md", TWO_SECTIONS.replace("14", "30"));
    assert_eq!(work(), [0, 1, 0, 1], "an edit");
    project.write("a.md", TWO_SECTIONS);
    assert_eq!(work(), [0, 1, 0, 0], "a switch back");
    std::fs::rename(project.path("a.md"), project.path("moved.md")).unwrap();
    assert_eq!(work(), [1, 0, 1, 0], "a rename");
    let status = project.status();
    assert_eq!((&status["files"], &status["chunks"], &status["embedded"]), (&json!(2), &json!(3), &json!(3)));
}

#[test]
fn sources_are_remembered_from_any_folder_and_can_be_forgotten() {
    let project =
        Project::new(&[("docs/a.md", "alpha"), ("other/b.md", "beta"), ("../home/notes/c.md", "gamma")]);
    let outside = project.home().join("notes");
    project.run(&["index", "docs", outside.to_str().unwrap(), "--no-embed"]).succeeded();
    assert_eq!(project.find("gamma"), [outside.join("c.md").to_str().unwrap()]);
    assert!(project.find("beta").is_empty());

    project.run(&["-C", "other", "index", ".", "--no-embed"]).succeeded();
    assert_eq!(project.find("beta"), ["other/b.md"]);
    project.run(&["index", "--forget", "docs", "--no-embed"]).succeeded();
    assert!(project.find("alpha").is_empty() && project.path("docs/a.md").exists());
}

#[test]
fn a_query_builds_the_index_that_the_settings_describe() {
    let project = Project::new(&[
        ("kb.toml", "sources = ['docs']\nindex = 'elsewhere'\n"),
        ("docs/a.md", "The cat sat on the mat."),
    ]);
    assert_eq!(project.search("kitten", &["--mode", "vector"])[0]["path"], "docs/a.md");
    assert!(project.path("elsewhere/kb-index.json").exists());
}

#[test]
fn odd_file_names_are_indexed_apart_and_printed_unchanged() {
    let mut names =
        ["🦀.md", "].md", "it's.md", "README.MD", "a b.md", "a_b.md", "\"q\".md", "-n.md", "笔记.md"];
    let project = Project::indexed(&names.map(|name| (name, "# Heading\n\nmarker")));
    let hits = project.search("marker", &[]);
    assert!(hits.iter().all(|hit| hit["title"] == "Heading"));
    let mut found = crate::harness::paths(&hits);
    found.sort();
    names.sort();
    assert_eq!(found, names);
}

#[test]
fn a_file_as_people_save_it_gives_the_hits_of_the_clean_one() {
    let clean = "# Menu\n\nSoup first.\n\n## Drinks\n\nThe café opens at nine.\n";
    let utf16: Vec<u8> =
        [0xFF, 0xFE].into_iter().chain(clean.encode_utf16().flat_map(u16::to_le_bytes)).collect();
    let project = Project::new(&[
        ("clean.md", clean),
        ("crlf.md", &clean.replace('\n', "\r\n")),
        ("bom.md", &format!("\u{FEFF}{clean}")),
        ("decomposed.md", &clean.replace('é', "e\u{301}")),
        ("wide.md", &clean.replace("caf", "ｃａｆ")),
        ("unended.md", clean.trim_end()),
    ]);
    project.write("utf16.md", utf16);
    project.run(&["index", "--no-embed"]).succeeded();
    let hits = project.search("café", &["--mode", "keyword"]);
    assert_eq!(hits.len(), 7);
    for hit in &hits {
        assert_eq!(
            json!([hit["start_line"], hit["end_line"], hit["title"], hit["score"]]),
            json!([5, 7, "Menu > Drinks", hits[0]["score"]])
        );
    }
}

#[test]
fn bytes_that_are_not_utf8_get_a_warning_that_names_the_setting() {
    let project = Project::new(&[]);
    project.write("old/gbk.txt", b"\xC1\xAC\xBD\xD3\xB3\xD8");
    project.write("stray.md", b"one stray \xFF byte");
    let warnings = project.run(&["index", "--no-embed"]).succeeded().stderr;
    assert!(["old/gbk.txt", "stray.md", "encoding"].iter().all(|word| warnings.contains(word)), "{warnings}");
    assert_eq!(project.find("byte"), ["stray.md"]);

    project.write("kb.toml", "[encoding]\n'old/**' = 'gbk'\n");
    assert_eq!(project.search("连接", &["--mode", "keyword"])[0]["text"], "连接池");
}

#[test]
fn the_tail_of_a_huge_line_is_found() {
    let project =
        Project::indexed_by_keyword(&[("line.txt", &("数据库连接正常".repeat(3000) + "末尾藏着鲸鱼"))]);
    let hit = &project.search("鲸鱼", &["--mode", "keyword"])[0];
    assert!(
        hit["text"].as_str().is_some_and(|text| text.ends_with("鲸鱼") && text.chars().count() < 400),
        "{hit}"
    );
}

#[cfg(unix)]
#[test]
fn links_and_pipes_never_hang_a_run() {
    let project = Project::new(&[("docs/a.md", "alpha"), ("far/b.md", "beta"), ("far/.env", "beta")]);
    for (target, link) in
        [("../far", "linked"), (".", "loop"), ("nowhere", "dangling"), ("../far/.env", "harmless.txt")]
    {
        std::os::unix::fs::symlink(target, project.path("docs").join(link)).unwrap();
    }
    assert!(std::process::Command::new("mkfifo").arg(project.path("docs/pipe")).status().unwrap().success());
    let skipped =
        || project.run(&["index", "docs", "--no-embed", "--json"]).succeeded().json()["skipped"].clone();
    assert_eq!(skipped(), json!({"link": 4, "special": 1}));
    assert!(project.run(&["status", "docs/linked/b.md"]).stdout.contains("follow_links"));

    project.write("kb.toml", "follow_links = true");
    assert_eq!(skipped(), json!({"link": 2, "secret": 2, "special": 1}));
    assert_eq!(project.find("beta"), ["docs/linked/b.md"]);
}
