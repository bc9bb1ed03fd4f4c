//! Where a document's links lead, and the only images that are served: those that a document shows.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::Response;
use reqwest::Url;
use serde::Deserialize;

use super::guard::{Token, is_same_secret};
use super::reply::{Parameters, Refusal, blocking};
use super::{Shared, Site};
use crate::Kb;
use crate::agent::locate;

const LARGEST_IMAGE: u64 = 32 << 20;
/// An SVG that is opened by itself is a document, and could otherwise run scripts as this site.
const IMAGE_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; sandbox";

/// Rewrites the addresses in one document.
pub struct Links {
    kb: Kb,
    token: Token,
    document: String,
}

impl Links {
    pub fn from(site: &Site, document: &str) -> Self {
        Self { kb: site.kb.clone(), token: site.token.clone(), document: document.to_owned() }
    }

    /// A link to a file becomes a place in the page.
    pub fn link(&self, address: &str) -> Option<String> {
        if Url::parse(address).is_ok() {
            return Some(address.to_owned());
        }
        let (mut path, fragment) = self.resolve(address)?;
        let workspace = self.kb.workspace();
        if workspace.absolute(&path).is_dir() {
            path = workspace.display(&workspace.absolute(&path).join("README.md"));
        }
        let heading = fragment.map(|fragment| format!("&heading={}", fragment.replace('&', "%26")));
        Some(format!("#path={}{}", encode(&path), heading.unwrap_or_default()))
    }

    /// Loading a remote image would tell its owner what is being read.
    pub fn image(&self, address: &str) -> Option<String> {
        let (path, _) = self.resolve(address).filter(|(path, _)| media_type(path).is_some())?;
        Some(format!("/api/image?path={}&signature={}", encode(&path), self.token.sign(&path)))
    }

    /// The path, as kb shows it, and the fragment of a relative address.
    fn resolve(&self, address: &str) -> Option<(String, Option<String>)> {
        let workspace = self.kb.workspace();
        let url = match address.strip_prefix('/') {
            _ if Url::parse(address).is_ok() || address.starts_with("//") => return None,
            Some(from_root) => Url::from_directory_path(&workspace.root).ok()?.join(from_root),
            None => Url::from_file_path(workspace.absolute(&self.document)).ok()?.join(address),
        };
        let url = url.ok().filter(|url| url.scheme() == "file")?;
        Some((workspace.display(&url.to_file_path().ok()?), url.fragment().map(str::to_owned)))
    }
}

fn encode(path: &str) -> String {
    let encoded = |byte: u8| match byte {
        b'/' | b'.' | b'-' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.bytes().map(encoded).collect()
}

fn media_type(path: &str) -> Option<&'static str> {
    Some(match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        "avif" => "image/avif",
        "gif" => "image/gif",
        "jpeg" | "jpg" => "image/jpeg",
        "png" => "image/png",
        "svg" => "image/svg+xml",
        "webp" => "image/webp",
        _ => return None,
    })
}

#[derive(Deserialize)]
pub struct Signed {
    path: String,
    signature: String,
}

pub async fn image(State(site): Shared, parameters: Parameters<Signed>) -> Result<Response, Refusal> {
    let Signed { path, signature } = parameters?.0;
    blocking(move || {
        let read = || {
            is_same_secret(&signature, &site.token.sign(&path)).then_some(())?;
            // With links resolved, so that one called `a.png` leads neither outside nor to another kind of file.
            let place = locate(site.kb.workspace(), &path).ok()?;
            place.absolute.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_IMAGE)?;
            Some((media_type(&place.path)?, std::fs::read(place.absolute).ok()?))
        };
        let (media_type, bytes) =
            read().ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such image"))?;
        Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_SECURITY_POLICY, IMAGE_POLICY)], bytes))
    })
    .await
}
