//! Where the OCR models are: in a folder that the user names, in the cache, or on the hub.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Ocr;
use crate::models::checkpoint::copy;
use crate::models::{Models, hub};
use crate::workspace::models_folder;

const DETECTOR: &str = "PaddlePaddle/PP-OCRv6_small_det_onnx";
const RECOGNISER: &str = "PaddlePaddle/PP-OCRv6_small_rec_onnx";
const GRAPH: &str = "inference.onnx";
const SETTINGS: &str = "inference.yml";
/// In the folder of models. It appears whole or not at all.
const CACHED: &str = "ocr";
const DOWNLOADS: &str = ".ocr.download";
/// Reaches the models in a copy of kb's cache, and in one of Hugging Face's.
const DEEPEST: usize = 5;

pub struct OcrFiles {
    pub detector: PathBuf,
    pub recogniser: PathBuf,
}

impl OcrFiles {
    /// Those of the ONNX files under a folder that have `det` or `rec` as a word of their paths, as PaddleOCR's have.
    pub fn find(folder: &Path) -> Option<Self> {
        let mut walk = ignore::WalkBuilder::new(folder);
        walk.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(DEEPEST));
        let files = walk.sort_by_file_name(Ord::cmp).build().flatten().map(ignore::DirEntry::into_path);
        let graphs: Vec<_> = files.filter(|file| file.extension().is_some_and(|end| end == "onnx")).collect();
        let named = |role: &str| {
            let has_role = |graph: &&PathBuf| {
                let path = graph.strip_prefix(folder).unwrap_or(graph).to_string_lossy();
                path.split(|c: char| !c.is_alphanumeric()).any(|word| word == role)
            };
            graphs.iter().find(has_role).cloned()
        };
        Some(Self { detector: named("det")?, recogniser: named("rec")? })
    }

    pub fn cached() -> Option<Self> {
        Self::find(&models_folder().ok()?.join(CACHED))
    }

    pub fn size(&self) -> u64 {
        [&self.detector, &self.recogniser].into_iter().flat_map(fs::metadata).map(|file| file.len()).sum()
    }

    pub(super) fn settings(&self) -> PathBuf {
        self.recogniser.with_file_name(SETTINGS)
    }

    fn copy_to_cache(&self, models: &Path) -> Result<()> {
        let draft = tempfile::tempdir_in(models)?;
        let files = [
            (&self.detector, "det", GRAPH),
            (&self.recogniser, "rec", GRAPH),
            (&self.settings(), "rec", SETTINGS),
        ];
        for (file, role, name) in files.into_iter().filter(|(file, ..)| file.exists()) {
            let folder = draft.path().join(CACHED).join(role);
            fs::create_dir_all(&folder)?;
            copy(file, &folder.join(name))?;
        }
        let _ = fs::remove_dir_all(models.join(CACHED));
        Ok(fs::rename(draft.path().join(CACHED), models.join(CACHED))?)
    }
}

impl Models {
    pub fn is_ocr_off(&self) -> bool {
        self.ocr.as_deref() == Some("none")
    }

    /// Unlike the other models, these are not kept loaded: they are needed seldom, and hold much memory.
    pub fn ocr(&self) -> Result<Ocr> {
        ensure!(!self.is_ocr_off(), "the `ocr` setting is `none`");
        let files = match &self.ocr {
            Some(folder) => OcrFiles::find(folder.as_ref()).with_context(|| {
                format!("the `ocr` setting names {folder}, which holds no ONNX files with `det` and `rec` in their names")
            })?,
            None => OcrFiles::cached().map_or_else(|| self.download_ocr(), Ok)?,
        };
        Ocr::load(&files, &self.runtime.load()?)
    }

    /// Takes in the OCR models under a folder, and says whether there were any.
    pub fn import_ocr(&self, folder: &Path) -> Result<bool> {
        let Some(files) = OcrFiles::find(folder) else { return Ok(false) };
        let (models, _lock) = lock_cache()?;
        files.copy_to_cache(&models).map(|()| true)
    }

    fn download_ocr(&self) -> Result<OcrFiles> {
        let (models, _lock) = lock_cache()?;
        // Another process may have fetched them while this one waited.
        if OcrFiles::cached().is_none() {
            let downloads = models.join(DOWNLOADS);
            let fetch = |name: &str, files: &[&str], purpose: &str| {
                let (endpoint, folder) = (self.cache.endpoint.as_deref(), downloads.join(name));
                hub::download_files(endpoint, name, files, purpose, &folder, &self.notifier)
            };
            let files = OcrFiles {
                detector: fetch(DETECTOR, &[GRAPH], "to find the text in scans and pictures")?.join(GRAPH),
                recogniser: fetch(RECOGNISER, &[GRAPH, SETTINGS], "to read that text")?.join(GRAPH),
            };
            // What does not run must not stay, or it would never be fetched again.
            let kept = Ocr::load(&files, &self.runtime.load()?).and_then(|_| files.copy_to_cache(&models));
            fs::remove_dir_all(downloads)?;
            kept?;
        }
        OcrFiles::cached().context("the OCR models were not written whole")
    }
}

/// The folder of models, and the right to put the OCR models there.
fn lock_cache() -> Result<(PathBuf, fs::File)> {
    let models = models_folder()?;
    let lock = fs::create_dir_all(&models).and_then(|()| fs::File::create(models.join(".ocr.lock")));
    let lock = lock.with_context(|| {
        format!("cannot keep models in {}; set KB_CACHE_DIR to another folder", models.display())
    })?;
    lock.lock()?;
    Ok((models, lock))
}
