//! Models of one protocol differ in what they take and give. The refusals here are the providers' own words.

use serde_json::{Value, json};

use crate::generated::{RIGHT, ask, billing};
use crate::harness::{Project, Run};
use crate::scripted::{Scripted, Sent, Turn};

const NO_TOOLS: &str = "Function tools with reasoning_effort are not supported for gpt in /v1/chat/completions. \
    To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

fn agent(llm: &Scripted) -> Run {
    let project = Project::new(&[("a.md", "alpha")]);
    Run::of(project.command(&["agent", "Go on", "--json"]).args(llm.args("openai")).spawn().unwrap())
}

#[test]
fn a_model_that_reasons_calls_tools_over_responses() {
    let thought = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"});
    let call =
        json!({"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{\"path\":\"a.md\"}"});
    let done = |item: &Value| json!({"type": "response.output_item.done", "item": item});
    let usage = json!({"input_tokens": 30, "output_tokens": 4});
    let end = json!({"type": "response.completed", "response": {"error": null, "usage": usage}});
    let llm = Scripted::new([
        Turn::error(400, NO_TOOLS),
        Turn::events([done(&thought), done(&call), end.clone()]),
        Turn::events([json!({"type": "response.output_text.delta", "delta": "alpha [1]"}), end]),
    ]);
    let answer = agent(&llm).succeeded().json();
    assert_eq!(json!([answer["answer"], answer["usage"]["input_tokens"]]), json!(["alpha [1]", 60]));
    let Sent { path, body, .. } = &llm.sent()[2];
    assert_eq!(
        json!([path, body["store"], body["input"][1], body["input"][2]]),
        json!(["/v1/responses", false, thought, call])
    );
    assert!(
        body["input"][3]["call_id"] == "c1" && body["input"][3]["output"].to_string().contains("1|alpha")
    );

    let failed = json!({"type": "response.failed", "response": {"error": {"message": "it broke"}}});
    agent(&Scripted::new([Turn::error(400, NO_TOOLS), Turn::events([failed])])).failed_with(&["it broke"]);
}

fn responses_text(text: &str) -> Turn {
    let end = json!({"type": "response.completed", "response": {}});
    Turn::events([json!({"type": "response.output_text.delta", "delta": text}), end])
}

#[test]
fn an_overload_inside_a_stream_of_responses_is_waited_out() {
    let error = |code| json!({"code": code, "message": "Please try again later."});
    for event in [
        json!({"type": "response.failed", "response": {"error": error("server_is_overloaded")}}),
        json!({"type": "response.failed", "response": {"error": error("server_error")}}),
        json!({"type": "error", "code": "rate_limit_exceeded", "message": "Slow down."}),
    ] {
        let llm = Scripted::new([Turn::error(400, NO_TOOLS), Turn::events([event]), responses_text("Done.")]);
        agent(&llm).succeeded();
        assert_eq!(llm.sent().len(), 3);
    }
}

#[test]
fn a_model_that_has_only_responses_answers_there_under_the_same_schema() {
    let refusal =
        Turn::error(404, "This model is only supported in v1/responses and not in v1/chat/completions.");
    let llm = Scripted::new([refusal.clone(), responses_text(RIGHT)]).like_llama_cpp(4_096);
    ask(&billing(), &llm, "openai", &[]).succeeded();
    let [chat, responses] = &llm.sent()[..] else { panic!("{:?}", llm.sent()) };
    let (schema, format) =
        (&chat.body["response_format"]["json_schema"]["schema"], &responses.body["text"]["format"]);
    assert!(responses.path == "/v1/responses" && schema.is_object());
    assert_eq!(json!([format["type"], format["schema"]]), json!(["json_schema", schema]));

    agent(&Scripted::new([refusal, Turn::error(400, "not today")])).failed_with(&["not today"]);
}

