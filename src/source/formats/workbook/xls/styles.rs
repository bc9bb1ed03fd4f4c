//! What the parser keeps to itself of how cells look: their number formats, and what is struck or raised.
//! Also how many charts and text boxes it passes over.
//! The records are those of Microsoft's [MS-XLS], section 2.4.

use std::collections::HashMap;
use std::io::Cursor;

use office_oxide::cfb::CfbReader;
use office_oxide::xls::{CellValue, Sheet};

use crate::source::formats::marks::{Marks, Script};
use crate::source::formats::workbook::{Cell, Format};

const BOF: u16 = 0x0809;
const EOF: u16 = 0x000A;
const CONTINUE: u16 = 0x003C;
const DATE_1904: u16 = 0x0022;
const FONT: u16 = 0x0031;
const FORMAT: u16 = 0x041E;
const XF: u16 = 0x00E0;
const BOUND_SHEET: u16 = 0x0085;
const SST: u16 = 0x00FC;
const LABEL_SST: u16 = 0x00FD;
const TEXT_OBJECT: u16 = 0x01B6;
const CHART: u16 = 0x1002;
const CODE_PAGE: u16 = 0x0042;
/// The version of the records since Excel 97. Before that, text was in a code page.
const BIFF_8: u16 = 0x0600;

/// Where each font starts in a text, in UTF-16 units, and which it is.
type Runs = Vec<(u16, u16)>;

#[derive(Default)]
pub struct Styles {
    fonts: Vec<Marks>,
    /// The font and the number format of each style.
    styles: Vec<(u16, Format)>,
    /// Of each shared string.
    runs: Vec<Runs>,
    /// The shared strings that have runs, by sheet, row and column.
    rich_cells: HashMap<String, HashMap<(u32, u32), usize>>,
    pub drawings: Drawings,
}

#[derive(Default)]
pub struct Drawings {
    pub charts: usize,
    /// Of comments and of text boxes.
    pub texts: usize,
}

impl Styles {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mut file = CfbReader::new(Cursor::new(bytes)).ok()?;
        let stream = file.open_stream("Workbook").or_else(|_| file.open_stream("Book")).ok()?;
        let mut globals = records(&stream);
        let is_unicode = globals.next()?.1.word()? == BIFF_8;
        let (mut own, mut codes, mut styles, mut sheets) =
            (Self::default(), HashMap::new(), Vec::new(), Vec::new());
        let (mut counts_from_1904, mut is_western) = (false, true);
        for (kind, mut data) in globals {
            match kind {
                DATE_1904 => counts_from_1904 = data.word() == Some(1),
                FONT => own.fonts.push(data.font().unwrap_or_default()),
                CODE_PAGE => is_western = data.word() == Some(1252),
                FORMAT if !is_unicode => codes.extend(data.word().zip(data.old_format(is_western))),
                FORMAT => codes.extend(data.word().zip(data.word().and_then(|length| data.text(length)))),
                XF => styles.push(data.word().zip(data.word()).unwrap_or_default()),
                BOUND_SHEET if is_unicode => sheets.extend(data.sheet()),
                SST if data.skip(8).is_some() => own.runs.extend(std::iter::from_fn(|| data.runs())),
                _ => {}
            }
        }
        let format = |id: u16| Format::of_id(id.into(), codes.get(&id).map(String::as_str), counts_from_1904);
        own.styles = styles.into_iter().map(|(font, id)| (font, format(id))).collect();
        for (start, name) in sheets {
            let mut cells = HashMap::new();
            let is_rich =
                |(_, string): &(_, usize)| own.runs.get(*string).is_some_and(|runs| !runs.is_empty());
            for (kind, mut data) in records(stream.get(start..).unwrap_or_default()) {
                match kind {
                    LABEL_SST => cells.extend(data.label().filter(is_rich)),
                    CHART => own.drawings.charts += 1,
                    TEXT_OBJECT if data.skip(10).and(data.word()) > Some(0) => own.drawings.texts += 1,
                    _ => {}
                }
            }
            own.rich_cells.insert(name, cells);
        }
        Some(own)
    }

    pub fn show(&self, sheet: &Sheet, place: (u32, u32), value: &CellValue) -> Cell {
        let style = sheet.xf.get(place.0 as usize).and_then(|row| row.get(place.1 as usize));
        let style = style.and_then(|&style| self.styles.get(usize::from(style)));
        let is_struck = style.is_some_and(|(font, _)| self.font(*font).is_struck);
        let string = || self.rich_cells.get(&sheet.name)?.get(&place);
        match value {
            CellValue::Number(number) => style.map_or(&Format::Plain, |(_, format)| format).show(*number),
            CellValue::String(text) if let Some(&string) = string() => {
                return self.marked(text, Marks { is_struck, ..Marks::default() }, &self.runs[string]);
            }
            value => Cell::of_text(&value.as_text_cow()),
        }
        .struck_if(is_struck)
    }

    fn marked(&self, text: &str, first: Marks, runs: &Runs) -> Cell {
        let (mut parts, mut runs, mut at) = (vec![(first, String::new())], runs.iter().peekable(), 0);
        for character in text.chars() {
            while let Some((_, font)) = runs.next_if(|(start, _)| usize::from(*start) <= at) {
                parts.push((self.font(*font), String::new()));
            }
            parts.last_mut().into_iter().for_each(|(_, part)| part.push(character));
            at += character.len_utf16();
        }
        Cell::of_runs(&parts)
    }

    /// No font has the number 4.
    fn font(&self, number: u16) -> Marks {
        self.fonts.get(usize::from(number - u16::from(number > 4))).copied().unwrap_or_default()
    }
}

