//! Publishing a workspace's index as the next snapshot.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;

use super::bucket::{Bucket, ConditionalPut, DamagedObject, Deadline};
use super::git::Checkout;
use super::inventory::{Inspected, Inventory};
use super::layer::{Draft, Listed, Outgoing};
use super::lineage::Lineage;
use super::manifest::Manifest;
use super::plan::Changes;
use super::record::{Difference, Record};
use super::{cache, masked, prune};
use crate::collection::{Collection, Edition, State};
use crate::masking;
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
    #[serde(flatten)]
    pub difference: Difference,
    pub model: Option<String>,
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
}

/// A snapshot whose layers are all in the store.
struct Staged<'a> {
    manifest: Manifest,
    difference: Difference,
    /// What was wrong with the layers that it replaces.
    damage: Vec<String>,
    /// What it takes to commit it and to prune, unless it is the current snapshot already.
    pending: Option<(ConditionalPut, Inventory<'a>)>,
}

impl<'a> Publication<'a> {
    pub fn of(source: &'a dyn Collection, workspace: &'a Workspace, notifier: &'a Notifier) -> Result<Self> {
        let mut state = source.state()?;
        // To a reader, a file that is left out has been deleted.
        let unread = state.outdated.contains(&true).then(|| "some files cannot be read".into());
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
            let listed = Listed {
                path,
                digest: entry.digest,
                chunker: entry.chunker,
                chunks: entry.chunks,
                embedded,
                masking: if self.workspace.masker.is_unmasked(&entry.path) { 0 } else { masking::VERSION },
                has_masks: false,
                modified: None,
            };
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

    /// With `replaces`, nothing that is at the address stays, and it need not be this index.
    pub fn publish(&self, bucket: &Bucket, replaces: bool) -> Result<PublishReport> {
        if let Some(folder) = bucket.folder() {
            let is_indexed = self.workspace.sources()?.iter().any(|source| folder.starts_with(source));
            ensure!(
                !is_indexed,
                "{} is in a source, and would be indexed; publish to another folder",
                bucket.url
            );
        }
        let lost = || {
            let url = &bucket.url;
            anyhow!("another publish to {url} finished first, and this one changed nothing; publish again")
        };
        let current = bucket.snapshots(Deadline::USUAL)?.pop().map(|current| current.number);
        // The winner of a race deletes layers, so whatever failed may be its doing.
        let is_overtaken = || bucket.is_replaced(current.unwrap_or(0), Deadline::BRIEF);
        let Staged { manifest, difference, damage, pending } = self
            .stage(bucket, current, replaces)
            .map_err(|error| if is_overtaken() { lost() } else { error })?;
        if let Some((way, inventory)) = &pending {
            ensure!(bucket.commit(way, &manifest)?, lost());
            for cause in damage {
                self.notifier.warn(format!("{cause}, so that layer's files were sent again"));
            }
            if let Err(error) = prune::prune(bucket, inventory, &manifest) {
                self.notifier.warn(format!(
                    "old text is still there, and the next publish will try to delete it: {error:#}"
                ));
            }
        }
        let catalog = &self.state.snapshot.catalog;
        if let Err(error) = Record::keep(self.workspace, &bucket.url, &manifest, catalog) {
            self.notifier.warn(format!("the address is not remembered: {error:#}"));
        }
        let (uploaded_bytes, downloaded_bytes) = bucket.traffic();
        Ok(PublishReport {
            url: bucket.url.clone(),
            snapshot: manifest.edition,
            is_new: pending.is_some(),
            files: catalog.indexed().count(),
            chunks: catalog.chunk_count(),
            difference,
            model: manifest.model.map(|model| model.name.to_string()),
            uploaded_bytes,
            downloaded_bytes,
        })
    }

    /// Uploads what the snapshot after `current` needs.
    fn stage<'b>(&self, bucket: &'b Bucket, current: Option<u64>, replaces: bool) -> Result<Staged<'b>> {
        let earlier = match current.map(|number| bucket.manifest(number, Deadline::USUAL)).transpose() {
            Err(error) if error.is::<DamagedObject>() => {
                ensure!(replaces, "{error:#}; add --replace to publish over it");
                None
            }
            earlier => earlier?,
        };
        let (mut files, scratch, inventory) = (self.outgoing()?, cache::scratch()?, Inventory::of(bucket)?);
        let layers = earlier.iter().flat_map(|earlier| &earlier.layers);
        let inspected: Vec<_> =
            layers.map(|layer| inventory.inspect(layer, scratch.path())).collect::<Result<_>>()?;
        let published: Vec<_> = inspected.iter().flat_map(Inspected::live).collect();
        masked::relist(&mut files, &published, self.source)?;
        let listed: Vec<_> = files.iter().map(|file| &file.listed).collect();

