//! CSV, TSV and workbooks: a row is quoted under its header, and cited by its sheet and number.

use serde_json::{Value, json};

use crate::formats::fixture;
use crate::harness::Project;
use crate::other_formats::zipped;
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
        let (answer, citation) = ask(&project, path, "Is Datadog a vendor?", "Datadog");
        let label = if path == "titled.csv" { "Payments:\n" } else { "" };
        assert!(
            answer.starts_with(&format!("{label}| Team | Vendor | Amount paid | [1]\n")),
            "{path}: {answer}"
        );
        assert!(answer.contains("|  | Datadog | 1240 |"), "{path}: {answer}");
        assert_eq!(json!([citation["start_line"], citation["row"]]), json!([line, row]), "{path}");
    }
    for (path, line) in [("unicode.tsv", "\tDatadog\t1240"), ("excel.csv", ";Datadog;1240")] {
        let (_, citation) = ask(&project, path, "Is Datadog a vendor?", "Datadog");
        assert_eq!(opened_citation(&project, &citation), line);
    }
}

#[test]
fn a_workbook_is_quoted_as_excel_shows_it() {
    let project = Project::new(&[]);
    project.write("costs.xlsx", fixture("openpyxl.xlsx"));
    project.run(&["index", "."]).succeeded();

    let (answer, citation) = ask(&project, "*", "Is Datadog a vendor?", "Datadog");
    assert!(answer.contains("| Team | Vendor | Paid on | Amount | Share |"), "{answer}");
    assert!(answer.contains("| Platform | Datadog | 2026-03-01 | $1,240.50 | 40% |"), "{answer}");
    assert_eq!(json!([citation["sheet"], citation["row"]]), json!(["Payments 2026", 5]));
    assert_eq!(citation["title"], "Payments 2026 > Vendor payments");
    assert_eq!(opened_citation(&project, &citation), citation["quote"]);

    let (answer, citation) = ask(&project, "*", "Is there an office in 里斯本?", "里斯本");
    assert!(answer.contains("| Office | Opens | Desks | [1]\n| 里斯本 | 09:30:00 | 14 |"), "{answer}");
    assert_eq!(citation["row"], 12);

    let shown = project.run(&["search", "sketch", "--mode", "keyword"]).succeeded().stdout;
    assert!(shown.contains("(sheet Payments 2026, row 1)") && shown.contains("~~99~~"), "{shown}");
}

fn text_of(project: &Project, path: &str) -> String {
    project.run(&["read", path, "--json"]).succeeded().json()["text"].as_str().unwrap().to_owned()
}

#[test]
fn a_workbook_reads_alike_in_each_format() {
    let shops = "# Shops\nResults by shop\n\nJanuary to June 2025\nShop\tSales\tMargin\tOpened\n\
        Bristol\t2.5M\t12.5%\t2019-03-01\nDundee\t1.2M\t4.25%\t2021-07-15\n\nJanuary to June 2024\n";
    let orders = "# 注文\nOrder\tItem\tFreight\tHours\t\tVan\tLoad\n00417\t抹茶\t¥1,200\t37:30:00\t\tTransit\t10^3 kg\n\
        00417\t~~Oil~~ Rice\t¥1,200\t09:30:00\t\tSprinter\t~~99~~";
    let (project, paths) = (Project::new(&[]), ["shops.xlsx", "shops.xls", "shops.ods"]);
    paths.iter().for_each(|path| project.write(path, fixture(path)));
    project.run(&["index", "."]).succeeded();
    for path in paths {
        let text = text_of(&project, path);
        assert!(text.starts_with(shops) && text.trim_end().ends_with(orders), "{path}: {text}");
        let chart = "# Shops [chart 1]\nChart: Sales in 2025\nCategory\tSales\nBristol\t";
        assert_eq!(text.contains(chart), path != "shops.xls", "{path}: {text}");

        let question = "What was Dundee's margin in January to June 2024?";
        let (answer, citation) = ask(&project, path, question, "0.9M");
        assert!(answer.contains("January to June 2024"), "{path}: {answer}");
        assert!(!answer.contains("Bristol"), "{path}: {answer}");
        assert_eq!(json!([citation["sheet"], citation["row"]]), json!(["Shops", 11]));
        let shown = project.run(&["ask", question, "-g", path]).succeeded().stdout;
        assert!(shown.contains(&format!("] {path} (sheet Shops, row 11)")), "{shown}");

        let (answer, _) = ask(&project, path, "What load does the Transit van take?", "Transit");
        assert!(
            answer.contains("| Van | Load |") && answer.contains("\n| Transit | 10^3 kg |"),
            "{path}: {answer}"
        );

        let shown = project
            .run(&["sql", &format!("SELECT count(*) FROM {}_shops_2", path.replace('.', "_"))])
            .succeeded();
        assert!(
            (shown.stdout.clone() + &shown.stderr).contains(&format!("{path} (sheet Shops, rows 10-11)")),
            "{}",
            shown.stdout
        );

        // The cells show 2.5M and 1.2M, and the freight is merged over two rows.
        let file = path.replace('.', "_");
        for (query, total) in [
            (format!("SELECT sum(sales) FROM {file}_shops_1"), 3_762_344.0),
            (format!("SELECT sum(freight) FROM {file}_注文_1"), 1200.0),
        ] {
            let result = project.run(&["sql", "--json", &query]).succeeded().json();
            assert_eq!(result["rows"][0][0].as_f64(), Some(total), "{query}");
        }
    }
}

