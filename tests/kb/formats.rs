//! PDF, DOCX, HTML, notebooks and web pages, as real programs write them.

use std::io::Write;

use serde_json::json;

use crate::harness::{Project, serve};

const PAGE: &str = "<!doctype html><title>Tides</title><nav><a href='/'>Sidebar</a></nav>\
    <main><h1>Tides</h1><h2>Spring &amp; neap</h2><p>Spring tides follow the <a href='/moon'>full moon</a>.</p>\
    <script>sidebar()</script></main><footer>Sidebar</footer>";

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn documents_are_searched_in_both_languages_and_a_pdf_is_cited_by_page() {
    let project = Project::new(&[]);
    let names = ["chromium.pdf", "libreoffice.pdf", "libreoffice.docx", "pandoc.docx"];
    names.iter().for_each(|name| project.write(name, fixture(name)));
    project.run(&["index", "--no-embed"]).succeeded();
    for name in names {
        let first_hit = |query| project.search(query, &["--mode", "keyword", "-g", name]).swap_remove(0);
        let (english, chinese) = (first_hit("efficient workflow"), first_hit("满月"));
        assert!(chinese["text"].as_str().unwrap().contains("大潮出现在新月和满月前后"), "{chinese}");
        let expected = if name.ends_with("pdf") {
            json!([1, 2, name])
        } else {
            json!([null, null, "Field guide > 潮汐"])
        };
        assert_eq!(json!([english["page"], chinese["page"], chinese["title"]]), expected);
    }
    let citation = &project.run(&["ask", "大潮出现在什么时候？", "-g", "*.pdf", "--json"]).succeeded().json()
        ["citations"][0];
    assert_eq!(citation["page"], 2);
}

#[test]
fn html_gives_its_main_content_and_a_notebook_its_cells() {
    let notebook = json!({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [
        {"cell_type": "markdown", "metadata": {}, "source": ["# Sales\n", "Totals by region."]},
        {"cell_type": "code", "metadata": {}, "execution_count": 1, "source": "# sum\nframe.groupby('region')", "outputs": [
            {"output_type": "execute_result", "execution_count": 1, "metadata": {}, "data": {"text/plain": ["Patagonia 12"]}},
        ]},
    ]});
    let project =
        Project::indexed_by_keyword(&[("tides.html", PAGE), ("sales.ipynb", &notebook.to_string())]);
    assert_eq!(project.search("moon", &["--mode", "keyword"])[0]["title"], "Tides > Spring & neap");
    assert!(project.find("sidebar").is_empty());
    for query in ["groupby", "patagonia"] {
        let hit = &project.search(query, &["--mode", "keyword"])[0];
        assert_eq!(json!([hit["cell"], hit["title"]]), json!([2, "Sales"]));
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_its_reason_and_costs_no_other() {
    let project = Project::new(&[
        ("fine.md", "alpha"),
        ("deep.html", &"<div>".repeat(200_000)),
        ("odd.ipynb", "{\"cells\": 1}"),
    ]);
    project.write("scanned.pdf", fixture("scanned.pdf"));
    project.write("encrypted.pdf", fixture("encrypted.pdf"));
    project.write("cut.pdf", &fixture("chromium.pdf")[..3000]);
    project.write("cut.docx", &fixture("pandoc.docx")[..3000]);
    let mut bomb = zip::ZipWriter::new(std::fs::File::create(project.path("bomb.docx")).unwrap());
    bomb.start_file("word/document.xml", zip::write::SimpleFileOptions::default()).unwrap();
    (0..300).for_each(|_| bomb.write_all(&[b' '; 1 << 20]).unwrap());
    bomb.finish().unwrap();

    let run = project.run(&["index", "--no-embed", "--json"]).succeeded();
    assert_eq!(run.json()["skipped"], json!({"broken": 3, "encrypted": 1, "scanned": 1, "too_large": 2}));
    for warning in [
        "scanned.pdf has no text",
        "encrypted.pdf is encrypted",
        "cut.pdf cannot",
        "cut.docx cannot",
        "deep.html nests",
        "bomb.docx unpacks",
    ] {
        assert!(run.stderr.contains(warning), "{warning}: {run:?}");
    }
    assert_eq!(project.find("alpha"), ["fine.md"]);
}

#[test]
fn a_web_page_is_saved_indexed_and_forgotten() {
    let site = serve(|path, _| match path {
        "/tides" => (200, "text/html", PAGE.into()),
        "/gbk" => (200, "text/plain; charset=gbk", b"\xC1\xAC\xBD\xD3\xB3\xD8".into()),
        _ => (404, "text/plain", Vec::new()),
    });
    let project = Project::new(&[("local.md", "moon")]);
    project.run(&["index", &format!("{site}/absent")]).failed_with(&["404"]);
    project.run(&["index", &format!("{site}/tides"), &format!("{site}/gbk"), "--no-embed"]).succeeded();
    let found = project.find("moon");
    assert!(found.len() == 1 && found[0].starts_with(".kb/web/") && found[0].contains("tides"), "{found:?}");
    assert_eq!(project.find("连接").len(), 1);

    project.run(&["index", "--forget", &format!("{site}/tides"), "--no-embed"]).succeeded();
    assert!(project.find("moon").is_empty());
}
