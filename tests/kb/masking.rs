//! Credentials stay on the machine, whichever way text leaves it. Snapshots are in `publishing`.

use serde_json::json;

use crate::agent::{assert_has, assert_lacks, attempt, bash, edit, read, results, run, write};
use crate::harness::Project;
use crate::mcp::Client;
use crate::model_services::{Hub, reply};
use crate::scripted::{PROTOCOLS, Scripted, Turn};

pub const MASK: &str = "[masked-by-kb]";
pub const PASSWORD: &str = "tangerine7";
/// What follows a token's prefix. The two are joined only here, so that no scanner takes this file for a leak.
pub const TOKEN: &str = "q8zl2mxw4rv9tn6yk3bd7fh1jc5gs0pa8eu2";

pub fn runbook() -> String {
    format!(
        "# Runbook\n\nThe shop's database is at postgres://shop:{PASSWORD}@db.internal/shop today.\n\n\
         Deploy with the token ghp_{TOKEN} on Fridays.\n\nBackups are kept for 30 days.\n"
    )
}

fn project() -> Project {
    Project::indexed_by_keyword(&[("runbook.md", &runbook())])
}

#[test]
fn a_model_gets_masks_and_the_user_is_told_where() {
    let project = project();
    let question = "Where is the shop's database, and how long are backups kept?";
    for provider in PROTOCOLS {
        let llm = Scripted::new([Turn::text("Backups are kept for 30 days. [1]")]);
        let model = llm.args(provider);
        let asked =
            project.run(&[&["ask", question, "--json"], &model.each_ref().map(String::as_str)[..]].concat());
        let sent = llm.sent()[0].body.to_string();
        assert_has(&sent, &[&format!("postgres://shop:{MASK}@db.internal"), &format!("ghp_{MASK}")]);
        assert_lacks(&sent, &[PASSWORD, TOKEN]);
        assert_has(&asked.stderr, &["masked 2 credentials", "runbook.md:3, runbook.md:5"]);
        assert_eq!(asked.json()["citations"][0]["start_line"], 7);
    }
    assert_has(
        &project.run(&["search", "--json", "--mode=keyword", PASSWORD]).succeeded().stdout,
        &[PASSWORD],
    );

    let llm = Scripted::new([Turn::text("supported")]);
    run(&project, &llm, &["verify", "Backups are kept for 30 days."]).succeeded();
    assert_lacks(&llm.sent()[0].body.to_string(), &[PASSWORD, TOKEN]);
}

#[test]
fn the_setting_lets_one_files_credentials_through() {
    let project = project();
    project.write("demo.md", "The demo database is at postgres://demo:opensesame@db.internal/demo.\n");
    project.write("kb.toml", "unmasked = [\"demo.md\"]");
    let llm = Scripted::answering(|_| Turn::text("NOT_FOUND"));
    run(&project, &llm, &["ask", "Where is the database?"]);
    let by_tools = results(&project, &[], &[read("demo.md"), read("runbook.md")]).concat();
    for sent in [llm.sent()[0].conversation(), by_tools] {
        assert_has(&sent, &["opensesame", MASK]);
        assert_lacks(&sent, &[PASSWORD]);
    }
}

#[test]
fn the_agent_neither_sees_a_credential_nor_writes_its_mask() {
    let project = project();
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", "Zq7+".repeat(16));
    project.write("key.txt", key);
    // The digest of a command's output cuts this line between the password and its `@`.
    project.write("long.txt", format!("{} redis://:{PASSWORD}@cache", "a".repeat(400 - 10 - PASSWORD.len())));
    let masked = format!("Deploy with the token ghp_{MASK} on");
    let calls = [
        read("runbook.md"),
        bash("cat runbook.md key.txt long.txt"),
        ("grep", json!({"pattern": "shop:tang"})),
        edit("runbook.md", &masked, &masked.replace("Deploy", "Ship")),
        edit("runbook.md", "Backups", &masked),
        write("copy.md", &masked),
        bash(&format!("echo '{masked}' > runbook.md")),
        edit("runbook.md", "Fridays", "Mondays"),
    ];
    let (run, told) = attempt(&project, &["--allow", "bash,edit,write"], &calls);
    assert_lacks(&told.concat(), &[PASSWORD, TOKEN, "Zq7+"]);
    assert_has(&told[0], &[&format!("5|{masked}"), "7|Backups"]);
    assert_has(&told[2], &["no matches"]);
    told[3..7].iter().for_each(|told| assert_has(told, &["change only the text around it"]));
    assert_has(&run.stderr, &["runbook.md:3"]);
    assert_eq!(project.read("runbook.md"), runbook().replace("Fridays", "Mondays"));
}

