//! Telling pictures of text from icons and photographs, without a model.
//!
//! Once the gaps between its letters are bridged, a word is a low, wide blob of many strokes on even ground.
//! Leaves and gravel run together into tall blobs, an edge has no strokes, and neither has even ground.

use std::borrow::Cow;

use image::GrayImage;
use image::imageops::rotate90;
use serde::{Deserialize, Serialize};

use super::{Blob, LEAST_INK, area, blobs, darkness, halved, quantile};

/// An A4 page at 200 dpi fits. Text that is too small to see at this size is too small to read in a photograph.
const LARGEST_AREA: f32 = 4.2e6;
const SMALLEST_SIDE: u32 = 12;
const LETTER_GAP: usize = 6;
/// In pixels. Larger text is found once the picture has been halved.
const WORD_THICKNESS: std::ops::RangeInclusive<f32> = 3.5..=20.0;
/// With this much text found, looking further would tell nothing new.
const PLENTY: f32 = 200.0;

/// What looks like text in a picture.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Lettering {
    /// Roughly how many letters there are.
    pub letters: f32,
    /// The thickness of the smaller words, in pixels. It is about two fifths of the font's size.
    pub thickness: f32,
}

impl Lettering {
    /// Looks for dark and light text of any size, level or on its side. A word counts if its contrast is
    /// `least_clarity` times the variation of the ground around it.
    pub fn of(picture: &GrayImage, least_clarity: f32) -> Self {
        let (mut best, mut level, mut scale) = (Self::default(), Cow::Borrowed(picture), 1.0);
        while level.width().min(level.height()) >= SMALLEST_SIDE {
            for is_turned in [false, true].into_iter().filter(|_| area(&level) <= LARGEST_AREA) {
                let found = if is_turned {
                    Self::level(&rotate90(&*level), least_clarity)
                } else {
                    Self::level(&level, least_clarity)
                };
                if found.letters > best.letters {
                    best = Self { thickness: found.thickness * scale, ..found };
                }
                if best.letters >= PLENTY {
                    return best;
                }
            }
            (level, scale) = (Cow::Owned(halved(&level)), scale * 2.0);
        }
        best
    }

    fn level(picture: &GrayImage, least_clarity: f32) -> Self {
        let darkness = darkness(picture);
        let words = |sign: i16| {
            let is_ink = |darkness: i16| darkness * sign > LEAST_INK;
            let mut blobs = blobs(&darkness, picture.width() as usize, LETTER_GAP, 1, is_ink);
            blobs.retain(|blob| {
                is_like_word(blob) && clarity(blob, picture, |at| is_ink(darkness[at])) > least_clarity
            });
            let sizes =
                blobs.iter().map(|word| (word.thickness(), word.columns().len() as f32 / word.thickness()));
            Self {
                letters: sizes.clone().map(|(_, letters)| letters).sum(),
                thickness: quantile(sizes.map(|(thickness, _)| (thickness, 1.0)), 0.25).unwrap_or_default(),
            }
        };
        let (dark, light) = (words(1), words(-1));
        if dark.letters >= light.letters { dark } else { light }
    }
}

fn is_like_word(blob: &Blob) -> bool {
    let (width, thickness) = (blob.columns().len() as f32, blob.thickness());
    let strokes = blob.0.iter().map(|run| run.strokes).sum::<usize>() as f32;
    WORD_THICKNESS.contains(&thickness)
        && width >= (3.0 * thickness).max(16.0)
        // Ascenders and descenders, and a slant of up to 6 degrees.
        && blob.rows().len() as f32 <= 2.6 * thickness + 0.1 * width
        && strokes >= 0.8 * width
}

/// The contrast between the ink and the ground around it, over the standard deviation of that ground.
fn clarity(blob: &Blob, picture: &GrayImage, is_ink: impl Fn(usize) -> bool) -> f32 {
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let widened =
        |start: usize, end: usize, by: usize, limit: usize| start.saturating_sub(by)..limit.min(end + by);
    let (rows, columns) = (blob.rows(), blob.columns());
    let (mut ink, mut ground) = (Vec::new(), Vec::new());
    for y in widened(rows.start, rows.end, 2, height) {
        for x in columns.clone() {
            let grey = f32::from(picture.as_raw()[y * width + x]);
            let is_near_ink = |y: usize| widened(x, x + 1, 1, width).any(|x| is_ink(y * width + x));
            if is_ink(y * width + x) {
                ink.push(grey);
            } else if !widened(y, y + 1, 1, height).any(is_near_ink) {
                ground.push(grey);
            }
        }
    }
    if ground.len() < columns.len() {
        return 0.0;
    }
    let mean = |values: &[f32]| values.iter().sum::<f32>() / values.len() as f32;
    let paper = mean(&ground);
    ground.iter_mut().for_each(|grey| *grey = (*grey - paper).powi(2));
    (paper - mean(&ink)).abs() / (mean(&ground).sqrt() + 1.0)
}
