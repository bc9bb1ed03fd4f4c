//! Named collections: several folders searched as one, from anywhere.

use serde_json::{Value, json};

use crate::harness::{Conversation, Project, prose};

const BOATS: &str = "# Boats\n\nThe dinghy is moored at berth 14 of the east harbour.\n";
const LEAVE: &str = "# Leave\n\nStaff get 25 days of paid holiday a year.\n";

/// A folder that is no workspace, beside two collections.
fn two_collections(flags: &[&str]) -> Project {
    let project = Project::new(&[
        ("../vault/ideas/boats.md", BOATS),
        ("../vault/README.md", "# Vault\n\nMy own notes.\n"),
        ("../vault/.env", "TOKEN=hunter2\n"),
        ("../handbook/leave.md", LEAVE),
        ("../handbook/README.md", "# Handbook\n\nThe harbour office's rules.\n"),
    ]);
    project.run(&[&["collection", "add", "notes", "../vault"], flags].concat()).succeeded();
    project.run(&[&["collection", "add", "工作", "../handbook"], flags].concat()).succeeded();
    project
}

/// Each as `collection path`.
fn places(hits: &Value) -> Vec<String> {
    let place = |hit: &Value| {
        format!("{} {}", hit["collection"].as_str().unwrap_or("-"), hit["path"].as_str().unwrap())
    };
    hits.as_array().unwrap().iter().map(place).collect()
}

fn find(project: &Project, flags: &[&str], query: &str) -> Vec<String> {
    let mut found = places(
        &project.run(&[&["search", "--json", "--mode=keyword", query], flags].concat()).json()["hits"],
    );
    found.sort();
    found
}

#[test]
fn outside_a_workspace_all_are_searched_and_inside_one_only_those_named() {
    let project = two_collections(&["--no-embed"]);
    let both = ["notes ideas/boats.md", "工作 README.md"];
    assert_eq!(find(&project, &[], "harbour"), both);
    assert_eq!(find(&project, &["--in", "notes"], "harbour"), both[..1]);
    assert_eq!(find(&project, &["-g", "ideas/**"], "harbour"), both[..1]);
    assert_eq!(find(&project, &["-g", "工作://*.md"], "harbour"), both[1..]);
    assert_eq!(find(&project, &["-g", "!notes://"], "harbour"), both[1..]);
    let narrowed =
        project.run_with_input(&["chat"], "@工作://README.md Whose rules are these, at the harbour?\n");
    assert!(
        narrowed.stdout.contains("工作://README.md:") && !narrowed.stdout.contains("notes://"),
        "{narrowed:?}"
    );
    assert!(project.run(&["search", "dinghy"]).stdout.starts_with("notes://ideas/boats.md:1-3"));
    assert!(!project.path(".kb").exists());
    for _ in 0..2 {
        assert!(
            project
                .run_with_input(&["chat"], "Where is the dinghy moored?\n")
                .stdout
                .contains("notes://ideas/boats.md")
        );
    }

    project.write("own.md", "The harbour of this folder.\n");
    project.run(&["index", "--no-embed"]).succeeded();
    assert_eq!(find(&project, &[], "harbour"), ["- own.md"]);
    assert_eq!(find(&project, &["--in", "all"], "harbour"), both);
    assert_eq!(find(&project, &["--in", "工作,notes"], "harbour"), both);
}

#[test]
fn a_split_corpus_ranks_as_the_whole_does() {
    let (project, mut random) = (Project::new(&[]), fastrand::Rng::with_seed(3));
    for number in 0..24 {
        let (text, part) = (prose(&mut random, 1 + number % 5), ["p", "p", "q", "r"][number % 4]);
        project.write(&format!("{part}{number:02}.md"), &text);
        project.write(&format!("../{part}/{part}{number:02}.md"), &text);
    }
    project.run(&["index", ".", "--no-embed"]).succeeded();
    for part in ["p", "q", "r"] {
        project.run(&["collection", "add", part, &format!("../{part}"), "--no-embed"]).succeeded();
    }
    let ranking = |flags: &[&str]| {
        let run = project.run_with_input(
            &[&["search", "--batch", "--mode=keyword"], flags].concat(),
            "violin ladder\n缓存 planet\n",
        );
        let hits = run.json_lines().into_iter().flat_map(|reply| reply["hits"].as_array().unwrap().clone());
        hits.map(|hit| json!([hit["path"], hit["start_line"], hit["score"]])).collect::<Vec<_>>()
    };
    assert_eq!(ranking(&[]).len(), 20);
    assert_eq!(ranking(&["--in", "all"]), ranking(&[]));
}

#[test]
fn each_is_fresh_and_one_that_is_away_costs_only_itself() {
    let project = two_collections(&["--no-embed"]);
    let mut reader = Conversation::start(&project, &["search", "--batch", "--mode=keyword"]);
    assert_eq!(places(&reader.ask("dinghy")["hits"]), ["notes ideas/boats.md"]);
    project.write("../vault/ideas/boats.md", "The boat is sold.\n");
    project.write("../handbook/new.md", "A dinghy for the office.\n");
    assert_eq!(places(&reader.ask("dinghy")["hits"]), ["工作 new.md"]);

    std::fs::rename(project.path("../vault"), project.path("../away")).unwrap();
    let run = project.run(&["search", "--json", "--mode=keyword", "dinghy"]).succeeded();
    assert!(
        run.stderr.contains("the collection notes is left out") && run.stderr.contains("vault"),
        "{run:?}"
    );
    assert_eq!(places(&run.json()["hits"]), ["工作 new.md"]);
    assert_eq!(places(&reader.ask("boat")["hits"]), [""; 0]);
    project.run(&["search", "--in", "notes", "boat"]).failed_with(&["notes", "vault"]);
    assert!(project.run(&["collection", "list"]).stdout.contains("(missing)"));

    std::fs::rename(project.path("../away"), project.path("../vault")).unwrap();
    assert_eq!(places(&reader.ask("boat")["hits"]), ["notes ideas/boats.md"]);
}

