//! The pictures of pages whose text kb has recognised, and where the marked lines are on them.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::Response;
use serde::{Deserialize, Serialize};

use super::access::is_same_secret;
use super::bearings::revision;
use super::links::encode;
use super::marks::Marked;
use super::originals::home_of;
use super::reply::{Parameters, Refusal, blocking};
use super::{Shared, Site};
use crate::Kb;
use crate::collection::Collection;
use crate::location::split_address;
use crate::source::{Document, facsimile, regions_of};
use crate::text::count_newlines;

#[derive(Serialize)]
pub struct Scan {
    /// Where the page's text starts.
    line: usize,
    picture: String,
    /// Each marked line's left, top, right and bottom, as shares of the picture.
    regions: Vec<[f32; 4]>,
}

#[derive(Deserialize)]
pub struct Signed {
    path: String,
    page: usize,
    signature: String,
}

/// A published collection has none, since it has no files.
pub(super) fn scans(
    site: &Site,
    kb: &Kb,
    path: &str,
    document: &Document,
    marked: Option<&Marked>,
) -> Vec<Scan> {
    let home = home_of(kb, path).filter(|_| document.enclosed.is_empty());
    let Some(workspace) = home.as_ref().and_then(|home| home.workspace()) else { return Vec::new() };
    let (text, starts) = (&document.text, &document.division_starts);
    let starts = if starts.is_empty() { &[0][..] } else { starts };
    let (mut scans, mut next_line) = (Vec::new(), 1);
    for (at, &start) in starts.iter().enumerate() {
        let own = text
            .get(start..starts.get(at + 1).map_or(text.len(), |&next| next.min(text.len())))
            .unwrap_or_default();
        let line = next_line;
        next_line += count_newlines(own);
        let division = document.division_at(start);
        if division.recognised {
            let page = division.page.unwrap_or(1);
            let is_marked =
                |(_, number): &(&str, usize)| marked.is_some_and(|marked| marked.points_at(*number));
            let quote: Vec<_> = own.lines().zip(line..).filter(is_marked).map(|(words, _)| words).collect();
            let regions = (!quote.is_empty())
                .then(|| regions_of(workspace, split_address(path).1, page, &quote.join("\n")));
            let (signature, version) = (sign(site, path, page), revision(document.digest));
            let picture = format!(
                "/api/scan?path={}&page={page}&signature={signature}&version={version}",
                encode(path)
            );
            scans.push(Scan { line, picture, regions: regions.unwrap_or_default() });
        }
    }
    scans
}

/// No path has a NUL, so this proves nothing about an image or an original.
fn sign(site: &Site, path: &str, page: usize) -> String {
    site.token.sign(&format!("{path}\0{page}"))
}

pub async fn picture(State(site): Shared, parameters: Parameters<Signed>) -> Result<Response, Refusal> {
    let Signed { path, page, signature } = parameters?.0;
    blocking(move || {
        let draw = || {
            is_same_secret(&signature, &sign(&site, &path, page)).then_some(())?;
            let home = home_of(&site.holding(&path).ok()?, &path)
                .filter(|home| home.holds(split_address(&path).1))?;
            facsimile(home.workspace()?, split_address(&path).1, page).ok()
        };
        let jpeg = draw().ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such scan"))?;
        Ok(([(header::CONTENT_TYPE, "image/jpeg")], jpeg))
    })
    .await
}
