//! The extension files of one workspace, user or plugin, and how they are read without leaving their folder.

pub mod discovery;
pub mod manifest;
mod programs;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use crate::platform::PathExt;
use crate::source::is_secret;
use crate::text::digest;
use crate::workspace::plugin_data_folder;

/// Far above any published rule or skill, and small enough to refuse a stray data file at once.
const LARGEST_FILE: u64 = 1 << 20;

/// Whose files these are, which decides how far they are believed.
#[derive(Clone, Debug)]
pub struct Origin {
    pub workspace: PathBuf,
    /// The workspace, the config folder or the plugin's own folder.
    pub folder: PathBuf,
    /// They came with the workspace, so a stranger may have written them.
    pub is_from_workspace: bool,
    pub plugin: Option<String>,
}

/// Each list holds files or folders, which need not exist.
pub struct Bundle {
    pub origin: Arc<Origin>,
    /// Files like AGENTS.md, which always apply.
    pub instructions: Vec<PathBuf>,
    pub rules: Vec<PathBuf>,
    pub skills: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    pub workflows: Vec<PathBuf>,
    pub hooks: Vec<Json>,
    pub servers: Vec<Json>,
}

/// A JSON file, or the part of a plugin's manifest that stands for one.
#[derive(PartialEq)]
pub struct Json {
    pub file: PathBuf,
    pub inline: Option<Value>,
}

impl Bundle {
    /// The layout of `.agents/`, in the origin's own folder.
    pub fn laid_out(origin: Origin) -> Self {
        let paths = |names: &[&str]| names.iter().map(|name| origin.folder.join(name)).collect::<Vec<_>>();
        Self {
            instructions: Vec::new(),
            rules: paths(&["rules"]),
            skills: paths(&["skills"]),
            commands: paths(&["commands"]),
            agents: paths(&["agents"]),
            workflows: paths(&["workflows"]),
            hooks: Json::files(paths(&["hooks.json", "hooks/hooks.json"])),
            servers: Json::files(paths(&["mcp.json", ".mcp.json"])),
            origin: origin.into(),
        }
    }
}

impl Json {
    pub fn files(files: Vec<PathBuf>) -> Vec<Self> {
        files.into_iter().map(|file| Self { file, inline: None }).collect()
    }

    /// `None` if there is no such file.
    pub fn read(&self, origin: &Origin) -> Result<Option<Value>> {
        match &self.inline {
            Some(value) => Ok(Some(value.clone())),
            None if self.file.symlink_metadata().is_err() => Ok(None),
            None => origin.read_json(&self.file).map(Some),
        }
    }
}

impl Origin {
    /// A path as messages show it.
    pub fn show(&self, path: &Path) -> String {
        path.strip_prefix(&self.workspace).unwrap_or(path).with_slashes().into_owned()
    }

    /// What a file holds goes to the model, so a stranger's link must not lead to the user's other files.
    fn is_left_by(&self, path: &Path) -> bool {
        let resolved = path.canonical().ok().zip(self.folder.canonical().ok());
        let is_strangers = self.is_from_workspace || self.plugin.is_some();
        is_strangers && resolved.is_some_and(|(path, folder)| !path.starts_with(folder))
    }

    /// The files at or under `paths` whose names pass `is_wanted`, in a stable order. A folder that lies
    /// outside is not entered but listed, so that reading it says what is wrong.
    pub fn files_under(&self, paths: &[PathBuf], is_wanted: fn(&str) -> bool) -> Vec<PathBuf> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        let mut waiting: Vec<_> = paths.iter().rev().cloned().collect();
        while let Some(path) = waiting.pop() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if matches!(&*name, "node_modules" | ".git")
                || !path.canonical().is_ok_and(|place| seen.insert(place))
            {
                continue;
            }
            if path.is_dir() && !self.is_left_by(&path) {
                let mut entries: Vec<_> =
                    path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
                entries.sort();
                waiting.extend(entries.into_iter().rev());
            } else if path.is_dir() || is_wanted(&name) {
                files.push(path);
            }
        }
        files
    }

    pub fn read(&self, path: &Path) -> Result<String> {
        let name = self.show(path);
        let resolved = path.canonical().with_context(|| format!("cannot open {name}"))?;
        let fault = if path.is_symlink() { "is a link that leads out of" } else { "is outside" };
        ensure!(!self.is_left_by(path), "{name} {fault} {}", self.folder.display());
        ensure!(!is_secret(&resolved), "{name} is a secret file, which kb does not open");
        let metadata = resolved.metadata()?;
        ensure!(metadata.is_file(), "{name} is not a regular file");
        ensure!(metadata.len() <= LARGEST_FILE, "{name} is over the limit of {} MB", LARGEST_FILE >> 20);
        let bytes = std::fs::read(&resolved).with_context(|| format!("cannot read {name}"))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        ensure!(!text.contains('\0'), "{name} is not text");
        Ok(text.replace("\r\n", "\n"))
    }

    pub fn read_json(&self, path: &Path) -> Result<Value> {
        let text = self.read(path)?;
        let value: Value = serde_json::from_str(&text).map_err(|error| {
            let message = error.to_string();
            let fault = message.split(" at line ").next().unwrap_or_default();
            anyhow!("{}, line {}: not valid JSON: {fault}", self.show(path), error.line())
        })?;
        ensure!(value.is_object(), "{}, line 1: not a JSON object", self.show(path));
        Ok(value)
    }

    /// What commands and servers may call the workspace and their plugin, in kb's words and in others'.
    pub fn variables(&self) -> Vec<(&'static str, PathBuf)> {
        let of_workspace = ["KB_WORKSPACE", "CLAUDE_PROJECT_DIR", "CURSOR_PROJECT_DIR"];
        let mut variables = Vec::from(of_workspace.map(|name| (name, self.workspace.clone())));
        if self.plugin.is_some() {
            let of_plugin = ["PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT", "CURSOR_PLUGIN_ROOT"];
            variables.extend(of_plugin.map(|name| (name, self.folder.clone())));
        }
        if let Some(data) = self.plugin_data() {
            variables.extend(["PLUGIN_DATA", "CLAUDE_PLUGIN_DATA"].map(|name| (name, data.clone())));
        }
        variables
    }

    /// The variables for a program that is about to run, with the folders that they name made.
    pub fn environment(&self) -> Vec<(&'static str, PathBuf)> {
        // A program that needs the folder will say so itself.
        let _ = self.plugin_data().map(std::fs::create_dir_all);
        self.variables()
    }

    /// Outside the plugin, where a change would need trust again, and apart from its namesakes' elsewhere.
    fn plugin_data(&self) -> Option<PathBuf> {
        let place = digest(&[self.folder.as_os_str().as_encoded_bytes()]) as u32;
        Some(plugin_data_folder().ok()?.join(format!("{}-{place:08x}", self.plugin.as_ref()?)))
    }

    /// `text` with those variables filled in.
    pub fn expand(&self, text: &str) -> String {
        self.variables().into_iter().fold(text.to_owned(), |text, (name, path)| {
            let path = path.with_slashes();
            text.replace(&format!("${{{name}}}"), &path).replace(&format!("${name}"), &path)
        })
    }
}

pub fn is_markdown(name: &str) -> bool {
    (name.ends_with(".md") || name.ends_with(".mdc")) && name != "README.md"
}

/// The name of a file without its extension, or of a folder.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
