//! Embedding on one server or a pool: all are kept busy, one may fail, and models are never mixed.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Conversation, Project};
use crate::model_services::{Hub, forget_identity, read_request, reply};

/// Beside the sentence that shows which model a server has.
const PER_REQUEST: usize = 31;
const PARTS: usize = 20 * PER_REQUEST;

/// What a server does with a request.
enum Turn {
    /// Gives the vectors of the model with this name.
    Embed(&'static str),
    Refuse(&'static str),
    HangUp,
}

/// A server that takes requests side by side. `turn` is told whether a request is for the project's passages.
fn server(turn: impl Fn(bool) -> Turn + Send + Sync + 'static) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, turn) = (format!("http://{}/v1", listener.local_addr().unwrap()), Arc::new(turn));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let turn = turn.clone();
            std::thread::spawn(move || {
                let request = read_request(&stream);
                let _ = stream.write_all(&match turn(request.contains("Part ")) {
                    Turn::Embed(model) => vectors(model, request.lines().last().unwrap_or_default()),
                    Turn::Refuse(status) => reply(status, ""),
                    Turn::HangUp => Vec::new(),
                });
            });
        }
    });
    address
}

pub fn server_of(model: &'static str) -> String {
    server(move |_| Turn::Embed(model))
}

/// A text's vector depends on its last word alone, so a query can name the one passage that must match it.
fn vectors(model: &str, body: &str) -> Vec<u8> {
    let vector = |text: &Value| {
        let word = text.as_str().unwrap().split_whitespace().last().unwrap();
        let hash = blake3::hash(format!("{model} {word}").as_bytes());
        json!({"embedding": hash.as_bytes().map(|byte| i32::from(byte) - 128)})
    };
    let body: Value = serde_json::from_str(body).unwrap_or_default();
    reply(
        "200 OK",
        json!({"data": Vec::from_iter(body["input"].as_array().into_iter().flatten().map(vector))}),
    )
}

/// A server that takes this many requests for passages, and is then gone.
fn dying_after(requests: usize) -> String {
    let seen = AtomicUsize::new(0);
    server(move |is_passages| match seen.fetch_add(usize::from(is_passages), SeqCst) {
        earlier if earlier + usize::from(is_passages) > requests => Turn::HangUp,
        _ => Turn::Embed("toy"),
    })
}

fn project(addresses: &str) -> Project {
    let text: String = (0..PARTS).map(|at| format!("# Part {at}\n\nword{at}\n\n")).collect();
    let mut project = Project::new(&[("parts.md", &text)]);
    project.set("KB_EMBEDDINGS_URL", addresses);
    project.set("KB_RERANKER", "none");
    project
}

const INDEX: &[&str] = &["index", "--model", "server:toy", "--json"];

#[track_caller]
fn assert_each_has_its_own_vector(project: &Project) {
    let queries: String = (0..PARTS).step_by(31).map(|at| format!("word{at}\n")).collect();
    let run = project.run_with_input(&["search", "--batch", "--mode", "vector", "-n", "1"], &queries);
    let titles: Vec<_> = run.json_lines().iter().map(|result| result["hits"][0]["title"].clone()).collect();
    assert_eq!(
        titles,
        Vec::from_iter((0..PARTS).step_by(31).map(|at| json!(format!("Part {at}")))),
        "{run:?}"
    );
}

#[test]
fn each_server_of_a_pool_is_given_as_many_requests_as_it_may_have_and_no_more() {
    // For each server, the requests that it has now and the most that it had.
    let loads = Arc::new((Mutex::new([(0, 0); 3]), Condvar::new()));
    let addresses = [0, 1, 2].map(|member| {
        let loads = loads.clone();
        server(move |is_passages| {
            if is_passages {
                let mut load = loads.0.lock().unwrap();
                load[member].0 += 1;
                load[member].1 = load[member].1.max(load[member].0);
                loads.1.notify_all();
                // None answers until all are full. The limit only ends a failing test.
                let has_room = |load: &mut [(usize, usize); 3]| load.iter().any(|&(_, most)| most < 2);
                let (mut load, _) =
                    loads.1.wait_timeout_while(load, Duration::from_secs(20), has_room).unwrap();
                load[member].0 -= 1;
            }
            Turn::Embed("toy")
        })
    });
    let project = project("");
    project
        .write_user_config(&format!("embeddings_url = '{}'\nembeddings_requests = 2", addresses.join(", ")));
    assert_eq!(project.run(INDEX).succeeded().json()["embedded"], PARTS);
    assert_eq!(*loads.0.lock().unwrap(), [(0, 2); 3]);
    assert_each_has_its_own_vector(&project);
}

