//! Runs a page's operators (ISO 32000-1, chapters 8 and 9) to learn where each glyph and each rule stands.

use std::collections::BTreeSet;
use std::mem::take;

use unpdf::parser::backend::{
    ContentOp, ObjectId, PageId, PaintedXObject, PdfBackend, PdfValue, RawBackend, ResourceScope,
    get_number_from_value,
};

use super::fonts::{Fonts, NamedGlyphs, UNITS_PER_EM, USUAL_WIDTH};
use super::geometry::{Bounds, Matrix, Point, Rule};
use super::lines::is_most;
use super::path::Path;
use super::words::WORD_GAP;

/// Forms that paint forms.
const DEEPEST_FORM: usize = 16;
/// Pictures cover this share of a scanned page, which may have been shrunk to leave a margin.
const LEAST_SCANNED_SHARE: f32 = 0.5;
/// In glyphs. A scanner's, a fax's or a court's stamp is a line or two.
const LONGEST_STAMP: usize = 200;
/// A line of letters that are drawn as outlines has this many curves.
const FEWEST_CURVES_IN_TEXT: usize = 200;
/// Fewer glyphs in a row are a bullet, an icon or a symbol in a formula.
const SHORTEST_UNNAMED_WORD: usize = 4;
/// The rendering mode of text that is not painted, which is how OCR is laid over a scan.
const INVISIBLE: f32 = 3.0;
/// Of red, green and blue, from 0 to 1. Ink that has less of each is black.
const LIGHTEST_BLACK: f32 = 0.2;
/// A font has a space, and perhaps a thin one and half of a ligature. More such widths are letters that its map has lost.
const MOST_WIDTHS_OF_SPACE: usize = 3;
/// In ems: the middle of a small letter, above its baseline.
pub const LETTER_MIDDLE: f32 = 0.3;
/// In ems. No real font's glyphs are narrower or wider than this on average.
const PLAUSIBLE_WIDTH: std::ops::Range<f32> = 0.1..3.0;

#[derive(Default)]
pub struct Glyph {
    pub text: String,
    /// The start of its baseline.
    pub origin: Point,
    /// Of writing, in degrees against the clock.
    pub direction: f32,
    pub width: f32,
    /// In ems, as its font states it.
    pub design_width: f32,
    /// How far it moves the pen: its width, with the spacing of letters and words.
    pub advance: f32,
    pub size: f32,
    pub font: usize,
    pub is_bold: bool,
    pub is_struck: bool,
}

/// What a page shows, in the order of drawing.
#[derive(Default)]
pub struct Drawing {
    pub glyphs: Vec<Glyph>,
    pub rules: Vec<Rule>,
    /// Outlines that may be check boxes.
    pub squares: Vec<Bounds>,
    /// Black ones, which may fill a box to tick it.
    pub dark_squares: Vec<Bounds>,
    /// The name of each picture, if it has one, and the share of the page that it covers.
    pub pictures: Vec<(Vec<u8>, f32)>,
    curves: usize,
    has_invisible_text: bool,
    /// Most of its text is in fonts that do not name their letters, or name the wrong ones.
    is_garbled: bool,
}

impl Drawing {
    /// Whether some text is seen but cannot be read, since its font does not say which letters its glyphs are.
    pub fn has_unnamed_words(&self) -> bool {
        let is_word = |glyphs: &[Glyph]| {
            glyphs.iter().all(|glyph| glyph.text.is_empty() && glyph.width > 0.0)
                && glyphs.windows(2).all(|pair| {
                    let step = Point {
                        x: pair[1].origin.x - pair[0].origin.x,
                        y: pair[1].origin.y - pair[0].origin.y,
                    };
                    step.length() < pair[0].width + WORD_GAP * pair[0].size
                })
        };
        self.glyphs.windows(SHORTEST_UNNAMED_WORD).any(is_word)
    }

    fn pictured(&self) -> f32 {
        self.pictures.iter().map(|(_, share)| share).sum()
    }

    /// Whether it is a scan under which another program has hidden the text that it recognised.
    pub fn has_hidden_layer(&self) -> bool {
        self.has_invisible_text && self.pictured() >= LEAST_SCANNED_SHARE
    }

