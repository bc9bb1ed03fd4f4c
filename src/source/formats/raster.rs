//! A page of a PDF, or a picture, as grey pixels. The child process opens the file itself, and maps it into memory,
//! so a page of a long scan costs no more than one of a short scan.

use std::ffi::OsString;
use std::fs::File;
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hayro::hayro_interpret::{InterpreterSettings, InterpreterWarning};
use hayro::hayro_syntax::Pdf;
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::{DynamicImage, GrayImage, ImageDecoder, ImageFormat, ImageReader};
use serde::{Deserialize, Serialize};

use super::{broken, in_child};
use crate::picture::{Frame, Lettering, area};
use crate::platform;
use crate::remark::remark;
use crate::source::{FileType, Reason, Skip};

pub const JOB: &str = "pixels";

/// A picture is decoded whole, at up to 8 bytes a pixel. An A3 page at 600 dpi has 70 million.
const MOST_PIXELS: u64 = 100_000_000;
const MOST_TIFF_PAGES: usize = 10_000;
/// Pages are drawn at 200 dpi. One of an odd size gets at least the pixels of a letter, and at most those of an A3.
const PIXELS_PER_POINT: f32 = 200.0 / 72.0;
const LEAST_AREA: f32 = 3.7e6;
const LARGEST_AREA: f32 = 8e6;
const LONGEST_SIDE: f32 = 30_000.0;
/// How many letters, of what clarity, make it worth reading. Twigs and ripples seldom reach a clarity of 12. A PDF's
/// page is meant to be read, and needs less.
const TEXT_IN_PICTURE: (f32, f32) = (8.0, 12.0);
const TEXT_ON_PAGE: (f32, f32) = (3.0, 8.0);

pub struct Raster {
    pub picture: GrayImage,
    pub lettering: Lettering,
}

#[derive(Serialize, Deserialize)]
struct Request {
    file: OsString,
    is_pdf: bool,
    /// From 1. Without one, the pages of a picture are only counted.
    page: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Pages(usize),
    NoText,
    Drawn { width: u32, height: u32, base64: String, lettering: Lettering },
}

/// Whether a file that starts so is a picture that kb can decode.
pub fn is_picture(head: &[u8]) -> bool {
    image::guess_format(head).is_ok_and(|format| format.reading_enabled())
}

/// Roughly how many letters a picture shows. This decodes it in the caller's process.
pub fn count_letters(bytes: &mut [u8]) -> Result<f32, Skip> {
    Ok(Lettering::of(&picture(bytes, 1)?, TEXT_IN_PICTURE.1).letters)
}

/// A TIFF file may have many.
pub fn pages_of_picture(file: &Path) -> Result<usize, Skip> {
    if ImageFormat::from_path(file).ok() != Some(ImageFormat::Tiff) {
        return Ok(1);
    }
    Ok(if let Reply::Pages(count) = ask(file, FileType::Picture, None)? { count } else { 1 })
}

/// Nothing, if nothing on the page looks like text.
pub fn draw(file: &Path, file_type: FileType, page: usize) -> Result<Option<Raster>, Skip> {
    let Reply::Drawn { width, height, base64, lettering } = ask(file, file_type, Some(page))? else {
        return Ok(None);
    };
    let picture = STANDARD.decode(base64).ok().and_then(|pixels| GrayImage::from_raw(width, height, pixels));
    Ok(Some(Raster { picture: picture.ok_or_else(|| undecodable("its pixels are damaged"))?, lettering }))
}

fn ask(file: &Path, file_type: FileType, page: Option<usize>) -> Result<Reply, Skip> {
    let request = Request { file: file.into(), is_pdf: file_type == FileType::Pdf, page };
    let json = serde_json::to_vec(&request).map_err(undecodable)?;
    in_child(JOB, &json).unwrap_or_else(|| request.reply(std::fs::read(file)?, |_| ()))
}

/// The child's side.
pub fn serve(request: &[u8]) -> Result<Reply, Skip> {
    let request: Request = serde_json::from_slice(request).map_err(undecodable)?;
    // SAFETY: a file that changes meanwhile can crash this process, which is there to crash. The parent checks that
    // the file has not changed before it believes a reply.
    let mapping = unsafe { memmap2::MmapOptions::new().map_copy(&File::open(&request.file)?) }?;
    // SAFETY: only a PDF's mapping is released, and only a TIFF file's is written to.
    request.reply(mapping, |mapping| unsafe { platform::release_pages(mapping) })
}

impl Request {
    fn reply<B: AsRef<[u8]> + AsMut<[u8]> + Send + Sync + 'static>(
        &self,
        mut bytes: B,
        release: fn(&B),
    ) -> Result<Reply, Skip> {
        let reply = || {
            let (picture, (fewest_letters, least_clarity)) = match self.page {
                None => return Ok(Reply::Pages(tiff_directories(bytes.as_ref()).len())),
                Some(page) if self.is_pdf => (pdf_page(bytes, page, release)?, TEXT_ON_PAGE),
                Some(page) => (picture(bytes.as_mut(), page)?, TEXT_IN_PICTURE),
            };
            let lettering = Lettering::of(&picture, least_clarity);
            if lettering.letters < fewest_letters {
                return Ok(Reply::NoText);
            }
            let (width, height) = picture.dimensions();
            Ok(Reply::Drawn { width, height, base64: STANDARD.encode(picture.as_raw()), lettering })
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(reply))
            .unwrap_or_else(|_| Err(undecodable("its decoder gave up")))
    }
}

