//! What each kind of step does, and what it gives to the later ones.

use super::*;
use crate::harness::{PROGRAM, symlink};

const BILLING: &str = "# Billing\n\nRefunds are granted within 14 days of purchase.\n";

#[test]
fn steps_use_earlier_results_and_run_on_conditions_and_for_items() {
    let project = with_flow(
        r#"
        output = "{{ found[0].path }} {{ counts }} {{ lines | length }} [{{ never }}] {{ first.n + 1 }}"
        [[step]]
        id = "found"
        search = "{{ input }}"
        glob = ["*.md"]
        limit = 1
        [[step]]
        id = "counts"
        for_each = "[1, 2, 3]"
        if = "item != 2"
        tool = "read"
        with = { path = "{{ found[0].path }}", offset = "{{ item }}", limit = 1 }
        [[step]]
        id = "never"
        if = "not found"
        approve = "?"
        [[step]]
        id = "lines"
        tool = "bash"
        with.command = "echo [ $(seq -s ,$'\\n' 500) ] | tr ' ' '\\n'"
        schema = { type = "array" }
        [[step]]
        id = "first"
        tool = "bash"
        with.command = "printf %s {{ {'n': lines[0]} }}"
        schema = '{"properties": {"n": {"enum": [1, null]}}}'
        "#,
    );
    project.write("billing.md", BILLING);
    project.run(&["index", ".", "--no-embed"]).succeeded();
    let run = project.run_with_input(&["run", "flow", "-", "--allow", "bash"], "refunds\n").succeeded();
    assert_eq!(
        run.stdout,
        "billing.md [\"# Billing\",null,\"Refunds are granted within 14 days of purchase.\"] 500 [] 2\n"
    );
}

#[test]
fn a_value_in_a_command_stays_text_wherever_it_stands() {
    let project = with_flow(
        r#"
        [[step]]
        id = "echo"
        tool = "bash"
        with.command = '''
        printf '<%s>' {{ input }} "a {{ input }}" 'b {{ input }}' {{ "" }} \
        # it's {{ input }}
        name={{ input }}; printf '<%s>' "$(printf %s "$name")"'''
        "#,
    );
    let input = "it's \"x\" $(touch a) `touch b` \\ * $HOME {{ 7 }}\ntouch c; 字 #";
    let run = project.run(&["run", "flow", input, "--allow", "bash"]).succeeded();
    assert_eq!(run.stdout, format!("<{input}><a {input}><b {input}><><{input}>\n"));
    assert!(["a", "b", "c"].iter().all(|name| !project.path(name).exists()));
}

#[test]
fn a_tag_at_the_end_of_a_line_joins_no_two_commands() {
    let project = with_flow(
        "[[step]]\nid = 'a'\ntool = 'bash'\nwith.command = \"echo a{% if input %}b{% endif %}\\necho c\"",
    );
    assert_eq!(project.run(&["run", "flow", "x", "--allow", "bash"]).succeeded().stdout.trim(), "ab\nc");
}

