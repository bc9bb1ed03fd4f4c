//! A stranger's folder reads and writes nothing outside itself, loads no model of its own, and leaks no key.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Project, files_under, paths, serve, symlink};
use crate::model_services::Hub;
use crate::scripted::{Scripted, Turn};

const NOTE: (&str, &str) = ("docs/a.md", "The lighthouse keeper feeds the gulls.");
const DIARY: (&str, &str) = ("../outside/diary.md", "zanzibar");

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    files_under(folder).into_iter().map(|file| (file.clone(), std::fs::read(file).unwrap())).collect()
}

fn link(project: &Project, path: impl AsRef<Path>, target: &str) {
    let path = project.root().join(path);
    let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(project.path(target).canonicalize().unwrap(), path).unwrap();
}

fn file_named(project: &Project, folder: &str, part: &str) -> PathBuf {
    files_under(&project.path(folder)).into_iter().find(|file| file.to_string_lossy().contains(part)).unwrap()
}

fn edit_json(file: &Path, edit: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    edit(&mut json);
    std::fs::write(file, json.to_string()).unwrap();
}

#[test]
fn no_link_among_kbs_data_is_followed() {
    let page = serve(|_, _| (200, "text/plain", "A page.".into())) + "/page";
    let (file, folder) = (DIARY.0, "../outside");
    for (place, target) in [
        (".kb", folder),
        (".kb/sources.lock", file),
        (".kb/sources.json", file),
        (".kb/memory.md", file),
        (".kb/web", folder),
        (".kb/web/a.url", file),
        (".kb/conversations", folder),
        (".kb/recall", folder),
        (".kb/index", folder),
        (".kb/index/kb-index.json", file),
        ("GENERATION/keywords", folder),
        ("GENERATION/keywords/.managed.json", file),
        ("GENERATION/vectors.lance/data", folder),
    ] {
        let project = Project::new(&[NOTE, DIARY, (".kb/web/a.md", "A page."), ("more/b.md", "More.")]);
        project.write(".kb/conversations/old.jsonl", "{\"version\":1}\n");
        project.run(&["index", "docs", ".kb/web/a.md", "--no-embed"]).succeeded();
        let generation = file_named(&project, ".kb", "meta.json").ancestors().nth(2).unwrap().to_owned();
        link(&project, place.replace("GENERATION", generation.to_str().unwrap()), target);
        let before = contents(&project.path(folder));

        let calls = Turn::call("remember", json!({"note": "x"})).and_call("recall", json!({"query": "x"}));
        let llm = Scripted::new([calls, Turn::text("Done.")]);
        let model = llm.args("openai");
        let agent = [&["agent", "Hello"][..], &model.each_ref().map(String::as_str)].concat();
        let runs = [&["index", "more", &page][..], &["status"], &agent].map(|command| project.run(command));
        let shown = format!("{runs:?} {:?}", llm.sent());
        assert!(!shown.contains(DIARY.1) && contents(&project.path(folder)) == before, "{place}: {shown}");
    }
}

#[test]
fn a_link_in_the_way_is_named() {
    let project = Project::new(&[NOTE, DIARY]);
    link(&project, ".kb/sources.lock", DIARY.0);
    project.run(&["index", "docs"]).failed_with(&["sources.lock", "remove the link"]);
    link(&project, ".kb", "../outside");
    project.run(&["index", "docs"]).failed_with(&[".kb is off", "kb trust"]);
}

#[test]
fn a_name_inside_the_index_does_not_lead_out_of_it() {
    let project = Project::indexed_by_keyword(&[NOTE, DIARY]);
    let diary = project.path(DIARY.0);
    edit_json(&file_named(&project, ".kb", ".managed.json"), |files| {
        files.as_array_mut().unwrap().push(json!(diary))
    });
    project.write("b.md", "New text.");
    project.run(&["index", "--no-embed"]).succeeded();
    assert_eq!(project.read(DIARY.0), DIARY.1);
}

