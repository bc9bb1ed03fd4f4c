//! `kb ask` without an LLM: the files' own words at their exact lines, or a refusal.

use serde_json::{Value, json};

use crate::harness::Project;

const BILLING: &str = "# Billing\n\n## Refunds\n\nWe want you to be happy. Refunds are granted within\n14 days of purchase. Write to us.\n\n\
    ## Plans\n\n| Plan | Seats |\n|---|---|\n| Starter | 3 |\n| Business | 50 |\n\n## Export\n\nTo export your invoices, run:\n\n```sh\nacme export --all\n```\n";

fn ask(project: &Project, question: &str) -> Value {
    let run = project.run(&["ask", question, "--json"]);
    let answer = run.json();
    assert_eq!(run.status, i32::from(answer["status"] == "not_found"), "{run:?}");
    for citation in answer["citations"].as_array().unwrap() {
        project.assert_in_place(citation, "quote");
        assert!(answer["answer"].as_str().unwrap().contains(&format!("[{}]", citation["id"])), "{answer}");
    }
    answer
}

#[track_caller]
fn check(project: &Project, question: &str, expected: &str) {
    let answer = ask(project, question);
    assert!(answer["answer"].as_str().unwrap().contains(expected), "{answer}");
}

#[test]
fn a_sentence_a_row_and_a_command_are_quoted_at_their_lines() {
    let project = Project::indexed(&[("billing.md", BILLING)]);
    let answer = ask(&project, "How long do I have to ask for a refund?");
    assert_eq!(
        json!([answer["mode"], answer["citations"][0]["start_line"], answer["citations"][0]["end_line"]]),
        json!(["quoted", 5, 6])
    );
    assert!(answer["answer"].as_str().unwrap().contains("within 14 days of purchase."), "{answer}");
    check(&project, "How many seats does the Business plan have?", "| Business | 50 |");
    check(&project, "How do I export my invoices?", "acme export --all");
}

#[test]
fn a_list_is_quoted_whole_and_without_the_next_one() {
    let safe: String = (1..=8).map(|number| format!("- cache{number}\n")).collect();
    let note =
        format!("These folders are safe to delete:\n\n{safe}\nNever touch the following.\n\n- uploads\n");
    let answer = ask(&Project::indexed(&[("ops.md", &note)]), "Which folders are safe to delete?")["answer"]
        .to_string();
    assert!(answer.contains("cache8") && !answer.contains("uploads"), "{answer}");
}

#[test]
fn code_answers_with_its_lines() {
    let code = "use std::time::Duration;\n\n/// How long to wait for the server.\nconst REQUEST_TIMEOUT: Duration = Duration::from_secs(45);\n\nfn main() {}\n";
    check(
        &Project::indexed(&[("src/net.rs", code), ("billing.md", BILLING)]),
        "What is the request timeout?",
        "from_secs(45)",
    );
}

#[test]
fn chinese_is_answered_and_refused_with_the_english_models() {
    let notes = "# 运维手册\n\n数据库每天凌晨三点备份。备份文件保留三十天。\n\n连接池耗尽后应当重启服务。\n";
    let project =
        Project::indexed(&[("kb.toml", "model = 'english'"), ("ops.md", notes), ("billing.md", BILLING)]);
    check(&project, "备份文件保留多久？", "三十天");
    assert_eq!(ask(&project, "数据库的管理员密码是什么？")["status"], "not_found");
}

#[test]
fn a_refusal_shows_the_nearest_passages() {
    let project = Project::indexed(&[("billing.md", BILLING)]);
    let answer = ask(&project, "Which bank processes the refunds of customers in Norway?");
    assert_eq!(
        json!([answer["status"], answer["answer"], answer["citations"]]),
        json!(["not_found", "", []])
    );
    let run = project.run(&["ask", "Which bank processes the refunds of customers in Norway?"]);
    assert!(
        run.status == 1 && run.stdout.contains("do not answer") && run.stdout.contains("billing.md:1-6"),
        "{run:?}"
    );
}
