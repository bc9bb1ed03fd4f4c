//! `kb chat`, and saved conversations.

use super::*;
use crate::harness::{Running, eventually};
#[cfg(unix)]
use crate::terminal::Terminal;

fn journal(project: &Project) -> std::path::PathBuf {
    project.path(".kb/conversations").read_dir().unwrap().next().unwrap().unwrap().path()
}

#[test]
fn mentions_and_commands_work_in_a_chat() {
    let project = Project::indexed(&[BILLING, ("a b.md", "The office opens at nine.\n")]);
    project.write_user_config("[prices.\"openai/scripted\"]\ninput = 1000.0\noutput = 1000.0\n");
    let llm = Scripted::new([
        Turn::text("The office opens at nine. [1]"),
        Turn::text("I see."),
        Turn::text("They asked about the office."),
        Turn::text("Hello."),
    ]);
    let lines = "When does @\"a b.md\" open?\n/sources\n/cost\n@codebase refunds\n/compact\n/context\n/help\n/clear\nHi\n";
    let run = chat(&project, &llm, &[], lines).succeeded();

    let sent = llm.sent();
    assert_has(&sent[0].conversation(), &["1|The office opens at nine."]);
    assert_has(&sent[1].last(), &["search(", "within 14 days"]);
    assert_has(
        &run.stdout,
        &["[1] a b.md:1\n    The office opens at nine.", "100 input tokens (40 cached)", "0.1100"],
    );
    assert_has(&run.stdout, &["tokens in all", "/review"]);
    assert_has(&run.stderr, &["compacted the history"]);
    assert_eq!(sent[3].conversation(), "Hi");
}

#[test]
fn a_chat_outlasts_an_error() {
    let llm = Scripted::new([Turn::error(400, "no"), Turn::text("Hello.")]);
    let run =
        chat(&Project::new(&[]), &llm, &[], "/nonsense\nOne\nTwo\n").failed_with(&["2 requests failed"]);
    assert_has(&run.stderr, &["no command or skill called /nonsense"]);
    assert_has(&run.stdout, &["Hello."]);
}

#[test]
fn without_a_model_a_chat_quotes() {
    let project = Project::indexed(&[BILLING]);
    let run = project
        .run_with_input(&["chat"], "How long do I have to ask for a refund? @docs\n/sources\n")
        .succeeded();
    assert_has(&run.stdout, &["within 14 days of purchase.", "[1] docs/billing.md:5"]);
}

#[test]
fn a_killed_conversation_resumes_and_leaves_no_process() {
    let project = Project::indexed(&[BILLING]);
    let llm =
        Scripted::new([call(read(BILLING.0)), call(bash("sleep 600 & echo $! > pid; touch begun; wait"))]);
    let running =
        Running(command(&project, &llm, &["agent", "The first task", "--allow", "bash"]).spawn().unwrap());
    eventually(|| project.path("begun").exists());
    chat(&project, &llm, &["--resume"], "").failed_with(&["in use by another kb"]);
    drop(running);
    eventually(|| !is_running(&project, "pid"));
    let torn = std::fs::read_to_string(journal(&project)).unwrap() + r#"{"entry":{"ki"#;
    std::fs::write(journal(&project), torn).unwrap();

    for _ in 0..2 {
        let llm = Scripted::new([Turn::text("Refunds are granted within 14 days. [1]")]);
        let run = chat(&project, &llm, &["--resume"], "Go on\n").succeeded();
        assert_has(
            &llm.sent()[0].conversation(),
            &["The first task", "14 days", "kb was stopped during this call"],
        );
        assert_has(&run.stdout, &["[1] docs/billing.md:5"]);
    }
    chat(&project, &llm, &["--resume", "../x"], "").failed_with(&["no conversation is called ../x"]);
    std::fs::write(journal(&project), "{\"version\":2}\n").unwrap();
    chat(&project, &llm, &["--resume"], "").failed_with(&["newer kb"]);
}

#[cfg(unix)]
#[test]
fn a_terminal_completes_recalls_and_stops_a_turn() {
    let project = Project::indexed_by_keyword(&[BILLING]);
    let llm = Scripted::new([
        Turn::text("Let me think.\n\nStill").stalled(),
        call(bash("touch begun; sleep 600")),
        Turn::text("Here again."),
    ]);
    let mut terminal = Terminal::run(command(&project, &llm, &["chat", "--allow", "bash"]));
    terminal.expect("> ").press("Read @do\t").expect("docs/").press("b\t").expect("billing.md").press("\r");
    terminal.expect("Let me think.").press("\x03").expect("Stopped.").expect("> ").press("Run it\r");
    eventually(|| project.path("begun").exists());
    terminal.press("\x03").expect("Stopped.").expect("> ").press("\x1b[A").expect("Run it").press(" again\r");
    terminal.expect("Here again.").expect("> ").press("\x04");
    assert_eq!(terminal.expect("kb chat --resume").exit_status(), 0);
    assert_has(&llm.sent()[2].conversation(), &["Read @docs/billing.md", "14 days", "Run it again"]);
}
