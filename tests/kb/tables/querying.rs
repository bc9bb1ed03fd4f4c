//! `kb sql`.

use super::*;

#[test]
fn a_result_cites_the_rows_that_it_came_from() {
    let project = Project::indexed_by_keyword(&[EXPENSES, STAFF]);
    for (query, rows, lines) in [
        ("SELECT sum(Amount) FROM expenses", json!([[3015.8]]), vec![(4, 9)]),
        (
            "SELECT sum(\"AMOUNT\") FROM \"expenses.csv\" WHERE person = 'Priya'",
            json!([[1665.8]]),
            vec![(4, 5), (7, 7)],
        ),
        (
            "SELECT person, count(*) AS n FROM expenses GROUP BY 1 ORDER BY n LIMIT 1",
            json!([["Wen", 1]]),
            vec![(8, 8)],
        ),
        (
            "SELECT DISTINCT category FROM expenses WHERE person = 'Priya' AND amount > 99",
            json!([["Hotel"]]),
            vec![(4, 4), (7, 7)],
        ),
        (
            "SELECT amount_text FROM expenses WHERE amount = (SELECT max(amount) FROM expenses)",
            json!([["$1,200.50"]]),
            vec![(4, 4)],
        ),
        (
            "SELECT (SELECT amount FROM expenses WHERE row_no = 5) - (SELECT amount FROM expenses WHERE row_no = 3)",
            json!([[670]]),
            vec![(6, 6), (8, 8)],
        ),
        (
            "SELECT sum(amount) FROM expenses JOIN staff ON name = person WHERE team = 'Design'",
            json!([[980]]),
            vec![(8, 8), (7, 7)],
        ),
        (
            "WITH w AS (SELECT name FROM staff WHERE team = 'Design' UNION SELECT person FROM expenses WHERE amount = 980) SELECT count(*) FROM w",
            json!([[1]]),
            vec![(8, 8), (7, 7)],
        ),
        ("SELECT count(*) FROM expenses WHERE date > '2027-01-01'", json!([[0]]), vec![(3, 3)]),
    ] {
        let result = sql(&project, query);
        assert_eq!((&result["rows"], cited_lines(&project, &result)), (&rows, lines), "{query}");
    }
    let result = sql(&project, "SELECT person, amount AS \"In dollars\" FROM expenses WHERE amount = 60");
    assert_eq!(
        json!([result["columns"], result["citations"][0]["row"]]),
        json!([["Person", "In dollars"], 9])
    );
}

#[test]
fn random_filters_give_their_rows_and_cite_no_others() {
    let mut random = fastrand::Rng::with_seed(27);
    let rows: Vec<_> = (0..300).map(|_| (random.u8(..5), random.i64(-99_999..999_999))).collect();
    let lines = rows.iter().map(|(team, cents)| format!("Team {team},{:.2}\n", *cents as f64 / 100.0));
    let project =
        Project::indexed_by_keyword(&[("ledger.csv", &format!("Team,Net\n{}", lines.collect::<String>()))]);
    for _ in 0..6 {
        let (team, least) = (random.u8(..5), random.i64(..9000).max(0));
        let kept = || rows.iter().zip(2..).filter(|((own, cents), _)| *own == team && *cents > least * 100);
        let result = sql(
            &project,
            &format!("SELECT sum(net) FROM ledger WHERE team = 'Team {team}' AND net > {least}"),
        );
        assert_eq!(
            result["rows"][0][0].as_f64(),
            Some(kept().map(|((_, cents), _)| cents).sum::<i64>() as f64 / 100.0)
        );
        let cited = cited_lines(&project, &result).into_iter().flat_map(|(start, end)| start..=end);
        assert_eq!(Vec::from_iter(cited), Vec::from_iter(kept().map(|(_, line)| line)));
    }
}

