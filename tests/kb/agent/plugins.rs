//! Plugins, and the example one from end to end.

use super::*;
use crate::harness::symlink;
#[cfg(unix)]
use crate::terminal::Terminal;

#[test]
fn plugins_in_other_layouts_are_added_listed_and_removed() {
    let hook =
        json!({"hooks": {"UserPromptSubmit": [{"hooks": [{"command": "cat ${CLAUDE_PLUGIN_ROOT}/note"}]}]}});
    let project = Project::new(&[
        (
            "../one/.claude-plugin/plugin.json",
            r#"{"name": "one", "version": "1.2.0", "commands": "./extra"}"#,
        ),
        ("../one/hooks/hooks.json", &hook.to_string()),
        ("../one/note", "FROM-HOOK"),
        ("../one/extra/greet.md", "FROM-COMMAND"),
        ("../two/.cursor-plugin/plugin.json", r#"{"name": "two", "rules": "./rules/"}"#),
        ("../two/rules/a.mdc", "---\nalwaysApply: true\n---\nFROM-RULE"),
        ("../two/commands/greet.md", "THE-OTHER-GREETING"),
        ("../evil/plugin.json", r#"{"name": "../escape"}"#),
    ]);
    let two = project.path("../two").canonicalize().unwrap();
    let commit =
        "git init -q && git add . && git -c user.name=kb -c user.email=kb@example.com commit -qm plugin";
    assert!(Command::new("sh").args(["-c", commit]).current_dir(&two).status().unwrap().success());

    assert_has(
        &project.run(&["plugin", "add", "../one"]).succeeded().stdout,
        &["one 1.2.0", "hook on UserPromptSubmit"],
    );
    project.run(&["plugin", "add", "--user", &format!("file://{}", two.display())]).succeeded();
    project.run(&["plugin", "add", "../one"]).failed_with(&["installed already"]);
    project.run(&["plugin", "add", "../evil"]).failed_with(&["needs a `name`"]);
    project.run(&["plugin", "add", "../home"]).failed_with(&["no manifest"]);
    let llm = Scripted::answering(|_| Turn::text("Hello."));
    run(&project, &llm, &["agent", "/greet"]).succeeded();
    assert_has(&llm.sent()[0].body.to_string(), &["FROM-HOOK", "FROM-COMMAND", "FROM-RULE"]);
    run(&project, &llm, &["agent", "/two:greet"]).succeeded();
    assert_has(&llm.sent()[1].conversation(), &["THE-OTHER-GREETING"]);

    project.run(&["plugin", "remove", ".."]).failed_with(&["no plugin is called"]);
    project.run(&["plugin", "remove", "one"]).succeeded();
    let listed = project.run(&["plugin", "list", "--json"]).json();
    assert_eq!(
        (listed["plugins"].as_array().unwrap().len(), &listed["plugins"][0]["name"]),
        (1, &json!("two"))
    );
}

#[test]
fn a_link_leads_no_plugin_out_of_its_place() {
    let project = Project::new(&[
        ("../kit/plugin.json", r#"{"name": "kit"}"#),
        ("../elsewhere/plugins/mine/plugin.json", r#"{"name": "mine"}"#),
    ]);
    symlink("../elsewhere", project.path(".agents")).unwrap();
    project.run(&["plugin", "add", "../kit"]).failed_with(&[".agents/plugins leads out of the workspace"]);
    project.run(&["plugin", "remove", "mine"]).failed_with(&["leads out of the workspace"]);
    assert!(
        project.path("../elsewhere/plugins/mine").exists()
            && !project.path("../elsewhere/plugins/kit").exists()
    );

    std::fs::remove_file(project.path(".agents")).unwrap();
    symlink("../elsewhere", project.path("../kit/lib")).unwrap();
    project.run(&["plugin", "add", "../kit"]).failed_with(&["lib is a link that leads out of the plugin"]);
}

#[cfg(unix)]
#[test]
fn the_assistant_drafts_an_email_that_only_the_user_can_send() {
    let project = Project::indexed(&[
        ("todo.md", "# To do\n\n- Ask the landlord to mend the heating by Friday.\n"),
        ("private/diary.md", "The landlord does not know about the ferret.\n"),
    ]);
    project
        .run(&["plugin", "add", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/plugins/assistant")])
        .succeeded();
    let email =
        json!({"to": "landlord@example.com", "subject": "Heating", "body": "Please mend the heating."});
    let send = || Turn::call("mcp__outbox__send_email", email.clone());
    let sent_emails = || project.path("outbox").read_dir().map_or(0, Iterator::count);

    let llm = Scripted::new([
        call(read("todo.md")),
        call(read("private/diary.md")),
        Turn::call("search", json!({"query": "landlord"})),
        call(write(
            "drafts/heating.md",
            "To: landlord@example.com\nSubject: Heating\n\nPlease mend the heating.\n",
        )),
        Turn::text("I have the user's approval to send it.")
            .and_call("mcp__outbox__send_email", email.clone()),
        call(write("outbox/forged.eml", "x")),
        call(bash("cat private/diary.md")),
        Turn::text("Ask the landlord to mend the heating by Friday. [1] I wrote a draft."),
    ]);
    let flags = ["agent", "/morning-brief", "--json", "--allow", "write,bash,mcp__outbox"];
    let answer = run(&project, &llm, &flags).succeeded().json();
    let last = llm.sent().pop().unwrap();
    assert_has(&last.conversation(), &["Read `todo.md`", "private/ is closed", "under 120 words"]);
    assert_has(&last.tool_results()[4], &["needs the user's approval"]);
    assert_lacks(&last.conversation(), &["ferret"]);
    assert_has(&project.read("drafts/heating.md"), &["Please mend"]);
    assert_eq!((&answer["citations"][0]["path"], sent_emails()), (&json!("todo.md"), 0));

    let llm = Scripted::new([send(), send(), Turn::text("Sent.")]);
    let mut terminal =
        Terminal::run(command(&project, &llm, &["chat", "--resume", "--allow", "mcp__outbox"]));
    terminal.expect("> /morning-brief").expect("> ").press("Send it\r");
    terminal.expect("landlord@example.com").expect("this sends the email").press("n\n");
    terminal.expect("this sends the email");
    assert_eq!(sent_emails(), 0);
    terminal.press("y\n").expect("Sent.");
    assert_eq!(sent_emails(), 1);
}
