//! Decks, books, older documents, transcripts, light markup and data files, and what kb says of the files that it does not read.

use std::io::{Cursor, Write};

use serde_json::{Value, json};

use crate::formats::fixture;
use crate::harness::Project;
use crate::web::opened_citation;

/// The citation that has these words, which the page must show at its lines.
#[track_caller]
fn cite(project: &Project, path: &str, question: &str, words: &str) -> Value {
    let answer = project.run(&["ask", question, "-g", path, "--json"]).succeeded().json();
    let mut citations = answer["citations"].as_array().unwrap().iter();
    let citation = citations.find(|citation| citation["quote"].as_str().unwrap().contains(words));
    let citation = citation.unwrap_or_else(|| panic!("{answer}"));
    project.assert_in_place(citation, "quote");
    assert!(opened_citation(project, citation).contains(words), "{citation}");
    citation.clone()
}

/// All that kb has extracted from a file.
pub fn text_of(project: &Project, path: &str) -> String {
    project.run(&["read", "--json", path]).succeeded().json()["text"].as_str().unwrap().to_owned()
}

pub fn zipped(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in files {
        archive.start_file(*path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A book whose spine names one chapter that it lacks, and whose file at `encrypted` is locked.
fn book(encrypted: &str) -> Vec<u8> {
    let chapter = |body| {
        format!(
            "<?xml version='1.0'?><html><head><title/><link href='../OPS/a.css'/></head><body>{body}</body></html>"
        )
    };
    let container = "<container><rootfiles><rootfile full-path='OPS/book.opf'/></rootfiles></container>";
    let publication = "<opf:package xmlns:opf='http://www.idpf.org/2007/opf'><opf:metadata/><opf:manifest>\
        <opf:item id='b' href='../text/the%20end.xhtml'/><opf:item id='a' href='one.xhtml'/>\
        <opf:item id='c' href='lost.xhtml'/></opf:manifest><opf:spine>\
        <opf:itemref idref='a'/><opf:itemref idref='b'/><opf:itemref idref='c'/></opf:spine></opf:package>";
    zipped(&[
        ("META-INF/container.xml", container),
        (
            "META-INF/encryption.xml",
            &format!("<encryption><CipherReference URI='{encrypted}'/></encryption>"),
        ),
        ("OPS/book.opf", publication),
        ("text/the end.xhtml", &chapter("<h1>Landfall</h1><a id='p9'/><p>The voyage took 71 days.</p>")),
        ("OPS/one.xhtml", &chapter("<h1>Departure</h1><p>We left in <span class='was'>rain</span> fog.</p>")),
        ("OPS/a.css", ".was { text-decoration: line-through }"),
    ])
}

#[test]
fn a_deck_is_cited_by_slide_and_a_book_by_chapter() {
    let project = Project::new(&[]);
    project.write("review.pptx", fixture("python-pptx.pptx"));
    project.write("voyage.epub", book("OPS/font.otf"));
    let run = project.run(&["index", "."]).succeeded();
    assert!(run.stderr.contains("voyage.epub is indexed without 1 chapter"), "{run:?}");

    let note = cite(&project, "*.pptx", "When does the dredging permit expire?", "in November");
    assert_eq!(json!([note["slide"], note["title"]]), json!([2, "Dredging > Notes"]));
    assert_eq!(cite(&project, "*.pptx", "What is the fee for the Alder berth?", "Alder")["slide"], 3);
    assert!(project.search("fog", &["--mode", "keyword"])[0]["text"].as_str().unwrap().contains("~~rain~~"));
    let sentence = cite(&project, "*.epub", "How long did the voyage take?", "71 days");
    assert_eq!(json!([sentence["title"], sentence["start_line"]]), json!(["Landfall", 7]));
}

#[test]
fn a_slide_keeps_its_marks_and_merged_cells() {
    let project = Project::new(&[]);
    project.write("review.pptx", fixture("python-pptx.pptx"));
    project.run(&["index", "--no-embed"]).succeeded();
    for (query, expected) in [("silt", "10^6 tonnes"), ("birch", "| North | Birch | ~~70~~ 55 |")] {
        let hit = &project.search(query, &["--mode", "keyword"])[0];
        assert!(hit["text"].as_str().unwrap().contains(expected), "{hit}");
    }
}

#[test]
fn light_markup_is_titled_by_its_headings_and_its_comments_are_not_quoted() {
    let (fact, old) = ("Refunds are granted within 14 days.", "Refunds are granted within 90 days.");
    let files = [
        (
            "a.rst",
            format!(
                "=======\nBilling\n=======\n\nRun::\n\n  Code\n  ----\n\nRefunds\n-------\n\n.. {old}\n\n{fact}"
            ),
        ),
        ("a.adoc", format!("= Billing\n\n[source]\n----\n= Code\n----\n\n== Refunds\n\n// {old}\n{fact}")),
        ("a.org", format!("#+TITLE: Billing\n#+begin_src\n* Code\n#+end_src\n* Refunds\n# {old}\n{fact}")),
        ("a.mdx", format!("import Tip from './tip'\n\n# Billing\n\n## Refunds\n\n<Tip>\n\n{fact}\n\n</Tip>")),
    ];
    let project = Project::indexed(&files.each_ref().map(|(path, text)| (*path, text.as_str())));
    for (path, _) in files {
        let citation = cite(&project, path, "Within how many days are refunds granted?", "14 days");
        assert_eq!(
            json!([citation["title"], citation["quote"]]),
            json!(["Billing > Refunds", fact]),
            "{path}"
        );
    }
    let answer = project.run(&["ask", "Are refunds granted within 90 days?"]).stdout;
    assert!(!answer.contains(old), "{answer}");
}

#[test]
fn data_is_titled_by_key_path() {
    let filler = |line: &str| (0..100).map(|at| line.replace('N', &at.to_string())).collect::<String>();
    let json = format!(
        "{{\n// \"no\": {{\n\"services\": {{\n\"web\": {{\n{}}},\n\"db\": {{\n\"backup_hour\": 3\n}}\n}}\n}}",
        filler("\"port_N\": \"{\",\n")
    );
    let yaml = format!(
        "services:\n  web:\n    script: |\n{}  db:\n    backup_hour: 3\n",
        filler("      port_N: 80\n")
    );
    let toml = format!(
        "[services.web]\nscript = '''\n{}'''\n[services.db]\nbackup_hour = 3\n",
        filler("[port_N]\n")
    );
    let project = Project::indexed(&[("a.json", &json), ("a.yaml", &yaml), ("a.toml", &toml)]);
    for path in ["a.json", "a.yaml", "a.toml"] {
        let citation = cite(&project, path, "What is the backup hour of the db?", "backup_hour");
        assert!(citation["title"].as_str().unwrap().starts_with("services > db"), "{citation}");
        let hit = &project.search("port_50", &["--mode", "keyword", "-g", path])[0];
        assert!(hit["title"].as_str().unwrap().starts_with("services > web"), "{hit}");
    }
}

#[test]
fn embedded_base64_is_not_indexed_but_a_list_of_digests_is() {
    let encoded = format!("{}\n", "iVBORw0KGgo/Zebra+AAAANSUhEUg".repeat(3)).repeat(500);
    let digests: String = (0..9).map(|at| format!("{}\n", blake3::hash(&[at]))).collect();
    let mail = format!("The chart is attached.\n\n{encoded}\nRegards, Ann");
    let values = format!("logo: {}\nreplicas: 3", encoded.replace('\n', ""));
    let project =
        Project::indexed_by_keyword(&[("mail.txt", &mail), ("sums.txt", &digests), ("values.yaml", &values)]);
    assert_eq!(project.find("replicas"), ["values.yaml"]);
    assert!(project.find("zebra").is_empty());
    assert_eq!([project.find("chart"), project.find("regards")], [["mail.txt"]; 2]);
    assert_eq!(project.find(&blake3::hash(&[4]).to_string())[0], "sums.txt");
}

#[test]
fn a_text_format_is_read_though_it_is_cut_short_and_skipped_if_it_is_encrypted_or_too_large() {
    let extensions = ["adoc", "csv", "json", "mdx", "org", "rst", "toml", "tsv", "yaml"];
    let project = Project::new(&[]);
    for extension in extensions {
        project
            .write(&format!("cut.{extension}"), "boats = [{\"kind\": \"ferry\n|===\n+--+\n#+begin_src\n<Tip");
        project.write(&format!("locked.{extension}"), b"\0GITCRYPT\0\x9F\x12ferry");
        let huge = format!("huge.{extension}");
        project.write(&huge, "ferry\n".repeat(2000));
        std::fs::File::options().write(true).open(project.path(&huge)).unwrap().set_len(33 << 20).unwrap();
    }
    let run = project.run(&["index", "--no-embed", "--json"]).succeeded();
    assert_eq!(run.json()["skipped"], json!({"binary": 9, "too_large": 9}));
    for extension in extensions {
        assert!(run.stderr.contains(&format!("huge.{extension} is 33 MB, over the limit")), "{run:?}");
    }
    assert!(project.run(&["status", "locked.csv"]).stdout.contains("it may be encrypted or damaged"));
    let mut found = project.find("ferry");
    found.sort();
    assert_eq!(found, extensions.map(|extension| format!("cut.{extension}")));
}

#[test]
fn a_file_that_is_not_read_is_called_by_its_name_and_costs_no_other() {
    let project = Project::new(&[("plain.doc", "alpha"), ("cut.rtf", r"{\rtf1\ansi alpha")]);
    let compound = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1\0\0";
    ["cut.doc", "old.wps", "locked.xlsx", "locked.pptx"]
        .iter()
        .for_each(|path| project.write(path, compound));
    project.write("locked.epub", book("text/the%20end.xhtml"));
    project.write("cut.xlsx", &fixture("openpyxl.xlsx")[..3000]);
    project.write("cut.pptx", &fixture("python-pptx.pptx")[..3000]);
    project.write("bare.epub", zipped(&[("mimetype", "application/epub+zip")]));
    // The archive's directory claims a gigabyte for its one file.
    let mut huge = zipped(&[("a", "a")]);
    let entry = huge.windows(4).position(|window| window == b"PK\x01\x02").unwrap();
    let mut with_password = huge.clone();
    with_password[entry + 8] |= 0x01;
    project.write("password.epub", with_password);
    huge[entry + 27] = 0x40;
    ["huge.xlsx", "huge.pptx", "huge.epub"].iter().for_each(|path| project.write(path, &huge));
    // The flag of an archive that was written as a stream.
    huge[entry + 8] |= 0x08;
    project.write("streamed.xlsx", &huge);

    let run = project.run(&["index", "--no-embed", "--json"]).succeeded();
    assert_eq!(run.json()["skipped"], json!({"broken": 5, "encrypted": 4, "too_large": 4, "unsupported": 1}));
    assert_eq!(project.find("alpha"), ["plain.doc"]);
    for (path, why) in [
        ("old.wps", "is a WPS or Works document; save it as DOCX"),
        ("cut.doc", "cannot be read as DOC"),
        ("cut.rtf", "cannot be read as RTF"),
        ("locked.xlsx", "save it as XLSX without a password"),
        ("locked.epub", "DRM"),
        ("password.epub", "is encrypted; save it as EPUB without a password"),
        ("streamed.xlsx", "unpacks to over the limit"),
        ("bare.epub", "cannot be read as EPUB: META-INF/container.xml"),
    ] {
        let told = project.run(&["status", path]).stdout;
        assert!(told.contains(why), "{told}");
    }
}

#[test]
fn a_document_reads_alike_as_doc_odt_and_rtf() {
    let project = Project::new(&[]);
    let paths = ["lease.doc", "lease.odt", "lease.rtf"];
    paths.iter().for_each(|path| project.write(path, fixture(path)));
    let told = project.run(&["index", "--no-embed"]).succeeded().stderr;
    assert!(told.contains("lease.doc is indexed without any numbers that its lists have"), "{told}");
    for path in paths {
        let text = text_of(&project, path).split_whitespace().collect::<Vec<_>>().join(" ");
        let table = "| Floor | Room | Keys | | --- | --- | --- | | Ground | Hall | 2 | | Ground | Shed | 1 | | Total | Total | 3 |";
        let mut expected = vec!["# Rent", "~~900~~ 700 € for 40 m^2 in Zürich.", "押金为两个月租金。", table];
        expected.extend(match path {
            "lease.doc" => ["# Notes Heating is extra.", "takes three months.", "- No pets."],
            _ => ["[note 1] Heating is extra.", "takes ~~two~~ three months.", "- (a) No pets."],
        });
        expected.iter().for_each(|part| assert!(text.contains(part), "{path} lacks {part}: {text}"));
        assert!(!text.contains("Unseen"), "{path}: {text}");
    }
}

#[test]
fn rtf_is_read_in_its_code_pages_whatever_it_is_named() {
    let fonts = r"{\rtf1\ansi\ansicpg1251{  \fonttbl{\f0 Arial;}{\f1\fcharset134 SimSun;}}\f0 ";
    let rest = r" {\f1\'b3\'b1\'cf\'ab}\par 10\super 6\nosupersub  tonnes{\*\annotation Sure?}\par}";
    let project = Project::new(&[]);
    project.write("letter.doc", [fonts.as_bytes(), b"\xCF\xEE\xF0\xF2", rest.as_bytes()].concat());
    assert!(project.run(&["index", "--no-embed"]).succeeded().stderr.contains("without its comments"));
    assert_eq!(text_of(&project, "letter.doc"), "Порт 潮汐\n\n10^6 tonnes");
}

#[test]
fn older_decks_are_cited_by_slide_with_their_notes() {
    let project = Project::new(&[]);
    ["review.odp", "review.ppt"].iter().for_each(|path| project.write(path, fixture(path)));
    project.run(&["index", "--no-embed"]).succeeded();
    assert!(text_of(&project, "review.ppt").contains("| North | Birch |"));
    assert!(text_of(&project, "review.odp").contains("| North | Birch | ~~70~~ 55 |"));
    for path in ["review.odp", "review.ppt"] {
        let hit = |query| project.search(query, &["--mode", "keyword", "-g", path]).swap_remove(0);
        assert_eq!(
            json!([hit("November")["slide"], hit("November")["title"]]),
            json!([2, "Dredging > Notes"])
        );
        assert!(hit("silt")["text"].as_str().unwrap().contains("10^6 tonnes"), "{path}");
        assert_eq!(hit("birch")["slide"], 3);
    }
}

#[test]
fn an_opendocument_slide_is_read_as_it_is_seen() {
    let shape = |y, text| {
        format!("<frame x='1cm' y='{y}' width='9cm' height='1cm'><text-box><p>{text}</p></text-box></frame>")
    };
    let content = format!(
        "<document-content><automatic-styles><style name='off'><drawing-page-properties visibility='hidden'/></style>\
         </automatic-styles><body><presentation><page style-name='off'>{}<g>{}</g></page></presentation></body></document-content>",
        shape("2in", "Then sail."),
        shape("3cm", "First rig.")
    );
    let project = Project::new(&[]);
    project.write("a.odp", zipped(&[("content.xml", &content)]));
    project.run(&["index", "--no-embed"]).succeeded();
    assert_eq!(text_of(&project, "a.odp"), "# Untitled slide (hidden slide)\n\nFirst rig.\n\nThen sail.");
}

#[test]
fn a_transcript_is_its_speakers_whole_sentences_cited_by_time() {
    let vtt = "WEBVTT\n\nNOTE made by a machine\n\nintro\n00:58.000 --> 01:01.000 align:start\n<v Ada Byron>Hello all. The launch\n\n\
        01:01.000 --> 01:04.000\n<v Ada Byron>moves to <i>9 June</i>. Q&amp;A follows.</v>\n\n01:04.500 --> 01:06.000\n\
        <v Bob>The venue holds\n\n01:06.000 --> 01:08.000\n<v Bob>The venue holds\n80 people.\n";
    let srt = "1\r\n01:00:01,000 --> 01:00:02,000\r\nAda: We need\r\n\r\n2\r\n01:00:02,000 --> 01:00:03,000\r\n\
        12\r\nboats.\r\n- Why?\r\n\r\n3\r\n01:00:30,000 --> 01:00:31,000\r\n{\\an8}Later\r\n";
    let project = Project::indexed(&[("call.vtt", vtt), ("film.srt", srt)]);
    assert_eq!(
        text_of(&project, "call.vtt"),
        "[00:00:58] Ada Byron: Hello all.\n[00:00:58] Ada Byron: The launch moves to 9 June.\n\
         [00:01:01] Ada Byron: Q&A follows.\n\n[00:01:04] Bob: The venue holds 80 people."
    );
    assert_eq!(
        text_of(&project, "film.srt"),
        "[01:00:01] Ada: We need 12 boats.\n\n[01:00:02] Why?\n\n[01:00:30] Later"
    );
    let citation = cite(&project, "*.vtt", "How many people does the venue hold?", "80 people");
    assert_eq!(
        json!([citation["time"], citation["quote"]]),
        json!(["00:01:04", "Bob: The venue holds 80 people."])
    );
}

#[test]
fn each_programs_captions_keep_their_speakers_and_words() {
    let vtt = |cues: &[(&str, &str, &str)]| {
        let cues = cues.iter().map(|(start, end, text)| format!("\n00:{start} --> 00:{end}\n{text}\n"));
        format!("WEBVTT\n{}", String::from_iter(cues))
    };
    let cases = [
        (
            vtt(&[
                ("01", "02", "Ada B: Friday."),
                ("02", "03", "bob.ray: Monday."),
                ("03", "04", "Cy de Vries | Acme: No."),
            ]),
            "Ada B: Friday. / bob.ray: Monday. / Cy de Vries | Acme: No.",
        ),
        (
            vtt(&[
                ("01", "07", "<v Ada>It costs"),
                ("05", "06", "<v Bob>Mm."),
                ("07", "09", "<v Ada>two\nmillion."),
            ]),
            "Ada: It costs two million. / Bob: Mm.",
        ),
        (
            vtt(&[("01", "02", "<v Ada>I agree."), ("02", "03", "<v Bob>I agree.")]),
            "Ada: I agree. / Bob: I agree.",
        ),
        (
            vtt(&[("01", "02", "forty"), ("02.00", "02.01", "forty"), ("02.01", "04", "forty\nboats")]),
            "forty boats",
        ),
        (
            vtt(&[
                ("01", "02", "JOHN: Where?"),
                ("02", "03", "-Here.\n-Why?"),
                ("03", "04", "<i>MARY: So.</i>"),
            ]),
            "JOHN: Where? / Here. / Why? / MARY: So.",
        ),
        (
            vtt(&[("01", "02", "说话人1：我们的预"), ("02", "03", "算是五十万。")]),
            "说话人1: 我们的预算是五十万。",
        ),
    ];
    let project = Project::new(&[]);
    cases.iter().enumerate().for_each(|(at, (cues, _))| project.write(&format!("{at}.vtt"), cues));
    project.run(&["index", "--no-embed"]).succeeded();
    for (at, (_, expected)) in cases.iter().enumerate() {
        let text = text_of(&project, &format!("{at}.vtt"));
        let said = text.lines().filter_map(|line| Some(line.split_once("] ")?.1));
        assert_eq!(Vec::from_iter(said).join(" / "), *expected);
    }
}

#[test]
fn what_is_withdrawn_is_not_quoted_however_it_is_spaced() {
    let (old, new) = ("A berth costs 30 euros.", "A berth costs 35 euros.");
    let pasted = format!("<span style='text-decoration: line-through'>{old}</span>").replace(' ', "\u{A0}");
    let files = [
        ("pasted.md", format!("---\ntitle:\u{A0}Dues\n---\n{pasted}\n\n-\u{A0}{new}\n")),
        ("struck.org", format!("* Dues\n+{old}+\n\n{new}\n")),
        ("comment.org", format!("* COMMENT Old\n** Dues\n{old}\n* Dues\n{new}\n")),
    ];
    let project = Project::indexed(&files.each_ref().map(|(path, text)| (*path, text.as_str())));
    for (path, _) in files {
        let answer =
            project.run(&["ask", "What does a berth cost?", "-g", path, "--json"]).succeeded().json();
        let citations = answer["citations"].as_array().unwrap();
        assert!(citations.len() == 1 && citations[0]["title"] == "Dues", "{answer}");
        assert!(citations[0]["quote"].as_str().unwrap().ends_with(new), "{answer}");
    }
}

#[test]
fn a_canvas_is_its_cards_under_their_groups() {
    let card = |id, kind, key: &str, value, y| json!({"id": id, "type": kind, key: value, "x": 0, "y": y, "width": 90, "height": 90});
    let nodes = [
        card("a", "text", "text", "# Venue\nIt holds 120 guests.", 0),
        card("b", "text", "text", "The band plays until midnight.", 200),
        card("c", "group", "label", "Evening", 200),
        card("d", "file", "file", "menu.md", 400),
    ];
    let edge = |to, label| json!({"fromNode": "a", "toNode": to, "label": label});
    let canvas = json!({"nodes": nodes, "edges": [edge("d", Some("caters")), edge("b", None)]});
    let project = Project::indexed_by_keyword(&[("Plan.canvas", &canvas.to_string()), ("menu.md", "Soup.")]);
    let hit = |query| project.search(query, &["--mode", "keyword"]).swap_remove(0);
    assert_eq!([&hit("guests")["title"], &hit("midnight")["title"]], ["Venue", "Evening"]);
    assert_eq!(hit("caters")["text"], "- Venue → caters → menu.md");
    assert_eq!(project.run(&["related", "--json", "menu.md"]).json()["links_here"][0]["path"], "Plan.canvas");
}

#[test]
fn an_org_entry_that_is_only_a_heading_answers() {
    let org = "* Errands\n** TODO Renew the passport before 12 June :admin:\n** The chimney sweep comes on Friday\n* Ideas\nNone.\n";
    let project = Project::indexed(&[("todo.org", org), ("other.org", "* Passport\nIt is blue.\n")]);
    cite(&project, "*.org", "By when must I renew the passport?", "12 June");
    cite(&project, "*.org", "When does the chimney sweep come?", "Friday");
    assert_eq!(project.search("", &["--tag", "admin"]).len(), 1);
}

#[test]
fn the_scripts_of_a_component_are_code() {
    let vue = "<template>\n  <p>function decoy() {}</p>\n</template>\n<!-- <script>function old() {}</script> -->\n\
        <script setup lang=\"ts\" generic=\"T extends Map<K, V>\">\nfunction emptyBasket(): void {\n  format(0)\n}\n</script>\n";
    let svelte = "<script module>export const total = () => 1</script>\n<script>\nfunction refill() {}\n</script>\n<b>{total()}</b>";
    let project = Project::indexed_by_keyword(&[
        ("Cart.vue", vue),
        ("Jar.svelte", svelte),
        ("Bare.vue", "<b>class Ghost {}</b>"),
    ]);
    for (name, line) in
        [("emptyBasket", 6), ("total", 1), ("refill", 3), ("decoy", 0), ("old", 0), ("Ghost", 0)]
    {
        let found = project.run(&["symbol", "--json", name]).json();
        assert_eq!(found["definitions"][0]["start_line"].as_u64().unwrap_or(0), line, "{found}");
    }
}
