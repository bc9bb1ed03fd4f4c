//! What a function calls, and what inherits from a type, in each language.

use std::path::Path;

use serde_json::Value;

use crate::harness::{Project, files_under};

fn samples() -> Project {
    let project = Project::new(&[]);
    for file in files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/relations")) {
        project.write(file.file_name().unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    project.run(&["index", ".", "--no-embed"]).succeeded();
    project
}

fn ask(project: &Project, arguments: &[&str]) -> Value {
    let answer = project.run(&[&["ask", "--json"], arguments].concat()).succeeded().json();
    answer["citations"].as_array().unwrap().iter().for_each(|cited| project.assert_in_place(cited, "quote"));
    answer
}

fn callees(answer: &Value) -> String {
    let quoted = answer["segments"].as_array().unwrap().iter().filter(|segment| segment["kind"] == "quote");
    Vec::from_iter(quoted.map(|segment| segment["text"].as_str().unwrap().trim_matches('`'))).join(" ")
}

fn subtypes(answer: &Value) -> String {
    let named = |cited: &Value| format!("{}:{}", cited["path"], cited["title"]).replace('"', "");
    Vec::from_iter(answer["citations"].as_array().unwrap().iter().map(named)).join(", ")
}

#[test]
fn a_function_lists_its_calls_but_none_from_strings_or_comments() {
    let project = samples();
    for (file, expected) in [
        ("a.c", "plain pool.member MADE"),
        ("a.cpp", "plain pool.member Made lib::other"),
        ("a.cs", "plain pool?.member Made Lib.Other"),
        ("a.go", "plain pool.member made"),
        ("a.java", "plain pool.member Made"),
        ("a.js", "plain pool?.member Made lib.Other Widget"),
        ("a.kt", "plain pool?.member Made trailing"),
        ("a.php", r"plain pool?->member Made Lib::other $this->own Lib\free"),
        ("a.py", "default plain pool.member Made"),
        ("a.rb", "plain @pool.member Made.new bare"),
        ("a.rs", "plain pool.member Made::new assert inside self.inner"),
        ("a.sh", "plain member ./made.sh"),
        ("a.swift", "plain pool?.member Made Other trailing later"),
        ("a.ts", "plain pool!.member Made"),
    ] {
        assert_eq!(callees(&ask(&project, &["What does run call?", "-g", file])), expected, "{file}");
    }
    project.write("b.tsx", "function Page() {\n  return <Widget size={measure<Item>()} />;\n}\n");
    assert_eq!(callees(&ask(&project, &["Page 调用了哪些函数？"])), "Widget measure");
}

#[test]
fn a_base_lists_its_subtypes_but_none_that_only_mention_it() {
    let project = samples();
    assert_eq!(
        subtypes(&ask(&project, &["Which classes inherit from Base?"])),
        "a.cpp:Child, a.cs:Child, a.cs:Wider, a.go:Child, a.java:Child, a.js:Child, a.kt:Child, a.php:Child, \
         a.py:Child, a.rb:Child, a.rs:lib::Base for Child, a.swift:Child, a.ts:Child"
    );
    for (files, expected) in [
        ("a.{cpp,cs}", "a.cpp:Child, a.cs:Child, a.cs:Wider"),
        (
            "a.{go,java}",
            "a.go:Child, a.go:Wider, a.java:Child, a.java:Child > run, a.java:Wider, a.java:Level",
        ),
        ("a.{kt,php,py}", "a.kt:Child, a.kt:Wider, a.php:Child, a.php:Wider, a.py:Child"),
        ("a.{rb,rs}", "a.rb:Child, a.rs:Derived, a.rs:Wider"),
        ("a.{swift,ts}", "a.swift:Child, a.swift:Wider, a.swift:Shape, a.ts:Child, a.ts:Wider"),
    ] {
        assert_eq!(subtypes(&ask(&project, &["谁实现了 Loud 接口", "-g", files])), expected);
    }
    project.write("b.py", "class Item:\n    pass\n\ndef rest():\n    pass\n");
    for (question, note) in
        [("subclasses of Item", "nothing indexed inherits"), ("what does rest call", "calls nothing")]
    {
        let run = project.run(&["ask", question]);
        assert!(run.status == 1 && run.stdout.contains(note), "{run:?}");
    }
}

#[test]
fn subtypes_of_subtypes_count_but_not_those_of_a_namesake() {
    let project = Project::indexed_by_keyword(&[
        (
            "net/auth.py",
            "class AuthBase: pass\nclass Basic(AuthBase):\n    def sign(self): pass\nclass Proxy(Basic): pass\n",
        ),
        (
            "net/more.py",
            "class Token(auth.Basic):\n    def sign(self): pass\nclass Foreign(other.Basic): pass\n",
        ),
        ("net/test_auth.py", "def test_it():\n    class Fake(AuthBase):\n        pass\n"),
        ("shop/plans.py", "class Basic: pass\nclass Trial(Basic): pass\nclass Loop(Loop): pass\n"),
    ]);
    assert_eq!(
        subtypes(&ask(&project, &["what extends AuthBase"])),
        "net/auth.py:Basic, net/auth.py:Proxy, net/more.py:Token, net/test_auth.py:test_it > Fake"
    );
    project.write("Ui.java", "class Ui {\n  void show() {\n    on(new Listener() {\n    });\n  }\n}\n");
    assert_eq!(subtypes(&ask(&project, &["what implements Listener"])), "Ui.java:Ui > show");
    assert_eq!(subtypes(&ask(&project, &["what extends Loop"])), "shop/plans.py:Loop");
    assert_eq!(
        subtypes(&ask(&project, &["Which classes implement sign?"])),
        "net/auth.py:Basic > sign, net/more.py:Token > sign"
    );
    assert_eq!(subtypes(&ask(&project, &["Where is AuthBase implemented?"])), "net/auth.py:AuthBase");
}

#[test]
fn a_go_type_implements_an_interface_by_having_its_methods() {
    let project = Project::indexed_by_keyword(&[
        (
            "store.go",
            "package a\n\ntype Closer interface {\n\tClose()\n}\n\ntype Store interface {\n\tCloser\n\tGet() int\n}\n",
        ),
        (
            "disk/a.go",
            "package disk\n\nfunc (d *Disk) Get() int { return 1 }\nfunc (c Cache) Get() int { return 1 }\n",
        ),
        (
            "disk/b.go",
            "package disk\n\nfunc (d *Disk) Close() {}\n\ntype Disk struct{}\n\ntype Fast struct {\n\t*Disk\n\tio.Reader\n}\n",
        ),
        ("net/a.go", "package net\n\nfunc (c Cache) Close() {}\n"),
    ]);
    let answer = ask(&project, &["Where is Store implemented?"]);
    assert_eq!(
        (&*subtypes(&answer), &answer["confidence"]),
        ("disk/a.go:Disk, disk/b.go:Fast", &"low".into())
    );
    assert_eq!(ask(&project, &["what implements io.Reader"])["confidence"], "low");
    assert_eq!(ask(&project, &["which structs embed Disk"])["confidence"], "high");
}

#[test]
fn a_long_list_keeps_the_codes_own_names_and_counts_the_rest() {
    let calls = String::from_iter((0..50).map(|number| format!("    library_{number}()\n")));
    let project = Project::indexed_by_keyword(&[(
        "a.py",
        &format!("def big():\n{calls}    own()\n\ndef own(): pass\n"),
    )]);
    let answer = ask(&project, &["What does big call?"]);
    assert!(callees(&answer).ends_with("library_38 own"), "{answer}");
    assert!(answer["answer"].as_str().unwrap().contains("11 more: `library_39`, "), "{answer}");
}
