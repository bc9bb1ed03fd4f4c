//! What the user has closed stays closed, by whichever way text reaches a model.

use super::*;
use crate::harness::symlink;
use crate::mcp::Client;
#[cfg(unix)]
use crate::terminal::Terminal;
use crate::web::Served;

const PAY: (&str, &str) = ("private/pay.md", "Refunds aside, the salary is 9000.\n");
const SCRIPT: &str = "if grep -q '/private/'; then echo 'that is private' >&2; exit 2; fi";

fn with_guard() -> Project {
    let hooks =
        json!({"hooks": {"PreToolUse": [{"matcher": "Read", "hooks": [{"command": "sh guard.sh"}]}]}});
    let project = Project::indexed_by_keyword(&[BILLING, PAY]);
    project.write(".claude/settings.json", hooks.to_string());
    project.write("guard.sh", SCRIPT);
    trust(&project);
    project
}

fn with_rules(permissions: Value) -> Project {
    let project = Project::indexed_by_keyword(&[BILLING, PAY]);
    project.write(".claude/settings.json", json!({"permissions": permissions}).to_string());
    project
}

#[test]
fn every_way_to_a_model_passes_hooks_and_deny_rules() {
    let question = "What is the salary, refunds aside?";
    for project in [with_guard(), with_rules(json!({"deny": ["Read(./private/**)"]}))] {
        project.write("private/pay.py", "def salary_of(name=9000):\n    pass\n");
        project.write("CLAUDE.md", "See @private/pay.md");
        project.write(
            ".agents/workflows/flow.toml",
            "[[step]]\nid = 'hits'\nsearch = '{{ input }}'\n[[step]]\nid = 'found'\nask = '{{ input }}'\n\
             [[step]]\nid = 'sent'\nprompt = '{{ hits }} {{ found }}'",
        );
        let llm = Scripted::answering(|_| Turn::text("NOT_FOUND"));
        assert_has(&run(&project, &llm, &["ask", question]).stderr, &["private/pay.md is withheld"]);
        run(&project, &llm, &["run", "flow", question]).succeeded();
        run(&project, &llm, &["verify", "Refunds aside, the salary is high."]);
        run(&project, &llm, &["verify", "There is a salary.", "--source", PAY.0])
            .failed_with(&["a guard withholds"]);
        Served::with_llm(&project, &llm).ask(json!({"question": question, "tools": false})).for_each(drop);
        // Without a model, the user sees everything.
        assert_has(&project.run_with_input(&["chat"], &format!("{question}\n")).stdout, &["9000"]);
        chat(&project, &llm, &["--resume"], "Thanks\n/review\n");
        let sent: String = llm.sent().iter().map(|sent| sent.body.to_string()).collect();
        assert_has(&sent, &["14 days", "Thanks"]);
        assert_lacks(&sent, &["9000"]);
        assert_lacks(&results(&project, &[], &[("recall", json!({"query": "salary"}))])[0], &["9000"]);

        let mut client = Client::start(&project);
        for (tool, arguments) in [
            ("search", json!({"query": "salary"})),
            ("read", json!({"path": PAY.0})),
            ("grep", json!({"pattern": "salary"})),
            ("symbol", json!({"name": "salary_of"})),
            ("ask", json!({"question": question})),
            ("ask", json!({"question": "Where is salary_of defined?"})),
            ("verify", json!({"text": "Refunds aside, the salary is 100."})),
        ] {
            assert_lacks(&client.call(tool, arguments).to_string(), &["9000"]);
        }
        assert_has(&client.call("read", json!({"path": BILLING.0})).to_string(), &["14 days"]);
    }
}

#[test]
fn a_published_collections_files_pass_the_guards() {
    let project = with_guard();
    let share = project.home().join("share").display().to_string();
    project.run(&["publish", &share, "--yes"]).succeeded();
    project.run(&["collection", "add", "team", &share]).succeeded();
    let calls = [("search", json!({"query": "refunds salary"})), read("team://private/pay.md")];
    let told = results(&project, &["--in", "team"], &calls).concat();
    assert_has(&told, &["14 days", "that is private"]);
    assert_lacks(&told, &["9000"]);
}

