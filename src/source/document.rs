//! A file as text.

use std::fs::File;
use std::io::Read;
use std::ops::Range;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::{Dialect, FileType, Reason, Skip, cache, formats, unsupported};
use crate::masking::private_key;
use crate::text::{base64, count_newlines, counted, digest, printable};
use crate::workspace::Workspace;

const MB: u64 = 1 << 20;
/// About ten times the longest novels.
pub(super) const LARGEST_TEXT: u64 = 32 * MB;
/// The formats that need a parser carry pictures beside their text.
pub(super) const LARGEST_CONTAINER: u64 = 256 * MB;
/// How much of a file is looked at to call it binary, as in git.
const HEAD: u64 = 8 << 10;
/// Code that people write averages under 50 characters a line.
const MINIFIED_LINE: usize = 1000;
/// Tools write comments and attributes above a key.
const KEY_PREAMBLE_LINES: usize = 20;
/// Stands before the name of each sheet, in the text of a workbook.
pub(super) const SHEET_MARK: &str = "# ";

pub struct Document {
    pub file_type: FileType,
    /// With `\n` for every kind of line end.
    pub text: String,
    /// The offset at which each page, cell, sheet, slide or chapter starts. Empty for other files.
    pub division_starts: Vec<usize>,
    /// The offset at which each row of a spreadsheet starts, empty or not.
    pub row_starts: Vec<usize>,
    /// The numeric cells of a workbook, by their offsets.
    pub numbers: Vec<StoredNumber>,
    /// Changes whenever the text may have.
    pub digest: u64,
    /// The encoding that the file was read in, if some of its bytes did not fit it.
    pub misfit_encoding: Option<&'static str>,
    /// The numbers of the pages, slides or chapters that could not be parsed.
    pub unread_pages: Vec<usize>,
    /// Where private keys stood. The text is blank there, and so not the file's own.
    pub withheld: Vec<Range<usize>>,
}

/// A cell's offset and the number behind its text. A cell that only repeats a merged one has none of its own.
pub type StoredNumber = (usize, Option<f64>);

/// A place as the file's own program names it. Numbers count from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Division {
    pub page: Option<usize>,
    pub cell: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slide: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The first, where there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<usize>,
}

impl Division {
    /// Whether text that starts here can run on to `later`, and still be cited rightly.
    pub fn runs_on_to(&self, later: &Self) -> bool {
        self.row.is_some() == later.row.is_some() && *self == Self { row: self.row, ..later.clone() }
    }

    /// ` (page 3)`, ` (sheet Costs, row 7)`, or nothing.
    pub fn note(&self) -> String {
        let numbers = [("page", self.page), ("cell", self.cell), ("slide", self.slide), ("row", self.row)];
        let numbers = numbers.into_iter().filter_map(|(name, number)| Some(format!("{name} {}", number?)));
        let sheet = self.sheet.iter().map(|sheet| format!("sheet {}", printable(sheet)));
        let parts: Vec<_> = sheet.chain(numbers).collect();
        if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
    }
}

impl Document {
    /// With no parts, and no file behind it.
    pub fn of_text(file_type: FileType, text: String) -> Self {
        Self {
            file_type,
            text,
            division_starts: Vec::new(),
            row_starts: Vec::new(),
            numbers: Vec::new(),
            digest: 0,
            misfit_encoding: None,
            unread_pages: Vec::new(),
            withheld: Vec::new(),
        }
    }

    /// Warnings about what of the file at `path` the text lacks, or may have wrong.
    pub fn losses(&self, path: &str) -> Vec<String> {
        let misfit = self.misfit_encoding.map(|encoding| {
            format!(
                "{path} has bytes that are not {encoding}; if it is in another encoding, name that in kb.toml, \
                 as in encoding = {{ {path:?} = \"gbk\" }}"
            )
        });
        let unread = self.unread_pages.first().map(|first| {
            let part = self.file_type.part_name().unwrap_or("page");
            let parts = counted(self.unread_pages.len(), part);
            format!("{path} is indexed without {parts} that cannot be parsed, from {part} {first}")
        });
        misfit.into_iter().chain(unread).collect()
    }

