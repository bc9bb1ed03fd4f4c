//! Search: exact matches first, filters before cuts, and the contract of its output.

use crate::harness::{Project, paths};

#[test]
fn chinese_is_found_inside_a_sentence() {
    let project = Project::indexed_by_keyword(&[
        ("note.md", "连接池耗尽后重启redis服务"),
        ("other.md", "为什么今天下雨"),
    ]);
    for query in ["耗尽", "redis", "连接池为什么耗尽"] {
        assert_eq!(project.find(query), ["note.md"], "{query}");
    }
}

#[test]
fn punctuation_is_never_syntax_and_the_exact_match_comes_first() {
    let hash = "3f786850e387550fdab836ed7e6dc881de23001b";
    let cases = [
        ("ADR-0012", "ADR 0011 and ADR-0013 replace item 0012 of the ADR list"),
        ("load_config", "load the config, then load another config"),
        ("1.4.2", "versions 2.4.1, 1.4.20 and 1.2.4"),
        ("std::fs", "the fs of std and std::io"),
        ("C++", "C is C, and C# is not"),
        ("don't", "Don met Don at T"),
        ("foo(", "foo foo and foo"),
        ("a:b", "b a b:a"),
        (hash, &hash[..20]),
    ];
    let project = Project::new(&[]);
    for (number, (exact, decoy)) in cases.iter().enumerate() {
        project.write(
            &format!("exact{number}x.md"),
            format!("This longer note mentions {exact} once among other words."),
        );
        project.write(&format!("decoy{number}x.md"), decoy);
    }
    project.run(&["index"]).succeeded();
    let queries: String = cases.iter().map(|(query, _)| format!("{query}\n")).collect();
    for mode in ["keyword", "hybrid"] {
        let replies =
            project.run_with_input(&["search", "--batch", "--mode", mode], &queries).succeeded().json_lines();
        for (number, reply) in replies.iter().enumerate() {
            assert_eq!(reply["hits"][0]["path"], format!("exact{number}x.md"), "{mode}: {reply}");
        }
    }
    for query in ["(((", "\"", "-x", "*", "AND", "🦀"] {
        assert_ne!(project.run(&["search", "--", query]).status, 2, "{query}");
    }
}

#[test]
fn the_lines_named_hold_a_sentence_far_down_a_long_file() {
    let filler: String =
        (0..150).map(|day| format!("On day {day} the weather was mild and nothing happened.\n\n")).collect();
    let project = Project::indexed(&[(
        "log.md",
        &format!("{filler}The spare key is under the blue flowerpot.\n\n{filler}"),
    )]);
    let hit = &project.search("where is the spare key hidden", &[])[0];
    assert!(hit["start_line"].as_u64() <= Some(301) && Some(301) <= hit["end_line"].as_u64(), "{hit}");
}

#[test]
fn meaning_finds_what_shares_no_word() {
    let project = Project::indexed(&[
        ("pets.md", "Puppies need a walk twice a day."),
        ("tax.md", "Invoices are due in March."),
    ]);
    assert!(project.find("dog exercise").is_empty());
    assert_eq!(paths(&project.search("dog exercise", &[])), ["pets.md"]);
    let signals = &project.search("dog exercise", &["--explain"])[0]["explain"];
    assert!(signals["cosine"].as_f64() > Some(0.3) && signals["keyword"] == 0.0, "{signals}");
}

#[test]
fn a_filter_applies_before_the_cut() {
    let project = Project::new(&[]);
    for number in 0..150 {
        project.write(&format!("loud/{number}.md"), format!("cache cache {number}"));
    }
    for number in 0..12 {
        project.write(
            &format!("quiet/{number}.md"),
            format!("Gardening note {number}, which mentions a cache of seeds."),
        );
    }
    project.run(&["index"]).succeeded();
    for (mode, glob) in [("keyword", "quiet/**"), ("vector", "quiet"), ("hybrid", "!loud/*.md")] {
        let found = paths(&project.search("cache", &["--mode", mode, "-g", glob]));
        assert!(
            found.len() == 10 && found.iter().all(|path| path.starts_with("quiet/")),
            "{mode}: {found:?}"
        );
    }
}

#[test]
fn a_definition_comes_before_its_uses_and_tests() {
    let uses = "def run():\n    parse_header(parse_header(a))\n    parse_header(b)\n";
    let project = Project::indexed(&[
        (
            "src/wire.py",
            "def parse_header(line):\n    name, value = line.split(':')\n    return name.strip(), value.strip()\n",
        ),
        ("src/app.py", uses),
        ("tests/test_wire.py", &uses.replace("run", "test_parse_header")),
    ]);
    assert_eq!(
        paths(&project.search("parse_header", &[])),
        ["src/wire.py", "src/app.py", "tests/test_wire.py"]
    );
    assert_eq!(project.search("test for parse header", &[])[0]["path"], "tests/test_wire.py");
}

