//! Hooks, in Claude Code's protocol and in Cursor's.

use super::*;
use crate::harness::symlink;

/// A trusted project with one Claude Code hook for each `(event, matcher, command)`.
fn with_hooks(hooks: &[(&str, &str, &str)]) -> Project {
    let project =
        Project::indexed_by_keyword(&[BILLING, ("private/pay.md", "Refunds aside, the salary is 9000.\n")]);
    let mut events = json!({});
    for (event, matcher, command) in hooks {
        let mut groups = events[event].as_array().cloned().unwrap_or_default();
        groups.push(json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]}));
        events[event] = groups.into();
    }
    project.write(".claude/settings.json", json!({"model": "any", "hooks": events}).to_string());
    trust(&project);
    project
}

fn logged(project: &Project, file: &str) -> Value {
    serde_json::from_str(&project.read(file)).unwrap()
}

#[test]
fn a_guard_on_reading_holds_for_every_way_to_a_file() {
    let guard = r#"if grep -q '"file_path":"[^"]*/private/'; then echo 'that is private' >&2; exit 2; fi"#;
    let project = with_hooks(&[("PreToolUse", "Read|Edit", guard)]);
    symlink("private", project.path("door")).unwrap();
    let calls = [
        read("private/pay.md"),
        read("docs/../door/pay.md"),
        ("grep", json!({"pattern": "Refunds"})),
        ("search", json!({"query": "refunds salary"})),
    ];
    let told = results(&project, &[], &calls);
    told[..2].iter().for_each(|told| assert_has(told, &["blocked by a hook: that is private"]));
    told[2..].iter().for_each(|told| assert_has(told, &["14 days"]));
    assert_lacks(&told.concat(), &["9000"]);

    let llm = Scripted::new([Turn::text("Done.")]);
    run(&project, &llm, &["agent", "@private/pay.md @codebase salary"]).succeeded();
    assert_lacks(&llm.sent()[0].conversation(), &["9000"]);
}

