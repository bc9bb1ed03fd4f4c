//! A PDF's page gives a right table, plain lines or a warning, and never a value in the wrong row or column.

use lopdf::{Dictionary, Document, Object, Stream, dictionary};

use super::{drawn, lines, pdf, rows};
use crate::harness::Project;

/// The text, however it is spaced, and the warnings of `kb index`.
fn read(file: Vec<u8>) -> (String, String) {
    let project = Project::new(&[("other.md", "Tides.")]);
    project.write("file.pdf", file);
    let warnings = project.run(&["index", "--no-embed"]).succeeded().stderr;
    let run = project.run(&["read", "file.pdf", "--json"]);
    let text = if run.status == 0 { run.json()["text"].as_str().unwrap().to_owned() } else { String::new() };
    (text.split_whitespace().collect::<Vec<_>>().join(" "), warnings)
}

#[track_caller]
fn check(page: String, expected: &[&str]) {
    let (text, warnings) = read(pdf(&[page], None));
    expected.iter().for_each(|expected| assert!(text.contains(expected), "{expected}: {text}"));
    assert!(!warnings.contains("without"), "{warnings}");
}

fn rules(ends: &[(i32, i32, i32, i32)]) -> String {
    ends.iter().map(|(x0, y0, x1, y1)| format!("{x0} {y0} m {x1} {y1} l S\n")).collect()
}

/// A box around each cell of [`rows`]. A row of one cell is as wide as three.
fn boxed(top: i32, cells: &[&[&str]]) -> String {
    let row = |(cells, at): (&&[&str], i32)| {
        let width = if cells.len() == 1 { 210 } else { 70 };
        (0..cells.len())
            .map(move |column| format!("{} {} {width} 14 re S\n", 47 + 70 * column, top - 4 - 14 * at))
    };
    rows(top, cells) + &cells.iter().zip(0..).flat_map(row).collect::<String>()
}

