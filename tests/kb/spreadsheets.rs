//! CSV, TSV and XLSX: a row is quoted under its header, and cited by its sheet and number.

use serde_json::{Value, json};

use crate::formats::fixture;
use crate::harness::Project;
use crate::web::opened_citation;

/// The answer, and the citation of the row that holds `word`.
#[track_caller]
fn ask(project: &Project, path: &str, question: &str, word: &str) -> (String, Value) {
    let answer = project.run(&["ask", question, "-g", path, "--json"]).succeeded().json();
    let citations = answer["citations"].as_array().unwrap();
    let row = citations.iter().find(|citation| citation["quote"].as_str().unwrap().contains(word));
    let row = row.unwrap_or_else(|| panic!("{answer}"));
    project.assert_in_place(row, "quote");
    (answer["answer"].as_str().unwrap().to_owned(), row.clone())
}

#[test]
fn a_row_is_quoted_alike_however_its_file_was_saved() {
    let others: String = (0..80).map(|at| format!("Ops,Vendor {at},{}\n", 100 + at)).collect();
    let clean = format!("Team,Vendor,Amount paid\n{others},Datadog,1240\n");
    let utf16: Vec<_> = format!("\u{FEFF}{}", clean.replace(',', "\t")).encode_utf16().collect();
    let quoted = format!("\"{}\"", clean.trim().replace(',', "\",\"").replace('\n', "\"\n\""));
    let files = [
        ("clean.csv", clean.clone().into_bytes(), 82, 82),
        ("excel.csv", format!("\u{FEFF}{}", clean.replace(',', ";").replace('\n', "\r\n")).into(), 82, 82),
        ("unicode.tsv", utf16.into_iter().flat_map(u16::to_le_bytes).collect(), 82, 82),
        ("quoted.csv", quoted.into(), 82, 82),
        ("titled.csv", format!("Payments,,\n,,\n{}", clean.replace("\n,D", "\n\n,D")).into(), 85, 85),
        ("wrapped.csv", clean.replace("Vendor 79", "\"A \"\"big\"\",\nold one\"").into(), 83, 82),
        ("stray.csv", clean.replace("Vendor 70", "\"Vendor 70").into(), 82, 82),
    ];
    let project = Project::new(&[]);
    files.iter().for_each(|(path, bytes, ..)| project.write(path, bytes));
    project.run(&["index", "."]).succeeded();
    for (path, _, line, row) in files {
        let (answer, citation) = ask(&project, path, "How much did we pay Datadog?", "Datadog");
        let label = if path == "titled.csv" { "Payments:\n" } else { "" };
        assert!(
            answer.starts_with(&format!("{label}| Team | Vendor | Amount paid | [1]\n")),
            "{path}: {answer}"
        );
        assert!(answer.contains("|  | Datadog | 1240 |"), "{path}: {answer}");
        assert_eq!(json!([citation["start_line"], citation["row"]]), json!([line, row]), "{path}");
    }
    for (path, line) in [("unicode.tsv", "\tDatadog\t1240"), ("excel.csv", ";Datadog;1240")] {
        let (_, citation) = ask(&project, path, "How much did we pay Datadog?", "Datadog");
        assert_eq!(opened_citation(&project, &citation), line);
    }
}

#[test]
fn a_workbook_is_quoted_as_excel_shows_it() {
    let project = Project::new(&[]);
    project.write("costs.xlsx", fixture("openpyxl.xlsx"));
    project.run(&["index", "."]).succeeded();

    let (answer, citation) = ask(&project, "*", "How much did we pay Datadog?", "Datadog");
    assert!(answer.contains("| Team | Vendor | Paid on | Amount | Share |"), "{answer}");
    assert!(answer.contains("| Platform | Datadog | 2026-03-01 | $1,240.50 | 40% |"), "{answer}");
    assert_eq!(json!([citation["sheet"], citation["row"]]), json!(["Payments 2026", 5]));
    assert_eq!(citation["title"], "Payments 2026 > Vendor payments");
    assert_eq!(opened_citation(&project, &citation), citation["quote"]);

    let (answer, citation) = ask(&project, "*", "How many desks does the 里斯本 office have?", "里斯本");
    assert!(answer.contains("| Office | Opens | Desks | [1]\n| 里斯本 | 09:30:00 | 14 |"), "{answer}");
    assert_eq!(citation["row"], 12);

    let shown = project.run(&["search", "sketch", "--mode", "keyword"]).succeeded().stdout;
    assert!(shown.contains("(sheet Payments 2026, row 1)") && shown.contains("~~99~~"), "{shown}");
}
