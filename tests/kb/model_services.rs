//! The hub, pip, ONNX Runtime and embedding servers, as they really behave.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::harness::{Project, files_under};

const NOTE: (&str, &str) = ("a.md", "Puppies need a walk twice a day.");

/// A server on loopback that answers each request with exactly the bytes that it is given, and hangs up.
pub struct Hub {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    pub fn start(mut respond: impl FnMut(&str) -> Vec<u8> + Send + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let hub =
            Self { address: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let log = hub.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let request = read_request(&stream);
                log.lock().unwrap().push(request.clone());
                let _ = (&stream).write_all(&respond(&request));
            }
        });
        hub
    }

    /// Makes it the project's hub, with an empty cache.
    pub fn serve(&self, project: &mut Project) {
        project.set("KB_CACHE_DIR", project.home().join("cache"));
        project.set("HF_ENDPOINT", &self.address);
        ["HF_HOME", "HF_HUB_CACHE", "HF_TOKEN"].iter().for_each(|variable| project.set(variable, ""));
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// Its head and its body.
pub fn read_request(stream: &std::net::TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut request = head.join("\n") + "\n";
    reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
    request
}

pub fn reply(status: &str, body: impl std::fmt::Display) -> Vec<u8> {
    let body = body.to_string();
    format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into()
}

/// Makes an index look as those do that have no record of their server's model.
pub fn forget_identity(project: &Project) {
    let file = ".kb/index/kb-index.json";
    let mut manifest: serde_json::Value = serde_json::from_str(&project.read(file)).unwrap();
    manifest["current"]["model"].as_object_mut().unwrap().remove("identity");
    project.write(file, manifest.to_string());
}

fn vectors(request: &str) -> Vec<u8> {
    let body: serde_json::Value = serde_json::from_str(request.lines().last().unwrap()).unwrap();
    reply(
        "200 OK",
        json!({"data": vec![json!({"embedding": [1, 0]}); body["input"].as_array().unwrap().len()]}),
    )
}

#[test]
fn a_download_goes_on_where_it_broke_off() {
    let files = ["config.json", "tokenizer.json", "model.onnx"].map(|file| json!({"rfilename": file}));
    let listing = json!({"sha": "abc", "siblings": files});
    let cut_short =
        |status: &str, body: &str| format!("HTTP/1.1 {status}\r\ncontent-length: 9\r\n\r\n{body}").into();
    let mut parts = vec![
        cut_short("200 OK", "abc"),
        cut_short("206 Partial\r\ncontent-range: bytes 3-8/9", "def"),
        reply("503 Down", ""),
        reply("206 Partial\r\ncontent-range: bytes 6-8/9", "ghi"),
    ]
    .into_iter();
    let hub = Hub::start(move |request| match request {
        _ if request.contains("/api/models") => reply("200 OK", &listing),
        _ if request.starts_with("HEAD") => {
            b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 90868376\r\n\r\n".into()
        }
        _ if request.contains("model.onnx") => parts.next().unwrap(),
        _ => reply("200 OK", "{}"),
    });
    let mut project = Project::new(&[]);
    hub.serve(&mut project);
    project.set("ORT_DYLIB_PATH", project.home().join("absent"));
    let broken_off = project.run(&["models", "fetch", "a/b"]).failed_with(&["cannot download"]);
    assert!(broken_off.stderr.contains("downloading a/b (91 MB) once"), "{broken_off:?}");
    project.run(&["models", "fetch", "a/b"]).failed_with(&["ONNX Runtime"]);
    assert_eq!(project.read("../home/cache/models/a--b/model.onnx"), "abcdefghi");
}

#[test]
fn a_mirror_gets_the_token_only_for_a_model_that_it_refuses_without() {
    let hub = Hub::start(|request| match request {
        _ if request.contains("/private") && !request.contains("Bearer") => reply("401 Unauthorized", ""),
        _ => reply("200 OK", json!({"sha": "abc", "siblings": [{"rfilename": "config.json"}]})),
    });
    let mut project = Project::new(&[("../home/xdg/huggingface/token", "hf_saved\n")]);
    hub.serve(&mut project);
    project.set("XDG_CACHE_HOME", project.home().join("xdg"));
    let is_sent = |project: &Project, model: &str, token: &str| {
        project.run(&["models", "fetch", model]);
        let downloads =
            hub.requests().into_iter().filter(|request| request.contains(&format!("/{model}/resolve")));
        downloads.map(|request| request.contains(token)).max().unwrap()
    };
    assert!(is_sent(&project, "a/private", "Bearer hf_saved\n"));
    project.set("HF_TOKEN", "hf_given");
    assert!(is_sent(&project, "b/private", "Bearer hf_given\n"));
    assert!(!is_sent(&project, "a/public", "Bearer"));
}

#[test]
fn offline_the_hub_is_not_asked_and_hugging_faces_cache_is_used() {
    let (hub, mut project) = (Hub::start(|_| reply("503 Down", "")), Project::new(&[]));
    hub.serve(&mut project);
    project.set("XDG_CACHE_HOME", project.home().join("xdg"));
    project.set("ORT_DYLIB_PATH", project.home().join("absent"));
    project.set("HF_HUB_OFFLINE", "1");
    project.run(&["models", "fetch", "a/b"]).failed_with(&["HF_HUB_OFFLINE"]);

    let cached = "../home/xdg/huggingface/hub/models--a--b";
    project.write(&format!("{cached}/refs/main"), "abc");
    for file in ["config.json", "tokenizer.json", "model.onnx", "1_Pooling/config.json"] {
        project.write(&format!("{cached}/snapshots/abc/{file}"), "{}");
    }
    project.run(&["models", "fetch", "a/b"]).failed_with(&["ONNX Runtime"]);
    assert!(project.run(&["models"]).stdout.contains("a/b") && hub.requests().is_empty());
}

#[test]
fn the_runtime_is_fetched_whichever_python_the_user_has() {
    let mut project = Project::new(&[]);
    let platform = match cfg!(target_os = "macos") {
        true => "macosx_10_9_universal2".to_owned(),
        false => format!("linux_{}", std::env::consts::ARCH),
    };
    let mut wheel = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, contents) in [
        ("onnxruntime/capi/libonnxruntime.so.1", "not a library"),
        (
            "onnxruntime-1.32.0.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: onnxruntime\nVersion: 1.32.0\nRequires-Python: >=3.11",
        ),
        ("onnxruntime-1.32.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false"),
        ("onnxruntime-1.32.0.dist-info/RECORD", ""),
    ] {
        wheel
            .start_file(
                name,
                zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
            )
            .unwrap();
        wheel.write_all(contents.as_bytes()).unwrap();
    }
    project.write(
        &format!("wheels/onnxruntime-1.32.0-cp312-cp312-{platform}.whl"),
        wheel.finish().unwrap().into_inner(),
    );
    for file in ["config.json", "tokenizer.json", "model.onnx"] {
        project.write(&format!("model/{file}"), "{}");
    }
    project.set("KB_CACHE_DIR", project.home().join("cache"));
    project.set("PIP_FIND_LINKS", project.path("wheels"));
    for (variable, value) in [("PIP_NO_INDEX", "1"), ("PIP_PYTHON_VERSION", "3.9"), ("ORT_DYLIB_PATH", "")] {
        project.set(variable, value);
    }
    // A machine that has the library on its own has nothing to fetch.
    let run = project.run(&["models", "fetch", "./model"]);
    assert!(run.status == 0 || run.stderr.contains("cannot load ONNX Runtime"), "{run:?}");
}

