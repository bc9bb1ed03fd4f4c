//! The list of files that a commit of the keyword index was made from.

use chrono::{DateTime, Local, NaiveDate};
use serde::{Deserialize, Serialize};

use crate::chunk::Tail;
use crate::source::Skip;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    /// Sorted by path. A file's position is its number in the snapshot.
    pub files: Vec<FileEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEntry {
    pub path: String,
    pub stamp: Option<u64>,
    pub digest: u64,
    /// The version of the chunker and analyzer that read it.
    pub chunker: u32,
    pub chunks: usize,
    /// Kept so that a file whose contents were refused is not read again until it changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip: Option<Skip>,
    /// The date in its front matter or name, in days since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stated: Option<i32>,
    /// In seconds since 1970.
    #[serde(default)]
    pub modified: i64,
    /// Warnings about what its text lacks, or may have wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ocr: Option<OcrState>,
    /// Where reading resumes when the file has grown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tail: Option<Box<SealedTail>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SealedTail {
    pub tail: Tail,
    /// Equal seals mean equal text before the tail.
    pub seal: u64,
}

/// How far OCR has come with a picture, or with a file that has scanned pages.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OcrState {
    Waiting,
    /// Some of its text was recognised.
    Done,
}

impl FileEntry {
    pub fn stated_date(&self) -> Option<NaiveDate> {
        self.stated.and_then(NaiveDate::from_epoch_days)
    }

    /// The date that it states, or else the day on which it was last written, in the reader's time zone.
    pub fn date(&self) -> NaiveDate {
        let modified = || DateTime::from_timestamp(self.modified, 0).unwrap_or_default();
        self.stated_date().unwrap_or_else(|| modified().with_timezone(&Local).date_naive())
    }
}

impl Catalog {
    pub fn get(&self, path: &str) -> Option<&FileEntry> {
        self.position(path).map(|position| &self.files[position])
    }

    pub fn position(&self, path: &str) -> Option<usize> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    pub fn indexed(&self) -> impl Iterator<Item = &FileEntry> {
        self.files.iter().filter(|file| file.skip.is_none())
    }

    pub fn waiting(&self) -> impl Iterator<Item = &FileEntry> {
        self.files.iter().filter(|file| file.ocr == Some(OcrState::Waiting))
    }

    /// The files whose positions are not marked.
    pub fn except<'a>(&'a self, marked: &'a [bool]) -> impl Iterator<Item = &'a FileEntry> {
        self.files.iter().zip(marked).filter(|(_, is_marked)| !**is_marked).map(|(file, _)| file)
    }

    pub fn chunk_count(&self) -> usize {
        self.files.iter().map(|file| file.chunks).sum()
    }
}
