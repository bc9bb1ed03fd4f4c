//! `kb ask` computes, with no model.

use super::*;

const SALES: (&str, &str) = (
    "销售.md",
    "# 销售\n\n| 日期 | 城市 | 销售额 |\n|---|---|---|\n| 2026年1月5日 | 杭州 | 1.2万 |\n| 2026年3月5日 | 成都 | 9000 |\n\
     | 2026年3月9日 | 杭州 | 500 |\n",
);

fn ask(project: &Project, questions: &[&str]) -> Vec<Value> {
    project.run_with_input(&["ask", "--batch"], &questions.join("\n")).succeeded().json_lines()
}

#[test]
fn a_question_whose_words_all_fit_is_computed_and_sure() {
    let project = Project::indexed(&[EXPENSES, STAFF, SALES]);
    let cases = [
        ("how much did Priya spend on hotels?", json!(1620.7)),
        ("How much did we spend in March?", json!(730.2)),
        ("meal costs in the second quarter", json!(60)),
        ("how many expenses are between $100 and $1,000", json!(3)),
        ("how much has Tom claimed that isn't paid", json!(310)),
        ("What do hotels cost on average?", json!(643.566666667)),
        ("how many different people claimed meals", json!(2)),
        ("who spent the least", json!("Tom")),
        ("the two largest expenses", json!([1200.5, 980])),
        ("total for each status", json!([["Paid", 2285.6], ["Pending", 730.2]])),
        ("in which month did we spend the most", json!("2026-01")),
        ("When was Tom's latest expense?", json!("2026-05-30")),
        ("杭州的销售额一共是多少？", json!(12500)),
        ("三月份哪个城市卖得最多", json!("成都")),
    ];
    for ((question, value), answer) in cases.iter().zip(ask(&project, &cases.each_ref().map(|case| case.0))) {
        assert_eq!(
            json!([answer["computed"][0]["value"], answer["confidence"]]),
            json!([value, "high"]),
            "{question}: {answer}"
        );
        let query = answer["computed"][0]["sql"].as_str().unwrap();
        assert_eq!(cited_lines(&project, &answer), cited_lines(&project, &sql(&project, query)), "{query}");
    }
    assert_has(
        &project.run(&["ask", cases[0].0]).succeeded().stdout,
        &[
            "$1,620.70: the sum of Amount over 2 of 6 rows, where Person is Priya and Category is Hotel. [1][2]",
            "(row 7)",
        ],
    );
}

#[test]
fn a_condition_that_fits_no_column_gets_rows_and_no_value() {
    let project = Project::indexed(&[EXPENSES]);
    let questions = [
        "how much did Priya spend on taxis?",
        "how much did Zed spend on hotels?",
        "total hotel expenses in Paris",
        "how much more did Priya spend than Tom?",
        "how many expenses were rejected",
        "what is the total tax on hotels",
    ];
    let answers = ask(&project, &questions);
    for (question, answer) in questions.iter().zip(&answers) {
        assert!(answer["computed"] == json!([]) && answer["confidence"] != "high", "{question}: {answer}");
    }
    assert_has(
        answers[0]["answer"].as_str().unwrap(),
        &["3 of 6 rows, where Person is Priya", "no column for \"taxis\""],
    );
    assert_eq!(project.run(&["ask", "--sure", questions[0]]).status, 1);
}

#[test]
fn a_value_that_may_be_wrong_says_why() {
    let project = Project::indexed(&[
        (
            "hours.csv",
            "Date,Worker,Hours\n2025-03-03,Ana,8\n2026-03-03,Ana,6\n2026-04-01,Bo,?\n2026-04-02,Bo,5\n",
        ),
        ("trips.csv", "City,Fare\nOslo,€40\nYork,£25\nBonn,€10\n"),
    ]);
    let answers = ask(
        &project,
        &["how many hours did Ana work in March", "total hours for Bo", "what is the total fare"],
    );
    for (answer, (value, words)) in answers.iter().zip([(6, "several years"), (5, "1 cell of Hours")]) {
        assert_eq!(
            json!([answer["computed"][0]["value"], answer["confidence"]]),
            json!([value, "low"]),
            "{answer}"
        );
        assert_has(answer["answer"].as_str().unwrap(), &[words]);
    }
    assert_eq!(answers[2]["computed"][0]["value"], json!([["£", 25], ["€", 50]]));
}

