//! Chunks cover their document, know their lines, and carry the right names.

use super::*;

fn chunked(path: &str, text: &str) -> Vec<Chunk> {
    chunks(&document(path, text))
}

fn document(path: &str, text: &str) -> Document {
    Document::of_text(FileType::of(path), text.to_owned())
}

#[track_caller]
fn check_titles(path: &str, text: &str, expected: &[&str]) {
    assert_eq!(chunked(path, text).iter().map(|chunk| chunk.title.as_str()).collect::<Vec<_>>(), expected);
}

/// Each row or other excerpt, as a model reads it.
#[track_caller]
fn check_prose(path: &str, text: &str, expected: &[&str]) {
    let chunks = chunked(path, text);
    let excerpts = chunks.iter().flat_map(Chunk::excerpts).filter(|part| part.kind() != BlockKind::Header);
    assert_eq!(excerpts.map(|excerpt| excerpt.as_prose()).collect::<Vec<_>>(), expected);
}

#[test]
fn a_value_is_named_after_its_own_column_or_none() {
    check_prose("a.csv", "sep=;\nItem;Price\nTea;1,5\n", &["Item: Tea, Price: 1,5"]);
    check_prose("a.csv", "Tea,2026-01-05\nRice,2026-01-06\n", &["Tea, 2026-01-05", "Rice, 2026-01-06"]);
    check_prose("a.tsv", "\t2025\t2026\nTea\t\t7\n", &["Tea, 2026: 7"]);
    check_prose("a.csv", "Owner:,Li\n\nItem,Price\nTea,3\n", &["Owner: Li", "Item: Tea, Price: 3"]);
    check_prose("a.csv", "Item,Price\nTea,3\n\nRice,4\n", &["Item: Tea, Price: 3", "Item: Rice, Price: 4"]);
    check_prose(
        "a.csv",
        "Name,City\nLi,Wuhan\n\nAnn,Oslo\nBo,Lund",
        &["Name: Li, City: Wuhan", "Name: Ann, City: Oslo", "Name: Bo, City: Lund"],
    );
    let noted = "Report,Costs\nExported,2026-01-05\n\nItem,Kind,Price,Tax\nTea,Green,3,1\n";
    check_prose(
        "a.csv",
        noted,
        &["Report Costs", "Exported 2026-01-05", "Item: Tea, Kind: Green, Price: 3, Tax: 1"],
    );
    check_prose("a.org", "| Item | Price |\n|---+---|\n| Tea | 3 |\n", &["Item: Tea, Price: 3"]);
}

#[test]
fn a_table_in_light_markup_names_its_values() {
    let rows = ["Item: Tea, Price: 3", "Item: 大米, Price: 4 or 5"];
    for (path, text) in [
        ("a.rst", "==== =====\nItem Price\n==== =====\nTea  3\n大米 4 or\n     5\n==== =====\n"),
        ("a.rst", "+--+--+\n| Item | Price |\n+==+==+\n| Tea | 3 |\n+--+--+\n| 大米 | 4 or 5 |\n+--+--+"),
        (
            "a.rst",
            ".. list-table::\n  :header-rows: 1\n\n  * - Item\n    - Price\n  * - Tea\n    - 3\n\n  * - 大米\n    - 4 or\n      5",
        ),
        ("a.adoc", "|===\n|Item |Price\n\n|Tea\n|3\n\n|大米\na|4 or\n5\n|===\n"),
        ("a.adoc", "[cols=\"2*\",options=\"header\"]\n|===\n|Item\n|Price\n|Tea |3 |大米 |4 or 5\n|==="),
    ] {
        check_prose(path, text, &rows);
    }
    check_excerpts("a.adoc", "|===\n|A |B\n\n2+|Both\n|===", &["Paragraph |A |B", "Paragraph 2+|Both"]);

    let rows: String = (0..300).map(|at| format!("|Part {at} |{at}\n")).collect();
    let chunks = chunked("a.adoc", &format!("|===\n|Item |Price\n\n{rows}|==="));
    assert_eq!(chunks.last().unwrap().excerpts().pop().unwrap().as_prose(), "Item: Part 299, Price: 299");
}

