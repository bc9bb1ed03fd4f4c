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

fn with_command(command: &str) -> Project {
    with_flow(&format!("[[step]]\nid = 'a'\ntool = 'bash'\nwith.command = {}", json!(command)))
}

#[test]
fn a_command_that_could_run_a_value_is_refused() {
    for command in [
        "n={{ input }}; echo $((n + 1))",
        "n={{ input }}; ((n > 1))",
        "n={{ input }}; echo $[n]",
        "n={{ input }}; [[ $n -gt 1 ]]",
        "n={{ input }}; [ $n -gt 1 ]",
        "n={{ input }}; echo ${list[n]}",
        "n={{ input }}; list[$n]=1",
        "n={{ input }}; echo ${!n}",
        "n={{ input }}; echo ${PWD:n}",
        "n={{ input }}; echo ${n@P}",
        "n={{ input }}; for ((i = 0; i < n; i++)); do :; done",
        "n={{ input }}; let m=n",
        "n={{ input }}; $n",
        "N={{ input }}; eval \"echo $N\"",
        "n={{ input }}; eval 'echo $((n))'",
        "n={{ input }}; bash <<E\n$n\nE",
        "echo {{ input }} > n; echo $(( $(cat n) ))",
        "n={{ input }}; cat <<E\nIt is $((n)).\nE",
        "n={{ input }}; echo \"${m:-$((n))}\"",
        "echo {{ input }} | sh",
        "echo {{ input }} | xargs -I% sh -c 'echo %'",
        "echo {{ input }} | xargs -i sh -c 'echo {}'",
        "echo {{ input }} | xargs --replace sh -c 'echo {}'",
        "echo {{ input }} | xargs -rI % python3 -c 'print(%)'",
        "echo {{ input }} | xargs sh -c",
        "timeout -s KILL 5 python3 -c \"print({{ input }})\"",
        "timeout -s KILL 5 {{ input }}",
        "uv run python3 -c \"print({{ input }})\"",
        "flock lockfile -c \"echo {{ input }}\"",
        "echo echo {{ input }} > s.sh; sh s.sh",
        "echo echo {{ input }} | tee s.sh; . ./s.sh",
        "echo echo {{ input }} > s.sh; chmod +x s.sh; ./s.sh",
        "declare -i n={{ input }}",
        "read {{ input }}",
        "unset {{ input }}",
        "printf {{ input }}",
        "test -v {{ input }}",
        "eval echo {{ input }}",
        "\\eval {{ input }}",
        "trap {{ input }} EXIT",
        "{{ input }} --help",
        "timeout 5 env A=b /bin/bash -euo pipefail -c \"echo {{ input }}\"",
        "sh -c 'eval \"$1\"' sh {{ input }}",
        "find . -exec sh -c {{ input }} \\;",
        "python3 -c \"print({{ input }})\"",
        "awk '/{{ input }}/' file",
        "sed -e s/a/b/ -e \"s/b/{{ input }}/\" file",
    ] {
        let run = with_command(command).run(&["run", "flow", "--check"]);
        assert!(
            run.status == 2 && run.stderr.contains("line 4: kb cannot keep a value as text"),
            "{command}: {run:?}"
        );
    }
    // Only a run shows which branch is taken.
    let project = with_command("{% if input %}eval{% else %}echo{% endif %} {{ input }}");
    project
        .run(&["run", "flow", "touch ran", "--allow", "bash"])
        .failed_with(&["cannot keep a value as text"]);
}

#[test]
fn a_command_that_keeps_its_values_as_text_runs_none() {
    let input = "a[$(touch ran)]; touch ran";
    for command in [
        "n={{ input }}; [ \"$n\" -gt 1 ] 2>&1 || echo $((1 + 2)) \"${n:0:3}\" \"${n:-none}\"",
        "n={{ input }}; [[ $n == a* ]] && list=(\"$n\") && echo \"${list[0]}\" \"${list[@]}\"",
        "sh -c 'echo \"$1\"' sh {{ input }}",
        "sh {{ run.folder }}/say.sh {{ input }}",
        "export N={{ input }}; trap 'echo \"$N\"' EXIT; \"$BASH\" --version",
        "echo {{ input }} | awk -F, -v n={{ input }} '$1 == n' | sed -E 's/a/b/'",
        "echo {{ input }} | while read -r line; do printf '%s\\n' \"$line\"; done",
        "echo {{ input }} | xargs -I% sh -c 'echo \"$1\"' sh %",
        "echo {{ input }} > said; sh {{ run.folder }}/say.sh said",
        "n=1; eval \"echo $((n + 1))\"",
    ] {
        let project = with_command(command);
        project.write(".agents/workflows/say.sh", "echo \"$1\"");
        let run = project.run(&["run", "flow", input, "--allow", "bash"]);
        assert!(run.status == 0 && !project.path("ran").exists(), "{command}: {run:?}");
    }
}

#[test]
fn a_value_is_never_a_programs_option() {
    let run = |command| with_command(command).run(&["run", "flow", "--allow", "bash", "--", "--version"]);
    for command in ["touch {{ input }}", "touch \"{{ input }}.txt\"", "n={{ input }}; touch \"$n\""] {
        run(command).failed_with(&["touch could take it for an option"]);
    }
    assert_eq!(run("touch -- {{ input }}; ls ./{{ input }}").succeeded().stdout.trim(), "./--version");
}
