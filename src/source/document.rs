//! A file as text.

use std::fs::File;
use std::io::{Read, Take};
use std::ops::Range;

use encoding_rs::Encoding;

use super::formats::Extraction;
use super::scans;
use super::{
    Dialect, Division, Enclosed, Enclosure, FileType, Reason, Skip, cache, formats, time_of, unsupported,
};
use crate::masking::private_key;
use crate::remark::{Remark, plural, remark};
use crate::text::{base64, count_newlines, digest, printable, streamed_digest};
use crate::workspace::Workspace;

const MB: u64 = 1 << 20;
/// About ten times the longest novels.
pub(super) const LARGEST_TEXT: u64 = 32 * MB;
/// The formats that need a parser carry pictures beside their text.
pub(super) const LARGEST_CONTAINER: u64 = 256 * MB;
/// A mailbox is mostly attachments. All of it is in memory while it is read.
const LARGEST_MAILBOX: u64 = 2048 * MB;
/// About 150,000 messages.
const LARGEST_MAILBOX_TEXT: u64 = 256 * MB;
/// A warning names this many of the things that a file is indexed without.
const MOST_LOSSES_NAMED: usize = 3;
/// How much of a file is looked at to call it binary, as in git.
pub(super) const HEAD: u64 = 8 << 10;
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
    /// The messages, attachments or cards that it consists of.
    pub enclosed: Vec<Enclosed>,
    /// What else of the file could not be read, such as an attachment, as words that follow "without".
    pub unread: Vec<Remark>,
    /// The numbers of the pages whose text is from OCR, and of those that wait for it.
    pub recognised_pages: Vec<usize>,
    pub waiting_pages: Vec<usize>,
}

/// A cell's offset and the number behind its text. A cell that only repeats a merged one has none of its own.
pub type StoredNumber = (usize, Option<f64>);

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
            enclosed: Vec::new(),
            unread: Vec::new(),
            recognised_pages: Vec::new(),
            waiting_pages: Vec::new(),
        }
    }

    /// Warnings about what of the file at `path` the text lacks, or may have wrong.
    pub fn losses(&self, path: &str) -> Vec<Remark> {
        let misfit = self.misfit_encoding.map(|encoding| {
            remark!("{path} has bytes that are not {encoding}; if it is in another encoding, name that in kb.toml, \
                 as in encoding = {{ {quoted} = \"gbk\" }}", path, encoding, quoted = format!("{path:?}"))
        });
        let unread = self.unread_pages.first().map(|first| {
            let (part, count) =
                (Remark::from(self.file_type.part_name().unwrap_or("page")), self.unread_pages.len());
            remark!(
                "{path} is indexed without {count} {part}{s} that cannot be parsed, from {part} {first}",
                path,
                count,
                part,
                s = plural(count),
                first
            )
        });
        let named = self
            .unread
            .iter()
            .take(MOST_LOSSES_NAMED)
            .map(|loss| Remark::from_parts(printable(loss).into_owned(), loss.clone().into_parts().1));
        let more = self.unread.len().checked_sub(MOST_LOSSES_NAMED).filter(|&more| more > 0);
        let others = self
            .waiting_loss()
            .into_iter()
            .chain(named)
            .chain(more.map(|more| remark!("{more} more such part{s}", more, s = plural(more))));
        let others = others.map(|loss| remark!("{path} is indexed without {loss}", path, loss));
        misfit.into_iter().chain(unread).chain(others).collect()
    }

    pub fn division_at(&self, offset: usize) -> Division {
        let part = self.division_starts.partition_point(|&start| start <= offset).checked_sub(1);
        let enclosed = part.and_then(|part| self.enclosed_at(part));
        let (file_type, first) = enclosed.map_or((self.file_type, 0), |one| (one.file_type, one.parts.start));
        let part = part.filter(|&part| part >= first);
        let number = |name| part.filter(|_| file_type.part_name() == Some(name)).map(|part| part - first + 1);
        let sheet = part.filter(|_| file_type == FileType::Xlsx).map(|at| self.sheet(at));
        let rows_before = |end: usize| self.row_starts.partition_point(|&start| start < end);
        let start = enclosed.map_or(0, |one| self.range_of_parts(&one.parts).start);
        let row = rows_before(offset + 1)
            .saturating_sub(rows_before(sheet.as_ref().map_or(start, |(_, rows)| rows.start)));
        let line = || self.text.get(self.text.get(..offset)?.rfind('\n').map_or(0, |at| at + 1)..);
        let mut division = Division {
            page: number("page").filter(|_| file_type != FileType::Picture || self.division_starts.len() > 1),
            recognised: number("page").is_some_and(|page| self.recognised_pages.contains(&page)),
            cell: number("cell"),
            slide: number("slide"),
            sheet: sheet.map(|(name, _)| name.to_owned()),
            row: (row > 0).then_some(row),
            time: (file_type == FileType::Transcript)
                .then(line)
                .flatten()
                .and_then(time_of)
                .map(str::to_owned),
            ..Division::default()
        };
        enclosed.inspect(|one| division.place_in(self.file_type, &one.label, one.message));
        division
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

    pub fn with_rows(self) -> Self {
        Self { row_starts: self.find_rows(), ..self }
    }

    fn find_rows(&self) -> Vec<usize> {
        let records = |(_, rows)| Dialect::of(&self.text, self.file_type).records(&self.text, rows);
        let mut rows: Vec<_> =
            self.sheets().into_iter().flat_map(records).map(|record| record.range.start).collect();
        let is_table = |one: &&Enclosure| matches!(one.file_type, FileType::Xlsx | FileType::Delimited);
        for table in self.enclosures().iter().filter(is_table) {
            rows.extend(self.open(table).find_rows().iter().map(|row| table.range.start + row));
        }
        rows
    }
}