#[test]
fn a_csv_gives_the_same_totals_however_it_was_saved() {
    let plain = "Day,Item,Cost\n2026-03-04,Kettle,1084.2\n2026-03-25,Refund,-320\n2026-04-03,Lamp,12000\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", plain.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let project = Project::new(&[
        ("plain.csv", plain),
        (
            "german.csv",
            "\u{feff}sep=;\r\nDay;Item;Cost\r\n04.03.2026;Kettle;1.084,20 €\r\n25.03.2026;Refund;-320,00 €\r\n03.04.2026;Lamp;12.000 €\r\n;Summe;12.764,20 €\r\n",
        ),
        (
            "american.csv",
            "Costs\n\n\"Day\",\"Item\",\"Cost\",\n3/4/26,Kettle,\"$1,084.20\",\n3/25/26,Refund,($320.00),\n4/3/26,Lamp,\"$12,000\",\n,,\"$12,764.20\",\n",
        ),
        (
            "chinese.csv",
            "Day,Item,Cost\n2026年3月4日,Kettle,1084.2元\n2026年3月25日,Refund,-320元\n2026年4月3日,Lamp,1.2万\n合计,,12764.2元\n",
        ),
    ]);
    project.write("unicode.csv", utf16);
    project.run(&["index", ".", "--no-embed"]).succeeded();
    for name in ["plain", "german", "american", "chinese", "unicode"] {
        let query =
            format!("SELECT sum(cost), sum(cost) FILTER (WHERE day < '2026-04-01'), count(*) FROM {name}");
        assert_eq!(sql(&project, &query)["rows"], json!([[12764.2, 764.2, 3]]), "{name}");
    }
}

#[test]
fn what_cannot_be_read_for_certain_is_said_and_not_guessed() {
    let project = Project::indexed_by_keyword(&[
        (
            "vague.csv",
            "Day;Weight;Code;Fee\n03/04/2026;1.250;00417;12\n05/06/2026;2.500;01200;TBD\n07/08/2026;3.125;90210;30\n",
        ),
        ("trips.csv", "City,Fare\nOslo,€40\nYork,£25\nBonn,€10\n"),
        ("fuel.csv", "Day,Station,Litres\n2026-01-05,Shell,40\n2026-01-19,Total,35\n2026-02-02,Esso,42\n"),
    ]);
    let listed = project.run(&["sql"]).succeeded().stdout;
    assert_has(
        &listed,
        &["day or its month first", "thousands or decimals", "\"Code\" text", "1 cell of Fee"],
    );
    let fees = sql(&project, "SELECT sum(fee), max(code) FROM vague");
    assert_eq!(fees["rows"], json!([[42, "90210"]]));
    assert_has(&fees["warnings"].to_string(), &["1 cell of Fee", "TBD"]);
    project.run(&["sql", "SELECT sum(fare) FROM trips"]).failed_with(&["several currencies"]);
    assert_eq!(
        sql(&project, "SELECT currency, sum(fare) FROM trips GROUP BY 1 ORDER BY 2")["rows"],
        json!([["£", 25], ["€", 50]])
    );
    assert_eq!(sql(&project, "SELECT sum(litres) FROM fuel")["rows"], json!([[117]]), "Total sells fuel");
}

