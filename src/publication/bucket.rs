//! The place that snapshots are kept in: a prefix in an S3 bucket, or a folder.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use lance_io::object_store::{ObjectStoreParams, StorageOptionsAccessor};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use regex::Regex;
use tokio::io::AsyncWriteExt;

use super::manifest::SNAPSHOTS;
use crate::confined::{Confined, resolve};
use crate::net::{self, block_on};
use crate::store::{RemoteTable, Vectors};

const S3: &str = "s3://";
const UPLOAD_STEP: u64 = 8 << 20;
/// One request may carry all of a layer's keywords.
const TRANSFER_TIMEOUT: &str = "1h";
/// Somebody is waiting for the few megabytes that a query reads.
const QUERY_TIMEOUT: &str = "30s";

/// How long a server that says nothing may keep a command waiting.
#[derive(Clone, Copy)]
pub struct Deadline(pub Option<Duration>);

impl Deadline {
    /// For when there is nothing to fall back on.
    pub const USUAL: Self = Self(Some(Duration::from_secs(60)));

    async fn apply<T>(self, work: impl Future<Output = T>) -> Result<T> {
        let Some(deadline) = self.0 else { return Ok(work.await) };
        let late = |_| anyhow!("there was no answer within {} seconds", deadline.as_secs());
        tokio::time::timeout(deadline, work).await.map_err(late)
    }
}

pub struct Bucket {
    pub url: String,
    store: Arc<dyn ObjectStore>,
    root: Key,
    uploaded: AtomicU64,
    downloaded: AtomicU64,
}

/// The one spelling of an address that a user gives: `s3://bucket/docs`, or a folder's absolute path.
pub fn normal_url(given: &str) -> Result<String> {
    if let Some(rest) = given.strip_prefix(S3) {
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        // These errors do not repeat the address, which may have a key or a signature in it.
        ensure!(
            !bucket.is_empty() && bucket.chars().all(is_name),
            "the address needs a bucket's name and nothing else after {S3}, as in {S3}team/docs"
        );
        ensure!(
            !prefix.contains(['?', '#', '%']) && Key::parse(prefix).is_ok(),
            "the address needs a plain path after the bucket's name, as in {S3}team/docs"
        );
        return Ok(given.trim_end_matches('/').to_owned());
    }
    let folder = match given.split_once("://") {
        None => PathBuf::from(given),
        Some(("file", _)) => {
            url::Url::parse(given)?.to_file_path().ok().context("that address is not a folder's")?
        }
        Some((scheme, _)) => {
            bail!("kb keeps snapshots in a folder or at an {S3} address, and not at a {scheme}:// one")
        }
    };
    let folder = std::path::absolute(&folder).and_then(|folder| resolve(&folder));
    let folder = folder.with_context(|| format!("cannot open {given}"))?;
    folder.into_os_string().into_string().map_err(|_| anyhow!("the path of {given} is not UTF-8"))
}

pub fn is_published_folder(folder: &Path) -> bool {
    folder.join(SNAPSHOTS).is_dir()
}

