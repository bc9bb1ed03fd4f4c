//! Downloading a checkpoint from a model hub, by the same variables and files as Hugging Face's own tools.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_LENGTH, CONTENT_RANGE, RANGE};
use serde::Deserialize;

use super::checkpoint::{self, ONNX_FILES, SAFETENSORS, SETTINGS_FILES};
use super::name::pinned;
use crate::net;
use crate::notice::Notifier;
use crate::remark::remark;
use crate::workspace::environment;

pub const TOKEN_VARIABLES: [&str; 2] = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"];
const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const LISTING_TIMEOUT: Duration = Duration::from_secs(20);
/// A mirror may fetch a large file whole before it sends the first byte.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
/// Smaller files arrive before a progress bar could be read.
const SMALLEST_WITH_PROGRESS: u64 = 5 << 20;

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<ListedFile>,
}

impl Listing {
    fn has(&self, file: &str) -> bool {
        self.siblings.iter().any(|listed| listed.rfilename == file)
    }
}

#[derive(Deserialize)]
struct ListedFile {
    rfilename: String,
}

/// The checkpoint in the cache that Hugging Face's own tools share, if it is whole there.
pub fn shared_snapshot(name: &str) -> Option<PathBuf> {
    let named = ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"].into_iter().find_map(environment);
    let repository = named
        .map(PathBuf::from)
        .or_else(|| Some(home()?.join("hub")))?
        .join(format!("models--{}", name.replace('/', "--")));
    let revision = pinned_revision(name)
        .map(str::to_owned)
        .or_else(|| fs::read_to_string(repository.join("refs/main")).ok())?;
    let snapshot = repository.join("snapshots").join(revision.trim());
    // Tools fetch only the files that they need, and without its pooling an embedder would be misread.
    let is_described = snapshot.join("1_Pooling/config.json").is_file() || checkpoint::has_head(&snapshot);
    (is_described && checkpoint::is_checkpoint(&snapshot)).then_some(snapshot)
}

/// Downloads into a subfolder of `folder` and returns that. What an earlier try left there is not fetched again.
pub fn download(endpoint: Option<&str>, name: &str, folder: &Path, notifier: &Notifier) -> Result<PathBuf> {
    net::block_on(Hub::new(endpoint, name, notifier)?.download(folder))
}

/// The same for some files of a repository that is no checkpoint. The first is the large one.
pub fn download_files(
    endpoint: Option<&str>,
    name: &str,
    files: &[&str],
    purpose: &str,
    folder: &Path,
    notifier: &Notifier,
) -> Result<PathBuf> {
    let hub = Hub::new(endpoint, name, notifier)?;
    net::block_on(async {
        let listing = hub.listing().await?;
        if let Some(file) = files.iter().find(|file| !listing.has(file)) {
            return Err(hub.failed(format!("it has no {file}")));
        }
        hub.announce(&listing.sha, files.first().copied(), purpose).await;
        let folder = folder.join(&listing.sha);
        for file in files {
            hub.fetch(&listing.sha, file, &folder).await?;
        }
        Ok(folder)
    })
}

fn home() -> Option<PathBuf> {
    let cache = || {
        environment("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cache")))
    };
    environment("HF_HOME").map(PathBuf::from).or_else(|| Some(cache()?.join("huggingface")))
}

