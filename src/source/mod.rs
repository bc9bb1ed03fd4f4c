//! Which files count, and what is their text? Knows nothing of chunks or stores.

pub mod cache;
mod division;
mod document;
mod enclosure;
mod envelope;
mod file_type;
mod formats;
mod portable;
mod records;
mod role;
mod rules;
mod scan;
mod scans;
mod skip;
mod unsupported;
mod web_page;

pub use division::Division;
pub use document::{Document, content_digest, read_document, read_text};
pub use enclosure::{Enclosed, Enclosure, Label};
pub use envelope::{Correspondent, Envelope};
pub use file_type::{DataSyntax, FileType, Language, MarkupSyntax, may_be_code};
pub use formats::{
    Cutoff, EXTRACT_COMMAND, Limits, Raster, ScannedPage, Span, isolate_parsers_with, isolated,
    serve_extraction, serve_isolated, time_of,
};
pub use records::{Cell, Dialect, Record};
pub use role::{Role, stem};
pub use rules::{Rules, exclude_file, is_ignore_file, is_secret, top_of_rules, why_excluded};
pub use scan::{Scan, SourceFile, scan, scan_under, stamp_of};
pub use scans::{Ledger, Outcome, RecognisedPage, draw_page, pages_to_recognise};
pub use scans::{facsimile, regions_of};
pub use skip::{Reason, Skip};
pub use web_page::{address_of, forget_web_page, save_web_page, saved_web_page};
