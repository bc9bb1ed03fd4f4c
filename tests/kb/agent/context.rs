//! Staying within the model's window.

use super::*;
use crate::scripted::Sent;

/// A count that does not come from kb: a token for each Chinese character, and for every four others.
fn tokens(sent: &Sent) -> usize {
    let text = format!("{}{}{}", sent.system(), sent.conversation(), sent.body["tools"]);
    let wide = text.chars().filter(|c| !c.is_ascii()).count();
    wide + (text.chars().count() - wide) / 4
}

fn is_summary_request(sent: &Sent) -> bool {
    sent.tool_names().is_empty()
}

#[test]
fn sixty_turns_fit_a_window_of_4096_tokens() {
    let page =
        "连接池耗尽后需要重启服务，并且检查慢查询。The pool is drained before each restart.\n".repeat(200);
    let project = Project::new(&[("notes.md", &page)]);
    let llm = Scripted::answering(|sent| match sent.last() {
        _ if is_summary_request(sent) => Turn::text("They went through the notes. ".repeat(200)),
        last if last.contains("(checkpoint") => Turn::text("I have read that part."),
        _ => call(read("notes.md")).and_call("grep", json!({"pattern": "pool"})),
    })
    .like_ollama(4_096);
    let requests =
        (1..=60).map(|turn| format!("Request {turn}: 请再读一遍笔记 and tell me when you have done so\n"));
    let run = chat(&project, &llm, &[], &requests.collect::<String>()).succeeded();

    assert_eq!(run.stdout.matches("I have read that part.").count(), 60, "{run:?}");
    let (summaries, steps): (Vec<_>, Vec<_>) = llm.sent().into_iter().partition(is_summary_request);
    assert!(!summaries.is_empty() && steps.len() == 120);
    for sent in summaries.iter().chain(&steps) {
        assert!(tokens(sent) <= 3_072, "{} tokens", tokens(sent));
    }
    for (step, sent) in steps.iter().enumerate() {
        assert_has(&sent.conversation(), &["Request 1:", &format!("Request {}:", step / 2 + 1)]);
    }
    assert_has(&steps[119].conversation(), &["Summary of the earlier conversation", "1|连接池"]);
}

#[test]
fn old_tool_output_goes_before_anything_is_summarised() {
    let project = Project::new(&[("notes.md", &"The pool is drained before each restart.\n".repeat(900))]);
    let pages = [1, 200, 400].map(|offset| Turn::call("read", json!({"path": "notes.md", "offset": offset})));
    let llm = Scripted::new(pages.into_iter().chain([Turn::text("Done.")])).like_llama_cpp(4_096);
    run(&project, &llm, &["agent", "Read it all"]).succeeded();
    let told = llm.sent()[3].tool_results();
    assert_has(&told[0], &["old output dropped"]);
    assert_has(&told[2], &["400|The pool"]);
}

#[test]
fn a_server_that_refuses_a_long_request_gets_a_shorter_one() {
    let project = Project::new(&[("notes.md", &"The pool is drained before each restart.\n".repeat(900))]);
    let refusal =
        json!({"error": {"type": "exceed_context_size_error", "message": "too long", "n_ctx": 4096}});
    let llm =
        Scripted::new([call(read("notes.md")), Turn::raw(400, refusal.to_string()), Turn::text("Done.")]);
    run(&project, &llm, &["agent", "Read it"]).succeeded();
    assert!(tokens(&llm.sent()[1]) > 4_096 && tokens(&llm.sent()[2]) <= 3_072);
}

#[test]
fn what_cannot_fit_is_refused_before_it_is_sent() {
    let (project, llm) = (Project::new(&[]), Scripted::new([]).like_ollama(4_096));
    run(&project, &llm, &["agent", &"字".repeat(5_000)]).failed_with(&["5000 tokens", "in a file"]);
    run(&project, &llm, &["agent", "Hello", "--context-window", "1024"])
        .failed_with(&["1024 tokens is too small"]);
    assert!(llm.sent().is_empty());
}

#[test]
fn rewind_drops_a_detour_but_not_its_changes() {
    let project = Project::new(&[BILLING, ("detour.md", "a dead end")]);
    let llm = Scripted::new([
        call(read(BILLING.0)),
        call(read("detour.md")),
        call(write("kept.md", "x")),
        Turn::call("rewind", json!({"checkpoint": 9, "note": "no"})),
        Turn::call("rewind", json!({"checkpoint": 1, "note": "The detour is useless."})),
        Turn::text("Done."),
    ]);
    run(&project, &llm, &["agent", "Explore", "--allow", "write"]).succeeded();
    assert_has(&llm.sent()[4].conversation(), &["(checkpoint 1)", "a dead end", "no checkpoint 9"]);
    let after = llm.sent()[5].conversation();
    assert_has(&after, &["Explore", "14 days", "The detour is useless.", "Files were not rewound"]);
    assert_lacks(&after, &["a dead end"]);
    assert!(project.path("kept.md").exists());
}
