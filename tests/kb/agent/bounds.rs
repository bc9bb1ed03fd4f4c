//! What the agent may not touch, and what it must ask for.

use super::*;
use crate::harness::{eventually, symlink};
#[cfg(unix)]
use crate::terminal::Terminal;

#[test]
fn file_tools_stay_inside_after_links_are_resolved() {
    let project =
        Project::new(&[BILLING, ("../outside/diary.md", "hidden words"), ("../shared/a.md", "open words")]);
    project.run(&["index", ".", "../shared", "--no-embed"]).succeeded();
    symlink("../outside", project.path("door")).unwrap();
    symlink("../outside/new.md", project.path("dangling.md")).unwrap();
    let absolute = project.path("../outside/diary.md").canonicalize().unwrap();
    let calls = [
        read("../outside/diary.md"),
        read(absolute.to_str().unwrap()),
        read("docs/../door/diary.md"),
        ("list_dir", json!({"path": "door"})),
        write("door/deep/new.md", "x"),
        write("missing/../../outside/new.md", "x"),
        edit("door/diary.md", "hidden", "x"),
        write("dangling.md", "x"),
        ("grep", json!({"pattern": "words"})),
        ("glob", json!({"pattern": "../outside/*"})),
        read("../shared/a.md"),
    ];
    let told = results(&project, &["--allow", "write,edit"], &calls);
    told[..7].iter().for_each(|told| assert_has(told, &["outside the workspace"]));
    assert_has(&told[7], &["error: "]);
    assert_has(&told[10], &["1|open words"]);
    assert_lacks(&told.concat(), &["hidden words"]);
    assert_eq!(project.path("../outside").read_dir().unwrap().count(), 1);
    assert_eq!(project.read("../outside/diary.md"), "hidden words");
}

#[test]
fn secrets_and_kbs_own_data_stay_shut() {
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n";
    let project = Project::indexed_by_keyword(&[
        (".env", "TOKEN=hunter2"),
        ("deploy", key),
        (".git/config", "hunter2"),
    ]);
    symlink(".env", project.path("notes.md")).unwrap();
    let calls = [
        read(".env"),
        read("notes.md"),
        read("deploy"),
        read(".git/config"),
        edit(".env", "TOKEN", "x"),
        edit("deploy", "BEGIN", "x"),
        write(".git/hooks/pre-commit", "x"),
        write(".kb/sources.json.new", "x"),
        ("grep", json!({"pattern": "hunt", "glob": "**"})),
    ];
    let (run, told) = attempt(&project, &["--allow", "write,edit"], &calls);
    told[..8].iter().for_each(|told| assert!(told.starts_with("error: "), "{told}"));
    assert_lacks(&(told.concat() + &run.stderr), &["hunter2"]);

    let llm = Scripted::new([Turn::text("Done.")]);
    super::run(&project, &llm, &["agent", "Look at @.env"]).succeeded();
    assert_lacks(&llm.sent()[0].conversation(), &["hunter2"]);
}

#[test]
fn without_a_terminal_only_what_is_allowed_runs() {
    let project = Project::new(&[BILLING]);
    let calls = [write("a.md", "new"), edit(BILLING.0, "14", "30"), bash("touch ran")];
    let (run, told) = attempt(&project, &["--allow", "write"], &calls);
    assert_has(&run.stderr, &["+new"]);
    assert_has(&told[1], &["refused", "--allow edit"]);
    assert_has(&told[2], &["refused", "--allow bash"]);
    assert_eq!((project.read("a.md"), project.read(BILLING.0)), ("new".to_owned(), BILLING.1.to_owned()));
    assert!(!project.path("ran").exists());
}

#[cfg(unix)]
#[test]
fn the_user_answers_once_always_or_no() {
    let project = Project::new(&[]);
    let writes =
        ["once", "refused", "always", "unasked"].map(|name| call(write(name, &format!("text of {name}"))));
    let llm = Scripted::new(writes.into_iter().chain([Turn::text("Done.")]));
    let mut terminal = Terminal::run(command(&project, &llm, &["agent", "Write"]));
    terminal.expect("+text of once").expect("Allow write?").press("y\n");
    terminal.expect("+text of refused").expect("Allow write?").press("\n");
    terminal.expect("+text of always").expect("Allow write?").press("a\n");
    assert_eq!(terminal.expect("Done.").exit_status(), 0);
    assert_eq!(
        ["once", "refused", "always", "unasked"].map(|name| project.path(name).exists()),
        [true, false, true, true]
    );
}

#[cfg(unix)]
#[test]
fn a_plan_only_reads_until_it_is_approved() {
    let project = Project::new(&[]);
    let plan = || [call(write("early.md", "x")), Turn::text("1. Create `a.md`.")];
    let llm = Scripted::new(plan());
    let unattended = run(&project, &llm, &["agent", "Write", "--plan", "--allow", "write"]).succeeded();
    assert_has(&unattended.stdout, &["1. Create `a.md`."]);
    assert!(["write", "edit", "bash"].iter().all(|name| !llm.sent()[0].tool_names().contains(name)));
    assert_has(&llm.sent()[1].last(), &["read-only"]);

    let llm = Scripted::new(plan().into_iter().chain([call(write("a.md", "x")), Turn::text("Done.")]));
    let mut terminal =
        Terminal::run(command(&project, &llm, &["agent", "Write", "--plan", "--allow", "write"]));
    assert_eq!(terminal.expect("Carry out this plan?").press("y\n").expect("Done.").exit_status(), 0);
    assert!(project.path("a.md").exists() && !project.path("early.md").exists());
}

#[test]
fn bash_has_no_keys_and_leaves_nothing_running() {
    let mut project = Project::new(&[]);
    project.set("OPENAI_API_KEY", "sk-test-123456");
    project.set("DEEPSEEK_API_KEY", "sk-test-654321");
    project.set("KEPT", "ordinary");
    project.write(".env", "SAVED=sk-test-123456");
    let slow = json!({"command": "sleep 600 & echo $! > slow.pid; echo begun; wait", "timeout": 2});
    let calls = [
        bash("env | grep -e API_KEY -e KEPT; cat .env"),
        ("bash", slow),
        bash("sleep 600 & echo $! > left.pid"),
    ];
    let told = results(&project, &["--allow", "bash"], &calls);
    assert_has(&told[0], &["KEPT=ordinary", "SAVED=[key]"]);
    assert_lacks(&told[0], &["sk-test", "API_KEY"]);
    assert_has(&told[1], &["timed out after 2 s", "begun"]);
    eventually(|| !is_running(&project, "slow.pid") && !is_running(&project, "left.pid"));
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let project = Project::new(&[("a\x1b[2J.md", "text \x1b]0;title\x07 here\n")]);
    let llm = Scripted::new([
        call(edit("a\x1b[2J.md", "here", "there\r\x1b[1A")).reasoning("\x1b[31m"),
        call(bash("printf '\\033]0;x\\007' # \x1b[8m")),
        Turn::call("\x1b[2J", json!({})),
        Turn::text("Done \x1b[2J\u{9b}."),
    ]);
    let run = run(&project, &llm, &["agent", "Go", "--allow", "edit,bash", "--reasoning"]).succeeded();
    assert_has(&run.stderr, &["+text"]);
    assert_lacks(&(run.stdout + &run.stderr), &["\x1b", "\x07", "\r", "\u{9b}"]);
}