fn is_set(variable: &str) -> bool {
    environment(variable).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

/// The token that `hf auth login` saved goes only where that program would send it, and not to kb's own mirror.
fn token_for(endpoint: &str) -> Option<String> {
    let saved = || {
        let is_theirs = endpoint == DEFAULT_ENDPOINT || environment("HF_ENDPOINT").is_some();
        let file = environment("HF_TOKEN_PATH").map(PathBuf::from).or_else(|| Some(home()?.join("token")))?;
        fs::read_to_string(file).ok().filter(|_| is_theirs && !is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
    };
    let token = TOKEN_VARIABLES.into_iter().find_map(environment).or_else(saved)?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

fn pinned_revision(name: &str) -> Option<&'static str> {
    pinned(name).map(|model| model.revision)
}

struct Hub<'a> {
    client: reqwest::Client,
    endpoint: &'a str,
    name: &'a str,
    token: Option<String>,
    notifier: &'a Notifier,
}

impl<'a> Hub<'a> {
    fn new(endpoint: Option<&'a str>, name: &'a str, notifier: &'a Notifier) -> Result<Self> {
        ensure!(
            !is_set("HF_HUB_OFFLINE"),
            remark!(
                "{name} is not in the cache, and HF_HUB_OFFLINE is set; run `kb models fetch` without it, or use `kb models import DIR`",
                name
            )
        );
        let endpoint = endpoint.unwrap_or(DEFAULT_ENDPOINT).trim_end_matches('/');
        let client = net::client().read_timeout(STALL_TIMEOUT).build()?;
        Ok(Self { client, endpoint, name, token: token_for(endpoint), notifier })
    }

    async fn listing(&self) -> Result<Listing> {
        let path =
            format!("api/models/{}/revision/{}", self.name, pinned_revision(self.name).unwrap_or("main"));
        let listing = self.accepted(self.send(|| self.get(&path).timeout(LISTING_TIMEOUT)).await?)?;
        let listing: Listing = listing.json().await.map_err(|error| self.unreachable(error))?;
        ensure!(
            listing.sha.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            self.failed("it names no revision")
        );
        Ok(listing)
    }

    async fn download(&self, folder: &Path) -> Result<PathBuf> {
        let listing = self.listing().await?;
        let folder = &folder.join(&listing.sha);
        let is_listed = |file: &&str| listing.has(file);
        let purpose = pinned(self.name).map_or("as you asked for it by name", |model| model.purpose);
        self.announce(&listing.sha, [SAFETENSORS].into_iter().chain(ONNX_FILES).find(is_listed), purpose)
            .await;
        for file in SETTINGS_FILES.into_iter().filter(is_listed) {
            self.fetch(&listing.sha, file, folder).await?;
        }
        // A model that would be refused is not worth its weights.
        checkpoint::pools_first_token(folder)
            .with_context(|| format!("cannot use the model {}", self.name))?;
        let converted = checkpoint::is_convertible(folder).then_some(SAFETENSORS);
        match converted.into_iter().chain(ONNX_FILES).find(is_listed) {
            Some(weights) => self.fetch(&listing.sha, weights, folder).await.map(|()| folder.clone()),
            None => bail!(
                "{} is not a BERT model with safetensors weights, and has no ONNX file; choose another",
                self.name
            ),
        }
    }

    /// Says what the model is for, and how large it is if the hub tells.
    async fn announce(&self, revision: &str, weights: Option<&str>, purpose: &str) {
        let size = async {
            let address = format!("{}/{}/resolve/{revision}/{}", self.endpoint, self.name, weights?);
            let response = self.send(|| self.client.head(&address).timeout(LISTING_TIMEOUT)).await.ok()?;
            let bytes: u64 =
                self.accepted(response).ok()?.headers().get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()?;
            Some(format!(" ({} MB)", bytes.div_ceil(1_000_000)))
        };
        self.notifier.info(format!(
            "downloading {}{} once, {purpose}",
            self.name,
            size.await.unwrap_or_default()
        ));
    }

    /// Goes on from where a connection broke, for as long as each try gets further.
    async fn fetch(&self, revision: &str, file: &str, folder: &Path) -> Result<()> {
        let (whole, part) = (folder.join(file), folder.join(format!("{file}.part")));
        fs::create_dir_all(whole.parent().unwrap_or(folder))?;
        let held = || part.metadata().map_or(0, |part| part.len());
        while !whole.exists() {
            let before = held();
            match self.fetch_from(before, &format!("{}/resolve/{revision}/{file}", self.name), &part).await {
                Ok(()) => fs::rename(&part, &whole)?,
                Err(_) if held() > before => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn fetch_from(&self, offset: u64, path: &str, part: &Path) -> Result<()> {
        let request = || {
            if offset > 0 { self.get(path).header(RANGE, format!("bytes={offset}-")) } else { self.get(path) }
        };
        let mut response = self.send(request).await?;
        let range = response.headers().get(CONTENT_RANGE).and_then(|range| range.to_str().ok());
        let resumes = range.is_some_and(|range| range.starts_with(&format!("bytes {offset}-")));
        if !resumes
            && matches!(response.status(), StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE)
        {
            response = self.send(|| self.get(path)).await?;
        }
        let mut response = self.accepted(response)?;
        let mut done = if resumes { offset } else { 0 };
        let mut output = fs::File::options().create(true).write(true).truncate(false).open(part)?;
        output.set_len(done)?;
        output.seek(SeekFrom::Start(done))?;
        let total = response
            .content_length()
            .map(|rest| done + rest)
            .filter(|&total| total >= SMALLEST_WITH_PROGRESS);
        let task = total.map(|total| self.notifier.task("downloading (kB)", total >> 10));
        while let Some(bytes) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            output.write_all(&bytes)?;
            done += bytes.len() as u64;
            task.iter().for_each(|task| task.report(done >> 10));
        }
        Ok(output.sync_all()?)
    }

    fn get(&self, path: &str) -> reqwest::RequestBuilder {
        self.client.get(format!("{}/{path}", self.endpoint))
    }

    /// The token goes only where a request is refused without it, so a mirror of a public model never sees it.
    async fn send(&self, request: impl Fn() -> reqwest::RequestBuilder) -> Result<reqwest::Response> {
        let response = request().send().await.map_err(|error| self.unreachable(error))?;
        let needs_token = match response.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => true,
            // Hugging Face itself allows more requests to those whom it knows.
            StatusCode::TOO_MANY_REQUESTS => self.endpoint == DEFAULT_ENDPOINT,
            _ => false,
        };
        match self.token.as_ref().filter(|_| needs_token) {
            Some(token) => request().bearer_auth(token).send().await.map_err(|error| self.unreachable(error)),
            None => Ok(response),
        }
    }

    fn accepted(&self, response: reqwest::Response) -> Result<reqwest::Response> {
        match response.status() {
            status if status.is_success() => Ok(response),
            status if matches!(status.as_u16(), 401 | 403 | 404) => {
                bail!(
                    "{} does not offer the model {} ({status}); check its name, or set HF_TOKEN",
                    self.endpoint,
                    self.name
                )
            }
            status => Err(self.failed(status)),
        }
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        self.failed(net::cause(error))
    }

    fn failed(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!(remark!(
            "cannot download {name} from {endpoint} ({cause}); run `kb models fetch` when online, set HF_ENDPOINT to a mirror, \
             or use `kb models import DIR`",
            name = self.name,
            endpoint = self.endpoint,
            cause = cause.to_string()
        ))
    }
}
