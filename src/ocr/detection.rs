//! Where the lines are. The detector marks a shrunken core of each, as in DBNet (Liao et al., 2020).

use std::f32::consts::PI;

use anyhow::Result;
use image::GrayImage;

use crate::models::Ocr;
use crate::picture::{Blob, Frame, area, blobs, quantile};
use crate::source::Raster;

/// The detector takes its time by the pixel, so it sees small words at this thickness. At 3.5 it loses some.
const WORD_THICKNESS: f32 = 4.8;
/// A page of large text may hold some small text too, so it is not shrunk below this.
const LEAST_AREA: f32 = 0.6e6;
const MOST_ENLARGEMENT: f32 = 1.5;
const LARGEST_AREA: f32 = 8e6;
/// Its memory grows with the pixels too, so it sees a large picture in square tiles, with a margin of context.
const LARGEST_TILE: u32 = 1056;
const TILE_MARGIN: u32 = 64;

/// Probabilities: that of a pixel in a core, and the mean of a core that counts.
const IN_CORE: f32 = 0.25;
const SURE_CORE: f32 = 0.5;
const SMALLEST_CORE: usize = 6;
/// DBNet's unclip ratio: a core grows by this times its area over its perimeter.
const GROWTH: f32 = 1.5;
/// A core that is less elongated may be a single tall digit, and is taken to lie as the page does.
const ELONGATED: f32 = 7.0;

/// The angle at which most of the text lies, give or take half a turn, and a frame around each line.
pub fn lines(models: &Ocr, raster: &Raster) -> Result<(f32, Vec<Frame>)> {
    let picture = &raster.picture;
    let least = (LEAST_AREA / area(picture)).sqrt().min(MOST_ENLARGEMENT);
    let scale =
        (WORD_THICKNESS / raster.lettering.thickness).max(least).min((LARGEST_AREA / area(picture)).sqrt());
    let side =
        |length: u32| ((length as f32 * scale / Ocr::STRIDE as f32).round() as u32).max(1) * Ocr::STRIDE;
    let (width, height) = (side(picture.width()), side(picture.height()));
    let map = probabilities(models, &Frame::around(picture, 0.0).cut(picture, width, height))?;

    let is_sure = |blob: &Blob| {
        let total: f32 = blob.pixels().map(|(x, y)| map[y * width as usize + x]).sum();
        blob.area() >= SMALLEST_CORE && total >= SURE_CORE * blob.area() as f32
    };
    let pixel = (picture.width() as f32 / width as f32, picture.height() as f32 / height as f32);
    let found = blobs(&map, width as usize, 0, 1, |probability| probability > IN_CORE);
    let cores: Vec<_> =
        found.iter().filter(|blob| is_sure(blob)).map(|blob| Core::new(blob, pixel)).collect();

    let angles = cores.iter().filter_map(|core| Some((core.angle?, core.points.len() as f32)));
    let page_angle = quantile(angles, 0.5).unwrap_or(0.0);
    let frame = |core: &Core| {
        let apart = core.angle.map_or(0.0, |angle| angle - page_angle);
        core.frame(page_angle + apart - (apart / PI).round() * PI)
    };
    Ok((page_angle, cores.iter().map(frame).collect()))
}

fn probabilities(models: &Ocr, picture: &GrayImage) -> Result<Vec<f32>> {
    let (width, mut map) = (picture.width(), vec![0.0; picture.len()]);
    for (top, height, first_row) in tiles(picture.height()) {
        for (left, tile_width, first_column) in tiles(width) {
            let tile = image::imageops::crop_imm(picture, left, top, tile_width, height).to_image();
            let found = models.detect(&tile)?;
            for (row, y) in found.chunks_exact(tile_width as usize).zip(top..).skip(first_row) {
                let row = &row[first_column..];
                map[(y * width + left) as usize + first_column..][..row.len()].copy_from_slice(row);
            }
        }
    }
    Ok(map)
}

/// The start and length of each tile along a side, and how much of its start is only context. The next tile
/// overwrites the same amount at its end.
fn tiles(side: u32) -> impl Iterator<Item = (u32, u32, usize)> {
    let starts = (0..side).step_by((LARGEST_TILE - 2 * TILE_MARGIN) as usize);
    starts.take_while(move |&start| start == 0 || start + 2 * TILE_MARGIN < side).map(move |start| {
        (start, LARGEST_TILE.min(side - start), if start == 0 { 0 } else { TILE_MARGIN as usize })
    })
}

struct Core {
    /// The centres of its pixels, on the picture.
    points: Vec<(f32, f32)>,
    centre: (f32, f32),
    pixel_area: f32,
    /// That of its principal axis, if it clearly has one.
    angle: Option<f32>,
}

impl Core {
    fn new(blob: &Blob, pixel: (f32, f32)) -> Self {
        let points: Vec<_> =
            blob.pixels().map(|(x, y)| ((x as f32 + 0.5) * pixel.0, (y as f32 + 0.5) * pixel.1)).collect();
        let mean = |of: &dyn Fn(f32, f32) -> f32| {
            (points.iter().map(|&(x, y)| f64::from(of(x, y))).sum::<f64>() / points.len() as f64) as f32
        };
        let centre = (mean(&|x, _| x), mean(&|_, y| y));
        let (xx, yy) = (mean(&|x, _| (x - centre.0).powi(2)), mean(&|_, y| (y - centre.1).powi(2)));
        let xy = mean(&|x, y| (x - centre.0) * (y - centre.1));
        let (sum, difference) = (xx + yy, (xx - yy).hypot(2.0 * xy));
        let is_elongated = sum + difference > ELONGATED.powi(2) * (sum - difference);
        let angle = (2.0 * xy).atan2(xx - yy) / 2.0;
        // The lines of a page on its side must all get one sign, or their median would mean nothing.
        let angle = if angle < -PI / 4.0 { angle + PI } else { angle };
        Self { angle: is_elongated.then_some(angle), pixel_area: pixel.0 * pixel.1, centre, points }
    }

    fn frame(&self, angle: f32) -> Frame {
        let axis = Frame { centre: self.centre, angle, width: 0.0, height: 0.0 };
        let along = self.points.iter().map(|&point| axis.place_of(point).0);
        let (start, end) = along.fold((0.0_f32, 0.0_f32), |(start, end), at| (start.min(at), end.max(at)));
        let length = end - start + self.pixel_area.sqrt();
        let thickness = self.points.len() as f32 * self.pixel_area / length;
        let growth = GROWTH * length * thickness / (length + thickness);
        let centre = axis.to_picture(((start + end) / 2.0, 0.0));
        Frame { centre, angle, width: length + growth, height: thickness + growth }
    }
}
