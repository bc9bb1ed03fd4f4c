//! Which tool next, and is it allowed? Knows nothing of the terminal: it emits events and asks for approval.

mod compact;
mod conversation;
mod dispatch;
mod event;
mod extension;
mod history;
pub mod journal;
mod marks;
mod provenance;
pub mod tools;
mod turn;
mod unsegmented;
mod window;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;

pub use self::compact::Depth;
pub use self::conversation::Conversation;
pub use self::event::{Approval, Consent, Controls, Event};
pub use self::extension::{Extension, Loaded};
pub use self::marks::{mentions, slash_command, without_mentions};
use self::tools::{Effect, Output, Scope, Tool};
use self::turn::Turn;
pub use self::window::collections_note;
use crate::Kb;
use crate::answer::Answer;
pub use crate::guard::Call;
use crate::llm::{Llm, ToolCall, ToolSpec};
pub use crate::tools::bounds::{locate, readable};
pub use crate::tools::clip::{clip, shorten, start_within};

pub const DEFAULT_MAX_STEPS: usize = 12;
/// A budget of tokens for a result that no model has to read.
const UNCUT: usize = 1 << 20;

/// The request that follows a plan which the user has approved.
pub const PLAN_APPROVED: &str = include_str!("prompts/approved.txt").trim_ascii();

pub struct AgentOptions {
    /// The calls to the model in one turn.
    pub max_steps: usize,
    /// Tools that need no approval.
    pub allow: Vec<String>,
    /// Leaves out every tool that could change anything.
    pub read_only: bool,
    /// Whether a request that starts with an unknown `/name` is a mistyped command, and not a question about `/etc`.
    pub refuses_unknown_commands: bool,
}

