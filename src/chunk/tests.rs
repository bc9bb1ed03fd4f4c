//! Chunks cover their document, know their lines, and carry the right names.

use super::*;

fn chunked(path: &str, text: &str) -> Vec<Chunk> {
    let file_type = FileType::of(path);
    chunks(&Document {
        file_type,
        text: text.to_owned(),
        division_starts: Vec::new(),
        digest: 0,
        misfit_encoding: None,
        unread_pages: Vec::new(),
    })
}

#[track_caller]
fn check_titles(path: &str, text: &str, expected: &[&str]) {
    assert_eq!(chunked(path, text).iter().map(|chunk| chunk.title.as_str()).collect::<Vec<_>>(), expected);
}

#[test]
fn markdown_is_titled_with_its_heading_trail() {
    let text = "# Billing\n\n## Refunds\n\nWithin 14 days.\n\n```sh\n# not a heading\n```\n\n###\u{A0}Cards\n\nSlower.\n\n## Tax {rate} {#tax}\n\nIncluded.\n";
    check_titles("a.md", text, &["Billing > Refunds", "Billing > Refunds > Cards", "Billing > Tax {rate}"]);
}

#[test]
fn front_matter_names_the_document_and_stays_out_of_its_chunks() {
    for front in [
        "---\ntitle: Runbook\ntags: [redis, oncall]\nowner: {team: storage}\n---",
        "+++\ntitle = 'Runbook'\ntags = ['redis', 'oncall']\nowner = {team = 'storage'}\n+++",
    ] {
        let chunks = chunked("a.md", &format!("{front}\n## Restart\n\nDo it twice.\n\n## Stop\n\nOnce.\n"));
        assert_eq!((&*chunks[0].title, chunks[0].start_line), ("Runbook > Restart", 6));
        assert!(chunks[0].tags.contains("storage"), "{}", chunks[0].tags);
        assert_eq!(chunks[1].tags.trim(), "redis oncall");
        assert_eq!(chunked("a.md", front)[0].title, "Runbook");
    }
}

#[test]
fn markup_is_shown_but_not_indexed() {
    let text = "# Keys<a name=\"anchor\"></a>\n\nSee [the guide](https://example.com/target)\\. Use Vec<String> &amp; `a_b`.";
    let chunks = chunked("a.md", text);
    assert_eq!(chunks[0].text, text);
    assert_eq!(
        chunks[0].for_model(),
        ("Keys".to_owned(), "Keys See the guide. Use Vec<String> & a_b.".to_owned())
    );
}

#[test]
fn every_grammar_names_its_definitions() {
    for (path, code, title) in [
        ("a.rs", "impl Display for Pool<T> {\n    fn drain(&self) {}\n}", "Display for Pool > drain"),
        ("a.py", "class Pool:\n    def drain(self):\n        pass", "Pool > drain"),
        ("a.js", "app.drain = function () {};", "app.drain"),
        ("a.ts", "export const drain = (pool: Pool): void => {};", "drain"),
        ("a.tsx", "function drain() { return <p/>; }", "drain"),
        ("a.go", "package a\nfunc (p *Pool) drain() {}", "Pool.drain"),
        ("a.java", "class Pool {\n  void drain() {}\n}", "Pool > drain"),
        ("a.c", "static char *drain(int n) { return 0; }", "drain"),
        ("a.cpp", "void Pool::drain() {}", "Pool::drain"),
        ("a.cs", "class Pool {\n  void drain() {}\n}", "Pool > drain"),
        ("a.rb", "class Pool\n  def drain\n  end\nend", "Pool > drain"),
        ("a.php", "<?php\nclass Pool {\n  function drain() {}\n}", "Pool > drain"),
        ("a.kt", "class Pool {\n  fun drain() {}\n}", "Pool > drain"),
        ("a.swift", "struct Pool {\n  func drain() {}\n}", "Pool > drain"),
        ("a.sh", "drain() {\n  true\n}", "drain"),
    ] {
        let chunk = &chunked(path, code)[0];
        assert_eq!(chunk.title, title, "{path}");
        assert!(chunk.symbols.contains(&"drain".to_owned()), "{path}");
    }
}

#[test]
fn a_function_keeps_its_comment_and_a_long_one_its_title() {
    let function = |name: &str, lines: usize| {
        format!(
            "/// About {name}.\nfn {name}() {{\n{}}}\n\n",
            "    total += compute(total, 1);\n".repeat(lines)
        )
    };
    let chunks = chunked("a.rs", &(function("first", 25) + &function("long", 70) + &function("last", 25)));
    let starts: Vec<_> =
        chunks.iter().map(|chunk| (&*chunk.title, chunk.text.starts_with("/// About"))).collect();
    assert_eq!(starts, [("first", true), ("long", true), ("long", false), ("last", true)]);
}

#[test]
fn chunks_of_any_text_are_in_place_bounded_and_lose_no_word() {
    let scraps = [
        "\n",
        "\n\n",
        " ",
        "    ",
        "\t",
        "# ",
        "## ",
        "- ",
        "1. ",
        "> ",
        "```",
        "| a | b |\n|-|-|\n",
        "---\n",
        "word ",
        "A sentence. ",
        "连接池",
        "。",
        "é",
        "e\u{301}",
        "🦀",
        "&amp;",
        "&#x4e2d;",
        "\\.",
        "`",
        "*",
        "<a name=\"é\">",
        "fn f() {",
        "}",
        "def f():",
        "/* c */",
        "// c",
        "\"",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..400 {
        let length = random.usize(1..900);
        let mut text = String::new();
        for _ in 0..length {
            text += &scraps[random.usize(..scraps.len())].repeat(if random.u8(..) == 0 { 300 } else { 1 });
        }
        let path = ["a.md", "a.txt", "a.rs", "a.py"][round % 4];
        let chunks = chunked(path, &text);
        let lines: Vec<_> = text.split('\n').collect();
        for chunk in &chunks {
            let named = &lines[chunk.start_line - 1..chunk.end_line];
            assert!(named.join("\n").contains(&chunk.text) && !chunk.text.trim().is_empty(), "round {round}");
            assert_eq!(named.len(), count_newlines(&chunk.text) + 1, "round {round}");
            assert!(crate::text::estimate_tokens(chunk.plain()) <= 2 * CODE_TOKENS, "round {round}");
        }
        if path != "a.md" {
            let solid = |text: &str| text.split_whitespace().collect::<String>();
            assert_eq!(
                chunks.iter().map(|chunk| solid(&chunk.text)).collect::<String>(),
                solid(&text),
                "round {round}"
            );
        }
    }
}