/// Reads the file at a path as kb shows it.
pub fn read_document(workspace: &Workspace, path: &str) -> Result<Document, Skip> {
    read_text(workspace, path).map(Document::with_rows)
}

/// The same without its rows, which take most of the time of reading a large CSV file.
pub fn read_text(workspace: &Workspace, path: &str) -> Result<Document, Skip> {
    let encoding = workspace.settings().encodings.of(path);
    let (file_type, contents) = open(workspace, path)?;
    if file_type.may_be_scanned() {
        return scans::read(workspace, path, file_type, contents)?.finished();
    }
    let bytes = contents.into_bytes()?;
    let digest = digest(&[encoding.name().as_bytes(), &bytes]);
    let mut document = Document { digest, ..Document::of_text(file_type, String::new()) };
    let extract =
        |bytes: &[u8]| cache::extraction(workspace, file_type, digest, || formats::extract(file_type, bytes));
    let mut decoded = || {
        // A page that kb saved is in UTF-8 by now, though its `<meta>` is as it was.
        let is_saved_page = || super::web_page::address_of(workspace, &workspace.absolute(path)).is_some();
        let is_unset_html = matches!(file_type, FileType::Html | FileType::Xlsx)
            && encoding == encoding_rs::UTF_8
            && !is_saved_page();
        let declared = is_unset_html.then(|| formats::declared_encoding(&bytes)).flatten();
        let (text, used, is_malformed) = declared.unwrap_or(encoding).decode(&bytes);
        document.misfit_encoding = is_malformed.then_some(used.name());
        with_plain_line_ends(text.into_owned())
    };
    // Many programs export text under the name of a workbook.
    let is_export =
        file_type == FileType::Xlsx && !is_binary(&bytes[..bytes.len().min(HEAD as usize)], encoding);
    match file_type {
        FileType::Mail | FileType::Mailbox => {
            document.add_parts(extract(&formats::normalized_mail(&bytes, encoding))?)
        }
        _ if (file_type.is_binary() && !is_export) || file_type.is_mail() => {
            document.add_parts(extract(&bytes)?)
        }
        _ if file_type.is_extracted() => {
            let parts = extract(decoded().as_bytes())?;
            document.add_parts(parts);
        }
        _ => document.text = decoded(),
    }
    document.finished()
}

/// What [`Document::digest`] would be now, without parsing the file.
pub fn content_digest(workspace: &Workspace, path: &str) -> Result<u64, Skip> {
    let (file_type, contents) = open(workspace, path)?;
    Ok(match file_type.may_be_scanned() {
        true => scans::recognition(workspace, &scans::Fingerprint::of(contents)?).digest,
        false => contents.digest(workspace.settings().encodings.of(path), |_| ())?,
    })
}

impl Document {
    fn finished(mut self) -> Result<Self, Skip> {
        check_text(&self.text, self.file_type)?;
        self.withheld = private_key::withhold(&mut self.text);
        Ok(self)
    }

