//! `kb serve`'s API. The page itself is tested in a browser, by `.ci/web`.

use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{Method, Url};
use serde_json::{Value, json};

use crate::generated::{BILLING, QUESTION, RIGHT, billing};
use crate::harness::{Project, Running, eventually, symlink};
use crate::scripted::{Scripted, Turn};

pub struct Served {
    _process: Running,
    pub url: Url,
    client: Client,
}

impl Served {
    pub fn start(project: &Project, flags: &[&str]) -> Self {
        Self::of(project.start(&[&["serve", "--port", "0"], flags].concat()))
    }

    pub fn of(mut process: Running) -> Self {
        let first_line = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        #[expect(deprecated, reason = "it is the provider that kb itself links")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().no_proxy().timeout(Duration::from_secs(180)).build().unwrap();
        Self { _process: process, url: first_line.parse().unwrap(), client }
    }

    pub fn with_llm(project: &Project, llm: &Scripted) -> Self {
        Self::start(project, &llm.args("openai").each_ref().map(String::as_str))
    }

    pub fn without_token(&self, address: &str) -> Response {
        self.client.get(self.url.join(address).unwrap()).send().unwrap()
    }

    pub fn request(&self, method: Method, address: &str) -> RequestBuilder {
        let token = self.url.query().unwrap().strip_prefix("token=").unwrap();
        self.client.request(method, self.url.join(address).unwrap()).bearer_auth(token)
    }

    pub fn get(&self, address: &str) -> Response {
        self.request(Method::GET, address).send().unwrap()
    }

    #[track_caller]
    pub fn json(&self, address: &str) -> Value {
        let response = self.get(address);
        let (status, body) = (response.status(), response.json::<Value>().unwrap());
        assert_eq!(status, 200, "{body}");
        body
    }

    pub fn ask(&self, question: Value) -> impl Iterator<Item = Value> + use<> {
        events(self.request(Method::POST, "/api/ask").json(&question).send().unwrap())
    }
}

