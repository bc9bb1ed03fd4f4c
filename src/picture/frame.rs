//! A rectangle that lies at an angle on a picture.

use image::GrayImage;

/// In pixels. `y` grows downward, so a positive angle turns clockwise.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub centre: (f32, f32),
    /// In radians.
    pub angle: f32,
    pub width: f32,
    pub height: f32,
}

impl Frame {
    /// The smallest at this angle that holds the whole picture.
    pub fn around(picture: &GrayImage, angle: f32) -> Self {
        let (width, height) = (picture.width() as f32, picture.height() as f32);
        let (sin, cos) = (angle.sin().abs(), angle.cos().abs());
        Self {
            centre: (width / 2.0, height / 2.0),
            angle,
            width: width * cos + height * sin,
            height: width * sin + height * cos,
        }
    }

    #[must_use]
    pub fn turned(self, by: f32) -> Self {
        Self { angle: self.angle + by, ..self }
    }

    /// Where a point is on the picture, given its place from the frame's top left corner.
    pub fn to_picture(self, (x, y): (f32, f32)) -> (f32, f32) {
        let ((sin, cos), x, y) = (self.angle.sin_cos(), x - self.width / 2.0, y - self.height / 2.0);
        (self.centre.0 + x * cos - y * sin, self.centre.1 + x * sin + y * cos)
    }

    /// The inverse of [`Self::to_picture`].
    pub fn place_of(self, (x, y): (f32, f32)) -> (f32, f32) {
        let ((sin, cos), x, y) = (self.angle.sin_cos(), x - self.centre.0, y - self.centre.1);
        (self.width / 2.0 + x * cos + y * sin, self.height / 2.0 - x * sin + y * cos)
    }

    /// What it frames, upright, at `scale` times its size.
    pub fn cut_at(self, picture: &GrayImage, scale: f32) -> GrayImage {
        let side = |length: f32| ((length * scale).round() as u32).max(1);
        self.cut(picture, side(self.width), side(self.height))
    }

    /// What it frames, upright and at this size. Past the picture's edge, that edge goes on.
    pub fn cut(self, picture: &GrayImage, width: u32, height: u32) -> GrayImage {
        // Where it shrinks, a pixel is the mean of several samples, or thin strokes would fall between them.
        let samples = |from: f32, to: u32| ((from / to as f32).round() as u32).max(1);
        let (across, down) = (samples(self.width, width), samples(self.height, height));
        let step = (self.width / (width * across) as f32, self.height / (height * down) as f32);
        let (sin, cos) = self.angle.sin_cos();
        let (mut cut, mut sums) = (GrayImage::new(width, height), vec![0.0; width as usize]);
        for (row, y) in cut.chunks_exact_mut(width as usize).zip(0..) {
            sums.fill(0.0);
            for line in y * down..(y + 1) * down {
                let start = self.to_picture((step.0 / 2.0, (line as f32 + 0.5) * step.1));
                for column in 0..width * across {
                    let along = column as f32 * step.0;
                    sums[(column / across) as usize] +=
                        sample(picture, start.0 + along * cos, start.1 + along * sin);
                }
            }
            for (grey, sum) in row.iter_mut().zip(&sums) {
                *grey = (sum / (across * down) as f32 + 0.5) as u8;
            }
        }
        cut
    }
}

/// Bilinear interpolation between the centres of pixels.
fn sample(picture: &GrayImage, x: f32, y: f32) -> f32 {
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let (x, y) = ((x - 0.5).clamp(0.0, width as f32 - 1.0), (y - 0.5).clamp(0.0, height as f32 - 1.0));
    let (left, top) = (x as usize, y as usize);
    let (right, bottom) = ((left + 1).min(width - 1), (top + 1).min(height - 1));
    let between = |a: f32, b: f32, share: f32| a + (b - a) * share;
    let pixels = picture.as_raw().as_slice();
    let row = |y: usize| {
        between(pixels[y * width + left].into(), pixels[y * width + right].into(), x - left as f32)
    };
    between(row(top), row(bottom), y - top as f32)
}
