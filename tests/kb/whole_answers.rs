//! `kb ask` without an LLM, where one sentence is not the answer: several parts, a list, a function, or two that disagree.

use serde_json::{Value, json};

use crate::harness::Project;

const LEAVE: [(&str, &str); 3] = [
    (
        "sabbatical.md",
        "# Sabbatical\n\nThe sabbatical lasts three months. It must be announced four weeks ahead.\n\nAn unused sabbatical is not paid out when you quit.\n\nYou keep your laptop while you are away.\n\n## Afterwards\n\nWe ask for a short talk on your return.\n",
    ),
    (
        "sick.md",
        "# Sick days\n\nEveryone gets ten sick days a year.\n\nUnused sick days are paid out at half rate when you quit.\n",
    ),
    (
        "equipment.md",
        "# Equipment\n\nLaptops are replaced every three years. Repairs are approved by the Falcon Desk.\n",
    ),
];

fn follow_up(project: &Project, history: &[(&str, &str)], question: &str) -> Value {
    let history: Vec<_> =
        history.iter().map(|(question, answer)| json!({"question": question, "answer": answer})).collect();
    let line = json!({"question": question, "history": history}).to_string();
    let answer = project.run_with_input(&["ask", "--batch"], &line).succeeded().json();
    answer["citations"]
        .as_array()
        .unwrap()
        .iter()
        .for_each(|citation| project.assert_in_place(citation, "quote"));
    answer
}

fn ask(project: &Project, question: &str) -> Value {
    follow_up(project, &[], question)
}

/// The answer has these, in this order.
#[track_caller]
fn assert_says(answer: &Value, expected: &[&str]) {
    let mut rest = answer["answer"].as_str().unwrap();
    for words in expected {
        rest = rest.split_once(words).unwrap_or_else(|| panic!("no {words:?} in {}", answer["answer"])).1;
    }
}

#[track_caller]
fn assert_lacks(answer: &Value, words: &str) {
    assert!(!answer["answer"].as_str().unwrap().contains(words), "{}", answer["answer"]);
}

#[test]
fn each_part_of_a_question_gets_its_quote_or_is_missing() {
    let project = Project::indexed(&LEAVE);
    let answer = ask(&project, "How long is the sabbatical, and how often are laptops replaced?");
    assert_says(&answer, &["three months", "every three years"]);
    assert_eq!(answer["missing"], json!([]));
    let answer = ask(&project, "Which is longer, the sabbatical or the yearly sick days?");
    assert_says(&answer, &["three months", "ten sick days"]);

    let question = "How often are laptops replaced, and who waters the office plants?";
    let answer = ask(&project, question);
    assert_says(&answer, &["every three years"]);
    assert_eq!(answer["missing"], json!(["who waters the office plants?"]));
    assert!(project.run(&["ask", question]).stdout.contains("Nothing found for: who waters"));

    // So short a part is taken to be about the first.
    let answer = ask(&project, "How often are laptops replaced, and who waters the plants?");
    assert!(answer["confidence"] == "low" || answer["missing"] != json!([]), "{answer}");
}

#[test]
fn so_does_each_part_of_a_chinese_one() {
    let project = Project::indexed(&[
        ("假期.md", "# 年假\n\n正式员工每年享有十五天带薪年假。\n"),
        ("设备.md", "# 设备\n\n笔记本电脑每三年更换一次。\n"),
    ]);
    assert_says(&ask(&project, "年假有多少天？笔记本电脑多久更换一次？"), &["十五天", "每三年"]);
    assert_eq!(
        ask(&project, "年假有多少天？食堂的午饭几点开始供应？")["missing"],
        json!(["食堂的午饭几点开始供应？"])
    );
}

#[test]
fn a_name_in_the_first_find_leads_to_the_second() {
    let desk = ("falcon.md", "# Falcon Desk\n\nIt sits on the fourth floor, in room 412.\n");
    let project = Project::indexed(&[&LEAVE[..], &[desk]].concat());
    assert_says(
        &ask(&project, "In which room do I find those who approve repairs?"),
        &["Falcon Desk", "room 412"],
    );
}

