//! What a document says must be what kb quotes: its tables, its marks, and its words in their order.

mod pdf_pages;

use std::io::{Cursor, Write};

use lopdf::{Dictionary, Document, Object, Stream, dictionary};

use crate::formats::fixture;
use crate::harness::{Project, serve};

fn indexed(name: &str, content: impl AsRef<[u8]>) -> Project {
    let project = Project::new(&[]);
    project.write(name, content);
    project.run(&["index", "--no-embed"]).succeeded();
    project
}

/// The hits for each query hold the text beside it, however they are spaced.
#[track_caller]
fn check(project: &Project, expected: &[(&str, &str)]) {
    for (query, text) in expected {
        let hits = project.search(query, &["--mode", "keyword"]);
        let words = hits.iter().flat_map(|hit| hit["text"].as_str().unwrap().split_whitespace());
        let found = words.collect::<Vec<_>>().join(" ");
        assert!(found.contains(text), "{query}: {found}");
    }
}

/// `parts` are named for their kind, such as "numbering".
fn docx(body: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |path: &str, root: &str, xml: &str| {
        archive.start_file(format!("word/{path}"), zip::write::SimpleFileOptions::default()).unwrap();
        write!(archive, "<{root}>{xml}</{root}>").unwrap();
    };
    add("document.xml", "document", &format!("<body>{body}</body>"));
    let link = |(kind, _): &(&str, &str)| format!("<Relationship Type='office/{kind}' Target='{kind}.xml'/>");
    add("_rels/document.xml.rels", "Relationships", &parts.iter().map(link).collect::<String>());
    parts.iter().for_each(|(kind, xml)| add(&format!("{kind}.xml"), kind, xml));
    archive.finish().unwrap().into_inner()
}

