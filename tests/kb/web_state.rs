//! What `kb serve` keeps from one run to the next, and what it says of an index that is not well.

#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
#[cfg(unix)]
use std::os::unix::process::CommandExt;
#[cfg(unix)]
use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};

use crate::generated::{BILLING, QUESTION, RIGHT, billing};
use crate::harness::Project;
use crate::model_services::Hub;
use crate::scripted::{Scripted, Turn};
use crate::web::{Served, events};

#[test]
fn an_address_outlasts_a_restart_but_only_for_its_own_user() {
    let project = billing();
    // Another workspace has the usual port at first, and has given it up by the restart.
    let other = Served::of(billing().start(&["serve"]));
    let earlier = Served::of(project.start(&["serve"])).url;
    drop(other);
    let served = Served::of(project.start(&["serve"]));
    assert!(served.url.port() == earlier.port() && served.url != earlier);
    let files = |url: &reqwest::Url| url.as_str().replace("/?", "/api/files?");
    assert_eq!(served.without_token(&files(&earlier)).status(), 200);

    #[cfg(unix)]
    let key = project.home().join(".config/kb/web-1/key").metadata().unwrap();
    #[cfg(unix)]
    assert_eq!(key.mode() & 0o777, 0o600);
    // Only root can act as another user.
    #[cfg(target_os = "linux")]
    if key.uid() == 0 {
        let as_nobody = |url| {
            let mut curl = Command::new("curl");
            curl.args(["-qs", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", &files(url)]);
            String::from_utf8(curl.uid(65534).output().unwrap().stdout).unwrap()
        };
        assert_eq!([as_nobody(&earlier), as_nobody(&served.url)], ["401", "200"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_browser_is_opened_without_the_secret_of_the_run() {
    let mut project = billing();
    let (browser, opened) = (project.home().join("browser"), project.home().join("opened"));
    std::fs::write(&browser, format!("#!/bin/sh\necho \"$1\" > {}\n", opened.display())).unwrap();
    std::fs::set_permissions(&browser, std::fs::Permissions::from_mode(0o700)).unwrap();
    project.set("BROWSER", &browser);
    let served = Served::start(&project, &["--open"]);
    crate::harness::eventually(|| std::fs::read_to_string(&opened).is_ok_and(|url| url.ends_with('\n')));
    let url = std::fs::read_to_string(&opened).unwrap();
    assert_ne!(url.trim(), served.url.as_str());
    assert_eq!(served.without_token(&url.trim().replace("/?", "/api/files?")).status(), 200);
}

#[test]
fn the_page_and_chat_go_on_with_each_others_conversations() {
    let llm = Scripted::new([Turn::error(401, "no"), Turn::text(RIGHT), Turn::text("Hello.")]);
    let project = billing();
    let served = Served::with_llm(&project, &llm);
    served.ask(json!({"question": "Is anyone there?", "save": true})).for_each(drop);
    assert_eq!(served.json("/api/conversations"), json!({"conversations": [], "can_save": true}));
    project.run(&["chat", "--resume"]).failed_with(&["no saved conversation"]);

    let said: Vec<_> = served.ask(json!({"question": QUESTION, "save": true, "tools": false})).collect();
    let id = said[0]["id"].as_str().unwrap();
    project.run_with_input(&["chat", "--resume", id], "When are invoices sent?\n").succeeded();
    served.ask(json!({"question": "Thanks", "save": true, "conversation": id})).for_each(drop);
    assert!(llm.sent()[2].conversation().contains("When are invoices sent?"));

    let address = format!("/api/conversations/{id}");
    let turns = served.json(&address)["turns"].as_array().unwrap().clone();
    assert_eq!(
        turns.iter().map(|turn| &turn["mode"]).collect::<Vec<_>>(),
        ["generated", "quoted", "generated"]
    );
    assert_eq!(turns[0]["html"], said.last().unwrap()["html"]);
    assert_eq!(turns[2]["markdown"], "Hello. [unchecked]");
    assert_eq!(served.request(Method::DELETE, &address).send().unwrap().status(), 204);
    assert_eq!(served.get(&address).status(), 404);
}

#[test]
fn a_conversation_is_saved_from_when_its_folder_is_indexed() {
    let project = Project::new(&[("billing.md", BILLING)]);
    let served = Served::start(&project, &[]);
    let ask = |id: &Value| {
        let question = json!({"question": "Who won the monthly football cup in Peru?", "save": true, "conversation": id});
        served.ask(question).collect::<Vec<_>>()[0]["id"].clone()
    };
    let unsaved = ask(&Value::Null);
    project.run(&["index", "."]).succeeded();
    let saved = served.json(&format!("/api/conversations/{}", ask(&unsaved).as_str().unwrap()));
    assert!(saved["turns"][0]["nearest"][0]["snippet"].is_array(), "{saved}");
}

#[test]
fn a_saved_answer_is_drawn_anew_from_its_text() {
    let project = billing();
    let save = |id: &str, exchange: Value| {
        project.write(
            &format!(".kb/conversations/{id}.jsonl"),
            format!("{{\"version\":1}}\n{}\n", json!({"exchange": exchange})),
        );
    };
    let reply = "| Plan | Seats | [1]\n| a*b* | 5 | x | [2]\n2. Stop [3] it. [3]\n5. Go ~~home~~. [4]\n\n````\n```\n[1]\n````\n[5]";
    let details = json!({"mode": "quoted", "html": "<img src=x>"});
    save("shapes", json!({"request": "q", "reply": reply, "citations": [], "details": details}));
    save("first-release", json!({"request": "q", "reply": "argv[1] is it. [1][2]", "citations": []}));
    save("markup", json!({"request": "q", "reply": "A Vec<T>, `<b>` and ![x](y).", "citations": []}));
    save("damaged", json!(7));
    let served = Served::start(&project, &[]);
    let html = |id: &str| {
        served.json(&format!("/api/conversations/{id}"))["turns"][0]["html"].as_str().unwrap().to_owned()
    };

    let shapes = html("shapes");
    for part in
        ["<th>Plan</th>", "<td>a*b*</td>", "<td>x <span", "<li value=\"5\">Go <del>home", "Stop [3] it."]
    {
        assert!(shapes.contains(part), "{part}: {shapes}");
    }
    assert_eq!(shapes.matches("data-marker").count(), 5, "{shapes}");
    assert_eq!(html("first-release"), "<p>argv[1] is it. <span data-marker=\"1 2\">[1][2]</span></p>\n");
    assert_eq!(
        served.json("/api/conversations/markup")["turns"][0]["markdown"],
        r"A Vec\<T>, `<b>` and !\[x](y)."
    );
    assert!(served.json("/api/conversations").to_string().contains("line 2: the conversation is damaged"));
}

#[test]
fn marked_lines_are_found_again_by_their_text() {
    let project = Project::indexed_by_keyword(&[(
        "a.txt",
        "limit = 300\r\nsame\r\n退款 is\r\n  wrapped\r\nsame\r\nsame\r\n",
    )]);
    let served = Served::start(&project, &[]);
    for (parameters, expected) in [
        ("lines=1&quote=limit = 30", None),
        ("lines=1&quote=退款 is wrapped", Some((3, 4))),
        ("lines=6&quote=same", Some((6, 6))),
        ("lines=3&quote=same", Some((2, 2))),
        ("lines=1-2&opening=退款 is%0Aedited", Some((3, 4))),
        ("lines=5-99", Some((5, 6))),
        ("lines=0", None),
        ("lines=7", None),
        ("lines=some", None),
    ] {
        let marked = &served.json(&format!("/api/document?path=a.txt&{parameters}"))["marked"];
        assert_eq!(marked["start_line"].as_u64().zip(marked["end_line"].as_u64()), expected, "{parameters}");
    }
}

#[test]
fn an_anchor_keeps_to_its_copy_of_a_text() {
    let project = Project::indexed_by_keyword(&[("a.txt", "a\nsame\nb\nsame\nc\n")]);
    let served = Served::start(&project, &[]);
    let marked =
        |anchor: &str| served.json(&format!("/api/document?path=a.txt&lines=4&quote=same&anchor={anchor}"));
    let anchor = marked("none")["marked"]["anchor"].as_str().unwrap().to_owned();
    for (edited, line) in [
        ("new\nnew\na\nsame\nb\nsame\nc\n", 6),
        ("a\nsame\nnew\nsame\nb\nsame\nc\n", 6),
        ("b\nsame\nc\nsame\nb\n", 2),
        ("x\nx\nx\nsame\nx\nsame\nx\n", 6),
    ] {
        project.write("a.txt", edited);
        assert_eq!(marked(&anchor)["marked"]["start_line"], line, "{edited:?}");
    }
}

#[test]
fn a_link_leads_to_the_note_that_lists_it_as_a_backlink() {
    let note = "[a](Ferry#times) [b](../guide/) [c](../src) [d](ferry.md) [e](gone.md) [f](/) [g](#top)";
    let project = Project::indexed_by_keyword(&[
        ("daily/monday.md", note),
        ("trips/Ferry.md", "# Times\n\nAt noon."),
        ("guide/index.md", "How to sail."),
        ("src/a.py", "a = 1"),
    ]);
    let served = Served::start(&project, &[]);
    let document = served.json("/api/document?path=daily/monday.md");
    let addresses = document["html"].as_str().unwrap().split("href=\"#path=").skip(1);
    assert_eq!(
        addresses.map(|rest| rest.split('"').next().unwrap()).collect::<Vec<_>>(),
        [
            "trips/Ferry.md&amp;heading=times",
            "guide/index.md",
            "src/",
            "trips/Ferry.md",
            "daily/gone.md",
            "./",
            "daily/monday.md&amp;heading=top"
        ]
    );
    for path in ["trips/Ferry.md", "guide/index.md"] {
        let related = served.json(&format!("/api/related?path={path}"));
        assert_eq!(related["links_here"][0]["path"], "daily/monday.md", "{path}");
    }
}

#[test]
fn a_published_collection_is_read_with_its_snapshot_and_without_its_files() {
    let publisher = Project::indexed(&[
        ("billing.md", BILLING),
        ("start.md", "See [money](billing) and ![logo](logo.png)."),
        ("retry.py", "def retry():\n    return 3\n"),
    ]);
    let share = publisher.home().join("share");
    publisher.run(&["publish", share.to_str().unwrap(), "--yes"]).succeeded();
    // A file of the reader's own must not stand in for the publisher's.
    let reader = Project::new(&[("logo.png", "\0")]);
    reader.run(&["collection", "add", "docs", share.to_str().unwrap()]).succeeded();
    let served = Served::start(&reader, &[]);

    let state = events(served.get("/api/events")).find(|state| state["files"] == 3).unwrap();
    assert_eq!(state["snapshots"]["docs"]["number"], 1);
    let document = served.json("/api/document?path=docs://start.md");
    assert_eq!(document["snapshot"], state["snapshots"]["docs"]);
    let html = document["html"].as_str().unwrap();
    assert!(html.contains("#path=docs%3A//billing.md") && !html.contains("src="), "{html}");
    assert_eq!(served.json("/api/related?path=docs://billing.md")["links_here"][0]["path"], "start.md");
    let symbol = served.json("/api/symbol?name=retry&path=docs://retry.py");
    assert!(
        symbol["definitions"][0]["snapshot"]["number"] == 1 && symbol["warnings"] == json!([]),
        "{symbol}"
    );
    assert_eq!(served.json("/api/conversations")["can_save"], false);
    drop(served);
    // The cache is shared with other tests.
    reader.run(&["collection", "remove", "docs"]).succeeded();
}

#[test]
fn vectors_are_counted_whichever_process_makes_them() {
    let project = Project::indexed_by_keyword(&[("billing.md", BILLING)]);
    // As `kb index` in another terminal does.
    let lock = std::fs::File::create(project.path(".kb/index/embed.lock")).unwrap();
    lock.lock().unwrap();
    let served = Served::start(&project, &[]);
    let mut states = events(served.get("/api/events"));
    let waiting = states.find(|state| state["files"] == 1).unwrap();
    assert!(waiting["embedded"] == 0 && waiting["chunks"] != 0, "{waiting}");
    drop(lock);
    states.find(|state| state["embedded"] == waiting["chunks"] && state["progress"].is_null()).unwrap();
}

#[test]
fn a_download_that_is_cut_off_ends_in_a_warning() {
    let mut project = Project::indexed_by_keyword(&[("billing.md", BILLING)]);
    let files = ["config.json", "tokenizer.json", "model.onnx"].map(|file| json!({"rfilename": file}));
    let listing = json!({"sha": "abc", "siblings": files}).to_string();
    let mut replies = [
        format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{listing}", listing.len()),
        format!("HTTP/1.1 200 OK\r\ncontent-length: 9000000\r\n\r\n{}", "x".repeat(5000)),
    ]
    .into_iter();
    let hub = Hub::start(move |_| replies.next().unwrap_or_default().into());
    hub.serve(&mut project);
    let served = Served::start(&project, &[]);
    let failed = events(served.get("/api/events")).find(|state| state["warnings"] != json!([])).unwrap();
    assert!(hub.requests().len() > 2 && failed["progress"].is_null() && failed["embedded"] == 0, "{failed}");
}
