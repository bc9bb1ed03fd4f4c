//! One snapshot from several, so that search does not know how many indexes it has.

use super::snapshot::{DELETED, Segment};
use super::{FileEntry, Snapshot};

impl Snapshot {
    /// `rename` gives each file of each part its new path, or none to leave it out. No path may come twice.
    pub fn join(parts: &[&Self], rename: impl Fn(usize, &str) -> Option<String>) -> Self {
        let mut files = Vec::new();
        for (part, snapshot) in parts.iter().enumerate() {
            for (position, file) in snapshot.catalog.files.iter().enumerate() {
                files.extend(
                    rename(part, &file.path).map(|path| (FileEntry { path, ..file.clone() }, part, position)),
                );
            }
        }
        files.sort_by(|a, b| a.0.path.cmp(&b.0.path));

        let mut joined = Self::default();
        let mut moved: Vec<_> = parts.iter().map(|part| vec![DELETED; part.catalog.files.len()]).collect();
        for ((file, part, position), new_position) in files.into_iter().zip(0..) {
            moved[part][position] = new_position;
            joined.file_lengths.push(parts[part].file_lengths[position]);
            joined.catalog.files.push(file);
        }
        for (part, moved) in parts.iter().zip(moved) {
            let offset = joined.id_limit();
            let shifted =
                |segment: &Segment| Segment { first_id: segment.first_id + offset, ..segment.clone() };
            joined.segments.extend(part.segments.iter().map(shifted));
            let (facts, own) = (&mut joined.facts, &part.facts);
            facts
                .files
                .extend(own.files.iter().map(|&file| moved.get(file as usize).copied().unwrap_or(DELETED)));
            facts.lengths.extend(&own.lengths);
            facts.start_lines.extend(&own.start_lines);
            facts.vector_keys.extend(&own.vector_keys);
        }
        joined.commit = Some(format!("joined-{:016x}", fastrand::u64(..)));
        joined
    }
}
