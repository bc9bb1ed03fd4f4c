//! `kb verify`: each kind of fault gets its verdict, its reason and its lines, by every way in.

use serde_json::{Value, json};

use crate::harness::{Project, Run};
use crate::scripted::{Scripted, Turn};

const POLICY: &str = "# Policy

Refunds are granted within 14 days of purchase. Invoices are due after 30 days.

Staff get 3 weeks of vacation. We do not accept cheques. Employees (except interns) earn a bonus.

Managers may approve remote work. Students with a valid card get a discount.

| Plan | Seats | Support |
|---|---|---|
| Team | 25 | email |
| Business | 50 | phone |

The old limit was ~~90 guests~~. Visitors must register at the desk.

- `max_tries` limits how often a payment is retried.
- `max_wait` is the longest pause.

| Setting | Default | Choices |
|---|---|---|
| format | csv | csv, xml |
";
const RULES: &str = "# 制度

报销申请需要在30天内提交。年假为三周。试用期员工不能申请远程办公。

员工可以申请培训补贴。持有学生证的顾客享受折扣。

| 套餐 | 席位 | 支持方式 |
|---|---|---|
| 团队版 | 25 | 邮件 |
| 企业版 | 50 | 电话 |
";
const TRUE: &str = "Refunds are granted within two weeks.";
const FALSE: &str = "Refunds are granted within a week.";