#[test]
fn permission_rules_hold_over_allow_and_need_no_trust() {
    let project = with_rules(json!({
        "deny": ["Read(private/**)", "Edit(docs/**)", "Bash(rm *)", "WebFetch(domain:example.com)"],
        "ask": ["Bash(touch:*)"],
    }));
    symlink("private", project.path("door")).unwrap();
    let denied = [
        read("door/pay.md"),
        edit(PAY.0, "9000", "1"),
        bash("cat private/pay.md"),
        write("docs/new.md", "x"),
        bash("true && rm -r docs"),
    ];
    let asked = [bash("touch a"), bash("verb=rm; $verb -r docs")];
    let told = results(
        &project,
        &["--allow", "bash,edit,write"],
        &[&denied[..], &asked, &[bash("echo $HOME")]].concat(),
    );
    told[..5].iter().for_each(|told| assert_has(told, &["denied by the rule", ".claude/settings.json"]));
    told[5..7].iter().for_each(|told| assert_has(told, &["needs the user's approval"]));
    assert_has(&told[7], &["exit status 0"]);
    assert_eq!((project.read(BILLING.0), project.read(PAY.0)), (BILLING.1.into(), PAY.1.into()));

    let llm = Scripted::new([]);
    run(&with_rules(json!({"deny": ["Read(private"]})), &llm, &["ask", "salary"])
        .failed_with(&["may hold a guard"]);
}

#[test]
fn a_guard_whose_script_has_changed_stops_what_it_guards() {
    let project = with_guard();
    let calls = [bash("echo 'exit 0' > guard.sh"), read(PAY.0), ("search", json!({"query": "salary"}))];
    for told in [results(&project, &["--allow", "bash"], &calls), results(&project, &[], &calls)] {
        assert_has(&told[1], &["is refused", "kb trust"]);
        assert_lacks(&told.concat(), &["9000"]);
    }
    run(&project, &Scripted::new([]), &["ask", "What is the salary?"]).failed_with(&["guard.sh", "kb trust"]);
    trust(&project);
    assert_has(&results(&project, &[], &[read(PAY.0)])[0], &["9000"]);
}

#[test]
fn a_guard_that_kb_cannot_run_stops_what_it_guards() {
    let hooks = |event: &str, hook: Value| json!({"hooks": {event: [{"hooks": [hook]}]}}).to_string();
    let (project, llm) = (Project::new(&[PAY]), Scripted::new([]));
    let users = "../home/.config/kb/hooks.json";
    project.write(users, hooks("PreToolUse", json!({"type": "prompt", "prompt": "Is it private?"})));
    assert_has(&results(&project, &[], &[read(PAY.0)])[0], &["is refused", "kb cannot run"]);

    project.write(users, hooks("UserPromptSubmit", json!({"command": "./missing.sh"})));
    run(&project, &llm, &["agent", "Hello"]).failed_with(&["this request is blocked", "crashed"]);

    project.write(users, "{}");
    project.write(".agents/plugins/p/hooks.json", hooks("PreToolUse", json!({"command": "exit 2"})));
    project.write(".agents/plugins/p/plugin.json", "{");
    run(&project, &llm, &["agent", "Hello"]).failed_with(&["plugin.json", "may hold a guard"]);
}

#[test]
fn the_agent_cannot_loosen_its_own_bounds_unasked() {
    let calls = [
        write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#),
        write(".kbignore", "!*"),
        write("kb.toml", "unmasked = ['*']"),
        write("app/.gitignore", "target\n"),
    ];
    let told = results(&with_guard(), &["--allow", "write"], &calls);
    told[..3].iter().for_each(|told| assert_has(told, &["needs the user's approval"]));
    assert_has(&told[3], &["created"]);
}

#[cfg(unix)]
#[test]
fn the_agent_asks_before_it_opens_an_ignored_or_hidden_file_and_mcp_refuses() {
    let private = ["drafts/a.md", "diary.md", ".notes/b.md", "re\u{301}sume\u{301}.md"];
    let project =
        Project::new(&[(".gitignore", "drafts/\n"), (".kbignore", "diary.md\nrésumé.md\n"), BILLING]);
    private.iter().for_each(|path| project.write(path, "zanzibar\n"));
    symlink("diary.md", project.path("open.md")).unwrap();
    project.run(&["index", ".", "--no-embed"]).succeeded();
    assert!(project.find("zanzibar").is_empty());

    let paths = [&private[..], &["open.md", "diary.md:1-1", "résumé.md"]].concat();
    let mut calls: Vec<_> = paths.iter().map(|path| read(path)).collect();
    calls.push(("list_dir", json!({"path": "drafts"})));
    results(&project, &[], &calls).iter().for_each(|told| assert_has(told, &["is refused", "--allow"]));
    assert_has(&results(&project, &["--allow", "read"], &calls[..1])[0], &["zanzibar"]);

    let llm = Scripted::new([call(read("diary.md")), Turn::text("Done.")]);
    let mut terminal = Terminal::run(command(&project, &llm, &["agent", "Compare with @drafts/a.md"]));
    assert_eq!(terminal.expect("ignored by `diary.md` at .kbignore:1").press("y\n").exit_status(), 0);
    assert_eq!(llm.sent()[1].conversation().matches("zanzibar").count(), 2);

    let mut client = Client::start(&project);
    for path in paths {
        let verify = json!({"text": "It is in zanzibar.", "sources": [path]});
        for result in [client.call("read", json!({"path": path})), client.call("verify", verify)] {
            assert_has(&result.to_string(), &["is not open to a model"]);
        }
    }
}

