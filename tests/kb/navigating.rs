//! Finding one's way in code: symbols, outlines, and searches for a name.

use serde_json::{Value, json};

use crate::harness::{Project, paths};

const SERVER: &str = "package web

// Engine serves requests.
type Engine struct {
\t// RedirectFixedPath mends a path's case.
\tRedirectFixedPath bool
}

func NewEngine() *Engine {
\treturn &Engine{
\t\tRedirectFixedPath: false,
\t}
}

// ServeHTTP is the way in. It calls handleHTTPRequest.
func (e *Engine) ServeHTTP(w http.ResponseWriter, req *http.Request) {
\thandle := http.Request{}
\tlog(handle, http.Request{})
\tcheck(http.Request{}, handle)
\te.handleHTTPRequest(req)
}

// handleHTTPRequest finds the route.
func (e *Engine) handleHTTPRequest(
\treq *http.Request,
) {
\troute(req.path[:maxDepth-1])
}
";

const FILES: [(&str, &str); 5] = [
    ("web/server.go", SERVER),
    ("web/retry.go", "package web\n\nconst maxDepth = 9\n\nvar again = NewEngine().handleHTTPRequest\n"),
    (
        "web/a_test.go",
        "package web\n\nfunc TestIt() {\n\tNewEngine().handleHTTPRequest(nil) // 调用maxDepth\n}\n",
    ),
    (
        "web/handle.go",
        "package web\n\n// Handle an HTTP request.\nfunc HandleRequest(http HTTP, request Request) {}\n",
    ),
    (
        "docs/guide.md",
        "---\ntags: [gateway]\n---\n# Guide\n\n## 安装\n\nRun it.\n\n### Linux\n\nAs root.\n\n## Use\n\nCall it.\n",
    ),
];

/// The named fields of each item, on one line.
fn summary(items: &Value, fields: &[&str]) -> Vec<String> {
    let line = |item: &Value| {
        Vec::from_iter(fields.iter().map(|field| item[field].to_string().replace('"', ""))).join(" ")
    };
    items.as_array().unwrap().iter().map(line).collect()
}

fn symbol(project: &Project, name: &str) -> Value {
    let found = project.run(&["symbol", name, "--json"]).succeeded().json();
    let hits = ["definitions", "uses"].into_iter().flat_map(|list| found[list].as_array().unwrap());
    hits.for_each(|hit| project.assert_in_place(hit, "text"));
    found
}

#[test]
fn a_symbol_has_its_head_and_then_every_use_with_its_function() {
    let project = Project::indexed_by_keyword(&FILES);
    let found = symbol(&project, "handleHTTPRequest");
    assert_eq!(
        summary(&found["definitions"], &["kind", "title", "start_line", "end_line", "body_end_line"]),
        ["method Engine.handleHTTPRequest 23 26 28"]
    );
    assert_eq!(
        summary(&found["uses"], &["kind", "path", "start_line", "title"]),
        [
            "reference web/retry.go 5 again",
            "call web/server.go 20 Engine.ServeHTTP",
            "call web/a_test.go 4 TestIt",
            "comment web/server.go 15 Engine.ServeHTTP",
        ]
    );
    assert_eq!(
        summary(&symbol(&project, "maxDepth")["uses"], &["kind", "start_line"]),
        ["reference 27", "comment 4"]
    );
    assert_eq!(symbol(&project, "Engine.RedirectFixedPath")["definitions"][0]["kind"], "field");
    assert_eq!(symbol(&project, "Other::NewEngine")["definitions"], json!([]));
    for (name, title) in
        [("web.NewEngine", "NewEngine"), ("web.(*Engine).handleHTTPRequest", "Engine.handleHTTPRequest")]
    {
        assert_eq!(summary(&symbol(&project, name)["definitions"], &["title"]), [title]);
    }
    assert_eq!(symbol(&project, "web.handleHTTPRequest")["definitions"], json!([]));

    let shown = project.run(&["symbol", "handleHTTPRequest", "-g", "!*_test.go"]).succeeded().stdout;
    assert!(
        shown.starts_with("web/server.go:23-28  method Engine.handleHTTPRequest\n    23  // handleHTTP"),
        "{shown}"
    );
    assert!(shown.contains("2 uses, matched by name and not by type\n"), "{shown}");
}

