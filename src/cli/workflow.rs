//! `kb run`, and the running of a workflow, which `kb chat` shares.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use console::style;

use super::agent::{Extensions, ToolArgs, attended};
use super::output::{one_line, print, print_json, print_table};
use super::transcript::{Look, show_preview};
use super::{Outcome, ask, notices, terminal};
use crate::Kb;
use crate::agent::Agent;
use crate::extensions::workflows::WorkflowFile;
use crate::text::{counted, printable};
use crate::workflow::{self, Attendance, Event, Ledger, Mistakes, Question, Report, Status, Workflow};

const LONGEST_INPUT: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workflow's name, or the path of its .toml file. Without one, kb lists the workflows
    name: Option<String>,
    /// The text that the workflow gets as its input; - reads it from standard input
    #[arg(conflicts_with = "resume")]
    input: Vec<String>,
    /// Find the workflow's mistakes, and run nothing
    #[arg(long, requires = "name", conflicts_with = "resume")]
    check: bool,
    /// Go on with the latest unfinished run, or the one with this id
    #[arg(long, value_name = "ID")]
    resume: Option<Option<String>>,
    /// With --resume, answer yes to the one question that the run is waiting on
    #[arg(long, requires = "resume", conflicts_with = "no")]
    yes: bool,
    /// With --resume, answer no to the one question that the run is waiting on
    #[arg(long, requires = "resume")]
    no: bool,
    /// Write each event as a line of JSON, and then the outcome
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let (workspace, json) = (kb.workspace(), arguments.json);
    let find = |name: &str| WorkflowFile::named(workspace, name, &mut notices::warn);
    let named = arguments.name.as_deref().map(find).transpose()?;
    let name = named.as_ref().map(|file| file.name.as_str());
    let answer = (arguments.yes || arguments.no).then_some(arguments.yes);
    let resumed =
        arguments.resume.map(|id| Ledger::resume(workspace, id.as_deref(), name, answer)).transpose()?;
    let file = match (named, &resumed) {
        (Some(file), _) => file,
        (None, Some(ledger)) => find(&ledger.start.workflow)?,
        (None, None) => return list(kb, json),
    };
    let workflow = Workflow::read(&file).map_err(show_all_but_last)?;
    if arguments.check {
        let agent = arguments.tools.agent(
            kb,
            None,
            Extensions::needed_by(&workflow).min(Extensions::WithoutServers),
        )?;
        workflow.check_calls(&agent, false).map_err(show_all_but_last)?;
        let steps = workflow.steps.len();
        let verdict = format!("{}: {}, and no mistakes", one_line(&workflow.file), counted(steps, "step"));
        let printed = if json {
            print_json(&serde_json::json!({"workflow": workflow.name, "steps": steps}))
        } else {
            print(verdict)
        };
        return printed.map(|()| Outcome::Done);
    }

    let agent = arguments.tools.agent(kb, arguments.tools.connect(kb)?, Extensions::needed_by(&workflow))?;
    let look = Look { json, shows_reasoning: false };
    let report = match resumed {
        Some(ledger) => {
            workflow.check_calls(&agent, true).map_err(show_all_but_last)?;
            walk(&workflow, ledger, &agent, look)?
        }
        None => start(&workflow, read_input(&arguments.input)?, &agent, look)?,
    };
    Ok(Outcome::found(report.status == Status::Finished))
}

/// The name and description of each workflow.
pub fn described(kb: &Kb) -> Vec<(String, String)> {
    let describe = |file: WorkflowFile| match Workflow::read(&file) {
        Ok(workflow) => (file.name, workflow.description),
        Err(error) => (file.name, format!("(cannot run: {error:#})")),
    };
    WorkflowFile::all(kb.workspace(), &mut |_| {}).into_iter().map(describe).collect()
}