/// In Courier, whose letters are 0.6 em wide. The first page has the form's `field`. The font `/L` has "ffi" and
/// "ff" for `!` and `"`, mapped as macOS maps them, and Arabic's sin, lam-alef and mim for `1`, `2` and `3`. It does not say
/// what `#` is.
fn pdf(pages: &[String], field: Option<Dictionary>) -> Vec<u8> {
    let mut document = Document::with_version("1.5");
    let tree = document.new_object_id();
    let font =
        document.add_object(dictionary! {"Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Courier"});
    let map = "1 begincodespacerange <00> <FF> endcodespacerange \
        6 beginbfchar <23> <0000> <21> <0000> <22> <21B5> <31> <0633> <32> <06440627> <33> <0645> endbfchar";
    let ligatures = dictionary! {
        "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "AAAAAN+CMR10",
        "FirstChar" => 0, "Widths" => vec![Object::from(600); 128],
        "Encoding" => dictionary! {"Differences" => vec![33.into(), "ffi".into(), "ff".into()]},
        "ToUnicode" => document.add_object(Stream::new(dictionary! {}, map.into())),
    };
    let ligatures = document.add_object(ligatures);
    let fields = Vec::from_iter(field.map(|field| Object::from(document.add_object(field))));
    let mut kids = Vec::<Object>::new();
    for content in pages {
        let page = dictionary! {
            "Type" => "Page",
            "Parent" => tree,
            "MediaBox" => [0, 0, 600, 800].map(Object::from).to_vec(),
            "Resources" => dictionary! {"Font" => dictionary! {"C" => font, "L" => ligatures}},
            "Contents" => document.add_object(Stream::new(dictionary! {}, content.clone().into_bytes())),
            "Annots" => if kids.is_empty() { fields.clone() } else { Vec::new() },
        };
        kids.push(document.add_object(page).into());
    }
    document.set_object(tree, dictionary! {"Type" => "Pages", "Count" => kids.len() as i64, "Kids" => kids});
    let catalog =
        dictionary! {"Type" => "Catalog", "Pages" => tree, "AcroForm" => dictionary! {"Fields" => fields}};
    let catalog = document.add_object(catalog);
    document.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

fn drawn(texts: &[(i32, i32, &str)]) -> String {
    texts.iter().map(|(x, y, text)| format!("BT /C 10 Tf {x} {y} Td ({text}) Tj ET\n")).collect()
}

#[test]
fn html_values_stay_under_their_headers() {
    let fares = "<table><tr><th rowspan=2>Route<th colspan=2>Fare<tr><th>Adult<th>Child\
        <tr><th rowspan=2>Skerry<td>12<td>6<tr><td colspan=2><p>free | on Sundays</table>";
    let header = "| Route | Fare Adult | Fare Child |";
    let rows = "| Skerry | 12 | 6 | | Skerry | free \\| on Sundays | free \\| on Sundays |";
    check(&indexed("fares.html", fares), &[("skerry", header), ("skerry", rows)]);

    let rows: String =
        (700..800).map(|part| format!("<tr><td>{part}<td>brass cleat, polished, with two screws")).collect();
    check(&indexed("parts.html", format!("<table>{rows}</table>")), &[("750", "| 750 | brass cleat")]);

    let accounts = "<table><tr><td>Assets<td><td colspan=2>2025<td><td colspan=2>2024<td>\
        <tr><td>Cash<td><td>€<td>1,200<td><td>€<td>(300<td>)<tr><td>Stock<td><td><td>80<td><td><td>95<td></table>";
    check(
        &indexed("accounts.html", accounts),
        &[("cash", "| Assets | 2025 | 2024 | | --- | --- | --- | | Cash | €1,200 | €(300) |")],
    );

    let inflated = "<tr><td colspan=999999999 rowspan=0>buoy<td>1".repeat(500);
    check(&indexed("spans.html", format!("<table>{inflated}</table>")), &[("buoy", "| buoy | 1 |")]);
}

#[test]
fn what_a_pages_style_sheet_strikes_out_is_struck() {
    let page = "<style>@import url(a.css); /* } */ .c1, td.was { color: red; text-decoration: line-through }\
        .c1.now { text-decoration: none } a:hover, p::after { text-decoration: line-through }\
        @media print { .c2 { text-decoration: line-through } }</style>\
        <p>A berth costs <span class=c1>30</span> <span class='c1 now'>35</span> <span class=c2>euros</span>.";
    check(&indexed("fees.html", page), &[("berth", "A berth costs ~~30~~ 35 euros.")]);

    let page = "<style>@media screen { #fees .old { TEXT-DECORATION: line-through } } span { text-decoration: none }</style>\
        <p id=fees>A buoy costs <span class=old>8</span> <b class=line-through>9</b> 12 euros.";
    check(&indexed("fees.html", page), &[("buoy", "~~8~~"), ("buoy", "~~9~~")]);
}

#[test]
fn html_marks_reach_the_quote() {
    let page = "<title>Tank</title><p>The tank holds <s>4</s>2×10<sup>3</sup> litres of H<sub>2</sub>O.</p>\
        <del><p>Drain it weekly.</p><p>Scrub it.</p></del><ol type=i start=4><li>Close the lid.</ol>\
        <p>Salinity is <math><mfrac><mn>7</mn><mn>200</mn></mfrac></math>.</p>\
        <p>Pairs: <math><mfrac linethickness=0><mn>9</mn><mn>2</mn></mfrac></math></p>";
    let project = Project::indexed(&[("tank.html", page)]);
    check(
        &project,
        &[
            ("drain", "~~Drain it weekly.~~ ~~Scrub it.~~"),
            ("lid", "(iv) Close"),
            ("salinity", "7/200"),
            ("pairs", "9; 2"),
            ("H2O", "H₂O"),
        ],
    );
    let answer = project.run(&["ask", "How many litres does the tank hold?", "--json"]).succeeded().json();
    assert!(answer["answer"].as_str().unwrap().contains("2×10^3 litres of H₂O"), "{answer}");
}

#[test]
fn html_is_read_in_the_encoding_that_it_declares_unless_its_server_names_one() {
    let page = "<!-- <meta charset=big5> --><meta http-equiv=Content-Type content='text/html; charset=koi8-r'><p>маяк горит";
    check(&indexed("light.html", encoding_rs::KOI8_R.encode(page).0), &[("маяк", "маяк горит")]);

    let site = serve(move |_, _| (200, "text/html; charset=utf-8", page.into()));
    let project = Project::new(&[]);
    project.run(&["index", &site, "--no-embed"]).succeeded();
    check(&project, &[("маяк", "маяк горит")]);
}

#[test]
fn word_keeps_its_marks_numbers_notes_and_merged_cells() {
    let item = |level, text| {
        format!("<p><pPr><numPr><ilvl val='{level}'/><numId val='5'/></numPr></pPr><r><t>{text}</t></r></p>")
    };
    let cell = |merge, text| format!("<tc><tcPr>{merge}</tcPr><p><r><t>{text}</t></r></p></tc>");
    let body = [
        "<p><r><t>A berth costs </t></r><del><r><delText>30</delText></r></del><ins><r><t>35 per m</t></r></ins>\
         <r><rPr><vertAlign val='superscript'/></rPr><t>2</t></r><r><footnoteReference id='9'/></r></p>\
         <p><r><t>Add </t></r><oMath><f><num><r><t>a+1</t></r></num><den><r><t>3</t></r></den></f></oMath>\
         <r><sym font='Symbol' char='F06D'/><t>g of dye</t></r></p>"
            .to_owned(),
        item(0, "Mooring") + &item(1, "Use two lines.") + &item(0, "Fuel") + &item(1, "No smoking.") + &item(1, "Report spills."),
        format!("<tbl><tr>{}{}</tr>", cell("<vMerge val='restart'/>", "Pontoon"), cell("", "8 m")),
        format!("<tr>{}{}</tr></tbl>", cell("<vMerge/>", ""), cell("", "11 m")),
    ];
    let numbering = "<abstractNum abstractNumId='2'>\
        <lvl ilvl='0'><start val='3'/><numFmt val='upperRoman'/><lvlText val='Part %1'/></lvl>\
        <lvl ilvl='1'><start val='1'/><numFmt val='lowerLetter'/><lvlText val='%1(%2)'/></lvl>\
        </abstractNum><num numId='5'><abstractNumId val='2'/></num>";
    let notes = "<footnote id='9'><p><r><t>Tax &amp; water included.</t></r></p></footnote>";
    let project =
        indexed("rules.docx", docx(&body.concat(), &[("numbering", numbering), ("footnotes", notes)]));
    check(
        &project,
        &[
            ("berth", "costs ~~30~~ 35 per m^2 [note 1]"),
            ("tax", "[note 1] Tax & water"),
            ("dye", "(a+1)/3 μg"),
            ("spills", "IV(b) Report spills."),
            ("pontoon", "| Pontoon | 8 m | | Pontoon | 11 m |"),
        ],
    );
}

#[test]
fn a_pdf_is_read_by_column_and_its_tables_by_row() {
    let columns = drawn(&[
        (50, 700, "Ferries leave the quay at"),
        (320, 700, "Divers must carry a flag"),
        (50, 688, "dawn unless the harbour-"),
        (320, 688, "and stay clear of the main"),
        (50, 676, "master has closed the bar."),
        (320, 676, "channel until it is dusk."),
    ]);
    let table = drawn(&[
        (50, 700, "Boat"),
        (150, 700, "Crew"),
        (250, 700, "Draught"),
        (50, 685, "Petrel"),
        (250, 685, "2.4"),
    ]);
    let turned =
        format!("0 1 -1 0 800 0 cm {}", drawn(&[(50, 700, "Anchors drag"), (50, 688, "in soft mud.")]));
    check(
        &indexed("notices.pdf", pdf(&[columns, table, turned], None)),
        &[
            ("harbourmaster", "quay at dawn unless the harbourmaster has closed the bar. Divers"),
            ("petrel", "| Boat | Crew | Draught | | --- | --- | --- | | Petrel | | 2.4 |"),
            ("anchors", "Anchors drag in soft mud."),
        ],
    );
}

#[test]
fn a_pdf_keeps_scripts_and_entries_and_loses_what_it_only_repeats() {
    let page = |number, text: &str| {
        drawn(&[(50, 770, &format!("Almanac, page {number}")), (50, 700, "Notes for skippers.")]) + text
    };
    let overprinted = drawn(&[(50, 688, "Keep left."), (50, 688, "Keep left.")]);
    let raised = drawn(&[(50, 688, "Candela: 10")])
        + "BT /C 7 Tf 116 692 Td (5) Tj -66 -50 Td (1) Tj /C 10 Tf 4.2 -4 Td (1998 survey) Tj ET";
    let field = dictionary! {
        "Subtype" => "Widget", "FT" => "Tx", "T" => Object::string_literal("vessel"),
        "V" => Object::string_literal("Marigold"), "Rect" => [96, 684, 300, 698].map(Object::from).to_vec(),
    };
    let pages = [page(1, &drawn(&[(50, 688, "Vessel:")])), page(2, &overprinted), page(3, &raised)];
    let project = indexed("almanac.pdf", pdf(&pages, Some(field)));
    check(
        &project,
        &[
            ("marigold", "Vessel: Marigold"),
            ("left", "skippers. Keep left."),
            ("candela", "10^5 ^1 1998 survey"),
        ],
    );
    assert!(!project.search("left", &["--mode", "keyword"])[0]["text"].to_string().contains("left. Keep"));
    assert_eq!(
        project
            .search("almanac page", &["--mode", "keyword"])
            .iter()
            .filter(|hit| hit["text"].to_string().contains("Almanac"))
            .count(),
        1
    );
}

#[test]
fn a_pdf_table_with_borders_keeps_its_wrapped_and_merged_cells() {
    let level = [(50, 720), (150, 700), (50, 680), (150, 650), (50, 630)].map(|(x, y)| (x, y, 350, y));
    let upright = [(50, 720), (150, 720), (250, 700), (350, 720)].map(|(x, y)| (x, y, x, 630));
    let rules = |rules: &[(i32, i32, i32, i32)]| -> String {
        rules.iter().map(|(x0, y0, x1, y1)| format!("{x0} {y0} m {x1} {y1} l S\n")).collect()
    };
    let merged = drawn(&[
        (55, 696, "Route"),
        (230, 706, "Fare"),
        (155, 686, "Adult"),
        (255, 686, "Child"),
        (55, 660, "Great"),
        (55, 648, "Skerry"),
        (155, 662, "12"),
        (255, 668, "Free on Sun-"),
        (255, 656, "days"),
        (155, 636, "9"),
        (255, 636, "4"),
    ]) + &rules(&[&level[..], &upright].concat());
    // Only the columns and the header have borders.
    let columns = drawn(&[(55, 706, "Buoy"), (155, 706, "Depth"), (55, 686, "Alpha"), (155, 686, "7")])
        + &drawn(&[(55, 674, "Bravo"), (155, 674, "11")])
        + &rules(&[(50, 700, 250, 700), (150, 720, 150, 660)]);
    let unruled = drawn(&[(50, 700, "Boat"), (150, 700, "Use"), (50, 685, "Tern"), (150, 685, "Trips to")])
        + &drawn(&[(150, 674, "Oban"), (50, 659, "Skua"), (150, 659, "Towing")]);
    check(
        &indexed("tables.pdf", pdf(&[merged, columns, unruled], None)),
        &[
            ("skerry", "| Route | Fare Adult | Fare Child |"),
            ("skerry", "| Great Skerry | 12 | Free on Sundays | | Great Skerry | 9 | 4 |"),
            ("bravo", "| Buoy | Depth | | --- | --- | | Alpha | 7 | | Bravo | 11 |"),
            ("oban", "| Tern | Trips to Oban | | Skua | Towing |"),
        ],
    );
}

#[test]
fn the_words_of_a_pdf_follow_from_where_its_glyphs_stand() {
    let page = [
        // Turned, and clipped to a cell that its baseline just misses.
        "q 290 100 9.9 200 re W n BT /C 10 Tf 0 1 -1 0 300 100 Tm (Bollard) Tj ET Q",
        "q 0 0 9 9 re W n BT /C 10 Tf 50 400 Td (Unseen) Tj ET Q",
        "q BT /C 10 Tf 50 700 Td -2 Tc (Ti) Tj 0 Tc 10 0 Td (ller) Tj ET Q",
        "q BT /C 10 Tf 50 650 Td 3 Tc (WIDE BERTH) Tj ET Q",
        "q BT /C 10 Tf 50 600 Td (Crew) Tj 40 0 Td 30 Tc (47) Tj ET Q",
        "BT /C 10 Tf 50 550 Td (Dues are 90 80 pounds) Tj ET 104 553 m 116 553 l S",
    ];
    let typed = dictionary! {
        "Subtype" => "FreeText", "Contents" => Object::string_literal("Paid in June"),
        "Rect" => [50, 300, 200, 314].map(Object::from).to_vec(),
    };
    let project =
        indexed("dues.pdf", [b"Sent by mail\n", &pdf(&[page.join("\n")], Some(typed))[..]].concat());
    check(
        &project,
        &[
            ("bollard", "Bollard"),
            ("tiller", "Tiller"),
            ("berth", "WIDE BERTH"),
            ("crew", "Crew 4 7"),
            ("dues", "are ~~90~~ 80 pounds"),
            ("june", "Paid in June"),
        ],
    );
    assert!(project.find("unseen").is_empty());
}

#[test]
fn a_compound_keeps_the_hyphen_at_which_its_line_ends() {
    let lines =
        ["A state-of-", "the-art winch is an out-", "of-pocket cost for well-estab-", "lished crews."];
    let page = drawn(&Vec::from_iter(lines.iter().zip(0..).map(|(line, at)| (50, 700 - 12 * at, *line))));
    let expected = "A state-of-the-art winch is an out-of-pocket cost for well-established crews.";
    check(&indexed("winch.pdf", pdf(&[page], None)), &[("winch", expected)]);
}

/// Lines from the top down, 12 points apart.
fn lines(x: i32, top: i32, lines: &[&str]) -> String {
    drawn(&Vec::from_iter(lines.iter().zip(0..).map(|(line, at)| (x, top - 12 * at, *line))))
}

/// Rows from the top down, with their cells 70 points apart.
fn rows(top: i32, rows: &[&[&str]]) -> String {
    let row = |(cells, at): (&&[&str], i32)| {
        drawn(&Vec::from_iter(
            cells.iter().zip(0..).map(|(cell, column)| (50 + 70 * column, top - 14 * at, *cell)),
        ))
    };
    rows.iter().zip(0..).map(row).collect()
}

fn page_of(project: &Project, query: &str) -> u64 {
    project.search(query, &["--mode", "keyword"])[0]["page"].as_u64().unwrap()
}

#[test]
fn a_sentence_that_runs_over_a_page_is_whole_where_it_starts() {
    let foot = |number: u32| drawn(&[(50, 30, &format!("Harbour rules {number}"))]);
    let note = "BT /C 7 Tf 50 60 Td (Dues were last raised in May.) Tj ET ";
    let pages = [
        lines(50, 112, &["Berths are let by the year. A skipper who", "leaves early is paid back with-"])
            + note
            + &foot(1),
        lines(
            50,
            750,
            &["in ten days. Moorings are checked by the", "divers, who send what they have found to"],
        ) + &foot(2),
        lines(50, 750, &["Ingrid Larsen at the office. Pets must be", "kept on a lead."]) + &foot(3),
        lines(50, 750, &["eBay sales of berths are void."]) + &foot(4),
    ];
    let project = indexed("rules.pdf", pdf(&pages, None));
    check(
        &project,
        &[
            ("skipper", "is paid back within ten days. Dues"),
            ("divers", "found to Ingrid Larsen at the office."),
        ],
    );
    assert_eq!(["skipper", "moorings", "pets", "ebay"].map(|word| page_of(&project, word)), [1, 2, 3, 4]);
}

#[test]
fn a_table_that_runs_over_a_page_keeps_its_header() {
    let pages = [
        rows(100, &[&["Boat", "Port", "Crew"], &["Petrel", "Oban", "4"], &["Tern", "Wick", "2"]]),
        rows(750, &[&["Skua", "Leith", "none"], &["Puffin", "Troon", "none"]]),
        rows(750, &[&["Gannet", "Ayr", "7"]]),
        rows(750, &[&["Buoy", "Colour", "Depth"], &["Alpha", "red", "11"], &["Bravo", "green", "9"]]),
    ];
    let project = indexed("fleet.pdf", pdf(&pages, None));
    let header = "| Boat | Port | Crew | | --- | --- | --- |";
    check(
        &project,
        &[("skua", &format!("{header} | Skua |")), ("gannet", &format!("{header} | Gannet | Ayr | 7 |"))],
    );
    check(&project, &[("alpha", "| Buoy | Colour | Depth | | --- | --- | --- | | Alpha |")]);
    assert_eq!(page_of(&project, "puffin"), 2);
}

#[test]
fn a_header_may_take_several_lines_and_name_groups_of_columns() {
    let rule = |y: i32, from: i32, to: i32| format!("{from} {y} m {to} {y} l S\n");
    // As LaTeX's booktabs sets it, with a label for each group of rows.
    let booktabs = drawn(&[(150, 700, "Summer"), (290, 700, "Winter")])
        + &rows(
            686,
            &[
                &["Fleet", "Trips", "Hours", "Trips", "Hours"],
                &["North", "12", "80", "3", "25"],
                &["", "14", "95", "5", "41"],
            ],
        )
        + &rows(644, &[&["South", "9", "60", "2", "17"]])
        + &[rule(712, 45, 370), rule(682, 45, 370), rule(654, 45, 370)].concat();
    let wrapped =
        rows(700, &[&["", "Fuel", "Top"], &["Engine", "burnt", "speed"], &["", "\\(l/h\\)", "\\(kn\\)"]])
            + &rows(658, &[&["Perkins", "14", "9"], &["Outboards"], &["Yamaha", "31", "24"]]);
    check(
        &indexed("log.pdf", pdf(&[booktabs, wrapped], None)),
        &[
            ("north", "| Fleet | Summer Trips | Summer Hours | Winter Trips | Winter Hours |"),
            ("north", "| North | 14 | 95 | 5 | 41 | | South |"),
            ("perkins", "| Engine | Fuel burnt (l/h) | Top speed (kn) |"),
            ("perkins", "| Outboards | | | | Yamaha | 31 | 24 |"),
        ],
    );
}

#[test]
fn prose_in_columns_is_no_table_in_whatever_order_it_is_drawn() {
    let left = [
        "Ferries leave the quay at",
        "dawn unless the master has",
        "closed the bar, in which",
        "case they wait for noon.",
    ];
    let middle = [
        "Divers must carry a flag",
        "and stay clear of the main",
        "channel until it is dusk",
        "or the last boat is in.",
    ];
    let right = [
        "Anglers may use the north",
        "mole from May until the",
        "end of the herring season",
        "but never the slipway.",
    ];
    let halves = |range: std::ops::Range<usize>| {
        let top = 700 - 12 * range.start as i32;
        [(50, left), (230, middle), (410, right)]
            .map(|(x, column)| lines(x, top, &column[range.clone()]))
            .concat()
    };
    let page = drawn(&[(50, 730, "Notices to all who use the harbour this year"), (500, 730, "A")])
        + &halves(0..2)
        + &halves(2..4);
    let project = indexed("notices.pdf", pdf(&[page], None));
    [left, middle, right].iter().for_each(|column| check(&project, &[("ferries", &column.join(" "))]));
}

#[test]
fn ligatures_ticks_and_readers_notes_are_read() {
    let page = [
        "BT /C 10 Tf 50 700 Td (An e) Tj /L 10 Tf (!) Tj /C 10 Tf (cient ski) Tj /L 10 Tf (\") Tj ET",
        "BT /L 10 Tf 50 600 Td (321) Tj ET",
        "BT /C 10 Tf 50 550 Td (Draught ) Tj /L 10 Tf (#) Tj /C 10 Tf (2 m) Tj ET",
        &drawn(&[(50, 500, "Insured:"), (114, 500, "Yes"), (154, 500, "No")]),
        "102 499 9 9 re S 142 499 9 9 re S 142 499 m 151 508 l S",
    ];
    let note = dictionary! {
        "Subtype" => "Highlight", "T" => Object::string_literal("Ana"), "Contents" => Object::string_literal("Ask the broker"),
        "Rect" => [50, 498, 100, 510].map(Object::from).to_vec(),
    };
    check(
        &indexed("survey.pdf", pdf(&[page.join("\n")], Some(note))),
        &[
            ("skiff", "An efficient skiff"),
            ("سلام", "سلام"),
            ("draught", "Draught \u{FFFD}2 m"),
            ("insured", "☐ Yes ☒ No"),
            ("broker", "<!-- Ana: Ask the broker -->"),
        ],
    );
}

#[test]
fn words_whose_font_does_not_name_their_letters_are_reported() {
    let page = |glyphs| {
        lines(50, 700, &["Tides are listed", "in the almanac"])
            + &format!("BT /L 10 Tf 50 600 Td ({glyphs}) Tj ET")
    };
    let project = Project::new(&[]);
    project.write("tides.pdf", pdf(&[page("#"), page("#####")], None));
    let run = project.run(&["index", "--no-embed"]).succeeded();
    assert!(
        run.stderr.contains("tides.pdf is indexed without some words or signs of 1 page, from page 2"),
        "{run:?}"
    );
}

#[test]
fn ruled_rows_under_a_shaded_label_keep_their_header() {
    let boxed = |top: i32, cells: &[&[&str]]| {
        let row = |at: i32| {
            (0..3).map(move |column| format!("{} {} 70 14 re S\n", 47 + 70 * column, top - 4 - 14 * at))
        };
        rows(top, cells) + &(0..cells.len() as i32).flat_map(row).collect::<String>()
    };
    let page = boxed(700, &[&["Boat", "Port", "Crew"], &["Petrel", "Oban", "4"]])
        + &drawn(&[(50, 668, "Laid up")])
        + &boxed(650, &[&["Tern", "Wick", "2"], &["Skua", "Leith", "3"]]);
    check(
        &indexed("fleet.pdf", pdf(&[page], None)),
        &[("tern", "Laid up | Boat | Port | Crew | | --- | --- | --- | | Tern |")],
    );
}

#[test]
fn readings_stay_out_of_japanese_words() {
    let ruby = "<ruby>灯<rp>(</rp><rt>とう</rt><rp>)</rp>台<rt>だい</rt></ruby>は白い。";
    check(&indexed("light.html", ruby), &[("灯台", "灯台は白い。")]);
    let notes = indexed("light.md", ruby);
    assert_eq!((notes.find("灯台").len(), notes.find("とう").len()), (1, 0));
    let field = r"<p><r><fldChar fldCharType='begin'/></r><r><instrText>EQ \* jc2 \o\ad(\s\up 9(</instrText></r>
        <r><instrText>とうだい),灯台)</instrText></r><r><fldChar fldCharType='end'/></r><r><t>は白い。</t></r></p>";
    check(&indexed("light.docx", docx(field, &[])), &[("灯台", "灯台は白い。")]);
}

