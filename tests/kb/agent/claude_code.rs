//! What Claude Code's files may say beyond the basics, and the keys that a command must not see.

use super::*;

fn with_settings(settings: Value) -> Project {
    let project = Project::new(&[BILLING, (".claude/settings.json", &settings.to_string())]);
    trust(&project);
    project
}

#[test]
fn a_hook_runs_only_if_its_condition_holds() {
    let guard = |condition: &str| json!({"if": condition, "command": "exit 2"});
    let project = with_settings(
        json!({"hooks": {"PreToolUse": [{"hooks": [guard("Bash(rm *)"), guard("Edit(*.ts)")]}]}}),
    );
    let calls = [bash("true"), bash("true && rm -r docs"), write("a.md", "x"), write("src/a.ts", "x")];
    let told = results(&project, &["--allow", "bash,write"], &calls);
    assert_eq!(Vec::from_iter(told.iter().map(|told| told.contains("blocked"))), [false, true, false, true]);
}

#[test]
fn an_async_hook_is_not_waited_for_and_decides_nothing() {
    let hook = json!({"async": true, "timeout": 60, "command": "until [ -e a.md ]; do sleep 0.1; done; touch ended; exit 2"});
    let project = with_settings(json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}));
    assert_lacks(&results(&project, &["--allow", "write"], &[write("a.md", "x")])[0], &["blocked"]);
    assert!(project.path("ended").exists());
}

#[test]
fn a_workspace_can_disable_its_own_hooks_and_not_the_users() {
    let guard =
        |tool: &str| json!({"hooks": {"PreToolUse": [{"matcher": tool, "hooks": [{"command": "exit 2"}]}]}});
    let project = with_settings(guard("Read"));
    project.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    project.write("../home/.config/kb/hooks.json", guard("Glob").to_string());
    let told = results(&project, &[], &[read(BILLING.0), ("glob", json!({"pattern": "*"}))]);
    assert!(told[0].contains("14 days") && told[1].contains("blocked"), "{told:?}");
}

#[test]
fn continue_false_ends_the_turn() {
    let halt = json!({"command": r#"cat > input.json; echo '{"continue": false, "stopReason": "enough"}'"#});
    for (event, turn) in [("Stop", Turn::text("Done.")), ("PostToolUse", call(bash("echo hello")))] {
        let project = with_settings(json!({"hooks": {event: [{"hooks": [{"command": "exit 2"}, halt]}]}}));
        let llm = Scripted::new([turn]);
        assert_has(
            &run(&project, &llm, &["agent", "Go on", "--allow", "bash"]).stderr,
            &["ends the turn: enough"],
        );
        assert_eq!(llm.sent().len(), 1);
        let input: Value = serde_json::from_str(&project.read("input.json")).unwrap();
        assert!(
            event == "Stop" || input["tool_response"]["stdout"].as_str().unwrap().trim() == "hello",
            "{input}"
        );
    }
}

#[test]
fn a_plugin_has_a_folder_for_its_data_and_stays_trusted_when_it_writes_there() {
    let command = r#"echo again >> "$CLAUDE_PLUGIN_DATA/log"; cp "$CLAUDE_PLUGIN_DATA/log" seen"#;
    let hooks = json!({"hooks": {"UserPromptSubmit": [{"hooks": [{"command": format!("test -d \"$CLAUDE_PLUGIN_DATA\" || exit; {command}")}]}]}});
    let project = Project::new(&[(".agents/plugins/p/hooks/hooks.json", &hooks.to_string())]);
    trust(&project);
    (0..2).for_each(|_| drop(attempt(&project, &[], &[])));
    assert_eq!(project.read("seen"), "again\nagain\n");
}

#[test]
fn imports_local_rules_numbered_arguments_and_bare_skills_are_read() {
    let project = Project::new(&[
        ("CLAUDE.md", "See @docs/style_guide.md, not `@literal.md`. Ask @ann. Also @../diary.md"),
        ("docs/style_guide.md", "IMPORTED @more.md @../CLAUDE.md"),
        ("docs/more.md", "NESTED"),
        ("literal.md", "UNWANTED"),
        ("../diary.md", "UNWANTED"),
        ("CLAUDE.local.md", "LOCAL"),
        (".claude/skills/move/SKILL.md", "# Move\n\nMoves a page.\n\nMove $0 to $1 for \\$1.00, not $2."),
        (".claude/agents/db.md", "---\ndescription: Queries\nhooks:\n  Stop:\n    - command: x\n---\nBody"),
    ]);
    let llm = Scripted::new([Turn::text("Done.")]);
    let run = run(&project, &llm, &["agent", "/move \"a b\" c"]).succeeded();
    let request = llm.sent()[0].system() + &llm.sent()[0].conversation();
    assert_has(
        &request,
        &["IMPORTED", "NESTED", "LOCAL", "- move: Moves a page.", "Move a b to c for $1.00, not $2."],
    );
    assert_lacks(&request, &["UNWANTED"]);
    assert_has(&run.stderr, &["diary.md is outside", "db.md: kb ignores `hooks`"]);
}

#[test]
fn a_server_has_its_own_time_out_and_its_schemas_are_made_plain() {
    let reply = |id: &str, result: Value| {
        format!(r#"printf '{{"jsonrpc":"2.0","id":%s,"result":{result}}}\n' "{id}""#)
    };
    let schema = json!({"anyOf": [{"properties": {"a": {"type": "string"}}}, {"properties": {"b": {"type": "string"}}}]});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}});
    let script = format!(
        r#"while read -r line; do id=${{line#*'"id":'}}; id=${{id%%[,\}}]*}}; case $line in *'"initialize"'*) {};; *tools/list*) {};; esac; done"#,
        reply("$id", hello),
        reply("$id", json!({"tools": [{"name": "hang", "inputSchema": schema}]})),
    );
    let servers = json!({"mcpServers": {"s": {"command": "sh", "args": ["server.sh"], "timeout": 1000}}});
    let project = Project::new(&[("server.sh", &script), (".mcp.json", &servers.to_string())]);
    trust(&project);
    let llm = Scripted::new([Turn::call("mcp__s__hang", json!({})), Turn::text("Done.")]);
    run(&project, &llm, &["agent", "Go on", "--allow", "mcp__s"]).succeeded();
    let tools = llm.sent()[0].body["tools"].to_string();
    assert!(
        tools.contains(r#""properties":{"a":{"type":"string"},"b""#) && !tools.contains("anyOf"),
        "{tools}"
    );
    assert_has(&llm.sent()[1].last(), &["within 1 s"]);
}

#[test]
fn a_command_sees_no_key_of_the_hub_or_the_embedding_server() {
    let mut project = Project::new(&[]);
    ["HF_TOKEN", "KB_EMBEDDINGS_KEY", "KEPT"].iter().for_each(|variable| project.set(variable, "value"));
    assert_has(
        &results(&project, &["--allow", "bash"], &[bash("echo \"<$HF_TOKEN|$KB_EMBEDDINGS_KEY|$KEPT>\"")])[0],
        &["<||value>"],
    );
}
