//! The place that snapshots are kept in: a prefix in an S3 bucket, or a folder.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use regex::Regex;
use tokio::io::AsyncWriteExt;

use super::manifest::SNAPSHOTS;
use super::s3::{NO_OVERWRITE_HEADERS, Server};
use crate::confined::{Confined, resolve};
use crate::net::{self, block_on};
use crate::platform::PathExt;
use crate::store::{RemoteTable, Vectors};

const S3: &str = "s3://";
const UPLOAD_STEP: u64 = 8 << 20;
/// How long a query waits to hear of a newer snapshot, when it has one to answer from.
pub const PATIENCE: Duration = Duration::from_secs(5);
const PROBE: &str = "kb-probe";
const LONGEST_MESSAGE: usize = 300;

/// The store answers, but what it holds is not what was published.
#[derive(Debug)]
pub struct DamagedObject(pub String);

impl std::fmt::Display for DamagedObject {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for DamagedObject {}

/// A way to put an object that fails if there is one of that name.
pub struct ConditionalPut {
    store: Arc<dyn ObjectStore>,
    mode: PutMode,
}

/// How long a server that says nothing may keep a command waiting.
#[derive(Clone, Copy)]
pub struct Deadline(pub Option<Duration>);

impl Deadline {
    /// For when there is nothing to fall back on.
    pub const USUAL: Self = Self(Some(Duration::from_secs(60)));

    /// For when there is.
    pub const BRIEF: Self = Self(Some(PATIENCE));

    async fn apply<T>(self, work: impl Future<Output = T>) -> Result<T> {
        let Some(deadline) = self.0 else { return Ok(work.await) };
        let late = |_| anyhow!("there was no answer within {} seconds", deadline.as_secs());
        tokio::time::timeout(deadline, work).await.map_err(late)
    }
}

pub struct Bucket {
    pub url: String,
    /// Absent for a folder.
    server: Option<Server>,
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

impl Bucket {
    /// `url` is a [`normal_url`].
    pub fn open(url: &str) -> Result<Self> {
        Self::open_by(url, Deadline::USUAL)
    }

    pub(super) fn open_by(url: &str, deadline: Deadline) -> Result<Self> {
        let (server, store, root): (_, Arc<dyn ObjectStore>, _) = match url.strip_prefix(S3) {
            Some(rest) => {
                net::choose_cryptography();
                let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                let server = wait(url, deadline, Server::of(name))?;
                let store = server.for_transfers()?;
                (Some(server), store, Key::parse(prefix)?)
            }
            None => {
                // A key cannot name a share's server, so the store starts at the top of the share or the disk.
                let folder = Path::new(url);
                let top = folder.ancestors().last().unwrap_or(folder);
                let store =
                    LocalFileSystem::new_with_prefix(top).with_context(|| format!("cannot open {url}"))?;
                (
                    None,
                    Arc::new(store.with_fsync(true)),
                    Key::parse(folder.strip_prefix(top)?.with_slashes())?,
                )
            }
        };
        Ok(Self { url: url.to_owned(), server, store, root, uploaded: 0.into(), downloaded: 0.into() })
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
        match &self.server {
            // A share can hold links, which a bucket cannot.
            None => Vectors::in_folder(&Confined::to(self.url.clone().into()).join(folder)),
            Some(server) => Vectors::remote(&RemoteTable {
                folder: format!("{}/{folder}", self.url),
                store: server.for_queries()?,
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
                DamagedObject(format!("{name} is missing"))
            );
            let (mut stream, mut size) = (found?.into_stream(), 0);
            while let Some(bytes) = deadline.apply(stream.try_next()).await?? {
                size += bytes.len() as u64;
                ensure!(size <= limit, DamagedObject(format!("{name} is larger than it should be")));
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

    /// The first way that the server is seen to honour. Some ignore `If-None-Match`, and report success.
    pub(super) fn conditional_put(&self) -> Result<ConditionalPut> {
        let standard = ConditionalPut { store: self.store.clone(), mode: PutMode::Create };
        let Some(server) = &self.server else { return Ok(standard) };
        let plain = |store| ConditionalPut { store, mode: PutMode::Overwrite };
        if server.forgoes_conditional_puts() {
            return Ok(plain(self.store.clone()));
        }
        let others = NO_OVERWRITE_HEADERS.into_iter().map(|name| server.with_header(name).map(plain));
        let (mut was_overwritten, mut failure) = (false, None);
        for way in std::iter::once(Ok(standard)).chain(others) {
            let way = way?;
            let create = || self.create(&way, PROBE, PROBE.into());
            match create().and_then(|created| Ok(created && create()?)) {
                Ok(false) => return Ok(way),
                Ok(true) => was_overwritten = true,
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let refusal = match failure {
            Some(error) if !was_overwritten => return Err(error),
            Some(error) => format!("{error:#}"),
            None => format!("{}: the server ignores If-None-Match", self.url),
        };
        bail!(
            "{refusal}; without conditional puts, two publishes at once could spoil the index, \
             so set AWS_CONDITIONAL_PUT=disabled only if one runs at a time"
        )
    }

    /// Writes an object unless there is one of that name, and says whether it did.
    pub(super) fn create(&self, way: &ConditionalPut, name: &str, contents: Vec<u8>) -> Result<bool> {
        self.uploaded.fetch_add(contents.len() as u64, Ordering::Relaxed);
        wait(&self.url, Deadline(None), async {
            match way.store.put_opts(&self.key(name), contents.into(), way.mode.clone().into()).await {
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
    outcome.map_err(|error| match error.is::<DamagedObject>() {
        true => error.context(url.to_owned()),
        false => anyhow!("{url}: {}", explained(&error)),
    })
}

/// The libraries pass on a server's refusal only as text, with the whole request and reply in it.
fn explained(error: &Error) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<Code>(\w+)</Code>").unwrap());
    static MESSAGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<Message>([^<]+)</Message>").unwrap());
    let text = format!("{error:#}");
    let message = MESSAGE.captures(&text).map_or_else(String::new, |found| {
        let message = quick_xml::escape::unescape(&found[1]).unwrap_or(found[1].into());
        let shown = message.chars().map(|c| if c.is_control() { ' ' } else { c }).take(LONGEST_MESSAGE);
        format!(": {}", shown.collect::<String>())
    });
    match CODE.captures(&text).map(|found| found[1].to_owned()).as_deref() {
        Some("NoSuchBucket") => "there is no such bucket".to_owned(),
        Some(code @ ("InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken" | "InvalidToken")) => {
            format!(
                "the server refuses the credentials ({code}); check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            )
        }
        Some("AccessDenied") => format!("access is denied to these credentials{message}"),
        Some(code) => format!("the server answers {code}{message}"),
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