#[test]
fn behind_a_proxy_without_responses_it_calls_them_without_reasoning() {
    let llm = Scripted::answering(|sent| match sent {
        _ if sent.path.ends_with("/responses") => Turn::error(404, "no such path"),
        _ if sent.body["reasoning_effort"] != "none" => Turn::error(400, NO_TOOLS),
        _ if sent.tool_results().is_empty() => Turn::call("read", json!({"path": "a.md"})),
        _ => Turn::text("alpha [1]"),
    });
    assert!(agent(&llm).succeeded().stdout.contains("reasoning turned off"));
    assert_eq!(llm.sent().len(), 4);
}

#[test]
fn a_parameter_that_is_refused_is_sent_otherwise_or_left_out() {
    let project = billing();
    let adaptive = "adaptive thinking is not supported on this model";
    let new_name = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    let cases: [(&str, &[&str], &[&str], Value); 5] = [
        ("azure", &["--max-tokens", "99"], &[new_name], json!({"max_completion_tokens": 99})),
        ("anthropic", &[], &[], json!({"thinking": {"type": "adaptive", "display": "summarized"}})),
        ("anthropic", &[], &[adaptive], json!({"thinking": {"type": "enabled", "budget_tokens": 4096}})),
        ("anthropic", &[], &[adaptive, "thinking: Extra inputs are not permitted"], json!({})),
        (
            "anthropic",
            &["--temperature", "0", "--max-tokens", "99"],
            &["`temperature` is deprecated for this model."],
            json!({}),
        ),
    ];
    for (provider, flags, refusals, expected) in cases {
        let llm = Scripted::new(
            refusals.iter().map(|refusal| Turn::error(400, refusal)).chain([Turn::text(RIGHT)]),
        );
        let run = ask(&project, &llm, provider, flags).succeeded();
        let mut body = llm.sent().pop().unwrap().body;
        body.as_object_mut()
            .unwrap()
            .retain(|field, _| ["thinking", "temperature", "max_completion_tokens"].contains(&&**field));
        assert_eq!(
            (body, run.stderr.contains("takes no temperature")),
            (expected, flags.contains(&"--temperature"))
        );
    }
}

#[test]
fn reasoning_in_details_or_in_parts_of_the_content_is_sent_back_whole() {
    let detail = |more: Value| {
        let mut detail = json!({"type": "reasoning.text", "index": 0});
        detail.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        detail
    };
    let text = |text: &str| json!({"type": "text", "text": text});
    let thinking = |words: &str| json!({"type": "thinking", "thinking": [text(words)]});
    let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "sealed"});
    let (project, wrong) = (billing(), "You have 15 days. [1]");
    for (field, pieces, expected) in [
        (
            "reasoning_details",
            [
                detail(json!({"text": "Let "})),
                detail(json!({"text": "me.", "signature": "s"})),
                sealed.clone(),
            ],
            json!([detail(json!({"text": "Let me.", "signature": "s"})), sealed]),
        ),
        (
            "content",
            [thinking("Let "), thinking("me."), text("So: ")],
            json!([thinking("Let me."), text(&format!("So: {wrong}"))]),
        ),
    ] {
        let deltas = pieces.map(|piece| json!({"choices": [{"delta": {field: [piece]}}]}));
        let end = json!({"choices": [{"delta": {"content": wrong}, "finish_reason": "stop"}]});
        let llm = Scripted::new([Turn::events(deltas.into_iter().chain([end])), Turn::text(RIGHT)]);
        ask(&project, &llm, "other", &[]).succeeded();
        assert_eq!(llm.sent()[1].body["messages"][2][field], expected);
    }
}

#[test]
fn a_llama_cpp_router_is_asked_about_the_model() {
    let llm = Scripted::new([Turn::text(RIGHT)]).like_llama_cpp_router(4_096);
    ask(&billing(), &llm, "llamacpp", &[]).succeeded();
    assert!(llm.sent()[0].body["response_format"].is_object());
}
