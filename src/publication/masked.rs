//! Files as a snapshot carries them, with their credentials masked.

use std::collections::HashSet;

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;

use super::layer::{Listed, Outgoing};
use crate::collection::Collection;
use crate::masking::Credentials;
use crate::models::{Batch, Passage, Windows};
use crate::source::Document;
use crate::store::{ModelChoice, Vectors};

/// The file as it goes out, with how it is listed then, and what was masked in it.
pub fn read(file: &Outgoing, source: &dyn Collection) -> Result<(Document, Listed, Credentials)> {
    let path = &file.entry.path;
    let mut document = source.read_document(path).map_err(|skip| anyhow!("{path} {skip}"))?;
    ensure!(
        document.digest == file.entry.digest,
        "{path} changed while it was being published; publish again"
    );
    let masked = if file.listed.masking == 0 { Credentials::default() } else { document.mask(path) };
    let listed = Listed { digest: document.digest, has_masks: !masked.is_empty(), ..file.listed.clone() };
    Ok((document, listed, masked))
}

/// A file with masks is listed by the digest of its masked text, so it must be read to tell whether it has changed.
pub fn relist(files: &mut [Outgoing], published: &[&Listed], source: &dyn Collection) -> Result<()> {
    let with_masks: HashSet<_> =
        published.iter().filter(|file| file.has_masks).map(|file| &file.path).collect();
    files.par_iter_mut().filter(|file| with_masks.contains(&file.listed.path)).try_for_each(|file| {
        file.listed = read(file, source)?.1;
        Ok(())
    })
}

/// Vectors for those of the passages that the index has none for. That of the unmasked text must stay here.
pub fn embed(
    mut passages: Batch<Passage>,
    vectors: Option<(&ModelChoice, &Vectors)>,
    source: &dyn Collection,
) -> Result<Batch<Windows>> {
    let Some((model, known)) = vectors else { return Ok(Batch::new()) };
    passages.retain(|(key, _)| !known.contains(*key));
    if passages.is_empty() {
        return Ok(Batch::new());
    }
    let (keys, passages): (Vec<_>, Vec<_>) = passages.into_iter().unzip();
    let vectors = source.embedder(model)?.embed_passages(&passages)?;
    // A server gives none for a text that it refuses.
    Ok(keys.into_iter().zip(vectors).filter(|(_, windows)| !windows.is_empty()).collect())
}
