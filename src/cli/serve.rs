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

const USUAL_PORT: u16 = 7423;

#[derive(clap::Args)]
pub struct Arguments {
    /// The port on 127.0.0.1; 0 picks a free one [default: 7423 if it is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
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
    let bind = |port| Server::bind(kb.clone(), live.clone(), agent.clone(), port);
    let server = arguments.port.map_or_else(|| bind(USUAL_PORT).or_else(|_| bind(0)), bind)?;
    print(server.url())?;
    notices::note("open this address in a browser; Ctrl-C stops");
    server.run().map(|()| Outcome::Done)
}

/// Nobody can be asked for approval through the page, so the agent has only the tools that read.
fn reading_agent(kb: &Kb, llm: Llm) -> Result<Agent> {
    let llm = Arc::new(llm);
    let extensions =
        extensions::load(kb.workspace(), Some(&llm), true, &CancellationToken::new(), &mut notices::warn)?;
    Agent::new(kb.clone(), Some(llm), extensions, AgentOptions { read_only: true, ..AgentOptions::default() })
}
