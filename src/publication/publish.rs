//! Publishing a workspace's index as the next snapshot.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::bucket::Bucket;
use super::layer::{Draft, Listed, Outgoing};
use super::manifest::Manifest;
use super::plan::Changes;
use super::{cache, prune};
use crate::collection::{Collection, Edition, State};
use crate::notice::Notifier;
use crate::store::{ModelChoice, Vectors};
use crate::workspace::Workspace;

/// A workspace's index as it is now, ready to be published.
pub struct Publication<'a> {
    source: &'a dyn Collection,
    workspace: &'a Workspace,
    notifier: &'a Notifier,
    state: State,
    vectors: Option<(ModelChoice, Arc<Vectors>)>,
}

#[derive(Serialize)]
pub struct PublishReport {
    pub url: String,
    /// The current one, which is the earlier one if nothing had changed.
    pub snapshot: Edition,
    pub is_new: bool,
    pub files: usize,
    pub chunks: usize,
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    pub model: Option<String>,
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
}

impl<'a> Publication<'a> {
    pub fn of(source: &'a dyn Collection, workspace: &'a Workspace, notifier: &'a Notifier) -> Result<Self> {
        let mut state = source.state()?;
        // To a reader, a file that is left out has been deleted.
        let unread = state.outdated.contains(&true).then(|| "some files cannot be read".to_owned());
        if let Some(cause) =
            state.caveats.first().cloned().or(workspace.untrusted_sources_notice()?).or(unread)
        {
            bail!("the index is not whole, so nothing was published: {cause}");
        }
        ensure!(state.snapshot.catalog.indexed().next().is_some(), "there is no indexed file to publish");
        let vectors = match source.model(&state) {
            Some(model) if model.name.is_portable() => source
                .vectors(&mut state)?
                .pop()
                .map(|vectors| (ModelChoice { setting: None, ..model }, vectors)),
            Some(_) => {
                notifier.warn("the model is a folder that readers lack, so they can search by keyword only");
                None
            }
            None => {
                notifier.warn(
                    "the index has no vectors, so readers can search by keyword only; run `kb index` first",
                );
                None
            }
        };
        Ok(Self { source, workspace, notifier, state, vectors })
    }

    /// The paths that readers will see, sorted.
    pub fn paths(&self) -> Result<Vec<String>> {
        Ok(self.outgoing()?.into_iter().map(|file| file.listed.path).collect())
    }

