//! What only Windows has: its paths, its refusals while a file is open, and its ways to start a program.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::os::windows::fs::OpenOptionsExt;
use std::process::Command;

use serde_json::json;

use crate::agent::{assert_has, assert_lacks, bash, edit, read, results, write};
use crate::harness::{PROGRAM, Project, Running, eventually, files_under, paths};
use crate::mcp::Client;
use crate::scripted::{Scripted, Turn};

const BILLING: (&str, &str) =
    ("Docs/Billing.md", "# Billing\r\n\r\nRefunds are granted within 14 days of purchase.\r\n");

fn with_slashes(path: std::path::PathBuf) -> String {
    path.to_str().unwrap().replace('\\', "/")
}

#[test]
fn a_path_may_have_a_drive_backslashes_and_other_capitals_and_is_shown_with_slashes() {
    let project =
        Project::new(&[BILLING, ("kb.toml", r"sources = ['docs']"), ("../笔记/退款.md", "Refunds, too.")]);
    project.run(&["index", r"..\笔记", "--no-embed"]).succeeded();
    let outside = with_slashes(project.root().with_file_name("笔记").join("退款.md"));
    let found = |glob: &str| paths(&project.search("refunds", &["--mode", "keyword", "-g", glob]));
    for glob in [r"docs\*.MD", r".\Docs", &format!(r"{}\docs\**", project.root().display())] {
        assert_eq!(found(glob), [BILLING.0], "{glob}");
    }
    assert_eq!(found(r"..\笔记\*.md"), [&*outside]);
    let whole = format!(r"{}\Docs\Billing.md:3", project.root().display());
    for written in [r"docs\BILLING.md:3", &whole, &whole.to_lowercase(), &format!(r"\\?\{whole}")] {
        assert_has(&project.run(&["read", written]).succeeded().stdout, &["Docs/Billing.md:3", "14 days"]);
    }
    assert_has(&project.run(&["read", &format!("{outside}:1")]).succeeded().stdout, &["Refunds, too."]);

    // Wine passes over a rename that changes only capitals.
    std::fs::rename(project.path(BILLING.0), project.path("moved")).unwrap();
    std::fs::rename(project.path("moved"), project.path("Docs/billing.md")).unwrap();
    assert_eq!(project.find("purchase"), ["Docs/billing.md"]);
}

#[test]
fn a_path_may_be_longer_than_260_characters() {
    let long = format!("{0}/{0}/{0}/a.md", "folder".repeat(20));
    let project = Project::indexed_by_keyword(&[(&long, BILLING.1)]);
    assert_eq!(project.find("refunds"), [&*long]);
}

#[test]
fn no_other_spelling_opens_a_secret_or_a_denied_file_or_writes_in_kbs_folder() {
    let project =
        Project::indexed_by_keyword(&[(".env", "A=hush"), (".ssh/config", "hush"), ("pay/a.md", "hush")]);
    let in_posix_form = with_slashes(project.path("pay")).replacen(':', "", 1);
    let rules = json!({"permissions": {"deny": [format!("Read(//{in_posix_form}/**)")]}});
    project.write(".claude/settings.json", rules.to_string());
    let reads = [".ENV", ".env.", ".env::$DATA", r".SSH\config", r"PAY\A.md", r"pay.\a.md", "nul"].map(read);
    let writes = [r".kb.\a.md", r".git \a.md", "a.md:hidden", "con.md"].map(|path| write(path, "text"));
    let told = results(&project, &["--allow", "write"], &[&reads[..], &writes].concat());
    assert_lacks(&told.join("\n"), &["hush", "created"]);
}

#[test]
fn a_file_that_another_program_has_locked_keeps_its_place() {
    let project = Project::indexed_by_keyword(&[BILLING, ("other.md", "Invoices are sent on Monday.")]);
    let chunks = project.status()["chunks"].clone();
    project.write(BILLING.0, "Refunds are granted within 30 days.\n");
    let locked = File::options().write(true).share_mode(0).open(project.path(BILLING.0)).unwrap();
    let run = project.run(&["index", "--no-embed", "--json"]);
    assert_eq!(run.json()["removed"], 0, "{run:?}");
    assert_eq!(project.find("invoices"), ["other.md"]);
    drop(locked);
    assert_eq!(project.find("30"), [BILLING.0]);
    assert_eq!(project.status()["chunks"], chunks);
}

#[test]
fn the_index_is_updated_rebuilt_and_mended_while_another_kb_has_it_open() {
    let project = Project::indexed(&[BILLING]);
    let mut client = Client::start(&project);
    let mut assert_found = |text: &str| {
        assert_has(&client.call("search", json!({"query": "refunds"})).to_string(), &[text]);
    };
    assert_found("14 days");
    for (days, flags) in [("20 days", &[][..]), ("30 days", &["--rebuild"]), ("40 days", &[])] {
        project.write(BILLING.0, BILLING.1.replace("14 days", days));
        project.run(&[&["index"], flags].concat()).succeeded();
        assert_found(days);
    }
    let is_catalog = |file: &std::path::PathBuf| file.to_str().unwrap().contains("catalog-");
    for catalog in files_under(&project.path(".kb")).into_iter().filter(is_catalog) {
        std::fs::write(catalog, "damaged").unwrap();
    }
    assert_has(&project.run(&["index"]).succeeded().stderr, &["mending"]);
    assert_found("40 days");
}

