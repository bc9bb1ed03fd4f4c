//! Plugins: folders that bundle extensions, in kb's, Claude Code's or Cursor's layout.

use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::bundle::{Bundle, Json, Origin};
use super::grants;
use crate::workspace::{Trust, Workspace, config_folder};

const MANIFESTS: [&str; 3] = ["plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json"];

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

pub(super) fn workspace_folder(root: &Path) -> PathBuf {
    root.join(".agents/plugins")
}

/// The plugins in `folder`, which belongs to `owner`.
pub(super) fn bundles_in(folder: &Path, owner: &Origin, warn: &mut dyn FnMut(String)) -> Vec<Bundle> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.filter(|entry| is_name(&entry.file_name().to_string_lossy())).collect();
    folders.sort_by_key(|entry| entry.file_name());
    let opened = folders.iter().filter(|entry| entry.path().is_dir()).map(|entry| {
        let plugin = Some(entry.file_name().to_string_lossy().into_owned());
        open(Origin { folder: entry.path(), plugin, ..owner.clone() })
    });
    opened
        .filter_map(|bundle| {
            bundle.inspect_err(|error| warn(format!("{error:#}; this plugin is skipped"))).ok()
        })
        .collect()
}

fn manifest(origin: &Origin) -> Result<(PathBuf, Value)> {
    let file = MANIFESTS.iter().map(|name| origin.folder.join(name)).find(|file| file.exists());
    let Some(file) = file else {
        // Claude Code takes a folder of the usual layout for a plugin, and names it after the folder.
        let name = origin.folder.file_name().unwrap_or_default().to_string_lossy();
        let is_laid_out = ["skills", "commands", "agents", "workflows", "hooks"]
            .iter()
            .any(|part| origin.folder.join(part).is_dir());
        let folder = origin.show(&origin.folder);
        ensure!(is_laid_out && is_name(&name), "{folder} has no manifest: none of {}", MANIFESTS.join(", "));
        return Ok((origin.folder.clone(), serde_json::json!({"name": name})));
    };
    let manifest = origin.read_json(&file)?;
    ensure!(
        manifest["name"].as_str().is_some_and(is_name),
        "{}, line 1: it needs a `name` of letters, digits and hyphens",
        origin.show(&file)
    );
    Ok((file, manifest))
}

/// A plugin's name becomes a folder's.
fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 64
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// The usual folders count, and so do those that the manifest names.
fn open(origin: Origin) -> Result<Bundle> {
    let (file, manifest) = manifest(&origin)?;
    let values = |field: &str| match &manifest[field] {
        Value::Null => &[][..],
        Value::Array(values) => values,
        value => std::slice::from_ref(value),
    };
    let path = |field: &str, value: &Value| {
        let is_inside =
            |path: &&Path| path.components().all(|c| matches!(c, Component::Normal(_) | Component::CurDir));
        let path = value.as_str().map(Path::new).filter(is_inside);
        let path = path.with_context(|| {
            format!("{}: `{field}` must name paths inside the plugin", origin.show(&file))
        })?;
        // The files under a glob's fixed part are a superset that the loaders narrow by their kind.
        let fixed = path.components().take_while(|part| !part.as_os_str().to_string_lossy().contains('*'));
        anyhow::Ok(
            origin
                .folder
                .components()
                .chain(fixed.filter(|part| *part != Component::CurDir))
                .collect::<PathBuf>(),
        )
    };

    let mut bundle = Bundle::laid_out(origin.clone());
    let Bundle { rules, skills, commands, agents, hooks, servers, .. } = &mut bundle;
    for (field, paths) in [("rules", rules), ("skills", skills), ("commands", commands), ("agents", agents)] {
        for value in values(field) {
            paths.push(path(field, value)?);
        }
    }
    for (field, sources) in [("hooks", hooks), ("mcpServers", servers)] {
        for value in values(field) {
            let source = match value {
                Value::Object(_) => Json { file: file.clone(), inline: Some(value.clone()) },
                _ => Json { file: path(field, value)?, inline: None },
            };
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
    }
    Ok(bundle)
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
        trusted: grants::for_plugin(bundle).is_none_or(|grant| trust.covers(&grant)),
        runs: grants::what_it_runs(bundle, warn)?,
    })
}

/// The workspace's plugins, then the user's.
pub fn list(workspace: &Workspace, warn: &mut dyn FnMut(String)) -> Result<Vec<Plugin>> {
    let trust = Trust::of(&workspace.root)?;
    let bundles = Bundle::all(workspace, warn).into_iter().filter(|bundle| bundle.origin.plugin.is_some());
    bundles.map(|bundle| describe(&bundle, &trust, warn)).collect()
}

fn home(workspace: &Workspace, for_user: bool) -> Result<PathBuf> {
    Ok(if for_user { config_folder()?.join("plugins") } else { workspace_folder(&workspace.root) })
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
        folder if folder.is_dir() => folder.canonicalize()?,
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
    copy_folder(&found.folder, &copy).with_context(|| format!("cannot copy {source}"))?;
    std::fs::rename(&copy, &target)?;

    let bundle = open(Origin { folder: target, plugin: Some(name), ..found })?;
    let trust = Trust::of(&workspace.root)?;
    trust.add(grants::for_plugin(&bundle).as_slice())?;
    describe(&bundle, &trust, warn)
}

/// Removes the workspace's plugin of this name, or else the user's, and returns where it was.
pub fn remove(workspace: &Workspace, name: &str) -> Result<PathBuf> {
    let homes = [home(workspace, false)?, home(workspace, true)?];
    let folder = homes.iter().map(|home| home.join(name)).find(|folder| is_name(name) && folder.is_dir());
    let folder =
        folder.with_context(|| format!("no plugin is called {name}; `kb plugin list` shows them"))?;
    std::fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    Ok(folder)
}

fn git_clone(url: &str, parent: &Path) -> Result<PathBuf> {
    let name = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
    let folder = &parent.join(name.filter(|name| is_name(name)).unwrap_or("plugin"));
    let mut git = Command::new("git");
    git.args(["clone", "--quiet", "--depth", "1", "--", url]).arg(folder).stdin(Stdio::null());
    let output = git.output().context("cannot run git; install it, or add the plugin from a folder")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "git cannot clone the plugin: {}",
        stderr.lines().next().unwrap_or_default()
    );
    Ok(folder.canonicalize()?)
}

/// Links are copied as links, so that one cannot pull the user's files into the plugin.
fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir(to)?;
    for entry in from.read_dir()? {
        let entry = entry?;
        let (from, to, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        if kind.is_symlink() {
            std::os::unix::fs::symlink(from.read_link()?, to)?;
        } else if kind.is_file() {
            std::fs::copy(from, to)?;
        } else if kind.is_dir() && entry.file_name() != ".git" {
            copy_folder(&from, &to)?;
        }
    }
    Ok(())
}