    pub fn division_at(&self, offset: usize) -> Division {
        let number = self.division_starts.partition_point(|&start| start <= offset);
        let sheet =
            number.checked_sub(1).filter(|_| self.file_type == FileType::Xlsx).map(|at| self.sheet(at));
        let rows_before = |end: usize| self.row_starts.partition_point(|&start| start < end);
        let row = rows_before(offset + 1)
            .saturating_sub(sheet.as_ref().map_or(0, |(_, rows)| rows_before(rows.start)));
        Division {
            page: (self.file_type == FileType::Pdf).then_some(number),
            cell: (self.file_type == FileType::Notebook).then_some(number),
            slide: (self.file_type == FileType::Pptx).then_some(number),
            sheet: sheet.map(|(name, _)| name.to_owned()),
            row: (row > 0).then_some(row),
        }
    }

    /// The name of each sheet, and where its rows are. A CSV file is one sheet without a name.
    pub fn sheets(&self) -> Vec<(&str, Range<usize>)> {
        match self.file_type {
            FileType::Xlsx => (0..self.division_starts.len()).map(|index| self.sheet(index)).collect(),
            FileType::Delimited => {
                // Excel takes a first line such as `sep=;` as a hint, and does not count it as a row.
                let hint = self.text.split_inclusive('\n').next().filter(|line| line.starts_with("sep="));
                vec![("", hint.map_or(0, str::len)..self.text.len())]
            }
            _ => Vec::new(),
        }
    }

    fn sheet(&self, index: usize) -> (&str, Range<usize>) {
        let start = self.division_starts[index];
        let end = self.division_starts.get(index + 1).copied().unwrap_or(self.text.len());
        let (heading, rows) = self.text[start..end].split_once('\n').unwrap_or_default();
        (heading.strip_prefix(SHEET_MARK).unwrap_or(heading), end - rows.len()..end)
    }

    pub fn find_rows(&self) -> Vec<usize> {
        let records = |(_, rows)| Dialect::of(&self.text, self.file_type).records(&self.text, rows);
        self.sheets().into_iter().flat_map(records).map(|record| record.range.start).collect()
    }
}

/// Reads the file at a path as kb shows it.
pub fn read_document(workspace: &Workspace, path: &str) -> Result<Document, Skip> {
    let (file_type, encoding) = (FileType::of(path), workspace.settings().encodings.of(path));
    let bytes = read_bytes(workspace, path)?;
    let digest = digest(&[encoding.name().as_bytes(), &bytes]);
    let mut document = Document { digest, ..Document::of_text(file_type, String::new()) };
    let extract =
        |bytes: &[u8]| cache::extraction(workspace, file_type, digest, || formats::extract(file_type, bytes));
    let mut decoded = || {
        // A page that kb saved is in UTF-8 by now, though its `<meta>` is as it was.
        let is_saved_page = || super::web_page::address_of(workspace, &workspace.absolute(path)).is_some();
        let is_unset_html = file_type == FileType::Html && encoding == encoding_rs::UTF_8 && !is_saved_page();
        let declared = is_unset_html.then(|| formats::declared_encoding(&bytes)).flatten();
        let (text, used, is_malformed) = declared.unwrap_or(encoding).decode(&bytes);
        document.misfit_encoding = is_malformed.then_some(used.name());
        with_plain_line_ends(text.into_owned())
    };
    match file_type {
        _ if file_type.is_binary() => document.add_parts(extract(&bytes)?),
        FileType::Html | FileType::Notebook => {
            let extraction = extract(decoded().as_bytes())?;
            document.add_parts(extraction);
        }
        _ => document.text = decoded(),
    }
    check_text(&document.text, file_type)?;
    document.withheld = private_key::withhold(&mut document.text);
    document.row_starts = document.find_rows();
    Ok(document)
}

/// What [`Document::digest`] would be now, without parsing the file.
pub fn content_digest(workspace: &Workspace, path: &str) -> Result<u64, Skip> {
    Ok(digest(&[workspace.settings().encodings.of(path).name().as_bytes(), &read_bytes(workspace, path)?]))
}

