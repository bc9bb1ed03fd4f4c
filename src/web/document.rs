//! One indexed file, as the page shows it.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::links::Links;
use super::reply::{Parameters, Refusal, blocking};
use super::{Shared, highlight, markdown};
use crate::source::Division;
use crate::text::count_newlines;

/// A browser lays out this many lines at once without a pause.
const LINES_PER_PART: usize = 4000;
/// How many lines stand above the one that was asked for, in a file that comes in parts.
const LINES_ABOVE: usize = 500;
/// Longer Markdown is shown as its source, in parts.
const LONGEST_RENDERED: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Wanted {
    path: String,
    line: Option<usize>,
}

pub async fn document(State(site): Shared, parameters: Parameters<Wanted>) -> Result<Response, Refusal> {
    let Wanted { path, line } = parameters?.0;
    blocking(move || {
        let absent = |why: &str| Refusal::new(StatusCode::NOT_FOUND, format!("{path} {why}"));
        let view = site.kb.corpus().view()?;
        let entry = view
            .current_files()
            .find(|file| file.path == path)
            .ok_or_else(|| absent("is not in the index"))?;
        if let Some(skip) = &entry.skip {
            return Err(absent(&skip.detail));
        }
        let document = site.kb.corpus().read_document(&path).map_err(|skip| absent(&skip.detail))?;
        let (text, file_type) = (&document.text, document.file_type);

        let lines = highlight::lines(text, file_type);
        let skipped =
            line.unwrap_or(1).saturating_sub(LINES_ABOVE).min(lines.len().saturating_sub(LINES_PER_PART));
        let part = &lines[skipped..lines.len().min(skipped + LINES_PER_PART)];
        let rendered = (file_type.reads_as_markdown() && text.len() <= LONGEST_RENDERED)
            .then(|| markdown::document(text, Links::from(&site, &path)));
        let (html, outline) = rendered.flatten().unzip();

        let starts = document.division_starts.iter().scan((0, 1), |(counted, line), &start| {
            let start = start.min(text.len());
            (*line, *counted) = (*line + count_newlines(&text[*counted..start]), start);
            Some((*line, document.division_at(start)))
        });
        let divisions: Vec<_> =
            starts.filter(|(_, division)| *division != Division::default()).map(labelled).collect();
        Ok(Json(json!({
            "path": path,
            "revision": format!("{:016x}", document.digest),
            "is_code": file_type.is_code(),
            "is_extracted": file_type.is_extracted(),
            "line_count": lines.len(),
            "first_line": skipped + 1,
            "lines": part,
            "html": html,
            "outline": outline.unwrap_or_default(),
            "divisions": divisions,
        })))
    })
    .await
}

/// The division's first line, beside those of its fields that it has.
fn labelled((line, division): (usize, Division)) -> Value {
    let mut fields = json!(division);
    fields["line"] = line.into();
    fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    fields
}