#[test]
fn no_statement_reaches_past_the_tables_or_its_limits() {
    let project = Project::indexed_by_keyword(&[EXPENSES, STAFF]);
    project.write(".private.csv", "a\nzanzibar\n");
    for (query, refusal) in [
        ("COPY expenses TO 'out.csv'", "one SELECT"),
        ("CREATE EXTERNAL TABLE p STORED AS CSV LOCATION '.private.csv'", "one SELECT"),
        ("INSERT INTO staff VALUES ('Zed', 'Sales')", "one SELECT"),
        ("SELECT * INTO copy FROM staff", "one SELECT"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("SELECT * FROM '.private.csv'", "no table named"),
        ("SELECT * FROM generate_series(1, 1000000000000)", "no table named"),
        ("SELECT * FROM information_schema.tables", "the tables are expenses, staff"),
        ("SELECT repeat(person, 300000000) FROM expenses WHERE amount = 60", "limit"),
        (
            "SELECT 1 FROM expenses a, expenses b, expenses c, expenses d, expenses e, expenses f",
            "10000 rows",
        ),
        ("SELECT price FROM expenses", "No field named price"),
        ("SELECT 'open", "not valid SQL"),
        (&format!("SELECT {}1", "1+".repeat(9000)), "limit of 10000 bytes"),
    ] {
        project.run(&["sql", query]).failed_with(&[refusal]);
    }
    assert!(!project.path("out.csv").exists());
    project.run(&["sql", "-g", "*.md", "SELECT * FROM expenses"]).failed_with(&["the tables are staff"]);
}

#[test]
fn headers_and_cells_stay_text() {
    let text = "\"x\"\"); DROP TABLE t; --\",Owner,Hours\n=cmd|' /C calc'!A0,O'Brien' OR 1=1 --,-3\n\u{1b}[2Jplain,Tom,5\n";
    let project = Project::indexed_by_keyword(&[("odd.csv", text)]);
    let csv = project.run(&["sql", "--csv", "SELECT * FROM odd"]).succeeded().stdout;
    assert_has(&csv, &["\n'=cmd|", ",-3\n", "DROP TABLE"]);
    assert_lacks(
        &(csv + &project.run(&["sql", "SELECT * FROM odd"]).stdout + &project.run(&["sql"]).stdout),
        &["\u{1b}"],
    );
    let answer = project.run(&["ask", "--json", "total hours for O'Brien"]).json();
    assert_eq!(json!([answer["computed"][0]["value"], answer["computed"][0]["rows"]]), json!([-3, 1]));
}

#[test]
fn a_large_table_follows_its_file_through_edits_and_moves() {
    let rows: String = (0..9000).map(|row| format!("2026-03-01,Item number {row},2\n")).collect();
    let text = format!("Day,Item,Units\n{rows}");
    let project = Project::indexed_by_keyword(&[("big.csv", &text)]);
    for _ in 0..2 {
        let result = sql(&project, "SELECT sum(units) FROM big");
        assert_eq!(
            json!([result["rows"], result["used"], result["lines"][0]["end_line"]]),
            json!([[[18000]], 9000, 9001])
        );
        assert_eq!(cited_lines(&project, &result), [(2, 1001)]);
    }
    std::fs::rename(project.path("big.csv"), project.path("moved.csv")).unwrap();
    assert_eq!(
        sql(&project, "SELECT item FROM moved WHERE row_no = 9000")["citations"][0]["path"],
        "moved.csv"
    );
    project.write("moved.csv", text.replacen(",2\n", ",7\n", 1));
    assert_eq!(sql(&project, "SELECT sum(units) FROM moved")["rows"], json!([[18005]]));
}

#[test]
fn a_published_table_can_be_queried() {
    let project = Project::indexed_by_keyword(&[EXPENSES]);
    let share = project.home().join("share");
    let url = url::Url::from_file_path(&share).unwrap().to_string();
    project.run(&["publish", &url, "--yes"]).succeeded();
    project.run(&["collection", "add", "team", &url]).succeeded();
    let result = project
        .run(&["--in", "team", "sql", "--json", "SELECT sum(amount) FROM expenses"])
        .succeeded()
        .json();
    assert_eq!(json!([result["rows"], result["citations"][0]["collection"]]), json!([[[3015.8]], "team"]));
}

#[test]
fn each_way_of_writing_a_ledger_gives_its_own_sum() {
    let cases = [
        ("regions", "Region,Amount\nNA,10\nEU,20\nAll regions,30\n", json!([[2, 30]])),
        ("spaced", "项目,Amount\n房租,3千\n水电,200\n合 计,3200\n", json!([[2, 3200]])),
        (
            "invoice",
            "Item,Amount\nRent,1000\nFood,200\nSubtotal,1200\nTax,120\nTotal due,1320\n",
            json!([[3, 1320]]),
        ),
        ("accounts", "Item,Amount\nA,\"$1,200.00\"\nB, $-  \nC,$ (30)\nD,$.50\n", json!([[4, 1170.5]])),
        (
            "numbered",
            "序号,部门,Amount\n1,艺术组,10\n2,教务处,50\n3,总务处,7\n4,体育组,1\n",
            json!([[4, 68]]),
        ),
        ("german", "Posten;Amount\nA;1,250\nB;0,750\n", json!([[2, 2]])),
    ];
    let files = cases.each_ref().map(|(name, text, _)| (format!("{name}.csv"), *text));
    let project = Project::indexed(&files.each_ref().map(|(name, text)| (name.as_str(), *text)));
    for (name, _, rows) in cases {
        assert_eq!(
            sql(&project, &format!("SELECT count(*), sum(amount) FROM {name}"))["rows"],
            rows,
            "{name}"
        );
    }
    assert_eq!(sql(&project, "SELECT amount FROM regions WHERE region = 'NA'")["rows"], json!([[10]]));
}
