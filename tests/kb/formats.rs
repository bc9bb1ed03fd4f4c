//! PDF, DOCX, HTML, notebooks and web pages, as real programs write them.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::harness::{Project, serve};

const PAGE: &str = "<!doctype html><title>Tides</title><nav><a href='/'>Sidebar</a></nav>\
    <main><h1>Tides</h1><h2>Spring &amp; neap</h2><p>Spring tides follow the <a href='/moon'>full moon</a>.</p>\
    <script>sidebar()</script></main><footer>Sidebar</footer>";

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn documents_are_searched_in_both_languages_and_a_pdf_is_cited_by_page() {
    let project = Project::new(&[]);
    let names = ["chromium.pdf", "libreoffice.pdf", "reportlab.pdf", "libreoffice.docx", "pandoc.docx"];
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
    let notebook = json!({"nbformat": 4, "nbformat_minor": 4, "metadata": {"authors": ["Ann"], "kernelspec": {}}, "cells": [
        {"cell_type": "markdown", "metadata": {}, "source": ["# Sales\n", "Totals by region."]},
        {"cell_type": "code", "metadata": {"collapsed": "auto"}, "execution_count": 1, "source": "# sum\nframe.groupby('region')", "outputs": [
            {"output_type": "execute_result", "execution_count": 1, "metadata": {}, "data": {"text/plain": ["\u{1b}[31mPatagonia 12"]}},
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
fn html_that_marks_no_main_content_loses_its_menu_but_no_section() {
    let story = "<p>The harbour, which silts up every winter, is dredged again in the spring.</p>".repeat(12);
    let news = format!("<div class=sidebar><a href=/>Horoscopes</a></div><div><h1>Harbour</h1>{story}</div>");
    let manual = format!(
        "<title/><script src='a.js'/><h1>Guide</h1><div class=content>{story}</div>\
         <h2 id=comments>Comments</h2><p>Kept for <del>ninety</del><ins>thirty</ins> days.</p>\
         <table><tr><td>Plan<td>Seats<tr><td>Gold<td>50</table>{}",
        "<font>".repeat(600)
    );
    let project = Project::indexed_by_keyword(&[("news.html", &news), ("manual.html", &manual)]);
    assert!(project.find("horoscopes").is_empty());
    assert_eq!(project.find("thirty"), ["manual.html"]);
    let hit = &project.search("gold", &["--mode", "keyword"])[0];
    assert_eq!(hit["title"], "Guide > Comments");
    assert!(hit["text"].as_str().unwrap().contains("| Gold | 50"), "{hit}");
}

#[test]
fn a_page_of_a_pdf_that_cannot_be_read_is_named() {
    let project = Project::new(&[]);
    let mut pdf = fixture("reportlab.pdf");
    for (known, unknown) in [(&b"UniGB-UCS2-H"[..], &b"Unheard-Of-H"[..]), (b"(GB1)", b"(Odd)")] {
        let at = pdf.windows(known.len()).position(|window| window == known).unwrap();
        pdf[at..at + known.len()].copy_from_slice(unknown);
    }
    project.write("odd.pdf", pdf);
    let run = project.run(&["index", "--no-embed"]).succeeded();
    assert!(
        run.stderr.contains("odd.pdf is indexed without 1 page") && run.stderr.contains("page 2"),
        "{run:?}"
    );
    assert_eq!(project.find("workflow"), ["odd.pdf"]);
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
        "/app" => (200, "text/html", "<script>render()</script>".into()),
        _ => (404, "text/plain", Vec::new()),
    });
    let project = Project::new(&[("local.md", "moon")]);
    project.run(&["index", &format!("{site}/absent")]).failed_with(&["404"]);
    project.run(&["index", &format!("{site}/tides"), &format!("{site}/gbk"), "--no-embed"]).succeeded();
    let found = project.find("moon");
    assert!(found.len() == 1 && found[0].starts_with(".kb/web/") && found[0].contains("tides"), "{found:?}");
    assert_eq!(project.find("连接").len(), 1);

    assert_eq!(project.status()["web_pages"][&found[0]], format!("{site}/tides"));
    project.run(&["status", &format!("{site}/tides")]).succeeded();
    let run = project.run(&["index", &format!("{site}/app"), "--no-embed"]).succeeded();
    assert!(run.stderr.contains("/app holds no text"), "{run:?}");

    project.run(&["index", "--forget", &format!("{site}/tides"), "--no-embed"]).succeeded();
    assert!(project.find("moon").is_empty());
}

#[test]
fn a_page_that_has_become_a_download_replaces_its_old_copy() {
    static IS_REPLACED: AtomicBool = AtomicBool::new(false);
    let site = serve(|_, _| match IS_REPLACED.swap(true, Ordering::SeqCst) {
        false => (200, "text/html", PAGE.into()),
        true => (200, "application/octet-stream", fixture("chromium.pdf")),
    });
    let project = Project::new(&[]);
    for _ in 0..2 {
        project.run(&["index", &site, "--no-embed"]).succeeded();
    }
    assert!(project.find("moon").is_empty());
    assert_eq!(project.search("workflow", &["--mode", "keyword"])[0]["page"], 1);
}