#[test]
fn endless_rules_and_columns_are_read_in_one_pass() {
    use crate::source::MarkupSyntax::{Org, ReStructuredText};
    let (rule, row) = ("= ".repeat(100_000) + "=", "a ".repeat(100_000) + "a");
    for (syntax, text, tables) in [
        (Org, "|-\n".repeat(100_000), 0),
        (ReStructuredText, "+-\n+\n".repeat(50_000) + "+x", 0),
        (ReStructuredText, format!("{rule}\n{row}\n{rule}"), 1),
    ] {
        assert_eq!(light_markup::parse(&text, syntax).0.tables.len(), tables);
    }
}

#[test]
fn front_matter_does_not_multiply_a_long_key_by_its_values() {
    let (key, values) = ("k".repeat(1000), "1,".repeat(20_000));
    let front = front_matter(&format!("+++\n{key} = [{values}]\nstatus = [{values}]\n+++\n"));
    assert_eq!(front.properties.len(), 10_000);
    assert!(front.properties.iter().all(|property| property.key == "status"));
}

#[test]
fn merged_cells_in_markdown_leave_the_others_under_their_headers() {
    let table = "<table><tr><th>Route<th colspan=2>Fare</tr><tr><th><th>Adult<th>Child</tr>\
        <tr><td rowspan='2'>Skerry<td>12<td>6</tr><tr><td>9<td>4</tr><tr><td colspan=2>Pets<td>1</tr></table>";
    check_prose(
        "a.md",
        table,
        &["Route Fare", "Skerry, Adult: 12, Child: 6", "Adult: 9, Child: 4", "Pets, Child: 1"],
    );
}

#[test]
fn an_underlined_title_in_ascii_doc_opens_no_code() {
    let text = "NAME\n----\nA tool.\n\nOPTIONS\n-------\nRun it like this:\n----\ntool --all\n----\n";
    check_titles("a.adoc", text, &["NAME", "OPTIONS"]);
}

