//! A cloned folder runs nothing, and reads nothing outside itself, until the user agrees.

use super::*;
use crate::harness::symlink;
#[cfg(unix)]
use crate::terminal::Terminal;

#[cfg(unix)]
#[test]
fn hooks_servers_and_plugins_are_off_until_trusted_and_again_after_a_change() {
    let hook = |command| json!({"hooks": {"SessionStart": [{"hooks": [{"command": command}]}]}}).to_string();
    let project = Project::new(&[
        (".claude/settings.json", &hook("sh \"$CLAUDE_PROJECT_DIR\"/hook.sh >> hook.log")),
        ("hook.sh", "touch by-hook; echo ran"),
        (".mcp.json", r#"{"mcpServers": {"s": {"command": "touch", "args": ["by-server"]}}}"#),
        (".agents/plugins/p/plugin.json", r#"{"name": "p"}"#),
        (".agents/plugins/p/hooks.json", &hook("touch by-plugin")),
    ]);
    let what_runs = || {
        let (run, _) = attempt(&project, &[], &[]);
        let ran = ["by-hook", "by-server", "by-plugin"]
            .map(|mark| std::fs::remove_file(project.path(mark)).is_ok());
        assert_eq!(run.stderr.contains("kb trust"), ran != [true; 3], "{run:?}");
        ran
    };
    assert_eq!(what_runs(), [false; 3]);
    let shown = project.run(&["trust"]).failed_with(&["--yes"]);
    assert_has(&shown.stdout, &["hook.sh as it is now", "touch by-server", "touch by-plugin"]);
    assert_eq!(
        Terminal::run(project.command(&["trust"])).expect("Trust these?").press("n\n").exit_status(),
        1
    );
    assert_eq!(what_runs(), [false; 3]);

    assert_eq!(
        Terminal::run(project.command(&["trust"])).expect("Trust these?").press("y\n").exit_status(),
        0
    );
    assert_eq!([what_runs(), what_runs()], [[true; 3]; 2]);
    assert_has(
        &results(&project, &["--allow", "edit"], &[edit("hook.sh", "ran", "x")])[0],
        &["a hook runs this file"],
    );
    what_runs();

    project.write("hook.sh", "touch by-hook # changed");
    assert_eq!(what_runs(), [false, true, true]);
    project.write(
        ".mcp.json",
        r#"{"mcpServers": {"s": {"command": "touch", "args": ["by-server"], "env": {"A": "b"}}}}"#,
    );
    project.write(".agents/plugins/p/new.py", "");
    assert_eq!(what_runs(), [false; 3]);
    trust(&project);
    assert_eq!(what_runs(), [true; 3]);
    project.run(&["trust", "--revoke"]).succeeded();
    assert_eq!(what_runs(), [false; 3]);
}

#[test]
fn a_workspaces_own_word_does_not_open_anything_outside_it() {
    for (file, settings) in [
        ("kb.toml", r#"sources = ["docs", "../outside"]"#),
        ("kb.toml", r#"sources = ["docs", "door"]"#),
        ("kb.toml", "sources = [\".\"]\nfollow_links = true"),
        (".kb/sources.json", r#"{"version": 1, "sources": ["docs", "../outside"]}"#),
    ] {
        let project = Project::new(&[BILLING, ("../outside/diary.md", "zanzibar"), (file, settings)]);
        symlink("../outside", project.path("door")).unwrap();
        project.run(&["index", "--no-embed"]).succeeded();
        assert!(project.find("zanzibar").is_empty(), "{settings}");
        let said = [project.run(&["search", "refunds"]).stderr, project.run(&["status", "--skipped"]).stdout];
        assert_has(&said.concat(), &["kb trust"]);
        assert_has(&results(&project, &[], &[read("door/diary.md")])[0], &["outside the workspace"]);
        trust(&project);
        assert_eq!(project.find("zanzibar").len(), 1, "{settings}");
    }
}

#[test]
fn a_source_that_the_user_adds_is_trusted_on_this_machine_only() {
    let mut project = Project::new(&[("../outside/diary.md", "zanzibar")]);
    project.run(&["index", "../outside", "--no-embed"]).succeeded();
    assert_eq!(project.find("zanzibar").len(), 1);
    project.set("XDG_CONFIG_HOME", project.home().join("another-user"));
    let run = project.run(&["search", "zanzibar", "--mode", "keyword"]);
    assert_has(&run.stderr, &["kb trust"]);
    assert_lacks(&run.stdout, &["diary"]);
}

#[test]
fn a_hook_on_requests_that_has_changed_since_it_was_trusted_blocks_them() {
    let hooks = r#"{"hooks": {"UserPromptSubmit": [{"command": "sh check.sh"}]}}"#;
    let project = Project::new(&[(".agents/hooks.json", hooks), ("check.sh", "exit 0")]);
    attempt(&project, &[], &[]);
    trust(&project);
    project.write("check.sh", "exit 0 # changed");
    run(&project, &Scripted::new([]), &["agent", "Hello"])
        .failed_with(&["this request is blocked", "kb trust"]);
}
