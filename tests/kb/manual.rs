//! The manual: the guide's commands print what it shows, and its links lead somewhere.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::harness::{PROGRAM, Project, Run};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const READMES: [&str; 2] = ["README.md", "README.zh.md"];
/// ASCII's record separator, which stands on both sides of each command's exit status.
const SEPARATOR: char = '\u{1e}';

/// A command of a `console` block, and the lines under it.
struct Step<'a> {
    command: String,
    shown: Vec<&'a str>,
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    for block in page.split("```console\n").skip(1) {
        let mut lines = block.lines().take_while(|line| *line != "```");
        while let Some(line) = lines.next() {
            if let Some(command) = line.strip_prefix("$ ") {
                let mut command = command.to_owned();
                if command.ends_with("<<'EOF'") {
                    let document = Vec::from_iter(lines.by_ref().take_while(|line| *line != "EOF"));
                    command = format!("{command}\n{}\nEOF", document.join("\n"));
                }
                steps.push(Step { command, shown: Vec::new() });
            } else if !line.is_empty() {
                steps.last_mut().unwrap().shown.push(line);
            }
        }
    }
    steps
}

/// Runs the steps in one shell, as a reader would. Returns what each printed on either stream, and its exit status.
fn run_in_shell(project: &Project, steps: &[Step]) -> Vec<(String, String)> {
    let ending = format!("status=$?; printf '{SEPARATOR}%s{SEPARATOR}' $status; (exit $status)");
    let commands = Vec::from_iter(steps.iter().map(|step| format!("{}\n{ending}", step.command)));
    let script = format!("exec 2>&1\nPATH=\"$1:$PATH\"\n{}", commands.join("\n"));

    let mut shell = Command::new("sh");
    shell.args(["-c", script.as_str(), "sh"]).arg(Path::new(PROGRAM).parent().unwrap());
    let kb = project.command(&[]);
    for (name, value) in kb.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell.current_dir(project.home()).stdin(Stdio::null()).stdout(Stdio::piped());
    let run = Run::of(shell.spawn().unwrap());
    let parts = Vec::from_iter(run.stdout.split(SEPARATOR).map(str::to_owned));
    assert_eq!(parts.len(), 2 * steps.len() + 1, "the shell stopped early: {}", run.stdout);
    parts.iter().step_by(2).cloned().zip(parts.iter().skip(1).step_by(2).cloned()).collect()
}

/// In a line that the guide shows, `…` stands for any text.
fn pattern_of(shown: &str) -> Regex {
    Regex::new(&format!("^{}$", Vec::from_iter(shown.split('…').map(regex::escape)).join(".*"))).unwrap()
}

#[test]
fn the_guides_commands_print_what_it_shows() {
    let guide = read(&Path::new(REPOSITORY).join("docs/guide.md"));
    let steps = steps(&guide);
    assert!(steps.iter().any(|step| !step.shown.is_empty()), "the guide shows no output");

    let (results, mut faults) = (run_in_shell(&Project::new(&[]), &steps), Vec::new());
    for (at, (Step { command, shown }, (printed, status))) in steps.iter().zip(results).enumerate() {
        let shows_status = steps.get(at + 1).is_some_and(|next| next.command == "echo $?");
        if status != "0" && !shows_status {
            faults.push(format!("`{command}` exited with {status}:\n{printed}"));
        }
        // In order, with others between them: a first run also says what it downloads.
        let mut lines = printed.lines();
        for line in shown {
            let pattern = pattern_of(line);
            if !lines.any(|line| pattern.is_match(line)) {
                faults.push(format!("`{command}` did not print `{line}`, but:\n{printed}"));
                break;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn read(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap()
}

fn docs() -> Vec<PathBuf> {
    let files = Path::new(REPOSITORY).join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "md")).collect()
}

fn links(page: &Path) -> Vec<String> {
    let text = read(page);
    let targets = Parser::new_ext(&text, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.to_string()),
        _ => None,
    });
    targets.filter(|target| !target.contains("://")).collect()
}

/// The names that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let (text, mut heading, mut anchors) = (read(page), String::new(), Vec::new());
    for event in Parser::new(&text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading.push_str(&words),
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in docs().into_iter().chain(READMES.map(|name| Path::new(REPOSITORY).join(name))) {
        for link in links(&page) {
            let (path, anchor) = link.split_once('#').unwrap_or((link.as_str(), ""));
            let target = if path.is_empty() { page.clone() } else { page.parent().unwrap().join(path) };
            if !(target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|one| one == anchor))) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn both_readmes_list_every_page() {
    for readme in READMES {
        let text = read(&Path::new(REPOSITORY).join(readme));
        for page in docs() {
            let cell_ending = format!("](docs/{}) |", page.file_name().unwrap().to_string_lossy());
            assert!(text.contains(&cell_ending), "the table in {readme} lacks {}", page.display());
        }
    }
}