fn list(kb: &Kb, json: bool) -> Result<Outcome> {
    let all = described(kb);
    if json {
        let entries = all
            .iter()
            .map(|(name, description)| serde_json::json!({"name": name, "description": description}));
        print_json(&serde_json::json!({"workflows": entries.collect::<Vec<_>>()}))?;
    } else if all.is_empty() {
        print("There is no workflow here. kb looks for .agents/workflows/NAME.toml.")?;
    } else {
        print_table(all.iter().map(|(name, description)| vec![name.clone(), description.clone()]).collect())?;
    }
    Ok(Outcome::found(!all.is_empty()))
}

fn read_input(words: &[String]) -> Result<String> {
    if words != ["-"] {
        return Ok(words.join(" "));
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(LONGEST_INPUT as u64 + 1)
        .read_to_end(&mut bytes)
        .context("cannot read the input")?;
    ensure!(bytes.len() <= LONGEST_INPUT, "the input is over the limit of {} MB", LONGEST_INPUT >> 20);
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "the input is not UTF-8");
    Ok(text.replace("\r\n", "\n").trim_end().to_owned())
}

pub fn start(workflow: &Workflow, input: String, agent: &Agent, look: Look) -> Result<Report> {
    if let Some(wanted) = workflow.input.as_ref().filter(|_| input.trim().is_empty()) {
        bail!("{} needs an input: {wanted}", workflow.name);
    }
    workflow.check_model(agent)?;
    workflow.check_calls(agent, true).map_err(show_all_but_last)?;
    walk(workflow, Ledger::start(agent.kb().workspace(), workflow, input)?, agent, look)
}

/// A run that failed is an error, once its report has been printed.
fn walk(workflow: &Workflow, ledger: Ledger, agent: &Agent, look: Look) -> Result<Report> {
    let report = attended(look, |controls| {
        let on_event = |event: Event| match look.json {
            true => drop(print_json(&event).inspect_err(|_| controls.cancel.cancel())),
            false => draw(&event),
        };
        let ask = |question: &Question| {
            terminal::is_attended().then(|| show_preview(&question.preview))?;
            match &*terminal::ask(
                &format!("{} [y]es, [n]o, or Enter for later:", one_line(&question.text)),
                controls.cancel,
            ) {
                "y" | "yes" => Some(true),
                "n" | "no" => Some(false),
                _ => None,
            }
        };
        Ok(workflow::run(workflow, ledger, agent, Attendance { controls, on_event: &on_event, ask: &ask }))
    })?;
    let resume = format!("kb run --resume {}", one_line(&report.id));
    match (&report.question, report.status) {
        _ if look.json => print_json(&report)?,
        (Some(Question { preview, text, .. }), _) => {
            if !terminal::is_attended() {
                show_preview(preview);
                notices::note(&one_line(text));
            }
            notices::note(&format!(
                "The run waits. Go on with `{resume}` and the same flags. Without a terminal, add --yes or --no."
            ));
        }
        (None, Status::Declined) => notices::note("Declined, so the run ends here."),
        (None, Status::Failed) => {
            notices::note(&format!("`{resume}`, with the same flags, goes on from this step."))
        }
        (None, _) => {
            let output = report.output.as_deref().unwrap_or_default().trim_end();
            (!output.is_empty()).then(|| print(printable(output))).transpose()?;
            ask::note_tokens(report.usage, None, agent.llm().and_then(|llm| llm.cost(&report.usage)));
        }
    }
    match report.error {
        Some(error) => bail!(error),
        None => Ok(report),
    }
}

fn draw(event: &Event) {
    if let Event::Started { step, item } = event {
        let item = item.map(|item| format!(" {item}")).unwrap_or_default();
        notices::note(&style(format!("• {step}{item}")).for_stderr().dim().to_string());
    }
}

/// Gives each mistake a line of its own. The last is left to be the command's error.
pub fn show_all_but_last(error: anyhow::Error) -> anyhow::Error {
    let Some((last, others)) = error.downcast_ref::<Mistakes>().and_then(|all| all.0.split_last()) else {
        return error;
    };
    others.iter().for_each(|mistake| notices::error(&anyhow::anyhow!("{mistake}")));
    anyhow::anyhow!("{last}")
}