    /// Whether the page shows its text as a picture, as outlines or garbled, and has at most a stamp as glyphs.
    pub fn is_scan(&self) -> bool {
        match self.glyphs.iter().filter(|glyph| !glyph.text.trim().is_empty()).count() {
            0 => self.is_garbled || self.pictured() > 0.0 || self.curves >= FEWEST_CURVES_IN_TEXT,
            glyphs => {
                glyphs <= LONGEST_STAMP && self.pictured() >= LEAST_SCANNED_SHARE && !self.has_invisible_text
            }
        }
    }
}

/// What `q` saves and `Q` restores.
#[derive(Clone, Copy)]
struct State {
    to_page: Matrix,
    clip: Bounds,
    font: Option<usize>,
    size: f32,
    letter_spacing: f32,
    word_spacing: f32,
    stretch: f32,
    leading: f32,
    rise: f32,
    is_invisible: bool,
    fills_black: bool,
}

struct Interpreter<'a> {
    document: &'a RawBackend,
    fonts: Fonts<'a>,
    state: State,
    saved: Vec<State>,
    pen: Matrix,
    line_start: Matrix,
    path: Path,
    path_clips: bool,
    open_forms: Vec<ObjectId>,
    drawing: Drawing,
    strings_read: usize,
    /// Strings and streams that cannot be decoded.
    losses: usize,
}

/// Nothing if the page's streams cannot be decoded. A few symbols in an unknown font do not cost the rest.
pub fn draw(document: &RawBackend, named: &NamedGlyphs, page: PageId) -> Option<Drawing> {
    let content = document.page_content_with_losses(page).ok()?;
    let mut interpreter = Interpreter {
        document,
        fonts: Fonts::new(document, named),
        state: State {
            to_page: Matrix::IDENTITY,
            clip: document.crop_box(page).into(),
            font: None,
            size: 0.0,
            letter_spacing: 0.0,
            word_spacing: 0.0,
            stretch: 1.0,
            leading: 0.0,
            rise: 0.0,
            is_invisible: false,
            fills_black: true,
        },
        saved: Vec::new(),
        pen: Matrix::IDENTITY,
        line_start: Matrix::IDENTITY,
        path: Path::default(),
        path_clips: false,
        open_forms: Vec::new(),
        drawing: Drawing::default(),
        strings_read: 0,
        losses: content.undecodable_streams,
    };
    interpreter.run(Some(&content.data), ResourceScope::page(page));
    let Interpreter { mut drawing, fonts, strings_read, losses, .. } = interpreter;
    let area = Bounds::from(document.crop_box(page)).area();
    drawing.pictures.iter_mut().for_each(|(_, share)| *share /= area);
    let forgotten = forget_garbled_text(&mut drawing.glyphs, fonts.loaded.len());
    correct_sizes(&mut drawing.glyphs, fonts.loaded.len());
    for area in document.struck_out_areas(page).into_iter().map(Bounds::from) {
        for glyph in &mut drawing.glyphs {
            let middle =
                Matrix::rotation(glyph.direction).point(glyph.width / 2.0, LETTER_MIDDLE * glyph.size);
            let middle = Point { x: glyph.origin.x + middle.x, y: glyph.origin.y + middle.y };
            glyph.is_struck |= area.holds(middle);
        }
    }
    let is_lost = losses > 0 && losses >= strings_read;
    drawing.is_garbled = (is_lost && !drawing.glyphs.is_empty()) || is_most(forgotten, drawing.glyphs.len());
    drawing.glyphs.retain(|_| !drawing.is_garbled);
    (drawing.is_garbled || !is_lost).then_some(drawing)
}

