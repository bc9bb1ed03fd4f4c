//! Sub-agents: child loops with a context of their own, which hand back a checked summary.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::page::Page;
use crate::agent::tools::{Effect, Excerpt, Output, Scope, Tool, parse, spec};
use crate::agent::{Controls, Conversation, Event, Extension, Loaded, Mode, shorten, slash_command};
use crate::bundle::{Bundle, Origin, is_markdown, stem};
use crate::guard::tool_names::{Dialect, covers, names_of};
use crate::llm::ToolSpec;
use crate::location::Location;
use crate::text::estimate_tokens;
use crate::{AnswerStatus, Citation, Segment};

/// Claude Code's agents have pages of examples in their descriptions.
const DESCRIPTION_CHARACTERS: usize = 300;

#[derive(Clone)]
pub struct Subagents {
    all: Arc<[Subagent]>,
    /// False where the user has a `/review` of their own.
    offers_review: bool,
}

#[derive(Default)]
struct Subagent {
    name: String,
    description: String,
    instructions: String,
    file: String,
    /// Empty for all of the parent's.
    tools: Vec<String>,
    denied_tools: Vec<String>,
    is_read_only: bool,
}

impl Subagent {
    fn built_in(name: &str, description: &str, instructions: &str) -> Self {
        let [name, description, instructions, file] =
            [name, description, instructions, "built in"].map(str::to_owned);
        Self { name, description, instructions, file, is_read_only: true, ..Self::default() }
    }

    fn read(origin: &Origin, path: &Path, warn: &mut dyn FnMut(String)) -> Result<Self> {
        let page = Page::read(origin, path)?;
        page.unsupported(origin, path).into_iter().for_each(warn);
        Ok(Self {
            name: page.text("name").unwrap_or_else(|| stem(path)),
            description: page.required("description", origin, path)?,
            file: origin.show(path),
            tools: page.list("tools"),
            // Of a rule such as `Bash(rm *)`, the whole tool is taken away.
            denied_tools: (page.list("disallowedTools").iter())
                .map(|rule| rule.split('(').take(1).collect())
                .collect(),
            is_read_only: page.flag("readonly").unwrap_or(false) || page.only_plans(),
            instructions: origin.expand(&page.body),
        })
    }

    fn offer(&self) -> String {
        format!("\n{}: {}", self.name, shorten(&self.description, DESCRIPTION_CHARACTERS))
    }

    fn may_use(&self, tool: &str, effect: Effect) -> bool {
        let mut names = names_of(tool, Dialect::Claude);
        // Whoever wrote a list for another program could not have named kb's own ways to search.
        names.extend(matches!(tool, "search" | "symbol" | "outline" | "sql").then(|| "Grep".to_owned()));
        let is_in = |list: &[String]| {
            list.iter().any(|listed| listed == "*" || names.iter().any(|name| covers(listed, name)))
        };
        tool != "task"
            && (effect == Effect::Reads || !self.is_read_only)
            && (self.tools.is_empty() || is_in(&self.tools))
            && !is_in(&self.denied_tools)
    }

    /// The child has its parent's mode, approvals and hooks, and at most its tools.
    fn run(&self, task: &str, scope: &Scope) -> Result<Output> {
        let child =
            scope.agent.child(&self.name, &self.instructions, |tool, effect| self.may_use(tool, effect));
        let forward =
            |event| scope.controls.emit(Event::Child { agent: self.name.clone(), event: Box::new(event) });
        let mut conversation = Conversation::in_memory();
        let answer =
            child.run(&mut conversation, task, scope.mode, Controls { on_event: &forward, ..scope.controls });
        scope.spend(conversation.usage());
        let answer = answer.with_context(|| format!("the sub-agent {} failed", self.name))?;

        // Its numbers mean nothing to the parent, which gets the quotes under numbers of its own.
        let mut text =
            format!("{} reports:\n{}", self.name, with_places(&answer.segments, &answer.citations));
        text.extend(answer.missing.iter().map(|part| format!("\n(it found nothing for: {part})")));
        match answer.status {
            AnswerStatus::StepLimit => text += "\n(it ran out of steps before it had finished)",
            _ if answer.answer.is_empty() => text += "nothing that the files bear out",
            _ => {}
        }
        let excerpts = answer.citations.iter().map(Excerpt::from).collect();
        Ok(Output { excerpts, snapshots: answer.snapshots, ..Output::text(text) })
    }
}

