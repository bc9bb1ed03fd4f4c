//! Notes: filters by tag, date and front matter, dates in a question, links, phrases and slips.

use std::time::{Duration, SystemTime};

use chrono::{Days, Local};
use serde_json::{Value, json};

use crate::harness::{Project, Run, paths};

fn days_ago(days: u64) -> String {
    (Local::now().date_naive() - Days::new(days)).to_string()
}

fn set_age(project: &Project, path: &str, days: u64) {
    let file = std::fs::File::options().write(true).open(project.path(path)).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
}

fn found(project: &Project, query: &str, flags: &[&str]) -> Vec<String> {
    let mut found = paths(&project.search(query, &[&["--mode", "keyword"], flags].concat()));
    found.sort();
    found
}

fn search(project: &Project, query: &str) -> Run {
    project.run(&["search", "--json", "--mode", "keyword", query])
}

fn listed(reply: &Value, list: &str) -> Vec<String> {
    let place = |hit: &Value| format!("{}:{}", hit["path"].as_str().unwrap(), hit["start_line"]);
    reply[list].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn tags_and_properties_are_read_however_they_are_written() {
    let project = Project::indexed_by_keyword(&[
        ("list.md", "---\ntags:\n  - Work/KB\n  - deep learning\nstatus: Done\n---\nplan"),
        ("saved.md", "\u{FEFF}---\r\ntags: work, 读书\r\nproject: \"[[Apollo]]\"\r\n---\r\nplan\r\n"),
        ("loose.md", "---\ntitle: Plan: two\ntags: [#work, #home]\nstatus: \"done\"\n---\nplan"),
        ("toml.md", "+++\ntags = ['home']\nrating = 5\n+++\nplan"),
        ("inline.md", "# Plan\n\nFirst.\n\n## Later\n\nSee to it, #work/kb."),
        ("中文.md", "---\n状态: 完成\n---\nplan。#读书/小说，好看"),
        ("plain.txt", "plan #home"),
        ("none.md", "plan `#work` [a](#work) a#work \\#work #workshop #12\n\n```c\n#work\n```\n"),
    ]);
    for (flags, expected) in [
        (&["--tag", "work"][..], &["inline.md", "list.md", "loose.md", "saved.md"][..]),
        (&["--tag", "#work/kb"], &["inline.md", "list.md"]),
        (&["--tag", "work", "--tag", "home"], &["loose.md"]),
        (&["--tag", "home"], &["loose.md", "plain.txt", "toml.md"]),
        (&["--tag", "读书"], &["saved.md", "中文.md"]),
        (&["--tag", "deep learning"], &["list.md"]),
        (&["--tag", "deep"], &[]),
        (&["--tag", "12"], &[]),
        (&["--where", "status=done"], &["list.md", "loose.md"]),
        (&["--where", "状态＝完成"], &["中文.md"]),
        (&["--where", "project = apollo", "--tag", "work"], &["saved.md"]),
        (&["--where", "rating=5"], &["toml.md"]),
    ] {
        assert_eq!(found(&project, "", flags), expected, "{flags:?}");
    }
    project.write("list.md", "plan");
    assert_eq!(found(&project, "plan", &["--where", "status=done"]), ["loose.md"]);
    assert!(project.run(&["search", "--tag", "wrok"]).stderr.contains("no indexed file has the tag wrok"));
}

#[test]
fn a_date_is_the_front_matters_or_else_the_names_or_else_the_files() {
    let project = Project::indexed_by_keyword(&[
        ("2020-01-01 moved.md", "---\ndate: 2024-03-01T09:30\n---\nplan"),
        ("2024/03/02.md", "plan"),
        ("202403031230 idea.md", "---\ndate: 01/02/2024\n---\nplan"),
        ("2024年3月4日.md", "plan"),
        ("written.md", "---\nCreated: March 5th, 2024\n---\nplan"),
        ("2024-03-06/old.md", "plan"),
        ("new.md", "plan"),
    ]);
    set_age(&project, "2024-03-06/old.md", 30);
    let reply = project.run(&["search", "--json", "--until", "2024-03"]).succeeded().json();
    let dates: Vec<_> = reply["hits"].as_array().unwrap().iter().map(|hit| &hit["date"]).collect();
    assert_eq!(dates, ["2024-03-05", "2024-03-04", "2024-03-03", "2024-03-02", "2024-03-01"]);
    assert_eq!(listed(&reply, "hits")[0], "written.md:4");
    assert_eq!(
        found(&project, "plan", &["--since", "2024-03-02", "--until", "2024-03-02"]),
        ["2024/03/02.md"]
    );
    assert_eq!(found(&project, "plan", &["--since", "7d"]), ["new.md"]);
    assert_eq!(found(&project, "plan", &["--since", "6w", "--until", "昨天"]), ["2024-03-06/old.md"]);
    assert!(project.run(&["search", "--since", "2024", "-n", "2"]).stderr.contains("newest 2 of 7"));
}

#[test]
fn a_bad_date_or_filter_is_shown_a_good_one() {
    let project = Project::indexed_by_keyword(&[("a.md", "plan")]);
    for (flags, words) in [
        (&["--since", "2026-02-30"][..], &["2026-02-30", "2026-03-01", "7d"][..]),
        (&["--until", "01/02/2026"], &["2026-03-01"]),
        (&["--since", "99999999999d"], &["7d"]),
        (&["--since", "2026-05-01", "--until", "2026-04-01"], &["try since 2026-04-01"]),
        (&["--where", "status"], &["status=done"]),
        (&["--where", "rating>=3"], &["KEY=VALUE"]),
        (&["--tag", "#"], &["work/kb"]),
    ] {
        for command in ["search", "ask"] {
            project.run(&[&[command, "plan"], flags].concat()).failed_with(words);
        }
    }
}

#[test]
fn conditions_apply_before_the_cut_in_search_and_ask() {
    let project =
        Project::new(&[("quiet.md", "---\ntags: [garden]\n---\nThe cache of seeds is in the shed.")]);
    for number in 0..70 {
        project.write(&format!("{number}.md"), format!("The cache is in rack {number}."));
    }
    project.run(&["index"]).succeeded();
    for mode in ["keyword", "vector", "hybrid"] {
        let found = paths(&project.search("cache rack", &["--mode", mode, "--tag", "garden"]));
        assert!(!found.is_empty() && found.iter().all(|path| path == "quiet.md"), "{mode}: {found:?}");
    }
    let answer = project.run(&["ask", "--json", "--tag", "garden", "Where is the cache?"]).succeeded().json();
    assert_eq!(listed(&answer, "citations"), ["quiet.md:4"]);
}

#[test]
fn a_date_in_a_question_about_notes_is_a_filter_and_is_said() {
    let (recent, old) = (format!("{}.md", days_ago(7)), format!("{}.md", days_ago(300)));
    let project = Project::indexed_by_keyword(&[
        (&recent, "We moved Postgres to the new host. 今天开会讨论了数据库。"),
        (&old, "What did I write? Last week Postgres was slow, and so was Redis. 上周开会讨论了数据库。"),
    ]);
    for question in [
        "What did I write last week about Postgres?",
        "What did I write last week about Postgres and how to move it?",
        "What did I do last week?",
        "postgres last week",
        "Summarize my notes from the last 10 days",
        "我上周写了哪些关于数据库的笔记？",
        "上周开会讨论了什么",
        "上周",
    ] {
        let run = search(&project, question);
        assert_eq!(listed(&run.json(), "hits"), [format!("{recent}:1")], "{question}");
        assert!(
            run.stderr.contains("to mean files dated") && run.json()["warnings"][0].is_string(),
            "{run:?}"
        );
    }
    assert_eq!(search(&project, "What did I write last week about Redis?").status, 1);
    assert!(search(&project, "redis last week").succeeded().stderr.contains("is searched for as words"));
    assert_eq!(found(&project, "\"last week\"", &[]), [old.as_str()]);

    for question in ["What did I write last week about Postgres?", "What did I write last week?"] {
        let answer = project.run(&["ask", "--json", question]).succeeded().json();
        assert!(listed(&answer, "citations").iter().all(|place| place.starts_with(&recent)), "{answer}");
        assert!(answer["warnings"].to_string().contains("last week"), "{answer}");
    }
}

#[test]
fn where_no_note_states_its_date_kb_says_how_it_took_one() {
    let project =
        Project::indexed_by_keyword(&[("new.md", "Postgres moved."), ("old.md", "Postgres was slow.")]);
    set_age(&project, "new.md", 3);
    set_age(&project, "old.md", 300);
    assert_eq!(found(&project, "What did I write in the last 7 days about Postgres?", &[]), ["new.md"]);
    for question in ["my notes from last week about Postgres", "上周"] {
        let run = search(&project, question);
        assert!(run.stderr.contains("no file states its date") && run.stderr.contains("--since"), "{run:?}");
    }
}

#[test]
fn a_date_in_a_question_about_a_manual_is_only_words() {
    let project = Project::indexed_by_keyword(&[
        ("history.md", "# March 2020\n\nThe login changed. 2020年3月更新了登录方式。"),
        ("logs.md", "Choose View to see logs from the last 7 days. 可以查看最近7天的日志。"),
        ("refunds.md", "You get a refund within 14 days. 退款三天到账。"),
        ("2020-03-05.md", "I changed the tyres."),
        (&format!("{}.md", days_ago(1)), "Read some logs, and asked for a refund."),
    ]);
    ["history.md", "logs.md", "refunds.md"].iter().for_each(|path| set_age(&project, path, 400));
    for (question, page) in [
        ("what changed in March 2020", "history.md"),
        ("2020年3月更新了什么", "history.md"),
        ("logs from the last 7 days", "logs.md"),
        ("如何查看最近7天的日志", "logs.md"),
        ("I bought it yesterday, can I get a refund?", "refunds.md"),
        ("我上周买了东西，退款多久到账", "refunds.md"),
    ] {
        let run = search(&project, question);
        assert!(!run.stderr.contains("to mean") && run.stdout.contains(page), "{run:?}");
    }
    assert!(search(&project, "logni March 2020").stderr.contains("searching for \"login\""));
}

#[test]
fn related_follows_every_kind_of_link_both_ways() {
    let note = "---\naliases: [PG, 数据库]\nsee: \"[[Tea]]\"\n---\nPostgres keeps our tables and runs SQL queries.\n\n\
                [[Backups#Restoring|restore]], [guide](../guide/), [[Nowhere]], [web](https://example.com/tea.md)";
    let project = Project::indexed(&[
        ("db/Postgres SQL.md", note),
        ("db/Backups.md", "# Backups\n\nNightly.\n\n## Restoring\n\nStop first."),
        ("guide/README.md", "Read this first."),
        ("Tea.md", "Steep green leaves for two minutes."),
        ("mysql.md", "MySQL is a database that keeps tables and runs SQL queries."),
        ("a.md", "Intro.\n\nSee [[postgres sql#Tables|it]], and [[Postgres SQL]]."),
        ("b.md", "| x |\n|---|\n| [[db/Postgres SQL\\|it]] |"),
        ("c.md", "见[[数据库]]。"),
        ("d.md", "[it][ref]\n\n[ref]: db/Postgres%20SQL.md#top"),
        ("code.md", "`[[Postgres SQL]]`\n\n```\n[[PG]]\n```"),
        ("other/Postgres SQL.md", "Nothing yet."),
        ("other/e.md", "![[Postgres SQL]]"),
    ]);
    for name in ["db/Postgres SQL.md", "pg"] {
        let reply = project.run(&["related", "--json", name]).succeeded().json();
        assert_eq!(listed(&reply, "links_here"), ["a.md:3", "b.md:3", "c.md:1", "d.md:1"]);
        assert_eq!(listed(&reply, "links_from_here"), ["Tea.md:1", "db/Backups.md:5", "guide/README.md:1"]);
        let similar = listed(&reply, "similar");
        assert!(
            similar.contains(&"mysql.md:1".to_owned()) && !similar.contains(&"Tea.md:1".to_owned()),
            "{reply}"
        );
        reply["links_here"].as_array().unwrap().iter().for_each(|hit| project.assert_in_place(hit, "text"));
    }
    let guide = project.run(&["-C", "guide", "related", "README.md", "--json"]).json();
    assert_eq!(listed(&guide, "links_here"), ["db/Postgres SQL.md:7"]);
    project.run(&["related", "Nowhere"]).failed_with(&["Nowhere", "not an indexed file"]);
}

#[test]
fn filters_span_collections_and_links_stay_in_their_own() {
    let project = Project::new(&[
        ("home/Plan.md", "Paint the fence. #todo [[Budget]]"),
        ("home/Diary.md", "See [[Plan]]."),
        ("job/Plan.md", "Ship it. #todo"),
        ("job/Budget.md", "See [[Plan]]."),
    ]);
    for name in ["home", "job"] {
        project.run(&["-C", name, "index", ".", "--no-embed"]).succeeded();
        project.run(&["collection", "add", name, name]).succeeded();
    }
    let tagged = project.run(&["search", "--in", "all", "--tag", "todo", "--json"]).json();
    assert_eq!(listed(&tagged, "hits"), ["Plan.md:1"; 2]);
    let reply = project.run(&["related", "--in", "all", "home://Plan.md", "--json"]).succeeded().json();
    assert_eq!(
        (listed(&reply, "links_here"), &reply["links_from_here"]),
        (vec!["Diary.md:1".to_owned()], &json!([]))
    );
    assert_eq!(reply["links_here"][0]["collection"], "home");
}

#[test]
fn what_is_in_quotes_is_found_letter_for_letter() {
    let project = Project::indexed(&[
        ("open.md", "# Shop\n\nOne.\nTwo.\nThree.\n\n- [x] eggs\n- [ ] milk"),
        ("待办.md", "- [ ] 买牛奶\n\n申请退款\n期限为两周。"),
        ("done.md", "- [x] milk\n\nA very **good**\nday, see [this](https://example.com/a?b)."),
        ("code.py", "pair = lambda a: a  # day good very =>"),
    ]);
    for (query, expected) in [
        (r#""- [ ]""#, &["open.md", "待办.md"][..]),
        ("“- [ ]”", &["open.md", "待办.md"]),
        (r#"milk "- [ ]""#, &["open.md"]),
        (r#""Very good day""#, &["done.md"]),
        (r#""example.com/a?b""#, &["done.md"]),
        (r#""买牛奶""#, &["待办.md"]),
        (r#""退款期限""#, &["待办.md"]),
        (r#""good very day""#, &[]),
        (r#""mil""#, &[]),
        ("=>", &["code.py"]),
    ] {
        assert_eq!(paths(&project.search(query, &[])), expected, "{query}");
    }
    assert!(project.run(&["search", r#""- [ ]""#]).stdout.contains("8  - [ ] milk"));
}

#[test]
fn a_slip_finds_its_word_and_a_stranger_finds_nothing() {
    let project = Project::indexed(&[
        ("setup.md", "The recommended configuration has two disks."),
        ("office.md", "The house is open on weekdays. Start backing up broad areas."),
    ]);
    for query in ["recomended", "reccommended", "configuraton", "recommneded disks", "Configurarion"] {
        let run = project.run(&["search", "--json", query]).succeeded();
        assert_eq!(run.json()["hits"][0]["path"], "setup.md", "{query}");
        assert!(run.stderr.contains("searching for"), "{run:?}");
    }
    for (slip, meant) in [("recomends", "recommends"), ("housse", "house"), ("weekdayz", "weekdays")] {
        assert!(search(&project, slip).succeeded().stderr.contains(&format!("for \"{meant}\"")), "{slip}");
    }
    assert_eq!(search(&project, "starter").status, 1);
    assert_eq!(project.search("storage drives", &[])[0]["path"], "setup.md");
    for query in ["xqzvkw", "baking", "quantum chromodynamics", "How do I tune a violin?"] {
        let run = project.run(&["search", query]);
        assert_eq!((run.status, &*run.stdout, &*run.stderr), (1, "", "Nothing matches.\n"), "{query}");
    }

    let chinese = Project::indexed_by_keyword(&[("配置.md", "推荐配置是两块硬盘，用量不大。")]);
    assert_eq!(found(&chinese, "推见配置", &[]), ["配置.md"]);
    assert_eq!(search(&chinese, "量子纠缠").json()["hits"], json!([]));
}