#[test]
fn answers_and_verdicts_cite_their_collection_though_the_models_differ() {
    let project = two_collections(&[]);
    project.run(&["-C", "../handbook", "index", "--model", "multilingual"]).succeeded();
    for (query, expected) in
        [("where is my small boat", "notes ideas/boats.md"), ("vacation allowance", "工作 leave.md")]
    {
        let hits = &project.run(&["search", "--json", "--mode=vector", query]).json()["hits"];
        assert_eq!(places(hits)[0], expected);
    }
    let answer = project.run(&["ask", "--json", "How many days of holiday do staff get?"]).succeeded().json();
    assert_eq!(places(&answer["citations"])[0], "工作 leave.md");

    let claim = "Staff get 25 days of paid holiday a year.";
    for sources in [&[][..], &["--source", "工作://leave.md:3"], &["--source", "leave.md"]] {
        let verdict = project.run(&[&["verify", "--json", claim], sources].concat()).succeeded().json();
        assert_eq!(places(&verdict["claims"][0]["citations"]), ["工作 leave.md"]);
    }
    assert_eq!(project.run(&["verify", "--file", "../handbook/leave.md"]).status, 1);
}

#[test]
fn tools_read_a_collections_indexed_files_and_nothing_else_of_its_folder() {
    let project = two_collections(&["--no-embed"]);
    project.write("../vault/.kbignore", "private.md");
    project.write("../vault/private.md", "hunter2");
    let mut server = Conversation::start(&project, &["-C", "..", "mcp", "--in", "notes"]);
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    server.ask(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}));
    server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let mut call = |name: &str, arguments: Value| {
        let params = json!({"name": name, "arguments": arguments});
        let result = &server
            .ask(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}))["result"];
        (result["isError"] == true, result["content"][0]["text"].as_str().unwrap().to_owned())
    };
    assert!(call("search", json!({"query": "dinghy"})).1.contains("notes://ideas/boats.md"));
    for path in ["notes://ideas/boats.md", "ideas/boats.md", "vault/ideas/boats.md"] {
        assert!(call("read", json!({"path": path})).1.contains("berth 14"));
    }
    for path in [
        "notes://.env",
        "vault/private.md",
        "notes://../handbook/leave.md",
        "工作://leave.md",
        "notes://.kb/sources.json",
    ] {
        let (is_error, text) = call("read", json!({"path": path}));
        assert!(is_error && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn a_bad_name_or_place_is_refused_and_changes_nothing() {
    let project = two_collections(&["--no-embed"]);
    let listed = project.run(&["collection", "list", "--json"]).json();
    assert_eq!(
        listed["collections"][0],
        json!({"name": "notes", "folder": project.path("../vault").canonicalize().unwrap()})
    );
    for (arguments, words) in [
        (&["collection", "add", "all", "."][..], &["every collection"][..]),
        (&["collection", "add", "a,b", "."], &["team-docs"]),
        (&["collection", "add", "notes", "."], &["already", "kb collection remove notes"]),
        (&["collection", "add", "again", "../vault"], &["already the collection notes"]),
        (&["collection", "add", "x", "../nowhere"], &["nowhere"]),
        (&["collection", "add", "x", "../handbook/leave.md"], &["leave.md"]),
        (&["collection", "add", "x", "https://example.com/docs"], &["s3://"]),
        (&["collection", "remove", "x"], &["notes, 工作"]),
        (&["search", "--in", "note", "boat"], &["\"note\"", "notes, 工作"]),
        (&["index", "--in", "notes"], &["-C"]),
    ] {
        project.run(arguments).failed_with(words);
    }
    assert_eq!(project.run(&["collection", "list", "--json"]).json(), listed);
    project.run(&["collection", "remove", "notes"]).succeeded();
    assert_eq!(find(&project, &[], "harbour"), ["工作 README.md"]);
    assert_eq!(project.read("../vault/ideas/boats.md"), BOATS);

    project.write("../home/.config/kb/collections.toml", "version = 2\n");
    project.run(&["search", "--in", "all", "boat"]).failed_with(&["collections.toml", "upgrade kb"]);
}

#[test]
fn status_tells_of_the_collections_that_are_searched_and_of_their_files() {
    let project = two_collections(&["--no-embed"]);
    std::fs::rename(project.path("../handbook"), project.path("../away")).unwrap();
    let collections = &project.status()["collections"];
    assert_eq!([&collections[0]["name"], &collections[0]["files"]], [&json!("notes"), &json!(2)]);
    assert!(collections[1]["error"].as_str().unwrap().contains("handbook"), "{collections}");
    assert!(project.run(&["status"]).stdout.contains("vault): 2 files"));
    project.run(&["status", "notes://ideas/boats.md"]).succeeded();
    assert!(project.run(&["status", "notes://.env"]).stdout.contains("is not indexed"));
    project.run(&["status", "--in", "notes", "ideas/boats.md"]).succeeded();
    assert!(project.run(&["status", "--in", "notes", "--skipped"]).stdout.contains("notes://.env"));
    let advice = project.run(&["search", "--in", "notes", "dinghy"]).stderr;
    assert!(advice.contains("run `kb -C '") && advice.contains("vault' index`"), "{advice}");
}
