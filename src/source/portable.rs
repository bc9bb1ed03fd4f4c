//! A document without its file, as a published snapshot carries it.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::document::{StoredNumber, largest_text};
use super::{Document, Enclosed, FileType};
use crate::masking::{Credentials, MASK, credentials_in, with_masks};
use crate::text::digest;

#[derive(Serialize, Deserialize)]
pub struct Portable<'a> {
    text: Cow<'a, str>,
    #[serde(default)]
    division_starts: Vec<usize>,
    #[serde(default)]
    row_starts: Vec<usize>,
    #[serde(default)]
    withheld: Vec<Range<usize>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    numbers: Cow<'a, [StoredNumber]>,
    /// Absent in older snapshots, where the file's name alone says it.
    #[serde(default)]
    file_type: Option<FileType>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    enclosed: Vec<Enclosed>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    recognised_pages: Vec<usize>,
}

impl Document {
    /// Masks its credentials, and returns them. Its digest then tells nothing of them either.
    pub fn mask(&mut self, path: &str) -> Credentials {
        self.enclosed.iter_mut().for_each(|enclosed| enclosed.label.mask());
        let (secrets, mut masked) = (credentials_in(&self.text), Credentials::default());
        if secrets.is_empty() {
            return masked;
        }
        masked.add_from(path, 1, &self.text);
        // The number behind a masked cell would give it away.
        self.numbers.retain(|&(start, _)| {
            let length = self.text[start..].find(['\t', '\n']).unwrap_or(self.text.len() - start);
            let next = secrets.get(secrets.partition_point(|secret| secret.end <= start));
            next.is_none_or(|secret| secret.start >= start + length)
        });
        let cells = self.numbers.iter_mut().map(|(start, _)| start);
        let ends = self.withheld.iter_mut().flat_map(|range| [&mut range.start, &mut range.end]);
        let removed_by = secrets.iter().scan(0, |removed, secret| {
            *removed += secret.len();
            Some(*removed)
        });
        let removed_by: Vec<_> = [0].into_iter().chain(removed_by).collect();
        for offset in self.division_starts.iter_mut().chain(&mut self.row_starts).chain(ends).chain(cells) {
            let before = secrets.partition_point(|secret| secret.end <= *offset);
            let outside = secrets.get(before).map_or(*offset, |next| next.start.min(*offset));
            *offset = outside - removed_by[before] + before * MASK.len();
        }
        self.text = with_masks(&self.text, &secrets).into_owned();
        self.digest = digest(&[self.text.as_bytes()]);
        masked
    }

    pub fn portable(&self) -> Portable<'_> {
        Portable {
            text: Cow::Borrowed(&self.text),
            division_starts: self.division_starts.clone(),
            row_starts: self.row_starts.clone(),
            withheld: self.withheld.clone(),
            numbers: Cow::Borrowed(&self.numbers),
            file_type: Some(self.file_type),
            enclosed: self.enclosed.clone(),
            recognised_pages: self.recognised_pages.clone(),
        }
    }

    /// Refuses offsets that do not fit the text, since they are somebody else's.
    pub fn from_portable(portable: Portable, path: &str, digest: u64) -> Result<Self> {
        let Portable {
            text,
            division_starts,
            row_starts,
            withheld,
            numbers,
            file_type,
            enclosed,
            recognised_pages,
        } = portable;
        let file_type = file_type.unwrap_or_else(|| FileType::of(path));
        ensure!(text.len() as u64 <= largest_text(file_type), "its text is longer than any that kb reads");
        let fit =
            |offsets: &[usize]| offsets.is_sorted() && offsets.iter().all(|&at| text.is_char_boundary(at));
        let withheld_fit = withheld.iter().all(|range| fit(&[range.start, range.end]));
        let numbers_fit = fit(&Vec::from_iter(numbers.iter().map(|(start, _)| *start)));
        let edges = enclosed.iter().flat_map(|one| [one.parts.start, one.parts.end]);
        let enclosed_fit = edges.chain([division_starts.len()]).is_sorted();
        ensure!(
            fit(&division_starts) && fit(&row_starts) && withheld_fit && numbers_fit && enclosed_fit,
            "its text is damaged"
        );
        let text = Self::of_text(file_type, text.into_owned());
        Ok(Self {
            division_starts,
            row_starts,
            numbers: numbers.into_owned(),
            digest,
            withheld,
            enclosed,
            recognised_pages,
            ..text
        })
    }
}
