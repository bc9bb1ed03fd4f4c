//! Which files a publish sends, and which layers it keeps.

use std::collections::{HashMap, HashSet};

use super::inventory::Inspected;
use super::layer::Listed;
use super::manifest::Layer;
use super::record::Difference;

/// A layer is merged into the new one unless it is this many times larger. So there are few layers, and a
/// file is sent again only a few times, however many publishes there are.
const GROWTH: usize = 2;
/// A layer of this weight, a megabyte or so, is sent again as soon as it holds any outdated text.
const LIGHT: usize = 500;
/// A heavier one keeps the earlier versions of edited files this long, so that an edit does not cost a whole layer.
const OUTDATED_SECONDS: u64 = 24 * 3600;

#[derive(Default)]
pub struct Changes {
    pub difference: Difference,
    /// The earlier layers that stay, with what has died in them.
    pub kept: Vec<Layer>,
    /// The paths that those go on serving. All other files go into the new layer.
    pub served: HashSet<String>,
}

impl Changes {
    /// Where `is_renewed`, as after a change of model, nothing that was published can stay.
    pub fn between(earlier: &[Inspected], now: &[&Listed], is_renewed: bool, time: i64) -> Self {
        let wanted: HashMap<_, _> = now.iter().map(|file| (file.path.as_str(), *file)).collect();
        let contents: HashSet<_> = now.iter().map(|file| file.digest).collect();
        let is_deleted =
            |file: &Listed| !wanted.contains_key(file.path.as_str()) && !contents.contains(&file.digest);
        let (mut changes, mut survivors, mut unchanged) = (Self::default(), Vec::new(), 0);
        for Inspected { layer: published, listing, damage } in earlier {
            let (mut layer, mut live) = (published.clone(), Vec::new());
            for (position, file) in listing.iter().enumerate().filter(|(at, _)| published.is_live(*at)) {
                match wanted.get(file.path.as_str()) {
                    Some(same) if same.is_same_as(file) && !is_renewed => {
                        live.push(file);
                        continue;
                    }
                    Some(_) => changes.difference.changed += 1,
                    None => changes.difference.removed += 1,
                }
                layer.dead.push(position);
            }
            layer.dead.sort_unstable();
            unchanged += live.len();
            if published.dead.is_empty() {
                layer.dead_since = (!layer.dead.is_empty()).then_some(time);
            }
            let may_keep_its_dead = weight(listing) > LIGHT
                && !listing.iter().any(is_deleted)
                && layer.dead_since.is_some_and(|since| time.abs_diff(since) < OUTDATED_SECONDS);
            // One that is mostly dead costs every new reader more than sending the rest again costs once.
            let is_mostly_live = weight(live.iter().copied()) * 2 > weight(listing);
            if damage.is_none() && is_mostly_live && (layer.dead.is_empty() || may_keep_its_dead) {
                survivors.push((weight(live.iter().copied()), layer, live));
            }
        }
        changes.difference.added = now.len().saturating_sub(unchanged + changes.difference.changed);

        let surviving: usize = survivors.iter().map(|(weight, ..)| weight).sum();
        let mut sent = weight(now.iter().copied()).saturating_sub(surviving);
        survivors.sort_by_key(|(weight, ..)| *weight);
        for (weight, layer, live) in survivors {
            if weight <= sent * GROWTH {
                sent += weight;
            } else {
                changes.served.extend(live.into_iter().map(|file| file.path.clone()));
                changes.kept.push(layer);
            }
        }
        changes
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

    /// Makes 400 publishes, of up to three edits each, and checks each snapshot. Returns the files sent for each edit.
    fn history(seconds_apart: i64, deletes: bool) -> usize {
        let mut random = fastrand::Rng::with_seed(7);
        let file = |name: usize, digest| Listed {
            path: format!("{name:04}"),
            digest,
            chunker: 1,
            chunks: 1 + name % 9,
            embedded: true,
            masking: 1,
            has_masks: false,
            modified: None,
        };
        let mut files: BTreeMap<_, _> = (0..500).map(|name| (name, file(name, random.u64(..)))).collect();
        let (mut layers, mut sent, mut edited) = (Vec::<Inspected>::new(), 0, files.len());
        let mut last_current = HashMap::new();
        for time in (0..400).map(|publish| publish * seconds_apart) {
            let now: Vec<_> = files.values().collect();
            last_current.extend(now.iter().map(|file| (file.digest, time)));
            let Changes { kept, served, .. } = Changes::between(&layers, &now, false, time);
            let listed = |layer: Layer| {
                let old = layers.iter().find(|old| old.layer.id == layer.id).unwrap();
                Inspected { layer, ..old.clone() }
            };
            layers = kept.into_iter().map(listed).collect();
            let listing: Vec<_> =
                files.values().filter(|file| !served.contains(&file.path)).cloned().collect();
            sent += listing.len();
            let layer = Layer { id: Layer::new_id(), ..Layer::default() };
            layers.extend((!listing.is_empty()).then_some(Inspected { layer, listing, damage: None }));

            let mut live: Vec<_> = layers.iter().flat_map(Inspected::live).collect();
            live.sort_by_key(|file| &file.path);
            assert!(live == now && layers.len() <= 10);
            for held in layers.iter().flat_map(|layer| &layer.listing) {
                assert!(files.contains_key(&held.path.parse().unwrap()), "{} was deleted", held.path);
                assert!(time - last_current[&held.digest] <= OUTDATED_SECONDS as i64 + seconds_apart);
            }

            for name in (0..random.usize(..4)).map(|_| random.usize(..550)).collect::<Vec<_>>() {
                edited += 1;
                _ = if deletes && random.u8(..8) == 0 {
                    files.remove(&name)
                } else {
                    files.insert(name, file(name, random.u64(..)))
                };
            }
        }
        sent / edited
    }

    #[test]
    fn each_file_is_live_once_in_few_layers_with_no_deleted_text_and_no_old_text_for_long() {
        history(3600, true);
        history(3600, false);
    }

    #[test]
    fn a_day_of_edits_sends_little_twice() {
        let sent = history(60, false);
        assert!(sent < 6, "{sent} files were sent for each edit");
    }
}
