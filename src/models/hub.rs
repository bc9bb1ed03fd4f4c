//! Downloading a checkpoint from a model hub.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;

use super::checkpoint::{self, ONNX_FILES, SAFETENSORS, SETTINGS_FILES};
use super::name::PINNED_REVISIONS;
use crate::net;
use crate::notice::Notifier;
use crate::workspace::environment;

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

#[derive(Deserialize)]
struct ListedFile {
    rfilename: String,
}

/// The checkpoint in the cache that Hugging Face's own tools share, if it is whole there.
pub fn shared_snapshot(name: &str) -> Option<PathBuf> {
    let home = environment("HF_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache/huggingface")))?;
    let repository = home.join("hub").join(format!("models--{}", name.replace('/', "--")));
    let revision = pinned_revision(name)
        .map(str::to_owned)
        .or_else(|| std::fs::read_to_string(repository.join("refs/main")).ok())?;
    let snapshot = repository.join("snapshots").join(revision.trim());
    // Tools fetch only the files that they need, and without its pooling an embedder would be misread.
    let is_described = snapshot.join("1_Pooling/config.json").is_file() || name.starts_with("cross-encoder/");
    (is_described && checkpoint::is_checkpoint(&snapshot)).then_some(snapshot)
}

pub fn download(endpoint: Option<&str>, name: &str, folder: &Path, notifier: &Notifier) -> Result<()> {
    let endpoint = endpoint.unwrap_or(DEFAULT_ENDPOINT).trim_end_matches('/');
    let hub = Hub { client: net::client().read_timeout(STALL_TIMEOUT).build()?, endpoint, name, notifier };
    net::block_on(hub.download(folder))
}

fn pinned_revision(name: &str) -> Option<&'static str> {
    PINNED_REVISIONS.iter().find(|(pinned, _)| *pinned == name).map(|(_, revision)| *revision)
}

struct Hub<'a> {
    client: reqwest::Client,
    endpoint: &'a str,
    name: &'a str,
    notifier: &'a Notifier,
}

impl Hub<'_> {
    async fn download(&self, folder: &Path) -> Result<()> {
        let path =
            format!("api/models/{}/revision/{}", self.name, pinned_revision(self.name).unwrap_or("main"));
        let listing = self.send(self.get(&path).timeout(LISTING_TIMEOUT)).await?;
        let listing: Listing = listing.json().await.map_err(|error| self.unreachable(error))?;
        let is_listed = |file: &&str| listing.siblings.iter().any(|listed| listed.rfilename == *file);
        self.notifier.info(format!("downloading {}, once", self.name));
        for file in SETTINGS_FILES.into_iter().filter(is_listed) {
            self.fetch(&listing.sha, file, folder).await?;
        }
        let converted = checkpoint::is_convertible(folder).then_some(SAFETENSORS);
        match converted.into_iter().chain(ONNX_FILES).find(is_listed) {
            Some(weights) => self.fetch(&listing.sha, weights, folder).await,
            None => bail!(
                "{} is not a BERT model with safetensors weights, and has no ONNX file; choose another",
                self.name
            ),
        }
    }

    async fn fetch(&self, revision: &str, file: &str, folder: &Path) -> Result<()> {
        let mut response = self.send(self.get(&format!("{}/resolve/{revision}/{file}", self.name))).await?;
        let path = folder.join(file);
        std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let mut output = std::fs::File::create(path)?;
        let total = response.content_length().filter(|&total| total >= SMALLEST_WITH_PROGRESS);
        let mut done = 0;
        while let Some(bytes) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            output.write_all(&bytes)?;
            done += bytes.len() as u64;
            total.inspect(|total| self.notifier.progress("downloading (kB)", done >> 10, total >> 10));
        }
        Ok(())
    }

    fn get(&self, path: &str) -> reqwest::RequestBuilder {
        let request = self.client.get(format!("{}/{path}", self.endpoint));
        match environment("HF_TOKEN") {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
        let response = request.send().await.map_err(|error| self.unreachable(error))?;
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
        anyhow!(
            "cannot download {} from {} ({cause}); run `kb models fetch` when online, set HF_ENDPOINT to a mirror, \
             or use `kb models import DIR`",
            self.name,
            self.endpoint
        )
    }
}
