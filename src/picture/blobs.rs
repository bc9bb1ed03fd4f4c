//! Connected components, found from runs of pixels.

use std::ops::Range;

/// Pixels of one row that count as joined.
pub struct Run {
    pub y: usize,
    pub columns: Range<usize>,
    /// How many separate stretches of set pixels it joins.
    pub strokes: usize,
}

/// Runs that touch, from the top down. There is at least one.
pub struct Blob(pub Vec<Run>);

impl Blob {
    pub fn rows(&self) -> Range<usize> {
        self.0[0].y..self.0[self.0.len() - 1].y + 1
    }

    pub fn columns(&self) -> Range<usize> {
        let columns = self.0.iter().map(|run| run.columns.clone());
        columns.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    pub fn area(&self) -> usize {
        self.0.iter().map(|run| run.columns.len()).sum()
    }

    /// Its mean height, which a slant does not change.
    pub fn thickness(&self) -> f32 {
        self.area() as f32 / self.columns().len() as f32
    }

    /// The x and y of each pixel.
    pub fn pixels(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().flat_map(|run| run.columns.clone().map(move |x| (x, run.y)))
    }
}

/// The blobs of set pixels. A run bridges gaps of up to `widest_gap`, and counts if it is `shortest_run` long.
pub fn blobs<T: Copy>(
    pixels: &[T],
    width: usize,
    widest_gap: usize,
    shortest_run: usize,
    is_set: impl Fn(T) -> bool,
) -> Vec<Blob> {
    let mut runs: Vec<Run> = Vec::new();
    for (y, row) in pixels.chunks_exact(width.max(1)).enumerate() {
        for (x, _) in row.iter().enumerate().filter(|(_, pixel)| is_set(**pixel)) {
            match runs.last_mut().filter(|run| run.y == y && x - run.columns.end <= widest_gap) {
                Some(run) => {
                    run.strokes += usize::from(x > run.columns.end);
                    run.columns.end = x + 1;
                }
                None => {
                    runs.pop_if(|run| run.columns.len() < shortest_run);
                    runs.push(Run { y, columns: x..x + 1, strokes: 1 });
                }
            }
        }
    }
    runs.pop_if(|run| run.columns.len() < shortest_run);
    connected(runs)
}

/// Union-find, in which the first run of a blob is its root.
fn connected(runs: Vec<Run>) -> Vec<Blob> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let (mut parents, mut above) = (Vec::from_iter(0..runs.len()), 0);
    for (at, run) in runs.iter().enumerate() {
        while (runs[above].y + 1, runs[above].columns.end) < (run.y, run.columns.start) {
            above += 1;
        }
        let touches = |&other: &usize| runs[other].y < run.y && runs[other].columns.start <= run.columns.end;
        for other in (above..at).take_while(touches) {
            let (a, b) = (root(&mut parents, at), root(&mut parents, other));
            parents[a.max(b)] = a.min(b);
        }
    }
    let (mut blobs, mut blob_of_root) = (Vec::new(), vec![0; runs.len()]);
    for (at, run) in runs.into_iter().enumerate() {
        let root = root(&mut parents, at);
        if root == at {
            blob_of_root[at] = blobs.len();
            blobs.push(Blob(Vec::new()));
        }
        blobs[blob_of_root[root]].0.push(run);
    }
    blobs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_pixels_that_touch_are_in_one_blob_and_each_blob_is_connected() {
        let mut random = fastrand::Rng::with_seed(1);
        let touch = |a: (usize, usize), b: (usize, usize)| a.0.abs_diff(b.0) <= 1 && a.1.abs_diff(b.1) <= 1;
        for _ in 0..100 {
            let pixels: Vec<_> = (0..120).map(|_| random.u8(..10) < 4).collect();
            let found: Vec<Vec<_>> = blobs(&pixels, 12, 0, 1, |is_set| is_set)
                .iter()
                .map(|blob| blob.pixels().collect())
                .collect();

            assert_eq!(found.concat().len(), pixels.iter().filter(|is_set| **is_set).count());
            for (at, blob) in found.iter().enumerate() {
                assert!(!found[..at].concat().iter().any(|&a| blob.iter().any(|&b| touch(a, b))));
                let (mut reached, mut rest) = (vec![blob[0]], blob[1..].to_vec());
                while let Some(pixel) = reached.pop() {
                    reached.extend(rest.extract_if(.., |other| touch(pixel, *other)));
                }
                assert!(rest.is_empty());
            }
        }
    }
}