    pub(super) fn add_parts(&mut self, Extraction { parts, numbers, enclosed, losses, .. }: Extraction) {
        let mut numbers = numbers.into_iter();
        (self.enclosed, self.unread) = (enclosed, losses);
        for (part, number) in parts.into_iter().zip(1..) {
            let start = self.text.len();
            self.numbers.extend(numbers.next().into_iter().flatten().map(|(at, value)| (start + at, value)));
            self.unread_pages.extend(part.is_none().then_some(number));
            if self.file_type.part_name().is_some() || !self.enclosed.is_empty() {
                self.division_starts.push(self.text.len());
            }
            self.text += with_plain_line_ends(part.unwrap_or_default()).replace('\0', "").trim();
            self.text += "\n\n";
        }
        self.text.pop();
    }
}

/// An open file, of which only the head has been read.
pub(super) struct Contents {
    pub size: u64,
    pub head: Vec<u8>,
    pub rest: Take<File>,
}

impl Contents {
    /// As a document in this encoding has it.
    pub fn digest(self, encoding: &'static Encoding, see: impl FnMut(&[u8])) -> std::io::Result<u64> {
        streamed_digest(&[encoding.name().as_bytes()], self.size, self.head.as_slice().chain(self.rest), see)
    }

    fn into_bytes(mut self) -> std::io::Result<Vec<u8>> {
        self.head.try_reserve_exact(self.size.saturating_sub(HEAD) as usize)?;
        self.rest.read_to_end(&mut self.head)?;
        Ok(self.head)
    }
}

pub(super) fn open(workspace: &Workspace, path: &str) -> Result<(FileType, Contents), Skip> {
    let absolute = workspace.absolute(path);
    let metadata = absolute.metadata()?;
    if !metadata.is_file() {
        // Opening a pipe would wait for its writer.
        return Err(Reason::Special.because("is not a regular file"));
    }
    let mut file = File::open(absolute)?;
    let mut bytes = Vec::new();
    (&mut file).take(HEAD).read_to_end(&mut bytes)?;
    let file_type = FileType::of_content(path, &bytes);
    if !file_type.is_binary()
        && !file_type.is_mail()
        && is_binary(&bytes, workspace.settings().encodings.of(path))
    {
        return Err(unsupported::binary(path));
    }
    let limit = match file_type {
        FileType::Mailbox => LARGEST_MAILBOX,
        _ if file_type.is_extracted() => LARGEST_CONTAINER,
        _ => LARGEST_TEXT,
    };
    if metadata.len() > limit {
        let size = metadata.len().div_ceil(MB);
        return Err(Reason::TooLarge.because(remark!(
            "is {size} MB, over the limit of {limit} MB",
            size,
            limit = limit / MB
        )));
    }
    if file_type == FileType::Picture {
        scans::admit_picture(workspace, path, &bytes, metadata.len())?;
    }
    Ok((file_type, Contents { size: metadata.len(), head: bytes, rest: file.take(limit) }))
}

pub(super) fn is_binary(head: &[u8], encoding: &'static Encoding) -> bool {
    head.contains(&0) && encoding.decode(head).0.contains('\0')
}

/// Among line feeds, a lone carriage return is a progress bar's, and tools do not count it as a line.
pub(super) fn with_plain_line_ends(text: String) -> String {
    match (text.contains('\r'), text.contains('\n')) {
        (false, _) => text,
        (true, true) => text.replace("\r\n", "\n").replace('\r', " "),
        (true, false) => text.replace('\r', "\n"),
    }
}

pub(super) fn largest_text(file_type: FileType) -> u64 {
    if file_type == FileType::Mailbox { LARGEST_MAILBOX_TEXT } else { LARGEST_TEXT }
}

pub(super) fn too_much_text() -> Skip {
    Reason::TooLarge.because(remark!("holds over {limit} MB of text", limit = LARGEST_TEXT / MB))
}

pub(super) fn check_text(text: &str, file_type: FileType) -> Result<(), Skip> {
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
    if text.len() as u64 > largest_text(file_type) {
        return Err(Reason::TooLarge
            .because(remark!("holds over {limit} MB of text", limit = largest_text(file_type) / MB)));
    }
    let is_dense = |bytes: usize| bytes / (count_newlines(text.trim_end()) + 1) > MINIFIED_LINE;
    let encoded = || base64::runs(text).iter().map(Range::len).sum::<usize>();
    if file_type.is_code() && is_dense(text.len()) && is_dense(text.len() - encoded()) {
        return Err(Reason::Minified.because(remark!(
            "is minified: its lines average over {limit} characters",
            limit = MINIFIED_LINE
        )));
    }
    Ok(())
}
