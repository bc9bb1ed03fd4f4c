//! The citation check on the agent's replies.

use super::*;

/// The answer when the model reads the billing page, and then says `reply` however often it is asked.
fn answer_to(reply: &'static str) -> (Run, Scripted) {
    let llm = Scripted::answering(move |sent| match sent.tool_results().len() {
        0 => call(read(BILLING.0)),
        _ => Turn::text(reply),
    });
    (run(&Project::indexed(&[BILLING]), &llm, &["agent", "What is the refund policy?", "--json"]), llm)
}

#[test]
fn what_fails_the_check_is_left_out_of_the_answer_and_the_stream() {
    let (run, llm) = answer_to(
        "Refunds are granted within 14 days. [1] Refunds are granted within 90 days. [1] \
         Invoices are sent on the first Monday of the month. [7] Refunds are granted within 60 days of purchase. \
         I found that the fee is 25 euros. Let me know if you need more.",
    );
    let answer = run.json();
    assert_eq!(answer["answer"], "Refunds are granted within 14 days. [1] Let me know if you need more.");
    assert_eq!(answer["citations"][0]["quote"], "Refunds are granted within 14 days of purchase.");
    assert_eq!(answer["rejected"].as_array().unwrap().len(), 4, "{answer}");
    let events = run.json_lines();
    let streamed: String = events
        .iter()
        .filter(|event| event["type"] == "text")
        .map(|event| event["text"].as_str().unwrap())
        .collect();
    assert_eq!(answer["answer"], streamed.trim());
    assert_eq!(llm.sent().len(), 3, "one chance to repair");
    assert_has(&llm.sent()[2].last(), &["90"]);
}

#[test]
fn a_reply_with_nothing_left_gives_way_to_quotes() {
    let answer = answer_to("Sure! Refunds take 90 days. [1]").0.json();
    assert_eq!(
        (&answer["mode"], &answer["rejected"][0]["text"]),
        (&json!("quoted"), &json!("Refunds take 90 days."))
    );
    assert_has(answer["answer"].as_str().unwrap(), &["14 days"]);
}

#[test]
fn finding_nothing_is_no_failed_claim() {
    for reply in ["NOT_FOUND", "I found nothing on this.", "文件中没有找到相关内容。"] {
        let (run, llm) = answer_to(reply);
        let answer = run.json();
        assert_eq!(
            (run.status, &answer["status"], &answer["rejected"]),
            (1, &json!("not_found"), &json!([]))
        );
        assert_eq!(llm.sent().len(), 2, "no repair");
    }
}

#[test]
fn a_figure_from_a_passage_gets_its_citation_or_is_withheld() {
    let llm =
        Scripted::new([call(read(BILLING.0)), Turn::text("Refunds are granted within 14 days of purchase.")]);
    let run = run(&Project::new(&[BILLING]), &llm, &["agent", "Refunds?"]).succeeded();
    assert!(
        run.stdout
            .starts_with("Refunds are granted within 14 days of purchase. [1]\n\n[1] docs/billing.md:5")
    );
    assert_eq!(
        answer_to("Parcels arrive in 14 days.").0.json()["rejected"][0]["text"],
        "Parcels arrive in 14 days."
    );
}

#[test]
fn lines_that_have_changed_since_they_were_read_bear_nothing() {
    let stale = Turn::text("Refunds are granted within 14 days. [1]");
    let llm = Scripted::new([call(read(BILLING.0)), call(edit(BILLING.0, "14", "30")), stale.clone(), stale]);
    let run = run(&Project::indexed(&[BILLING]), &llm, &["agent", "Refunds?", "--json", "--allow", "edit"]);
    assert_eq!((&run.json()["citations"], run.status), (&json!([]), 1));
}

#[test]
fn conversation_and_reports_need_no_citation() {
    for reply in [
        "Hello! How can I help?",
        "I changed the refund window in docs/billing.md from 14 days to 30 days. All 12 tests pass.",
        "Updated `docs/billing.md`:\n\n- Refunds now last 30 days.\n\n```sh\necho a[1]\n```",
        "我已把退款期限改为 30 天，12 个测试全部通过。",
    ] {
        let calls = [read(BILLING.0), edit(BILLING.0, "14 days", "30 days"), bash("echo 12 tests pass")];
        let llm = Scripted::new(calls.map(call).into_iter().chain([Turn::text(reply)]));
        let answer =
            run(&Project::new(&[BILLING]), &llm, &["agent", "Go", "--json", "--allow", "edit,bash"]).json();
        assert_eq!((&answer["answer"], &answer["rejected"]), (&json!(reply), &json!([])));
        assert!(answer["confidence"] == "low" && answer["unchecked"].is_array(), "{answer}");
    }
}

