//! Where is the ink in a grey picture, and is it likely to be text? Knows nothing of files or models.

mod blobs;
mod frame;
mod screening;

use image::GrayImage;

pub use blobs::{Blob, blobs};
pub use frame::Frame;
pub use screening::Lettering;

/// How far around a pixel the paper is sampled. Strokes of print are much thinner than this.
const NEIGHBOURHOOD: usize = 12;
/// The noise of a scanner or of JPEG stays under this many grey levels.
pub const LEAST_INK: i16 = 20;

/// How much darker each pixel is than its surroundings, so that shadows and tinted paper do not count as ink.
pub fn darkness(picture: &GrayImage) -> Vec<i16> {
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let row = |y: usize| &picture.as_raw()[y * width..][..width];
    let around = |at: usize, end: usize| at.saturating_sub(NEIGHBOURHOOD)..end.min(at + NEIGHBOURHOOD + 1);
    let (mut column_sums, mut running_sums) = (vec![0_u32; width], vec![0_u32; width + 1]);
    let (mut darkness, mut summed) = (Vec::with_capacity(width * height), 0..0);
    for y in 0..height {
        let rows = around(y, height);
        for entering in summed.end..rows.end {
            column_sums.iter_mut().zip(row(entering)).for_each(|(sum, &grey)| *sum += u32::from(grey));
        }
        for leaving in summed.start..rows.start {
            column_sums.iter_mut().zip(row(leaving)).for_each(|(sum, &grey)| *sum -= u32::from(grey));
        }
        for x in 0..width {
            running_sums[x + 1] = running_sums[x].wrapping_add(column_sums[x]);
        }
        darkness.extend(row(y).iter().enumerate().map(|(x, &grey)| {
            let columns = around(x, width);
            let sum = running_sums[columns.end].wrapping_sub(running_sums[columns.start]);
            (sum / (columns.len() * rows.len()) as u32) as i16 - i16::from(grey)
        }));
        summed = rows;
    }
    darkness
}

/// The pixels of a picture of this width, with its columns as rows.
pub fn transposed<T: Copy>(pixels: &[T], width: usize) -> Vec<T> {
    (0..width).flat_map(|x| pixels[x..].iter().step_by(width).copied()).collect()
}

/// At half the width and height. The picture has at least two pixels each way.
pub fn halved(picture: &GrayImage) -> GrayImage {
    let mut half = GrayImage::new(picture.width() / 2, picture.height() / 2);
    let (width, half_width) = (picture.width() as usize, half.width() as usize);
    for (row, pair) in half.chunks_exact_mut(half_width).zip(picture.chunks_exact(2 * width)) {
        let (upper, lower) = pair.split_at(width);
        for (x, grey) in row.iter_mut().enumerate() {
            let sum = |row: &[u8]| u16::from(row[2 * x]) + u16::from(row[2 * x + 1]);
            *grey = ((sum(upper) + sum(lower) + 2) / 4) as u8;
        }
    }
    half
}

pub fn area(picture: &GrayImage) -> f32 {
    picture.width() as f32 * picture.height() as f32
}

/// The value at which the weights of the values up to it reach `share` of all weights.
pub fn quantile(weighted: impl IntoIterator<Item = (f32, f32)>, share: f32) -> Option<f32> {
    let mut weighted = Vec::from_iter(weighted);
    weighted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut wanted = share * weighted.iter().map(|(_, weight)| weight).sum::<f32>();
    let reached = weighted.iter().find(|(_, weight)| {
        wanted -= weight;
        wanted <= 0.0
    });
    reached.or(weighted.last()).map(|(value, _)| *value)
}
