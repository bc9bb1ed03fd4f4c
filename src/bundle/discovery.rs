//! Where extensions are kept: in the workspace, in the user's config folder, and in plugins within either.

use std::path::{Path, PathBuf};

use super::manifest::{is_name, open};
use super::{Bundle, Json, Origin};
use crate::workspace::{Workspace, config_folder};

/// A plugin whose manifest cannot be read.
pub struct Fault {
    pub error: anyhow::Error,
    pub has_hooks: bool,
}

/// Strongest first: of two things with one name, the earlier is used.
pub fn bundles(workspace: &Workspace, warn: &mut dyn FnMut(String)) -> Vec<Bundle> {
    let mut skip = |fault: &Fault| warn(format!("{:#}; this plugin is skipped", fault.error));
    bundles_or_faults(workspace).into_iter().filter_map(|bundle| bundle.inspect_err(&mut skip).ok()).collect()
}

pub fn bundles_or_faults(workspace: &Workspace) -> Vec<Result<Bundle, Fault>> {
    let root = &workspace.root;
    let origin = |folder: &Path, is_from_workspace| Origin {
        workspace: root.clone(),
        folder: folder.to_owned(),
        is_from_workspace,
        plugin: None,
    };
    let paths = |names: &[&str]| names.iter().map(|name| root.join(name)).collect::<Vec<_>>();
    let mut bundles = vec![Ok(Bundle {
        origin: origin(root, true).into(),
        instructions: paths(&[
            "AGENTS.md",
            "CLAUDE.md",
            ".claude/CLAUDE.md",
            "CLAUDE.local.md",
            ".cursorrules",
        ]),
        rules: paths(&[".agents/rules", ".claude/rules", ".cursor/rules"]),
        skills: paths(&[".agents/skills", ".claude/skills", ".cursor/skills"]),
        commands: paths(&[".agents/commands", ".claude/commands", ".cursor/commands"]),
        agents: paths(&[".agents/agents", ".claude/agents", ".cursor/agents"]),
        workflows: paths(&[".agents/workflows"]),
        hooks: Json::files(paths(&[
            ".agents/hooks.json",
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".cursor/hooks.json",
        ])),
        servers: Json::files(paths(&[".agents/mcp.json", ".mcp.json", ".cursor/mcp.json"])),
    })];
    bundles.extend(plugins_in(&workspace_plugins(root), &origin(root, true)));
    if let Ok(folder) = config_folder() {
        let origin = origin(&folder, false);
        bundles.push(Ok(Bundle {
            instructions: vec![folder.join("AGENTS.md")],
            ..Bundle::laid_out(origin.clone())
        }));
        bundles.extend(plugins_in(&folder.join("plugins"), &origin));
    }
    bundles
}

pub fn workspace_plugins(root: &Path) -> PathBuf {
    root.join(".agents/plugins")
}

/// The plugins in `folder`, which belongs to `owner`.
fn plugins_in(folder: &Path, owner: &Origin) -> Vec<Result<Bundle, Fault>> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.filter(|entry| is_name(&entry.file_name().to_string_lossy())).collect();
    folders.sort_by_key(|entry| entry.file_name());
    let opened = folders.iter().filter(|entry| entry.path().is_dir()).map(|entry| {
        let plugin = Some(entry.file_name().to_string_lossy().into_owned());
        let origin = Origin { folder: entry.path(), plugin, ..owner.clone() };
        open(origin.clone()).map_err(|error| Fault {
            error,
            has_hooks: Bundle::laid_out(origin).hooks.iter().any(|hooks| hooks.file.exists()),
        })
    });
    opened.collect()
}