#[test]
fn no_wording_excuses_a_figure_or_an_identifier() {
    let sentences = [
        "I can confirm that refunds take 90 days.",
        "Please allow 60 days for the refund to arrive.",
        "If you want a refund, you have 90 days.",
        "请在90天内提交报销申请。",
        "Did you know that it takes 5 days?",
        "I found nothing but a fee of $7.",
        "Let me set `refund_window` for you.",
    ];
    let llm = Scripted::new([call(read(BILLING.0)), Turn::text(sentences.join("\n\n"))]);
    let answer = run(&Project::new(&[BILLING]), &llm, &["agent", "Refunds?", "--json"]).json();
    let withheld: Vec<_> =
        answer["rejected"].as_array().unwrap().iter().map(|claim| &claim["text"]).collect();
    assert_eq!(json!(withheld), json!(sentences));
    assert_eq!(answer["answer"], "");
}

#[test]
fn a_follow_up_that_calls_no_tool_is_held_to_the_same_rule() {
    let invented = Turn::text("For gifts it is 45 days. Your 20 days are noted.");
    let first = Turn::text("Refunds are granted within 14 days. [1]");
    let llm = Scripted::new([call(read(BILLING.0)), first, invented.clone(), invented]);
    let run = chat(&Project::new(&[BILLING]), &llm, &[], "Refunds?\nAnd a gift, after 20 days?\n");
    assert_has(&run.stdout, &["Your 20 days are noted. [unchecked]"]);
    assert_has(&run.stderr, &["rejected: For gifts it is 45 days."]);
    assert_lacks(&run.stdout, &["45"]);
}

#[test]
fn a_failed_call_is_no_action_and_a_failed_command_has_a_result() {
    let report = Turn::text("Refunds now last 45 days.\n7 tests fail.");
    let calls = [edit(BILLING.0, "no such words", "45 days"), bash("expr 3 + 4; false")].map(call);
    let llm = Scripted::new(calls.into_iter().chain([report.clone(), report]));
    let run = run(&Project::new(&[BILLING]), &llm, &["agent", "Go", "--allow", "edit,bash"]);
    assert_has(&run.stderr, &["rejected: Refunds now last 45 days."]);
    assert_has(&run.stdout, &["7 tests fail. [unchecked]"]);
    assert_eq!(run.status, 1);
}

#[test]
fn what_was_not_checked_is_marked() {
    let reply = "Sure! People love this. Refunds are granted within 14 days. [1] Anything else?";
    let llm = Scripted::new([call(read(BILLING.0)), Turn::text(reply)]);
    let run = run(&Project::new(&[BILLING]), &llm, &["agent", "Refunds?"]).succeeded();
    let marked = "Sure! People love this. [unchecked] Refunds are granted within 14 days. [1] Anything else? [unchecked]\n";
    assert!(run.stdout.starts_with(marked), "{run:?}");
}

#[test]
fn evidence_that_is_cut_to_fit_the_window_is_reported() {
    let project = Project::new(&[("long.md", &"Refunds are granted for many reasons.\n".repeat(300))]);
    for (window, is_cut) in [("4096", true), ("100000", false)] {
        let (run, _) = attempt(&project, &["--context-window", window], &[read("long.md")]);
        assert_eq!(run.stderr.contains("is cut, to fit the model's window"), is_cut, "{run:?}");
    }
}

#[test]
fn a_model_that_answers_without_looking_is_sent_to_look() {
    let llm = Scripted::new([
        Turn::text("Refunds are granted within 30 days of purchase."),
        Turn::call("search", json!({"query": "refunds"})),
        Turn::text("Refunds are granted within 14 days of purchase. [1]"),
    ]);
    let answer =
        run(&Project::indexed(&[BILLING]), &llm, &["agent", "Refunds?", "--json"]).succeeded().json();
    assert_eq!(answer["answer"], "Refunds are granted within 14 days of purchase. [1]");
    assert_eq!(answer["rejected"], json!([]));
}

#[test]
fn the_steps_of_a_plan_are_proposals() {
    let plan = "Refunds are granted within 14 days. [1]\n\n1. Change 14 to 45.\n2. Run `make docs`.";
    let llm = Scripted::new([call(read(BILLING.0)), Turn::text(plan)]);
    let answer = run(&Project::new(&[BILLING]), &llm, &["agent", "Lengthen it", "--plan", "--json"]).json();
    assert_eq!(answer["answer"], plan);
}

#[test]
fn a_row_that_the_agent_read_is_cited_by_its_number() {
    let llm = Scripted::answering(|sent| match sent.tool_results().len() {
        0 => call(read("plans.csv")),
        _ => Turn::text("The Business plan has 50 seats. [1]"),
    });
    let project = Project::indexed(&[("plans.csv", "Plan,Seats\n\"Starter\n(old)\",3\nBusiness,50\n")]);
    let answer = run(&project, &llm, &["agent", "How many seats has Business?", "--json"]).json();
    let row = answer["citations"].as_array().unwrap().last().unwrap();
    assert_eq!(
        json!([row["quote"], row["start_line"], row["row"]]),
        json!(["Business,50", 4, 3]),
        "{answer}"
    );
}
