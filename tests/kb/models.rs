//! Choosing, switching, fetching and doing without models.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::harness::{CACHE, Project, paths, serve};

const PETS: (&str, &str) = ("pets.md", "Puppies need a walk twice a day.");
const TAX: (&str, &str) = ("tax.md", "Invoices are due in March.");

/// Points the project at a hub that is down, and returns the count of requests to it.
fn without_network(project: &Project) -> Arc<AtomicUsize> {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let hub =
        serve(move |_, _| (503, "text/plain", counter.fetch_add(1, Ordering::SeqCst).to_string().into()));
    project.write_user_config(&format!("hub = '{hub}'"));
    requests
}

#[test]
fn much_chinese_gets_the_multilingual_model_which_crosses_languages() {
    let project = Project::new(&[("dog.md", "小狗每天需要散步两次。"), ("tax.md", "发票应在三月付清。")]);
    assert!(project.run(&["index"]).succeeded().stderr.contains("multilingual"));
    assert_eq!(project.search("how often to walk a puppy", &[])[0]["path"], "dog.md");
}

#[test]
fn an_english_index_says_how_to_search_another_language() {
    let project = Project::indexed(&[PETS, TAX]);
    assert!(project.run(&["search", "小狗散步"]).stderr.contains("--model multilingual"));
    project.run(&["index", "--model", "multilingual"]).succeeded();
    assert_eq!(project.search("小狗散步", &[])[0]["path"], PETS.0);
}

#[test]
fn a_changed_setting_never_mixes_vectors_and_says_how_to_switch() {
    let project = Project::indexed(&[PETS, (".kbignore", "kb.toml")]);
    let english = project.status()["model"].clone();
    project.write("kb.toml", "model = 'intfloat/e5-small-v2'");
    project.write(TAX.0, TAX.1);
    for command in [&["search", "dog"][..], &["index"]] {
        assert!(project.run(command).succeeded().stderr.contains("kb index --model intfloat/e5-small-v2"));
    }
    assert_eq!(project.status()["model"], english);

    let report = project.run(&["index", "--model", "intfloat/e5-small-v2", "--json"]).succeeded().json();
    assert_eq!(json!([report["model"], report["embedded"]]), json!(["intfloat/e5-small-v2", 2]));
    let run = project.run(&["search", "dog", "--mode", "vector", "--json"]).succeeded();
    assert!(run.stderr.is_empty() && run.json()["hits"][0]["path"] == PETS.0, "{run:?}");
}

#[test]
fn a_model_that_is_published_as_onnx_agrees_with_the_converted_one() {
    let cosine = |model: &str| {
        let project = Project::new(&[PETS]);
        project.run(&["index", "--model", model]).succeeded();
        project.search("dog exercise", &["--mode", "vector"])[0]["score"].as_f64().unwrap()
    };
    assert!((cosine("english") - cosine("Xenova/all-MiniLM-L6-v2")).abs() < 0.03);
}

#[test]
fn the_end_of_a_chunk_too_long_for_the_model_is_embedded() {
    // Each of these costs the model more tokens than the estimate expects.
    let filler = "zq xj vk ".repeat(130);
    let project = Project::indexed(&[
        ("long.txt", &format!("{filler} puppies dogs kennel leash barking terrier")),
        ("other.txt", &filler),
    ]);
    assert_eq!(project.status()["chunks"], 2);
    let hits = project.search("puppies and dogs", &["--mode", "vector"]);
    assert!(
        hits[0]["path"] == "long.txt" && hits.get(1).is_none_or(|other| other["score"] != hits[0]["score"]),
        "{hits:?}"
    );
}

#[test]
fn a_full_cache_makes_no_request() {
    let project = Project::indexed(&[PETS, TAX]);
    project.run(&["models", "fetch"]).succeeded();
    let requests = without_network(&project);
    assert_eq!(project.run(&["ask", "How often do puppies need a walk?"]).succeeded().stderr, "");
    project.run(&["verify", "Puppies need a walk twice a day."]).succeeded();
    project.write("狗.md", "小狗每天需要散步两次。");
    project.run(&["index", "--model", "multilingual"]).succeeded();
    assert_eq!(project.run(&["ask", "小狗每天需要散步几次？"]).succeeded().stderr, "");
    assert_eq!(requests.load(Ordering::SeqCst), 0);
}

#[test]
fn without_models_keywords_work_until_an_import_brings_them() {
    let mut project = Project::new(&[PETS, TAX]);
    let cache = project.home().join("cache");
    project.set("KB_CACHE_DIR", &cache);
    project.set("HF_ENDPOINT", "");
    project.set("HF_HOME", "");
    let requests = without_network(&project);
    let assert_keywords_only = |command: &[&str]| {
        let warnings = project.run(command).succeeded().stderr;
        assert!(warnings.contains("kb models fetch") && warnings.contains("kb models import"), "{warnings}");
        assert_eq!(paths(&project.search("puppies", &[])), [PETS.0]);
    };
    assert_keywords_only(&["index"]);
    assert!(requests.load(Ordering::SeqCst) > 0, "the hub in the user's config was not asked");
    project.run(&["ask", "When are invoices due?"]).succeeded();
    project.run(&["models", "fetch"]).failed_with(&["cannot download"]);

    let model = "models/sentence-transformers--all-MiniLM-L6-v2";
    let runtime = CACHE
        .read_dir()
        .unwrap()
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("onnxruntime"));
    for folder in runtime.map(|entry| entry.path()).chain([CACHE.join(model)]) {
        project.run(&["models", "import", folder.to_str().unwrap()]).succeeded();
    }
    project.run(&["index"]).succeeded();
    assert_eq!(project.search("dog", &["--mode", "vector"])[0]["path"], PETS.0);

    std::fs::write(cache.join(model).join("weights.bin"), "cut short").unwrap();
    assert_keywords_only(&["search", "puppies"]);
}

#[test]
fn vectors_can_come_from_a_server_that_the_user_names() {
    let server = serve(|path, body| {
        let request: Value = serde_json::from_str(body).unwrap();
        if path != "/v1/embeddings" || request["model"] != "toy" {
            return (404, "text/plain", "no such model".into());
        }
        let vector = |text: &Value| json!({"embedding": if text.as_str().unwrap().contains(['w', 'g']) { [3, 0] } else { [0, 3] }});
        let data: Vec<_> = request["input"].as_array().unwrap().iter().map(vector).collect();
        (200, "application/json", json!({"data": data}).to_string().into())
    });
    let mut project = Project::new(&[PETS, TAX]);
    project.run(&["index", "--model", "server:toy"]).failed_with(&["KB_EMBEDDINGS_URL"]);
    project.set("KB_EMBEDDINGS_URL", format!("{server}/v1"));
    project.run(&["index", "--model", "server:other"]).failed_with(&["404", "no such model"]);
    project.run(&["index", "--model", "server:toy"]).succeeded();
    let hits = project.search("dog", &["--mode", "vector"]);
    assert_eq!(json!([paths(&hits), hits[0]["score"]]), json!([[PETS.0], 1.0]));
}