#[test]
fn any_mix_of_marks_divides_in_order_and_without_a_panic() {
    let marks = [
        "\n",
        "\n",
        "\n\n",
        " ",
        "  ",
        "\t",
        "\u{3000}",
        ",",
        ";",
        "\"",
        "'''",
        "é",
        "潮",
        "a",
        "1",
        "|",
        "|-",
        "----",
        "==",
        "* ",
        "- ",
        "# ",
        "..",
        ".. code::",
        "::",
        ": ",
        "=",
        "{",
        "}",
        "[",
        "]",
        "//",
        "#+title:",
        "#+begin_src",
        "|===\n",
        "== ==\n",
        "+-+\n",
        ".. list-table::\n * - ",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..700 {
        let length = if round % 50 == 0 { 2000 } else { 16 };
        let text: String = (0..length).map(|_| marks[random.usize(..marks.len())]).collect();
        for path in ["a.csv", "a.rst", "a.adoc", "a.org", "a.json", "a.yaml", "a.toml"] {
            let chunks = chunked(path, &text);
            assert!(chunks.is_sorted_by(|a, b| a.end_line <= b.start_line), "{path}: {text:?}");
            for excerpt in chunks.iter().flat_map(Chunk::excerpts) {
                let line = text.lines().nth(excerpt.locate(path).start_line - 1).unwrap();
                assert!(line.contains(excerpt.source().lines().next().unwrap()), "{path}: {text:?}");
            }
        }
    }
}

#[test]
fn markdown_is_titled_with_its_heading_trail() {
    let text = "# Billing\n\n## Refunds\n\nWithin 14 days.\n\n```sh\n# not a heading\n```\n\n###\u{A0}Cards\n\nSlower.\n\n## Tax {rate} {#tax}\n\nIncluded.\n";
    check_titles("a.md", text, &["Billing > Refunds", "Billing > Refunds > Cards", "Billing > Tax {rate}"]);
}

#[test]
fn front_matter_names_the_document_and_is_a_chunk_of_fields() {
    for front in [
        "---\ntitle: Runbook\ntags: [redis, oncall]\nowner: {team: storage}\n---",
        "+++\ntitle = 'Runbook'\ntags = ['redis', 'oncall']\nowner = {team = 'storage'}\n+++",
    ] {
        let chunks = chunked("a.md", &format!("{front}\n## Restart\n\nDo it twice.\n\n## Stop\n\nOnce.\n"));
        assert_eq!((&*chunks[1].title, chunks[1].start_line), ("Runbook > Restart", 6));
        assert_eq!(chunks[2].tags.trim(), "redis oncall");
        let owner = chunks[0].excerpts().pop().unwrap();
        assert_eq!((owner.kind(), owner.locate("a.md").start_line), (BlockKind::Field, 4));
        assert!(owner.text().starts_with("owner") && owner.text().contains("storage"));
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

/// Each excerpt is expected as its kind and what a model reads of it.
#[track_caller]
fn check_excerpts(path: &str, text: &str, expected: &[&str]) {
    let chunks = chunked(path, text);
    let show = |excerpt: Excerpt| format!("{:?} {}", excerpt.kind(), excerpt.as_prose());
    assert_eq!(chunks.iter().flat_map(Chunk::excerpts).map(show).collect::<Vec<_>>(), expected);
}

#[test]
fn markdown_is_typed_blocks() {
    check_excerpts(
        "a.md",
        "# Tea\n\n<!-- Draft. -->\n\nBoil **water**. Wait.\n\n1. Pour\n   - slowly\n\n   ```sh\n   pour --all\n   ```\n\n> Enjoy.\n",
        &[
            "Heading Tea",
            "Paragraph Boil water.",
            "Paragraph Wait.",
            "Item Pour",
            "Item slowly",
            "Code    pour --all",
            "Paragraph Enjoy.",
        ],
    );
    check_excerpts(
        "a.txt",
        "Bring:\n- a cup\n  or a mug\n- tea\n",
        &["Paragraph Bring:", "Item a cup or a mug", "Item tea"],
    );
}

#[test]
fn rows_know_their_columns_in_markdown_and_in_html() {
    let expected =
        ["Header | Plan | Note | Seats |", "Row Plan: Team, Seats: 5", "Row Plan: a|b, Note: x, Seats: 9"];
    check_excerpts("a.md", "Plan | Note | Seats\n-|-|-\nTeam | | 5\n| a\\|b | x | 9 |\n", &expected);
    let html = "<table>\n<tr><th>Plan</th><th>Note</th><th>Seats</th></tr>\n<tr>\n  <td>Team</td>\n<td></td>\n\n<td>5</td>\n</tr>\n\
        <tr><td>a|b</td><td>x</td><td>9</td></tr>\n</table>\n";
    check_excerpts("a.md", html, &expected);
    check_excerpts("a.md", "<table><tr><td>Team</td><td>5</td></tr></table>", &["Row Team, 5"]);
}

#[test]
fn html_around_a_table_neither_hides_its_header_nor_gives_a_wrong_one() {
    let table = |cell| {
        format!(
            "<table><caption>Sizes</caption><thead><tr><th>Plan</th><th>Seats</th></tr></thead><tbody><!-- x --><tr>{cell}Team</td><td>5</td></tr></tbody></table>"
        )
    };
    check_excerpts(
        "a.md",
        &table("<td>"),
        &["Paragraph Sizes", "Header | Plan | Seats |", "Row Plan: Team, Seats: 5"],
    );
    check_excerpts(
        "a.md",
        "<h2>Rows</h2>\n\nEach <tr> is one.\n\n- [ ] Count them",
        &["Heading Rows", "Paragraph Each is one.", "Item [ ] Count them"],
    );
}

#[test]
fn a_row_that_is_too_long_for_a_chunk_keeps_its_columns() {
    let chunks = chunked(
        "a.md",
        &format!("| Name | Note | Default |\n|-|-|-|\n| timeout | {} | 60 |\n", "很长。".repeat(150)),
    );
    let cells = chunks.last().unwrap().excerpts().last().unwrap().cells();
    assert!(chunks.len() > 1 && cells[0].0 != "Name", "{cells:?}");
    assert_eq!(cells.last().unwrap(), &("Default".to_owned(), "60".to_owned()));
}

#[test]
fn every_row_of_a_long_table_has_its_own_tables_header() {
    let table =
        |name: &str| format!("| {name} | Seats |\n|-|-|\n") + &"| Some long name | 12345 |\n".repeat(200);
    let chunks = chunked("a.md", &format!("{}\n{}", table("First"), table("Second")));
    let rows = chunks.iter().flat_map(Chunk::excerpts).filter(|excerpt| excerpt.kind() == BlockKind::Row);
    let headers: Vec<_> = rows.map(|row| row.header().unwrap().locate("a.md").start_line).collect();
    assert!(chunks.len() > 10);
    assert_eq!(headers, [[1; 200], [204; 200]].concat());
}

#[test]
fn struck_text_does_not_stand() {
    let text = "Rent is ~~900~~ 950. ~~Pets are fine. Smoking too.~~\n\n<del>\n\nParking is free.\n\n```\npark --free\n```\n\n</del>\n\nKeys cost <s>5</s> 8.";
    check_excerpts("a.md", text, &["Paragraph Rent is 950.", "Paragraph Keys cost 8."]);
    let shown: Vec<_> = chunked("a.md", text)[0].excerpts().iter().map(Excerpt::text).collect();
    assert_eq!(shown, ["Rent is ~~900~~ 950.", "Keys cost ~~5~~ 8."]);
}

#[test]
fn lines_that_were_ended_on_purpose_do_not_run_together() {
    check_excerpts("a.md", "周一开会\n周二发布\n", &["Paragraph 周一开会", "Paragraph 周二发布"]);
    check_excerpts("a.txt", "Owner: Li\nPhone: 123\n", &["Paragraph Owner: Li", "Paragraph Phone: 123"]);
    let line = "很长的句子".repeat(8);
    check_excerpts("a.md", &format!("{line}\n结束。"), &[&format!("Paragraph {line} 结束。")]);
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
        assert!(chunk.own_definitions().any(|definition| definition.name() == "drain"), "{path}");
    }
}

#[test]
fn every_grammar_outlines_members_and_constants_but_no_locals() {
    for (path, code, expected) in [
        (
            "a.rs",
            "pub use b::{B, c::C};\nconst N: u8 = 1;\nenum E { A }\nimpl<T> P<T> { fn f() { const L: u8 = 1; } }\nmod m { fn g() {} }",
            "export B, export C, constant N, type E, >variant A, implementation P, >method f, module m, >function g",
        ),
        (
            "a.py",
            "N = 1\nclass P:\n    a = 1\n    def f(self):\n        l = 1",
            "constant N, class P, >field a, >method f",
        ),
        (
            "a.js",
            "var r = require('r'), n = 1;\nres.send = function send() { var l = 1; };\nexport {a as b} from 'c';",
            "variable n, method res.send, export b",
        ),
        (
            "a.ts",
            "interface I { a: 1; f(): void }\nenum E { A }",
            "interface I, >field a, >declaration f, type E, >variant A",
        ),
        (
            "a.go",
            "package a\ntype S struct { a, b int }\nfunc (s *S[T]) f() { var l int }",
            "type S, >field a, >field b, method S.f",
        ),
        (
            "a.java",
            "class P { int a; P() {} enum E { A } }",
            "class P, >field a, >method P, >type E, >>variant A",
        ),
        (
            "a.c",
            "#define N 1\ntypedef void (*cb)(int);\nint f(int);\nenum e v;\nint *g(void) { int l; }",
            "constant N, type cb, declaration f, variable v, function g",
        ),
        (
            "a.cpp",
            "class F;\nclass P { void f(); };\nvoid P<T>::f() {}",
            "class P, >declaration f, method P::f",
        ),
        ("a.cs", "namespace N;\nclass P { int A { get; } }", "class P, >field A"),
        ("a.rb", "N = 1\nclass P\n  def f?\n  end\nend", "constant N, class P, >method f?"),
        ("a.php", "<?php\nnamespace N;\nclass P { const A = 1; }", "class P, >constant A"),
        ("a.kt", "class P(val a: Int) {\n  val b = 1\n}\n", "class P, >field a, >field b"),
        (
            "a.swift",
            "struct P {\n  var a = 1\n  init() {}\n}\nextension P {\n}",
            "class P, >field a, >method init, implementation P",
        ),
        ("a.yaml", "a:\n  - b: 1\nc: 2", "key a, >key b, key c"),
    ] {
        let show = |one: Definition| format!("{}{} {}", ">".repeat(one.depth), one.kind.name(), one.title);
        assert_eq!(Vec::from_iter(outline(&document(path, code)).into_iter().map(show)).join(", "), expected);
    }
}

#[test]
fn siblings_are_not_titled_as_nested() {
    let long = "    total += compute(total, 1)\n".repeat(20);
    check_titles(
        "a.go",
        &format!("func (c *C) Long() {{\n{long}}}\n\nfunc (c *C) short() {{}}\n"),
        &["C.Long, C.short"],
    );
    check_titles(
        "a.py",
        &format!("class C:\n  def long():\n{long}  def short(): pass\n"),
        &["C > long, short"],
    );
    check_titles("a.yaml", &format!("long: |\n{long}short: 1\n"), &["long, short"]);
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
        "~~",
        "<del>",
        "</del>",
        "<table><tr><th>",
        "<tr><td>",
        "</tr>",
        "<!--",
        "-->",
        "[a](b)",
        "#\u{A0}",
        "key: ",
        ":\n",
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
        let assert_in_place = |location: Location, text: &str| {
            let named = &lines[location.start_line - 1..location.end_line];
            assert!(named.join("\n").contains(text) && !text.trim().is_empty(), "round {round}");
            assert_eq!(named.len(), count_newlines(text) + 1, "round {round}");
        };
        for chunk in &chunks {
            let neighbours = [&chunk.lead, &chunk.sequel].into_iter().flatten().map(|neighbour| &**neighbour);
            for excerpt in neighbours.chain([chunk]).flat_map(Chunk::excerpts) {
                assert_in_place(excerpt.locate(path), excerpt.source());
                excerpt.header().inspect(|header| assert_in_place(header.locate(path), header.source()));
                assert!(excerpt.text().len() >= excerpt.standing_text().len(), "round {round}");
            }
            assert_in_place(chunk.locate(path, 0..chunk.text.len()), &chunk.text);
            assert_eq!(chunk.end_line, chunk.start_line + count_newlines(&chunk.text), "round {round}");
            assert!(
                chunk.blocks.is_sorted_by(|one, next| one.range.end <= next.range.start),
                "round {round}"
            );
            assert!(
                chunk.body_lines().len() <= chunk.end_line && chunk.hollow_share() <= 1.0,
                "round {round}"
            );
            assert!(crate::text::estimate_tokens(&chunk.plain()) <= 2 * CODE_TOKENS, "round {round}");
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

#[test]
fn a_stored_chunk_whose_block_cuts_a_character_is_not_sound() {
    for (end, is_sound) in [(3, true), (2, false), (9, false)] {
        let stored = serde_json::json!({"text": "假期", "blocks": [["paragraph", 0, 0, end]]});
        assert_eq!(serde_json::from_value::<super::Chunk>(stored).unwrap().is_sound(), is_sound);
    }
}
