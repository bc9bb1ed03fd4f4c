//! `kb agent`, and the running of one turn, which `kb chat` shares.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::llm_args::LlmArgs;
use super::output::{print, print_json};
use super::transcript::{Look, Transcript};
use super::{Outcome, ask, notices, terminal};
use crate::agent::{
    Agent, AgentOptions, Approval, Controls, Conversation, DEFAULT_MAX_STEPS, Mode, PLAN_APPROVED,
};
use crate::llm::{CancellationToken, Cancelled, Llm, ToolCalls};
use crate::workflow::Workflow;
use crate::{Answer, AnswerMode, AnswerStatus, Kb, extensions};

#[derive(clap::Args)]
pub struct Arguments {
    /// What to find out or do. `/NAME` starts a skill, and `@PATH` attaches a file
    #[arg(required = true)]
    task: Vec<String>,
    /// Write each event as a line of JSON, and then the answer
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    agent: AgentArgs,
}

#[derive(clap::Args)]
pub struct AgentArgs {
    /// Let the agent only read, until you have approved its plan
    #[arg(long)]
    pub plan: bool,
    /// Show the model's reasoning, dimmed
    #[arg(long)]
    pub reasoning: bool,
    #[command(flatten)]
    pub tools: ToolArgs,
}

/// The flags that `kb run` shares.
#[derive(clap::Args)]
pub struct ToolArgs {
    /// Let a tool run without asking: write, edit, bash, mcp__SERVER or mcp__SERVER__TOOL
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    allow: Vec<String>,
    /// Stop the agent once it has called the model this many times for one request
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_STEPS)]
    max_steps: usize,
    /// How the model calls tools [default: native, or text if its server says that it has no tools]
    #[arg(long, value_name = "HOW")]
    tool_calls: Option<ToolCalls>,
    #[command(flatten)]
    llm: LlmArgs,
}

/// How much of the user's extensions to load.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extensions {
    None,
    WithoutServers,
    All,
}

impl Extensions {
    pub fn needed_by(workflow: &Workflow) -> Self {
        if workflow.uses_tools() { Self::All } else { Self::None }
    }
}

impl ToolArgs {
    /// `None` if the user named no model.
    pub fn start(&self, kb: &Kb) -> Result<Option<Agent>> {
        self.connect(kb)?.map(|llm| self.agent(kb, Some(llm), Extensions::All)).transpose()
    }

    pub fn connect(&self, kb: &Kb) -> Result<Option<Llm>> {
        let mut llm = self.llm.connect(kb)?;
        llm.iter_mut().zip(self.tool_calls).for_each(|(llm, calls)| llm.insist_on(calls));
        Ok(llm)
    }

    pub fn agent(&self, kb: &Kb, llm: Option<Llm>, wanted: Extensions) -> Result<Agent> {
        let load = |cancel: &CancellationToken| {
            let has_no_servers = wanted == Extensions::WithoutServers;
            let loaded =
                extensions::load(kb.corpus(), llm.as_ref(), has_no_servers, cancel, &mut notices::warn)?;
            anyhow::ensure!(!cancel.is_cancelled(), Cancelled);
            Ok(loaded)
        };
        let extensions = if wanted == Extensions::None { Vec::new() } else { terminal::interruptible(load)? };
        let options =
            AgentOptions { max_steps: self.max_steps, allow: self.allow.clone(), ..AgentOptions::default() };
        Agent::new(kb.clone(), llm.map(Arc::new), extensions, options)
    }
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let agent = arguments.agent.tools.start(kb)?;
    let agent = agent.context("the agent needs a language model; name one, as in --llm ollama/qwen3:8b")?;
    let mut conversation = Conversation::start(kb.workspace());
    let look = Look { json: arguments.json, shows_reasoning: arguments.agent.reasoning };
    let mut mode = if arguments.agent.plan { Mode::Plan } else { Mode::Act };
    let task = arguments.task.join(" ");
    let answer = converse(&agent, &mut conversation, &task, &mut mode, look)?;
    if arguments.json {
        print_json(&Answer { question: task, ..answer.clone() })?;
    } else {
        ask::note_usage(&answer);
    }
    Ok(Outcome::found(answer.unless_failed()?.status == AnswerStatus::Answered))
}

/// One turn. After a plan, and the user's approval of it, `mode` changes and a second turn carries it out.
pub fn converse(
    agent: &Agent,
    conversation: &mut Conversation,
    request: &str,
    mode: &mut Mode,
    look: Look,
) -> Result<Answer> {
    let answer = attended(look, |controls| agent.run(conversation, request, *mode, controls))?;
    if !look.json {
        print_ending(agent.kb(), &answer)?;
        answer.clone().unless_failed()?;
    }
    let is_plan = *mode == Mode::Plan && answer.mode == AnswerMode::Generated;
    if is_plan && answer.status == AnswerStatus::Answered && terminal::is_attended() {
        if look.json {
            notices::note(&crate::text::printable(&answer.answer));
        }
        if terminal::interruptible(|cancel| terminal::confirm("Carry out this plan?", cancel)) {
            *mode = Mode::Act;
            let mut carried_out = converse(agent, conversation, PLAN_APPROVED, mode, look)?;
            carried_out.usage += answer.usage;
            carried_out.cost = agent.llm().and_then(|llm| llm.cost(&carried_out.usage));
            return Ok(carried_out);
        }
    }
    Ok(answer)
}

/// Does `work` with its events drawn, its questions put to the user, and Ctrl-C to stop it.
pub fn attended<T>(look: Look, work: impl FnOnce(Controls) -> Result<T>) -> Result<T> {
    terminal::interruptible(|cancel| {
        let transcript = Transcript::new(look, cancel);
        let approve = |approval: &Approval| transcript.approve(approval);
        let approve = terminal::is_attended().then_some(&approve as _);
        let outcome = work(Controls { on_event: &|event| transcript.show(event), approve, cancel });
        transcript.finish().and(outcome)
    })
}

/// What follows the reply, which has been streamed already.
fn print_ending(kb: &Kb, answer: &Answer) -> Result<()> {
    if answer.status == AnswerStatus::StepLimit {
        print("The agent ran out of steps before it had finished; --max-steps gives it more.")?;
    } else if answer.mode == AnswerMode::Generated && !answer.citations.is_empty() {
        print("")?;
    }
    if answer.error.is_some() && answer.mode == AnswerMode::Generated {
        return Ok(());
    }
    ask::note_fallback(answer);
    ask::print_ending(kb, answer)
}