#[test]
fn text_that_was_exported_as_xls_is_a_sheet() {
    let cell = |kind, value| format!("<Cell><Data ss:Type='{kind}'>{value}</Data></Cell>");
    let xml = format!(
        "<Workbook xmlns:ss='urn:schemas-microsoft-com:office:spreadsheet'><Worksheet ss:Name='Sheet1'><Table>\
         <Row>{}{}</Row><Row>{}{}</Row></Table></Worksheet></Workbook>",
        cell("String", "Item"),
        cell("String", "Price"),
        cell("String", "Caf<B>é</B> noir"),
        cell("Number", "3"),
    );
    let html = b"<meta charset=latin1><table><tr><th>Item<th>Price<tr><td><p>Caf\xE9<br>noir<td>3</table>";
    let files: [(_, &[u8]); 3] = [
        ("tabs.xls", "Item\tPrice\r\n\"Café noir\"\t3\r\n".as_bytes()),
        ("html.xls", html),
        ("xml.xls", xml.as_bytes()),
    ];
    let project = Project::new(&[]);
    files.iter().for_each(|(path, bytes)| project.write(path, bytes));
    project.run(&["index", ".", "--no-embed"]).succeeded();
    for (path, _) in files {
        assert_eq!(text_of(&project, path).trim_end(), "# Sheet1\nItem\tPrice\nCafé noir\t3", "{path}");
    }
}