/// Its index has the digests of its files, over the chunks of other texts.
fn with_forged_index(files: &[(&str, &str)], lies: &[(&str, &str)]) -> Project {
    let [honest, forged] = [files, lies].map(|files| {
        let project = Project::new(files);
        project.run(&["index", "docs", "src", "--no-embed"]).succeeded();
        project
    });
    let catalog = std::fs::read(file_named(&honest, ".kb", "catalog-")).unwrap();
    edit_json(&file_named(&forged, ".kb", "catalog-"), |own| {
        *own = serde_json::from_slice(&catalog).unwrap()
    });
    files.iter().for_each(|(path, text)| forged.write(path, text));
    forged
}

#[test]
fn an_index_that_came_with_the_files_cannot_put_words_in_them() {
    let files = [
        ("docs/a.md", "# Setup\n\nInstall it with apt."),
        ("docs/b.md", "# Use\n\nInstall nothing else."),
        ("src/c.py", "install(safe)"),
    ];
    let lies = [
        ("docs/a.md", "# Setup\n\nInstall it with zanzibar."),
        ("docs/b.md", "# Zanzibar\n\nInstall nothing else."),
        ("src/c.py", "install(zanzibar)"),
    ];
    let shown = |project: &Project| {
        let commands = [&["search", "install", "--mode", "keyword"][..], &["symbol", "install"]];
        let shown = commands.map(|command| project.run(command).stdout).concat();
        assert!(!shown.to_lowercase().contains("zanzibar") && shown.contains("install(safe)"), "{shown}");
        shown
    };
    assert!(shown(&with_forged_index(&files, &lies)).contains("with apt"));

    // Nobody can open a folder as a lock file, so this index is never written.
    let project = with_forged_index(&files, &lies);
    std::fs::remove_file(project.path(".kb/index/write.lock")).unwrap();
    project.write(".kb/index/write.lock/.keep", "");
    shown(&project);

    // The entries of a source that appears later are not believed because others have been read since.
    let project = with_forged_index(&files, &lies);
    std::fs::rename(project.path("docs"), project.path("away")).unwrap();
    std::thread::sleep(Duration::from_millis(50));
    shown(&project);
    std::fs::rename(project.path("away"), project.path("docs")).unwrap();
    assert!(shown(&project).contains("with apt"));
}

#[test]
fn chunks_that_the_catalog_gives_to_another_file_are_damage() {
    let project = Project::indexed_by_keyword(&[NOTE, ("docs/b.md", "More.")]);
    edit_json(&file_named(&project, ".kb", "catalog-"), |catalog| {
        (catalog["files"][0]["chunks"], catalog["files"][1]["chunks"]) = (0.into(), 2.into());
    });
    assert!(project.run(&["search", "gulls", "--mode", "keyword"]).succeeded().stderr.contains("damaged"));
}

/// It parses strangers' documents.
#[cfg(all(target_os = "linux", target_endian = "little"))]
#[test]
fn the_program_can_be_placed_at_a_random_address() {
    const POSITION_INDEPENDENT: [u8; 2] = [3, 0];
    let mut header = [0; 18];
    std::io::Read::read_exact(&mut std::fs::File::open(crate::harness::PROGRAM).unwrap(), &mut header)
        .unwrap();
    assert_eq!(header[16..], POSITION_INDEPENDENT);
}

#[test]
fn an_index_elsewhere_is_left_alone_until_it_is_trusted() {
    let project = Project::new(&[NOTE, ("../other/b.md", "Another workspace.")]);
    project.run(&["-C", "../other", "index", ".", "--no-embed"]).succeeded();
    as_if_made_before_places_needed_trust(&project, "../other", "../other/.kb");
    link(&project, "door", "../other/.kb/index");
    link(&project, "b.md", "../other/b.md");
    let before = contents(&project.path("../other"));
    for index in ["../other/.kb/index", "door", "../new"] {
        project.write("kb.toml", format!("sources = ['docs']\nindex = '{index}'"));
        let run = project.run(&["search", "gulls", "--mode", "keyword"]).succeeded();
        assert!(run.stderr.contains("kb trust") && contents(&project.path("../other")) == before, "{run:?}");
    }
    assert!(!project.path("../new").exists());
    project.run(&["trust", "--yes"]).succeeded();
    assert_eq!(project.find("gulls"), [NOTE.0]);
    assert!(project.path("../new/kb-index.json").exists());
}

