//! The folder of prepared models. A model appears in it whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::checkpoint::{self, CARD, Card, FORMAT};
use super::name::is_hub_name;
use super::{ModelName, hub};
use crate::notice::Notifier;
use crate::text::digest;
use crate::workspace::models_folder;

/// Reaches the snapshots in a copy of Hugging Face's cache.
const DEEPEST_IMPORT: usize = 5;

pub struct Cache {
    pub(super) endpoint: Option<String>,
    notifier: Notifier,
}

#[derive(Clone)]
pub struct Prepared {
    pub folder: PathBuf,
    pub card: Card,
}

impl Prepared {
    fn read(folder: &Path) -> Option<Self> {
        let card: Card = serde_json::from_slice(&fs::read(folder.join(CARD)).ok()?).ok()?;
        let is_whole = |(file, size): &(String, u64)| {
            !file.contains(['/', '\\'])
                && folder.join(file).metadata().is_ok_and(|found| found.len() == *size)
        };
        (card.format == FORMAT && card.files.iter().all(is_whole))
            .then(|| Self { folder: folder.to_owned(), card })
    }

    pub fn size(&self) -> u64 {
        self.card.files.iter().map(|(_, size)| size).sum()
    }
}

impl Cache {
    pub(super) fn new(endpoint: Option<String>, notifier: Notifier) -> Self {
        Self { endpoint, notifier }
    }

    pub fn list(&self) -> Result<Vec<Prepared>> {
        let folders = fs::read_dir(models_folder()?).into_iter().flatten().flatten();
        let mut models: Vec<_> = folders.filter_map(|entry| Prepared::read(&entry.path())).collect();
        models.sort_by(|a, b| a.card.name.cmp(&b.card.name));
        Ok(models)
    }

    pub fn holds(&self, name: &ModelName) -> bool {
        models_folder().is_ok_and(|models| Prepared::read(&models.join(folder_name(name))).is_some())
    }

    /// The model in the form that kb loads, downloaded and converted first if need be.
    pub fn prepare(&self, name: &ModelName) -> Result<Prepared> {
        self.install(name, |output| match name {
            ModelName::Folder(folder) => convert(name, folder, output),
            ModelName::Hub(repository) => {
                if hub::shared_snapshot(repository)
                    .is_some_and(|snapshot| convert(name, &snapshot, output).is_ok())
                {
                    return Ok(());
                }
                // Beside the draft, so that a download that breaks off is still there for the next try.
                let downloads = output.with_extension("download");
                let checkpoint =
                    hub::download(self.endpoint.as_deref(), repository, &downloads, &self.notifier)?;
                let converted = convert(name, &checkpoint, output);
                fs::remove_dir_all(downloads)?;
                converted
            }
            ModelName::Server(_) => bail!("{name} runs on a server, and only embedders can"),
        })
    }

    /// Takes in every model under `folder`: those that kb prepared elsewhere, and published checkpoints.
    pub fn import(&self, folder: &Path) -> Result<Vec<Prepared>> {
        let mut imported = Vec::new();
        let mut walk = ignore::WalkBuilder::new(folder);
        for entry in
            walk.standard_filters(false).follow_links(true).max_depth(Some(DEEPEST_IMPORT)).build().flatten()
        {
            let found = entry.path();
            if let Some(model) = Prepared::read(found).filter(|model| is_hub_name(&model.card.name)) {
                let mut files = model.card.files.iter().map(|(file, _)| file.as_str()).chain([CARD]);
                let copy = |output: &Path| {
                    files.try_for_each(|file| checkpoint::copy(&found.join(file), &output.join(file)))
                };
                imported.push(self.install(&ModelName::Hub(model.card.name.clone()), copy)?);
            } else if checkpoint::is_checkpoint(found) {
                let name = hub_name(found).unwrap_or_else(|| ModelName::Folder(found.to_owned()));
                imported.push(self.install(&name, |output| convert(&name, found, output))?);
            }
        }
        Ok(imported)
    }

    fn install(&self, name: &ModelName, fill: impl FnOnce(&Path) -> Result<()>) -> Result<Prepared> {
        let (models, key) = (models_folder()?, folder_name(name));
        let folder = models.join(&key);
        if let Some(prepared) = Prepared::read(&folder) {
            return Ok(prepared);
        }
        let lock =
            fs::create_dir_all(&models).and_then(|()| fs::File::create(models.join(format!(".{key}.lock"))));
        let lock = lock.with_context(|| {
            format!("cannot keep models in {}; set KB_CACHE_DIR to another folder", models.display())
        })?;
        lock.lock()?;
        // Another process may have prepared it while this one waited.
        if let Some(prepared) = Prepared::read(&folder) {
            return Ok(prepared);
        }
        let draft = models.join(format!(".{key}.draft"));
        let _ = fs::remove_dir_all(&draft);
        fs::create_dir(&draft)?;
        fill(&draft).inspect_err(|_| drop(fs::remove_dir_all(&draft)))?;
        let _ = fs::remove_dir_all(&folder);
        fs::rename(&draft, &folder)?;
        Prepared::read(&folder)
            .with_context(|| format!("{name} was not written whole to {}", folder.display()))
    }
}

fn convert(name: &ModelName, checkpoint: &Path, output: &Path) -> Result<()> {
    checkpoint::prepare(&name.to_string(), checkpoint, output)
        .map(drop)
        .with_context(|| format!("cannot use the model {name}"))
}

fn folder_name(name: &ModelName) -> String {
    let ModelName::Folder(folder) = name else { return name.to_string().replace(['/', '\\', ':'], "--") };
    // A fine-tune that is saved over its predecessor is another model.
    let files =
        checkpoint::SETTINGS_FILES.iter().chain(&checkpoint::ONNX_FILES).chain([&checkpoint::SAFETENSORS]);
    let versions: Vec<_> = files
        .filter_map(|file| folder.join(file).metadata().ok())
        .map(|m| (m.len(), m.modified().ok()))
        .collect();
    format!("folder--{:016x}", digest(&[format!("{folder:?}{versions:?}").as_bytes()]))
}

/// The hub name that a checkpoint's place implies: `models--OWNER--NAME/…`, or a default model's name.
fn hub_name(checkpoint: &Path) -> Option<ModelName> {
    let names = || checkpoint.iter().rev().filter_map(|part| part.to_str());
    let in_cache = names().take(3).find_map(|part| part.strip_prefix("models--"));
    let name = in_cache.or_else(|| names().next())?.replacen("--", "/", 1);
    ModelName::parse(&name, checkpoint).ok().filter(|name| matches!(name, ModelName::Hub(_)))
}