impl Interpreter<'_> {
    fn run(&mut self, content: Option<&[u8]>, scope: ResourceScope) {
        match content.and_then(|content| self.document.decode_content(content).ok()) {
            Some(operations) => operations.iter().for_each(|operation| self.apply(operation, scope)),
            None => self.losses += 1,
        }
    }

    fn apply(&mut self, ContentOp { operator, operands, .. }: &ContentOp, scope: ResourceScope) {
        let numbers: Vec<_> = operands.iter().filter_map(get_number_from_value).collect();
        self.path.build(operator, &numbers, self.state.to_page);
        let state = &mut self.state;
        if state.fills_black && matches!(&**operator, "f" | "F" | "f*" | "B" | "B*" | "b" | "b*") {
            self.drawing.dark_squares.extend(self.path.small_squares());
        }
        match (operator.as_str(), &numbers[..], &operands[..]) {
            ("q", ..) => self.saved.push(*state),
            ("Q", ..) => *state = self.saved.pop().unwrap_or(*state),
            ("cm", &[a, b, c, d, e, f], _) => state.to_page = Matrix([a, b, c, d, e, f]).then(state.to_page),
            ("Do", _, [PdfValue::Name(name)]) => self.paint(name, scope),
            ("BI", ..) => self.paint_picture(&[]),

            ("g" | "rg" | "k" | "sc" | "scn", inks, _) => {
                state.fills_black = match inks {
                    [_cyan, _magenta, _yellow, black] => 1.0 - black < LIGHTEST_BLACK,
                    lights => !lights.is_empty() && lights.iter().all(|&light| light < LIGHTEST_BLACK),
                }
            }
            ("W" | "W*", ..) => self.path_clips = true,
            ("S" | "s" | "B" | "B*" | "b" | "b*", ..) => {
                self.drawing.squares.extend(self.path.small_squares());
                self.end_path(Path::stroked);
            }
            ("f" | "F" | "f*", ..) => self.end_path(Path::filled),
            ("n", ..) => self.end_path(|_| Vec::new()),

            ("Tf", &[size], [PdfValue::Name(name), _]) => {
                (state.font, state.size) = (Some(self.fonts.select(scope, name)), size);
            }
            ("Tc", &[spacing], _) => state.letter_spacing = spacing,
            ("Tw", &[spacing], _) => state.word_spacing = spacing,
            ("Tz", &[percent], _) => state.stretch = percent / 100.0,
            ("TL", &[leading], _) => state.leading = leading,
            ("Ts", &[rise], _) => state.rise = rise,
            ("Tr", &[mode], _) => state.is_invisible = mode == INVISIBLE,

            ("BT", ..) => self.start_line(Matrix::IDENTITY),
            ("Tm", &[a, b, c, d, e, f], _) => self.start_line(Matrix([a, b, c, d, e, f])),
            ("Td", &[x, y], _) => self.start_line(Matrix::translation(x, y).then(self.line_start)),
            ("TD", &[x, y], _) => {
                state.leading = -y;
                self.start_line(Matrix::translation(x, y).then(self.line_start));
            }
            ("Tj", _, items) => self.show(items),
            ("TJ", _, [PdfValue::Array(items)]) => self.show(items),
            ("T*" | "'" | "\"", spacings, _) => {
                if let &[words, letters] = spacings {
                    (state.word_spacing, state.letter_spacing) = (words, letters);
                }
                let down = Matrix::translation(0.0, -state.leading);
                self.start_line(down.then(self.line_start));
                self.show(&operands[spacings.len()..]);
            }
            _ => {}
        }
    }

    /// A picture fills the unit square.
    fn paint_picture(&mut self, name: &[u8]) {
        let mut outline = Path::default();
        outline.build("re", &[0.0, 0.0, 1.0, 1.0], self.state.to_page);
        let area = outline.bounds().map_or(0.0, |bounds| bounds.intersection(self.state.clip).area());
        self.drawing.pictures.push((name.to_vec(), area));
    }

    fn paint(&mut self, name: &[u8], scope: ResourceScope) {
        let form = match self.document.xobject(scope, name) {
            Some(PaintedXObject::Form(form)) => form,
            Some(PaintedXObject::Image) => return self.paint_picture(name),
            _ => return,
        };
        if self.open_forms.contains(&form.id) || self.open_forms.len() == DEEPEST_FORM {
            return;
        }
        let outer = (self.state, take(&mut self.saved));
        self.state.to_page = Matrix(form.matrix).then(self.state.to_page);
        if let Some(area) = form.bbox {
            self.path.build("re", &[area.llx, area.lly, area.width(), area.height()], self.state.to_page);
            self.path_clips = true;
            self.end_path(|_| Vec::new());
        }
        self.open_forms.push(form.id);
        self.run(form.content.as_deref(), ResourceScope::form(scope.page, form.id));
        self.open_forms.pop();
        (self.state, self.saved) = outer;
    }

    fn end_path(&mut self, rules_of: fn(Path) -> Vec<Rule>) {
        let (path, clips, clip) = (take(&mut self.path), take(&mut self.path_clips), self.state.clip);
        let Some(bounds) = path.bounds() else { return };
        if clip.touches(bounds) {
            self.drawing.curves += path.curves;
            self.drawing.rules.extend(rules_of(path));
        }
        if clips {
            self.state.clip = clip.intersection(bounds);
        }
    }

    fn start_line(&mut self, start: Matrix) {
        (self.pen, self.line_start) = (start, start);
    }

    /// Strings, and between them numbers that move the pen back by thousandths of an em.
    fn show(&mut self, items: &[PdfValue]) {
        let (state, first) = (self.state, self.drawing.glyphs.len());
        let Some(font) = state.font else { return };
        let (is_bold, is_vertical) = (self.fonts.loaded[font].is_bold, self.fonts.loaded[font].is_vertical);
        // Downward, a font's own widths count against the axis, and spacings do not.
        let (axis, sign) = if is_vertical { ((0.0, 1.0), -1.0) } else { ((state.stretch, 0.0), 1.0) };
        let to_page = self.pen.then(state.to_page);
        let em = to_page.vector(axis.0 * sign * state.size, axis.1 * sign * state.size);
        let (direction, size) = (em.y.atan2(em.x).to_degrees(), to_page.vector(0.0, state.size).length());
        let (mut moved, mut losses) = (0.0, 0_usize);
        for item in items {
            let PdfValue::Str(codes) = item else {
                moved -= get_number_from_value(item).unwrap_or(0.0) / UNITS_PER_EM * state.size;
                continue;
            };
            let letters = self.fonts.decode(font, codes);
            losses += usize::from(!codes.is_empty() && letters.iter().all(|letter| letter.text.is_empty()));
            for letter in letters {
                let word_spacing = if letter.takes_word_spacing { state.word_spacing } else { 0.0 };
                let advance = sign * letter.width * state.size + state.letter_spacing + word_spacing;
                self.drawing.glyphs.push(Glyph {
                    text: letter.text,
                    origin: to_page.point(axis.0 * moved, axis.1 * moved + state.rise),
                    direction,
                    width: letter.width * em.length(),
                    design_width: letter.width,
                    advance: to_page.vector(axis.0 * advance, axis.1 * advance).length(),
                    size,
                    font,
                    is_bold,
                    is_struck: false,
                });
                moved += advance;
            }
        }
        self.pen = Matrix::translation(axis.0 * moved, axis.1 * moved).then(self.pen);

        // Text that a cell's border cuts short is kept whole. Text that is wholly cut away was never seen.
        let shown = &self.drawing.glyphs[first..];
        let is_seen = |glyph: &Glyph| state.clip.touches(Bounds::around(glyph.origin, size));
        if shown.is_empty() || shown.iter().any(is_seen) {
            self.strings_read += usize::from(shown.iter().any(|glyph| !glyph.text.trim().is_empty()));
            self.losses += losses.min(1);
            self.drawing.has_invisible_text |= state.is_invisible;
        } else {
            self.drawing.glyphs.truncate(first);
        }
    }
}