#[test]
fn a_conversation_can_be_read_but_not_resumed_while_it_goes_on() {
    let project = Project::indexed_by_keyword(&[BILLING]);
    let llm = Scripted::new([Turn::text("Wait").stalled(), Turn::text("Done.")]);
    let first =
        Running(project.command(&["agent", "The first task"]).args(llm.args("openai")).spawn().unwrap());
    eventually(|| !llm.sent().is_empty());
    let saved = std::fs::read_to_string(&files_under(&project.path(".kb/conversations"))[0]).unwrap();
    assert_has(&saved, &["The first task"]);
    let model = llm.args("openai");
    let arguments = [&["chat", "--resume"][..], &model.each_ref().map(String::as_str)].concat();
    let resume = || project.run_with_input(&arguments, "Go on\n");
    resume().failed_with(&["in use"]);
    drop(first);
    resume().succeeded();
    assert_has(&llm.sent().last().unwrap().conversation(), &["The first task"]);
}

#[test]
fn an_edit_replaces_a_file_and_keeps_its_line_ends() {
    let project = Project::indexed_by_keyword(&[BILLING]);
    results(&project, &["--allow", "edit"], &[edit(r"docs\billing.md", "14", "30")]);
    assert_eq!(project.read(BILLING.0), BILLING.1.replace("14", "30"));
    assert_eq!(project.find("30"), [BILLING.0]);
}

/// With a server that is a `.cmd` file on the PATH, as `npx` is.
fn with_batch_server(script: &str, arguments: &[&str]) -> Project {
    let mut project = Project::indexed_by_keyword(&[BILLING]);
    project.write("../home/bin/server.cmd", format!("@echo off\r\n{script}\r\n"));
    // npm puts a script for Git's bash beside it.
    project.write("../home/bin/server", "#!/bin/sh\n");
    project
        .set("PATH", format!("{};{}", project.home().join("bin").display(), std::env::var("PATH").unwrap()));
    project.set("PROGRAM", std::path::absolute(PROGRAM).unwrap());
    let servers = json!({"mcpServers": {"docs": {"command": "server", "args": arguments}}});
    project.write(".mcp.json", servers.to_string());
    project.run(&["trust", "--yes"]).succeeded();
    project
}

#[test]
fn a_batch_file_starts_as_a_server_and_its_arguments_stay_text() {
    let folder = "a & echo ran";
    let project = with_batch_server("\"%PROGRAM%\" %*", &["-C", folder, "mcp"]);
    project.write(&format!("{folder}/kb.toml"), "sources = ['.']");
    project.write(&format!("{folder}/own.md"), "Reached.");
    let told =
        results(&project, &["--allow", "mcp__docs"], &[("mcp__docs__read", json!({"path": "own.md"}))]);
    assert_has(&told[0], &["Reached."]);
}

#[test]
fn what_a_server_has_started_ends_when_kb_is_killed() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut project = with_batch_server(&format!("\"%PROGRAM%\" serve --port {} >nul", address.port()), &[]);
    project.set("MCP_TIMEOUT", "600000");
    let llm = Scripted::new([Turn::text("Done.")]);
    let agent = Running(project.command(&["agent", "Go on"]).args(llm.args("openai")).spawn().unwrap());
    eventually(|| TcpStream::connect(address).is_ok());
    drop(agent);
    eventually(|| TcpStream::connect(address).is_err());
}

#[test]
fn without_gits_bash_no_other_shell_gets_a_command() {
    let mut project = Project::new(&[]);
    for variable in ["PATH", "ProgramFiles", "CLAUDE_CODE_GIT_BASH_PATH"] {
        project.set(variable, "");
    }
    // A program's `ProgramFiles` is set from this one as it starts.
    project.set("ProgramW6432", project.home());
    assert_has(&results(&project, &["--allow", "bash"], &[bash("echo > ran")])[0], &["Git for Windows"]);
    assert!(!project.path("ran").exists());
}

#[test]
fn a_command_reaches_bash_as_it_was_written() {
    let text = r#"a\\b "c" %PATH% * 退款\"#;
    let told = results(&Project::new(&[]), &["--allow", "bash"], &[bash(&format!("printf %s '{text}'"))]);
    assert_has(&told[0], &[text]);
}

/// Wine 8 has neither junctions nor placeholders, and cannot make a long path canonical.
mod beyond_wine {
    use super::*;

    fn cmd(project: &Project, arguments: &[&str]) {
        assert!(
            Command::new("cmd")
                .arg("/c")
                .args(arguments)
                .current_dir(project.root())
                .status()
                .unwrap()
                .success()
        );
    }

    #[test]
    fn a_junction_is_a_link() {
        let project = Project::new(&[BILLING, ("../outside/a.md", "Refunds, hush.")]);
        cmd(&project, &["mklink", "/j", "door", r"..\outside"]);
        project.run(&["index", ".", "--no-embed"]).succeeded();
        assert_eq!(project.find("refunds"), [BILLING.0]);
        assert_lacks(&results(&project, &[], &[read("door/a.md")])[0], &["hush"]);

        std::fs::remove_dir_all(project.path(".kb/index")).unwrap();
        cmd(&project, &["mklink", "/j", r".kb\index", r"..\outside"]);
        project.run(&["index"]).failed_with(&["kb trust"]);
        assert_eq!(files_under(&project.root().with_file_name("outside")).len(), 1);
    }

    #[test]
    fn a_placeholder_is_skipped_with_the_reason() {
        const OFFLINE: u32 = 0x1000;
        let project = Project::new(&[BILLING]);
        File::options()
            .write(true)
            .create_new(true)
            .attributes(OFFLINE)
            .open(project.path("far.md"))
            .unwrap();
        assert_has(
            &project.run(&["index", ".", "--no-embed"]).succeeded().stderr,
            &["far.md", "online only"],
        );
    }

    #[test]
    fn a_tool_reads_a_long_path() {
        let long = format!("{0}/{0}/{0}/a.md", "folder".repeat(20));
        assert_has(&results(&Project::new(&[(&long, BILLING.1)]), &[], &[read(&long)])[0], &["14 days"]);
    }
}