        let (continued, mut lineage) = (earlier.filter(|_| !replaces), Lineage::of(self.workspace)?);
        if let Some(earlier) = &continued {
            let continuing = lineage.continuing(earlier, &published, &listed, self.workspace);
            lineage = continuing.with_context(|| format!("nothing was published to {}", bucket.url))?;
        }
        let ((model, vectors), now) = (self.vectors.clone().unzip(), chrono::Utc::now());
        let is_renewed =
            continued.as_ref().is_none_or(|earlier| !vectors_compare(earlier.model.as_ref(), model.as_ref()));
        let Changes { difference, kept: mut layers, served } =
            Changes::between(&inspected, &listed, is_renewed, now.timestamp());
        let damage: Vec<_> = inspected.iter().filter_map(|layer| layer.damage.clone()).collect();
        let commit = Checkout(&self.workspace.root).commit();

        // What a stopped publish left can be deleted only once a new snapshot has made sure that it is over.
        let is_current = |earlier: &Manifest| {
            difference.is_empty()
                && layers.len() == earlier.layers.len()
                && earlier.edition.commit == commit
                && !inventory.has_text_besides(&layers)
        };
        if let Some(manifest) = continued.filter(is_current) {
            return Ok(Staged { manifest, difference, damage, pending: None });
        }
        let way = bucket.conditional_put()?;
        let mut sent: Vec<_> = files.into_iter().filter(|file| !served.contains(&file.listed.path)).collect();
        if !sent.is_empty() {
            self.date(&mut sent, &published);
            let sent = Vec::from_iter(&sent);
            let draft = Draft::build(
                &sent,
                self.source,
                model.as_ref().zip(vectors.as_deref()),
                scratch,
                self.notifier,
            );
            let mut layer = draft.context("nothing was published")?.upload(bucket, self.notifier)?;
            layer.stamp = Some(Inventory::of(bucket)?.stamp(&layer));
            layers.push(layer);
        }
        let time = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
        let edition = Edition { number: current.unwrap_or(0) + 1, time, commit, offline: false };
        let manifest = Manifest::new(edition, model, layers, lineage);
        Ok(Staged { manifest, difference, damage, pending: Some((way, inventory)) })
    }

    /// A clone's files all have the time of cloning. So each gets the earliest time at which it is known to have
    /// been as it is: by the disk, by git, or by the last snapshot.
    fn date(&self, files: &mut [Outgoing], published: &[&Listed]) {
        let earlier: HashMap<_, _> =
            published.iter().map(|file| ((&*file.path, file.digest), file.modified)).collect();
        let paths = files.iter().map(|file| file.entry).map(|entry| entry.path.as_str());
        let committed = Checkout(&self.workspace.root).commit_times(paths).unwrap_or_default();
        for Outgoing { listed, entry } in files {
            let published = earlier.get(&(&*listed.path, listed.digest)).copied().flatten();
            let times = [Some(entry.modified), committed.get(entry.path.as_str()).copied(), published];
            listed.modified = times.into_iter().flatten().min();
        }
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
