//! `kb mcp`, spoken to as a client does.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::agent::{assert_has, assert_lacks, with_collections};
use crate::harness::{Project, Running, eventually};

pub struct Client {
    server: Running,
    replies: BufReader<ChildStdout>,
}

impl Client {
    pub fn start(project: &Project) -> Self {
        let mut server = project.command(&["mcp"]).stdin(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { server: Running(server), replies };
        let identity = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": identity});
        assert_eq!(client.request("initialize", hello)["result"]["serverInfo"]["name"], "kb");
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.0.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// The very next line must be the reply, so any noise on stdout fails the test.
    fn request(&mut self, method: &str, params: Value) -> Value {
        let id = fastrand::u32(..);
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let reply: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(reply["id"], id);
        reply
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))["result"].take()
    }

    fn search(&mut self, query: &str) -> String {
        self.call("search", json!({"query": query}))["content"][0]["text"].as_str().unwrap().to_owned()
    }
}

const REFUNDS: (&str, &str) =
    ("billing.md", "# Billing\n\nRefunds are granted within 14 days of purchase.\n");

#[test]
fn every_tool_answers_from_a_cold_start() {
    let project = Project::new(&[REFUNDS, ("kb.toml", "sources = [\".\"]"), (".env", "TOKEN=x")]);
    let mut client = Client::start(&project);
    let listed = client.request("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    assert_eq!(
        tools.iter().map(|tool| &tool["name"]).collect::<Vec<_>>(),
        ["search", "read", "grep", "symbol", "outline", "sql", "ask", "verify", "status"]
    );
    assert!(tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
    let mut parameters = tools.iter().flat_map(|tool| tool["inputSchema"]["properties"].as_object().unwrap());
    assert!(parameters.all(|(_, parameter)| parameter["description"].is_string()));
    let size = listed["result"].to_string().len();
    assert!(size < 4000, "the definitions take {size} bytes");

    assert!(client.search("refunds").contains("3|Refunds are granted"));
    let page = client.call("read", json!({"path": "billing.md", "offset": 3}));
    assert_eq!(page["content"][0]["text"], "billing.md:3\n3|Refunds are granted within 14 days of purchase.");
    let answer = client.call("ask", json!({"question": "Within how many days are refunds granted?"}));
    project.assert_in_place(&answer["structuredContent"]["citations"][0], "quote");
    let verified =
        client.call("verify", json!({"text": "Refunds take a week.", "sources": ["billing.md:3"]}));
    assert_eq!(verified["structuredContent"]["status"], "contradicted");
    assert_eq!(client.call("verify", json!({"text": "TOKEN=x", "sources": [".env:1"]}))["isError"], true);
    assert_eq!(client.call("status", json!({}))["structuredContent"]["files"], 2);

    for (tool, arguments) in
        [("read", json!({"path": ".env"})), ("read", json!({"path": ".."})), ("search", json!({}))]
    {
        assert_eq!(client.call(tool, arguments)["isError"], true);
    }
    assert_eq!(client.request("tools/call", json!({"name": "bash"}))["error"]["code"], -32602);
    drop(client.server.0.stdin.take());
    assert!(client.server.0.wait().unwrap().success());
}

#[test]
fn an_agent_finds_its_way_in_code_with_kb_alone() {
    let pool = "class Pool:\n    def drain(self):\n        \"\"\"Closes all.\"\"\"\n        self.idle = []\n";
    let project = Project::indexed_by_keyword(&[
        ("src/pool.py", pool),
        ("src/app.py", "def stop(pool: Pool):\n    pool.drain()\n"),
        ("log:1", "A name with a colon."),
    ]);
    let mut client = Client::start(&project);
    for (tool, arguments, expected) in [
        (
            "outline",
            json!({"path": "src"}),
            "src/pool.py:1-4 (1 refer to it) Pool\nsrc/app.py:1-2 (0 refer to it) stop",
        ),
        ("outline", json!({"path": "src/pool.py"}), "1-4 class Pool\n  2-4 method drain"),
        (
            "symbol",
            json!({"name": "drain"}),
            "src/pool.py:2-3 method Pool > drain, which ends on line 4\n2|    def drain(self):\n\
             3|        \"\"\"Closes all.\"\"\"\nsrc/app.py:2 in stop\n2|    pool.drain()",
        ),
        ("grep", json!({"pattern": "idle ="}), "src/pool.py:4\n4|        self.idle = []"),
        (
            "read",
            json!({"path": "src/app.py:1-2"}),
            "src/app.py:1-2\n1|def stop(pool: Pool):\n2|    pool.drain()",
        ),
        (
            "read",
            json!({"path": "src/app.py:2 (sheet Costs (2), row 1)"}),
            "src/app.py:2\n2|    pool.drain()",
        ),
        ("read", json!({"path": "log:1"}), "log:1:1\n1|A name with a colon."),
        (
            "read",
            json!({"path": "src/app.py:2-1"}),
            "error: the lines of src/app.py:2-1 end before they start",
        ),
    ] {
        assert_eq!(client.call(tool, arguments)["content"][0]["text"], expected);
    }
}

#[test]
fn it_follows_the_files_and_other_processes() {
    let project = Project::new(&[REFUNDS, ("../more/island.md", "Zanzibar is an island.\n")]);
    project.run(&["index", "."]).succeeded();
    let mut client = Client::start(&project);
    assert!(client.search("refunds").contains("14 days"));
    project.write(REFUNDS.0, REFUNDS.1.replace("14", "30"));
    assert!(!client.search("refunds").contains("14 days"));
    eventually(|| client.search("refunds").contains("30 days"));
    project.run(&["index", "../more"]).succeeded();
    eventually(|| client.search("zanzibar").contains("island.md"));

    project.write("old.txt", b"\xC1\xAC\xBD\xD3\xB3\xD8");
    project.write("kb.toml", "encoding = { 'old.txt' = 'gbk' }");
    eventually(|| client.search("连接").contains("连接池"));
}

#[test]
fn a_client_is_told_what_a_result_may_lack() {
    let project = Project::indexed(&[REFUNDS]);
    let lock = std::fs::File::open(project.path(".kb/index/write.lock")).unwrap();
    lock.lock().unwrap();
    project.write(REFUNDS.0, REFUNDS.1.replace("14", "30"));
    let mut client = Client::start(&project);
    assert!(client.search("refunds").contains("warning: the latest changes to files are left out"));
    let answer = client.call("ask", json!({"question": "Within how many days are refunds granted?"}));
    assert!(answer["structuredContent"]["warnings"][0].as_str().unwrap().contains("left out"), "{answer}");
}

#[test]
fn two_editors_and_a_terminal_query_while_one_process_embeds() {
    let project = Project::indexed(&[REFUNDS, ("kb.toml", "model = 'english'")]);
    project.write("long.md", crate::harness::prose(&mut fastrand::Rng::with_seed(8), 30_000));
    project.run(&["index", "--no-embed"]).succeeded();
    let _embedder = project.start(&["index"]);
    let mut editors = [Client::start(&project), Client::start(&project)];
    for days in 20..24 {
        let fact = format!("within {days} days");
        project.write(REFUNDS.0, REFUNDS.1.replace("within 14 days", &fact));
        // Whoever finds the write lock taken leaves the file out rather than wait, but never shows its old text.
        let is_current = |shown: String| {
            assert!(!shown.contains("within") || shown.contains(&fact), "{shown}");
            shown.contains(&fact)
        };
        editors.iter_mut().for_each(|editor| eventually(|| is_current(editor.search("refunds granted"))));
        eventually(|| is_current(project.run(&["search", "refunds granted", "--no-rerank"]).stdout));
    }
    let embedded = || project.status()["embedded"].as_u64().unwrap();
    eventually(|| embedded() > 1);
    assert!(embedded() < 30_000, "the queries were to be answered before embedding ended");
}

#[test]
fn search_and_ask_take_filters() {
    let gifts =
        "---\ndate: 2026-03-01\nstatus: draft\n---\nRefunds for gifts are granted within 30 days. #shop";
    let project = Project::indexed_by_keyword(&[REFUNDS, ("gifts.md", gifts)]);
    let mut client = Client::start(&project);
    let filtered =
        json!({"query": "", "tag": "shop", "until": "2026-03", "since": "", "where": "status=draft"});
    let listed = client.call("search", filtered).to_string();
    assert!(listed.contains("gifts.md") && !listed.contains("billing.md"), "{listed}");
    let question = json!({"question": "Within how many days are refunds granted?", "tag": "shop"});
    assert_eq!(client.call("ask", question)["structuredContent"]["citations"][0]["path"], "gifts.md");
    let refused = client.call("search", json!({"query": "refunds", "since": "soon"}));
    assert!(refused["isError"] == true && refused.to_string().contains("2026-03-01"), "{refused}");
}

#[test]
fn a_result_names_its_snapshot_and_says_when_that_is_offline() {
    let project = with_collections();
    let mut client = Client::start(&project);
    let found = client.search("refunds");
    assert_has(&found, &["docs://docs/billing.md:", "(docs is snapshot 1 of 20"]);
    assert_lacks(&found, &["offline"]);
    let status = client.call("status", json!({}));
    let collections = &status["structuredContent"]["collections"];
    assert_eq!(collections[0]["snapshot"]["number"], 1, "{status}");
    assert_eq!((&collections[1]["name"], &collections[1]["files"]), (&json!("notes"), &json!(2)));

    std::fs::remove_dir_all(project.home().join("share")).unwrap();
    for (tool, arguments) in [
        ("search", json!({"query": "refunds", "glob": "docs://"})),
        ("grep", json!({"pattern": "refunds"})),
        ("read", json!({"path": "docs://docs/billing.md"})),
    ] {
        let result = client.call(tool, arguments).to_string();
        assert_has(&result, &["14 days", "(docs is snapshot 1 of 20", "; offline"]);
    }
    drop(client);
    std::fs::rename(project.path("../vault"), project.path("../away")).unwrap();
    let result = Client::start(&project).call("grep", json!({"pattern": "dinghy"})).to_string();
    assert_has(&result, &["warning: the collection notes is left out", "no matches"]);
}

#[test]
fn a_schema_has_only_what_every_provider_takes() {
    let listed = Client::start(&Project::new(&[REFUNDS])).request("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    let schema = |name: &str| &tools.iter().find(|tool| tool["name"] == name).unwrap()["inputSchema"];
    assert_eq!(*schema("status"), json!({"type": "object", "properties": {}, "required": []}));
    assert_eq!(schema("search")["required"], json!(["query"]));
    assert_eq!(
        schema("search")["properties"]["limit"],
        json!({"type": "integer", "description": "How many hits"})
    );
    assert_eq!(schema("verify")["properties"]["sources"]["items"], json!({"type": "string"}));
    let arguments = tools.iter().flat_map(|tool| tool["inputSchema"]["properties"].as_object().unwrap());
    for (name, argument) in arguments {
        assert!(argument["type"].is_string() && argument["description"].is_string(), "{name}: {argument}");
    }
}

#[test]
fn a_long_result_is_cut_and_keeps_the_claims_that_failed() {
    let facts: String = (1..=300).map(|bay| format!("Bay {bay} holds {} crates.\n\n", 1000 + bay)).collect();
    let mut project = Project::new(&[("bays.md", &facts)]);
    project.set("KB_CHECKER", "none");
    let text = format!("{facts}Bay 7 holds 9999 crates.");
    let result = Client::start(&project).call("verify", json!({"text": text, "sources": ["bays.md"]}));
    let verification = &result["structuredContent"];
    assert_eq!(verification["claims"][0]["text"], "Bay 7 holds 9999 crates.", "{result}");
    assert!((50..300).contains(&verification["claims"].as_array().unwrap().len()));
    assert!(verification["warnings"].to_string().contains("cut to fit"));
    assert!(result["content"][0]["text"].as_str().unwrap().len() < 40_000);
}