#[test]
fn an_mcp_client_gets_masks_from_every_tool() {
    let project = project();
    let mut client = Client::start(&project);
    for (tool, arguments) in [
        ("search", json!({"query": "database"})),
        ("read", json!({"path": "runbook.md"})),
        ("grep", json!({"pattern": "postgres"})),
        ("ask", json!({"question": "Where is the shop's database?"})),
        ("verify", json!({"text": "The shop's database is at db.internal.", "sources": ["runbook.md:3"]})),
    ] {
        let result = client.call(tool, arguments).to_string();
        assert_has(&result, &[&format!("shop:{MASK}@"), "for the MCP client, in runbook.md:3"]);
        assert_lacks(&result, &[PASSWORD, TOKEN]);
    }
}

#[test]
fn an_embedding_server_gets_no_credential_from_prose_code_or_a_query() {
    let server = Hub::start(|request| {
        let body: serde_json::Value =
            serde_json::from_str(request.lines().last().unwrap()).unwrap_or_default();
        let texts = body["input"].as_array().map_or(0, Vec::len);
        reply("200 OK", json!({"data": vec![json!({"embedding": [1, 0]}); texts]}))
    });
    let code = format!("def connect():\n    return open_pool(\"postgres://shop:{PASSWORD}@db.internal\")\n");
    let mut project = Project::new(&[("runbook.md", &runbook()), ("db.py", &code)]);
    project.set("KB_EMBEDDINGS_URL", &server.address);
    let indexed = project.run(&["index", ".", "--model", "server:toy"]).succeeded();
    assert_has(&indexed.stderr, &["masked 2 credentials for the embedding server, in db.py:2, runbook.md:3"]);
    project.run(&["search", "--no-rerank", &format!("who has ghp_{TOKEN}")]).succeeded();
    let sent = server.requests().concat();
    assert_has(&sent, &["open pool", "Backups", "who has"]);
    assert_lacks(&sent, &["tangerine", TOKEN]);
}

fn read_by_a_client(text: &str) -> String {
    let project = Project::indexed_by_keyword(&[("note.txt", text)]);
    Client::start(&project).call("read", json!({"path": "note.txt"})).to_string()
}