fn pdf_page<B: AsRef<[u8]> + Send + Sync + 'static>(
    bytes: B,
    number: usize,
    release: fn(&B),
) -> Result<GrayImage, Skip> {
    let bytes = Arc::new(bytes);
    let pdf = Pdf::new(bytes.clone()).map_err(|_| broken("PDF", "its pages cannot be drawn"))?;
    // Opening it touches the file at every page.
    release(&bytes);
    let page = pdf.pages().get(number.wrapping_sub(1)).ok_or_else(|| broken("PDF", "a page is missing"))?;
    let (width, height) = page.render_dimensions();
    let scale_for = |pixels: f32| (pixels / (width * height)).sqrt();
    let scale = PIXELS_PER_POINT.max(scale_for(LEAST_AREA)).min(scale_for(LARGEST_AREA));
    let scale = scale.min(LONGEST_SIDE / width.max(height));

    let has_failed = Arc::new(AtomicBool::new(false));
    let flag = has_failed.clone();
    let warning_sink = Arc::new(move |warning: InterpreterWarning| {
        flag.fetch_or(matches!(warning, InterpreterWarning::ImageDecodeFailure), Ordering::Relaxed);
    });
    let pixmap = hayro::render(
        page,
        &RenderCache::new(),
        &InterpreterSettings { warning_sink, ..Default::default() },
        &RenderSettings { force_image_interpolation: true, ..Default::default() },
        &PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE },
    );
    if has_failed.load(Ordering::Relaxed) {
        return Err(broken("PDF", "a picture in it cannot be decoded"));
    }
    let greys = pixmap.data().iter().map(|pixel| luma([pixel.r, pixel.g, pixel.b])).collect();
    GrayImage::from_raw(pixmap.width().into(), pixmap.height().into(), greys)
        .ok_or_else(|| broken("PDF", "a page has no size"))
}

fn picture(bytes: &mut [u8], page: usize) -> Result<GrayImage, Skip> {
    if page > 1 {
        put_tiff_page_first(bytes, page).ok_or_else(|| undecodable("a page is missing"))?;
    }
    let mut reader = ImageReader::new(Cursor::new(&*bytes)).with_guessed_format()?;
    reader.no_limits();
    let mut decoder = reader.into_decoder().map_err(undecodable)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MOST_PIXELS {
        let limit = MOST_PIXELS / 1_000_000;
        return Err(Reason::TooLarge.because(remark!(
            "is {width} by {height} pixels, over the limit of {limit} million",
            width,
            height,
            limit
        )));
    }
    let orientation = decoder.orientation();
    let mut picture = grey(DynamicImage::from_decoder(decoder).map_err(undecodable)?);
    if area(&picture) > LARGEST_AREA {
        picture = Frame::around(&picture, 0.0).cut_at(&picture, (LARGEST_AREA / area(&picture)).sqrt());
    }
    let mut picture = DynamicImage::from(picture);
    orientation.into_iter().for_each(|orientation| picture.apply_orientation(orientation));
    Ok(picture.into_luma8())
}

/// What is transparent becomes white, or black if the rest is light, so that text on no ground stays visible.
fn grey(picture: DynamicImage) -> GrayImage {
    let (width, height) = (picture.width(), picture.height());
    let greys = match picture {
        DynamicImage::ImageLuma8(picture) => return picture,
        picture if picture.has_alpha() => {
            let picture = picture.into_rgba8();
            let pixels = picture
                .as_chunks()
                .0
                .iter()
                .map(|&[r, g, b, alpha]| (i32::from(luma([r, g, b])), i32::from(alpha)));
            let lightness: i64 = pixels.clone().map(|(grey, alpha)| i64::from((grey - 128) * alpha)).sum();
            let ground = if lightness > 0 { 0 } else { 255 };
            pixels.map(|(grey, alpha)| (ground + (grey - ground) * alpha / 255) as u8).collect()
        }
        picture => picture.into_rgb8().as_chunks().0.iter().copied().map(luma).collect(),
    };
    GrayImage::from_raw(width, height, greys).unwrap_or_default()
}

/// By BT.601.
fn luma([red, green, blue]: [u8; 3]) -> u8 {
    ((77 * u32::from(red) + 150 * u32::from(green) + 29 * u32::from(blue)) >> 8) as u8
}

/// The offset of each page's directory. Where the file breaks off it is 0, so that the loss is reported in its turn.
fn tiff_directories(bytes: &[u8]) -> Vec<u64> {
    let Ok(mut decoder) = tiff::decoder::Decoder::new(Cursor::new(bytes)) else { return vec![0] };
    let mut offsets = Vec::from_iter(decoder.ifd_pointer().map(|pointer| pointer.0));
    while decoder.more_images() && offsets.len() < MOST_TIFF_PAGES {
        let _ = decoder.next_image();
        let offset =
            decoder.ifd_pointer().map(|pointer| pointer.0).filter(|offset| offsets.last() != Some(offset));
        offsets.push(offset.unwrap_or(0));
    }
    offsets.extend(decoder.more_images().then_some(0));
    offsets
}

/// The `image` crate decodes only the page that the header points to.
fn put_tiff_page_first(bytes: &mut [u8], page: usize) -> Option<()> {
    let offset = *tiff_directories(bytes).get(page - 1).filter(|&&offset| offset > 0)?;
    let (is_big_endian, is_big_tiff) = (bytes.starts_with(b"MM"), bytes.get(2..4)?.contains(&43));
    let pointer = bytes.get_mut(if is_big_tiff { 8..16 } else { 4..8 })?;
    pointer.copy_from_slice(&offset.to_le_bytes()[..pointer.len()]);
    if is_big_endian {
        pointer.reverse();
    }
    Some(())
}

fn undecodable(cause: impl std::fmt::Display) -> Skip {
    broken("a picture", cause)
}
