//! Where are the workflows? They are found and trusted as skills are. What is in them is `crate::workflow`'s business.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::bundle::discovery;
use crate::bundle::{Origin, stem};
use crate::workspace::Workspace;

pub struct WorkflowFile {
    /// What `kb run` finds it by.
    pub name: String,
    path: PathBuf,
    origin: Arc<Origin>,
    /// Not so in a plugin that waits for `kb trust`.
    is_on: bool,
}

impl WorkflowFile {
    /// Of two with one name, the stronger bundle's keeps it. A plugin's is then `PLUGIN:NAME`.
    pub fn all(workspace: &Workspace, warn: &mut dyn FnMut(String)) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for bundle in discovery::bundles(workspace, warn) {
            let files = bundle.origin.files_under(&bundle.workflows, |name| name.ends_with(".toml"));
            let is_on =
                files.is_empty() || bundle.origin.plugin_grant().is_none_or(|grant| workspace.trusts(&grant));
            for path in files {
                let qualified =
                    bundle.origin.plugin.as_ref().map(|plugin| format!("{plugin}:{}", stem(&path)));
                let mut names = [stem(&path)].into_iter().chain(qualified);
                if let Some(name) = names.find(|name| all.iter().all(|known| known.name != *name)) {
                    all.push(Self { name, path, origin: Arc::clone(&bundle.origin), is_on });
                }
            }
        }
        all
    }

    /// The workflow with this name, or a file that the user names by its path.
    pub fn named(workspace: &Workspace, name: &str, warn: &mut dyn FnMut(String)) -> Result<Self> {
        if name.ends_with(".toml") {
            let (path, root) = (std::path::absolute(name)?, workspace.root.clone());
            let origin =
                Origin { workspace: root.clone(), folder: root, is_from_workspace: false, plugin: None };
            return Ok(Self { name: path.display().to_string(), path, origin: origin.into(), is_on: true });
        }
        let mut all = Self::all(workspace, warn);
        let names: Vec<_> = all.iter().map(|file| file.name.as_str()).collect();
        ensure!(
            !names.is_empty(),
            "there is no workflow called {name}; write it in .agents/workflows/{name}.toml"
        );
        match names.iter().position(|known| *known == name) {
            Some(at) => Ok(all.swap_remove(at)),
            None => anyhow::bail!("there is no workflow called {name}; there are {}", names.join(", ")),
        }
    }

    /// Its path as messages show it.
    pub fn shown(&self) -> String {
        self.origin.show(&self.path)
    }

    pub fn folder(&self) -> PathBuf {
        self.path.with_file_name("").components().collect()
    }

    pub fn read(&self) -> Result<String> {
        ensure!(self.is_on, "{} is off until you have agreed to its plugin with `kb trust`", self.shown());
        self.origin.read(&self.path)
    }
}
