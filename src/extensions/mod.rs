//! What has the user added to the agent? Rules, skills, hooks, MCP servers, sub-agents, memory and plugins.
//!
//! Each is an [`Extension`] of the loop. They read the files that people already keep for Claude Code and Cursor.

pub mod grants;
mod hooks;
mod memory;
mod page;
pub mod plugins;
mod rules;
mod servers;
mod skills;
mod subagents;
pub mod workflows;

use std::sync::Arc;

use anyhow::Result;

use self::hooks::Hooks;
use self::servers::{Server, Servers};
use crate::agent::Extension;
use crate::bundle::discovery;
use crate::collection::Corpus;
use crate::guard::{Guards, Moment, Occasion};
use crate::llm::{CancellationToken, Llm};
use crate::workspace::{Grant, Trust};

/// Loads everything that is well-formed and trusted, and starts the MCP servers.
///
/// A read-only agent gets no servers, since their tools need approval. It does get the hooks, which may be guards.
pub fn load(
    corpus: &Corpus,
    llm: Option<&Llm>,
    read_only: bool,
    cancel: &CancellationToken,
    warn: &mut dyn FnMut(String),
) -> Result<Vec<Arc<dyn Extension>>> {
    let workspace = &*corpus.workspace;
    let trust = Trust::of(&workspace.root)?;
    let mut untrusted = Vec::new();
    let mut is_on = |grant: Option<Grant>| match grant {
        Some(grant) if !trust.covers(&grant) => {
            untrusted.push(grant.name);
            false
        }
        _ => true,
    };

    let mut guards = Guards::load(workspace, warn)?;
    // A guard that is off stays, and stops what it guards. Most hooks on a request only add to it, so one of those
    // counts as a guard once the user has relied on it.
    guards.hooks.retain(|hook| {
        let grant = hook.grant().filter(|_| hook.foreign_type.is_none());
        let is_relied_on =
            hook.moment != Moment::Request || grant.as_ref().is_some_and(|grant| trust.has_known(grant));
        is_on(grant) || (hook.is_guard() && is_relied_on)
    });
    let mut bundles = discovery::bundles(workspace, warn);
    bundles.retain(|bundle| is_on(bundle.origin.plugin_grant()));
    let mut servers = Vec::new();
    for bundle in bundles.iter().filter(|_| !read_only) {
        let named = Server::read_all(bundle, warn).into_iter();
        servers.extend(named.filter(|server| is_on(grants::for_server(server))));
    }
    if !untrusted.is_empty() {
        untrusted.sort();
        untrusted.dedup();
        warn(format!("off until you have seen and agreed to them with `kb trust`: {}", untrusted.join(", ")));
    }

    let occasion = Occasion::alone(corpus, llm, cancel);
    let rules = rules::Rules::load(&bundles, &|file| guards.may_read(file, &occasion), warn);
    let skills = skills::Skills::load(&bundles, warn);
    let subagents = subagents::Subagents::load(&bundles, !skills.has("review"), warn);
    Ok(vec![
        Arc::new(Hooks(guards)),
        Arc::new(rules),
        Arc::new(skills),
        Arc::new(subagents),
        Arc::new(memory::Memory::new(workspace)),
        Arc::new(Servers::start(servers, llm, cancel, warn)),
    ])
}
