//! What must the user agree to before a workspace's hooks, servers and plugins run?

use anyhow::Result;

use super::servers::Server;
use crate::bundle::{Bundle, discovery};
use crate::guard::{Guards, Hook};
use crate::workspace::{Grant, Workspace};

/// Everything in the workspace that needs trust, whether or not it has it.
pub fn all(workspace: &Workspace, warn: &mut dyn FnMut(String)) -> Result<Vec<Grant>> {
    let mut grants = workspace.grants()?;
    for bundle in discovery::bundles(workspace, warn).iter().filter(|bundle| bundle.origin.is_from_workspace)
    {
        if let Some(mut grant) = bundle.origin.plugin_grant() {
            grant.details.extend(what_it_runs(bundle, warn)?);
            grants.push(grant);
        } else {
            grants.extend(hooks_of(bundle, warn)?.iter().filter_map(Hook::grant));
            grants.extend(Server::read_all(bundle, warn).iter().filter_map(for_server));
        }
    }
    Ok(grants)
}

pub(super) fn for_server(server: &Server) -> Option<Grant> {
    let name = format!("the MCP server {} in {}", server.name, server.file);
    server.origin.command_grant(name, server.description())
}

/// A line for each of a plugin's hooks and servers.
pub(super) fn what_it_runs(bundle: &Bundle, warn: &mut dyn FnMut(String)) -> Result<Vec<String>> {
    let hooks = hooks_of(bundle, warn)?.into_iter().map(|hook| format!("hook {}", hook.description()));
    let servers = Server::read_all(bundle, warn).into_iter();
    Ok(hooks
        .chain(servers.map(|server| format!("MCP server {}: {}", server.name, server.description())))
        .collect())
}

/// Those that kb can run.
fn hooks_of(bundle: &Bundle, warn: &mut dyn FnMut(String)) -> Result<Vec<Hook>> {
    let mut guards = Guards::default();
    guards.add(bundle, warn)?;
    Ok(guards.hooks.drain(..).filter(|hook| hook.foreign_type.is_none()).collect())
}
