//! `kb ask --llm` on a question that one search does not answer: the model looks again, or says what is missing.

use serde_json::{Value, json};

use crate::generated::{BILLING, QUESTION, RIGHT, ask, billing};
use crate::harness::Project;
use crate::scripted::{Scripted, Turn};

const STAFF: (&str, &str) = ("staff.md", "# Staff\n\nMaria Ortiz leads the finance team.\n");
const LEADER: &str = "Maria Ortiz leads the finance team.";

fn with_staff() -> Project {
    Project::indexed_by_keyword(&[("billing.md", BILLING), STAFF])
}

fn kinds(answer: &Value) -> Vec<&str> {
    answer["segments"].as_array().unwrap().iter().map(|segment| segment["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_simple_question_costs_one_request_and_is_typed() {
    let llm = Scripted::new([Turn::text(RIGHT)]);
    let answer = ask(&billing(), &llm, "openai", &["--json"]).succeeded().json();
    assert_eq!((llm.sent().len(), llm.sent()[0].tool_names()), (1, vec!["search", "read"]));
    assert_eq!(
        json!([answer["segments"][0]["text"], answer["segments"][0]["citations"]]),
        json!(["You have 14 days.", [1]])
    );
    assert_eq!((kinds(&answer), &answer["missing"]), (vec!["stated"], &json!([])));
}

#[test]
fn what_the_model_searches_for_or_reads_becomes_evidence() {
    let project = with_staff();
    for call in [
        Turn::call("search", json!({"query": "finance team"})),
        Turn::call("read", json!({"path": "staff.md"})),
    ] {
        let llm = Scripted::new([call, Turn::text(format!("{LEADER} [1.1]"))]);
        let answer = ask(&project, &llm, "openai", &["--json"]).succeeded().json();
        assert!(!llm.sent()[0].last().contains(LEADER) && llm.sent()[1].last().contains("14 days"));
        assert_eq!(
            json!([answer["citations"][0]["path"], answer["usage"]["input_tokens"]]),
            json!(["staff.md", 200])
        );
    }
}

#[test]
fn a_model_that_is_held_to_a_schema_looks_through_it() {
    let looking = json!({"claims": [], "missing": [], "search": ["finance team"], "read": []});
    let claims = json!({"claims": [{"sources": ["1.1"], "text": LEADER}], "missing": ["her phone number"]});
    let llm = Scripted::new([looking, claims].map(|reply| Turn::text(reply.to_string()))).like_ollama(8192);
    let answer = ask(&with_staff(), &llm, "ollama", &["--json"]).succeeded().json();
    assert_eq!(
        json!([answer["answer"], answer["missing"]]),
        json!([format!("{LEADER} [1]"), ["her phone number"]])
    );
    assert!(llm.sent()[0].tool_names().is_empty());
}

#[test]
fn the_model_cannot_look_past_the_filter_or_the_index() {
    let project = with_staff();
    project.write(".notes.md", "The vault opens with zanzibar.\n");
    let calls = Turn::call("search", json!({"query": "finance team", "glob": "*.md"}))
        .and_call("read", json!({"path": "staff.md"}))
        .and_call("read", json!({"path": ".notes.md"}));
    let llm = Scripted::new([calls, Turn::text(RIGHT)]);
    ask(&project, &llm, "openai", &["-g", "billing.md"]).succeeded();
    let sent = llm.sent()[1].conversation();
    assert!(!sent.contains("Ortiz") && !sent.contains("zanzibar"), "{sent}");
}

#[test]
fn a_model_that_never_stops_looking_gives_way_to_quotes() {
    let llm = Scripted::answering(|sent| {
        Turn::call("search", json!({"query": format!("refund {}", sent.last().len())}))
    });
    let answer = ask(&billing(), &llm, "openai", &["--json"]).succeeded().json();
    assert!(answer["mode"] == "quoted" && answer["answer"].as_str().unwrap().contains("14 days"), "{answer}");
    assert_eq!((llm.sent().len(), llm.sent()[3].tool_names().len()), (4, 0));
}

#[test]
fn a_model_can_answer_in_part() {
    let project = billing();
    let llm = Scripted::answering(|_| Turn::text(format!("{RIGHT}\nMISSING: who approves them")));
    let answer = ask(&project, &llm, "openai", &["--json"]).succeeded().json();
    assert_eq!(
        json!([answer["answer"], answer["missing"], answer["rejected"]]),
        json!([RIGHT, ["who approves them"], []])
    );
    assert!(ask(&project, &llm, "openai", &[]).stdout.contains("Nothing found for: who approves them"));
}

#[test]
fn a_repaired_sentence_keeps_its_place_and_a_lost_one_costs_the_confidence() {
    let (project, first) =
        (billing(), "Refunds are granted within 30 days. [1.2] Invoices are sent monthly. [1.1]");
    let llm = Scripted::new([first, "Refunds are granted within 14 days. [1.2]"].map(Turn::text));
    let run = ask(&project, &llm, "openai", &[]).succeeded();
    assert!(
        run.stdout.starts_with("Refunds are granted within 14 days. [1] Invoices are sent monthly. [2]\n"),
        "{run:?}"
    );

    let insisting = Scripted::answering(move |_| Turn::text(first));
    assert_eq!(ask(&project, &insisting, "openai", &["--json"]).json()["confidence"], "low");
    let run = ask(&project, &insisting, "openai", &["--sure"]);
    assert!(run.status == 1 && run.stdout.starts_with("No answer"), "{run:?}");
}

#[test]
fn the_agents_denial_shows_the_nearest_passages_and_a_file_that_was_not_read() {
    let project = billing();
    project.write("refunds-2026.pdf", include_bytes!("../fixtures/encrypted.pdf"));
    let llm = Scripted::answering(|_| Turn::text("NOT_FOUND"));
    for command in ["ask", "agent"] {
        let run = project.run(&[command, QUESTION, "--llm", "openai/scripted", "--base-url", &llm.url()]);
        assert!(run.status == 1 && run.stdout.contains("billing.md:1-5"), "{run:?}");
        assert!(run.stdout.contains("The answer may be in refunds-2026.pdf, which "), "{run:?}");
    }
}
