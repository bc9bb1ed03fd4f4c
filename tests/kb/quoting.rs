//! `kb ask` without an LLM: the files' own words at their exact lines, sure or unsure, or word that
//! the files have nothing on the subject.

use serde_json::{Value, json};

use crate::harness::Project;

const BILLING: &str = "# Billing\n\n## Refunds\n\nWe want you to be happy. Refunds are granted within\n14 days of purchase. Write to us.\n\n\
    ## Plans\n\n| Plan | Seats |\n|---|---|\n| Starter | 3 |\n| Business | 50 |\n\n## Export\n\nTo export your invoices, run:\n\n```sh\nacme export --all\n```\n";

const HANDBOOK: (&str, &str) = (
    "handbook.md",
    "# Time off\n\nRest matters to us. We offer 3 weeks (15 days) of paid leave each year.\n\n\
    # Equipment\n\nLaptops are replaced every three years.\n",
);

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
fn chinese_is_answered_with_the_english_embedder_or_told_how_to_switch() {
    let notes = "# 运维手册\n\n数据库每天凌晨三点备份。备份文件保留三十天。\n\n连接池耗尽后应当重启服务。\n";
    let project =
        Project::indexed(&[("kb.toml", "model = 'english'"), ("ops.md", notes), ("billing.md", BILLING)]);
    check(&project, "备份文件保留多久？", "三十天");
    assert_ne!(ask(&project, "数据库的管理员密码是什么？")["confidence"], "high");

    let run = project.run(&["ask", "退款期限？"]);
    assert!(
        run.stdout.contains("kb index --model multilingual") && !run.stdout.contains("do not answer"),
        "{run:?}"
    );
}

#[test]
fn a_question_in_other_words_is_answered_in_either_language() {
    let english = Project::indexed(&[HANDBOOK, ("billing.md", BILLING)]);
    check(&english, "How many vacation days do I get?", "15 days");
    check(&english, "can i get my money back", "within 14 days");

    let chinese = Project::indexed(&[(
        "手册.md",
        "# 假期\n\n正式员工每年享有十五天带薪年假。\n\n# 设备\n\n笔记本电脑每三年更换一次。\n",
    )]);
    check(&chinese, "我一年能休息多久？", "十五天");
    check(&chinese, "How often are laptops replaced?", "每三年");
}

#[test]
fn a_near_miss_is_quoted_as_unsure_and_another_subject_is_not_found() {
    let project = Project::indexed(&[("billing.md", BILLING)]);
    assert_eq!(ask(&project, "Within how many days are refunds granted?")["confidence"], "high");

    let near_miss = "Which bank processes the refunds of customers in Norway?";
    let answer = ask(&project, near_miss);
    assert_eq!(json!([answer["status"], answer["confidence"]]), json!(["answered", "low"]));
    let run = project.run(&["ask", near_miss]).succeeded();
    assert!(run.stdout.starts_with("kb is not sure") && run.stderr.contains("--llm"), "{run:?}");
    let run = project.run(&["ask", near_miss, "--sure"]);
    assert!(
        run.status == 1 && run.stdout.contains("not sure") && run.stdout.contains("billing.md:1-6"),
        "{run:?}"
    );
    let chat = project.run_with_input(&["chat"], &format!("{near_miss}\n{near_miss}\n")).succeeded();
    assert_eq!([chat.stdout.matches("kb is not sure").count(), chat.stderr.matches("--llm").count()], [2, 1]);

    let answer = ask(&project, "Who painted the Sistine Chapel?");
    assert_eq!(
        json!([answer["status"], answer["confidence"], answer["citations"]]),
        json!(["not_found", null, []])
    );
    assert!(project.run(&["ask", "Who painted the Sistine Chapel?"]).stdout.contains("do not answer"));
}

#[test]
fn front_matter_is_quoted_and_struck_text_is_not() {
    let note = "---\ntitle: Project Heron\nowner: Maria Ortiz\n---\n\n~~The launch is on 3 March. Tell everyone.~~\n\n\
        The launch is on 9 April.\n\nThe budget is ~~$900~~ $1,200.\n";
    let project = Project::indexed(&[("heron.md", note)]);
    check(&project, "Who owns this project?", "owner: Maria Ortiz");
    check(&project, "What is the budget?", "~~$900~~ $1,200");
    let answer = ask(&project, "When is the launch?")["answer"].to_string();
    assert!(answer.contains("9 April") && !answer.contains("March"), "{answer}");
}

