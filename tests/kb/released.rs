//! What a release stored opens, whole, in this one. The fixtures were made by the release itself.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::{Project, files_under, paths, symlink};
use crate::publishing::machine;
use crate::scripted::{Scripted, Turn};
use crate::web::Served;

const RELEASES: [&str; 2] = ["6b309c0", "5916a19"];
/// Where `make.py` had the release work.
const MADE_IN: &str = "/tmp/kb-released";
const REFUNDS: &str = "Refunds are granted within 14 days of purchase.";

/// The fixture as if it had been made here. Only what is filed under an absolute path is changed.
fn released(commit: &str) -> Project {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/released").join(commit);
    let project = machine(&[]);
    let workspace = blake3::hash(project.root().as_os_str().as_encoded_bytes()).to_hex();
    for file in files_under(&fixture) {
        let parts: Vec<_> =
            file.strip_prefix(&fixture).unwrap().iter().map(|part| part.to_str().unwrap()).collect();
        let path = match &parts[..] {
            ["config", "kb", "trust-1", _, name] => {
                format!("home/.config/kb/trust-1/{}/{name}", &workspace[..32])
            }
            ["config", rest @ ..] => format!("home/.config/{}", rest.join("/")),
            ["cache", "snapshots-1", _, rest @ ..] => {
                format!(
                    "home/cache/snapshots-1/{}/{}",
                    cache_name(&beside(&project, "share")),
                    rest.join("/")
                )
            }
            _ => parts.join("/"),
        };
        let mut bytes = fs::read(&file).unwrap();
        if file.ends_with("collections.toml") {
            let here = project.root().parent().unwrap().to_str().unwrap().to_owned();
            bytes = String::from_utf8(bytes).unwrap().replace(MADE_IN, &here).into();
        }
        project.write(&format!("../{path}"), bytes);
        // git does not keep this.
        #[cfg(unix)]
        fs::set_permissions(beside(&project, &path), std::os::unix::fs::PermissionsExt::from_mode(0o600))
            .unwrap();
    }
    project
}

fn beside(project: &Project, path: &str) -> PathBuf {
    project.root().with_file_name(path)
}

/// What 5916a19 calls a reader's copy of the snapshots in a folder.
fn cache_name(share: &Path) -> String {
    let url = share.as_os_str().as_encoded_bytes();
    let hash = blake3::Hasher::new().update(&(url.len() as u64).to_le_bytes()).update(url).finalize();
    format!("{:016x}", u64::from_le_bytes(hash.as_bytes()[..8].try_into().unwrap()))
}

/// The id of the saved conversation or run that holds the words.
fn journal_with(project: &Project, folder: &str, words: &str) -> String {
    let mut journals = files_under(&project.path(folder)).into_iter();
    let journal = journals.find(|file| fs::read_to_string(file).unwrap().contains(words)).unwrap();
    journal.file_stem().unwrap().to_str().unwrap().to_owned()
}

#[test]
fn its_index_answers_at_once_and_keeps_its_vectors() {
    for commit in RELEASES {
        let project = released(commit);
        let answer = project.run(&["ask", "How many seats does Plan77 have?", "--json"]).succeeded().json();
        assert!(answer["answer"].as_str().unwrap().contains("| Plan | Seats |\n| Plan77 | 77 |"), "{answer}");
        assert_eq!(paths(&project.search("dog exercise", &["--mode", "vector"]))[0], "docs/pets.md");
    }
    // Only the front matter, which had no chunk in the first release, is new to the model.
    for (commit, expected) in RELEASES.into_iter().zip([[3, 1], [4, 0]]) {
        let report = released(commit).run(&["index", "--json"]).succeeded().json();
        assert_eq!(json!([report["files"], report["embedded"]]), json!(expected));
    }
}

#[test]
fn its_index_answers_while_another_process_holds_it() {
    for commit in RELEASES {
        let project = released(commit);
        let locks =
            files_under(&project.path(".kb/index")).into_iter().filter(|file| file.ends_with("write.lock"));
        let held: Vec<_> = locks.map(|file| fs::File::open(file).unwrap()).collect();
        assert_eq!(held.iter().map(|file| file.lock().unwrap()).count(), 1);
        let answer =
            project.run(&["ask", "How long do I have to ask for a refund?", "--json"]).succeeded().json();
        assert_eq!(answer["citations"][0]["quote"], REFUNDS);
        project.assert_in_place(&answer["citations"][0], "quote");
    }
}

#[test]
fn its_conversation_notes_and_trust_carry_on() {
    for commit in RELEASES {
        let project = released(commit);
        let llm = Scripted::new([Turn::text(format!("{REFUNDS} [1]"))]);
        let model = llm.args("openai");
        let id = journal_with(&project, ".kb/conversations", "Ada");
        let arguments = [&["chat", "--resume", &id][..], &model.each_ref().map(String::as_str)].concat();
        let run = project.run_with_input(&arguments, "/sources\nSay that again.\n").succeeded();
        assert_eq!(run.stdout.matches("docs/billing.md:8").count(), 2, "{run:?}");
        let sent = &llm.sent()[0];
        assert!(sent.conversation().contains("How long do I have for a refund?"));
        assert!(sent.system().contains("The user's name is Ada."));
        assert!(project.path("by-hook").exists(), "the trusted hook did not run");

        project.write("../outside/diary.md", "zanzibar");
        symlink("../../outside", project.path("docs/door")).unwrap();
        assert_eq!(project.find("zanzibar"), ["docs/door/diary.md"]);
    }
}