#[test]
fn a_list_is_its_headings_or_items_with_a_count_of_the_rest() {
    let systems = "# Internal systems\n\n## Atlas\n\nIt holds maps.\n\n## Borealis\n\nIt sends mail.\n\n## Cinder\n\nIt keeps logs.\n";
    let vendors: String = (1..=200).map(|number| format!("- Supplier number {number}\n")).collect();
    let project = Project::indexed(&[
        ("systems.md", systems),
        ("vendors.md", &format!("# Vendors\n\n{vendors}")),
        LEAVE[1],
    ]);
    for question in ["List all internal systems", "Which internal systems do we have?"] {
        assert_says(&ask(&project, question), &["- Atlas", "- Borealis", "- Cinder"]);
    }
    assert_says(
        &ask(&project, "Summarise the internal systems"),
        &["Atlas", "holds maps", "Cinder", "keeps logs"],
    );
    let answer = ask(&project, "List all vendors");
    let left_out = 200 - answer["citations"].as_array().unwrap().len();
    assert_says(&answer, &["number 1 ", "number 2 ", &format!("{left_out} more in vendors.md")]);
}

#[test]
fn a_list_keeps_what_tells_its_items_apart() {
    let expenses = "# Expenses\n\n**Allowed**\n\n- Hotel rooms. However, suites are excluded.\n- Taxis:\n  - never within the city\n\n\
        **Never reimbursed**\n\n- Alcohol\n\n## No longer paid\n\n- Parking\n";
    let answer = ask(&Project::indexed(&[("expenses.md", expenses), LEAVE[1]]), "List all expenses");
    assert_says(
        &answer,
        &[
            "Allowed",
            "suites",
            "within the city",
            "Never reimbursed",
            "Alcohol",
            "\nNo longer paid",
            "Parking",
        ],
    );
}

#[test]
fn both_sides_of_a_comparison_are_quoted_though_they_say_the_same() {
    let page = |plan| format!("# {plan} plan\n\nRefunds are granted within 14 days.\n");
    let project = Project::indexed(&[("solo.md", &page("Solo")), ("studio.md", &page("Studio"))]);
    let answer = ask(&project, "How do refunds differ between the Solo plan and the Studio plan?");
    assert_says(&answer, &["Solo plan:", "14 days", "Studio plan:", "14 days"]);
}

#[test]
fn a_quote_carries_its_heading_and_its_exception() {
    let project = Project::indexed(&[
        (
            "outside.md",
            "# Outside work\n\n## OK\n\n- Teach an evening class.\n\n## Not OK\n\n- Consult for a competitor.\n",
        ),
        ("http.md", "# Methods\n\nGET and PUT are idempotent. POST is not. Caches store responses.\n"),
    ]);
    assert_says(&ask(&project, "can I consult for a competitor"), &["Not OK:\n- Consult for a competitor."]);
    assert_says(&ask(&project, "Is POST idempotent?"), &["GET and PUT are idempotent. POST is not."]);
}

#[test]
fn a_comparison_in_a_wide_table_shows_those_two_columns() {
    let table = "# Levels\n\n| Area | Junior | Middle | Senior | Staff | Principal |\n|-|-|-|-|-|-|\n\
        | Scope | a task | a feature | a project | a team | the company |\n| Mentoring | none | interns | juniors | seniors | leads |\n";
    let answer =
        ask(&Project::indexed(&[("levels.md", table)]), "How do the Senior and Staff levels differ?");
    assert_says(
        &answer,
        &["| Area | Senior | Staff |", "| Scope | a project | a team |", "| Mentoring | juniors | seniors |"],
    );
}

