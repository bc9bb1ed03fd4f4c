//! The fonts of a page, and what a string in one of them says.

use std::collections::{HashMap, HashSet};

use lopdf::{Dictionary, Document, Object};
use unpdf::parser::backend::{GlyphAdvance, ObjectId, PdfBackend, RawBackend, ResourceScope};

use crate::source::formats::docx::symbol;
use crate::text::is_unspaced;

/// In ems, for a font that does not state its widths.
pub const USUAL_WIDTH: f32 = 0.5;
/// Widths are stated in thousandths of an em.
pub const UNITS_PER_EM: f32 = 1000.0;
/// Word writes a character of a symbol font as its place in the font plus 0xF000.
const SYMBOL_PLACES: std::ops::RangeInclusive<char> = '\u{F020}'..='\u{F0FF}';

/// The flag of a font that has glyphs other than Latin letters (ISO 32000-1, table 123).
const SYMBOLIC_FLAG: i64 = 1 << 2;
/// A font with so many letters and digits sets text.
const FEWEST_TEXT_GLYPHS: usize = 4;
const DIGIT_NAMES: [&str; 10] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];

/// What the fonts' glyph names tell that their character maps do not.
#[derive(Default)]
pub struct NamedGlyphs {
    /// By font and code. macOS maps a ligature to nothing, or to "↵".
    texts: HashMap<String, HashMap<u8, String>>,
    pi_fonts: HashSet<String>,
}

pub struct Font {
    scope: ResourceScope,
    name: Vec<u8>,
    base_font: String,
    pub is_bold: bool,
    /// It writes downward, as Chinese and Japanese may.
    pub is_vertical: bool,
}

/// A letter, or several that share a glyph.
pub struct Letter {
    pub text: String,
    /// In ems, along the direction of writing.
    pub width: f32,
    pub takes_word_spacing: bool,
}

pub struct Fonts<'a> {
    document: &'a RawBackend,
    named: &'a NamedGlyphs,
    pub loaded: Vec<Font>,
    /// One name may mean another font inside a form.
    by_name: HashMap<(Option<ObjectId>, Vec<u8>), usize>,
}

impl NamedGlyphs {
    pub fn of(document: &Document) -> Self {
        let of_font = |object: &Object| {
            let font = object.as_dict().ok()?;
            let encoding = font.get_deref(b"Encoding", document).ok()?.as_dict().ok()?;
            let (mut named, mut code) = (HashMap::new(), 0_i64);
            // A code, and then the names of its glyph and of those after it.
            for item in encoding.get_deref(b"Differences", document).ok()?.as_array().ok()? {
                match item.as_name() {
                    Ok(name) => {
                        named.extend(u8::try_from(code).ok().zip(text_of_glyph(name)));
                        code = code.saturating_add(1);
                    }
                    Err(_) => code = item.as_i64().ok()?,
                }
            }
            let name = String::from_utf8_lossy(font.get(b"BaseFont").ok()?.as_name().ok()?).into_owned();
            (!named.is_empty()).then_some((name, named))
        };
        let objects = || document.objects.values();
        Self {
            texts: objects().filter_map(of_font).collect(),
            pi_fonts: objects().filter_map(|object| pi_font(object.as_dict().ok()?)).collect(),
        }
    }
}

/// The name of a font of signs from Advent's typesetter, which many journals use. Such a font names each sign after
/// the character in whose place it stands, so that "−5%" passes for "25%".
fn pi_font(descriptor: &Dictionary) -> Option<String> {
    let name = str::from_utf8(descriptor.get(b"FontName").ok()?.as_name().ok()?).ok()?;
    let glyphs = str::from_utf8(descriptor.get(b"CharSet").ok()?.as_str().ok()?).ok()?.split('/');
    let is_pi = name.rsplit('+').any(|part| part.starts_with("Adv"))
        && descriptor.get(b"Flags").ok()?.as_i64().ok()? & SYMBOLIC_FLAG != 0
        && glyphs.filter(|glyph| glyph.len() == 1 || DIGIT_NAMES.contains(glyph)).count()
            < FEWEST_TEXT_GLYPHS;
    is_pi.then(|| name.to_owned())
}

/// Four signs are in the same places in all pi fonts. A character beyond Latin-1 is no place, and was named on purpose.
fn pi_sign(named: char) -> char {
    match named {
        '¼' => '=',
        'þ' => '+',
        'ð' => '(',
        'Þ' => ')',
        '!'..='ÿ' => char::REPLACEMENT_CHARACTER,
        _ => named,
    }
}

/// The text of a glyph with a name such as `ffi` or `T_h`.
fn text_of_glyph(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name).ok()?;
    // Journals' typesetters name a symbol by its place in TeX's font, where the minus is first.
    if name == "C0" {
        return Some("−".to_owned());
    }
    let is_letter = |part: &str| matches!(part.as_bytes(), [letter] if letter.is_ascii_alphabetic());
    let is_joined = name.contains('_') && name.split('_').all(is_letter);
    (is_joined || ["ff", "fi", "fl", "ffi", "ffl"].contains(&name)).then(|| name.replace('_', ""))
}