impl Default for AgentOptions {
    fn default() -> Self {
        Self {
            max_steps: DEFAULT_MAX_STEPS,
            allow: Vec::new(),
            read_only: false,
            refuses_unknown_commands: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Act,
    /// Only read, and propose what to do.
    Plan,
}

/// A model with its tools. It can serve several conversations at once.
#[derive(Clone)]
pub struct Agent {
    kb: Kb,
    /// Without one it can only make the calls that it is told to, as in a workflow.
    llm: Option<Arc<Llm>>,
    tools: Vec<(ToolSpec, Arc<dyn Tool>)>,
    extensions: Vec<Arc<dyn Extension>>,
    /// Grows when the user answers "always". Sub-agents share it.
    allowed: Arc<Mutex<Vec<String>>>,
    max_steps: usize,
    refuses_unknown_commands: bool,
    /// A sub-agent's name and instructions.
    role: Option<(String, String)>,
}

impl Agent {
    pub fn new(
        kb: Kb,
        llm: Option<Arc<Llm>>,
        extensions: Vec<Arc<dyn Extension>>,
        options: AgentOptions,
    ) -> Result<Self> {
        ensure!(options.max_steps > 0, "--max-steps must be at least 1");
        let mut tools: Vec<(ToolSpec, Arc<dyn Tool>)> = Vec::new();
        for tool in
            tools::built_in().into_iter().chain(extensions.iter().flat_map(|extension| extension.tools()))
        {
            let spec = tool.spec();
            let is_new = tools.iter().all(|(known, _)| known.name != spec.name);
            if is_new && (!options.read_only || tool.effect() == Effect::Reads) {
                tools.push((spec, tool));
            }
        }
        // A server that is down has no tools, and has been warned of already.
        let is_known =
            |name: &&String| name.starts_with("mcp__") || tools.iter().any(|(spec, _)| spec.name == **name);
        if let Some(unknown) = options.allow.iter().find(|name| !is_known(name)) {
            bail!(
                "--allow {unknown}: there is no such tool; name read, write, edit, bash, mcp__SERVER or mcp__SERVER__TOOL"
            );
        }
        let allowed = Arc::new(Mutex::new(options.allow));
        Ok(Self {
            kb,
            llm,
            tools,
            extensions,
            allowed,
            max_steps: options.max_steps,
            refuses_unknown_commands: options.refuses_unknown_commands,
            role: None,
        })
    }

    /// Works on one request until the model replies without calling a tool.
    ///
    /// After an error, `Cancelled` included, the conversation keeps what was done and can go on.
    pub fn run(
        &self,
        conversation: &mut Conversation,
        request: &str,
        mode: Mode,
        controls: Controls,
    ) -> Result<Answer> {
        ensure!(!request.trim().is_empty(), "the task is empty");
        Turn::within(self, conversation, mode, controls, |turn| turn.run(request))
    }

    /// Makes one call that no model asked for, under the same hooks, bounds and approval. It is not cut to a window.
    pub fn call(&self, call: &ToolCall, controls: Controls) -> Output {
        let (conversation, spent) = (&Conversation::in_memory(), &Mutex::default());
        let scope = Scope {
            agent: self,
            conversation,
            controls,
            mode: Mode::Act,
            budget: UNCUT,
            is_users_call: false,
            spent,
        };
        dispatch::dispatch_alone(call, &scope)
    }

    /// The same agent, with one more extension around its calls.
    pub fn with(&self, extension: Arc<dyn Extension>) -> Self {
        let mut extended = self.clone();
        extended.extensions.push(extension);
        extended
    }

    /// Summarises all but the latest turn.
    pub fn compact(&self, conversation: &mut Conversation, controls: Controls) -> Result<()> {
        Turn::within(self, conversation, Mode::Act, controls, |turn| turn.compact(Depth::Full))
    }

    /// All that goes into a request, and what each part costs.
    pub fn context(&self, conversation: &Conversation) -> Vec<Loaded> {
        let own = |kind, name: String, tokens| Loaded {
            kind,
            name,
            origin: "built in".into(),
            tokens,
            detail: String::new(),
        };
        let tools = self.tools.iter().map(|(spec, _)| spec).filter(|spec| !spec.name.starts_with("mcp__"));
        let names: Vec<_> = tools.clone().map(|spec| spec.name.as_str()).collect();
        let mut parts = vec![
            own("prompt", "system".into(), crate::text::estimate_tokens(&window::base_prompt(self))),
            Loaded {
                detail: names.join(" "),
                ..own("tools", names.len().to_string(), tools.map(ToolSpec::estimate_tokens).sum())
            },
        ];
        parts.extend(self.extensions.iter().flat_map(|extension| extension.loaded()));
        let history = own("history", conversation.id.clone(), history::tokens(conversation.entries()));
        parts.push(Loaded { origin: "this conversation".into(), ..history });
        parts
    }

    /// The name and description of each `/command` that a request can start with.
    pub fn commands(&self) -> Vec<(String, String)> {
        self.extensions.iter().flat_map(|extension| extension.commands()).collect()
    }

    pub fn llm(&self) -> Option<&Llm> {
        self.llm.as_deref()
    }

    pub fn kb(&self) -> &Kb {
        &self.kb
    }

    /// The same agent, on the collections that another handle searches.
    pub fn searching(&self, kb: Kb) -> Self {
        Self { kb, ..self.clone() }
    }

    /// A sub-agent with those of this agent's tools that `keeps` accepts.
    pub fn child(&self, name: &str, instructions: &str, keeps: impl Fn(&str, Effect) -> bool) -> Self {
        let mut child = Self { role: Some((name.to_owned(), instructions.to_owned())), ..self.clone() };
        child.tools.retain(|(spec, tool)| keeps(&spec.name, tool.effect()));
        child
    }

    pub fn child_name(&self) -> Option<&str> {
        self.role.as_ref().map(|(name, _)| name.as_str())
    }

    pub fn takes_argument(&self, tool: &str, argument: &str) -> bool {
        self.spec(tool).is_some_and(|spec| !spec.parameters["properties"][argument].is_null())
    }

    pub fn spec(&self, tool: &str) -> Option<&ToolSpec> {
        self.tools.iter().map(|(spec, _)| spec).find(|spec| spec.name == tool)
    }

    fn specs(&self, mode: Mode) -> Vec<ToolSpec> {
        let offered =
            self.tools.iter().filter(|(_, tool)| mode == Mode::Act || tool.effect() == Effect::Reads);
        offered.map(|(spec, _)| spec.clone()).collect()
    }
}