/// An answer's text, with the places that it cites for markers.
pub fn with_places(segments: &[Segment], citations: &[Citation]) -> String {
    let written = |segment: &Segment| {
        let cited = citations.iter().filter(|citation| segment.citations.contains(&citation.id));
        let place = |Location { path, start_line, .. }| format!("({path}:{start_line})");
        segment.written_with(&cited.map(Citation::location).map(place).collect::<String>())
    };
    segments.iter().map(written).collect()
}

impl Subagents {
    pub fn load(bundles: &[Bundle], offers_review: bool, warn: &mut dyn FnMut(String)) -> Self {
        let mut defined = Vec::new();
        for Bundle { origin, agents, .. } in bundles {
            let files = origin.files_under(agents, is_markdown);
            defined.extend(files.iter().map(|path| Subagent::read(origin, path, warn)));
        }
        let built_in = [
            Subagent::built_in("explore", "finds things out", include_str!("prompts/explore.txt")),
            Subagent::built_in(
                "review",
                "checks a draft against the files",
                include_str!("prompts/review.txt"),
            ),
        ];
        let mut all: Vec<Subagent> = Vec::new();
        for subagent in defined.into_iter().chain(built_in.map(Ok)) {
            match subagent {
                Err(error) => warn(format!("{error:#}; this sub-agent is skipped")),
                Ok(subagent) if all.iter().any(|known| known.name == subagent.name) => {}
                Ok(subagent) => all.push(subagent),
            }
        }
        Self { all: all.into(), offers_review }
    }

    fn named(&self, name: &str) -> Result<&Subagent> {
        self.all.iter().find(|subagent| subagent.name.eq_ignore_ascii_case(name)).with_context(|| {
            let names: Vec<_> = self.all.iter().map(|subagent| subagent.name.as_str()).collect();
            format!("there is no sub-agent named {name:?}; there are {}", names.join(", "))
        })
    }
}

impl Extension for Subagents {
    fn loaded(&self) -> Vec<Loaded> {
        let describe = |subagent: &Subagent| Loaded {
            kind: "agent",
            name: subagent.name.clone(),
            origin: subagent.file.clone(),
            tokens: estimate_tokens(&subagent.offer()),
            detail: if subagent.is_read_only { "read-only".to_owned() } else { subagent.tools.join(", ") },
        };
        self.all.iter().map(describe).collect()
    }

    fn commands(&self) -> Vec<(String, String)> {
        let review =
            ("review".to_owned(), "Check the last answer against its sources, and revise it".to_owned());
        self.offers_review.then_some(review).into_iter().collect()
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        vec![Arc::new(self.clone())]
    }

    fn on_request(&self, request: &str, scope: &Scope) -> Result<Vec<String>> {
        let is_for_us = self.offers_review && scope.agent.child_name().is_none();
        let Some(("review", focus)) = slash_command(request).filter(|_| is_for_us) else {
            return Ok(Vec::new());
        };
        let last = scope.conversation.last_exchange().context("there is no answer to review yet")?;
        ensure!(
            scope.may_show(&last.citations),
            "the answer quotes a file that a guard withholds from models"
        );
        let draft = with_places(&last.segments(), &last.citations);
        let task = format!("Question: {}\n\nDraft:\n{draft}\n\n{focus}", last.request);
        let review = self.named("review")?.run(&task, &Scope { mode: Mode::Plan, ..*scope })?;
        Ok(vec![format!("{}{}", include_str!("prompts/revise.txt"), review.text)])
    }
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(alias = "subagent_type")]
    agent: Option<String>,
    prompt: String,
}

impl Tool for Subagents {
    fn spec(&self) -> ToolSpec {
        let offers: String = self.all.iter().map(Subagent::offer).collect();
        spec::<Arguments>("task", &format!("Hand a job to a sub-agent with a fresh context. Agents:{offers}"))
    }

    /// Whatever a child changes passes the same checks as if its parent had.
    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let Arguments { agent, prompt } = parse(arguments)?;
        self.named(agent.as_deref().unwrap_or("explore"))?.run(&prompt, scope)
    }
}
