//! `kb chat`.

use anyhow::{Context, Result, bail};
use console::style;

use super::agent::{AgentArgs, Extensions, ToolArgs, attended, converse};
use super::line_editor::LineEditor;
use super::output::{self, one_line, print, print_table};
use super::transcript::Look;
use super::{Outcome, ask, notices, terminal, workflow};
use crate::agent::journal::Exchange;
use crate::agent::{Agent, Conversation, Mode, mentions, shorten, slash_command};
use crate::extensions::workflows::WorkflowFile;
use crate::glob::exactly;
use crate::llm::{Cancelled, Llm};
use crate::location::{address, split_address};
use crate::text::printable;
use crate::workflow::Workflow;
use crate::{AskOptions, Confidence, Kb};

const COMMANDS: &[(&str, &str)] = &[
    ("plan", "Only read until you approve a plan; alone, switch that on or off"),
    ("compact", "Summarise all but the latest turn"),
    ("clear", "Start a new conversation"),
    ("cost", "Show the tokens used so far"),
    ("sources", "Show the last answer's citations with their quotes"),
    ("context", "Show what is loaded, from where, and its tokens"),
    ("help", "Show this list"),
    ("exit", "Leave, as does Ctrl-D"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Continue the latest conversation, or the one with this id
    #[arg(long, value_name = "ID")]
    resume: Option<Option<String>>,
    #[command(flatten)]
    agent: AgentArgs,
}

struct Chat<'a> {
    kb: &'a Kb,
    agent: Option<Agent>,
    tools: &'a ToolArgs,
    conversation: Conversation,
    mode: Mode,
    look: Look,
    /// Whether it has said how to name an LLM.
    has_hinted: bool,
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let conversation = match &arguments.resume {
        Some(id) => Conversation::resume(kb.workspace(), id.as_deref())?,
        None => Conversation::start(kb.workspace()),
    };
    let mode = if arguments.agent.plan { Mode::Plan } else { Mode::Act };
    let look = Look { json: false, shows_reasoning: arguments.agent.reasoning };
    let tools = &arguments.agent.tools;
    let mut chat = Chat { kb, agent: tools.start(kb)?, tools, conversation, mode, look, has_hinted: false };
    let mut editor = LineEditor::new(
        kb.workspace(),
        chat.commands().into_iter().map(|(name, _)| one_line(&name)).collect(),
    )?;
    chat.greet();

    // A script cannot see an error scroll by, so there it decides the exit status.
    let mut failures = 0;
    while let Some(line) = editor.read(if chat.mode == Mode::Plan { "plan> " } else { "> " })? {
        match line.trim() {
            "" => continue,
            "/exit" | "/quit" => break,
            line => match chat.handle(line) {
                Ok(()) => {}
                Err(error) if output::is_closed_pipe(&error) => return Err(error),
                Err(error) if error.is::<Cancelled>() => {
                    notices::note("\nStopped. The conversation is kept.")
                }
                Err(error) => {
                    notices::error(&error);
                    failures += 1;
                }
            },
        }
        print("")?;
    }
    if chat.conversation.path().is_some() && !chat.conversation.entries().is_empty() {
        notices::note(&format!("Continue with `kb chat --resume {}`.", one_line(&chat.conversation.id)));
    }
    if failures > 0 && !terminal::is_attended() {
        bail!("{} failed", crate::text::counted(failures, "request"));
    }
    Ok(Outcome::Done)
}