#[test]
fn a_symbol_follows_edits_however_the_file_is_saved() {
    let project = Project::indexed_by_keyword(&FILES);
    let before = symbol(&project, "handleHTTPRequest");
    project.write("web/server.go", format!("\u{feff}{}", SERVER.replace('\n', "\r\n")));
    assert_eq!(symbol(&project, "handleHTTPRequest"), before);
    project.write("web/server.go", SERVER.replace("handleHTTPRequest", "dispatch"));
    assert_eq!(symbol(&project, "handleHTTPRequest")["definitions"], json!([]));
    assert_eq!(symbol(&project, "dispatch")["definitions"][0]["name_line"], 24);
}

#[test]
fn a_use_is_found_in_a_language_that_kb_does_not_know_but_not_in_prose() {
    let files = ["Jenkinsfile", "README", "bin/ship", "todo.txt"].map(|path| (path, "deployApp('web')"));
    let uses = &symbol(&Project::indexed_by_keyword(&files), "deployApp")["uses"];
    assert_eq!(summary(uses, &["kind", "path"]), ["call Jenkinsfile", "call bin/ship"]);
}

#[test]
fn a_wrong_name_or_path_is_told_what_to_try() {
    let project = Project::indexed_by_keyword(&FILES);
    let run = project.run(&["symbol", "new_engine"]);
    assert!(
        run.status == 1 && run.stdout.is_empty() && run.stderr.contains("Did you mean NewEngine?"),
        "{run:?}"
    );
    project.run(&["symbol", "two words"]).failed_with(&["one name", "Pool.drain"]);
    project.run(&["symbol", "(*"]).failed_with(&["no name"]);
    project.run(&["outline", "web/none.go"]).failed_with(&["web/none.go", "no indexed file"]);
    project.run(&["outline", "/"]).failed_with(&["no indexed file"]);
}

#[test]
fn an_outline_has_definitions_or_headings_and_a_map_has_the_most_used_file_first() {
    let project = Project::indexed_by_keyword(&FILES);
    let outline = |path: &str, fields: &[&str]| {
        summary(&project.run(&["outline", path, "--json"]).succeeded().json()["entries"], fields)
    };
    let fields = ["depth", "kind", "title", "start_line", "end_line"];
    assert_eq!(
        outline("web/server.go", &fields),
        [
            "0 type Engine 3 7",
            "1 field RedirectFixedPath 5 6",
            "0 function NewEngine 9 13",
            "0 method Engine.ServeHTTP 15 21",
            "0 method Engine.handleHTTPRequest 23 28",
        ]
    );
    assert_eq!(
        outline("./docs/guide.md", &fields),
        ["0 heading Guide 4 16", "1 heading 安装 6 12", "2 heading Linux 10 12", "1 heading Use 14 16"]
    );
    assert_eq!(outline("web/", &["path", "referrers"])[..2], ["web/server.go 2", "web/retry.go 1"]);
    project.write("docs/a.md", "See [[guide]].");
    let inside = project.run(&["-C", "docs", "outline", "--json"]).succeeded().json();
    assert_eq!(
        summary(&inside["entries"], &["path", "referrers", "title"]),
        ["docs/guide.md 1 Guide", "docs/a.md 0 "]
    );
}

#[test]
fn a_map_counts_each_link_for_the_namesake_that_it_leads_to() {
    let project = Project::indexed_by_keyword(&[
        ("a/index.md", "See [b](../b/), [b again](../b/index.md) and [itself](index.md)."),
        ("b/index.md", "---\naliases: [Bee]\n---\nSee [c](../c/)."),
        ("c/index.md", "See [[Bee]]."),
    ]);
    let map = project.run(&["outline", "--json"]).succeeded().json();
    assert_eq!(
        summary(&map["entries"], &["path", "referrers"]),
        ["b/index.md 2", "c/index.md 1", "a/index.md 0"]
    );
}

#[test]
fn who_calls_it_and_where_it_is_defined_are_answered_in_full() {
    let project = Project::indexed_by_keyword(&FILES);
    let (calls, definition) = (&["web/server.go 20", "web/a_test.go 4"][..], &["web/server.go 24"][..]);
    for (question, places) in [
        ("What calls handleHTTPRequest?", calls),
        ("where is the method `handleHTTPRequest()` called from", calls),
        ("谁调用了handleHTTPRequest？", calls),
        ("handleHTTPRequest 函数在哪里被调用", calls),
        ("Where is Engine.handleHTTPRequest defined?", definition),
        ("handleHTTPRequest是在哪里定义的？", definition),
        ("Where is maxDepth used?", &["web/server.go 27"]),
    ] {
        let answer = project.run(&["ask", question, "--json"]).succeeded().json();
        assert_eq!(summary(&answer["citations"], &["path", "start_line"]), places, "{question}");
        project.assert_in_place(&answer["citations"][0], "quote");
    }
    let run = project.run(&["ask", "What calls HandleRequest?"]);
    assert!(run.status == 1 && run.stdout.contains("no indexed code uses it"), "{run:?}");
}

