//! What a Rust program can do as kb's own front ends do: stream an answer, cancel it, watch, and pick collections.

use std::path::Path;

use kb::{AnswerEvent, AnswerMode, AskOptions, Cancellation, Kb, LlmOptions, SearchOptions};

use crate::generated::{QUESTION, RIGHT, billing};
use crate::harness::{CACHE, Run, eventually};
use crate::scripted::{Scripted, Turn};

const WORKSPACE: &str = "KB_TEST_WORKSPACE";

/// The library reads the user's config from its process's environment, so the test runs itself again.
#[test]
fn a_program_streams_cancels_and_watches() {
    if let Some(folder) = std::env::var_os(WORKSPACE) {
        return program(folder.as_ref()).unwrap();
    }
    let project = billing();
    project.run(&["collection", "add", "docs"]).succeeded();
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "streaming::a_program_streams_cancels_and_watches"]);
    command.env(WORKSPACE, project.root()).env("HOME", project.home()).env("KB_CACHE_DIR", &*CACHE);
    let child = command.env_remove("XDG_CONFIG_HOME").stdout(std::process::Stdio::piped()).spawn().unwrap();
    assert!(Run::of(child).succeeded().stdout.contains("1 passed"));
}

fn program(folder: &Path) -> Result<(), kb::Error> {
    let kb = Kb::open(folder.parent().unwrap())?.within(&["docs"])?;
    let stalled = Turn::text(format!("{RIGHT}\n\nInvoices are sent monthly. [1]\n\nAnd then")).stalled();
    let server = Scripted::new([Turn::text(RIGHT), stalled]);
    let mut options = AskOptions::default();
    for mode in [AnswerMode::Quoted, AnswerMode::Generated] {
        let mut streamed = String::new();
        let answer = kb.ask_with(QUESTION, &options, &Cancellation::default(), |event| match event {
            AnswerEvent::Text(text) => streamed += text,
            other => panic!("{other:?}"),
        })?;
        assert_eq!(
            (answer.mode, streamed.trim(), answer.citations[0].collection.as_deref()),
            (mode, &*answer.answer, Some("docs"))
        );
        let mut llm = LlmOptions::new("openai/scripted");
        llm.base_url = Some(server.args("openai")[3].clone());
        options.llm = Some(llm);
    }
    let cancellation = Cancellation::default();
    let error = kb.ask_with(QUESTION, &options, &cancellation, |_| cancellation.cancel()).unwrap_err();
    assert!(cancellation.is_cancelled() && server.sent().len() == 2, "{error}");

    // No query asks for these vectors, and they are too many for one to make.
    let _watcher = kb.watch();
    let pages: String =
        (0..40).map(|number| format!("# Page {number}\n\nThe ferry leaves at {number}.\n\n")).collect();
    std::fs::write(folder.join("ferry.md"), pages)?;
    let own = Kb::open(folder)?;
    eventually(|| own.status().is_ok_and(|status| status.files == 2 && status.embedded == status.chunks));
    assert_eq!(kb.search("boat timetable", &SearchOptions::default())?[0].path, "ferry.md");
    Ok(())
}
