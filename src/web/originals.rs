//! The only files that are served as they are: the images that a document shows or links to, and an indexed PDF.
//! A browser sends no token for these, so their addresses are signed.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::Response;
use serde::Deserialize;

use super::access::is_same_secret;
use super::links::encode;
use super::reply::{Parameters, Refusal, blocking};
use super::{Shared, Site};
use crate::Kb;
use crate::agent::locate;
use crate::collection::Collection;
use crate::index::Indexer;
use crate::location::split_address;

pub struct Kind {
    route: &'static str,
    media_types: &'static [(&'static str, &'static str)],
    largest: u64,
    policy: &'static str,
}

pub const IMAGE: Kind = Kind {
    route: "image",
    media_types: &[
        ("avif", "image/avif"),
        ("gif", "image/gif"),
        ("jpeg", "image/jpeg"),
        ("jpg", "image/jpeg"),
        ("png", "image/png"),
        ("svg", "image/svg+xml"),
        ("webp", "image/webp"),
    ],
    largest: 32 << 20,
    // An SVG that is opened by itself is a document, and could otherwise run scripts as this site.
    policy: "default-src 'none'; style-src 'unsafe-inline'; sandbox",
};

pub const PDF: Kind = Kind {
    route: "original",
    media_types: &[("pdf", "application/pdf")],
    largest: 256 << 20,
    // A stricter one would keep out the browser's own viewer.
    policy: "frame-ancestors 'none'",
};

#[derive(Deserialize)]
pub struct Signed {
    path: String,
    signature: String,
}

/// The index on this machine that a path belongs to. A published collection has none, and so has no files.
pub fn home_of(kb: &Kb, path: &str) -> Option<Arc<Indexer>> {
    let is_its = |(name, _): &(Option<String>, _)| name.as_deref() == split_address(path).0;
    kb.indexers().into_iter().find(is_its).map(|(_, indexer)| indexer)
}

impl Kind {
    /// Nothing, for a file of another kind.
    pub(super) fn address(&self, site: &Site, path: &str) -> Option<String> {
        self.media_type(path)?;
        Some(format!("/api/{}?path={}&signature={}", self.route, encode(path), site.token.sign(path)))
    }

    fn media_type(&self, path: &str) -> Option<&'static str> {
        let extension = path.rsplit_once('.')?.1;
        self.media_types
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(extension))
            .map(|(_, kind)| *kind)
    }

    async fn serve(
        &'static self,
        site: Arc<Site>,
        Signed { path, signature }: Signed,
    ) -> Result<Response, Refusal> {
        blocking(move || {
            let read = || {
                is_same_secret(&signature, &site.token.sign(&path)).then_some(())?;
                let home = home_of(&site.holding(&path).ok()?, &path)?;
                // With links resolved, so that one called `a.png` leads neither outside nor to another kind of file.
                let place = locate(home.workspace()?, split_address(&path).1).ok()?;
                place.absolute.metadata().ok().filter(|file| file.is_file() && file.len() <= self.largest)?;
                Some((self.media_type(&place.path)?, std::fs::read(place.absolute).ok()?))
            };
            let absent = || Refusal::new(StatusCode::NOT_FOUND, format!("there is no such {}", self.route));
            let (media_type, bytes) = read().ok_or_else(absent)?;
            Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_SECURITY_POLICY, self.policy)], bytes))
        })
        .await
    }
}

pub async fn image(State(site): Shared, parameters: Parameters<Signed>) -> Result<Response, Refusal> {
    IMAGE.serve(site, parameters?.0).await
}

pub async fn pdf(State(site): Shared, parameters: Parameters<Signed>) -> Result<Response, Refusal> {
    PDF.serve(site, parameters?.0).await
}