/// The lines that the page shows for a citation.
pub fn opened_citation(project: &Project, citation: &Value) -> String {
    let path = citation["path"].as_str().unwrap();
    let document = Served::start(project, &[]).json(&format!("/api/document?path={path}"));
    let line = |name: &str| citation[name].as_u64().unwrap() as usize;
    let lines = &document["lines"].as_array().unwrap()[line("start_line") - 1..line("end_line")];
    lines.iter().map(|line| line.as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

pub fn events(response: Response) -> impl Iterator<Item = Value> {
    BufReader::new(response)
        .lines()
        .filter_map(|line| serde_json::from_str(line.unwrap().strip_prefix("data:")?).ok())
}

#[test]
fn a_search_takes_filters_and_lists_by_them() {
    let project =
        Project::indexed_by_keyword(&[("2026-03-01.md", "---\nk: v\n---\nplan #读书"), ("b.md", "plan")]);
    let served = Served::start(&project, &[]);
    for filter in ["q=plan&tag=读书", "q=plan&where=k%3Dv", "since=2026-03-01&until=2026-03-01"] {
        let reply = served.json(&format!("/api/search?mode=keyword&{filter}"));
        assert_eq!(crate::harness::paths(reply["hits"].as_array().unwrap()), ["2026-03-01.md"], "{filter}");
    }
    assert_eq!(served.get("/api/search?q=plan&since=soon").status(), 400);
}

#[test]
fn other_users_and_other_sites_are_kept_out() {
    let project = billing();
    let served = Served::start(&project, &[]);
    assert_eq!(served.url.host_str(), Some("127.0.0.1"));
    for address in [
        "/api/files?token=",
        "/api/conversations",
        "/api/files",
        "/api/files?token=0",
        "/api/events",
        "/api/search?q=refund",
        "/api/status",
    ] {
        assert_eq!(served.without_token(address).status(), 401, "{address}");
    }
    for (name, value) in [
        ("host", "kb.example"),
        ("origin", "http://kb.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        assert_eq!(
            served.request(Method::GET, "/api/files").header(name, value).send().unwrap().status(),
            403
        );
    }
    let page = served.without_token("/");
    assert_eq!(page.status(), 200);
    assert!(page.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    project.run(&["serve", "--port", &served.url.port().unwrap().to_string()]).failed_with(&["--port 0"]);
}

#[test]
fn bad_requests_are_refused_in_json() {
    let project = billing();
    let served = Served::start(&project, &[]);
    let asking = |body: Value| served.request(Method::POST, "/api/ask").json(&body).send().unwrap();
    for (response, status) in [
        (served.get("/api/search"), 400),
        (served.get("/api/search?q=+"), 400),
        (served.get("/api/search?q=a&n=0"), 400),
        (served.get("/api/search?q=a&glob=["), 400),
        (served.get(&format!("/api/search?q={}", "a".repeat(20_000))), 414),
        (served.get("/api/search?q=a&in=nowhere"), 400),
        (served.get("/api/conversations/..%2Fsources"), 404),
        (served.get("/api/original?path=billing.pdf&signature=0"), 404),
        (served.get("/api/nothing"), 404),
        (asking(json!({"question": ""})), 400),
        (asking(json!({"query": "a"})), 422),
        (asking(json!({"question": "a".repeat(66_000)})), 413),
    ] {
        assert_eq!(response.status(), status, "{response:?}");
        assert!(response.json::<Value>().unwrap()["error"].is_string());
    }
}

#[test]
fn only_indexed_files_and_the_images_that_they_show_are_served() {
    let note = "![a](../img/a%20b.png) <img src=\"link.png\"> ![c](../../home/c.png) ![d](../.env) ![e](https://kb.example/e.png)";
    let project = Project::indexed_by_keyword(&[
        ("docs/note.md", note),
        (".env", "KEY=1"),
        ("img/a b.png", "\0shown"),
        ("img/unused.png", "\0"),
        ("../home/c.png", "\0"),
    ]);
    symlink(project.path(".env"), project.path("docs/link.png")).unwrap();
    let served = Served::start(&project, &[]);
    assert_eq!(served.json("/api/files"), json!({"files": ["docs/note.md"]}));
    assert!(served.json("/api/skipped")["skipped"].to_string().contains("img/unused.png"));
    for path in
        [".env", "img/unused.png", "../home/c.png", "docs/../.env", project.path(".env").to_str().unwrap()]
    {
        assert_eq!(served.get(&format!("/api/document?path={path}")).status(), 404, "{path}");
    }

    let html = served.json("/api/document?path=docs/note.md")["html"].as_str().unwrap().replace("&amp;", "&");
    let images: Vec<_> = html.split("src=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert_eq!(
        images.iter().map(|image| served.without_token(image).status()).collect::<Vec<_>>(),
        [200, 404, 404]
    );
    assert_eq!(served.without_token(images[0]).text().unwrap(), "\0shown");
    assert_eq!(served.get(&images[0].replace("a%20b", "unused")).status(), 404);
}

#[test]
fn a_document_is_sanitised_and_knows_its_lines() {
    let note = "---\ntitle: T\n---\n# 安装 Guide\n\nA Vec<String>, [next](../b%20c.md#top), [bad](javascript:x()).\n\n\
        <script>x()</script>\n\n<p onclick=\"x()\" id=\"bar\" style=\"a:b\">raw</p>\n\n```rust\nfn main() {}\n```\n";
    let long: String = (1..=9000).map(|number| format!("line {number}\n")).collect();
    let project =
        Project::indexed_by_keyword(&[("docs/a.md", &note.replace('\n', "\r\n")), ("long.txt", &long)]);
    let served = Served::start(&project, &[]);

    let document = served.json("/api/document?path=docs/a.md");
    assert_eq!(
        document["outline"],
        json!([{"level": 1, "text": "安装 Guide", "slug": "安装-guide", "line": 4}])
    );
    let html = document["html"].as_str().unwrap();
    for kept in [
        "&lt;String&gt;",
        "#path=b%20c.md&amp;heading=top",
        "<span data-line=\"13\"><span class=\"keyword\">fn",
    ] {
        assert!(html.contains(kept), "{kept}: {html}");
    }
    for dropped in ["x()", "style", "id=\"bar\"", "title: T"] {
        assert!(!html.contains(dropped), "{dropped}: {html}");
    }
    assert_eq!(document["lines"][7], "&lt;script&gt;x()&lt;/script&gt;");

    let part = served.json("/api/document?path=long.txt&line=8000");
    assert_eq!(part["lines"][8000 - part["first_line"].as_u64().unwrap() as usize], "line 8000");
}

#[test]
fn quotes_stay_literal_and_endless_nesting_is_shown_as_source() {
    let project = Project::indexed_by_keyword(&[
        ("billing.txt", "Refunds are granted within 14 days by __init__ and *all* shops."),
        ("deep.md", &"<div></b>\n".repeat(20_000)),
    ]);
    let served = Served::start(&project, &[]);
    let html = served.ask(json!({"question": QUESTION})).last().unwrap()["html"].to_string();
    assert!(html.contains("init") && !html.contains("<strong>") && !html.contains("<em>"), "{html}");
    let deep = served.json("/api/document?path=deep.md");
    assert!(deep["html"].is_null() && deep["line_count"] == 20_000);
}

#[test]
fn search_and_ask_have_the_shapes_of_the_command_line() {
    let project = Project::indexed_by_keyword(&[
        ("[a]/billing.md", BILLING),
        ("a/other.md", "连接池耗尽后 refunds 暂停"),
    ]);
    let served = Served::start(&project, &[]);
    let mut found = served.json("/api/search?q=refund&mode=keyword&folder=[a]");
    let snippet = found["hits"][0].as_object_mut().unwrap().remove("snippet").unwrap();
    assert_eq!(snippet[1], "Refunds");
    assert_eq!(found["hits"], json!(project.search("refund", &["--mode", "keyword", "-g", "billing.md"])));
    assert_eq!(served.json("/api/search?q=refund&mode=keyword&folder=a&glob=billing.md")["hits"], json!([]));
    assert_eq!(
        served.json("/api/search?q=耗尽")["hits"][0]["snippet"],
        json!(["连接池", "耗尽", "后 refunds 暂停"])
    );

    // Until the server has embedded, an answer warns of that.
    eventually(|| served.json("/api/status")["embedded"] == 2);
    let mut answer = served.ask(json!({"question": QUESTION})).last().unwrap();
    answer
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !["type", "html", "bearings", "messages"].contains(&&**key));
    assert_eq!(answer, project.run(&["ask", QUESTION, "--json"]).succeeded().json());
}

#[test]
fn the_assistant_shows_its_steps_only_reads_and_remembers() {
    let llm = Scripted::new([
        Turn::call("search", json!({"query": "refunds"})),
        Turn::text(RIGHT),
        Turn::text("Invoices are sent monthly. [1]"),
        Turn::text(RIGHT),
        Turn::error(401, "no"),
    ]);
    let project = billing();
    let served = Served::with_llm(&project, &llm);
    let all: Vec<_> = served.ask(json!({"question": QUESTION, "conversation": "c"})).collect();
    let kinds: Vec<_> = all.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["step", "tool_call", "tool_result", "step", "text", "answer"]);
    assert!(!llm.sent()[0].tool_names().iter().any(|name| ["write", "edit", "bash"].contains(name)));

    let answer = served.ask(json!({"question": "And invoices?", "conversation": "c"})).last().unwrap();
    assert!(answer["citations"][0]["start_line"] == 3 && llm.sent()[2].conversation().contains(QUESTION));

    let answer = served.ask(json!({"question": QUESTION, "tools": false})).last().unwrap();
    assert!(answer["answer"] == RIGHT && llm.sent()[3].tool_names().is_empty());
    // The script has run out, so the server fails.
    let failure = served.ask(json!({"question": QUESTION})).last().unwrap();
    assert!(failure["type"] == "error" && failure["html"].as_str().unwrap().contains("14 days"), "{failure}");
}

#[test]
fn hanging_up_stops_the_model_and_frees_the_conversation() {
    let llm = Scripted::new([Turn::text(format!("{RIGHT} And")).stalled(), Turn::text(RIGHT)]);
    let project = billing();
    let served = Served::with_llm(&project, &llm);
    let question = json!({"question": QUESTION, "conversation": "c", "tools": false});
    assert_eq!(served.ask(question.clone()).next().unwrap()["text"], RIGHT);
    assert_eq!(served.ask(question).last().unwrap()["answer"], RIGHT);
}

#[test]
fn a_slow_reply_reaches_the_page_while_it_is_written_in_each_protocol() {
    let (project, gate) = (billing(), Arc::new(Barrier::new(2)));
    let reply = format!("{RIGHT}\n\nInvoices are sent monthly! [1]");
    let deltas = reply.chars().map(|delta| json!({"type": "response.output_text.delta", "delta": delta}));
    let responses = Turn::events(deltas.chain([json!({"type": "response.completed", "response": {}})]));
    let refusal = Turn::error(404, "This model is only supported in v1/responses.");
    for (provider, before, turn) in [
        ("openai", None, Turn::text(&reply)),
        ("anthropic", None, Turn::text(&reply)),
        ("openai", Some(refusal), responses),
    ] {
        let llm = Scripted::new(before.into_iter().chain([turn.trickling_up_to('!', &gate)]));
        let served = Served::start(&project, &llm.args(provider).each_ref().map(String::as_str));
        let mut said = served.ask(json!({"question": QUESTION, "tools": false}));
        let first = said.find(|event| event["type"] == "text").unwrap();
        assert!(first["text"] == RIGHT && first["html"].to_string().contains("data-marker"), "{first}");
        gate.wait();
        let answer = said.last().unwrap();
        assert!(answer["mode"] == "generated" && answer["segments"][1]["kind"] == "stated", "{answer}");
    }
}

#[test]
fn what_only_looks_like_a_notation_stays_text() {
    let nested = format!("${}x{}$", "{".repeat(2000), "}".repeat(2000));
    let cases = [
        ("a == b == c, and `==d==`", "a == b == c, and ==d=="),
        ("==one\n\ntwo==", "==one\ntwo=="),
        ("From $5 to $10, or $HOME/$USER", "From $5 to $10, or $HOME/$USER"),
        (r"$\nosuchcommand{<b>}$", r"\nosuchcommand{&lt;b&gt;}"),
        ("> A [!note] inside", "A [!note] inside"),
        ("<div title=\"a > b\">\nraw <!-- <b> --> &amp; text\n</div>", "raw  &amp; text"),
        (&nested, "x"),
    ];
    let project = Project::indexed_by_keyword(&[("a.md", "a")]);
    let (served, tag) = (Served::start(&project, &[]), regex::Regex::new(r#"<(?:"[^"]*"|[^>])*>"#).unwrap());
    for (note, shown) in cases {
        project.write("a.md", note);
        let document = served.json("/api/document?path=a.md");
        assert_eq!(tag.replace_all(document["html"].as_str().unwrap(), "").trim(), shown, "{document}");
    }
}

#[test]
fn a_page_hears_of_the_first_index_and_of_each_change() {
    let project = Project::new(&[("billing.md", BILLING)]);
    let served = Served::start(&project, &[]);
    let mut states = events(served.get("/api/events"));
    states.find(|state| state["error"].to_string().contains("nothing is indexed")).unwrap();
    project.run(&["index", ".", "--no-embed"]).succeeded();
    let first = states.find(|state| state["files"] == 1).unwrap();

    project.write("billing.md", "Refunds take a week.");
    assert_eq!(
        states.find(|state| state["revision"] != first["revision"]).unwrap()["listing"],
        first["listing"]
    );
    project.write("new.md", "A new note.");
    assert_ne!(states.find(|state| state["files"] == 2).unwrap()["listing"], first["listing"]);
    eventually(|| served.json("/api/status")["embedded"] == 2);
}

#[test]
#[ignore = "takes over a minute; .ci/web runs it"]
fn twenty_clients_search_for_a_minute_during_indexing() {
    const WORDS: [&str; 12] = [
        "refund", "invoice", "backup", "replica", "bridge", "storm", "pool", "queue", "deploy", "leave",
        "card", "log",
    ];
    let words = |random: &mut fastrand::Rng, count| {
        (0..count).map(|_| WORDS[random.usize(..WORDS.len())]).collect::<Vec<_>>().join(" ")
    };
    let project = Project::indexed(&[("billing.md", BILLING)]);
    let served = Served::start(&project, &[]);
    let (started, searches) = (Instant::now(), [AtomicUsize::new(0), AtomicUsize::new(0)]);
    let is_running = || started.elapsed() < Duration::from_secs(60);
    std::thread::scope(|scope| {
        for client in 0..20 {
            let (served, searches) = (&served, &searches[client % 2]);
            let mode = ["keyword", "hybrid"][client % 2];
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(client as u64);
                while is_running() {
                    let found =
                        served.json(&format!("/api/search?q=refund {}&mode={mode}", words(&mut random, 2)));
                    assert!(found["hits"][0].is_object(), "{found}");
                    searches.fetch_add(1, Ordering::Relaxed);
                }
            });
        }
        // New and changed files keep the server's watcher at work, and another process competes with it.
        let mut random = fastrand::Rng::with_seed(20);
        while is_running() {
            for _ in 0..100 {
                project.write(&format!("notes/{}.md", random.usize(..2000)), words(&mut random, 150));
            }
            project.run(&["index", "--no-embed"]).succeeded();
        }
    });
    let status = served.json("/api/status");
    println!(
        "{searches:?} keyword and hybrid searches without an error; {} files, {} embedded",
        status["files"], status["embedded"]
    );
}
