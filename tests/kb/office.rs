//! Tables in tables, old decks, and what an office file or a message embeds.

use std::io::{Cursor, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{GrayImage, ImageFormat};

use crate::formats::fixture;
use crate::harness::Project;
use crate::other_formats::text_of;

/// The project, and the warnings of indexing it.
fn indexed(files: &[(&str, Vec<u8>)]) -> (Project, String) {
    let project = Project::new(&[]);
    files.iter().for_each(|(path, bytes)| project.write(path, bytes));
    let told = project.run(&["index", "--no-embed"]).succeeded().stderr;
    (project, told)
}

/// A ZIP archive with the `parts`, and the others of the `original` if there is one.
fn package(original: Option<&str>, parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    if let Some(name) = original {
        let mut original = zip::ZipArchive::new(Cursor::new(fixture(name))).unwrap();
        for index in 0..original.len() {
            let part = original.by_index_raw(index).unwrap();
            if parts.iter().all(|(path, _)| *path != part.name().unwrap()) {
                archive.raw_copy_file(part).unwrap();
            }
        }
    }
    for (path, bytes) in parts {
        archive.start_file(*path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// It refers to one `part` of this `kind`, by the id `it`.
fn docx(body: &str, kind: &str, part: &[u8]) -> Vec<u8> {
    let document = format!("<document><body>{body}</body></document>");
    let links =
        format!("<Relationships><Relationship Id='it' Type='office/{kind}' Target='part'/></Relationships>");
    let (document, links) = (document.as_bytes(), links.as_bytes());
    package(
        None,
        &[("word/document.xml", document), ("word/_rels/document.xml.rels", links), ("word/part", part)],
    )
}

fn odt(body: &str, picture: &[u8]) -> Vec<u8> {
    let content = format!("<document-content><body><text>{body}</text></body></document-content>");
    package(None, &[("content.xml", content.as_bytes()), ("Pictures/a.png", picture)])
}

#[test]
fn a_table_in_a_cell_keeps_its_own_header_and_that_of_the_cell() {
    let marked_up = |[table, row, cell]: [&str; 3], text: fn(&str) -> String| {
        let table = |rows: &[&[String]]| {
            let cells = |cells: &[String]| {
                String::from_iter(cells.iter().map(|one| format!("<{cell}>{one}</{cell}>")))
            };
            let rows = rows.iter().map(|one| format!("<{row}>{}</{row}>", cells(one)));
            format!("<{table}>{}</{table}>", String::from_iter(rows))
        };
        let inner =
            table(&[&["Users", "Disk"].map(text), &["5", "20 GB"].map(text), &["9", "1|2 TB"].map(text)]);
        table(&[&["Plan", "Limits", "Price"].map(text), &[text("Pro"), text("Either") + &inner, text("8")]])
    };
    let paragraph = |text: &str| format!("<p>{text}</p>");
    let inner = |a, b| {
        format!(
            r"\pard\intbl\itap2 {a}\nestcell {b}\nestcell{{\*\nesttableprops\trowd\cellx5\cellx9\nestrow}}{{\nonesttables\par}}"
        )
    };
    let rtf = format!(
        r"{{\rtf1\trowd\cellx900\cellx1800\cellx2700\pard\intbl Plan\cell Limits\cell Price\cell\row\pard\intbl Pro\cell Either\par{}\pard\intbl\cell 8\cell\row}}",
        [inner("Users", "Disk"), inner("5", "20 GB"), inner("9", "1|2 TB")].concat()
    );
    let html = marked_up(["table", "tr", "td"], paragraph);
    let files = [
        (
            "a.docx",
            docx(&marked_up(["tbl", "tr", "tc"], |text| format!("<p><r><t>{text}</t></r></p>")), "", b""),
        ),
        ("a.odt", odt(&marked_up(["table", "table-row", "table-cell"], paragraph), b"")),
        ("a.rtf", rtf.into()),
        ("a.html", format!("<main>{html}</main>").into()),
        ("framed.html", format!("<main><table><tr><td><img><td><tr><td>{html}<td></table></main>").into()),
    ];
    let (project, _) = indexed(&files);
    let expected = "| Plan | Limits | Price |\n| --- | --- | --- |\n\
        | Pro | Either (Users: 5; Disk: 20 GB) (Users: 9; Disk: 1\\|2 TB) | 8 |";
    files.iter().for_each(|(path, _)| assert_eq!(text_of(&project, path), expected, "{path}"));
}

#[test]
fn a_value_that_is_merged_beside_a_taller_cell_fills_its_columns() {
    let table = "<main><table><tr><th>May<th>June<th>Port<tr><td>1<td>2<td rowspan=2>Oban<tr><td colspan=2>shut</table>";
    let (project, _) = indexed(&[("a.html", table.into())]);
    assert!(text_of(&project, "a.html").ends_with("| shut | shut | Oban |"));
}

fn record(kind: u16, instance: u16, parts: &[&[u8]]) -> Vec<u8> {
    let data = parts.concat();
    let is_container =
        matches!(kind, 0x03E8 | 0x03EE | 0x040C | 0x0FF0 | 0x1388 | 0x138A | 0xF002..=0xF004 | 0xF011);
    let head = (instance << 4) | if is_container { 0xF } else { 0 };
    [&head.to_le_bytes()[..], &kind.to_le_bytes(), &longs(&[data.len() as u32]), &data].concat()
}

fn longs(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

#[test]
fn an_old_slide_is_read_as_it_is_seen_with_its_numbers() {
    let shape = |(left, top): (u32, u32), rest: &[&[u8]]| {
        let place = record(0xF010, 0, &[&longs(&[top, left, left + 900, top + 100])]);
        record(0xF004, 0, &[&record(0xF00A, 202, &[&longs(&[left + top, 0])]), &place, &rest.concat()])
    };
    let text = |role, text: &str| {
        [record(0x0F9F, 0, &[&longs(&[role])]), record(0x0FA8, 0, &[text.as_bytes()])].concat()
    };
    let text_box = |role, words| record(0xF00D, 0, &[&text(role, words)]);
    // Letters, from the third.
    let numbering = record(0x0FAC, 0, &[&[0, 0, 0, 3, 1, 0, 9, 0, 3, 0], &[0; 8]]);
    let numbering =
        [0x138B, 0x138A, 0x1388, 0xF011].iter().fold(numbering, |inner, &kind| record(kind, 0, &[&inner]));
    let hidden = record(0xF00B, 1, &[&[0xBF, 0x03, 2, 0, 2, 0]]);
    let shapes = [
        record(0xF004, 0, &[]),
        shape((0, 900), &[&numbering, &text_box(1, "Rig\rSail")]),
        shape((1000, 500), &[&text_box(4, "It costs 29 euros.")]),
        shape((0, 300), &[&text_box(4, "Buoy")]),
        shape((0, 700), &[&hidden, &text_box(4, "It cost 7 euros.")]),
        shape((1000, 300), &[&text_box(4, "Pontoon")]),
        shape((0, 500), &[&text_box(4, "It costs 9 euros.")]),
        shape((0, 0), &[&record(0xF00D, 0, &[&record(0x0F9E, 0, &[&longs(&[0])])])]),
    ];
    let slide = [0xF003, 0xF002, 0x040C, 0x03EE]
        .iter()
        .fold(shapes.concat(), |inner, &kind| record(kind, 0, &[&inner]));
    let outline = record(0x0FF0, 0, &[&record(0x03F3, 0, &[&longs(&[2, 0, 1, 256, 0])]), &text(0, "Berths")]);
    let document = record(0x03E8, 0, &[&outline]);
    let directory = record(0x1772, 0, &[&longs(&[(2 << 20) | 1, 0, document.len() as u32])]);
    let edit = record(0x0FF5, 0, &[&longs(&[256, 0, 0, (document.len() + slide.len()) as u32, 1, 3, 0])]);
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    let stream = [document, slide, directory, edit].concat();
    file.create_stream("/PowerPoint Document").unwrap().write_all(&stream).unwrap();

    let (project, told) = indexed(&[("a.ppt", file.into_inner().into_inner())]);
    assert!(!told.contains("warning"), "{told}");
    assert_eq!(
        Vec::from_iter(text_of(&project, "a.ppt").split_whitespace()).join(" "),
        "# Berths ## Buoy It costs 9 euros. * (c) Rig * (d) Sail ## Pontoon It costs 29 euros. \
         <!-- Hidden: It cost 7 euros. -->"
    );
}

#[test]
fn a_hidden_shape_is_a_comment() {
    let shape = |id, hidden, text| {
        format!(
            "<p:sp><p:nvSpPr><p:cNvPr id='{id}' name='' hidden='{hidden}'/></p:nvSpPr>\
             <p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"
        )
    };
    let shapes = shape(2, 1, "It is 7.") + &shape(3, 0, "It is 9.");
    let slide = format!("<p:sld><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>");
    let page = "<document-content><body><presentation><page><frame display='none'><p>It is 7.</p></frame>\
        <frame><p>It is 9.</p></frame></page></presentation></body></document-content>";
    let (project, _) = indexed(&[
        ("a.pptx", package(Some("python-pptx.pptx"), &[("ppt/slides/slide1.xml", slide.as_bytes())])),
        ("a.odp", package(None, &[("content.xml", page.as_bytes())])),
    ]);
    for text in ["a.pptx", "a.odp"].map(|path| text_of(&project, path)) {
        assert!(text.starts_with("# Untitled slide\n\nIt is 9.\n\n<!-- Hidden: It is 7. -->"), "{text}");
    }
}

#[test]
fn a_picture_of_text_is_reported_wherever_it_is_pasted_and_a_logo_is_not() {
    let mut logo = Cursor::new(Vec::new());
    let disc = |x: u32, y: u32| {
        [if x.abs_diff(150).pow(2) + y.abs_diff(150).pow(2) < 9000 { 0 } else { 255 }].into()
    };
    GrayImage::from_fn(300, 300, disc).write_to(&mut logo, ImageFormat::Png).unwrap();
    let holders = |picture: &[u8]| {
        let hexadecimal = String::from_iter(picture.iter().map(|byte| format!("{byte:02x}")));
        let mail = |disposition| {
            format!(
                "Subject: Bill\nContent-Type: multipart/mixed; boundary=cut\n\n--cut\n\nSee.\n--cut\n\
                 Content-Type: image/png; name=a.png\nContent-ID: <a>\nContent-Disposition: {disposition}\n\
                 Content-Transfer-Encoding: base64\n\n{}\n--cut--\n",
                STANDARD.encode(picture)
            )
        };
        let links =
            b"<Relationships><Relationship Id='a' Type='office/image' Target='../a.png'/></Relationships>";
        let slide = [("ppt/slides/_rels/slide1.xml.rels", &links[..]), ("ppt/a.png", picture)];
        [
            ("a.docx", docx("<p><r><t>See.</t></r></p>", "image", picture)),
            ("bare.docx", docx("", "image", picture)),
            ("a.pptx", package(Some("python-pptx.pptx"), &slide)),
            ("a.odt", odt("<p>See.<frame><image href='Pictures/a.png'/></frame></p>", picture)),
            ("a.rtf", format!("{{\\rtf1 See.{{\\pict\\pngblip\\picw9\n{hexadecimal}}}}}").into()),
            ("pasted.eml", mail("inline").into()),
            ("attached.eml", mail("attachment").into()),
        ]
    };
    let files = holders(&fixture("scans/report.png"));
    let (project, told) = indexed(&files);
    for (path, _) in files {
        for told in [&told, &project.run(&["status", path]).stdout] {
            assert!(
                told.lines().any(|line| line.contains(path) && line.contains("may hold text")),
                "{path}: {told}"
            );
        }
    }
    let (_, told) = indexed(&holders(logo.get_ref()));
    assert!(!told.contains("warning"), "{told}");
}

#[test]
fn smart_art_is_read_and_other_objects_are_reported() {
    let points = "<dataModel><ptLst><pt><t><p><r><t>Dre</t></r><r><t>dge</t></r></p></t></pt><pt/>\
        <pt><t><p><r><t>Survey</t></r></p></t></pt></ptLst></dataModel>";
    let body = "<p><r><t>Steps:</t><drawing><relIds dm='it'/></drawing></r></p>";
    let metafile = |letters| {
        let header = [longs(&[1, 44]), vec![0; 32], b" EMF".into()];
        [header.concat(), longs(&[84, 48]), vec![0; 36], longs(&[letters])].concat()
    };
    let (project, told) = indexed(&[
        ("steps.docx", docx(body, "diagramData", points.as_bytes())),
        ("object.docx", docx(body, "oleObject", b"")),
        ("waterfall.docx", docx(body, "chartEx", b"")),
        ("pasted.docx", docx(body, "image", &metafile(200))),
        ("logo.docx", docx(body, "image", &metafile(4))),
        ("shops.xls", fixture("shops.xls")),
    ]);
    assert_eq!(text_of(&project, "steps.docx"), "Steps:\n\n- Dredge\n\n- Survey");
    let mut warnings = Vec::from_iter(told.lines().filter_map(|line| line.strip_prefix("warning: ")));
    warnings.sort_unstable();
    assert_eq!(
        warnings,
        [
            "object.docx is indexed without 1 embedded object",
            "pasted.docx is indexed without pictures that may hold text; save them as files to have them read",
            "shops.xls is indexed without 1 chart that kb cannot read",
            "waterfall.docx is indexed without 1 chart that kb cannot read",
        ]
    );
}

#[test]
fn a_workbook_keeps_its_comments_and_the_words_around_its_dates() {
    let files = ["dues.xlsx", "dues.xls", "dues.ods"].map(|path| (path, fixture(path)));
    let (project, told) = indexed(&files);
    assert!(!told.contains("warning"), "{told}");
    let expected = "# Dues\nItem\tState\nRent\tPaid on 2026-03-01\n\n# Dues [notes]\nPlace\tNote\nComment on A2\tAsk Bob";
    files.iter().for_each(|(path, _)| assert_eq!(text_of(&project, path), expected, "{path}"));
}
