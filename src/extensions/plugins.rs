//! Listing, adding and removing plugins, which are folders that bundle extensions.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};

use super::grants;
use crate::bundle::discovery;
use crate::bundle::manifest::{is_name, manifest, open};
use crate::bundle::{Bundle, Origin};
use crate::confined::resolve;
use crate::platform::{self, PathExt};
use crate::process::without_keys;
use crate::workspace::{Trust, Workspace, config_folder};

#[derive(serde::Serialize)]
pub struct Plugin {
    pub name: String,
    pub version: Option<String>,
    pub description: Option<String>,
    pub folder: String,
    pub trusted: bool,
    /// Its hooks and MCP servers.
    pub runs: Vec<String>,
}

fn describe(bundle: &Bundle, trust: &Trust, warn: &mut dyn FnMut(String)) -> Result<Plugin> {
    let origin = &bundle.origin;
    let (_, manifest) = manifest(origin)?;
    let text = |field: &str| manifest[field].as_str().map(str::to_owned);
    Ok(Plugin {
        name: origin.plugin.clone().unwrap_or_default(),
        version: text("version"),
        description: text("description"),
        folder: origin.show(&origin.folder),
        trusted: origin.plugin_grant().is_none_or(|grant| trust.covers(&grant)),
        runs: grants::what_it_runs(bundle, warn)?,
    })
}

/// The workspace's plugins, then the user's.
pub fn list(workspace: &Workspace, warn: &mut dyn FnMut(String)) -> Result<Vec<Plugin>> {
    let trust = Trust::of(&workspace.root)?;
    let bundles =
        discovery::bundles(workspace, warn).into_iter().filter(|bundle| bundle.origin.plugin.is_some());
    bundles.map(|bundle| describe(&bundle, &trust, warn)).collect()
}

/// A link that came with a clone must not have kb write or delete elsewhere, such as among the user's own plugins.
fn home(workspace: &Workspace, for_user: bool) -> Result<PathBuf> {
    if for_user {
        return Ok(config_folder()?.join("plugins"));
    }
    let folder = discovery::workspace_plugins(&workspace.root);
    ensure!(
        resolve(&folder).is_ok_and(|place| place.starts_with(&workspace.root)),
        "{} leads out of the workspace through a link; remove the link",
        workspace.display(&folder)
    );
    Ok(folder)
}

/// Copies a plugin from a folder or a git URL. The user named it, so it is trusted as it is now.
pub fn add(
    workspace: &Workspace,
    source: &str,
    for_user: bool,
    warn: &mut dyn FnMut(String),
) -> Result<Plugin> {
    let clone = tempfile::tempdir()?;
    let folder = match Path::new(source) {
        folder if folder.is_dir() => folder.canonical()?,
        _ if source.contains("://") || source.contains('@') => git_clone(source, clone.path())?,
        _ => bail!("{source} is neither a folder nor a git URL"),
    };
    let workspace_root = workspace.root.clone();
    let found = Origin {
        workspace: workspace_root,
        folder,
        is_from_workspace: !for_user,
        plugin: Some(String::new()),
    };
    let name = manifest(&found)?.1["name"].as_str().unwrap_or_default().to_owned();
    // Nothing is installed that would then stop the agent.
    grants::what_it_runs(&open(found.clone())?, &mut |_| {})?;

    let home = home(workspace, for_user)?;
    let target = home.join(&name);
    ensure!(
        target.symlink_metadata().is_err(),
        "{name} is installed already; run `kb plugin remove {name}` first"
    );
    ensure!(
        !home.starts_with(&found.folder),
        "{source} holds the folder that it would be copied to; move it first"
    );
    std::fs::create_dir_all(&home).with_context(|| format!("cannot write {}", home.display()))?;
    let draft = tempfile::tempdir_in(&home)?;
    let copy = draft.path().join(&name);
    copy_folder(&found.folder, &copy, &found.folder).with_context(|| format!("cannot copy {source}"))?;
    std::fs::rename(&copy, &target)?;

    let bundle = open(Origin { folder: target, plugin: Some(name), ..found })?;
    let trust = Trust::of(&workspace.root)?;
    trust.add(bundle.origin.plugin_grant().as_slice())?;
    describe(&bundle, &trust, warn)
}

/// Removes the workspace's plugin of this name, or else the user's, and returns where it was.
pub fn remove(workspace: &Workspace, name: &str) -> Result<PathBuf> {
    let is_in_workspace = discovery::workspace_plugins(&workspace.root).join(name).is_dir();
    let folder =
        Some(home(workspace, !is_in_workspace)?.join(name)).filter(|folder| is_name(name) && folder.is_dir());
    let folder =
        folder.with_context(|| format!("no plugin is called {name}; `kb plugin list` shows them"))?;
    std::fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    Ok(folder)
}

fn git_clone(url: &str, parent: &Path) -> Result<PathBuf> {
    let name = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
    let folder = &parent.join(name.filter(|name| is_name(name)).unwrap_or("plugin"));
    let mut git = without_keys("git", None);
    git.args(["clone", "--quiet", "--depth", "1", "--", url]).arg(folder).stdin(Stdio::null());
    let output = git.output().context("cannot run git; install it, or add the plugin from a folder")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "git cannot clone the plugin: {}",
        stderr.lines().next().unwrap_or_default()
    );
    Ok(folder.canonical()?)
}

/// Trust covers what is in the plugin, so a link may lead only to another place in it.
fn copy_folder(from: &Path, to: &Path, plugin: &Path) -> Result<()> {
    std::fs::create_dir(to)?;
    for entry in from.read_dir()? {
        let entry = entry?;
        let (from, to, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        if kind.is_symlink() {
            let (target, link) = (from.read_link()?, from.strip_prefix(plugin)?);
            let stays_inside =
                target.is_relative() && resolve(&from).is_ok_and(|place| place.starts_with(plugin));
            ensure!(stays_inside, "{} is a link that leads out of the plugin", link.display());
            platform::copy_link(&from, &to)?;
        } else if kind.is_file() {
            std::fs::copy(from, to)?;
        } else if kind.is_dir() && entry.file_name() != ".git" {
            copy_folder(&from, &to, plugin)?;
        }
    }
    Ok(())
}