impl<'a> Fonts<'a> {
    pub fn new(document: &'a RawBackend, named: &'a NamedGlyphs) -> Self {
        Self { document, named, loaded: Vec::new(), by_name: HashMap::new() }
    }

    /// The font's place among those that are loaded.
    pub fn select(&mut self, scope: ResourceScope, name: &[u8]) -> usize {
        *self.by_name.entry((scope.form, name.to_vec())).or_insert_with(|| {
            let listed = self.document.page_fonts(scope).unwrap_or_default();
            let font = listed.iter().find(|font| font.name == name);
            let base_font = font.map(|font| font.base_font.clone()).unwrap_or_default();
            let is_bold = font.is_some_and(|font| {
                let family = font.base_font.to_lowercase();
                font.bold || ["bold", "black", "heavy"].iter().any(|weight| family.contains(weight))
            });
            let is_vertical = self.document.is_vertical_font(scope, name);
            self.loaded.push(Font { scope, name: name.to_vec(), base_font, is_bold, is_vertical });
            self.loaded.len() - 1
        })
    }

    /// The letters of a string. One that the font does not name has no text.
    pub fn decode(&self, font: usize, codes: &[u8]) -> Vec<Letter> {
        let font = &self.loaded[font];
        let mut letters = self.as_mapped(font, codes);
        if self.named.pi_fonts.contains(&font.base_font) {
            letters.iter_mut().for_each(|letter| letter.text = letter.text.chars().map(pi_sign).collect());
        }
        if let Some(named) = self.named.texts.get(&font.base_font).filter(|_| letters.len() == codes.len()) {
            let is_doubtful = |text: &str| !text.starts_with(|c: char| c.is_ascii() || c.is_alphabetic());
            for (letter, code) in
                letters.iter_mut().zip(codes).filter(|(letter, _)| is_doubtful(&letter.text))
            {
                named.get(code).inspect(|text| letter.text.clone_from(text));
            }
        }
        // The name is as in `ABCDEF+Wingdings-Regular` and `SymbolMT`.
        let mut parts = font.base_font.split(['+', '-', ',']).map(|part| part.trim_end_matches("MT"));
        if let Some(family) = parts.find(|part| *part == "Symbol" || part.starts_with("Wingdings")) {
            let known = |c: char| {
                // Wingdings has no letters, so one that it names is a place too.
                let is_place = SYMBOL_PLACES.contains(&c) || (family != "Symbol" && ('!'..='ÿ').contains(&c));
                if is_place { symbol::character(family, c.into()) } else { c }
            };
            letters.iter_mut().for_each(|letter| letter.text = letter.text.chars().map(known).collect());
        }
        letters
    }

    fn as_mapped(&self, Font { scope, name, .. }: &Font, codes: &[u8]) -> Vec<Letter> {
        let run = self.document.decode_run(*scope, name, codes);
        let text = if run.decoded.suppressed.is_none() { run.decoded.text } else { String::new() };
        let width = |glyphs: &[GlyphAdvance]| {
            let width = |glyph: &GlyphAdvance| glyph.vertical.map_or(glyph.width, |down| -down.advance);
            glyphs.iter().map(width).sum::<f32>() / UNITS_PER_EM
        };
        let letter = |text: String, glyphs: &[GlyphAdvance]| Letter {
            text,
            width: width(glyphs),
            takes_word_spacing: glyphs.iter().any(|glyph| glyph.is_word_space),
        };
        let guessed =
            |c: char, width: f32| Letter { text: c.to_string(), width, takes_word_spacing: c == ' ' };
        let count = text.chars().count();
        match (run.glyphs, run.clusters) {
            (Some(glyphs), _) if text.is_empty() => {
                glyphs.into_iter().map(|glyph| letter(String::new(), &[glyph])).collect()
            }
            (Some(glyphs), Some(clusters)) => clusters
                .into_iter()
                .filter_map(|cluster| {
                    Some(letter(text.get(cluster.text)?.to_owned(), glyphs.get(cluster.glyphs)?))
                })
                .collect(),
            (Some(glyphs), None) if glyphs.len() == count => {
                text.chars().zip(glyphs).map(|(c, glyph)| letter(c.to_string(), &[glyph])).collect()
            }
            (Some(glyphs), None) => {
                let mean = width(&glyphs) / count as f32;
                text.chars().map(|c| guessed(c, mean)).collect()
            }
            (None, _) => {
                text.chars().map(|c| guessed(c, if is_unspaced(c) { 1.0 } else { USUAL_WIDTH })).collect()
            }
        }
    }
}