#[test]
fn hits_that_hold_an_identifier_come_first_and_show_its_lines() {
    let project = Project::indexed(&FILES);
    let hits = project.search("handleHTTPRequest", &[]);
    assert_eq!(paths(&hits)[..4], ["web/server.go", "web/retry.go", "web/a_test.go", "web/handle.go"]);
    assert!(hits.is_sorted_by(|a, b| a["score"].as_f64() >= b["score"].as_f64()));
    let shown = project.run(&["search", "handleHTTPRequest", "-n", "1"]).stdout;
    assert!(
        shown.contains("20  e.handleHTTPRequest(req)") && shown.contains("24  func (e *Engine)"),
        "{shown}"
    );
    let shown = project.run(&["search", "What is the default of RedirectFixedPath?", "-n", "1"]).stdout;
    assert!(shown.contains("11  RedirectFixedPath: false,"), "{shown}");
}

#[test]
fn a_hit_that_matched_by_its_front_matter_shows_that_line() {
    let project = Project::indexed_by_keyword(&FILES);
    let shown = project.run(&["search", "gateway as root", "--mode", "keyword", "-n", "1"]).stdout;
    assert!(shown.contains("2  tags: [gateway]\n") && shown.contains("12  As root."), "{shown}");
}

#[test]
fn a_query_that_is_a_files_name_finds_that_file_first() {
    let project = Project::indexed_by_keyword(&[
        (
            "index.md",
            "See README.md, the README.md of docs/README.md, 周报.md and the weekly review, a weekly review.",
        ),
        ("README.md", "Welcome."),
        ("docs/README.md", "# README\n\nThis README.md is about docs."),
        ("notes/weekly-review.md", "Done."),
        ("notes/周报.md", "完成。"),
        ("notes/🦀.md", "Crab."),
    ]);
    for (query, path) in [
        ("readme.md", "README.md"),
        ("docs/README.md", "docs/README.md"),
        ("Weekly review", "notes/weekly-review.md"),
        ("周报.md", "notes/周报.md"),
        ("🦀.md", "notes/🦀.md"),
    ] {
        assert_eq!(project.find(query)[0], path, "{query}");
    }
}

#[test]
fn a_name_means_the_definition_that_is_spelled_so_even_if_that_is_a_re_export() {
    let project = Project::indexed_by_keyword(&[
        ("form.rs", "impl FromBody for Form {\n    fn from_body() {}\n}"),
        ("lib.rs", "pub use wire::{Header, FromBody};"),
    ]);
    assert_eq!(project.find("FromBody")[0], "lib.rs");
    assert_eq!(project.find("from_body")[0], "form.rs");
}

#[test]
fn of_two_files_that_match_alike_the_one_that_others_use_comes_first() {
    let project = Project::indexed_by_keyword(&[
        ("a.py", "def load_old():\n    return 'parse the settings'\n"),
        ("b.py", "def load_new():\n    return 'parse the settings'\n"),
        ("main.py", "load_new()\n"),
    ]);
    assert_eq!(project.find("parse settings"), ["b.py", "a.py"]);
}

#[test]
fn a_look_alike_a_string_and_a_common_method_are_not_taken_for_the_name() {
    let project = Project::indexed_by_keyword(&[
        ("chain.go", "package a\n\ntype Chain struct{}\n\nfunc (c *Chain) ServeHTTP() {}\n"),
        (
            "near.go",
            "package a\n\nfunc route() {\n\troutePattern(routePattern, routePattern)\n\tnext.ServeHTTP()\n}\n",
        ),
        (
            "use.go",
            "package a\n\nfunc walk() {\n\tpanic(\"cannot Mount() it\")\n\tlog(\"a\", Mount(x.RoutePatterns))\n}\n",
        ),
    ]);
    assert_eq!(project.find("RoutePatterns")[0], "use.go");
    let symbol = project.run(&["symbol", "Mount", "--json"]).json();
    assert_eq!([&symbol["uses"][0]["kind"], &symbol["uses"][1]["kind"]], ["reference", "call"]);
    let map = project.run(&["outline", ".", "--json"]).json();
    let chain = map["entries"].as_array().unwrap().iter().find(|entry| entry["path"] == "chain.go").unwrap();
    assert_eq!((&chain["title"], &chain["referrers"]), (&"Chain".into(), &0.into()));
}