/// One page, with the font or the picture `/X`.
fn with_resource(page: &str, kind: &str, resource: impl FnOnce(&mut Document) -> Object) -> Vec<u8> {
    let mut document = Document::load_mem(&pdf(&[page.to_owned()], None)).unwrap();
    let resource = resource(&mut document);
    let (resource, page) = (document.add_object(resource), document.get_pages()[&1]);
    let all =
        document.get_dictionary_mut(page).unwrap().get_mut(b"Resources").unwrap().as_dict_mut().unwrap();
    let mut of_kind = all.get(kind.as_bytes()).and_then(Object::as_dict).cloned().unwrap_or_default();
    of_kind.set("X", resource);
    all.set(kind, of_kind);
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

fn font(name: &str) -> Dictionary {
    dictionary! {
        "Type" => "Font", "Subtype" => "Type1", "BaseFont" => name, "Encoding" => "WinAnsiEncoding",
        "FirstChar" => 0, "Widths" => Vec::from_iter((0..256).map(|code| Object::from(500 + code))),
    }
}

fn with_picture(page: &str, bits: i64) -> Vec<u8> {
    let kind = dictionary! {
        "Subtype" => "Image", "Width" => 200, "Height" => 200, "ColorSpace" => "DeviceGray", "BitsPerComponent" => bits,
    };
    with_resource(page, "XObject", |_| Stream::new(kind, vec![0xFF; 5000 * bits as usize]).into())
}

#[test]
fn lists_that_a_rule_parts_are_read_one_after_the_other() {
    let list = |x: i32, top: i32, name: &str| {
        let row = |at: i32| {
            drawn(&[(x, top - 14 * at, &format!("{name}{at}")), (x + 90, top - 14 * at, &format!("{at}0"))])
        };
        (1..10).map(row).collect::<String>()
    };
    let page = list(50, 700, "Tern")
        + &list(170, 672, "Skua")
        + "45 520 240 190 re S\n"
        + &rules(&[(165, 520, 165, 710)]);
    check(page, &["| Tern3 | 30 | | Tern4 | 40 |", "| Skua1 | 10 | | Skua2 | 20 |"]);
}

#[test]
fn lists_that_share_no_rows_are_no_table() {
    let list = |x, top: i32, name: &str| {
        (0..12).map(|at| drawn(&[(x, top - 14 * at, &format!("{name} Chapter {at}"))])).collect::<String>()
    };
    check(list(50, 700, "First") + &list(300, 695, "Second"), &["First Chapter 11 Second Chapter 0"]);
}

#[test]
fn a_table_that_keeps_to_no_columns_is_plain_lines_with_a_warning() {
    let page = rows(700, &[&["Boat", "Port", "Crew", "Dues"], &["Tern", "Wick", "2", "40"]])
        + &rows(672, &[&["Skua", "Kirkcudbright 3", "", "55"], &["Auk", "Port Bannatyne 4", "", "60"]]);
    let (text, warnings) = read(pdf(&[page], None));
    assert!(text.contains("Skua Kirkcudbright 3 55 Auk") && !text.contains('|'), "{text}");
    assert!(warnings.contains("without the columns of a table on 1 page, from page 1"), "{warnings}");
}

#[test]
fn a_table_of_contents_is_no_loss() {
    let page = rows(700, &[&["8", "Tides", "", "12"], &["9", "Buoys", "", "14"]])
        + &rows(
            672,
            &[&["10 Lights and fog signals", "", "", "17"], &["11 Charts of the isles", "", "", "21"]],
        );
    check(page, &["9 Buoys 14 10 Lights"]);
}

#[test]
fn labels_beside_paragraphs_and_numbered_lines_are_no_tables() {
    let references = drawn(&[(50, 700, "Ada"), (50, 676, "Bay")])
        + &lines(
            100,
            700,
            &[
                "Tides of the northern isles and their",
                "causes, 1998.",
                "Charts of the western approaches, from",
                "Oban to Wick.",
            ],
        );
    check(references, &["Ada Tides of the northern isles and their causes, 1998. Bay Charts"]);

    let line = |at: i32| {
        drawn(&[(50, 700 - 24 * at, &at.to_string()), (100, 700 - 24 * at, "and so the ferry left the quay")])
    };
    check((1..=20).map(line).collect(), &["the quay and so the ferry"]);
    let rank =
        |at: i32| drawn(&[(50, 700 - 24 * at, &at.to_string()), (100, 700 - 24 * at, &format!("buoy{at}"))]);
    check((1..=20).map(rank).collect(), &["| 17 | buoy17 |"]);
}

#[test]
fn the_fields_of_a_form_are_neither_a_header_nor_one_cell() {
    let form = rows(
        700,
        &[
            &["Boat:", "Tern", "Port:", "Wick"],
            &["Owner:", "Ada", "Berth:", "North"],
            &["", "", "Flag:", "Red"],
        ],
    );
    check(form, &["| --- | | Boat: | Tern | Port: | Wick |", "| Berth: | North | | | | Flag: | Red |"]);

    let set_right =
        rows(700, &[&["Owner", "Ada"], &["Claim"], &["Mail", "ada@harbour.example"], &["Berth", "North"]])
            + &drawn(&[(200, 686, "999")]);
    check(set_right, &["| Claim | 999 | | Mail | ada@harbour.example |"]);
}

#[test]
fn each_table_in_one_frame_has_its_own_header() {
    let page = boxed(
        700,
        &[
            &["Boat", "Spring", "Summer"],
            &["Tern", "4", "9"],
            &["", "Autumn", "Winter"],
            &["Skua", "6", "1"],
            &["Auk", "none", "shut"],
            &["Gull", "2", "3"],
        ],
    );
    check(
        page,
        &["| | Autumn | Winter | | --- | --- | --- | | Skua | 6 | 1 | | Auk | none | shut | | Gull |"],
    );
}

#[test]
fn a_table_that_is_mostly_bold_has_one_row_of_names() {
    let bold = boxed(700, &[&["Boat", "Port", "Crew"], &["Tern", "Wick", "2"], &["Skua", "Oban", "4"]])
        .replace("/C", "/X");
    let page = bold + &boxed(658, &[&["Auk", "Ayr", "3"]]);
    let (text, _) = read(with_resource(&page, "Font", |_| font("Courier-Bold").into()));
    assert!(text.contains("| Boat | Port | Crew | | --- | --- | --- | | Tern | Wick | 2 |"), "{text}");
}

#[test]
fn rows_without_rules_between_them_stay_apart_where_one_cell_wraps() {
    let page = drawn(&[(50, 700, "Job"), (150, 700, "Work"), (300, 700, "Cost")])
        + &drawn(&[
            (50, 680, "Wiring"),
            (150, 680, "Nine hours at the"),
            (300, 680, "Up to 90"),
            (150, 669, "yard"),
        ])
        + &drawn(&[(50, 658, "Paint"), (150, 658, "Two days in"), (300, 658, "Free"), (150, 647, "dock")])
        + "45 640 320 75 re S\n"
        + &rules(&[(45, 694, 365, 694), (145, 640, 145, 715), (295, 640, 295, 715)]);
    check(page, &["| Wiring | Nine hours at the yard | Up to 90 | | Paint | Two days in dock | Free |"]);
}

#[test]
fn the_rows_of_accounts_keep_their_signs_dashes_and_headings() {
    let page = rows(700, &[&["Interest", "-"], &["Dues", "$"], &["Fuel", "1,200.50"], &["Ice", "80"]])
        + &drawn(&[(150, 686, "40")]);
    check(page, &["| --- | | Interest | - | | Dues | $ 40 | | Fuel |"]);

    let page = rows(
        700,
        &[&["Item", "Spring"], &["Dues", "40"], &["Hire", "12"], &["Costs:"], &["Fuel", "9"], &["Ice", "3"]],
    ) + &rules(&[(45, 696, 200, 696), (115, 620, 115, 712)]);
    check(page, &["| Hire | 12 | | Costs: | | | Fuel | 9 |"]);
}

#[test]
fn two_figures_are_not_put_in_one_cell() {
    let page =
        drawn(&[(50, 700, "Boat"), (120, 700, "Fares by day or night"), (260, 700, "9"), (330, 700, "Oban")])
            + &drawn(&[(50, 686, "Tern"), (120, 686, "12"), (190, 686, "15"), (330, 686, "Wick")])
            + &drawn(&[(50, 672, "Skua"), (120, 672, "14"), (190, 672, "18"), (330, 672, "Ayr")]);
    let (text, warnings) = read(pdf(&[page], None));
    assert!(
        text.contains("Skua 14 18 Ayr") && warnings.contains("the columns of a table"),
        "{text} {warnings}"
    );
}

#[test]
fn columns_end_at_a_figure_that_spans_them() {
    let page = lines(50, 700, &["Ferries leave the quay at", "dawn unless the master has"])
        + &lines(300, 700, &["closed the bar, in which", "case they wait for noon."])
        + &lines(50, 500, &["Divers must carry a flag", "and stay clear of the main"])
        + &lines(300, 500, &["channel until it is dusk", "or the last boat is in."]);
    check(page, &["the master has closed the bar", "for noon. Divers must", "the main channel until"]);
}

#[test]
fn a_box_that_is_filled_in_is_ticked() {
    let labels = drawn(&[(50, 500, "Insured:"), (114, 500, "Yes"), (154, 500, "No")]);
    check(labels + "1 g 102 499 9 9 re B 0 g 142 499 9 9 re f 142 499 9 9 re S", &["☐ Yes ☒ No"]);
}

#[test]
fn a_sign_that_poses_as_a_digit_is_not_read_as_one() {
    let page = r"BT /C 10 Tf 50 700 Td (Catches changed by ) Tj /X 10 Tf (2) Tj /C 10 Tf (5% and ) Tj /X 10 Tf (\376) Tj /C 10 Tf (8%) Tj ET";
    let (text, warnings) = read(with_resource(page, "Font", |document| {
        let (name, glyphs) = ("ABCDEF+AdvPS7DA6", Object::string_literal("/two/thorn"));
        let mut font = font(name);
        font.set(
            "FontDescriptor",
            document.add_object(dictionary! {"FontName" => name, "Flags" => 4, "CharSet" => glyphs}),
        );
        font.into()
    }));
    assert!(text.contains("by \u{FFFD}5% and +8%"), "{text}");
    assert!(warnings.contains("without some words or signs of 1 page"), "{warnings}");
}

#[test]
fn a_page_whose_font_garbles_its_text_waits_for_ocr() {
    let map = "1 begincodespacerange <00> <FF> endcodespacerange \
        6 beginbfchar <20> <0020> <61> <0020> <62> <0020> <63> <0020> <64> <0071> <65> <0078> endbfchar";
    let (text, warnings) =
        read(with_resource("BT /X 10 Tf 50 700 Td (bead cede dace) Tj ET", "Font", |document| {
            let mut font = font("ABCDEF+Harbour");
            font.set("ToUnicode", document.add_object(Stream::new(dictionary! {}, map.into())));
            font.into()
        }));
    assert!(text.is_empty() && warnings.contains("1 scanned page waiting for OCR"), "{text} {warnings}");
}

#[test]
fn a_scan_that_another_program_misread_waits_for_ocr() {
    let warnings_with = |hidden: &str| {
        read(with_picture(&format!("q 600 0 0 800 0 0 cm /X Do Q 3 Tr {}", drawn(&[(50, 700, hidden)])), 1)).1
    };
    assert!(warnings_with("Dues of 20I5, 2O16 and 20l7").contains("1 scanned page waiting for OCR"));
    assert!(!warnings_with("Dues of 2015, 2016 and 2017").contains("without"));
}

#[test]
fn a_figure_that_may_hold_text_is_reported_and_a_photograph_is_not() {
    let page = format!("q 400 0 0 200 50 400 cm /X Do Q {}", drawn(&[(50, 700, "See the figure.")]));
    assert!(read(with_picture(&page, 1)).1.contains("any text in the black-and-white figures of 1 page"));
    assert!(!read(with_picture(&page, 8)).1.contains("without"));
}
