//! Laying out the lines that OCR has recognised, as the pages of their PDF or as those of a picture.

use std::collections::BTreeMap;

use super::{Extraction, ScannedPage, broken, pdf, run};
use crate::source::Skip;

pub const JOB: &str = "scan";

/// `scans` are by the numbers of their pages. A picture has no `pdf`.
pub fn extract(scans: &BTreeMap<usize, ScannedPage>, pdf: Option<Vec<u8>>) -> Result<Extraction, Skip> {
    // The scans go last, so that a large file is not copied.
    let mut request = pdf.unwrap_or_default();
    request.push(b'\n');
    serde_json::to_writer(&mut request, scans).map_err(|error| broken("a scan", error))?;
    run(JOB, &request)
}

/// The child's side.
pub fn parse(request: &[u8]) -> Result<Extraction, Skip> {
    let (bytes, json) = request.split_at(request.iter().rposition(|&byte| byte == b'\n').unwrap_or(0));
    let scans: BTreeMap<usize, ScannedPage> =
        serde_json::from_slice(json).map_err(|error| broken("a scan", error))?;
    match bytes {
        [] => Ok(pdf::of_scans(&Vec::from_iter(scans.into_values())).into()),
        bytes => pdf::read(bytes, &scans).map(Extraction::from),
    }
}
