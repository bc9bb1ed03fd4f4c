//! The MCP client. The tests of other people's servers are run by `.ci/mcp`, which installs them.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use super::*;
use crate::harness::{PROGRAM, Running, eventually, serve};

fn with_servers(project: &Project, servers: Value) {
    project.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    trust(project);
}

/// A server in sh that lists its tools on two pages, and runs `on_call` for any call.
fn shell_server(on_call: &str) -> Value {
    let script = r#"
        reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
        sleep 600 >/dev/null 2>&1 & echo $! > server.pid
        while read -r line; do
            id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
            case $line in
                *'"initialize"'*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}';;
                *'"cursor"'*) reply '{"tools":[{"name":"second.tool","inputSchema":{"type":"object"}}]}';;
                *tools/list*) reply '{"tools":[{"name":"first","inputSchema":{"type":"object"}}],"nextCursor":"more"}';;
                *tools/call*) ON_CALL;;
                *server/discover*) exit;;
            esac
        done"#;
    json!({"command": "sh", "args": ["-c", script.replace("ON_CALL", on_call)]})
}

#[test]
fn a_servers_tools_are_named_by_it_and_need_approval_and_pass_hooks() {
    let mut project = Project::new(&[("../other/billing.md", BILLING.1)]);
    project.set("KB_PROGRAM", PROGRAM);
    let hook = json!({"matcher": "mcp__docs__status", "hooks": [{"command": "echo 'not that' >&2; exit 2"}]});
    project.write(".agents/hooks.json", json!({"hooks": {"PreToolUse": [hook]}}).to_string());
    let arguments = ["-C", "${workspaceFolder}/${UNSET_FOLDER:-../other}", "mcp"];
    with_servers(&project, json!({"docs": {"command": "${env:KB_PROGRAM}", "args": arguments}}));

    let calls = [("mcp__docs__read", json!({"path": "billing.md"})), ("mcp__docs__status", json!({}))];
    assert_has(&results(&project, &[], &calls)[0], &["refused", "--allow mcp__docs__read"]);
    let told = results(&project, &["--allow", "mcp__docs"], &calls);
    assert_has(&told[0], &["5|Refunds are granted"]);
    assert_has(&told[1], &["not that"]);
}

