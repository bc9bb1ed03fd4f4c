//! How is an index shared through a bucket or a folder, with no server of kb's own?
//!
//! ```text
//! kb-snapshots/00000007.json   a snapshot: its layers, and which of their files it no longer has
//! kb-layers/ID/                the files that one publish added, never changed afterwards
//!     listing.zip              their paths and digests, which is all that the next publisher reads
//!     keywords.zip             a keyword index of them alone
//!     texts.zip                their text, for citations and the `read` tool
//!     vectors.zip              a small LanceDB table, which readers download
//!     vectors.lance/           or a large one, which they query where it is
//! kb-probe                     in a bucket: an object that the server must refuse to overwrite
//! ```
//!
//! The highest number is the current snapshot. A publisher uploads its layer, and then creates the next number
//! if nobody else has. That one conditional put is the whole commit. It then deletes every other layer.
//!
//! A layer is built from the files, and not copied from the publisher's index. So a publisher with a fresh clone,
//! whose index shares no file with the last one, still uploads only what changed.

mod archive;
mod bucket;
mod cache;
mod credentials;
mod git;
mod inventory;
mod layer;
mod lineage;
mod manifest;
mod masked;
mod opened;
mod plan;
mod prune;
mod publish;
mod record;
mod replica;
mod s3;

pub use bucket::{Bucket, is_published_folder, normal_url};
pub use publish::{Publication, PublishReport};
pub use record::{Difference, Record};
pub use replica::{Replica, vectors_at};