#[test]
fn credentials_are_masked_however_they_are_written() {
    let plain = "token: §\ngithub_token = \"§\"\nhttps://a.io/?token=§&page=2\nAuthorization: Token §\nbearer §\n\
        DB_PASS=§\nUid=sa;Pwd=§;Database=shop\nSECRET_KEY_BASE=§\n{\"token\":\"\",\"auth\":\"§\"}\n密码：§。\n密钥: §\n\
        令牌：§\n<password>§</password>\ncurl -u admin:§ a.io\n| api_key | § |\nhttps://a.io/?sv=1&sig=§";
    let punctuated =
        "password = \"§\"\nDB_PASS=§\nPwd=§;Database=shop\n<password>§</password>\ncurl -u admin:§ a.io";
    let (hex, long) = ("3fa9c07e".repeat(8), TOKEN.repeat(3));
    let (aws, id) = (format!("Zq7/{TOKEN}"), TOKEN[..16].to_uppercase());
    let cases: &[(&str, &str)] = &[
        (plain, TOKEN),
        (punctuated, "Xk9#mP2$v(8@qR5!w"),
        (&format!("deploy,AKIA{MASK},§"), &aws),
        ("https://§@github.com/a/b\npul-§", &hex[..40]),
        ("postgres://app:§@db", "12345/abcdef"),
        ("next%3Dghp_§\nsk_prod_§\nGR1348941§\napi_org_§\npscale_tkn_§", TOKEN),
        ("ABIA§\nACCA§", &id),
        ("abc8Q~§", &TOKEN[..34]),
        ("xoxo-§", &format!("1234-{TOKEN}")),
        ("ABSK§\nfo1_§\nfm2_§\nsha256~§\nabcdefghij1234.atlasv1.§\nAKCp§\ndp.pt.§\neyJrIjoi§", &long),
        ("HRKU-§", &format!("AA{long}")),
        ("ops_§", &format!("eyJ{long}")),
        ("PMAK-§", &format!("{}-{}", &hex[..24], &hex[..34])),
        ("xkeysib-§", &format!("{hex}-{}", &TOKEN[..16])),
    ];
    let lines = cases.iter().map(|(lines, secret)| lines.replace(MASK, &id).replace('§', secret) + "\n");
    let key = format!("tls.key: LS0tLS1CRUdJTi{}\n  {long}\n", "BSU0EgUFJJVkFURSBLRVktLS0tLQpNSUlF");
    let told = read_by_a_client(&(key + &String::from_iter(lines)));
    for line in cases.iter().flat_map(|(lines, _)| lines.lines()) {
        assert_has(&told, &[&line.replace('§', MASK).replace('"', "\\\"")]);
    }
    assert_has(&told, &["tls.key: [private key withheld]"]);
    assert_lacks(&told, &[TOKEN]);
}

#[test]
fn code_hashes_and_ids_are_not_masked() {
    let text = "token: Arc::new(GcpCredential {\ntoken = get_token()\ntoken = base64.b64encode(raw)\ntoken = generateOAuth2Token(user)\n\
        token = oauth2AccessTokenValue\nlet token = t[i+1].Val(x2);\nToken::Id(a1,b2,c3)\npassword: ${DB_PASS_V2:-x1}\n\
        PWD=/home/li/project2024/src\nauth: https://a.io/v1/o2?x=1\ntoken: 2026-01-01T10:00:00Z\n\
        api_key = settings.getDefaultApiKeyForUser\n$secret://vault/1/jack/auth-key\n\
        Commit 3fa9c07e3fa9c07e3fa9c07e3fa9c07e3fa9c07e fixes 123e4567-e89b-12d3-a456-426614174abc.\n\
        http://username:password@localhost:8030 https://mastodon.social:443/@alice http://a:8080，联系li@b.cn\n\
        postgres://app:${DB_PASSWORD}@db postgres://app:<password>@db\nThe end.\n";
    let told = read_by_a_client(text);
    assert_has(&told, &["The end."]);
    assert_lacks(&told, &[MASK]);
}

#[test]
fn no_chunk_starts_between_a_token_and_the_word_that_announces_it() {
    let server = Hub::start(|request| {
        let body: serde_json::Value =
            serde_json::from_str(request.lines().last().unwrap()).unwrap_or_default();
        let texts = body["input"].as_array().map_or(0, Vec::len);
        reply("200 OK", json!({"data": vec![json!({"embedding": [1, 0]}); texts]}))
    });
    let mut random = fastrand::Rng::with_seed(1);
    let line = (0..600).map(|_| format!("{}Bearer {TOKEN} ", "and ".repeat(random.usize(..9))));
    let mut project = Project::new(&[("calls.txt", &String::from_iter(line))]);
    project.set("KB_EMBEDDINGS_URL", &server.address);
    project.run(&["index", ".", "--model", "server:toy"]).succeeded();
    let sent = server.requests().concat();
    assert_has(&sent, &[&format!("Bearer {MASK}")]);
    assert_lacks(&sent, &[&TOKEN[..12], &TOKEN[24..]]);
}