    fn outgoing(&self) -> Result<Vec<Outgoing<'_>>> {
        let (snapshot, sources) = (&self.state.snapshot, self.workspace.sources()?);
        let mut embedded = vec![self.vectors.is_some(); snapshot.catalog.files.len()];
        if let Some((_, vectors)) = &self.vectors {
            snapshot
                .ids()
                .for_each(|id| embedded[snapshot.file(id)] &= vectors.contains(snapshot.vector_key(id)));
        }
        let mut files = Vec::new();
        for (entry, embedded) in
            snapshot.catalog.files.iter().zip(embedded).filter(|(entry, _)| entry.skip.is_none())
        {
            // A source outside the workspace goes under its own name, which tells nothing of this machine.
            let file = Path::new(&entry.path);
            let above =
                sources.iter().find(|source| file.starts_with(source)).and_then(|source| source.parent());
            let path = above.and_then(|above| file.strip_prefix(above).ok()).unwrap_or(file);
            let path = path.to_string_lossy().trim_start_matches('/').to_owned();
            let listed =
                Listed { path, digest: entry.digest, chunker: entry.chunker, chunks: entry.chunks, embedded };
            files.push(Outgoing { listed, entry });
        }
        files.sort_by(|a, b| a.listed.path.cmp(&b.listed.path));
        if let Some([one, other]) =
            files.array_windows().find(|[one, other]| one.listed.path == other.listed.path)
        {
            let (one, other, path) = (&one.entry.path, &other.entry.path, &one.listed.path);
            bail!("{one} and {other} would both be published as {path}; rename one of their folders");
        }
        Ok(files)
    }

    pub fn publish(&self, bucket: &Bucket) -> Result<PublishReport> {
        if let Some(folder) = bucket.folder() {
            let is_indexed = self.workspace.sources()?.iter().any(|source| folder.starts_with(source));
            ensure!(
                !is_indexed,
                "{} is in a source, and would be indexed; publish to another folder",
                bucket.url
            );
        }
        let (files, scratch, earlier) = (self.outgoing()?, cache::scratch()?, bucket.current_manifest()?);
        let (model, vectors) = self.vectors.clone().unzip();
        let mut listings = Vec::new();
        for layer in earlier.iter().flat_map(|manifest| &manifest.layers) {
            listings.push((layer.clone(), bucket.listing(layer, scratch.path())?));
        }
        let is_renewed =
            earlier.as_ref().is_some_and(|earlier| !vectors_compare(earlier.model.as_ref(), model.as_ref()));
        let changes =
            Changes::between(listings, &Vec::from_iter(files.iter().map(|file| &file.listed)), is_renewed);

        let (commit, earlier) = (git_commit(&self.workspace.root), earlier.map(|manifest| manifest.edition));
        let same = earlier.clone().filter(|earlier| changes.is_empty() && earlier.commit == commit);
        let is_new = same.is_none();
        let snapshot = match same {
            Some(same) => same,
            None => {
                let sent: Vec<_> =
                    files.iter().filter(|file| !changes.served.contains(&file.listed.path)).collect();
                let mut layers = changes.kept;
                if !sent.is_empty() {
                    let draft = Draft::build(&sent, self.source, vectors.as_deref(), scratch, self.notifier);
                    layers.push(draft.context("nothing was published")?.upload(bucket, self.notifier)?);
                }
                let time = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
                let edition = Edition {
                    number: earlier.map_or(1, |earlier| earlier.number + 1),
                    time,
                    commit,
                    offline: false,
                };
                self.commit(bucket, Manifest::new(edition, model.clone(), layers))?
            }
        };
        let (uploaded_bytes, downloaded_bytes) = bucket.traffic();
        Ok(PublishReport {
            url: bucket.url.clone(),
            snapshot,
            is_new,
            files: files.len(),
            chunks: self.state.snapshot.catalog.chunk_count(),
            added: changes.added,
            changed: changes.changed,
            removed: changes.removed,
            model: model.map(|model| model.name.to_string()),
            uploaded_bytes,
            downloaded_bytes,
        })
    }

    fn commit(&self, bucket: &Bucket, manifest: Manifest) -> Result<Edition> {
        ensure!(
            bucket.commit(&manifest)?,
            "another publish to {} finished first, and this one changed nothing; publish again to replace that one",
            bucket.url
        );
        if let Err(error) = prune::prune(bucket) {
            self.notifier.warn(format!("old snapshots were not deleted: {error:#}"));
        }
        Ok(manifest.edition)
    }
}

/// Whether the layers of one snapshot may have both. Where a served model has no identity on record, only
/// its cosines show that it has changed.
fn vectors_compare(earlier: Option<&ModelChoice>, now: Option<&ModelChoice>) -> bool {
    /// One model's cosines differ by less than this from one machine to the next.
    const TOLERANCE: f32 = 0.02;
    let (Some(earlier), Some(now)) = (earlier, now) else { return earlier.is_none() && now.is_none() };
    earlier.agrees_with(now) && (earlier.unrelated_cosine - now.unrelated_cosine).abs() < TOLERANCE
}

fn git_commit(folder: &Path) -> Option<String> {
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        // That setting names a program, and may have come with the folder.
        command
            .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
            .args(arguments)
            .current_dir(folder)
            .stdin(Stdio::null());
        String::from_utf8(command.output().ok().filter(|output| output.status.success())?.stdout).ok()
    };
    let commit = git(&["rev-parse", "--verify", "HEAD"])?;
    let is_clean = git(&["status", "--porcelain", "--", "."]).is_some_and(|changes| changes.is_empty());
    Some(format!("{}{}", commit.trim(), if is_clean { "" } else { "-dirty" }))
}
