//! `kb serve`.

use std::sync::Arc;

use anyhow::Result;

use super::llm_args::LlmArgs;
use super::output::print;
use super::{Outcome, notices};
use crate::agent::{Agent, AgentOptions};
use crate::llm::{CancellationToken, Llm};
use crate::web::{Live, Server};
use crate::{Kb, extensions};

#[derive(clap::Args)]
pub struct Arguments {
    /// The port to listen on at 127.0.0.1; 0 picks a free one [default: the workspace's own, from 7423 up]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Open the page in your browser
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    llm: LlmArgs,
}

pub fn run(arguments: Arguments, collections: &[String]) -> Result<Outcome> {
    let live = Live::default();
    let listener = live.clone();
    let kb = super::open(collections, move |notice| {
        listener.hear(&notice);
        notices::show(notice);
    })?;
    let agent = arguments.llm.connect(&kb)?.map(|llm| reading_agent(&kb, llm)).transpose()?;
    let server = Server::bind(kb, live, agent, arguments.port)?;
    print(server.url())?;
    notices::note("open this address in a browser; Ctrl-C stops");
    if arguments.open {
        let url = server.url_for_own_user();
        // A browser in the terminal does not return until it is left, and needs the server meanwhile.
        std::thread::spawn(move || {
            webbrowser::open(&url)
                .unwrap_or_else(|error| notices::warn(format!("cannot open a browser: {error}")))
        });
    }
    server.run().map(|()| Outcome::Done)
}

/// Nobody can be asked for approval through the page, so the agent has only the tools that read.
fn reading_agent(kb: &Kb, llm: Llm) -> Result<Agent> {
    let llm = Arc::new(llm);
    let extensions =
        extensions::load(kb.corpus(), Some(&llm), true, &CancellationToken::new(), &mut notices::warn)?;
    let options =
        AgentOptions { read_only: true, refuses_unknown_commands: false, ..AgentOptions::default() };
    Agent::new(kb.clone(), Some(llm), extensions, options)
}
