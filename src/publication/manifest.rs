//! The one small file that says what a snapshot is made of. It is a stranger's data, and is checked as such.

use anyhow::{Context, Result, bail, ensure};
use object_store::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::bucket::{Bucket, ConditionalPut, DamagedObject, Deadline};
use super::lineage::Lineage;
use crate::collection::Edition;
use crate::store::ModelChoice;

pub const SNAPSHOTS: &str = "kb-snapshots";
pub const LAYERS: &str = "kb-layers";
const FORMAT: u64 = 1;
/// Room for some millions of files that have been replaced.
const LARGEST: u64 = 64 << 20;
/// A publish keeps a layer only if it is over twice the size of the new one, so it never makes this many.
const MOST_LAYERS: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: u64,
    #[serde(flatten)]
    pub edition: Edition,
    /// Of all the vectors in its layers.
    pub model: Option<ModelChoice>,
    pub layers: Vec<Layer>,
    pub lineage: Option<Lineage>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub id: String,
    pub listing: Blob,
    pub keywords: Blob,
    pub texts: Blob,
    pub vectors: Option<VectorsKept>,
    /// The files that have since been changed or removed, by position in its listing, in order.
    pub dead: Vec<usize>,
    /// When the first of them died, in seconds since 1970.
    pub dead_since: Option<i64>,
    /// How the store listed its objects when they were last known to be whole.
    pub stamp: Option<u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VectorsKept {
    Archived(Blob),
    InPlace,
}

/// What an object must be to be used.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    pub bytes: u64,
    pub blake3: String,
}

/// A snapshot's file, as the store lists it.
pub struct Published {
    pub number: u64,
    pub object: ObjectMeta,
}

impl Layer {
    pub fn new_id() -> String {
        format!("{:032x}", fastrand::u128(..))
    }

    pub fn is_id(text: &str) -> bool {
        text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    pub fn folder(&self) -> String {
        format!("{LAYERS}/{}", self.id)
    }

    pub fn is_live(&self, position: usize) -> bool {
        self.dead.binary_search(&position).is_err()
    }
}

impl Manifest {
    pub fn new(edition: Edition, model: Option<ModelChoice>, layers: Vec<Layer>, lineage: Lineage) -> Self {
        Self { format: FORMAT, edition, model, layers, lineage: Some(lineage) }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let damaged = |how: &str| DamagedObject(format!("the snapshot {how}"));
        let json: serde_json::Value = serde_json::from_slice(bytes).context(damaged("is damaged"))?;
        let format = json["format"].as_u64().context(damaged("names no format"))?;
        ensure!(
            format <= FORMAT,
            "the snapshot has format {format}, from a newer kb, and this one reads up to {FORMAT}; upgrade kb"
        );
        let mut manifest: Self = serde_json::from_value(json).context(damaged("is damaged"))?;
        manifest.edition.offline = false;
        manifest.check().context(damaged("is not one that kb wrote"))?;
        Ok(manifest)
    }

    fn check(&self) -> Result<()> {
        let Edition { time, commit, .. } = &self.edition;
        ensure!(chrono::DateTime::parse_from_rfc3339(time).is_ok(), "its time is not a time");
        let is_commit =
            |commit: &String| commit.trim_end_matches("-dirty").bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(commit.as_ref().is_none_or(is_commit), "its commit is not a commit");
        ensure!(
            self.layers.iter().all(|layer| Layer::is_id(&layer.id) && layer.dead.is_sorted()),
            "a layer is amiss"
        );
        ensure!(self.layers.len() <= MOST_LAYERS, "it has over {MOST_LAYERS} layers");
        if let Some(model) = &self.model {
            ensure!(model.name.is_portable(), "it names a model by a path");
            ensure!(
                model.fingerprint.is_some() && (-1.0..1.0).contains(&model.unrelated_cosine),
                "its model is amiss"
            );
        }
        Ok(())
    }
}

fn name_of(number: u64) -> String {
    format!("{SNAPSHOTS}/{number:08}.json")
}

impl Bucket {
    /// Oldest first.
    pub(super) fn snapshots(&self, deadline: Deadline) -> Result<Vec<Published>> {
        let numbered = |(name, object): (String, _)| {
            let number = name.strip_suffix(".json")?.parse::<u32>().ok()?.into();
            (name_of(number) == format!("{SNAPSHOTS}/{name}")).then_some(Published { number, object })
        };
        let mut snapshots: Vec<_> =
            self.list(SNAPSHOTS, deadline)?.into_iter().filter_map(numbered).collect();
        snapshots.sort_by_key(|snapshot| snapshot.number);
        Ok(snapshots)
    }

    pub(super) fn manifest(&self, number: u64, deadline: Deadline) -> Result<Manifest> {
        let mut bytes = Vec::new();
        self.download(&name_of(number), LARGEST, deadline, &mut bytes)?;
        let mut manifest = Manifest::parse(&bytes).with_context(|| self.url.clone())?;
        manifest.edition.number = number;
        Ok(manifest)
    }

    /// Whether there is known to be a later snapshot, whose publisher may have deleted this one's layers.
    pub(super) fn is_replaced(&self, number: u64, deadline: Deadline) -> bool {
        self.snapshots(deadline).is_ok_and(|all| all.last().is_some_and(|current| current.number > number))
    }

    /// Reads the current snapshot, if there is one, and starts again if that is replaced meanwhile.
    pub(super) fn read_current<T>(
        &self,
        deadline: Deadline,
        mut read: impl FnMut(&Published) -> Result<T>,
    ) -> Result<Option<T>> {
        while let Some(current) = self.snapshots(deadline)?.pop() {
            match read(&current) {
                Ok(outcome) => return Ok(Some(outcome)),
                Err(_) if self.is_replaced(current.number, deadline) => {}
                Err(error) if error.is::<DamagedObject>() => {
                    bail!("{error:#}; ask its publisher to publish again, with --replace if this stays")
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Makes the snapshot the current one, unless another publisher has been first. Says whether it did.
    pub(super) fn commit(&self, way: &ConditionalPut, manifest: &Manifest) -> Result<bool> {
        let (number, bytes) = (manifest.edition.number, serde_json::to_vec(manifest)?);
        // A number that has been pruned would be free again, so the store's word alone is not enough.
        if self.snapshots(Deadline::USUAL)?.last().is_some_and(|current| current.number >= number) {
            return Ok(false);
        }
        if self.create(way, &name_of(number), bytes.clone())? {
            return Ok(true);
        }
        // A put whose reply was lost is tried again, and then meets its own object.
        Ok(serde_json::to_vec(&self.manifest(number, Deadline::USUAL)?)? == bytes)
    }
}
