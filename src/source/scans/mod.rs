//! Pages that are pictures of their text. Reading a document runs no model: it takes what OCR has left in the ledger,
//! and says which pages still wait.

mod facsimile;
mod ledger;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::facsimile::{facsimile, regions_of};
use self::ledger::Recognition;
pub use self::ledger::{Ledger, Outcome};
use super::document::{Contents, open};
use super::formats::{Raster, ScannedPage, raster, scanned};
use super::{Document, FileType, Reason, Skip, cache, unsupported};
use crate::remark::{Remark, plural, remark};
use crate::workspace::Workspace;

/// What OCR found on a page.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecognisedPage {
    pub scan: ScannedPage,
    /// In radians, by which its text is turned clockwise in the picture.
    pub angle: f32,
    /// The width and height of the upright page, in the units of `scan`.
    pub size: (f32, f32),
    pub is_partly_illegible: bool,
}

impl RecognisedPage {
    fn has_text(&self) -> bool {
        !self.scan.spans.is_empty()
    }
}

/// What tells a file's contents from any other, found without holding them.
#[derive(PartialEq)]
pub(super) struct Fingerprint {
    size: u64,
    hash: blake3::Hash,
    /// As [`crate::text::digest`] gives it for any file in UTF-8.
    digest: u64,
}

impl Fingerprint {
    pub fn of(contents: Contents) -> std::io::Result<Self> {
        let (size, mut hasher) = (contents.size, blake3::Hasher::new());
        let digest = contents.digest(encoding_rs::UTF_8, |piece| _ = hasher.update(piece))?;
        Ok(Self { size, hash: hasher.finalize(), digest })
    }

    fn at(workspace: &Workspace, path: &str) -> Result<Self, Skip> {
        Ok(Self::of(open(workspace, path)?.1)?)
    }
}

/// What OCR has made of a file's contents, which may be nothing yet.
pub(super) fn recognition(workspace: &Workspace, file: &Fingerprint) -> Recognition {
    let recognition = Ledger::open(workspace).and_then(|ledger| ledger.recognition(file.size, file.hash));
    recognition.unwrap_or_else(|| Recognition { digest: file.digest, pages: BTreeMap::new() })
}

/// A PDF or a picture.
pub(super) fn read(
    workspace: &Workspace,
    path: &str,
    file_type: FileType,
    contents: Contents,
) -> Result<Document, Skip> {
    let file = Fingerprint::of(contents)?;
    let Recognition { digest, pages } = recognition(workspace, &file);
    let extraction = cache::extraction(workspace, file_type, digest, || {
        let scan = |page: &Result<RecognisedPage, _>| {
            page.as_ref().map(|page| page.scan.clone()).unwrap_or_default()
        };
        let scans = pages.iter().map(|(&number, page)| (number, scan(page))).collect();
        match file_type {
            FileType::Picture if pages.is_empty() => Err(waiting_picture()),
            FileType::Picture => scanned::extract(scans, None),
            _ if file.size == 0 => Err(Reason::Empty.because("holds no text")),
            _ => {
                let extraction = scanned::extract(scans, Some(&workspace.absolute(path)));
                // The parser opens the file anew, and its text must be that of this digest.
                let is_same = Fingerprint::at(workspace, path)? == file;
                if is_same { extraction } else { Err(Reason::Behind.because("changed while kb read it")) }
            }
        }
    })?;
    let scanned = extraction.pages_for_ocr();
    let mut document = Document { digest, ..Document::of_text(file_type, String::new()) };
    document.add_parts(extraction);
    document.account_for(scanned, &pages)?;
    Ok(document)
}

/// Most pictures are refused before they have been read from the disk.
pub(super) fn admit_picture(workspace: &Workspace, path: &str, head: &[u8], size: u64) -> Result<(), Skip> {
    if !raster::is_picture(head) {
        return Err(unsupported::binary(path));
    }
    Ledger::open(workspace).filter(|ledger| ledger.knows_size(size)).map(drop).ok_or_else(waiting_picture)
}

fn waiting_picture() -> Skip {
    Reason::Scanned.because("is a picture that waits for OCR")
}

impl Document {
    /// Notes what became of each of the `scanned` pages. If the document has no text, that says why.
    fn account_for(
        &mut self,
        scanned: Vec<usize>,
        pages: &BTreeMap<usize, Result<RecognisedPage, Skip>>,
    ) -> Result<(), Skip> {
        let those = |is_so: fn(&RecognisedPage) -> bool| -> Vec<usize> {
            pages
                .iter()
                .filter(|(_, page)| page.as_ref().is_ok_and(is_so))
                .map(|(&number, _)| number)
                .collect()
        };
        let blank = those(|page| !page.has_text());
        let illegible = those(|page| page.has_text() && page.is_partly_illegible);
        self.recognised_pages = those(RecognisedPage::has_text);
        self.waiting_pages = scanned.into_iter().filter(|number| !pages.contains_key(number)).collect();
        let failure = pages.values().find_map(|page| page.as_ref().err());

        let blank = scanned_pages(&blank, remark!("on which OCR finds no text"));
        if self.text.trim().is_empty() {
            return match (self.waiting_loss(), failure, blank) {
                (Some(waiting), ..) => {
                    Err(Reason::Scanned.because(remark!("has no text but {waiting}", waiting)))
                }
                (_, Some(failure), _) => Err(failure.clone()),
                (.., Some(_)) if self.file_type == FileType::Picture => {
                    Err(Reason::Binary.because("is a picture in which kb finds no text"))
                }
                (.., Some(blank)) => Err(Reason::Empty.because(remark!("has only {blank}", blank))),
                _ => Ok(()),
            };
        }
        let failed: Vec<_> =
            pages.iter().filter(|(_, page)| page.is_err()).map(|(&number, _)| number).collect();
        self.unread.extend(
            failure.and_then(|failure| scanned_pages(&failed, remark!("for which it {failure}", failure))),
        );
        self.unread.extend(blank);
        self.unread.extend(
            scanned_pages(&illegible, remark!("that OCR cannot read"))
                .map(|pages| remark!("some lines of {pages}", pages)),
        );
        Ok(())
    }

    /// The pages that wait, as words that follow "without".
    pub(super) fn waiting_loss(&self) -> Option<Remark> {
        scanned_pages(&self.waiting_pages, remark!("waiting for OCR"))
    }
}

pub(super) fn scanned_pages(numbers: &[usize], which: Remark) -> Option<Remark> {
    let (count, first) = (numbers.len(), numbers.first()?);
    Some(remark!(
        "{count} scanned page{s} {which}, from page {first}",
        count,
        s = plural(count),
        which,
        first
    ))
}

/// The numbers of the pages of a PDF or a picture that OCR has to look at.
pub fn pages_to_recognise(workspace: &Workspace, path: &str) -> Result<Vec<usize>, Skip> {
    match FileType::of(path) {
        FileType::Picture => Ok((1..=raster::pages_of_picture(&workspace.absolute(path))?).collect()),
        _ => Ok(scanned::extract(BTreeMap::new(), Some(&workspace.absolute(path)))?.pages_for_ocr()),
    }
}

/// Nothing, if nothing on the page looks like text.
pub fn draw_page(workspace: &Workspace, path: &str, page: usize) -> Result<Option<Raster>, Skip> {
    raster::draw(&workspace.absolute(path), FileType::of(path), page)
}