#[test]
fn the_rest_of_a_pool_takes_over_from_a_server_that_dies() {
    let dying = dying_after(1);
    let project = project(&format!("{dying},{}", server(|_| Turn::Embed("toy"))));
    let run = project.run(INDEX).succeeded();
    assert_eq!(run.json()["embedded"], PARTS);
    assert_eq!(run.stderr.matches(&format!("{dying}/embeddings does not answer")).count(), 1, "{run:?}");
    assert_each_has_its_own_vector(&project);
}

#[test]
fn a_lone_server_that_breaks_off_is_asked_again() {
    let seen = AtomicUsize::new(0);
    let project = project(&server(move |is_passages| match is_passages && seen.fetch_add(1, SeqCst) == 5 {
        true => Turn::HangUp,
        false => Turn::Embed("toy"),
    }));
    assert_eq!(project.run(INDEX).succeeded().json()["embedded"], PARTS);
    assert_each_has_its_own_vector(&project);
}

#[test]
fn no_request_comes_before_the_time_that_a_server_names() {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let log = arrivals.clone();
    let mut project = project(&server(move |is_passages| {
        let mut log = log.lock().unwrap();
        log.extend(is_passages.then(Instant::now));
        if is_passages && log.len() == 1 {
            Turn::Refuse("429 Busy\r\nretry-after: 1")
        } else {
            Turn::Embed("toy")
        }
    }));
    project.set("KB_EMBEDDINGS_REQUESTS", "1");
    assert_eq!(project.run(INDEX).succeeded().json()["embedded"], PARTS);
    let arrivals = arrivals.lock().unwrap();
    assert!(arrivals.len() == 21 && arrivals[1] - arrivals[0] >= Duration::from_secs(1), "{arrivals:?}");
}

#[test]
fn a_run_that_cannot_go_on_keeps_what_it_has() {
    let seen = AtomicUsize::new(0);
    let mut project =
        project(&server(move |is_passages| match is_passages && seen.fetch_add(1, SeqCst) == 3 {
            true => Turn::Refuse("429 Quota\r\nretry-after: 86400"),
            false => Turn::Embed("toy"),
        }));
    project.set("KB_EMBEDDINGS_REQUESTS", "1");
    project.run(INDEX).failed_with(&["cannot embed at", "429"]);
    assert_eq!(project.run(&["index", "--json"]).succeeded().json()["embedded"], PARTS - 3 * PER_REQUEST);
    assert_each_has_its_own_vector(&project);
}

#[test]
fn servers_with_different_models_are_refused() {
    let (first, second) = (server(|_| Turn::Embed("toy")), server(|_| Turn::Embed("impostor")));
    let mut project = project(&format!("{first},{second}"));
    project.run(INDEX).failed_with(&[&first, &second, "another model"]);

    // The index was begun by one server, and only the other is up now.
    project.set("KB_EMBEDDINGS_URL", &first);
    project.run(INDEX).succeeded();
    project.write("more.md", "Another part.");
    project.set("KB_EMBEDDINGS_URL", format!("{},{second}", server(|_| Turn::HangUp)));
    let run = project.run(&["index"]);
    assert!(run.stderr.contains("server:toy has changed since it made the index"), "{run:?}");
    project.set("KB_EMBEDDINGS_URL", &first);
    assert_eq!(project.run(&["index", "--json"]).succeeded().json()["embedded"], 1);
}

