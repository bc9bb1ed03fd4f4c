//! What OCR has read, kept in the index folder by content.
//!
//! A page's text is filed under its pixels, so an interrupted or edited file goes on where it was. A file's record
//! is written once all of its pages are read. Records are filed under the file's size, so that a new photograph need
//! not be read from the disk to learn that it has none.
//!
//! The folder may have come with a clone. So all names are keyed by a secret of the user's, and no other is read.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use anyhow::{Context, Result};
use image::GrayImage;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::RecognisedPage;
use crate::confined::Confined;
use crate::source::{Reason, Skip};
use crate::text::digest;
use crate::workspace::{Workspace, config_folder};

/// In the index folder, and in the user's config. The number is the format's version.
const FOLDER: &str = "ocr-1";
const KEY: &str = "key";
const RECORDS: &str = "size";
const PAGE: &str = "page";

/// What became of a page.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The digest of its pixels.
    Read(u64),
    /// Nothing on it looks like text.
    Blank,
    Failed(Skip),
}

/// By the numbers of a file's scanned pages.
pub type Record = BTreeMap<usize, Outcome>;
/// By the hashes of files of one size.
type Records = BTreeMap<String, Record>;

/// A file's record, with the text of its pages.
pub struct Recognition {
    /// The document's digest, which covers the file's contents and the record.
    pub digest: u64,
    pub pages: BTreeMap<usize, Result<RecognisedPage, Skip>>,
}

pub struct Ledger {
    folder: Confined,
    key: Vec<u8>,
}

impl Ledger {
    /// Nothing, if this user has never run OCR.
    pub fn open(workspace: &Workspace) -> Option<Self> {
        let key = std::fs::read(config_folder().ok()?.join(FOLDER).join(KEY)).ok()?;
        Some(Self { folder: workspace.index().join(FOLDER), key })
    }

    pub fn create(workspace: &Workspace) -> Result<Self> {
        let folder = config_folder()?.join(FOLDER);
        if !folder.join(KEY).exists() {
            let mut key = [0; 16];
            getrandom::fill(&mut key).context("the system gives no random numbers")?;
            std::fs::create_dir_all(&folder).with_context(|| format!("cannot write {}", folder.display()))?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(&key).and_then(|()| draft.as_file().sync_all())?;
            // Another process may have been first.
            let _ = draft.persist_noclobber(folder.join(KEY));
        }
        Self::open(workspace).with_context(|| format!("cannot keep a key in {}", folder.display()))
    }

    pub fn exists(&self) -> bool {
        self.folder.exists().unwrap_or(false)
    }

    pub fn knows_size(&self, size: u64) -> bool {
        self.folder.join(self.name(RECORDS, size)).exists().unwrap_or(false)
    }

    pub fn recognition(&self, size: u64, hash: blake3::Hash) -> Option<Recognition> {
        let mut records: Records = self.read(&self.name(RECORDS, size))?;
        let (hash, record) = records.remove_entry(hash.to_hex().as_str())?;
        let page = |(&number, outcome): (&usize, &Outcome)| match outcome {
            Outcome::Read(pixels) => Some((number, Ok(self.read(&self.name(PAGE, *pixels))?))),
            Outcome::Blank => Some((number, Ok(RecognisedPage::default()))),
            Outcome::Failed(skip) => Some((number, Err(skip.clone()))),
        };
        Some(Recognition {
            digest: digest_of(&hash, &record),
            pages: record.iter().map(page).collect::<Option<_>>()?,
        })
    }

    /// Has `recognise` read the picture, unless it has been read before.
    pub fn page(
        &self,
        picture: &GrayImage,
        recognise: impl FnOnce() -> Result<RecognisedPage>,
    ) -> Result<Outcome> {
        let pixels = digest(&[&picture.width().to_le_bytes(), picture.as_raw()]);
        let name = self.name(PAGE, pixels);
        if self.read::<RecognisedPage>(&name).is_none() {
            self.write(&name, &recognise()?)?;
        }
        Ok(Outcome::Read(pixels))
    }

    pub fn add(&self, size: u64, hash: blake3::Hash, record: Record) -> Result<()> {
        let name = self.name(RECORDS, size);
        let mut records: Records = self.read(&name).unwrap_or_default();
        records.insert(hash.to_hex().to_string(), record);
        self.write(&name, &records)
    }

    /// Forgets the files that have lost a page here, and those of which no page could be decoded, which may have been
    /// the machine's fault. Returns the digests of the others.
    pub fn mend(&self) -> Result<HashSet<u64>> {
        let mut digests = HashSet::new();
        self.retain(|_, digest, record| {
            let is_broken =
                |outcome: &Outcome| matches!(outcome, Outcome::Failed(skip) if skip.reason == Reason::Broken);
            let is_whole = self.pages_of(record).all(|name| self.read::<RecognisedPage>(&name).is_some());
            let stays = is_whole && !record.values().all(is_broken);
            digests.extend(stays.then_some(digest));
            stays
        })?;
        Ok(digests)
    }

    /// Deletes the text of all but the documents with these `digests`. A file that has no text keeps its record while
    /// there is a file of its size. Pages that no record names are of unfinished files, if there are any.
    pub fn prune(
        &self,
        digests: &HashSet<u64>,
        sizes: impl Iterator<Item = u64>,
        has_unfinished: bool,
    ) -> Result<()> {
        let mut wanted: HashSet<_> = sizes.map(|size| self.name(RECORDS, size)).collect();
        let mut pages = Vec::new();
        self.retain(|name, digest, record| {
            let has_text =
                |name: String| self.read(&name).is_some_and(|page: RecognisedPage| page.has_text());
            let stays =
                wanted.contains(name) && (digests.contains(&digest) || !self.pages_of(record).any(has_text));
            pages.extend(self.pages_of(record).filter(|_| stays));
            stays
        })?;
        wanted.extend(pages);
        let stays = |name: &String| wanted.contains(name) || (has_unfinished && name.starts_with(PAGE));
        self.folder
            .list()?
            .iter()
            .filter(|name| !stays(name))
            .try_for_each(|name| self.folder.join(name).remove())
    }

    /// `stays` gets the name under which a record is filed, its document's digest, and the record.
    fn retain(&self, mut stays: impl FnMut(&str, u64, &Record) -> bool) -> Result<()> {
        for name in self.folder.list()?.iter().filter(|name| name.starts_with(RECORDS)) {
            let mut records: Records = self.read(name).unwrap_or_default();
            let before = records.len();
            records.retain(|hash, record| stays(name, digest_of(hash, record), record));
            match records.len() {
                0 => self.folder.join(name).remove()?,
                left if left < before => self.write(name, &records)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn pages_of(&self, record: &Record) -> impl Iterator<Item = String> {
        record.values().filter_map(|outcome| match outcome {
            Outcome::Read(pixels) => Some(self.name(PAGE, *pixels)),
            _ => None,
        })
    }

    fn name(&self, kind: &str, number: u64) -> String {
        format!("{kind}-{:016x}.json", digest(&[&self.key, kind.as_bytes(), &number.to_le_bytes()]))
    }

    /// What is damaged counts as absent, and is read again.
    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&self.folder.join(name).read().ok()??).ok()
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.folder.join(name).write(&serde_json::to_vec(value)?)
    }
}

fn digest_of(hash: &str, record: &Record) -> u64 {
    digest(&[hash.as_bytes(), &serde_json::to_vec(record).unwrap_or_default()])
}
