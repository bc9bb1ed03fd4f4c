//! One indexed file, as the page shows it.

use std::ops::Range;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::anchor::{self, Anchor};
use super::bearings::revision;
use super::enclosures::enclosures;
use super::links::Links;
use super::markdown::Markdown;
use super::marks::Named;
use super::originals::{PDF, home_of};
use super::reply::{Parameters, Refusal, blocking, messages};
use super::scans::scans;
use super::{Shared, highlight, markdown, sheet};
use crate::collection::View;
use crate::location::{Location, split_address};
use crate::remark::{Remark, remark};
use crate::search::Query;
use crate::source::{Division, Document};
use crate::text::count_newlines;
use crate::{Kb, Mode, SearchOptions};

/// A browser lays out this many lines at once without a pause.
const LINES_PER_PART: usize = 4000;
/// A row is a dozen cells, each of which takes as long as a line.
const ROWS_PER_PART: usize = 1500;
/// How many lines stand above the one that was asked for, in a file that comes in parts.
const LINES_ABOVE: usize = 500;

#[derive(Deserialize)]
pub struct Wanted {
    path: String,
    /// Which part of a long file to send, if not that with the marked lines.
    line: Option<usize>,
    /// The lines to mark, as `12-19`. They are looked for by `quote` or `opening`, if either is given.
    lines: Option<String>,
    quote: Option<String>,
    opening: Option<String>,
    /// Which copy of that text, where the file has several.
    anchor: Option<String>,
    /// The query whose words to mark in them.
    q: Option<String>,
    /// The file's as the client last saw it, which finds the file after it has been renamed.
    revision: Option<String>,
}

pub async fn document(State(site): Shared, parameters: Parameters<Wanted>) -> Result<Response, Refusal> {
    let wanted = parameters?.0;
    blocking(move || {
        let kb = site.holding(&wanted.path)?;
        let view = kb.corpus().view()?;
        let absent = |why: Remark| {
            Refusal::new(StatusCode::NOT_FOUND, remark!("{path} {why}", path = wanted.path, why))
        };
        let path = wanted.indexed_path(&kb, &view).map_err(absent)?;
        let document = kb.corpus().read_document(&path).map_err(|skip| absent(skip.remark()))?;
        let (text, file_type) = (&document.text, document.file_type);

        let query = wanted.q.as_deref().and_then(|text| Query::parse(text).ok());
        let marked = wanted.named().and_then(|named| named.mark(text, query.as_ref()));
        let line = wanted.line.or(marked.as_ref().map(|marked| marked.best_line)).unwrap_or(1);
        let line_count = text.lines().count();
        let length = if document.sheets().is_empty() { LINES_PER_PART } else { ROWS_PER_PART };
        let first_line = 1 + line.saturating_sub(LINES_ABOVE).min(line_count.saturating_sub(length));
        let (part, links) = (first_line..first_line + length, Links::new(&site, &kb, &view, &path));
        let (html, outline) =
            markdown::document(Markdown { text, first_line: 1, file_type }, &view, &links).unzip();
        let warnings = document.losses(&path);
        Ok(Json(json!({
            "path": path,
            "revision": revision(document.digest),
            "is_code": file_type.is_code(),
            "is_extracted": file_type.is_extracted(),
            "line_count": line_count,
            "first_line": first_line,
            "lines": lines_as_html(&document, &part),
            "html": html,
            "sheets": sheet::sheets(&document, 1, &part),
            "enclosures": enclosures(&document, &part, &view, &links),
            "scans": scans(&site, &kb, &path, &document, marked.as_ref()),
            "outline": outline.unwrap_or_default(),
            "divisions": divisions(&document, &part),
            "marked": marked,
            "original": home_of(&kb, &path).and_then(|_| PDF.address(&site, &path)),
            "snapshot": view.editions().of(&path),
            "messages": messages(&warnings),
        "warnings": warnings,
        })))
    })
    .await
}

impl Wanted {
    fn named(&self) -> Option<Named<'_>> {
        let Location { path, start_line, end_line, .. } =
            Location::parse(&format!(":{}", self.lines.as_ref()?));
        let (quote, opening) = (self.quote.as_deref(), self.opening.as_deref());
        let anchor = self.anchor.as_deref().and_then(Anchor::parse);
        path.is_empty().then_some(Named { start_line, end_line, quote, opening, anchor })
    }

    /// The path that the file has now, or else why it cannot be shown.
    fn indexed_path(&self, kb: &Kb, view: &View) -> Result<String, Remark> {
        if let Some(entry) = view.current_files().find(|file| file.path == self.path) {
            return entry.skip.as_ref().map_or_else(|| Ok(entry.path.clone()), |skip| Err(skip.remark()));
        }
        let status = home_of(kb, &self.path)
            .and_then(|home| home.file_status(&home.root().join(split_address(&self.path).1)).ok());
        match status {
            Some(status) => {
                Err(status.skip.map_or_else(|| remark!("is not in the index"), |skip| skip.remark()))
            }
            None => self
                .successor(kb, view)
                .ok_or_else(|| remark!("is not in the index; it may have been moved or deleted")),
        }
    }

    /// For a file that is gone, one that has its very contents, or else the quote.
    fn successor(&self, kb: &Kb, view: &View) -> Option<String> {
        let digest = self.revision.as_ref().and_then(|revision| u64::from_str_radix(revision, 16).ok());
        if let Some(twin) =
            view.current_files().find(|file| file.skip.is_none() && Some(file.digest) == digest)
        {
            return Some(twin.path.clone());
        }
        let quote = self.quote.as_deref()?;
        let hits =
            kb.search(quote, &SearchOptions { mode: Mode::Keyword, ..SearchOptions::default() }).ok()?;
        hits.iter()
            .find(|hit| anchor::find(&hit.text, quote, 1, None).is_some())
            .map(|hit| hit.location().path)
    }
}

/// Only code has to be read from its start, and a mailbox may have millions of lines.
fn lines_as_html(Document { text, file_type, .. }: &Document, lines: &Range<usize>) -> Vec<String> {
    match file_type.is_code() {
        true => {
            highlight::lines(text, *file_type).into_iter().skip(lines.start - 1).take(lines.len()).collect()
        }
        false => text.lines().skip(lines.start - 1).take(lines.len()).map(highlight::escape).collect(),
    }
}

/// Of a mailbox, only those among the lines.
fn divisions(document: &Document, lines: &Range<usize>) -> Vec<Value> {
    let text = &document.text;
    let starts = document.division_starts.iter().scan((0, 1), |(counted, line), &start| {
        let start = start.min(text.len());
        (*line, *counted) = (*line + count_newlines(&text[*counted..start]), start);
        Some((*line, document.division_at(start)))
    });
    let is_shown = |line: &usize| document.enclosed.is_empty() || lines.contains(line);
    starts
        .filter(|(line, division)| is_shown(line) && *division != Division::default())
        .map(labelled)
        .collect()
}

/// The division's first line, beside those of its fields that it has.
fn labelled((line, division): (usize, Division)) -> Value {
    let mut fields = json!(division);
    fields["line"] = line.into();
    fields
}
