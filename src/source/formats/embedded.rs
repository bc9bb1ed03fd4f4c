//! What a file embeds and kb does not read: pictures of text, and other programs' objects.
//!
//! OCR reads only files on the disk. So this only tells the pictures that are worth a warning from logos and icons.

use std::collections::{BTreeSet, HashMap};
use std::io::Cursor;
use std::sync::LazyLock;

use image::ImageReader;
use parking_lot::Mutex;

use super::package::{self, Package};
use super::raster;
use crate::remark::{Remark, plural, remark};
use crate::text::digest;

/// In pixels. A smaller picture has no room for a sentence.
const SMALLEST_AREA: u64 = 20_000;
/// Looking for letters is slow beside parsing. A file with more pixels than this is reported without a look.
const MOST_PIXELS_SCREENED: u64 = 8_000_000;
/// About three words. Most logos have fewer.
const FEWEST_LETTERS: usize = 20;
/// In bytes. A picture that kb cannot decode is taken for a logo if it is smaller.
const LARGEST_LOGO: usize = 100 << 10;
/// In the paths of the parts that repeat on every page or slide.
const TEMPLATE_PARTS: [&str; 6] = ["Master", "Layout", "theme", "/header", "/footer", "/numbering"];
const RASTER_EXTENSIONS: [&str; 4] = [".png", ".jpg", ".jpeg", ".gif"];

pub fn pictures<B: AsRef<[u8]>>(pictures: impl IntoIterator<Item = B>) -> Option<Remark> {
    may_hold_text(pictures)
        .then(|| remark!("pictures that may hold text; save them as files to have them read"))
}

pub fn objects(count: usize) -> Option<Remark> {
    (count > 0).then(|| remark!("{count} embedded object{s}", count, s = plural(count)))
}

pub fn charts(count: usize) -> Option<Remark> {
    (count > 0).then(|| remark!("{count} chart{s} that kb cannot read", count, s = plural(count)))
}

/// The losses of an Office, OpenDocument or EPUB file. Any other has none.
pub fn in_package(bytes: &[u8]) -> Vec<Remark> {
    let package = bytes.starts_with(b"PK\x03\x04").then(|| package::open("ZIP", bytes).ok());
    let Some(mut package) = package.flatten() else { return Vec::new() };
    let names: Vec<_> = (0..package.len())
        .filter_map(|index| Some(package.name_for_index(index)?.ok()?.into_owned()))
        .collect();
    let parts = if let Some(index) = package.index_for_name("content.xml") {
        Parts::of_open_document(&names, &package::text_of(&mut package, index).unwrap_or_default())
    } else if package.index_for_name("META-INF/container.xml").is_some() {
        Parts::of_book(&names)
    } else {
        Parts::of_office(&names, &mut package)
    };
    // A drawing in SVG comes with a copy in pixels.
    let contents = parts.pictures.iter().filter(|path| !path.ends_with(".svg")).filter_map(|path| {
        let index = package.index_for_name(path)?;
        package::bytes_of(&mut package, index).ok()
    });
    [pictures(contents), objects(parts.objects.len()), charts(parts.charts.len())]
        .into_iter()
        .flatten()
        .collect()
}

/// By their paths in the package.
#[derive(Default)]
struct Parts {
    pictures: BTreeSet<String>,
    objects: BTreeSet<String>,
    charts: BTreeSet<String>,
}

impl Parts {
    fn of_office(names: &[String], package: &mut Package) -> Self {
        let mut parts = Self::default();
        let owners = names.iter().filter_map(|name| Some(name.strip_suffix(".rels")?.replace("_rels/", "")));
        for owner in owners.filter(|owner| !TEMPLATE_PARTS.iter().any(|part| owner.contains(part))) {
            for link in package::links(package, &owner) {
                let set = match link.kind.as_str() {
                    "image" => &mut parts.pictures,
                    // A chart's workbook has the values that the chart has too.
                    "oleObject" | "package" | "aFChunk" if !owner.contains("charts/") => &mut parts.objects,
                    "diagramData" if owner.starts_with("xl/") => &mut parts.objects,
                    "chartEx" => &mut parts.charts,
                    _ => continue,
                };
                set.insert(link.path);
            }
        }
        parts
    }

