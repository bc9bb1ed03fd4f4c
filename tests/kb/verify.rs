//! `kb verify`: each kind of fault gets its verdict, its reason and its lines, by every way in.

use serde_json::{Value, json};

use crate::harness::{Project, Run, paths};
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

/// A claim, its verdict or "failed" for either bad one, and words of the reason or else of the quote.
type Case = (&'static str, &'static str, &'static str);

const ENGLISH: [Case; 18] = [
    (TRUE, "supported", "14 days"),
    ("Staff get 21 days of vacation.", "supported", "3 weeks"),
    ("The Business plan has 50 seats.", "supported", "| Business"),
    (FALSE, "contradicted", "says 14 days, not a week"),
    ("Refunds are granted within one day.", "contradicted", "says 14 days, not one day"),
    ("Refunds are granted within 30 days.", "contradicted", "says 14 days, not 30 days"),
    ("Refunds are granted within 14 business days.", "failed", "14 business days"),
    ("`max_wait` limits how often a payment is retried.", "failed", ""),
    ("The default format is xml.", "failed", ""),
    ("At the desk, visitors don't have to sign in.", "failed", ""),
    ("The Team plan has 50 seats.", "contradicted", "says 25, not 50"),
    ("The Team plan comes with phone support.", "contradicted", "another row"),
    ("Interns earn a bonus.", "contradicted", "says otherwise"),
    ("We accept cheques.", "contradicted", "says otherwise"),
    ("Refunds are not granted within 14 days.", "contradicted", "says otherwise"),
    ("Managers must approve remote work.", "failed", ""),
    ("All students get a discount.", "failed", ""),
    ("The old limit was 90 guests.", "unsupported", "90 is not in"),
];
const CHINESE: [Case; 10] = [
    ("年假为21天。", "supported", "三周"),
    ("报销申请要在三十天内提交。", "supported", "30天"),
    ("报销申请需要在一周内提交。", "contradicted", "says 30天, not 一周"),
    ("报销申请需要在30天后提交。", "contradicted", "says 30天内, not 30天后"),
    ("员工必须申请培训补贴。", "unsupported", "必须"),
    ("报销申请必须在30天内提交。", "supported", "30天"),
    ("试用期员工可以申请远程办公。", "contradicted", "says otherwise"),
    ("团队版有50个席位。", "failed", ""),
    ("团队版提供电话支持。", "failed", ""),
    ("所有顾客都享受折扣。", "failed", ""),
];
const INVENTED: [Case; 2] = [
    ("Refunds for a purchase are granted as store credit.", "unsupported", "does not follow"),
    (
        "Staff get 3 weeks of vacation, and the company pays for their flights.",
        "unsupported",
        "does not follow",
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
    let mut wrong = Vec::new();
    for (&(_, status, words), reply) in cases.iter().zip(run.json_lines()) {
        let claim = &reply["claims"][0];
        let deciding = if status == "supported" { &claim["citations"][0]["quote"] } else { &claim["reason"] };
        let has_failed = reply["status"] == "unsupported" || reply["status"] == "contradicted";
        let has_status = reply["status"] == status || (status == "failed" && has_failed);
        wrong.extend((!has_status || !deciding.to_string().contains(words)).then(|| claim.to_string()));
        claim["citations"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|citation| project.assert_in_place(citation, "quote"));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    run
}

#[test]
fn each_kind_of_fault_has_its_verdict_and_its_lines() {
    let project = project();
    check(&project, "policy.md", &[&ENGLISH[..], &INVENTED].concat());
}

#[test]
fn a_figure_in_a_fragment_belongs_to_its_own_item() {
    let options = "The queue takes these options:\n\n\
        - `max_idle_workers`, number of allowed idle workers, or `None` to keep all. (Defaults 8)\n\
        - `max_workers`, maximum number of allowed workers, or `None` for no cap. (Default 64)\n\
        - `idle_expiry`, time limit on idle workers in seconds. (Default 5)\n";
    let cases = [
        ("`max_workers`, the maximum number of allowed workers, defaults to 64.", "supported", "max_workers"),
        (
            "`max_workers`, the maximum number of allowed workers, defaults to 8.",
            "contradicted",
            "says 64, not 8",
        ),
    ];
    check(&Project::new(&[("queue.md", options)]), "queue.md", &cases);
}

#[test]
fn chinese_is_checked_by_the_multilingual_model() {
    check(&project(), "制度.md", &CHINESE);
}

#[test]
fn a_claim_in_its_sources_own_words_can_still_be_false() {
    let notes = "GET and PUT are idempotent. POST is not.\n\nThe new parser is far slower than the old one.\n\n\
        The link carries 100 Mb a second.\n\n- [ ] Contract signed by Dana\n- [x] Migrate the database\n";
    let code = "def head(url, **kwargs):\n    kwargs.setdefault(\"allow_redirects\", False)\n";
    let project = Project::new(&[("notes.md", notes), ("api.py", code)]);
    let cases = [
        ("POST is idempotent.", "contradicted", ""),
        ("The new parser is faster than the old one.", "contradicted", ""),
        ("The link carries 100 MB a second.", "failed", "100 MB"),
        ("Dana signed the contract.", "failed", ""),
        ("The link carries HTTP/2.", "unsupported", "`HTTP/2` is not in"),
        ("The database was migrated.", "supported", "[x]"),
    ];
    check(&project, "notes.md", &cases);
    check(&project, "api.py", &[("HEAD follows redirects by default.", "failed", "")]);
}

#[test]
fn files_that_disagree_are_both_cited() {
    let project = Project::indexed_by_keyword(&[
        ("contract.md", "# Contract\n\nThe monthly fee is $4,500.\n"),
        ("amendment.md", "# Amendment\n\nThe monthly fee is $5,200.\n"),
        ("parking.md", "# Parking\n\nA parking space costs $90.\n"),
    ]);
    for fee in ["$4,500", "$5,200"] {
        let claim =
            &project.run(&["verify", "--json", &format!("The monthly fee is {fee}.")]).json()["claims"][0];
        let mut cited = paths(claim["citations"].as_array().unwrap());
        cited.sort();
        assert!(claim["status"] == "contradicted" && cited == ["amendment.md", "contract.md"], "{claim}");
    }
    project.run(&["verify", "Parking costs $90 a space."]).succeeded();
}

#[test]
fn a_changelog_may_disagree_with_the_present_and_a_note_called_news_may_not() {
    for (name, status) in
        [("news.md", "contradicted"), ("history.md", "contradicted"), ("NEWS.md", "supported")]
    {
        let project = Project::indexed_by_keyword(&[
            ("contract.md", "# Contract\n\nThe monthly fee is $4,500.\n"),
            (name, "# Amendment\n\nThe monthly fee is $5,200.\n"),
        ]);
        let verdict = project.run(&["verify", "--json", "The monthly fee is $4,500."]).json();
        assert_eq!(verdict["status"], status, "{name}: {verdict}");
    }
}

#[test]
fn a_readme_is_checked_against_its_own_project() {
    let readme = "# Ferry\n\n[![Build](https://ci.example/b.svg?x=1)](https://ci.example)\n\n\
        Ferry is a beautiful, friendly way to move files.\n\n```sh\npip install ferry\n```\n\n\
        ```python\nferry.send_file('a.txt', retries=2)\n```\n\n```python\nferry.send_folder('a')\n```\n\n\
        [Ferry](https://example.org/m?v=Two) requires Python 3.10 or later.\n\nThe project is licensed under the BSD license.\n";
    let project = Project::indexed_by_keyword(&[
        ("README.md", readme),
        ("pyproject.toml", "[project]\nname = \"ferry\"\nrequires-python = \">=3.10\"\n"),
        ("ferry.py", "def send_file(path, retries=0):\n    return path\n"),
        ("CHANGELOG.md", "# 0.1\n\nThe project is licensed under the BSD license.\n"),
        ("docs/theme/LICENSE", "The project is licensed under the BSD license.\n"),
    ]);
    let run = project.run(&["verify", "--file", "README.md", "--failures"]);
    let failures: Vec<_> =
        run.stdout.lines().filter_map(|line| line.strip_prefix("README.md:")?.split(':').next()).collect();
    assert!(
        run.status == 1 && failures == ["16", "21"] && run.stdout.contains("4 claims: 2 supported"),
        "{run:?}"
    );
    assert!(run.stdout.contains("no indexed code has `send_folder`"), "{run:?}");
    assert_eq!(project.run(&["verify", "--file", "README.md", "--json"]).json()["claims"][0]["line"], 12);

    let mut unread = project.command(&["verify", "--file", "README.md"]).spawn().unwrap();
    drop(unread.stdout.take());
    assert_eq!(unread.wait().unwrap().code(), Some(1));
}

#[test]
fn without_a_model_only_an_exact_quote_is_supported() {
    let mut project = project();
    project.write("../not-a-model/config.json", "{}");
    let cases = [
        ("We do not accept cheques.", "supported", "cheques"),
        (TRUE, "unchecked", "no model"),
        ("We accept cheques.", "unchecked", "no model"),
        (FALSE, "unsupported", "a week is not in"),
    ];
    for checker in ["none", "../not-a-model"] {
        project.set("KB_CHECKER", checker);
        let run = check(&project, "policy.md", &cases);
        assert!(
            run.stderr.contains("unchecked") && run.json()["warnings"].to_string().contains("unchecked"),
            "{run:?}"
        );
    }
    assert_eq!(project.run(&["verify", TRUE]).status, 1);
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
    assert_eq!(judged("Not contradicted, but unsupported.")["claims"][0]["status"], "unsupported");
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

#[test]
fn a_figure_must_be_from_the_cell_that_the_claim_names() {
    let table = "| Line | Punctual | Cancelled | Crowded |\n|---|---|---|---|\n\
        | Harbour ferry | 0.63 | 0.17 | 0.46 |\n| Airport bus | 0.71 | 0.32 | 0.25 |\n";
    let project = Project::indexed(&[("transport.md", table)]);
    let verdict = |share: &str| {
        let claim = format!("On the harbour ferry, {share} of the trips are punctual.");
        project.run(&["verify", "--json", &claim]).json()["claims"][0]["status"].clone()
    };
    assert_eq!(["0.63", "0.46", "0.71"].map(verdict), ["supported", "contradicted", "contradicted"]);
}

#[test]
fn a_supported_claim_cites_no_line_that_shares_one_word_by_chance() {
    let project = Project::indexed(&[
        ("office.md", "Laptops are replaced every three years."),
        ("billing.md", "Invoices are due 30 days after they are issued."),
    ]);
    let checked = project.run(&["verify", "--json", "Laptops are replaced after three years."]).succeeded();
    assert_eq!(
        crate::harness::paths(checked.json()["claims"][0]["citations"].as_array().unwrap()),
        ["office.md"]
    );
}
