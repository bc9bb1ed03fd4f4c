//! Sub-agents.

use std::sync::Barrier;

use super::*;
use crate::scripted::{Sent, USAGE};

fn is_child(sent: &Sent) -> bool {
    !sent.tool_names().contains(&"task")
}

#[test]
fn children_run_side_by_side_and_hand_back_checked_citations() {
    // Neither child is answered until both have asked.
    let both = Barrier::new(2);
    let llm = Scripted::answering(move |sent| match (is_child(sent), sent.tool_results().len()) {
        (false, 0) => {
            Turn::call("task", json!({"prompt": "Refunds?"})).and_call("task", json!({"prompt": "Invoices?"}))
        }
        (true, 0) => {
            both.wait();
            call(read(BILLING.0))
        }
        (true, _) if sent.conversation().starts_with("Refunds?") => {
            Turn::text("Refunds are granted within 14 days. [1] Refunds cost 99 euros. [1]")
        }
        (true, _) => Turn::text("Invoices are sent on the first Monday. [1]"),
        (false, _) => Turn::text("Invoices are sent on the first Monday of the month. [2]"),
    });
    let answer =
        run(&Project::indexed(&[BILLING]), &llm, &["agent", "PARENT TASK", "--json"]).succeeded().json();

    let sent = llm.sent();
    let told = sent.last().unwrap().tool_results();
    assert_has(&told[0], &["[1] docs/billing.md:5", "within 14 days. (docs/billing.md:5)"]);
    assert_lacks(&told[0], &["99", "# Billing"]);
    for child in sent.iter().filter(|sent| is_child(sent)) {
        assert_lacks(&child.conversation(), &["PARENT TASK"]);
        assert!(!child.tool_names().contains(&"write"));
    }
    assert_eq!(answer["citations"][0]["start_line"], 6);
    assert_eq!(answer["usage"]["input_tokens"], sent.len() as u64 * USAGE.0);
}

#[test]
fn a_child_has_no_more_rights_than_its_parent_or_its_file() {
    let definition = "---\nname: fixer\ndescription: Fixes things\ntools: Read, Write, Bash\n---\nYOU FIX";
    for (flags, may_write) in
        [(&["--allow", "write,edit"][..], true), (&["--allow", "write,edit", "--plan"], false)]
    {
        let project = Project::new(&[BILLING, (".claude/agents/fixer.md", definition)]);
        let llm = Scripted::new([
            Turn::call("task", json!({"agent": "fixer", "prompt": "Fix it"})),
            call(write("a.md", "x")),
            call(bash("touch ran")),
            call(edit(BILLING.0, "14", "30")),
            Turn::text("Done."),
            Turn::text("Done."),
        ]);
        run(&project, &llm, &[&["agent", "Delegate"], flags].concat()).succeeded();
        assert_has(&llm.sent()[1].system(), &["YOU FIX"]);
        assert_eq!(project.path("a.md").exists(), may_write);
        assert!(!project.path("ran").exists() && project.read(BILLING.0) == BILLING.1);
    }
}

#[test]
fn review_revises_the_last_answer() {
    let llm = Scripted::new([
        Turn::text("Refunds are granted within 14 days. [1]"),
        call(read(BILLING.0)),
        Turn::text("Invoices are sent on the first Monday of the month. [1]"),
        Turn::text("Refunds are granted within 14 days. [1] Invoices are sent on the first Monday. [1]"),
    ]);
    let run =
        chat(&Project::indexed(&[BILLING]), &llm, &[], "/review\nSum up @docs/billing.md\n/review\n/cost\n");
    assert_has(&run.stderr, &["no answer to review yet"]);
    assert_has(
        &llm.sent()[1].conversation(),
        &["Draft:\nRefunds are granted within 14 days. (docs/billing.md:5)"],
    );
    assert_has(&llm.sent()[3].last(), &["A reviewer", "first Monday"]);
    assert_has(&run.stdout, &["docs/billing.md:6", "400 input tokens"]);
}
