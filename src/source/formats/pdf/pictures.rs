//! A PDF's pictures, and the file without their pixels. The parsers copy every object into memory, and a scan is little else.

use std::collections::{BTreeMap, HashSet};
use std::io::{Read, Seek, SeekFrom};

use lopdf::{Dictionary, Document, ObjectId};
use unpdf::parser::raw::xref::{XrefEntry, object_header_at, parse_xref_chain};
use unpdf::parser::raw::{PdfDict, PdfObject, tokenizer};

use super::preamble;

/// In bytes. A smaller object is not worth parsing twice.
const SMALLEST_PICTURE: usize = 1024;
/// The kinds of entry in a cross-reference stream.
const AT_OFFSET: u32 = 1;
const IN_STREAM: u32 = 2;
/// What a reader needs of the trailer. The rest describes the old table.
const TRAILER_KEYS: [&[u8]; 3] = [b"Root", b"Encrypt", b"ID"];

/// Only the cross-reference table is taken from `mapped`. The objects come from the same `file` one at a time, since
/// a mapping keeps all that it has touched. Nothing if that table is damaged, which only the whole file can mend.
pub fn without_pixels(mapped: &[u8], mut file: impl Read + Seek) -> Option<Vec<u8>> {
    let start = preamble(mapped);
    let bytes = &mapped[start..];
    let (table, trailer) = parse_xref_chain(bytes).ok()?;
    // The three fields of each object's entry in a cross-reference stream (ISO 32000-1, table 18).
    let (mut entries, mut by_offset) = (BTreeMap::<u32, [u32; 3]>::new(), Vec::new());
    for (&(number, generation), &entry) in &table.entries {
        match entry {
            // macOS lists the objects that it did not write so.
            XrefEntry::Uncompressed(0) => {}
            XrefEntry::Uncompressed(offset) => by_offset.push((offset, number, generation)),
            XrefEntry::Compressed(stream, index) => drop(entries.insert(number, [IN_STREAM, stream, index])),
        }
    }
    by_offset.sort_unstable();
    let mut copy = [bytes.get(..b"%PDF-1.7".len())?, b"\n"].concat();
    let ends = by_offset.iter().skip(1).map(|(offset, ..)| *offset).chain([bytes.len()]);
    for (&(offset, number, generation), end) in by_offset.iter().zip(ends) {
        let mut object = vec![0; bytes.get(offset..end)?.len()];
        file.seek(SeekFrom::Start((start + offset) as u64))
            .and_then(|_| file.read_exact(&mut object))
            .ok()?;
        let is_new =
            entries.insert(number, [AT_OFFSET, copy.len().try_into().ok()?, generation.into()]).is_none();
        if !is_new || !object_header_at(&object, 0, number, generation) {
            return None;
        }
        match (object.len() >= SMALLEST_PICTURE).then(|| tokenizer::parse_object(&object, 0)) {
            Some(Ok((PdfObject::Stream(stream), _))) if is_picture(&stream.dict) => {
                copy.extend(stream_object((number, generation), stream.dict, &[]));
            }
            _ => copy.extend(object),
        }
    }

    let integers =
        |all: Vec<u32>| PdfObject::Array(all.into_iter().map(|n| PdfObject::Integer(n.into())).collect());
    let (own_number, own_offset) = (entries.last_key_value()?.0.checked_add(1)?, copy.len());
    let mut dictionary: PdfDict =
        trailer.into_iter().filter(|(key, _)| TRAILER_KEYS.contains(&&key[..])).collect();
    dictionary.extend([
        ("Type".into(), PdfObject::Name("XRef".into())),
        ("Size".into(), PdfObject::Integer(i64::from(own_number) + 1)),
        ("W".into(), integers(vec![u32::BITS / u8::BITS; 3])),
        ("Index".into(), integers(entries.keys().flat_map(|&number| [number, 1]).collect())),
    ]);
    let fields: Vec<_> = entries.into_values().flatten().flat_map(u32::to_be_bytes).collect();
    copy.extend(stream_object((own_number, 0), dictionary, &fields));
    copy.extend(format!("startxref\n{own_offset}\n%%EOF\n").bytes());
    Some(copy)
}

/// By page and name, the pictures in black and white. They are drawings or text, and never photographs.
pub fn bilevel(document: &Document) -> HashSet<(ObjectId, Vec<u8>)> {
    let is_bilevel = |picture: &Dictionary| {
        picture.get(b"BitsPerComponent").is_ok_and(|bits| bits.as_i64().is_ok_and(|bits| bits == 1))
            || picture.get(b"ImageMask").is_ok_and(|mask| mask.as_bool().is_ok_and(|is_mask| is_mask))
    };
    let mut found = HashSet::new();
    for page in document.page_iter() {
        let (own, shared) = document.get_page_resources(page).unwrap_or_default();
        let resources =
            own.into_iter().chain(shared.iter().filter_map(|&id| document.get_dictionary(id).ok()));
        for (name, picture) in
            resources.filter_map(|all| document.get_dict_in_dict(all, b"XObject").ok()).flatten()
        {
            let stream = document.dereference(picture).and_then(|(_, picture)| picture.as_stream());
            found.extend(stream.is_ok_and(|stream| is_bilevel(&stream.dict)).then(|| (page, name.clone())));
        }
    }
    found
}

fn is_picture(dictionary: &PdfDict) -> bool {
    dictionary.get(&b"Subtype"[..]).and_then(PdfObject::as_name) == Some(b"Image")
}

fn stream_object((number, generation): (u32, u16), mut dictionary: PdfDict, data: &[u8]) -> Vec<u8> {
    dictionary.insert("Length".into(), PdfObject::Integer(data.len() as i64));
    let head = format!("{number} {generation} obj\n{}\nstream\n", written(&PdfObject::Dict(dictionary)));
    [head.as_bytes(), data, b"\nendstream\nendobj\n"].concat()
}

fn written(object: &PdfObject) -> String {
    let hex =
        |bytes: &[u8], mark: &str| bytes.iter().map(|byte| format!("{mark}{byte:02X}")).collect::<String>();
    let name = |name: &[u8]| match name.iter().all(u8::is_ascii_alphanumeric) {
        true => format!("/{} ", name.escape_ascii()),
        false => format!("/{} ", hex(name, "#")),
    };
    match object {
        PdfObject::Null | PdfObject::Stream(_) => "null ".to_owned(),
        PdfObject::Bool(value) => format!("{value} "),
        PdfObject::Integer(value) => format!("{value} "),
        PdfObject::Real(value) => format!("{value} "),
        PdfObject::Name(bytes) => name(bytes),
        PdfObject::Str(bytes) => format!("<{}> ", hex(bytes, "")),
        PdfObject::Reference(number, generation) => format!("{number} {generation} R "),
        PdfObject::Array(items) => format!("[{}]", items.iter().map(written).collect::<String>()),
        PdfObject::Dict(entries) => {
            format!(
                "<<{}>>",
                entries.iter().map(|(key, value)| name(key) + &written(value)).collect::<String>()
            )
        }
    }
}
