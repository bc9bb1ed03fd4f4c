//! The ZIP files that a layer travels in.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cap_std::fs::OpenOptions;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::manifest::Blob;
use crate::confined::Confined;
use crate::platform::PathExt;

/// Escapes can make JSON several times as long as the longest text that kb reads.
const LARGEST_ENTRY: u64 = 256 << 20;

pub type Archive = ZipArchive<BufReader<File>>;

/// Writes values, each compressed alone, so that one can be read without the others.
pub struct JsonWriter(ZipWriter<BufWriter<File>>);

impl JsonWriter {
    pub fn create(file: &Path) -> Result<Self> {
        Ok(Self(ZipWriter::new(BufWriter::new(File::create(file)?))))
    }

    pub fn add(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        self.0.start_file(name, SimpleFileOptions::default())?;
        Ok(self.0.write_all(&serde_json::to_vec(value)?)?)
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.0.finish()?.flush()?)
    }
}

pub fn open(file: File) -> Result<Archive> {
    Ok(ZipArchive::new(BufReader::new(file))?)
}

pub fn read_json<T: DeserializeOwned>(archive: &mut Archive, name: &str) -> Result<T> {
    let mut bytes = Vec::new();
    archive.by_name(name)?.take(LARGEST_ENTRY).read_to_end(&mut bytes)?;
    Ok(serde_json::from_slice(&bytes)?)
}

/// The files under a folder, each with its name from there on.
pub fn files_under(folder: &Path) -> Result<Vec<(String, std::path::PathBuf)>> {
    let mut files = Vec::new();
    for entry in ignore::WalkBuilder::new(folder).standard_filters(false).build() {
        let path = entry?.into_path();
        if path.is_file() {
            files.push((path.strip_prefix(folder)?.with_slashes().into_owned(), path));
        }
    }
    Ok(files)
}

/// Indexes are compact already, so they are stored as they are.
pub fn pack(folder: &Path, file: &Path) -> Result<()> {
    let mut archive = ZipWriter::new(BufWriter::new(File::create(file)?));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, path) in files_under(folder)? {
        archive.start_file(name, options)?;
        std::io::copy(&mut File::open(path)?, &mut archive)?;
    }
    Ok(archive.finish()?.flush()?)
}

/// Writes plain files only, and no more bytes than the archive itself has.
pub fn unpack(file: File, into: &Confined) -> Result<()> {
    let (mut room, mut archive) = (file.metadata()?.len(), open(file)?);
    into.create_folder()?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let name = entry
            .enclosed_name()
            .filter(|_| entry.is_file())
            .context("it holds a link, or a path outside itself")?;
        let mut target = into.join(name).open(OpenOptions::new().write(true).create_new(true))?;
        room -= std::io::copy(&mut entry.take(room), &mut target)?;
        ensure!(room > 0, "it holds more than its own size");
        target.sync_all()?;
    }
    Ok(())
}

/// Reads the file from its start, and leaves it there.
pub fn blob_of(mut file: &File) -> Result<Blob> {
    file.rewind()?;
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(file)?;
    file.rewind()?;
    Ok(Blob { bytes: hasher.count(), blake3: hasher.finalize().to_string() })
}