    /// A chart or a formula is a folder, and is read. Another program's object is a file.
    fn of_open_document(names: &[String], content: &str) -> Self {
        let is_picture = |name: &&String| {
            name.starts_with("Pictures/")
                && !name.ends_with('/')
                && !name.contains("TablePreview")
                && content.contains(name.as_str())
        };
        let is_object = |name: &&String| name.starts_with("Object") && !name.contains('/');
        Self {
            pictures: names.iter().filter(is_picture).cloned().collect(),
            objects: names.iter().filter(is_object).cloned().collect(),
            ..Self::default()
        }
    }

    fn of_book(names: &[String]) -> Self {
        let is_picture = |name: &&String| {
            let name = name.to_ascii_lowercase();
            RASTER_EXTENSIONS.iter().any(|extension| name.ends_with(extension)) && !name.contains("cover")
        };
        Self { pictures: names.iter().filter(is_picture).cloned().collect(), ..Self::default() }
    }
}

pub fn may_hold_text<B: AsRef<[u8]>>(pictures: impl IntoIterator<Item = B>) -> bool {
    let (mut to_screen, mut pixels) = (Vec::new(), 0);
    for picture in pictures {
        match area(picture.as_ref()) {
            Some(area) if area < SMALLEST_AREA => {}
            Some(area) if area > MOST_PIXELS_SCREENED - pixels => return true,
            Some(area) => {
                pixels += area;
                to_screen.push(picture);
            }
            None if drawing_may_hold_text(picture.as_ref()) => return true,
            None => {}
        }
    }
    to_screen.iter().any(|picture| shows_letters(picture.as_ref()))
}

fn area(picture: &[u8]) -> Option<u64> {
    let (width, height) =
        ImageReader::new(Cursor::new(picture)).with_guessed_format().ok()?.into_dimensions().ok()?;
    Some(u64::from(width) * u64::from(height))
}

fn shows_letters(picture: &[u8]) -> bool {
    /// By digest, since a signature's banner is in every message of its sender.
    static SCREENED: LazyLock<Mutex<HashMap<u64, bool>>> = LazyLock::new(Mutex::default);
    let key = digest(&[picture]);
    let known = SCREENED.lock().get(&key).copied();
    known.unwrap_or_else(|| {
        let letters = std::panic::catch_unwind(|| raster::count_letters(&mut picture.to_vec()));
        let shows = !matches!(letters, Ok(Ok(letters)) if letters < FEWEST_LETTERS as f32);
        SCREENED.lock().insert(key, shows);
        shows
    })
}

/// Office pastes tables and diagrams as metafiles, whose records draw texts, shapes or whole bitmaps. They are those
/// of Microsoft's MS-EMF and MS-WMF.
fn drawing_may_hold_text(drawing: &[u8]) -> bool {
    let number = |at: usize, size: usize| {
        Some(
            drawing
                .get(at..at + size)?
                .iter()
                .rev()
                .fold(0, |number, &byte| (number << 8) | usize::from(byte)),
        )
    };
    let (is_enhanced, mut at) = match drawing {
        _ if drawing.get(40..44) == Some(b" EMF") => (true, 0),
        [0xD7, 0xCD, 0xC6, 0x9A, ..] => (false, 40),
        [1 | 2, 0, 9, 0, ..] => (false, 18),
        _ => return drawing.len() > LARGEST_LOGO,
    };
    // Its size, and how many letters it draws.
    let record = |at: usize| match is_enhanced {
        true => Some((
            number(at + 4, 4)?,
            if matches!(number(at, 4)?, 83 | 84) { number(at + 44, 4)? } else { 0 },
        )),
        false => match (2 * number(at, 4)?, number(at + 4, 2)?) {
            (size, 0x0521) => Some((size, number(at + 6, 2)?)),
            (size, 0x0A32) => Some((size, number(at + 10, 2)?)),
            (size, _) => Some((size, 0)),
        },
    };
    let mut letters = 0;
    while let Some((size @ 1.., drawn)) = record(at) {
        (at, letters) = (at + size, letters + drawn);
        if size > LARGEST_LOGO || letters >= FEWEST_LETTERS {
            return true;
        }
    }
    false
}
