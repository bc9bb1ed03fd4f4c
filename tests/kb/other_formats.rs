//! Decks, books, light markup and data files, and what kb says of the files that it does not read.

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

fn zipped(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in files {
        archive.start_file(*path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A book whose spine names one chapter that it lacks, and whose file at `encrypted` is locked.
fn book(encrypted: &str) -> Vec<u8> {
    let chapter =
        |body| format!("<?xml version='1.0'?><html><head><title/></head><body>{body}</body></html>");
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
        ("OPS/one.xhtml", &chapter("<h1>Departure</h1><p>We left in fog.</p>")),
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
        Project::indexed_by_keyword(&[("mail.eml", &mail), ("sums.txt", &digests), ("values.yaml", &values)]);
    assert_eq!(project.find("replicas"), ["values.yaml"]);
    assert!(project.find("zebra").is_empty());
    assert_eq!([project.find("chart"), project.find("regards")], [["mail.eml"]; 2]);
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
    let project = Project::new(&[("plain.doc", "alpha"), ("letter.rtf", r"{\rtf1\ansi alpha}")]);
    let compound = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1\0\0";
    ["old.doc", "locked.xlsx", "locked.pptx"].iter().for_each(|path| project.write(path, compound));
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
    assert_eq!(run.json()["skipped"], json!({"broken": 3, "encrypted": 4, "too_large": 4, "unsupported": 2}));
    assert_eq!(project.find("alpha"), ["plain.doc"]);
    for (path, why) in [
        ("old.doc", "is an old Word file; save it as DOCX"),
        ("letter.rtf", "is an RTF file"),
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
