//! A glob means the same wherever it is written, and an ignore file what it does to git.

use crate::harness::{Project, paths};

fn found(project: &Project, globs: &[&str]) -> Vec<String> {
    let flags: Vec<_> = globs.iter().flat_map(|glob| ["-g", glob]).chain(["--mode", "keyword"]).collect();
    let mut found = paths(&project.search("alpha", &flags));
    found.sort();
    found
}

#[test]
fn a_glob_may_name_a_source_as_it_was_added() {
    let project =
        Project::new(&[("a.md", "alpha"), ("../vault/b.md", "alpha"), ("../home/notes/c.md", "alpha")]);
    project.run(&["index", ".", "../vault", "../home/notes", "--no-embed"]).succeeded();
    let absolute = |path| project.path(path).canonicalize().unwrap().display().to_string();
    for (glob, expected) in [
        ("../vault", absolute("../vault/b.md")),
        ("../vault/*.md", absolute("../vault/b.md")),
        ("~/notes/", absolute("../home/notes/c.md")),
        (&absolute("a.md"), "a.md".to_owned()),
    ] {
        assert_eq!(found(&project, &[glob]), [expected], "{glob}");
    }
    assert_eq!(found(&project, &["!../vault", "!~/notes"]), ["a.md"]);
}

#[test]
fn a_mention_is_of_one_file_and_not_of_its_namesakes() {
    let project = Project::indexed(&[
        ("README.md", "The roof is red."),
        ("api/README.md", "The server listens on port 8080."),
    ]);
    let ask = |file: &str| {
        project.run_with_input(&["chat"], &format!("@{file} Which port does the server listen on?\n")).stdout
    };
    assert!(ask("api/README.md").contains("8080") && !ask("README.md").contains("8080"));
}

#[test]
fn the_encoding_setting_has_the_same_globs() {
    let project = Project::new(&[("kb.toml", "encoding = { 'old/' = 'gbk', 'mixed/*.txt' = 'gbk' }")]);
    for file in ["old/deep/a.txt", "mixed/deep/b.txt"] {
        project.write(file, b"\xC1\xAC\xBD\xD3\xB3\xD8");
    }
    project.write("mixed/deep/c.txt", "连接池");
    project.run(&["index", ".", "--no-embed"]).succeeded();
    let mut found = project.find("连接池");
    found.sort();
    assert_eq!(found, ["mixed/deep/c.txt", "old/deep/a.txt"]);
}

#[test]
fn gits_ignore_files_are_read_as_git_reads_them() {
    let project = Project::indexed_by_keyword(&[
        (".git", "gitdir: ../main/.git/worktrees/work\n"),
        ("../main/.git/worktrees/work/commondir", "../..\n"),
        ("../main/.git/info/exclude", "scratch.md\n"),
        (".gitignore", "{a,b}.md\n"),
        (".kbignore", "{c,d}.md\n"),
        ("scratch.md", "alpha"),
        ("a.md", "alpha"),
        ("c.md", "alpha"),
        ("{a,b}.md", "alpha"),
    ]);
    assert_eq!(found(&project, &[]), ["a.md"]);
    assert!(project.run(&["status", "{a,b}.md"]).stdout.contains("`{a,b}.md` at .gitignore:1"));
}