impl Chat<'_> {
    fn greet(&self) {
        if !terminal::is_attended() {
            return;
        }
        let model =
            self.agent.as_ref().and_then(Agent::llm).map_or("quoted answers (--llm adds a model)", Llm::name);
        let folder = self.kb.workspace().root.display();
        notices::note(&one_line(&format!("kb in {folder}, with {model}. /help lists the commands.")));
        if !self.kb.workspace().exists() {
            notices::warn("nothing is indexed or saved in this folder until you run `kb index .`".to_owned());
        }
        if let Some(Exchange { request, reply, .. }) = self.conversation.last_exchange() {
            notices::note(
                &style(printable(&format!("\n> {request}\n{reply}"))).for_stderr().dim().to_string(),
            );
        }
        notices::note("");
    }

    fn commands(&self) -> Vec<(String, String)> {
        let own = COMMANDS.iter().map(|&(name, description)| (name.to_owned(), description.to_owned()));
        own.chain(self.agent.iter().flat_map(Agent::commands)).chain(workflow::described(self.kb)).collect()
    }

    fn agent(&self, command: &str) -> Result<Agent> {
        self.agent
            .clone()
            .with_context(|| format!("/{command} needs a language model; start the chat with --llm"))
    }

    fn handle(&mut self, line: &str) -> Result<()> {
        match slash_command(line) {
            Some(("help", _)) => self.print_help(),
            Some(("cost", _)) => self.print_cost(),
            Some(("sources", _)) => self.print_sources(),
            Some(("context", _)) => self.print_context(),
            Some(("clear", _)) => {
                self.conversation = Conversation::start(self.kb.workspace());
                print("This is a new conversation.")
            }
            Some(("compact", _)) => {
                let agent = self.agent("compact")?;
                attended(self.look, |controls| agent.compact(&mut self.conversation, controls))
            }
            Some(("plan", "")) => {
                self.agent("plan")?;
                self.mode = if self.mode == Mode::Plan { Mode::Act } else { Mode::Plan };
                print(if self.mode == Mode::Plan {
                    "The agent will only read and plan."
                } else {
                    "The agent may act."
                })
            }
            Some(("plan", request)) => {
                self.agent("plan")?;
                self.mode = Mode::Plan;
                self.respond(request)
            }
            Some((name, input)) if let Some(file) = self.workflow(name) => {
                self.run_workflow(&file, line, input)
            }
            Some((name, _)) if self.agent.is_none() => {
                bail!("there is no /{name} without a model; /help lists the commands")
            }
            _ => self.respond(line),
        }
    }

    /// A skill of the same name comes first.
    fn workflow(&self, name: &str) -> Option<WorkflowFile> {
        let is_skill = self.agent.iter().flat_map(Agent::commands).any(|(known, _)| known == name);
        WorkflowFile::all(self.kb.workspace(), &mut |_| {})
            .into_iter()
            .find(|file| file.name == name && !is_skill)
    }

    fn run_workflow(&mut self, file: &WorkflowFile, request: &str, input: &str) -> Result<()> {
        let workflow = Workflow::read(file).map_err(workflow::show_all_but_last)?;
        if self.mode == Mode::Plan && workflow.uses_tools() {
            bail!("/{} calls tools, and this chat only plans; /plan switches that off", file.name);
        }
        let without_model = || self.tools.agent(self.kb, None, Extensions::needed_by(&workflow));
        let agent = self.agent.clone().map_or_else(without_model, Ok)?;
        if let Some(reply) = workflow::start(&workflow, input.to_owned(), &agent, self.look)?.output {
            self.conversation.add_exchange(Exchange {
                request: request.to_owned(),
                reply,
                ..Exchange::default()
            });
            self.conversation.take_save_failure().map(String::from).into_iter().for_each(notices::warn);
        }
        Ok(())
    }

    fn respond(&mut self, request: &str) -> Result<()> {
        match &self.agent {
            Some(agent) => {
                converse(agent, &mut self.conversation, request, &mut self.mode, self.look).map(drop)
            }
            None => self.quote(request),
        }
    }

    /// With no model to read an attachment, `@path` says where to look.
    fn quote(&mut self, request: &str) -> Result<()> {
        let workspace = self.kb.workspace();
        let (mut question, mut globs) = (request.replace("@codebase", ""), Vec::new());
        for name in mentions(request) {
            globs.push(match split_address(name) {
                (Some(collection), path) => address(Some(collection), &exactly(path)),
                _ if workspace.absolute(name).exists() => {
                    exactly(&workspace.display(&workspace.absolute(name)))
                }
                _ => continue,
            });
            question = question.replace(&format!("@\"{name}\""), "").replace(&format!("@{name}"), "");
        }
        let options = AskOptions { globs, history: self.conversation.history(), ..AskOptions::default() };
        let answer = self.kb.ask(question.trim(), &options)?;
        ask::print_answer(self.kb, &answer)?;
        if answer.confidence == Some(Confidence::Low) && !std::mem::replace(&mut self.has_hinted, true) {
            ask::note_llm();
        }
        self.conversation.add_exchange(Exchange { request: request.to_owned(), ..Exchange::of(&answer) });
        self.conversation.take_save_failure().map(String::from).into_iter().for_each(notices::warn);
        Ok(())
    }

    fn print_help(&self) -> Result<()> {
        let marks =
            [("@PATH", "Attach a file, or list a folder"), ("@codebase", "Search before the model starts")];
        let commands =
            self.commands().into_iter().map(|(name, description)| (format!("/{name}"), description));
        let rows = commands.chain(marks.map(|(mark, description)| (mark.to_owned(), description.to_owned())));
        print_table(
            rows.map(|(name, description)| vec![name, shorten(&description, 70).into_owned()]).collect(),
        )
    }

    fn print_cost(&self) -> Result<()> {
        let usage = self.conversation.usage();
        let money = self.agent.as_ref().and_then(|agent| agent.llm()?.cost(&usage));
        print(format_args!(
            "{}{} input tokens ({} cached), {} output tokens{}",
            if usage.estimated { "About " } else { "" },
            usage.input_tokens,
            usage.cached_tokens,
            usage.output_tokens,
            money.map(|money| format!(", costing {money:.4}")).unwrap_or_default()
        ))
    }

    fn print_sources(&self) -> Result<()> {
        let citations = self.conversation.last_exchange().map_or(&[][..], |exchange| &exchange.citations);
        if citations.is_empty() {
            return print("The last answer cited nothing.");
        }
        citations.iter().try_for_each(|citation| {
            ask::print_sources(self.kb, std::slice::from_ref(citation))?;
            printable(&citation.quote).lines().try_for_each(|line| print(format_args!("    {line}")))
        })
    }

    fn print_context(&self) -> Result<()> {
        let agent = self.agent("context")?;
        let parts = agent.context(&self.conversation);
        let total: usize = parts.iter().map(|part| part.tokens).sum();
        let rows = parts.into_iter().map(|part| {
            vec![format!("{:>6}", part.tokens), part.kind.to_owned(), part.name, part.origin, part.detail]
        });
        print_table(rows.collect())?;
        let window =
            terminal::interruptible(|cancel| agent.llm().map_or(0, |llm| llm.context_window(cancel)));
        print(format_args!("{total:>6}  tokens in all, of a window of {window}"))
    }
}