#[test]
fn a_server_that_hangs_or_dies_costs_only_its_own_tools() {
    let mut project = Project::new(&[BILLING]);
    project.set("MCP_TIMEOUT", "5000");
    project.set("MCP_TOOL_TIMEOUT", "3000");
    project.set("OPENAI_API_KEY", "sk-test-123456");
    let servers = json!({
        "absent": {"command": "no-such-program"},
        "broken": {"command": "sh", "args": ["-c", "echo 'no database' >&2"]},
        "silent": {"command": "sleep", "args": ["600"]},
        "hangs": shell_server(":"),
        "dies": shell_server("exit"),
        "good": shell_server(r#"reply "{\"content\":[{\"type\":\"text\",\"text\":\"key=$OPENAI_API_KEY.\"}]}""#),
    });
    with_servers(&project, servers);
    let calls =
        ["mcp__hangs__first", "mcp__dies__first", "mcp__good__second_tool"].map(|name| (name, json!({})));
    let (run, told) = attempt(&project, &["--allow", "mcp__hangs,mcp__dies,mcp__good"], &calls);
    assert_has(
        &run.stderr,
        &["cannot run no-such-program", "no database", "silent is off: it did not answer"],
    );
    for (told, expected) in told.iter().zip(["did not answer within 3 s", "has stopped", "key=."]) {
        assert_has(told, &[expected]);
    }
    eventually(|| !is_running(&project, "server.pid"));
}

#[test]
fn servers_with_and_without_initialize_are_both_reached() {
    let results = json!({
        "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "first", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "pong"}]},
    });
    let result = move |method: &str| {
        let mut result = results.get(method)?.clone();
        (result["resultType"], result["ttlMs"]) = ("complete".into(), 0.into());
        result["cacheScope"] = "private".into();
        Some(result)
    };
    let cases = ["server/discover", "tools/list", "tools/call"]
        .map(|method| format!("*{method}*) reply result '{}';;", result(method).unwrap()));
    let script = r#"
        reply() { printf '{"jsonrpc":"2.0","id":%s,"%s":%s}\n' "$id" "$1" "$2"; }
        while read -r line; do
            id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
            case $line in CASES *) reply error '{"code":-32601,"message":"Method not found"}';; esac
        done"#;
    let url = serve(move |_, body| {
        let request: Value = serde_json::from_str(body).unwrap_or_default();
        match result(request["method"].as_str().unwrap_or_default()) {
            Some(result) => {
                let reply = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
                (200, "application/json", reply.to_string().into())
            }
            None => (400, "text/plain", "unsupported".into()),
        }
    });
    let project = Project::new(&[]);
    let servers = json!({
        "stdio": {"command": "sh", "args": ["-c", script.replace("CASES", &cases.concat())]},
        "http": {"url": url},
        "earlier": shell_server(r#"reply '{"content":[{"type":"text","text":"pong"}]}'"#),
    });
    with_servers(&project, servers);
    let calls =
        ["mcp__stdio__first", "mcp__http__first", "mcp__earlier__first"].map(|name| (name, json!({})));
    let (run, told) = attempt(&project, &["--allow", "mcp__stdio,mcp__http,mcp__earlier"], &calls);
    assert!(told.len() == 3 && told.iter().all(|told| told.contains("pong")), "{told:?} {run:?}");
}

#[test]
fn a_failing_address_is_reported_without_its_secrets() {
    let mut project = Project::new(&[]);
    project.set("WIKI_TOKEN", "hunter2");
    let no_mcp_server = Scripted::new([]);
    let url = format!("{}/mcp?key=${{WIKI_TOKEN}}", no_mcp_server.url());
    with_servers(
        &project,
        json!({"wiki": {"url": url, "headers": {"Authorization": "Bearer ${WIKI_TOKEN}"}}}),
    );
    let (run, _) = attempt(&project, &[], &[]);
    assert_has(&run.stderr, &["the MCP server wiki is off", "404"]);
    assert_lacks(&run.stderr, &["hunter2"]);
}

#[test]
fn a_server_does_not_outlive_a_killed_kb() {
    let project = Project::new(&[]);
    with_servers(&project, json!({"s": shell_server(":")}));
    let llm = Scripted::new([Turn::text("").stalled()]);
    let running = Running(command(&project, &llm, &["agent", "Wait"]).spawn().unwrap());
    eventually(|| !llm.sent().is_empty());
    assert!(is_running(&project, "server.pid"));
    drop(running);
    eventually(|| !is_running(&project, "server.pid"));
}

#[test]
#[ignore = "needs mcp-server-sqlite"]
fn the_agent_explores_a_database_through_mcp_server_sqlite() {
    let project = Project::new(&[]);
    with_servers(&project, json!({"db": {"command": "mcp-server-sqlite", "args": ["--db-path", "shop.db"]}}));
    let query = |tool, query| (tool, json!({"query": query}));
    let calls = [
        query("mcp__db__create_table", "CREATE TABLE fruit (name TEXT, price INTEGER)"),
        query(
            "mcp__db__write_query",
            "INSERT INTO fruit VALUES ('apple', 1), ('荔枝', 2), ('pear', 3), ('quince', 4)",
        ),
    ];
    results(&project, &["--allow", "mcp__db"], &calls);

    let calls = [
        ("mcp__db__list_tables", json!({})),
        ("mcp__db__describe_table", json!({"table_name": "fruit"})),
        query("mcp__db__read_query", "SELECT * FROM fruit LIMIT 3"),
    ];
    let told = results(&project, &["--allow", "mcp__db"], &calls);
    assert_has(&told[0], &["fruit"]);
    assert_has(&told[1], &["price", "INTEGER"]);
    assert_has(&told[2], &["apple", "荔枝", "pear"]);
    assert_lacks(&told[2], &["quince"]);
}

#[test]
#[ignore = "needs @modelcontextprotocol/server-everything"]
fn the_agent_calls_server_everything_over_both_transports() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut http = Command::new("mcp-server-everything");
    http.arg("streamableHttp").env("PORT", port.to_string()).stdout(Stdio::null()).stderr(Stdio::null());
    let _http = Running(http.spawn().unwrap());
    eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());

    let project = Project::new(&[]);
    let url = format!("http://127.0.0.1:{port}/mcp");
    with_servers(
        &project,
        json!({"stdio": {"command": "mcp-server-everything"}, "http": {"type": "http", "url": url}}),
    );
    for server in ["mcp__stdio", "mcp__http"] {
        let [echo, sum, image] =
            ["echo", "get-sum", "get-tiny-image"].map(|tool| format!("{server}__{tool}"));
        let calls =
            [(&*echo, json!({"message": "你好"})), (&sum, json!({"a": 19, "b": 23})), (&image, json!({}))];
        let told = results(&project, &["--allow", server], &calls);
        for (told, expected) in told.iter().zip(["Echo: 你好", "42", "[an image"]) {
            assert_has(told, &[expected]);
        }
    }
}