/// Credentials, the region and the endpoint come from the environment and `~/.aws`, as LanceDB reads them.
fn storage_options(request_timeout: &str) -> HashMap<String, String> {
    // Plain HTTP is used only if the user names such an endpoint.
    let options = [("allow_http", "true"), ("client_retry_timeout", "30"), ("timeout", request_timeout)];
    options.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

impl Bucket {
    /// `url` is a [`normal_url`].
    pub fn open(url: &str) -> Result<Self> {
        Self::open_by(url, Deadline::USUAL)
    }

    pub(super) fn open_by(url: &str, deadline: Deadline) -> Result<Self> {
        let (store, root): (Arc<dyn ObjectStore>, _) = if url.starts_with(S3) {
            net::choose_cryptography();
            let accessor = Some(Arc::new(StorageOptionsAccessor::with_static_options(storage_options(
                TRANSFER_TIMEOUT,
            ))));
            let params = ObjectStoreParams { storage_options_accessor: accessor, ..Default::default() };
            let opened =
                lance_io::object_store::ObjectStore::from_uri_and_params(Arc::default(), url, &params);
            let (store, root) = wait(url, deadline, async { Ok(opened.await?) })?;
            (store.inner.clone(), root)
        } else {
            (Arc::new(LocalFileSystem::new().with_fsync(true)), Key::from_absolute_path(url)?)
        };
        Ok(Self { url: url.to_owned(), store, root, uploaded: 0.into(), downloaded: 0.into() })
    }

    pub fn folder(&self) -> Option<&Path> {
        (!self.url.starts_with(S3)).then(|| Path::new(&self.url))
    }

    /// The bytes that have gone up, and those that have come down.
    pub fn traffic(&self) -> (u64, u64) {
        (self.uploaded.load(Ordering::Relaxed), self.downloaded.load(Ordering::Relaxed))
    }

    fn key(&self, name: &str) -> Key {
        self.root.parts().chain(name.split('/').map(Into::into)).collect()
    }

    /// The table in this folder, to be queried where it is.
    pub(super) fn vectors_in(&self, folder: &str) -> Result<Arc<Vectors>> {
        match self.folder() {
            // A share can hold links, which a bucket cannot.
            Some(share) => Vectors::in_folder(&Confined::to(share.to_owned()).join(folder)),
            None => Vectors::remote(&RemoteTable {
                folder: format!("{}/{folder}", self.url),
                options: storage_options(QUERY_TIMEOUT),
            }),
        }
    }

    /// All that is under a folder, with each name from there on.
    pub(super) fn list(&self, folder: &str, deadline: Deadline) -> Result<Vec<(String, ObjectMeta)>> {
        let prefix = self.key(folder);
        let listed: Vec<_> =
            wait(&self.url, deadline, async { Ok(self.store.list(Some(&prefix)).try_collect().await?) })?;
        let named = |found: ObjectMeta| {
            Some((
                found.location.as_ref().strip_prefix(prefix.as_ref())?.strip_prefix('/')?.to_owned(),
                found,
            ))
        };
        Ok(listed.into_iter().filter_map(named).collect())
    }

    /// Refuses more than `limit` bytes. The deadline starts again whenever some arrive.
    pub(super) fn download(
        &self,
        name: &str,
        limit: u64,
        deadline: Deadline,
        into: &mut dyn Write,
    ) -> Result<()> {
        wait(&self.url, Deadline(None), async {
            let key = self.key(name);
            let found = deadline.apply(self.store.get(&key)).await?;
            ensure!(
                !matches!(found, Err(object_store::Error::NotFound { .. })),
                "{name} is missing; if it stays so, delete all that is under the address and publish again"
            );
            let (mut stream, mut size) = (found?.into_stream(), 0);
            while let Some(bytes) = deadline.apply(stream.try_next()).await?? {
                size += bytes.len() as u64;
                ensure!(size <= limit, "{name} is larger than it should be");
                self.downloaded.fetch_add(bytes.len() as u64, Ordering::Relaxed);
                into.write_all(&bytes).map_err(|error| anyhow!("cannot write to kb's cache: {error}"))?;
            }
            Ok(())
        })
    }

    /// Calls `on_step` with the size of each part that it has sent.
    pub(super) fn upload(&self, name: &str, file: &Path, on_step: &mut dyn FnMut(u64)) -> Result<()> {
        let file = File::open(file)?;
        wait(&self.url, Deadline(None), async {
            let mut writer = BufWriter::new(self.store.clone(), self.key(name));
            loop {
                let mut part = Vec::new();
                let size = (&file).take(UPLOAD_STEP).read_to_end(&mut part)? as u64;
                if size == 0 {
                    return Ok(writer.shutdown().await?);
                }
                writer.put(part.into()).await?;
                self.uploaded.fetch_add(size, Ordering::Relaxed);
                on_step(size);
            }
        })
    }

    /// Writes an object unless there is one of that name, and says whether it did.
    pub(super) fn create(&self, name: &str, contents: Vec<u8>) -> Result<bool> {
        self.uploaded.fetch_add(contents.len() as u64, Ordering::Relaxed);
        wait(&self.url, Deadline(None), async {
            match self.store.put_opts(&self.key(name), contents.into(), PutMode::Create.into()).await {
                Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
                outcome => Ok(outcome.map(|_| true)?),
            }
        })
    }

    pub(super) fn delete(&self, objects: Vec<ObjectMeta>) -> Result<()> {
        let keys = futures::stream::iter(objects.into_iter().map(|object| Ok(object.location))).boxed();
        wait(&self.url, Deadline(None), async {
            let mut outcomes = self.store.delete_stream(keys);
            while let Some(outcome) = outcomes.next().await {
                // Another publisher may be pruning too.
                if !matches!(outcome, Err(object_store::Error::NotFound { .. })) {
                    outcome?;
                }
            }
            Ok(())
        })
    }
}

fn wait<T>(url: &str, deadline: Deadline, work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = block_on(deadline.apply(work)).flatten();
    outcome.map_err(|error| anyhow!("{url}: {}", explained(&error)))
}

/// The libraries pass on a server's refusal only as text, with the whole request and reply in it.
fn explained(error: &Error) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<Code>(\w+)</Code>").unwrap());
    let text = format!("{error:#}");
    match CODE.captures(&text).map(|found| found[1].to_owned()).as_deref() {
        Some("NoSuchBucket") => "there is no such bucket".to_owned(),
        Some(code @ ("InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken" | "InvalidToken")) => {
            format!(
                "the server refuses the credentials ({code}); check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            )
        }
        Some("AccessDenied") => "access is denied to these credentials".to_owned(),
        Some(code) => format!("the server answers {code}"),
        None if text.contains("Failed to get AWS credentials") => {
            "there are no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
                .to_owned()
        }
        None if text.contains("error sending request") => {
            format!("cannot reach the server: {}", error.root_cause())
        }
        None => error.root_cause().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_bucket_and_a_plain_path() {
        assert_eq!(normal_url("s3://team/docs/手册/").unwrap(), "s3://team/docs/手册");
        for given in [
            "s3://",
            "s3://key:secret@team/docs",
            "s3://team/../other",
            "s3://team/a?signature=secret",
            "gs://team",
        ] {
            assert!(!normal_url(given).unwrap_err().to_string().contains("secret"), "{given}");
        }
    }
}
