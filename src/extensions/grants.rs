//! What must the user agree to before a workspace's hooks, servers and plugins run?
//!
//! A grant covers a command together with the workspace's scripts that it names, so a change to either needs
//! trust again.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::bundle::{Bundle, Origin};
use super::discovery;
use super::hooks::Hook;
use super::programs::programs_in;
use super::servers::Server;
use crate::workspace::{Grant, Workspace};

/// Everything in the workspace that needs trust, whether or not it has it.
pub fn all(workspace: &Workspace, warn: &mut dyn FnMut(String)) -> Result<Vec<Grant>> {
    let mut grants = workspace.grants()?;
    for bundle in discovery::bundles(workspace, warn).iter().filter(|bundle| bundle.origin.is_from_workspace)
    {
        if let Some(mut grant) = for_plugin(bundle) {
            grant.details.extend(what_it_runs(bundle, warn)?);
            grants.push(grant);
        } else {
            grants.extend(Hook::read_all(bundle, warn)?.iter().filter_map(for_hook));
            grants.extend(Server::read_all(bundle, warn).iter().filter_map(for_server));
        }
    }
    Ok(grants)
}

pub(super) fn for_hook(hook: &Hook) -> Option<Grant> {
    for_command(format!("a hook in {}", hook.file), describe_hook(hook), &hook.origin)
}

pub(super) fn for_server(server: &Server) -> Option<Grant> {
    for_command(
        format!("the MCP server {} in {}", server.name, server.file),
        server.description(),
        &server.origin,
    )
}

/// One grant covers all of a plugin's files, and so its hooks and servers.
pub(super) fn for_plugin(bundle: &Bundle) -> Option<Grant> {
    let origin = &bundle.origin;
    let name = origin.plugin.as_ref().filter(|_| origin.is_from_workspace)?;
    let mut walk = ignore::WalkBuilder::new(&origin.folder);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    // Python writes its cache beside a script as soon as that runs.
    walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "__pycache__");
    let files: Vec<_> =
        walk.build().flatten().map(|entry| entry.into_path()).filter(|path| !path.is_dir()).collect();
    let place = format!("in {}", origin.show(&origin.folder));
    Some(Grant::new(format!("the plugin {name}"), vec![place], &contents(&files)))
}

/// A line for each of a plugin's hooks and servers.
pub(super) fn what_it_runs(bundle: &Bundle, warn: &mut dyn FnMut(String)) -> Result<Vec<String>> {
    let hooks =
        Hook::read_all(bundle, warn)?.into_iter().map(|hook| format!("hook {}", describe_hook(&hook)));
    let servers = Server::read_all(bundle, warn).into_iter();
    Ok(hooks
        .chain(servers.map(|server| format!("MCP server {}: {}", server.name, server.description())))
        .collect())
}

fn describe_hook(hook: &Hook) -> String {
    format!("on {}: {}", format!("{} {}", hook.event, hook.matcher).trim_end(), hook.command)
}

fn for_command(name: String, command: String, origin: &Origin) -> Option<Grant> {
    if !origin.is_from_workspace || origin.plugin.is_some() {
        return None;
    }
    let programs = programs_in(&command, origin);
    let mut details = vec![command];
    details.extend(programs.iter().map(|program| format!("with {} as it is now", origin.show(program))));
    Some(Grant::new(name, details, &contents(&programs)))
}

/// A hash of the files' names and contents.
fn contents(files: &[PathBuf]) -> [u8; 32] {
    let of_file = |file: &Path| {
        let opened = file.is_file().then(|| std::fs::File::open(file).ok()).flatten()?;
        Some(blake3::Hasher::new().update_reader(opened).ok()?.finalize())
    };
    let mut hasher = blake3::Hasher::new();
    for file in files {
        hasher.update(file.as_os_str().as_bytes()).update(&[0]);
        hasher.update(of_file(file).unwrap_or(blake3::hash(b"")).as_bytes());
    }
    hasher.finalize().into()
}