#[test]
fn the_runtime_makes_no_device_identifier_for_its_telemetry() {
    let mut project = Project::new(&[NOTE]);
    // It keeps quiet where it believes that it is being tested.
    for variable in ["ORT_DISABLE_TELEMETRY", "CI", "GITHUB_ACTIONS"] {
        project.set(variable, "");
    }
    assert_eq!(project.run(&["index", "--json"]).succeeded().json()["embedded"], 1);
    assert_eq!(files_under(&project.home()), Vec::<std::path::PathBuf>::new());
}

#[test]
fn an_embedding_server_is_waited_for_and_reached_directly() {
    let mut statuses = ["", "", "", "429 Busy\r\nretry-after: 0", "503 Busy"].into_iter();
    let server = Hub::start(move |request| {
        statuses
            .next()
            .filter(|status| !status.is_empty())
            .map_or_else(|| vectors(request), |status| reply(status, ""))
    });
    let bystander = Hub::start(vectors);
    let mut project = Project::new(&[NOTE]);
    for (variable, value) in [
        ("KB_EMBEDDINGS_URL", &*server.address),
        ("http_proxy", &bystander.address),
        ("HTTP_PROXY", &bystander.address),
        ("NO_PROXY", ""),
        ("no_proxy", ""),
    ] {
        project.set(variable, value);
    }
    assert_eq!(project.run(&["index", "--model", "server:toy", "--json"]).succeeded().json()["embedded"], 1);

    let elsewhere = format!("307 Moved\r\nlocation: {}", bystander.address);
    project.set("KB_EMBEDDINGS_URL", Hub::start(move |_| reply(&elsewhere, "")).address);
    project.run(&["index", "--model", "server:other"]).failed_with(&["redirects"]);
    assert!(bystander.requests().is_empty());
}

