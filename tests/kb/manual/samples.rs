//! Has kb load the samples of files that the manual shows.

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::Value;
use yaml_rust2::YamlLoader;

use super::page::Page;
use super::parsing::{parse, parse_script};
use crate::harness::Project;
use crate::scripted::Scripted;

pub fn load(page: &Page, file: &str, text: &str) -> Result<()> {
    let project = Project::new(&[(".kb/.gitignore", "*\n"), ("docs/a.md", "A"), ("src/a.py", "a = 1")]);
    project.write(&file.replace("~/", "../home/"), text);
    match file {
        "kb.toml" | "~/.config/kb/config.toml" => accepts(&project, &["index", "--no-embed"]),
        ".cursor/mcp.json" | ".vscode/mcp.json" => starts_kb(text),
        _ if file.starts_with(".agents/workflows/") => accepts(&project, &["run", file, "--check"]),
        _ if file.starts_with(".agents/") => extends_agent(&project, file, text),
        _ if file.starts_with(".github/workflows/") => has_valid_steps(text),
        _ => {
            let is_used =
                page.blocks.iter().any(|block| block.language == "console" && block.text.contains(file));
            ensure!(is_used, "no loader is known for {file}, and no command on the page reads it");
            Ok(())
        }
    }
}

fn accepts(project: &Project, arguments: &[&str]) -> Result<()> {
    let run = project.run(arguments);
    ensure!(run.status == 0 && !run.stderr.contains("warning:"), "{}", run.stderr);
    Ok(())
}

/// The workspace is not trusted, so no hook or server starts.
fn extends_agent(project: &Project, file: &str, text: &str) -> Result<()> {
    let llm = Scripted::new([]);
    let run = project.run_with_input(&["chat", "--llm", "local/any", "--base-url", &llm.url()], "/context\n");
    let complaint =
        run.stderr.lines().find(|line| line.starts_with("warning:") && !line.contains("`kb trust`"));
    ensure!(run.status == 0 && complaint.is_none(), "{}", run.stderr);
    // `/context` lists no permission rules, but a malformed one is an error.
    let is_listed = run.stdout.contains(file) || run.stderr.contains(file);
    ensure!(is_listed || text.starts_with(r#"{"permissions":"#), "kb found nothing in {file}");
    Ok(())
}

/// An editor's list of MCP servers.
fn starts_kb(text: &str) -> Result<()> {
    let config: Value = serde_json::from_str(text)?;
    let server = &config.get("mcpServers").unwrap_or(&config["servers"])["kb"];
    let (Some("kb"), Some(arguments)) = (server["command"].as_str(), server["args"].as_array()) else {
        bail!("it does not start kb");
    };
    Ok(parse(arguments.iter().filter_map(Value::as_str))?)
}

/// A workflow of GitHub Actions.
fn has_valid_steps(text: &str) -> Result<()> {
    let workflow = YamlLoader::load_from_str(&Regex::new(r"\$\{\{.*?\}\}")?.replace_all(text, "VALUE"))?;
    let jobs = workflow[0]["jobs"].as_hash().context("it has no jobs")?;
    let steps = jobs.values().filter_map(|job| job["steps"].as_vec()).flatten();
    let commands = Vec::from_iter(steps.filter_map(|step| step["run"].as_str()));
    ensure!(!commands.is_empty(), "it runs no command");
    parse_script(&commands.join("\n"))
}
