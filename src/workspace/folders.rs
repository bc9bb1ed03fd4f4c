//! Where does kb keep what belongs to a workspace? Inside it, unless the user agrees to another place.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Grant, Workspace};
use crate::confined::{Confined, resolve};
use crate::platform;
use crate::remark::{Remark, remark};

const INDEX_FOLDER: &str = "index";
/// What a user may link to another disk or a synced folder.
const MOVABLE: [&str; 5] = [INDEX_FOLDER, "conversations", "memory.md", "sources.json", "web"];

impl Workspace {
    /// The folder for what the user would miss: sources, saved pages, conversations, notes.
    pub fn data(&self) -> Confined {
        self.confine(self.data_folder.clone())
    }

    /// One of the data folder's movable parts.
    pub fn data_entry(&self, name: &str) -> Confined {
        debug_assert!(MOVABLE.contains(&name));
        let entry = self.data().join(name);
        if !entry.path().is_symlink() {
            return entry;
        }
        let target = self.confine(entry.path()).path();
        match target.parent().zip(target.file_name()) {
            Some((folder, file)) if target.is_file() && !target.is_symlink() => {
                Confined::to(folder.to_owned()).join(file)
            }
            _ => Confined::to(target),
        }
    }

    /// Makes the data folder, and tells git to ignore it.
    pub fn create_data_folder(&self) -> Result<()> {
        let ignore_file = self.data().join(".gitignore");
        if ignore_file.exists()? { Ok(()) } else { ignore_file.write(b"*\n") }
    }

    pub fn index(&self) -> Confined {
        self.confine(self.index_folder())
    }

    /// Where the index is, as the user knows it. The setting is off while it waits for trust.
    pub fn index_folder(&self) -> PathBuf {
        let trusted = self.index_setting().filter(|folder| self.trusts_place(folder));
        trusted.unwrap_or_else(|| self.data().path().join(INDEX_FOLDER))
    }

    /// Where the index would be if everything were trusted.
    pub fn index_folder_asked_for(&self) -> PathBuf {
        self.index_setting().unwrap_or_else(|| self.data_folder.join(INDEX_FOLDER))
    }

    pub fn untrusted_index_notice(&self) -> Option<Remark> {
        let asked_for = self.index_setting().filter(|folder| !self.trusts_place(folder))?;
        Some(remark!(
            "the index is in {actual}, not in {wanted}, until you agree to that with `kb trust`",
            actual = self.display(&self.index_folder()),
            wanted = self.target_of(&asked_for).display()
        ))
    }

    /// One for an `index` setting that leads elsewhere, and one for each link in place of kb's data.
    pub fn place_grants(&self) -> Vec<Grant> {
        let data = resolve(&self.data_folder).unwrap_or_else(|_| self.data_folder.clone());
        let links = MOVABLE.iter().map(|name| data.join(name)).filter(|path| path.is_symlink());
        let places = [self.data_folder.clone()].into_iter().chain(links).chain(self.index_setting());
        places.filter_map(|place| self.place_grant(&place)).collect()
    }

    fn index_setting(&self) -> Option<PathBuf> {
        self.settings().config.index.as_ref().map(|path| self.as_named(path))
    }

    /// A link that is not trusted stays on the way to the folder, which therefore cannot be opened.
    fn confine(&self, named: PathBuf) -> Confined {
        Confined::to(resolve(&named).ok().filter(|_| self.trusts_place(&named)).unwrap_or(named))
    }

    fn trusts_place(&self, named: &Path) -> bool {
        self.place_grant(named).is_none_or(|grant| self.trusts(&grant))
    }

    /// Where a place's links lead. Another share is not looked at before the user has agreed to it.
    fn target_of(&self, named: &Path) -> PathBuf {
        let is_near = !platform::is_on_another_share(named, &self.root);
        is_near.then(|| resolve(named).ok()).flatten().unwrap_or_else(|| named.to_owned())
    }

    fn place_grant(&self, named: &Path) -> Option<Grant> {
        let target = self.target_of(named);
        // A place that is named outside, and not by the setting, is in a data folder that has its own grant.
        let is_inside = named.starts_with(&self.root) || self.index_setting().as_deref() != Some(named);
        let link =
            if target == named { String::new() } else { format!(", by the link {}", self.display(named)) };
        let details = || vec![format!("{}{link}", target.display())];
        (!self.is_detached && (target != named || !is_inside))
            .then(|| Grant::new("a place for kb to read and write".into(), details(), &[]))
    }
}
