//! The ruled lines of a page, from which the layout finds the cells of its tables.

use image::GrayImage;

use crate::picture::{LEAST_INK, blobs, darkness, transposed};

/// In heights of a line of text. No stroke of a letter is as long, and no rule is as thick.
const SHORTEST: f32 = 1.3;
const THICKEST: f32 = 0.35;
/// In pixels. A scanner drops some of a hairline.
const WIDEST_BREAK: usize = 1;

/// The two ends of each level or upright rule that is not a part of the `text`, whose boxes are given by their edges.
pub fn find(page: &GrayImage, line_height: f32, text: &[[f32; 4]]) -> Vec<[f32; 4]> {
    let level = |darkness: &[i16], width: u32| {
        let shortest = (SHORTEST * line_height) as usize;
        let found = blobs(darkness, width as usize, WIDEST_BREAK, shortest, |darkness| darkness > LEAST_INK);
        found.into_iter().filter(|blob| blob.thickness() <= THICKEST * line_height).map(|blob| {
            let (columns, rows) = (blob.columns(), blob.rows());
            let y = (rows.start + rows.end) as f32 / 2.0;
            [columns.start as f32, y, columns.end as f32, y]
        })
    };
    let darkness = darkness(page);
    let columns = transposed(&darkness, page.width() as usize);
    let upright = level(&columns, page.height()).map(|[top, x, bottom, _]| [x, top, x, bottom]);
    // Serifs run together along a baseline, and a heading's strokes are long.
    let (slack, edge) = (line_height / 2.0, line_height / 10.0);
    let is_in_text = |&[x0, y0, x1, y1]: &[f32; 4]| {
        let (across, down) = if y0 == y1 { (slack, edge) } else { (edge, slack) };
        text.iter().any(|&[left, top, right, bottom]| {
            x0 >= left - across && x1 <= right + across && y0 >= top - down && y1 <= bottom + down
        })
    };
    level(&darkness, page.width()).chain(upright).filter(|rule| !is_in_text(rule)).collect()
}
