//! Talking to LLM servers: what each provider is sent, who may name one, and how they fail.

use serde_json::{Value, json};

use crate::generated::{QUESTION, RIGHT, ask, billing};
use crate::scripted::{PROTOCOLS, Scripted, Turn};

const KEY: &str = "sk-test-0123456789";

fn obliging() -> Scripted {
    Scripted::answering(|_| Turn::text(RIGHT))
}

#[test]
fn each_protocol_carries_the_key_and_reports_tokens_and_money() {
    let mut project = billing();
    project.set("OPENAI_API_KEY", KEY);
    project.write(".env", format!("\u{feff}OTHER=1\r\nexport ANTHROPIC_API_KEY=\"{KEY}\"\r\n"));
    for (provider, path, header) in
        [("openai", "/v1/chat/completions", "authorization"), ("anthropic", "/v1/messages", "x-api-key")]
    {
        project.write_user_config(&format!(
            "[prices.'{provider}/scripted']\ninput = 1e4\ncached_input = 1e3\noutput = 1e5"
        ));
        let llm = obliging();
        let answer = ask(&project, &llm, provider, &["--json"]).succeeded().json();
        let sent = &llm.sent()[0];
        assert!(sent.path == path && sent.headers[header].ends_with(KEY), "{sent:?}");
        assert!(
            sent.body["model"] == "scripted"
                && sent.body["stream"] == true
                && sent.last().ends_with(QUESTION)
        );
        assert!(answer["first_token_ms"].is_u64() && answer["cost"] == 1.64, "{answer}");
        let shown = ask(&project, &llm, provider, &[]).stderr;
        assert!(
            shown.contains("100 tokens in (40 cached), 10 out, first after") && shown.contains("cost 1.64")
        );
    }
}

#[test]
fn sampling_settings_are_sent_only_when_set_and_under_the_name_that_is_known() {
    let project = billing();
    let settings = |provider: &str, flags: &[&str]| {
        let llm = obliging();
        ask(&project, &llm, provider, flags).succeeded();
        let mut body = llm.sent().remove(0).body;
        body.as_object_mut()
            .unwrap()
            .retain(|key, _| key.starts_with("max_") || key == "temperature" || key == "top_p");
        body
    };
    assert_eq!(settings("openai", &[]), json!({}));
    assert_eq!(settings("ollama", &[]), json!({"temperature": 0.2}));
    assert_eq!(settings("anthropic", &[]), json!({"max_tokens": 8192}));
    let flags = ["--temperature", "0.5", "--top-p", "0.9", "--max-tokens", "99"];
    for (provider, limit) in
        [("deepseek", "max_tokens"), ("anthropic", "max_tokens"), ("minimax", "max_completion_tokens")]
    {
        assert_eq!(settings(provider, &flags), json!({"temperature": 0.5, "top_p": 0.9, limit: 99}));
    }
}

#[test]
fn anthropic_is_told_its_version_and_what_to_cache() {
    let llm = obliging();
    ask(&billing(), &llm, "anthropic", &[]).succeeded();
    let sent = &llm.sent()[0];
    assert_eq!(sent.headers["anthropic-version"], "2023-06-01");
    assert_eq!(sent.body["system"][0]["cache_control"], json!({"type": "ephemeral"}));
}

#[test]
fn reasoning_stays_out_of_the_answer_and_is_replayed_as_it_came() {
    let project = billing();
    let (wrong, thought) = ("You have 15 days. [1]", "Let me ponder.");
    let tagged = format!("<think>{thought}</think>\n{wrong}");
    let in_ollamas_field = Turn::events([
        json!({"choices": [{"delta": {"reasoning": thought}}]}),
        json!({"choices": [{"delta": {"content": wrong}, "finish_reason": "stop"}]}),
    ]);
    let cases: [(&str, Turn, &str, Value); 5] = [
        ("deepseek", Turn::text(wrong).reasoning(thought), "/2/reasoning_content", thought.into()),
        ("deepseek", Turn::text(wrong), "/2/reasoning_content", "".into()),
        ("minimax", Turn::text(&tagged), "/2/content", tagged.as_str().into()),
        ("ollama", in_ollamas_field, "/2/reasoning", thought.into()),
        (
            "anthropic",
            Turn::text(wrong).reasoning(thought),
            "/1/content/0",
            json!({"type": "thinking", "thinking": thought, "signature": "signature-1"}),
        ),
    ];
    for (provider, turn, pointer, replayed) in cases {
        for flags in [&[][..], &["--reasoning"]] {
            let llm = Scripted::new([turn.clone(), Turn::text(RIGHT)]);
            let run = ask(&project, &llm, provider, flags).succeeded();
            assert!(run.stdout.starts_with(RIGHT) && !run.stdout.contains(thought), "{run:?}");
            assert_eq!(run.stderr.contains(thought), !flags.is_empty() && replayed != "", "{run:?}");
            assert_eq!(llm.sent()[1].body["messages"].pointer(pointer), Some(&replayed), "{provider}");
        }
    }
}

