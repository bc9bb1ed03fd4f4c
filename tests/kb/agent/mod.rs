//! The agent, driven by a scripted model.

mod bounds;
mod chat;
mod citations;
mod claude_code;
mod collections;
mod context;
mod guards;
mod hooks;
mod instructions;
mod plugins;
mod servers;
mod subagents;
mod text_calls;
mod tools;
mod trust;

use std::process::Command;

use serde_json::{Value, json};

pub use self::collections::with_collections;
use crate::harness::{Project, Run};
use crate::scripted::{Scripted, Turn};

const BILLING: (&str, &str) = (
    "docs/billing.md",
    "# Billing\n\n## Refunds\n\nRefunds are granted within 14 days of purchase.\nInvoices are sent on the first Monday of the month.\n",
);

/// `kb ARGUMENTS` with the scripted model.
fn command(project: &Project, llm: &Scripted, arguments: &[&str]) -> Command {
    let mut command = project.command(arguments);
    command.args(llm.args("openai"));
    command
}

pub fn run(project: &Project, llm: &Scripted, arguments: &[&str]) -> Run {
    Run::of(command(project, llm, arguments).spawn().unwrap())
}

/// `kb chat`, with these lines piped in.
fn chat(project: &Project, llm: &Scripted, flags: &[&str], lines: &str) -> Run {
    let model = llm.args("openai");
    project.run_with_input(&[&["chat"], flags, &model.each_ref().map(String::as_str)].concat(), lines)
}

/// Has the model make each call in a step of its own, and returns the run with what the model was told.
pub fn attempt(project: &Project, flags: &[&str], calls: &[(&str, Value)]) -> (Run, Vec<String>) {
    let turns = calls.iter().map(|(name, arguments)| Turn::call(name, arguments.clone()));
    let llm = Scripted::new(turns.chain([Turn::text("Done.")]));
    let run = run(project, &llm, &[&["agent", "Go on", "--max-steps", "40"], flags].concat()).succeeded();
    let results = llm.sent().last().unwrap().tool_results();
    assert_eq!(results.len(), calls.len(), "{run:?}");
    (run, results)
}

pub fn results(project: &Project, flags: &[&str], calls: &[(&str, Value)]) -> Vec<String> {
    attempt(project, flags, calls).1
}

pub fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({"path": path}))
}

pub fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({"path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({"path": path, "old_content": old, "new_content": new}))
}

pub fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command}))
}

fn call((name, arguments): (&str, Value)) -> Turn {
    Turn::call(name, arguments)
}

fn trust(project: &Project) {
    project.run(&["trust", "--yes"]).succeeded();
}

/// Whether the process whose id is in this file is running. One that only waits to be reaped is not.
fn is_running(project: &Project, pid_file: &str) -> bool {
    let state =
        Command::new("ps").args(["-o", "stat=", "-p", project.read(pid_file).trim()]).output().unwrap();
    !state.stdout.trim_ascii().is_empty() && !state.stdout.trim_ascii().starts_with(b"Z")
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(!text.contains(part), "{part:?} is in:\n{text}"));
}
