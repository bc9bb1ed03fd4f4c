//! The names that the user has given to collections, kept in their config folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::location::is_collection_name;
use crate::workspace::{config_folder, load_toml};

/// Stands for every collection.
pub const ALL: &str = "all";
const FORMAT: u32 = 1;
const LOCK: &str = "collections.lock";
const FILE: &str = "collections.toml";

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    #[serde(default)]
    version: u32,
    #[serde(default)]
    pub collections: BTreeMap<String, Origin>,
}

/// Where a collection is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Origin {
    /// A workspace on this machine.
    Folder(PathBuf),
    /// What `kb publish` wrote to.
    Url(String),
}

impl std::fmt::Display for Origin {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(formatter),
            Self::Url(url) => formatter.write_str(url),
        }
    }
}

impl Registry {
    pub fn load() -> Result<Self> {
        let file = config_folder()?.join(FILE);
        let registry: Self = load_toml(&file, &[])?;
        let checked = registry.collections.keys().try_for_each(|name| check_name(name));
        checked.with_context(|| format!("in {}", file.display()))?;
        Ok(registry)
    }

    /// The collections with these names, or all of them, each once.
    pub fn select(&self, names: &[impl AsRef<str>]) -> Result<Vec<(String, Origin)>> {
        ensure!(!names.is_empty(), "name at least one collection");
        ensure!(
            !self.collections.is_empty(),
            "there are no collections yet; `kb collection add NAME DIR` adds one"
        );
        let is_named = |name: &str| names.iter().any(|wanted| wanted.as_ref() == name);
        names
            .iter()
            .filter(|name| name.as_ref() != ALL)
            .try_for_each(|name| self.ensure_known(name.as_ref()))?;
        let selected = self.collections.iter().filter(|(name, _)| is_named(ALL) || is_named(name));
        Ok(selected.map(|(name, origin)| (name.clone(), origin.clone())).collect())
    }

    /// Whether the name can be given to the origin. Giving it again to the same one changes nothing.
    pub fn ensure_free(&self, name: &str, origin: &Origin) -> Result<()> {
        check_name(name)?;
        for (known_name, known) in &self.collections {
            match (known_name == name, known == origin) {
                (true, false) => {
                    bail!("{name} is already the name of {known}; `kb collection remove {name}` frees it")
                }
                (false, true) => bail!("{origin} is already the collection {known_name}"),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn add(name: &str, origin: &Origin) -> Result<()> {
        Self::change(|registry| {
            registry.ensure_free(name, origin)?;
            registry.collections.insert(name.to_owned(), origin.clone());
            Ok(())
        })
    }

    /// Forgets a name, and returns what it stood for.
    pub fn remove(name: &str) -> Result<Origin> {
        Self::change(|registry| {
            registry.ensure_known(name)?;
            registry.collections.remove(name).context("the collection is gone")
        })
    }

    fn ensure_known(&self, name: &str) -> Result<()> {
        let known = self.collections.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        let known =
            if known.is_empty() { "there are none".to_owned() } else { format!("there are: {known}") };
        ensure!(self.collections.contains_key(name), "there is no collection named {name:?}; {known}");
        Ok(())
    }

    fn change<T>(change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let folder = config_folder()?;
        // Two commands that each add a collection must both be heard.
        let lock = std::fs::create_dir_all(&folder).and_then(|()| std::fs::File::create(folder.join(LOCK)));
        let lock = lock.with_context(|| format!("cannot write {}", folder.display()))?;
        lock.lock()?;
        let mut registry = Self { version: FORMAT, ..Self::load()? };
        let outcome = change(&mut registry)?;
        crate::atomic::write(&folder.join(FILE), toml::to_string(&registry)?.as_bytes())?;
        Ok(outcome)
    }
}

fn check_name(name: &str) -> Result<()> {
    ensure!(name != ALL, "`{ALL}` stands for every collection; choose another name");
    ensure!(
        is_collection_name(name),
        "{name:?} cannot name a collection; use up to 64 letters, digits, - and _, as in team-docs"
    );
    Ok(())
}
