//! The page's own files, which are part of the program.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};

use super::reply::Refusal;

macro_rules! embedded {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = embedded![
    "api.js",
    "assistant.js",
    "chinese.js",
    "chinese.json",
    "citation.js",
    "controls.js",
    "conversations.js",
    "document.js",
    "dom.js",
    "edition.js",
    "evidence.js",
    "hit.js",
    "mail.js",
    "main.js",
    "notices.js",
    "outline.js",
    "overview.js",
    "pin.js",
    "reader.js",
    "route.js",
    "scan.js",
    "scope.js",
    "search.js",
    "sheet.js",
    "skipped.js",
    "status.js",
    "steps.js",
    "symbols.js",
    "tree.js",
    "turn.js",
    "verify.js",
    "words.js",
    "answer.css",
    "assistant.css",
    "base.css",
    "browse.css",
    "document.css",
    "formats.css",
    "panes.css",
    "reader.css",
    "icon.svg"
];

pub async fn index() -> Html<&'static str> {
    Html(include_str!("page/index.html"))
}

pub async fn asset(Path(name): Path<String>) -> Result<impl IntoResponse, Refusal> {
    let found = ASSETS.iter().find(|(known, _)| *known == name);
    let (_, contents) = found.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such page"))?;
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("json") => "application/json",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Ok(([(header::CONTENT_TYPE, media_type)], *contents))
}