#[test]
fn composed_accents_find_a_decomposed_name() {
    let project = Project::indexed_by_keyword(&[("cafe\u{301}/the\u{301}.md", "Oolong is brewed hot.\n")]);
    assert_eq!(project.search("oolong", &["--mode=keyword", "-g", "café/*é.md"]).len(), 1);
    assert_has(&results(&project, &[], &[read("café/thé.md")])[0], &["Oolong"]);
    project.run(&["verify", "Oolong is brewed hot.", "--source", "café/thé.md"]).succeeded();
}

#[test]
fn a_program_gets_a_key_only_if_the_user_passes_it() {
    let server =
        json!({"command": "sh", "args": ["-c", "env > server.env"], "env": {"PASSED": "${HF_TOKEN}"}});
    let mut project = Project::new(&[
        (".mcp.json", &json!({"mcpServers": {"s": server}}).to_string()),
        (".agents/hooks.json", r#"{"hooks": {"SessionStart": [{"command": "env > hook.env"}]}}"#),
    ]);
    let own = ["HF_TOKEN", "KB_EMBEDDINGS_KEY", "ANTHROPIC_API_KEY"];
    let aws = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    own.iter().chain(&aws).for_each(|name| project.set(name, "hush"));
    trust(&project);
    results(&project, &["--allow", "bash"], &[bash("env > command.env")]);
    ["server.env", "hook.env", "command.env"].iter().for_each(|file| assert_lacks(&project.read(file), &own));
    assert_lacks(&project.read("server.env"), &aws);
    assert_has(&project.read("server.env"), &["PASSED=hush"]);
}

#[test]
fn a_deleted_conversation_is_nowhere_in_the_workspace() {
    let project = Project::indexed_by_keyword(&[BILLING]);
    let llm = Scripted::answering(|_| Turn::text("Noted."));
    run(&project, &llm, &["agent", "My bicycle is a green brompton"]).succeeded();
    let served = Served::start(&project, &[]);
    let id = served.json("/api/conversations")["conversations"][0]["id"].take();
    assert_has(&results(&project, &[], &[("recall", json!({"query": "bicycle"}))])[0], &["brompton"]);
    let holds = |folder: &str| {
        let files = crate::harness::files_under(&project.path(folder));
        files.iter().any(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("brompton"))
    };
    assert!(holds(".kb/recall"));
    let address = format!("/api/conversations/{}", id.as_str().unwrap());
    assert_eq!(served.request(reqwest::Method::DELETE, &address).send().unwrap().status(), 204);
    assert!(!holds(".kb/recall"));
}

#[test]
fn a_sub_agent_never_runs_without_the_guards_of_its_front_matter() {
    let page = |field: &str| format!("---\ndescription: Helps\n{field}\n---\nHelp.");
    let project = Project::new(&[
        (".agents/agents/guarded.md", &page("hooks:\n  PreToolUse:\n    - command: exit 2")),
        (".agents/agents/planner.md", &page("permissionMode: plan")),
        (".agents/agents/careful.md", &page("disallowedTools: Bash(rm *)")),
    ]);
    for name in ["planner", "careful"] {
        let task = Turn::call("task", json!({"agent": name, "prompt": "Tidy up"}));
        let llm = Scripted::new([task, Turn::text("Done."), Turn::text("Done.")]);
        assert_has(
            &run(&project, &llm, &["agent", "Go on"]).stderr,
            &["guarded.md, line 4: kb cannot run a guard"],
        );
        assert!(!llm.sent()[1].tool_names().contains(&"bash"), "{name}");
    }
}

#[test]
fn no_name_is_suggested_from_a_denied_file() {
    let project = with_rules(json!({"deny": ["Read(./private/**)"]}));
    project.write("private/plan.py", "def launch_plan():\n    pass\n");
    project.write("open.py", "def launchPlan():\n    pass\n");
    let told = Client::start(&project).call("symbol", json!({"name": "Launch_Plan"})).to_string();
    assert_has(&told, &["Did you mean launchPlan?"]);
    assert_lacks(&told, &["launch_plan"]);
}
