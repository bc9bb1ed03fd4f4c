//! The journal of a run: no finished step runs twice, and none that was cut off runs again unasked.

use super::*;
use crate::harness::{eventually, files_under};

const RESUME: [&str; 5] = ["run", "--resume", "--allow", "bash", "--json"];

fn resume(project: &Project, flags: &[&str]) -> Value {
    project.run(&[&RESUME[..], flags].concat()).json()
}

/// Each item is logged. Then the second does `then`, until there is a file called `mended`.
fn three_items(then: &str) -> Project {
    let command = format!("echo {{{{ item }}}} >> log; [ {{{{ item }}}} != b ] || [ -e mended ] || {then}");
    with_flow(&format!(
        "[[step]]\nid = 'each'\nfor_each = \"['a', 'b', 'c']\"\ntool = 'bash'\nwith.command = '{command}'\n"
    ))
}

#[test]
fn a_step_that_was_cut_off_while_acting_is_repeated_only_on_request() {
    for (answer, expected) in [("--yes", "a\nb\nb\nc\n"), ("--no", "a\nb\nc\n")] {
        let project = three_items("sleep 600");
        let running = project.start(&["run", "flow", "--allow", "bash"]);
        eventually(|| std::fs::read_to_string(project.path("log")).is_ok_and(|log| log == "a\nb\n"));
        project.run(&RESUME).failed_with(&["in use by another kb"]);
        drop(running);
        project.write("mended", "");
        project.run(&[&RESUME[..], &["--yes"]].concat()).failed_with(&["is not waiting"]);

        let waiting = resume(&project, &[]);
        assert_has(&waiting["question"].to_string(), &["was cut off", "echo 'b' >> log"]);
        assert_eq!(project.read("log"), "a\nb\n");
        assert_eq!(resume(&project, &[answer])["status"], "finished");
        assert_eq!(project.read("log"), expected);
        project.run(&["run", "--resume", waiting["id"].as_str().unwrap()]).failed_with(&["has finished"]);
    }
}

#[test]
fn a_failed_step_runs_again_unless_its_tool_gave_no_verdict() {
    let project = three_items("exit 3");
    project
        .run(&["run", "flow", "--allow", "bash"])
        .failed_with(&["line 2", "`each` failed: item 2: exit status 3"]);
    project.write("mended", "");
    // A kill may cut the last line short.
    let journal = files_under(&project.path(".kb/runs")).remove(0);
    std::fs::write(&journal, std::fs::read_to_string(&journal).unwrap() + "{\"fini").unwrap();
    assert_eq!(resume(&project, &[])["status"], "finished");
    assert_eq!(project.read("log"), "a\nb\nb\nc\n");

    let project =
        with_flow("[[step]]\nid = 'slow'\ntool = 'bash'\nwith = { command = 'sleep 600', timeout = 0.1 }");
    project.run(&["run", "flow", "--allow", "bash"]).failed_with(&["timed out"]);
    assert_eq!(resume(&project, &[])["status"], "waiting");
}

#[test]
fn a_yes_covers_only_the_question_that_was_shown() {
    let flow = |text: &str| {
        format!(
            "[[step]]\nid = 'one'\napprove = '{text}'\n[[step]]\nid = 'two'\ntool = 'write'\nwith = {{ path = 'a', content = 'a' }}"
        )
    };
    let project = with_flow(&flow("Pay 5?"));
    assert_has(&project.run(&["run", "flow"]).stderr, &["Pay 5?", "--yes"]);
    project.write(".agents/workflows/flow.toml", flow("Pay 500?"));
    assert_eq!(resume(&project, &["--yes"])["question"]["preview"], "Pay 500?");
    assert_eq!(resume(&project, &["--yes"])["question"]["text"], "Allow write?");
    assert!(!project.path("a").exists());
    assert_eq!(resume(&project, &["--yes"])["status"], "finished");
    assert_eq!(project.read("a"), "a");
}

#[test]
fn an_agent_that_has_acted_is_not_started_again_unasked() {
    let project = with_flow("[[step]]\nid = 'work'\nagent = 'Do it'");
    let llm =
        Scripted::new([Turn::error(400, "not now"), Turn::call("bash", json!({"command": "echo a >> log"}))]);
    run_with(&project, &llm, "openai", &["run", "flow"]).failed_with(&["not now"]);
    run_with(&project, &llm, "openai", &RESUME).failed_with(&["the script has ended"]);
    assert_has(
        &run_with(&project, &llm, "openai", &RESUME).json()["question"].to_string(),
        &["echo a >> log"],
    );
    assert_eq!((llm.sent().len(), &*project.read("log")), (3, "a\n"));
}

#[test]
fn a_damaged_or_newer_journal_is_named() {
    let project = with_flow("[[step]]\nid = 'one'\napprove = '?'");
    project.run(&["run", "flow"]);
    let journal = files_under(&project.path(".kb/runs")).remove(0);
    let whole = std::fs::read_to_string(&journal).unwrap();
    for (from, to, words) in
        [("waiting", "w", "line 3: the run is damaged"), ("\"version\":1", "\"version\":2", "newer kb")]
    {
        std::fs::write(&journal, whole.replace(from, to)).unwrap();
        project.run(&RESUME).failed_with(&[words]);
    }
}

#[test]
fn an_answer_needs_the_id_where_several_runs_wait() {
    let project = with_flow("[[step]]\nid = 'pay'\napprove = 'Pay {{ input }}?'");
    let [first, second] = ["5", "500"].map(|sum| project.run(&["run", "flow", sum, "--json"]).json());
    let [first, second] = [&first, &second].map(|report| report["id"].as_str().unwrap());
    project.run(&["run", "--resume", "--yes"]).failed_with(&[first, second, "--resume ID"]);
    project.run(&["run", "--resume", first, "--yes"]).succeeded();
    assert_eq!(resume(&project, &[])["question"]["preview"], "Pay 500?");
    assert_eq!(resume(&project, &["--yes"])["status"], "finished");
}

#[test]
fn a_no_holds_though_the_call_is_now_allowed() {
    let project = with_flow("[[step]]\nid = 'make'\ntool = 'bash'\nwith.command = 'touch made'");
    assert_eq!(project.run(&["run", "flow", "--json"]).json()["question"]["kind"], "allow");
    assert_eq!(resume(&project, &["--no"])["status"], "declined");
    assert!(!project.path("made").exists());
}

#[test]
fn a_finished_item_does_not_run_again_in_another_position() {
    let project = three_items("exit 3");
    project.run(&["run", "flow", "--allow", "bash"]).failed_with(&["item 2"]);
    let file = ".agents/workflows/flow.toml";
    project.write(file, project.read(file).replace("['a', 'b', 'c']", "['c', 'a', 'c', 'a']"));
    assert_eq!(resume(&project, &[])["status"], "finished");
    assert_eq!(project.read("log"), "a\nb\nc\nc\na\n");
}