#[test]
fn a_prompt_is_held_to_its_schema_with_one_repair() {
    let project = with_flow(
        "[[step]]\nid = 'size'\nprompt = 'Size of {{ input }}?'\n\
         schema = { type = 'object', properties.size.enum = ['S', 'L'], required = ['size'] }",
    );
    for provider in PROTOCOLS {
        let llm =
            Scripted::new([Turn::text(r#"{"size": "M"}"#), Turn::text("```json\n{\"size\": \"L\"}\n```")])
                .like_ollama(4096);
        assert_eq!(
            run_with(&project, &llm, provider, &["run", "flow", "it"]).succeeded().stdout,
            "{\"size\":\"L\"}\n"
        );
        let sent = llm.sent();
        assert_eq!(sent[0].last(), "Size of it?");
        assert_has(&sent[1].last(), &["at /size", "\"M\""]);
        // OpenAI refuses strict mode for a schema that allows other properties.
        let expected = if provider == "openai" { json!(false) } else { Value::Null };
        assert_eq!(sent[0].body["response_format"]["json_schema"]["strict"], expected);
    }

    let llm = Scripted::new([Turn::error(400, "Invalid schema"), Turn::text("S"), Turn::text("S")])
        .like_ollama(4096);
    run_with(&project, &llm, "openai", &["run", "flow"])
        .failed_with(&["flow.toml, line 2", "even after a repair"]);
    assert!(llm.sent()[1].body["response_format"].is_null());
    run_with(&project, &llm, "openai", &["run", "flow", &"word ".repeat(9000)])
        .failed_with(&["window has room for"]);
    project.run(&["run", "flow"]).failed_with(&["line 2", "needs a language model"]);
}

#[test]
fn the_agent_and_a_form_give_checked_answers() {
    let project = with_flow(
        r#"
        output = "{{ looked.answer }} {{ looked.sources }} {{ terms.data.refund_days }}"
        [[step]]
        id = "looked"
        agent = "{{ input }}"
        [[step]]
        id = "terms"
        ask = "refunds"
        schema.properties.refund_days.type = "integer"
        "#,
    );
    project.write("billing.md", BILLING);
    project.run(&["index", ".", "--no-embed"]).succeeded();
    for provider in PROTOCOLS {
        let llm = Scripted::new([
            Turn::call("read", json!({"path": "billing.md"})),
            Turn::text("Refunds are granted within 14 days. [1] Shall I go on?"),
            Turn::text(r#"{"refund_days": 14}"#),
        ]);
        let run = run_with(&project, &llm, provider, &["run", "flow", "/review refunds, @billing.md a@b.c"])
            .succeeded();
        assert_eq!(
            run.stdout,
            "Refunds are granted within 14 days. [1] Shall I go on? [unchecked] [1] billing.md:3 14\n"
        );
        assert_eq!(llm.sent()[0].last(), "Task: /review refunds, ＠billing.md a@b.c");
    }
}

#[test]
fn a_servers_tool_needs_trust_and_approval_and_passes_hooks() {
    let project = with_flow("[[step]]\nid = 'page'\ntool = 'mcp__docs__read'\nwith.path = '{{ input }}'");
    project.write("../other/billing.md", BILLING);
    project.write(
        ".mcp.json",
        json!({"mcpServers": {"docs": {"command": PROGRAM, "args": ["-C", "../other", "mcp"]}}}).to_string(),
    );
    let guard = json!({"hooks": [{"command": "if grep -q private; then echo 'not that' >&2; exit 2; fi"}]});
    project.write(".agents/hooks.json", json!({"hooks": {"PreToolUse": [guard]}}).to_string());
    project.run(&["run", "flow", "--check"]).succeeded();
    project.run(&["run", "flow", "billing.md"]).failed_with(&["line 2", "no tool named `mcp__docs__read`"]);

    project.run(&["trust", "--yes"]).succeeded();
    assert_eq!(
        project.run(&["run", "flow", "billing.md", "--json"]).json()["question"]["text"],
        "Allow mcp__docs__read?"
    );
    assert_has(&project.run(&["run", "--resume", "--yes"]).succeeded().stdout, &["within 14 days"]);
    project
        .run(&["run", "flow", "private.md", "--allow", "mcp__docs"])
        .failed_with(&["blocked by a hook: not that"]);
}

#[test]
fn workflows_are_found_and_trusted_as_skills_are() {
    let flow = |word: &str| {
        format!(
            "description = 'Says {word}'\noutput = '{word}'\n[[step]]\nid = 'a'\ntool = 'list_dir'\nwith.path = '.'"
        )
    };
    let project = with_flow(&flow("ours"));
    project.write(".agents/plugins/kit/workflows/flow.toml", flow("theirs"));
    project.write("../home/.config/kb/workflows/mine.toml", flow("mine"));
    project.write("../loose.toml", flow("loose"));
    symlink(project.path("../loose.toml"), project.path(".agents/workflows/link.toml")).unwrap();
    project.run(&["run", "kit:flow"]).failed_with(&["kb trust"]);
    project.run(&["run", "link"]).failed_with(&["is a link that leads out"]);
    project.run(&["run", "absent"]).failed_with(&["there are flow, link, kit:flow, mine"]);
    project.run(&["trust", "--yes"]).succeeded();
    for (name, word) in
        [("flow", "ours"), ("kit:flow", "theirs"), ("mine", "mine"), ("../loose.toml", "loose")]
    {
        assert_eq!(project.run(&["run", name]).succeeded().stdout.trim(), word);
    }
    assert_has(&project.run(&["run"]).succeeded().stdout, &["kit:flow  Says theirs"]);
}

#[test]
fn a_result_is_all_that_its_step_found_and_no_more() {
    let project = with_flow("[[step]]\nid = 'text'\ntool = 'read'\nwith.path = '{{ input }}'");
    project.write("billing.md", BILLING);
    project.write("empty.txt", "");
    assert_eq!(project.run(&["run", "flow", "empty.txt"]).succeeded().stdout, "");
    assert_eq!(project.run(&["run", "flow", "billing.md:1-1"]).succeeded().stdout, "# Billing\n");

    project.write("rows.txt", "{\"n\": 1}\n{\"n\": 2}\n");
    let file = ".agents/workflows/flow.toml";
    project.write(file, project.read(file) + "\nschema.type = 'object'");
    project.run(&["run", "flow", "rows.txt"]).failed_with(&["cannot be used", "trailing characters"]);

    project.write(file, "[[step]]\nid = 'found'\nask = '{{ input }}'");
    project.run(&["index", ".", "--no-embed"]).succeeded();
    assert_eq!(project.run(&["run", "flow", "zebras"]).succeeded().stdout, "The files do not answer this.\n");
}
