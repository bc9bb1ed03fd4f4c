//! A Rust program that uses what the manual shows of the library.

use kb::{
    AnswerEvent, AskOptions, Cancellation, Error, IndexOptions, Kb, SearchOptions, Verdict, VerifyOptions,
};

use crate::harness::{CACHE, Project, Run};

const WORKSPACE: &str = "KB_TEST_WORKSPACE";

/// The library reads the user's config and cache from its process's environment, so the test runs
/// itself again in a temporary home.
#[test]
fn a_program_indexes_searches_and_asks() {
    if let Some(folder) = std::env::var_os(WORKSPACE) {
        return program(folder.as_ref()).unwrap();
    }
    let project = Project::new(&[(
        "docs/billing.md",
        "# Billing\n\nRefunds are granted within 14 days of purchase.\n",
    )]);
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "public_api::a_program_indexes_searches_and_asks"]);
    command.env(WORKSPACE, project.root()).env("HOME", project.home()).env("KB_CACHE_DIR", &*CACHE);
    let child = command.env_remove("XDG_CONFIG_HOME").stdout(std::process::Stdio::piped()).spawn().unwrap();
    assert!(Run::of(child).succeeded().stdout.contains("1 passed"));
}

fn program(folder: &std::path::Path) -> Result<(), Error> {
    let kb = Kb::open(folder)?;
    let mut indexing = IndexOptions::default();
    indexing.paths.push(folder.join("docs"));
    kb.index(&indexing)?;
    assert_eq!(kb.status()?.files, 1);
    let _watcher = kb.watch();

    let hit = &kb.search("money back", &SearchOptions::default())?[0];
    assert_eq!((&*hit.path, hit.start_line, &*hit.title), ("docs/billing.md", 1, "Billing"));

    let (question, mut streamed) = ("Within how many days are refunds granted?", String::new());
    let answer = kb.ask(question, &AskOptions::default())?.answer;
    assert_eq!(answer, "Refunds are granted within 14 days of purchase. [1]");
    kb.ask_with(question, &AskOptions::default(), &Cancellation::default(), |event| {
        if let AnswerEvent::Text(text) = event {
            streamed += text;
        }
    })?;
    assert_eq!(streamed.trim(), answer);

    let verification = kb.verify("Refunds are granted within a week.", &VerifyOptions::default())?;
    assert_eq!(verification.status, Verdict::Contradicted);
    Ok(())
}