fn workbook(strings: &str, rows: &str) -> Vec<u8> {
    let link = |id, kind, target| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!("<Relationship Id='{id}' Type='{kind}' Target='{target}'/>")
    };
    let links = link("r1", "worksheet", "sheet.xml") + &link("r2", "sharedStrings", "sharedStrings.xml");
    zipped(&[
        (
            "_rels/.rels",
            &format!("<Relationships>{}</Relationships>", link("r1", "officeDocument", "xl/workbook.xml")),
        ),
        ("xl/_rels/workbook.xml.rels", &format!("<Relationships>{links}</Relationships>")),
        ("xl/workbook.xml", "<workbook><sheets><sheet name='A' sheetId='1' r:id='r1'/></sheets></workbook>"),
        ("xl/sharedStrings.xml", &format!("<sst>{strings}</sst>")),
        ("xl/sheet.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ])
}

#[test]
fn a_reading_stays_out_of_its_cell() {
    let reading = "<rPh sb='0' eb='2'><t>キョウト</t></rPh>";
    let (plain, rich) =
        (format!("<t>京都</t>{reading}"), format!("<r><rPr><b/></rPr><t>京都</t></r>{reading}"));
    let shared = "<c t='s'><v>0</v></c><c t='s'><v>1</v></c>";
    let inline = format!("<c t='inlineStr'><is>{plain}</is></c><c t='inlineStr'><is>{rich}</is></c>");
    let project = Project::new(&[]);
    project.write(
        "a.xlsx",
        workbook(&format!("<si>{plain}</si><si>{rich}</si>"), &format!("<row>{shared}{inline}</row>")),
    );
    project.run(&["index", ".", "--no-embed"]).succeeded();
    assert_eq!(text_of(&project, "a.xlsx").trim_end(), "# A\n京都\t京都\t京都\t京都");
}

#[test]
fn a_chart_is_a_table_of_its_series() {
    let points = |name, [first, second]: [&str; 2]| {
        format!("<{name}><pt idx='0'><v>{first}</v></pt><pt idx='1'><v>{second}</v></pt></{name}>")
    };
    let chart = format!(
        "<chartSpace><chart><plotArea><pieChart><ser><tx><v>Seats</v></tx><cat>{}</cat><val>{}</val></ser></pieChart>\
         </plotArea></chart></chartSpace>",
        points("strLit", ["Skerry", "Holm"]),
        points("numLit", ["120", "80"]),
    );
    let link =
        "<Relationships><Relationship Id='r1' Type='office/chart' Target='charts/a.xml'/></Relationships>";
    let body = "<document><body><p><r><t>Ferries.</t><drawing><chart r:id='r1'/></drawing></r></p></body></document>";
    let project = Project::new(&[]);
    project.write("a.pptx", fixture("chart.pptx"));
    project.write(
        "a.docx",
        zipped(&[
            ("word/document.xml", body),
            ("word/_rels/document.xml.rels", link),
            ("word/charts/a.xml", &chart),
        ]),
    );
    project.run(&["index", ".", "--no-embed"]).succeeded();
    for (path, lines) in [
        ("a.docx", &["| Category | Seats |", "| Skerry | 120 |", "| Holm | 80 |"][..]),
        (
            "a.pptx",
            &[
                "Chart: Seats taken",
                "| Category | Skerry | Holm |",
                "| 2026 Spring |  | 30% |",
                "| 2026 Autumn | 80% | 40% |",
            ],
        ),
    ] {
        let text = text_of(&project, path);
        assert!(lines.iter().all(|line| text.contains(line)), "{text}");
    }
}

#[test]
fn a_large_workbook_is_parsed_once_and_only_kbs_own_copy_is_believed() {
    let large = |first: &str| {
        let strings = format!("<si><t>{first}</t></si><si><t>{}</t></si>", "ballast ".repeat(200));
        let row = |string| format!("<row><c t='s'><v>{string}</v></c><c><v>7</v></c></row>");
        workbook(&strings, &(row(0) + &row(1).repeat(200)))
    };
    let project = Project::new(&[("note.md", "A note.")]);
    let kept = || {
        let files = project.path(".kb/index/extracted").read_dir().into_iter().flatten();
        Vec::from_iter(files.map(|file| file.unwrap().path()))
    };
    project.write("a.xlsx", large("Norvale"));
    project.write("key.xlsx", large(&format!("-----BEGIN PRIVATE KEY----- {}", "Zq7+".repeat(16))));
    project.run(&["index", ".", "--no-embed"]).succeeded();
    let [copy] = &kept()[..] else { panic!("{:?}", kept()) };
    let (own, written) = (std::fs::read(copy).unwrap(), || copy.metadata().unwrap().modified().unwrap());

    // Parsing would write the copy anew.
    let before = written();
    assert!(text_of(&project, "a.xlsx").contains("Norvale"));
    assert_eq!(written(), before);

    let at = own.windows(7).position(|word| word == b"Norvale").unwrap();
    for other in [[&own[..at], b"Quintex", &own[at + 7..]].concat(), Vec::new()] {
        std::fs::write(copy, other).unwrap();
        assert!(text_of(&project, "a.xlsx").contains("Norvale"));
        assert_eq!(std::fs::read(copy).unwrap(), own);
    }

    project.write("a.xlsx", large("Halden"));
    assert_eq!(project.find("Halden"), ["a.xlsx"]);
    assert!(kept().len() == 1 && !copy.exists());
    std::fs::remove_file(project.path("a.xlsx")).unwrap();
    assert!(project.find("Halden").is_empty() && kept().is_empty());
}
