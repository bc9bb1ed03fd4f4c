//! The loop, and what each tool tells the model.

#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::scripted::{PROTOCOLS, USAGE};

#[test]
fn a_task_searches_reads_edits_and_runs_on_both_protocols() {
    for protocol in PROTOCOLS {
        let project = Project::indexed(&[BILLING]);
        let llm = Scripted::new([
            Turn::call("search", json!({"query": "refund window"})).reasoning("Look first."),
            call(read("docs/billing.md")),
            call(edit("docs/billing.md", "14 days", "30 days")),
            call(bash("grep -c '30 days' docs/billing.md")),
            Turn::call("search", json!({"query": "refund window"})),
            Turn::text("I changed the refund window. Refunds are granted within 30 days of purchase. [3]"),
        ]);
        let mut command =
            project.command(&["agent", "Make refunds last 30 days", "--json", "--allow", "edit,bash"]);
        let run = Run::of(command.args(llm.args(protocol)).spawn().unwrap()).succeeded();

        let sent = llm.sent();
        assert_has(&sent[0].system(), &[project.root().to_str().unwrap(), std::env::consts::OS]);
        assert_has(&sent[0].system(), &[&chrono::Local::now().format("%Y-%m-").to_string()]);
        let told = sent[5].tool_results();
        assert_has(&told[0], &["[1] docs/billing.md:", "Billing", "5|Refunds are granted within 14 days"]);
        assert_has(&told[1], &["[2] docs/billing.md:1-6\n1|# Billing\n"]);
        assert_has(&told[2], &["edited docs/billing.md at line 5"]);
        assert!(told[3].starts_with("exit status 0\n1"), "{told:?}");
        assert_has(&told[4], &["within 30 days"]);
        assert_lacks(&told[4], &["already made"]);
        assert_has(&sent[5].body.to_string(), &["Look first."]);

        assert_has(
            &run.stdout,
            &[r#""type":"preview""#, r"-Refunds are granted within 14", r#""type":"tool_result""#],
        );
        let answer = run.json();
        assert_eq!((&answer["status"], &answer["rejected"]), (&json!("answered"), &json!([])), "{answer}");
        assert_has(answer["answer"].as_str().unwrap(), &["I changed the refund window.", "30 days"]);
        assert_eq!(answer["citations"][0]["start_line"], 5);
        project.assert_in_place(&answer["citations"][0], "quote");
        assert_eq!(answer["usage"]["input_tokens"], 6 * USAGE.0);
    }
}

#[test]
fn the_loop_ends_at_its_step_limit_and_nudges_a_repeated_call() {
    let project = Project::new(&[BILLING]);
    let llm = Scripted::answering(|_| call(read("docs/billing.md")));
    let run = run(&project, &llm, &["agent", "Loop", "--json", "--max-steps", "3"]);
    assert_eq!((run.status, &run.json()["status"], llm.sent().len()), (1, &json!("step_limit"), 3));
    let told = llm.sent()[2].tool_results();
    assert_lacks(&told[0], &["already made"]);
    assert_has(&told[1], &["already made this exact call"]);
}

#[test]
fn bad_calls_go_back_to_the_model() {
    let calls = [
        (("read", json!(r#"{"path": "docs"#)), "not valid JSON"),
        (("read", json!([1])), "must be a JSON object"),
        (("read", json!({"file": "a"})), "unknown field `file`"),
        (("read", json!({"path": "docs/billing.md", "offset": 99})), "has 6 lines"),
        (("fly", json!({})), "no tool named \"fly\""),
        (("grep", json!({"pattern": "("})), "not a valid regex"),
        (("glob", json!({"pattern": "["})), "not valid"),
        (read("missing.md"), "does not exist"),
        (read("docs"), "is a folder"),
        (write("docs/billing.md", "x"), "exists already"),
        (edit("docs/billing.md", "Refunds", "x"), "more than once (lines 3 and 5)"),
        (edit("docs/billing.md", "absent", "x"), "does not occur"),
    ];
    let project = Project::new(&[BILLING]);
    let told = results(&project, &["--allow", "write,edit"], &calls.clone().map(|(call, _)| call));
    told.iter().zip(calls).for_each(|(told, (_, reason))| assert_has(told, &["error: ", reason]));
    assert_eq!(project.read(BILLING.0), BILLING.1);
}

#[test]
fn a_reply_that_is_cut_or_broken_runs_nothing() {
    let project = Project::new(&[]);
    for (turn, words) in [
        (call(write("a.md", "half")).cut_at_token_limit(), "token limit"),
        (call(write("a.md", "half")).broken_off(), "broke off"),
    ] {
        run(&project, &Scripted::new([turn]), &["agent", "Write", "--allow", "write"]).failed_with(&[words]);
        assert!(!project.path("a.md").exists());
    }
    project.run(&["agent", "Write"]).failed_with(&["--llm"]);
    run(&project, &Scripted::new([]), &["agent", "Write", "--allow", "wrte"])
        .failed_with(&["wrte", "no such tool"]);
}

#[test]
fn files_are_found_listed_and_paged() {
    let long: String = (1..=500).map(|number| format!("line {number}\n")).collect();
    let project = Project::new(&[
        BILLING,
        ("src/long.txt", &long),
        ("中文.md", "连接池耗尽\n"),
        (".gitignore", "*.log"),
    ]);
    project.write("build.log", "Refunds in a log");
    let told = results(
        &project,
        &[],
        &[
            ("grep", json!({"pattern": "refunds (are|in)|耗尽$"})),
            ("grep", json!({"pattern": "line", "glob": "src/**"})),
            ("glob", json!({"pattern": "*.md"})),
            ("list_dir", json!({"path": "."})),
            read("src/long.txt"),
            ("read", json!({"path": "src/long.txt", "offset": 499, "limit": 5})),
        ],
    );
    assert!(told[0].starts_with(
        "[1] docs/billing.md:5\n5|Refunds are granted within 14 days of purchase.\n[2] 中文.md:1"
    ));
    assert_has(&told[1], &["20|line 20", "only the first 20"]);
    assert!(told[2].starts_with("docs/billing.md\n中文.md\n("), "{}", told[2]);
    assert_has(&told[3], &["[dir] docs/\n[dir] src/\n", "[file] 中文.md"]);
    assert_has(&told[4], &["400|line 400\n(500 lines in all; go on with offset 401)"]);
    assert_has(&told[5], &[":499-500\n499|line 499\n500|line 500\n(checkpoint"]);
}

#[test]
fn an_edit_keeps_line_ends_encoding_and_permissions() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let project = Project::new(&[("run.sh", "\u{feff}one\r\ntwo\r\nthree")]);
    project.write("wide.txt", utf16("\u{feff}退款 14\r\n"));
    project.write("stray.txt", b"caf\xe9 14\n");
    #[cfg(unix)]
    std::fs::set_permissions(project.path("run.sh"), PermissionsExt::from_mode(0o750)).unwrap();
    let calls = [
        edit("run.sh", "one\ntwo", "1\n2\n2b"),
        edit("wide.txt", "14", "三十"),
        edit("stray.txt", "14", "30"),
    ];
    let told = results(&project, &["--allow", "edit"], &calls);

    assert_eq!(project.read("run.sh"), "\u{feff}1\r\n2\r\n2b\r\nthree");
    #[cfg(unix)]
    assert_eq!(project.path("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(std::fs::read(project.path("wide.txt")).unwrap(), utf16("\u{feff}退款 三十\r\n"));
    assert_has(&told[2], &["not valid UTF-8"]);
}

#[test]
fn a_long_output_keeps_its_ends_and_its_errors() {
    let script = "seq 1 500; echo 'ERROR: in the middle' >&2; seq 502 1000; exit 3";
    let told = results(&Project::new(&[]), &["--allow", "bash"], &[bash(script)]);
    assert!(told[0].starts_with("exit status 3\n1\n2\n"));
    assert_has(
        &told[0],
        &["\n50\n[… 450 lines left out]\nERROR: in the middle\n[… 479 lines left out]\n981\n", "\n1000\n"],
    );
}

#[test]
fn a_call_that_reads_does_not_overtake_an_earlier_change() {
    let step = call(write("a.md", "fresh")).and_call("read", json!({"path": "a.md"}));
    let llm = Scripted::new([step, Turn::text("Done.")]);
    run(&Project::new(&[]), &llm, &["agent", "Write", "--allow", "write"]).succeeded();
    assert_has(&llm.sent()[1].tool_results()[1], &["1|fresh"]);
}

#[test]
fn endless_lines_and_endless_output_are_bounded() {
    let project = Project::new(&[("wall.md", &"连接池耗尽".repeat(8_000))]);
    let calls = [
        read("wall.md"),
        ("grep", json!({"pattern": "耗尽"})),
        ("bash", json!({"command": "yes 字", "timeout": 1})),
    ];
    let told = results(&project, &["--allow", "bash"], &calls);
    for (told, expected) in told.iter().zip(["line 1 is cut short", "wall.md:1", "lines left out"]) {
        assert_has(told, &[expected]);
        assert!(told.chars().count() < 12_100);
    }
}
