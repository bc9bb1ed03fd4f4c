//! A plugin's manifest, in kb's, Claude Code's or Cursor's layout, and the bundle that it describes.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Bundle, Json, Origin};

const MANIFESTS: [&str; 3] = ["plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json"];

pub fn manifest(origin: &Origin) -> Result<(PathBuf, Value)> {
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
pub fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 64
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// The usual folders count, and so do those that the manifest names.
pub fn open(origin: Origin) -> Result<Bundle> {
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
