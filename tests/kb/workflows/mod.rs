//! Workflows: `kb run`, and `/NAME` in chat.

mod examples;
mod mistakes;
mod resuming;
mod steps;

use serde_json::{Value, json};

use crate::agent::{assert_has, assert_lacks};
use crate::harness::{Project, Run};
use crate::scripted::{PROTOCOLS, Scripted, Turn};

/// A project with one workflow, called `flow`.
fn with_flow(workflow: &str) -> Project {
    Project::new(&[(".agents/workflows/flow.toml", workflow)])
}

fn run_with(project: &Project, llm: &Scripted, provider: &str, arguments: &[&str]) -> Run {
    Run::of(project.command(arguments).args(llm.args(provider)).spawn().unwrap())
}

/// The steps that have an event of this type, in order.
fn steps_with(events: &[Value], kind: &str) -> Vec<String> {
    let events = events.iter().filter(|event| event["type"] == kind);
    events.map(|event| event["step"].as_str().unwrap().to_owned()).collect()
}
