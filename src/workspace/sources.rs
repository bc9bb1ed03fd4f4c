//! Which folders and files the workspace indexes: those in `kb.toml`, and those added by command.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{CONFIG_FILE, Workspace};
use crate::confined::Confined;
use crate::platform::{self, PathExt};

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Remembered {
    version: u32,
    #[serde(default)]
    sources: BTreeSet<String>,
    /// The folders, in the sources, on which a disk has been seen mounted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    mount_points: BTreeSet<String>,
}

impl Workspace {
    /// Every source that is in the workspace or trusted, as an absolute path.
    pub fn sources(&self) -> Result<Vec<PathBuf>> {
        Ok(self.listed_sources()?.into_iter().filter(|source| self.trusts_source(source)).collect())
    }

    pub fn listed_sources(&self) -> Result<Vec<PathBuf>> {
        let remembered = self.remembered()?.sources;
        let mut sources: Vec<_> =
            self.settings().config.sources.iter().chain(&remembered).map(|s| self.as_named(s)).collect();
        sources.sort();
        sources.dedup();
        Ok(sources)
    }

    /// The file that remembers the sources added by command.
    pub fn list_of_sources(&self) -> Confined {
        self.data_entry("sources.json")
    }

    /// Whether it has never had a source.
    pub fn is_new(&self) -> Result<bool> {
        Ok(self.listed_sources()?.is_empty() && !self.list_of_sources().exists()?)
    }

    /// Remembers all of the paths, or none if one of them does not exist.
    pub fn add_sources(&self, paths: &[PathBuf]) -> Result<()> {
        let known = self.listed_sources()?;
        let (mut added, mut named) = (Vec::new(), Vec::new());
        for path in paths {
            let source = path.canonical().with_context(|| format!("cannot index {}", path.display()))?;
            ensure!(source.to_str().is_some(), "cannot index {}: its name is not UTF-8", path.display());
            if !known.contains(&source) {
                added.push(self.display(&source));
            }
            named.push(source);
        }
        self.trust_sources(&named)?;
        if added.is_empty() {
            Ok(())
        } else {
            self.change_remembered(|remembered| remembered.sources.extend(added))
        }
    }

    /// The folders that, found empty or gone, have more likely lost their disk than had their files deleted.
    pub fn mount_points(&self) -> Result<Vec<PathBuf>> {
        Ok(self.remembered()?.mount_points.iter().map(|shown| self.absolute(shown)).collect())
    }

    /// Remembers the disks that these files are on, which are named as kb shows them.
    pub fn note_mount_points<'a>(&self, files: impl Iterator<Item = &'a str>) -> Result<()> {
        let (sources, known) = (self.sources()?, self.mount_points()?);
        let folders: BTreeSet<_> = files.flat_map(|file| Path::new(file).ancestors().skip(1)).collect();
        let found: Vec<_> = (folders.into_iter().map(|folder| self.absolute(folder)))
            .filter(|folder| *folder != self.root && sources.iter().any(|source| folder.starts_with(source)))
            .filter(|folder| !known.contains(folder) && platform::is_mount_point(folder))
            .map(|folder| self.display(&folder))
            .collect();
        if found.is_empty() {
            Ok(())
        } else {
            self.change_remembered(|remembered| remembered.mount_points.extend(found))
        }
    }

    /// Forgets a source, or a disk that was mounted in one.
    pub fn forget_source(&self, path: &Path) -> Result<()> {
        // A source that is gone from the disk can still be forgotten.
        let source = path.canonical().unwrap_or_else(|_| self.as_named(path));
        let shown = self.display(&source);
        if self.settings().config.sources.iter().any(|listed| self.as_named(listed) == source) {
            bail!("{shown} is listed in {CONFIG_FILE}; remove it there");
        }
        let Remembered { sources, mount_points, .. } = self.remembered()?;
        ensure!(
            sources.contains(&shown) || mount_points.contains(&shown),
            "{shown} is not a source; `kb status` lists them"
        );
        self.change_remembered(|remembered| {
            remembered.sources.remove(&shown);
            remembered.mount_points.remove(&shown);
        })
    }

    fn remembered(&self) -> Result<Remembered> {
        let file = self.list_of_sources();
        let Some(bytes) = file.read()? else { return Ok(Remembered::default()) };
        let path = file.path();
        let remembered: Remembered = serde_json::from_slice(&bytes).ok().with_context(|| {
            format!(
                "{} is damaged; delete it, and add your sources again with `kb index PATH`",
                path.display()
            )
        })?;
        ensure!(remembered.version <= FORMAT, "{} was written by a newer kb; upgrade kb", path.display());
        Ok(remembered)
    }

    fn change_remembered(&self, change: impl FnOnce(&mut Remembered)) -> Result<()> {
        self.create_data_folder()?;
        // Two commands that each add a source must both be heard.
        let lock = self.data().join("sources.lock").open_lock()?;
        lock.lock()?;
        let mut remembered = Remembered { version: FORMAT, ..self.remembered()? };
        change(&mut remembered);
        self.list_of_sources().write(&serde_json::to_vec_pretty(&remembered)?)
    }
}
