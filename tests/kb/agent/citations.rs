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
fn a_reply_with_nothing_left_is_not_an_answer() {
    for reply in ["Refunds are granted within 90 days. [1]", "Sure! Refunds take 90 days. [1]", "NOT_FOUND"] {
        let (run, _) = answer_to(reply);
        assert_eq!((run.status, &run.json()["status"]), (1, &json!("not_found")), "{reply}");
    }
}

#[test]
fn the_model_can_repair_a_claim() {
    let llm = Scripted::new([
        call(read(BILLING.0)),
        Turn::text("Refunds are granted within 14 days of purchase."),
        Turn::text("Refunds are granted within 14 days of purchase. [1]"),
    ]);
    let run = run(&Project::indexed(&[BILLING]), &llm, &["agent", "Refunds?"]).succeeded();
    assert_eq!(run.stdout, "Refunds are granted within 14 days of purchase. [1]\n\n[1] docs/billing.md:5\n");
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
        "I made 1 edit, and ran 2 checks.",
        "I changed the refund window in docs/billing.md from 14 days to 30 days. All 12 tests pass.",
        "Updated `docs/billing.md`:\n\n- Refunds now last 30 days.\n\n```sh\necho a[1]\n```",
        "我已把退款期限改为 30 天，12 个测试全部通过。",
    ] {
        let calls = [read(BILLING.0), edit(BILLING.0, "14 days", "30 days"), bash("echo 12 tests pass")];
        let llm = Scripted::new(calls.map(call).into_iter().chain([Turn::text(reply)]));
        let answer =
            run(&Project::new(&[BILLING]), &llm, &["agent", "Go", "--json", "--allow", "edit,bash"]).json();
        assert_eq!((&answer["answer"], &answer["rejected"]), (&json!(reply), &json!([])));
    }
}

#[test]
fn a_claim_cannot_pass_as_conversation() {
    for reply in [
        "I can confirm that refunds take 90 days.",
        "Please note that customers get their money back whenever they like.",
        "Customers get their money back whenever they like.",
        "顾客随时都可以申请全额退款。",
    ] {
        let answer = answer_to(reply).0.json();
        assert_eq!((&answer["answer"], &answer["rejected"][0]["text"]), (&json!(""), &json!(reply)));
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
}

#[test]
fn the_steps_of_a_plan_are_proposals() {
    let plan = "Refunds are granted within 14 days. [1]\n\n1. Change 14 to 45.\n2. Run `make docs`.";
    let llm = Scripted::new([call(read(BILLING.0)), Turn::text(plan)]);
    let answer = run(&Project::new(&[BILLING]), &llm, &["agent", "Lengthen it", "--plan", "--json"]).json();
    assert_eq!(answer["answer"], plan);
}
