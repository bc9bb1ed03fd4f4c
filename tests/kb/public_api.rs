//! A Rust program that was written against the first release. It must keep compiling and working as it is.

use kb::{
    Answer, AnswerMode, AnswerStatus, AskOptions, Citation, Error, Hit, IndexOptions, IndexReport, Kb,
    LlmOptions, Mode, Notice, Prices, Rejected, SearchOptions, Status, Usage,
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
    let kb = Kb::open_with(folder, |notice| assert!(!matches!(notice, Notice::Warning(_)), "{notice:?}"))?;
    let mut indexing = IndexOptions::default();
    (indexing.paths, indexing.no_embed, indexing.rebuild) = (vec![folder.join("docs")], false, false);
    indexing.model = Some("english".to_owned());
    let IndexReport { files, chunks, added, changed, removed, embedded, skipped, model, .. } =
        kb.index(&indexing)?;
    assert_eq!([files, chunks, added, changed, removed, embedded, skipped.len()], [1, 1, 1, 0, 0, 1, 0]);
    assert!(model.unwrap().ends_with("all-MiniLM-L6-v2"));

    let mut searching = SearchOptions::default();
    (searching.limit, searching.mode, searching.explain) = (3, Mode::Hybrid, true);
    (searching.reranker, searching.globs) = (Some("none".to_owned()), vec!["docs".to_owned()]);
    let hits = Kb::open(folder)?.search("money back", &searching)?;
    let Hit { path, start_line, end_line, page, cell, title, text, score, explain, .. } = hits[0].clone();
    assert_eq!(
        (&*path, start_line, end_line, page, cell, &*title),
        ("docs/billing.md", 1, 3, None, None, "Billing")
    );
    assert!(text.ends_with("purchase.") && score > 0.0 && explain.is_some());

    let mut asking = AskOptions::default();
    (asking.globs, asking.llm) = (Vec::new(), None::<LlmOptions>);
    let asked = std::thread::spawn({
        let kb = kb.clone();
        move || kb.ask("Within how many days are refunds granted?", &asking)
    });
    let Answer {
        status,
        mode,
        answer,
        citations,
        rejected,
        usage,
        first_token_ms,
        cost,
        note,
        nearest,
        warnings,
        ..
    } = asked.join().unwrap()?;
    assert_eq!(
        (status, mode, first_token_ms, cost, note),
        (AnswerStatus::Answered, AnswerMode::Quoted, None, None, None)
    );
    assert_eq!(
        (&*answer, nearest.len(), warnings.len()),
        ("Refunds are granted within 14 days of purchase. [1]", 0, 0)
    );
    assert_eq!(rejected, Vec::<Rejected>::new());
    let Citation { id, path, start_line, end_line, page, cell, quote, .. } = citations[0].clone();
    assert_eq!((id, &*path, start_line, end_line, page, cell), (1, "docs/billing.md", 3, 3, None, None));
    assert!(answer.starts_with(&quote));
    let Usage { input_tokens, cached_tokens, output_tokens, estimated, .. } = usage;
    assert_eq!((input_tokens, cached_tokens, output_tokens, estimated), (0, 0, 0, false));

    let Status { files, embedded, .. } = kb.status()?;
    assert_eq!((files, embedded), (1, 1));
    let prices: Prices = serde_json::from_str(r#"{"input": 1.0, "output": 2.0}"#)?;
    assert_eq!((prices.input, prices.output), (1.0, 2.0));
    Ok(())
}
