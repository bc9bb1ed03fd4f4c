//! A mistake in a workflow is named with its line, before anything runs.

use super::*;

/// Five lines.
const START: &str =
    "[[step]]\nid = 'first'\ntool = 'bash'\nwith.command = 'touch ran'\nschema.properties.kind = {}\n";

#[test]
fn each_kind_of_mistake_names_its_line() {
    let project = Project::new(&[]);
    // The step's header is on line 6, and its id on line 7.
    for (step, line, words) in [
        ("id = 'a'\nask = 'unclosed", 8, "string"),
        ("id = 'a'\naks = 'x'", 8, "unknown field `aks`"),
        ("id = 'a'", 7, "just one of"),
        ("id = 'a'\nask = 'x'\nsearch = 'x'", 7, "just one of"),
        ("id = 'first'\nask = 'x'", 7, "earlier step has the id"),
        ("id = 'input'\nask = 'x'", 7, "choose another id"),
        ("id = 'a-b'\nask = 'x'", 7, "must be a letter"),
        ("id = 'a'\nask = 'x'\nlimit = 3", 9, "`limit` does not go with `ask`"),
        ("id = 'a'\nask = 'x'\nglob = 3", 9, "must be a text"),
        ("id = 'a'\nask = '''\none\n{{ input * }}'''", 10, "syntax error"),
        (
            "id = 'a'\nask = '''\none\n\n{{ later }}'''",
            11,
            "`later` is not defined here; there are first, input, run",
        ),
        ("id = 'a'\nask = '{{ item }}'", 8, "`item` is not defined"),
        ("id = 'a'\nask = '{{ input | shout }}'", 8, "no filter `shout`"),
        ("id = 'a'\nask = 'x'\nif = 'first.knd == 1'", 9, "`first` has no `knd`; it has kind"),
        ("id = 'a'\nask = 'x'\nif = '{{ first }}'", 9, "without {{ and }}"),
        ("id = 'a'\nprompt = 'x'\nschema.properties.a.type = 'text'", 9, "/properties/a/type"),
        ("id = 'a'\ntool = 'fetch'", 7, "no tool named `fetch`"),
        ("id = 'a'\ntool = 'read'", 7, "read needs `with.path`"),
        ("id = 'a'\ntool = 'read'\nwith.path = 'a'\nwith.lines = 3", 10, "read takes no `lines`"),
        (
            "id = 'a'\ntool = 'bash'\nwith.command = 'echo `echo {{ input }}`'",
            9,
            "cannot keep a value as text after `",
        ),
        ("id = 'a'\ntool = 'bash'\nwith.command = \"cat <<E\\n{{ input }}\\nE\"", 9, "after <<"),
        ("id = 'a'\ntool = 'bash'\nwith.command = 'echo hi 2>&1 >& {{ input }}'", 9, "after >&"),
        ("id = 'a'\ntool = 'bash'\nwith.command = 'seen[{{ input }}]=1'", 9, "after ["),
    ] {
        // As Notepad saves it.
        project.write(
            ".agents/workflows/flow.toml",
            format!("\u{FEFF}{START}[[step]]\n{step}\n").replace('\n', "\r\n"),
        );
        for flag in ["--check", "--allow=bash"] {
            project
                .run(&["run", "flow", flag])
                .failed_with(&[&format!(".agents/workflows/flow.toml, line {line}: "), words]);
        }
    }
    assert!(!project.path("ran").exists() && !project.path(".kb").exists());
}

#[test]
fn all_mistakes_are_listed_and_a_check_runs_nothing() {
    let project =
        with_flow(&format!("output = '{{{{ nothing }}}}'\n{START}[[step]]\nid = 'a'\nask = '{{{{ a }}}}'"));
    assert_has(
        &project.run(&["run", "flow", "--check"]).failed_with(&["line 9"]).stderr,
        &["line 1: `nothing`"],
    );
    assert_has(
        &with_flow(START).run(&["run", "flow", "--check"]).succeeded().stdout,
        &["1 step, and no mistakes"],
    );
    with_flow("version = 2\nnew = 1").run(&["run", "flow"]).failed_with(&["upgrade kb"]);
    with_flow("").run(&["run", "flow"]).failed_with(&["no [[step]]"]);
}

#[test]
fn a_mistake_that_shows_only_in_a_run_names_its_line_too() {
    let step = |lines: &str| with_flow(&format!("[[step]]\nid = 'a'\n{lines}")).run(&["run", "flow", "text"]);
    step("for_each = 'input'\napprove = '?'").failed_with(&["line 3", "needs a list"]);
    step("for_each = '[1]'\napprove = '''\n\n{{ item.size }}'''").failed_with(&[
        "line 6",
        "undefined",
        "size",
    ]);
}
