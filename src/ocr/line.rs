//! Reading the lines in some frames, and measuring their ink.

use std::ops::Range;

use anyhow::Result;
use image::GrayImage;

use crate::models::{Character, Ocr};
use crate::picture::{Frame, blobs};

/// The recogniser takes one step for this many pixels.
const STEP: u32 = 8;
/// In pixels as the model sees them, which is some 500 letters. A longer line is squeezed.
const LONGEST: u32 = 6400;
/// Bounds the memory that a poster's lines take.
const LINES_AT_ONCE: usize = 256;
/// A gap of this many times the ink's height parts cells or columns. Chinese punctuation leaves narrower ones.
const PARTING_GAP: f32 = 1.4;

pub struct Line {
    pub frame: Frame,
    /// The mean probability of its characters.
    pub confidence: f32,
    /// The share of its strokes near which a character was read. The model passes over a script that it lacks, and
    /// is sure of the rest.
    pub coverage: f32,
    /// The text between wide gaps, with a frame that hugs its ink.
    pub pieces: Vec<(String, Frame)>,
}

pub fn read(models: &Ocr, picture: &GrayImage, frames: impl Iterator<Item = Frame>) -> Result<Vec<Line>> {
    let cut = |frame: &Frame| {
        let width = frame.width / frame.height * models.line_height as f32;
        frame.cut(picture, (width as u32).next_multiple_of(STEP).clamp(2 * STEP, LONGEST), models.line_height)
    };
    let mut lines = Vec::new();
    for frames in Vec::from_iter(frames).chunks(LINES_AT_ONCE) {
        let strips: Vec<_> = frames.iter().map(cut).collect();
        let read = frames.iter().zip(&strips).zip(models.recognise(&strips)?);
        lines.extend(read.map(|((&frame, strip), characters)| Line::new(frame, strip, &characters)));
    }
    Ok(lines)
}

impl Line {
    fn new(frame: Frame, strip: &GrayImage, characters: &[Character]) -> Self {
        let ink = Ink::of(strip);
        let stretches = ink.stretches();
        let mut texts = vec![String::new(); stretches.len()];
        let (reach, mut is_read) = (ink.height * 3 / 4, vec![false; ink.width]);
        for character in characters {
            let x = (character.place * strip.width() as f32) as usize;
            if character.text != " " {
                is_read[x.saturating_sub(reach)..ink.width.min(x + reach)].fill(true);
            }
            let gaps_before = stretches.windows(2).filter(|pair| pair[0].end + pair[1].start < 2 * x).count();
            texts[gaps_before] += character.text;
        }
        let pixel = (frame.width / strip.width() as f32, frame.height / strip.height() as f32);
        let middle = |range: &Range<usize>| (range.start + range.end) as f32 / 2.0;
        let piece = |(text, columns): (String, Range<usize>)| {
            let rows = ink.rows(&columns);
            let centre = frame.to_picture((middle(&columns) * pixel.0, middle(&rows) * pixel.1));
            let (width, height) = (columns.len() as f32 * pixel.0, rows.len() as f32 * pixel.1);
            (text.trim().to_owned(), Frame { centre, width, height, ..frame })
        };
        let total: f32 = characters.iter().map(|character| character.probability).sum();
        let strokes: Vec<_> = (0..ink.width).filter(|&x| ink.has_stroke_at(x)).collect();
        let unread = strokes.iter().filter(|&&x| !is_read[x]).count();
        Self {
            frame,
            coverage: 1.0 - unread as f32 / strokes.len().max(1) as f32,
            confidence: total / characters.len().max(1) as f32,
            pieces: texts
                .into_iter()
                .zip(stretches)
                .filter(|(text, _)| !text.trim().is_empty())
                .map(piece)
                .collect(),
        }
    }
}

/// Which pixels of a line's picture are ink, whether that is darker or lighter than the ground.
struct Ink {
    pixels: Vec<bool>,
    width: usize,
    height: usize,
}

impl Ink {
    fn of(strip: &GrayImage) -> Self {
        let mut greys = strip.to_vec();
        let mut percentile =
            |percent: usize| i16::from(*greys.select_nth_unstable(strip.len() * percent / 100).1);
        let (darkest, ground, lightest) = (percentile(1), percentile(50), percentile(99));
        let contrast =
            if ground - darkest >= lightest - ground { darkest - ground } else { lightest - ground };
        let is_ink = |&grey: &u8| 5 * (i16::from(grey) - ground) * contrast.signum() > 2 * contrast.abs();
        let (width, height) = (strip.width() as usize, strip.height() as usize);
        Self { pixels: strip.iter().map(is_ink).collect(), width, height }
    }

    /// More ink than an underline or a row of dots has, and less than a solid bar.
    fn has_stroke_at(&self, x: usize) -> bool {
        let ink = self.pixels[x..].iter().step_by(self.width).filter(|is_ink| **is_ink).count();
        (self.height / 4..self.height * 7 / 8).contains(&ink)
    }

    /// From the middle outward to the first blank rows, beyond which ink is another line's.
    fn rows(&self, columns: &Range<usize>) -> Range<usize> {
        let is_blank = |&y: &usize| !self.pixels[y * self.width..][columns.clone()].contains(&true);
        let top = (0..self.height * 3 / 8).rfind(is_blank).map_or(0, |y| y + 1);
        top..(self.height * 5 / 8..self.height).find(is_blank).unwrap_or(self.height)
    }

    /// The columns between wide gaps. There is at least one stretch.
    fn stretches(&self) -> Vec<Range<usize>> {
        let whole = 0..self.width;
        let rows = self.rows(&whole);
        let has_ink: Vec<_> =
            whole.clone().map(|x| rows.clone().any(|y| self.pixels[y * self.width + x])).collect();
        let widest_gap = (PARTING_GAP * rows.len().max(self.height / 2) as f32) as usize;
        let found = blobs(&has_ink, self.width, widest_gap, 1, |has_ink| has_ink);
        if found.is_empty() { vec![whole] } else { found.iter().map(|blob| blob.columns()).collect() }
    }
}