#[test]
fn e5_instruct_gets_its_own_prefixes_unless_the_index_was_made_with_e5s() {
    let (server, mut project) = (Hub::start(vectors), Project::new(&[NOTE]));
    project.set("KB_EMBEDDINGS_URL", &server.address);
    project.run(&["index", "--model", "server:multilingual-e5-large-instruct"]).succeeded();
    assert!(!server.requests().concat().contains("passage: "));
    let query_sent = || {
        project.run(&["search", "dog", "--mode", "vector"]).succeeded();
        server.requests().into_iter().rfind(|request| request.contains("dog")).unwrap()
    };
    assert!(query_sent().contains(r#"answer the query\nQuery: dog""#));
    forget_identity(&project);
    let manifest = ".kb/index/kb-index.json";
    project.write(manifest, project.read(manifest).replace("server-2-instruct", "server-2"));
    assert!(query_sent().contains(r#""query: dog""#));
}

/// What stands before a new passage and before a query, as JSON writes it.
fn prefixes_sent(project: &Project, server: &Hub) -> [String; 2] {
    let word = format!("passage{}", server.requests().len());
    project.write("new.txt", &word);
    project.run(&["search", "dog", "--mode", "vector"]).succeeded();
    [format!("\\n{word}\""), "dog\"".to_owned()].map(|ending| {
        let request = server.requests().into_iter().rfind(|request| request.contains(&ending)).unwrap();
        request.split(&ending).next().unwrap().rsplit('"').next().unwrap().to_owned()
    })
}

#[test]
fn a_served_model_gets_the_prefixes_of_its_family_and_an_index_keeps_its_own() {
    let instruction =
        r"Instruct: Given a web search query, retrieve relevant passages that answer the query\nQuery:";
    let gemma = ["title: none | text: ", "task: search result | query: "];
    let first_arctic = ["", "Represent this sentence for searching relevant passages: "];
    for (model, expected, without_record) in [
        ("Qwen/Qwen3-Embedding-0.6B", ["", instruction], ["", instruction]),
        ("embeddinggemma:300m", gemma, ["", ""]),
        ("snowflake-arctic-embed2", ["", "query: "], ["", "query: "]),
        ("snowflake-arctic-embed-l-v2.0", ["", "query: "], ["", "query: "]),
        ("snowflake-arctic-embed-m-v1.5", first_arctic, first_arctic),
    ] {
        let (server, mut project) = (Hub::start(vectors), Project::new(&[NOTE]));
        project.set("KB_EMBEDDINGS_URL", &server.address);
        project.run(&["index", "--model", &format!("server:{model}")]).succeeded();
        assert_eq!(prefixes_sent(&project, &server), expected);
        forget_identity(&project);
        assert_eq!(prefixes_sent(&project, &server), without_record);
        assert!(project.read(".kb/index/kb-index.json").contains("identity"));
    }
}

#[test]
fn prefixes_can_be_set_and_only_that_of_passages_needs_a_rebuild() {
    let (server, mut project) = (Hub::start(vectors), Project::new(&[NOTE]));
    project.set("KB_EMBEDDINGS_URL", &server.address);
    project.run(&["index", "--model", "server:toy"]).succeeded();
    project.write_user_config("prefixes.toy.query = 'Q: '");
    assert_eq!(prefixes_sent(&project, &server), ["", "Q: "]);
    project.write_user_config("prefixes.toy = { query = 'Q: ', passage = 'P: ' }");
    assert_eq!(prefixes_sent(&project, &server), ["", ""]);
    assert!(project.run(&["search", "dog", "--mode", "vector"]).stderr.contains("--rebuild"));
    project.run(&["index", "--rebuild"]).succeeded();
    // As for the reader of a snapshot, who has no such setting.
    project.write_user_config("");
    assert_eq!(prefixes_sent(&project, &server), ["P: ", "Q: "]);
}
