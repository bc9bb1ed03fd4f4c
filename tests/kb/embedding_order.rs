//! What people are likeliest to ask about gets its vectors first.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::{Project, serve};

#[test]
fn files_just_hit_come_first_then_prose_then_code_then_tests_and_vendored_files() {
    let embedded = Arc::new(Mutex::new(Vec::new()));
    let log = embedded.clone();
    let server = serve(move |_, body| {
        let body: Value = serde_json::from_str(body).unwrap();
        let texts = body["input"].as_array().unwrap();
        let marks =
            texts.iter().filter_map(|text| text.as_str()?.split_once("mark")?.1.split_whitespace().next());
        log.lock().unwrap().extend(marks.map(str::to_owned));
        let vectors = vec![json!({"embedding": [1, 0]}); texts.len()];
        (200, "application/json", json!({"data": vectors}).to_string().into())
    });
    let mut project = Project::new(&[("first.md", "Something to start with.")]);
    project.set("KB_EMBEDDINGS_URL", format!("{server}/v1"));
    project.set("KB_RERANKER", "none");
    project.run(&["index", "--model", "server:toy"]).succeeded();

    project.write("a/tests/check.py", "marktest = 1");
    project.write("b/program.py", "markcode = 1");
    project.write("c/testing.md", "markprose");
    project.write("vendor/zoo.md", "A zebra markhit");
    // As another process would, which is embedding.
    let lock = std::fs::File::open(project.path(".kb/index/embed.lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!(project.search("zebra", &["-n", "1"])[0]["path"], "vendor/zoo.md");
    lock.unlock().unwrap();

    project.run(&["index"]).succeeded();
    assert_eq!(*embedded.lock().unwrap(), ["hit", "prose", "code", "test"]);
}
