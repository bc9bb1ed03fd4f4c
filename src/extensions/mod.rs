//! What has the user added to the agent? Rules, skills, hooks, MCP servers, sub-agents, memory and plugins.
//!
//! Each is an [`Extension`] of the loop. They read the files that people already keep for Claude Code and Cursor.

mod bundle;
mod discovery;
pub mod grants;
mod hooks;
mod manifest;
mod memory;
mod page;
pub mod plugins;
mod programs;
mod rules;
mod servers;
mod skills;
mod subagents;
mod tool_names;
pub mod workflows;

use std::sync::Arc;

use anyhow::Result;

use self::hooks::{Hook, Hooks};
use self::servers::{Server, Servers};
use crate::agent::Extension;
use crate::llm::{CancellationToken, Llm, key_variables};
use crate::workspace::{Grant, Trust, Workspace};

/// Loads everything that is well-formed and trusted, and starts the MCP servers.
///
/// A read-only agent gets no servers, since their tools need approval. It does get the hooks, which may be guards.
pub fn load(
    workspace: &Workspace,
    llm: Option<&Llm>,
    read_only: bool,
    cancel: &CancellationToken,
    warn: &mut dyn FnMut(String),
) -> Result<Vec<Arc<dyn Extension>>> {
    let trust = Trust::of(&workspace.root)?;
    let mut untrusted = Vec::new();
    let mut is_on = |grant: Option<Grant>| match grant {
        Some(grant) if !trust.covers(&grant) => {
            untrusted.push(grant.name);
            false
        }
        _ => true,
    };

    let mut bundles = discovery::bundles(workspace, warn);
    bundles.retain(|bundle| is_on(grants::for_plugin(bundle)));
    let (mut hooks, mut servers) = (Vec::new(), Vec::new());
    for bundle in &bundles {
        hooks.extend(Hook::read_all(bundle, warn)?.into_iter().filter(|hook| is_on(grants::for_hook(hook))));
        if !read_only {
            let named = Server::read_all(bundle, warn).into_iter();
            servers.extend(named.filter(|server| is_on(grants::for_server(server))));
        }
    }
    if !untrusted.is_empty() {
        untrusted.dedup();
        warn(format!("off until you have seen and agreed to them with `kb trust`: {}", untrusted.join(", ")));
    }

    let skills = skills::Skills::load(&bundles, warn);
    let subagents = subagents::Subagents::load(&bundles, !skills.has("review"), warn);
    Ok(vec![
        Arc::new(Hooks::new(hooks)),
        Arc::new(rules::Rules::load(&bundles, warn)),
        Arc::new(skills),
        Arc::new(subagents),
        Arc::new(memory::Memory::new(workspace)),
        Arc::new(Servers::start(servers, &key_variables(llm), cancel, warn)),
    ])
}
