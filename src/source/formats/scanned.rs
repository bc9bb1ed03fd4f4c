//! A PDF or a picture on the disk, laid out with the lines that OCR has recognised. The child process opens the file
//! itself, so that no process holds a PDF's pictures.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Extraction, ScannedPage, broken, in_child, pdf};
use crate::source::Skip;

pub const JOB: &str = "PDF";

#[derive(Serialize, Deserialize)]
struct Request {
    pdf: Option<OsString>,
    scans: BTreeMap<usize, ScannedPage>,
}

/// `scans` are by the numbers of their pages. A picture has no `pdf`.
pub fn extract(scans: BTreeMap<usize, ScannedPage>, pdf: Option<&Path>) -> Result<Extraction, Skip> {
    let request = Request { pdf: pdf.map(OsString::from), scans };
    let json = serde_json::to_vec(&request).map_err(|error| broken("a scan", error))?;
    in_child(JOB, &json).unwrap_or_else(|| request.reply(|path| std::fs::read(path)))
}

/// The child's side.
pub fn serve(request: &[u8]) -> Result<Extraction, Skip> {
    let request: Request = serde_json::from_slice(request).map_err(|error| broken("a scan", error))?;
    // SAFETY: a file that changes meanwhile can crash this process, which is there to crash. The parent checks that
    // the file has not changed before it believes a reply.
    request.reply(|path| unsafe { memmap2::Mmap::map(&File::open(path)?) })
}

impl Request {
    fn reply<B: AsRef<[u8]>>(self, load: fn(&OsString) -> std::io::Result<B>) -> Result<Extraction, Skip> {
        let reply = || {
            let Some(path) = &self.pdf else {
                return Ok(pdf::of_scans(&Vec::from_iter(self.scans.into_values())));
            };
            let whole = load(path)?;
            let light = pdf::without_pixels(whole.as_ref(), File::open(path)?);
            pdf::read(light.as_deref().unwrap_or(whole.as_ref()), &self.scans)
        };
        let reply = std::panic::catch_unwind(reply);
        reply.unwrap_or_else(|_| Err(broken("PDF", "its parser gave up"))).map(Extraction::from)
    }
}
