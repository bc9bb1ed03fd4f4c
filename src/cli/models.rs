//! `kb models`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::DecimalBytes;

use super::output::{one_line, print};
use super::{Outcome, notices};
use crate::Kb;
use crate::collection::Collection;
use crate::models::{ModelName, Models, OcrFiles};
use crate::platform::PathExt;
use crate::search::{SearchOptions, choose_reranker};
use crate::store::ModelChoice;
use crate::workspace::models_folder;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Download the runtime and models now, so that later commands need no network
    Fetch {
        /// english, multilingual, ocr, or OWNER/NAME on Hugging Face. Without any, kb fetches every default model (2.4 GB) and those in your settings
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Take the runtime and models from a folder, such as a copy of another machine's cache
    Import {
        /// A copy of kb's cache, or a folder with config.json, tokenizer.json and model.safetensors
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let models = kb.models();
    match arguments.action {
        None => {}
        Some(Action::Fetch { names }) => {
            let (ocr, others): (Vec<_>, Vec<_>) = names.iter().partition(|name| *name == "ocr");
            let named: Vec<_> =
                others.iter().map(|name| ModelName::parse(name, ".".as_ref())).collect::<Result<_>>()?;
            for name in if names.is_empty() { all_needed(kb)? } else { named } {
                models.cache.prepare(&name)?;
            }
            models.runtime.load()?;
            if !ocr.is_empty() {
                models.ocr()?;
            } else if names.is_empty()
                && !models.is_ocr_off()
                && let Err(error) = models.ocr()
            {
                notices::warn(format!("OCR cannot run: {error:#}"));
            }
        }
        Some(Action::Import { folder }) => {
            let folder = folder.canonical().with_context(|| format!("cannot open {}", folder.display()))?;
            let (imported, runtime) = (models.cache.import(&folder)?, models.runtime.import(&folder)?);
            ensure!(
                models.import_ocr(&folder)? || !imported.is_empty() || runtime.is_some(),
                "{} holds no model; give a copy of kb's cache, or a folder with config.json, tokenizer.json and model.safetensors",
                folder.display()
            );
        }
    }
    list(models).map(|()| Outcome::Done)
}

/// Every model that kb may choose by itself, and those that the settings and the index name.
fn all_needed(kb: &Kb) -> Result<Vec<ModelName>> {
    let workspace = kb.workspace();
    let configured = workspace.model().map(|name| ModelName::parse(&name, &workspace.root)).transpose()?;
    let mut names = Vec::from_iter(configured);
    names.extend(kb.indexer().likely_model().map(|model| model.name));
    names.iter().try_for_each(|name| kb.models().ensure_trusted(workspace, name))?;
    for ModelChoice { name, .. } in kb.corpus().likely_models() {
        match kb.models().ensure_trusted(workspace, &name) {
            Ok(()) => names.push(name),
            Err(_) => {
                notices::warn(format!("a collection uses the model {name}; `kb models fetch {name}` gets it"))
            }
        }
    }
    names.extend(choose_reranker(kb.corpus(), &SearchOptions::default())?);
    names.extend(kb.models().named_checker()?);
    names.extend(ModelName::all_pinned());
    Ok(names.into_iter().filter(|name| !matches!(name, ModelName::Server(_))).collect())
}

fn list(models: &Models) -> Result<()> {
    let prepared =
        models.cache.list()?.into_iter().map(|model| (model.card.role(), model.size(), model.card.name));
    let ocr = OcrFiles::cached()
        .map(|files| ("OCR", files.size(), "PaddleOCR's detector and recogniser".to_owned()));
    let cached: Vec<_> = prepared.chain(ocr).collect();
    let folder = one_line(&models_folder()?.to_string_lossy());
    match cached.len() {
        0 => print(format_args!("No models in {folder}; `kb models fetch` gets them."))?,
        _ => print(format_args!("Models in {folder}:"))?,
    }
    for (role, size, name) in cached {
        print(format_args!("  {role:<8}  {:>9}  {}", DecimalBytes(size).to_string(), one_line(&name)))?;
    }
    match models.runtime.installed() {
        Some(library) => print(format_args!("ONNX Runtime: {}", one_line(&library.to_string_lossy()))),
        None => print("ONNX Runtime: not in the cache"),
    }
}
