//! How the model's window is shared out among instructions, tools, history and each tool's output.

use anyhow::{Result, ensure};

use super::{Agent, Controls, Mode};
use crate::collection::Corpus;
use crate::llm::{CancellationToken, Llm, Request, ToolSpec};
use crate::remark::remark;
use crate::tools::clip::clip;

/// Less than this cannot hold a request, a call and its result.
const LEAST_ROOM: usize = 400;
/// Even in a large window, more than this at once buries what the model was looking for.
pub const MOST_OUTPUT: usize = 12_000;
const LEAST_OUTPUT: usize = 120;

/// What starts every request of a turn.
pub struct Preamble {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    /// What of `system` is fact or the user's own: the folder, the date, rules, skills and notes.
    pub given: String,
    tokens: usize,
}

pub fn base_prompt(agent: &Agent) -> String {
    let prompt = include_str!("prompts/system.txt")
        .replace("{os}", std::env::consts::OS)
        .replace("{date}", &today())
        .replace("{folder}", &agent.kb.workspace().root.to_string_lossy());
    let prompt = prompt + &collections_note(agent.kb.corpus());
    match &agent.role {
        Some((_, instructions)) => format!("{prompt}\n{}\n", instructions.trim()),
        None => prompt,
    }
}

/// Tells a model which named collections its tools look in. It is empty if they look in the workspace.
pub fn collections_note(corpus: &Corpus) -> String {
    match Vec::from_iter(corpus.names()).join(", ") {
        names if names.is_empty() => names,
        names => include_str!("prompts/collections.txt").replace("{names}", &names),
    }
}

fn today() -> String {
    chrono::Local::now().format("%Y-%m-%d, %A").to_string()
}

impl Preamble {
    /// Rules, skills and notes may take a quarter of what a request can hold.
    pub fn new(agent: &Agent, llm: &Llm, mode: Mode, controls: Controls) -> Self {
        let share = llm.prompt_budget(controls.cancel) / 4;
        let added =
            agent.extensions.iter().map(|extension| extension.instructions()).filter(|text| !text.is_empty());
        let added: String = added.map(|text| format!("\n{}\n", text.trim())).collect();
        let fitted = clip(&added, share);
        if fitted != added && agent.role.is_none() {
            controls.notice(remark!(
                "rules, skills and notes are cut to {share} tokens to fit the model's window",
                share
            ));
        }
        let (system, tools) = (base_prompt(agent) + &fitted, agent.specs(mode));
        let tokens = Request { system: &system, tools: &tools, ..Request::default() }.estimate_tokens();
        let given = format!("{}\n{}\n{fitted}", agent.kb.workspace().root.display(), today());
        Self { system, tools, given, tokens }
    }

    /// The tokens that are left for the history.
    pub fn room(&self, llm: &Llm, undercount: f64, cancel: &CancellationToken) -> Result<usize> {
        let room = llm.prompt_budget(cancel).saturating_sub(self.tokens + llm.tool_instruction_tokens());
        ensure!(
            room >= LEAST_ROOM,
            "the model's window of {} tokens is too small, since instructions and tools take {}; \
             give it a larger window, or fewer tools",
            llm.context_window(cancel),
            self.tokens
        );
        let corrected = ((room + self.tokens) as f64 / undercount) as usize;
        Ok(corrected.saturating_sub(self.tokens).max(LEAST_ROOM))
    }
}

/// What each of a step's `calls` may return. Together they get half of the room.
pub fn output_budget(room: usize, calls: usize) -> usize {
    (room / 2 / calls.max(1)).clamp(LEAST_OUTPUT, MOST_OUTPUT)
}
