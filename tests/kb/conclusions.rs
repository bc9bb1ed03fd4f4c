//! A model's verdicts and calculations: those that follow from its checked sentences stay, and the others fail.

use serde_json::{Value, json};

use crate::harness::{Project, Run};
use crate::scripted::{Scripted, Turn};

const HANDBOOK: &str = "# Handbook

Employees get 15 days of vacation a year. The dental plan covers cleanings and fillings.
The company pays 85% of the premium for employees, and 50% for dependents.
Only failed connections are retried. A 400 must not be retried.
Invoices are due 30 days after they are issued. Find a lost commit at `HEAD@{2}`.
";
const VACATION: (&str, &str) =
    ("How much vacation do I get in seven years?", "Employees get 15 days of vacation a year. [1]");
const RETRYING: (&str, &str) = ("Should I retry a 400?", "A 400 must not be retried. [1]");
const INVOICE: (&str, &str) =
    ("When is an invoice of March 3, 2025 due?", "Invoices are due 30 days after they are issued. [1]");

/// The question and the cited fact, the sentence, and its kind or else words of the reason why it fails.
type Case = ((&'static str, &'static str), &'static str, &'static str);

const CASES: [Case; 17] = [
    (
        (
            "Are implants and braces covered by the dental plan?",
            "The dental plan covers cleanings and fillings. [1]",
        ),
        "No, neither would be covered.",
        "inferred",
    ),
    (
        ("What if the call times out, is it retried?", "Only failed connections are retried. [1]"),
        "The call fails, without being retried.",
        "inferred",
    ),
    (RETRYING, "No.", "inferred"),
    (RETRYING, "No attempt is retried after a 400.", "inferred"),
    (VACATION, "No employees get vacation.", "say otherwise"),
    (VACATION, "That is 105 days.", "computed"),
    (VACATION, "15 days × 7 = 105 days.", "computed"),
    (INVOICE, "It is due on April 2, 2025.", "computed"),
    (VACATION, "That is 115 days.", "15 days × seven years is 105 days, not 115 days"),
    (VACATION, "15 days × 7 = 22 days.", "is 105 days, not 22 days"),
    (VACATION, "\n```\n15 * 7 = 115\n```\n", "15 * 7 is 105, not 115"),
    (INVOICE, "It is due on April 3, 2025.", "is April 2, 2025, not April 3, 2025"),
    (RETRYING, "You should retry a 400.", "say otherwise"),
    (RETRYING, "\n```\nYou should retry a 400.\n```\n", "say otherwise"),
    (RETRYING, "Yes.", "say otherwise"),
    (RETRYING, "It takes 3 days.", "no cit"),
    (("How do I find a lost commit?", "Find a lost commit at `HEAD@{2}`. [1]"), "It takes 2 days.", "no cit"),
];

fn answer(project: &Project, command: &str, question: &str, reply: String) -> Value {
    let llm = Scripted::answering(move |sent| {
        match sent.tool_names().contains(&"bash") && sent.tool_results().is_empty() {
            true => Turn::call("read", json!({"path": "handbook.md"})),
            false => Turn::text(&reply),
        }
    });
    Run::of(project.command(&[command, question, "--json"]).args(llm.args("openai")).spawn().unwrap()).json()
}

