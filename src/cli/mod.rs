//! The command line. This is the only module that prints.

mod agent;
mod ask;
mod batch;
mod chat;
mod collection;
mod csv_row;
mod eval;
mod extract;
mod index;
mod line_editor;
mod llm_args;
mod markdown;
mod models;
mod notices;
mod output;
mod plugin;
mod publish;
mod read;
#[cfg(test)]
mod reference;
mod related;
mod search;
mod serve;
mod snippet;
mod sql;
mod status;
mod symbol;
mod terminal;
mod transcript;
mod trust;
mod verify;
mod workflow;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};

use crate::{Kb, Notice, platform, source, table};

/// Search your docs, notes and code, and get answers cited to the line
#[derive(Parser)]
#[command(name = "kb", version, max_term_width = 100)]
pub struct Arguments {
    /// Run as if kb had been started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    folder: Option<PathBuf>,
    /// Search the collections with these names, or `all` of them, instead of the workspace
    #[arg(long = "in", value_name = "NAME[,NAME]", value_delimiter = ',', global = true)]
    collections: Vec<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add folders, files or web pages, and bring the index up to date
    Index(index::Arguments),
    /// Find the passages that match a query
    Search(search::Arguments),
    /// Print a file or some of its lines, as kb reads and cites them
    Read(read::Arguments),
    /// Show the notes that link to a file, the notes that it links to, and those nearest in meaning
    Related(related::Arguments),
    /// Answer a question, with citations to exact lines
    Ask(ask::Arguments),
    /// Check each claim of a text against the files
    Verify(verify::Arguments),
    /// Run a SELECT over the tables in the files, and cite the rows that it came from
    Sql(sql::Arguments),
    /// Find where a name is defined and used in code. It matches by name, not by type
    Symbol(symbol::SymbolArguments),
    /// List a file's definitions or headings, or a folder's files with the most used first
    Outline(symbol::OutlineArguments),
    /// Have a language model search, read and act until a task is done
    Agent(agent::Arguments),
    /// Run a workflow: fixed steps that search, ask, call tools and wait for approval
    Run(workflow::Arguments),
    /// Ask one question after another; with a language model, talk to the agent
    Chat(chat::Arguments),
    /// Let an editor or another agent search your files, as an MCP server on stdio
    Mcp,
    /// Read, search and ask in a local web page
    Serve(serve::Arguments),
    /// Name folders and published indexes, to search them from anywhere with --in
    #[command(subcommand)]
    Collection(collection::Command),
    /// Upload the index and the files' text as a snapshot, which a team can search
    Publish(publish::Arguments),
    /// Review the programs and outside files that this workspace wants to use, and allow them
    Trust(trust::Arguments),
    /// Add, list or remove the agent's plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Show what is indexed, or why a file is not
    Status(status::Arguments),
    /// Measure search and answers on labelled questions
    Eval(eval::Arguments),
    /// List the models on this machine, or fetch or import them
    Models(models::Arguments),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will load the script
        shell: clap_complete::Shell,
    },
    #[command(name = source::EXTRACT_COMMAND, hide = true)]
    Extract { format: String },
}

impl Command {
    fn reads_collections(&self) -> bool {
        !matches!(
            self,
            Self::Index(_)
                | Self::Collection(_)
                | Self::Publish(_)
                | Self::Trust(_)
                | Self::Plugin(_)
                | Self::Eval(_)
        )
    }
}

/// How a command ended, short of an error.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Done,
    /// Nothing was found, or the question was not answered.
    Nothing,
}

impl Outcome {
    fn found(is_found: bool) -> Self {
        if is_found { Self::Done } else { Self::Nothing }
    }
}

pub fn main() -> ! {
    // SAFETY: there is no other thread yet.
    unsafe { crate::models::Runtime::disable_telemetry() };
    std::panic::set_hook(Box::new(notices::panic));
    let status = match run(Arguments::parse()) {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::Nothing) => 1,
        Err(error) if output::is_closed_pipe(&error) => 0,
        Err(error) => {
            notices::error(&error);
            2
        }
    };
    let _ = std::io::stdout().flush();
    // An ordinary exit would run ONNX Runtime's destructors under a thread that is still using it.
    platform::exit_at_once(status)
}

fn run(arguments: Arguments) -> Result<Outcome> {
    if let Some(folder) = &arguments.folder {
        std::env::set_current_dir(folder).with_context(|| format!("cannot enter {}", folder.display()))?;
    }
    if let Some(program) = platform::this_program() {
        source::isolate_parsers_with(program);
    }
    ensure!(
        arguments.collections.is_empty() || arguments.command.reads_collections(),
        "this command works on a workspace, so --in has no meaning for it; use -C with the collection's folder"
    );
    let collections = arguments.collections;
    let open = || open(&collections, notices::show);
    match arguments.command {
        Command::Index(arguments) => index::run(&open()?, arguments),
        Command::Search(arguments) => search::run(&open()?, arguments),
        Command::Read(arguments) => read::run(&open()?, arguments),
        Command::Related(arguments) => related::run(&open()?, arguments),
        Command::Ask(arguments) => ask::run(&open()?, arguments),
        Command::Verify(arguments) => verify::run(&open()?, arguments),
        Command::Sql(arguments) => sql::run(&open()?, arguments),
        Command::Symbol(arguments) => symbol::symbol(&open()?, arguments),
        Command::Outline(arguments) => symbol::outline(&open()?, arguments),
        Command::Agent(arguments) => agent::run(&open()?, arguments),
        Command::Run(arguments) => workflow::run(&open()?, arguments),
        Command::Chat(arguments) => chat::run(&open()?, arguments),
        Command::Mcp => crate::mcp::serve(&open()?).map(|()| Outcome::Done),
        Command::Collection(command) => collection::run(&open()?, command),
        Command::Publish(arguments) => publish::run(&open()?, arguments),
        Command::Trust(arguments) => trust::run(&open()?, arguments),
        Command::Plugin(command) => plugin::run(&open()?, command),
        Command::Serve(arguments) => serve::run(arguments, &collections),
        Command::Status(arguments) => status::run(&open()?, arguments),
        Command::Eval(arguments) => eval::run(&open()?, arguments),
        Command::Models(arguments) => models::run(&open()?, arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "kb", &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end()).map(|()| Outcome::Done)
        }
        Command::Extract { format } if format == table::ENGINE_JOB => {
            table::serve_engine().map(|()| Outcome::Done)
        }
        Command::Extract { format } => source::serve_extraction(&format).map(|()| Outcome::Done),
    }
}

/// The workspace of the current folder, or the collections named. It is never dropped: the process's end frees
/// the models sooner.
fn open(collections: &[String], listener: impl Fn(Notice) + Send + Sync + 'static) -> Result<Kb> {
    let kb = Kb::open_with(".", listener)?;
    let kb = if collections.is_empty() { kb } else { kb.within(collections)? };
    std::mem::forget(kb.clone());
    Ok(kb)
}
