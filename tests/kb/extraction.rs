//! Answers as data: `kb ask --schema`, with `--each` and `--csv`.

use serde_json::{Value, json};

use crate::agent::{assert_has, assert_lacks};
use crate::harness::{Project, Run};
use crate::scripted::{PROTOCOLS, Scripted, Turn};

const ACME: (&str, &str) = (
    "contracts/acme.md",
    "# Services agreement\n\nThe supplier is Acme Corp.\nThe monthly fee is $1,200.\nInvoices are due within 45 days.\n\
     Either party may end the agreement with a notice period of 30 days.\nThe agreement does not renew automatically.\n",
);

fn terms() -> Value {
    let properties = json!({
        "notice_period_days": {"type": "integer"},
        "monthly_fee": {"type": "number"},
        "governing_law": {"type": ["string", "null"]},
    });
    json!({"type": "object", "properties": properties, "required": ["notice_period_days", "monthly_fee", "governing_law"]})
}

fn cited(value: impl Into<Value>) -> Value {
    json!({"sources": ["1"], "value": value.into()})
}

fn reply(notice: impl Into<Value>, fee: impl Into<Value>) -> Turn {
    Turn::text(
        json!({"notice_period_days": cited(notice), "monthly_fee": cited(fee), "governing_law": null})
            .to_string(),
    )
}

fn ask(project: &Project, llm: &Scripted, provider: &str, schema: &Value, flags: &[&str]) -> Run {
    project.write("../schema.json", schema.to_string());
    let mut command = project.command(&["ask", "The terms of the agreement", "--schema", "../schema.json"]);
    Run::of(command.args(flags).args(llm.args(provider)).spawn().unwrap())
}

#[test]
fn the_files_may_fit_either_of_two_closed_objects() {
    let closed = |name: &str, properties: Value| json!({"type": "object", "properties": properties, "required": [name], "additionalProperties": false});
    let by_hour = closed(
        "hourly_rate",
        json!({"hourly_rate": {"type": "number"}, "cap": {"type": ["number", "null"]}}),
    );
    let schema =
        json!({"anyOf": [by_hour, closed("monthly_fee", json!({"monthly_fee": {"type": "number"}}))]});
    let llm = Scripted::new([Turn::text(json!({"monthly_fee": cited(1200)}).to_string())]);
    let run = ask(&Project::indexed_by_keyword(&[ACME]), &llm, PROTOCOLS[0], &schema, &["--json"]);
    assert_eq!(run.succeeded().json()["data"], json!({"monthly_fee": 1200}));
}