#[test]
fn the_page_admits_its_key_and_shows_its_conversations_whole() {
    let project = released("5916a19");
    let served = Served::start(&project, &[]);
    let key = project.read("../home/.config/kb/web-1/key");
    assert_eq!(served.without_token(&format!("/api/files?token={key}")).status(), 200);
    assert_eq!(served.json("/api/conversations")["conversations"].as_array().unwrap().len(), 3);
    let turns = |words: &str| {
        let id = journal_with(&project, ".kb/conversations", words);
        served.json(&format!("/api/conversations/{id}"))["turns"].clone()
    };
    let has = |turn: &Value, field: &str, words: &str| {
        assert!(turn[field].to_string().contains(words), "{field} lacks {words}: {turn}");
    };

    for turn in ["Ada", "When are refunds granted?"].map(|words| turns(words)[0].clone()) {
        has(&turn, "markdown", &format!("{REFUNDS} [1]"));
        has(&turn, "markdown", "Here is what I found: [unchecked]");
        has(&turn, "rejected", "90 days");
        has(&turn, "html", "data-marker");
        assert!(!turn["html"].to_string().contains("90 days"), "{turn}");
        project.assert_in_place(&turn["citations"][0], "quote");
    }
    let quoted = turns("Where is retry_delay defined?");
    has(&quoted[0], "html", "<td>Plan77");
    has(&quoted[1], "html", "def retry_delay(attempt):");
    assert_eq!(quoted[2]["status"], "not_found");
}

#[test]
fn its_waiting_run_goes_on_and_its_workflow_runs_anew() {
    let project = released("5916a19");
    let finished = journal_with(&project, ".kb/runs", "puppies need");
    project.run(&["run", "--resume", &finished]).failed_with(&["has finished"]);
    project.run(&["run", "--resume", "--yes", "--allow", "bash"]).succeeded();
    assert_eq!(project.read("answers"), format!("{REFUNDS} [1] docs/billing.md\n"));
    assert!(!project.path("counted").exists(), "a finished step ran again");

    let again =
        project.run(&["run", "reply", "How often do puppies need a walk?", "--allow", "bash", "--json"]);
    assert!(again.json()["question"]["preview"].to_string().contains("twice a day"), "{again:?}");
    assert_eq!(project.read("counted"), "a\nb\n");
}

#[test]
fn its_settings_and_questions_hold() {
    let project = released("5916a19");
    let report =
        project.run(&["eval", "questions.toml", "--json", "--fail-below=correct=1"]).succeeded().json();
    assert_eq!(report["questions"], 2);
    let llm = Scripted::new([Turn::text(format!("{REFUNDS} [1]"))]);
    let model = llm.args("openai");
    let arguments =
        [&["ask", "When are refunds granted?"][..], &model.each_ref().map(String::as_str)].concat();
    project.run(&arguments).succeeded();
    assert_eq!(llm.sent()[0].body["temperature"], 0.25);
}

#[test]
fn its_collections_answer_from_the_share_alone_and_from_the_cache_alone() {
    for gone in ["home/cache/snapshots-1", "share"] {
        let project = released("5916a19");
        fs::remove_dir_all(beside(&project, gone)).unwrap();
        let hits = |query: &str, mode: &str| {
            project.run(&["search", query, "--in", "all", "--mode", mode, "--json"]).json()["hits"].clone()
        };
        let leave = hits("time off work", "vector")[0].clone();
        assert!(leave["text"].to_string().contains("25 days") && leave["snapshot"]["number"] == 2, "{leave}");
        assert_eq!(leave["snapshot"]["offline"] == true, gone == "share");
        assert_eq!(hits("holiday", "keyword").as_array().unwrap().len(), 1);
        assert_eq!(hits("obsolete", "keyword"), json!([]));
        assert_eq!(hits("garden tools", "vector")[0]["path"], "tools.md");
        assert_eq!(hits("puppies", "keyword")[0]["collection"], "own");
        let claim = "Everyone gets 25 days of holiday.";
        project.run(&["verify", claim, "--in", "team", "--source", "team://leave.md:3"]).succeeded();
    }
}

#[test]
fn its_snapshots_can_be_published_over() {
    let project = released("5916a19");
    project.write("../team/new.md", "Invoices go out monthly.\n");
    project.run(&["-C", "../team", "index", ".", "--vectors-from", "../share"]).succeeded();
    let report = project.run(&["-C", "../team", "publish", "../share", "--yes", "--json"]).succeeded().json();
    assert_eq!([&report["snapshot"]["number"], &report["added"], &report["removed"]], [3, 1, 0]);
    for (word, path) in [("invoices", "new.md"), ("Datadog", "costs.csv"), ("holiday", "leave.md")] {
        let found = project.run(&["search", word, "--in", "team", "--mode=keyword", "--json"]).json();
        assert_eq!(found["hits"][0]["path"], path);
    }
}
