//! Which folders and files the workspace indexes: those in `kb.toml`, and those added by command.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{CONFIG_FILE, Workspace};

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Remembered {
    version: u32,
    #[serde(default)]
    sources: BTreeSet<String>,
    /// The sources on which a disk has been seen mounted.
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
            self.settings().config.sources.iter().chain(&remembered).map(|s| self.absolute(s)).collect();
        sources.sort();
        sources.dedup();
        Ok(sources)
    }

    /// The file that remembers the sources added by command.
    pub fn list_of_sources(&self) -> PathBuf {
        self.data_folder().join("sources.json")
    }

    /// Whether it has never had a source.
    pub fn is_new(&self) -> Result<bool> {
        Ok(self.listed_sources()?.is_empty() && !self.list_of_sources().exists())
    }

    /// Remembers all of the paths, or none if one of them does not exist.
    pub fn add_sources(&self, paths: &[PathBuf]) -> Result<()> {
        let known = self.listed_sources()?;
        let (mut added, mut named) = (Vec::new(), Vec::new());
        for path in paths {
            let source = path.canonicalize().with_context(|| format!("cannot index {}", path.display()))?;
            ensure!(source.to_str().is_some(), "cannot index {}: its name is not UTF-8", path.display());
            if !known.contains(&source) {
                added.push(self.display(&source));
            }
            named.push(source);
        }
        self.trust_sources(&named)?;
        let mounted = known.iter().chain(&named).filter(|source| is_mount_point(source));
        let mount_points: BTreeSet<_> = mounted.map(|source| self.display(source)).collect();
        if added.is_empty() && mount_points.is_subset(&self.remembered()?.mount_points) {
            return Ok(());
        }
        self.change_remembered(|remembered| {
            remembered.sources.extend(added);
            remembered.mount_points.extend(mount_points);
        })
    }

    /// Whether this source, found empty, has more likely lost its disk than had its files deleted.
    pub fn may_be_mount_point(&self, source: &Path) -> bool {
        !source.starts_with(&self.root)
            || self
                .remembered()
                .is_ok_and(|remembered| remembered.mount_points.contains(&self.display(source)))
    }

    pub fn forget_source(&self, path: &Path) -> Result<()> {
        // A source that is gone from the disk can still be forgotten.
        let source = path.canonicalize().unwrap_or_else(|_| self.absolute(path));
        let shown = self.display(&source);
        if self.settings().config.sources.iter().any(|listed| self.absolute(listed) == source) {
            bail!("{shown} is listed in {CONFIG_FILE}; remove it there");
        }
        ensure!(
            self.remembered()?.sources.contains(&shown),
            "{shown} is not a source; `kb status` lists them"
        );
        self.change_remembered(|remembered| {
            remembered.sources.remove(&shown);
            remembered.mount_points.remove(&shown);
        })
    }

    fn remembered(&self) -> Result<Remembered> {
        let path = self.list_of_sources();
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Remembered::default()),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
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
        let folder = self.create_data_folder()?;
        // Two commands that each add a source must both be heard.
        let lock = std::fs::File::create(folder.join("sources.lock"))
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        lock.lock()?;
        let mut remembered = Remembered { version: FORMAT, ..self.remembered()? };
        change(&mut remembered);
        crate::atomic::write(&self.list_of_sources(), &serde_json::to_vec_pretty(&remembered)?)
    }
}

fn is_mount_point(folder: &Path) -> bool {
    let device = |folder: &Path| folder.metadata().ok().map(|found| found.dev());
    device(folder).zip(folder.parent().and_then(device)).is_some_and(|(own, outer)| own != outer)
}
