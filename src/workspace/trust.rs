//! What has the user agreed to in a workspace? A cloned folder must not run programs or reach outside itself.
//!
//! Each agreement is a small file in the user's config folder, named by a hash of the workspace and of
//! what was agreed to. So nothing in a workspace can forge one, and any change needs a new one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{CONFIG_FILE, Workspace, config_folder};
use crate::confined::Escape;
use crate::platform::PathExt;
use crate::remark::{Remark, remark};

/// The folder's name carries the format's version.
const FOLDER: &str = "trust-1";

/// Something that stays off until the user agrees to it.
#[derive(Clone, Debug)]
pub struct Grant {
    pub name: String,
    /// Lines that show exactly what would run.
    pub details: Vec<String>,
    fingerprint: blake3::Hash,
}

impl Grant {
    /// `contents` stands for whatever else must not change, such as the text of a script.
    pub fn new(name: String, details: Vec<String>, contents: &[u8]) -> Self {
        let shown = serde_json::json!([name, details]).to_string();
        let fingerprint = blake3::Hasher::new().update(shown.as_bytes()).update(contents).finalize();
        Self { name, details, fingerprint }
    }
}

pub struct Trust {
    folder: PathBuf,
}

impl Trust {
    pub fn of(root: &Path) -> Result<Self> {
        let workspace = blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex();
        Ok(Self { folder: config_folder()?.join(FOLDER).join(&workspace[..32]) })
    }

    pub fn covers(&self, grant: &Grant) -> bool {
        self.file(grant).is_file()
    }

    /// Whether the user has agreed to something of this name, as it is now or as it once was.
    pub fn has_known(&self, grant: &Grant) -> bool {
        let mut files = self.folder.read_dir().into_iter().flatten().flatten();
        files.any(|file| std::fs::read(file.path()).is_ok_and(|name| name == grant.name.as_bytes()))
    }

    pub fn add(&self, grants: &[Grant]) -> Result<()> {
        grants.iter().try_for_each(|grant| crate::atomic::write(&self.file(grant), grant.name.as_bytes()))
    }

    pub fn revoke_all(&self) -> Result<()> {
        match std::fs::remove_dir_all(&self.folder) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {}", self.folder.display())),
        }
    }

    fn file(&self, grant: &Grant) -> PathBuf {
        self.folder.join(grant.fingerprint.to_hex().as_str())
    }
}

impl Workspace {
    /// What its files ask to read or write outside itself.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        let sources = match self.listed_sources() {
            // The list lies behind one of the links that are about to be shown.
            Err(error) if error.is::<Escape>() => Vec::new(),
            sources => sources?,
        };
        let of_sources = sources.iter().filter_map(|source| self.source_grant(source));
        Ok(of_sources.chain(self.links_grant()).chain(self.place_grants()).collect())
    }

    pub fn untrusted_sources(&self) -> Result<Vec<PathBuf>> {
        Ok(self.listed_sources()?.into_iter().filter(|source| !self.trusts_source(source)).collect())
    }

    pub fn untrusted_sources_notice(&self) -> Result<Option<Remark>> {
        let names = self
            .untrusted_sources()?
            .into_iter()
            .map(|source| self.display(&source))
            .collect::<Vec<_>>()
            .join(", ");
        let notice =
            remark!("sources outside the workspace are off until you agree with `kb trust`: {names}", names);
        Ok((!names.is_empty()).then_some(notice))
    }

    /// Whether a link in `source` leads outside only on the word of the workspace's own settings.
    pub fn distrusts_link(&self, link: &Path, source: &Path) -> bool {
        let leads_out = |target: PathBuf| !target.starts_with(&self.root) && !target.starts_with(source);
        self.links_grant().is_some_and(|grant| link.canonical().is_ok_and(leads_out) && !self.trusts(&grant))
    }

    pub fn trusts_source(&self, source: &Path) -> bool {
        self.source_grant(source).is_none_or(|grant| self.trusts(&grant))
    }

    /// To name a source on the command line is to trust it.
    pub(super) fn trust_sources(&self, sources: &[PathBuf]) -> Result<()> {
        let grants: Vec<_> = sources.iter().filter_map(|source| self.source_grant(source)).collect();
        if grants.is_empty() { Ok(()) } else { Trust::of(&self.root)?.add(&grants) }
    }

    pub fn trusts(&self, grant: &Grant) -> bool {
        Trust::of(&self.root).is_ok_and(|trust| trust.covers(grant))
    }

    /// A source that looks as if it were inside may be a link.
    fn source_grant(&self, source: &Path) -> Option<Grant> {
        let target =
            if source.starts_with(&self.root) { source.canonical().ok()? } else { source.to_owned() };
        let details = vec![target.display().to_string()];
        (!target.starts_with(&self.root))
            .then(|| Grant::new("a source outside the workspace".into(), details, &[]))
    }

    fn links_grant(&self) -> Option<Grant> {
        let is_asked_for =
            self.settings().config.follow_links == Some(true) && self.user.follow_links != Some(true);
        let details = || vec![format!("`follow_links` in {CONFIG_FILE}")];
        is_asked_for.then(|| Grant::new("links that lead outside the workspace".into(), details(), &[]))
    }
}