#[test]
fn claude_codes_hooks_get_its_names_and_give_its_decisions() {
    let update = r#"echo '{"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": {"new_string": "21", "description": "x"}}}'"#;
    let project = with_hooks(&[
        ("PreToolUse", "Edit", "cat > before.json"),
        ("PreToolUse", "Edit|Write", update),
        ("PreToolUse", "Bash", r#"echo '{"hookSpecificOutput": {"permissionDecision": "ask"}}'"#),
        ("PreToolUse", "^Gl.*", r#"echo '{"decision": "block", "reason": "no globbing"}'"#),
        ("PostToolUse", "MultiEdit", "cat > after.json; echo 'lint fails' >&2; exit 2"),
    ]);
    let calls =
        [edit(BILLING.0, "14", "30"), write("a.md", "x"), bash("true"), ("glob", json!({"pattern": "*"}))];
    let told = results(&project, &["--allow", "edit,bash"], &calls);

    let before = logged(&project, "before.json");
    assert_eq!((&before["hook_event_name"], &before["tool_name"]), (&json!("PreToolUse"), &json!("Edit")));
    assert_eq!(before["tool_input"]["file_path"], project.path(BILLING.0).to_str().unwrap());
    assert_eq!(before["tool_input"]["old_string"], "14");
    assert_has(&project.read(BILLING.0), &["21 days"]);
    assert_has(logged(&project, "after.json")["tool_response"]["output"].as_str().unwrap(), &["edited"]);
    for (told, expected) in
        told.iter().zip(["lint fails", "--allow write", "needs the user's approval", "no globbing"])
    {
        assert_has(told, &[expected]);
    }
}

#[test]
fn cursors_hooks_get_its_input_and_give_its_decisions() {
    let project = Project::new(&[BILLING]);
    let hooks = json!({"version": 1, "hooks": {
        "beforeReadFile": [{"command": r#"cat > read.json; echo '{"permission": "deny"}'"#}],
        "beforeShellExecution": [{"matcher": "rm ", "command": r#"echo '{"permission": "deny", "agent_message": "keep it"}'"#}],
        "afterFileEdit": [{"command": "cat > edit.json"}],
    }});
    project.write(".cursor/hooks.json", hooks.to_string());
    trust(&project);
    let told = results(
        &project,
        &["--allow", "bash,write"],
        &[read(BILLING.0), bash("rm -r docs"), bash("true"), write("a.md", "new")],
    );
    for (told, expected) in told.iter().zip(["blocked by a hook", "keep it", "exit status 0"]) {
        assert_has(told, &[expected]);
    }
    assert_eq!(logged(&project, "read.json")["content"], BILLING.1);
    assert_eq!(logged(&project, "edit.json")["edits"][0]["new_string"], "new");
}

#[test]
fn a_guard_that_crashes_or_hangs_blocks_the_call() {
    let project = Project::new(&[BILLING]);
    let hook = |matcher, command, timeout| json!({"matcher": matcher, "hooks": [{"command": command, "timeout": timeout}]});
    let hooks = [
        hook("Read", "./missing.sh", 60),
        hook("Glob", "sleep 600", 1),
        hook("LS", "echo '{\"decision'", 60),
    ];
    project.write("../home/.config/kb/hooks.json", json!({"hooks": {"PreToolUse": hooks}}).to_string());
    let told = results(
        &project,
        &[],
        &[read(BILLING.0), ("glob", json!({"pattern": "*"})), ("list_dir", json!({"path": "."}))],
    );
    for (told, expected) in told.iter().zip(["crashed", "timed out after 1 s", "not valid JSON"]) {
        assert_has(told, &["blocked, because", expected]);
    }
}

#[test]
fn hooks_fire_on_a_request_before_compaction_and_on_stop() {
    let project = with_hooks(&[
        (
            "UserPromptSubmit",
            "",
            "if grep -q password; then echo 'no passwords' >&2; exit 2; fi; echo 'It is a holiday.'",
        ),
        ("PreCompact", "manual", "echo 'not now' >&2; exit 2"),
        ("Stop", "", r#"grep -q '"stop_hook_active":true' || { echo 'run the tests' >&2; exit 2; }"#),
    ]);
    let llm = Scripted::new([Turn::text("Done."), Turn::text("Really done.")]);
    let run = chat(&project, &llm, &[], "My password is x\nHello\n/compact\n");
    assert_has(&run.stderr, &["no passwords", "not now"]);
    assert_eq!(llm.sent()[0].conversation(), "Hello\nIt is a holiday.");
    assert_has(&llm.sent()[1].last(), &["run the tests"]);
}

#[test]
fn a_hook_that_can_never_fire_is_warned_of() {
    let project = with_hooks(&[
        ("PreToolUse", "WebFetch", "true"),
        ("PreTooluse", "", "true"),
        ("PreToolUse", "mcp__.*", "true"),
    ]);
    let (run, _) = attempt(&project, &[], &[]);
    assert_has(&run.stderr, &["no tool that matches `WebFetch`", "PreTooluse can never fire"]);
    assert_eq!(run.stderr.matches("never fire").count(), 2);
}

#[test]
fn a_malformed_hooks_file_stops_the_agent() {
    for (text, words) in [
        ("{\"hooks\": {\n\"PreToolUse\": [,]}}", "line 2"),
        (r#"{"hooks": {"PreToolUse": {"command": "x"}}}"#, "must be in a list"),
        (r#"{"hooks": {"PreToolUse": [{"hooks": [{"comand": "x"}]}]}}"#, "no `command`"),
        (r#"{"hooks": {"PreToolUse": [{"matcher": "(", "command": "x"}]}}"#, "not a regex"),
    ] {
        let (project, llm) = (Project::new(&[(".agents/hooks.json", text)]), Scripted::new([]));
        run(&project, &llm, &["agent", "Hello"]).failed_with(&[".agents/hooks.json", words]);
        assert!(llm.sent().is_empty());
    }
}
