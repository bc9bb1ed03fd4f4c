//! What was filled into a form or typed onto a page, which a PDF keeps apart from the page's text.

use std::collections::HashMap;
use std::iter::successors;

use lopdf::{Dictionary, Document, Object, decode_text_string};

use super::content::Glyph;
use super::geometry::Point;

/// Also ends fields that are each other's parents.
const DEEPEST_FIELD: usize = 32;
const PASSWORD_FLAG: i64 = 1 << 13;
const HIDDEN_FLAG: i64 = 1 << 1;
/// In points. A taller field has several lines, and starts at its top.
const TALLEST_LINE: f32 = 20.0;
const FONT_SIZE: f32 = 10.0;

/// The entries on each page, as text that stands in their fields.
pub fn entries(bytes: &[u8]) -> HashMap<u32, Vec<Glyph>> {
    let Ok(document) = Document::load_mem(bytes) else { return HashMap::new() };
    let of_page = |(number, id)| {
        let widgets = document.get_page_annotations(id).unwrap_or_default();
        (number, widgets.into_iter().filter_map(|widget| entry(&document, widget)).collect())
    };
    document.get_pages().into_iter().map(of_page).collect()
}

fn entry(document: &Document, widget: &Dictionary) -> Option<Glyph> {
    let get = |key: &[u8]| {
        let lineage = successors(Some(widget), |field| document.get_dict_in_dict(field, b"Parent").ok());
        lineage.take(DEEPEST_FIELD).find_map(|field| field.get_deref(key, document).ok())
    };
    let has_flag =
        |key, flag| get(key).and_then(|flags| flags.as_i64().ok()).is_some_and(|flags| flags & flag != 0);
    if has_flag(b"F", HIDDEN_FLAG) || has_flag(b"Ff", PASSWORD_FLAG) {
        return None;
    }
    let text = match (get(b"FT").or(get(b"Subtype"))?.as_name().ok()?, get(b"V")) {
        (b"FreeText", _) => decode_text_string(get(b"Contents")?).ok()?,
        (b"Btn", value) => if get(b"AS").or(value)?.as_name().ok()? == b"Off" { "☐" } else { "☒" }.to_owned(),
        (_, Some(Object::Array(choices))) => {
            choices.iter().filter_map(|choice| decode_text_string(choice).ok()).collect::<Vec<_>>().join(", ")
        }
        (_, value) => decode_text_string(value?).ok()?,
    };
    let corners: Vec<_> = get(b"Rect")?.as_array().ok()?.iter().filter_map(|n| n.as_float().ok()).collect();
    let [x0, y0, x1, y1] = corners[..] else { return None };
    let baseline = y0.max(y1) - ((y1 - y0).abs().min(TALLEST_LINE) + 0.7 * FONT_SIZE) / 2.0;
    let (origin, width) = (Point { x: x0.min(x1), y: baseline }, (x1 - x0).abs());
    Some(Glyph {
        text: format!(" {text} "),
        origin,
        width,
        advance: width,
        size: FONT_SIZE,
        ..Glyph::default()
    })
}
