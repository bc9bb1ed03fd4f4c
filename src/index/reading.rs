//! What one file's contents mean for the keyword index.

use std::time::UNIX_EPOCH;

use super::Indexer;
use crate::chunk::{self, Tail};
use crate::source::{Document, Reason, SourceFile, content_digest, read_text};
use crate::store::{FileEntry, FileUpdate, OcrState, SealedTail};
use crate::text::digest;

impl Indexer {
    /// Gives nothing if the disk fails, which is no reason to drop what is known of the file. `is_own` says
    /// whether the digest of what is known can be believed.
    pub(super) fn read(
        &self,
        file: &SourceFile,
        known: Option<&FileEntry>,
        is_own: bool,
    ) -> Option<FileUpdate> {
        let path = &file.path;
        let mut entry = FileEntry {
            path: path.clone(),
            stamp: file.stamp,
            digest: 0,
            chunker: chunk::VERSION,
            chunks: 0,
            skip: None,
            stated: None,
            modified: file.modified,
            losses: Vec::new(),
            ocr: None,
            tail: None,
        };
        let known = known.filter(|known| known.chunker == chunk::VERSION);
        let is_unchanged = |known: &&FileEntry| {
            // A tail is quicker to index again than its file is to hash once more.
            is_own
                && known.tail.is_none()
                && content_digest(&self.workspace, path).is_ok_and(|digest| digest == known.digest)
        };
        if let Some(known) = known.filter(is_unchanged) {
            return Some(FileUpdate::Restamp(FileEntry { digest: known.digest, ..entry }));
        }
        let document = match read_text(&self.workspace, path) {
            Ok(document) => document,
            Err(skip) if skip.reason == Reason::Behind => {
                self.notifier.warn(format!("{path} {skip}"));
                return None;
            }
            Err(skip) => {
                if skip.reason == Reason::Scanned {
                    entry.ocr = Some(OcrState::Waiting);
                } else if skip.reason.is_surprising() {
                    self.notifier.warn(format!("{path} {skip}"));
                }
                entry.stated = stated_date(path, &[]);
                return Some(FileUpdate::replace(FileEntry { skip: Some(skip), ..entry }, &[]));
            }
        };
        entry.digest = document.digest;
        entry.losses = document.losses(path).into_iter().map(String::from).collect();
        if document.waiting_pages.is_empty() {
            entry.ocr = (!document.recognised_pages.is_empty()).then_some(OcrState::Done);
            entry.losses.iter().for_each(|loss| self.notifier.warn(loss));
        } else {
            // Its losses are told once OCR has had its turn.
            entry.ocr = Some(OcrState::Waiting);
        }

        if let Some(FileEntry { tail: Some(old), stated, .. }) = known
            && self.sealed(path, &document, old.tail).as_ref() == Some(old)
            && let Some(chunks) = old.tail.chunks(&document)
        {
            let later =
                old.tail.advanced(&document, &chunks).and_then(|tail| self.sealed(path, &document, tail));
            entry.tail = later.or_else(|| Some(old.clone()));
            (entry.chunks, entry.stated) = (old.tail.chunks_before + chunks.len(), *stated);
            return Some(FileUpdate::replace_tail(entry, **old, &chunks));
        }
        let document = document.with_rows();
        let chunks = chunk::chunks(&document);
        entry.tail = Tail::of(&document, &chunks).and_then(|tail| self.sealed(path, &document, tail));
        (entry.chunks, entry.stated) = (chunks.len(), stated_date(path, &chunks));
        Some(FileUpdate::replace(entry, &chunks))
    }

    /// An index that came with a clone may know the text, but not the moment at which the file was made here.
    fn sealed(&self, path: &str, document: &Document, tail: Tail) -> Option<Box<SealedTail>> {
        let created = self.workspace.absolute(path).metadata().ok()?.created().ok()?;
        let created = created.duration_since(UNIX_EPOCH).ok().filter(|time| time.subsec_nanos() > 0)?;
        let before = document.text.as_bytes().get(..tail.start)?;
        Some(Box::new(SealedTail { tail, seal: digest(&[&created.as_nanos().to_le_bytes(), before]) }))
    }
}

fn stated_date(path: &str, chunks: &[chunk::Chunk]) -> Option<i32> {
    chunk::dating::file_date(path, chunks).map(|date| date.to_epoch_days())
}