#[test]
fn what_a_style_strikes_out_in_markdown_is_not_quoted() {
    let note = "# Dues\n\n<span style='text-decoration: line-through'>A berth <span>costs</span> 30 euros.</span>\n\n\
        A berth costs 35 euros.\n";
    let run =
        Project::indexed(&[("dues.md", note)]).run(&["ask", "What does a berth cost?", "--json"]).succeeded();
    let answer = run.json()["answer"].to_string();
    assert!(answer.contains("35 euros") && !answer.contains("30"), "{answer}");
}

#[test]
fn a_slide_is_read_as_it_is_seen() {
    let shape = |&(x, y, width, text): &(u32, u32, u32, &str)| {
        format!(
            "<p:sp><p:spPr><a:xfrm><a:off x='{x}00000' y='{y}00000'/><a:ext cx='{width}00000' cy='400000'/></a:xfrm>\
             </p:spPr><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"
        )
    };
    let deck = |shapes: &[(u32, u32, u32, &str)]| {
        let shapes: String = shapes.iter().map(shape).collect();
        let slide = format!("<p:sld show='0'><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>");
        let edit = |path: &str, xml| if path.ends_with("slides/slide2.xml") { slide.clone() } else { xml };
        indexed("berths.pptx", edited("python-pptx.pptx", edit))
    };
    let columns = deck(&[
        (5, 40, 80, "All prices include water."),
        (45, 20, 35, "Costs 29 euros a night"),
        (5, 20, 35, "Costs 9 euros a night"),
        (5, 15, 35, "Buoy"),
        (45, 15, 35, "Pontoon"),
        (5, 2, 80, "Berths"),
    ]);
    check(&columns, &[("pontoon", "## Pontoon Costs 29 euros"), ("buoy", "## Buoy Costs 9 euros")]);
    assert_eq!(columns.search("water", &["--mode", "keyword"])[0]["title"], "Berths (hidden slide)");
    let rows = deck(&[
        (5, 20, 15, "June"),
        (25, 10, 60, "Scrape the hull"),
        (25, 20, 60, "Paint the deck"),
        (5, 10, 15, "May"),
    ]);
    check(&rows, &[("hull", "## May Scrape the hull"), ("paint", "## June Paint the deck")]);
}

