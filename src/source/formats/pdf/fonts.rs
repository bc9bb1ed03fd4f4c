//! The fonts of a page, and what a string in one of them says.

use std::collections::HashMap;

use unpdf::parser::backend::{GlyphAdvance, ObjectId, PdfBackend, RawBackend, ResourceScope};

use crate::text::is_unspaced;

/// In ems, for a font that does not state its widths.
pub const USUAL_WIDTH: f32 = 0.5;

pub struct Font {
    scope: ResourceScope,
    name: Vec<u8>,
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
    pub loaded: Vec<Font>,
    /// One name may mean another font inside a form.
    by_name: HashMap<(Option<ObjectId>, Vec<u8>), usize>,
}

impl<'a> Fonts<'a> {
    pub fn new(document: &'a RawBackend) -> Self {
        Self { document, loaded: Vec::new(), by_name: HashMap::new() }
    }

    /// The font's place among those that are loaded.
    pub fn select(&mut self, scope: ResourceScope, name: &[u8]) -> usize {
        *self.by_name.entry((scope.form, name.to_vec())).or_insert_with(|| {
            let listed = self.document.page_fonts(scope).unwrap_or_default();
            let is_bold = listed.iter().find(|font| font.name == name).is_some_and(|font| {
                let family = font.base_font.to_lowercase();
                font.bold || ["bold", "black", "heavy"].iter().any(|weight| family.contains(weight))
            });
            let is_vertical = self.document.is_vertical_font(scope, name);
            self.loaded.push(Font { scope, name: name.to_vec(), is_bold, is_vertical });
            self.loaded.len() - 1
        })
    }

    /// The letters of a string, unless the font does not tell which they are.
    pub fn decode(&self, font: usize, codes: &[u8]) -> Option<Vec<Letter>> {
        let Font { scope, name, .. } = &self.loaded[font];
        let run = self.document.decode_run(*scope, name, codes);
        let text = run.decoded.suppressed.is_none().then_some(run.decoded.text)?;
        let width = |glyphs: &[GlyphAdvance]| {
            let width = |glyph: &GlyphAdvance| glyph.vertical.map_or(glyph.width, |down| -down.advance);
            glyphs.iter().map(width).sum::<f32>() / 1000.0
        };
        let letter = |text: String, glyphs: &[GlyphAdvance]| Letter {
            text,
            width: width(glyphs),
            takes_word_spacing: glyphs.iter().any(|glyph| glyph.is_word_space),
        };
        let guessed =
            |c: char, width: f32| Letter { text: c.to_string(), width, takes_word_spacing: c == ' ' };
        let count = text.chars().count();
        Some(match (run.glyphs, run.clusters) {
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
        })
    }
}
