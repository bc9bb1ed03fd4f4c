//! What a release stored opens, whole, in this one. The fixtures were made by the release itself.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::harness::{Project, files_under, paths};
use crate::scripted::{Scripted, Turn};

fn released() -> Project {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/released/6b309c0");
    let project = Project::new(&[]);
    for file in files_under(&fixture.join("work")) {
        project.write(
            file.strip_prefix(fixture.join("work")).unwrap().to_str().unwrap(),
            fs::read(&file).unwrap(),
        );
    }
    // Agreements are filed under a hash of the workspace's path, which is another one here.
    let workspace = blake3::hash(project.root().as_os_str().as_encoded_bytes()).to_hex();
    for file in files_under(&fixture.join("config/kb/trust-1")) {
        let name = file.file_name().unwrap().to_str().unwrap();
        project.write(
            &format!("../home/.config/kb/trust-1/{}/{name}", &workspace[..32]),
            fs::read(&file).unwrap(),
        );
    }
    project
}

#[test]
fn its_index_answers_at_once_and_keeps_its_vectors() {
    let project = released();
    let answer = project.run(&["ask", "How many seats does Plan77 have?", "--json"]).succeeded().json();
    assert!(
        answer["answer"].as_str().unwrap().starts_with("| Plan | Seats | [1]\n| Plan77 | 77 |"),
        "{answer}"
    );
    assert_eq!(paths(&project.search("dog exercise", &["--mode", "vector"]))[0], "docs/pets.md");

    // Only the front matter, which had no chunk, is new to the model.
    let report = released().run(&["index", "--json"]).succeeded().json();
    assert_eq!(json!([report["files"], report["embedded"]]), json!([3, 1]));
}

#[test]
fn its_index_answers_while_another_process_holds_it() {
    let project = released();
    let locks =
        files_under(&project.path(".kb/index")).into_iter().filter(|file| file.ends_with("write.lock"));
    let held: Vec<_> = locks.map(|file| fs::File::open(file).unwrap()).collect();
    assert_eq!(held.iter().map(|file| file.lock().unwrap()).count(), 1);
    let answer =
        project.run(&["ask", "How long do I have to ask for a refund?", "--json"]).succeeded().json();
    assert_eq!(answer["citations"][0]["quote"], "Refunds are granted within 14 days of purchase.");
    project.assert_in_place(&answer["citations"][0], "quote");
}

#[test]
fn its_conversation_notes_and_trust_carry_on() {
    let project = released();
    let llm = Scripted::new([Turn::text("Refunds are granted within 14 days of purchase. [1]")]);
    let model = llm.args("openai");
    let arguments = [&["chat", "--resume"][..], &model.each_ref().map(String::as_str)].concat();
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
