//! The text of a shape, with its lists and its raised or lowered parts.

use office_oxide::pptx::{BulletStyle, TextBody, TextContent, TextParagraph, TextRun};

use super::record::{Fields, Record};

pub const TEXT_HEADER: u16 = 0x0F9F;
const WIDE_CHARACTERS: u16 = 0x0FA0;
const STYLES: u16 = 0x0FA1;
const NARROW_CHARACTERS: u16 = 0x0FA8;
/// Each names a place where a `*` stands for the slide's number, the date, the header or the footer.
const FIELDS: [u16; 6] = [0x0FD8, 0x0FF7, 0x0FF8, 0x0FF9, 0x0FFA, 0x1015];
const PARAGRAPH_END: u16 = 0x0D;

#[derive(Clone)]
pub struct Text<'a> {
    pub records: Vec<Record<'a>>,
    /// What PowerPoint 2000 added to its styles, among which are the numbers of lists.
    pub extension: Option<Record<'a>>,
}

#[derive(PartialEq)]
pub enum Role {
    Title,
    /// Its paragraphs have bullets, unless they say otherwise.
    Body,
    Other,
}

#[derive(Clone, Copy, Default)]
struct ParagraphStyle {
    level: u16,
    has_bullet: Option<bool>,
}

#[derive(Clone, Copy, Default)]
struct CharacterStyle {
    is_bold: bool,
    baseline: i16,
    /// Which entry of the extension applies.
    entry: usize,
}

/// Each with the offset at which it ends, in UTF-16 units.
type Runs<Style> = Vec<(usize, Style)>;

impl<'a> Text<'a> {
    pub fn role(&self) -> Role {
        match self.record(TEXT_HEADER).and_then(|header| header.long_at(0)) {
            Some(0 | 6) => Role::Title,
            Some(1 | 7 | 8) => Role::Body,
            _ => Role::Other,
        }
    }

    pub fn body(&self) -> TextBody {
        let narrow =
            || Some(self.record(NARROW_CHARACTERS)?.data.iter().map(|&byte| u16::from(byte)).collect());
        let mut units: Vec<u16> =
            self.record(WIDE_CHARACTERS).map(Record::words).or_else(narrow).unwrap_or_default();
        for field in self.records.iter().filter(|record| FIELDS.contains(&record.kind)) {
            if let Some(unit) = field.long_at(0).and_then(|at| units.get_mut(at as usize)) {
                *unit = b' '.into();
            }
        }
        let (paragraph_runs, character_runs) = self.styles(units.len());
        let numberings = self
            .extension
            .map(Record::fields)
            .map(|mut fields| Vec::from_iter(std::iter::from_fn(|| numbering(&mut fields))));
        let (mut paragraphs, mut start) = (Vec::new(), 0);
        for line in units.split(|&unit| unit == PARAGRAPH_END) {
            let (end, (_, style)) = (start + line.len(), run_at(&paragraph_runs, start));
            let entry = run_at(&character_runs, start).1.entry;
            let bullet = style.has_bullet.unwrap_or(self.role() == Role::Body).then(|| {
                let numbering = numberings.as_ref().and_then(|all| all.get(entry).cloned().flatten());
                numbering.unwrap_or(BulletStyle::Char("•".to_owned()))
            });
            let mut content = Vec::new();
            while start < end {
                let (run_end, style) = run_at(&character_runs, start);
                content.push(TextContent::Run(TextRun {
                    text: String::from_utf16_lossy(&units[start..run_end.min(end)])
                        .replace(char::is_control, " "),
                    bold: Some(style.is_bold),
                    baseline: Some(style.baseline.into()),
                    ..TextRun::default()
                }));
                start = run_end;
            }
            paragraphs.push(TextParagraph {
                level: style.level.into(),
                bullet,
                content,
                ..Default::default()
            });
            start = end + 1;
        }
        TextBody { paragraphs }
    }

