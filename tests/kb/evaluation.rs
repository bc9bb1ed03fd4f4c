//! `kb eval`, and the floor that kb's own questions hold it to.

use serde_json::json;

use crate::harness::Project;

#[test]
fn the_sample_questions_stay_above_their_floor() {
    let floors = ["ndcg10=0.9", "correct=0.85", "refused=0.85", "citations_in_place=1"]
        .map(|floor| format!("--fail-below={floor}"));
    let mut arguments = vec!["eval", concat!(env!("CARGO_MANIFEST_DIR"), "/eval"), "--json"];
    arguments.extend(floors.iter().map(String::as_str));
    let report = Project::new(&[]).run(&arguments).succeeded().json();
    let methods: Vec<_> =
        report["search"].as_array().unwrap().iter().map(|row| row["method"].clone()).collect();
    assert_eq!(methods, ["keyword", "vector", "hybrid", "reranked"]);
}

#[test]
fn a_beir_folder_is_measured_and_can_fail() {
    let mut project = Project::new(&[
        (
            "set/corpus.jsonl",
            "{\"_id\":\"../a\",\"title\":\"Tea\",\"text\":\"Steep it.\"}\n{\"_id\":\"b\",\"text\":\"Coffee is ground.\"}\n",
        ),
        (
            "set/queries.jsonl",
            "{\"_id\":\"1\",\"text\":\"tea\"}\n{\"_id\":\"2\",\"text\":\"espresso\"}\n{\"_id\":\"3\",\"text\":\"unjudged\"}\n",
        ),
        ("set/qrels/test.tsv", "query-id\tcorpus-id\tscore\r\n1\t../a\t1\r\n2\tb\t1\r\n"),
    ]);
    project.set("KB_CACHE_DIR", project.home());
    let run = project.run(&["eval", "set", "--no-embed", "--json", "--fail-below", "ndcg10=0.6"]);
    let report = run.json();
    assert_eq!(
        json!([
            run.status,
            report["questions"],
            report["search"][0]["ndcg10"],
            report["worst"][0]["question"]
        ]),
        json!([1, 2, 0.5, "espresso"])
    );

    project.write("set/queries.jsonl", "{\"_id\":\"1\"}");
    project.run(&["eval", "set", "--no-embed"]).failed_with(&["queries.jsonl, line 1", "text"]);
}

#[test]
fn questions_about_the_workspace_may_name_lines() {
    let project = Project::indexed_by_keyword(&[
        ("a.md", "# Tea\n\nSteep it.\n\n# Coffee\n\nGrind it.\n"),
        (".kbignore", "*.toml"),
    ]);
    let question = |lines| format!("[[questions]]\ntext = 'grind'\npaths = ['a.md']\nlines = {lines}\n");
    project.write("mine.toml", question("[7, 7]") + &question("[1, 3]"));
    assert_eq!(
        project.run(&["eval", "mine.toml", "--json"]).succeeded().json()["search"][0]["recall10"],
        0.5
    );
}

#[test]
fn answers_are_scored_by_their_lines_and_their_three_outcomes() {
    let project = Project::indexed(&[
        (
            "tea.md",
            "# Tea\n\nGreen tea is steeped for two minutes.\n\n# Coffee\n\nEspresso is ground finely.\n",
        ),
        (".kbignore", "*.jsonl"),
    ]);
    let at = |line| json!([{"path": "tea.md", "lines": [line, line]}]);
    let questions = [
        json!({"_id": 1, "text": "How long is green tea steeped?", "places": at(3)}),
        json!({"_id": 2, "text": "How long is green tea steeped?", "places": at(7)}),
        json!({"_id": 3, "text": "Which country grows the most green tea?", "places": []}),
        json!({"_id": 4, "text": "Who won the football world cup?", "off_topic": true}),
    ];
    project.write("set/questions.jsonl", questions.map(|question| format!("{question}\n")).concat());
    let answers = &project.run(&["eval", "set", "--json"]).succeeded().json()["answers"];
    let figures =
        ["correct", "sure", "denied", "precision", "refused", "off_topic"].map(|name| answers[name].as_f64());
    assert_eq!(figures, [0.5, 0.5, 0.0, 0.5, 1.0, 1.0].map(Some));

    project.write("set/questions.jsonl", json!({"text": "Tea?", "places": at(0)}).to_string());
    project.run(&["eval", "set"]).failed_with(&["questions.jsonl", "Tea?", "from 1"]);
}