#[test]
fn rows_of_a_long_table_come_in_order_under_their_header() {
    let rows: String =
        (1..150).map(|number| format!("| Part {number} | steel | {} |\n", number + 500)).collect();
    let table = format!(
        "# Stock\n\n| Item | Material | Price |\n|-|-|-|\n{rows}| Hinge | brass | 12 |\n| Hinge | zinc | 7 |\n"
    );
    let answer =
        ask(&Project::indexed(&[("stock.md", &table)]), "What is the price of a zinc or brass hinge?");
    assert_eq!(
        answer["answer"],
        "| Item | Material | Price | [1]\n| Hinge | brass | 12 | [2]\n| Hinge | zinc | 7 | [3]"
    );
}

#[test]
fn a_lead_in_brings_what_it_announces_even_from_the_next_chunk() {
    let preamble = "Keys protect the data that the service keeps for its customers. ".repeat(13);
    let options: String = (1..30).map(|number| format!("  --option-{number} \\\n")).collect();
    let note = format!(
        "# Keys\n\n{preamble}\n\nTo rotate a key, run:\n\n```sh\nvault rotate \\\n{options}```\n\nSee the example code.\n"
    );
    let answer =
        ask(&Project::indexed(&[("keys.md", &note)]), "How do I rotate a key?")["answer"].to_string();
    assert!(answer.contains("vault rotate") && !answer.contains("See the example"), "{answer}");

    let note = "# 网关\n\n解决的问题：\n\n- 统一鉴权\n- 限制流量\n\n## 其他\n\n待补充：\n";
    let answer = ask(&Project::indexed(&[("gateway.md", note)]), "网关解决的问题是什么？");
    assert!(
        answer["answer"].as_str().unwrap().starts_with("解决的问题： [1]\n- 统一鉴权 [2]\n- 限制流量 [3]"),
        "{answer}"
    );
    assert!(!answer["answer"].as_str().unwrap().contains("待补充"), "{answer}");
}

#[test]
fn a_follow_up_keeps_its_subject_and_a_new_subject_is_not_dragged_back() {
    let cards = "# Gift cards\n\nA gift card expires after two years.\n\n# Passwords\n\nA password expires after 90 days.\n";
    let project = Project::indexed(&[("cards.md", cards), HANDBOOK]);
    let pairs = [
        ("How do I buy a gift card?", "when does it expire?", "two years"),
        ("How do I reset my password?", "when does it expire?", "90 days"),
        ("How do I buy a gift card?", "How often are laptops replaced?", "three years"),
    ];
    let lines = pairs.map(|(earlier, question, _)| json!({"question": question, "history": [{"question": earlier, "answer": ""}]}));
    let run = project
        .run_with_input(&["ask", "--batch"], &lines.map(|line| format!("{line}\n")).concat())
        .succeeded();
    for (answer, (_, question, expected)) in run.json_lines().iter().zip(pairs) {
        assert!(
            answer["question"] == question && answer["citations"][0]["quote"].to_string().contains(expected),
            "{answer}"
        );
    }
    let elsewhere = json!({"question": "When does the football season start in Peru?", "history": [{"question": "When does a gift card expire?", "answer": ""}]});
    assert_eq!(
        project.run_with_input(&["ask", "--batch"], &elsewhere.to_string()).json()["status"],
        "not_found"
    );
    let chat = project
        .run_with_input(&["chat"], "How do I reset my password?\nwhen does it expire?\n/sources\n")
        .succeeded();
    assert!(
        chat.stdout.contains("    A password expires") && !chat.stdout.contains("    A gift card"),
        "{chat:?}"
    );

    let run = project.run_with_input(&["ask", "--batch"], r#"{"question": "and?", "history": "none"}"#);
    assert!(run.json()["error"].as_str().unwrap().contains("a follow-up is"), "{run:?}");
}