#[test]
fn words_are_found_in_their_other_forms_and_spellings() {
    let project = Project::indexed_by_keyword(&[
        ("fr.md", "Les travaux de l’hôpital sont au cœur du projet, et les chevaux restent."),
        ("de.md", "Die Verträge für das Büro in der Hauptstraße und die Stromrechnung sind bei den Kindern."),
        ("ru.md", "Договоры с поставщиками хранятся в бухгалтерии."),
        ("ar.md", "زار الطلاب المكتبة والمدرسة."),
        ("es.md", "Las reuniones con los proveedores se celebraron en la oficina."),
        ("en.md", "The parser of this kind reads a manoeuvre from the Strasse file."),
    ]);
    let cases = [
        ("fr.md", "hôpital hopitaux coeur cheval"),
        ("de.md", "Hauptstrasse Buero Vertrag Rechnung Strom Kinder"),
        ("ru.md", "договор поставщик бухгалтерия"),
        ("ar.md", "مكتبة مدرسة طلاب"),
        ("es.md", "reunión proveedor celebrar"),
        ("en.md", "manœuvre"),
    ];
    for (path, words) in cases {
        words.split(' ').for_each(|word| assert_eq!(project.find(word), [path], "{word}"));
    }
    assert!(project.find("pars").is_empty(), "English gets no German stems");
}

