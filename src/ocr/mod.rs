//! What does this picture of a page say, and where? Knows nothing of files, or of what lines add up to.

mod detection;
mod line;
mod rules;

use std::f32::consts::PI;

use anyhow::Result;
use image::GrayImage;

use self::line::Line;
use crate::models::Ocr;
use crate::picture::{Frame, quantile};
use crate::source::{Raster, RecognisedPage, ScannedPage, Span};

/// Print that is the right way up is read with more confidence than this.
const SURE: f32 = 0.9;
/// Below this, a line is a stain, a drawing, or in a script that the model lacks.
const LEGIBLE: f32 = 0.65;
/// The user hears of a page if this share of its lines' length is not legible.
const NOTABLE_LOSS: f32 = 0.1;
/// How many of the longest lines decide which way up a page is.
const SAMPLED_LINES: usize = 3;
/// A PDF's pages are drawn at 200 dpi. A picture has no size, and is given one at which its text is like print.
const POINTS_PER_PIXEL: f32 = 72.0 / 200.0;
const LINE_HEIGHTS_IN_POINTS: (f32, f32) = (6.0, 16.0);

pub fn recognise(models: &Ocr, raster: &Raster) -> Result<RecognisedPage> {
    let picture = &raster.picture;
    let (mut angle, mut frames) = detection::lines(models, raster)?;
    frames.sort_by(|a, b| (b.width / b.height).total_cmp(&(a.width / a.height)));
    let (level, sideways): (Vec<_>, Vec<_>) = frames.into_iter().partition(|frame| is_level(frame, angle));

    let (sample, rest) = level.split_at(level.len().min(SAMPLED_LINES));
    let (mut lines, turn) = read_right_way_up(models, picture, sample)?;
    angle += turn;
    lines.extend(line::read(models, picture, rest.iter().map(|frame| frame.turned(turn)))?);
    let mut others = Vec::new();
    for frame in sideways {
        others.extend(read_right_way_up(models, picture, &[frame])?.0);
    }

    let found: f32 = lines.iter().chain(&others).map(|line| line.frame.width).sum();
    [&mut lines, &mut others].into_iter().for_each(|lines| lines.retain(|line| legibility(line) >= LEGIBLE));
    let read: f32 = lines.iter().chain(&others).map(|line| line.frame.width * line.coverage).sum();
    let is_partly_illegible = read < found * (1.0 - NOTABLE_LOSS);
    Ok(RecognisedPage { is_partly_illegible, ..lay_on_page(picture, angle, &lines, &others) })
}

fn legibility(line: &Line) -> f32 {
    line.confidence * line.coverage
}

fn is_level(frame: &Frame, page_angle: f32) -> bool {
    (frame.angle - page_angle).abs() < PI / 4.0
}

/// The lines, and by how much they had to be turned.
fn read_right_way_up(models: &Ocr, picture: &GrayImage, frames: &[Frame]) -> Result<(Vec<Line>, f32)> {
    let read = |turn: f32| line::read(models, picture, frames.iter().map(|frame| frame.turned(turn)));
    let confidence = |lines: &[Line]| lines.iter().map(legibility).sum::<f32>();
    let as_found = read(0.0)?;
    if confidence(&as_found) >= SURE * frames.len() as f32 {
        return Ok((as_found, 0.0));
    }
    let turned = read(PI)?;
    Ok(if confidence(&turned) > confidence(&as_found) { (turned, PI) } else { (as_found, 0.0) })
}

/// Gives the lines their places on the page once that is upright. Those that lie on their side go below it.
fn lay_on_page(picture: &GrayImage, angle: f32, lines: &[Line], sideways: &[Line]) -> RecognisedPage {
    let page = Frame::around(picture, angle);
    let pieces = || lines.iter().flat_map(|line| &line.pieces);
    let Some(line_height) = quantile(pieces().map(|(_, ink)| (ink.height, ink.width)), 0.5) else {
        return RecognisedPage::default();
    };
    let (lowest, highest) = LINE_HEIGHTS_IN_POINTS;
    let scale = POINTS_PER_PIXEL.clamp(lowest / line_height, highest / line_height);
    let edges = |(x, y): (f32, f32), width: f32, height: f32| {
        [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0]
    };
    let mut placed: Vec<_> =
        pieces().map(|(text, ink)| (text, edges(page.place_of(ink.centre), ink.width, ink.height))).collect();
    let boxes: Vec<_> = placed.iter().map(|(_, edges)| *edges).collect();
    let rules = rules::find(&page.cut_at(picture, 1.0), line_height, &boxes);
    for ((text, ink), row) in sideways.iter().flat_map(|line| &line.pieces).zip(1..) {
        let centre = (ink.width / 2.0, page.height + row as f32 * 3.0 * line_height);
        placed.push((text, edges(centre, ink.width, line_height)));
    }
    let in_points = |edges: [f32; 4]| edges.map(|pixels| (pixels * scale * 10.0).round() / 10.0);
    let span = |(text, edges): (&String, _)| {
        let [left, top, right, bottom] = in_points(edges);
        Span { text: text.clone(), left, top, right, bottom }
    };
    RecognisedPage {
        scan: ScannedPage {
            spans: placed.into_iter().map(span).collect(),
            rules: rules.into_iter().map(in_points).collect(),
        },
        angle,
        size: (page.width * scale, page.height * scale),
        is_partly_illegible: false,
    }
}
