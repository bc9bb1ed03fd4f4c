//! Runs a page's `console` blocks in one shell, as a reader would, and compares what they print.

use std::path::Path;
use std::process::{Command, Stdio};

use regex::Regex;

use super::page::{Page, in_repository};
use crate::harness::{PROGRAM, Project, Run, files_under};
use crate::scripted::{Scripted, Turn};

/// What a reader finds in a clone.
const SAMPLES: [&str; 3] = ["kb.toml", "knowledge", "examples"];
/// ASCII's record separator, which ends each command's output and its exit status.
const SEPARATOR: char = '\u{1e}';
/// The README starts kb through Cargo.
const CARGO_RUN: &str = r#"cargo() { [ "$1 $2 $3" = 'run --release --' ] && shift 3 && kb "$@"; }"#;

/// A command, and the lines under it.
struct Step<'a> {
    command: String,
    shown: Vec<&'a str>,
}

struct Printed {
    stdout: String,
    stderr: String,
    status: String,
}

pub fn faults(page: &Page) -> Vec<String> {
    if page.blocks.iter().all(|block| block.language != "console") {
        return Vec::new();
    }
    let (steps, mut faults) = (steps(page), Vec::new());
    for (at, (Step { command, shown }, printed)) in steps.iter().zip(run(page, &steps)).enumerate() {
        let Printed { stdout, stderr, status } = &printed;
        let shows_status = steps.get(at + 1).is_some_and(|next| next.command == "echo $?");
        if status != "0" && !shows_status {
            faults.push(format!("`{command}` exited with {status}:\n{stderr}{stdout}"));
        } else if !shown.is_empty() && !is_shown_by(&printed, shown) {
            faults.push(format!("`{command}` printed something else:\n{stderr}{stdout}"));
        }
    }
    faults
}

/// A sample of a file is a step too, which writes it.
fn steps(page: &Page) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    for block in &page.blocks {
        if let Some(file) = &block.file {
            let command =
                format!("mkdir -p \"$(dirname {file})\" && cat > {file} <<'EOF'\n{}EOF", block.text);
            steps.push(Step { command, shown: Vec::new() });
        } else if block.language == "console" {
            assert!(block.text.starts_with("$ "), "{}: output without a command:\n{}", page.path, block.text);
            let mut lines = block.text.lines();
            while let Some(line) = lines.next() {
                let Some(mut command) = line.strip_prefix("$ ").map(str::to_owned) else {
                    steps.last_mut().unwrap().shown.push(line);
                    continue;
                };
                if command.ends_with("<<'EOF'") {
                    let document = Vec::from_iter(lines.by_ref().take_while(|line| *line != "EOF"));
                    command = format!("{command}\n{}\nEOF", document.join("\n"));
                }
                steps.push(Step { command, shown: Vec::new() });
            }
        }
    }
    steps
}

/// A README starts at the top of a clone, and any other page in the example folder.
fn run(page: &Page, steps: &[Step]) -> Vec<Printed> {
    let (mut project, llm) = (Project::new(&[]), Scripted::new(page.replies.iter().map(Turn::text)));
    project.set("KB_BASE_URL", llm.url());
    for file in SAMPLES.iter().flat_map(|sample| files_under(&in_repository(sample))) {
        let path = file.strip_prefix(in_repository("")).unwrap();
        // A developer may have tried the examples.
        if !path.iter().any(|name| name == ".kb") {
            project.write(path.to_str().unwrap(), std::fs::read(&file).unwrap());
        }
    }
    let start = project.path(if page.path.starts_with("docs/") { "examples/shop" } else { "" });

    let ending = format!(
        "status=$?; printf '{SEPARATOR}%s{SEPARATOR}' $status; printf {SEPARATOR} >&2; (exit $status)"
    );
    let commands = Vec::from_iter(steps.iter().map(|step| format!("{}\n{ending}", step.command)));
    let script = format!("PATH=\"$1:$PATH\"\n{CARGO_RUN}\n{}", commands.join("\n"));
    let mut shell = Command::new("bash");
    shell.args(["-c", script.as_str(), "bash"]).arg(Path::new(PROGRAM).parent().unwrap());
    for (name, value) in project.command(&[]).get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell.current_dir(start).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let run = Run::of(shell.spawn().unwrap());

    let (mut stdout, mut stderr) = (run.stdout.split(SEPARATOR), run.stderr.split(SEPARATOR));
    let next = |parts: &mut dyn Iterator<Item = &str>| {
        parts.next().unwrap_or_else(|| panic!("{}: the shell stopped early: {run:?}", page.path)).to_owned()
    };
    let printed =
        |_| Printed { stdout: next(&mut stdout), status: next(&mut stdout), stderr: next(&mut stderr) };
    steps.iter().map(printed).collect()
}

/// The page must show all of standard output. It may leave out lines of standard error, since a first run says there
/// what it downloads.
fn is_shown_by(printed: &Printed, shown: &[&str]) -> bool {
    let is_message = |line: &&str| {
        let (has_words, pattern) = (line.chars().any(char::is_alphanumeric), pattern_of(line));
        has_words && printed.stderr.lines().any(|message| pattern.is_match(message))
    };
    let lines = Vec::from_iter(shown.iter().copied().filter(|line| !is_message(line)));
    let is_folded_json = printed.stdout.starts_with("{\"") && printed.stdout.lines().count() == 1;
    let expected =
        if is_folded_json { lines.iter().map(|line| line.trim()).collect() } else { lines.join("\n") };
    pattern_of(expected.trim_matches('\n')).is_match(printed.stdout.trim_matches('\n'))
}

/// `…` stands for any text within a line, and for any lines where it is alone.
fn pattern_of(shown: &str) -> Regex {
    let lines = shown.split('\n').map(|line| match line {
        "…" => "(?s:.*)".to_owned(),
        _ => Vec::from_iter(line.split('…').map(regex::escape)).join(".*"),
    });
    Regex::new(&format!("^{}$", Vec::from_iter(lines).join("\n"))).unwrap()
}
