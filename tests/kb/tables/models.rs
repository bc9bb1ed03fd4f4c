//! A model writes the query, kb runs it, and the check holds the model to the result.

use super::*;
use crate::agent::run;
use crate::mcp::Client;
use crate::scripted::{Scripted, Turn};

const HOTELS: &str = "SELECT sum(amount) FROM expenses WHERE person = 'Priya' AND category = 'Hotel'";
const BY_PERSON: &str = "SELECT person, sum(amount) FROM expenses GROUP BY 1";

/// The answer when the model runs the query, and then says `reply` however often it is asked.
fn answer_to(
    project: &Project,
    command: &str,
    query: &'static str,
    reply: &'static str,
) -> (Value, Scripted) {
    let llm = Scripted::answering(move |sent| match sent.conversation().contains("Result of") {
        false => Turn::call("sql", json!({"query": query})),
        true => Turn::text(reply),
    });
    (run(project, &llm, &[command, "How much did each person spend on hotels?", "--json"]).json(), llm)
}

#[test]
fn a_result_is_evidence_that_cites_its_rows() {
    let project = Project::indexed_by_keyword(&[EXPENSES]);
    for command in ["ask", "agent"] {
        let (answer, llm) = answer_to(&project, command, HOTELS, "Priya spent $1,620.70 on hotels. [1]");
        assert_eq!(answer["answer"], "Priya spent $1,620.70 on hotels. [1][2]", "{answer}");
        assert_eq!(
            json!([answer["segments"][0]["kind"], answer["computed"][0]["value"]]),
            json!(["computed", 1620.7])
        );
        assert_eq!(cited_lines(&project, &answer), [(4, 4), (7, 7)]);
        assert_eq!(
            llm.sent()[0].last().contains("\"Category\" text: Hotel | Meals | Flights"),
            command == "ask"
        );
    }
}

#[test]
fn a_claim_that_departs_from_the_result_is_withheld() {
    let project = Project::indexed_by_keyword(&[EXPENSES]);
    for (query, claim, reason) in [
        (HOTELS, "Priya spent $1,720.70 on hotels. [1]", "not in the result"),
        (HOTELS, "On hotels, Wen spent $1,620.70. [1]", "the name Wen"),
        (HOTELS, "Wen spent $1,620.70 on hotels. [1]", "Wen"),
        (HOTELS, "Priya did not spend $1,620.70. [1]", "denies nothing"),
        (HOTELS, "Priya spent $1,620.70 on hotels, which breaks the travel policy. [1]", "says more"),
        (BY_PERSON, "Tom spent $980 and Wen spent $370. [1]", "another row"),
        (BY_PERSON, "Wen spent the most. [1]", "another row"),
    ] {
        let answer = answer_to(&project, "ask", query, claim).0;
        assert_has(answer["rejected"][0]["reason"].as_str().unwrap_or_default(), &[reason]);
    }
    let answer = answer_to(
        &project,
        "ask",
        BY_PERSON,
        "Tom spent $370 and Wen spent $980. [1] Priya spent the most. [1]",
    )
    .0;
    assert_eq!(answer["rejected"], json!([]));
}

#[test]
fn a_model_cannot_add_up_rows_itself() {
    let project = Project::indexed_by_keyword(&[EXPENSES]);
    let llm = Scripted::answering(|sent| match sent.conversation().contains("come from a table") {
        false => Turn::call("sql", json!({"query": "SELECT 1200.5 + 310 FROM expenses LIMIT 1"})),
        true => Turn::text(
            "Priya has a Hotel amount of $1,200.50. [1] Tom has a Hotel amount of $310.00. [1] So the total is $1,510.50.",
        ),
    });
    let answer = run(&project, &llm, &["ask", "What did hotels cost?", "--json"]).json();
    assert_lacks(answer["answer"].as_str().unwrap(), &["1,510"]);
    assert_has(&answer["rejected"].to_string(), &["1,510.50", "sql"]);
}

#[test]
fn a_query_cannot_get_past_guards_or_masks() {
    let token = ["ghp", "_", "aB3dE5fG7hI9jK1lM2nO4pQ6rS8tU0vW1xYz"].concat();
    let project = Project::indexed_by_keyword(&[
        ("private/pay.csv", "Name,Salary\nTom,9000\n"),
        ("services.csv", &format!("Service,Access\nGitHub,{token}\n")),
    ]);
    project
        .write(".claude/settings.json", json!({"permissions": {"deny": ["Read(./private/**)"]}}).to_string());
    let mut client = Client::start(&project);
    let replies = [
        json!({}),
        json!({"query": "SELECT * FROM pay"}),
        json!({"query": "SELECT reverse(access), substr(access, 5, 8) FROM services"}),
    ]
    .map(|arguments| client.call("sql", arguments).to_string());
    assert_has(&replies.concat(), &["Access", "no table named pay", "from 1 of 1 row (services.csv:2)"]);
    assert_lacks(
        &replies.concat(),
        &["9000", "Salary", &token[4..12], &token.chars().rev().take(8).collect::<String>()],
    );
    assert_eq!(
        sql(&project, "SELECT access FROM services")["rows"],
        json!([[token]]),
        "the user sees their own file"
    );
}