#[test]
fn a_condition_in_code_is_its_whole_function() {
    let code = "def should_drop_token(old, new):\n    \"\"\"Decide whether the token is dropped on a redirect.\"\"\"\n    if old.host != new.host:\n        return True\n\n    \
        # An upgrade to https is safe.\n    if old.scheme == 'http' and new.scheme == 'https':\n        return False\n\n    return old.port != new.port\n\n\ndef close(pool):\n    pool.clear()\n";
    let answer = ask(&Project::indexed(&[("session.py", code)]), "When is the token dropped?");
    assert_says(&answer, &["should_drop_token:", "old.host", "https", "old.port != new.port"]);
    assert_eq!(answer["citations"][0]["end_line"], 10);
}

#[test]
fn a_later_reversal_comes_first_and_kb_is_sure_of_neither() {
    let project = Project::indexed(&[
        ("2025-10-06.md", "# Sales meeting\n\nWe decided to use Salesforce as our CRM.\n"),
        ("2025-11-03.md", "# Sales meeting\n\nThe Salesforce training is on Friday.\n"),
        ("2025-12-08.md", "# Sales meeting\n\nWe are dropping Salesforce for HubSpot.\n"),
    ]);
    let answer = ask(&project, "Which CRM did we choose?");
    assert_says(&answer, &["The files disagree", "2025-12-08", "HubSpot", "2025-10-06", "as our CRM"]);
    assert_eq!(
        json!([answer["confidence"], answer["conflicts"], answer["citations"][0]["date"]]),
        json!(["low", [[1, 2]], "2025-12-08"])
    );
}

#[test]
fn an_amendment_replaces_a_figure_and_a_modification_time_decides_nothing() {
    let project = Project::indexed(&[
        ("contract.md", "# Services agreement\n\nDate: 2025-01-10\n\nThe monthly fee is $4,500.\n"),
        (
            "amendment.md",
            "# Amendment 1\n\nDate: 2025-06-02\n\nThe monthly fee of $4,500 is replaced with $5,200.\n",
        ),
        ("a.md", "# Support\n\nTickets are answered within 4 hours.\n"),
        ("b.md", "# Help desk\n\nTickets are answered within 8 hours.\n"),
        ("team.md", "# Team plan\n\nThe Team plan has 10 seats.\n"),
        ("business.md", "# Business plan\n\nThe Business plan has 50 seats.\n"),
    ]);
    assert_says(
        &ask(&project, "What is the monthly fee?"),
        &["replaces", "2025-06-02", "$5,200", "2025-01-10", "is $4,500"],
    );
    let answer = ask(&project, "What are the hours within which tickets are answered?");
    assert_says(&answer, &["cannot tell which is newer"]);
    assert_eq!(json!([answer["confidence"], answer["conflicts"]]), json!(["low", [[1, 2]]]));
    for question in ["How many seats does the Team plan have?", "How many seats do I get?"] {
        assert_eq!(ask(&project, question)["conflicts"], json!([]), "{question}");
    }
}

#[test]
fn a_follow_up_can_change_the_subject_or_go_on_reading() {
    let project = Project::indexed(&LEAVE);
    let history = [("how long is the sabbatical?", ""), ("is it paid out if I quit?", "")];
    let answer = follow_up(&project, &history, "and sick days?");
    assert!(answer["citations"][0]["quote"].to_string().contains("half rate"), "{}", answer["answer"]);

    let first = ask(&project, history[0].0);
    let mut history = vec![(history[0].0, first["answer"].as_str().unwrap())];
    let more = follow_up(&project, &history, "Tell me more");
    assert_says(&more, &["keep your laptop"]);
    assert_lacks(&more, "three months");
    history.push(("Tell me more", more["answer"].as_str().unwrap()));
    assert_says(&follow_up(&project, &history, "go on"), &["Afterwards", "short talk"]);
}

#[test]
fn two_slips_are_no_reason_for_a_denial() {
    assert_says(&ask(&Project::indexed(&LEAVE), "sabatical lenght"), &["three months"]);
}
