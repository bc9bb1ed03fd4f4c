//! Where are we, and with which settings?

mod folders;
mod home;
mod settings;
mod sources;
mod trust;

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::RwLock;
use unicode_normalization::UnicodeNormalization;

pub use home::{cache_folder, config_folder, models_folder, plugin_data_folder};
pub use settings::{Encodings, Prefixes, Prices, UserConfig, load_toml};
pub use trust::{Grant, Trust};

use settings::WorkspaceConfig;

use crate::masking::Masker;
use crate::platform::{self, PathExt};
use crate::text::shell_quoted;

const CONFIG_FILE: &str = "kb.toml";
const DATA_FOLDER: &str = ".kb";

pub struct Workspace {
    /// Absolute, with links resolved.
    pub root: PathBuf,
    pub user: UserConfig,
    pub masker: Arc<Masker>,
    settings: RwLock<Arc<Settings>>,
    is_detached: bool,
    data_folder: PathBuf,
}

/// `kb.toml` as it was last read.
pub struct Settings {
    config: WorkspaceConfig,
    pub encodings: Encodings,
}

impl Settings {
    fn new(config: WorkspaceConfig, user: &UserConfig) -> Result<Arc<Self>> {
        let encodings = Encodings::new(config.encoding.iter().chain(&user.encoding))?;
        Ok(Arc::new(Self { config, encodings }))
    }
}

impl Workspace {
    /// The nearest workspace from `folder` upward, or else a new one in `folder`, which is written
    /// only once it has something to keep.
    pub fn find(folder: &Path) -> Result<Self> {
        let folder = canonical(folder)?;
        let is_root =
            |folder: &&Path| folder.join(CONFIG_FILE).is_file() || folder.join(DATA_FOLDER).is_dir();
        Self::at(folder.ancestors().find(is_root).unwrap_or(&folder))
    }

    /// The workspace of this very folder, whatever is above it.
    pub fn at(folder: &Path) -> Result<Self> {
        let root = canonical(folder)?;
        Self::new(WorkspaceConfig::load(&root.join(CONFIG_FILE))?, root.join(DATA_FOLDER), root)
    }

    /// A workspace over `root` that reads no settings there and keeps its data elsewhere.
    pub fn detached(root: PathBuf, sources: Vec<String>, data_folder: PathBuf) -> Result<Self> {
        let mut config = WorkspaceConfig::default();
        config.sources = sources;
        Ok(Self { is_detached: true, ..Self::new(config, data_folder, root)? })
    }

    fn new(config: WorkspaceConfig, data_folder: PathBuf, root: PathBuf) -> Result<Self> {
        let user = UserConfig::load()?;
        let masker = Arc::new(Masker::default());
        masker.set_unmasked(config.unmasked()?);
        let settings = RwLock::new(Settings::new(config, &user)?);
        Ok(Self { root, user, masker, settings, is_detached: false, data_folder })
    }

    pub fn settings_file(&self) -> PathBuf {
        self.root.join(CONFIG_FILE)
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.read().clone()
    }

    /// Reads `kb.toml` again, so that a process that runs for days indexes as a new one would.
    pub fn reload(&self) -> Result<()> {
        if !self.is_detached {
            let mut config = WorkspaceConfig::load(&self.settings_file())?;
            // The index that is open stays the one in use.
            config.index.clone_from(&self.settings().config.index);
            self.masker.set_unmasked(config.unmasked()?);
            *self.settings.write() = Settings::new(config, &self.user)?;
        }
        Ok(())
    }

    /// False for a plain folder that `kb index` has yet to make a workspace of.
    pub fn exists(&self) -> bool {
        self.settings_file().is_file() || self.data_folder.is_dir()
    }

    /// What to type to index it. A plain `kb index` would index the current folder, which may be another.
    pub fn index_command(&self) -> String {
        if std::env::current_dir().is_ok_and(|here| here.starts_with(&self.root)) {
            return "kb index".to_owned();
        }
        format!("kb -C {} index", shell_quoted(&self.root.to_string_lossy()))
    }

    /// The embedding model that the settings ask for.
    pub fn model(&self) -> Option<String> {
        self.setting("KB_MODEL", &self.settings().config.model, &self.user.model)
    }

    pub fn reranker(&self) -> Option<String> {
        self.setting("KB_RERANKER", &self.settings().config.reranker, &self.user.reranker)
    }

    /// The models that the user has named outside the workspace.
    pub fn users_models(&self) -> impl Iterator<Item = String> {
        let (user, variables) = (&self.user, ["KB_MODEL", "KB_RERANKER"]);
        variables.map(environment).into_iter().chain([user.model.clone(), user.reranker.clone()]).flatten()
    }

    pub fn follows_links(&self) -> bool {
        self.settings().config.follow_links.or(self.user.follow_links).unwrap_or(false)
    }

    fn setting(&self, variable: &str, workspace: &Option<String>, user: &Option<String>) -> Option<String> {
        environment(variable).or_else(|| workspace.clone()).or_else(|| user.clone())
    }

    /// The place on disk of a path as kb shows it, or as a setting gives it.
    ///
    /// To look at a share is to connect to its server. So a path on one that holds neither the workspace nor a
    /// trusted source gives a place that cannot exist.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        let named = self.as_named(path);
        let is_near = |known: &PathBuf| !platform::is_on_another_share(&named, known);
        if is_near(&self.root) || self.sources().is_ok_and(|sources| sources.iter().any(is_near)) {
            named
        } else {
            self.root.join("<a share without a source>")
        }
    }

    /// As [`Self::absolute`], for a place that may still wait for trust.
    fn as_named(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let in_home =
            path.strip_prefix("~").ok().zip(std::env::home_dir()).filter(|_| !self.root.join("~").exists());
        let mut absolute = PathBuf::new();
        for component in
            in_home.map_or_else(|| self.root.join(path), |(rest, home)| home.join(rest)).components()
        {
            match component {
                Component::ParentDir => drop(absolute.pop()),
                component => absolute.push(component),
            }
        }
        match platform::is_on_another_share(&absolute, &self.root) {
            true => absolute,
            false => platform::with_case_as_on_disk(with_accents_as_on_disk(absolute)),
        }
    }

    /// A path as kb shows it: with `/`, and relative to the workspace if it is inside.
    pub fn display(&self, absolute: &Path) -> String {
        let shown = absolute.strip_prefix(&self.root).unwrap_or(absolute).with_slashes();
        if shown.is_empty() { ".".to_owned() } else { shown.into_owned() }
    }
}

/// A name may be typed with its accents composed, and stored with them decomposed, or the other way round.
fn with_accents_as_on_disk(path: PathBuf) -> PathBuf {
    let has_one_spelling = path.to_str().is_none_or(|text| text.is_ascii() || text.nfc().eq(text.nfd()));
    if has_one_spelling || path.symlink_metadata().is_ok() {
        return path;
    }
    let (Some(folder), Some(name)) = (path.parent(), path.file_name().and_then(OsStr::to_str)) else {
        return path;
    };
    let folder = with_accents_as_on_disk(folder.to_owned());
    let mut stored = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let same = stored.find(|stored| stored.to_str().is_some_and(|stored| stored.nfc().eq(name.nfc())));
    folder.join(same.as_deref().unwrap_or(name.as_ref()))
}

fn canonical(folder: &Path) -> Result<PathBuf> {
    folder.canonical().with_context(|| format!("cannot open {}", folder.display()))
}

/// A variable's value; an empty one counts as unset.
pub fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