#[test]
fn a_server_that_comes_back_with_another_model_is_refused() {
    let seen = AtomicUsize::new(0);
    let mut project =
        project(&server(move |is_passages| match seen.fetch_add(usize::from(is_passages), SeqCst) {
            0 if is_passages => Turn::HangUp,
            0 => Turn::Embed("toy"),
            _ => Turn::Embed("impostor"),
        }));
    project.set("KB_EMBEDDINGS_REQUESTS", "1");
    project.run(INDEX).failed_with(&["another model than it did before"]);
}

/// A lone server, and the name of the model that it has for now.
fn switchable() -> (String, Arc<Mutex<&'static str>>) {
    let model = Arc::new(Mutex::new("toy"));
    let current = model.clone();
    (server(move |_| Turn::Embed(*current.lock().unwrap())), model)
}

#[test]
fn a_model_that_changes_under_its_name_is_noticed_by_runs_queries_and_readers() {
    for is_on_record in [true, false] {
        let (address, model) = switchable();
        let project = project(&address);
        project.run(INDEX).succeeded();
        let share = project.home().join("share").display().to_string();
        project.run(&["publish", &share, "--yes"]).succeeded();
        project.run(&["collection", "add", "team", &share]).succeeded();
        if !is_on_record {
            forget_identity(&project);
        }
        *model.lock().unwrap() = "impostor";
        let by_meaning = ["search", "word7", "--mode", "vector"];
        project.run(&by_meaning).failed_with(&["server:toy has changed", "--rebuild"]);
        project.run(&[&by_meaning[..], &["--in", "team"]].concat()).failed_with(&["server:toy has changed"]);
        project.write("more.md", "Another one.");
        project.run(INDEX).failed_with(&["server:toy has changed"]);
        assert_eq!(project.status()["embedded"], PARTS);

        project.run(&["index", "--rebuild"]).succeeded();
        assert_each_has_its_own_vector(&project);
        assert_eq!(project.run(&["publish", &share, "--yes", "--json"]).succeeded().json()["changed"], 1);
    }
}

#[test]
fn a_model_that_changes_between_two_requests_is_noticed() {
    let seen = AtomicUsize::new(0);
    let mut halfway =
        project(&server(move |is_passages| match seen.fetch_add(usize::from(is_passages), SeqCst) {
            0..3 => Turn::Embed("toy"),
            _ => Turn::Embed("impostor"),
        }));
    halfway.set("KB_EMBEDDINGS_REQUESTS", "1");
    halfway.run(INDEX).failed_with(&["another model than it did before"]);
    assert_eq!(halfway.status()["embedded"], 3 * PER_REQUEST);

    // A process that stays running goes on once the index has been rebuilt.
    let (address, model) = switchable();
    let project = project(&address);
    project.run(INDEX).succeeded();
    let mut searcher = Conversation::start(&project, &["search", "--batch", "--mode", "vector"]);
    assert_eq!(searcher.ask("word7")["hits"][0]["title"], "Part 7");
    *model.lock().unwrap() = "impostor";
    assert!(searcher.ask("word7")["error"].is_string());
    project.run(&["index", "--rebuild"]).succeeded();
    assert_eq!(searcher.ask("word7")["hits"][0]["title"], "Part 7");
}

/// A server that answers with whatever `refusal` says of a request's texts.
fn choosy(refusal: impl Fn(&[String]) -> Option<(&'static str, &'static str)> + Send + 'static) -> Hub {
    Hub::start(move |request| {
        // A request that kb has given up on may have no body.
        let body = request.lines().last().unwrap_or_default();
        let input = serde_json::from_str::<Value>(body).unwrap_or_default()["input"].take();
        let texts: Vec<String> = serde_json::from_value(input).unwrap_or_default();
        refusal(&texts).map_or_else(|| vectors("toy", body), |(status, words)| reply(status, words))
    })
}

#[test]
fn a_batch_that_is_refused_is_halved_and_later_ones_stay_small() {
    for (most, status, most_requests) in [(10, "400 Bad Request", PARTS / 6), (1, "413 Too Large", 4 * PARTS)]
    {
        let server = choosy(move |texts| (texts.len() > most).then_some((status, "batch size is invalid")));
        let project = project(&server.address);
        assert_eq!(project.run(INDEX).succeeded().json()["embedded"], PARTS);
        assert!(server.requests().len() <= most_requests, "{}", server.requests().len());
        assert_each_has_its_own_vector(&project);
    }
}