/// A fixture with the XML of each part edited.
fn edited(name: &str, edit: impl Fn(&str, String) -> String) -> Vec<u8> {
    let mut original = zip::ZipArchive::new(Cursor::new(fixture(name))).unwrap();
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..original.len() {
        let part = original.by_index(index).unwrap();
        let path = part.name().unwrap().to_string();
        archive.start_file(&path, zip::write::SimpleFileOptions::default()).unwrap();
        if let Ok(xml) = std::io::read_to_string(part) {
            archive.write_all(edit(&path, xml).as_bytes()).unwrap();
        }
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_cell_of_a_workbook_keeps_its_marks_and_loses_its_escapes() {
    let runs = "<r><t>Silt_x000D_\n10</t></r><r><rPr><i/><vertAlign val='superscript'/></rPr><t>6</t></r>\
        <r><rPr><strike/></rPr><t>900</t></r><r><rPr><strike val='0'/></rPr><t>950*</t></r>";
    let project = indexed("silt.xlsx", edited("openpyxl.xlsx", |_, xml| xml.replace("<t>Datadog</t>", runs)));
    check(&project, &[("silt", "Silt 10^6 ~~900~~ 950*")]);
}

#[test]
fn a_workbook_names_its_columns_from_two_rows_and_repeats_what_is_merged_across() {
    let rows = [
        ["Budget", "", "", ""],
        ["Item", "Region", "Cost", ""],
        ["", "", "Plan", "Actual"],
        ["Datadog", "EU", "100", "120"],
        ["Sentry", "US", "waived", ""],
    ];
    let row = |(cells, row): (&[&str; 4], u32)| {
        let cell = |(text, column)| format!("<c r='{column}{row}' t='inlineStr'><is><t>{text}</t></is></c>");
        format!("<row r='{row}'>{}</row>", cells.iter().zip('A'..).map(cell).collect::<String>())
    };
    let merges =
        ["A1:D1", "A2:A3", "C2:D2", "C5:D5"].map(|range| format!("<mergeCell ref='{range}'/>")).concat();
    let data: String = rows.iter().zip(1..).map(row).collect();
    let sheet =
        format!("<worksheet><sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells></worksheet>");
    let workbook =
        edited("openpyxl.xlsx", |path, xml| if path.ends_with("sheet1.xml") { sheet.clone() } else { xml });
    let expected = "Budget Item Region Cost Plan Cost Actual Datadog EU 100 120 Sentry US waived waived";
    check(&indexed("budget.xlsx", workbook), &[("sentry", expected)]);
}

#[test]
fn an_equation_on_a_slide_keeps_its_shape() {
    let run = |text| format!("<m:r><m:t>{text}</m:t></m:r>");
    let fraction = format!("<m:f><m:num>{}</m:num><m:den>{}</m:den></m:f>", run("1"), run("4"));
    let words = format!("<a:r><a:t>Take </a:t></a:r><a14:m><m:oMath>{fraction}</m:oMath></a14:m>");
    let deck = edited("python-pptx.pptx", |path, xml| match path.ends_with("slides/slide2.xml") {
        true => xml.replacen("</a:p>", &format!("</a:p><a:p>{words}<a:r><a:t> tablet</a:t></a:r></a:p>"), 1),
        false => xml,
    });
    check(&indexed("dose.pptx", deck), &[("tablet", "Take 1/4 tablet")]);
}