/// Word can write a map that gives the wrong letters, and a space for each glyph that it has no letter for. Such a
/// font's glyphs count as unnamed. Returns how many they are.
fn forget_garbled_text(glyphs: &mut [Glyph], fonts: usize) -> usize {
    let mut widths = vec![BTreeSet::new(); fonts];
    for space in glyphs.iter().filter(|glyph| glyph.text == " " && glyph.width > 0.0) {
        widths[space.font].insert(space.design_width.to_bits());
    }
    let garbled = glyphs.iter_mut().filter(|glyph| widths[glyph.font].len() > MOST_WIDTHS_OF_SPACE);
    garbled.map(|glyph| take(&mut glyph.text)).count()
}

/// A font of bitmaps, as old TeX makes, has a scale of its own. Only the widths of its glyphs tell their size.
fn correct_sizes(glyphs: &mut [Glyph], fonts: usize) {
    let mut sums = vec![(0.0, 0.0); fonts];
    for glyph in glyphs.iter().filter(|glyph| glyph.width > 0.0) {
        sums[glyph.font] = (sums[glyph.font].0 + glyph.width, sums[glyph.font].1 + glyph.size);
    }
    for glyph in glyphs {
        let mean_width: f32 = sums[glyph.font].0 / sums[glyph.font].1;
        if mean_width.is_normal() && !PLAUSIBLE_WIDTH.contains(&mean_width) {
            glyph.size *= mean_width / USUAL_WIDTH;
        }
    }
}
