//! What the page needs to open a citation at its place after the file has changed.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::anchor::Anchor;
use crate::location::Location;
use crate::source::FileType;
use crate::{Citation, Kb};

#[derive(Default, Serialize)]
pub struct Bearings {
    /// By the citation's id.
    anchors: BTreeMap<usize, String>,
    /// By the file's address.
    revisions: BTreeMap<String, String>,
}

impl Bearings {
    /// A citation whose file cannot be read now is left to its quote and its lines.
    pub fn of(kb: &Kb, citations: &[Citation]) -> Self {
        let (mut bearings, mut texts) = (Self::default(), HashMap::new());
        let view = (!citations.is_empty()).then(|| kb.corpus().view().ok()).flatten();
        for citation in citations {
            let Location { path, start_line, .. } = citation.location();
            let entry = view.as_ref().and_then(|view| view.snapshot.catalog.get(&path));
            bearings.revisions.extend(entry.map(|entry| (path.clone(), revision(entry.digest))));
            // Parsing a PDF, a workbook or a mailbox would hold up the answer, and nobody edits above a sentence there.
            let file_type = FileType::of(&path);
            if !(file_type.is_binary() || file_type.is_mail()) || file_type == FileType::Docx {
                let read = |path: &String| kb.corpus().read_document(path).ok().map(|document| document.text);
                let text = texts.entry(path).or_insert_with_key(read).as_deref();
                let anchor = text.and_then(|text| Anchor::of(text, &citation.quote, start_line));
                bearings.anchors.extend(anchor.map(|anchor| (citation.id, anchor.to_string())));
            }
        }
        bearings
    }
}

/// How a client names the contents that have this digest.
pub fn revision(digest: u64) -> String {
    format!("{digest:016x}")
}