/// The records of one sheet or of the workbook's globals, with those of the charts in it.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, Data<'_>)> {
    let mut depth = 0;
    std::iter::from_fn(move || {
        let (kind, part, mut rest) = split_record(stream)?;
        let mut later = Vec::new();
        while let Some((CONTINUE, more, after)) = split_record(rest) {
            later.push(more);
            rest = after;
        }
        depth += i32::from(kind == BOF) - i32::from(kind == EOF);
        stream = rest;
        (depth > 0).then(|| (kind, Data { part, later: later.into_iter() }))
    })
}

fn split_record(stream: &[u8]) -> Option<(u16, &[u8], &[u8])> {
    let (&[kind_0, kind_1, size_0, size_1], rest) = stream.split_first_chunk()?;
    let (data, rest) = rest.split_at_checked(u16::from_le_bytes([size_0, size_1]).into())?;
    Some((u16::from_le_bytes([kind_0, kind_1]), data, rest))
}

/// What is left to read of a record, and of those that continue it.
struct Data<'a> {
    part: &'a [u8],
    later: std::vec::IntoIter<&'a [u8]>,
}

impl Data<'_> {
    fn byte(&mut self) -> Option<u8> {
        while self.part.is_empty() {
            self.part = self.later.next()?;
        }
        self.part.split_off_first().copied()
    }

    fn word(&mut self) -> Option<u16> {
        Some(u16::from_le_bytes([self.byte()?, self.byte()?]))
    }

    fn long(&mut self) -> Option<usize> {
        Some(usize::from(self.word()?) | (usize::from(self.word()?) << 16))
    }

    fn skip(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| self.byte().map(drop))
    }

    fn text(&mut self, length: u16) -> Option<String> {
        let flags = self.byte()?;
        Some(String::from_utf16_lossy(&self.units(length, flags)?))
    }

    /// Each part of the record says anew whether its characters take one byte or two.
    fn units(&mut self, length: u16, mut flags: u8) -> Option<Vec<u16>> {
        let unit = |_| {
            if self.part.is_empty() {
                flags = self.byte()?;
            }
            if flags & 1 == 0 { self.byte().map(u16::from) } else { self.word() }
        };
        (0..length).map(unit).collect()
    }

    /// In another code page, a format is read without its own signs, such as that of its currency.
    fn old_format(&mut self, is_western: bool) -> Option<String> {
        let mut bytes = (0..self.byte()?).map(|_| self.byte()).collect::<Option<Vec<_>>>()?;
        bytes.retain(|byte| is_western || byte.is_ascii());
        Some(encoding_rs::WINDOWS_1252.decode(&bytes).0.into_owned())
    }

    fn font(&mut self) -> Option<Marks> {
        let [_height, flags, _colour, _weight, script] = [(); 5].map(|()| self.word());
        let script = match script? {
            1 => Script::Super,
            2 => Script::Sub,
            _ => Script::Baseline,
        };
        Some(Marks { is_struck: flags? & 0x08 != 0, script })
    }

    /// Where a sheet's records start, and its name.
    fn sheet(&mut self) -> Option<(usize, String)> {
        let (start, _kind, length) = (self.long()?, self.word()?, self.byte()?);
        Some((start, self.text(length.into())?))
    }

    /// A cell's place, and its shared string.
    fn label(&mut self) -> Option<((u32, u32), usize)> {
        let (row, column, _style) = (self.word()?, self.word()?, self.word()?);
        Some(((row.into(), column.into()), self.long()?))
    }

    /// Reads past the next shared string, and past its ruby reading.
    fn runs(&mut self) -> Option<Runs> {
        let (length, flags) = (self.word()?, self.byte()?);
        let count = if flags & 0x08 == 0 { 0 } else { self.word()? };
        let reading = if flags & 0x04 == 0 { 0 } else { self.long()? };
        self.units(length, flags)?;
        let runs = (0..count).map(|_| self.word().zip(self.word())).collect();
        self.skip(reading).and(runs)
    }
}