    fn record(&self, kind: u16) -> Option<Record<'a>> {
        self.records.iter().find(|record| record.kind == kind).copied()
    }

    fn styles(&self, length: usize) -> (Runs<ParagraphStyle>, Runs<CharacterStyle>) {
        let Some(mut fields) = self.record(STYLES).map(Record::fields) else { return Default::default() };
        let paragraphs = runs(&mut fields, length, paragraph_style);
        let mut characters = runs(&mut fields, length, character_style);
        // A run has only the last four bits of its entry's index. The indices rise along the text.
        let (mut last, is_long) = (0, characters.iter().any(|(_, style)| style.entry == 15));
        for (_, style) in characters.iter_mut().filter(|_| is_long) {
            last += (style.entry + 16 - last % 16) % 16;
            style.entry = last;
        }
        (paragraphs, characters)
    }
}

/// They cover the text and one unit more.
fn runs<Style>(fields: &mut Fields, length: usize, style: fn(&mut Fields) -> Option<Style>) -> Runs<Style> {
    let (mut runs, mut end) = (Vec::new(), 0);
    while end <= length
        && let Some(count) = fields.long()
        && let Some(style) = style(fields)
    {
        end += count as usize;
        runs.push((end, style));
    }
    runs
}

fn run_at<Style: Copy + Default>(runs: &Runs<Style>, offset: usize) -> (usize, Style) {
    runs.get(runs.partition_point(|&(end, _)| end <= offset))
        .copied()
        .unwrap_or((usize::MAX, Style::default()))
}

/// A `TextPFException`, after its level.
fn paragraph_style(fields: &mut Fields) -> Option<ParagraphStyle> {
    let (level, mask) = (fields.word()?, fields.long()?);
    let bullet = fields.optional_word(mask, 0xF)?;
    // The bullet's looks, the alignment, the spacing and the margins.
    fields.skip_optional(mask, &[4, 6, 7, 8, 10, 11, 12, 13, 14, 15].map(|bit| (1 << bit, 2)))?;
    fields.skip_optional(mask, &[(1 << 5, 4)])?;
    let tabs = fields.optional_word(mask, 1 << 20)?;
    fields.bytes(4 * usize::from(tabs))?;
    fields.skip_optional(mask, &[(1 << 16, 2), (7 << 17, 2), (1 << 21, 2)])?;
    Some(ParagraphStyle { level, has_bullet: (mask & 1 != 0).then_some(bullet & 1 != 0) })
}

/// A `TextCFException`.
fn character_style(fields: &mut Fields) -> Option<CharacterStyle> {
    let mask = fields.long()?;
    let flags = fields.optional_word(mask, 0xFFFF)?;
    // The fonts, the size and the colour.
    fields.skip_optional(
        mask,
        &[(1 << 16, 2), (1 << 21, 2), (1 << 22, 2), (1 << 23, 2), (1 << 17, 2), (1 << 18, 4)],
    )?;
    Some(CharacterStyle {
        is_bold: mask & u32::from(flags) & 1 != 0,
        baseline: fields.optional_word(mask, 1 << 19)? as i16,
        entry: if mask & 0x3C00 == 0 { 0 } else { usize::from((flags >> 10) & 0xF) },
    })
}

/// The next `StyleTextProp9`, and how it numbers its paragraphs if it does.
fn numbering(fields: &mut Fields) -> Option<Option<BulletStyle>> {
    let mask = fields.long()?;
    fields.skip_optional(mask, &[(1 << 23, 2)])?;
    let is_numbered = fields.optional_word(mask, 1 << 25)? != 0;
    let (scheme, start) = if mask & (1 << 24) == 0 { (3, 1) } else { (fields.word()?, fields.word()?) };
    let character_mask = fields.long()?;
    fields.skip_optional(character_mask, &[(1 << 20, 4)])?;
    let language_mask = fields.long()?;
    fields.skip_optional(language_mask, &[(1, 2), (1 << 1, 2), (1 << 2, 2), (1 << 6, 2), (1 << 5, 4)])?;
    let scheme = match scheme {
        0 | 8 | 9 => "alphaLc",
        1 | 10 | 11 => "alphaUc",
        4..=6 => "romanLc",
        7 | 14 | 15 => "romanUc",
        _ => "arabic",
    };
    Some(
        is_numbered.then(|| BulletStyle::AutoNum { scheme: scheme.to_owned(), start_at: Some(start.into()) }),
    )
}
