//! Each mistake gets one line that names its cause, and changes nothing.

use crate::harness::Project;

#[test]
fn a_missing_folder_is_refused_before_anything_is_written() {
    let project = Project::new(&[("docs/a.md", "alpha")]);
    project.run(&["index", "docs", "nowhere"]).failed_with(&["nowhere"]);
    project.run(&["search", "alpha"]).failed_with(&["kb index"]);
    project.run(&["-C", "nowhere", "status"]).failed_with(&["nowhere"]);
    assert!(!project.path(".kb").exists());
}

#[test]
fn bad_queries_and_flags_are_named() {
    let project = Project::indexed_by_keyword(&[("a.md", "alpha")]);
    project.run(&["search", " "]).failed_with(&["empty"]);
    project.run(&["ask", ""]).failed_with(&["empty"]);
    project.run(&["search", &"长".repeat(9000)]).failed_with(&["limit"]);
    project.run(&["search", "alpha", "-n", "0"]).failed_with(&["number of hits"]);
    project.run(&["search", "alpha", "-g", "[a"]).failed_with(&["[a"]);
    project.run(&["search", "alpha", "--mode", "vector"]).failed_with(&["kb index"]);
    project.run(&["index", "--model", "englsh"]).failed_with(&["englsh"]);
}

#[test]
fn a_bad_setting_is_named_with_its_line() {
    let project = Project::new(&[]);
    for (toml, words) in [
        ("sources = []\nmodle = 'english'", &["line 2", "modle"][..]),
        ("sources = 'docs'", &["line 1"]),
        ("version = 9", &["upgrade"]),
        ("hub = 'http://127.0.0.1:1'", &["hub", "cannot set"]),
        ("runtime = './evil.so'", &["runtime", "cannot set"]),
        ("encoding = { '*.txt' = 'klingon' }", &["klingon"]),
    ] {
        project.write("kb.toml", toml);
        project.run(&["status"]).failed_with(words);
    }
    project.write("kb.toml", "index = '.'");
    project.run(&["index"]).failed_with(&["a folder of its own"]);
}

#[test]
fn a_file_past_the_size_limit_is_named_and_the_run_goes_on() {
    let project = Project::new(&[("a.md", "alpha"), ("huge.log", &"line\n".repeat(2000))]);
    std::fs::File::options().write(true).open(project.path("huge.log")).unwrap().set_len(1 << 32).unwrap();
    let warnings = project.run(&["index", "--no-embed"]).succeeded().stderr;
    assert!(warnings.contains("huge.log is 4096 MB, over the limit of 32 MB"), "{warnings}");
    assert_eq!(project.find("alpha"), ["a.md"]);
}