/// A claim, its verdict, and words of the reason or else of the quote.
type Case = (&'static str, &'static str, &'static str);

/// The rules alone decide these.
const ENGLISH: [Case; 18] = [
    (TRUE, "supported", "14 days"),
    ("Staff get 21 days of vacation.", "supported", "3 weeks"),
    ("The Business plan has 50 seats.", "supported", "| Business"),
    (FALSE, "contradicted", "says 14 days, not a week"),
    ("Refunds are granted within one day.", "contradicted", "says 14 days, not one day"),
    ("Refunds are granted within 30 days.", "contradicted", "says 14 days, not 30 days"),
    ("Refunds are granted after 14 days.", "contradicted", "says within 14 days, not after 14 days"),
    ("`max_wait` limits how often a payment is retried.", "contradicted", "of max_tries, not of max_wait"),
    ("The default format is xml.", "contradicted", "Default is csv, not xml"),
    ("At the desk, visitors don't have to sign in.", "unsupported", r#"where the cited text says "must""#),
    ("The Team plan has 50 seats.", "contradicted", "says 25, not 50"),
    ("The Team plan comes with phone support.", "contradicted", "of Business, not of Team"),
    ("Interns earn a bonus.", "contradicted", "an exception for interns"),
    ("We accept cheques.", "contradicted", "affirms what the cited text denies"),
    ("Refunds are not granted within 14 days.", "contradicted", "denies what the cited text affirms"),
    ("Managers must approve remote work.", "unsupported", r#""must" where the cited text says "may""#),
    ("All students get a discount.", "unsupported", r#""All""#),
    ("The old limit was 90 guests.", "unsupported", "90 is not in"),
];
const CHINESE: [Case; 9] = [
    ("年假为21天。", "supported", "三周"),
    ("报销申请要在三十天内提交。", "supported", "30天"),
    ("报销申请需要在一周内提交。", "contradicted", "says 30天, not 一周"),
    ("报销申请需要在30天后提交。", "contradicted", "says 30天内, not 30天后"),
    ("试用期员工可以申请远程办公。", "contradicted", "affirms"),
    ("团队版有50个席位。", "contradicted", "says 25, not 50"),
    ("团队版提供电话支持。", "contradicted", "of 企业版, not of 团队版"),
    ("员工必须申请培训补贴。", "unsupported", "必须"),
    ("所有顾客都享受折扣。", "unsupported", "所有"),
];
const INVENTED: [Case; 2] = [
    ("Refunds for a purchase are granted as store credit.", "unsupported", "does not follow"),
    (
        "Staff get 3 weeks of vacation, and the company pays for their flights.",
        "unsupported",
        "their flights",
    ),
];

fn project() -> Project {
    Project::indexed_by_keyword(&[("policy.md", POLICY), ("制度.md", RULES)])
}

fn batch(project: &Project, source: &str, claims: impl Iterator<Item = String>) -> Run {
    let lines: String =
        claims.map(|text| format!("{}\n", json!({"text": text, "sources": [source]}))).collect();
    project.run_with_input(&["verify", "--batch"], &lines).succeeded()
}

#[track_caller]
fn check(project: &Project, source: &str, cases: &[Case]) -> Run {
    let run = batch(project, source, cases.iter().map(|case| case.0.to_owned()));
    assert_eq!(run.json_lines().len(), cases.len());
    for (&(_, status, words), reply) in cases.iter().zip(run.json_lines()) {
        let claim = &reply["claims"][0];
        let deciding = if status == "supported" { &claim["citations"][0]["quote"] } else { &claim["reason"] };
        assert!(reply["status"] == status && deciding.as_str().unwrap().contains(words), "{reply}");
        project.assert_in_place(&claim["citations"][0], "quote");
    }
    run
}

#[test]
fn each_kind_of_fault_has_its_verdict_and_its_lines() {
    let project = project();
    assert_eq!(check(&project, "policy.md", &[&ENGLISH[..], &INVENTED].concat()).stderr, "");
    assert!(check(&project, "制度.md", &CHINESE).stderr.contains("weaker"));
}

#[test]
fn without_the_model_the_rules_run_and_kb_says_so() {
    let mut project = project();
    project.write("../not-a-model/config.json", "{}");
    for checker in ["none", "../not-a-model"] {
        project.set("KB_CHECKER", checker);
        let run = check(&project, "policy.md", &ENGLISH);
        assert!(
            run.stderr.contains("weaker") && run.json()["warnings"].to_string().contains("weaker"),
            "{run:?}"
        );
    }
    project.write("kb.toml", "checker = \"none\"");
    project.run(&["verify", TRUE]).failed_with(&["a workspace cannot set `checker`"]);
}

#[test]
fn ask_and_the_agent_give_the_verdicts_of_verify() {
    let project = Project::indexed_by_keyword(&[("policy.md", POLICY)]);
    let claims: Vec<_> = ENGLISH.iter().chain(&INVENTED).map(|case| case.0).collect();
    let verified = project.run(&["verify", "--json", "--source", "policy.md", &claims.join(" ")]).json();
    let (passed, failed): (Vec<_>, Vec<_>) =
        verified["claims"].as_array().unwrap().iter().partition(|claim| claim["status"] == "supported");
    let failed: Vec<_> =
        failed.iter().map(|claim| json!({"text": claim["text"], "reason": claim["reason"]})).collect();
    let quotes = |citations: &Value| {
        citations.as_array().unwrap().iter().map(|one| one["quote"].clone()).collect::<Vec<_>>()
    };

    for command in ["ask", "agent"] {
        let reply = claims.join(" [1] ") + " [1]";
        let llm = Scripted::answering(move |sent| {
            match sent.tool_names().is_empty() || !sent.tool_results().is_empty() {
                true => Turn::text(&reply),
                false => Turn::call("read", json!({"path": "policy.md"})),
            }
        });
        let answer = project
            .run(&[command, "refunds policy", "--json", "--llm", "openai/scripted", "--base-url", &llm.url()])
            .json();
        assert_eq!(answer["rejected"], json!(failed), "{command}");
        assert_eq!(
            quotes(&answer["citations"]),
            passed.iter().flat_map(|claim| quotes(&claim["citations"])).collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_person_sees_each_claim_with_its_lines_and_then_the_count() {
    let text = format!("{TRUE} {FALSE} The cafeteria\u{1b}[2J serves soup.");
    let run = project().run(&["verify", &text]);
    let quote = "  policy.md:3  Policy\n  │ Refunds are granted within 14 days of purchase.";
    let expected = format!(
        "✓ {TRUE}\n{quote}\n\n✗ {FALSE}\n  contradicted: the cited text says 14 days, not a week\n{quote}\n\n\
         ? The cafeteria\u{FFFD}[2J serves soup.\n  unsupported: kb found nothing in the files that says this\n\n\
         3 claims: 1 supported, 1 unsupported, 1 contradicted\n"
    );
    assert_eq!((run.status, run.stdout), (1, expected));
}

#[test]
fn a_page_is_split_into_claims_and_is_no_evidence_for_itself() {
    let project = project();
    let page = "---\ntitle: FAQ\n---\n# FAQ\n\nCan I get a refund?\n\nRefunds are granted\nwithin 14 days. [3]\n\n- Parking is free for visitors.\n";
    project.write("faq [v2].md", page);
    let verified = project.run(&["verify", "--json", "--file", "faq [v2].md"]).json();
    let verdicts: Vec<_> = verified["claims"]
        .as_array()
        .unwrap()
        .iter()
        .map(|claim| json!([claim["text"], claim["status"]]))
        .collect();
    let expected = json!([
        ["Refunds are granted within 14 days.", "supported"],
        ["Parking is free for visitors.", "unsupported"]
    ]);
    assert_eq!((json!(verdicts), &verified["unchecked"]), (expected, &json!(["FAQ", "Can I get a refund?"])));
    assert!(!verified["claims"].to_string().contains("faq"), "{verified}");
    project
        .run(&["verify", "--file", "faq [v2].md", "--source", "./faq [v2].md"])
        .failed_with(&["evidence for itself"]);
}

#[test]
fn every_encoding_of_standard_input_gives_the_same_result() {
    let project = project();
    let verify = |bytes: Vec<u8>| {
        project.write("../input", bytes);
        let input = std::fs::File::open(project.path("../input")).unwrap();
        Run::of(
            project.command(&["verify", "--json", "--source", "policy.md:3"]).stdin(input).spawn().unwrap(),
        )
    };
    let windows = "\u{FEFF}Refunds are granted\r\nwithin 14 days.\r\n";
    let clean = verify("Refunds are granted\nwithin 14 days.\n".into()).succeeded().json();
    assert_eq!(verify(windows.into()).json(), clean);
    assert_eq!(verify(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()).json(), clean);
    verify(vec![0x41, 0xFF, 0]).failed_with(&["not text"]);
    verify("a ".repeat(1 << 20).into()).failed_with(&["limit of 256 KB"]);
    verify(Vec::new()).failed_with(&["empty"]);
}

#[test]
fn a_bad_source_or_line_is_named() {
    let project = project();
    project.write("large.txt", "Refunds are granted.\n".repeat(60_000));
    for (source, words) in [
        ("absent.md", "absent.md does not exist"),
        (".", "is a folder"),
        ("policy.md:9-3", "names no lines"),
        ("policy.md:0", "names no lines"),
        ("policy.md:99", "has 21 lines"),
        ("large.txt", "limit of 1 MB"),
    ] {
        project.run(&["verify", TRUE, "--source", source]).failed_with(&[words]);
    }
    let run = project.run_with_input(
        &["verify", "--batch", "--source", "policy.md"],
        &format!("{{\"txt\": 1}}\n{TRUE}\n"),
    );
    let replies = run.failed_with(&["1 line failed", "missing field `text`"]).json_lines();
    assert_eq!([&replies[0]["status"], &replies[1]["status"]], ["unsupported", "supported"]);
}

#[test]
fn a_second_judge_can_fail_a_claim_and_never_pass_one() {
    let project = project();
    let judged = |verdict: &'static str| {
        let llm = Scripted::answering(move |_| Turn::text(verdict));
        let text = format!("{TRUE} {FALSE} Staff get 21 days of vacation.");
        let flags = ["--json", "--source", "policy.md", "--llm", "openai/scripted", "--base-url", &llm.url()];
        let verified = project.run(&[&["verify", &text][..], &flags].concat()).json();
        assert_eq!(verified["claims"][1]["status"], "contradicted");
        // Each claim that passed has a context of its own.
        let asked: Vec<_> = llm.sent().iter().map(|sent| sent.conversation()).collect();
        assert!(asked.len() == 2 && asked[0].contains(TRUE) && !asked[1].contains(TRUE), "{asked:?}");
        verified
    };
    assert_eq!(judged("SUPPORTED.")["claims"][0]["status"], "supported");
    assert_eq!(judged("It is not supported")["claims"][0]["status"], "unsupported");
    let failed = &judged("**Contradicted**: only gifts.")["claims"][0];
    assert_eq!(failed["reason"], "openai/scripted finds it contradicted: only gifts.");
    assert!(judged("Hmm.")["warnings"][0].as_str().unwrap().contains("no verdict"));
}

#[test]
fn whatever_the_text_every_quote_is_at_its_lines() {
    const NOISE: [&str; 14] = [
        " not ",
        "不",
        " 2024-08-27 ",
        "半",
        "$",
        "`",
        "\n```\n",
        "\n- ",
        "\n\n",
        " | ",
        "，",
        ". ",
        "🦀",
        "\r\n",
    ];
    let mut project = Project::new(&[("both.md", &format!("{POLICY}\n{RULES}").replace('\n', "\r\n"))]);
    project.set("KB_CHECKER", "none");
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || {
        let source = [POLICY, RULES][random.usize(..2)];
        let mut text = source.lines().nth(2).unwrap().to_owned();
        for _ in 0..2 {
            text.extend(source.chars().skip(random.usize(..100)).take(random.usize(..40)));
            text += NOISE[random.usize(..NOISE.len())];
        }
        text
    };
    let replies = batch(&project, "both.md", (0..40).map(|_| text())).json_lines();
    for reply in replies {
        let claims = reply["claims"].as_array().unwrap();
        let citations: Vec<_> =
            claims.iter().flat_map(|claim| claim["citations"].as_array().unwrap()).collect();
        assert!(!citations.is_empty(), "{reply}");
        for (citation, id) in citations.into_iter().zip(1..) {
            project.assert_in_place(citation, "quote");
            assert_eq!(citation["id"], id);
        }
    }
}