#[test]
fn each_value_is_valid_and_cited_and_what_the_files_lack_is_null() {
    let project = Project::indexed_by_keyword(&[ACME]);
    for (provider, is_constrained) in [(PROTOCOLS[0], false), (PROTOCOLS[1], false), ("ollama", true)] {
        let llm = Scripted::new([reply(30, 1200)]);
        let llm = if is_constrained { llm.like_ollama(4096) } else { llm };
        let answer = ask(&project, &llm, provider, &terms(), &["--json"]).succeeded().json();
        assert_eq!(
            answer["data"],
            json!({"notice_period_days": 30, "monthly_fee": 1200, "governing_law": null})
        );
        let citations = answer["citations"].as_array().unwrap();
        let places: Vec<_> =
            citations.iter().map(|one| json!([one["field"], one["start_line"], one["end_line"]])).collect();
        assert_eq!(places, [json!(["/notice_period_days", 6, 6]), json!(["/monthly_fee", 4, 4])]);
        citations.iter().for_each(|citation| project.assert_in_place(citation, "quote"));

        let [sent] = &llm.sent()[..] else { panic!("more than one request") };
        assert_has(&sent.system(), &[&terms().to_string(), r#""monthly_fee": {"sources""#]);
        assert_has(&sent.last(), &["The monthly fee is $1,200."]);
        let format = &sent.body["response_format"]["json_schema"];
        assert_eq!(format.is_object(), is_constrained);
        if is_constrained {
            assert_eq!(format["strict"], true);
            assert_eq!(format["schema"]["$defs"]["sources"]["items"]["enum"], json!(["1"]));
            assert_eq!(format["schema"]["properties"]["monthly_fee"]["anyOf"][1], json!({"type": "null"}));
        }
    }
}

#[test]
fn a_wrong_value_gets_one_repair_and_a_missing_one_is_named() {
    let project = Project::indexed_by_keyword(&[ACME]);
    for provider in PROTOCOLS {
        // The repair leaves out what was right at first.
        let llm = Scripted::new([reply("thirty", 1200), reply(30, ())]);
        let answer = ask(&project, &llm, provider, &terms(), &["--json"]).succeeded().json();
        assert_eq!(
            (&answer["data"]["notice_period_days"], &answer["data"]["monthly_fee"]),
            (&json!(30), &json!(1200))
        );
        assert_eq!(answer["rejected"], json!([]));
        assert_has(
            &llm.sent()[1].last(),
            &["whole JSON again", "/notice_period_days", "is not of type \"integer\""],
        );
    }

    let llm = Scripted::answering(|_| reply(45, 1200));
    let run = ask(&project, &llm, "openai", &terms(), &["--json"]);
    let answer = run.json();
    assert_eq!((run.status, &answer["status"], llm.sent().len()), (1, &json!("not_found"), 2));
    assert_eq!((&answer["data"], &answer["missing"]), (&Value::Null, &json!(["/notice_period_days"])));
    assert_eq!(answer["partial_data"]["monthly_fee"], 1200);
    assert_has(&answer["note"].to_string(), &["/notice_period_days"]);
    assert_has(&answer["rejected"].to_string(), &["/notice_period_days: 45", "30 days"]);

    let llm = Scripted::answering(|_| Turn::text("Sure! The fee is low."));
    ask(&project, &llm, "openai", &terms(), &[]).failed_with(&["did not fill in the form", "not valid JSON"]);
    assert_eq!(llm.sent().len(), 2);
}

#[test]
fn values_are_held_to_their_own_field_and_row() {
    let invoice = "# Invoice\n\nThe invoice date is 1 March 2024. The supplier is Acme Corp.\n\n\
        | Item | Price |\n|---|---|\n| Widget | 12.50 |\n| Gadget | 7.25 |\n\nThe total is $19.75. It is not paid.\n";
    let project = Project::indexed_by_keyword(&[("invoice.md", invoice)]);
    let optional = |schema: Value| json!({"anyOf": [schema, {"type": "null"}]});
    let text = json!({"type": "string"});
    let schema = json!({
        "$defs": {"line": {"type": "object", "properties": {"item": text, "price": {"type": "number"}}}},
        "properties": {
            "invoice_date": optional(json!({"type": "string", "format": "date"})),
            "supplier": optional(json!({"type": "object", "properties": {"name": text}, "required": ["name"]})),
            "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
            "currency": text, "paid": {"type": "boolean"}, "version": {"const": 1},
        },
    });
    let data = |date, name, prices: [f64; 2], currency, paid| {
        let lines = json!([{"item": "Widget", "price": prices[0]}, {"item": "Gadget", "price": prices[1]}]);
        json!({"invoice_date": date, "supplier": {"name": name}, "lines": lines, "currency": currency, "paid": paid, "version": 1})
    };
    let answer_to = |data: Value| {
        // A model may ignore the format, and give plain values in a fence.
        let llm = Scripted::answering(move |_| Turn::text(format!("```json\n{data}\n```")));
        ask(&project, &llm, "openai", &schema, &["--json"]).json()
    };
    let right = data("2024-03-01", "Acme Corp", [12.5, 7.25], "USD", false);
    let answer = answer_to(right.clone());
    assert_eq!(answer["data"], right, "{answer}");
    let citation =
        answer["citations"].as_array().unwrap().iter().find(|one| one["field"] == "/lines/1/price");
    assert_eq!(citation.unwrap()["quote"], "| Gadget | 7.25 |");

    let answer = answer_to(data("2024-01-03", "Globex", [7.25, 12.5], "EUR", true));
    let lines = json!([{"item": "Widget"}, {"item": "Gadget"}]);
    assert_eq!(
        answer["data"],
        json!({"invoice_date": null, "supplier": null, "lines": lines, "version": 1}),
        "{answer}"
    );
    assert_eq!(answer["rejected"].as_array().unwrap().len(), 6);
}

/// `values.json` has a right and a wrong value for each field. The right one is null where the file gives none.
#[test]
fn the_check_keeps_most_right_values_and_catches_most_wrong_ones() {
    let fixture = |name: &str| {
        std::fs::read_to_string(format!("{}/tests/fixtures/forms/{name}", env!("CARGO_MANIFEST_DIR")))
    };
    let values: Value = serde_json::from_str(&fixture("values.json").unwrap()).unwrap();
    for (files, least) in [
        (&["lease.md", "invoice.md", "contract-zh.md"][..], [31, 29]),
        (&["offer.md", "product.md"], [23, 27]),
    ] {
        let (mut judged_rightly, mut all) = ([0; 2], [0; 2]);
        for file in files {
            let (project, fields) = (
                Project::indexed_by_keyword(&[(file, &fixture(file).unwrap())]),
                values[file].as_object().unwrap(),
            );
            let schema = json!({"properties": Value::from_iter(fields.keys().map(|name| (name, json!({}))))});
            for side in [0, 1] {
                let given = Value::from_iter(fields.iter().map(|(name, pair)| (name, pair[side].clone())));
                let reply = Turn::text(given.to_string());
                let answer = ask(
                    &project,
                    &Scripted::answering(move |_| reply.clone()),
                    "openai",
                    &schema,
                    &["--json"],
                )
                .json();
                for name in fields.keys().filter(|name| !given[name].is_null()) {
                    judged_rightly[side] += usize::from(answer["data"][name].is_null() == (side == 1));
                    all[side] += 1;
                }
            }
        }
        println!("{files:?}: kept and caught {judged_rightly:?} of {all:?}");
        assert!(judged_rightly[0] >= least[0] && judged_rightly[1] >= least[1]);
    }
}

#[test]
fn each_field_is_searched_for_in_a_long_file() {
    let clauses = (1..=40).map(|number| {
        format!("## Terms {number}\n\n{}\n\n", "The terms of the agreement bind both. ".repeat(20))
    });
    let text = clauses.collect::<String>() + "## Price\n\nThe monthly fee is $1,200.\n";
    let llm = Scripted::new([Turn::text(r#"{"monthly_fee": 1200}"#)]);
    let schema = json!({"properties": {"monthly_fee": {"type": "number"}}});
    let answer =
        ask(&Project::indexed_by_keyword(&[("long.md", &text)]), &llm, "openai", &schema, &["--json"])
            .succeeded()
            .json();
    assert_eq!(answer["citations"][0]["quote"], "The monthly fee is $1,200.");
}

#[test]
fn each_file_gets_a_row_and_a_failure_loses_no_other() {
    let project = Project::indexed_by_keyword(&[
        ACME,
        ("contracts/broken.pdf", "%PDF-1.4 and no more"),
        ("contracts/down.md", "The supplier is Downer. The monthly fee is $5.\n"),
        ("contracts/=sum, \"x\".md", "The supplier is =SUM(A1). The agreement has no fee.\n"),
        ("other.md", "The supplier is Other. The monthly fee is $9.\n"),
    ]);
    let schema = json!({"properties": {"supplier": {"type": "string"}, "monthly_fee": {"type": "number"}}, "required": ["monthly_fee"]});
    let llm = Scripted::answering(|sent| match sent.last() {
        asked if asked.contains("Downer") => Turn::error(400, "no thanks"),
        asked if asked.contains("Acme") => {
            Turn::text(json!({"supplier": cited("Acme Corp"), "monthly_fee": cited(1200)}).to_string())
        }
        _ => Turn::text(json!({"supplier": cited("=SUM(A1)"), "monthly_fee": null}).to_string()),
    });
    let run = ask(&project, &llm, "openai", &schema, &["--each", "contracts/*", "--csv"])
        .failed_with(&["2 of 4 files"]);
    assert_has(&run.stderr, &["[2/4] contracts/acme.md: answered"]);
    let mut table = csv::ReaderBuilder::new().has_headers(false).from_reader(run.stdout.as_bytes());
    let rows: Vec<Vec<String>> = table.deserialize().map(Result::unwrap).collect();
    let expected = [
        ["source", "supplier", "monthly_fee", "status"],
        ["contracts/=sum, \"x\".md", "'=SUM(A1)", "", "not_found"],
        ["contracts/acme.md", "Acme Corp", "1200", "answered"],
        ["contracts/broken.pdf", "", "", "error"],
        ["contracts/down.md", "", "", "error"],
    ];
    assert_eq!(rows.iter().map(|row| &row[..4]).collect::<Vec<_>>(), expected);
    assert_eq!(rows[2][4], "supplier: contracts/acme.md:3; monthly_fee: contracts/acme.md:4");
    assert_has(&rows[4][5], &["no thanks"]);
    for sent in llm.sent() {
        assert_eq!(sent.last().matches("The supplier is").count(), 1);
        assert_lacks(&sent.last(), &["Other"]);
    }

    let lines = ask(&project, &llm, "anthropic", &schema, &["--each", "contracts/*", "-g", "acme.*"])
        .succeeded()
        .json_lines();
    assert_eq!(
        (lines.len(), &lines[0]["path"], &lines[0]["data"]["monthly_fee"]),
        (1, &json!(ACME.0), &json!(1200))
    );
    ask(&project, &llm, "openai", &schema, &["--each", "nowhere/*"])
        .failed_with(&["no indexed file matches nowhere/*"]);
}

#[test]
fn a_bad_schema_is_refused_with_its_place_before_anything_is_sent() {
    let (project, llm) = (Project::new(&[ACME]), Scripted::new([]));
    let with_field = |field: Value| json!({"type": "object", "properties": {"fee": field}});
    for (schema, words) in [
        (with_field(json!({"type": "money"})), &["/properties/fee/type", "money"][..]),
        (with_field(json!({"type": "string", "pattern": "("})), &["/properties/fee/pattern"]),
        (with_field(json!({"type": "object"})), &["no `properties` at /properties/fee"]),
        (with_field(json!({"type": "array"})), &["`items`", "/properties/fee"]),
        (with_field(json!({"$ref": "#/$defs/absent"})), &["/$defs/absent"]),
        (with_field(json!({"$ref": format!("{}/fee.json", llm.url())})), &["fetches no others", "fee.json"]),
        (with_field(json!({"$ref": "#"})), &["refers to itself"]),
        (json!({"properties": {"fee": {}}, "required": ["free"]}), &["`free` at /required"]),
        (json!([1]), &["must be a JSON object"]),
    ] {
        ask(&project, &llm, "openai", &schema, &[]).failed_with(&[&["schema.json"], words].concat());
    }
    project.write("cut.json", "\u{FEFF}{\r\n\"type\": \"object\",\r\n}");
    project.run(&["ask", "fee", "--schema", "cut.json"]).failed_with(&["cut.json", "line 3"]);
    project.write("terms.json", terms().to_string());
    project.run(&["ask", "fee", "--schema", "terms.json"]).failed_with(&["--schema needs a language model"]);
    assert!(llm.sent().is_empty());
}

/// The answer where the model gives this reply, however often it is asked.
fn answer_with(project: &Project, schema: &Value, reply: &str, flags: &[&str]) -> Value {
    let reply = Turn::text(reply);
    let llm = Scripted::answering(move |_| reply.clone());
    ask(project, &llm, "openai", schema, &[&["--json"][..], flags].concat()).json()
}

#[test]
fn no_value_comes_from_the_schema_or_with_another_sign() {
    let project = Project::indexed_by_keyword(&[ACME]);
    let schema = json!({"properties": {
        "supplier": {"anyOf": [{"const": "unknown"}, {"type": "string"}]},
        "monthly_fee": {"type": "number"},
        "tier": {"type": ["string", "null"], "enum": ["gold", "silver"]},
    }});
    let answer =
        answer_with(&project, &schema, r#"From [1]: {"supplier": "Acme Corp", "monthly_fee": -1200}"#, &[]);
    assert_eq!(answer["data"], json!({"supplier": "Acme Corp"}), "{answer}");
    assert_has(&answer["rejected"].to_string(), &["does not give -1200"]);

    let parts = json!({"type": "array", "items": {"type": "string"}, "minItems": 1});
    let schema = json!({"properties": {"supplier": {}, "parts": parts}, "required": ["parts"]});
    assert_eq!(answer_with(&project, &schema, r#"{"parts": []}"#, &[])["missing"], json!(["/parts"]));

    let llm = Scripted::answering(|_| Turn::text(r#"{"result": {"supplier": "Acme Corp"}}"#));
    ask(&project, &llm, "openai", &schema, &[]).failed_with(&["none of the form's fields"]);
    assert_eq!(llm.sent().len(), 2);
}

#[test]
fn a_value_that_was_not_held_to_its_field_has_low_confidence() {
    let project = Project::indexed_by_keyword(&[ACME]);
    let (schema, reply) = (json!({"properties": {"月费": {"type": "number"}}}), r#"{"月费": 1200}"#);
    let answer = answer_with(&project, &schema, reply, &[]);
    assert_eq!((&answer["confidence"], &answer["data"]["月费"]), (&json!("low"), &json!(1200)));
    let answer = answer_with(&project, &schema, reply, &["--sure"]);
    assert_eq!((&answer["status"], &answer["data"]), (&json!("not_found"), &Value::Null));
}

#[test]
fn a_question_about_a_symbol_is_answered_in_the_form_too() {
    let project = Project::indexed_by_keyword(&[("fees.py", "def monthly_fee():\n    return 1200\n")]);
    project.write("../schema.json", json!({"properties": {"author": {}}}).to_string());
    let llm = Scripted::new([Turn::text(r#"{"author": null}"#)]);
    let mut command = project.command(&["ask", "Where is monthly_fee defined?", "--json"]);
    let run = Run::of(command.args(["--schema", "../schema.json"]).args(llm.args("openai")).spawn().unwrap());
    assert_eq!(run.json()["data"], json!({"author": null}), "{run:?}");
}