#[test]
fn a_batch_that_is_only_cut_to_the_known_size_does_not_lower_it() {
    let server = choosy(|texts| (texts.len() > 10).then_some(("400 Bad Request", "batch size is invalid")));
    let project = project(&server.address);
    project.run(INDEX).succeeded();
    let mut searcher = Conversation::start(&project, &["search", "--batch", "--mode", "vector"]);
    let mut requests_for = |file: &str, parts: usize| {
        let before = server.requests().len();
        project.write(file, (0..parts).map(|at| format!("# {file} {at}\n\ntext\n\n")).collect::<String>());
        searcher.ask("word7");
        server.requests()[before..].iter().filter(|request| request.contains(file)).count()
    };
    requests_for("a.md", PER_REQUEST);
    assert_eq!([requests_for("b.md", 9), requests_for("c.md", 8)], [2, 1]);
}

#[test]
fn a_text_that_is_too_long_is_embedded_in_parts() {
    let words = r#"{"error":{"code":500,"message":"input (860 tokens) is too large to process"}}"#;
    let server =
        choosy(move |texts| texts.iter().any(|text| text.len() > 600).then_some(("500 Error", words)));
    let project = project(&server.address);
    project.write("rows.csv", format!("name,notes\nAda,{}finale\n", "and so on ".repeat(200)));
    let report = project.run(INDEX).succeeded().json();
    assert_eq!(report["embedded"], report["chunks"]);
    // The other batches are as large as ever.
    assert!(server.requests().len() < 70, "{}", server.requests().len());
    assert_eq!(project.search("finale", &["--mode", "vector"])[0]["path"], "rows.csv");
    assert_eq!(project.search(&"word7 ".repeat(300), &["--mode", "vector"])[0]["title"], "Part 7");
}

#[test]
fn a_text_that_is_refused_outright_is_named_and_holds_up_no_other() {
    let is_banned = |text: &String| text.ends_with("word0");
    let server = choosy(move |texts| texts.iter().any(is_banned).then_some(("400 Bad Request", "not that")));
    let run = project(&server.address).run(INDEX).succeeded();
    assert_eq!(run.json()["embedded"], PARTS - 1);
    assert!(run.stderr.contains("not that") && run.stderr.contains("refuses parts.md:1,"), "{run:?}");

    // One that has begun to refuse everything is not sent ever smaller requests.
    let has_begun = AtomicUsize::new(0);
    let server = choosy(move |texts| {
        let is_passages = texts.iter().any(|text| text.contains("Part "));
        (has_begun.fetch_or(is_passages.into(), SeqCst) == 1 || is_passages)
            .then_some(("400 Bad Request", "pay up"))
    });
    project(&server.address).run(INDEX).failed_with(&["pay up"]);
    assert!(server.requests().len() < 100, "{}", server.requests().len());
}

#[test]
fn settings_that_make_no_sense_are_named() {
    let mut project = project("gpu-box:8080");
    project.run(INDEX).failed_with(&["\"gpu-box:8080\" is not the address"]);
    project.set("KB_EMBEDDINGS_URL", server(|_| Turn::Embed("toy")));
    project.set("KB_EMBEDDINGS_REQUESTS", "0");
    project.run(INDEX).failed_with(&["KB_EMBEDDINGS_REQUESTS", "from 1 to 256"]);
}

#[test]
fn no_message_repeats_a_password_or_a_key_in_an_address() {
    let address = server(|_| Turn::Refuse("401 Unauthorized"));
    let mut project = project("");
    for (given, shown) in [
        (
            format!("{}?key=hunter2", address.replace("://", "://me:hunter2@")),
            format!("{address}/embeddings: "),
        ),
        ("me:hunter2@gpu-box".to_owned(), "\"gpu-box\" is not the address".to_owned()),
    ] {
        project.set("KB_EMBEDDINGS_URL", given);
        let run = project.run(INDEX).failed_with(&[&shown]);
        assert!(!run.stderr.contains("hunter2"), "{run:?}");
    }
}