impl Document {
    fn add_parts(&mut self, extraction: formats::Extraction) {
        let mut numbers = extraction.numbers.into_iter();
        for (part, number) in extraction.parts.into_iter().zip(1..) {
            let start = self.text.len();
            self.numbers.extend(numbers.next().into_iter().flatten().map(|(at, value)| (start + at, value)));
            self.unread_pages.extend(part.is_none().then_some(number));
            if self.file_type.part_name().is_some() {
                self.division_starts.push(self.text.len());
            }
            self.text += with_plain_line_ends(part.unwrap_or_default()).replace('\0', "").trim();
            self.text += "\n\n";
        }
        self.text.pop();
    }
}

fn read_bytes(workspace: &Workspace, path: &str) -> Result<Vec<u8>, Skip> {
    let (file_type, absolute) = (FileType::of(path), workspace.absolute(path));
    let metadata = absolute.metadata()?;
    if !metadata.is_file() {
        // Opening a pipe would wait for its writer.
        return Err(Reason::Special.because("is not a regular file"));
    }
    let mut file = File::open(absolute)?;
    let mut bytes = Vec::new();
    (&mut file).take(HEAD).read_to_end(&mut bytes)?;
    if bytes.starts_with(unsupported::RTF_SIGNATURE) {
        return Err(unsupported::rtf());
    }
    if !file_type.is_binary() && is_binary(&bytes, workspace.settings().encodings.of(path)) {
        return Err(unsupported::binary(path));
    }
    let limit = if file_type.is_extracted() { LARGEST_CONTAINER } else { LARGEST_TEXT };
    if metadata.len() > limit {
        let size = metadata.len().div_ceil(MB);
        return Err(Reason::TooLarge.because(format!("is {size} MB, over the limit of {} MB", limit / MB)));
    }
    bytes.try_reserve_exact(metadata.len().saturating_sub(HEAD) as usize).map_err(std::io::Error::from)?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_binary(head: &[u8], encoding: &'static Encoding) -> bool {
    head.contains(&0) && encoding.decode(head).0.contains('\0')
}

/// Among line feeds, a lone carriage return is a progress bar's, and tools do not count it as a line.
fn with_plain_line_ends(text: String) -> String {
    match (text.contains('\r'), text.contains('\n')) {
        (false, _) => text,
        (true, true) => text.replace("\r\n", "\n").replace('\r', " "),
        (true, false) => text.replace('\r', "\n"),
    }
}

pub(super) fn too_much_text() -> Skip {
    Reason::TooLarge.because(format!("holds over {} MB of text", LARGEST_TEXT / MB))
}

fn check_text(text: &str, file_type: FileType) -> Result<(), Skip> {
    let first_line =
        text.trim_start().lines().next().ok_or_else(|| Reason::Empty.because("holds no text"))?;
    let opens_key = |line: &str| line.starts_with("-----BEGIN") && line.contains("PRIVATE KEY");
    // In a file with much else that is worth finding, only the key is withheld.
    let is_key = opens_key(first_line)
        || (file_type == FileType::Text && text.lines().take(KEY_PREAMBLE_LINES).any(opens_key));
    let is_cloud_account = first_line.starts_with('{') && text.contains("\"-----BEGIN PRIVATE KEY-----\\n");
    if is_key || is_cloud_account {
        return Err(Reason::Secret.because("holds a private key"));
    }
    if text.len() as u64 > LARGEST_TEXT {
        return Err(too_much_text());
    }
    let is_dense = |bytes: usize| bytes / (count_newlines(text.trim_end()) + 1) > MINIFIED_LINE;
    let encoded = || base64::runs(text).iter().map(Range::len).sum::<usize>();
    if file_type.is_code() && is_dense(text.len()) && is_dense(text.len() - encoded()) {
        return Err(Reason::Minified
            .because(format!("is minified: its lines average over {MINIFIED_LINE} characters")));
    }
    Ok(())
}