#[test]
fn a_question_about_the_prose_is_not_put_to_a_table() {
    let policy = "# Travel\n\nThe maximum hotel cost is $180 a night.\n\n## Leave\n\nStaff get 25 days of leave a year.\n\n\
                  | Years of service | Extra days |\n|---|---|\n| 5 | 2 |\n| 10 | 4 |\n";
    let project = Project::indexed(&[EXPENSES, ("policy.md", policy)]);
    let answers =
        ask(&project, &["What is the maximum hotel cost per night?", "How many days of leave do staff get?"]);
    for (answer, words) in answers.iter().zip(["$180", "25 days"]) {
        assert_eq!(answer["computed"], json!([]), "{answer}");
        assert_has(answer["answer"].as_str().unwrap(), &[words]);
    }
}

#[test]
fn open_tasks_are_all_listed_from_every_file() {
    let many: String =
        (1..=30).map(|number| format!("- [ ] Label crate {number}\n- [x] Pack crate {number}\n")).collect();
    let project = Project::indexed(&[
        ("move.md", &format!("# Move\n\n{many}")),
        (
            "week.md",
            "# Week\n\n- [ ] Tom: book the van\n- [x] Tom: call the bank\n- [ ] Order tape by tomorrow\n- [ ] ~~Tom: hire a lift~~\n\n\
                     ## Tom\n\n- [ ] Return the keys\n\n```\n- [ ] an example\n```\n",
        ),
    ]);
    let answers = ask(
        &project,
        &["Which tasks are open?", "what does Tom still have to do?", "how many tasks are done"],
    );
    assert_eq!(cited_lines(&project, &answers[0]).len(), 33);
    assert_lacks(answers[0]["answer"].as_str().unwrap(), &["Pack", "bank", "lift", "example"]);
    assert_eq!(answers[1]["computed"][0]["value"], json!(["Tom: book the van", "Return the keys"]));
    assert_eq!(json!([answers[2]["computed"][0]["value"], answers[1]["confidence"]]), json!([31, "high"]));
}

#[test]
fn exceptions_and_alternatives_choose_the_rows_that_they_say() {
    let stock = "Item,Supplier,On hand,Unit cost\nMug,Alder,40,$3\nJug,Alder,10,$9\nTin,Birch,5,$2\n";
    let project = Project::indexed(&[EXPENSES, SALES, ("stock.csv", stock)]);
    let cases = [
        ("units in stock per supplier", json!([["Alder", 50], ["Birch", 5]])),
        ("total amount aside from hotels", json!(1085.1)),
        ("how much did we spend in January and March", json!(1930.7)),
        ("how many expenses are meals or pending", json!(4)),
        ("did Tom or Wen have the first expense", json!("Tom")),
        ("杭州以外的销售额一共是多少", json!(9000)),
    ];
    for ((question, value), answer) in cases.iter().zip(ask(&project, &cases.each_ref().map(|case| case.0))) {
        assert_eq!(&answer["computed"][0]["value"], value, "{question}: {answer}");
    }
}

#[test]
fn a_question_that_one_filter_cannot_answer_is_never_sure() {
    let project = Project::indexed(&[EXPENSES]);
    let questions = [
        "who didn't claim meals",
        "who spent over $500",
        "total of the three largest expenses",
        "how much did Priya spend in euros",
        "total for Priya's hotels and Tom's meals",
    ];
    for (question, answer) in questions.iter().zip(ask(&project, &questions)) {
        assert!(answer["computed"] == json!([]) || answer["confidence"] == "low", "{question}: {answer}");
    }
}
