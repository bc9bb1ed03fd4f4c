//! The ZIP archive around an Office file or a book.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{Cursor, Read, Write};

use anyhow::Result;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::xml::{self, Element};
use super::{COMPOUND_FILE, broken};
use crate::remark::{Remark, remark};
use crate::source::{Reason, Skip};

/// A sheet of a million cells unpacks to about 40 MB.
const LARGEST_UNPACKED: u64 = 256 << 20;

pub type Package<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Refuses what is encrypted or too large, before any of it is unpacked.
pub fn open<'a>(format: &str, bytes: &'a [u8]) -> Result<Package<'a>, Skip> {
    let locked = |what: Remark| {
        Reason::Encrypted.because(remark!("is {what}; save it as {format} without a password", what, format))
    };
    if bytes.starts_with(COMPOUND_FILE) {
        return Err(locked(remark!("encrypted or in an old format")));
    }
    let package = ZipArchive::new(Cursor::new(bytes)).map_err(|error| broken(format, error))?;
    // The archive gives no total of its own if it was written as a stream, though its directory has the sizes.
    let mut unpacked = 0_u64;
    for index in 0..package.len() {
        let entry = package.by_index_data(index).map_err(|error| broken(format, error))?;
        if entry.encrypted() {
            return Err(locked(remark!("encrypted")));
        }
        unpacked = unpacked.saturating_add(entry.size());
    }
    if unpacked > LARGEST_UNPACKED + bytes.len() as u64 {
        return Err(Reason::TooLarge
            .because(remark!("unpacks to over the limit of {limit} MB", limit = LARGEST_UNPACKED >> 20)));
    }
    Ok(package)
}

pub fn bytes_of(package: &mut Package, index: usize) -> Result<Vec<u8>> {
    let (part, mut bytes) = (package.by_index(index)?, Vec::new());
    // The limit was checked against the size that the part claims.
    let size = part.size();
    part.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn text_of(package: &mut Package, index: usize) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&bytes_of(package, index)?).0.into_owned())
}

/// A part as a tree, if it is there and sound.
pub fn part(package: &mut Package, path: &str) -> Option<Element> {
    let index = package.index_for_name(path)?;
    Element::parse(&text_of(package, index).ok()?).ok()
}

/// The id and the path of each part of this kind that the part at `path` refers to.
pub fn related(package: &mut Package, path: &str, kind: &str) -> Vec<(String, String)> {
    links(package, path)
        .into_iter()
        .filter(|link| link.kind == kind)
        .map(|link| (link.id, link.path))
        .collect()
}

/// A part that another refers to.
pub struct Link {
    pub id: String,
    pub kind: String,
    pub path: String,
}

pub fn links(package: &mut Package, path: &str) -> Vec<Link> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let links =
        part(package, format!("{folder}/_rels/{name}.rels").trim_start_matches('/')).unwrap_or_default();
    let resolved = |link: &Element| {
        let kind = link.attribute("Type")?.rsplit('/').next()?.to_owned();
        let (target, mut path) = (link.attribute("Target")?, Vec::new());
        for step in if target.starts_with('/') { "" } else { folder }.split('/').chain(target.split('/')) {
            match step {
                "" | "." => {}
                ".." => _ = path.pop(),
                step => path.push(step),
            }
        }
        Some(Link { id: link.attribute("Id")?.to_owned(), kind, path: path.join("/") })
    };
    links.children.iter().filter_map(resolved).collect()
}

/// The file with each element of this name replaced, for a parser that would lose what those elements say.
pub fn rewritten<'a>(
    format: &str,
    bytes: &'a [u8],
    element: &str,
    replacement: impl Fn(&Element) -> String,
) -> Result<Cow<'a, [u8]>, Skip> {
    let (mut package, mut parts) = (open(format, bytes)?, HashMap::new());
    for index in 0..package.len() {
        let name = package.name_for_index(index).and_then(Result::ok).map(Cow::into_owned);
        // A part that cannot be read is left for the parser to report.
        if let Some(name) = name.filter(|name| name.ends_with(".xml"))
            && let Ok(text) = text_of(&mut package, index)
            && let Ok(Some(text)) = xml::replace_all(&text, element, &replacement)
        {
            parts.insert(index, (name, text));
        }
    }
    if parts.is_empty() {
        return Ok(bytes.into());
    }
    with_parts(package, &parts).map(Cow::Owned).map_err(|error| broken(format, error))
}

fn with_parts(mut package: Package, parts: &HashMap<usize, (String, String)>) -> Result<Vec<u8>> {
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..package.len() {
        if let Some((name, text)) = parts.get(&index) {
            copy.start_file(
                name,
                SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
            )?;
            copy.write_all(text.as_bytes())?;
        } else {
            copy.raw_copy_file(package.by_index_raw(index)?)?;
        }
    }
    Ok(copy.finish()?.into_inner())
}