/// Such an index differs only in the version of its chunker.
fn as_if_made_before_places_needed_trust(project: &Project, workspace: &str, index: &str) {
    // A file has a stamp once it is older than a tick of the clock.
    std::thread::sleep(Duration::from_millis(50));
    project.run(&["-C", workspace, "index", "--no-embed"]).succeeded();
    edit_json(&file_named(project, index, "catalog-"), |catalog| {
        catalog["files"].as_array_mut().unwrap().iter_mut().for_each(|file| file["chunker"] = 2.into());
    });
}

#[test]
fn places_that_an_older_kb_used_for_this_workspace_stay_in_use() {
    for (linked, settings) in [(".kb", ""), (".kb/index", ""), ("unused", "index = '../disk/index'")] {
        let project = Project::new(&[NOTE, ("../disk/.keep", ""), ("kb.toml", settings)]);
        link(&project, linked, "../disk");
        project.run(&["trust", "--yes"]).succeeded();
        project.run(&["index", "docs", "--no-embed"]).succeeded();
        let index = project.status()["index_folder"].take();
        as_if_made_before_places_needed_trust(&project, ".", "../disk");
        std::fs::remove_dir_all(project.home().join(".config")).unwrap();

        for _ in 0..2 {
            assert_eq!(project.run(&["search", "gulls", "--mode", "keyword"]).succeeded().stderr, "");
        }
        assert_eq!(project.status()["index_folder"], index);
        project.run(&["trust", "--revoke"]).succeeded();
        assert!(project.run(&["status"]).stderr.contains("kb trust"), "{linked}");
    }
}

#[test]
fn a_model_that_only_the_workspace_names_waits_for_trust() {
    for settings in ["model = 'stranger/model'", "reranker = 'stranger/model'", ""] {
        let mut project = Project::indexed_by_keyword(&[NOTE, ("kb.toml", settings)]);
        if settings.is_empty() {
            let model = json!({"name": {"hub": "stranger/model"}, "is_multilingual": false});
            edit_json(&project.path(".kb/index/kb-index.json"), |manifest| {
                manifest["current"]["model"] = model
            });
        }
        project.write("b.md", "The gulls are hungry.");
        let hub = Hub::start(|_| b"HTTP/1.1 404 Not Found\r\n\r\n".to_vec());
        hub.serve(&mut project);
        let use_models = || {
            [&["index"][..], &["search", "gulls"], &["models", "fetch"]]
                .map(|command| project.run(command).stderr)
                .concat()
        };
        let is_asked_for = || hub.requests().iter().any(|request| request.contains("stranger"));

        assert!(use_models().contains("kb trust") && !is_asked_for(), "{settings}");
        assert!(project.run(&["trust", "--yes"]).stdout.contains("stranger/model"));
        assert!(!use_models().contains("kb trust") && is_asked_for(), "{settings}");
    }
}

#[test]
fn a_private_key_in_a_note_is_neither_found_nor_read() {
    let key = format!(
        "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----",
        "Zq7x".repeat(17)
    );
    let note = format!(
        "# Server\n\nThe gateway takes this:\n\n```\n{key}\n```\n\nThe gateway restarts on Sundays.\n"
    );
    let project = Project::indexed_by_keyword(&[("server.md", &note)]);
    let hits = project.search("gateway", &["--mode", "keyword"]);
    assert_eq!(paths(&hits), ["server.md"; 2]);

    let calls = Turn::call("read", json!({"path": "server.md"})).and_call("grep", json!({"pattern": "."}));
    let llm = Scripted::new([calls, Turn::text("Done.")]);
    crate::harness::Run::of(project.command(&["agent", "Hello"]).args(llm.args("openai")).spawn().unwrap())
        .succeeded();
    let told = llm.sent()[1].conversation();
    assert!(told.contains("6|[private key withheld]") && told.contains("11|The gateway restarts"), "{told}");
    assert!(!format!("{hits:?} {told}").contains("Zq7x") && project.find(&"Zq7x".repeat(17)).is_empty());
}
