//! Saving one web page among the workspace's data, where it is indexed as any file is.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::Encoding;
use reqwest::Url;

use super::document::LARGEST_TEXT;
use super::formats;
use crate::confined::Confined;
use crate::workspace::Workspace;
use crate::{net, text};

const TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_NAME: usize = 80;
const EXTENSIONS: [&str; 4] = ["html", "pdf", "md", "txt"];
/// Of the file beside a saved page that holds its address.
const ADDRESS_EXTENSION: &str = "url";

/// Downloads the page and returns the file that holds it. Saving it again replaces that file.
pub fn save_web_page(workspace: &Workspace, address: &str) -> Result<PathBuf> {
    let url = parse(address)?;
    let (content_type, body) =
        net::block_on(download(&url)).with_context(|| format!("cannot fetch {address}"))?;
    let (media_type, parameters) = content_type.split_once(';').unwrap_or((&content_type, ""));
    let extension = match media_type.trim() {
        // Download links often leave the type unsaid.
        _ if body.starts_with(b"%PDF-") => "pdf",
        "text/html" | "application/xhtml+xml" | "" => "html",
        "application/pdf" => "pdf",
        text if text == "text/markdown" || (text.starts_with("text/") && url.path().ends_with(".md")) => "md",
        text if text.starts_with("text/") => "txt",
        other => bail!("cannot index {address}: it is {other}, not a page, a PDF or text"),
    };
    let charset =
        parameters.split_once("charset=").map_or("", |(_, label)| label.trim_matches(['"', ' ', ';']));
    // A page is saved in UTF-8, whatever it declares. The server's word counts for more than its own.
    let declared = || (extension == "html").then(|| formats::declared_encoding(&body)).flatten();
    let contents =
        match Encoding::for_label(charset.as_bytes()).filter(|_| extension != "pdf").or_else(declared) {
            Some(encoding) => encoding.decode(&body).0.into_owned().into_bytes(),
            None => body,
        };
    workspace.create_data_folder()?;
    let page = saved_file(workspace, &url, extension);
    page.write(&contents)?;
    saved_file(workspace, &url, ADDRESS_EXTENSION).write(url.as_str().as_bytes())?;
    // The address may have held another kind of file before.
    saved_copies(workspace, &url)
        .filter(|copy| copy.path() != page.path())
        .try_for_each(|copy| discard(workspace, &copy))?;
    Ok(page.path())
}

/// The file that holds the page.
pub fn saved_web_page(workspace: &Workspace, address: &str) -> Result<PathBuf> {
    Ok(saved_copy(workspace, address)?.path())
}

fn saved_copy(workspace: &Workspace, address: &str) -> Result<Confined> {
    let saved = saved_copies(workspace, &parse(address)?).next();
    saved.with_context(|| format!("{address} is not a saved page; `kb status` lists the sources"))
}

/// Where a file came from, if it is a saved page.
pub fn address_of(workspace: &Workspace, path: &Path) -> Option<String> {
    let folder = folder(workspace);
    let name = path.strip_prefix(folder.path()).ok()?.with_extension(ADDRESS_EXTENSION);
    String::from_utf8(folder.join(name).read().ok()??).ok()
}

/// Deletes the saved copy of a page, and stops indexing it.
pub fn forget_web_page(workspace: &Workspace, address: &str) -> Result<()> {
    discard(workspace, &saved_copy(workspace, address)?)?;
    saved_file(workspace, &parse(address)?, ADDRESS_EXTENSION).remove()
}

fn discard(workspace: &Workspace, copy: &Confined) -> Result<()> {
    if workspace.listed_sources()?.contains(&copy.path()) {
        workspace.forget_source(&copy.path())?;
    }
    copy.remove()
}

fn saved_copies(workspace: &Workspace, url: &Url) -> impl Iterator<Item = Confined> + use<> {
    let files = EXTENSIONS.map(|extension| saved_file(workspace, url, extension));
    files.into_iter().filter(|file| file.exists().unwrap_or(false))
}

fn folder(workspace: &Workspace) -> Confined {
    workspace.data_entry("web")
}

fn parse(address: &str) -> Result<Url> {
    let mut url = Url::parse(address).with_context(|| format!("{address} is not a web address"))?;
    url.set_fragment(None);
    Ok(url)
}

async fn download(url: &Url) -> Result<(String, Vec<u8>)> {
    let failed = |error| anyhow!(net::cause(error));
    let mut response =
        net::client().timeout(TIMEOUT).build()?.get(url.clone()).send().await.map_err(failed)?;
    ensure!(response.status().is_success(), "the server answered {}", response.status());
    let content_type =
        response.headers().get(reqwest::header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&bytes);
        ensure!(body.len() as u64 <= LARGEST_TEXT, "it is over the limit of {} MB", LARGEST_TEXT >> 20);
    }
    Ok((content_type, body))
}

/// A name that a person recognises in a citation, and that no other address shares.
fn saved_file(workspace: &Workspace, url: &Url, extension: &str) -> Confined {
    let readable = format!("{}{}", url.host_str().unwrap_or_default(), url.path());
    let words: Vec<_> =
        readable.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name: String = words.join("-").chars().take(LONGEST_NAME).collect();
    let unique = text::digest(&[url.as_str().as_bytes()]) as u32;
    folder(workspace).join(format!("{name}-{unique:08x}.{extension}"))
}
