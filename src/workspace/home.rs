//! The user's own folders, which all workspaces share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

use super::environment;

pub fn config_folder() -> Result<PathBuf> {
    Ok(base()?.config_dir().join("kb"))
}

pub fn cache_folder() -> Result<PathBuf> {
    match environment("KB_CACHE_DIR") {
        Some(folder) => Ok(std::path::absolute(folder)?),
        None => Ok(base()?.cache_dir().join("kb")),
    }
}

/// People set `HF_HOME` to say which disk their models belong on.
pub fn models_folder() -> Result<PathBuf> {
    match environment("HF_HOME").filter(|_| environment("KB_CACHE_DIR").is_none()) {
        Some(folder) => Ok(std::path::absolute(folder)?.join("kb")),
        None => Ok(cache_folder()?.join("models")),
    }
}

/// What plugins keep for themselves, which outlasts their updates.
pub fn plugin_data_folder() -> Result<PathBuf> {
    Ok(base()?.data_dir().join("kb/plugins"))
}

fn base() -> Result<impl BaseStrategy> {
    etcetera::choose_base_strategy().context("cannot find your home folder; set HOME")
}