#[test]
fn usage_is_read_wherever_a_server_puts_it_and_estimated_where_it_is_lost() {
    let project = billing();
    let usage = |provider, events: Vec<Value>| {
        ask(&project, &Scripted::new([Turn::events(events)]), provider, &["--json"]).json()["usage"].take()
    };
    let reply = json!({"choices": [{"delta": {"content": RIGHT}, "finish_reason": "stop"}]});
    assert_eq!(usage("openai", vec![reply.clone()])["estimated"], true);
    let counts = json!({"choices": [], "usage": {"prompt_tokens": 9, "prompt_cache_hit_tokens": 4}});
    assert_eq!(usage("deepseek", vec![reply, counts])["cached_tokens"], 4);
    let corrected = vec![
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 7}}}),
        json!({"type": "content_block_delta", "delta": {"text": RIGHT}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"input_tokens": 300}}),
    ];
    assert_eq!(usage("anthropic", corrected)["input_tokens"], 300);
}

#[test]
fn a_busy_server_is_tried_again_a_few_times_after_the_wait_that_it_asks_for() {
    let project = billing();
    let busy = |status| Turn::error(status, "busy").header("retry-after", "0");
    for provider in PROTOCOLS {
        let patient = Turn::error(429, "slow down").header("retry-after-ms", "100");
        let llm = Scripted::new([patient, busy(529), busy(503), Turn::text(RIGHT)]);
        assert!(ask(&project, &llm, provider, &[]).succeeded().stderr.contains("trying again in 0.1 s"));

        let llm = Scripted::answering(move |_| busy(500));
        ask(&project, &llm, provider, &[]).failed_with(&["after 4 tries"]);
        assert_eq!(llm.sent().len(), 4);
    }
}

#[test]
fn what_cannot_get_better_is_not_tried_again_and_never_shows_the_key() {
    let mut project = billing();
    project.set("OPENAI_API_KEY", KEY);
    let no_credit = json!({"error": {"code": "insufficient_quota", "message": "pay"}}).to_string();
    for (provider, turn, words) in [
        ("openai", Turn::error(401, &format!("{KEY} is wrong")), "check OPENAI_API_KEY"),
        ("anthropic", Turn::error(401, "no key"), "set ANTHROPIC_API_KEY"),
        ("openai", Turn::error(404, "no model"), "does not know the model scripted"),
        ("ollama", Turn::error(404, "no model"), "ollama pull scripted"),
        ("openai", Turn::raw(429, no_credit), "out of credit"),
        ("openai", Turn::error(429, "later").header("retry-after", "3600"), "tried again in 3600 s"),
        ("openai", Turn::raw(307, "").header("location", "/elsewhere"), "redirects"),
        ("openai", Turn::raw(200, "<html>Sign in</html>").header("content-type", "text/html"), "chat events"),
    ] {
        let llm = Scripted::new([turn]);
        let run = ask(&project, &llm, provider, &[]).failed_with(&[words]);
        assert!(llm.sent().len() == 1 && run.stdout.contains("14 days"), "{run:?}");
        assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY), "{run:?}");
    }
}

#[test]
fn a_stream_that_breaks_or_stalls_is_an_error_and_its_text_is_marked() {
    let project = billing();
    for provider in PROTOCOLS {
        let begun = || Turn::text(format!("{RIGHT} However"));
        let llm = Scripted::new([begun().broken_off(), begun().broken_off(), begun().stalled()]);
        let run = ask(&project, &llm, provider, &[]).failed_with(&["broke off"]);
        assert!(run.stdout.starts_with(&format!("{RIGHT} [incomplete]")), "{run:?}");
        let answer = ask(&project, &llm, provider, &["--json"]).failed_with(&["broke off"]).json();
        assert!(answer["mode"] == "quoted" && answer["error"].as_str().unwrap().contains("broke off"));
        ask(&project, &llm, provider, &["--llm-timeout", "2"]).failed_with(&["timed out"]);
    }
}

#[test]
fn a_server_that_is_down_or_badly_named_gets_advice() {
    let project = billing();
    // Bound but not listening, so the port is this test's own and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let down = format!("http://{}", socket.local_addr().unwrap());
    for (flags, words) in [
        (&["--llm", "ollama/m", "--base-url", &down][..], "ollama serve"),
        (&["--llm", "gpt"], "PROVIDER/MODEL"),
        (&["--llm", "nobody/m"], "unknown provider"),
        (&["--llm", "openai/m"], "set OPENAI_API_KEY"),
        (&["--llm", "openai/m", "--base-url", "ftp://x"], "not http"),
        (&["--llm", "ollama/m", "--base-url", &down, "--temperature", "9"], "from 0 to 2"),
        (&["--base-url", &down], "needs a model"),
    ] {
        project.run(&[&["ask", QUESTION], flags].concat()).failed_with(&[words]);
    }
}

#[test]
fn only_the_user_can_name_a_model() {
    let (mut project, llm) = (billing(), obliging());
    let mode =
        |project: &crate::harness::Project| project.run(&["ask", QUESTION, "--json"]).json()["mode"].take();
    let settings = format!("llm = 'openai/scripted'\nbase_url = '{}'", llm.url());

    project.set("OPENAI_API_KEY", KEY);
    project.write(".env", format!("KB_LLM=openai/scripted\nKB_BASE_URL={}\n", llm.url()));
    assert_eq!(mode(&project), "quoted");
    project.write("kb.toml", &settings);
    project.run(&["ask", QUESTION]).failed_with(&["a workspace cannot set `llm`"]);
    assert!(llm.sent().is_empty());

    project.write("kb.toml", "");
    project.write_user_config(&settings);
    assert_eq!(mode(&project), "generated");
    project.set("KB_LLM", "openai/preferred");
    assert_eq!(mode(&project), "generated");
    assert_eq!(llm.sent()[1].body["model"], "preferred");
}
