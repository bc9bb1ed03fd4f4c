//! Which files a publish sends, and which layers it keeps.

use std::collections::{HashMap, HashSet};

use super::layer::Listed;
use super::manifest::Layer;

/// A layer is merged into the new one unless it is this many times larger. So there are few layers, and a
/// file is sent again only a few times, however many publishes there are.
const GROWTH: usize = 2;

#[derive(Default)]
pub struct Changes {
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    /// The earlier layers that stay, with what has died in them.
    pub kept: Vec<Layer>,
    /// The paths that those go on serving. All other files go into the new layer.
    pub served: HashSet<String>,
}

impl Changes {
    /// Where `is_renewed`, as after a change of model, nothing that was published can stay.
    pub fn between(earlier: Vec<(Layer, Vec<Listed>)>, now: &[&Listed], is_renewed: bool) -> Self {
        let wanted: HashMap<_, _> = now.iter().map(|file| (file.path.as_str(), *file)).collect();
        let (mut changes, mut survivors, mut unchanged) = (Self::default(), Vec::new(), 0);
        for (mut layer, listing) in earlier {
            let (all, mut live) = (weight(&listing), Vec::new());
            for (position, file) in listing
                .into_iter()
                .enumerate()
                .filter(|(position, _)| layer.is_live(*position))
                .collect::<Vec<_>>()
            {
                match wanted.get(file.path.as_str()) {
                    Some(&same) if *same == file && !is_renewed => {
                        live.push(file);
                        continue;
                    }
                    Some(_) => changes.changed += 1,
                    None => changes.removed += 1,
                }
                layer.dead.push(position);
            }
            layer.dead.sort_unstable();
            unchanged += live.len();
            // One that is mostly dead costs every new reader more than sending the rest again costs once.
            if weight(&live) * 2 > all {
                survivors.push((layer, live));
            }
        }
        changes.added = now.len().saturating_sub(unchanged + changes.changed);

        let surviving: usize = survivors.iter().map(|(_, live)| weight(live)).sum();
        let mut sent = weight(now.iter().copied()).saturating_sub(surviving);
        survivors.sort_by_key(|(_, live)| weight(live));
        for (layer, live) in survivors {
            if weight(&live) <= sent * GROWTH {
                sent += weight(&live);
            } else {
                changes.served.extend(live.into_iter().map(|file| file.path));
                changes.kept.push(layer);
            }
        }
        changes
    }

    pub fn is_empty(&self) -> bool {
        self.added + self.changed + self.removed == 0
    }
}

/// Stands for the bytes that the files take in a layer.
fn weight<'a>(files: impl IntoIterator<Item = &'a Listed>) -> usize {
    files.into_iter().fold(0, |sum, file| sum + 1 + file.chunks.min(u32::MAX as usize))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::publication::manifest::Blob;

    #[test]
    fn after_any_history_each_file_is_live_once_in_few_layers_and_little_was_sent_twice() {
        let mut random = fastrand::Rng::with_seed(7);
        let file = |name: usize, digest| Listed {
            path: format!("{name:04}"),
            digest,
            chunker: 1,
            chunks: 1 + name % 9,
            embedded: true,
        };
        let mut files: BTreeMap<_, _> = (0..500).map(|name| (name, file(name, 0))).collect();
        let (mut layers, mut sent, mut edited) = (Vec::<(Layer, Vec<Listed>)>::new(), 0, files.len());
        for _ in 0..400 {
            let now: Vec<_> = files.values().collect();
            let changes = Changes::between(layers.clone(), &now, false);
            let listing_of =
                |layer: &Layer| layers.iter().find(|(old, _)| old.id == layer.id).unwrap().1.clone();
            layers = changes.kept.iter().map(|layer| (layer.clone(), listing_of(layer))).collect();
            let new: Vec<_> =
                files.values().filter(|file| !changes.served.contains(&file.path)).cloned().collect();
            sent += new.len();
            let blob = || Blob { bytes: 0, blake3: String::new() };
            let layer = Layer {
                id: Layer::new_id(),
                listing: blob(),
                keywords: blob(),
                texts: blob(),
                vectors: None,
                dead: Vec::new(),
            };
            layers.extend((!new.is_empty()).then_some((layer, new)));

            let mut live: Vec<_> = (layers.iter())
                .flat_map(|(layer, listing)| listing.iter().enumerate().filter(|(at, _)| layer.is_live(*at)))
                .map(|(_, file)| file)
                .collect();
            live.sort_by_key(|file| &file.path);
            assert!(live == now && layers.len() <= 10);

            for name in (0..random.usize(..4)).map(|_| random.usize(..550)).collect::<Vec<_>>() {
                edited += 1;
                _ = if random.u8(..8) == 0 {
                    files.remove(&name)
                } else {
                    files.insert(name, file(name, random.u64(..)))
                };
            }
        }
        assert!(sent < edited * 6, "{sent} files were sent for {edited} edits");
    }
}
