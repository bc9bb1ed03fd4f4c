//! What was filled into a form, typed onto a page or noted on it, which a PDF keeps apart from the page's text.

use std::collections::HashMap;
use std::iter::successors;

use lopdf::{Dictionary, Document, Object, ObjectId, decode_text_string};

use super::content::Glyph;
use super::geometry::Point;

/// Also ends fields that are each other's parents.
const DEEPEST_FIELD: usize = 32;
const PASSWORD_FLAG: i64 = 1 << 13;
const HIDDEN_FLAG: i64 = 1 << 1;
/// In points. A taller field has several lines, and starts at its top.
const TALLEST_LINE: f32 = 20.0;
/// An entry's own size is in its appearance, which is not read. This is usual for forms.
const FONT_SIZE: f32 = 10.0;
/// In ems. A field centres this much of its line.
const CAPITAL_HEIGHT: f32 = 0.7;
/// The annotations whose `Contents` a reader wrote (ISO 32000-1, table 169). That of a link or a field describes it.
const NOTES: [&str; 14] = [
    "Text",
    "Highlight",
    "Underline",
    "Squiggly",
    "StrikeOut",
    "Caret",
    "Stamp",
    "Ink",
    "Line",
    "Square",
    "Circle",
    "Polygon",
    "PolyLine",
    "FileAttachment",
];

#[derive(Default)]
pub struct Annotations {
    /// As text that stands in their fields.
    pub entries: Vec<Glyph>,
    pub notes: Vec<String>,
}

pub fn by_page(document: &Document) -> HashMap<u32, Annotations> {
    let sorted = |(number, id)| {
        let all = of_page(document, id).unwrap_or_default();
        let entries = all.iter().filter_map(|widget| entry(document, widget)).collect();
        (number, Annotations { entries, notes: all.iter().filter_map(|one| note(document, one)).collect() })
    };
    document.get_pages().into_iter().map(sorted).collect()
}

/// lopdf's own list leaves out those that are written in place.
fn of_page(document: &Document, page: ObjectId) -> lopdf::Result<Vec<&Dictionary>> {
    let all = document.get_dictionary(page)?.get_deref(b"Annots", document)?.as_array()?;
    Ok(all.iter().filter_map(|one| document.dereference(one).ok()?.1.as_dict().ok()).collect())
}

/// After its author's name, if it has one.
fn note(document: &Document, annotation: &Dictionary) -> Option<String> {
    let get = |key: &[u8]| annotation.get_deref(key, document).ok();
    let text = |key: &[u8]| decode_text_string(get(key)?).ok().filter(|text| !text.trim().is_empty());
    let kind = get(b"Subtype")?.as_name().ok()?;
    let is_hidden =
        get(b"F").and_then(|flags| flags.as_i64().ok()).is_some_and(|flags| flags & HIDDEN_FLAG != 0);
    let note =
        text(b"Contents").filter(|_| !is_hidden && NOTES.iter().any(|name| name.as_bytes() == kind))?;
    Some(text(b"T").map(|author| format!("{author}: {note}")).unwrap_or(note))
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
    let baseline = y0.max(y1) - ((y1 - y0).abs().min(TALLEST_LINE) + CAPITAL_HEIGHT * FONT_SIZE) / 2.0;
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