#[test]
fn a_conclusion_stays_if_it_follows_and_fails_if_it_does_not() {
    let project = Project::indexed_by_keyword(&[("handbook.md", HANDBOOK)]);
    let mut wrong = Vec::new();
    for (number, ((question, fact), sentence, expected)) in CASES.into_iter().enumerate() {
        let is_first = number % 2 == 0 && !sentence.contains('`');
        let reply = if is_first { format!("{sentence} {fact}") } else { format!("{fact} {sentence}") };
        for command in ["ask", "agent"] {
            let answer = answer(&project, command, question, reply.clone());
            let segment = &answer["segments"][usize::from(!is_first)];
            let is_right = match expected {
                "inferred" | "computed" => {
                    segment["kind"] == expected
                        && segment["text"] == sentence
                        && answer["rejected"] == json!([])
                }
                _ => {
                    answer["segments"].as_array().unwrap().len() == 1
                        && answer["rejected"][0]["reason"].to_string().contains(expected)
                }
            };
            if !is_right {
                wrong.push(format!("{command}, {sentence}: {} {}", answer["segments"], answer["rejected"]));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_verdict_may_cite_and_an_invention_is_no_verdict() {
    let project = Project::indexed_by_keyword(&[("handbook.md", HANDBOOK)]);
    let reply = "No, neither would be fully covered. [1] The company pays 50% of the premium for dependents. [1] \
        The company also pays for a gym and a car.";
    let answer =
        answer(&project, "ask", "Is the premium fully covered for my wife and me?", reply.to_owned());
    assert_eq!(answer["segments"][1]["kind"], "stated", "{answer}");
    assert_eq!(answer["segments"][0]["text"], "No, neither would be fully covered.", "{answer}");
    assert_eq!(
        answer["rejected"],
        json!([{"text": "The company also pays for a gym and a car.", "reason": "it has no citation"}])
    );
}

#[test]
fn a_verdict_waits_for_the_repair_of_its_facts() {
    let project = Project::indexed_by_keyword(&[("handbook.md", HANDBOOK)]);
    let question = "Should I retry a 400 from my nightly script?";
    for (verdict, stays) in
        [("No, not from your nightly script.", true), ("Yes, from your nightly script.", false)]
    {
        let first = format!("{verdict} A 400 is dropped after 9 tries. [1]");
        let llm = Scripted::new([Turn::text(first), Turn::text(RETRYING.1)]);
        let mut command = project.command(&["ask", question, "--json"]);
        let answer = Run::of(command.args(llm.args("openai")).spawn().unwrap()).json();
        assert_eq!(answer["segments"][0]["text"] == verdict, stays, "{answer}");
        assert_eq!(answer["rejected"].to_string().contains(verdict), !stays, "{answer}");
    }
}

#[test]
fn working_may_count_a_list_explain_a_term_and_go_month_by_month() {
    let office = "# Office\n\nStaff get 20 days of leave. The lease began on 20 March 2023. The lease ended on 9 June 2023.\n\n\
        The office closes on these holidays:\n\n- Easter\n- Midsummer\n- Christmas\n- Epiphany\n- Whitsun\n";
    let project = Project::indexed_by_keyword(&[("office.md", office)]);
    let leave = (
        "How many days of leave and holidays do staff get?",
        "Staff get 20 days of leave. [1] The office closes on Easter. [1]",
    );
    let lease = (
        "How long was the lease?",
        "The lease began on 20 March 2023. [1] The lease ended on 9 June 2023. [1]",
    );
    let mut wrong = Vec::new();
    for ((question, facts), working, fault) in [
        (leave, "25 days in total: 5 holidays + 20 days of leave = 25.", None),
        (leave, "That is 20 days + 6 holidays (5 holidays + 1 for Easter) = 26.", None),
        (leave, "That is 20 days + 6 holidays (5 holidays + 1 for Easter) = 27.", Some("is 26, not 27")),
        (leave, "That is 20 days + 7 holidays (5 holidays + 1 for Easter) = 27.", Some("is 6, not 7")),
        (leave, "9 holidays + 20 days of leave = 29.", Some("")),
        (lease, "Working: 11 (rest of March) + 30 (April) + 31 (May) + 9 (June) = 81 days.", None),
        (lease, "From 20 March 2023 to 9 June 2023 is 11 + 30 + 31 + 9 = 81 days. [1]", None),
        (lease, "11 (March) + 30 (April) + 31 (May) + 9 (June) = 82 days.", Some("is 81 days, not 82 days")),
        (lease, "That is 11 + 31 + 31 + 9 = 82 days.", Some("")),
        (lease, "That is 43 + 38 = 81 days.", Some("")),
    ] {
        let answer = answer(&project, "ask", question, format!("{facts} {working}"));
        let is_right = match fault {
            None => answer["segments"][2]["kind"] == "computed" && answer["rejected"] == json!([]),
            Some(fault) => {
                answer["segments"][2].is_null()
                    && answer["rejected"][0]["reason"].as_str().is_some_and(|reason| reason.contains(fault))
            }
        };
        wrong
            .extend((!is_right).then(|| format!("{working}: {} {}", answer["segments"], answer["rejected"])));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_date_in_the_agents_prompt_gives_no_figure() {
    let project = Project::indexed_by_keyword(&[("handbook.md", HANDBOOK)]);
    let day = chrono::Local::now().format("%-d");
    let answer =
        answer(&project, "agent", "How many offices are there?", format!("There are {day} offices."));
    assert!(answer["rejected"][0]["reason"].to_string().contains("comes from no cited text"), "{answer}");
}

#[test]
fn a_workflows_prompt_is_held_to_its_own_facts() {
    let run = |setting: &str, replies: &[&str]| {
        let flow = format!(
            "[[step]]\nid = 'draft'\nprompt = 'Write the bill. We sold 3 seats. A seat costs $20.'\n{setting}"
        );
        let project = Project::new(&[(".agents/workflows/flow.toml", &flow)]);
        let llm = Scripted::new(replies.iter().map(|reply| Turn::text(*reply)));
        Run::of(project.command(&["run", "flow"]).args(llm.args("openai")).spawn().unwrap())
    };
    let (right, wrong) = ("Thank you! The total is $60.", "Thank you! The total is $70.");
    assert!(run("", &[wrong, right]).succeeded().stdout.contains(right));
    let failed = run("", &[wrong, wrong]);
    assert!(failed.status == 2 && failed.stderr.contains("is $60, not $70"), "{failed:?}");
    assert!(run("check = false", &[wrong]).succeeded().stdout.contains(wrong));
}