#[test]
fn a_question_in_plain_words_gets_the_manual_and_one_about_code_the_code() {
    let project = Project::indexed(&[
        ("docs/usage.md", "# Usage\n\nTo export your invoices, choose Export in the menu."),
        ("src/export/invoices.py", "def export_invoices(menu):\n    return menu.invoices.export()\n"),
    ]);
    assert_eq!(project.search("How do I export invoices?", &[])[0]["path"], "docs/usage.md");
    assert_eq!(project.search("Which function exports invoices?", &[])[0]["path"], "src/export/invoices.py");
}

#[test]
fn variety_does_not_starve_a_manual_whose_sections_match_best() {
    let section =
        |topic: &str| format!("## Backup {topic}\n\nThis is how a database backup handles {topic}.\n\n");
    let manual: String = ["schedules", "encryption", "retention", "storage", "alerts"].map(section).concat();
    let project = Project::new(&[("manual.md", &manual)]);
    for number in 0..12 {
        project.write(
            &format!("note{number}.md"),
            format!("Meeting {number}: we talked about lunch, hiring and the database."),
        );
    }
    project.run(&["index"]).succeeded();
    for mode in ["keyword", "hybrid"] {
        assert_eq!(
            paths(&project.search("database backup", &["--mode", mode]))[..5],
            ["manual.md"; 5],
            "{mode}"
        );
    }
}

#[test]
fn a_page_comes_before_the_lists_of_links_and_the_changelogs_that_mention_it() {
    let project = Project::indexed_by_keyword(&[
        ("contents.md", "# Contents\n\n- [Proxy login](guide.md)\n- [Proxy login errors](errors.md)\n"),
        ("CHANGELOG.md", "# 1.2\n\nFixed the proxy login. This version adds a proxy login prompt.\n"),
        ("guide.md", "# Guide\n\nPut the proxy login in the address. The proxy checks it first.\n"),
    ]);
    assert_eq!(project.find("login for proxy")[0], "guide.md");
    assert_eq!(project.find("prompt for proxy login")[0], "CHANGELOG.md");
}

#[test]
fn an_english_question_finds_chinese_prose_before_the_english_words_of_its_examples() {
    let example = "# 日志示例\n\n发送请求：\n\n```\ncurl /traffic -d 'happens: server, down: false, when: every'\n```\n";
    let project = Project::indexed(&[
        ("健康检查.md", "# 健康检查\n\n如果所有服务器都宕机了，流量会被转发到备用机房。\n"),
        ("日志.md", example),
        ("证书.md", "# 证书\n\n证书每九十天自动续期一次，无需人工操作。\n"),
    ]);
    assert_eq!(
        project.search("What happens to traffic when every server is down?", &[])[0]["path"],
        "健康检查.md"
    );
}

#[test]
fn a_batch_answers_every_line_in_order() {
    let project = Project::indexed_by_keyword(&[("a.md", "alpha")]);
    let replies = project
        .run_with_input(&["search", "--batch", "--mode", "keyword"], "zeta\r\nalpha\n")
        .succeeded()
        .json_lines();
    let summary: Vec<_> = replies
        .iter()
        .map(|reply| (reply["query"].as_str().unwrap(), reply["hits"].as_array().unwrap().len()))
        .collect();
    assert_eq!(summary, [("zeta", 0), ("alpha", 1)]);

    let run = project
        .run_with_input(&["search", "--batch", "--mode", "keyword"], "\nalpha\n")
        .failed_with(&["empty"]);
    assert_eq!(run.json_lines().len(), 2);
}

#[test]
fn a_person_sees_the_place_the_title_and_the_matching_line_without_control_characters() {
    let project = Project::indexed_by_keyword(&[(
        "docs/billing.md",
        "# Billing\n\n## Refunds\n\nRefunds take \x1b[2J14 days.\n",
    )]);
    let output = project.run(&["search", "refund", "--mode", "keyword"]).succeeded().stdout;
    assert_eq!(output, "docs/billing.md:1-5  Billing > Refunds\n     5  Refunds take \u{FFFD}[2J14 days.\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let project = Project::indexed_by_keyword(&[("a.md", "alpha")]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = project.command(&["search", "alpha", "--mode", "keyword"]).stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
